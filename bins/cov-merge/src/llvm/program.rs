//! The programs and libraries that hold a coverage mapping.

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom, Take};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use lib_common::hip_bundles;
use object::elf::{FileHeader32, FileHeader64};
use object::read::elf::{FileHeader, SectionHeader};
use object::{Endianness, ReadCache};
use xxhash_rust::xxh3::Xxh3;

use super::Mapping;

/// The header of a note, and `GNU\0`.
const NOTE_HEADER_BYTES: usize = 16;
/// Enough for any build ID.
const HEAD_BYTES: u64 = 256;
/// Enough to hold the targets of a first bundle and some of its code.
const BUNDLES_HEAD_BYTES: u64 = 1 << 16;
/// The profile runtime has this among its messages.
const RUNTIME_SIGN: &[u8] = b"LLVM Profile Error";

#[derive(Clone, Copy)]
pub enum Section {
    FileLists,
    Functions,
    /// A profile repeats this one and the next.
    Names,
    Records,
    BuildId,
    /// A HIP program's GPU code.
    Bundles,
    Constants,
}

const SECTION_NAMES: [&str; 7] = [
    "__llvm_covmap",
    "__llvm_covfun",
    "__llvm_prf_names",
    "__llvm_prf_data",
    ".note.gnu.build-id",
    hip_bundles::SECTION,
    ".rodata",
];

/// The offset and size of each section. One that is absent is empty.
type Extents = [(u64, u64); SECTION_NAMES.len()];

/// The extent of a section with a header but no bytes, as a file of debug information has for its program's.
const NOT_IN_FILE: (u64, u64) = (1, 0);

pub(super) enum Content {
    Mapped(Program),
    /// It has counters, but nothing says which lines they stand for.
    Unmapped(Program),
    Other,
}

#[derive(Clone, Debug)]
pub struct Program {
    pub path: PathBuf,
    /// A profile repeats its writer's build ID, if it has one.
    pub build_id: Option<Vec<u8>>,
    /// Equal in the copies of one program.
    pub identity: u128,
    /// Its mapping is of a version that [`Mapping`] cannot read.
    pub needs_tools: bool,
    /// It has GPU code, and is of a release that saves the counters of such code.
    pub registers_device_counters: bool,
    extents: Extents,
}

impl Program {
    /// Only headers are read, since GPU libraries run to gigabytes.
    pub(super) fn read(path: &Path, file: &File) -> Result<Content> {
        let Some(extents) = extents_of(file) else {
            ensure!(!has_runtime(file), "its section table is cut off or damaged; link it again");
            return Ok(Content::Other);
        };
        let (has_mapping, names) = (extents[Section::FileLists as usize].1 > 0, extents[Section::Names as usize]);
        let registers_device_counters = extents[Section::Bundles as usize].1 > 0
            && hip_bundles::registers_counters(&read_section(file, &extents, Section::Constants, u64::MAX)?);
        // A library of nothing but kernels has no host code to map.
        let has_mapping = has_mapping || registers_device_counters && extents[Section::Records as usize].1 == 0;
        if names == NOT_IN_FILE || !has_mapping && names.1 == 0 {
            return Ok(Content::Other);
        }
        let (build_id, mut identity) = (build_id_of(file, &extents)?, Xxh3::new());
        // A build may give all of its programs one ID.
        identity.update(build_id.as_deref().unwrap_or_default());
        let file_lists = read_section(file, &extents, Section::FileLists, u64::MAX)?;
        identity.update(&file_lists);
        if build_id.is_none() {
            identity.update(&read_section(file, &extents, Section::Names, u64::MAX)?);
            identity.update(&read_section(file, &extents, Section::Functions, u64::MAX)?);
        }
        if registers_device_counters {
            identity.update(&read_section(file, &extents, Section::Bundles, BUNDLES_HEAD_BYTES)?);
        }
        let needs_tools = Mapping::is_of_other_version(&file_lists);
        let (path, identity) = (path.to_owned(), identity.digest128());
        let program = Self { path, build_id, identity, needs_tools, registers_device_counters, extents };
        Ok(if has_mapping { Content::Mapped(program) } else { Content::Unmapped(program) })
    }

