//! Splits a stream into records, and notices one that is empty, damaged or cut off.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::io::{BufRead, BufReader, Read};

use anyhow::{Context, Result, anyhow, bail};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::codes::{self, Code};
use crate::records::{Begin, End, FORMAT, Finding, Record};
use crate::{Status, secrets, text};

pub const MAX_RECORD_BYTES: u64 = 256 << 20;

/// One line of a stream, known to be a JSON object with a `type`.
#[derive(Clone, Debug)]
pub struct Entry {
    kind: String,
    json: String,
    line: u32,
}

impl Entry {
    pub fn kind(&self) -> &str {
        &self.kind
    }

    pub fn json(&self) -> &str {
        &self.json
    }

    pub fn line(&self) -> u32 {
        self.line
    }

    pub fn parse<R: Record>(&self) -> Result<R> {
        let mut record: R = serde_json::from_str(&self.json)
            .map_err(|error| anyhow!("bad `{}` record: {}", self.kind, cause(&error)))?;
        record.upgrade(&self.json);
        Ok(record)
    }

    /// Sets some fields and keeps the others, including those that this release does not know.
    pub(crate) fn set_fields<const N: usize>(&mut self, changes: [(&str, Value); N]) {
        let mut fields: Map<String, Value> = serde_json::from_str(&self.json).unwrap_or_default();
        fields.extend(changes.map(|(name, value)| (name.to_owned(), value)));
        self.json = Value::Object(fields).to_string();
    }

    /// The record, if it is of type `R`.
    pub fn get<R: Record>(&self) -> Result<Option<R>> {
        (self.kind == R::TYPE).then(|| self.parse()).transpose()
    }
}

/// serde_json's "line 1" would contradict the line of the stream that is named beside it.
fn cause(error: &serde_json::Error) -> String {
    error.to_string().replace(" at line 1 column ", " at column ")
}

#[derive(Debug)]
pub(crate) struct Fault {
    pub finding: Finding,
    /// An earlier stage has put the same finding in the stream.
    pub reported_upstream: bool,
}

impl Fault {
    fn new(code: Code, name: &str, message: String) -> Self {
        Self { finding: code.finding(message).in_file(name), reported_upstream: false }
    }

    pub fn bad_line(name: &str, line: u32, message: &str) -> Self {
        let mut fault = Self::new(codes::BAD_RECORD, name, message.to_owned());
        fault.finding.line = Some(line);
        fault
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.finding.place().unwrap_or_default(), self.finding.message)
    }
}

pub(crate) struct Ending {
    pub status: Status,
    pub fault: Option<Fault>,
}

pub(crate) struct StreamReader<'a> {
    name: &'a str,
    input: BufReader<Box<dyn Read + 'a>>,
    line: u32,
    stopped: bool,
    has_content: bool,
    /// Per tool, the `begin` records that still wait for their `end`.
    open: BTreeMap<String, usize>,
    cut_off_findings: usize,
    status: Status,
}

impl<'a> StreamReader<'a> {
    pub fn new(name: &'a str, input: impl Read + 'a) -> Result<Self> {
        let input = text::decoded(input).with_context(|| format!("cannot read {name}"))?;
        Ok(Self {
            name,
            input: BufReader::with_capacity(1 << 16, input),
            line: 0,
            stopped: false,
            has_content: false,
            open: BTreeMap::new(),
            cut_off_findings: 0,
            status: Status::OK,
        })
    }

    /// Whether the next record has yet to arrive, so that buffered output should go out first.
    pub fn may_block(&self) -> bool {
        memchr::memchr(b'\n', self.input.buffer().trim_ascii_start()).is_none()
    }

