//! Cobertura XML, as gcovr, coverage.py, Java's, .NET's and Windows tools write it.

use std::borrow::Cow;

use anyhow::{Context, Result, anyhow, bail, ensure};
use lib_common::records::{Function, Tally};
use quick_xml::errors::Error as XmlError;
use quick_xml::escape::{EscapeError, unescape};
use quick_xml::events::{BytesStart, Event};
use rustc_hash::FxHashSet;

use super::numbers::{branch_total, count, excerpt, integer, line_number};
use super::{CUT_OFF, on_line_zero, totals_only};
use crate::report::{Branch, Report, ReportFile};

const MAX_DEPTH: usize = 100;

pub fn is_report(head: &[u8]) -> bool {
    [&b"<coverage"[..], b"<!DOCTYPE coverage"].iter().any(|mark| memchr::memmem::find(head, mark).is_some())
}

pub fn read(text: &str) -> Result<Report> {
    let mut xml = quick_xml::Reader::from_str(text);
    let mut reader = Reader::default();
    loop {
        let step = match xml.read_event() {
            Ok(Event::Eof) => return reader.finish(),
            Ok(event) => reader.take(event),
            Err(XmlError::Syntax(_)) if xml.buffer_position() >= text.len() as u64 => bail!(CUT_OFF),
            Err(error) => Err(error.into()),
        };
        step.map_err(|error| {
            let read = &text.as_bytes()[..text.len().min(xml.buffer_position() as usize)];
            anyhow!("line {} is not valid Cobertura: {error}", memchr::memchr_iter(b'\n', read).count() + 1)
        })?;
    }
}

/// Knows XML's own five entities and character numbers. Those that a document declares are never expanded.
fn unescaped(text: &str) -> Result<Cow<'_, str>> {
    unescape(text).map_err(|error| match error {
        EscapeError::UnrecognizedEntity(_, name) => {
            anyhow!("the entity `&{};` is not expanded; replace it with its text", excerpt(name.as_bytes()))
        }
        other => other.into(),
    })
}

/// The values of the attributes called `names`, still escaped.
fn attributes<'a, const N: usize>(tag: &'a BytesStart, names: [&str; N]) -> Result<[Option<Cow<'a, str>>; N]> {
    let mut values = [const { None }; N];
    for attribute in tag.attributes().with_checks(false) {
        let attribute = attribute?;
        if let Some(at) = names.iter().position(|name| *name == attribute.key.0) {
            values[at] = Some(attribute.value);
        }
    }
    Ok(values)
}

#[derive(Default)]
struct Reader {
    report: Report,
    depth: usize,
    has_root: bool,
    /// Some element says that lines were measured.
    claims_lines: bool,
    on_line_zero: u64,
    source: Option<String>,
    /// The open classes, the innermost last.
    classes: Vec<Class>,
}

#[derive(Default)]
struct Class {
    path: String,
    lines: Vec<Line>,
    /// Mostly repeats of `lines`.
    method_lines: Vec<Line>,
    method: Option<Method>,
    methods: Vec<Method>,
}

struct Method {
    name: String,
    hits: Option<i128>,
    /// Its part of `Class::method_lines`.
    lines: std::ops::Range<usize>,
}

struct Line {
    number: u32,
    hits: i128,
    /// Found and hit.
    branches: Option<(u32, u32)>,
    /// Where the one branch that was not taken leads, as coverage.py tells: a line, or 0 for the exit.
    missed_target: Option<u32>,
}

impl Reader {
    fn take(&mut self, event: Event) -> Result<()> {
        match (event, &mut self.source) {
            (Event::Start(tag), _) => self.open(&tag)?,
            (Event::Empty(tag), _) => self.open(&tag).map(|()| self.close(tag.name().0))?,
            (Event::End(tag), _) => self.close(tag.name().0),
            (Event::Text(text), Some(source)) => source.push_str(&text),
            (Event::CData(text), Some(source)) => source.push_str(&text),
            (Event::GeneralRef(name), Some(source)) => source.push_str(&unescaped(&format!("&{};", &*name))?),
            _ => {}
        }
        Ok(())
    }

    fn open(&mut self, tag: &BytesStart) -> Result<()> {
        self.depth += 1;
        ensure!(self.depth <= MAX_DEPTH, "elements are nested deeper than the limit of {MAX_DEPTH}");
        match (tag.name().0, self.classes.last_mut()) {
            ("line", Some(class)) => {
                let line = line(tag)?;
                if line.number == 0 {
                    self.on_line_zero += 1;
                } else {
                    if class.method.is_some() { &mut class.method_lines } else { &mut class.lines }.push(line);
                }
            }
            ("coverage", _) if self.depth == 1 => {
                let [found, hit, rate] = attributes(tag, ["lines-valid", "lines-covered", "line-rate"])?;
                let [found, hit] = [found, hit].map(|text| u64::try_from(integer(text?.as_bytes())?).ok());
                // gcovr and coverage.py give a rate of 1 to a report of nothing.
                self.claims_lines |= found.map_or_else(|| is_positive(rate), |found| found > 0);
                self.report.stated_lines = found.zip(hit).map(|(found, hit)| Tally { found, hit });
                self.has_root = true;
            }
            (other, _) if self.depth == 1 => bail!("its root element is <{other}>, not <coverage>"),
            ("project", _) if self.depth == 2 => bail!("this is a Clover report; write Cobertura or LCOV instead"),
            ("source", _) => self.source = Some(String::new()),
            ("class", _) => {
                let [path] = attributes(tag, ["filename"])?;
                let path = unescaped(path.as_deref().unwrap_or_default())?.trim().to_owned();
                ensure!(!path.is_empty(), "a <class> has no `filename`");
                self.classes.push(Class { path, ..Class::default() });
            }
            ("method", Some(class)) => {
                let [name, signature, hits] = attributes(tag, ["name", "signature", "hits"])?;
                let [name, signature] = [&name, &signature].map(|text| unescaped(text.as_deref().unwrap_or_default()));
                let hits = hits.map(|hits| count(hits.as_bytes())).transpose()?;
                let start = class.method_lines.len();
                class.method = Some(Method { name: [name?, signature?].concat(), hits, lines: start..start });
            }
            ("line", None) => bail!("a <line> is outside any <class>"),
            _ => {}
        }
        Ok(())
    }

