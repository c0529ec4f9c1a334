// Draws the spans and kernels of a View.

const instantRadius = 8;
// A bar of this width has its time, even if its name must be cut for that.
const roomToCutName = 200;
const mostRelatedDrawn = 200;

/** The space above and below a bar. @param {Lane} lane */
function marginOf({ height }) {
  return { [tallLane]: 2, [kernelLane]: 1 }[height] ?? 0.5;
}

class Painter {
  /** @param {Pen} pen @param {View} view */
  constructor(pen, view) {
    this.pen = pen;
    this.view = view;
  }

  paint() {
    const { pen, view } = this, c = pen.context;
    pen.reset(view.width, view.height);
    paintAxis(pen, view);

    pen.clip(0, axisHeight, view);
    c.translate(0, -view.scrollTop);
    paintRows(pen, view);

    pen.clip(view.gutter, view.scrollTop, view);
    for (const lane of view.layout.lanes.filter((l) => view.shows(l.y, l.height))) {
      const dimmed = view.picking || (view.lighting && lane.height === kernelLane);
      c.globalAlpha = dimmed ? 0.15 : 1;
      this.#spans(lane, lane.spans);
      c.globalAlpha = 1;
      if (dimmed) for (const spans of [lane.picked, lane.lit]) this.#spans(lane, spans);
      if (!view.picking) this.#marks(lane);
    }
    if (view.hovered) this.#highlight(view.hovered, 1.5);
    if (view.chosen) {
      for (const { lit: [first] } of view.layout.lanes) if (first?.kind && first.row !== view.chosen.row) this.#join(view.chosen, first);
      this.#highlight(view.chosen, 2.5);
    }
  }

