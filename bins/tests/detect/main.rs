//! rocm-detect, run as a user runs it.
#![allow(clippy::unwrap_used)]

mod answers;
mod captures;
mod cmake;
mod containers;
mod exports;
mod fallbacks;
mod installs;
mod libraries;
mod masks;
mod node;
mod projects;
mod snapshots;
mod topology;
