import { test as base, expect } from "@playwright/test";

import { Installation, tokenOf } from "./installation.js";
import { startTeam } from "./team.js";

export { expect };

const FOR_ALL_TESTS = { scope: "worker", timeout: 600_000 };

export const test = base.extend({
  team: [
    async ({}, use) => {
      const team = await startTeam();
      await use(team);
      team.provider.stop();
      await team.remove();
    },
    FOR_ALL_TESTS,
  ],

  /** A new installation, with nothing in it and no `auth`. */
  fresh: [
    async ({}, use) => {
      const fresh = new Installation();
      await fresh.serve({ targets: { default: { namespace: fresh.name } } });
      await use(fresh);
      await fresh.remove();
    },
    FOR_ALL_TESTS,
  ],

  /** Signs in with a token, on the way to one of the team's pages. */
  open: async ({ page, team }, use) => {
    await use(async (path, caller = "ops") => {
      await page.context().clearCookies();
      await page.goto(team.url + path);
      await page.getByLabel("Token").fill(tokenOf(caller));
      await page.getByRole("button", { name: "Sign in with the token" }).click();
      await page.waitForURL((url) => url.pathname !== "/sign-in");
    });
  },

  /**
   * Fails each test in which the browser logs an error, shows a dialog or loads from another host.
   * Chromium logs every answer that is no success, so a test that provokes one names it here.
   */
  excuse: [
    async ({ page }, use) => {
      const [complaints, excuses] = [[], []];
      page.on("console", (message) => message.type() === "error" && complaints.push(message.text()));
      page.on("pageerror", (error) => complaints.push(error.message));
      page.on("dialog", (dialog) => complaints.push(`a dialog: ${dialog.message()}`));
      page.on("request", (request) => {
        if (!["127.0.0.1", "localhost"].includes(new URL(request.url()).hostname)) complaints.push(request.url());
      });
      await use((pattern) => excuses.push(pattern));
      expect(complaints.filter((text) => !excuses.some((pattern) => pattern.test(text)))).toEqual([]);
    },
    { auto: true },
  ],
});
