// Reads the spans in the trace of Recorder.WriteTrace. They are the events with
// an id among their arguments; the rest are there for other viewers.

/**
 * @typedef {object} TraceEvent
 * @property {string} ph
 * @property {string} cat
 * @property {string} name
 * @property {number} pid
 * @property {number} tid
 * @property {number} ts
 * @property {number} [dur]
 * @property {TraceArgs} [args]
 *
 * @typedef {object} TraceArgs
 * @property {number} [id]
 * @property {number[]} [links]
 * @property {string} [name]
 * @property {string} [error]
 * @property {string} [state]
 * @property {string} [from]
 * @property {number} [age_us] of a span in flight
 * @property {boolean} [ended] of a span in flight: End has been called
 * @property {number} [waited_us]
 * @property {number} [host_delay_us]
 * @property {number} [uncertainty_us]
 * @property {Record<string, string | number | boolean>} [attrs]
 *
 * @typedef {object} Span
 * @property {number} id
 * @property {"finished" | "running" | "waiting" | "failed"} kind the last two have no length
 * @property {string} name
 * @property {string} title the name, and its state unless it has finished
 * @property {number} queued
 * @property {number} start
 * @property {number} end
 * @property {number} hostDelay zero for a host span
 * @property {Row} row
 * @property {TraceArgs} args
 * @property {Lane} [lane]
 * @property {Usual} [usual] for its name
 * @property {boolean} [outlier]
 * @property {string} [words] what a search looks through
 *
 * @typedef {{name: string, process: Process, spans: Span[], y: number, height: number}} Row a stream, or the host spans of a name
 * @typedef {{name: string, host: boolean, rows: Row[], y: number, usage?: Usage}} Process
 *
 * @typedef {object} Trace
 * @property {string} origin
 * @property {string[]} losses
 * @property {Process[]} processes the GPUs, and then the host
 * @property {Span[]} spans in order of their start
 * @property {Map<number, Span>} byID
 * @property {Map<number, Span[]>} linksTo the spans that link to each id
 * @property {number} end
 */

const hostProcess = 1, mostHostRows = 16;

/** @param {string} json @returns {Trace} */
function readTrace(json) {
  /** @type {{otherData: {origin: string}, traceEvents: TraceEvent[]}} */
  const file = JSON.parse(json);
  /** @type {Trace} */
  const trace = { origin: file.otherData.origin, losses: [], processes: [], spans: [], byID: new Map(), linksTo: new Map(), end: 0 };
  /** @type {Map<number, Process>} */
  const processes = new Map();
  /** @type {Map<number, Row>} the trace never uses a thread's number twice */
  const streams = new Map();

  for (const e of file.traceEvents) {
    const process = processes.get(e.pid), label = e.args?.name ?? "";
    if (e.cat === "omitted") {
      trace.losses.push(e.name);
    } else if (e.ph === "M" && e.name === "process_name") {
      processes.set(e.pid, { name: label, host: e.pid === hostProcess, rows: [], y: 0 });
    } else if (e.ph === "M" && e.name === "thread_name" && process && !process.host) {
      const last = process.rows.at(-1), overflows = last?.name === label.replace(/ \(overlap \d+\)$/, "");
      streams.set(e.tid, last && overflows ? last : addRow(process, label));
    } else if ((e.ph === "X" || e.ph === "I") && e.args?.id !== undefined && process) {
      const row = process.host ? hostRow(process, nameOf(e)) : streams.get(e.tid);
      if (row) trace.spans.push(readSpan(e, row));
    }
  }

  for (const span of trace.spans.sort((a, b) => a.start - b.start || b.end - a.end)) {
    span.row.spans.push(span);
    trace.byID.set(span.id, span);
    trace.end = Math.max(trace.end, span.end);
    for (const id of span.args.links ?? []) addTo(trace.linksTo, id, span);
  }
  for (const process of processes.values()) process.rows = process.rows.filter((row) => row.spans.length > 0);
  trace.processes = [...processes.values()].filter((p) => p.rows.length > 0).sort((a, b) => Number(a.host) - Number(b.host));
  return trace;
}

/** @param {Process} process @param {string} name */
function addRow(process, name) {
  /** @type {Row} */
  const row = { name, process, spans: [], y: 0, height: 0 };
  process.rows.push(row);
  return row;
}

/** @param {Process} host @param {string} name */
function hostRow(host, name) {
  return host.rows.find((row) => row.name === name) ?? host.rows[mostHostRows]
    ?? addRow(host, host.rows.length < mostHostRows ? name : "other names");
}

/** The span's own name, without the state that the trace adds. @param {TraceEvent} e */
function nameOf({ name, cat, args }) {
  return cat === "failed" || args?.age_us !== undefined ? name.replace(/ \(\w+\)$/, "") : name;
}

/** @param {TraceEvent} e @param {Row} row @returns {Span} */
function readSpan(e, row) {
  const args = e.args ?? {};
  const kind = e.cat === "failed" ? "failed" : e.ph === "I" ? "waiting" : args.age_us === undefined ? "finished" : "running";
  return {
    id: args.id ?? 0, kind, name: nameOf(e), title: e.name, row, args, hostDelay: args.host_delay_us ?? 0,
    queued: e.ts - (args.waited_us ?? 0), start: e.ts, end: e.ts + (e.dur ?? 0),
  };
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

/** @param {Span} span */
function hasLength({ kind }) {
  return kind === "finished" || kind === "running";
}

/** The spans that span links to and that link to it, as far as the trace has them. @param {Trace} trace @param {Span} span */
function linkedWith(trace, span) {
  return [...(span.args.links ?? []).flatMap((id) => trace.byID.get(id) ?? []), ...trace.linksTo.get(span.id) ?? []];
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
