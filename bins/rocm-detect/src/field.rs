//! `--print`: one answer, for a shell or CMake.

use std::collections::BTreeMap;
use std::str::FromStr;

use anyhow::Result;
use clap::ValueEnum;
use lib_common::lists::unique;
use lib_common::records::{Gpu, Program, Project};
use lib_common::{Stage, text, usage_error};

use crate::machine::{Machine, spelled};

#[derive(Clone, Debug)]
pub struct Field {
    pub kind: Kind,
    /// What follows the colon; empty for a kind that takes none.
    pub name: String,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Kind {
    Gfx,
    Family,
    Families,
    Product,
    GpuCount,
    RocmPath,
    RocmVersion,
    Tool,
    Layout,
    LibraryPath,
    Dir,
    Executable,
    Target,
}

impl Kind {
    fn takes_name(self) -> bool {
        matches!(self, Self::Tool | Self::Dir | Self::Executable | Self::Target)
    }

    fn usage(&self) -> Option<String> {
        Some(format!("{}{}", self.to_possible_value()?.get_name(), if self.takes_name() { ":NAME" } else { "" }))
    }
}

impl FromStr for Field {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let (kind, name) = typed.split_once(':').unwrap_or((typed, ""));
        match Kind::from_str(&kind.to_lowercase().replace('_', "-"), false) {
            Ok(kind) if kind.takes_name() != name.is_empty() => Ok(Self { kind, name: name.to_owned() }),
            _ => {
                let known: Vec<String> = Kind::value_variants().iter().filter_map(Kind::usage).collect();
                Err(unknown("field", typed, known.iter().map(String::as_str)))
            }
        }
    }
}

impl Field {
    pub fn is_of_gpus(&self) -> bool {
        matches!(self.kind, Kind::Gfx | Kind::Family | Kind::Families | Kind::Product | Kind::GpuCount)
    }

    pub fn is_of_project(&self) -> bool {
        matches!(self.kind, Kind::Layout | Kind::LibraryPath | Kind::Dir | Kind::Executable | Kind::Target)
    }

    pub fn print(
        &self,
        stage: &Stage,
        machine: &Machine,
        programs: &[Program],
        project: Option<&Project>,
    ) -> Result<()> {
        let of_gpus =
            |values: fn(&Gpu) -> &[String]| unique(machine.build_targets().into_iter().flat_map(values).cloned());
        let (rocm, no_project) = (machine.rocm.as_ref(), Project::default());
        let (project, name) = (project.unwrap_or(&no_project), &self.name);
        let lines = match self.kind {
            Kind::Gfx => machine.architectures(),
            Kind::Family => of_gpus(|gpu| gpu.families.get(..1).unwrap_or_default()),
            Kind::Families => of_gpus(|gpu| &gpu.families),
            Kind::Product => of_gpus(|gpu| gpu.product.as_slice()),
            Kind::GpuCount => vec![machine.visible().len().to_string()],
            Kind::RocmPath => Vec::from_iter(rocm.map(|rocm| spelled(&rocm.path))),
            Kind::RocmVersion => Vec::from_iter(rocm.and_then(|rocm| rocm.version).map(|version| version.to_string())),
            Kind::Tool => programs
                .iter()
                .filter(|program| program.name == *name)
                .flat_map(|program| program.path.clone())
                .collect(),
            Kind::Layout => vec![project.layout.clone()],
            Kind::LibraryPath => vec![project.library_path.join(":")],
            Kind::Dir if name == "root" => vec![project.root.clone()],
            Kind::Dir => vec![named("directory", name, &project.dirs)?.clone()],
            Kind::Executable => Vec::from_iter(named("executable", name, &project.executables)?.clone()),
            Kind::Target => Vec::from_iter(named("target", name, &project.targets)?.clone()),
        };
        if lines.is_empty() && stage.findings().is_empty() {
            stage.note("this field has no value on this node; use --require if that should be an error");
        }
        stage.print(lines.iter().flat_map(|line| [line, "\n"]).collect::<String>());
        Ok(())
    }
}

/// The entry that the command line names.
pub fn named<'a, T>(noun: &str, name: &str, entries: &'a BTreeMap<String, T>) -> Result<&'a T> {
    entries.get(name).ok_or_else(|| usage_error(unknown(noun, name, entries.keys().map(String::as_str))))
}

pub fn unknown<'a>(noun: &str, typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let choices = format!("expected one of: {}", known.join(", "));
    let advice = if known.is_empty() { "none is defined" } else { &choices };
    format!("unknown {noun} `{typed}`; {}", text::did_you_mean(typed, known, advice))
}
