// The part of a trace that is on show, and where its times fall on the canvas.

const gutter = 150, rightMargin = 14;
const narrowestRange = 0.05, pointerReach = 5;

class View {
  from = 0;
  to = 1;
  width = 0;
  height = 0;
  scrollTop = 0;
  /** @type {Mark | undefined} the mark under the pointer */
  hovered;
  /** @type {string | undefined} the name whose row of the table is under the pointer */
  singledOut;

  /** @param {Trace} trace */
  constructor(trace) {
    this.trace = trace;
    // The margin keeps a mark at either end in sight.
    const margin = Math.max(trace.end * 0.01, narrowestRange);
    this.earliest = -margin;
    this.latest = trace.end + margin;
    this.fit();
  }

  get timePerPixel() {
    return (this.to - this.from) / Math.max(this.width - gutter - rightMargin, 1);
  }

  /** @param {number} time */
  xOf(time) {
    return gutter + (time - this.from) / this.timePerPixel;
  }

  /** @param {number} x */
  timeAt(x) {
    return this.from + (x - gutter) * this.timePerPixel;
  }

  /** Shows as nearly this range as the trace allows. @param {number} from @param {number} length */
  show(from, length) {
    length = this.#allowed(length);
    this.from = Math.max(Math.min(from, this.latest - length), this.earliest);
    this.to = this.from + length;
  }

  /** A trace of many days leaves fewer digits for the fraction. @param {number} length */
  #allowed(length) {
    return Math.min(Math.max(length, narrowestRange, this.latest * 1e-12), this.latest - this.earliest);
  }

  fit() {
    this.show(this.earliest, Infinity);
  }

  /** @param {number} pixels */
  pan(pixels) {
    this.show(this.from + pixels * this.timePerPixel, this.to - this.from);
  }

  /** Magnifies, keeping the time at x in place. @param {number} factor @param {number} x */
  zoom(factor, x = this.xOf((this.from + this.to) / 2)) {
    const fixed = this.timeAt(x), before = this.to - this.from, after = this.#allowed(before / factor);
    this.show(fixed - (fixed - this.from) * after / before, after);
  }

  /** Whether any of a row is in sight. @param {number} y @param {number} height */
  shows(y, height) {
    return y + height > this.scrollTop && y < this.scrollTop + this.height;
  }

  /** The mark at, or nearly at, a point of the canvas. @param {number} x @param {number} y */
  markAt(x, y) {
    if (x < gutter || y < axisHeight) return undefined;
    y += this.scrollTop;
    const lane = this.trace.lanes.find((l) => l.y <= y && y < l.y + laneHeight);
    if (!lane) return undefined;
    const time = this.timeAt(x), next = firstReaching(lane, time);
    const distance = (/** @type {Mark} */ m) => Math.max(m.start - time, time - m.end, 0) / this.timePerPixel;
    return lane.marks.slice(Math.max(next - 1, 0), next + 1)
      .filter((m) => distance(m) <= pointerReach)
      .sort((a, b) => distance(a) - distance(b))[0];
  }
}

/**
 * Formats a time with the digits that tell it from one a step away: four
 * significant ones by default, as in the table.
 * @param {number} time
 */
function formatTime(time, step = 10 ** Math.floor(Math.log10(Math.abs(time)) - 3)) {
  if (time === 0) return "0";
  const size = Math.abs(time);
  const [scale, unit] = size >= 1e6 ? [1e6, "s"] : size >= 1e3 ? [1e3, "ms"] : size >= 1 ? [1, "µs"] : [1e-3, "ns"];
  const decimals = Math.max(Math.ceil(-Math.log10(Math.max(step, 1e-3) / scale) - 1e-9), 0);
  return Number((time / scale).toFixed(decimals)) + unit;
}
