//! The GPU code of one HIP source for one architecture. It is an ELF file with a mapping and counters of its own.

use std::ops::ControlFlow;

use anyhow::{Result, anyhow};
use lib_common::hip_bundles;
use memchr::memmem;
use object::LittleEndian;
use object::elf::{FileHeader64, SHT_DYNSYM, SHT_SYMTAB};
use object::read::elf::{FileHeader, SectionHeader};
use rustc_hash::FxHashSet;

use super::bytes::hash;
use super::{Damage, Mapping, NameHash, Profile, Program};

const NO_ELF: Damage = Damage("a code object is not a valid ELF file");
/// The bounds of the counters, by which the host finds them.
const BOUNDS_SYMBOL: &[u8] = b"__llvm_profile_sections";
const COUNTING_SYMBOL: &[u8] = b"__llvm_profile_instrument_gpu";
const SAMPLING_SYMBOL: &[u8] = b"__llvm_profile_sampling_gpu";
const NO_SAMPLING_FLAG: &[u8] = b"offload-pgo-sampling=0";

#[derive(Debug)]
pub struct CodeObject {
    /// Such as `gfx942:xnack-`.
    pub target: String,
    pub mapping: Mapping,
    /// As its profiles repeat them.
    pub names: Vec<u8>,
    pub kernels: FxHashSet<NameHash>,
    /// The other functions with a mapping and counters.
    pub callees: FxHashSet<NameHash>,
    /// Before clang 23, nothing reads the counters.
    pub can_be_saved: bool,
    /// Nothing shows that every block of a launch is counted. A profile does not say.
    pub may_sample: bool,
}

impl CodeObject {
    /// The instrumented ones, and what is wrong if some could not be read.
    pub fn all_in(program: &Program) -> (Vec<Self>, Option<anyhow::Error>) {
        let (mut objects, mut error) = (Vec::new(), None);
        let visit = |target: &str, bytes: &[u8]| {
            match Self::read(target, bytes) {
                Ok(object) => objects.extend(object),
                Err(damage) => error = Some(anyhow!(damage)),
            }
            // Nothing in such a program has counts, so it is not unpacked to the end for the sake of a warning.
            if objects.is_empty() && !program.registers_device_counters {
                return ControlFlow::Break(());
            }
            ControlFlow::Continue(())
        };
        let outcome = program.bundles().and_then(|section| hip_bundles::for_each_code_object(section, visit));
        let error = outcome.err().or(error).filter(|_| program.registers_device_counters);
        (objects, error)
    }

    /// `None` if it is not instrumented, or is compiled only when it is loaded.
    pub fn read(target: &str, bytes: &[u8]) -> Result<Option<Self>, Damage> {
        if target.contains("spirv") {
            return Ok(None);
        }
        let sections = FileHeader64::<LittleEndian>::parse(bytes).and_then(|it| it.sections(LittleEndian, bytes));
        let sections = sections.map_err(|_| NO_ELF)?;
        let section = |name: &str| match sections.section_by_name(LittleEndian, name.as_bytes()) {
            Some((_, header)) => header.data(LittleEndian, bytes).map_err(|_| NO_ELF),
            None => Ok(&[][..]),
        };
        let file_lists = section("__llvm_covmap")?;
        if file_lists.is_empty() {
            return Ok(None);
        }
        let mapping = Mapping::read(file_lists, section("__llvm_covfun")?.to_vec())?;

        let (mut kernels, mut can_be_saved) = (FxHashSet::default(), false);
        let (mut has_counting, mut has_sampling) = (false, false);
        for kind in [SHT_DYNSYM, SHT_SYMTAB] {
            let symbols = sections.symbols(LittleEndian, bytes, kind).map_err(|_| NO_ELF)?;
            for symbol in symbols.iter() {
                let name = symbols.symbol_name(LittleEndian, symbol).map_err(|_| NO_ELF)?;
                // Each kernel has a descriptor.
                kernels.extend(name.strip_suffix(b".kd").map(hash));
                can_be_saved |= name.starts_with(BOUNDS_SYMBOL);
                has_counting |= name == COUNTING_SYMBOL;
                has_sampling |= name == SAMPLING_SYMBOL;
            }
        }
        // Link-time optimization keeps both functions even if nothing calls them, and stripping keeps neither.
        let is_turned_off = memmem::find(section(".GCC.command.line")?, NO_SAMPLING_FLAG).is_some();
        let may_sample = !is_turned_off && (has_sampling || !has_counting);

        // The size of a record changes with the release, but each starts with the hash of a name.
        let words = section("__llvm_prf_data")?.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
        let with_counters = FxHashSet::from_iter(words);
        let functions = mapping.records.iter().filter(|record| !record.is_placeholder).map(|record| record.name);
        let callees = functions.filter(|name| with_counters.contains(name) && !kernels.contains(name)).collect();
        let (target, names) = (target.to_owned(), section("__llvm_prf_names")?.to_vec());
        Ok(Some(Self { target, mapping, names, kernels, callees, can_be_saved, may_sample }))
    }

    /// With `-fgpu-rdc` one code object has the names of several sources, and a profile may have those of one.
    pub fn has_names_of(&self, profile: &Profile) -> bool {
        let is_linked_from_several = || self.mapping.object_count() > 1 && !profile.names.is_empty();
        self.names == profile.names || is_linked_from_several() && memmem::find(&self.names, profile.names).is_some()
    }

    /// How well it suits a GPU such as `gfx942:sramecc+:xnack-`. Higher is better.
    pub fn fitness_for(&self, gpu: &str) -> usize {
        let (mut own, gpu) = (self.target.split(':'), Vec::from_iter(gpu.split(':')));
        match own.next() {
            Some(processor) if processor == gpu[0] => 2 + usize::from(own.all(|feature| gpu.contains(&feature))),
            Some(processor) => usize::from(processor.ends_with("-generic")),
            None => 0,
        }
    }
}
