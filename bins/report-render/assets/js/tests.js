// The tests, with their logs.

const hasRun = (test) => test.attempts > 0 || test.seconds > 0;

function testsView(route) {
  const tests = testsOf(route.suite);
  let [query, status] = [route.q ?? route.test ?? "", route.status];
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
    tests.some((test) => test.gpus) && {
      title: "GPU",
      style: "numeric.wide-only",
      key: (test) => test.gpus?.[0],
      cell: (test) => test.gpus?.join(", "),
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

  const groups = groupBy(
    [...tests].sort((a, b) => statusRank(a) - statusRank(b)),
    statusOf,
  );
  const filters = [...groups].map(([name, { length }]) => {
    const onclick = () => {
      status = status === name ? null : name;
      filters.forEach((filter) => filter.setAttribute("aria-pressed", filter.value === status));
      remember({ status });
      table.refresh();
    };
    const [tone, mark] = STATUSES[name];
    const attributes = { value: name, "aria-pressed": name === status, onclick };
    return el(
      "button.control",
      attributes,
      el(`span.toned.${tone}`, `${mark} `),
      name,
      el("span.count", exactCount(length)),
    );
  });
  const search = searchBox("Search tests and labels", query, (text) => {
    [query, exact] = [text, undefined];
    remember({ test: null });
    table.refresh();
  });
  const list = arrowKeys(el("section.panel", { id: "tests" }, table.element), "button.test");
  return [el("h1.unseen", "Tests"), el("div.toolbar", search, filters, summary), list];
}

function testDetail(test) {
  const attempts = test.earlierAttempts?.map((attempt) => `${attempt.status} after ${durationText(attempt.seconds)}`);
  const known = facts([
    ["Reason", test.reason],
    ["Time", hasRun(test) && durationText(test.seconds)],
    ["Node", report.runs[test.run]?.hostname],
    ["GPU", test.gpus?.join(", ")],
    ["Attempts", test.attempts > 1 && test.attempts],
    ["Earlier attempts", attempts?.join("; ")],
    ["Suite", test.suite],
    ["Labels", test.labels?.join(", ")],
  ]);
  return el(
    "div.stack",
    known,
    facts([["Command", test.command && el("code", test.command)]]),
    test.log ? testLog(...test.log) : hasRun(test) && el("p.muted", "This report has no output of this test."),
  );
}

function testLog(chunk, place) {
  const target = el("div.stack");
  const build = (logs) => {
    const { text, cut } = logs[place];
    return [
      cut && el("p.muted", "Only the end of the output is shown."),
      el("pre.log", { tabindex: 0, "aria-label": "Output" }, text),
    ];
  };
  // The cause of a failure is usually at the end.
  fillFromChunk(target, chunk, build).then(() => target.lastChild.scrollTo(0, target.lastChild.scrollHeight));
  return target;
}
