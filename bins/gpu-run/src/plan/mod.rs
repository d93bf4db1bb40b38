//! Which tests of a build directory run, and why the others do not.

mod filters;

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use lib_common::ctest::{AfterRules, BuildTree, Ctest, Custom, Exclusions, ListedTest, Listing, Suites, families_of};
use lib_common::records::{Gpu, Shard, TestResult, TestStatus};
use lib_common::text::counted;
use lib_common::{Stage, codes};

use crate::baseline::Baseline;
use crate::command_tests::CommandTests;
use crate::history::History;
use crate::impact::{self, ImpactSettings, Saving};
use crate::input::Target;
use crate::known_failures::{self, KnownFailures};
use crate::overlay::resources::{self, ResourceKinds};
use crate::planned_test::{PlannedTest, Selection};
use crate::replay::Replay;
use crate::run_dir::plain_name;
use crate::settings::Settings;
use crate::sharding::{self, ShardSpec};
use crate::{needs, split};

pub struct PlanSettings {
    pub suites: Suites,
    /// They come from flags, and override those of the `test` records.
    pub forces_suites: bool,
    pub exclusions: Exclusions,
    pub after: AfterRules,
    pub tests_from_file: Option<PathBuf>,
    pub exclude_from_file: Option<PathBuf>,
    pub rerun_failed: bool,
    pub replay: Option<Replay>,
    /// The user has given -R, which then chooses in place of the replayed run.
    pub picks_names: bool,
    pub follows_dependencies: bool,
    pub baseline: Option<PathBuf>,
    pub impact: Option<ImpactSettings>,
    pub shard: Option<ShardSpec>,
    pub shared_build: bool,
    pub gpu_limit: usize,
    /// Those that the run may use.
    pub gpus: Vec<Gpu>,
    pub config_file: String,
    /// The config is about no other tests than this tree's, so a rule that matches none is unused.
    pub has_all_tests: bool,
}

pub struct Plan {
    pub tree: BuildTree,
    /// The tests, if they are not a project's.
    pub commands: Option<CommandTests>,
    pub ctest: Ctest,
    pub custom: Custom,
    pub repeats_fixtures: bool,
    /// Of every test of the tree, selected or not.
    pub listed_names: Vec<Vec<u8>>,
    /// The project's own resources.
    pub resources: Option<ResourceKinds>,
    /// Those that are given to ctest, in the order of the listing.
    pub tests: Vec<PlannedTest>,
    pub excluded: Vec<TestResult>,
    pub filtered_out: usize,
    pub shard: Option<Shard>,
    pub saving: Option<Saving>,
    pub known_failures: KnownFailures,
}

impl Plan {
    /// `None` if the filters leave no test, or an `after` or a `split` is wrong, which has been reported.
    pub fn make(stage: &Stage, settings: &Settings, options: &PlanSettings, target: &Target) -> Result<Option<Self>> {
        let commands = target.records.as_deref().filter(|_| target.has_commands).map(CommandTests::new).transpose()?;
        let tree = match &commands {
            Some(commands) => commands.tree(&target.dir)?,
            None => BuildTree::open(&target.dir, target.config.as_deref())?,
        };
        let tree = tree.with_environment(settings.preset.environment.clone());
        let ctest = Ctest::find(&tree)?;
        let Listing { mut tests, custom, resource_file, repeats_fixtures } = ctest.list(&tree)?;
        let errors = options.after.apply(&mut tests).errors;
        if !errors.is_empty() {
            for error in errors {
                stage.report(error);
            }
            return Ok(None);
        }
        let known_failures = KnownFailures::new(&settings.rules, &tests, &options.gpus, &options.config_file);
        for finding in known_failures.unused().filter(|_| options.has_all_tests) {
            stage.report(finding);
        }
        let families = families_of(&options.gpus);
        let listed_names = tests.iter().map(|test| test.raw_name.clone()).collect();
        let mut tests = filter_tests(stage, settings, options, target, &tree, &ctest, tests)?;
        let listed = tests.len();
        let filtered_out = tests.iter().filter(|test| test.selection == Selection::Omitted).count();
        let has_work = tests.iter().any(|test| test.is_candidate() && test.exclusion.is_none());

        let mut case_times = HashMap::new();
        if let Some(path) = &options.baseline {
            let may_split = settings.rules.iter().any(|rule| rule.config.split.is_some());
            let mut baseline = Baseline::read(path, options.impact.is_some(), may_split)?;
            case_times = std::mem::take(&mut baseline.case_times);
            for test in &mut tests {
                test.baseline_seconds = baseline.seconds.get(&test.listed.name).copied();
            }
            if let Some(impact) = &options.impact {
                let reasons = impact::reasons(stage, impact, &tree, &baseline, &tests)?;
                for (test, reason) in tests.iter_mut().zip(reasons).filter(|(test, _)| test.is_candidate()) {
                    test.selection = match reason {
                        Some(_) => Selection::Run { reason },
                        None => Selection::Excluded { reason: "the change cannot affect it".to_owned() },
                    };
                }
            }
        }
        let shards = options.shard.map_or(1, |spec| spec.count as usize);
        let Some(mut tests) = split::into_slices(stage, settings, &families, tests, shards, case_times) else {
            return Ok(None);
        };
        let shard = options.shard.map(|spec| sharding::select(stage, spec, options.shared_build, &mut tests));
        let tests = split::join_slices(tests);
        let saving = options.impact.is_some().then(|| impact::report_saving(stage, &tests));
        let (tests, excluded) = apply_exclusions(tests);

        // It is no error if other shards have all the work, or the change affects none of it.
        if !has_work {
            ensure!(listed > 0, "{} has no tests; was it configured with testing enabled?", tree.dir().display());
            let message = format!(
                "no test is selected: of {}, {} disabled, {} excluded, and the rest filtered out",
                counted(listed, "test"),
                tests.len(),
                excluded.len()
            );
            stage.report(codes::NOTHING_SELECTED.finding(message));
            if tests.is_empty() && excluded.is_empty() {
                return Ok(None);
            }
        }
        let resource_file = settings.ctest.resource_file.as_deref().or(resource_file.as_deref());
        let resources = resource_file.map(resources::of_project).transpose()?;
        if let Some(finding) =
            needs::slots_meant_as_gpus(settings, &tests, resources.as_ref(), &families, options.gpu_limit)
        {
            stage.report(finding);
        }
        let tests = split::into_parts(settings, options.gpu_limit, tests);
        Ok(Some(Self {
            tree,
            commands,
            ctest,
            custom,
            repeats_fixtures,
            listed_names,
            resources,
            tests,
            excluded,
            filtered_out,
            shard,
            saving,
            known_failures,
        }))
    }
}

