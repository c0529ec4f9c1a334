// Starts the chromium or firefox-esr on PATH, or the browser that CHROMIUM or FIREFOX names.
import { existsSync, mkdtempSync, readFileSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { setTimeout } from "node:timers/promises";
import puppeteer from "puppeteer-core";

/** @typedef {import("puppeteer-core").Page} Page */

const patience = 120_000;
// The browsers take this name for the loopback address. Unlike localhost, they do not trust it, so a page there is as one on a real server.
const insecureHost = "server.test";

/** @param {string} program @param {string} variable */
function find(program, variable) {
  const found = process.env[variable]
    || process.env.PATH?.split(path.delimiter).map((dir) => path.join(dir, program)).find((file) => existsSync(file));
  if (!found) throw new Error(`${program} is not on PATH; install it, or set ${variable} to a browser's path`);
  return found;
}

/**
 * Runs use on a new page, and closes the browser afterwards.
 * @template T
 * @param {{firefox?: boolean, dark?: boolean}} options
 * @param {(page: Page, downloaded: (name?: string) => Promise<Buffer>) => Promise<T>} use
 */
export async function withPage({ firefox, dark }, use) {
  const folder = mkdtempSync(path.join(tmpdir(), "downloads"));
  const browser = await puppeteer.launch(firefox ? {
    browser: "firefox",
    executablePath: find("firefox-esr", "FIREFOX"),
    extraPrefsFirefox: {
      "browser.download.dir": folder,
      "browser.download.folderList": 2,
      "browser.download.alwaysOpenPanel": false,
      "network.dns.localDomains": insecureHost,
      "network.proxy.type": 0,
      "layout.css.prefers-color-scheme.content-override": dark ? 0 : 1,
    },
    timeout: patience,
  } : {
    executablePath: find("chromium", "CHROMIUM"),
    // Chromium has no sandbox for root or in most containers, and the pages are our own.
    args: [
      "--disable-quic", "--no-sandbox", "--enable-unsafe-swiftshader", `--blink-settings=preferredColorScheme=${dark ? 0 : 1}`,
      "--no-proxy-server", `--host-resolver-rules=MAP ${insecureHost} 127.0.0.1`,
    ],
    downloadBehavior: { policy: "allow", downloadPath: folder },
    timeout: patience,
  });
  try {
    const page = await browser.newPage();
    page.setDefaultTimeout(patience);
    return await use(page, (name) => takeDownload(folder, name));
  } finally {
    await browser.close();
    rmSync(folder, { recursive: true });
  }
}

/** Waits for a download, of any name by default, and removes it. @param {string} folder @param {string} [name] */
async function takeDownload(folder, name) {
  for (const deadline = Date.now() + patience; Date.now() < deadline; await setTimeout(50)) {
    const files = readdirSync(folder), file = path.join(folder, name ?? files[0] ?? "none");
    if (files.some((f) => /^\.|\.(part|crdownload)$/.test(f)) || !existsSync(file)) continue;
    const content = readFileSync(file);
    if (content.length === 0) continue; // Firefox reserves the name first
    rmSync(file);
    return content;
  }
  throw new Error(`${name ?? "the file"} was not downloaded`);
}

/** Opens a page of package web afresh, and waits for its picture. @param {Page} page @param {string} url */
export async function openTimeline(page, url) {
  const [now, next] = [page.url(), url].map((address) => address.split("#")[0]);
  if (now === next) await page.goto("about:blank"); // or else only the fragment would change
  await page.goto(url);
  await ready(page);
}

/** @param {Page} page */
export async function ready(page) {
  await page.evaluate(async () => {
    while (document.body.ariaBusy !== "false") await new Promise(requestAnimationFrame);
  });
  await painted(page);
}

/** Waits until the last input has been drawn. @param {Page} page */
export async function painted(page) {
  await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
}
