//! Folds each test's counters as its record arrives, so that its scratch folder can go at once.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use indicatif::ProgressBar;
use lib_common::records::{CoverageData, Finding};
use rustc_hash::FxHashMap;

use super::objects::HeldObjects;
use super::raw::{Options, RawVisit, RawVisits};
use super::scratch::{Scratch, Sweeper};
use super::visits::Visits;
use crate::inputs::{InputFile, Inputs, Object, Streams, SuiteName};
use crate::paths::Root;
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

/// What is left to do once the streams have ended.
#[derive(Default)]
pub struct Pending {
    objects: HeldObjects,
    visits: Visits,
    raw: RawVisits,
    /// To be deleted last.
    scratch: Vec<Scratch>,
    sweeper: Sweeper,
}

pub struct Live<'a> {
    settings: Settings,
    options: Options<'a>,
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
    /// Those that were searched while their tests still ran.
    builds: BTreeSet<PathBuf>,
    pending: Pending,
}

impl<'a> Live<'a> {
    /// `inputs` are those of the operands, before any stream is read.
    pub fn new(settings: Settings, options: Options<'a>, inputs: &Inputs, problems: &'a Problems) -> Self {
        Self {
            settings,
            options,
            problems,
            session: None,
            has_other_data: !inputs.objects.is_empty() || !inputs.reports.is_empty() || !inputs.raw.is_empty(),
            families: BTreeSet::new(),
            suites: Vec::new(),
            notes: FxHashMap::default(),
            builds: BTreeSet::new(),
            pending: Pending::default(),
        }
    }

    /// Deals with the `coverage-data` record that `streams` has just read, if it has.
    pub fn take(&mut self, inputs: &mut Inputs, streams: &mut Streams) {
        let Some(arrival) = streams.arrival.take() else { return };
        self.families.insert(arrival.family.clone());
        let scratch = Scratch::of(&arrival.data);
        if arrival.data.test.is_some() {
            return self.visit(arrival, scratch, inputs, streams);
        }
        inputs.add_run_data(&arrival.data, &arrival.suite, self.problems);
        self.pending.scratch.extend(scratch);
        self.suites.extend(arrival.family.is_some().then_some(arrival));
    }

    /// Notes the lines that a folder's counters reach. A test's counters also go to the sums.
    fn visit(&mut self, arrival: Arrival, scratch: Option<Scratch>, inputs: &mut Inputs, streams: &Streams) {
        let Arrival { data, suite, family } = arrival;
        let found = inputs.find_run_data(&data, &suite, self.problems);
        let run = Path::new(&data.dir).parent().filter(|_| data.test.is_some());
        let pool = run.map(|run| (run.to_owned(), suite.clone()));
        if pool.is_some() && !data.build_dir.is_empty() {
            self.builds.insert(found.build.clone());
        }
        let (mut files, mut has_all_notes) = (Vec::new(), true);
        for (counters, original) in found.counters {
            let notes = self
                .notes
                .entry(original.clone().unwrap_or_else(|| counters.path.clone()))
                .or_insert_with(|| inputs.objects.notes_for(&counters, original, &suite, self.problems));
            has_all_notes &= notes.is_some();
            files.extend(notes.clone().map(|notes| (notes, counters)));
        }

        let started = session_for(self.session.take(), &self.settings, inputs, streams, self.problems);
        let (session, _) = self.session.insert(started);
        let Pending { objects, visits, raw, sweeper, .. } = &mut self.pending;
        let visitor = visits.begin(data.test, family);
        let (hits, is_complete) = objects.read(session, &files, pool.as_ref());
        visits.add(visitor, &hits, is_complete && has_all_notes);
        if found.raw.is_empty() {
            scratch.into_iter().for_each(|scratch| sweeper.delete(scratch, self.problems));
        } else if raw.push(RawVisit { visitor, files: found.raw, owner: (suite, found.build), scratch }) {
            raw.read(session, self.options, inputs, visits, sweeper);
        }
    }

    /// Pairs the counters that are left, and settles the root.
    pub fn finish(mut self, inputs: &mut Inputs, streams: &Streams) -> (Session<'a>, Vec<Object>, Pending) {
        if self.families.len() == 1 && !self.has_other_data && streams.files.is_empty() {
            self.pending.visits.sole_family = self.families.pop_first().flatten();
        } else {
            for arrival in std::mem::take(&mut self.suites) {
                self.visit(arrival, None, inputs, streams);
            }
        }
        self.builds.iter().for_each(|build| inputs.objects.search_again(build, self.problems));
        let objects = inputs.objects.pair(self.problems);
        let (session, _) = session_for(self.session, &self.settings, inputs, streams, self.problems);
        let Pending { visits, raw, scratch, sweeper, .. } = &mut self.pending;
        raw.read(&session, self.options, inputs, visits, sweeper);
        scratch.extend(raw.hand_over(&session, inputs));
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

impl Pending {
    pub fn has_counters(&self) -> bool {
        !self.objects.is_empty()
    }

    /// Gives the objects that no test has run.
    pub fn fold(&mut self, session: &Session, objects: Vec<Object>, progress: &ProgressBar) -> Vec<Object> {
        std::mem::take(&mut self.objects).fold(session, objects, progress)
    }

    /// To be called once all data has been folded, since it deletes the last scratch folders.
    pub fn finish(mut self, problems: &Problems) -> Visits {
        self.scratch.into_iter().for_each(|scratch| self.sweeper.delete(scratch, problems));
        self.sweeper.finish(problems);
        self.visits
    }
}
