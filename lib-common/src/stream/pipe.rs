//! Telling whether two processes hold the ends of one pipe.

use std::fs::File;
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};

/// Equal at both ends of a pipe. `None` for anything but a pipe or a socket, which ksh uses for one.
pub fn pipe_id(end: impl AsFd) -> Option<String> {
    let metadata = File::from(end.as_fd().try_clone_to_owned().ok()?).metadata().ok()?;
    let is_pipe = metadata.file_type().is_fifo() || metadata.file_type().is_socket();
    is_pipe.then(|| format!("pipe {}:{}", metadata.dev(), metadata.ino()))
}
