//! `--require`: what a job needs of its node.

use std::cmp::Ordering;
use std::str::FromStr;

use lib_common::Stage;
use lib_common::codes;
use lib_common::gpus::known_families;
use lib_common::lists::{grouped, unique};
use lib_common::records::{Gpu, Program};
use lib_common::text::{counted, nearest};

use crate::field::unknown;
use crate::machine::Machine;

const SUBJECTS: [&str; 9] = ["gpus", "gfx", "family", "product", "vendor", "pc-sampling", "vram", "rocm", "tool"];
const GIBIBYTE: f64 = (1u64 << 30) as f64;

#[derive(Clone, Debug)]
pub struct Requirement {
    text: String,
    kind: Kind,
}

#[derive(Clone, Debug)]
enum Kind {
    Count(Operator, usize),
    /// Some GPU has one of these names; if `negated`, none has.
    Named {
        names_of: fn(&Gpu) -> &[String],
        names: Vec<String>,
        negated: bool,
        hint: String,
    },
    Vram(Operator, u64),
    Rocm(VersionBound),
    Tool(String, Option<VersionBound>),
}

/// The orderings that satisfy it.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Operator(&'static [Ordering]);

const EQUAL: Operator = Operator(&[Ordering::Equal]);
const UNEQUAL: Operator = Operator(&[Ordering::Less, Ordering::Greater]);
const OPERATORS: [(&str, Operator); 7] = [
    (">=", Operator(&[Ordering::Greater, Ordering::Equal])),
    ("<=", Operator(&[Ordering::Less, Ordering::Equal])),
    ("!=", UNEQUAL),
    ("==", EQUAL),
    ("=", EQUAL),
    (">", Operator(&[Ordering::Greater])),
    ("<", Operator(&[Ordering::Less])),
];

impl Operator {
    fn holds<T: Ord>(self, found: T, wanted: T) -> bool {
        self.0.contains(&found.cmp(&wanted))
    }
}

/// Compares only as many numbers as were written, so `=7.0` accepts 7.0.2.
#[derive(Clone, Debug)]
struct VersionBound(Operator, Vec<u64>);

impl VersionBound {
    fn parse(operator: Operator, text: &str) -> Result<Self, String> {
        let numbers = text.split('.').map(str::parse).collect::<Result<_, _>>();
        Ok(Self(operator, numbers.map_err(|_| format!("`{text}` is not a version such as 7.0.2"))?))
    }

    fn holds(&self, version: &str) -> bool {
        let mut found: Vec<u64> = version.split('.').map_while(|number| number.parse().ok()).collect();
        found.resize(self.1.len(), 0);
        self.0.holds(&found, &self.1)
    }
}

fn split(text: &str) -> Option<(&str, Operator, &str)> {
    let (left, rest) = text.split_at(text.find(['<', '>', '=', '!'])?);
    OPERATORS.iter().find_map(|(sign, operator)| Some((left.trim(), *operator, rest.strip_prefix(sign)?.trim())))
}

impl FromStr for Requirement {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // A bare `rocm` is what a shell leaves of an unquoted rocm>=7, so it must never pass.
        let (subject, operator, value) = split(text).ok_or(
            "expected a comparison such as 'gpus>=2'; put it in quotes, or the shell takes > for a redirection",
        )?;
        if value.is_empty() {
            return Err("there is no value after the operator".to_owned());
        }
        let named = |names_of, known: &[&str]| Kind::named(subject, operator, value, names_of, known);
        let kind = match subject.to_lowercase().as_str() {
            "gpus" => Kind::Count(operator, value.parse().map_err(|_| format!("`{value}` is not a number of GPUs"))?),
            "gfx" => named(|gpu| gpu.gfx.as_slice(), &[])?,
            "family" => named(|gpu| &gpu.families, &known_families())?,
            "product" => named(|gpu| gpu.product.as_slice(), &[])?,
            "vendor" => named(|gpu| std::slice::from_ref(&gpu.vendor), &["amd", "nvidia"])?,
            "pc-sampling" => named(|gpu| &gpu.pc_sampling, &["host-trap", "stochastic"])?,
            "vram" => Kind::Vram(operator, gibibytes(value).ok_or(format!("`{value}` is not a size such as 64G"))?),
            "rocm" => Kind::Rocm(VersionBound::parse(operator, value)?),
            "tool" if operator != EQUAL => return Err("expected tool=NAME or 'tool=NAME>=VERSION'".to_owned()),
            "tool" => match split(value) {
                Some(("", ..)) => return Err("the tool's name is missing".to_owned()),
                Some((name, operator, version)) => {
                    Kind::Tool(name.to_owned(), Some(VersionBound::parse(operator, version)?))
                }
                None => Kind::Tool(value.to_owned(), None),
            },
            _ => return Err(unknown("requirement", subject, SUBJECTS)),
        };
        Ok(Self { text: text.trim().to_owned(), kind })
    }
}

fn gibibytes(text: &str) -> Option<u64> {
    let text = text.to_lowercase();
    ["gib", "gb", "g"].iter().find_map(|unit| text.strip_suffix(unit))?.trim().parse().ok()
}

/// To the nearest GiB, since a 192 GiB card keeps a little for itself.
pub fn vram_gibibytes(gpu: &Gpu) -> Option<u64> {
    gpu.vram_bytes.map(|bytes| (bytes as f64 / GIBIBYTE).round() as u64)
}

