//! Finds the programs and libraries that hold a coverage mapping.

use std::fs::File;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use object::elf::{FileHeader32, FileHeader64};
use object::read::elf::{FileHeader, SectionHeader};
use object::{Endianness, ReadCache};
use rustc_hash::FxHashSet;
use walkdir::{DirEntry, WalkDir};
use xxhash_rust::xxh3::xxh3_128;

/// The header of a note, and `GNU\0`.
const NOTE_HEADER_BYTES: usize = 16;

pub struct Program {
    pub path: PathBuf,
    /// A profile repeats its writer's build ID, if it has one, and always the names of its functions.
    pub build_id: Option<Vec<u8>>,
    pub names: Vec<u8>,
    /// The hashes of its functions, which a profile of LLVM 14 or later repeats too. Empty if it has a build ID.
    pub records: Vec<u8>,
    /// Equal in the copies of one program.
    digest: u128,
}

/// Each program once, by path. `named` are files or more folders.
pub fn find(folders: &[PathBuf], named: &[PathBuf]) -> Result<Vec<Program>> {
    let mut programs = Vec::new();
    for file in named.iter().filter(|path| !path.is_dir()) {
        lib_common::files::open(file)?;
        let program = Program::read(file)
            .with_context(|| format!("{} is no ELF file built with -fcoverage-mapping", file.display()))?;
        programs.push(program);
    }
    for folder in folders.iter().chain(named).filter(|path| path.is_dir()) {
        // CMake's probes of the compiler are built with the project's flags.
        let is_wanted = |entry: &DirEntry| !matches!(entry.file_name().to_str(), Some("CMakeFiles" | ".git"));
        let entries = WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(is_wanted).flatten();
        programs.extend(entries.filter(may_be_program).filter_map(|entry| Program::read(entry.path())));
    }
    let mut seen = FxHashSet::default();
    programs.retain(|program| seen.insert(program.digest));
    Ok(programs)
}

fn may_be_program(entry: &DirEntry) -> bool {
    let is_library = || entry.file_name().to_string_lossy().split('.').skip(1).any(|part| part == "so");
    let is_executable = || entry.metadata().is_ok_and(|metadata| metadata.permissions().mode() & 0o111 != 0);
    entry.file_type().is_file() && (is_library() || is_executable())
}

impl Program {
    /// Reads only the sections that it needs, since GPU libraries run to gigabytes.
    fn read(path: &Path) -> Option<Self> {
        let cache = &ReadCache::new(File::open(path).ok()?);
        Self::parse::<FileHeader64<_>>(path, cache).or_else(|| Self::parse::<FileHeader32<_>>(path, cache))
    }

    fn parse<Header: FileHeader<Endian = Endianness>>(path: &Path, cache: &ReadCache<File>) -> Option<Self> {
        let header = Header::parse(cache).ok()?;
        let endian = header.endian().ok()?;
        let sections = header.sections(endian, cache).ok()?;
        let section =
            |name: &str| Some(sections.section_by_name(endian, name.as_bytes())?.1.data(endian, cache).ok()?.to_vec());
        let mapping = section("__llvm_covmap")?;
        let names = section("__llvm_prf_names")?;
        let note = section(".note.gnu.build-id");
        let build_id = note.and_then(|note| note.get(NOTE_HEADER_BYTES..).filter(|id| !id.is_empty()).map(Vec::from));
        let digest = match &build_id {
            Some(id) => xxh3_128(id),
            None => xxh3_128(&[&mapping[..], &names, &section("__llvm_covfun").unwrap_or_default()].concat()),
        };
        let records = if build_id.is_none() { section("__llvm_prf_data").unwrap_or_default() } else { Vec::new() };
        Some(Self { path: path.to_owned(), build_id, names, records, digest })
    }
}
