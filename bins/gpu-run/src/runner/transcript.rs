//! Reads what `ctest -V` prints while it runs, which is the only place where it tells each verdict
//! as it comes. Every line of a test has the test's number in front, so a test cannot forge one.

use std::sync::LazyLock;

use anyhow::Result;
use lib_common::records::TestStatus;
use lib_common::text::from_bytes;
use regex::bytes::Regex;

static START: LazyLock<Regex> = LazyLock::new(|| pattern(r"^ +Start +(\d+): (.*)$"));
static VERDICT_HEAD: LazyLock<Regex> = LazyLock::new(|| pattern(r"^ *(?:\d+/\d+)? +Test +#(\d+): "));
static VERDICT_TAIL: LazyLock<Regex> = LazyLock::new(|| pattern(r" *\d+\.\d\d sec$"));
/// ctest pads the name with dots. Some signals are named before the stars, others after.
static VERDICT_WORDS: LazyLock<Regex> = LazyLock::new(|| pattern(r"\.(?:   |([^.*]*)\*\*\*)([A-Z].*)$"));

/// A test that never ends a line must not fill the memory.
const MAX_LINE_BYTES: usize = 1 << 20;

fn pattern(source: &str) -> Regex {
    Regex::new(&format!("(?s-u){source}")).expect("the pattern is valid")
}

#[derive(Debug, PartialEq)]
pub enum Event<'a> {
    /// With the first line of its name.
    Start { number: usize, name: &'a [u8] },
    /// A line, or part of a long one, with its newline if it ends here.
    Output { number: usize, text: &'a [u8] },
    /// With what ctest says beyond the status.
    Verdict { number: usize, status: TestStatus, reason: Option<String> },
    /// A line of ctest's own.
    Remark(&'a [u8]),
}

#[derive(Default)]
pub struct Transcript {
    partial: Vec<u8>,
    /// The test whose long line is being passed on in pieces.
    continued: Option<usize>,
    /// A verdict whose name or reason runs over several lines.
    verdict: Option<(usize, Vec<u8>)>,
}

impl Transcript {
    /// `name_of` gives the name of the test with a number.
    pub fn feed<'n>(
        &mut self,
        bytes: &[u8],
        name_of: impl Fn(usize) -> &'n str,
        mut emit: impl FnMut(Event) -> Result<()>,
    ) -> Result<()> {
        let mut line = std::mem::take(&mut self.partial);
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            line.extend_from_slice(piece);
            let is_whole = piece.ends_with(b"\n");
            if is_whole || line.len() > MAX_LINE_BYTES {
                let output = self.continued.map(|number| (number, &line[..])).or_else(|| numbered(&line));
                match output {
                    Some((number, text)) if self.verdict.is_none() => {
                        self.continued = (!is_whole).then_some(number);
                        emit(Event::Output { number, text })?;
                    }
                    _ => {
                        self.own_line(line.strip_suffix(b"\n").unwrap_or(&line), &name_of).map_or(Ok(()), &mut emit)?
                    }
                }
                line.clear();
            }
        }
        self.partial = line;
        Ok(())
    }

    fn own_line<'l, 'n>(&mut self, line: &'l [u8], name_of: impl Fn(usize) -> &'n str) -> Option<Event<'l>> {
        if let Some((_, text)) = &mut self.verdict {
            text.push(b'\n');
            text.extend_from_slice(line);
        } else if let Some((number, rest)) =
            VERDICT_HEAD.captures(line).and_then(|found| Some((integer(&found[1])?, &line[found[0].len()..])))
        {
            self.verdict = Some((number, rest.to_owned()));
        } else {
            let start = START.captures(line).and_then(|found| Some((integer(&found[1])?, found.get(2)?.as_bytes())));
            return Some(start.map_or(Event::Remark(line), |(number, name)| Event::Start { number, name }));
        }
        let (number, text) = self.verdict.as_ref()?;
        // A name may hold anything, so the verdict is looked for after it.
        let name = name_of(*number).as_bytes();
        let after_name = text.strip_prefix(name).unwrap_or(if name.starts_with(text) { &[] } else { text });
        let words = &after_name[..VERDICT_TAIL.find(after_name)?.start()];
        let words = match VERDICT_WORDS.captures(words) {
            Some(found) => [&found[2], found.get(1).map_or(&[][..], |signal| signal.as_bytes())].concat(),
            None => words.to_owned(),
        };
        let (status, reason) = judge(&from_bytes(&words));
        self.verdict.take().map(|(number, _)| Event::Verdict { number, status, reason })
    }
}

