// Packs the spans of each row into lanes, and gives everything its height.

/**
 * @typedef {object} Lane
 * @property {number} y
 * @property {number} height
 * @property {Span[]} spans in order, and not overlapping
 * @property {Span[]} outliers some of them
 * @property {Span[]} picked those that the search or the chosen name picks out
 *
 * @typedef {{lanes: Lane[], height: number}} Layout
 */

const axisHeight = 26, headingHeight = 24, rowPadding = 4;
// A host row with more lanes than mostTallLanes gets thin ones, with no text.
const tallLane = 24, thinLane = 5, mostTallLanes = 4;

/** @param {Trace} trace @returns {Layout} */
function layOut(trace) {
  /** @type {Lane[]} */
  const lanes = [];
  let y = axisHeight;
  for (const process of trace.processes) {
    process.y = y;
    y += headingHeight;
    for (const row of process.rows) {
      row.y = y;
      y += rowPadding;
      const bars = pack(row.spans.filter(hasLength)), instants = row.spans.filter((span) => !hasLength(span));
      for (const spans of instants.length > 0 ? [...bars, instants] : bars) {
        const height = process.host && bars.length > mostTallLanes && spans !== instants ? thinLane : tallLane;
        const lane = { y, height, spans, outliers: spans.filter((span) => span.outlier), picked: [] };
        for (const span of spans) span.lane = lane;
        lanes.push(lane);
        y += height;
      }
      y += rowPadding;
      row.height = y - row.y;
    }
  }
  return { lanes, height: y };
}

/** Puts each span in the first lane that is free, which is below any span that holds it. @param {Span[]} spans in order of their start */
function pack(spans) {
  const rounding = 1e-4;
  /** @type {Span[][]} */
  const lanes = [];
  /** @type {{end: number, lane: number}[]} in order of their end */
  const taken = [];
  /** @type {number[]} the first lane last */
  const free = [];
  for (const span of spans) {
    for (const { lane } of taken.splice(0, firstReaching(taken, span.start + rounding))) {
      let i = free.length;
      while (free[i - 1] < lane) i--;
      free.splice(i, 0, lane);
    }
    const lane = free.pop() ?? lanes.push([]) - 1;
    lanes[lane].push(span);
    taken.splice(firstReaching(taken, span.end), 0, { end: span.end, lane });
  }
  return lanes;
}
