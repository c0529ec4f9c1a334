// Starts the Chromium on PATH, or the browser that CHROMIUM names.
import { existsSync } from "node:fs";
import path from "node:path";
import { chromium } from "playwright-core";

/** @typedef {import("playwright-core").Page} Page */

function findChromium() {
  const found = process.env.CHROMIUM
    ?? process.env.PATH?.split(path.delimiter).map((dir) => path.join(dir, "chromium")).find((file) => existsSync(file));
  if (!found) throw new Error("chromium is not on PATH; install it, or set CHROMIUM to a browser's path");
  return found;
}

/**
 * Runs use on a new page, and closes the browser afterwards.
 * @template T
 * @param {import("playwright-core").BrowserContextOptions} options
 * @param {(page: Page) => Promise<T>} use
 */
export async function withPage(options, use) {
  const browser = await chromium.launch({ executablePath: findChromium(), args: ["--disable-quic"] });
  try {
    const page = await browser.newPage(options);
    page.setDefaultTimeout(120_000);
    return await use(page);
  } finally {
    await browser.close();
  }
}

/** Opens a page of package web and waits for its picture. @param {Page} page @param {string} url */
export async function openTimeline(page, url) {
  await page.goto(url);
  await page.waitForSelector('body[aria-busy="false"]');
  await painted(page);
}

/** Waits until the last input has been drawn. @param {Page} page */
export function painted(page) {
  return page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
}
