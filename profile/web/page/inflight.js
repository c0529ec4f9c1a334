// Lists the spans that had no result when the page was made.

const mostListed = 64;

/** First what a GPU is running, which the rest are probably waiting for, and then the oldest. @param {Mark} a @param {Mark} b */
function byUrgency(a, b) {
  /** @param {Mark} mark */
  const rank = (mark) => (mark.kind === "span" && mark.track.process !== "Host" ? 0 : 1);
  return rank(a) - rank(b) || (b.args.age_us ?? 0) - (a.args.age_us ?? 0);
}

/** @param {Mark} mark */
function inFlightItem({ kind, name, start, end, track, args }) {
  const attrs = Object.entries(args.attrs ?? {}).map(([key, value]) => `${key}=${value}`).join(" ");
  const details = [
    kind === "span" ? `for ${formatTime(end - start)}` : "",
    `age ${formatTime(args.age_us ?? 0)}`, `${track.process}, ${track.name}`, attrs, args.from ? `from ${args.from}` : "",
    args.ended || track.process === "Host" ? "" : "End has not been called",
  ];
  const item = document.createElement("li");
  item.append(textElement("strong", name), " " + details.filter(Boolean).join(" · "));
  return item;
}

/** @param {HTMLElement} section @param {Mark[]} marks */
function listInFlight(section, marks) {
  if (marks.length === 0) return;
  const list = document.createElement("ul");
  list.append(...[...marks].sort(byUrgency).slice(0, mostListed).map(inFlightItem));
  if (marks.length > mostListed) list.append(textElement("li", `and ${(marks.length - mostListed).toLocaleString("en")} more`));
  section.append(textElement("h2", "In flight"), list);
  section.hidden = false;
}
