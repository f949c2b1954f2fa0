import { expect, test } from "./support/fixtures.js";

async function signInAs(page, name, button = "Continue") {
  await page.getByRole("link", { name: "Sign in with sso" }).click();
  await page.getByLabel("Name").fill(name);
  await page.getByRole("button", { name: button }).click();
}

test("a link leads through the provider to its page, and the session holds on every replica", async ({ page, team }) => {
  const [first, second] = team.replicas;
  await page.goto(`${first.url}/jobs?state=failed`);
  await signInAs(page, "engineer");
  await expect(page).toHaveURL(`${first.url}/jobs?state=failed`);
  await expect(page.getByRole("banner")).toContainText("oidc:sso:engineer");
  // The group's role.
  await expect(page.getByRole("link", { name: "Rerun these…" })).toBeVisible();
  expect(await page.evaluate(() => document.cookie)).toBe("");

  await page.goto(`${second.url}/templates`);
  await expect(page.getByRole("link", { name: "weekly-report" })).toBeVisible();

  const cookies = await page.context().cookies(first.url);
  await page.getByRole("button", { name: "Sign out" }).click();
  await expect(page).toHaveURL(`${second.url}/sign-in`);
  await page.context().addCookies(cookies);
  await page.goto(`${first.url}/usage`);
  await expect(page).toHaveURL(`${first.url}/sign-in?next=%2Fusage`);
});

test("a sign-in that fails says why", async ({ page, team, excuse }) => {
  excuse(/40[13]/);
  await page.goto(team.url);
  await signInAs(page, "engineer", "Deny");
  await expect(page.getByRole("alert")).toContainText("access_denied");

  await signInAs(page, "guest");
  await expect(page.getByRole("alert")).toContainText("oidc:sso:guest");

  await page.goto(`${team.url}/sign-in/callback?code=foreign&state=foreign`);
  await expect(page.getByRole("alert")).toContainText("was begun elsewhere");

  await page.getByLabel("Token").fill("not-a-token");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("alert")).toContainText("token");
  await page.goto(team.url);
  await expect(page.getByRole("heading")).toHaveText("Sign in");
});

test("the API takes the issuer's tokens, if they are meant for it and whole", async ({ team }) => {
  const answerTo = async (token) => {
    const answer = await team.post("ListJobs", { pageSize: 1 }, token);
    return `${answer.status} ${(await answer.json()).message ?? ""}`;
  };
  const [ours, foreign] = [await team.provider.tokenFor("firesteel"), await team.provider.tokenFor("warehouse")];
  expect(await answerTo(ours)).toBe("200 ");
  expect(await answerTo(foreign)).toMatch(/^401 .*not meant for the audience firesteel/);

  const [header, claims] = ours.split(".");
  expect(await answerTo([header, claims, foreign.split(".")[2]].join("."))).toMatch(/^401 .*not signed by any of its keys/);
  const unsigned = Buffer.from('{"alg":"none"}').toString("base64url");
  expect(await answerTo(`${unsigned}.${claims}.`)).toMatch(/^401 .*is not signed/);
});

test("a stream of every job ends when its token does", async ({ team }) => {
  const answer = await team.post("WatchEvents", {}, await team.provider.tokenFor("firesteel", 3));
  expect(answer.status).toBe(200);
  expect(await answer.text()).toMatch(/"cursor".*the token has expired/s);
});

test("a viewer is offered nothing that it may not do", async ({ page, team, open, excuse }) => {
  await open("/", "dashboard");
  await expect(page.getByRole("navigation").getByRole("link")).toHaveText(["Overview", "Jobs", "Schedules", "Usage"]);
  await expect(page.getByRole("main")).not.toContainText(/adhoc|backfill|Clusters/);

  await page.goto(`${team.url}/jobs?state=failed`);
  await expect(page.getByRole("link", { name: /these…/ })).toHaveCount(0);
  await page.goto(`${team.url}/jobs/${team.examples.outOfMemory.id}`);
  await expect(page.getByRole("heading", { name: "HeapExhausted" })).toBeVisible();
  await expect(page.getByRole("main").getByRole("button")).toHaveCount(0);
  await expect(page.getByRole("main")).not.toContainText(/job\.py|Traceback/);

  excuse(/40[34]/);
  for (const [path, title] of [
    [`/jobs/${team.examples.raised.id}`, "Not found"],
    [`/jobs/${team.examples.outOfMemory.id}/log.txt`, "Not allowed"],
    [`/jobs/${team.examples.outOfMemory.id}/manifest.json`, "Not allowed"],
    ["/templates", "Not allowed"],
  ]) {
    await page.goto(team.url + path);
    await expect(page.getByRole("heading")).toHaveText(title);
  }
});

test("a form on another port of the same host changes nothing", async ({ page, team, open, excuse }) => {
  await open("/");
  // The browser takes the two for one site, and sends the cookie along.
  const foreign = `${team.replicas[1].url}/foreign`;
  const form = `<form method="post" action="${team.url}/jobs/${team.examples.running.id}/cancel"><button>Win</button></form>`;
  await page.route(foreign, (route) => route.fulfill({ contentType: "text/html", body: form }));
  await page.goto(foreign);
  excuse(/40[345]|415/);
  await page.getByRole("button").click();
  await expect(page.getByRole("main")).toContainText("not sent from one of the console's own pages");
  expect((await team.call("GetJob", { jobId: team.examples.running.id })).job.state).toBe("JOB_STATE_RUNNING");
});
