// A table that sorts, and stays quick by building only the rows that are scrolled to.

/**
 * A column is `{title, cell(row), key(row), style, descending}`; one with a `key` sorts.
 * `arrange(compare)` gives the rows in order. With `route`, the order is kept in the URL.
 * The row that `reveal` picks is built at the start, however far down it is.
 */
function dataTable(columns, arrange, { route, sort, empty = "Nothing matches.", first = PAGE_ROWS, reveal } = {}) {
  columns = columns.filter(Boolean);
  const nameOf = (column) => column.title.toLowerCase();
  const asked = route?.sort ?? sort ?? "";
  let descending = asked.startsWith("-");
  let sorted = columns.find((column) => column.key && nameOf(column) === asked.replace(/^-/, ""));

  function compare(a, b) {
    if (!sorted) return 0;
    const [left, right] = [sorted.key(a), sorted.key(b)];
    // Rows with no value come last in either direction.
    if (left == null || right == null) return (left == null) - (right == null);
    return (descending ? -1 : 1) * (typeof left === "string" ? compareText(left, right) : left - right);
  }

  function sortBy(column) {
    descending = column === sorted ? !descending : Boolean(column.descending);
    sorted = column;
    if (route) remember({ sort: `${descending ? "-" : ""}${nameOf(column)}` });
    refresh();
  }

  const buildRow = (row) =>
    el(
      "tr",
      columns.map((column) => el(`td.${column.style ?? "tight"}`, column.cell(row))),
    );

  /** With `keep`, at least as many rows are built as before, so the page does not jump. */
  function refresh(keep) {
    columns.forEach((column, index) => {
      if (column === sorted) headings[index].setAttribute("aria-sort", descending ? "descending" : "ascending");
      else headings[index].removeAttribute("aria-sort");
    });
    const rows = arrange(compare);
    const before = keep ? body.rows.length : reveal ? rows.findIndex(reveal) + 1 : 0;
    reveal = null;
    const options = { first: before + first, onScroll: Boolean(route) };
    fill(foot, paged(body, rows, buildRow, options), rows.length === 0 && el("p.empty", empty));
  }

  const headings = columns.map((column) => {
    const label = column.key
      ? el("button.bare", { onclick: () => sortBy(column) }, column.title)
      : el("span", column.title);
    return el(`th.${column.style ?? "tight"}`, { scope: "col" }, label);
  });
  const [body, foot] = [el("tbody"), el("div")];
  refresh();
  return { element: el("div", el("div.scrolls", el("table", el("thead", el("tr", headings)), body)), foot), refresh };
}

function listTable(columns, rows, options) {
  return dataTable(columns, (compare) => [...rows].sort(compare), options).element;
}
