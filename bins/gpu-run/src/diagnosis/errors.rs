//! Errors that any program may print: a sanitizer's report, a GPU fault, a traceback, an abort or the loader's.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use lib_common::records::GpuFault;
use regex::{Regex, RegexSet, regex};

use super::excerpt::{Excerpt, pattern};

const MAX_FRAMES: u32 = 8;
/// The frames of test frameworks and of the C library's start.
const HARNESS: [&str; 6] = [" testing::", " Catch::", " doctest::", " __libc_start", " _start", "/doctest.h:"];

/// In the order in which a cause lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Loader,
    Gpu(GpuFault),
    Sanitizer,
    UndefinedBehaviour,
    /// valgrind and compute-sanitizer, which prefix each line.
    Checker,
    Abort,
    FatalPython,
    Traceback,
    Cmake,
    /// A googletest assertion, which matters here if it is in no case.
    Assertion,
}

/// How each begins. The GPU faults are in the words of ROCr, HIP and CUDA.
const STARTS: [(Kind, &str); 12] = [
    (Kind::Loader, "error while loading shared libraries: |: symbol lookup error: |: version `[^']+' not found"),
    (
        Kind::Gpu(GpuFault::EccError),
        "HW Exception by GPU node-.*ECC|Memory access fault by GPU node-.*ECC failure|uncorrectable ECC error\
         |(?:hip|cuda)ErrorECC(?:NotCorrectable|Uncorrectable)",
    ),
    (
        Kind::Gpu(GpuFault::Hang),
        "HW Exception by GPU node-|the launch timed out and was terminated|(?:hip|cuda)ErrorLaunchTime[Oo]ut\
         |CUDA_ERROR_LAUNCH_TIMEOUT|HW Exception Error|Memory access fault by GPU node-.*hang recovery",
    ),
    (
        Kind::Gpu(GpuFault::MemoryFault),
        "Memory access fault by GPU node-|HSA_STATUS_ERROR_MEMORY_(?:FAULT|APERTURE_VIOLATION)\
         |an illegal memory access was encountered|(?:hip|cuda)ErrorIllegalAddress|CUDA_ERROR_ILLEGAL_ADDRESS",
    ),
    (Kind::Sanitizer, "(?:ERROR|WARNING): (?:Address|HWAddress|Leak|Thread|Memory|UndefinedBehavior)Sanitizer: "),
    (Kind::UndefinedBehaviour, ":[0-9]+:[0-9]+: runtime error: "),
    (
        Kind::Checker,
        "^(?:==[0-9]+==|=========) (?:Invalid |Conditional jump |Use of uninit|Uninitialized |Mismatched free|Error: Race)",
    ),
    (
        Kind::Abort,
        r"terminate called |terminating (?:due to|with) uncaught |Assertion [`'].*' failed|\*\*\* .* \*\*\*: terminated|^(?:free|malloc)\(\): |^double free or",
    ),
    (Kind::FatalPython, "Fatal Python error: "),
    (Kind::Traceback, r"^Traceback \(most recent call last\):"),
    (Kind::Cmake, "^CMake Error"),
    (Kind::Assertion, "(?::[0-9]+|^unknown file): Failure$"),
];

static ANY_START: LazyLock<Regex> = LazyLock::new(|| pattern(&STARTS.map(|(_, start)| start).join("|")));
static EACH_START: LazyLock<RegexSet> =
    LazyLock::new(|| RegexSet::new(STARTS.map(|(_, start)| start)).expect("the patterns are valid"));
const FOREIGN_PATHS: [&str; 6] = ["/usr/", "libsanitizer/", "compiler-rt/", "-packages/", "/lib/python", "sysdeps/"];

#[derive(Default)]
pub struct Errors {
    /// The first of each kind, but the last traceback, since earlier ones may have been handled.
    pub found: BTreeMap<Kind, Excerpt>,
    /// Also those that are named inside another error, such as an exception's message.
    gpu_faults: BTreeSet<GpuFault>,
    pub has_launch_failure: bool,
    open: Option<Kind>,
    /// A sanitizer's report goes on with a memory dump, of which only the summary is wanted.
    blank_lines: usize,
}

impl Errors {
    pub fn take(&mut self, line: &str) {
        self.has_launch_failure |=
            regex!("unspecified launch failure|(?:hip|cuda)ErrorLaunchFailure|CUDA_ERROR_LAUNCH_FAILED").is_match(line);
        let first_match = if ANY_START.is_match(line) { EACH_START.matches(line).iter().next() } else { None };
        let begins = first_match.map(|position| STARTS[position].0);
        if let Some(Kind::Gpu(fault)) = begins {
            self.gpu_faults.insert(fault);
        }
        if let Some(kind) = self.open
            && self.continues(kind, line)
        {
            return;
        }
        self.open = None;
        let Some(kind) = begins else { return };
        if kind == Kind::Traceback || !self.found.contains_key(&kind) {
            let mut excerpt = Excerpt::default();
            excerpt.push(line);
            note_place(&mut excerpt, line);
            self.found.insert(kind, excerpt);
            (self.open, self.blank_lines) = (Some(kind), 0);
        }
    }