/// Every test of the tree. Those that pass the filters are selected.
fn filter_tests(
    stage: &Stage,
    settings: &Settings,
    options: &PlanSettings,
    target: &Target,
    tree: &BuildTree,
    ctest: &Ctest,
    listing: Vec<ListedTest>,
) -> Result<Vec<PlannedTest>> {
    let history = History::load(tree);
    let allowed = filters::allowed_by_ctest(ctest, tree, &settings.ctest, &listing)?;
    let records = filters::match_records(stage, tree, &listing, target.records.as_deref().unwrap_or_default());
    let wanted = options.tests_from_file.as_deref().map(|path| filters::names_in(stage, path, &listing)).transpose()?;
    let unwanted = options.exclude_from_file.as_deref().map(|path| filters::names_in(stage, path, &listing));
    let unwanted = unwanted.transpose()?.unwrap_or_default();

    let replay = options.replay.as_ref().filter(|_| !options.picks_names);
    replay.map_or(Ok(()), |replay| replay.check_failures(stage, &listing))?;

    let (mut tests, families) = (Vec::new(), families_of(&options.gpus));
    for (listed, record) in listing.into_iter().zip(records) {
        let is_selected = allowed.contains(&listed.number)
            && (target.records.is_none() || record.is_some())
            && wanted.as_ref().is_none_or(|names| names.contains(&listed.name))
            && !unwanted.contains(&listed.name)
            && replay.is_none_or(|replay| replay.has_failed(&listed))
            && (!options.rerun_failed || history.has_failed(&listed.name));
        tests.push(PlannedTest {
            suite: match record {
                Some(record) if !options.forces_suites && (record.suite.is_some() || !target.has_commands) => {
                    record.suite.clone()
                }
                _ => options.suites.suite_of(&listed.labels).map(str::to_owned),
            },
            selection: if is_selected { Selection::Run { reason: None } } else { Selection::Omitted },
            // ctest's filters also let through the fixtures of what they select.
            is_requested: is_selected && settings.ctest.names.as_ref().is_none_or(|it| it.is_match(&listed.raw_name)),
            exclusion: options.exclusions.reason(&listed.name, &listed.labels).or_else(|| record?.excluded.clone()),
            gpus: needs::of_test(settings, &listed, &families, options.gpu_limit),
            requests: needs::requests_of(settings, &listed),
            is_known_flaky: known_failures::is_flaky(&settings.rules, &listed),
            baseline_seconds: None,
            last_seconds: history.seconds(&listed.name),
            log_name: plain_name(&lib_common::secrets::masked_name(&listed.name), ""),
            part: None,
            listed,
        });
    }
    if options.follows_dependencies {
        filters::add_dependencies(&mut tests);
    } else {
        filters::add_fixtures(&mut tests, &allowed);
    }
    Ok(tests)
}

/// The tests that run, and the results of those that are excluded.
fn apply_exclusions(all: Vec<PlannedTest>) -> (Vec<PlannedTest>, Vec<TestResult>) {
    let (mut tests, mut excluded, mut log_names) = (Vec::new(), Vec::new(), HashSet::new());
    for mut test in all {
        match (&test.selection, &test.exclusion) {
            (Selection::Omitted, _) | (Selection::SharedFixture, Some(_)) => {}
            (_, Some(reason)) | (Selection::Excluded { reason }, None) => {
                excluded.push(test.result(TestStatus::Excluded, Some(reason.clone())));
            }
            (Selection::Run { .. } | Selection::SharedFixture, None) => {
                // Artifacts get unpacked on file systems that ignore case.
                if !log_names.insert(test.log_name.to_lowercase()) {
                    test.log_name += &format!("@{}", test.listed.number);
                }
                tests.push(test);
            }
        }
    }
    (tests, excluded)
}
