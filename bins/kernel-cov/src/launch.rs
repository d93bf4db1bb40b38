//! Runs the compiler: with counters if that can be done, and else just as it was asked to run.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Output};
use std::{env, fs};

use anyhow::{Context, Result};
use lib_common::kernel_data::{COUNTS_EXTENSION, FORMAT, Module, NOTES_EXTENSION, Notes};
use lib_common::{files, terminal, text, usage_error};
use xxhash_rust::xxh3::xxh3_64;

use crate::cicc::StandIn;
use crate::dry_run::DryRun;
use crate::nvcc::{cannot_run, captured, first_error};
use crate::ptx::Options;
use crate::runtime;

const HEADER_EXTENSION: &str = "kcov.h";

enum Attempt {
    Counted(Vec<Module>),
    Interrupted(ExitStatus),
    /// Why not.
    Unmeasured(String),
}

pub fn compile(command: &[OsString], options: &Options) -> Result<ExitStatus> {
    let dry_run = DryRun::of(command)?;
    let sources = dry_run.sources();
    let has = |options: &[&str]| command.iter().any(|word| options.iter().any(|option| word == option));
    let compiles = !sources.is_empty() && !has(&["--dryrun", "-dryrun", "--clean-targets", "-clean"]);
    let object = if !compiles { None } else { output_of(command, &dry_run)? };
    let Some(object) = object else {
        let error = Command::new(&command[0]).args(&command[1..]).exec();
        return Err(error).with_context(|| cannot_run(command));
    };
    // The files of an earlier compilation describe other code.
    let remove = |extension| drop(fs::remove_file(object.with_added_extension(extension)));
    remove(NOTES_EXTENSION);
    remove(COUNTS_EXTENSION);

    let mut notes = Notes {
        format: FORMAT,
        id: format!("{:016x}", xxh3_64(object.as_os_str().as_bytes())),
        dir: text::from_bytes(env::current_dir()?.as_os_str().as_bytes()).into_owned(),
        sources,
        is_hit_or_miss: options.is_hit_or_miss,
        ..Notes::default()
    };
    for dir in options.excluded_dirs.iter().filter(|dir| !dir.exists()) {
        warn(&format!(
            "--exclude {} excludes nothing: there is no such directory under {}; use an absolute path",
            dir.display(),
            notes.dir
        ));
    }
    // A failure of the program would look like one of the compiler, and the fallback would run it again.
    let runs = has(&["--run", "-run"]).then(|| "--run is not supported; compile and run in separate steps".to_owned());
    let attempt = match runs.or(dry_run.obstacle()) {
        Some(obstacle) => Attempt::Unmeasured(obstacle),
        None => compile_with_counters(command, &dry_run, options, &object, &notes.id)
            .unwrap_or_else(|error| Attempt::Unmeasured(format!("{error:#}"))),
    };
    match attempt {
        Attempt::Counted(modules) => notes.modules = modules,
        Attempt::Interrupted(status) => return Ok(status),
        Attempt::Unmeasured(reason) => {
            remove(HEADER_EXTENSION);
            let status = duct::cmd(&command[0], &command[1..]).unchecked().run()?.status;
            if !status.success() {
                return Ok(status);
            }
            warn(&format!("the kernels of {} are not measured: {reason}", notes.sources.join(", ")));
            notes.unmeasured = Some(reason);
        }
    }
    notes.object_bytes = object.metadata().map_or(0, |metadata| metadata.len());
    files::write(&object.with_added_extension(NOTES_EXTENSION), serde_json::to_string(&notes)? + "\n")?;
    Ok(ExitStatus::default())
}

fn warn(message: &str) {
    let _ = writeln!(io::stderr(), "kernel-cov: warning: {}", terminal::inert(message));
}

