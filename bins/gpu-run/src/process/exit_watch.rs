//! The exit status of another process's child. ctest keeps its tests' to itself, but since
//! Linux 6.15 the kernel tells whoever holds a pidfd.

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use nix::libc;

use super::keeper::shell_status;

const PIDFD_INFO_EXIT: u64 = 1 << 3;

/// The first published size of the kernel's `struct pidfd_info`.
#[repr(C)]
#[derive(Default)]
struct PidfdInfo {
    mask: u64,
    cgroup: u64,
    ids: [u32; 11],
    exit_code: i32,
}

pub struct ExitWatch(Option<OwnedFd>);

impl ExitWatch {
    pub fn on(pid: u32) -> Self {
        // SAFETY: the call takes no pointers.
        let fd = unsafe { libc::syscall(libc::SYS_pidfd_open, pid, 0) };
        // SAFETY: the descriptor is new, so nothing else owns it.
        Self((fd >= 0).then(|| unsafe { OwnedFd::from_raw_fd(fd as i32) }))
    }

    /// The exit code or 128 plus the signal, once the parent has reaped the process.
    pub fn code(&self) -> Option<i32> {
        let mut info = PidfdInfo { mask: PIDFD_INFO_EXIT, ..PidfdInfo::default() };
        // SAFETY: the request carries the size of `info`, and the kernel writes no more than that.
        let failed =
            unsafe { libc::ioctl(self.0.as_ref()?.as_raw_fd(), libc::_IOWR::<PidfdInfo>(0xFF, 11), &mut info) };
        (failed == 0 && info.mask & PIDFD_INFO_EXIT != 0)
            .then(|| shell_status(ExitStatus::from_raw(info.exit_code)).into())
    }
}
