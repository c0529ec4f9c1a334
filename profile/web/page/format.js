// Puts times, counts and names into words. The scripts of this folder are joined
// into one. All times are in microseconds.

const second = 1e6, minute = 60 * second, hour = 60 * minute, day = 24 * hour;

/**
 * Formats a time with the digits that tell it from one a step away: four
 * significant ones by default, as in the table.
 * @param {number} time
 */
function formatTime(time, step = 10 ** Math.floor(Math.log10(Math.abs(time)) - 3)) {
  if (time === 0) return "0";
  const size = Math.abs(time);
  if (size >= minute) return (time < 0 ? "-" : "") + formatLongTime(size, Math.min(step, second));
  const shown = size * 1.00005; // so that what rounds up to 1000µs is 1ms
  const [scale, unit] = shown >= 1e6 ? [1e6, "s"] : shown >= 1e3 ? [1e3, "ms"] : shown >= 1 ? [1, "µs"] : [1e-3, "ns"];
  return Number((time / scale).toFixed(decimalsOf(step, scale))) + unit;
}

/** How many decimals of a unit it takes to show a step. @param {number} step @param {number} unit */
function decimalsOf(step, unit) {
  return Math.max(Math.ceil(-Math.log10(Math.max(step, 1e-3) / unit) - 1e-9), 0);
}

/** Formats a time as in 2d3h4.5s. @param {number} time @param {number} step */
function formatLongTime(time, step) {
  const seconds = Number((time % minute / second).toFixed(decimalsOf(step, second)));
  const whole = time - time % minute + (seconds === 60 ? minute : 0);
  const counts = [Math.floor(whole / day), Math.floor(whole % day / hour), Math.floor(whole % hour / minute), seconds % 60];
  return counts.map((count, i) => (count > 0 ? count + "dhms"[i] : "")).join("");
}

/** Formats a time roughly, as for how long ago something was. @param {number} time */
function formatRoughly(time) {
  const step = time >= day ? hour : time >= hour ? minute : 0;
  return formatTime(step ? Math.round(time / step) * step : time);
}

/** @param {number} part @param {number} whole */
function formatShare(part, whole, round = Math.round) {
  return `${round(100 * part / (whole || 1))}%`;
}

/** @param {number} count @param {string} noun */
function formatCount(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {string} text @param {number} most letters */
function shorten(text, most) {
  const letters = [...text.slice(0, 2 * most + 1)];
  return letters.length > most ? `${letters.slice(0, most - 1).join("")}…` : text;
}

/** @typedef {{seconds: number, fraction: number}} Instant one number has too few digits for a date's nanoseconds */

/** Reads an RFC 3339 time in UTC. Anything else gives NaN. @param {string} text @returns {Instant} */
function parseInstant(text) {
  const [, whole, fraction] = /^([-\dT:]+)(\.\d+)?Z$/.exec(text) ?? [];
  return { seconds: Date.parse(whole + "Z") / 1000, fraction: Number(fraction ?? 0) * 1e6 };
}

/** The date and the clock time, to the microsecond. @param {string} origin @param {number} time since origin */
function formatClock(origin, time) {
  const { seconds, fraction } = parseInstant(origin), total = Math.floor(fraction + time + 1e-4), carried = Math.floor(total / 1e6);
  const whole = new Date((seconds + carried) * 1000).toISOString().slice(0, 19).replace("T", " ");
  return `${whole}.${String(total - carried * 1e6).padStart(6, "0")} UTC`;
}

/** Cuts names to about most letters, keeping the part in which each differs from those most like it. @param {string[]} names @param {number} most */
function shortenApart(names, most) {
  const sorted = [...new Set(names)].sort().map((name) => ({ name, letters: [...name] }));
  /** @type {Map<string, string>} */
  const short = new Map();
  /** @type {Map<string, number>} */
  const uses = new Map();
  sorted.forEach(({ name, letters }, i) => {
    const shared = (other = { letters: [""] }) => {
      const differs = letters.findIndex((letter, n) => letter !== other.letters[n]);
      return differs < 0 ? letters.length : differs;
    };
    const head = Math.floor(most / 3), tail = most - head - 1;
    const differs = Math.max(shared(sorted[i - 1]), shared(sorted[i + 1]));
    const from = Math.min(differs < head ? Infinity : Math.max(differs - (tail >> 1), head), letters.length - tail);
    const cut = [...letters.slice(0, head), from > head ? "…" : "", ...letters.slice(from, from + tail), from + tail < letters.length ? "…" : ""];
    const text = letters.length <= most ? name : cut.join(""), use = (uses.get(text) ?? 0) + 1;
    uses.set(text, use);
    short.set(name, use > 1 ? `${text} (${use})` : text);
  });
  return names.map((name) => short.get(name) ?? name);
}
