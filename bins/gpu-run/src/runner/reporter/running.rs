//! The tests that are running: their output as it comes, and a reminder of those that take long.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use lib_common::records::Start;
use lib_common::terminal::inert;

use super::screen::Screen;
use crate::runner::log;

struct Attempt {
    start: Start,
    reminder: Instant,
    /// How much of its log has been shown.
    shown: u64,
}

/// By the path of the log.
#[derive(Default)]
pub struct Running(BTreeMap<PathBuf, Attempt>);

impl Running {
    pub fn add(&mut self, log: PathBuf, start: Start, screen: &Screen) {
        let reminder = Instant::now() + screen.options.progress_interval;
        self.0.insert(log, Attempt { start, reminder, shown: 0 });
    }

    pub fn remove(&mut self, log: &Path, screen: &Screen) {
        if let Some(mut attempt) = self.0.remove(log) {
            attempt.show_output(log, screen);
        }
    }

    pub fn show(&mut self, screen: &Screen) {
        let (now, interval) = (Instant::now(), screen.options.progress_interval);
        for (log, attempt) in &mut self.0 {
            attempt.show_output(log, screen);
            if interval > Duration::ZERO && now >= attempt.reminder {
                attempt.reminder = now + interval;
                screen.still_running(&attempt.start);
            }
        }
    }
}

impl Attempt {
    /// The log is the buffer, so a slow terminal costs neither memory nor the test's time.
    fn show_output(&mut self, log: &Path, screen: &Screen) {
        if !screen.options.is_verbose {
            return;
        }
        let file = File::open(log::of_attempt(log, self.start.attempt)).or_else(|_| File::open(log));
        if let Ok(mut file) = file
            && file.seek(SeekFrom::Start(self.shown)).is_ok()
        {
            self.shown += screen.quote(file, &format!("{} | ", inert(&self.start.name)));
        }
    }
}
