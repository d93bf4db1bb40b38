// Streams from several GPU families: each test on each, and the lines that only one reaches.

const familyOf = (test) => report.runs[test.run]?.family;

function familiesView(route) {
  return [el("h1.unseen", "GPU families"), el("div.cards", report.families.map(familyCard)), familyMatrix(route), familyLines()];
}

function familyCard({ name, lines, onlyLines }) {
  const tests = report.tests.filter((test) => familyOf(test) === name);
  const failed = tests.filter(isFailure).length;
  const pill = failed > 0 && el("span.pill.poor", `✗ ${exactCount(failed)} failed`);
  const parts = [tests.length > 0 && counted(tests.length, "test"), lines > 0 && `${counted(lines, "line")} hit, ${exactCount(onlyLines)} only here`];
  return card("Family", name, pill, null, parts.filter(Boolean).join("; "));
}

function familyMatrix(route) {
  const rows = [...groupBy(testsOf(route.suite), (test) => test.name)].map(([name, tests]) => {
    // A test that ran twice on one family, as a shared fixture does, shows its worst result.
    const worst = (family) => tests.filter((test) => familyOf(test) === family.name).sort((a, b) => statusRank(a) - statusRank(b))[0];
    const cells = report.families.map(worst);
    return { name, tests, cells, differs: new Set(cells.map((test) => test && statusOf(test))).size > 1 };
  });
  if (rows.length === 0) return null;
  rows.sort((a, b) => b.differs - a.differs);
  let [query, differing] = [route.q ?? "", route.differ === "1"];
  const familyColumn = ({ name }, index) => ({
    title: name,
    key: ({ cells }) => cells[index] && statusRank(cells[index]),
    cell: ({ cells }) => (cells[index] ? statusPill(statusOf(cells[index])) : el("span.muted", "absent")),
  });
  const columns = [
    { title: "Test", style: "grows", key: (row) => row.name, cell: (row) => el("a", { href: testHref(row.tests[0]) }, row.name) },
    ...report.families.map(familyColumn),
  ];
  const arrange = (compare) => {
    const matches = matcher(query);
    return rows.filter((row) => matches(row.name) && (!differing || row.differs)).sort(compare);
  };
  const table = dataTable(columns, arrange, { empty: "No test matches.", first: 25 });
  const search = searchBox("Search tests", query, (text) => {
    query = text;
    table.refresh();
  });
  const filter = toggleButton("Where families differ", differing, (on) => {
    remember({ differ: (differing = on) ? 1 : null });
    table.refresh();
  });
  return el("section.panel", { id: "family-tests" }, el("div.head.toolbar", el("h2", "Tests by family"), el("span.end"), search, filter), table.element);
}

function familyLines() {
  if (!report.families.some(({ lines }) => lines > 0)) return null;
  const rows = report.families.flatMap(({ name, only }) => only.map(([path, lines]) => ({ name, path, lines })));
  const columns = [
    { title: "Family", key: (row) => row.name, cell: (row) => el("b", row.name) },
    { title: "File", style: "wraps", key: (row) => row.path, cell: (row) => fileLink(row.path) },
    { title: "Lines", cell: (row) => lineLinks(row.path, row.lines) },
  ];
  const table = listTable(columns, rows, { empty: "No line is reached by one family alone." });
  return el("section.panel", { id: "family-lines" }, el("h2.head", "Lines that only one family reaches"), table);
}
