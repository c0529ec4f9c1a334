// Uses the page at a URL as a person would, and prints what it saw as JSON.
// The page's downloads are saved in the folder given after the URL.
import path from "node:path";
import { openTimeline, painted, withPage } from "./browser.js";

/** @typedef {import("./browser.js").Page} Page */

const [url, folder] = process.argv.slice(2);

/** The tooltips met on the way down the middle of the timeline. @param {Page} page @param {number} x */
async function pointDown(page, x) {
  const box = await page.locator("canvas").boundingBox();
  const tooltips = new Set();
  for (let y = 0; box && y < box.height; y += 20) {
    await page.mouse.move(x, box.y + y);
    const parts = await page.locator("#tooltip:visible :is(strong, dt, dd)").allTextContents();
    if (parts.length > 0) tooltips.add(parts.join("|"));
  }
  return [...tooltips];
}

/** How many pixels of the canvas have the colour of a CSS variable. @param {Page} page @param {string} selector @param {string} variable */
function countPixels(page, selector, variable) {
  return page.locator("canvas").evaluate((/** @type {HTMLCanvasElement} */ canvas, [selector, variable]) => {
    const hex = getComputedStyle(document.querySelector(selector) ?? canvas).getPropertyValue(variable);
    const wanted = parseInt(hex.slice(1) + "ff", 16);
    const data = canvas.getContext("2d")?.getImageData(0, 0, canvas.width, canvas.height).data;
    const pixels = new DataView(data?.buffer ?? new ArrayBuffer(0));
    let count = 0;
    for (let i = 0; i < pixels.byteLength; i += 4) if (pixels.getUint32(i) === wanted) count++;
    return count;
  }, [selector, variable]);
}

/** @param {Page} page */
async function useTimeline(page) {
  const box = await page.locator("canvas").boundingBox();
  if (!box) return {};
  const x = Math.round(box.x + 150 + (box.width - 164) / 2), y = box.y + 15; // the middle of the time axis
  const pixels = {
    failed: await countPixels(page, "body", "--failed"),
    firstName: await countPixels(page, "tbody tr", "--colour"),
    singledOut: 0,
  };
  const tooltips = await pointDown(page, x);

  /** @type {Record<string, string | null>} */
  const ranges = {};
  /** @param {string} step @param {() => Promise<unknown>} act */
  const after = async (step, act) => {
    await act();
    await painted(page);
    ranges[step] = await page.locator("#range").textContent();
  };
  await after("load", () => page.mouse.move(x, y));
  await after("wheel", () => page.mouse.wheel(0, -500));
  await after("drag", async () => {
    await page.mouse.down();
    await page.mouse.move(x - 250, y);
    await page.mouse.up();
  });
  await after("double-click", () => page.mouse.dblclick(x, y));
  await after("button", () => page.getByLabel("Zoom in").click());
  await after("key", () => page.keyboard.press("-"));
  await after("address", () => page.evaluate(() => { location.hash = "#100-300"; }));

  await page.keyboard.press("0");
  await page.locator("#scroller").evaluate((scroller) => scroller.scrollTo(0, scroller.scrollHeight));
  await painted(page);
  const scrolled = await page.locator("#scroller").evaluate((scroller) => scroller.scrollTop > 0);
  const lastTooltips = scrolled ? await pointDown(page, x) : [];

  await page.locator("tbody tr").last().hover();
  await painted(page);
  pixels.singledOut = await countPixels(page, "tbody tr", "--colour");
  return { pixels, tooltips, lastTooltips, ranges };
}

await withPage({ viewport: { width: 1214, height: 900 } }, async (page) => {
  /** @type {string[]} */
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  page.on("dialog", (dialog) => problems.push(`dialog: ${dialog.message()}`) && dialog.dismiss());
  page.on("request", (request) => request.url() === url || /^(blob|data):/.test(request.url()) || problems.push(`request: ${request.url()}`));

  await openTimeline(page, url);
  const seen = {
    summary: await page.locator("#summary").textContent(),
    losses: await page.locator("#losses li").allTextContents(),
    inFlight: await page.locator("#in-flight:visible li").allTextContents(),
    table: await page.locator("tbody tr").evaluateAll((rows) => rows.map((row) => [...row.children].map((cell) => cell.textContent))),
    ...await useTimeline(page),
  };
  for (const button of await page.locator("nav button").all()) {
    const [download] = await Promise.all([page.waitForEvent("download"), button.click()]);
    await download.saveAs(path.join(folder, download.suggestedFilename()));
  }
  console.log(JSON.stringify({ ...seen, problems }));
});
