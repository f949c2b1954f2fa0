import { expect, test } from "./support/fixtures.js";
import { checkLooks } from "./support/looks.js";

const reports = (team) => team.jobs({ template: "weekly-report" });

test("versions are listed, with what changed", async ({ page, open }) => {
  await open("/templates");
  await page.getByRole("link", { name: "weekly-report" }).click();
  await expect(page.locator("del")).toHaveText([/memory: 4g/]);
  await expect(page.locator("ins")).toHaveText([/memory: 8g/]);
  await page.getByRole("link", { name: "Version 1", exact: true }).click();
  await expect(page.getByText("This is not the latest version")).toBeVisible();
  await page.getByRole("link", { name: "Compare with version 2" }).click();
  await expect(page.locator("ins")).toHaveText([/memory: 4g/]);
});

test("the form puts each error beside its field, previews, and submits once", async ({ page, team, open, excuse }) => {
  await open("/templates/weekly-report", "airflow");
  const [table, executors, regions] = [/^table/, /^executors/, /^regions/].map((name) => page.getByLabel(name));
  await table.fill("Orders!");
  await executors.fill("500");
  await regions.fill('["se", "no"]');
  await page.getByLabel("Target").selectOption("backfill");
  await page.getByLabel("Logical date").fill("2024-02-29");
  excuse(/422/);
  await page.getByRole("button", { name: "Submit the job" }).click();
  await expect(page.locator("[aria-invalid]")).toHaveCount(2);
  await expect(table).toBeFocused();
  await expect(executors).toHaveAccessibleDescription(/^must be at most 50/);
  await checkLooks(page, "template-errors");

  await table.fill("orders");
  await executors.fill("8");
  await executors.press("Enter");
  await expect(page.getByRole("group", { name: "The preview" })).toContainText(/--to=2024-02-29[^]*--region=no[^]*instances: 8/);
  await checkLooks(page, "template-preview");
  expect(await reports(team)).toEqual([]);

  // The first click reaches the service, and its answer comes too late for the viewer's patience.
  let sent = 0;
  await page.route("**/templates/weekly-report?*", async (route) => {
    if (++sent > 1) return route.continue();
    await route.fetch({ maxRedirects: 0, headers: { ...(await route.request().allHeaders()), origin: team.url } });
  });
  // Within the page, since Playwright cannot act on one that is being left.
  await page.getByRole("button", { name: "Submit the job" }).evaluate((button) => {
    const hasArrived = async () => (await (await fetch("/jobs?template=weekly-report")).text()).includes("report-orders");
    setTimeout(async () => {
      button.click();
      while (!(await hasArrived()));
      sessionStorage.showedProgress = !document.getElementById("busy").hidden;
      button.click();
    });
  });
  await expect(page).toHaveTitle(/^Queued: report-orders-20240229/);
  expect([sent, (await reports(team)).length]).toEqual([2, 1]);
  expect(await page.evaluate(() => sessionStorage.showedProgress)).toBe("true");
});
