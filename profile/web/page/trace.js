// Turns the JSON that timeline.go writes into the objects that the other scripts use.

/**
 * The JSON. Its times are in nanoseconds, and Go leaves out or writes null for what is empty.
 * @typedef {object} Timeline
 * @property {string} origin
 * @property {string[]} [losses]
 * @property {number} evicted
 * @property {{name: string, host: boolean, usage?: TimelineUsage}[]} [processes]
 * @property {{name: string, process: number}[]} [rows]
 * @property {string[]} [names]
 * @property {SpanColumns} spans
 *
 * @typedef {{busy: number, window: number, hostDelay: number, gap?: {start: number, length: number}, partial?: boolean}} TimelineUsage
 *
 * @typedef {object} SpanColumns
 * @property {number[] | null} id
 * @property {number[]} parent
 * @property {number[]} row
 * @property {number[]} name
 * @property {number[]} series
 * @property {number[]} startStep from the start of the span before
 * @property {number[]} length
 * @property {number[]} waited
 * @property {number[]} hostDelay
 * @property {number[]} uncertainty
 * @property {(number[] | null)[]} links
 * @property {(Attrs | null)[]} attrs
 * @property {(Unfinished | null)[]} unfinished
 *
 * @typedef {Record<string, string | number | boolean>} Attrs
 * @typedef {{status: Span["status"], title: string, state?: string, error?: string, from?: string, age?: number, ended?: boolean, stalled?: number}} Unfinished
 */

/**
 * @typedef {object} Span
 * @property {number} id
 * @property {"finished" | "running" | "waiting" | "failed"} status
 * @property {string} name
 * @property {string} series the name that the tables count it under
 * @property {string} title the name, and its state unless it has finished
 * @property {Row} row
 * @property {number} queued
 * @property {number} start
 * @property {number} end
 * @property {number} [waited] from queued to start, if that is known
 * @property {number} hostDelay zero for a host span
 * @property {number} uncertainty
 * @property {number} parent the id of the span that it is a child of, or 0
 * @property {number[]} links
 * @property {Attrs} attrs
 * @property {string} [state]
 * @property {string} [error]
 * @property {string} [from]
 * @property {number} age of a span in flight
 * @property {boolean} [ended] of a span in flight: End has been called
 * @property {number} stalled how long its stream has not moved, if it waits there behind work that has no span
 * @property {Lane} [lane]
 * @property {Usual} [usual] for its name
 * @property {boolean} [outlier]
 * @property {string} [words] what a search looks through
 *
 * @typedef {{name: string, process: Process, spans: Span[], y: number, height: number}} Row a stream, or the host spans of a name
 * @typedef {{name: string, host: boolean, rows: Row[], y: number, usage?: Usage}} Process
 *
 * @typedef {object} Usage that of Recorder.Usage
 * @property {number} busy
 * @property {number} window
 * @property {number} hostDelay the most of busy for which it can have been waiting for the host
 * @property {{start: number, end: number}} [gap] the longest
 * @property {boolean} [partial] some spans were left out
 * @property {Stretch[]} stretches when it was busy; there is at least one
 *
 * @typedef {object} Trace
 * @property {string} origin
 * @property {string[]} losses
 * @property {number} evicted how many older records have left
 * @property {Process[]} processes the GPUs, and then the host
 * @property {Span[]} spans in order of their start
 * @property {Span[]} inFlight some of them, the most urgent first
 * @property {Map<number, Span>} byID
 * @property {Map<number, Span[]>} linksTo the spans that link to each id
 * @property {Map<number, Span[]>} childrenOf the children of each id
 * @property {number} end
 */

