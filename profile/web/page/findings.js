// Fills the other lists above the timeline: what is in flight, what has failed, how busy each GPU is, and the slowest spans.

const mostListed = 64;
const stacksHint = "The option profile.Stacks() records where each span was started.";

/** @param {Explorer} explorer */
function listInFlight(explorer) {
  const { trace } = explorer.view, { fromLog } = trace;
  const spans = [...trace.inFlight].sort((a, b) => Number(a.older) - Number(b.older));
  const items = firstItems(spans, mostListed, (span) => leadingItem(() => explorer.reveal(span), titleOf(span), " " + joinNotes([
    span.status === "running" ? `for ${lengthText(span)}` : stallOf(span),
    `age ${formatTime(span.age)}`, placeOf(span, trace), noteOf(span), shortSourceOf(span), ageOf(trace, span),
    ...(span.ended || span.row.device.host ? [] : [`End ${fromLog ? "had" : "has"} not been called`, span.notKnown]),
  ])));
  fillBox("#in-flight", fromLog ? "In flight when the log ended" : "In flight", items, spans.some((span) => !span.kind && !span.from) ? stacksHint : "");
}

/** Lists the latest failure of each name and error. Those of a fault are the suspects' business. @param {Explorer} explorer */
function listFailed(explorer) {
  const { trace } = explorer.view, failed = trace.failed.filter((span) => !span.faulted).sort((a, b) => b.end - a.end);
  const kinds = groupBy(failed, (span) => [span.row.device.process, span.row.device.ordinal, span.name, span.error].join("\n"));
  fillBox("#failed", "Failed, latest first", firstItems([...kinds.values()], mostListed, (alike) => {
    const [span] = alike, count = alike.length > 1 ? ` ×${alike.length.toLocaleString("en")} ` : " ";
    const notes = joinNotes([ageOf(trace, span), ...originsOf(trace, span), shorten(span.error ?? "", longestNote)]);
    return leadingItem(() => explorer.reveal(span), titleOf(span), count, make("span", "faint", notes));
  }));
}

/** @param {Explorer} explorer */
function listUsage(explorer) {
  const { devices, kernels, failed, fromLog } = explorer.view.trace, items = devices.flatMap((device) => usageItems(explorer, device));
  if (items.length > 0 && failed.some((span) => span.faulted)) items.push(make("li", "faint", "What the fault stopped has no time, and is not counted."));
  if (fromLog && kernels.length > 0) items.push(make("li", "faint", "Kernels are not counted: a log has single ones only for slow and failed spans."));
  if (devices.some(({ usage }) => usage?.kernels)) items.push(make("li", "faint", "Only since tracing last began, and since the oldest kernel kept."));
  fillBox("#usage", "How busy", items);
}

/** @param {Explorer} explorer @param {Device} device */
function usageItems(explorer, device) {
  const { name, usage, y } = device, process = whichProcess(explorer.view.trace, device);
  if (!usage) return [];
  const { busy, hostDelay, unknown, gap, stretches } = usage, end = stretches[stretches.length - 1].end;
  const percent = (/** @type {number} */ time, round = Math.round) => formatShare(time, usage.window, round);
  const meter = make("span", "meter"), seen = usage.kernels ? "spans or kernels" : "spans";
  meter.style.setProperty("--certain", percent(busy - unknown - hostDelay));
  meter.style.setProperty("--known", percent(busy - unknown));
  meter.style.setProperty("--share", percent(busy));
  const notes = [
    hostDelay > 0 ? `host delay ≤ ${percent(hostDelay, Math.ceil)} of the time` : "",
    unknown > 0 ? `not known for ${percent(unknown, Math.ceil)} of the time. ${usage.notKnown}` : "",
  ];
  const items = [leadingItem(() => explorer.goTo({ start: end - usage.window, end }, y), make("strong", "", process ? `${name}, ${process}` : name),
    ` in ${seen} ${percent(busy)} of ${formatTime(usage.window)} `, meter, make("span", "faint", notes.filter(Boolean).join("; ") || (usage.kernels ? "" : "no host delay")))];
  if (gap) items.push(leadingItem(() => explorer.goTo(gap, y), `longest gap ${formatTime(lengthOf(gap))}`));
  if (usage.partial) items.push(make("li", "faint", `Some ${seen} were left out, so it may have been busier, and in its gaps too.`));
  return items;
}

/** Lists what filter picks out, spans before kernels. @param {Trace} trace @param {Span[]} picked @param {Filter} filter @param {(span: Span) => void} reveal */
function listFound(trace, picked, { series, query }, reveal) {
  picked.sort((a, b) => Number(a.kind !== "") - Number(b.kind !== "") || b.length - a.length);
  const kernels = picked.filter((span) => span.kind).length, spans = picked.length - kernels;
  const saysKernels = kernels > 0 || series?.table === "kernel";
  const counts = [spans > 0 || !saysKernels ? formatCount(spans, "span") : "", saysKernels ? formatCount(kernels, "kernel") : ""];
  const which = series ? `of ${series.name}${series.gpu && ` on GPU ${series.gpu}`}` : "found";
  listSlowest(trace, picked, `${counts.filter(Boolean).join(" and ")} ${which}${picked.length > 1 ? ", longest first" : ""}`, reveal);
  if (query && picked.length === 0) element("#slowest ul", HTMLElement).append(make("li", "faint", searchHelp));
}

/** @param {Trace} trace @param {Span[]} spans @param {string} heading @param {(span: Span) => void} reveal */
function listSlowest(trace, spans, heading, reveal) {
  element("#slowest h2", HTMLElement).textContent = heading;
  const list = element("#slowest ul", HTMLElement);
  list.replaceChildren(...firstItems(spans, mostListed, (span) => spanItem(trace, span, reveal)));
  list.scrollTop = 0;
}
