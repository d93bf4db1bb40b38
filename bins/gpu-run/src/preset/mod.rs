//! `--preset`: a CTest test preset, as gpu-run's own options.

mod files;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, bail};
use lib_common::ctest::{Ctest, Script, scratch_dir};
use lib_common::{secrets, text};
use serde_json::Value;

use self::files::{CONFIGURE, Environment, Macros, PresetFiles, TEST, strings};

/// Objects whose fields are looked at one by one.
const GROUPS: [&str; 6] =
    ["filter", "filter.include", "filter.exclude", "filter.exclude.fixtures", "execution", "output"];

/// Fields whose text is the value of an option.
const OPTIONS: [(&str, &str); 7] = [
    ("filter.include.name", "--tests-regex"),
    ("filter.include.label", "--label-regex"),
    ("filter.exclude.name", "--exclude-regex"),
    ("filter.exclude.label", "--label-exclude"),
    ("filter.exclude.fixtures.any", "--fixture-exclude-any"),
    ("filter.exclude.fixtures.setup", "--fixture-exclude-setup"),
    ("filter.exclude.fixtures.cleanup", "--fixture-exclude-cleanup"),
];

/// ctest has applied these, or they only describe the preset. No tests is never a success here.
const SETTLED: &str = "name hidden inherits condition vendor displayName description configurePreset environment \
                       inheritConfigureEnvironment execution.noTestsAction";

#[derive(Clone, Debug, Default)]
pub struct Preset {
    pub build_dir: PathBuf,
    /// They go before the command line's, which override them.
    pub options: Vec<String>,
    /// The variables that it changes.
    pub environment: BTreeMap<String, String>,
    /// For the end of every test's command.
    pub test_arguments: Vec<String>,
    /// The fields that ask for a file which gpu-run does not write.
    pub unwritten: Vec<String>,
}

impl Preset {
    /// From the presets of the current directory.
    pub fn load(name: &str) -> Result<Self> {
        let source_dir = current_dir()?;
        let files = PresetFiles::read(&source_dir);
        // This comes first, since ctest explains a faulty file best.
        let environment = ask_ctest(&source_dir, name, files.as_ref().ok())?;
        secrets::learn(&environment);
        Self::from_files(&files?, &source_dir, name, &environment).with_context(|| format!("the preset `{name}`"))
    }

    fn from_files(files: &PresetFiles, dir: &Path, name: &str, environment: &BTreeMap<String, String>) -> Result<Self> {
        let (fields, mut macros) = files.resolve(TEST, name)?;
        let configure_name = fields["configurePreset"].as_str().unwrap_or_default();
        let (configure, mut configure_macros) = files.resolve(CONFIGURE, configure_name)?;
        let generator = configure["generator"].as_str().unwrap_or_default();
        (macros.generator, macros.environment) = (generator, Environment::Expanded(environment));
        configure_macros.generator = generator;
        configure_macros.environment = Environment::Written(&configure["environment"]);

        let build_dir = dir.join(configure_macros.expand(configure["binaryDir"].as_str().unwrap_or_default())?);
        let mut preset = Self { build_dir, environment: environment.clone(), ..Self::default() };
        for setting in strings(&fields["overwriteConfigurationFile"]) {
            let setting = macros.expand(setting)?;
            match setting.strip_prefix("BuildDirectory=") {
                Some(other) => preset.build_dir = dir.join(other),
                None => preset.pass_on("--overwrite", &setting.into()),
            }
        }
        for (key, value) in fields.as_object().into_iter().flatten() {
            if key != "overwriteConfigurationFile" {
                preset.take(key, value, &macros)?;
            }
        }
        Ok(preset)
    }

    fn pass_on(&mut self, flag: &str, value: &Value) {
        let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        self.options.extend([format!("--ctest-arg={flag}"), format!("--ctest-arg={value}")]);
    }

