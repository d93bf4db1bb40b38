// Which GPU ran what, and when: one chart for each run, all on one scale.

const MAX_ZOOM = 256;
/** Times are rounded, so one test may seem to start just before the last has ended. */
const OVERLAP_SECONDS = 0.005;

function attemptsOf(test) {
  const earlier = (test.earlierAttempts ?? []).map((attempt) => ({ ...attempt, test }));
  const last = { test, status: statusOf(test), started: test.started, seconds: test.seconds, gpus: test.gpus };
  return [...earlier, last].filter((attempt) => attempt.started != null);
}

function timelineView({ suite }) {
  const attempts = testsOf(suite)
    .flatMap(attemptsOf)
    .sort((a, b) => a.started - b.started);
  if (attempts.length === 0) return el("p.panel.empty", `No test of the suite ${suite.name} has a start time.`);
  const runs = [...groupBy(attempts, (attempt) => attempt.test.run)].map(([run, bars]) => {
    const start = bars[0].started;
    const length = bars.reduce((longest, bar) => Math.max(longest, bar.started - start + bar.seconds), 0.001);
    return { run: report.runs[run], bars, start, length };
  });
  const scale = runs.reduce((longest, run) => Math.max(longest, run.length), 0);
  const charts = el(
    "div.stack",
    { id: "timeline" },
    runs.map((run) => runChart(run, scale)),
  );

  let zoom = 1;
  const zoomBy = (factor) => {
    zoom = Math.min(Math.max(zoom * factor, 1), MAX_ZOOM);
    charts.style.setProperty("--zoom", zoom);
    for (const axis of charts.querySelectorAll(".axis")) fill(axis, ticks(scale, zoom));
  };
  zoomBy(1);
  const zoomButton = (label, factor) => el("button.control", { onclick: () => zoomBy(factor) }, label);
  const hint = el("span.muted.end", "Each bar is one attempt. Open one for its log.");
  return [
    el("h1.unseen", "Timeline"),
    el("div.toolbar", zoomButton("Zoom in", 2), zoomButton("Zoom out", 0.5), hint),
    charts,
  ];
}

function ticks(scale, zoom) {
  const rough = scale / zoom / (innerWidth < 760 ? 3 : 8);
  const steps = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600];
  const step = steps.find((seconds) => seconds >= rough) ?? Math.ceil(rough / 3600) * 3600;
  const label = (seconds) =>
    seconds === 0
      ? "0"
      : durationText(seconds)
          .replace(/\.0+ s/, " s")
          .replace(/ 0 \w+$/, "");
  const tick = (_, index) => el("span.tick", { style: `left:${(index * step * 100) / scale}%` }, label(index * step));
  return Array.from({ length: Math.ceil(scale / step) }, tick);
}

function runChart({ run, bars, start, length }, scale) {
  const placed = bars.flatMap((bar) => (bar.gpus?.length ? bar.gpus : [Infinity]).map((gpu) => ({ ...bar, gpu })));
  const lanes = [...groupBy(placed, (bar) => bar.gpu)].sort(([a], [b]) => a - b);
  const title = [
    run?.hostname || "Run",
    aside([run?.family, run?.shard && `shard ${run.shard}`, durationText(length)].filter(Boolean).join(" · ")),
  ];
  const axis = el("div.lane", el("div.label"), el("div.track.axis", { "aria-hidden": true }));
  return panel(
    title,
    el(
      "div.chart",
      axis,
      lanes.map(([gpu, held]) => lane(gpu, held, start, length, scale)),
    ),
  );
}

/** Tests that share a GPU at one time go on rows of their own. */
function lane(gpu, bars, start, length, scale) {
  const rowEnds = [];
  let [busy, busyUntil] = [0, start];
  const elements = bars.map(({ test, status, started, seconds }, index) => {
    const end = started + seconds;
    busy += Math.max(end - Math.max(started, busyUntil), 0);
    busyUntil = Math.max(busyUntil, end);
    const free = rowEnds.findIndex((rowEnd) => rowEnd <= started + OVERLAP_SECONDS);
    const row = free < 0 ? rowEnds.length : free;
    rowEnds[row] = end;
    const [tone, mark] = STATUSES[status];
    const attributes = {
      href: testHref(test),
      title: `${test.name}: ${status}, ${durationText(seconds)}`,
      tabindex: index === 0 ? 0 : -1,
      style: `--row:${row};left:${((started - start) * 100) / scale}%;width:${(seconds * 100) / scale}%`,
    };
    return el(`a.bar.${tone}`, attributes, status === "passed" ? test.name : `${mark} ${test.name}`);
  });
  const label = el(
    "div.label",
    el("b", gpu === Infinity ? "CPU" : `GPU ${gpu}`),
    aside(`${Math.round((busy * 100) / length)}% busy`),
  );
  const track = el("div.track", { style: `--rows:${rowEnds.length}` }, elements);
  return el("div.lane", label, arrowKeys(track, ".bar", "ArrowLeft", "ArrowRight"));
}
