// Works a browser for the Go tests. Each line of input is a JSON array of a command's name and
// arguments, and is answered by a line with its result and any problems that the page has had.
import { createInterface } from "node:readline";
import { openTimeline, painted, ready, withPage } from "./browser.js";

await withPage({ firefox: process.argv.includes("firefox"), dark: process.argv.includes("dark") }, async (page, downloaded) => {
  /** @type {string[]} */
  const problems = [];
  let opened = "";
  page.on("pageerror", (error) => problems.push(String(error)));
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  page.on("dialog", (dialog) => problems.push(`dialog: ${dialog.message()}`) && dialog.dismiss());
  page.on("request", (request) => {
    const [url] = request.url().split("#");
    if (url !== opened && !/^(about|blob|data):/.test(url)) problems.push(`request: ${url}`);
  });

  /** @type {Record<string, (...args: any[]) => Promise<unknown>>} */
  const actions = {
    resize: (width, height) => page.setViewport({ width, height }),
    open(url) {
      [opened] = url.split("#");
      return openTimeline(page, url);
    },
    async refresh() {
      await Promise.all([page.waitForNavigation(), page.click("#refresh")]);
      await ready(page);
    },
    back: () => page.evaluate(() => new Promise((done) => {
      addEventListener("hashchange", () => done(null), { once: true });
      history.back();
    })),
    edit: (fragment) => page.evaluate((fragment) => { location.hash = fragment; }, fragment),
    click: (selector) => page.click(selector),
    hover: (selector) => page.hover(selector),
    press: (key) => page.keyboard.press(key),
    async pressWithShift(key) {
      await page.keyboard.down("Shift");
      await page.keyboard.press(key);
      await page.keyboard.up("Shift");
    },
    type: (text) => page.keyboard.type(text),
    move: (x, y) => page.mouse.move(x, y),
    clickAt: (x, y, count) => page.mouse.click(x, y, { count }),
    wheel: (deltaY) => page.mouse.wheel({ deltaY }),
    async drag(x, y, toX) {
      await page.mouse.move(x, y);
      await page.mouse.down();
      await page.mouse.move(toX, y, { steps: 4 });
      await page.mouse.up();
    },
    scrollRows: () => page.$eval("#scroller", (scroller) => scroller.scrollTo(0, scroller.scrollHeight)),
  };

  // These avoid page.$$eval, which makes a round trip to the browser for each element.
  /** @type {typeof actions} */
  const questions = {
    texts: (selector) => page.evaluate((s) => [...document.querySelectorAll(s)].filter((e) => e.checkVisibility()).map((e) => e.textContent), selector),
    boxes: (selector) => page.evaluate((s) => [...document.querySelectorAll(s)].map((e) => e.getBoundingClientRect().toJSON()), selector),
    address: () => page.evaluate(() => location.href),
    variable: (name) => page.evaluate((name) => getComputedStyle(document.body).getPropertyValue(name), name),
    selection: () => page.evaluate(() => String(getSelection())),
    // What the clipboard holds, as a reader would find by pasting it.
    async pasted() {
      const field = await page.evaluateHandle(() => document.body.appendChild(document.createElement("textarea")));
      await field.focus();
      const modifier = process.platform === "darwin" ? "Meta" : "Control";
      await page.keyboard.down(modifier);
      await page.keyboard.press("v");
      await page.keyboard.up(modifier);
      return field.evaluate((field) => {
        field.remove();
        return field.value;
      });
    },
    secure: () => page.evaluate(() => isSecureContext),
    // The address that a gesture leads to is written when it has ended.
    settle: () => page.evaluate(() => new Promise((done) => setTimeout(done, 400))),
    screenshot: (path) => page.screenshot({ path, fullPage: true }).then(() => null),
    async download(name) {
      await page.click(`nav [name="${name}"]`);
      return (await downloaded(name)).toString("base64");
    },
    // How many columns of the canvas have a pixel in the colour of a CSS variable.
    columns: (selector, variable) => page.$eval("canvas", (canvas, selector, variable) => {
      const hex = getComputedStyle(document.querySelector(selector)).getPropertyValue(variable), wanted = parseInt(hex.slice(1), 16);
      const pixels = new DataView(canvas.getContext("2d")?.getImageData(0, 0, canvas.width, canvas.height).data.buffer ?? new ArrayBuffer(0));
      const columns = new Set();
      for (let i = 0; i < pixels.byteLength; i += 4) if (pixels.getUint32(i) === wanted * 256 + 255) columns.add(i / 4 % canvas.width);
      return columns.size;
    }, selector, variable),
    // How often the colour changes along a line of the canvas.
    changes: (y) => page.$eval("canvas", (canvas, y) => {
      const pixels = new Uint32Array(canvas.getContext("2d")?.getImageData(0, y, canvas.width, 1).data.buffer ?? new ArrayBuffer(0));
      return pixels.filter((pixel, x) => x > 0 && pixel !== pixels[x - 1]).length;
    }, y),
    // The milliseconds between frames, in order of size, while the wheel zooms in and out at each.
    frames: () => page.$eval("canvas", async (canvas) => {
      const { x, width } = canvas.getBoundingClientRect(), times = [];
      for (let i = 0, last = await new Promise(requestAnimationFrame); i < 120; i++) {
        canvas.dispatchEvent(new WheelEvent("wheel", { deltaY: i < 60 ? -40 : 40, clientX: x + width / 2, cancelable: true }));
        const now = await new Promise(requestAnimationFrame);
        times.push(now - last);
        last = now;
      }
      return times.sort((a, b) => a - b);
    }),
  };

  for await (const line of createInterface({ input: process.stdin })) {
    const [name, ...args] = JSON.parse(line);
    let result = null;
    try {
      if (name in actions) await actions[name](...args).then(() => painted(page));
      else result = await questions[name](...args);
    } catch (error) {
      problems.push(String(error));
    }
    console.log(JSON.stringify({ result, problems: problems.splice(0) }));
  }
});
