// The cases that one test program ran.

const caseOf = ([name, status, seconds, message, location]) => ({ name, status, seconds, message, location });
const caseTotal = ({ passed, failed, skipped }) => passed + failed + skipped;

/** Such as `2 of 300 failed, 1 skipped`. */
function caseCountText(counts) {
  const { passed, failed, skipped } = counts;
  if (caseTotal(counts) === 0) return "none ran";
  const total = exactCount(caseTotal(counts));
  const first = failed > 0 ? `${exactCount(failed)} of ${total} failed` : `${exactCount(passed)} passed`;
  return skipped > 0 ? `${first}, ${exactCount(skipped)} skipped` : first;
}

/** `file:line`, as a link if the report has the source. */
function locationLink(location) {
  if (!location) return null;
  const { file, line, path } = location;
  const text = el("code", line ? `${path ?? file}:${line}` : (path ?? file));
  return el("span.location", path === null ? text : fileLink(path, line, text));
}

function failedCases(test, { cases, cause }) {
  const failed = cases.map(caseOf).filter(isFailure);
  if (failed.length === 0) return null;
  const entry = ({ name, status, message, location }) =>
    el(
      "li",
      el("div.toolbar", statusPill(status), el("b.wraps", name), locationLink(location)),
      message && !cause?.includes(message.trim()) && el("pre.log", { tabindex: 0 }, message),
    );
  const list = el("ul.failed-cases.stack");
  const unlisted = test.cases.failed - failed.length;
  return detailPart(
    ["Failed cases", el("span.count", exactCount(test.cases.failed))],
    list,
    paged(list, failed, entry, { first: 5 }),
    unlisted > 0 && el("p.muted", `${exactCount(unlisted)} more are in the list of all cases.`),
  );
}

/** Their chunks are loaded only when the list is opened. */
function allCases(test, { cases, moreCases }) {
  if (cases.length === 0) return null;
  const build = () => {
    const target = el("div.stack");
    fillFromChunks(target, moreCases, (more) => caseTable(cases.concat(...more).map(caseOf)));
    return target;
  };
  return folded("cases", ["All cases", aside(caseCountText(test.cases))], build);
}

function caseTable(cases) {
  let [query, status] = ["", null];
  const summary = el("span.muted.end", { role: "status" });
  const arrange = (compare) => {
    const matches = matcher(query);
    const shown = cases.filter((it) => (!status || it.status === status) && matches(`${it.name} ${it.message ?? ""}`));
    fill(summary, counted(shown.length, "case"));
    return shown.sort(compare);
  };
  const nameCell = ({ name, message, location }) => [
    el("span.case", name),
    location && [" ", locationLink(location)],
    message && el("code.muted.clamped", { title: message }, message),
  ];
  const columns = [
    { title: "Status", key: statusRank, cell: (it) => statusPill(it.status) },
    { title: "Case", style: "grows", key: (it) => it.name, cell: nameCell },
    {
      title: "Time",
      style: "numeric",
      descending: true,
      key: (it) => it.seconds,
      cell: (it) => it.seconds !== null && durationText(it.seconds),
    },
  ];
  const table = dataTable(columns, arrange, { empty: "No case matches.", first: 25 });
  const oninput = (event) => {
    query = event.target.value;
    table.refresh();
  };
  const label = "Search cases";
  const search = el("input.control", { type: "search", placeholder: label, "aria-label": label, oninput });
  const filters = statusFilters(cases, status, (chosen) => {
    status = chosen;
    table.refresh();
  });
  return [el("div.toolbar", search, filters, summary), el("div.panel", table.element)];
}
