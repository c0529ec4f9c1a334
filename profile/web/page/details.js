// The panel beside the timeline, which has all that is known of the chosen span.

const mostRelatedListed = 256, mostSumsListed = 8;

class Details {
  #frame = element("#chosen", HTMLElement);
  #panel = element("#details", HTMLElement);
  #copyButton = element("#copy", HTMLButtonElement);
  /** @type {HTMLElement | undefined} what had the focus before the panel did */
  #opener;

  /** @param {Trace} trace @param {(span: Span) => void} reveal */
  constructor(trace, reveal) {
    this.trace = trace;
    this.reveal = reveal;
    this.#copyButton.addEventListener("click", () => this.#copy());
    this.#frame.addEventListener("focusin", ({ relatedTarget: from }) => {
      if (from instanceof HTMLElement && !this.#frame.contains(from)) this.#opener ??= from;
    });
  }

  /** Moves the focus here until the panel closes, so that its buttons are a Tab away. */
  takeFocus() {
    if (!this.#frame.contains(document.activeElement)) this.#opener = undefined;
    this.#frame.focus({ preventScroll: true });
  }

  /** @param {Span | undefined} span nothing to close the panel @param {Contents} contents */
  show(span, contents) {
    if (this.#frame.contains(document.activeElement)) { // what has the focus may be about to go
      const back = this.#opener?.isConnected ? this.#opener : element("canvas", HTMLElement);
      (span ? this.#frame : back).focus({ preventScroll: span !== undefined });
    }
    if (!span) this.#opener = undefined;
    element("#key", HTMLElement).hidden = span !== undefined;
    this.#frame.hidden = span === undefined;
    this.#copyButton.textContent = "Copy";
    this.#panel.replaceChildren(...span ? this.#partsOf(span, contents) : []);
    element("aside", HTMLElement).scrollTop = 0;
  }

  /** @param {Span} span @param {Contents} contents */
  #partsOf(span, { spans, kernels }) {
    const { trace } = this, attrs = Object.entries(span.attrs);
    /** @param {string} heading @param {string} className @param {HTMLElement[]} items */
    const section = (heading, className, items) => (items.length > 0 ? [make("h3", "", heading), make("ul", className, ...items)] : []);
    const facts = factsOf(span);
    if (!span.from && !span.kind) facts.push(["from", "needs profile.Stacks()"]);
    return [
      make("h2", "", titleOf(span), " ", ...verdictOf(span)),
      pairList([...facts, ["clock", formatClock(trace.origin, span.start)], ["span ID", span.id]]),
      ...section("Spans within it", "within", this.#sumItems(spans.filter((inner) => inner.parent !== span), span.length)),
      ...section("Kernels", "kernels", this.#kernelItems(span, kernels)),
      ...section(span.kind ? "Its span" : "Parent", "parent", this.#items(span.parent ? [span.parent] : [])),
      ...section("Children", "children", this.#items(trace.childrenOf.get(span))),
      ...section("Links to", "links-to", this.#items(span.links)),
      ...section("Linked from", "linked-from", this.#items(trace.linksTo.get(span))),
      ...attrs.length > 0 ? [make("h3", "", "Attributes"), pairList(attrs)] : [],
    ];
  }

  /** @param {Relative[]} relatives */
  #items(relatives = []) {
    return firstItems(relatives, mostRelatedListed, (other) => (
      isKept(other) ? spanItem(this.trace, other, this.reveal) : make("li", "faint", `span ${other}, which is not among the records kept`)));
  }

  /** Items by name, each leading to its longest run, after those that have no time yet or never will. @param {Span[]} spans @param {number} whole of the shares */
  #sumItems(spans, whole) {
    const sums = firstItems(sumsOf(spans), mostSumsListed, (sum) => leadingItem(() => this.reveal(sum.longest),
      titleOf(sum.longest), ` ${formatShare(sum.total, whole)} ${formatTime(sum.total)} `, make("span", "faint", `×${sum.count.toLocaleString("en")}`)));
    const own = new Set(spans);
    return [...this.#items([...this.trace.inFlight, ...this.trace.failed].filter((span) => own.has(span))), ...sums];
  }

  /** @param {Span} span @param {Span[]} kernels */
  #kernelItems({ traced }, kernels) {
    const total = kernels.reduce((sum, kernel) => sum + (kernel.status === "finished" ? kernel.length : 0), 0), items = this.#sumItems(kernels, total);
    // Kernels that overlap add up to more than the busy time, but never to less.
    if (traced && total < 0.99 * traced.busy) {
      const why = this.trace.fromLog ? " A log has single kernels only for slow and failed spans, and not for a quick span within one; the table has the sums of all." : "";
      items.push(make("li", "faint", `The kernels kept cover ${formatTime(total)} of its ${formatTime(traced.busy)}.${why}`));
    }
    return items;
  }

  /** Browsers offer navigator.clipboard only to secure pages, and this one is often served over plain HTTP. */
  #copy() {
    const lines = [...this.#panel.querySelectorAll("h2, h3, dt, li")].map(({ tagName, textContent: text, nextSibling }) => (
      tagName === "DT" ? `${text}: ${nextSibling?.textContent}` : (tagName === "H3" ? "\n" : "") + text.replace(/ +/g, " ").trim()));
    const fill = (/** @type {ClipboardEvent} */ e) => {
      e.clipboardData?.setData("text/plain", [...lines, "", location.href, ""].join("\n"));
      e.preventDefault();
    };
    getSelection()?.selectAllChildren(this.#panel);
    addEventListener("copy", fill);
    const copied = document.execCommand("copy");
    removeEventListener("copy", fill);
    if (copied) getSelection()?.removeAllRanges();
    this.#copyButton.textContent = copied ? "Copied" : "Selected";
  }
}
