// Fills the lists above the timeline: what is in flight, how busy each GPU is, and the slowest spans.

const mostListed = 64;

/** @param {Explorer} explorer */
function listInFlight(explorer) {
  const spans = explorer.view.trace.inFlight;
  element("#in-flight", HTMLElement).hidden = spans.length === 0;
  element("#in-flight ul", HTMLElement).append(...firstItems(spans, mostListed, (span) => {
    const notes = [
      span.status === "running" ? `for ${formatTime(lengthOf(span))}` : stallOf(span),
      `age ${formatTime(span.age)}`, placeOf(span), attrsOf(span), span.from ? `from ${span.from}` : "",
      span.ended || span.row.process.host ? "" : "End has not been called",
    ];
    return leadingItem(() => explorer.reveal(span), titleOf(span), " " + notes.filter(Boolean).join(" · "));
  }));
}

/** @param {Explorer} explorer */
function listUsage(explorer) {
  const list = element("#usage ul", HTMLElement);
  for (const { name, usage, y } of explorer.view.trace.processes) {
    if (!usage) continue;
    const { busy, hostDelay, gap, stretches } = usage, whole = { start: stretches[0].start, end: stretches[stretches.length - 1].end };
    const percent = (/** @type {number} */ time, round = Math.round) => `${round(100 * time / (usage.window || 1))}%`;
    const meter = make("span", "meter");
    meter.style.setProperty("--certain", percent(busy - hostDelay));
    meter.style.setProperty("--share", percent(busy));
    list.append(leadingItem(() => explorer.goTo(whole, y), make("strong", "", name), ` in spans ${percent(busy)} of ${formatTime(usage.window)} `,
      meter, make("span", "faint", hostDelay > 0 ? `host delay ≤ ${percent(hostDelay, Math.ceil)} of the time` : "no host delay")));
    if (gap) list.append(leadingItem(() => explorer.goTo(gap, y), `longest gap ${formatTime(lengthOf(gap))}`));
    if (usage.partial) list.append(make("li", "faint", "Spans were left out, so it may have been busier, and in its gaps too."));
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