    pub fn is_library(&self) -> bool {
        has_library_name(&self.path)
    }

    pub fn size_of(&self, section: Section) -> u64 {
        self.extents[section as usize].1
    }

    pub fn section(&self, section: Section) -> Result<Vec<u8>> {
        let (file, extents) = self.open()?;
        read_section(&file, &extents, section, u64::MAX)
    }

    pub(super) fn bundles(&self) -> Result<Take<BufReader<File>>> {
        let (mut file, extents) = self.open()?;
        let (offset, size) = extents[Section::Bundles as usize];
        ensure!(
            offset.saturating_add(size) <= file.metadata()?.len(),
            "its section {} is cut off",
            hip_bundles::SECTION
        );
        file.seek(SeekFrom::Start(offset))?;
        Ok(BufReader::new(file).take(size))
    }

    fn open(&self) -> Result<(File, Extents)> {
        let file = lib_common::files::open(&self.path)?;
        // A test may have linked or stripped it since it was found.
        match extents_of(&file) {
            Some(extents) if build_id_of(&file, &extents)? == self.build_id => Ok((file, extents)),
            _ => bail!("{} was rebuilt while the tests ran; run them again", self.path.display()),
        }
    }
}

pub(super) fn has_library_name(path: &Path) -> bool {
    path.file_name().unwrap_or_default().to_string_lossy().split('.').skip(1).any(|part| part == "so")
}

fn extents_of(file: &File) -> Option<Extents> {
    fn parse<Header: FileHeader<Endian = Endianness>>(cache: &ReadCache<&File>) -> Option<Extents> {
        let header = Header::parse(cache).ok()?;
        let endian = header.endian().ok()?;
        let mut extents = Extents::default();
        let sections = header.sections(endian, cache).ok()?;
        let names =
            sections.section(header.section_strings_index(endian, cache).ok()?).ok()?.data(endian, cache).ok()?;
        for section in sections.iter() {
            let name = names.get(section.sh_name(endian) as usize..)?.split(|byte| *byte == 0).next()?;
            if let Some(at) = SECTION_NAMES.iter().position(|known| known.as_bytes() == name) {
                extents[at] = section.file_range(endian).unwrap_or(NOT_IN_FILE);
            }
        }
        Some(extents)
    }
    let cache = &ReadCache::new(file);
    parse::<FileHeader64<_>>(cache).or_else(|| parse::<FileHeader32<_>>(cache))
}

/// Whether an ELF file with no readable sections was built for coverage. Projects keep broken ones as test data too.
fn has_runtime(mut file: &File) -> bool {
    let mut bytes = Vec::new();
    file.rewind().and_then(|()| file.take(4).read_to_end(&mut bytes)).is_ok()
        && bytes == object::elf::ELFMAG
        && file.take(lib_common::text::MAX_FILE_BYTES).read_to_end(&mut bytes).is_ok()
        && memchr::memmem::find(&bytes, RUNTIME_SIGN).is_some()
}

fn build_id_of(file: &File, extents: &Extents) -> Result<Option<Vec<u8>>> {
    let note = read_section(file, extents, Section::BuildId, HEAD_BYTES)?;
    Ok(note.get(NOTE_HEADER_BYTES..).filter(|id| !id.is_empty()).map(Vec::from))
}

fn read_section(mut file: &File, extents: &Extents, section: Section, most: u64) -> Result<Vec<u8>> {
    let (offset, size) = extents[section as usize];
    ensure!(
        offset.saturating_add(size) <= file.metadata()?.len(),
        "its section {} is cut off; link it again",
        SECTION_NAMES[section as usize]
    );
    let mut bytes = Vec::with_capacity(size.min(most) as usize);
    file.seek(SeekFrom::Start(offset))?;
    file.take(size.min(most)).read_to_end(&mut bytes)?;
    Ok(bytes)
}