    /// The next record or damaged line. `Err` is a format that this release cannot read.
    pub fn next_entry(&mut self) -> Result<Option<Result<Entry, Fault>>> {
        let mut bytes = Vec::new();
        while !self.stopped {
            bytes.clear();
            self.line = self.line.saturating_add(1);
            let read = self.input.by_ref().take(MAX_RECORD_BYTES + 1).read_until(b'\n', &mut bytes);
            let problem = match read {
                Ok(0) => break,
                Ok(length) if length as u64 <= MAX_RECORD_BYTES => {
                    // `cat` leaves the byte order marks of later files in mid-stream.
                    let line = bytes.strip_prefix(text::BOM).unwrap_or(&bytes).trim_ascii();
                    if line.is_empty() {
                        continue;
                    }
                    self.has_content = true;
                    return self.admit(line, bytes.ends_with(b"\n")).map(Some);
                }
                Ok(_) => format!("the line passes the limit of {} MiB; is this a stream?", MAX_RECORD_BYTES >> 20),
                Err(error) => {
                    format!("the stream is cut off or damaged ({error}); fetch or write it again")
                }
            };
            (self.stopped, self.has_content) = (true, true);
            return Ok(Some(Err(Fault::bad_line(self.name, self.line, &problem))));
        }
        Ok(None)
    }

    fn admit(&mut self, line: &[u8], is_whole: bool) -> Result<Result<Entry, Fault>> {
        let entry = match split(line, self.line) {
            Ok(entry) => entry,
            Err(_) if !is_whole && line.starts_with(b"{") => {
                let message = "the stream is cut off in the middle of a record; run its producer again";
                return Ok(Err(Fault::bad_line(self.name, self.line, message)));
            }
            Err(cause) => {
                let message = format!(
                    "not a record ({cause}); each line must be one JSON object with a `type`, as `jq -c` writes"
                );
                return Ok(Err(Fault::bad_line(self.name, self.line, &message)));
            }
        };
        if let Ok(Some(begin)) = entry.get::<Begin>()
            && begin.format > FORMAT
        {
            bail!(
                "{}: written in stream format {} by {} {}, but this release reads up to format {FORMAT}; upgrade rocm-ci-tools",
                self.name,
                begin.format,
                begin.tool,
                begin.version
            );
        }
        Ok(match self.track(&entry) {
            Ok(()) => Ok(entry),
            Err(error) => Err(Fault::bad_line(self.name, self.line, &error.to_string())),
        })
    }

    fn track(&mut self, entry: &Entry) -> Result<()> {
        if let Some(begin) = entry.get::<Begin>()? {
            *self.open.entry(begin.tool).or_default() += 1;
        } else if let Some(end) = entry.get::<End>()? {
            self.status = self.status.max(end.status);
            if let Some(open) = self.open.get_mut(&end.tool) {
                *open = open.saturating_sub(1);
            }
        } else if let Ok(Some(finding)) = entry.get::<Finding>() {
            self.cut_off_findings += usize::from(finding.is(codes::STREAM_CUT_OFF));
        }
        Ok(())
    }

    pub fn finish(self) -> Ending {
        let unfinished: Vec<&str> =
            self.open.iter().filter(|(_, open)| **open > 0).map(|(tool, _)| tool.as_str()).collect();
        let fault = if !self.has_content {
            let message = "the input is empty; the command that should have written it failed or selected nothing";
            Some(Fault::new(codes::EMPTY_INPUT, self.name, message.to_owned()))
        } else if unfinished.is_empty() {
            None
        } else {
            let message = format!(
                "the stream is cut off: it has no `end` record from {}, so a producer died or the file is incomplete; run it again",
                unfinished.join(", ")
            );
            Some(Fault {
                reported_upstream: self.cut_off_findings > 0,
                ..Fault::new(codes::STREAM_CUT_OFF, self.name, message)
            })
        };
        Ending { status: self.status, fault }
    }
}

fn split(line: &[u8], number: u32) -> Result<Entry, String> {
    #[derive(Deserialize)]
    struct Head<'a> {
        #[serde(borrow)]
        r#type: Cow<'a, str>,
    }
    // serde would also take an array for a struct.
    if !line.starts_with(b"{") {
        return Err("it is no JSON object".to_owned());
    }
    let json = str::from_utf8(line).map_err(|_| "it is not UTF-8")?;
    let head: Head = serde_json::from_str(json).map_err(|error| cause(&error))?;
    Ok(Entry { kind: head.r#type.into_owned(), json: secrets::masked_json(json).into_owned(), line: number })
}
