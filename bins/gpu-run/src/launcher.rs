//! What ctest starts in place of each test. It asks gpu-run for the test's variables and then
//! becomes the test, so that ctest sees the test's own output, status and signals.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{self, Command};

use anyhow::{Context, Result, bail};
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::sys::prctl;
use nix::sys::signal::{Signal, raise};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::overlay::resources::VARIABLE_PREFIX;

pub const FLAG: &str = "--internal-launch";

/// A variable that must reach the test, but not ctest or the launcher, travels under this prefix.
pub const HELD_BACK: &str = "GPU_RUN_TEST_";
/// How the names of the dynamic loader's variables begin.
pub const LOADER_PREFIXES: [&str; 2] = ["LD_", "GLIBC_TUNABLES"];

/// Where ctest looks for a program when it is given no `-C`.
const USUAL_CONFIGURATIONS: [&str; 6] =
    ["Release", "Debug", "MinSizeRel", "RelWithDebInfo", "Deployment", "Development"];

#[derive(Debug, Serialize, Deserialize)]
pub struct Request {
    /// The test's number in the overlay.
    pub number: usize,
    pub pid: u32,
    /// The variables in which ctest names the resources that it has given the test.
    pub resources: BTreeMap<String, String>,
}

/// The answer is a grant, or null for a test that must not start now.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Grant {
    pub set: BTreeMap<String, String>,
    pub unset: Vec<String>,
    /// Files that the test and its children keep locked for as long as they live.
    pub hold: Vec<OsString>,
    /// ctest's `-C` and its PATH, by which it would have found the program.
    pub configuration: Option<String>,
    pub search_path: OsString,
}

/// `words` are the socket's folder, the test's number, its program and its arguments.
pub fn main(words: &[OsString]) -> ! {
    let mut broker = None;
    let Err(error) = become_test(words, &mut broker);
    let _ = match broker {
        Some(mut broker) => write!(broker, "{error:#}"),
        None => writeln!(io::stderr(), "gpu-run: {error:#}"),
    };
    // No exit code would do: WILL_FAIL, SKIP_RETURN_CODE or a regex could turn it into a pass.
    let _ = raise(Signal::SIGKILL);
    process::abort()
}

fn become_test(words: &[OsString], broker: &mut Option<UnixStream>) -> Result<Infallible> {
    let [folder, number, program, arguments @ ..] = words else { bail!("{FLAG} is for gpu-run's own use") };
    prctl::set_pdeathsig(Signal::SIGKILL)?;
    let is_resource = |(name, _): &(String, String)| name.starts_with(VARIABLE_PREFIX);
    let variables = env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let request = Request {
        number: number.to_string_lossy().parse()?,
        pid: process::id(),
        resources: variables.filter(is_resource).collect(),
    };
    let socket = at_socket(Path::new(folder), |path| UnixStream::connect(path)).context("cannot reach gpu-run")?;
    let socket = broker.insert(socket);
    send(socket, &request)?;
    let grant = receive::<Option<Grant>>(socket)?.context("put off")?;

    let found = find_program(Path::new(program), &grant)
        .with_context(|| format!("cannot find the program {}; is it built?", program.display()))?;
    let mut command = Command::new(&found);
    command.args(arguments);
    restore_held_back(&mut command);
    for name in &grant.unset {
        command.env_remove(name);
    }
    command.envs(&grant.set);
    let _held = grant.hold.iter().map(|path| hold(Path::new(path))).collect::<Result<Vec<File>>>()?;
    Err(command.exec()).with_context(|| format!("cannot run {}", found.display()))
}

fn restore_held_back(command: &mut Command) {
    let mut restored = Vec::new();
    for (name, value) in env::vars_os() {
        if let Some(real) = name.as_bytes().strip_prefix(HELD_BACK.as_bytes()) {
            restored.push((OsStr::from_bytes(real).to_owned(), value));
            command.env_remove(&name);
        } else if is_for_loader(&name) {
            command.env_remove(&name);
        }
    }
    command.envs(restored);
}

pub fn is_for_loader(variable: &OsStr) -> bool {
    LOADER_PREFIXES.iter().any(|prefix| variable.as_bytes().starts_with(prefix.as_bytes()))
}

fn hold(path: &Path) -> Result<File> {
    let file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
    file.lock_shared()?;
    fcntl(&file, FcntlArg::F_SETFD(FdFlag::empty()))?;
    Ok(file)
}

/// ctest's own search: from the test's folder, in its configuration folders, and then in PATH.
fn find_program(program: &Path, grant: &Grant) -> Option<PathBuf> {
    let (folder, name) = (program.parent()?, program.file_name()?);
    let configurations = grant.configuration.as_deref().map_or(USUAL_CONFIGURATIONS.to_vec(), |one| vec![one]);
    let variants = configurations.iter().flat_map(|each| [folder.join(each).join(name), Path::new(each).join(program)]);
    let nearby = [program.to_owned()].into_iter().chain(variants).find(|path| path.exists() && !path.is_dir());
    let in_path = || {
        let folders = env::split_paths(&grant.search_path).filter(|_| folder.as_os_str().is_empty());
        folders.map(|folder| folder.join(name)).find(|path| lib_common::process::is_executable(path))
    };
    std::path::absolute(nearby.or_else(in_path)?).ok()
}

/// A socket's path may have only 107 bytes, so it is named through a descriptor of its folder.
pub fn at_socket<T>(folder: &Path, open: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    let folder = File::open(folder)?;
    open(Path::new(&format!("/proc/self/fd/{}/socket", folder.as_raw_fd())))
}

pub fn send(mut socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    socket.write_all(&line)
}

pub fn receive<T: DeserializeOwned>(socket: &UnixStream) -> io::Result<T> {
    let mut line = String::new();
    BufReader::new(socket).read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}
