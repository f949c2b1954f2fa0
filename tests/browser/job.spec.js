// A job's own page.

import { appendFileSync, readFileSync } from "node:fs";

import { expect, test } from "./support/fixtures.js";
import { MARKUP, queuedSpec, spec } from "./support/team.js";

const log = (page) => page.getByRole("group", { name: "The log's lines" });

async function download(page, name) {
  const saved = page.waitForEvent("download");
  await page.getByRole("link", { name, exact: true }).click();
  return readFileSync(await (await saved).path(), "utf8");
}

test("a failure's cause comes first, and one button reruns it with more memory", async ({ page, team, open }) => {
  const failed = team.examples.outOfMemory;
  await open(`/jobs/${failed.id}`);
  await expect(page.getByRole("heading", { name: "HeapExhausted" })).toBeInViewport();
  await expect(page.getByRole("group", { name: "Evidence" })).toContainText("Java heap space");
  await expect(page.getByRole("link", { name: "Spark history" })).toHaveAttribute("href", /^https:\/\/history\.example\.com\/history\/spark-/);
  expect(await download(page, "Download JSON")).toBe((await team.call("GetJob", { jobId: failed.id })).job.manifest);

  await page.getByRole("button", { name: /^Rerun with th/ }).click();
  await expect(page.getByRole("link", { name: "An earlier job" })).toHaveAttribute("href", `/jobs/${failed.id}`);
  await expect(page).toHaveTitle(/^Succeeded: sessions-rollup/);
  await expect(log(page)).toContainText("Loaded the sessions");
});

test("a healed job shows its waits, what changed, and each attempt's log", async ({ page, team, open }) => {
  await open(`/jobs/${team.examples.healed.id}`);
  await expect(page.locator(".timeline li")).toContainText(["In the queue", "Running", "Waiting to retry", "Running attempt 2"]);
  await expect(page.locator("#activity .changes")).toContainText(/memory from 512m to/);
  await page.getByRole("heading", { name: /^Events/ }).click();
  await expect(page.getByRole("cell", { name: "COMPLETED", exact: true })).toBeVisible();
  await expect(log(page)).toContainText("Loaded the sessions");
  await page.getByRole("link", { name: "Attempt 1" }).click();
  await page.getByLabel("Search the log").fill("heap space");
  await expect(log(page)).toContainText("OutOfMemoryError");
});

test("a job is cancelled after a question, and rerun", async ({ page, team, open }) => {
  const job = await team.submit(queuedSpec("mistake", { logicalTime: "2024-02-29T23:30:00Z" }));
  await open(`/jobs/${job.id}`);
  // The browser is in Tokyo.
  await expect(page.getByRole("complementary")).toContainText(/Fri,? 1 Mar 2024,? 08:30 GMT\+9/);

  await page.getByRole("button", { name: "Cancel…" }).click();
  await page.keyboard.press("Enter");
  await expect(page.getByRole("button", { name: "Cancel the job" })).toBeHidden();
  await page.getByRole("button", { name: "Cancel…" }).click();
  await page.getByRole("button", { name: "Cancel the job" }).click();
  await expect(page).toHaveTitle(/^Cancelled: mistake/);

  await page.getByRole("button", { name: "Rerun" }).click();
  await expect(page).toHaveTitle(/^Queued: mistake/);
  expect(await team.jobs({ name: "mistake" })).toHaveLength(2);
});

test("an open page outlives a restart, and its log skips and repeats nothing", async ({ page, team, open, excuse }) => {
  const cues = team.write("restart", "cue: before\n");
  const job = await team.submit(spec("long-haul", ["follow", cues]));
  await open(`/jobs/${job.id}`);
  await expect(log(page)).toContainText("cue: before");

  excuse(/net::ERR_/);
  await team.replicas[0].stop("SIGKILL");
  await expect(page.locator("#stale")).toContainText("Firesteel cannot be reached");
  appendFileSync(cues, "cue: meanwhile\n");
  await team.replicas[0].start();
  await expect(page.locator("#stale")).toBeEmpty();

  appendFileSync(cues, "cue: after\nend\n");
  await expect(page).toHaveTitle(/^Succeeded/);
  await expect(page.getByText("The log ends here.")).toBeVisible();
  await expect(log(page).getByText("cue:")).toHaveText([/before$/, /meanwhile$/, /after$/]);
});

test("a log of 100,000 lines scrolls, is searched and is downloaded", async ({ page, team, open }) => {
  // Some hundred fewer than the local kubelet keeps, since Spark adds lines of its own.
  const job = await team.submit(spec("chatty", ["write_lines", "99900"]));
  await team.reaches(job, "SUCCEEDED");
  await open(`/jobs/${job.id}`);
  await expect(page.getByText(/^99,9\d\d lines\. The log ends here\./)).toBeVisible();
  await expect(log(page)).toContainText("task 99900 in");
  await log(page).evaluate((element) => (element.scrollTop = element.scrollHeight / 2));
  await expect(log(page)).toContainText("task 49960 in");
  // This is what keeps it quick.
  expect(await log(page).locator(".number").count()).toBeLessThan(150);

  await page.getByLabel("Search the log").fill("IN STAGE 77");
  await expect(page.locator("#log-matches")).toHaveText("1 of 1,000");
  await page.getByLabel("Previous match").click();
  await expect(log(page).locator(".current")).toHaveText(/task 77999 in stage 77$/);
  await expect(log(page).locator(".current")).toBeInViewport();
  await page.getByLabel("Search the log").fill("task (");
  await expect(page.locator("#log-matches")).toHaveText("No match");

  expect((await download(page, "Download")).match(/Finished task/g)).toHaveLength(99_900);
});

test("a user's text stays text on every page that shows it", async ({ page, team, open }) => {
  const job = await team.submit(spec("markup", ["throw", MARKUP], { target: "adhoc" }));
  const parameters = [{ name: "kind", type: "PARAMETER_TYPE_STRING", description: MARKUP, allowedValues: [MARKUP] }];
  await team.call("PutTemplate", { template: { name: "markup", description: MARKUP, text: `# ${MARKUP}\nkind: SparkApplication\n`, parameters } });
  await team.call("PutSchedule", { schedule: { name: "markup", cron: "0 0 1 1 *", spec: queuedSpec("markup") } });
  await team.call("PauseSchedule", { name: "markup", message: MARKUP });
  await team.reaches(job, "FAILED");

  await open(`/jobs/${job.id}`);
  await expect(log(page)).toContainText(MARKUP);
  const paths = ["/templates", "/templates/markup", "/schedules/markup", `/jobs/cancel?creator=${encodeURIComponent(MARKUP)}`];
  for (const path of [`/jobs/${job.id}`, ...paths]) {
    await page.goto(team.url + path);
    await expect(page.getByRole("main")).toContainText(MARKUP);
    await expect(page.locator("#injected")).toHaveCount(0);
  }
});