    /// Adds the line to the open error if it is part of it.
    fn continues(&mut self, kind: Kind, line: &str) -> bool {
        let Some(excerpt) = self.found.get_mut(&kind) else { return false };
        let is_indented = line.starts_with(' ');
        let frame = regex!(r"^ *#([0-9]+) ").captures(line).and_then(|found| found[1].parse::<u32>().ok());
        self.blank_lines += usize::from(line.is_empty());
        let (belongs, is_shown) = match kind {
            Kind::Loader | Kind::Gpu(_) => (false, false),
            Kind::Sanitizer => {
                if line.starts_with("SUMMARY: ") {
                    self.open = None;
                    excerpt.push(line);
                    return true;
                }
                (!ANY_START.is_match(line) && self.blank_lines < 100, self.blank_lines < 3)
            }
            Kind::UndefinedBehaviour => (frame.is_some(), true),
            Kind::Checker => (line.starts_with("==") && line.trim_end().contains(' '), true),
            Kind::Abort => (line.starts_with("  what():"), true),
            Kind::FatalPython => {
                let is_own_frame = is_indented && !is_foreign(line);
                (is_indented || self.blank_lines < 2 && (line.is_empty() || line.contains("hread 0x")), is_own_frame)
            }
            Kind::Traceback => {
                excerpt.push_dropping_older(line);
                if line.starts_with("  File ") && !is_foreign(line) {
                    excerpt.place = None;
                    note_place(excerpt, line);
                }
                self.open = self.open.filter(|_| is_indented);
                return true;
            }
            Kind::Cmake => (is_indented || line.is_empty() && self.blank_lines < 8, true),
            Kind::Assertion => (!line.is_empty() && !line.starts_with('['), true),
        };
        if belongs && is_shown && frame.is_none_or(|number| number == 0 || number < MAX_FRAMES && !is_harness(line)) {
            excerpt.push(line);
            note_place(excerpt, line);
        }
        belongs
    }

    /// A hang often follows a memory fault, and says more about the GPU.
    pub fn gpu_fault(&self) -> Option<GpuFault> {
        let faults = [GpuFault::EccError, GpuFault::Hang, GpuFault::MemoryFault];
        faults.into_iter().find(|fault| self.gpu_faults.contains(fault))
    }

    pub fn sanitizer_report(&self) -> Option<&Excerpt> {
        [Kind::Sanitizer, Kind::UndefinedBehaviour, Kind::Checker].iter().find_map(|kind| self.found.get(kind))
    }
}

fn is_harness(frame: &str) -> bool {
    HARNESS.iter().any(|part| frame.contains(part))
}

fn is_foreign(text: &str) -> bool {
    FOREIGN_PATHS.iter().any(|part| text.contains(part))
}

fn note_place(excerpt: &mut Excerpt, line: &str) {
    let place =
        regex!(r#"File "([^"<]+)", line ([0-9]+)|([^\s(:]+\.(?:[chm][a-z+]{0,2}|hip|cuh|cmake|txt|inl)):([0-9]+)"#);
    if let Some(found) = place.captures(line)
        && let Some((file, number)) = found.get(1).zip(found.get(2)).or(found.get(3).zip(found.get(4)))
        && !is_foreign(file.as_str())
    {
        excerpt.point_to(file.as_str(), number.as_str());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_runtimes_messages_are_told_apart() {
        for (line, fault) in [
            ("HW Exception by GPU node-2 (Agent handle: 0x55) reason :GPU Hang", Some(GpuFault::Hang)),
            ("HW Exception by GPU node-2 (Agent handle: 0x55) reason :ECC", Some(GpuFault::EccError)),
            ("Memory access fault by GPU node-4 (Agent handle: 0x1) on address 0x7f", Some(GpuFault::MemoryFault)),
            ("Memory access fault by GPU node-1 on address (nil). Reason: SRAM ECC failure.", Some(GpuFault::EccError)),
            ("Memory access fault by GPU node-1 on address (nil). Reason: DRAM ECC failure.", Some(GpuFault::EccError)),
            ("Memory access fault by GPU node-1 on address 0x1. Reason: Generic hang recovery.", Some(GpuFault::Hang)),
            (
                "terminate called after\n  what():  an illegal memory access was encountered",
                Some(GpuFault::MemoryFault),
            ),
            ("HIP error: unspecified launch failure", None),
            ("CUDA error: an illegal memory access was encountered", Some(GpuFault::MemoryFault)),
            ("[ RUN ] Recovery.AfterGPUHang", None),
        ] {
            let mut errors = Errors::default();
            for line in line.lines() {
                errors.take(line);
            }
            assert_eq!(errors.gpu_fault(), fault, "{line}");
        }
    }
}
