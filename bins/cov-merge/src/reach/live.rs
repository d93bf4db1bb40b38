//! Folds each test's counters as its record arrives, so that its scratch folder can go at once.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use indicatif::ProgressBar;
use lib_common::config::Config;
use lib_common::records::{CoverageData, Finding};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::objects::{HeldObjects, Pool};
use super::visits::{Hits, Visits};
use crate::formats::{self, FormatArgs, RawData};
use crate::inputs::{InputFile, Inputs, Object, RunData, Streams, SuiteName};
use crate::paths::{self, Root};
use crate::problems::Problems;
use crate::session::Session;
use crate::settings::Settings;

/// A `coverage-data` record, with what its stream says of it.
#[derive(Debug)]
pub struct Arrival {
    pub data: CoverageData,
    pub suite: SuiteName,
    pub family: Option<String>,
}

/// A visitor's data that only LLVM's or Python's tools can read.
struct RawVisit {
    visitor: usize,
    files: Vec<PathBuf>,
    build_dir: PathBuf,
}

/// What is left to do once the streams have ended.
#[derive(Default)]
pub struct Pending {
    objects: HeldObjects,
    visits: Visits,
    raw: Vec<RawVisit>,
    scratch_folders: Vec<PathBuf>,
}

pub struct Live<'a> {
    settings: Settings,
    problems: &'a Problems,
    /// With the number of build folders that its root was chosen for.
    session: Option<(Session<'a>, usize)>,
    /// Operands brought data that belongs to no run.
    has_other_data: bool,
    families: BTreeSet<Option<String>>,
    /// Suites' folders from GPU runs, which are folded at the end.
    suites: Vec<Arrival>,
    /// By where a program would have written its counters.
    notes: FxHashMap<PathBuf, Option<InputFile>>,
    pending: Pending,
}

impl<'a> Live<'a> {
    /// `inputs` are those of the operands, before any stream is read.
    pub fn new(settings: Settings, inputs: &Inputs, problems: &'a Problems) -> Self {
        Self {
            settings,
            problems,
            session: None,
            has_other_data: !inputs.objects.is_empty() || !inputs.reports.is_empty() || !inputs.raw.is_empty(),
            families: BTreeSet::new(),
            suites: Vec::new(),
            notes: FxHashMap::default(),
            pending: Pending::default(),
        }
    }

    /// Deals with the `coverage-data` record that `streams` has just read, if it has.
    pub fn take(&mut self, inputs: &mut Inputs, streams: &mut Streams) {
        let Some(arrival) = streams.arrival.take() else { return };
        self.families.insert(arrival.family.clone());
        let folder = PathBuf::from(&arrival.data.dir);
        let is_scratch = arrival.data.scratch && folder.join(CoverageData::SCRATCH_MARKER).is_file();
        if arrival.data.test.is_none() {
            inputs.add_run_data(&arrival.data, &arrival.suite, self.problems);
            self.pending.scratch_folders.extend(is_scratch.then_some(folder));
            self.suites.extend(arrival.family.is_some().then_some(arrival));
            return;
        }
        let found = inputs.find_run_data(&arrival.data, &arrival.suite, self.problems);
        let pool = (folder.parent().unwrap_or(&folder).to_owned(), arrival.suite.clone());
        let has_raw = !found.raw.is_empty();
        self.visit(arrival, found, Some(&pool), inputs, streams);
        match (is_scratch, has_raw) {
            (true, false) => delete(&folder, self.problems),
            (true, true) => {
                delete(&folder.join(CoverageData::GCOV_FOLDER), self.problems);
                self.pending.scratch_folders.push(folder);
            }
            (false, _) => {}
        }
    }

    fn visit(&mut self, arrival: Arrival, found: RunData, pool: Option<&Pool>, inputs: &mut Inputs, streams: &Streams) {
        let Pending { objects, visits, raw, .. } = &mut self.pending;
        let visitor = visits.begin(arrival.data.test, arrival.family);
        let mut files = Vec::new();
        for (counters, original) in found.counters {
            let notes = self
                .notes
                .entry(original.clone().unwrap_or_else(|| counters.path.clone()))
                .or_insert_with(|| inputs.objects.notes_for(&counters, original, &arrival.suite, self.problems));
            match notes {
                Some(notes) => files.push((notes.clone(), counters)),
                None => visits.doubt(visitor),
            }
        }
        let started = session_for(self.session.take(), &self.settings, inputs, streams, self.problems);
        let (session, _) = self.session.insert(started);
        let (hits, is_complete) = objects.read(session, &files, pool);
        hits.iter().for_each(|hits| visits.add(visitor, hits));
        if !is_complete {
            visits.doubt(visitor);
        }
        if !found.raw.is_empty() {
            raw.push(RawVisit {
                visitor,
                files: found.raw,
                build_dir: paths::real(Path::new(&arrival.data.build_dir)),
            });
        }
    }

