// Unpacks the files that the page carries, and shows its trace.

/** The file that a download button carries. @param {HTMLButtonElement} button */
function unpack(button) {
  const binary = atob(button.dataset.gzip ?? ""), bytes = new Uint8Array(binary.length);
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
function summarize({ counts, inFlight, end, origin }) {
  const spans = counts.span + counts.waiting + counts.failed;
  if (spans === 0) return "No spans to show.";
  const failed = counts.failed > 0 ? `, ${counts.failed.toLocaleString("en")} failed` : "";
  const pending = inFlight.length > 0 ? `, ${inFlight.length.toLocaleString("en")} in flight` : "";
  const when = origin.slice(0, 19).replace("T", " ");
  return `${spans.toLocaleString("en")} ${spans === 1 ? "span" : "spans"}${failed}${pending} · ${formatTime(end)} from ${when} UTC`;
}

async function main() {
  offerDownloads();
  const summary = element("#summary", HTMLElement), section = element("#timeline", HTMLElement);
  try {
    const file = await unpack(element('[name="trace.json"]', HTMLButtonElement));
    const trace = readTrace(await file.text());
    summary.textContent = summarize(trace);
    element("#losses", HTMLElement).append(...trace.losses.map((line) => textElement("li", line)));
    listInFlight(element("#in-flight", HTMLElement), trace.inFlight);
    section.hidden = trace.lanes.length === 0;
    new Timeline(trace).paint();
  } catch (error) {
    summary.textContent = `The timeline cannot be shown: ${error}`;
    summary.className = "failed";
    section.hidden = true;
  }
  document.body.ariaBusy = "false";
}

main();
