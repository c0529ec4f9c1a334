// Describes a span or a kernel: in a line of a list, and as the facts that the tooltip and the details give.

const mostTooltipAttrs = 8, longestOwner = 60, longestNote = 200;

const stateAtFault = { running: "was running", queued: "had not begun", finished: "had ended", unknown: "state not known" };

/** The process of device, or "" if the trace has no other. @param {Trace} trace @param {Device} device */
function whichProcess({ devices }, { process }) {
  return devices.some((other) => other.process !== process) ? process : "";
}

/** @param {Span} span @param {Trace} [trace] leaves out the process if it is the only one there */
function placeOf({ row: { name, device } }, trace) {
  return [device.name, device.host ? "" : name, trace ? whichProcess(trace, device) : device.process].filter(Boolean).join(", ");
}

/** The GPU of span and its process, each if the trace has several. @param {Trace} trace @param {Span} span */
function originsOf(trace, { row: { device } }) {
  const severalGPUs = trace.devices.some((other) => !other.host && other.ordinal !== device.ordinal);
  return [!device.host && severalGPUs && device.name, whichProcess(trace, device)];
}

/** The file and line at which span was started. @param {Span} span */
function shortSourceOf({ from }) {
  return from && `from ${/([^/\\(]+:\d+)\)$/.exec(from)?.[1] ?? from}`;
}

/** The span that a kernel belongs to, in words. @param {Span} kernel */
function ownerOf({ parent, parentName }) {
  return shorten(parentName, longestOwner) || (parent ? `span ${isKept(parent) ? parent.id : parent}` : "no span");
}

/** Why a queued span does not begin, if no other span explains that. @param {Span} span */
function stallOf({ stalled, kind }) {
  return stalled > 0 ? `its stream has not moved for ${formatTime(stalled)}${kind ? "" : ", behind work that has no span"}` : "";
}

/** A kernel that is running may have begun at any time since its start. @param {Span} span */
function lengthText(span) {
  return (span.kind && span.status === "running" ? "up to " : "") + formatTime(span.length);
}

/** Where a span's time went, if there is anything to say. @param {Span} span @returns {HTMLElement[]} */
function verdictOf(span) {
  const cause = causeOf(span);
  if (!cause) return [];
  const outside = span.traced && `${formatTime(span.traced.idle)} outside its kernels`;
  const words = { device: "slow on the device", host: outside ?? `host delay ≤ ${formatTime(span.hostDelay)}`, outside, unknown: "cause not known" };
  return [make("span", cause === "host" ? "cause host" : "cause", words[cause] ?? "")];
}

/** Which spans a median is of, unless it is of all that have the name. @param {Usual} usual */
function basisOf({ share, keys }) {
  return (share < 1 ? ` of the fastest ${formatShare(share, 1)}` : "") + (keys.length > 0 ? ` for its ${keys.join(" and ")}` : "");
}

/** What tells it from others of its name: a span's attributes, as a search would take them, or the span of a kernel. @param {Span} span */
function noteOf(span) {
  if (span.kind) return `in ${ownerOf(span)}`;
  const pairs = Object.entries(span.attrs).map(([key, value]) => (String(value).includes(" ") ? `${key}="${value}"` : `${key}=${value}`));
  return shorten(pairs.join(" "), longestNote);
}

/** @param {Trace} trace @param {Span} span */
function ageOf(trace, { older, end }) {
  return older ? `older: ${formatRoughly(trace.end - end)} before the latest` : "";
}

/** The style cuts a long name short, and never the state that follows it. @param {Span} span */
function titleOf(span) {
  const name = make("span", "name", span.name), title = make("strong", span.status === "failed" ? "swatch failed" : "swatch", name, span.title.slice(span.name.length));
  name.title = span.name;
  title.style.setProperty("--colour", paletteOf(span).colourOf(span.name));
  return title;
}

/** @param {(string | false | undefined)[]} notes */
function joinNotes(notes) {
  return notes.filter(Boolean).join(" · ");
}

/** @param {Trace} trace @param {Span} span @param {(span: Span) => void} reveal */
function spanItem(trace, span, reveal) {
  const { usual, outlier, worstOf, state, faulted, kind, row: { device } } = span;
  const notes = joinNotes([
    faulted && !kind && stateAtFault[state ?? "unknown"], ageOf(trace, span),
    worstOf && worstOf.count > 1 && `worst of ${worstOf.count.toLocaleString("en")}`,
    outlier && usual && usual.length > 0 && `${(span.length / usual.length).toFixed(1)}× median${basisOf(usual)}`,
    noteOf(span), device.host && "host span", ...originsOf(trace, span),
  ]);
  return leadingItem(() => reveal(span), titleOf(span), hasLength(span) ? ` ${lengthText(span)} ` : " ", ...verdictOf(span), " ", make("span", "faint", notes));
}

/** @param {Span} span @returns {[string, string][]} */
function factsOf(span) {
  const uncertainty = span.uncertainty ? ` ± ${formatTime(span.uncertainty)}` : "";
  /** @type {[string, string | false | undefined][]} */
  const facts = [
    [span.kind, span.kind && `in ${ownerOf(span)}`],
    ["error", span.error],
    ["state", stateOf(span)],
    ["stalled", stallOf(span)],
    [span.status === "running" ? "so far" : "duration", hasLength(span) && lengthText(span)],
    ["median", span.outlier && span.usual && formatTime(span.usual.length) + basisOf(span.usual)],
    ["busy", span.traced && formatTime(span.traced.busy)],
    ["idle", span.traced && `${formatTime(span.traced.idle)}, when none of its kernels ran`],
    ["not known", span.notKnown],
    ["host delay", span.hostDelay > 0 && !span.notKnown && !span.row.device.host && `up to ${formatTime(span.hostDelay)}`],
    ["in the queue", span.waited !== undefined && formatTime(span.waited)],
    [hasLength(span) ? "start" : "queued", formatTime(span.start, 0.1) + uncertainty],
    ["older", span.older && "kept as slow, failed, unfinished or related; its neighbours have left"],
    ["on", placeOf(span)],
    ["from", span.from],
  ];
  return facts.flatMap(([key, value]) => (value ? [[key, value]] : []));
}

/** @param {[string, unknown][]} pairs */
function pairList(pairs) {
  return make("dl", "", ...pairs.flatMap(([key, value]) => [make("dt", "", key), make("dd", "", String(value))]));
}

/** @param {HTMLElement} tooltip @param {Span} span @param {MouseEvent} pointer */
function showTooltip(tooltip, span, { clientX: x, clientY: y }) {
  const attrs = Object.entries(span.attrs), more = attrs.length - mostTooltipAttrs;
  tooltip.replaceChildren(titleOf(span), " ", ...verdictOf(span), pairList([...factsOf(span), ...attrs.slice(0, mostTooltipAttrs)]));
  if (more > 0) tooltip.append(make("p", "faint", `Click for ${formatCount(more, "more attribute")}.`));
  tooltip.hidden = false;

  tooltip.style.left = "0"; // where nothing squeezes it while it is measured
  const { width, height } = tooltip.getBoundingClientRect(), gap = 14;
  tooltip.style.left = `${x + width + 2 * gap < innerWidth ? x + gap : Math.max(x - gap - width, 0)}px`;
  tooltip.style.top = `${Math.max(Math.min(y + gap, innerHeight - height - gap), 0)}px`;
}
