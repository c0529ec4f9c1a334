// Draws a View. The work is in proportion to its pixels, not to its marks.

// Red is kept for failures. Each colour takes dark text.
const palette = ["#7fb0f7", "#5fd0b5", "#f7bd5c", "#b7a0f5", "#a3d46d", "#f3a0cb", "#6fd0ee", "#f7a374", "#d9cf6a", "#aab6cc"];
const barInk = "#141a26";
// With more links in sight than this, only the one under the pointer is drawn.
const mostLinks = 120;

class Painter {
  /** @type {Map<string, string>} an entry for each name in the table or the trace */
  #colours = new Map();
  #theme = getComputedStyle(document.body);

  /** @param {CanvasRenderingContext2D} context @param {View} view */
  constructor(context, view) {
    this.context = context;
    this.view = view;
  }

  /** Names get colours in the order in which they are first asked for. @param {string} name */
  colourOf(name) {
    const colour = this.#colours.get(name) ?? palette[this.#colours.size % palette.length];
    this.#colours.set(name, colour);
    return colour;
  }

  /** @param {string} role */
  #themed(role) {
    return this.#theme.getPropertyValue("--" + role);
  }

  paint() {
    const { context: c, view } = this;
    c.canvas.width = Math.round(view.width * devicePixelRatio);
    c.canvas.height = Math.round(view.height * devicePixelRatio);
    c.scale(devicePixelRatio, devicePixelRatio);
    c.textBaseline = "middle";
    c.font = `12px ${this.#theme.fontFamily}`;
    this.#axis();

    this.#clip(0, axisHeight);
    c.translate(0, -view.scrollTop);
    this.#rows();

    this.#clip(gutter, view.scrollTop);
    const lanes = view.trace.lanes.filter((lane) => view.shows(lane.y, laneHeight)).map((lane) => this.#inSight(lane));
    const linked = lanes.flat().filter((mark) => mark.queued);
    if (linked.length <= mostLinks) {
      for (const mark of linked) this.#link(mark, this.colourOf(mark.name), 0.55);
    }
    for (const marks of lanes) marks.forEach((mark, i) => this.#mark(mark, marks[i + 1]));
    if (view.hovered) this.#highlight(view.hovered.span ?? view.hovered);
  }

  /** Confines drawing to the right of x and below y. @param {number} x @param {number} y */
  #clip(x, y) {
    this.context.beginPath();
    this.context.rect(x, y, this.view.width, this.view.height);
    this.context.clip();
  }

  /** @param {string} role @param {number} x @param {number} y @param {number} width @param {number} height */
  #fill(role, x, y, width, height) {
    this.context.fillStyle = this.#themed(role);
    this.context.fillRect(x, y, width, height);
  }

  /**
   * Writes as much of text as fits in room.
   * @param {string} text @param {string} colour @param {number} x @param {number} y @param {number} room
   */
  #label(text, colour, x, y, room) {
    if (room < 18) return;
    const c = this.context, width = c.measureText(text).width;
    if (width > room) {
      const letters = [...text], kept = Math.floor(letters.length * (room - 14) / width);
      if (kept < 2) return;
      text = letters.slice(0, kept).join("") + "…";
    }
    c.fillStyle = colour;
    c.fillText(text, x, y, room);
  }

  #axis() {
    const { view } = this;
    const least = 110 * view.timePerPixel, power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((n) => n * power >= least) ?? 10);
    for (let tick = Math.ceil(Math.max(view.from, 0) / step); tick * step <= view.to; tick++) {
      const x = Math.round(view.xOf(tick * step));
      this.#fill("rule", x, 9, 1, view.height);
      const text = formatTime(tick * step, step);
      if (x + 5 + this.context.measureText(text).width < view.width) {
        this.#label(text, this.#themed("faint"), x + 5, 17, view.width);
      }
    }
  }

  #rows() {
    const { context: c, view } = this, plain = c.font;
    for (const process of view.trace.processes) {
      this.#fill("band", 0, process.y, view.width, headingHeight);
      this.#fill("rule", 0, process.y, view.width, 1);
      c.font = "bold " + plain;
      this.#label(process.name, this.#themed("ink"), 14, process.y + headingHeight / 2 + 1, gutter);
      c.font = plain;
      for (const track of process.tracks.filter((t) => view.shows(t.y, t.height))) {
        this.#fill("rule", 0, track.y, view.width, 1);
        this.#label(track.name, this.#themed("faint"), 14, track.y + trackPadding + laneHeight / 2 + 1, gutter - 20);
      }
    }
  }

  /** The marks of lane that are in range, less those hidden by another in the same pixel. @param {Lane} lane */
  #inSight(lane) {
    const { view } = this, marks = [], last = view.timeAt(view.width);
    for (let i = firstReaching(lane, view.from); i < lane.marks.length && lane.marks[i].start <= last;) {
      const mark = lane.marks[i];
      marks.push(mark);
      i = Math.max(i + 1, firstReaching(lane, mark.start + view.timePerPixel));
    }
    return marks;
  }

  /** Traces the outline of mark, cut off just outside the canvas. @param {Mark} mark */
  #outline(mark) {
    const { context: c, view } = this;
    const left = Math.max(view.xOf(mark.start), gutter - 4), length = Math.min(view.xOf(mark.end), view.width + 4) - left;
    const width = length > 4 ? length - 1 : Math.max(length, 1); // neighbours stay apart
    c.beginPath();
    if (mark.kind === "failed" || mark.kind === "waiting") c.arc(left, mark.y + laneHeight / 2, 8, 0, 2 * Math.PI);
    else if (mark.kind === "queued") c.rect(left - 1, mark.y + 6, 2, laneHeight - 12);
    else c.roundRect(left, mark.y + 1.5, width, laneHeight - 3, width > 6 ? 3 : 0);
    return { left, width };
  }

  /** @param {Mark} mark @param {Mark | undefined} next */
  #mark(mark, next) {
    const { context: c, view } = this, middle = mark.y + laneHeight / 2;
    const failed = mark.kind === "failed", inFlight = (mark.span ?? mark).args.age_us !== undefined;
    const name = failed || inFlight ? mark.name.replace(/ \(\w+\)$/, "") : mark.name;
    const colour = failed ? this.#themed("failed") : this.colourOf(name);
    const dimmed = view.singledOut !== undefined && name !== view.singledOut;
    c.globalAlpha = dimmed ? 0.15 : 1;
    c.fillStyle = colour;
    const { left, width } = this.#outline(mark);
    if (mark.kind !== "waiting") c.fill();
    if (inFlight && mark.kind !== "queued") {
      c.strokeStyle = this.#themed("ink");
      c.lineWidth = 1.2;
      c.setLineDash([4, 3]);
      c.stroke();
      c.setLineDash([]);
    }
    if (failed) {
      c.strokeStyle = this.#themed("card");
      c.lineWidth = 1.8;
      c.stroke(new Path2D(`M${left - 3} ${middle - 3} l6 6 m0 -6 l-6 6`));
    }
    if (failed || mark.kind === "waiting") {
      this.#label(mark.name, failed ? colour : this.#themed("faint"), left + 13, middle + 1, (next ? view.xOf(next.start) : view.width) - left - 24);
    } else if (mark.kind === "span") {
      const x = Math.max(left, gutter) + 5, room = left + width - x - 3;
      const timed = `${mark.name}  ${formatTime(mark.end - mark.start)}`;
      this.#label(room > 60 && c.measureText(timed).width <= room ? timed : mark.name, barInk, x, middle + 1, room);
    }
    c.globalAlpha = 1;
  }

  /** Joins the moment when span was queued to its start. @param {Mark} span @param {string} colour @param {number} opacity */
  #link(span, colour, opacity) {
    if (!span.queued) return;
    const { context: c, view } = this;
    const fromX = Math.max(view.xOf(span.queued.start), -10 * view.width), fromY = span.queued.y + laneHeight - 6;
    const toX = view.xOf(span.start), toY = span.y + 2, bend = (fromY + toY) / 2;
    c.beginPath();
    c.moveTo(fromX, fromY);
    c.bezierCurveTo(fromX, bend, toX, bend, toX, toY);
    c.strokeStyle = colour;
    c.lineWidth = 1;
    c.globalAlpha = opacity;
    c.stroke();
    c.globalAlpha = 1;
  }

  /** @param {Mark} mark */
  #highlight(mark) {
    const { context: c } = this, ink = this.#themed("ink");
    this.#link(mark, ink, 1);
    this.#outline(mark);
    c.strokeStyle = ink;
    c.lineWidth = 1.5;
    c.stroke();
  }
}
