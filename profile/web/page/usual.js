// Works out what is usual for some spans that are alike, and how long one must take to be an outlier.

/**
 * @typedef {object} Usual medians
 * @property {number} length
 * @property {number} hostDelay
 * @property {{busy: number, idle: number, hostDelay: number}} [traced] of those that were
 * @property {number} limit any longer span is an outlier
 * @property {number} share of the spans that the medians are of; less than 1 if they are of the faster of two groups
 * @property {string[]} keys the attributes in which the spans are alike
 */

// An outlier takes this many times the median, and this much longer, and lies this
// many interquartile ranges above the third quartile.
const outlierRatio = 1.5, outlierExcess = 10, outlierSpreads = 3;
// The faster of two groups has at least this many spans, and this share of them all.
const leastFaster = 4, leastFasterShare = 0.1;

/**
 * Once a quarter of the spans are slow, quartiles would call that usual. So if they can be
 * taken to do the same work, and fall into two groups, the faster says what is usual.
 * @param {Span[]} peers at least one @param {string[]} keys @param {boolean} sameWork @returns {Usual}
 */
function usualOf(peers, keys, sameWork) {
  const all = sorted(peers, (span) => span.length), lengths = (sameWork && fasterOfTwo(all)) || all;
  const members = lengths === all ? peers : peers.filter((span) => span.length <= lengths[lengths.length - 1]);
  const traced = members.filter((span) => span.traced);
  const median = (/** @type {Span[]} */ spans, /** @type {(span: Span) => number} */ time) => quartile(sorted(spans, time), 2);
  return {
    length: quartile(lengths, 2), limit: limitOf(lengths), share: lengths.length / all.length, keys, hostDelay: median(members, (s) => s.hostDelay),
    traced: traced.length === 0 ? undefined : {
      busy: median(traced, (s) => s.traced?.busy ?? 0), idle: median(traced, (s) => s.traced?.idle ?? 0), hostDelay: median(traced, (s) => s.hostDelay),
    },
  };
}

/** @param {Span[]} spans @param {(span: Span) => number} time */
function sorted(spans, time) {
  const times = new Float64Array(spans.length);
  spans.forEach((span, i) => { times[i] = time(span); });
  return times.sort();
}

/** @param {Float64Array} times in order @param {number} n */
function quartile(times, n) {
  return times[Math.floor((times.length - 1) * n / 4)];
}

/** @param {Float64Array} lengths in order */
function limitOf(lengths) {
  const [low, median, high] = [1, 2, 3].map((n) => quartile(lengths, n));
  return Math.max(median * outlierRatio, median + outlierExcess, high + outlierSpreads * (high - low));
}

/**
 * Splits lengths where their logarithms differ most (Otsu's method), and returns the faster part if three quarters
 * of the rest are outliers beside it. Lengths that are spread evenly, or over many sizes, fail that test.
 * @param {Float64Array} lengths in order
 */
function fasterOfTwo(lengths) {
  const limit = limitOf(lengths), logs = lengths.filter((length) => length <= limit).map(Math.log1p); // a few huge ones would draw the split to them
  const n = logs.length, total = logs.reduce((sum, log) => sum + log, 0), least = Math.max(leastFaster, Math.floor(lengths.length * leastFasterShare));
  let split = 0, best = 0;
  for (let count = 1, below = logs[0]; count < n; below += logs[count++]) {
    const separation = count * (n - count) * ((total - below) / (n - count) - below / count) ** 2;
    if (count >= least && separation > best) [split, best] = [count, separation];
  }
  const faster = lengths.subarray(0, split);
  return split > 0 && quartile(lengths.subarray(split, n), 1) > limitOf(faster) ? faster : undefined;
}
