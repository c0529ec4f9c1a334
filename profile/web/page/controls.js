// Connects the pointer and the keyboard to the timeline.

// A press that moves by fewer pixels than this is a click.
const leastDrag = 4;

/** @param {Explorer} explorer */
function followPointer(explorer) {
  const { view, canvas } = explorer;
  let lastX = 0, dragged = false;
  canvas.addEventListener("pointerdown", (e) => {
    if (e.button !== 0) return;
    canvas.setPointerCapture(e.pointerId);
    [lastX, dragged] = [e.clientX, false];
  });
  canvas.addEventListener("pointermove", (e) => {
    if (!canvas.hasPointerCapture(e.pointerId)) {
      const span = view.spanAt(e.offsetX, e.offsetY);
      if (span !== view.hovered) explorer.hover(span);
      if (span) showTooltip(explorer.tooltip, span, e);
    } else if (dragged || Math.abs(e.clientX - lastX) >= leastDrag) {
      dragged = true;
      explorer.step(() => view.pan(lastX - e.clientX), "drag");
      lastX = e.clientX;
    }
  });
  canvas.addEventListener("click", (e) => {
    if (!dragged && e.detail < 2) explorer.choose(view.spanAt(e.offsetX, e.offsetY));
  });
  canvas.addEventListener("mouseleave", () => explorer.hover(undefined));
  canvas.addEventListener("dblclick", () => press(explorer, "0"));
  canvas.addEventListener("wheel", (e) => {
    if (e.offsetX < view.gutter) return; // over the labels, the wheel scrolls the rows
    e.preventDefault();
    const { deltaX, deltaY } = e, pixels = e.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30; // Firefox gives pixels if they are read first
    explorer.step(() => {
      if (Math.abs(deltaX) > Math.abs(deltaY)) view.pan(deltaX * pixels);
      else view.zoom(2 ** (-deltaY * pixels / 250), e.offsetX);
    }, "wheel");
  }, { passive: false });
}

/** @param {Explorer} explorer */
function followKeys(explorer) {
  addEventListener("keydown", (e) => {
    if (e.ctrlKey || e.metaKey || e.altKey || (e.target instanceof HTMLInputElement && e.key !== "Escape")) return;
    const vertical = e.key === "ArrowUp" || e.key === "ArrowDown";
    if (vertical && e.target !== explorer.canvas) return; // they scroll
    if (e.key.startsWith("Arrow") && e.target instanceof Element && e.target.closest(".stats")) return;
    const handled = press(explorer, e.key, e.repeat ? "held key" : "");
    if (handled) e.preventDefault();
  });
  for (const button of element("#timeline", HTMLElement).querySelectorAll("button")) {
    if (button.value) button.addEventListener("click", () => press(explorer, button.value));
  }
}

/** Acts on key, and says whether it means anything. @param {Explorer} explorer @param {string} key */
function press(explorer, key, gesture = "") {
  const { view } = explorer;
  switch (key) {
    case "+": case "=": explorer.step(() => view.zoom(2), gesture); break;
    case "-": explorer.step(() => view.zoom(0.5), gesture); break;
    case "0": explorer.step(() => view.fit()); break;
    case "ArrowLeft": explorer.step(() => view.pan(-view.width / 8), gesture); break;
    case "ArrowRight": explorer.step(() => view.pan(view.width / 8), gesture); break;
    case "ArrowUp": explorer.choose(spanAcross(view, -1), gesture); break;
    case "ArrowDown": explorer.choose(spanAcross(view, 1), gesture); break;
    case "p": explorer.choose(spanAlong(explorer, -1), gesture); break;
    case "n": explorer.choose(spanAlong(explorer, 1), gesture); break;
    case "z": if (view.chosen) explorer.zoomTo(view.chosen); break;
    case "/": element("#search", HTMLInputElement).select(); break;
    case "Escape":
      if (view.chosen) explorer.choose(undefined);
      else explorer.step(() => { explorer.filter = { query: "" }; });
      break;
    default: return false;
  }
  return true;
}

/** The nearest span in the lane above or below the chosen one. @param {View} view @param {number} direction */
function spanAcross({ chosen, layout: { lanes }, from }, direction) {
  const lane = chosen?.lane ? lanes[lanes.indexOf(chosen.lane) + direction] : lanes[0];
  return lane ? nearest(lane.spans, chosen?.start ?? from) : chosen;
}

/** The span before or after the chosen one: of those picked out, or else of its lane. @param {Explorer} explorer @param {number} direction */
function spanAlong({ view, filter }, direction) {
  const { chosen } = view, matches = matcherOf(view.trace, filter);
  const spans = matches ? view.trace.all.filter((span) => span === chosen || matches(span)) : chosen?.lane?.spans ?? view.trace.all;
  return chosen ? spans[spans.indexOf(chosen) + direction] ?? chosen : spans.find((span) => span.end >= view.from) ?? spans.at(-1);
}
