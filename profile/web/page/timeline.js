// Turns the JSON that timeline.go writes into a Trace.

/**
 * The JSON. Its times are in nanoseconds, and Go leaves out or writes null for what is empty.
 * @typedef {object} Timeline
 * @property {string} origin
 * @property {boolean} fromLog
 * @property {string[]} [losses]
 * @property {number | null} spansFrom
 * @property {number | null} kernelsFrom
 * @property {{name: string, process: string, ordinal: number, usage?: TimelineUsage}[]} [devices]
 * @property {{name: string, device: number}[]} [rows]
 * @property {SpanColumns} spans
 *
 * @typedef {Omit<Usage, "gap" | "stretches"> & {gap?: {start: number, length: number}}} TimelineUsage
 *
 * @typedef {object} SpanColumns
 * @property {string[]} id of each span, and then of those that they name and that are not kept
 * @property {number[]} parent an index into id, or -1
 * @property {(number[] | null)[]} links indexes into id
 * @property {number[] | null} row
 * @property {number[]} branch
 * @property {boolean[]} older
 * @property {number[]} startStep from the start of the span before
 * @property {number[]} length
 * @property {number[]} waited
 * @property {number[]} hostDelay
 * @property {number[]} uncertainty
 * @property {number[]} busy
 * @property {number[]} idle
 * @property {(Unfinished | null)[]} unfinished
 * @property {number[]} kind an index into texts, as are the next five
 * @property {number[]} name
 * @property {number[]} series
 * @property {number[]} parentName
 * @property {number[]} notKnown
 * @property {number[]} from
 * @property {(Attrs | number | null)[]} attrs a number is the index of the span whose attributes it shares
 * @property {string[]} texts
 *
 * @typedef {Pick<Span, "status" | "title" | "state" | "error" | "faulted" | "ended"> & {age?: number, stalled?: number}} Unfinished
 */

/** @param {Timeline} timeline @returns {Trace} */
function traceOf(timeline) {
  /** @type {Device[]} */
  const devices = (timeline.devices ?? []).map(({ name, process, ordinal }) => ({ name, process, ordinal, host: ordinal < 0, rows: [], y: 0 }));
  /** @type {Row[]} */
  const rows = (timeline.rows ?? []).map(({ name, device }) => ({ name, device: devices[device], spans: [], kernels: [], y: 0, height: 0 }));
  for (const row of rows) row.device.rows.push(row);
  const all = spansOf(timeline.spans, rows), { origin, fromLog } = timeline;

  /** @type {Trace} */
  const trace = {
    origin, fromLog, losses: timeline.losses ?? [], devices, all, spans: [], kernels: [],
    inFlight: all.filter(isInFlight), failed: all.filter(({ status }) => status === "failed"),
    linksTo: new Map(), childrenOf: new Map(), kernelsOf: new Map(), heldBy: new Map(), start: 0, end: 0,
    spansFrom: micros(timeline.spansFrom ?? -Infinity), kernelsFrom: fromLog ? Infinity : micros(timeline.kernelsFrom ?? -Infinity),
  };
  all.sort((a, b) => a.start - b.start || b.end - a.end);
  for (const span of all) {
    const list = span.kind ? "kernels" : "spans";
    trace[list].push(span);
    span.row[list].push(span);
    trace.start = Math.min(trace.start, span.queued);
    trace.end = Math.max(trace.end, span.end);
    for (const other of span.links) if (isKept(other)) addTo(trace.linksTo, other, span);
    if (isKept(span.parent)) addTo(span.kind ? trace.kernelsOf : trace.childrenOf, span.parent, span);
  }
  for (const row of rows) if (!row.device.host) findHolders(trace, row);
  timeline.devices?.forEach(({ usage }, i) => { devices[i].usage = usage && usageOf(usage, stretchesOfDevice(trace, devices[i])); });
  return trace;
}

/** @param {SpanColumns} columns @param {Row[]} rows @returns {Span[]} */
function spansOf(columns, rows) {
  const { texts } = columns;
  /** @type {{links: Relative[], attrs: Attrs}} shared by the spans that have none */
  const none = { links: [], attrs: {} };
  /** @param {number} i @returns {Attrs} */
  const attrsAt = (i, attrs = columns.attrs[i]) => (typeof attrs === "number" ? attrsAt(attrs) : attrs ?? none.attrs);
  let startNanos = 0;
  /** @type {Span[]} */
  const spans = (columns.row ?? []).map((row, i) => {
    startNanos += columns.startStep[i];
    const name = texts[columns.name[i]], start = micros(startNanos), waited = columns.waited[i] < 0 ? undefined : micros(columns.waited[i]);
    // With more than 30 fields, Firefox takes much longer to make these. So what only unfinished spans have is added below.
    return {
      id: columns.id[i], kind: texts[columns.kind[i]], status: "finished", name, series: texts[columns.series[i]], title: name,
      row: rows[row], branch: columns.branch[i], older: columns.older[i],
      queued: start - (waited ?? 0), start, end: micros(startNanos + columns.length[i]), length: micros(columns.length[i]), waited,
      hostDelay: micros(columns.hostDelay[i]), notKnown: texts[columns.notKnown[i]], uncertainty: micros(columns.uncertainty[i]),
      traced: columns.busy[i] < 0 ? undefined : { busy: micros(columns.busy[i]), idle: micros(columns.idle[i]) },
      parent: undefined, parentName: texts[columns.parentName[i]], links: none.links, attrs: attrsAt(i), from: texts[columns.from[i]],
      age: 0, stalled: 0, holder: undefined, lane: undefined, usual: undefined, outlier: false, // set later; with one shape, loops over them stay quick
    };
  });
  const relative = (/** @type {number} */ i) => spans[i] ?? columns.id[i];
  spans.forEach((span, i) => {
    const unfinished = columns.unfinished[i];
    if (unfinished) Object.assign(span, unfinished, { age: micros(unfinished.age ?? 0), stalled: micros(unfinished.stalled ?? 0) });
    if (columns.parent[i] >= 0) span.parent = relative(columns.parent[i]);
    span.links = columns.links[i]?.map(relative) ?? none.links;
  });
  return spans;
}

/** @param {TimelineUsage} usage @param {Stretch[]} stretches @returns {Usage | undefined} */
function usageOf({ busy, window: length, hostDelay, unknown, gap, ...rest }, stretches) {
  if (stretches.length === 0) return undefined;
  return {
    ...rest, busy: micros(busy), window: micros(length), hostDelay: micros(hostDelay), unknown: micros(unknown), stretches,
    gap: gap && { start: micros(gap.start), end: micros(gap.start + gap.length) },
  };
}

/** @param {number} nanoseconds */
function micros(nanoseconds) {
  return nanoseconds / 1000;
}
