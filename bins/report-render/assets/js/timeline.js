// Which GPU ran what, and when: one chart for each run, all on one scale.

const MAX_ZOOM = 1024;
/** Times are rounded, so one test may seem to start just before the last has ended. */
const OVERLAP_SECONDS = 0.005;
/** Passed tests that are too short to tell apart share a bar of this many pixels. */
const BUNDLE_PIXELS = 8;

function attemptsOf(test) {
  const earlier = (test.earlierAttempts ?? []).map((attempt) => ({ ...attempt, test }));
  const last = { test, status: statusOf(test), started: test.started, seconds: test.seconds, gpus: test.gpus };
  return [...earlier, last].filter((attempt) => attempt.started != null);
}

/** Each run's lanes, with times counted from its first test. The CPU is the lane `Infinity`. */
function layOutRuns(attempts) {
  return [...groupBy(attempts, (attempt) => attempt.test.run)].map(([run, own]) => {
    const bars = own.flatMap(({ test, status, started, seconds, gpus }) => {
      const start = started - own[0].started;
      return (gpus?.length ? gpus : [Infinity]).map((gpu) => ({ test, status, start, end: start + seconds, gpu }));
    });
    const lanes = [...groupBy(bars, (bar) => bar.gpu)].sort(([a], [b]) => a - b).map(layOutLane);
    return { run: report.runs[run], lanes, length: bars.reduce((last, bar) => Math.max(last, bar.end), 0.001) };
  });
}

/** Tests that share a GPU at one time go on rows of their own. */
function layOutLane([gpu, bars]) {
  const rows = [];
  let [busy, busyUntil] = [0, 0];
  for (const bar of bars) {
    busy += Math.max(bar.end - Math.max(bar.start, busyUntil), 0);
    busyUntil = Math.max(busyUntil, bar.end);
    const free = rows.find((row) => row.at(-1).end <= bar.start + OVERLAP_SECONDS);
    if (free) free.push(bar);
    else rows.push([bar]);
  }
  return { name: gpu === Infinity ? "CPU" : `GPU ${gpu}`, rows, busy };
}

function bundled(row, seconds) {
  const bundles = [];
  for (const bar of row) {
    const last = bundles.at(-1);
    const fits = last?.status === "passed" && bar.status === "passed" && bar.end - last.start < seconds;
    if (fits) Object.assign(last, { end: bar.end, count: last.count + 1 });
    else bundles.push({ ...bar, count: 1 });
  }
  return bundles;
}

function timelineView({ suite }) {
  const attempts = testsOf(suite).flatMap(attemptsOf);
  if (attempts.length === 0) return el("p.panel.empty", `No test of the suite ${suite.name} has a start time.`);
  const runs = layOutRuns(attempts.sort((a, b) => a.started - b.started));
  const scale = runs.reduce((longest, run) => Math.max(longest, run.length), 0);
  const charts = el("div.stack", { id: "timeline" });
  let zoom = 1;

  /** `middle` is the share of the time axis to keep in the middle; by default, what is there now. */
  function zoomBy(factor, middle) {
    const middles = [...charts.querySelectorAll(".chart")].map(
      (it) => (it.scrollLeft + it.clientWidth / 2) / it.scrollWidth,
    );
    zoom = Math.min(Math.max(zoom * factor, 1), MAX_ZOOM);
    fill(
      charts,
      runs.map((run) => runChart(run, { scale, zoom, zoomBy })),
    );
    if (!charts.isConnected) return;
    charts.querySelectorAll(".chart").forEach((chart, index) => {
      chart.scrollLeft = (middle ?? middles[index]) * chart.scrollWidth - chart.clientWidth / 2;
    });
  }

  zoomBy(1);
  const zoomButton = (label, factor) => el("button.control", { onclick: () => zoomBy(factor) }, label);
  const hint = el("span.muted.end", "Open a bar for the test's log.");
  return [
    el("h1.unseen", "Timeline"),
    el("div.toolbar", zoomButton("Zoom in", 2), zoomButton("Zoom out", 0.5), hint),
    charts,
  ];
}

function runChart({ run, lanes, length }, view) {
  const width = `--zoom:${view.zoom}`;
  const lane = ({ name, rows, busy }) => {
    const bundleSeconds = (BUNDLE_PIXELS * view.scale) / view.zoom / Math.min(innerWidth, 1400);
    const bars = rows.flatMap((row, index) => bundled(row, bundleSeconds).map((bar) => timelineBar(bar, index, view)));
    bars[0].tabIndex = 0;
    const label = el("div.label", el("b", name), aside(`${Math.round((busy * 100) / length)}% busy`));
    const track = el("div.track", { style: `--rows:${rows.length}` }, bars);
    return el("div.lane", label, arrowKeys(track, ".bar", "ArrowLeft", "ArrowRight"));
  };
  const axis = el("div.lane", el("div.label"), el("div.track.axis", { "aria-hidden": true }, ticks(view)));
  const details = [run.family, run.shard && `shard ${run.shard}`, durationText(length)].filter(Boolean).join(" · ");
  return panel([run.hostname || "Run", aside(details)], el("div.chart", { style: width }, axis, lanes.map(lane)));
}

function timelineBar({ test, status, start, end, count }, row, { scale, zoom, zoomBy }) {
  const [tone, mark] = STATUSES[status];
  const share = (end - start) / scale;
  const place = { tabindex: -1, style: `--row:${row};left:${(start * 100) / scale}%;width:${share * 100}%` };
  if (count > 1) {
    const onclick = () => zoomBy(8, start / scale);
    return el("button.bare.bar.good", { ...place, title: `${count} passed tests; open to zoom in`, onclick });
  }
  const title = `${test.name}: ${status}, ${durationText(end - start)}`;
  const hasRoom = share * zoom > 0.015;
  return el(
    `a.bar.${tone}`,
    { ...place, title, href: testHref(test) },
    hasRoom && [status !== "passed" && `${mark} `, test.name],
  );
}

function ticks({ scale, zoom }) {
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
