// Finds the attribute that gives the size of a span's work, so that a large batch is compared with large ones and is not taken for a slow one.

/** @typedef {number | string | undefined} SizeClass which sizes count as alike */

// It takes this many spans to say what is usual for them.
const leastPeers = 5;
// These keep the cost for each name small.
const mostSampled = 1000, mostKeysTried = 16;
// Text with more values than this names things, such as users, and not sizes or kinds of work.
const mostKinds = 8;

/** The value of an attribute of span, or else of the nearest span around it that has one. A layer has the size of its batch. @param {Span} span @param {string} key */
function inherited(span, key) {
  return (Object.hasOwn(span.attrs, key) ? span : spansAround(span).find((outer) => Object.hasOwn(outer.attrs, key)))?.attrs[key];
}

/** Numbers within about a quarter of each other are alike. Flags, and so 0 and 1, are no sizes. @param {Attrs[string] | undefined} value @returns {SizeClass} */
function classOf(value) {
  if (typeof value === "number") return Math.round(3 * Math.log2(Math.max(value, 1)));
  return typeof value === "string" ? value : undefined;
}

/** The attribute that accounts for most of the spread in the lengths of spans, if any does so beyond chance. @param {Span[]} spans in order of their start */
function sizeKeyOf(spans) {
  if (spans.length < 2 * leastPeers) return undefined;
  const sample = sampleOf(spans), keys = new Set(sample.flatMap((span) => [span, ...spansAround(span)].flatMap(({ attrs }) => Object.keys(attrs))));
  const whole = spreadOf(sample);
  /** @type {{key?: string, spread: number}} */
  let best = { spread: whole * (0.9 - 3 / sample.length) };
  for (const key of [...keys].slice(0, mostKeysTried)) {
    const values = sample.map((span) => inherited(span, key));
    if (isSerial(values.filter((value) => typeof value === "number"))) continue;
    const classes = groupBy(sample, (span) => classOf(inherited(span, key)));
    if (!canBeSizes(classes)) continue;
    const spread = [...classes.values()].reduce((sum, like) => sum + like.length * (like.length < leastPeers ? whole : spreadOf(like)), 0) / sample.length;
    if (spread < best.spread) best = { key, spread };
  }
  return best.key;
}

/** Some of spans, in order. Steps of the golden ratio fall in with no rhythm that a program may have. @param {Span[]} spans */
function sampleOf(spans) {
  if (spans.length <= 2 * mostSampled) return spans;
  const indexes = Uint32Array.from({ length: mostSampled }, (_, i) => (i * (Math.sqrt(5) - 1) / 2) % 1 * spans.length);
  return Array.from(indexes.sort(), (i) => spans[i]);
}

/** The mean difference between the logarithms of any two lengths. Unlike a deviation, it does not favour small groups. @param {Span[]} spans at least two */
function spreadOf(spans) {
  const logs = Float64Array.from(spans, (span) => Math.log1p(span.length)).sort(), n = logs.length;
  return logs.reduce((sum, log, i) => sum + log * (2 * i - n + 1), 0) / (n * (n - 1) / 2);
}

/** Whether values count up with time, as an ID does. One of those would explain away any slow period. @param {number[]} values */
function isSerial(values) {
  const distinct = new Set(values).size, quarter = Math.ceil(values.length / 4);
  const rises = Math.max(...values.slice(0, quarter)) < Math.min(...values.slice(-quarter));
  // A few sizes can be tried in rising order too, but seldom one by one.
  return rises && (distinct > 2 * mostKinds || (distinct > 4 && distinct > (values[values.length - 1] - values[0]) / 2));
}

/** Whether there are few kinds, and no larger number goes with much quicker spans. @param {Map<SizeClass, Span[]>} classes */
function canBeSizes(classes) {
  if ([...classes.keys()].filter((size) => typeof size === "string").length > mostKinds) return false;
  const quickest = [...classes].filter(([size, like]) => typeof size === "number" && like.length >= leastPeers)
    .sort(([a], [b]) => Number(a) - Number(b)).map(([, like]) => Math.min(...like.map((span) => span.length)));
  const falls = quickest.filter((length, i) => length * outlierRatio < quickest[i - 1]).length;
  return falls <= quickest.length / 8; // among many sizes, one may have only slow spans by chance
}
