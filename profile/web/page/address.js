// Keeps what is on show in the address, so that it can be sent, and Back undoes a step.
//
// A trace's times count from the first of its recent records, which changes as records leave. So an
// address names the clock time that its own times count from:
//
//   #at=2026-01-02T03:04:05Z&range=1500_2500&spans=12&span=7_1800&name=matmul&q=size%3D8
//
// In place of "name" it can have "host", or "kernel" and "in" for a kernel in the spans of a name. "gpu" narrows those to one GPU.
// "spans" is how many had finished in the range, and "span" is an id and a time within that
// span, because another process uses the same ids. A plain #1500-2500 counts from the first of the recent records.

/**
 * @typedef {object} Place
 * @property {Filter} filter
 * @property {[number, number]} [range]
 * @property {Span} [chosen]
 * @property {string[]} notices how it differs from what the address was made for
 */

/** @type {[Series["table"], string][]} the field that names a row of each table */
const seriesFields = [["gpu", "name"], ["host", "host"], ["kernel", "kernel"]];

// How far a span can move between two snapshots, as it goes from in flight to finished.
const mostDrift = 50_000;
// This is about 30 years.
const mostMicros = 1e15;

/** @param {View} view @param {Filter} filter */
function addressOf({ trace, from, to, isFitted, chosen }, { query, series }) {
  const fields = new URLSearchParams(), pair = (/** @type {number[]} */ ...numbers) => numbers.map((n) => Number(n.toFixed(3))).join("_");
  if (!isFitted || chosen) fields.set("at", trace.origin);
  if (!isFitted) {
    fields.set("range", pair(from, to));
    fields.set("spans", String(finishedIn(trace, from, to)));
  }
  if (chosen) fields.set("span", `${chosen.id}_${pair(chosen.start)}`);
  for (const [table, field] of seriesFields) if (series?.table === table) fields.set(field, series.name);
  if (series?.parentName) fields.set("in", series.parentName);
  if (series?.gpu) fields.set("gpu", series.gpu);
  if (query) fields.set("q", query);
  return fields.toString().replaceAll("%3A", ":");
}

/** @param {Trace} trace @param {number} from @param {number} to */
function finishedIn(trace, from, to) {
  return trace.spans.reduce((count, span) => count + Number(span.status === "finished" && span.end >= from && span.start <= to), 0);
}

/** @param {Trace} trace @param {string} address without its # @returns {Place} */
function placeAt(trace, address) {
  const fields = new URLSearchParams(address);
  const [series] = seriesFields.filter(([, field]) => fields.has(field))
    .map(([table, field]) => ({ table, name: fields.get(field) ?? "", parentName: fields.get("in") ?? "", gpu: fields.get("gpu") ?? "" }));
  /** @type {Place} */
  const place = { filter: { query: fields.get("q") ?? "", series }, notices: [] };
  const plain = !address.includes("="), since = fields.get("at") ?? trace.origin, at = parseInstant(since), origin = parseInstant(trace.origin);
  const shift = (at.seconds - origin.seconds) * 1e6 + (at.fraction - origin.fraction);

  const range = (plain ? address.split("-") : fields.get("range")?.split("_"))?.map(Number);
  if (address && range) {
    const [from, to] = range.map((time) => time + shift), instead = trace.all.length > 0 ? ", so the latest records are shown." : ".";
    const had = Number(fields.get("spans") ?? NaN), has = finishedIn(trace, from - 1, to + 1);
    // Between older records there is nothing to see, unless the address was made there.
    const emptied = to < 0 && had !== 0 && !trace.all.some((span) => span.end >= from && span.start <= to);
    if (!(range[0] < range[1] && range.every((time) => Math.abs(time) < mostMicros) && Number.isFinite(shift))) {
      place.notices.push(`The range in the address cannot be read${instead}`);
    } else if (to < trace.start || from > trace.end || emptied) {
      place.notices.push(`The range in the address, from ${formatClock(since, range[0])}, is outside the records kept${instead}`);
    } else {
      place.range = [from, to];
      if (has < had) place.notices.push(`This range had ${formatCount(had, "span")} when the address was made. Older records have left, and it has ${has.toLocaleString("en")} now.`);
      if (plain && Math.max(trace.spansFrom, trace.kernelsFrom) > -Infinity && !trace.fromLog) {
        place.notices.push("This address counts from the first of the recent records. Older ones have left, so it may once have shown other spans.");
      }
    }
  }

  if (fields.has("span")) {
    const [id, time] = (fields.get("span") ?? "").split("_"), when = Number(time) + shift;
    place.chosen = trace.all.filter((span) => span.id === id && span.queued - mostDrift <= when && when <= span.end + mostDrift)
      .sort((a, b) => Math.abs(a.start - when) - Math.abs(b.start - when))[0];
    if (!place.chosen) place.notices.push("The span in the address is not among the records kept.");
  }
  return place;
}

// A pause of this many milliseconds ends a gesture.
const gesturePause = 300;

/** Makes one entry in the browser's history for each step, or gesture such as a turn of the wheel. */
class AddressHistory {
  #gesture = "";
  #timer = 0;

  /** @param {() => string} address gives that of what is on show */
  constructor(address) {
    this.address = address;
  }

  /** Call it after each change. Browsers limit how often an address may change, so a gesture writes only its first and last. */
  record(gesture = "") {
    if (!gesture || gesture !== this.#gesture) {
      this.abandon();
      const address = this.address();
      if (address === location.hash.slice(1)) return;
      history.pushState(null, "", "#" + address);
    }
    clearTimeout(this.#timer);
    this.#gesture = gesture;
    if (gesture) this.#timer = setTimeout(() => this.finish(), gesturePause);
  }

  /** Ends the gesture, unless it is the one given, and writes where it led. Call it before each change. */
  finish(unless = "") {
    if (!this.#gesture || this.#gesture === unless) return;
    history.replaceState(null, "", "#" + this.address());
    this.abandon();
  }

  abandon() {
    clearTimeout(this.#timer);
    this.#gesture = "";
  }
}
