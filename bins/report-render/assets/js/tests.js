// The list of tests.

function testsView(route) {
  const tests = testsOf(route.suite);
  let [query, status] = [route.q ?? route.test ?? "", route.status];
  // The filter may come from another suite, and this one has no button to clear it.
  if (status && !tests.some((test) => statusOf(test) === status)) remember({ status: (status = null) });
  // A link names one test, whose name may well be part of others'.
  let exact = route.q === undefined ? route.test : undefined;
  const summary = el("span.muted.end", { role: "status" });

  function arrange(compare) {
    const matches = matcher(query);
    const named = (test) =>
      exact === undefined ? matches(`${test.name} ${test.labels?.join(" ") ?? ""}`) : test.name === exact;
    const shown = tests.filter((test) => named(test) && (!status || statusOf(test) === status));
    const seconds = shown.reduce((sum, test) => sum + test.seconds, 0);
    fill(summary, counted(shown.length, "test"), seconds > 0 && `, ${durationText(seconds)} in all`);
    return shown.sort(compare);
  }

  function toggle(button, test) {
    const row = button.closest("tr");
    const open = button.getAttribute("aria-expanded") === "false";
    button.setAttribute("aria-expanded", open);
    if (open) row.after(el("tr.opened", el("td", { colspan: row.cells.length }, testDetail(test))));
    else row.nextSibling.remove();
  }

  const nameCell = (test) => {
    const onclick = (event) => toggle(event.currentTarget, test);
    return el("button.bare.test.folds", { "aria-expanded": false, onclick }, test.name);
  };
  const hostOf = (test) => report.runs[test.run]?.hostname;
  const columns = [
    { title: "Status", key: statusRank, cell: (test) => statusPill(statusOf(test)) },
    { title: "Test", style: "grows", key: (test) => test.name, cell: nameCell },
    { title: "Suite", style: "tight.wide-only", key: (test) => test.suite, cell: (test) => test.suite },
    report.runs.length > 1 && { title: "Node", style: "tight.wide-only", key: hostOf, cell: hostOf },
    report.familyTable && { title: "Family", style: "tight.wide-only", key: familyOf, cell: familyOf },
    tests.some((test) => test.cases) && {
      title: "Cases",
      style: "numeric.wide-only",
      descending: true,
      key: (test) => test.cases && caseTotal(test.cases),
      cell: (test) => test.cases && caseCountText(test.cases),
    },
    tests.some((test) => test.gpus) && {
      title: "GPU",
      style: "numeric.wide-only",
      key: (test) => test.gpus?.[0],
      cell: (test) => [...new Set(attemptsOf(test).map(({ gpus }) => gpus.join(", ")))].join(" → "),
    },
    {
      title: "Time",
      style: "numeric",
      descending: true,
      key: (test) => test.seconds,
      cell: (test) => hasRun(test) && durationText(test.seconds),
    },
  ];
  const table = dataTable(columns, arrange, { route, sort: "status", empty: "No test matches." });
  if (exact !== undefined) table.element.querySelectorAll("button.test").forEach((button) => button.click());

  const filters = statusFilters(tests, status, (chosen) => {
    remember({ status: (status = chosen) });
    table.refresh();
  });
  const search = searchBox("Search tests and labels", query, (text) => {
    [query, exact] = [text, undefined];
    remember({ test: null });
    table.refresh();
  });
  const list = arrowKeys(el("section.panel", { id: "tests" }, table.element), "button.test");
  return [el("h1.unseen", "Tests"), el("div.toolbar", search, filters, summary), list];
}
