// Turns a timeline.html into a PNG, at twice the size for sharp screens.
import { pathToFileURL } from "node:url";
import { parseArgs } from "node:util";
import { openTimeline, painted, withPage } from "./browser.js";

const usage = `usage: node screenshot.js [options] timeline.html out.png
  --range FROM-TO  show only these microseconds; or anything else that follows the # of an address
  --hover X,Y      point there, in pixels of the page (half those of the picture)
  --width N        of the page; 1200 by default
  --dark           use the dark theme`;

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    range: { type: "string" },
    hover: { type: "string" },
    width: { type: "string", default: "1200" },
    dark: { type: "boolean" },
  },
});
if (positionals.length !== 2) {
  console.error(usage);
  process.exit(2);
}
const [input, output] = positionals;
const viewport = { width: Number(values.width), height: 1200, deviceScaleFactor: 2 };

await withPage({ dark: values.dark }, async (page) => {
  await page.setViewport(viewport);
  await openTimeline(page, `${pathToFileURL(input)}#${values.range ?? ""}`);
  if (values.hover) {
    const [x, y] = values.hover.split(",").map(Number);
    await page.mouse.move(x, y);
    await painted(page);
  }
  const height = await page.evaluate(() => document.body.offsetHeight);
  // Capturing beyond the viewport takes the pointer off the page.
  await page.screenshot({ path: output, clip: { x: 0, y: 0, width: viewport.width, height }, captureBeyondViewport: height > viewport.height });
});
