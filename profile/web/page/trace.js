// Reads the trace of Recorder.WriteTrace into the rows of the timeline. The
// scripts of this folder are joined into one. All times are in microseconds.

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
 * @property {string} [name]
 * @property {string} [error]
 * @property {string} [state]
 * @property {string} [from]
 * @property {number} [age_us] of a span in flight
 * @property {boolean} [ended] of a span in flight: End has been called
 * @property {number} [waited_us]
 * @property {number} [uncertainty_us]
 * @property {Record<string, string | number | boolean>} [attrs]
 *
 * @typedef {object} Mark a span, the moment when one was queued, one that has yet to begin, or a failure
 * @property {"span" | "queued" | "waiting" | "failed"} kind
 * @property {string} name
 * @property {number} start
 * @property {number} end
 * @property {number} y the top of its lane
 * @property {Track} track
 * @property {TraceArgs} args
 * @property {Mark} [queued] of a span
 * @property {Mark} [span] of a moment of queueing
 *
 * @typedef {{y: number, marks: Mark[]}} Lane marks in order that do not overlap
 * @typedef {{name: string, process: string, y: number, height: number, marks: Mark[]}} Track
 * @typedef {{name: string, y: number, tracks: Track[]}} Process
 *
 * @typedef {object} Trace
 * @property {string} origin
 * @property {string[]} losses
 * @property {Mark[]} inFlight
 * @property {Process[]} processes
 * @property {Lane[]} lanes
 * @property {Record<Mark["kind"], number>} counts
 * @property {number} end
 * @property {number} height
 */

const axisHeight = 30, headingHeight = 24, laneHeight = 26, trackPadding = 4;

/** @param {string} json @returns {Trace} */
function readTrace(json) {
  /** @type {{otherData: {origin: string}, traceEvents: TraceEvent[]}} */
  const file = JSON.parse(json);
  /** @type {Trace} */
  const trace = {
    origin: file.otherData.origin, losses: [], inFlight: [], processes: [], lanes: [],
    counts: { span: 0, queued: 0, waiting: 0, failed: 0 }, end: 0, height: axisHeight,
  };
  /** @type {Map<number, Process>} */
  const processes = new Map();
  /** @type {Map<number, Track>} the trace never uses a thread's number twice */
  const tracks = new Map();
  /** @type {Mark | undefined} each end of a flow follows its mark */
  let last;
  /** @type {Mark | undefined} */
  let queued;

  for (const e of file.traceEvents) {
    const process = processes.get(e.pid), track = tracks.get(e.tid), label = e.args?.name ?? "";
    if (e.cat === "omitted") {
      trace.losses.push(e.name);
    } else if (e.ph === "M" && e.name === "process_name") {
      processes.set(e.pid, { name: label, y: 0, tracks: [] });
    } else if (e.ph === "M" && e.name === "thread_name" && process) {
      const added = { name: label, process: process.name, y: 0, height: 0, marks: [] };
      tracks.set(e.tid, added);
      process.tracks.push(added);
    } else if ((e.ph === "X" || e.ph === "I") && track) {
      const kind = e.ph === "X" ? "span" : e.cat === "failed" ? "failed" : "waiting";
      last = { kind, name: e.name, start: e.ts, end: e.ts + (e.dur ?? 0), y: 0, track, args: e.args ?? {} };
      track.marks.push(last);
      if (last.args.age_us !== undefined) trace.inFlight.push(last);
    } else if (e.ph === "s") {
      queued = last;
    } else if (e.ph === "f" && queued && last) {
      queued.kind = "queued";
      queued.name = last.name;
      queued.span = last;
      last.queued = queued;
    }
  }

  for (const process of processes.values()) {
    process.tracks = process.tracks.filter((track) => track.marks.length > 0);
    if (process.tracks.length === 0) continue;
    trace.processes.push(process);
    process.y = trace.height;
    trace.height += headingHeight;
    for (const track of process.tracks) addLanes(trace, track);
  }
  return trace;
}

/**
 * Puts track at the bottom of trace, with a lane for each depth of nesting and
 * a last one for what has no length: failures, and spans that have yet to begin.
 * @param {Trace} trace @param {Track} track
 */
function addLanes(trace, track) {
  /** @type {Mark[][]} */
  const nested = [];
  /** @type {Mark[]} */
  const instants = [];
  /** @type {number[]} */
  const openEnds = [];
  for (const mark of track.marks.sort((a, b) => a.start - b.start)) {
    trace.counts[mark.kind]++;
    trace.end = Math.max(trace.end, mark.end);
    if (mark.kind === "failed" || mark.kind === "waiting") {
      instants.push(mark);
      continue;
    }
    while ((openEnds.at(-1) ?? Infinity) <= mark.start) openEnds.pop();
    (nested[openEnds.length] ??= []).push(mark);
    openEnds.push(mark.end);
  }

  track.y = trace.height;
  let y = track.y + trackPadding;
  for (const marks of instants.length > 0 ? [...nested, instants] : nested) {
    for (const mark of marks) mark.y = y;
    trace.lanes.push({ y, marks });
    y += laneHeight;
  }
  trace.height = y + trackPadding;
  track.height = trace.height - track.y;
}

/** The index of the first mark that ends at or after time. @param {Lane} lane @param {number} time */
function firstReaching({ marks }, time) {
  let low = 0, high = marks.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (marks[middle].end < time) low = middle + 1;
    else high = middle;
  }
  return low;
}