  /** The spans that are in range, less those that end within some pixels of another's start. @param {Span[]} spans of one lane @param {number} pixels */
  #inSight(spans, pixels) {
    const { view } = this, seen = [], last = view.timeAt(view.width), step = pixels * view.timePerPixel;
    for (let i = firstReaching(spans, view.from); i < spans.length && spans[i].start <= last;) {
      const span = spans[i++];
      seen.push(span);
      if (spans[i]?.end < span.start + step) i = firstReaching(spans, span.start + step);
    }
    return seen;
  }

  /** @param {Lane} lane @param {Span[]} spans */
  #spans(lane, spans) {
    if (spans.length === 0) return;
    if (!hasLength(spans[0])) return this.#instants(lane, spans);
    const { view } = this, c = this.pen.context, margin = marginOf(lane), { bars, runs } = splitByWidth(view, spans);
    for (const [colour, ofColour] of groupBy(runs, (run) => run.colour)) {
      c.fillStyle = paletteOf(spans[0]).colours[colour]; // slow, so not done for each
      for (const { left, right } of ofColour) c.fillRect(view.gutter + left, lane.y + margin, right - left, lane.height - 2 * margin);
    }
    for (const span of bars) this.#bar(lane, span);
  }

  /** Traces the outline of span, cut off just outside the canvas. @param {Lane} lane @param {Span} span */
  #outline(lane, span) {
    const { view } = this, c = this.pen.context, margin = marginOf(lane);
    const left = Math.max(view.xOf(span.start), view.gutter - 2 * leastWidth), length = Math.min(view.xOf(span.end), view.width + 4) - left;
    const width = Math.max(length - 1, leastWidth); // neighbours stay apart
    c.beginPath();
    if (hasLength(span)) c.rect(left, lane.y + margin, width, lane.height - 2 * margin);
    else c.arc(left, lane.y + lane.height / 2, instantRadius, 0, 2 * Math.PI);
    return { left, width };
  }

  /** @param {Lane} lane @param {Span} span */
  #bar(lane, span) {
    const { view } = this, c = this.pen.context, { left, width } = this.#outline(lane, span);
    c.fillStyle = paletteOf(span).colourOf(span.name);
    c.fill();
    if (span.status === "running") this.#dashes();
    if (span.status === "failed") this.pen.stroke(this.pen.theme.failed, lane.height === tallLane ? 3 : 2);
    if (lane.height === thinLane) return;
    // The delay of a traced span is not all at its start. It shows as the gaps between its kernels.
    const delayed = span.traced ? 0 : Math.min(view.xOf(span.start + span.hostDelay) - left, width);
    if (delayed >= 1 && span.hostDelay > 0) this.pen.fill(span.notKnown ? this.pen.theme.unknown : this.pen.theme.host, left, lane.y + lane.height - 7, delayed, 5);
    const x = Math.max(left, view.gutter) + 5, room = left + width - x - 3;
    const time = room > 60 ? `  ${formatTime(span.length)}` : "";
    const timed = room > roomToCutName || (time && this.pen.widthOf(span.title + time) <= room);
    this.pen.label(span.title, paletteOf(span).ink, x, lane.y + lane.height / 2 - (span.kind ? 0 : 1), room, timed ? time : "");
  }

  /** Marks the outline as that of a span in flight. */
  #dashes() {
    this.pen.context.setLineDash([4, 3]);
    this.pen.stroke(this.pen.theme.ink, 1.2);
    this.pen.context.setLineDash([]);
  }

  /** Draws one mark for those that would overlap, and counts the others in its label. @param {Lane} lane @param {Span[]} spans with no length */
  #instants(lane, spans) {
    const { view } = this, last = view.timeAt(view.width), apart = 2 * instantRadius * view.timePerPixel;
    for (let i = firstReaching(spans, view.from), next = 0; i < spans.length && spans[i].start <= last; i = next) {
      next = Math.max(firstReaching(spans, spans[i].start + apart), i + 1);
      this.#instant(lane, spans[i], next - i - 1, ((spans[next]?.start ?? Infinity) - spans[i].start) / view.timePerPixel);
    }
  }

  /** @param {Lane} lane @param {Span} span @param {number} others that its mark stands for @param {number} room before the next */
  #instant(lane, span, others, room) {
    const { pen } = this, { context: c, theme } = pen, { left } = this.#outline(lane, span), middle = lane.y + lane.height / 2;
    const colour = span.status === "failed" ? theme.failed : theme.faint;
    if (span.status === "failed") {
      c.fillStyle = colour;
      c.fill();
      c.strokeStyle = theme.card;
      c.lineWidth = 1.8;
      c.stroke(new Path2D(`M${left - 3} ${middle - 3} l6 6 m0 -6 l-6 6`));
    } else {
      this.#dashes();
    }
    const ending = others > 0 ? ` and ${others.toLocaleString("en")} more` : wasRunningAtFault(span) ? ` ${stateAtFault.running}` : "";
    pen.label(span.title, colour, left + 13, middle + 1, Math.min(room - 24, this.view.width - left - 16), ending);
  }

  /** Draws what must stand out, however many spans share its pixels. @param {Lane} lane */
  #marks(lane) {
    for (const span of this.#inSight(lane.failed, 2).filter(hasLength)) this.#bar(lane, span);
    for (const span of this.#inSight(lane.outliers, 2)) this.#flag(lane, span);
  }

  /** Points at an outlier, in the colour of its cause. @param {Lane} lane @param {Span} span */
  #flag(lane, span) {
    const { view } = this, c = this.pen.context, x = view.xOf(span.start), size = lane.height === tallLane ? 5 : 2.5;
    c.beginPath();
    c.moveTo(x - size, lane.y);
    c.lineTo(x + size, lane.y);
    c.lineTo(x, lane.y + 1.8 * size);
    const { host, ink, unknown } = this.pen.theme, cause = causeOf(span);
    c.fillStyle = cause === "host" ? host : cause === "device" ? ink : unknown;
    c.fill();
  }

  /** Outlines span, with its time in the queue before it, and joins it to its family and the spans that it is linked with. @param {Span} span @param {number} weight */
  #highlight(span, weight) {
    const { view } = this, { ink } = this.pen.theme, { lane } = span;
    if (!lane) return;
    if (view.picking) this.#spans(lane, [span]);
    for (const other of relatedTo(view.trace, span).slice(0, mostRelatedDrawn)) this.#join(span, other);
    if (span.queued < span.start) {
      const x = this.#nearX(span.queued), y = lane.y + lane.height / 2;
      this.pen.fill(ink, x, y - 5, 1.5, 10);
      this.pen.fill(ink, x, y - 0.75, this.#nearX(span.start) - x, 1.5);
    }
    this.#outline(lane, span);
    this.pen.stroke(ink, weight);
  }

  /** Outlines other, and draws a line to it from span, where the two are nearest in time. @param {Span} span @param {Span} other */
  #join(span, other) {
    if (!span.lane || !other.lane) return;
    if (this.view.picking) this.#spans(other.lane, [other]); // not dimmed
    const fromX = this.#nearX(Math.min(Math.max(other.start, span.start), span.end)), toX = this.#nearX(Math.min(Math.max(span.start, other.start), other.end));
    const fromY = span.lane.y + span.lane.height / 2, toY = other.lane.y + other.lane.height / 2, bend = (fromY + toY) / 2;
    this.#outline(other.lane, other);
    this.pen.context.moveTo(fromX, fromY);
    this.pen.context.bezierCurveTo(fromX, bend, toX, bend, toX, toY);
    this.pen.stroke(this.pen.theme.ink, 0.7);
  }

  /** Where time is, but no further off the canvas than a line can be drawn to. @param {number} time */
  #nearX(time) {
    const { view } = this;
    return Math.min(Math.max(view.xOf(time), -10 * view.width), 10 * view.width);
  }
}
