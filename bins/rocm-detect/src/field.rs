//! `--print`: one answer, for a shell or CMake.

use std::collections::BTreeMap;
use std::str::FromStr;

use anyhow::Result;
use lib_common::records::{Gpu, Program, Project};
use lib_common::{Stage, text, usage_error};

use crate::machine::{Machine, spelled, unique};

const FIELDS: [&str; 13] = [
    "gfx",
    "family",
    "families",
    "product",
    "gpu-count",
    "rocm-path",
    "rocm-version",
    "tool:NAME",
    "layout",
    "library-path",
    "dir:NAME",
    "executable:NAME",
    "target:NAME",
];

#[derive(Clone, Debug)]
pub enum Field {
    Gfx,
    Family,
    Families,
    Product,
    GpuCount,
    RocmPath,
    RocmVersion,
    Tool(String),
    Layout,
    LibraryPath,
    Dir(String),
    Executable(String),
    Target(String),
}

impl FromStr for Field {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let (kind, name) = typed.split_once(':').unwrap_or((typed, ""));
        let name = Some(name.to_owned()).filter(|name| !name.is_empty());
        Ok(match (kind.to_lowercase().replace('_', "-").as_str(), name) {
            ("gfx", None) => Self::Gfx,
            ("family", None) => Self::Family,
            ("families", None) => Self::Families,
            ("product", None) => Self::Product,
            ("gpu-count", None) => Self::GpuCount,
            ("rocm-path", None) => Self::RocmPath,
            ("rocm-version", None) => Self::RocmVersion,
            ("tool", Some(name)) => Self::Tool(name),
            ("layout", None) => Self::Layout,
            ("library-path", None) => Self::LibraryPath,
            ("dir", Some(name)) => Self::Dir(name),
            ("executable", Some(name)) => Self::Executable(name),
            ("target", Some(name)) => Self::Target(name),
            _ => return Err(unknown("field", typed, FIELDS)),
        })
    }
}

impl Field {
    pub fn is_of_gpus(&self) -> bool {
        matches!(self, Self::Gfx | Self::Family | Self::Families | Self::Product | Self::GpuCount)
    }

    pub fn is_of_project(&self) -> bool {
        matches!(self, Self::Layout | Self::LibraryPath | Self::Dir(_) | Self::Executable(_) | Self::Target(_))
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
        let project = project.unwrap_or(&no_project);
        let lines = match self {
            Self::Gfx => machine.architectures(),
            Self::Family => of_gpus(|gpu| gpu.families.get(..1).unwrap_or_default()),
            Self::Families => of_gpus(|gpu| &gpu.families),
            Self::Product => of_gpus(|gpu| gpu.product.as_slice()),
            Self::GpuCount => vec![machine.visible().len().to_string()],
            Self::RocmPath => Vec::from_iter(rocm.map(|rocm| spelled(&rocm.path))),
            Self::RocmVersion => Vec::from_iter(rocm.and_then(|rocm| rocm.version).map(|version| version.to_string())),
            Self::Tool(name) => programs
                .iter()
                .filter(|program| program.name == *name)
                .flat_map(|program| program.path.clone())
                .collect(),
            Self::Layout => vec![project.layout.clone()],
            Self::LibraryPath => vec![project.library_path.join(":")],
            Self::Dir(name) if name == "root" => vec![project.root.clone()],
            Self::Dir(name) => vec![named("folder", name, &project.dirs)?.clone()],
            Self::Executable(name) => Vec::from_iter(named("executable", name, &project.executables)?.clone()),
            Self::Target(name) => Vec::from_iter(named("target", name, &project.targets)?.clone()),
        };
        if lines.is_empty() && stage.findings().is_empty() {
            stage.note("this node has nothing to print for that; --require makes that a failure");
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
    match text::nearest(typed, known.iter().copied()) {
        Some(meant) => format!("unknown {noun} `{typed}`; did you mean `{meant}`?"),
        None if known.is_empty() => format!("unknown {noun} `{typed}`; there are none"),
        None => format!("unknown {noun} `{typed}`; there are: {}", known.join(", ")),
    }
}
