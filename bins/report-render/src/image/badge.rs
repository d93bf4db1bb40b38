//! The badge: line coverage, or the tests' results where there is no coverage.

use tiny_skia::{PathSegment, Point};

use super::font::Face;
use crate::model::{Outcome, Report, Suite};
use crate::tone::Tone;

const PADDING: f32 = 7.0;
const BASELINE: f32 = 14.0;

/// It holds figures and our own words only, so there is nothing to escape.
pub fn badge(report: &Report, suite: Option<&Suite>) -> String {
    let (label, value, tone) = content(report, suite);
    // Dark enough for white text.
    let colour = match tone {
        Tone::Good => "#1f883d",
        Tone::Fair => "#9a6700",
        Tone::Poor => "#cf222e",
        Tone::Plain => "#6e7781",
    };
    let (regular, bold) = (Face::regular(11.0), Face::bold(11.0));
    let split = (regular.width(label) + 2.0 * PADDING).round();
    let width = split + (bold.width(&value) + 2.0 * PADDING).round();
    let letters = path_data(regular, label, PADDING) + &path_data(bold, &value, split + PADDING);
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="20" viewBox="0 0 {width} 20" role="img" aria-label="{label}: {value}">
<title>{label}: {value}</title>
<clipPath id="corners"><rect width="{width}" height="20" rx="4"/></clipPath>
<g clip-path="url(#corners)"><rect width="{width}" height="20" fill="{colour}"/><rect width="{split}" height="20" fill="#3d444d"/></g>
<path fill="#fff" d="{letters}"/>
</svg>
"##
    )
}

/// Only a whole run that passed can be green.
fn content(report: &Report, suite: Option<&Suite>) -> (&'static str, String, Tone) {
    let (outcome, counts) = (report.verdict.outcome, report.test_counts());
    let word = outcome.word().to_lowercase();
    let (label, value, tone) = match suite.map(|suite| suite.totals.lines).filter(|lines| lines.found > 0) {
        Some(lines) => ("coverage", lines.percent_text(), Tone::of_tally(lines)),
        None if counts.total == 0 => return ("tests", word, Tone::of_outcome(outcome)),
        None if counts.failed > 0 && outcome == Outcome::Failed => return ("tests", counts.text(), Tone::Poor),
        None => ("tests", counts.text(), Tone::Good),
    };
    match outcome {
        Outcome::Passed if report.is_partial() || report.part_of_run().is_some() => {
            (label, format!("{value} (partial)"), Tone::Plain)
        }
        Outcome::Passed => (label, value, tone),
        _ => (label, format!("{value} ({word})"), Tone::of_outcome(outcome)),
    }
}

fn path_data(face: Face, text: &str, left: f32) -> String {
    let command = |letter: char, points: &[Point]| {
        format!("{letter}{}", Vec::from_iter(points.iter().map(|it| format!("{:.2} {:.2}", it.x, it.y))).join(" "))
    };
    let segment = |segment| match segment {
        PathSegment::MoveTo(to) => command('M', &[to]),
        PathSegment::LineTo(to) => command('L', &[to]),
        PathSegment::QuadTo(control, to) => command('Q', &[control, to]),
        PathSegment::CubicTo(first, second, to) => command('C', &[first, second, to]),
        PathSegment::Close => command('Z', &[]),
    };
    face.outline(text, left, BASELINE).map_or_else(String::new, |path| path.segments().map(segment).collect())
}