impl Kind {
    fn named(
        subject: &str,
        operator: Operator,
        value: &str,
        names_of: fn(&Gpu) -> &[String],
        known: &[&str],
    ) -> Result<Self, String> {
        if operator != EQUAL && operator != UNEQUAL {
            return Err(format!("{subject} can be compared with only = and !="));
        }
        let names: Vec<String> = value.split([',', ';', '|']).map(|name| name.trim().to_owned()).collect();
        let is_strange =
            |name: &&String| !known.is_empty() && !known.iter().any(|known| known.eq_ignore_ascii_case(name));
        let strange = names.iter().find(is_strange);
        let negated = operator == UNEQUAL;
        // A typo after != would let every node pass.
        if let Some(name) = strange.filter(|_| negated) {
            return Err(unknown(subject, name, known.iter().copied()));
        }
        let meant = strange.and_then(|name| nearest(name, known.iter().copied()));
        let hint = meant.map(|meant| format!("; did you mean `{meant}`?")).unwrap_or_default();
        Ok(Self::Named { names_of, names, negated, hint })
    }
}

impl Requirement {
    pub fn is_of_gpus(&self) -> bool {
        !matches!(self.kind, Kind::Rocm(_) | Kind::Tool(..))
    }

    /// The program that it names, and whether its version matters.
    pub fn program(&self) -> Option<(&str, bool)> {
        let Kind::Tool(name, bound) = &self.kind else { return None };
        Some((name, bound.is_some()))
    }

    pub fn check(&self, stage: &Stage, machine: &Machine, programs: &[Program]) {
        let visible = machine.visible();
        let some_gpu = |fits: &dyn Fn(&Gpu) -> bool| {
            let (fitting, others): (Vec<&Gpu>, Vec<&Gpu>) = machine.for_tests().into_iter().partition(|gpu| fits(gpu));
            let is_met = !fitting.is_empty();
            if is_met && !others.is_empty() {
                let (text, others) = (&self.text, listed(&others));
                let message = format!(
                    "{text} is not met by {others}; use ROCR_VISIBLE_DEVICES to hide GPUs that tests must not use"
                );
                stage.report(codes::REQUIREMENT_PARTLY_MET.finding(message));
            }
            is_met
        };
        let (met, found) = match &self.kind {
            Kind::Count(operator, count) => (operator.holds(visible.len(), *count), gpus_found(machine)),
            Kind::Named { names_of, names, negated, hint } => {
                let fits =
                    |gpu: &Gpu| names_of(gpu).iter().any(|own| names.iter().any(|name| name.eq_ignore_ascii_case(own)));
                let met = if *negated { !visible.iter().any(|gpu| fits(gpu)) } else { some_gpu(&fits) };
                let own = unique(visible.iter().flat_map(|gpu| names_of(gpu)).map(String::as_str)).join(", ");
                let own = if own.is_empty() { own } else { format!("{own} on ") };
                (met, format!("{own}{}{hint}", gpus_found(machine)))
            }
            Kind::Vram(operator, size) => (
                some_gpu(&|gpu| vram_gibibytes(gpu).is_some_and(|own| operator.holds(own, *size))),
                gpus_found(machine),
            ),
            Kind::Rocm(bound) => match machine.rocm.as_ref().map(|rocm| (rocm.version, rocm.path.display())) {
                Some((Some(version), path)) => (bound.holds(&version.to_string()), format!("ROCm {version} in {path}")),
                Some((None, path)) => (false, format!("ROCm in {path}, whose version is unknown")),
                None => (false, "no ROCm install; if there is one, set ROCM_PATH".to_owned()),
            },
            Kind::Tool(name, bound) => match programs.iter().find(|program| program.name == *name) {
                Some(Program { path: Some(path), version, .. }) => (
                    bound.as_ref().is_none_or(|bound| version.as_ref().is_some_and(|version| bound.holds(version))),
                    format!("{path}, version {}", version.as_deref().unwrap_or("unknown")),
                ),
                _ => (false, format!("no {name} in PATH or the ROCm install")),
            },
        };
        if !met {
            let message = format!("{} is required, but found {found}", self.text);
            stage.report(codes::REQUIREMENT_NOT_MET.finding(message));
        }
    }
}

fn gpus_found(machine: &Machine) -> String {
    let visible = machine.visible();
    let mut found = match visible.len() {
        0 => "no available GPU".to_owned(),
        count => format!("{}: {}", counted(count, "GPU"), listed(&visible)),
    };
    if machine.for_tests().len() < visible.len() {
        found += "; tests do not use an integrated GPU when there is a discrete one, unless you hide the discrete \
                  one with ROCR_VISIBLE_DEVICES or set integrated-gpus = true under [run]";
    }
    for (usable, state) in [(true, "hidden"), (false, "unusable")] {
        let lost: Vec<&Gpu> =
            machine.gpus.iter().filter(|gpu| gpu.hip_index.is_none() && gpu.index.is_some() == usable).collect();
        if !lost.is_empty() {
            found += &format!("; {state}: {}", listed(&lost));
        }
    }
    found
}

/// Such as `8 x MI300X (gfx942, 192 GiB)`.
fn listed(gpus: &[&Gpu]) -> String {
    let describe = |gpu: &&Gpu| {
        let facts: Vec<String> =
            gpu.gfx.iter().cloned().chain(vram_gibibytes(gpu).map(|size| format!("{size} GiB"))).collect();
        let product = gpu.product.as_deref().unwrap_or("GPU");
        if facts.is_empty() { product.to_owned() } else { format!("{product} ({})", facts.join(", ")) }
    };
    let kinds = grouped(gpus.iter().map(describe), |kind| Some(kind.clone()));
    kinds.iter().map(|alike| format!("{} x {}", alike.len(), alike[0])).collect::<Vec<_>>().join(", ")
}
