//! Tells which program wrote a profile, and keeps each program's sum for each suite.
//!
//! Profiles know a function by its name alone, so one sum of all would credit every program's `main` to all of them.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use anyhow::{Result, anyhow, ensure};
use lib_common::codes;
use lib_common::records::Finding;
use lib_common::threads::lock;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::device::{self, DeviceCode, Holder, Naming};
use super::figures::LoadedMapping;
use crate::collector::Collector;
use crate::files::{InputFile, SuiteName};
use crate::formats::{NO_DEVICE_CODE, NO_PROGRAM, ambiguous_profile, no_mapping};
use crate::llvm::{FunctionSums, Layout, Profile, Program, RAW_MAGIC, Search, Section};
use crate::paths;
use crate::problems::Problems;

pub struct Measured {
    pub program: Program,
    /// Set by its first profile.
    pub layout: OnceLock<Layout>,
    /// The counters of each suite that it counts in. They are empty if it did not run there.
    pub sums: Mutex<BTreeMap<SuiteName, Vec<u64>>>,
    /// Kept from the first test that ran it, and `None` if it is damaged.
    pub mapping: OnceLock<Option<LoadedMapping>>,
    /// Its instrumented GPU code.
    pub device_code: Vec<DeviceCode>,
}

impl Measured {
    pub fn add(&self, suite: &SuiteName, values: Vec<u64>) {
        let mut sums = lock(&self.sums);
        let sum = sums.entry(suite.clone()).or_default();
        if sum.is_empty() {
            *sum = values;
            return;
        }
        for (sum, value) in sum.iter_mut().zip(values) {
            *sum = sum.saturating_add(value);
        }
    }

    fn may_have_written(&self, profile: &Profile) -> bool {
        let program = &self.program;
        match profile.build_id {
            Some(id) => program.build_id.as_deref() == Some(id),
            None => {
                program.size_of(Section::Records) == profile.records.len() as u64
                    && program.size_of(Section::Names) == profile.names.len() as u64
                    && program.section(Section::Names).is_ok_and(|names| names == profile.names)
            }
        }
    }

    /// Whether the profile has just this program's functions.
    fn fits(&self, profile: &Profile) -> Result<bool> {
        if self.layout.get().is_none() && profile.has_records(&self.program.section(Section::Records)?) {
            let layout = Layout::of(profile).map_err(damaged)?;
            self.layout.get_or_init(|| layout);
        }
        Ok(self.layout.get().is_some_and(|layout| layout.fits(profile)))
    }
}

fn damaged(cause: impl std::fmt::Display) -> anyhow::Error {
    anyhow!("the profile is cut off or damaged ({cause}); delete it and run the tests again")
}

/// What one file of profiles held.
#[derive(Default)]
pub struct ProfileFile {
    /// Each with the position of the program that wrote them.
    pub counters: Vec<(usize, Vec<u64>)>,
    /// Each with the position of a program, and that of a code object in it.
    pub device_counters: Vec<((usize, usize), FunctionSums)>,
    /// Why some profile in it belongs to nothing that was found.
    pub lacks_program: Option<&'static str>,
    has_ambiguous_device: bool,
    error: Option<anyhow::Error>,
    warnings: Vec<Finding>,
}

impl ProfileFile {
    /// Also says whether counters are missing.
    pub fn report(&self, file: &Path, problems: &Problems) -> bool {
        if let Some(error) = &self.error {
            problems.in_file(codes::BAD_REPORT, file, format!("{error:#}"));
        }
        if let Some(message) = self.lacks_program {
            problems.in_file(codes::BAD_REPORT, file, message);
        }
        problems.extend(self.warnings.clone());
        self.error.is_some() || self.lacks_program.is_some() || self.has_ambiguous_device
    }
}

#[derive(Default)]
pub struct Programs {
    pub all: Vec<Measured>,
    by_identity: FxHashMap<u128, usize>,
    searches: FxHashMap<Vec<PathBuf>, Option<Vec<usize>>>,
}

impl Programs {
    /// The positions of the programs in `dirs` and of those that the user named.
    ///
    /// With `None` the profiles are left to LLVM's tools: some program is of a version that only they can read,
    /// or the search failed, which their own search will report.
    pub fn search(&mut self, dirs: &[PathBuf], collector: &Collector) -> Option<Vec<usize>> {
        let found = Search::of(dirs, &collector.settings.exporters.llvm_objects).ok();
        let found = found.filter(|found| !found.programs.iter().any(|program| program.needs_tools));
        let positions = found.map(|Search { programs, damaged, unmapped }| {
            collector.problems.extend(unmapped.iter().map(|path| no_mapping(path)).collect());
            for (path, error) in damaged {
                collector.problems.in_file(codes::BAD_REPORT, &path, format!("{error:#}"));
            }
            let device_code = |program: &Program| {
                let is_due = program.size_of(Section::Bundles) > 0 && !self.by_identity.contains_key(&program.identity);
                if is_due { DeviceCode::all_in(program, &collector.problems) } else { Vec::new() }
            };
            let device_code: Vec<_> = programs.par_iter().map(device_code).collect();
            programs.into_iter().zip(device_code).map(|(program, code)| self.insert(program, code)).collect()
        });
        self.searches.insert(dirs.to_vec(), positions.clone());
        positions
    }

    pub fn search_once(&mut self, dirs: &[PathBuf], collector: &Collector) -> Option<Vec<usize>> {
        self.searches.get(dirs).cloned().unwrap_or_else(|| self.search(dirs, collector))
    }

    pub fn forget_searches(&mut self) {
        self.searches.clear();
    }