    /// A field that is not known is an error, since it may change a verdict.
    fn take(&mut self, path: &str, value: &Value, macros: &Macros) -> Result<()> {
        let expanded = || macros.expand(value.as_str().unwrap_or_default());
        let in_build = || Ok::<_, anyhow::Error>(self.build_dir.join(expanded()?).display().to_string());
        if let Some((_, option)) = OPTIONS.iter().find(|(field, _)| *field == path) {
            self.options.push(format!("{option}={}", expanded()?));
            return Ok(());
        }
        match path {
            _ if SETTLED.split(' ').any(|field| field == path) || path.ends_with("$comment") || *value == "" => {}
            _ if GROUPS.contains(&path) => {
                for (key, value) in value.as_object().into_iter().flatten() {
                    self.take(&format!("{path}.{key}"), value, macros)?;
                }
            }
            "output.outputLogFile" | "output.outputJUnitFile" => self.unwritten.push(path.to_owned()),
            "output.outputOnFailure" if value == true => self.options.push("--output-on-failure".to_owned()),
            "output.verbosity" if value == "verbose" || value == "extra" => self.options.push("--verbose".to_owned()),
            "output.maxPassedTestOutputSize" => self.pass_on("--test-output-size-passed", value),
            "output.maxFailedTestOutputSize" => self.pass_on("--test-output-size-failed", value),
            "output.testOutputTruncation" => self.pass_on("--test-output-truncation", value),
            _ if path.starts_with("output.") => {}
            "configuration" => self.options.push(format!("--build-config={}", value.as_str().unwrap_or_default())),
            "filter.include.index" if value.is_string() => {
                self.options.push(format!("--tests-information={}", in_build()?));
            }
            "filter.include.index" => {
                let range = ["start", "end", "stride"].map(|key| &value[key]);
                let numbers = range.into_iter().chain(value["specificTests"].as_array().into_iter().flatten());
                let numbers = numbers.map(|number| number.as_i64().map(|it| it.to_string()).unwrap_or_default());
                self.options.push(format!("--tests-information={}", numbers.collect::<Vec<_>>().join(",")));
            }
            "execution.resourceSpecFile" => self.options.push(format!("--resource-spec-file={}", in_build()?)),
            "execution.timeout" => self.options.push(format!("--timeout={value}")),
            "execution.jobs" if *value == 0 => {}
            "execution.jobs" => self.options.push(format!("--jobs={value}")),
            "execution.repeat" => {
                let mode = value["mode"].as_str().unwrap_or_default();
                self.options.push(format!("--repeat={mode}:{}", value["count"]));
            }
            "execution.testLoad" => self.pass_on("--test-load", value),
            "execution.interactiveDebugging" => self.pass_on("--interactive-debug-mode", value),
            "execution.testPassthroughArguments" => {
                self.test_arguments = strings(value).map(|word| macros.expand(word)).collect::<Result<_>>()?;
            }
            _ if *value == false => {}
            "filter.include.useUnion" => self.options.push("--union".to_owned()),
            "execution.stopOnFailure" => self.options.push("--stop-on-failure".to_owned()),
            "execution.scheduleRandom" => self.options.push("--ctest-arg=--schedule-random".to_owned()),
            _ => bail!("gpu-run does not support `{path}`; use a preset without it"),
        }
        Ok(())
    }
}

/// Like ctest, this keeps the links by which the shell got here.
fn current_dir() -> Result<PathBuf> {
    let real = env::current_dir().context("cannot find the current directory")?;
    let identity = |path: &Path| path.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()));
    let logical = env::var_os("PWD").map(PathBuf::from);
    Ok(logical.filter(|path| path.is_absolute() && identity(path) == identity(&real)).unwrap_or(real))
}

/// Has ctest check the preset and apply it to a scratch tree, which writes down the environment.
fn ask_ctest(source_dir: &Path, name: &str, files: Option<&PresetFiles>) -> Result<BTreeMap<String, String>> {
    let scratch = scratch_dir()?;
    let variables: Vec<&str> = files.iter().flat_map(|files| files.variable_names()).collect();
    let mut script = Script::default();
    for (index, variable) in variables.iter().enumerate() {
        script.set("name", variable);
        script.set("file", scratch.path().join(index.to_string()));
        script.code("if(DEFINED ENV{${name}})\n  file(WRITE \"${file}\" \"$ENV{${name}}\")\nendif()\n");
    }
    let done = scratch.path().join("done");
    // An older ctest ignores --preset without a word.
    script.set("file", &done);
    script.code("if(NOT CMAKE_VERSION VERSION_LESS 3.20)\n  file(TOUCH \"${file}\")\nendif()\n");
    lib_common::files::write(&scratch.path().join("CTestTestfile.cmake"), script)?;

    let mut arguments: Vec<OsString> = ["--preset", name, "-N", "--overwrite"].map(OsString::from).into();
    arguments.push(OsString::from_iter(["BuildDirectory=".as_ref(), scratch.path().as_os_str()]));
    arguments.extend(["-O".into(), scratch.path().join("log").into()]);
    let fields = files.and_then(|files| files.resolve(TEST, name).ok());
    if fields.is_some_and(|(fields, _)| fields["output"]["outputJUnitFile"].is_string()) {
        arguments.extend(["--output-junit".into(), scratch.path().join("junit").into()]);
    }
    Ctest::find_or(None)?.output(source_dir, arguments, &format!("use the preset `{name}`"))?;
    if !done.exists() {
        bail!("this ctest cannot use the preset `{name}`; presets need ctest 3.20 or newer");
    }
    let mut environment = BTreeMap::new();
    for (index, variable) in variables.into_iter().enumerate() {
        if let Ok(value) = fs::read(scratch.path().join(index.to_string()))
            && env::var_os(variable).is_none_or(|inherited| inherited.as_encoded_bytes() != value)
        {
            environment.insert(variable.to_owned(), text::from_vec(value));
        }
    }
    Ok(environment)
}
