// Unpacks the files that the page carries, and shows its timeline.

/** The file that an element carries. @param {HTMLElement} carrier */
function unpack(carrier) {
  const binary = atob(carrier.dataset.gzip ?? ""), bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).blob();
}

/** Must run before anything changes the document, which is itself a download. */
function offerDownloads() {
  const page = new Blob(["<!doctype html>\n", document.documentElement.outerHTML]);
  for (const button of element("nav", HTMLElement).querySelectorAll("button")) {
    button.addEventListener("click", async () => {
      const file = button.dataset.gzip ? await unpack(button) : page;
      const href = URL.createObjectURL(new Blob([file], { type: "application/octet-stream" }));
      Object.assign(document.createElement("a"), { href, download: button.name }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    });
  }
}

/** @param {Trace} trace */
function summarize({ all, inFlight, end, origin, ...trace }) {
  if (all.length === 0) return "";
  const [spans, kernels] = [trace.spans, trace.kernels].map((list) => list.filter((span) => !span.older));
  const older = trace.spans.length - spans.length;
  const some = (/** @type {Span[]} */ { length }, /** @type {string} */ what) => (length > 0 ? `, ${length.toLocaleString("en")} ${what}` : "");
  const failed = some(spans.filter((span) => span.status === "failed"), "failed"), pending = some(inFlight, "in flight");
  const traced = kernels.length > 0 ? `, ${formatCount(kernels.length, "kernel")}` : "";
  const recent = `${formatCount(spans.length, "span")}${failed}${traced}${pending} · ${formatTime(end)} from ${origin.slice(0, 19).replace("T", " ")} UTC`;
  return older > 0 ? `${recent} · ${formatCount(older, "older span")}` : recent;
}

/** @param {Trace} trace */
function show(trace) {
  element("#summary", HTMLElement).textContent = summarize(trace);
  element("#losses", HTMLElement).append(...trace.losses.map((line) => make("li", "", line)));
  element("#empty", HTMLElement).hidden = trace.all.length > 0;
  element("main", HTMLElement).hidden = trace.all.length === 0;
  const explorer = new Explorer(trace);
  followFilter(explorer); // first, so that the colours go by the table's order
  followPointer(explorer);
  followKeys(explorer);
  listSuspects(explorer);
  listInFlight(explorer);
  listFailed(explorer);
  listUsage(explorer);
  explorer.followAddress();
  explorer.paint();
}

async function main() {
  offerDownloads();
  document.querySelector("#refresh")?.addEventListener("click", () => location.reload()); // a log's page has none
  try {
    const file = await unpack(element("main", HTMLElement));
    show(traceOf(JSON.parse(await file.text())));
  } catch (error) {
    element("#summary", HTMLElement).replaceChildren(make("span", "failed", `The timeline cannot be shown: ${error}`));
    element("main", HTMLElement).hidden = true;
  }
  document.body.ariaBusy = "false";
}

main();