/// From `12: text`.
fn numbered(line: &[u8]) -> Option<(usize, &[u8])> {
    let (digits, rest) = line.split_at(line.iter().take_while(|byte| byte.is_ascii_digit()).count());
    Some((integer(digits)?, rest.strip_prefix(b": ")?))
}

fn integer(digits: &[u8]) -> Option<usize> {
    str::from_utf8(digits).ok()?.parse().ok()
}

/// Words that are not known are a failure.
fn judge(words: &str) -> (TestStatus, Option<String>) {
    let statuses = [
        ("Passed", TestStatus::Passed),
        ("Failed", TestStatus::Failed),
        ("Timeout", TestStatus::Timeout),
        ("Exception:", TestStatus::Crashed),
        ("Skipped", TestStatus::Skipped),
        ("Not Run (Disabled)", TestStatus::Disabled),
        ("Not Run", TestStatus::NotRun),
    ];
    let known = statuses.iter().find_map(|(word, status)| Some((*status, words.strip_prefix(word)?)));
    let (status, reason) = known.unwrap_or((TestStatus::Failed, words));
    let reason = reason.trim().replace("\n]", "]").replace('\n', ", ");
    (status, Some(reason).filter(|reason| !reason.is_empty()))
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAMES: [&str; 4] = ["", "a", "b ...   Passed    0.01 sec\nc", "d"];
    const TEXT: &str = "test 1\n      Start  1: a\n1: 2/3 Test #3: d ....   Passed    0.00 sec\n\
        \x201/10 Test  #1: a ......***Failed  Required regular expression not found. Regex=[x\n1: y\n]  0.00 sec\n\
        \x202/10 Test  #2: b ...   Passed    0.01 sec\nc ...***Exception: SegFault1234.50 sec\n\
        \x20     Test  #3: d ......***Not Run (Disabled)   0.00 sec\n\
        \x203/10 Test  #3: d ......Subprocess aborted***Exception:   0.00 sec\n\
        \x204/10 Test  #3: d ......new words   0.00 sec\n";

    fn events(pieces: &[&[u8]]) -> Vec<String> {
        let (mut transcript, mut events) = (Transcript::default(), Vec::new());
        for piece in pieces {
            let keep = |event: Event| {
                events.push(format!("{event:?}"));
                Ok(())
            };
            transcript.feed(piece, |number| NAMES[number], keep).unwrap();
        }
        events
    }

    #[test]
    fn no_name_or_output_passes_for_a_verdict_however_the_text_is_cut() {
        let verdict =
            |number, status, reason: Option<&str>| Event::Verdict { number, status, reason: reason.map(Into::into) };
        let expected = [
            Event::Remark(b"test 1"),
            Event::Start { number: 1, name: b"a" },
            Event::Output { number: 1, text: b"2/3 Test #3: d ....   Passed    0.00 sec\n" },
            verdict(1, TestStatus::Failed, Some("Required regular expression not found. Regex=[x, 1: y]")),
            verdict(2, TestStatus::Crashed, Some("SegFault")),
            verdict(3, TestStatus::Disabled, None),
            verdict(3, TestStatus::Crashed, Some("Subprocess aborted")),
            verdict(3, TestStatus::Failed, Some("......new words")),
        ]
        .map(|event| format!("{event:?}"));
        for cut in 0..TEXT.len() {
            let (first, second) = TEXT.as_bytes().split_at(cut);
            assert_eq!(events(&[first, second]), expected);
        }
    }
}
