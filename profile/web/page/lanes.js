// Packs the spans and then the kernels of each row into lanes, and gives everything its height.

/**
 * @typedef {object} Lane
 * @property {number} y
 * @property {number} height
 * @property {Span[]} spans or kernels, in order of both their start and their end
 * @property {Span[]} outliers some of them
 * @property {Span[]} failed some of them
 * @property {Span[]} picked those that the search or the chosen name picks out
 * @property {Span[]} lit those within the chosen span
 *
 * @typedef {{lanes: Lane[], titles: {name: string, y: number}[], height: number}} Layout the titles are the names of processes
 */

const axisHeight = 26, headingHeight = 24, rowPadding = 4;
// A host row with more lanes than mostTallLanes gets thin ones, with no text.
const tallLane = 24, kernelLane = 18, thinLane = 5, mostTallLanes = 4;

/** @param {Trace} trace @returns {Layout} */
function layOut(trace) {
  /** @type {Lane[]} */
  const lanes = [];
  /** @type {Layout["titles"]} */
  const titles = [];
  let y = axisHeight;
  for (const device of trace.devices) {
    if (device.process !== (titles.at(-1)?.name ?? "")) {
      titles.push({ name: device.process, y });
      y += headingHeight;
    }
    device.y = y;
    y += headingHeight;
    for (const row of device.rows) {
      row.y = y;
      y += rowPadding;
      const bars = pack(parentsFirst(row.spans.filter(hasLength)));
      const kinds = [
        { height: device.host && bars.length > mostTallLanes ? thinLane : tallLane, packed: bars },
        { height: kernelLane, packed: pack(row.kernels.filter(hasLength)) },
        { height: tallLane, packed: packInstants([...row.spans, ...row.kernels].filter((span) => !hasLength(span))) },
      ];
      for (const { height, packed } of kinds) for (const spans of packed) {
        const outliers = spans.filter((span) => span.outlier), failed = spans.filter((span) => span.status === "failed");
        const lane = { y, height, spans, outliers, failed, picked: [], lit: [] };
        for (const span of spans) span.lane = lane;
        lanes.push(lane);
        y += height;
      }
      y = Math.max(y + rowPadding, row.y + tallLane + 2 * rowPadding); // which is the height of its label
      row.height = y - row.y;
    }
  }
  return { lanes, titles, height: y };
}

// So many of the spans that a stream was in when the device faulted have a lane each.
const mostSuspectLanes = 4;

/** Keeps the spans that were running at a fault clear of the others, which were often queued at the same moment. @param {Span[]} instants of one row */
function packInstants(instants) {
  const apart = instants.filter(wasRunningAtFault).sort(innermostFirst).slice(0, mostSuspectLanes).reverse();
  const rest = instants.filter((span) => !apart.includes(span)).sort((a, b) => a.start - b.start);
  return [...apart.map((span) => [span]), ...rest.length > 0 ? [rest] : []];
}

/**
 * Each span is put on the host's clock by itself, so a child can seem to start before its parent. This moves such a parent ahead of it.
 * @param {Span[]} spans of one row, in order of their start
 */
function parentsFirst(spans) {
  /** @type {Set<Span>} */
  const ordered = new Set();
  for (const span of spans) {
    const family = [span];
    for (let outer = span.parent; isKept(outer) && outer.row === span.row && family.length < mostOuterSpans; outer = outer.parent) {
      if (ordered.has(outer) || !hasLength(outer) || outer.start - span.start > outer.uncertainty + span.uncertainty) break;
      family.unshift(outer);
    }
    for (const member of family) ordered.add(member);
  }
  return [...ordered];
}

/**
 * Puts each span in the first lane that is free, which is below any span that holds it. It need only be free by a kernel's middle,
 * since one can begin before the last has ended. Two spans that ran back to back can seem to overlap by the uncertainty of both.
 * @param {Span[]} spans in order of their start, as far as that is known
 */
function pack(spans) {
  /** @type {Span[][]} */
  const lanes = [];
  // A binary tree finds that lane among thousands. Its leaves have the end of each lane, or -Infinity for one that
  // is not in use yet. Any other node n has the earlier of nodes 2n and 2n + 1.
  const firstLeaf = 2 ** Math.ceil(Math.log2(spans.length + 1)), ends = new Float64Array(2 * firstLeaf).fill(-Infinity);
  for (const span of spans) {
    const from = span.start + Math.min(span.length / 2, span.kind ? Infinity : 2 * span.uncertainty);
    let node = 1;
    while (node < firstLeaf) node = 2 * node + Number(ends[2 * node] > from + roundingAt(from));
    (lanes[node - firstLeaf] ??= []).push(span);
    for (ends[node] = span.end; node > 1; node >>= 1) ends[node >> 1] = Math.min(ends[node], ends[node ^ 1]);
  }
  return lanes;
}