    /// Pairs the counters that are left, and settles the root.
    pub fn finish(mut self, inputs: &mut Inputs, streams: &Streams) -> (Session<'a>, Vec<Object>, Pending) {
        if self.families.len() == 1 && !self.has_other_data && streams.files.is_empty() {
            self.pending.visits.sole_family = self.families.pop_first().flatten();
        } else {
            for arrival in std::mem::take(&mut self.suites) {
                let found = inputs.find_run_data(&arrival.data, &arrival.suite, self.problems);
                self.visit(arrival, found, None, inputs, streams);
            }
        }
        let objects = inputs.objects.pair(self.problems);
        let (session, _) = session_for(self.session, &self.settings, inputs, streams, self.problems);
        (session, objects, self.pending)
    }
}

/// The first test fixes the root. A build that comes later can only be fitted to it.
fn session_for<'a>(
    started: Option<(Session<'a>, usize)>,
    settings: &Settings,
    inputs: &Inputs,
    streams: &Streams,
    problems: &'a Problems,
) -> (Session<'a>, usize) {
    let build_count = inputs.objects.build_folders.len();
    let Some((mut session, known)) = started else {
        return (Session::start(settings.clone(), &inputs.builds(), &streams.roots(), problems), build_count);
    };
    if known != build_count {
        let (builds, root) = (inputs.builds(), session.root().to_owned());
        let wanted = Root::choose(session.settings.root.as_deref(), &builds, &streams.roots()).folder;
        if wanted != root && root.starts_with(&wanted) {
            let message = format!(
                "a later build has sources outside {}, the root that earlier tests were counted under; pass --root {}",
                root.display(),
                wanted.display()
            );
            problems.add(Finding::error("root-too-narrow", message));
        }
        session.sources.root = Root::choose(Some(&root), &builds, &[]);
    }
    (session, build_count)
}

fn delete(folder: &Path, problems: &Problems) {
    if let Some(error) = fs::remove_dir_all(folder).err().filter(|error| error.kind() != std::io::ErrorKind::NotFound) {
        let message = format!("cannot delete this scratch folder: {error}");
        problems.add(Finding::warning("scratch-kept", message).in_file(folder));
    }
}

impl Pending {
    pub fn has_counters(&self) -> bool {
        !self.objects.is_empty()
    }

    /// Gives the objects that no test has run.
    pub fn fold(&mut self, session: &Session, objects: Vec<Object>, progress: &ProgressBar) -> Vec<Object> {
        std::mem::take(&mut self.objects).fold(session, objects, progress)
    }

    /// To be called once all data has been folded, since it deletes the last scratch folders.
    pub fn finish(mut self, session: &Session, inputs: &Inputs, args: &FormatArgs, config: &Config) -> Visits {
        for batch in self.raw.chunks(4 * rayon::current_num_threads()) {
            let traces: Vec<_> = batch.par_iter().map(|visit| visit.trace(session, inputs, args, config)).collect();
            for (visit, (hits, is_complete)) in batch.iter().zip(traces) {
                hits.iter().for_each(|hits| self.visits.add(visit.visitor, hits));
                if !is_complete {
                    self.visits.doubt(visit.visitor);
                }
            }
        }
        self.scratch_folders.iter().for_each(|folder| delete(folder, session.problems));
        self.visits
    }
}

impl RawVisit {
    /// The lines that ran, and whether all could be read. Folding the same files has reported any fault.
    fn trace(&self, session: &Session, inputs: &Inputs, args: &FormatArgs, config: &Config) -> (Vec<Hits>, bool) {
        let build_dirs: Vec<PathBuf> = inputs.plain_folders.iter().chain([&self.build_dir]).cloned().collect();
        let data = RawData { files: &self.files, build_dirs: &build_dirs, root: session.root(), only_what_ran: true };
        let (mut hits, mut is_complete) = (Vec::new(), true);
        for (_, report) in formats::read_raw_data(&data, args, config) {
            is_complete &= report.as_ref().is_ok_and(|report| report.findings.is_empty());
            let Ok(report) = report else { continue };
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
