use lib_common::ctest::ListedTest;
use lib_common::records::TestStatus::{Crashed, Failed, NotRun, Passed, Skipped, Timeout};

use super::*;

const NO_RETRIES: RetryPolicy = RetryPolicy {
    retries: 0,
    stop_on_failure: false,
    ctest_repeats: false,
    repeats_passes: false,
    repeats_fixtures: false,
};

/// Stands in for the runner, and keeps its own account of what became of each test.
struct Harness<'a> {
    lifecycle: Lifecycle<'a, ()>,
    /// Per test, each attempt that was launched, with its status once it has one.
    attempts: Vec<Vec<Option<TestStatus>>>,
    verdicts: Vec<Vec<TestResult>>,
    is_interrupted: bool,
    /// Answers to decisions that have not been sent yet.
    answers: Vec<Event<(), ()>>,
}

impl<'a> Harness<'a> {
    fn new(tests: &'a [PlannedTest], policy: RetryPolicy) -> Self {
        Self {
            lifecycle: Lifecycle::new(tests, policy),
            attempts: vec![Vec::new(); tests.len()],
            verdicts: vec![Vec::new(); tests.len()],
            is_interrupted: false,
            answers: Vec::new(),
        }
    }

    /// Sends one event, and leaves the answers to its decisions in `answers`.
    fn send_only(&mut self, event: Event<(), ()>) {
        self.is_interrupted |= matches!(event, Event::Interrupted);
        let launched = if let Event::Launched(test, ()) = event { Some(test) } else { None };
        let unlaunched = match event {
            Event::CtestJudged(test, status, _) if matches!(self.lifecycle.lives[test].state, State::Starting) => {
                Some((test, status))
            }
            _ => None,
        };
        for decision in self.lifecycle.handle(event) {
            match decision {
                Decision::Launch(test, _, ()) => {
                    assert!(self.verdicts[test].is_empty() && !self.is_interrupted);
                    self.answers.push(Event::Launched(test, ()));
                }
                Decision::Refuse(()) => {}
                Decision::Unlaunched(test, status) => assert_eq!(unlaunched, Some((test, status))),
                Decision::EndAttempt(test, (), status, reason) => {
                    assert!(!self.is_interrupted || status == NotRun);
                    *self.attempts[test].last_mut().unwrap() = Some(status);
                    let result = TestResult { attempts: 1, ..self.lifecycle.tests[test].result(status, reason) };
                    self.answers.push(Event::AttemptEnded(test, result.into()));
                }
                Decision::Report(test, result) => self.verdicts[test].push(*result),
            }
        }
        if let Some(test) = launched
            && self.lifecycle.attempt(test).is_some()
        {
            self.attempts[test].push(None);
        }
        // Without a launcher nothing has run, whatever ctest says. Only its time can have run out.
        if let Some((test, status)) = unlaunched
            && !matches!(self.lifecycle.lives[test].state, State::Deferred)
        {
            self.attempts[test].push((status == Timeout).then_some(status));
        }
        self.check_indexes();
    }

    fn check_indexes(&self) {
        let Lifecycle { lives, tests, .. } = &self.lifecycle;
        let those =
            |is: fn(&State<()>) -> bool| Vec::from_iter((0..lives.len()).filter(|test| is(&lives[*test].state)));
        assert_eq!(Vec::from_iter(self.lifecycle.running.clone()), those(|state| matches!(state, State::Running(()))));
        assert_eq!(Vec::from_iter(self.lifecycle.ended), those(|state| matches!(state, State::Ended)));
        let to_start = those(|state| matches!(state, State::Waiting | State::Starting));
        assert_eq!(self.lifecycle.waiting_or_starting, to_start.len());
        assert_eq!(self.lifecycle.deferred, those(|state| matches!(state, State::Deferred)).len());
        let open = those(|state| !matches!(state, State::Done(_)));
        assert_eq!(self.lifecycle.enabled_and_not_done, open.iter().filter(|it| !tests[**it].listed.disabled).count());
    }

