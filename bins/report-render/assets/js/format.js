// Numbers as text.

const grouped = new Intl.NumberFormat("en-US");
const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });
const compareText = new Intl.Collator("en", { numeric: true }).compare;

/** A count that a double cannot hold arrives as a string. */
const exactCount = (count) => grouped.format(typeof count === "string" ? BigInt(count) : count);

function shortCount(count) {
  if (count < 10000) return String(count);
  return count < 1e15 ? compact.format(count) : Number(count).toExponential(0).replace("+", "");
}

const counted = (count, noun) => `${exactCount(count)} ${noun}${count === 1 ? "" : "s"}`;

/** The same text as `Tally::percent_text`, which rounds a tie to even and never to all or nothing. */
function percentText(tally) {
  const percent = percentOf(tally);
  if (percent === null) return "–";
  const bounded = tally[0] === 0 || missedOf(tally) === 0 ? percent : Math.min(Math.max(percent, 0.1), 99.9);
  return `${(bounded % 1 === 0.25 ? bounded - 0.01 : bounded).toFixed(1)}%`;
}

function toneOf(tally) {
  const percent = percentOf(tally);
  if (percent === null) return "plain";
  return percent >= report.goodPercent ? "good" : percent >= report.fairPercent ? "fair" : "poor";
}

function durationText(seconds) {
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 59.95) return `${seconds.toFixed(seconds < 10 ? 2 : 1)} s`;
  const whole = Math.round(seconds);
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  return `${Math.floor(whole / 3600)} h ${Math.floor((whole % 3600) / 60)} min`;
}

function dateText(seconds) {
  const date = new Date(seconds * 1000);
  return Number.isNaN(date.getTime()) ? null : date.toISOString().replace("T", " ").replace(/\..*/, " UTC");
}

/** Whether `text` holds every word of the query, in any letter case. */
function matcher(query) {
  const words = (query ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  return (text) => words.every((word) => text.toLowerCase().includes(word));
}

/** `Ring::push` for `void ns::Ring<int>::push<T>(T&&) const`, since a narrow list has no room for more. */
function briefName(name) {
  let [depth, outer] = [0, ""];
  const pieces = /\boperator(?: ?(?:\(\)|[^\w\s(]+)| [\w: *&]+)|\{lambda|\[abi:\w+\]|\(anonymous namespace\)::|->|[^]/g;
  for (const [piece] of name.matchAll(pieces)) {
    if ("<({".includes(piece) || piece === "{lambda") {
      if (depth++ === 0 && piece === "{lambda") outer += "lambda";
    } else if (">)}".includes(piece)) depth--;
    else if (depth === 0 && !/^(\[abi|\(anon)/.test(piece))
      outer += piece.length > 1 ? piece.replaceAll(" ", "\u00a0") : piece;
  }
  const qualified = outer
    .replace(/( (const|volatile|&&?))+(?=::|$)| \[clone.*/g, "")
    .trim()
    .split(" ")
    .at(-1);
  return (depth === 0 && qualified.split("::").slice(-2).join("::").replaceAll("\u00a0", " ").trim()) || name;
}
