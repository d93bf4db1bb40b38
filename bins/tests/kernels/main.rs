//! kernel-cov with the real nvcc and no GPU, and its files through gpu-run and cov-merge. `nvidia_gpu.rs` runs kernels.
#![allow(clippy::unwrap_used)]

mod compiling;
mod counts;
mod project;
mod random;