    fn send(&mut self, event: Event<(), ()>) {
        self.send_only(event);
        while let Some(answer) = self.answers.pop() {
            self.send_only(answer);
        }
    }

    fn start(&mut self, test: usize) {
        self.send(Event::CtestStarted(test));
        self.send(Event::LauncherAsked(test, ()));
    }

    /// A launcher that is refused kills itself.
    fn run(&mut self, test: usize, status: TestStatus) {
        self.start(test);
        let status = if self.lifecycle.attempt(test).is_some() { status } else { Crashed };
        self.send(Event::CtestJudged(test, status, None));
    }

    /// Checks what must hold after any events, and returns each test's verdict.
    fn finish(mut self) -> Vec<TestResult> {
        for (test, result) in self.lifecycle.finish(self.is_interrupted) {
            self.verdicts[test].push(result);
        }
        for (verdicts, attempts) in self.verdicts.iter().zip(&self.attempts) {
            assert_eq!(verdicts.len(), 1, "{verdicts:#?}");
            if verdicts[0].status == Passed {
                assert_eq!(attempts.last(), Some(&Some(Passed)));
                assert!(verdicts[0].flaky || !attempts.iter().flatten().any(|status| status.is_failure()));
            }
        }
        self.verdicts.concat()
    }
}

fn planned(name: &str, depends: &[&str]) -> PlannedTest {
    let depends = depends.iter().map(ToString::to_string).collect();
    ListedTest { name: name.to_owned(), depends, ..ListedTest::default() }.into()
}

fn summary(verdicts: &[TestResult]) -> Vec<(TestStatus, u32)> {
    verdicts.iter().map(|result| (result.status, result.attempts)).collect()
}

/// Each depends only on earlier ones, and some share a name.
fn random_tests(random: &mut fastrand::Rng) -> Vec<PlannedTest> {
    let mut tests: Vec<PlannedTest> = Vec::new();
    for index in 0..random.usize(1..7) {
        let mut test = planned(&format!("t{index}"), &[]);
        test.listed.disabled = random.u8(..10) == 0;
        if random.u8(..4) == 0 {
            test.listed.fixtures_setup.push("fixture".to_owned());
        }
        match (random.choice(&tests), random.u8(..8)) {
            (Some(earlier), 0..=2) => test.listed.depends.push(earlier.listed.name.clone()),
            (Some(earlier), 3) if earlier.listed.name == format!("t{}", index - 1) => {
                test.listed.name.clone_from(&earlier.listed.name);
            }
            _ => {}
        }
        tests.push(test);
    }
    tests
}

fn random_policy(random: &mut fastrand::Rng) -> RetryPolicy {
    let (retries, stop_on_failure, ctest_repeats) = (random.u32(..3), random.u8(..4) == 0, random.bool());
    let [repeats_passes, repeats_fixtures] = [(); 2].map(|()| ctest_repeats && random.bool());
    RetryPolicy { retries, stop_on_failure, ctest_repeats, repeats_passes, repeats_fixtures }
}

fn random_status(random: &mut fastrand::Rng) -> TestStatus {
    random.choice([Passed, Passed, Passed, Failed, Crashed, Timeout, Skipped, NotRun]).unwrap()
}

