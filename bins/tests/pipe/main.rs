//! The stream, the status rule and the config, and the five programs in one pipe.

mod config;
mod demo;
mod format_1;
mod stream;
