// A real OpenID provider, the package oidc-provider, with a page that asks only for a name.

import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";

import Provider from "oidc-provider";

import { freePort } from "./installation.js";

/** With characters that OAuth wants encoded. */
export const CLIENT_SECRET = "a secret: 100% + more";

const GROUPS = { engineer: ["data"], robot: ["data"], guest: [] };

const PAGE = `<!doctype html><title>Provider</title><link rel="icon" href="data:,">
<form><input name="name" aria-label="Name"><button>Continue</button><button name="deny" value="1">Deny</button></form>`;

export async function startProvider(redirectUris) {
  const port = await freePort();
  // Another site than the console's, as a provider is, so that cookies behave as they would.
  const issuer = `http://localhost:${port}`;
  const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });
  let tokenLife = 600;
  const provider = new Provider(issuer, {
    clients: [
      { client_id: "firesteel", client_secret: CLIENT_SECRET, redirect_uris: redirectUris },
      { client_id: "robot", client_secret: "robot", grant_types: ["client_credentials"], response_types: [] },
    ],
    jwks: { keys: [key] },
    cookies: { keys: ["test"] },
    pkce: { required: () => true },
    claims: { openid: ["sub"], groups: ["groups"] },
    conformIdTokenClaims: false,
    ttl: { AccessToken: 600, ClientCredentials: () => tokenLife, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
    findAccount: (_, name) => ({ accountId: name, claims: () => ({ sub: name, groups: GROUPS[name] }) }),
    extraTokenClaims: (_, token) => ({ groups: GROUPS[token.clientId] }),
    features: {
      devInteractions: { enabled: false },
      clientCredentials: { enabled: true },
      resourceIndicators: {
        getResourceServerInfo: (_, resource) => ({ scope: "", audience: new URL(resource).host, accessTokenFormat: "jwt" }),
      },
    },
  });

  async function interact(request, response) {
    const answer = new URL(request.url, issuer).searchParams;
    if (!answer.has("name")) return response.setHeader("content-type", "text/html").end(PAGE);
    if (answer.has("deny")) return provider.interactionFinished(request, response, { error: "access_denied" });
    const accountId = answer.get("name");
    const grant = new provider.Grant({ accountId, clientId: "firesteel" });
    grant.addOIDCScope("openid groups");
    await provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
  }

  const serve = provider.callback();
  const server = createServer((request, response) => (request.url.startsWith("/interaction/") ? interact : serve)(request, response));
  await once(server.listen(port, "127.0.0.1"), "listening");

  /** What a program gets for itself, without a browser. */
  async function tokenFor(audience, seconds = 600) {
    tokenLife = seconds;
    const answer = await fetch(`${issuer}/token`, {
      method: "POST",
      headers: { authorization: `Basic ${btoa("robot:robot")}` },
      body: new URLSearchParams({ grant_type: "client_credentials", resource: `https://${audience}` }),
    });
    return (await answer.json()).access_token;
  }

  function stop() {
    server.close();
    server.closeAllConnections();
  }

  return { issuer, tokenFor, stop };
}
