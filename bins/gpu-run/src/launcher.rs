//! What ctest starts in place of each test. It asks gpu-run for the test's variables and then
//! becomes the test, so that ctest sees the test's own output, status and signals. If it is refused, it kills itself.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use lib_common::files::normalize;
use lib_common::process::is_executable;
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::libc;
use nix::sys::prctl;
use nix::sys::signal::{Signal, raise};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::host;
use crate::wrapper::{Variables, Wrapper};

pub const FLAG: &str = "--internal-launch";

/// A variable that must reach the test, but not ctest or the launcher, travels under this prefix.
pub const HIDDEN_PREFIX: &str = "GPU_RUN_TEST_";
/// How the variables begin in which ctest names a test's resources.
pub const RESOURCE_PREFIX: &str = "CTEST_RESOURCE_GROUP_";
/// How the names of the dynamic loader's variables begin.
pub const LOADER_PREFIXES: [&str; 2] = ["LD_", "GLIBC_TUNABLES"];
/// They would change what ctest prints.
pub const NOT_FOR_CTEST: [&str; 3] = ["CTEST_OUTPUT_ON_FAILURE", "CTEST_PROGRESS_OUTPUT", "CLICOLOR_FORCE"];
/// Holds ctest's own PATH, by which it would have found the program.
pub const SEARCH_PATH: &str = "GPU_RUN_SEARCH_PATH";

/// Where ctest looks for a program when it is given no `-C`.
const USUAL_CONFIGURATIONS: [&str; 6] =
    ["Release", "Debug", "MinSizeRel", "RelWithDebInfo", "Deployment", "Development"];

/// A launcher speaks as soon as it has connected.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, Serialize, Deserialize)]
pub struct Request {
    /// The test's number in the overlay.
    pub number: usize,
    pub pid: u32,
    /// As ctest has set them.
    pub variables: BTreeMap<String, String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Grant {
    pub set: BTreeMap<String, String>,
    pub unset: Vec<String>,
    /// Files that the test and its children keep locked for as long as they live.
    pub hold: Vec<OsString>,
    /// ctest's `-C`, by which it would have found the program.
    pub configuration: Option<String>,
    /// Variables that the launcher has only so that it can start. The test's own values are hidden.
    pub for_launcher: Vec<OsString>,
    /// To follow the test's own.
    pub arguments: Vec<String>,
    pub wrapper: Option<Wrapper>,
    /// The foreground process group to join, if a wrapped test gets the terminal.
    pub terminal: Option<i32>,
    /// gpu-run, whose debugger may attach to the test.
    pub runner_pid: u32,
}

impl Grant {
    /// `None` unsets a variable.
    pub fn change(&mut self, changes: Vec<(&str, Option<String>)>) {
        for (name, value) in changes {
            self.set.remove(name);
            match value {
                Some(value) => _ = self.set.insert(name.to_owned(), value),
                None => self.unset.push(name.to_owned()),
            }
        }
    }

    /// The test's variables, from the launcher's.
    pub fn applied_to(&self, own: impl Iterator<Item = (OsString, OsString)>) -> Variables {
        let (mut variables, mut restored) = (Variables::new(), Vec::new());
        for (name, value) in own {
            if let Some(real) = name.as_bytes().strip_prefix(HIDDEN_PREFIX.as_bytes()) {
                restored.push((OsStr::from_bytes(real).to_owned(), value));
            } else if name != SEARCH_PATH && !self.for_launcher.contains(&name) {
                variables.insert(name, value);
            }
        }
        variables.extend(restored);
        for name in &self.unset {
            variables.remove(OsStr::new(name));
        }
        variables.extend(self.set.iter().map(|(name, value)| (name.into(), value.into())));
        variables
    }
}

/// gpu-run's side of a launcher.
pub struct Launcher {
    socket: UnixStream,
    pub request: Request,
}

impl Launcher {
    /// `None` if it was killed before it spoke.
    pub fn accept(socket: UnixStream) -> Option<Self> {
        socket.set_read_timeout(Some(REQUEST_TIMEOUT)).ok()?;
        Some(Self { request: receive(&socket).ok()?, socket })
    }

    /// `None` means that the test must not start now.
    pub fn answer(&self, grant: Option<&Grant>) {
        // A launcher that has died meanwhile gets its verdict from ctest.
        let _ = send(&self.socket, &grant);
    }

