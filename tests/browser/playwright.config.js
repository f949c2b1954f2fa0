import { defineConfig } from "@playwright/test";

export default defineConfig({
  // The tests share one installation, whose jobs take a while to run.
  workers: 1,
  reporter: "list",
  timeout: 240_000,
  expect: { timeout: 90_000 },
  use: {
    actionTimeout: 90_000,
    locale: "en-GB",
    timezoneId: "Asia/Tokyo",
    viewport: { width: 1280, height: 800 },
    launchOptions: { executablePath: process.env.CHROMIUM, args: ["--disable-gpu", "--disable-quic", "--no-proxy-server"] },
  },
});
