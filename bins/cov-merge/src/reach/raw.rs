//! Tests whose data only LLVM's or Python's tools can read. They are read a few at a time, one on each thread.
//!
//! As with gcov's counters, the figures come from the sum of the data, not from the sum of each test's figures.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::{Path, PathBuf};

use lib_common::config::Config;
use rayon::prelude::*;
use tempfile::TempDir;

use super::scratch::{Scratch, Sweeper};
use super::visits::{Hits, Visits};
use crate::formats::{self, FormatArgs, RawData};
use crate::inputs::{Inputs, SuiteName};
use crate::session::Session;

const VISITS_PER_THREAD: usize = 4;
/// After these warnings, lines that a test ran may be missing.
const LOSSES: [&str; 2] = ["empty-counters", "profile-mismatch"];

pub type Options<'a> = (&'a FormatArgs, &'a Config);
/// A suite and a build folder.
type Owner = (SuiteName, PathBuf);

pub struct RawVisit {
    pub visitor: usize,
    pub files: Vec<PathBuf>,
    pub owner: Owner,
    pub scratch: Option<Scratch>,
}

#[derive(Default)]
pub struct RawVisits {
    waiting: Vec<RawVisit>,
    sums: BTreeMap<Owner, TempDir>,
    /// Their files could not be summed, so they are read with everything else.
    kept: Vec<Scratch>,
}

impl RawVisits {
    /// Says whether it is time to `read`.
    pub fn push(&mut self, visit: RawVisit) -> bool {
        self.waiting.push(visit);
        self.waiting.len() >= VISITS_PER_THREAD * rayon::current_num_threads()
    }

    pub fn read(
        &mut self,
        session: &Session,
        options: Options,
        inputs: &mut Inputs,
        visits: &mut Visits,
        sweeper: &mut Sweeper,
    ) {
        let batch = std::mem::take(&mut self.waiting);
        let traces: Vec<_> = batch.par_iter().map(|visit| visit.trace(session, options, inputs)).collect();
        let mut summable: BTreeMap<Owner, Vec<RawVisit>> = BTreeMap::new();
        for (visit, (hits, is_complete)) in batch.into_iter().zip(traces) {
            visits.add(visit.visitor, &hits, is_complete);
            if is_complete && visit.scratch.is_some() {
                summable.entry(visit.owner.clone()).or_default().push(visit);
            } else {
                inputs.add_raw(&visit.owner.0, visit.files, &visit.owner.1);
                self.kept.extend(visit.scratch);
            }
        }
        for (owner, batch) in summable {
            let files: Vec<PathBuf> = batch.iter().flat_map(|visit| visit.files.iter().cloned()).collect();
            let build_dirs = build_dirs(inputs, &owner);
            let data = RawData { files: &files, build_dirs: &build_dirs, root: session.root(), only_what_ran: true };
            let (left, warnings) = match self.sums_of(&owner) {
                Some(sums) => formats::sum_raw_data(&data, options.0, options.1, sums),
                None => (files, Vec::new()),
            };
            warnings.into_iter().for_each(|warning| session.problems.add(warning));
            for visit in batch {
                match visit.scratch {
                    Some(scratch) if !visit.files.iter().any(|file| left.contains(file)) => {
                        sweeper.delete(scratch, session.problems);
                    }
                    scratch => self.kept.extend(scratch),
                }
            }
            inputs.add_raw(&owner.0, left, &owner.1);
        }
    }

    fn sums_of(&mut self, owner: &Owner) -> Option<&Path> {
        let folder = match self.sums.entry(owner.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(tempfile::tempdir().ok()?),
        };
        Some(folder.path())
    }

    /// The sums exist for as long as `self` does. Gives the folders to delete once the inputs are folded.
    pub fn hand_over(&mut self, session: &Session, inputs: &mut Inputs) -> Vec<Scratch> {
        for ((suite, build), sums) in &self.sums {
            inputs.add_raw_folder(suite, sums.path(), build, session.problems);
        }
        std::mem::take(&mut self.kept)
    }
}

fn build_dirs(inputs: &Inputs, (_, build): &Owner) -> Vec<PathBuf> {
    let mut folders: Vec<PathBuf> = inputs.plain_folders.iter().chain([build]).cloned().collect();
    // Of a program's copies the first is taken, which has to be the one that the last reading takes.
    folders.sort();
    folders
}

impl RawVisit {
    /// The lines that ran, and whether all could be read. If not, folding the same files will say why.
    fn trace(&self, session: &Session, (args, config): Options, inputs: &Inputs) -> (Vec<Hits>, bool) {
        let build_dirs = build_dirs(inputs, &self.owner);
        let data = RawData { files: &self.files, build_dirs: &build_dirs, root: session.root(), only_what_ran: true };
        let (mut hits, mut is_complete) = (Vec::new(), true);
        for (_, report) in formats::read_raw_data(&data, args, config) {
            let Ok(report) = report else {
                is_complete = false;
                continue;
            };
            is_complete &= !report.findings.iter().any(|finding| LOSSES.contains(&finding.code.as_str()));
            for file in &report.files {
                let (source, _) = session.sources.of_report(&file.path, &report.source_roots);
                let ran = file.lines.iter().filter(|(_, count)| *count > 0).map(|(line, _)| *line);
                if !source.is_foreign {
                    hits.push((source, ran.chain(file.clamped.iter().copied()).collect()));
                }
            }
        }
        (hits, is_complete)
    }
}
