//! One input file, and what its first bytes say it is.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lib_common::text;
use serde::Deserialize;

use crate::formats;
use crate::gcov::{self, Kind};
use crate::report::MAX_INPUT_BYTES;

const HEAD_BYTES: u64 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    Gcov(Kind),
    RawData,
    Stream,
    Report,
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct InputFile {
    pub path: PathBuf,
    /// All of a pipe, which can be read only once.
    held: Option<Arc<[u8]>>,
}

struct Limited<R> {
    input: R,
    left: u64,
}

fn too_large() -> io::Error {
    io::Error::other(format!("it is larger than the limit of {} GiB; split it", MAX_INPUT_BYTES >> 30))
}

impl<R: Read> Read for Limited<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.input.read(buffer)?;
        self.left = self.left.checked_sub(read as u64).ok_or_else(too_large)?;
        Ok(read)
    }
}

impl InputFile {
    /// A regular file, by its real path.
    pub fn at(path: PathBuf) -> Self {
        Self { path, held: None }
    }

    /// Whatever an operand names.
    pub fn named(path: &Path) -> io::Result<Self> {
        let metadata = fs::metadata(path)?;
        if metadata.len() > MAX_INPUT_BYTES {
            return Err(too_large());
        }
        if metadata.is_file() {
            return Ok(Self::at(path.canonicalize().unwrap_or_else(|_| path.to_owned())));
        }
        if metadata.file_type().is_char_device() || metadata.file_type().is_block_device() {
            return Err(io::Error::other("it is a device; name a file, a folder or a pipe"));
        }
        let mut bytes = Vec::new();
        Limited { input: File::open(path)?, left: MAX_INPUT_BYTES }.read_to_end(&mut bytes)?;
        Ok(Self { path: path.to_owned(), held: Some(bytes.into()) })
    }

    /// With gzip, UTF-16 and a byte order mark undone.
    pub fn open(&self) -> io::Result<impl Read + '_> {
        let input = match &self.held {
            Some(bytes) => text::decoded(&bytes[..])?,
            None => text::decoded(File::open(&self.path)?)?,
        };
        Ok(Limited { input, left: MAX_INPUT_BYTES })
    }

    pub fn size(&self) -> u64 {
        fs::metadata(&self.path).map_or(0, |metadata| metadata.len())
    }

    pub fn head(&self) -> io::Result<Vec<u8>> {
        let mut head = Vec::new();
        self.open()?.take(HEAD_BYTES).read_to_end(&mut head)?;
        Ok(head)
    }

    /// That of notes or counters.
    pub fn stamp(&self) -> Option<[u8; 4]> {
        gcov::stamp(&self.head().ok()?)
    }

    pub fn content(&self) -> io::Result<Content> {
        let head = self.head()?;
        Ok(if let Some(kind) = Kind::of(&head) {
            Content::Gcov(kind)
        } else if formats::is_raw_data(&head) {
            Content::RawData
        } else if formats::is_report(&head) {
            Content::Report
        } else if is_stream(head.trim_ascii_start()) {
            Content::Stream
        // What is too damaged to tell goes to the reader that its name suggests, which says what is wrong.
        } else if formats::is_raw_data_name(&self.path.file_name().unwrap_or_default().to_string_lossy()) {
            Content::RawData
        } else {
            kind_by_name(&self.path).map_or(Content::Unknown, Content::Gcov)
        })
    }
}

pub fn kind_by_name(path: &Path) -> Option<Kind> {
    let name = path.as_os_str().as_encoded_bytes();
    match name.strip_suffix(b".gz").unwrap_or(name).last_chunk()? {
        b".gcno" => Some(Kind::Notes),
        b".gcda" => Some(Kind::Counters),
        _ => None,
    }
}

/// A stream starts with a record. A `coverage` record, as `jq` may leave first, can be longer than the head.
fn is_stream(head: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct Record {
        r#type: String,
    }
    const FIRST_KEYS: [&str; 6] = ["type", "suite", "path", "lines", "branches", "anonymous_branches"];

    let Some(fields) = head.strip_prefix(b"{") else { return false };
    match serde_json::Deserializer::from_slice(head).into_iter::<Record>().next() {
        Some(Ok(record)) => !record.r#type.starts_with("llvm."),
        Some(Err(error)) if error.is_eof() && memchr::memmem::find(head, b"\"llvm.coverage").is_none() => {
            let first_key = fields.split(|byte| *byte == b'"').nth(1).unwrap_or_default();
            FIRST_KEYS.iter().any(|key| key.as_bytes() == first_key)
        }
        _ => false,
    }
}