#[test]
fn in_any_order_of_events_every_test_gets_one_verdict_and_passes_only_if_its_last_attempt_did() {
    let mut random = fastrand::Rng::with_seed(12);
    let (mut passed, mut flaky, mut interrupted) = (0, 0, 0);
    for _ in 0..3000 {
        let tests = random_tests(&mut random);
        let mut harness = Harness::new(&tests, random_policy(&mut random));
        for _ in 0..random.usize(..80) {
            let (test, status) = (random.usize(..tests.len()), random_status(&mut random));
            match random.u8(..100) {
                0 => harness.send_only(Event::Interrupted),
                1..=2 => harness.send_only(Event::Drain),
                3..=12 => harness.send_only(Event::CtestExited),
                13..=29 => harness.send_only(Event::CtestStarted(test)),
                30..=44 => harness.send_only(Event::LauncherAsked(test, ())),
                45..=59 => harness.send_only(Event::CtestJudged(test, status, None)),
                60..=69 => harness.run(test, status),
                70..=71 => harness.send_only(Event::Launched(test, ())),
                _ if harness.answers.is_empty() => {}
                // Answers come late and out of order, and some never.
                odds => {
                    let answer = harness.answers.swap_remove(random.usize(..harness.answers.len()));
                    let echo = match &answer {
                        Event::AttemptEnded(test, result) if odds > 90 => {
                            Some(Event::AttemptEnded(*test, result.clone()))
                        }
                        _ => None,
                    };
                    if odds > 73 {
                        for event in [answer].into_iter().chain(echo) {
                            harness.send_only(event);
                        }
                    }
                }
            }
        }
        for verdict in harness.finish() {
            passed += usize::from(verdict.status == Passed);
            flaky += usize::from(verdict.flaky);
            interrupted += usize::from(verdict.reason.as_deref() == Some("interrupted"));
        }
    }
    assert!(passed > 1000 && flaky > 100 && interrupted > 50, "too few of a kind: {passed} {flaky} {interrupted}");
}

#[test]
fn with_an_orderly_ctest_the_rounds_end_and_no_test_runs_before_what_it_depends_on_is_done() {
    let mut random = fastrand::Rng::with_seed(13);
    for _ in 0..1000 {
        let tests = random_tests(&mut random);
        let policy = RetryPolicy { retries: random.u32(..3), ..NO_RETRIES };
        let mut harness = Harness::new(&tests, policy);
        let mut rounds = 0;
        while harness.lifecycle.unfinished().next().is_some() {
            rounds += 1;
            assert!(rounds <= tests.len() * 3);
            for test in harness.lifecycle.next_round() {
                let depends = harness.lifecycle.by_name.all(&tests[test].listed.depends);
                let must_wait = Vec::from_iter(depends).iter().any(|it| *it < test && harness.verdicts[*it].is_empty());
                let before = harness.attempts[test].len();
                harness.run(test, random_status(&mut random));
                assert!(!must_wait || harness.attempts[test].len() == before);
            }
            assert!(!harness.lifecycle.expects_more());
            harness.send(Event::CtestExited);
        }
        for verdict in harness.finish() {
            assert!((1..=policy.retries + 1).contains(&verdict.attempts), "{verdict:#?}");
        }
    }
}

#[test]
fn a_pass_on_a_retry_is_flaky_and_its_dependent_waits_for_it() {
    let tests = [planned("a", &[]), planned("b", &["a"]), planned("c", &[])];
    let mut harness = Harness::new(&tests, RetryPolicy { retries: 1, ..NO_RETRIES });
    for (test, status) in [(0, Failed), (1, Passed), (2, Passed)] {
        harness.run(test, status);
    }
    harness.send(Event::CtestExited);
    assert_eq!(harness.lifecycle.next_round(), [0, 1]);
    harness.run(0, Passed);
    harness.run(1, Passed);
    let verdicts = harness.finish();
    assert_eq!(summary(&verdicts), [(Passed, 2), (Passed, 1), (Passed, 1)]);
    assert!(verdicts[0].flaky);
}

#[test]
fn a_failed_setup_is_in_the_next_round_but_does_not_run_again() {
    let mut tests = [planned("setup", &[]), planned("user", &["setup"])];
    tests[0].listed.fixtures_setup.push("fixture".to_owned());
    let mut harness = Harness::new(&tests, NO_RETRIES);
    harness.run(0, Failed);
    harness.send(Event::Drain);
    harness.send(Event::CtestExited);
    assert_eq!(harness.lifecycle.next_round(), [0, 1]);
    harness.run(0, Passed);
    harness.send(Event::CtestStarted(1));
    harness.send(Event::CtestJudged(1, NotRun, None));
    assert_eq!(harness.verdicts[1].len(), 1);
    assert_eq!(summary(&harness.finish()), [(Failed, 1), (NotRun, 0)]);
}

