//! The records that describe a machine.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The machine and its ROCm install.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Node {
    pub hostname: String,
    pub os: Option<String>,
    pub rocm_path: Option<String>,
    /// Such as `7.0.2`.
    pub rocm_version: Option<String>,
}

/// One GPU, or one partition of a card. It belongs to the `node` record before it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Gpu {
    /// Its number among the GPUs that the runtime can open; null if it cannot open this one.
    pub index: Option<u32>,
    /// Its number after the inherited visibility masks; null if they hide it.
    pub hip_index: Option<u32>,
    /// `amd` or `nvidia`.
    pub vendor: String,
    pub gfx: Option<String>,
    pub product: Option<String>,
    /// Every family name that it answers to, the most specific first.
    pub families: Vec<String>,
    pub compute_units: Option<u32>,
    /// The card's address, such as `0000:63:00.0`, which its partitions share.
    pub pci: Option<String>,
    /// Its number within the card; 0 on a card that is not partitioned.
    pub partition: u32,
    pub render_minor: Option<u32>,
    pub uuid: Option<String>,
    pub vram_bytes: Option<u64>,
}