/** @param {Timeline} timeline @returns {Trace} */
function traceOf(timeline) {
  /** @type {Process[]} */
  const processes = (timeline.processes ?? []).map(({ name, host }) => ({ name, host, rows: [], y: 0 }));
  /** @type {Row[]} */
  const rows = (timeline.rows ?? []).map(({ name, process }) => ({ name, process: processes[process], spans: [], y: 0, height: 0 }));
  for (const row of rows) row.process.rows.push(row);
  const spans = spansOf(timeline.spans, rows, timeline.names ?? []);

  /** @type {Trace} */
  const trace = {
    origin: timeline.origin, losses: timeline.losses ?? [], evicted: timeline.evicted, processes, spans,
    inFlight: spans.filter(isInFlight), byID: new Map(), linksTo: new Map(), childrenOf: new Map(), end: 0,
  };
  spans.sort((a, b) => a.start - b.start || b.end - a.end);
  for (const span of spans) {
    span.row.spans.push(span);
    trace.byID.set(span.id, span);
    trace.end = Math.max(trace.end, span.end);
    for (const id of span.links) addTo(trace.linksTo, id, span);
    if (span.parent) addTo(trace.childrenOf, span.parent, span);
  }
  timeline.processes?.forEach(({ usage }, i) => {
    const finished = spans.filter((span) => span.row.process === processes[i] && span.status === "finished");
    if (usage && finished.length > 0) processes[i].usage = usageOf(usage, finished);
  });
  return trace;
}

/** @param {SpanColumns} columns @param {Row[]} rows @param {string[]} names @returns {Span[]} */
function spansOf(columns, rows, names) {
  /** @type {{links: number[], attrs: Attrs}} shared by the spans that have none */
  const none = { links: [], attrs: {} };
  let startNanos = 0;
  return (columns.id ?? []).map((id, i) => {
    startNanos += columns.startStep[i];
    const name = names[columns.name[i]], start = micros(startNanos), waited = columns.waited[i] < 0 ? undefined : micros(columns.waited[i]);
    const { status, title, state, error, from, age, ended, stalled } = columns.unfinished[i] ?? { status: "finished", title: name };
    return {
      id, status, name, series: names[columns.series[i]], title, row: rows[columns.row[i]],
      queued: start - (waited ?? 0), start, end: micros(startNanos + columns.length[i]), waited,
      hostDelay: micros(columns.hostDelay[i]), uncertainty: micros(columns.uncertainty[i]),
      parent: columns.parent[i], links: columns.links[i] ?? none.links, attrs: columns.attrs[i] ?? none.attrs,
      state, error, from, age: micros(age ?? 0), ended, stalled: micros(stalled ?? 0),
    };
  });
}

/** @param {TimelineUsage} usage @param {Span[]} finished the GPU's spans, in order of their start @returns {Usage} */
function usageOf({ busy, window: length, hostDelay, gap, partial }, finished) {
  return {
    busy: micros(busy), window: micros(length), hostDelay: micros(hostDelay), stretches: stretchesOf(finished), partial,
    gap: gap && { start: micros(gap.start), end: micros(gap.start + gap.length) },
  };
}

/** @param {number} nanoseconds */
function micros(nanoseconds) {
  return nanoseconds / 1000;
}

/** @template K, V @param {Map<K, V[]>} groups @param {K} key @param {V} value */
function addTo(groups, key, value) {
  const group = groups.get(key);
  if (group) group.push(value);
  else groups.set(key, [value]);
}

/** @param {{start: number, end: number}} extent */
function lengthOf({ start, end }) {
  return end - start;
}

/** Whether span is a bar. A host span that failed is one, if it is known when. @param {Span} span */
function hasLength({ status, start, end }) {
  return status === "finished" || status === "running" || end > start;
}

/** @param {Span} span */
function isInFlight({ status }) {
  return status === "running" || status === "waiting";
}

/** The parent and children of span, and the spans linked with it either way, as far as the trace has them. @param {Trace} trace @param {Span} span */
function relatedTo({ byID, childrenOf, linksTo }, { id, parent, links }) {
  const named = (parent ? [parent, ...links] : links).flatMap((other) => byID.get(other) ?? []);
  return [...new Set([...named, ...childrenOf.get(id) ?? [], ...linksTo.get(id) ?? []])];
}

/** The index of the first extent that ends at or after time. @param {{end: number}[]} extents in order of their end @param {number} time */
function firstReaching(extents, time) {
  let low = 0, high = extents.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (extents[middle].end < time) low = middle + 1;
    else high = middle;
  }
  return low;
}
