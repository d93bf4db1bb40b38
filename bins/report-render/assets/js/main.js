// The frame: tabs, the suite switch, the theme and the keys that work everywhere.

const filesView = (route, shortcuts) => (route.file === undefined ? treeView(route) : sourceView(route, shortcuts));

const VIEWS = [
  { name: "overview", title: "Overview", build: overviewView, present: true },
  { name: "files", title: "Files", build: filesView, present: report.files.length > 0 },
  { name: "functions", title: "Functions", build: functionsView, present: report.functions !== null },
  { name: "changes", title: "Changes", build: changesView, present: Boolean(report.patch || report.baseline) },
  { name: "tests", title: "Tests", build: testsView, present: report.tests.length > 0 },
  {
    name: "timeline",
    title: "Timeline",
    build: timelineView,
    present: report.tests.some((test) => test.started != null),
  },
  { name: "families", title: "Families", build: familiesView, present: familyNames.length > 1 },
  { name: "nodes", title: "Nodes", build: nodesView, present: report.nodes.length + report.runs.length > 0 },
].filter((view) => view.present);

const THEME_KEY = "report-render-theme";

function themeButton() {
  const root = document.documentElement;
  // Storage is refused in a sandboxed frame; the choice then lasts as long as the page.
  const withStorage = (use) => {
    try {
      return use(localStorage);
    } catch {
      return null;
    }
  };
  const saved = withStorage((storage) => storage.getItem(THEME_KEY));
  if (saved) root.dataset.theme = saved;
  const onclick = () => {
    const dark = root.dataset.theme
      ? root.dataset.theme === "dark"
      : matchMedia("(prefers-color-scheme: dark)").matches;
    root.dataset.theme = dark ? "light" : "dark";
    withStorage((storage) => storage.setItem(THEME_KEY, root.dataset.theme));
  };
  return el("button.control", { id: "theme", title: "Light or dark", "aria-label": "Light or dark", onclick }, "◐");
}

function start() {
  const main = el("main", { tabindex: -1 });
  const tabs = el("nav.tabs", { "aria-label": "Views" });
  const onchange = () => (location.hash = href({ ...currentRoute(), suite: report.suites[suites.selectedIndex] }));
  const suites = el(
    "select.control",
    { id: "suite", "aria-label": "Suite", onchange },
    report.suites.map(({ name }) => el("option", name)),
  );
  let [shortcuts, step] = [{}, null];

  /** Shows the view that the address names: the `kept` one, or a new one. */
  function render(kept) {
    step = historyStep();
    const route = currentRoute();
    const view = VIEWS.find(({ name }) => name === route.view) ?? VIEWS[0];
    const tab = ({ name, title }) =>
      el("a", { href: href({ view: name }), "aria-current": name === view.name ? "page" : null }, title);
    fill(tabs, VIEWS.map(tab));
    suites.selectedIndex = route.suite.index;
    document.title = `${route.file ?? view.title} · ${route.suite.name} · ${report.title}`;
    if (kept) {
      shortcuts = kept.shortcuts;
      main.replaceChildren(...kept.nodes);
      return;
    }
    shortcuts = { "/": () => main.querySelector("input[type=search]")?.focus() };
    const caveats = report.caveats.map((caveat) => banner("fair", "! Note", caveat));
    // A run without coverage has no Files view, and may still have such a source.
    const build = failingSources.has(route.file) ? failingSourceView : view.build;
    fill(main, caveats, build(route, shortcuts));
  }

  addEventListener("hashchange", () => {
    const switchingSuite = document.activeElement === suites;
    keepView(step, main, shortcuts);
    const kept = keptViews.get(history.state);
    render(kept);
    if (kept) {
      for (const [element, left, top] of kept.scrolls) element.scrollTo(left, top);
      if (!switchingSuite) kept.focused.focus({ preventScroll: true });
    }
    if (kept || switchingSuite) return;
    const resumed = main.querySelector(".resumed");
    (resumed ?? main).focus({ preventScroll: true });
    scrollTo(0, 0);
    resumed?.scrollIntoView({ block: "center" });
  });
  addEventListener("keydown", (event) => {
    if (event.target.matches("input") || event.altKey || event.ctrlKey || event.metaKey) return;
    const view = /^[1-9]$/.test(event.key) && VIEWS[event.key - 1];
    const action = view ? () => (location.hash = href({ view: view.name })) : shortcuts[event.key];
    // These keys lead out of the suite box, which would otherwise keep the focus.
    if (event.target === suites && (action || event.key === "Escape")) main.focus({ preventScroll: true });
    if (!action) return;
    action();
    event.preventDefault();
  });

  const brand = el("div.brand", el("b", report.title), el(`span.pill.${report.verdict.tone}`, report.verdict.label));
  if (report.commit) brand.append(el("code.muted.wide-only", { title: report.commit }, report.commit.slice(0, 7)));
  const suiteSwitch = report.suites.length > 1 && [el("label.muted.wide-only", { for: "suite" }, "Suite"), suites];
  const skip = el("button.control.skip", { onclick: () => main.focus() }, "Skip to the content");
  const header = el("header", el("div", skip, brand, tabs, el("div.settings", suiteSwitch, themeButton())));
  render();
  document.getElementById("plain").replaceWith(header, main);
  // The tabs may wrap, and what sticks below them has to follow.
  const noteHeight = () => document.documentElement.style.setProperty("--header", `${header.offsetHeight}px`);
  new ResizeObserver(noteHeight).observe(header);
}

try {
  start();
} finally {
  // If starting failed, this brings back the plain tables.
  document.documentElement.classList.remove("scripted");
}
