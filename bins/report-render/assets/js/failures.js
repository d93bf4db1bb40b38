// The failed and flaky tests on the first screen: one row for each cause.

const NAMED_MEMBERS = 3;
/** With more rows than this, each takes one line where the screen is wide enough. */
const MAX_ROOMY_FAILURES = 9;

/** Those of every suite, since they all count towards the verdict. */
function failuresPanel() {
  const failures = report.failures.map((it) => ({ ...it, tests: it.tests.map((number) => report.tests[number]) }));
  if (failures.length === 0) return null;
  const failed = failures.filter(({ tests }) => isFailure(tests[0]));
  // An open failure is tall, so it is open only if it hides no other.
  const entry = (failure) => failureRow(failure, failed.length === 1 && failure === failed[0]);
  const count = failures.reduce((sum, { tests }) => sum + tests.length, 0);
  const title = failed.length === 0 ? "Flaky tests" : failed.length === failures.length ? "Failed tests" : "Failed and flaky tests";
  const list = el(`div.${failures.length > MAX_ROOMY_FAILURES ? "dense" : ""}`);
  const rows = paged(list, failures, entry, { first: 50 });
  return panel([title, el("span.count", exactCount(count))], arrowKeys(list, ".failure > summary"), rows);
}

function failureRow(failure, isOpen) {
  const { tests } = failure;
  const [first] = tests;
  const names = [...new Set(tests.map((test) => test.name))];
  const who = el(
    "span.who",
    tests.length > 1 && [el("span.pill.plain.members", counted(tests.length, "test")), " "],
    el("b", names.slice(0, NAMED_MEMBERS).join(", "), names.length > NAMED_MEMBERS && ", …"),
    report.familyTable && el("span.muted.aside.family", ` on ${[...new Set(tests.map(familyOf))].join(", ")}`),
  );
  const others = first.cases?.failed > 1 && ` and ${exactCount(first.cases.failed - 1)} more`;
  const why = el(
    "span.why",
    failure.case !== null && [el("span.case", failure.case, others), ": "],
    (failure.cause === null || failure.isLog) && [first.reason ?? "", failure.isLog && (first.reason ? "; output ends: " : "Output ends: ")],
    failure.cause !== null && el("code", failure.cause),
  );
  return folded("failure", [statusPill(statusOf(first)), who, why], () => memberDetails(tests), isOpen);
}

/** One of the tests at a time, since each has its own command and output. */
function memberDetails(tests) {
  const shown = el("div", testDetail(tests[0]));
  if (tests.length === 1) return shown;
  const button = (test) => {
    const onclick = ({ currentTarget }) => {
      for (const other of chooser.querySelectorAll("li button")) other.setAttribute("aria-pressed", other === currentTarget);
      fill(shown, testDetail(test));
    };
    const place = report.familyTable && aside(familyOf(test));
    return el("button.bare", { "aria-pressed": test === tests[0], onclick }, test.name, place);
  };
  const chooser = el("div.chooser", chips(tests, button, 12));
  return [chooser, shown];
}
