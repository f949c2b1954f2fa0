import { expect, test } from "./support/fixtures.js";

test("a schedule shows its times, and is paused, resumed and triggered", async ({ page, team, open }) => {
  await open("/schedules", "airflow");
  await page.getByRole("link", { name: "monthly-close" }).click();
  // 06:00 in UTC, for a browser in Tokyo.
  await expect(page.getByRole("complementary").locator("time")).toHaveText(Array(5).fill(/ 1 .*15:00 GMT\+9/));

  await page.getByRole("button", { name: "Pause…" }).click();
  await page.getByLabel("Why").fill("The books are being audited");
  await page.keyboard.press("Enter");
  await expect(page.getByText(/Paused by token:airflow.*The books are being audited/)).toBeVisible();
  await page.getByRole("button", { name: "Resume" }).click();
  await expect(page.getByRole("button", { name: "Pause…" })).toBeVisible();

  await page.getByRole("button", { name: "Trigger now" }).click();
  await expect(page).toHaveTitle(/^Queued: monthly-close/);
  await page.getByRole("complementary").getByRole("link", { name: "monthly-close" }).click();
  await expect(page.getByRole("row", { name: /See the job/ })).toContainText("Queued");
  expect(await team.jobs({ schedule: "monthly-close" })).toHaveLength(1);
});
