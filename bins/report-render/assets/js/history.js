// Back and Forward return to a view as it was left: its scroll, its focus, and what was open in it.

const MAX_KEPT_VIEWS = 20;
const keptViews = new Map();

// The browser would restore the scroll before the view is there.
history.scrollRestoration = "manual";

/** What tells this step of the history from the others. */
function historyStep() {
  try {
    if (!history.state) history.replaceState(Math.random(), "");
  } catch {
    // As in `remember`. The view is then built anew.
  }
  return history.state;
}

/** Notes what a view loses when it is taken off the page. */
function keepView(step, main, shortcuts) {
  if (!step) return;
  const scrolled = [...main.querySelectorAll(".chart, .scrolls, .items, pre")];
  keptViews.delete(step);
  keptViews.set(step, {
    nodes: [...main.children],
    shortcuts,
    focused: main.contains(document.activeElement) ? document.activeElement : main,
    scrolls: [document.scrollingElement, ...scrolled].map((it) => [it, it.scrollLeft, it.scrollTop]),
  });
  if (keptViews.size > MAX_KEPT_VIEWS) keptViews.delete(keptViews.keys().next().value);
}
