// The details of the mark under the pointer.

/** Text from a trace enters the document only through here. @param {string} tag @param {string} text */
function textElement(tag, text) {
  return Object.assign(document.createElement(tag), { textContent: text });
}

/** @param {Mark} mark @returns {[string, string | number | boolean][]} */
function detailsOf({ kind, start, end, track, args }) {
  const uncertainty = args.uncertainty_us ? ` ± ${formatTime(args.uncertainty_us)}` : "";
  /** @type {[string, string][]} */
  const details = [];
  if (kind === "failed") details.push(["error", args.error ?? ""]);
  if (args.state) details.push(["state", args.state]);
  if (kind === "span") details.push([args.state ? "so far" : "duration", formatTime(end - start)]);
  details.push([kind === "span" ? "start" : "queued", formatTime(start, 0.1) + uncertainty]);
  if (args.from) details.push(["from", args.from]);
  if (args.waited_us !== undefined) details.push(["waited", formatTime(args.waited_us)]);
  return [...details, ["on", `${track.process}, ${track.name}`], ...Object.entries(args.attrs ?? {})];
}

/** @param {HTMLElement} tooltip @param {Mark} mark @param {MouseEvent} pointer */
function showTooltip(tooltip, mark, { clientX: x, clientY: y }) {
  const title = textElement("strong", mark.name), list = document.createElement("dl");
  title.classList.toggle("failed", mark.kind === "failed");
  for (const [key, value] of detailsOf(mark.span ?? mark)) {
    list.append(textElement("dt", key), textElement("dd", String(value)));
  }
  tooltip.replaceChildren(title, list);
  tooltip.hidden = false;

  tooltip.style.left = "0"; // where nothing squeezes it while it is measured
  const { width, height } = tooltip.getBoundingClientRect(), gap = 14;
  tooltip.style.left = `${x + width + 2 * gap < innerWidth ? x + gap : Math.max(x - gap - width, 0)}px`;
  tooltip.style.top = `${Math.max(Math.min(y + gap, innerHeight - height - gap), 0)}px`;
}
