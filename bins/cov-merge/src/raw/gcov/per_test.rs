//! Objects whose .gcno files stay in memory, so that each test costs only the reading of its .gcda files.
//!
//! A line's count is not linear in the counters. So the counters are summed, as the compiler's runtime
//! does when a suite's tests share a directory, and the figures come from the sums.

use std::collections::BTreeMap;
use std::path::PathBuf;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::notes::{LoadedNotes, report};
use super::pairing::{Stamp, stamp_of};
use crate::collector::{Bucket, Collector};
use crate::files::{InputFile, SuiteName};
use crate::gcov::{Counters, Counts, Fault};
use crate::raw::{Hits, Trace};

/// Fewer .gcda files are read sooner than another thread wakes up.
const FILES_PER_THREAD: usize = 128;

/// A run's directory and a suite: the counters that `--coverage=suite` would have put in one place.
type SumKey = (PathBuf, SuiteName);

pub struct Queued {
    pub dir_number: usize,
    /// Each .gcda file after its .gcno file.
    pub files: Vec<(InputFile, InputFile)>,
    /// Some .gcda file has no .gcno file.
    pub has_orphans: bool,
    /// `None` for a whole suite's files, which are read again at the end.
    pub key: Option<SumKey>,
}

pub struct CachedObject {
    /// `None` if the .gcno file cannot be read.
    notes: Option<LoadedNotes>,
    stamp: Stamp,
    /// It adds nothing to the figures, but tests run the code of shared headers in it.
    is_excluded: bool,
    /// A fault of a .gcda file has been reported. Every other test would have the same.
    was_faulty: bool,
    sums: BTreeMap<SumKey, Counters>,
}

impl CachedObject {
    fn load(collector: &Collector, gcno: &InputFile) -> Self {
        let is_excluded = collector.settings.selection.excludes_object(&gcno.path, &collector.settings.root);
        let (mut notes, stamp) = (LoadedNotes { keeps_excluded: true, ..LoadedNotes::default() }, stamp_of(gcno));
        let is_read = if is_excluded { notes.read(collector, gcno).is_ok() } else { notes.load(collector, gcno) };
        Self { notes: is_read.then_some(notes), stamp, is_excluded, was_faulty: false, sums: BTreeMap::new() }
    }

    fn trace(&self, gcda: &InputFile, counts: &mut Counts) -> Option<Result<(Counters, Hits), Fault>> {
        self.notes.as_ref().map(|loaded| trace(loaded, gcda, counts))
    }

    /// Gives the notes, if the object counts.
    pub fn add_sums(&self, collector: &Collector, counts: &mut Counts) -> Option<&LoadedNotes> {
        if self.is_excluded {
            return None;
        }
        let loaded = self.notes.as_ref()?;
        for ((run, suite), sum) in &self.sums {
            loaded.add(collector, sum, counts, &Bucket::of(suite), run);
        }
        Some(loaded)
    }
}

fn trace(loaded: &LoadedNotes, gcda: &InputFile, counts: &mut Counts) -> Result<(Counters, Hits), Fault> {
    let (notes, mut counters, mut hits) = (&loaded.notes, Counters::default(), Vec::new());
    loaded.read_gcda(gcda, &mut counters)?;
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

/// By the path of the .gcno file.
pub type ObjectCache = FxHashMap<PathBuf, CachedObject>;

impl Queued {
    /// Also adds the counters to their objects' sums.
    pub fn trace(self, cache: &mut ObjectCache, collector: &Collector) -> Trace {
        let new: Vec<_> = self.files.iter().map(|it| &it.0).filter(|gcno| !cache.contains_key(&gcno.path)).collect();
        cache.par_extend(new.into_par_iter().map(|gcno| (gcno.path.clone(), CachedObject::load(collector, gcno))));
        let outcomes: Vec<_> = (self.files.par_iter().with_min_len(FILES_PER_THREAD))
            .map_init(Counts::default, |counts, (gcno, gcda)| cache[&gcno.path].trace(gcda, counts))
            .collect();

        let mut trace = Trace { dir_number: self.dir_number, has_gaps: self.has_orphans, ..Trace::default() };
        for ((gcno, gcda), mut outcome) in self.files.iter().zip(outcomes) {
            let Some(object) = cache.get_mut(&gcno.path) else { continue };
            if matches!(outcome, Some(Err(_))) && stamp_of(gcno) != object.stamp && stamp_of(gcno) == stamp_of(gcda) {
                // A test has compiled the object again.
                object.add_sums(collector, &mut Counts::default());
                *object = CachedObject::load(collector, gcno);
                outcome = object.trace(gcda, &mut Counts::default());
            }
            trace.has_gaps |= !matches!(outcome, Some(Ok(_)));
            let Some(outcome) = outcome else { continue };
            let (counters, hits) = outcome.unwrap_or_else(|fault| {
                if !object.is_excluded && !std::mem::replace(&mut object.was_faulty, true) {
                    report(collector, gcda, fault);
                }
                Default::default()
            });
            if let Some(key) = &self.key {
                object.sums.entry(key.clone()).or_default().add(&counters);
            }
            trace.hits.extend(hits);
        }
        trace
    }
}
