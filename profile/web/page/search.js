// Picks out spans by their name and attributes.

/**
 * @typedef {object} Filter
 * @property {string} query
 * @property {{name: string, host: boolean}} [series] a row of the table
 */

/**
 * A span must match every word of the query, in any case. A word such as size=8
 * matches that attribute exactly, and any other matches a part of anything.
 * @param {Filter} filter @returns {((span: Span) => boolean) | undefined} nothing if the filter is empty
 */
function matcherOf({ query, series }) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean).map((word) => (/.=./.test(word) ? ` ${word} ` : word));
  if (words.length === 0 && !series) return undefined;
  return (span) => (!series || (span.series === series.name && span.row.process.host === series.host))
    && words.every((word) => wordsOf(span).includes(word));
}

/** @param {Span} span */
function wordsOf(span) {
  return span.words ??= ` ${span.title} ${attrsOf(span)} ${span.error ?? ""} `.toLowerCase();
}

/** @param {Span} span */
function attrsOf({ attrs }) {
  return Object.entries(attrs).map(([key, value]) => `${key}=${value}`).join(" ");
}
