// Finds the spans that took much longer than others of their name, and says why.

/** @typedef {{length: number, hostDelay: number}} Usual the medians of a name */

// An outlier takes this many times the median, and this much longer, and lies this
// many interquartile ranges above the third quartile.
const outlierRatio = 1.5, outlierExcess = 10, outlierSpreads = 3;

/**
 * Sets usual and outlier in each finished span. Returns the longest span of each
 * name, and its longest outlier of the other cause if it has one, the most telling first.
 * @param {Trace} trace
 */
function findOutliers(trace) {
  /** @type {Map<string, Span[]>} */
  const names = new Map();
  for (const span of trace.spans) {
    if (span.status === "finished") addTo(names, (span.row.process.host ? "host " : "GPU ") + span.name, span);
  }
  const slowest = [...names.values()].flatMap((spans) => {
    const lengths = Float64Array.from(spans, lengthOf).sort(), delays = Float64Array.from(spans, (span) => span.hostDelay).sort();
    const [low, middle, high] = [0.25, 0.5, 0.75].map((share) => Math.floor((spans.length - 1) * share));
    const usual = { length: lengths[middle], hostDelay: delays[middle] };
    const limit = Math.max(usual.length * outlierRatio, usual.length + outlierExcess, lengths[high] + outlierSpreads * (lengths[high] - lengths[low]));
    for (const span of spans) {
      span.usual = usual;
      span.outlier = lengthOf(span) > limit;
    }
    const first = longest(spans), others = spans.filter((span) => span.outlier && delayedByHost(span) !== delayedByHost(first));
    return others.length > 0 ? [first, longest(others)] : [first];
  });
  const rank = (/** @type {Span} */ span) => (span.outlier ? 0 : 2) + Number(span.row.process.host);
  return slowest.sort((a, b) => rank(a) - rank(b) || (a.outlier ? excessOf(b) - excessOf(a) : lengthOf(b) - lengthOf(a)));
}

/** @param {Span[]} spans at least one */
function longest(spans) {
  return spans.reduce((most, span) => (lengthOf(span) > lengthOf(most) ? span : most));
}

/** @param {Span} span */
function excessOf(span) {
  return lengthOf(span) - (span.usual?.length ?? 0);
}

/** Whether the host can account for half of what an outlier took beyond the usual, or for half of any other span. @param {Span} span */
function delayedByHost(span) {
  if (span.outlier) return span.hostDelay - (span.usual?.hostDelay ?? 0) >= excessOf(span) / 2;
  return span.hostDelay > 0 && span.hostDelay >= lengthOf(span) / 2;
}
