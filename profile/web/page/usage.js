// Works out how busy a GPU was, as Recorder.Usage does.

/**
 * @typedef {{start: number, end: number, before: number}} Stretch time that spans cover; before is the length of all earlier ones
 *
 * @typedef {object} Usage
 * @property {Stretch[]} stretches
 * @property {number} start of the first span
 * @property {number} end of the last
 * @property {number} busy
 * @property {number} hostDelay the most of busy for which it can have been waiting for the host
 * @property {{start: number, end: number}} [gap] the longest
 */

/** @param {Trace} trace @param {Process} gpu @returns {Usage | undefined} nothing if no span has finished on it */
function usageOf(trace, gpu) {
  const spans = trace.spans.filter((span) => span.row.process === gpu && span.kind === "finished");
  if (spans.length === 0) return undefined;
  const stretches = union(spans), busy = coveredUntil(stretches, Infinity);
  const certain = union(spans.map(({ start, end, hostDelay }) => ({ start: start + hostDelay, end })).sort((a, b) => a.start - b.start));
  let latest = spans[0], gap;
  for (const span of spans) {
    const doubt = (latest.args.uncertainty_us ?? 0) + (span.args.uncertainty_us ?? 0);
    if (span.start - latest.end > Math.max(doubt, gap ? lengthOf(gap) : 0)) gap = { start: latest.end, end: span.start };
    if (span.end > latest.end) latest = span;
  }
  return { stretches, start: spans[0].start, end: latest.end, busy, hostDelay: Math.max(busy - coveredUntil(certain, Infinity), 0), gap };
}

/** @param {{start: number, end: number}[]} extents in order of their start */
function union(extents) {
  /** @type {Stretch[]} */
  const stretches = [];
  for (const { start, end } of extents) {
    const last = stretches.at(-1);
    if (last && start <= last.end) last.end = Math.max(last.end, end);
    else stretches.push({ start, end, before: last ? last.before + lengthOf(last) : 0 });
  }
  return stretches;
}

/** @param {Stretch[]} stretches at least one @param {number} time */
function coveredUntil(stretches, time) {
  const { start, end, before } = stretches[Math.min(firstReaching(stretches, time), stretches.length - 1)];
  return before + Math.max(Math.min(time, end) - start, 0);
}
