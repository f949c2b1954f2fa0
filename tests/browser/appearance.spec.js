// Every page, in light and dark and at a phone's width.

import { expect, test } from "./support/fixtures.js";
import { checkLooks } from "./support/looks.js";

test("each page of a busy installation is accessible", async ({ page, team, open, excuse }) => {
  const { outOfMemory, healed, running } = team.examples;
  const [queued] = await team.jobs({ name: "orders-history-7" });
  const pages = {
    overview: ["/", "Until the warehouse has been migrated"],
    jobs: ["/jobs", "clicks-stream"],
    "jobs-grouped": ["/jobs?group=label:team", "finance"],
    "jobs-cancel": ["/jobs/cancel?label=team%3Dfinance", "Cancel 60 jobs?"],
    "job-failed": [`/jobs/${outOfMemory.id}`, "The log ends here"],
    "job-healed": [`/jobs/${healed.id}`, "The log ends here"],
    "job-running": [`/jobs/${running.id}`, "Batch 8114"],
    "job-queued": [`/jobs/${queued.id}`, "Waiting for the driver's first line"],
    templates: ["/templates", "weekly-report"],
    template: ["/templates/weekly-report", "Changes from version 1 to 2"],
    schedules: ["/schedules", "monthly-close"],
    schedule: ["/schedules/nightly-orders", "Europe/Berlin"],
    usage: ["/usage", "Total"],
    error: ["/jobs/swept-long-gaiop4lrnm", "Not found"],
    "sign-in": ["/sign-in", "Sign in with sso"],
  };
  excuse(/404/);
  await open("/");
  for (const [name, [path, text]] of Object.entries(pages)) {
    await page.goto(team.url + path);
    await expect(page.getByRole("main")).toContainText(text);
    await checkLooks(page, name);
  }
});

test("each page of a new installation says how to fill it", async ({ page, fresh }) => {
  const pages = {
    overview: ["/", "Nothing has failed"],
    jobs: ["/jobs", "firesteel submit"],
    "jobs-filtered": ["/jobs?state=failed", "Loosen a filter"],
    "jobs-rerun": ["/jobs/rerun?state=failed", "No job to rerun"],
    templates: ["/templates", "firesteel template put"],
    schedules: ["/schedules", "firesteel schedule put"],
    usage: ["/usage", "Nothing was used on these days"],
  };
  for (const [name, [path, text]] of Object.entries(pages)) {
    await page.goto(fresh.url + path);
    await expect(page.getByRole("main")).toContainText(text);
    await checkLooks(page, `empty-${name}`);
  }
});

test("the keyboard reaches a job, and keeps its place while the list changes", async ({ page, team, open }) => {
  await open("/jobs?target=etl");
  await page.keyboard.press("Tab");
  await expect(page.getByRole("link", { name: "Skip to the content" })).toBeFocused();
  await page.keyboard.press("Enter");
  const link = page.locator(`a[href="/jobs/${team.examples.running.id}"]`);
  await expect(async () => {
    await page.keyboard.press("Tab");
    await expect(link).toBeFocused({ timeout: 1 });
  }).toPass({ intervals: [0] });

  // The running job's time goes up, so its row is replaced.
  const before = await link.elementHandle();
  await page.waitForFunction((element) => !element.isConnected, before);
  await page.keyboard.press("Enter");
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("clicks-stream");
});
