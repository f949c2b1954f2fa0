import { join } from "node:path";

import { expect } from "@playwright/test";
import axe from "axe-core";

const LOOKS = {
  light: { colorScheme: "light", width: 1280 },
  dark: { colorScheme: "dark", width: 1280 },
  phone: { colorScheme: "light", width: 375 },
};

/** Holds the open page against axe's rules and the window's width, in each look. */
export async function checkLooks(page, name) {
  await page.evaluate(axe.source);
  for (const [look, { colorScheme, width }] of Object.entries(LOOKS)) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 800 });
    if (process.env.SCREENSHOTS) {
      await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}-${look}.png`), fullPage: true });
    }
    const { violations } = await page.evaluate(() => window.axe.run({ resultTypes: ["violations"] }));
    const found = violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html}`));
    expect.soft(found, `${name}, ${look}`).toEqual([]);
    expect.soft(await page.evaluate(() => document.documentElement.scrollWidth), `${name}, ${look}`).toBe(width);
  }
  await page.setViewportSize({ width: 1280, height: 800 });
}
