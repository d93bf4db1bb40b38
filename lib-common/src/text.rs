//! Text as people really save it, and hints for their typos.

use std::io::{self, Cursor, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use encoding_rs::{UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use crate::files;

pub const BOM: &[u8] = b"\xEF\xBB\xBF";

const GZIP_MAGIC: &[u8] = b"\x1F\x8B";

/// Undoes gzip, UTF-16 and a byte order mark. Other bytes come through unchanged.
pub fn decoded<'a>(input: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let mut input: Box<dyn Read + 'a> = Box::new(input);
    let mut head = read_head(&mut input)?;
    if head.starts_with(GZIP_MAGIC) {
        input = Box::new(MultiGzDecoder::new(Cursor::new(head).chain(input)));
        head = read_head(&mut input)?;
    }
    let utf16 = match head[..] {
        [0xFF, 0xFE, ..] | [1..=0x7F, 0, 1..=0x7F, 0] => Some(UTF_16LE),
        [0xFE, 0xFF, ..] | [0, 1..=0x7F, 0, 1..=0x7F] => Some(UTF_16BE),
        _ => None,
    };
    if head.starts_with(BOM) {
        head.drain(..BOM.len());
    }
    let whole = Cursor::new(head).chain(input);
    Ok(match utf16 {
        Some(_) => Box::new(DecodeReaderBytesBuilder::new().encoding(utf16).strip_bom(true).build(whole)),
        None => Box::new(whole),
    })
}

fn read_head(input: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    input.take(4).read_to_end(&mut head)?;
    Ok(head)
}

/// A whole text file, [`decoded`], refused if it holds more than `limit` bytes.
pub fn read_bytes(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    decoded(files::open(path)?)
        .and_then(|input| input.take(limit.saturating_add(1)).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(
        bytes.len() as u64 <= limit,
        "{} is larger than the limit of {}; is it the right file?",
        path.display(),
        indicatif::HumanBytes(limit)
    );
    Ok(bytes)
}

/// [`read_bytes`] as a string. Bytes that are not UTF-8 are taken for Windows-1252.
pub fn read_string(path: &Path, limit: u64) -> Result<String> {
    Ok(String::from_utf8(read_bytes(path, limit)?)
        .unwrap_or_else(|error| encoding_rs::WINDOWS_1252.decode(error.as_bytes()).0.into_owned()))
}

/// The candidate that `typed` most likely meant, if any is close.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let fold = |word: &str| word.to_lowercase().replace('_', "-");
    let typed = fold(typed);
    candidates
        .into_iter()
        .map(|candidate| (strsim::damerau_levenshtein(&typed, &fold(candidate)), candidate))
        .filter(|(distance, candidate)| *distance <= (typed.len().max(candidate.len()) / 3).max(1))
        .min()
        .map(|(_, candidate)| candidate)
}

/// `1 test`, `2 tests`. For nouns whose plural adds an `s`.
pub fn counted(count: impl std::fmt::Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}
