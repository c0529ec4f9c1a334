// Lists what may have caused a fault of the device, the likeliest first.

/** @param {Span} span */
function wasRunningAtFault({ faulted, state, kind }) {
  return faulted === true && state === "running" && !kind;
}

/** Orders the running spans of a stream. The one that was queued last is within the others, and those of a graph were queued at once. @param {Span} a @param {Span} b */
function innermostFirst(a, b) {
  const around = (/** @type {Span} */ outer, /** @type {Span} */ inner) => Number(spansAround(inner).includes(outer));
  return around(a, b) - around(b, a) || b.queued - a.queued;
}

/** The first span of each row, then the second of each, and so on. @param {Span[]} spans @param {(a: Span, b: Span) => number} order */
function takingTurns(spans, order) {
  return [...groupBy(spans, (span) => span.row).values()].flatMap((ofRow) => ofRow.sort(order).map((span, turn) => ({ span, turn })))
    .sort((a, b) => a.turn - b.turn || order(a.span, b.span)).map(({ span }) => span);
}

/** How far the span of a kernel had got. @param {Span} kernel */
function stateOfOwner({ parent }) {
  return (isKept(parent) && parent.faulted && parent.state) || "unknown";
}

/** @param {Span[]} stopped what a fault has failed in one process, as it came */
function suspectsAmong(stopped) {
  const kernels = groupBy(stopped.filter((span) => span.kind), stateOfOwner), ofKernels = (/** @type {Span["state"] & {}} */ state) => kernels.get(state) ?? [];
  const unknown = stopped.filter(({ kind, state }) => !kind && state === "unknown");
  return [
    ...takingTurns(stopped.filter(wasRunningAtFault), innermostFirst), ...ofKernels("running"), ...ofKernels("unknown"),
    // A stream works in order, so its later spans are the likeliest not to have begun.
    ...takingTurns(unknown.filter((span) => !span.row.device.host), (a, b) => a.queued - b.queued), ...unknown.filter((span) => span.row.device.host),
    ...ofKernels("queued"), ...ofKernels("finished"),
  ];
}

/** What the list cannot tell. @param {Span[]} stopped */
function doubtsAbout(stopped) {
  const spans = stopped.filter((span) => !span.kind), unknown = spans.filter((span) => span.state === "unknown");
  const onGPU = unknown.filter((span) => !span.row.device.host), cleared = spans.length - unknown.length - spans.filter(wasRunningAtFault).length;
  return [
    onGPU.length > 0 && `How far ${formatCount(onGPU.length, "GPU span")} had got is not known. profile.Breadcrumbs() records that.`,
    cleared > 0 && cleared === spans.length - (unknown.length - onGPU.length) && "No GPU span was running, so the cause may be work that has no span.",
    cleared > 0 && `Not listed: ${formatCount(cleared, "span")} that had ended or not begun.`,
  ].filter(Boolean).join(" ");
}

/** @param {Explorer} explorer */
function listSuspects(explorer) {
  const { trace } = explorer.view, stopped = trace.failed.filter((span) => span.faulted);
  const latest = (/** @type {Span[]} */ spans) => spans.reduce((time, span) => Math.max(time, span.end), -Infinity);
  const faults = [...groupBy(stopped, (span) => span.row.device.process).values()].sort((a, b) => latest(b) - latest(a));
  const suspects = faults.flatMap(suspectsAmong);
  const items = firstItems(suspects, mostListed, (span) => {
    const owner = stateOfOwner(span), ofOwner = owner === "unknown" ? "" : `, which ${stateAtFault[owner]}`;
    const place = placeOf(span, trace);
    const notes = span.kind ? [noteOf(span) + ofOwner, place] : [stateAtFault[span.state ?? "unknown"], place, noteOf(span), shortSourceOf(span)];
    return leadingItem(() => explorer.reveal(span), titleOf(span), " " + joinNotes([...notes, ageOf(trace, span)]));
  });
  if (stopped.length > 0 && items.length === 0) items.push(make("li", "faint", stopped[0].error ?? ""));
  const heading = faults.length > 1 ? `Suspects of ${faults.length} faults, the latest first` : `The fault's ${formatCount(suspects.length, "suspect")}`;
  const code = /CUDA_ERROR_\w+/.exec(faults[0]?.[0].error ?? "")?.[0];
  fillBox("#suspects", joinNotes([heading, code]), items, doubtsAbout(stopped));
}
