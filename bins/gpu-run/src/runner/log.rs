//! One attempt's output: the file that keeps it, its end, and what it says about the GPU.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result};
use lib_common::codes::{self, Code};
use lib_common::records::GpuFault;
use lib_common::{secrets, text};
use regex::bytes::Regex;

use crate::coverage;

const TAIL_LINES: usize = 30;
const TAIL_BYTES: usize = 4096;

/// The words of ROCr, HIP and CUDA, in the order of [`FAULTS`].
static FAULT_WORDS: LazyLock<Regex> = LazyLock::new(|| {
    let patterns = [
        "HW Exception by GPU node-.*ECC|uncorrectable ECC error|(?:hip|cuda)ErrorECC(?:NotCorrectable|Uncorrectable)",
        "HW Exception by GPU node-|the launch timed out and was terminated|(?:hip|cuda)ErrorLaunchTime[Oo]ut\
         |CUDA_ERROR_LAUNCH_TIMEOUT",
        "Memory access fault by GPU node-|HSA_STATUS_ERROR_MEMORY_(?:FAULT|APERTURE_VIOLATION)\
         |an illegal memory access was encountered|(?:hip|cuda)ErrorIllegalAddress|CUDA_ERROR_ILLEGAL_ADDRESS",
    ];
    Regex::new(&format!("(?-u)({})", patterns.join(")|("))).expect("the pattern is valid")
});
const FAULTS: [GpuFault; 3] = [GpuFault::EccError, GpuFault::Hang, GpuFault::MemoryFault];

pub struct Log {
    pub path: PathBuf,
    file: BufWriter<File>,
    tail: Vec<u8>,
    pub fault: Option<GpuFault>,
    /// The first line in which a coverage runtime says that it could not save its data.
    pub coverage_error: Option<String>,
}

impl Log {
    /// The last attempt's log has the plain name.
    pub fn create(dir: &Path, name: &str, attempt: u32) -> Result<Self> {
        let path = dir.join(format!("{name}.log"));
        if attempt > 1 {
            // The earlier attempt may have timed out before it had a log.
            let _ = fs::rename(&path, dir.join(format!("{name}@attempt-{}.log", attempt - 1)));
        }
        let file = File::create(&path).with_context(|| cannot_write(&path))?;
        Ok(Self { path, file: BufWriter::new(file), tail: Vec::new(), fault: None, coverage_error: None })
    }

    pub fn write(&mut self, line: &[u8]) -> Result<()> {
        let line = &*secrets::masked_bytes(line);
        if self.coverage_error.is_none() && coverage::is_write_error(line) {
            self.coverage_error = Some(text::from_bytes(line[..line.len().min(TAIL_BYTES)].trim_ascii()).into_owned());
        }
        // A hang often follows a memory fault, and says more about the GPU.
        if self.fault.is_none_or(|fault| fault == GpuFault::MemoryFault) {
            self.fault = fault_in(line).or(self.fault);
        }
        self.tail.extend_from_slice(&line[line.len().saturating_sub(TAIL_BYTES)..]);
        if self.tail.len() > 4 * TAIL_BYTES {
            self.tail.drain(..self.tail.len() - TAIL_BYTES);
        }
        self.file.write_all(line).with_context(|| cannot_write(&self.path))
    }

    pub fn flush(&mut self) -> Result<()> {
        self.file.flush().with_context(|| cannot_write(&self.path))
    }

    pub fn tail(&self) -> Option<String> {
        let text = text::from_bytes(&self.tail[self.tail.len().saturating_sub(TAIL_BYTES)..]);
        let text = console::strip_ansi_codes(&text);
        let lines: Vec<&str> = text.trim_end().lines().collect();
        (!lines.is_empty()).then(|| lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n"))
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

fn fault_in(line: &[u8]) -> Option<GpuFault> {
    let found = FAULT_WORDS.is_match(line).then(|| FAULT_WORDS.captures(line))??;
    FAULTS.into_iter().zip(1..).find(|(_, group)| found.get(*group).is_some()).map(|(fault, _)| fault)
}

/// The finding's code, and the fault in words.
pub fn describe(fault: GpuFault) -> (Code, &'static str) {
    match fault {
        GpuFault::Hang => (codes::GPU_HANG, "GPU hang"),
        GpuFault::MemoryFault => (codes::GPU_MEMORY_FAULT, "GPU memory fault"),
        GpuFault::EccError => (codes::GPU_ECC_ERROR, "GPU ECC error"),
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
            ("CUDA error: an illegal memory access was encountered", Some(GpuFault::MemoryFault)),
            ("[ RUN ] Recovery.AfterGPUHang", None),
        ] {
            assert_eq!(fault_in(line.as_bytes()), fault, "{line}");
        }
    }
}
