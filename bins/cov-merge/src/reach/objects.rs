//! Objects whose notes stay in memory, so that each test costs only the reading of its counters.
//!
//! A line's count is not linear in the counters. So the counters are summed, as the compiler's runtime
//! does when a suite's tests share a folder, and the figures come from the sums.

use std::collections::BTreeMap;
use std::path::PathBuf;

use indicatif::ProgressBar;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::visits::Hits;
use crate::fold::LoadedNotes;
use crate::gcov::{Counters, Counts, Fault};
use crate::inputs::{InputFile, Object, SuiteName};
use crate::paths::Bucket;
use crate::session::Session;

/// Fewer counters files are read sooner than another thread wakes up.
const FILES_PER_THREAD: usize = 128;

/// A run's folder and a suite: the counters that `--coverage=suite` would have put in one place.
pub type Pool = (PathBuf, SuiteName);

struct Held {
    /// `None` if they cannot be read.
    notes: Option<LoadedNotes>,
    stamp: Option<[u8; 4]>,
    /// It adds nothing to the figures, but tests run the code of shared headers in it.
    is_excluded: bool,
    /// A fault of its counters has been reported. Every other test would have the same.
    was_faulty: bool,
    sums: BTreeMap<Pool, Counters>,
}

/// By the path of the notes.
#[derive(Default)]
pub struct HeldObjects(FxHashMap<PathBuf, Held>);

impl Held {
    fn load(session: &Session, file: &InputFile) -> Self {
        let is_excluded = session.settings.selection.excludes_object(&file.path, session.root());
        let (mut notes, stamp) = (LoadedNotes::with_excluded_sources(), file.stamp());
        let is_read = if is_excluded { notes.read(session, file).is_ok() } else { notes.load(session, file) };
        Self { notes: is_read.then_some(notes), stamp, is_excluded, was_faulty: false, sums: BTreeMap::new() }
    }

    fn trace(&self, file: &InputFile, counts: &mut Counts) -> Option<Result<(Counters, Vec<Hits>), Fault>> {
        self.notes.as_ref().map(|loaded| trace(loaded, file, counts))
    }

    /// Gives the notes, if the object counts.
    fn add_sums(&self, session: &Session, counts: &mut Counts) -> Option<&LoadedNotes> {
        let loaded = self.notes.as_ref().filter(|_| !self.is_excluded)?;
        for ((run, suite), sum) in &self.sums {
            counts.solve(&loaded.notes, sum);
            loaded.add(session, counts, &Bucket::of(suite.as_deref()), run);
        }
        Some(loaded)
    }
}

fn trace(loaded: &LoadedNotes, file: &InputFile, counts: &mut Counts) -> Result<(Counters, Vec<Hits>), Fault> {
    let (notes, mut counters) = (&loaded.notes, Counters::default());
    counters.read(&mut file.open()?, notes)?;
    let mut hits = Vec::new();
    if counters.are_all_zero() {
        // A program writes a file for each of its objects, and a test runs few of them.
        return Ok((Counters::default(), hits));
    }
    counts.solve(notes, &counters);
    for file in notes.files() {
        // Threads that lose updates can make a count negative, but only where they ran.
        let lines: Vec<u32> = counts.lines(notes, file).filter(|(_, count)| *count != 0).map(|it| it.0).collect();
        if !lines.is_empty() {
            hits.push((loaded.sources[file.id() as usize].clone(), lines));
        }
    }
    Ok((counters, hits))
}

impl HeldObjects {
    /// Reads `(notes, counters)` pairs, and adds the counters to a pool if one is given.
    /// Gives the lines that ran, and whether every file could be read.
    pub fn read(
        &mut self,
        session: &Session,
        files: &[(InputFile, InputFile)],
        pool: Option<&Pool>,
    ) -> (Vec<Hits>, bool) {
        let new: Vec<&InputFile> = files.iter().map(|it| &it.0).filter(|it| !self.0.contains_key(&it.path)).collect();
        self.0.par_extend(new.into_par_iter().map(|notes| (notes.path.clone(), Held::load(session, notes))));
        let traces: Vec<_> = (files.par_iter().with_min_len(FILES_PER_THREAD))
            .map_init(Counts::default, |counts, (notes, counters)| self.0[&notes.path].trace(counters, counts))
            .collect();

        let (mut all_hits, mut is_complete) = (Vec::new(), true);
        for ((notes, file), mut trace) in files.iter().zip(traces) {
            let Some(held) = self.0.get_mut(&notes.path) else { continue };
            if matches!(trace, Some(Err(_))) && notes.stamp() != held.stamp && notes.stamp() == file.stamp() {
                // A test has compiled the object again.
                held.add_sums(session, &mut Counts::default());
                *held = Held::load(session, notes);
                trace = held.trace(file, &mut Counts::default());
            }
            is_complete &= matches!(trace, Some(Ok(_)));
            let Some(trace) = trace else { continue };
            let (counters, hits) = trace.unwrap_or_else(|fault| {
                if !held.is_excluded && !std::mem::replace(&mut held.was_faulty, true) {
                    session.problems.bad_input(fault.code, &file.path, fault.message);
                }
                Default::default()
            });
            if let Some(pool) = pool {
                held.sums.entry(pool.clone()).or_default().add(&counters);
            }
            all_hits.extend(hits);
        }
        (all_hits, is_complete)
    }

    /// Adds the sums to the figures, with any other counters of the same objects. Gives the objects that are left.
    pub fn fold(self, session: &Session, objects: Vec<Object>, progress: &ProgressBar) -> Vec<Object> {
        let (own, mut others): (Vec<_>, _) = objects.into_iter().partition(|it| self.0.contains_key(&it.notes.path));
        // Those that a test has deleted count in no suite.
        others.retain(|object| !object.counters.is_empty());
        own.par_iter().for_each_init(<(Counters, Counts)>::default, |(counters, counts), object| {
            if let Some(loaded) = self.0[&object.notes.path].add_sums(session, counts) {
                loaded.add_counters(session, object, counters, counts);
            }
            progress.inc(1);
        });
        others
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