#[test]
fn a_test_that_ends_well_after_an_interrupt_has_not_passed() {
    let tests = [planned("a", &[]), planned("b", &[])];
    let mut harness = Harness::new(&tests, NO_RETRIES);
    harness.start(0);
    harness.send(Event::Interrupted);
    harness.send(Event::CtestJudged(0, Passed, None));
    harness.run(1, Passed);
    assert_eq!(summary(&harness.finish()), [(NotRun, 1), (NotRun, 0)]);
}

#[test]
fn a_repeat_that_is_cut_short_does_not_keep_the_earlier_pass() {
    let tests = [planned("a", &[])];
    let mut harness = Harness::new(&tests, RetryPolicy { ctest_repeats: true, ..NO_RETRIES });
    harness.run(0, Passed);
    harness.start(0);
    assert_eq!(summary(&harness.finish()), [(NotRun, 2)]);
}

#[test]
fn stop_on_failure_waits_for_the_retries_and_then_launches_nothing() {
    let tests = [planned("a", &[]), planned("b", &[])];
    let mut harness = Harness::new(&tests, RetryPolicy { retries: 1, stop_on_failure: true, ..NO_RETRIES });
    for is_stopped in [false, true] {
        harness.run(0, Failed);
        harness.run(1, Passed);
        harness.send(Event::CtestExited);
        assert_eq!(harness.lifecycle.is_stopped(), is_stopped);
    }
    assert_eq!(summary(&harness.finish()), [(Failed, 2), (NotRun, 0)]);
}

#[test]
fn no_verdict_but_a_timeout_counts_without_a_launcher() {
    let tests = [planned("a", &[])];
    for status in [Passed, Skipped, Failed, Crashed] {
        let mut lifecycle = Lifecycle::<()>::new(&tests, NO_RETRIES);
        lifecycle.handle::<()>(Event::CtestStarted(0));
        let decisions = lifecycle.handle::<()>(Event::CtestJudged(0, status, None));
        assert!(matches!(&decisions[..], [Decision::Unlaunched(0, _), Decision::Report(0, it)] if it.status == NotRun));
    }
}

#[test]
fn a_repeat_that_cannot_start_does_not_keep_the_earlier_pass() {
    let tests = [planned("a", &[])];
    let mut harness = Harness::new(&tests, RetryPolicy { ctest_repeats: true, ..NO_RETRIES });
    harness.run(0, Passed);
    harness.send(Event::CtestStarted(0));
    harness.send(Event::CtestJudged(0, NotRun, None));
    harness.send(Event::CtestExited);
    assert_eq!(summary(&harness.finish()), [(NotRun, 1)]);
}

#[test]
fn a_round_that_drains_lets_a_test_finish_its_repeats() {
    let tests = [planned("a", &[]), planned("b", &[])];
    let mut harness = Harness::new(&tests, RetryPolicy { ctest_repeats: true, ..NO_RETRIES });
    harness.run(0, Passed);
    harness.send(Event::Drain);
    assert!(!harness.lifecycle.is_round_spent());
    harness.run(0, Failed);
    harness.run(1, Passed);
    harness.send(Event::CtestExited);
    assert_eq!(summary(&harness.finish()), [(Failed, 2), (NotRun, 0)]);
}

#[test]
fn a_round_is_spent_once_all_that_is_left_waits_for_a_retry() {
    let tests = [planned("a", &[]), planned("b", &["a"]), planned("c", &["b"]), planned("free", &[])];
    let mut harness = Harness::new(&tests, RetryPolicy { retries: 1, ..NO_RETRIES });
    harness.run(0, Failed);
    assert!(!harness.lifecycle.is_round_spent());
    harness.run(3, Passed);
    assert!(harness.lifecycle.is_round_spent());
}
