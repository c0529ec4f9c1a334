// Fills the lists above the timeline: what is in flight, how busy each GPU is, and the slowest spans.

const mostListed = 64;

/** First what a GPU is running, which the rest are probably waiting for, and then the oldest. @param {Span} a @param {Span} b */
function byUrgency(a, b) {
  const rank = (/** @type {Span} */ span) => (span.kind === "running" && !span.row.process.host ? 0 : 1);
  return rank(a) - rank(b) || (b.args.age_us ?? 0) - (a.args.age_us ?? 0);
}

/** @param {Span} span */
function isInFlight({ kind }) {
  return kind === "running" || kind === "waiting";
}

/** @param {Explorer} explorer */
function listInFlight(explorer) {
  const spans = explorer.view.trace.spans.filter(isInFlight).sort(byUrgency);
  element("#in-flight", HTMLElement).hidden = spans.length === 0;
  element("#in-flight ul", HTMLElement).append(...firstItems(spans, mostListed, (span) => {
    const { args } = span, notes = [
      span.kind === "running" ? `for ${formatTime(lengthOf(span))}` : "",
      `age ${formatTime(args.age_us ?? 0)}`, placeOf(span), attrsOf(span), args.from ? `from ${args.from}` : "",
      args.ended || span.row.process.host ? "" : "End has not been called",
    ];
    return leadingItem(() => explorer.reveal(span), titleOf(span), " " + notes.filter(Boolean).join(" · "));
  }));
}

/** @param {Explorer} explorer */
function listUsage(explorer) {
  const list = element("#usage ul", HTMLElement);
  for (const { name, usage, y } of explorer.view.trace.processes) {
    if (!usage) continue;
    const { busy, hostDelay, gap } = usage, percent = (/** @type {number} */ time, round = Math.round) => `${round(100 * time / (lengthOf(usage) || 1))}%`;
    const meter = make("span", "meter");
    meter.style.setProperty("--certain", percent(busy - hostDelay));
    meter.style.setProperty("--share", percent(busy));
    list.append(leadingItem(() => explorer.goTo(usage, y), make("strong", "", name), ` in spans ${percent(busy)} of ${formatTime(lengthOf(usage))} `,
      meter, make("span", "faint", hostDelay > 0 ? `host delay ≤ ${percent(hostDelay, Math.ceil)} of the time` : "no host delay")));
    if (gap) list.append(leadingItem(() => explorer.goTo(gap, y), `longest gap ${formatTime(lengthOf(gap))}`));
  }
  element("#usage", HTMLElement).hidden = list.childElementCount === 0;
}

/** @param {Span[]} spans @param {string} heading @param {(span: Span) => void} reveal */
function listSlowest(spans, heading, reveal) {
  element("#slowest h2", HTMLElement).textContent = heading;
  const list = element("#slowest ul", HTMLElement);
  list.replaceChildren(...firstItems(spans, mostListed, (span) => spanItem(span, reveal)));
  list.scrollTop = 0;
}
