// The state of the page lives in the URL's fragment, so that links, Back and reloading work.

function currentRoute() {
  const route = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  return { ...route, suite: report.suites.find(({ name }) => name === route.suite) ?? homeSuite };
}

/** A link to `state`, within the current suite unless it names one. */
function href({ suite = currentRoute().suite, ...state }) {
  const entries = Object.entries({ ...state, suite: suite === homeSuite ? null : suite.name });
  const query = new URLSearchParams(entries.filter(([, value]) => value != null && value !== ""));
  return `#${String(query).replaceAll("%2F", "/") || "view=overview"}`;
}

/** Notes a change that the view has already shown, without a step in the history. */
function remember(changes) {
  try {
    history.replaceState(history.state, "", href({ ...currentRoute(), ...changes }));
  } catch {
    // Browsers limit how often this may be called, and a held key passes that limit.
  }
}

const fileHref = (file, line, suite) => href({ view: "files", file, line, suite });

function testHref(test) {
  const suite = currentRoute().suite;
  const shown = test.suite === suite.name ? suite : allSuite;
  return href({ view: "tests", test: test.name, suite: shown });
}
