// The objects that the other scripts work on, and the simplest questions about them.

/**
 * @typedef {object} Span or a kernel
 * @property {string} id as text, since a number would round a large one
 * @property {string} kind "kernel", "copy" or "fill", all of which the page calls kernels, or "" for a span
 * @property {"finished" | "running" | "waiting" | "failed"} status
 * @property {string} name
 * @property {string} series the name that the tables count it under
 * @property {string} title the name, and then its state unless it has finished
 * @property {Row} row
 * @property {number} branch of a graph
 * @property {boolean} older the records around it have left, so it is no sample of what is usual
 * @property {number} queued
 * @property {number} start
 * @property {number} end
 * @property {number} length exact even where start and end, far from the origin, are not
 * @property {number} [waited] from queued to start, if that is known
 * @property {number} hostDelay zero for a kernel, and for a host span that was not traced
 * @property {string} notKnown why its host delay cannot be put down to the host, or ""
 * @property {{busy: number, idle: number}} [traced] for how long its kernels ran, and none of them did, if they were all seen
 * @property {number} uncertainty
 * @property {Relative} [parent]
 * @property {string} parentName that of the span that a kernel belongs to, or ""
 * @property {Relative[]} links
 * @property {Attrs} attrs
 * @property {string} from the place in the code that started it, or ""
 * @property {"finished" | "queued" | "running" | "unknown"} [state] how far it had got, if it is in flight or has failed
 * @property {string} [error]
 * @property {boolean} [faulted] it failed because the device did
 * @property {number} age of a span in flight
 * @property {boolean} [ended] of a span in flight: End has been called
 * @property {number} stalled how long its stream has not moved, if it waits there behind work that has no span
 * @property {Span} [holder] the innermost span of its stream that it ran within, which need not be its parent
 * @property {Lane} [lane]
 * @property {Usual} [usual] for spans like it
 * @property {boolean} outlier
 * @property {{count: number, excess: number}} [worstOf] the outliers of its name and cause, if it is their longest
 *
 * @typedef {Span | string} Relative a span, or the ID of one that is not among the records kept
 * @typedef {Record<string, string | number | boolean>} Attrs
 * @typedef {{name: string, device: Device, spans: Span[], kernels: Span[], y: number, height: number}} Row a stream, or the host spans of a name
 *
 * @typedef {object} Device a GPU or the host, as one process saw it
 * @property {string} name
 * @property {string} process "" unless it is from a log
 * @property {number} ordinal -1 for the host
 * @property {boolean} host
 * @property {Row[]} rows
 * @property {number} y
 * @property {Usage} [usage]
 *
 * @typedef {object} Usage that of Recorder.Usage
 * @property {number} busy
 * @property {number} window
 * @property {number} hostDelay the most of busy for which it can have been waiting for the host
 * @property {number} unknown the part of busy that is neither that nor known to be work
 * @property {string} notKnown why
 * @property {boolean} [kernels] some kernels ran outside its spans
 * @property {{start: number, end: number}} [gap] the longest
 * @property {boolean} [partial] some work was left out
 * @property {Stretch[]} stretches when it was busy; there is at least one
 *
 * @typedef {object} Trace
 * @property {string} origin just before the first span that is not older, so those that are can have negative times
 * @property {boolean} fromLog
 * @property {string[]} losses
 * @property {number} spansFrom only some of the spans that ended before this time are kept
 * @property {number} kernelsFrom the same for kernels
 * @property {Device[]} devices for each process, its GPUs and then its host
 * @property {Span[]} all the spans and kernels, in order of their start
 * @property {Span[]} spans some of them
 * @property {Span[]} kernels the rest
 * @property {Span[]} inFlight of both, the most urgent first
 * @property {Span[]} failed of both, as they came. After a fault, that puts the latest kernel of each span first
 * @property {Map<Span, Span[]>} linksTo the spans that link to each
 * @property {Map<Span, Span[]>} childrenOf the children of each, besides kernels
 * @property {Map<Span, Span[]>} kernelsOf the kernels that belong to each
 * @property {Map<Span, Span[]>} heldBy the spans whose holder each is
 * @property {number} start at most zero
 * @property {number} end
 */

/** @template K, V @param {Map<K, V[]>} groups @param {K} key @param {V} value */
function addTo(groups, key, value) {
  const group = groups.get(key);
  if (group) group.push(value);
  else groups.set(key, [value]);
}

/** @template K, V @param {Iterable<V>} values @param {(value: V) => K} keyOf @returns {Map<K, V[]>} */
function groupBy(values, keyOf) {
  const groups = new Map();
  for (const value of values) addTo(groups, keyOf(value), value);
  return groups;
}

/** @param {{start: number, end: number}} extent */
function lengthOf({ start, end }) {
  return end - start;
}

/** How far apart two times near this one can be by rounding alone. @param {number} time */
function roundingAt(time) {
  return Math.max(1e-4, Math.abs(time) * 2 * Number.EPSILON);
}

/** Whether span is a bar. A host span that failed is one, if it is known when. @param {Span} span */
function hasLength({ status, length }) {
  return status === "finished" || status === "running" || length > 0;
}

/** @param {Span} span */
function isInFlight({ status }) {
  return status === "running" || status === "waiting";
}

/** @param {Relative | undefined} relative @returns {relative is Span} */
function isKept(relative) {
  return typeof relative === "object";
}

/** @param {Span[]} spans at least one */
function longest(spans) {
  return spans.reduce((most, span) => (span.length > most.length ? span : most));
}

/** The index of the first extent that ends at or after time. @param {{end: number}[]} extents in order of their end @param {number} time */
function firstReaching(extents, time) {
  let low = 0, high = extents.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (extents[middle].end < time) low = middle + 1;
    else high = middle;
  }
  return low;
}
