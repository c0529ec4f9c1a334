// Finds the spans that took much longer than others like them, and says why.

/** @typedef {"device" | "host" | "outside" | "unknown" | undefined} Cause */

// Spans are told apart by so many attributes at most, such as a batch's size and its length.
const mostSizeKeys = 2;
// A host delay of up to this many times the usual one shows that the host was not late.
const usualDelaySpread = 1.25;

/**
 * Sets usual and outlier in the finished spans. Returns the slowest of each name on each GPU:
 * first the longest of all, and then the outliers whose cause has cost the most.
 * @param {Trace} trace
 */
function findOutliers(trace) {
  const finished = trace.spans.filter((span) => span.status === "finished");
  const names = [...groupBy(finished, (span) => span.row.device.ordinal).values()].flatMap((spans) => [...groupBy(spans, (span) => span.name).values()]);
  const slowest = names.flatMap((spans) => {
    const recent = spans.filter((span) => !span.older);
    // GPU 0 of another process can be another GPU, and tracing can slow a span down.
    for (const [ofProcess, peers] of narrow(spans, recent, (span) => span.row.device.process)) {
      for (const [alike, likePeers] of narrow(ofProcess, peers, (span) => span.traced !== undefined)) compare(alike, likePeers, []);
    }
    return slowestOf(spans, recent);
  });
  const first = slowest.length > 0 ? longest(slowest) : undefined;
  const rank = (/** @type {Span} */ span) => (span === first ? -1 : (span.outlier ? 0 : 4) + 2 * Number(span.older) + Number(span.row.device.host));
  const cost = (/** @type {Span} */ span) => span.worstOf?.excess ?? (span.outlier ? excessOf(span) : span.length);
  return slowest.sort((a, b) => rank(a) - rank(b) || cost(b) - cost(a));
}

/**
 * Splits spans by a trait. Each part comes with the peers that share it, or with all of them if those are too few.
 * @param {Span[]} spans @param {Span[]} peers @param {(span: Span) => unknown} traitOf @returns {[Span[], Span[]][]}
 */
function narrow(spans, peers, traitOf) {
  const peersByTrait = groupBy(peers, traitOf);
  return [...groupBy(spans, traitOf)].map(([trait, part]) => {
    const alike = peersByTrait.get(trait) ?? [];
    return [part, alike.length < leastPeers ? peers : alike];
  });
}

/** Sets usual and outlier in spans. @param {Span[]} spans @param {Span[]} peers which say what is usual @param {string[]} keys in which they are all alike */
function compare(spans, peers, keys) {
  if (spans.length === 0 || peers.length === 0) return;
  const key = keys.length < mostSizeKeys ? sizeKeyOf(peers) : undefined;
  if (key === undefined) return mark(spans, usualOf(peers, keys, true));

  const sizeOf = (/** @type {Span} */ span) => classOf(inherited(span, key)), peersOfSize = groupBy(peers, sizeOf);
  /** @type {Usual | undefined} for sizes that are too rare to have their own */
  let ofAnySize;
  for (const [size, like] of groupBy(spans, sizeOf)) {
    const likePeers = peersOfSize.get(size) ?? [];
    if (likePeers.length >= leastPeers) compare(like, likePeers, [...keys, key]);
    else mark(like, ofAnySize ??= usualOf(peers, keys, false));
  }
}

/** @param {Span[]} spans @param {Usual} usual */
function mark(spans, usual) {
  for (const span of spans) {
    span.usual = usual;
    span.outlier = span.length > usual.limit;
  }
}

/**
 * The longest of spans, the longest that is recent, and the longest recent outlier of each cause, in which it sets worstOf.
 * @param {Span[]} spans of one name @param {Span[]} recent some of them
 */
function slowestOf(spans, recent) {
  const causes = groupBy(recent.filter((span) => span.outlier), causeOf);
  for (const alike of causes.values()) longest(alike).worstOf = { count: alike.length, excess: alike.reduce((sum, span) => sum + excessOf(span), 0) };
  return [...new Set([spans, recent, ...causes.values()].filter((some) => some.length > 0).map(longest))];
}

/** @param {Span} span */
function excessOf(span) {
  return span.length - (span.usual?.length ?? 0);
}

/**
 * What accounts for half of what an outlier took beyond the usual. Any other span has a cause
 * only if half of it was host delay. "outside" is outside its kernels, but not the host's doing.
 * @param {Span} span @returns {Cause}
 */
function causeOf(span) {
  const { traced, outlier, usual, hostDelay, notKnown } = span;
  if (!usual) return undefined;
  if (!outlier) return hostDelay > 0 && hostDelay >= span.length / 2 ? (notKnown ? "unknown" : "host") : undefined;
  if (notKnown) return "unknown";
  const half = excessOf(span) / 2;
  if (!traced) {
    if (span.row.device.host) return undefined;
    // A host delay is only a bound, and the usual one may be all work. So a little more than that can hide a long wait.
    if (hostDelay - usual.hostDelay >= half) return "host";
    return hostDelay < half || hostDelay <= usual.hostDelay * usualDelaySpread ? "device" : "unknown";
  }
  if (!usual.traced) return "unknown";
  if (traced.busy - usual.traced.busy >= half) return "device";
  if (hostDelay - usual.traced.hostDelay >= half) return "host";
  return traced.idle - usual.traced.idle >= half ? "outside" : "unknown";
}
