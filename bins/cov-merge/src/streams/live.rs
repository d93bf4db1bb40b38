//! Whether stdin comes from a gpu-run as it runs. Only then may its scratch data be deleted.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use lib_common::records::{CoverageData, Run};
use lib_common::stream::pipe_id;
use nix::unistd::gethostname;

pub struct LivePipe {
    id: String,
    /// In seconds since 1970.
    opened: f64,
    /// The marker of the last run that was found to be live.
    live_marker: Option<PathBuf>,
}

impl LivePipe {
    /// `None` if stdin is no pipe.
    pub fn of_stdin() -> Option<Self> {
        let opened = SystemTime::now().duration_since(UNIX_EPOCH).ok()?.as_secs_f64();
        Some(Self { id: pipe_id(io::stdin())?, opened, live_marker: None })
    }

    /// gpu-run may have ended by now, and a filter such as jq may stand in between, so any of three signs will do.
    pub fn is_from(&mut self, run: &Run, data_dir: &Path) -> bool {
        let mut markers = data_dir.ancestors().map(|dir| dir.join(CoverageData::RUN_MARKER));
        let Some(marker) = markers.find(|marker| marker.is_file()) else { return false };
        if self.live_marker.as_ref() == Some(&marker) {
            return true;
        }
        let writes_to_this_pipe = fs::read(&marker).is_ok_and(|id| id == self.id.as_bytes());
        let began_since = run.started > Some(self.opened) && gethostname().is_ok_and(|name| name == *run.hostname);
        let is_running =
            File::open(&marker).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)));
        let is_live = writes_to_this_pipe || began_since || is_running;
        if is_live {
            self.live_marker = Some(marker);
        }
        is_live
    }
}
