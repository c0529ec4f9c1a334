// Finds what belongs to a span: its relatives, and the spans and kernels within it.

/**
 * @typedef {{spans: Span[], kernels: Span[]}} Contents what ran within a span, each in order of their start
 * @typedef {{count: number, total: number, longest: Span}} Sum of the spans or kernels of one name
 */

/** Sets holder in the spans of a stream. Those of different branches of a graph hold each other only by chance. @param {Trace} trace @param {Row} row */
function findHolders({ heldBy }, row) {
  for (const branch of groupBy(row.spans, (span) => span.branch).values()) {
    /** @type {Span[]} those that hold the last one, outermost first */
    const open = [];
    for (const span of branch) {
      if (hasLength(span)) {
        while (open.length > 0 && open[open.length - 1].end + roundingAt(span.end) < span.end) open.pop();
        if (open.at(-1)?.parent !== span) span.holder = open.at(-1); // by clock error, a child can seem to hold its parent
        open.push(span);
      }
      span.holder ??= launchOf(span);
      if (span.holder) addTo(heldBy, span.holder, span);
    }
  }
}

/** The launch of the graph that span is in. It is the span's first link, and was queued with it. @param {Span} span */
function launchOf({ links: [first], row, queued }) {
  const sameMoment = 1; // the layout can move a span by a few nanoseconds
  return isKept(first) && first.row === row && Math.abs(first.queued - queued) < sameMoment ? first : undefined;
}

// This also ends the search if records name each other as parents.
const mostOuterSpans = 16;

/** The spans around span, innermost first. @param {Span} span */
function spansAround(span) {
  /** @type {Span[]} */
  const around = [];
  for (let outer = span.holder ?? span.parent; isKept(outer) && around.length < mostOuterSpans; outer = outer.holder ?? outer.parent) around.push(outer);
  return around;
}

/** The parent of span, its children besides kernels, and the spans linked with it either way, as far as the trace has them. @param {Trace} trace @param {Span} span */
function relatedTo({ childrenOf, linksTo }, span) {
  return [...new Set([...[span.parent, ...span.links].filter(isKept), ...childrenOf.get(span) ?? [], ...linksTo.get(span) ?? []])];
}

/** The descendants of span, what any of these holds on its stream, and the kernels of them all. @param {Trace} trace @param {Span} span @returns {Contents} */
function contentsOf({ kernels, childrenOf, heldBy }, span) {
  if (span.kind) return { spans: [], kernels: [] };
  const family = new Set([span]);
  for (const member of family) { // the loop goes on to what it adds
    for (const inner of [childrenOf.get(member), heldBy.get(member)]) inner?.forEach((each) => family.add(each));
  }
  const members = [...family].sort((a, b) => a.start - b.start);
  const covered = new Map([...groupBy(members, (member) => member.row)].map(([row, spans]) => [row, stretchesOf(spans)]));

  /** @param {Span} kernel */
  const isWithin = ({ parent, row, start, end }) => {
    if (isKept(parent) && family.has(parent)) return true;
    // By clock error a kernel can seem to be in the span next to its own, so one of a GPU span goes only where that goes.
    const stretches = covered.get(row), middle = (start + end) / 2;
    if (!stretches || (isKept(parent) && parent.row === row)) return false;
    return stretches[firstReaching(stretches, middle)]?.start <= middle;
  };
  return { spans: members.filter((member) => member !== span), kernels: kernels.filter(isWithin) };
}

/** Adds up by name those that have finished, largest total first. @param {Span[]} spans @returns {Sum[]} */
function sumsOf(spans) {
  const names = groupBy(spans.filter((span) => span.status === "finished"), (span) => span.name);
  return [...names.values()].map((runs) => (
    { count: runs.length, total: runs.reduce((sum, run) => sum + run.length, 0), longest: longest(runs) }
  )).sort((a, b) => b.total - a.total);
}