    fn insert(&mut self, program: Program, device_code: Vec<DeviceCode>) -> usize {
        let position = *self.by_identity.entry(program.identity).or_insert(self.all.len());
        match self.all.get_mut(position) {
            Some(known) => known.program = program,
            None => {
                let (layout, sums, mapping) = Default::default();
                self.all.push(Measured { program, layout, sums, mapping, device_code });
            }
        }
        position
    }

    /// `None` if the file is no raw profile of a known version. A damaged file gives no counters at all.
    pub fn read(&self, file: &Path, among: &[usize]) -> Option<ProfileFile> {
        let outcome = read_raw(file).and_then(|bytes| {
            let Some(bytes) = bytes else { return Ok(None) };
            let profiles = Profile::all_in(&bytes).map_err(damaged)?;
            profiles.map(|profiles| self.assign(&profiles, file, among)).transpose()
        });
        outcome.unwrap_or_else(|error| Some(ProfileFile { error: Some(error), ..ProfileFile::default() }))
    }

    /// Adds what a file held to the sums of a suite.
    pub fn add(&self, file: ProfileFile, suite: &SuiteName) {
        for (index, values) in file.counters {
            self.all[index].add(suite, values);
        }
        for ((index, at), sums) in file.device_counters {
            self.all[index].device_code[at].add(suite, &sums);
        }
    }

    fn assign(&self, profiles: &[Profile], path: &Path, among: &[usize]) -> Result<ProfileFile> {
        let mut file = ProfileFile::default();
        // A program that has the runtime and no instrumented code writes a profile of nothing.
        for profile in profiles.iter().filter(|it| !it.records.is_empty() || it.counters().len() > 0) {
            if profile.is_of_device {
                self.assign_to_device_code(profile, path, among, &mut file)?;
                continue;
            }
            let (mut writers, mut misfit) = (Vec::new(), None);
            for &index in among.iter().filter(|index| self.all[**index].may_have_written(profile)) {
                if self.all[index].fits(profile)? {
                    writers.push(index);
                } else if profile.build_id.is_some() {
                    misfit = Some(paths::shown(&self.all[index].program.path));
                }
            }
            if let Some(program) = misfit.filter(|_| writers.is_empty()) {
                return Err(damaged(format!("its functions do not match those of {}", program.display())));
            }
            if let [first, second, ..] = writers[..] {
                file.warnings.push(ambiguous_profile(&self.all[first].program, &self.all[second].program));
            }
            if writers.is_empty() {
                file.lacks_program = Some(NO_PROGRAM);
            }
            file.counters.extend(writers.into_iter().map(|index| (index, profile.counters().collect())));
        }
        let mut writers = FxHashSet::default();
        let has_repeats = !file.counters.iter().all(|(index, _)| writers.insert(*index));
        if has_repeats && writers.iter().any(|index| !self.all[*index].device_code.is_empty()) {
            let message = "several processes wrote it, so only the last one's GPU counts were kept; put %p in \
                           LLVM_PROFILE_FILE, and call __llvm_profile_set_filename in a forked child to give it its \
                           own file";
            file.warnings.push(codes::KERNELS_UNDERCOUNTED.finding(message).in_file(paths::shown(path)));
        }
        Ok(file)
    }

    fn assign_to_device_code(
        &self,
        profile: &Profile,
        path: &Path,
        among: &[usize],
        file: &mut ProfileFile,
    ) -> Result<()> {
        let naming = Naming::of(path);
        ensure!(
            naming != Naming::InPlaceOfHost,
            "LLVM overwrote the host's counts in this file with a GPU's; use %p instead of %m in LLVM_PROFILE_FILE"
        );
        let sums = FunctionSums::of(profile).map_err(damaged)?;
        let holders = among.iter().flat_map(|&index| {
            let Measured { program, device_code, .. } = &self.all[index];
            device_code.iter().enumerate().map(move |(at, code)| Holder { program, code, position: (index, at) })
        });
        let mut programs = among.iter().map(|index| &self.all[*index].program);
        let saver = profile.build_id.and_then(|id| programs.find(|program| program.build_id.as_deref() == Some(id)));
        let is_stale = profile.build_id.is_some() && saver.is_none();
        let owners = if is_stale { Vec::new() } else { device::owners(profile, &sums, path, saver, holders) };
        if sums.has_run() && naming == Naming::SharedByProcesses {
            let message = "each process overwrote the GPU counts of the one before it; use %p instead of %m in \
                           LLVM_PROFILE_FILE";
            let dir = paths::shown(path.parent().unwrap_or(path));
            file.warnings.push(codes::KERNELS_UNDERCOUNTED.finding(message).in_file(dir));
        }
        match owners[..] {
            [] => file.lacks_program = Some(NO_DEVICE_CODE),
            [owner] => file.device_counters.push((owner.position, sums)),
            _ if sums.has_run() => {
                file.has_ambiguous_device = true;
                for owner in owners {
                    lock(&owner.code.saved).is_ambiguous = true;
                }
            }
            _ => {}
        }
        Ok(())
    }
}

/// `None` if it does not start as a raw profile does.
fn read_raw(path: &Path) -> Result<Option<Vec<u8>>> {
    let file = InputFile::named(path)?;
    let (mut input, mut bytes) = (file.open()?, Vec::new());
    input.by_ref().take(RAW_MAGIC.len() as u64).read_to_end(&mut bytes).map_err(damaged)?;
    if bytes != RAW_MAGIC {
        return Ok(None);
    }
    bytes.reserve(file.size() as usize);
    input.read_to_end(&mut bytes).map_err(damaged)?;
    Ok(Some(bytes))
}
