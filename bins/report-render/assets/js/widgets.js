// Small parts that several views share.

const PAGE_ROWS = 200;

const banner = (tone, label, ...text) => el(`div.banner.${tone}`, el("b", label), el("div", text));
const panel = (title, ...content) => el("section.panel", el("h2.head", title), content);
const aside = (text) => el("span.muted.aside", " ", text);

/** A message in which names stand between backticks. */
function prose(text) {
  return text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? el("code.quoted", part) : part));
}

/** It wraps after a `::` rather than within a word. */
function functionName(name) {
  return el(
    "code.clamped",
    name.split(/(?<=::)/).map((part) => [part, el("wbr")]),
  );
}

function statusPill(status) {
  const [tone, mark] = STATUSES[status];
  return el(`span.pill.${tone}`, `${mark} ${status}`);
}

/** A bar of `[tone, percent]` parts. */
function meter(...parts) {
  const part = ([tone, percent]) => el(`i.${tone}`, { style: `width:${percent ?? 0}%` });
  return el("span.meter", { "aria-hidden": true }, parts.map(part));
}

const tallyMeter = (tally) => meter([toneOf(tally), percentOf(tally)]);

/** A tally in a table: the percentage, a bar, and `hit / found`. */
function ratio(tally, { bar = true } = {}) {
  const fraction = tally[1] ? `${exactCount(tally[0])} / ${exactCount(tally[1])}` : "";
  const gauge = bar && tally[1] > 0 && tallyMeter(tally);
  if (gauge) gauge.classList.add("wide-only");
  const percent = el(`b.toned.${toneOf(tally)}`, percentText(tally));
  return el("span.ratio", { title: fraction }, percent, gauge, el("span.muted", fraction));
}

function pointsBetween(base, head) {
  return base?.[1] && head?.[1] ? percentOf(head) - percentOf(base) : null;
}

/** The change against the baseline. */
function delta(base, head) {
  const points = pointsBetween(base, head);
  if (points === null) return null;
  const size = Math.max(Math.abs(points), 0.01).toFixed(2);
  const [tone, text] = points === 0 ? ["plain", "±0"] : points > 0 ? ["good", `▲ ${size}`] : ["poor", `▼ ${size}`];
  return el(`span.delta.${tone}`, { title: `${percentText(base)} in the baseline` }, text);
}

function card(label, figure, extra, bar, caption, link) {
  const content = [el("span.muted", label), el("span.figure", el("b", figure), extra), bar, el("span.muted", caption)];
  return link ? el("a.panel.card", { href: link }, content) : el("div.panel.card", content);
}

function tallyCard(label, tally, base, link, lowerBound) {
  const caption = `${lowerBound ? "at least " : ""}${exactCount(tally[0])} of ${exactCount(tally[1])}`;
  return card(label, percentText(tally), delta(base, tally), tallyMeter(tally), caption, link);
}

function facts(pairs) {
  const known = pairs.filter(([, value]) => value != null && value !== "" && value !== false);
  if (known.length === 0) return null;
  return el(
    "dl.facts",
    known.map(([name, value]) => el("div", el("dt", name), el("dd", value))),
  );
}

function searchBox(label, value, changed) {
  const oninput = (event) => {
    remember({ q: event.target.value });
    changed(event.target.value);
  };
  return el("input.control", { type: "search", placeholder: `${label}  ( / )`, "aria-label": label, value, oninput });
}

function toggleButton(label, pressed, changed) {
  const onclick = () => {
    button.setAttribute("aria-pressed", (pressed = !pressed));
    changed(pressed);
  };
  const button = el("button.control", { "aria-pressed": pressed, onclick }, label);
  return button;
}

/** A button that does what a key does, and shows that key. */
function keyButton(keys, key, label) {
  const attributes = { onclick: keys[key], disabled: keys[key] ? null : "", "aria-keyshortcuts": key };
  return el("button.control", attributes, `${label} `, el("kbd", key));
}

/** Buttons that pick one of the items' statuses, or none. */
function statusFilters(items, chosen, changed) {
  const groups = groupBy(items, statusOf);
  const filters = STATUS_ORDER.filter((name) => groups.has(name)).map((name) => {
    const onclick = () => {
      chosen = chosen === name ? null : name;
      filters.forEach((filter) => filter.setAttribute("aria-pressed", filter.value === chosen));
      changed(chosen);
    };
    const [tone, mark] = STATUSES[name];
    const attributes = { value: name, "aria-pressed": name === chosen, onclick };
    const count = el("span.count", exactCount(groups.get(name).length));
    return el("button.control", attributes, el(`span.toned.${tone}`, `${mark} `), name, count);
  });
  return filters;
}

/** A part that opens on a click, and is not built until then. */
function folded(style, summary, build, isOpen) {
  const body = el("div.stack");
  const ontoggle = () => body.hasChildNodes() || fill(body, build());
  return el(`details.${style}`, { ontoggle, open: isOpen ? "" : null }, el("summary", summary), body);
}

/** Puts the focus on the first control in the element, or else on the element. */
function focusIn(element) {
  const control = element.querySelector("a:not([tabindex]), button, summary");
  if (!control) element.tabIndex = -1;
  (control ?? element).focus();
}

/**
 * Shows `items` in `parent` a page at a time. Returns the button that adds a page.
 * Its `reach(index)` gives that item's element, and adds what comes before it.
 */
function paged(parent, items, build, { first = PAGE_ROWS, onScroll = false } = {}) {
  const built = [];
  const add = (count) => {
    const hadFocus = document.activeElement === more;
    const added = items.slice(built.length, built.length + count).map((item) => build(item));
    for (const element of added) built.push(parent.appendChild(element));
    more.hidden = built.length === items.length;
    fill(more, !more.hidden && `Show more (${exactCount(items.length - built.length)} left)`);
    // The button has moved far down or is gone, so the keyboard goes on from what is new.
    if (hadFocus && added.length > 0) focusIn(added[0]);
  };
  const more = el("button.bare.more", { onclick: () => add(PAGE_ROWS) });
  more.reach = (index) => {
    if (index >= built.length) add(index - built.length + PAGE_ROWS);
    return built[index];
  };
  // Watched anew for each page, since a fast scroll can keep the button near the screen throughout.
  const addWhenNear = () => {
    if (more.hidden) return;
    whenNear(more, () => {
      add(PAGE_ROWS);
      addWhenNear();
    });
  };
  parent.replaceChildren();
  add(first);
  if (onScroll) addWhenNear();
  return more;
}

function chips(items, build, first = 40) {
  const list = el("ul.chips");
  return [list, paged(list, items, (item) => el("li", build(item)), { first })];
}

/** A file's name as a link, if the report has the file. It leads to `suite` if that has the file. */
function fileLink(path, line, text = path, suite = currentRoute().suite) {
  const file = filesByPath.get(path);
  if (!file && !failingSources.has(path)) return text;
  if (file && !file.totals[suite.index]) suite = report.suites.find(({ index }) => file.totals[index]);
  return el("a", { href: fileHref(path, line, suite) }, text);
}

function lineLinks(path, ranges, suite) {
  const text = ([first, last]) => (first === last ? `${first}` : `${first}–${last}`);
  return chips(spansOf(ranges), (span) => fileLink(path, span[0], text(span), suite));
}

/** For the label of a figure that the stream has only for `all`, while another suite is shown. */
const inAllSuites = () => (currentRoute().suite === allSuite ? "" : " in all suites");