/// `None` if it is not a regular file or its directory is missing, since no .kcno file can then be written beside it.
fn output_of(command: &[OsString], dry_run: &DryRun) -> Result<Option<PathBuf>> {
    let mut named = None;
    for (at, word) in command.iter().enumerate() {
        for option in ["-o", "--output-file"] {
            match word.as_bytes().strip_prefix(option.as_bytes()) {
                Some([]) => named = command.get(at + 1).map(PathBuf::from),
                Some([b'=', value @ ..]) => named = Some(OsStr::from_bytes(value).into()),
                _ => {}
            }
        }
    }
    if named.is_none() && dry_run.sources().len() > 1 && !dry_run.links() {
        return Err(usage_error("this command writes several object files; compile each source separately"));
    }
    let Some(path) = named.or(dry_run.last_output().map(PathBuf::from)) else { return Ok(None) };
    let is_special = path == Path::new("-") || path.metadata().is_ok_and(|metadata| !metadata.is_file());
    let absolute = std::path::absolute(path).ok().filter(|path| path.parent().is_some_and(Path::is_dir));
    Ok(absolute.filter(|_| !is_special))
}

fn compile_with_counters(
    command: &[OsString],
    dry_run: &DryRun,
    options: &Options,
    object: &Path,
    id: &str,
) -> Result<Attempt> {
    let unknown = |what| format!("nvcc --dryrun does not say where {what} is; upgrade kernel-cov");
    let libdevice = dry_run.variables.get("NVVMIR_LIBRARY_DIR").with_context(|| unknown("libdevice"))?;
    let mut options = options.clone();
    options.excluded_dirs.extend(dry_run.include_dirs());
    let has_own_limit = command.iter().any(|word| word.to_string_lossy().contains("-maxrregcount"));
    options.max_registers = options.max_registers.filter(|_| !has_own_limit && !dry_run.limits_registers());

    let header = object.with_added_extension(HEADER_EXTENSION);
    runtime::write_header(&header, id, &object.with_added_extension(COUNTS_EXTENSION))?;
    // The profile would point nvcc back to the real cicc, so its variables are given in the environment instead.
    let mut more = Vec::from(["--dont-use-profile", "-ldir", libdevice].map(OsStr::new));
    // nvcc splits the value at commas, unless it is in quotes.
    let mut quoted_header = OsString::from("\"");
    quoted_header.extend([header.as_os_str(), "\"".as_ref()]);
    more.extend(["-include".as_ref(), quoted_header.as_os_str()]);
    if !dry_run.has_line_info() {
        more.push("-lineinfo".as_ref());
    }
    options.keeps_uncalled_functions = !dry_run.is_debug() && !dry_run.is_relocatable();
    if options.keeps_uncalled_functions {
        // A function that nothing calls is to count as missed.
        more.push("--keep-device-functions".as_ref());
    }
    // A kernel with a limit may call functions of other objects only if they keep to it too.
    let limit = options.max_registers.filter(|_| dry_run.is_relocatable()).map(|most| format!("-maxrregcount={most}"));
    more.extend(limit.as_ref().map(OsStr::new));

    let stand_in = StandIn::new(dry_run.cicc().with_context(|| unknown("cicc"))?, options)?;
    let path = dry_run.variables.get("PATH").cloned().or(env::var("PATH").ok()).unwrap_or_default();
    let mut nvcc = captured(command, &more);
    // With duct, the first setting of a variable wins.
    for (name, value) in stand_in.variables(&path)? {
        nvcc = nvcc.env(name, value);
    }
    for (name, value) in &dry_run.variables {
        nvcc = nvcc.env(name, value);
    }
    Ok(outcome(&nvcc.run().with_context(|| cannot_run(command))?, stand_in.results()?))
}

fn outcome(output: &Output, results: Vec<Result<Module, String>>) -> Attempt {
    if output.status.signal().is_some() {
        return Attempt::Interrupted(output.status);
    }
    let mut modules = match results.into_iter().collect::<Result<Vec<Module>, String>>() {
        Ok(modules) => modules,
        Err(reason) => return Attempt::Unmeasured(reason),
    };
    if !output.status.success() {
        return Attempt::Unmeasured(format!("with counters, nvcc fails: {}", first_error(output)));
    }
    if modules.is_empty() {
        return Attempt::Unmeasured(
            "nvcc did not call kernel-cov to instrument the code; turn off any compiler cache".into(),
        );
    }
    let _ = io::stdout().write_all(&output.stdout);
    let _ = io::stderr().write_all(&output.stderr);
    modules.retain(|module| module.counters > 0);
    modules.sort_by_key(|module| module.id);
    modules.dedup_by_key(|module| module.id);
    Attempt::Counted(modules)
}
