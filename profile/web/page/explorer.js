// Holds what the reader has chosen, and keeps the picture, the lists and the address in step with it.

const longestRowLabel = 28;

class Explorer {
  canvas = element("canvas", HTMLCanvasElement);
  tooltip = element("#tooltip", HTMLElement);
  #scroller = element("#scroller", HTMLElement);
  #frame = 0;
  #history = new AddressHistory(() => addressOf(this.view, this.filter));
  /** @type {Filter} replaced, never changed */
  filter = { query: "" };
  /** @type {{filter?: Filter, chosen?: Span}} what the lists were last made for */
  #listed = {};

  /** @param {Trace} trace */
  constructor(trace) {
    const context = this.canvas.getContext("2d");
    if (!context) throw new Error("the browser cannot draw on a canvas");
    this.slowest = findOutliers(trace);
    this.view = new View(trace, layOut(trace));
    this.painter = new Painter(new Pen(context), this.view);
    this.details = new Details(trace, (span) => this.reveal(span));
    this.#labelRows();

    this.#scroller.addEventListener("scroll", () => this.hover(undefined));
    new ResizeObserver(() => this.#repaint()).observe(this.#scroller);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.#repaint());
    addEventListener("hashchange", () => this.followAddress());
  }

  #labelRows() {
    const { trace, layout } = this.view, rows = element("#rows", HTMLElement);
    // The canvas is only as tall as what is in sight, and stays put as the rows scroll.
    rows.style.height = `${layout.height}px`;
    /** @param {string} className @param {string} text @param {{name: string, y: number}} labelled */
    const label = (className, text, { name, y }) => {
      const made = rows.appendChild(make("div", className, text));
      made.title = name;
      made.style.top = `${y}px`;
    };
    for (const title of layout.titles) label("title", title.name, title);
    for (const device of trace.devices) {
      label("process", device.name, device);
      shortenApart(device.rows.map((row) => row.name), longestRowLabel).forEach((text, i) => label("row", text, device.rows[i]));
    }
  }

  paint() {
    const { view } = this, scroller = this.#scroller;
    view.width = scroller.clientWidth;
    view.height = scroller.clientHeight;
    view.scrollTop = scroller.scrollTop;
    view.gutter = element("#corner", HTMLElement).offsetWidth;
    this.canvas.style.height = `${view.height}px`;
    if (view.width > 0) this.painter.paint();
    const ends = [Math.max(view.from, view.isFitted ? 0 : view.trace.start), Math.min(view.to, view.trace.end)];
    element("#range", HTMLOutputElement).value = ends.map((time) => formatTime(time, view.timePerPixel)).join(" to ");
    element("#clock", HTMLElement).textContent = `from ${formatClock(view.trace.origin, ends[0])}`;
  }

  #repaint() {
    cancelAnimationFrame(this.#frame);
    this.#frame = requestAnimationFrame(() => this.paint());
  }

  /** Makes a change that Back undoes. Those of one gesture are undone together. @param {() => void} change */
  step(change, gesture = "") {
    this.#history.finish(gesture);
    change();
    this.#update([]);
    this.#history.record(gesture);
  }

  followAddress() {
    const { view } = this, place = placeAt(view.trace, location.hash.slice(1));
    this.#history.abandon();
    if (place.range) view.showInPlace(...place.range);
    else view.fit();
    view.chosen = place.chosen;
    this.filter = place.filter;
    this.#update(place.notices);
    if (place.chosen?.lane) this.#scrollTo(place.chosen.lane.y);
  }

  /** @param {string[]} notices */
  #update(notices) {
    const { view, filter } = this, reveal = (/** @type {Span} */ span) => this.reveal(span);
    element("#notices", HTMLElement).replaceChildren(...notices.map((line) => make("li", "", line)));
    if (view.chosen !== this.#listed.chosen) {
      const contents = view.chosen ? contentsOf(view.trace, view.chosen) : { spans: [], kernels: [] };
      view.light(contents);
      this.details.show(view.chosen, contents);
    }
    if (filter !== this.#listed.filter) {
      this.preview(undefined);
      if (view.picking) listFound(view.trace, view.layout.lanes.flatMap((lane) => lane.picked), filter, reveal);
      else listSlowest(view.trace, this.slowest, "Slowest of each name", reveal);
      showFilter(filter);
    }
    this.#listed = { filter, chosen: view.chosen };
    this.hover(undefined);
  }

  /** Picks out a row of the table for the moment, or goes back to the filter. @param {Filter["series"]} series */
  preview(series) {
    this.view.pickOut(matcherOf(this.view.trace, series ? { ...this.filter, series } : this.filter));
    this.#repaint();
  }

  /** @param {Span | undefined} span */
  hover(span) {
    this.view.hovered = span;
    if (!span) this.tooltip.hidden = true;
    this.#repaint();
  }

  /** Chooses span, and pans no more than it takes to see it. @param {Span | undefined} span */
  choose(span, gesture = "") {
    const { view } = this, length = view.to - view.from;
    this.step(() => {
      view.chosen = span;
      if (span && (span.end < view.from || span.start > view.to)) view.show(span.start - length / 2, length);
    }, gesture);
    if (span?.lane) this.#scrollTo(span.lane.y);
  }

  /** Follows an item of a list to the details of its span. @param {Span} span */
  reveal(span) {
    this.zoomTo(span);
    this.details.takeFocus();
  }

  /** Chooses span, and zooms to it and its kernels, which can run after a call has returned. @param {Span} span */
  zoomTo(span) {
    const { trace } = this.view, length = hasLength(span) ? span.length : trace.end / 20;
    const end = (trace.kernelsOf.get(span) ?? []).reduce((latest, kernel) => Math.max(latest, kernel.end), span.start + length);
    this.goTo({ start: Math.max(span.queued, span.start - 2 * length), end }, span.lane?.y ?? 0, span);
  }

  /** Shows a time with some of what surrounds it. @param {{start: number, end: number}} extent @param {number} y of the rows to show @param {Span} [chosen] */
  goTo(extent, y, chosen) {
    this.step(() => {
      this.view.chosen = chosen;
      this.view.show(extent.start - lengthOf(extent) / 2, 2 * lengthOf(extent));
    });
    this.#scrollTo(y);
    element("#timeline", HTMLElement).scrollIntoView({ block: "nearest" });
  }

  /** @param {number} y the top of a lane */
  #scrollTo(y) {
    const scroller = this.#scroller, { scrollTop, clientHeight } = scroller;
    if (y < scrollTop + axisHeight || y + tallLane > scrollTop + clientHeight) scroller.scrollTop = y - clientHeight / 2;
  }
}
