import { readFileSync } from "node:fs";

import { expect, test } from "./support/fixtures.js";

test("usage is charted, summed and downloaded by what the address names", async ({ page, team, open }) => {
  team.sql(`insert into usage_sums values
    ('2999-01-01', 'a', '{"target": "etl", "label:team": "ads"}', 3, 36000, 72000),
    ('2999-01-02', 'a', '{"target": "etl", "label:team": "ads"}', 2, 18000, 0),
    ('2999-01-02', 'b', '{"target": "adhoc", "label:team": "ml"}', 1, 3600, 0)`);
  await open("/usage?from=2999-01-01&to=2999-01-03");
  await page.getByLabel("By", { exact: true }).selectOption("label:team");
  await page.getByRole("button", { name: "Show" }).click();
  await expect(page.getByRole("row", { name: /^ads/ }).getByRole("cell")).toHaveText(["ads", "5", "15.00", "20.00", "0.70"]);
  await expect(page.getByRole("row", { name: /^Total/ }).getByRole("cell")).toHaveText(["Total", "6", "16.00", "20.00", "0.74"]);
  await expect(page.locator(".chart title")).toHaveText([/ads: 10\.00/, /ads: 5\.00/, /ml: 1\.00/]);

  const saved = page.waitForEvent("download");
  await page.getByRole("link", { name: "Download CSV" }).click();
  expect((await saved).suggestedFilename()).toBe("usage-2999-01-01-to-2999-01-03.csv");
  const rows = readFileSync(await (await saved).path(), "utf8").trim().split(/\r?\n/);
  expect(rows.map((row) => row.split(",").slice(0, 3).join())).toEqual([
    "day,label:team,jobs",
    "2999-01-01,ads,3",
    "2999-01-02,ads,2",
    "2999-01-02,ml,1",
  ]);
});