    /// Why it could not become its test.
    pub fn error(&mut self) -> io::Result<Option<String>> {
        self.socket.set_nonblocking(true)?;
        let mut error = String::new();
        let _ = self.socket.read_to_string(&mut error);
        Ok((!error.is_empty()).then_some(error))
    }
}

/// Makes `dir`, and in it the socket that launchers connect to.
pub fn listen(dir: &Path) -> io::Result<UnixListener> {
    fs::create_dir(dir)?;
    let listener = at_socket(dir, |path| UnixListener::bind(path))?;
    listener.set_nonblocking(true).map(|()| listener)
}

/// `words` are the socket's directory, the test's number, its program and its arguments.
pub fn main(words: &[OsString]) -> ! {
    let mut runner = None;
    let Err(error) = become_test(words, &mut runner);
    let _ = match runner {
        Some(mut runner) => write!(runner, "{error:#}"),
        None => writeln!(io::stderr(), "gpu-run: {error:#}"),
    };
    // No exit code would do: WILL_FAIL, SKIP_RETURN_CODE or a regex could turn it into a pass.
    let _ = raise(Signal::SIGKILL);
    process::abort()
}

fn become_test(words: &[OsString], runner: &mut Option<UnixStream>) -> Result<Infallible> {
    let [dir, number, program, arguments @ ..] = words else { bail!("{FLAG} is for internal use only") };
    prctl::set_pdeathsig(Signal::SIGKILL)?;
    let request = Request {
        number: number.to_string_lossy().parse()?,
        pid: process::id(),
        variables: host::variables_as_text(env::vars_os()),
    };
    let socket = at_socket(Path::new(dir), |path| UnixStream::connect(path)).context("cannot reach gpu-run")?;
    let socket = runner.insert(socket);
    send(socket, &request)?;
    let grant = receive::<Option<Grant>>(socket)?.context("deferred")?;

    let found = find_program(Path::new(program), &grant)
        .with_context(|| format!("cannot find the program {}; is it built?", program.display()))?;
    let variables = grant.applied_to(env::vars_os());
    let mut command = match &grant.wrapper {
        Some(wrapper) => wrapper.command(&found, variables, grant.terminal)?,
        None => {
            let mut command = Command::new(&found);
            command.env_clear().envs(variables);
            command
        }
    };
    command.args(arguments).args(&grant.arguments);
    // Where the kernel lets a debugger attach only to its own children, this makes an exception.
    // SAFETY: the call takes no pointers.
    unsafe { libc::prctl(libc::PR_SET_PTRACER, libc::c_ulong::from(grant.runner_pid), 0, 0, 0) };
    let _locks = grant.hold.iter().map(|path| hold(Path::new(path))).collect::<Result<Vec<_>>>()?;
    Err(command.exec()).with_context(|| format!("cannot run {}", found.display()))
}

pub fn is_for_loader(variable: &OsStr) -> bool {
    LOADER_PREFIXES.iter().any(|prefix| variable.as_bytes().starts_with(prefix.as_bytes()))
}

/// `None` if the file has just been deleted. gpu-run still holds the lease, and restores it.
fn hold(path: &Path) -> Result<Option<File>> {
    let file = match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        opened => opened.with_context(|| format!("cannot open {}", path.display()))?,
    };
    file.lock_shared()?;
    fcntl(&file, FcntlArg::F_SETFD(FdFlag::empty()))?;
    Ok(Some(file))
}

/// ctest's own search: from the test's directory, in its configuration directories, and then in PATH.
fn find_program(program: &Path, grant: &Grant) -> Option<PathBuf> {
    let (dir, name) = (program.parent()?, program.file_name()?);
    let configurations = grant.configuration.as_deref().map_or(USUAL_CONFIGURATIONS.to_vec(), |one| vec![one]);
    let variants = configurations.iter().flat_map(|each| [dir.join(each).join(name), Path::new(each).join(program)]);
    let nearby = [program.to_owned()].into_iter().chain(variants).find(|path| path.exists() && !path.is_dir());
    let search_path = env::var_os(SEARCH_PATH).unwrap_or_default();
    let in_path = || env::split_paths(&search_path).map(|dir| dir.join(name)).find(|path| is_executable(path));
    let found = if dir.as_os_str().is_empty() { nearby.or_else(in_path) } else { nearby };
    // ctest takes out each `..` without looking at the files.
    Some(normalize(&std::path::absolute(found?).ok()?))
}

/// A socket's path may have only 107 bytes, so it is named through a descriptor of its directory.
fn at_socket<T>(dir: &Path, open: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    let dir = File::open(dir)?;
    open(Path::new(&format!("/proc/self/fd/{}/socket", dir.as_raw_fd())))
}

fn send(mut socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    socket.write_all(&line)
}

fn receive<T: DeserializeOwned>(socket: &UnixStream) -> io::Result<T> {
    let mut line = String::new();
    BufReader::new(socket).read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}
