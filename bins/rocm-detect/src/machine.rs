//! The facts about the node: its system, its ROCm install, its GPUs and their load.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use lib_common::codes;
use lib_common::gpus::{CUDA_MASK, Discovery, NVIDIA, Probe, RocmInstall, Sysroot, describe_node, without_integrated};
use lib_common::lists::unique;
use lib_common::records::{Gpu, Node};
use lib_common::{Stage, text, threads};

/// How much about the GPUs the question needs.
#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    NoGpus,
    Architectures,
    Gpus,
    Everything,
}

/// What to find out, and where.
pub struct Request<'a> {
    pub wanted: Wanted,
    pub wants_install: bool,
    /// Tests also get an integrated GPU that is beside a card.
    pub uses_integrated: bool,
    /// A saved output of rocminfo, to read instead of the node's GPUs.
    pub rocminfo: Option<&'a Path>,
    pub timeout: Duration,
}

#[derive(Default)]
pub struct Machine {
    pub sysroot: Sysroot,
    pub node: Node,
    pub rocm: Option<RocmInstall>,
    pub gpus: Vec<Gpu>,
    uses_integrated: bool,
}

impl Machine {
    /// Also writes the `node` and `gpu` records and their findings.
    pub fn examine(stage: &Stage, sysroot: Sysroot, request: Request) -> Result<Self> {
        let Request { wanted, wants_install, uses_integrated, rocminfo, timeout } = request;
        let rocm = if wants_install { find_install(stage, &sysroot) } else { None };
        let mut node =
            if wanted == Wanted::Everything { describe_node(&sysroot, rocm.as_ref()) } else { Node::default() };

        let mut probe =
            Probe { time_limit: timeout, gfx_only: wanted == Wanted::Architectures, ..Probe::new(&sysroot) };
        let mut found = match rocminfo {
            Some(file) => probe.read_rocminfo(&text::read(file)?).with_context(|| {
                format!("{} is not rocminfo output: it contains neither an agent nor a known error", file.display())
            })?,
            None if wanted == Wanted::NoGpus => Discovery::default(),
            None => probe.run(),
        };
        if wanted == Wanted::Everything {
            add_load(&sysroot, &mut found, timeout);
        }
        (node.has_unlisted_gpus, node.masks_cancel) = (found.has_unlisted_gpus(), found.masks_cancel());
        node.gpu_count = (!found.gpus.is_empty()).then_some(found.gpus.len());
        stage.emit(&node);
        stage.emit_all(&found.gpus);
        if node.masks_cancel && probe.has_slurms_double_mask() {
            stage.note("Slurm set both visibility masks to the same list; rocm-detect and gpu-run apply it once");
            probe.variables.remove(CUDA_MASK);
            let (amd, other): (Vec<Gpu>, _) = found.gpus.into_iter().partition(|gpu| gpu.vendor != NVIDIA);
            let unmasked = amd.into_iter().map(|gpu| Gpu { hip_index: None, ..gpu });
            found.gpus = [probe.apply_masks(unmasked.collect()), other].concat();
        }
        for finding in found.findings {
            stage.report(finding);
        }
        Ok(Self { sysroot, node, rocm, gpus: found.gpus, uses_integrated })
    }

    /// The GPUs that the job may use, in HIP's order.
    pub fn visible(&self) -> Vec<&Gpu> {
        let mut visible: Vec<&Gpu> = self.gpus.iter().filter(|gpu| gpu.hip_index.is_some()).collect();
        visible.sort_by_key(|gpu| gpu.hip_index);
        visible
    }

    /// Those that gpu-run gives to tests.
    pub fn for_tests(&self) -> Vec<&Gpu> {
        if self.uses_integrated { self.visible() } else { without_integrated(self.visible()) }
    }

    /// The GPUs to build for. A build container often has the topology and no device.
    pub fn build_targets(&self) -> Vec<&Gpu> {
        if self.gpus.iter().any(|gpu| gpu.index.is_some()) { self.visible() } else { self.gpus.iter().collect() }
    }

    pub fn architectures(&self) -> Vec<String> {
        unique(self.build_targets().into_iter().filter_map(|gpu| gpu.gfx.clone()))
    }
}

pub fn spelled(path: impl AsRef<Path>) -> String {
    path.as_ref().display().to_string()
}

fn find_install(stage: &Stage, sysroot: &Sysroot) -> Option<RocmInstall> {
    RocmInstall::find(sysroot).unwrap_or_else(|error| {
        stage.report(codes::ROCM_PATH_WRONG.finding(format!("{error:#}")));
        None
    })
}

/// These files ask the card itself. They fail while it is suspended, and may block while it resets.
fn add_load(sysroot: &Sysroot, found: &mut Discovery, limit: Duration) {
    let (sysroot, mut gpus) = (sysroot.clone(), found.gpus.clone());
    let read_all = move || {
        let driver_version = sysroot.read("/sys/module/amdgpu/version").ok().map(|text| text.trim().to_owned());
        for gpu in &mut gpus {
            let (Some(minor), Some(pci)) = (gpu.render_minor, &gpu.pci) else { continue };
            // Only a card's first partition has the card behind its render node.
            let folders = [format!("/sys/class/drm/renderD{minor}/device"), format!("/sys/bus/pci/devices/{pci}")];
            let value = |name: &str| {
                let text = folders.iter().find_map(|folder| sysroot.read(format!("{folder}/{name}")).ok())?;
                Some(text.trim().to_owned())
            };
            gpu.busy_percent = value("gpu_busy_percent").and_then(|text| text.parse().ok());
            gpu.vram_used_bytes = value("mem_info_vram_used").and_then(|text| text.parse().ok());
            gpu.compute_partition = value("current_compute_partition");
            gpu.memory_partition = value("current_memory_partition");
            gpu.driver_version.clone_from(&driver_version);
        }
        gpus
    };
    match threads::within(limit, read_all) {
        Some(gpus) => found.gpus = gpus,
        None => found.findings.push(codes::DEVICE_HUNG.finding(format!(
            "a GPU did not report its load within {} s; look for amdgpu errors in dmesg",
            limit.as_secs_f64()
        ))),
    }
}