    fn close(&mut self, name: &str) {
        self.depth = self.depth.saturating_sub(1);
        match name {
            "source" => {
                let folder = self.source.take().map(|folder| folder.trim().to_owned());
                self.report.source_roots.extend(folder.filter(|folder| !folder.is_empty()));
            }
            "class" => self.report.files.extend(self.classes.pop().map(Class::finish)),
            "method" => {
                if let Some(class) = self.classes.last_mut()
                    && let Some(mut method) = class.method.take()
                {
                    method.lines.end = class.method_lines.len();
                    class.methods.push(method);
                }
            }
            _ => {}
        }
    }

    fn finish(mut self) -> Result<Report> {
        ensure!(self.depth == 0 && self.has_root, CUT_OFF);
        if self.claims_lines && self.report.files.iter().all(|file| file.lines.is_empty()) {
            return Err(totals_only("write it with its <line> elements"));
        }
        self.report.findings.extend(on_line_zero(self.on_line_zero));
        Ok(self.report)
    }
}

fn is_positive(number: Option<Cow<str>>) -> bool {
    number.and_then(|number| integer(number.as_bytes())).is_some_and(|number| number > 0)
}

fn line(tag: &BytesStart) -> Result<Line> {
    let [number, hits, conditions, missing] =
        attributes(tag, ["number", "hits", "condition-coverage", "missing-branches"])?;
    let branches = conditions.as_deref().map(branch_tally).transpose()?.flatten();
    Ok(Line {
        number: line_number(number.context("a <line> has no `number`")?.as_bytes())?,
        hits: count(hits.context("a <line> has no `hits`")?.as_bytes())?,
        branches,
        missed_target: missing.and_then(|target| line_number(target.replace("exit", "0").as_bytes()).ok()),
    })
}

/// The found and the hit of `50% (1/2)`. A bare percentage says nothing of how many there are.
fn branch_tally(text: &str) -> Result<Option<(u32, u32)>> {
    let Some((_, fraction)) = text.split_once('(') else { return Ok(None) };
    let parts = fraction.trim_end().strip_suffix(')').and_then(|fraction| fraction.split_once('/'));
    let (hit, found) =
        parts.with_context(|| format!("`{}` is not in the form `50% (1/2)`", excerpt(text.as_bytes())))?;
    let (hit, found) = (branch_total(count(hit.as_bytes())?)?, branch_total(count(found.as_bytes())?)?);
    Ok((found > 0).then_some((found, hit.min(found))))
}

impl Class {
    fn finish(mut self) -> ReportFile {
        let mut file = ReportFile::new(self.path);
        for method in self.methods {
            let lines = &self.method_lines[method.lines];
            let first = lines.iter().min_by_key(|line| (line.number, line.hits <= 0));
            let busiest = lines.iter().map(|line| line.hits).max();
            // The format has no count of calls, and the first line comes closest.
            let Some(hits) = method.hits.or(first.map(|line| line.hits).filter(|hits| *hits > 0)).or(busiest) else {
                continue;
            };
            let line = first.map_or(0, |line| line.number);
            let end_line = lines.iter().map(|line| line.number).max().filter(|end| *end > line);
            let count = file.count(line, hits);
            file.functions.push(Function { name: method.name, line, end_line, count });
        }
        if !self.method_lines.is_empty() {
            let listed: FxHashSet<u32> = self.lines.iter().map(|line| line.number).collect();
            self.lines.extend(self.method_lines.into_iter().filter(|line| !listed.contains(&line.number)));
        }
        self.lines.sort_by_key(|line| line.number);
        for (at, line) in self.lines.iter().enumerate() {
            let count = file.count(line.number, line.hits);
            file.lines.push((line.number, count));
            match (line.branches, line.missed_target) {
                // One of a Python line's two ways leads to the next statement, and that one comes first.
                (Some((2, 1)), Some(target)) => {
                    let missed_first = self.lines.get(at + 1).is_some_and(|next| next.number == target);
                    let ways = [!missed_first, missed_first].map(|ran| Branch { count: ran.into(), throw: false });
                    file.branches.push((line.number, ways.to_vec()));
                }
                (Some((found, hit)), _) => file.anonymous_branches.push((line.number, found, hit)),
                (None, _) => {}
            }
        }
        file
    }
}
