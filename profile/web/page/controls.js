// Connects the pointer, the keyboard and the address to the timeline.

/** @template {Element} T @param {string} selector @param {new () => T} type @returns {T} */
function element(selector, type) {
  const found = document.querySelector(selector);
  if (!(found instanceof type)) throw new Error(`the page has no ${selector}`);
  return found;
}

class Timeline {
  #canvas = element("canvas", HTMLCanvasElement);
  #scroller = element("#scroller", HTMLElement);
  #tooltip = element("#tooltip", HTMLElement);
  #frame = 0;

  /** @param {Trace} trace */
  constructor(trace) {
    const context = this.#canvas.getContext("2d");
    if (!context) throw new Error("the browser cannot draw on a canvas");
    this.view = new View(trace);
    this.painter = new Painter(context, this.view);
    // The canvas is only as tall as what is in sight, and stays put as the rows scroll.
    element("#rows", HTMLElement).style.height = `${trace.height}px`;

    this.#followPointer();
    this.#followKeys();
    this.#followAddress();
    this.#followTable();
    this.#scroller.addEventListener("scroll", () => this.#moved());
    new ResizeObserver(() => this.#repaint()).observe(this.#scroller);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.#repaint());
  }

  paint() {
    const { view } = this, scroller = this.#scroller;
    view.width = scroller.clientWidth;
    view.height = scroller.clientHeight;
    view.scrollTop = scroller.scrollTop;
    this.#canvas.style.height = `${view.height}px`;
    this.painter.paint();
    const ends = [Math.max(view.from, 0), Math.min(view.to, view.trace.end)];
    element("#range", HTMLOutputElement).value = ends.map((time) => formatTime(time, view.timePerPixel)).join(" to ");
  }

  #repaint() {
    cancelAnimationFrame(this.#frame);
    this.#frame = requestAnimationFrame(() => this.paint());
  }

  /** Repaints after a change that takes the hovered mark from under the pointer. */
  #moved() {
    this.view.hovered = undefined;
    this.#tooltip.hidden = true;
    this.#repaint();
  }

  #followPointer() {
    const { view } = this, canvas = this.#canvas;
    let lastX = 0;
    canvas.addEventListener("pointerdown", (e) => {
      canvas.setPointerCapture(e.pointerId);
      lastX = e.clientX;
      this.#hover(e); // a finger has no other way to point
    });
    canvas.addEventListener("pointermove", (e) => {
      if (!canvas.hasPointerCapture(e.pointerId)) return this.#hover(e);
      view.pan(lastX - e.clientX);
      lastX = e.clientX;
      this.#moved();
    });
    canvas.addEventListener("mouseleave", () => this.#moved());
    canvas.addEventListener("dblclick", () => this.#press("0"));
    canvas.addEventListener("wheel", (e) => {
      if (e.offsetX < gutter) return; // over the labels, the wheel scrolls the rows
      e.preventDefault();
      const pixels = e.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
      if (Math.abs(e.deltaX) > Math.abs(e.deltaY)) view.pan(e.deltaX * pixels);
      else view.zoom(2 ** (-e.deltaY * pixels / 250), e.offsetX);
      this.#moved();
    }, { passive: false });
  }

  /** @param {PointerEvent} e */
  #hover(e) {
    const mark = this.view.markAt(e.offsetX, e.offsetY);
    if (mark !== this.view.hovered) this.#moved();
    this.view.hovered = mark;
    if (mark) showTooltip(this.#tooltip, mark, e);
  }

  #followKeys() {
    addEventListener("keydown", (e) => {
      if (!e.ctrlKey && !e.metaKey && !e.altKey && this.#press(e.key)) e.preventDefault();
    });
    for (const button of element("footer", HTMLElement).querySelectorAll("button")) {
      button.addEventListener("click", () => this.#press(button.value));
    }
  }

  /** Acts on key, and says whether it means anything. @param {string} key */
  #press(key) {
    const { view } = this;
    switch (key) {
      case "+": case "=": view.zoom(2); break;
      case "-": view.zoom(0.5); break;
      case "0": view.fit(); break;
      case "ArrowLeft": view.pan(-view.width / 8); break;
      case "ArrowRight": view.pan(view.width / 8); break;
      default: return false;
    }
    this.#moved();
    return true;
  }

  #followAddress() {
    const follow = () => {
      const [from, to] = location.hash.slice(1).split("-").map(Number);
      if (from < to) this.view.show(from, to - from);
      this.#moved();
    };
    addEventListener("hashchange", follow);
    follow();
  }

  /** Makes the table the legend: it shows each name's colour, and singles out its spans. */
  #followTable() {
    const rows = [...document.querySelector("tbody")?.rows ?? []];
    const largest = Number(rows[0]?.dataset.total) || 1;
    for (const row of rows) {
      const name = row.cells[0].textContent;
      row.style.setProperty("--colour", this.painter.colourOf(name));
      row.style.setProperty("--share", `${100 * Number(row.dataset.total) / largest}%`);
      row.addEventListener("mouseenter", () => this.#singleOut(name));
      row.addEventListener("mouseleave", () => this.#singleOut(undefined));
    }
  }

  /** @param {string | undefined} name */
  #singleOut(name) {
    this.view.singledOut = name;
    this.#repaint();
  }
}
