// The overview, and the list of jobs.

import { expect, test } from "./support/fixtures.js";
import { queuedSpec } from "./support/team.js";

const names = (page) => page.locator("tbody .name");

test("the overview shows targets and clusters, and leads from a cause to its jobs", async ({ page, open }) => {
  await open("/");
  await expect(page.getByRole("row", { name: /^etl/ })).toContainText(/\d+ of 10\s+\d+ of 64\s+[\d.]+ of 256/);
  await expect(page.getByRole("row", { name: /^backfill/ })).toContainText("Paused by token:ops");
  await expect(page.getByRole("row", { name: /^default/ })).toContainText("Healthy");
  await expect(page.locator("figcaption")).toContainText(/Succeeded\s+[\d,]{5}/);
  await page.getByRole("link", { name: "HeapExhausted", exact: true }).click();
  await expect(names(page)).toHaveText(["sessions-rollup"]);
});

test("filters, groups and pages live in the address", async ({ page, team, open, excuse }) => {
  await open("/jobs?group=label:team");
  await expect(page.getByRole("row", { name: /^finance/ }).locator(".amount")).toHaveText("62");
  await page.getByRole("link", { name: "finance", exact: true }).click();
  await expect(names(page)).toHaveCount(50);
  await page.getByRole("link", { name: "Older" }).click();
  await expect(names(page)).toHaveCount(12);
  await page.reload();
  await expect(names(page).last()).toHaveText("orders-history-1");

  await page.getByLabel("In the last").selectOption("");
  await page.getByLabel("State").selectOption("failed");
  await page.getByRole("button", { name: "Filter" }).click();
  await expect(page).toHaveURL(`${team.url}/jobs?state=failed&label=team%3Dfinance`);
  await expect(names(page)).toHaveText(["tax-export"]);

  excuse(/400/);
  await page.goto(`${team.url}/jobs?label=finance`);
  await expect(page.getByRole("main")).toContainText("write it like team=ads");
});

test("rows come and change by themselves", async ({ page, team, open }) => {
  await open("/jobs?name=newcomer");
  await expect(page.getByText("No job matches")).toBeVisible();
  const job = await team.submit(queuedSpec("newcomer"));
  await expect(page.getByRole("row", { name: /newcomer/ })).toContainText("Queued");
  await team.call("CancelJob", { jobId: job.id });
  await expect(page.getByRole("row", { name: /newcomer/ })).toContainText("Cancelled");
});

test("a bulk cancel and a bulk rerun count first, and touch only what they counted", async ({ page, team, open }) => {
  const states = async () => (await team.jobs({ name: "bulk" })).map((job) => job.state.replace("JOB_STATE_", ""));
  for (let count = 0; count < 3; count++) await team.submit(queuedSpec("bulk"));
  await open("/jobs?name=bulk");
  await page.getByRole("link", { name: "Cancel these…" }).click();
  await expect(page.getByRole("heading")).toHaveText("Cancel 3 jobs?");
  await team.submit(queuedSpec("bulk"));
  expect(await states()).toEqual(["QUEUED", "QUEUED", "QUEUED", "QUEUED"]);
  await page.getByRole("button", { name: "Cancel 3 jobs" }).click();
  await expect(page.getByRole("heading")).toHaveText("Cancelled 3 jobs");
  expect(await states()).toEqual(["QUEUED", "CANCELLED", "CANCELLED", "CANCELLED"]);

  await page.goto(`${team.url}/jobs?name=bulk`);
  await page.getByRole("link", { name: "Rerun these…" }).click();
  await page.getByRole("button", { name: "Rerun 3 jobs" }).click();
  await expect(page.getByRole("heading")).toHaveText("Reran 3 jobs");
  await page.reload();
  expect(await states()).toHaveLength(7);
});
