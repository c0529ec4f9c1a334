// Connects the search box and the tables, which are also the legend, to the filter.

/** The rows of the tables, each with the spans or kernels that it stands for, and the first of its group, whose total is the largest. */
function tableRows() {
  return [...document.querySelectorAll("table")].flatMap((table) => [...table.tBodies].flatMap((group) => {
    const rows = [...group.rows].filter((row) => row.dataset.total), kind = /** @type {Series["table"]} */ (table.id.split("-")[0]);
    return rows.map((row) => {
      const series = { table: kind, name: row.cells[0].textContent, parentName: group.dataset.span ?? "", gpu: row.dataset.gpu ?? "" };
      return { row, first: rows[0], series };
    });
  }));
}

/** Whether chosen includes the series of a row. @param {Filter["series"]} chosen @param {Series} series */
function covers(chosen, { table, name, parentName, gpu }) {
  return chosen?.table === table && chosen.name === name && chosen.parentName === parentName && (!chosen.gpu || !gpu || chosen.gpu === gpu);
}

/** @param {Explorer} explorer */
function followFilter(explorer) {
  /** @param {Partial<Filter>} change */
  const refine = (change, gesture = "") => explorer.step(() => { explorer.filter = { ...explorer.filter, ...change }; }, gesture);
  const search = element("#search", HTMLInputElement);
  search.addEventListener("input", () => refine({ query: search.value }, "typing"));
  search.addEventListener("keydown", (e) => {
    const first = document.querySelector("#slowest .lead");
    if (e.key !== "Enter" || !(first instanceof HTMLElement)) return;
    e.preventDefault();
    first.focus();
    first.click();
  });
  element("#clear", HTMLElement).addEventListener("click", () => {
    refine({ query: "", series: undefined });
    search.focus();
  });

  for (const table of document.querySelectorAll("table")) {
    for (const cell of table.querySelectorAll("td")) cell.dataset.heading = table.rows[0].cells[cell.cellIndex].textContent;
  }
  for (const { row, first, series } of tableRows()) {
    const largest = Number(first.dataset.total) || 1;
    row.style.setProperty("--colour", (series.table === "kernel" ? kernelPalette : spanPalette).colourOf(series.name));
    row.style.setProperty("--share", `${100 * Number(row.dataset.total) / largest}%`);
    row.addEventListener("mouseenter", () => explorer.preview(series));
    row.addEventListener("mouseleave", () => explorer.preview(undefined));
    row.cells[0].addEventListener("click", () => {
      refine({ series: covers(explorer.filter.series, series) ? undefined : series });
      element("#slowest", HTMLElement).scrollIntoView({ block: "nearest" });
    });
  }
}

/** @param {Filter} filter */
function showFilter({ query, series }) {
  const search = element("#search", HTMLInputElement);
  if (search.value !== query) search.value = query;
  element("#clear", HTMLElement).hidden = !query && !series;
  for (const each of tableRows()) each.row.querySelector("button")?.setAttribute("aria-pressed", String(covers(series, each.series)));
}
