//! What two or more of the tools need: the stream and its records, statuses, the config, the
//! terminal, files and child processes.

pub mod attachments;
pub mod causes;
pub mod cli;
pub mod codes;
pub mod config;
pub mod cpp;
pub mod ctest;
pub mod cycles;
pub mod diff;
pub mod files;
pub mod finding_groups;
pub mod gpus;
pub mod hip_bundles;
pub mod kernel_data;
pub mod languages;
pub mod lists;
mod overrides;
pub mod parts;
pub mod process;
pub mod ranges;
pub mod records;
pub mod secrets;
pub mod shards;
mod stage;
mod status;
pub mod stream;
pub mod terminal;
pub mod test_maps;
pub mod text;
pub mod threads;
mod tool;
pub mod workflow;

pub use stage::{Flow, Intake, Stage};
pub use status::{Status, usage_error};
pub use tool::{Tool, generate, run_tool};
