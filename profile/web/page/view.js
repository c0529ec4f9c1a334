// The part of a trace that is on show, and where its times fall on the canvas.

const rightMargin = 14, narrowestRange = 0.05, pointerReach = 5;

class View {
  from = 0;
  to = 1;
  width = 0;
  height = 0;
  scrollTop = 0;
  /** the width of the rows' labels */
  gutter = 0;
  /** whether anything but the lanes' picked spans is dimmed */
  picking = false;
  /** @type {Span | undefined} the span under the pointer */
  hovered;
  /** @type {Span | undefined} the span whose details are on show */
  chosen;
  /** whether any kernels but the lanes' lit ones are dimmed */
  lighting = false;

  /** @param {Trace} trace @param {Layout} layout */
  constructor(trace, layout) {
    this.trace = trace;
    this.layout = layout;
    // The margin keeps a span at either end in sight.
    const margin = (/** @type {number} */ length) => Math.max(length * 0.01, narrowestRange);
    /** where the range starts at first, which leaves out older records */
    this.home = -margin(trace.end);
    this.earliest = trace.start - margin(trace.end - trace.start);
    this.latest = trace.end + margin(trace.end);
    this.fit();
  }

  get timePerPixel() {
    return (this.to - this.from) / Math.max(this.width - this.gutter - rightMargin, 1);
  }

  /** @param {number} time */
  xOf(time) {
    return this.gutter + (time - this.from) / this.timePerPixel;
  }

  /** @param {number} x */
  timeAt(x) {
    return this.from + (x - this.gutter) * this.timePerPixel;
  }

  /** Shows as nearly this range as the trace allows. @param {number} from @param {number} length */
  show(from, length) {
    length = this.#allowed(length, from);
    this.from = Math.max(Math.min(from, this.latest - length), this.earliest);
    this.to = this.from + length;
  }

  /** Unlike show, it does not move a range whose first records have left on to other spans. @param {number} from @param {number} to */
  showInPlace(from, to) {
    this.from = from;
    this.to = Math.max(to, from + this.#allowed(0, from));
  }

  /** Far from the origin, a time has too few digits to tell the pixels of a narrow range apart. @param {number} length @param {number} time */
  #allowed(length, time) {
    return Math.min(Math.max(length, narrowestRange, 400 * roundingAt(time)), this.latest - this.earliest);
  }

  fit() {
    this.show(this.home, this.latest - this.home);
  }

  get isFitted() {
    return Math.abs(this.from - this.home) + Math.abs(this.to - this.latest) < (this.to - this.from) * 1e-9;
  }

  /** @param {number} pixels */
  pan(pixels) {
    this.show(this.from + pixels * this.timePerPixel, this.to - this.from);
  }

  /** Magnifies, keeping the time at x in place. @param {number} factor @param {number} x */
  zoom(factor, x = this.xOf((this.from + this.to) / 2)) {
    const fixed = this.timeAt(x), before = this.to - this.from, after = this.#allowed(before / factor, fixed);
    this.show(fixed - (fixed - this.from) * after / before, after);
  }

  /** Whether any of a row is in sight. @param {number} y @param {number} height */
  shows(y, height) {
    return y + height > this.scrollTop && y < this.scrollTop + this.height;
  }

  /** @param {((span: Span) => boolean) | undefined} matches */
  pickOut(matches) {
    this.picking = matches !== undefined;
    for (const lane of this.layout.lanes) lane.picked = matches ? lane.spans.filter(matches) : [];
  }

  /** @param {Contents} contents of the chosen span */
  light({ spans, kernels }) {
    this.lighting = kernels.length > 0;
    for (const lane of this.layout.lanes) lane.lit = [];
    for (const each of [...spans, ...kernels]) each.lane?.lit.push(each);
  }

  /** The span at, or nearly at, a point of the canvas. Those that are drawn on top come first. @param {number} x @param {number} y */
  spanAt(x, y) {
    if (x < this.gutter || y < axisHeight) return undefined;
    y += this.scrollTop;
    const lane = this.layout.lanes.find((l) => l.y <= y && y < l.y + l.height);
    if (!lane) return undefined;
    const time = this.timeAt(x), reach = pointerReach * this.timePerPixel;
    const under = nearest(lane.spans, time, 0);
    if (under && under.length > reach) return under;
    return nearest(this.picking ? lane.picked : lane.outliers, time, reach) ?? nearest(lane.spans, time, reach);
  }
}

/** @param {Span[]} spans of one lane @param {number} time @param {number} reach @returns {Span | undefined} */
function nearest(spans, time, reach = Infinity) {
  const next = firstReaching(spans, time);
  const distance = (/** @type {Span} */ span) => Math.max(span.start - time, time - span.end, 0);
  return spans.slice(Math.max(next - 1, 0), next + 1).filter((span) => distance(span) <= reach).sort((a, b) => distance(a) - distance(b))[0];
}
