// Opens the trace file given in speedscope, and prints as JSON what speedscope
// then exports, with any warnings that it gave.
import { withPage } from "./browser.js";

/**
 * @typedef {{type: "O" | "C", frame: number, at: number}} FrameEvent
 * @typedef {{shared: {frames: {name: string}[]}, profiles: {name: string, events: FrameEvent[]}[]}} Export
 */

/** @type {string[]} */
const warnings = [];

/** @type {Export} */
const exported = await withPage({}, async (page, downloaded) => {
  await page.goto(new URL("node_modules/speedscope/dist/release/index.html", import.meta.url).href);
  const input = await page.waitForSelector("input#file");
  page.on("console", (message) => {
    const fromImport = ["warn", "error"].includes(message.type()) && !/WebGL|GL Driver/.test(message.text());
    if (fromImport) warnings.push(message.text());
  });
  await input?.uploadFile(process.argv[2]);
  await page.locator("::-p-text(Export)").click();
  return JSON.parse(String(await downloaded()));
});

/** @type {Record<string, string[]>} */
const tracks = {};
for (const { name, events } of exported.profiles) {
  /** @type {{path: string, at: number, index: number}[]} */
  const open = [];
  const spans = tracks[name.replace(/ \(pid \d+\), (.*) \(tid \d+\)$/, "/$1")] = /** @type {string[]} */ ([]);
  for (const { type, frame, at } of events) {
    const parent = open.at(-1);
    if (type === "O") {
      const own = exported.shared.frames[frame].name.replace(/ \{".*\}$/, ""); // speedscope appends the arguments
      open.push({ path: parent ? `${parent.path} > ${own}` : own, at, index: spans.push("") - 1 });
    } else if (parent) {
      spans[parent.index] = `${parent.path} ${Math.round(at - parent.at)}`;
      open.pop();
    }
  }
}
console.log(JSON.stringify({ tracks, warnings }));
