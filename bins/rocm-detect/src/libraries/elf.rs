//! What the loader reads of an ELF file. Only those parts are read: ROCm's libraries reach gigabytes.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use goblin::container::Ctx;
use goblin::elf::dynamic::{
    DF_1_NODEFLIB, DT_FLAGS_1, DT_NEEDED, DT_NULL, DT_RPATH, DT_RUNPATH, DT_SONAME, DT_STRTAB, DT_VERDEF, DT_VERNEED,
};
use goblin::elf::header::{ELFMAG, ET_DYN, ET_EXEC};
use goblin::elf::program_header::{PT_DYNAMIC, PT_INTERP, PT_LOAD};
use goblin::elf::symver::VER_FLG_WEAK;
use goblin::elf::{Elf, ProgramHeader};

const MAX_STRING_BYTES: usize = 1 << 20;
const MAX_ENTRIES: usize = 1 << 14;

/// A library serves only programs of the same kind.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Target {
    pub machine: u16,
    pub is_64_bit: bool,
}

#[derive(Debug, Default)]
pub struct Object {
    pub target: Target,
    pub interpreter: Option<String>,
    pub soname: Option<String>,
    pub needed: Vec<String>,
    pub rpath: Option<String>,
    pub runpath: Option<String>,
    pub skips_default_folders: bool,
    /// Libraries, each with a symbol version that it must define.
    pub needed_versions: Vec<(String, String)>,
    pub defined_versions: Vec<String>,
}

struct Reader {
    file: File,
    context: Ctx,
}

impl Reader {
    fn bytes(&self, offset: u64, length: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.file.read_exact_at(&mut bytes, offset).ok().context("it is cut short")?;
        Ok(bytes)
    }

    /// Consecutive numbers of the given widths.
    fn numbers<const N: usize>(&self, offset: u64, widths: [usize; N]) -> Result<[u64; N]> {
        let mut bytes = self.bytes(offset, widths.iter().sum())?;
        Ok(widths.map(|width| {
            let mut field: Vec<u8> = bytes.drain(..width).collect();
            if self.context.is_little_endian() {
                field.reverse();
            }
            field.into_iter().fold(0, |number, byte| number << 8 | u64::from(byte))
        }))
    }

    fn string(&self, offset: u64) -> Result<String> {
        let (mut text, mut chunk) = (Vec::new(), [0; 256]);
        loop {
            let length = self.file.read_at(&mut chunk, offset.saturating_add(text.len() as u64))?;
            ensure!(length > 0 && text.len() < MAX_STRING_BYTES, "a name in it has no end");
            let end = chunk[..length].iter().position(|byte| *byte == 0);
            text.extend(&chunk[..end.unwrap_or(length)]);
            if end.is_some() {
                return Ok(String::from_utf8_lossy(&text).into_owned());
            }
        }
    }
}

/// Visits a linked list. `visit` gives the distance to the next entry, 0 at the last.
fn walk(mut offset: u64, mut visit: impl FnMut(u64) -> Result<u64>) -> Result<()> {
    for _ in 0..MAX_ENTRIES {
        match visit(offset)? {
            0 => return Ok(()),
            distance => offset = offset.saturating_add(distance),
        }
    }
    anyhow::bail!("a table in it has no end")
}

