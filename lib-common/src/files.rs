//! Opening inputs with errors that name them, and writing outputs whole or not at all.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// The kernel's own limit on a chain of symbolic links.
pub(crate) const MAX_LINKS: usize = 40;

pub fn open(path: &Path) -> Result<File> {
    let file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
    ensure!(!file.metadata().is_ok_and(|metadata| metadata.is_dir()), "{} is a folder; name a file", path.display());
    Ok(file)
}

pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    write_with(path, |out| out.write_all(contents.as_ref()))
}

/// Replaces a regular file atomically, making its folder if need be. A link is followed, and a
/// pipe, a device or an open descriptor such as `/dev/stdout` is written through.
pub fn write_with(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let written = replaceable_target(path).and_then(|target| match target {
        Some(target) => replace(&target, fill),
        None => write_through(path, fill),
    });
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// Where `path` leads, if that is a regular file or nothing yet.
fn replaceable_target(path: &Path) -> io::Result<Option<PathBuf>> {
    let mut target = path.to_owned();
    for _ in 0..MAX_LINKS {
        match fs::symlink_metadata(&target) {
            Ok(metadata) if metadata.is_symlink() => {
                let folder = fs::canonicalize(folder_of(&target))?;
                // These links are open descriptors: a file put in their place would miss the reader.
                if folder.starts_with("/proc") {
                    return Ok(None);
                }
                target = folder.join(fs::read_link(&target)?);
            }
            Ok(metadata) => return Ok(metadata.is_file().then_some(target)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Some(target)),
            Err(error) => return Err(error),
        }
    }
    Err(io::Error::other("too many levels of symbolic links"))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn replace(target: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let folder = folder_of(target);
    fs::create_dir_all(folder)?;
    // The umask applies, as for any new file; tempfile's own 0600 would lock out later CI steps.
    let temporary =
        tempfile::Builder::new().prefix(".rocm-ci-").permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    if let Ok(old) = fs::metadata(target) {
        temporary.as_file().set_permissions(old.permissions())?;
    }
    fill_buffered(temporary.as_file(), fill)?;
    temporary.persist(target)?;
    Ok(())
}

fn write_through(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    match fill_buffered(&open_through(path)?, fill) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        other => other,
    }
}

/// Opened anew, a redirected stdout would get a second offset, and one writer would overwrite the other.
fn open_through(path: &Path) -> io::Result<File> {
    use std::os::fd::AsFd;
    use std::os::unix::fs::MetadataExt;

    let wanted = fs::metadata(path)?;
    for descriptor in [io::stdout().as_fd(), io::stderr().as_fd()] {
        let own = File::from(descriptor.try_clone_to_owned()?);
        if own.metadata().is_ok_and(|own| (own.dev(), own.ino()) == (wanted.dev(), wanted.ino())) {
            return Ok(own);
        }
    }
    OpenOptions::new().append(true).open(path)
}

fn fill_buffered(file: &File, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, file);
    fill(&mut out)?;
    out.flush()
}

/// Adds to a file that others also add to, such as `GITHUB_ENV`, in one write.
pub fn append(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    OpenOptions::new()
        .create(true)
        .append(true)
        .open(path)
        .and_then(|mut file| file.write_all(contents.as_ref()))
        .with_context(|| format!("cannot append to {}", path.display()))
}
