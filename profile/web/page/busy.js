// Finds how much of any range of time a GPU's spans and kernels cover, for the chart in its heading.

/** @typedef {{start: number, end: number, before: number}} Stretch time that spans cover; before is the length of all earlier ones */

/** Joins the spans that overlap. @param {Span[]} spans in order of their start */
function stretchesOf(spans) {
  /** @type {Stretch[]} */
  const stretches = [];
  for (const { start, end } of spans) {
    const last = stretches.at(-1);
    if (last && start <= last.end) last.end = Math.max(last.end, end);
    else stretches.push({ start, end, before: last ? last.before + lengthOf(last) : 0 });
  }
  return stretches;
}

/** When a GPU was at work. Older records do not count, nor do a log's few kernels, since what ran beside them is not known. @param {Trace} trace @param {Device} device */
function stretchesOfDevice({ all, fromLog }, device) {
  return stretchesOf(all.filter((span) => span.row.device === device && !span.older && hasLength(span) && !(fromLog && span.kind)));
}

/** The time that is covered before time. @param {Stretch[]} stretches at least one @param {number} time */
function coveredUntil(stretches, time) {
  const { start, end, before } = stretches[Math.min(firstReaching(stretches, time), stretches.length - 1)];
  return before + Math.max(Math.min(time, end) - start, 0);
}
