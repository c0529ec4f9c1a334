// Picks out the spans and kernels that match a search.

/**
 * @typedef {object} Filter
 * @property {string} query
 * @property {Series} [series]
 *
 * @typedef {object} Series a row of a table
 * @property {"gpu" | "host" | "kernel"} table
 * @property {string} name
 * @property {string} parentName that of the spans that the kernels belong to, or ""
 * @property {string} gpu an ordinal, or "" for any
 *
 * @typedef {(span: Span) => boolean} Test
 */

const searchHelp = 'Search for a part of a name, an attribute or an error, or exactly for key=value, key="two words", span=ID, stream=NAME, gpu=0, process=NAME, state=running or outlier=any.';

/** @type {Record<string, (value: string) => Test>} What key=value finds besides attributes. */
const searchFields = {
  span: (id) => (span) => span.id === id,
  name: (value) => byPart((span) => span.name, (name) => name.toLowerCase() === value),
  state: (state) => (span) => span.status === state || stateOf(span) === state,
  outlier: (cause) => (span) => span.outlier && (cause === "any" || cause === (causeOf(span) ?? "unknown")),
  stream: (name) => byPart((span) => span.row, (row) => isStreamCalled(row, name)),
  gpu: (ordinal) => byPart((span) => span.row, ({ device }) => !device.host && String(device.ordinal) === ordinal),
  process: (words) => byPart((span) => span.row, ({ device }) => device.process !== "" && wordsIn(device.process).includes(wordsIn(words))),
};

/** A span must match every term of the query, in any case. @param {Trace} trace @param {Filter} filter @returns {Test | undefined} nothing if the filter is empty */
function matcherOf(trace, { query, series }) {
  const tests = termsOf(trace, query.trim().toLowerCase()).map(testOf);
  if (series) tests.unshift((span) => isOfSeries(span, series));
  return tests.length > 0 ? (span) => tests.every((test) => test(span)) : undefined;
}

/** Splits a query at the spaces that are not in quotes, unless all of it names a stream, as "slot 1" may. @param {Trace} trace @param {string} query */
function termsOf({ devices }, query) {
  const stream = query.replace(/^stream=/, "");
  if (devices.some(({ rows }) => rows.some((row) => isStreamCalled(row, stream)))) return [query];
  return query.replace(/[“”]/g, '"').match(/(?:"[^"]*"?|[^\s"])+/g) ?? [];
}

/** @param {string} term @returns {Test} */
function testOf(term) {
  const text = term.replaceAll('"', ""), exact = /^([^"=]+)=./.exec(term);
  const fields = exact ? [exact[1]] : ["span", "state", "stream", "process"], value = exact ? text.slice(exact[1].length + 1) : text;
  const [inWords, inAttrs] = exact ? [` ${text} `, `\n${text}\n`] : [text, text];
  const tests = [
    byPart((span) => span.title, (title) => ` ${title.toLowerCase()} `.includes(inWords)),
    byPart((span) => span.error, (error = "") => ` ${error.toLowerCase()} `.includes(inWords)),
    (/** @type {Span} */ span) => attrLinesOf(span.attrs).includes(inAttrs),
    ...fields.filter((field) => Object.hasOwn(searchFields, field)).map((field) => searchFields[field](value)),
  ];
  return (span) => tests.some((test) => test(span));
}

/** Tests a part that many spans share, once for each. @template T @param {(span: Span) => T} partOf @param {(part: T) => boolean} test @returns {Test} */
function byPart(partOf, test) {
  /** @type {Map<T, boolean>} */
  const results = new Map();
  return (span) => {
    const part = partOf(span);
    let result = results.get(part);
    if (result === undefined) results.set(part, result = test(part));
    return result;
  };
}

/** The profiler gives a state to every span that fails, but only after a fault does that say anything. @param {Span} span */
function stateOf({ status, state, faulted }) {
  return status === "failed" && !faulted ? undefined : state;
}

/** @param {Row} row @param {string} name in lower case */
function isStreamCalled(row, name) {
  return !row.device.host && row.name.toLowerCase() === name;
}

/** The words and numbers of text, each between spaces. @param {string} text */
function wordsIn(text) {
  return ` ${text.toLowerCase().split(/[^\p{L}\p{N}]+/u).filter(Boolean).join(" ")} `;
}

/** @param {Span} span @param {Series} series */
function isOfSeries({ series, parentName, kind, row: { device } }, { table, name, parentName: within, gpu }) {
  return series === name && parentName === within && table === (kind ? "kernel" : device.host ? "host" : "gpu") && (!gpu || gpu === String(device.ordinal));
}

/** @type {Map<Attrs, string>} Kernels share their attributes, which can be long, and so they share these. */
const attrLines = new Map();

/** Each attribute on a line of its own. No value has a line break, since all text is printable. @param {Attrs} attrs */
function attrLinesOf(attrs) {
  let lines = attrLines.get(attrs);
  if (lines === undefined) attrLines.set(attrs, lines = `\n${Object.entries(attrs).map(([key, value]) => `${key}=${value}\n`).join("")}`.toLowerCase());
  return lines;
}
