//! Reading text in the encodings that people save it in, and suggestions for typos.

use std::borrow::Cow;
use std::io::{self, Cursor, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use encoding_rs::{UTF_16BE, UTF_16LE, WINDOWS_1252};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use crate::files;

pub const BOM: &[u8] = b"\xEF\xBB\xBF";

/// The size limit of settings that people write, and of the node's own files.
pub const MAX_SETTINGS_BYTES: u64 = 16 << 20;
/// The size limit of any other text file, unless its format has one of its own.
pub const MAX_FILE_BYTES: u64 = 256 << 20;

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

/// Tells versions of a text file apart, whichever line ends git gave it. `None` if it is no readable, regular file.
pub fn digest_of_file(path: &Path) -> Option<String> {
    let mut bytes = path.is_file().then(|| read_bytes(path, MAX_FILE_BYTES).ok())??;
    if memchr::memchr(b'\r', &bytes).is_some() {
        bytes.retain(|byte| *byte != b'\r');
    }
    Some(digest(&bytes))
}

pub(crate) fn digest(bytes: &[u8]) -> String {
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(bytes))
}

/// [`read_bytes`] as a string.
pub fn read_string(path: &Path, limit: u64) -> Result<String> {
    read_bytes(path, limit).map(from_vec)
}

/// A text file of up to [`MAX_FILE_BYTES`].
pub fn read(path: &Path) -> Result<String> {
    read_string(path, MAX_FILE_BYTES)
}

/// How bytes become text: UTF-8, with each byte that is not UTF-8 read as Windows-1252.
pub fn from_bytes(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.into();
    }
    let legacy = |bytes| WINDOWS_1252.decode_without_bom_handling(bytes).0;
    Cow::Owned(bytes.utf8_chunks().flat_map(|chunk| [chunk.valid().into(), legacy(chunk.invalid())]).collect())
}

/// [`from_bytes`] without a copy of what may be gigabytes.
pub fn from_vec(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|error| from_bytes(error.as_bytes()).into_owned())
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

/// Suggests the [`nearest`] candidate, or else gives the advice `otherwise`.
pub fn did_you_mean<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>, otherwise: &str) -> String {
    nearest(typed, candidates).map_or_else(|| otherwise.to_owned(), |meant| format!("did you mean `{meant}`?"))
}

/// `1 test`, `2 tests`. For nouns whose plural adds an `s`.
pub fn counted(count: impl std::fmt::Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stray_byte_does_not_spoil_the_utf_8_around_it() {
        assert_eq!(from_bytes(b"caf\xE9 \x80 caf\xC3\xA9"), "café € café");
    }
}