/// `None` for a file that is not a program or a shared library.
pub fn read(path: &Path) -> Result<Option<Object>> {
    if !path.metadata()?.is_file() {
        return Ok(None);
    }
    let mut reader = Reader { file: File::open(path)?, context: Ctx::default() };
    if !reader.bytes(0, ELFMAG.len()).is_ok_and(|magic| magic == ELFMAG) {
        return Ok(None);
    }
    let header = Elf::parse_header(&reader.bytes(0, 64)?)?;
    if ![ET_EXEC, ET_DYN].contains(&header.e_type) {
        return Ok(None);
    }
    reader.context = Ctx::new(header.container()?, header.endianness()?);
    let count = usize::from(header.e_phnum);
    let table = reader.bytes(header.e_phoff, count * ProgramHeader::size(reader.context))?;
    let segments = ProgramHeader::parse(&table, 0, count, reader.context)?;
    let of_type = |kind: u32| segments.iter().filter(move |segment| segment.p_type == kind && segment.p_filesz > 0);
    let length = reader.file.metadata()?.len();
    ensure!(of_type(PT_LOAD).all(|load| load.p_offset.saturating_add(load.p_filesz) <= length), "it is cut short");

    let mut object = Object {
        target: Target { machine: header.e_machine, is_64_bit: reader.context.is_big() },
        interpreter: of_type(PT_INTERP).next().map(|segment| reader.string(segment.p_offset)).transpose()?,
        ..Object::default()
    };
    if let Some(dynamic) = of_type(PT_DYNAMIC).next() {
        let offset_of = |address: u64| {
            let offset = |load: &ProgramHeader| {
                Some(load.p_offset + address.checked_sub(load.p_vaddr).filter(|within| *within < load.p_filesz)?)
            };
            of_type(PT_LOAD).find_map(offset).context("its dynamic section points outside it")
        };
        read_dynamic(&reader, dynamic.p_offset, offset_of, &mut object)?;
    }
    Ok(Some(object))
}

fn read_dynamic(
    reader: &Reader,
    start: u64,
    offset_of: impl Fn(u64) -> Result<u64>,
    object: &mut Object,
) -> Result<()> {
    let word = reader.context.size();
    let mut entries = Vec::new();
    walk(start, |offset| {
        let [tag, value] = reader.numbers(offset, [word, word])?;
        entries.push((tag, value));
        Ok(if tag == DT_NULL { 0 } else { 2 * word as u64 })
    })?;
    let strings = entries.iter().find(|(tag, _)| *tag == DT_STRTAB).context("it has no string table")?;
    let strings = offset_of(strings.1)?;
    let string = |offset: u64| reader.string(strings.saturating_add(offset));
    for (tag, value) in entries {
        match tag {
            DT_NEEDED => object.needed.push(string(value)?),
            DT_SONAME => object.soname = Some(string(value)?),
            DT_RPATH => object.rpath = Some(string(value)?),
            DT_RUNPATH => object.runpath = Some(string(value)?),
            DT_FLAGS_1 => object.skips_default_folders = value & DF_1_NODEFLIB != 0,
            DT_VERNEED => walk(offset_of(value)?, |offset| {
                let [_, _, library, first, next] = reader.numbers(offset, [2, 2, 4, 4, 4])?;
                walk(offset + first, |offset| {
                    let [_, flags, _, name, next] = reader.numbers(offset, [4, 2, 2, 4, 4])?;
                    ensure!(object.needed_versions.len() < MAX_ENTRIES, "a table in it has no end");
                    if flags & u64::from(VER_FLG_WEAK) == 0 {
                        object.needed_versions.push((string(library)?, string(name)?));
                    }
                    Ok(next)
                })?;
                Ok(next)
            })?,
            DT_VERDEF => walk(offset_of(value)?, |offset| {
                let [_, _, first, next] = reader.numbers(offset, [8, 4, 4, 4])?;
                let [name] = reader.numbers(offset + first, [4])?;
                object.defined_versions.push(string(name)?);
                Ok(next)
            })?,
            _ => {}
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::fs;

    #[test]
    fn a_damaged_program_never_panics() {
        let whole = fs::read("/bin/true").unwrap();
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut random = fastrand::Rng::with_seed(7);
        let (mut refused, mut read) = (0, 0);
        for _ in 0..400 {
            let mut bytes = whole.clone();
            for _ in 0..random.usize(1..40) {
                let reach = random.choice([700, 4096, whole.len()]).unwrap().min(whole.len());
                bytes[random.usize(4..reach)] = random.choice([0, 1, 0x80, 0xff]).unwrap();
            }
            fs::write(file.path(), bytes).unwrap();
            *if super::read(file.path()).is_err() { &mut refused } else { &mut read } += 1;
        }
        assert!(refused > 0 && read > 0, "{refused} refused, {read} read");
    }
}
