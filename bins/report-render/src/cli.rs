//! The command line.

use std::path::PathBuf;

use lib_common::cli::CommonArgs;

/// Presents test results and coverage: on the terminal, in files, on GitHub and on CDash
#[derive(clap::Parser)]
#[command(name = "report-render", version)]
pub struct Cli {
    /// Saved streams, plain or gzipped; `-` or none reads stdin
    #[arg(value_name = "STREAM")]
    pub streams: Vec<PathBuf>,

    /// The suite that the summary and the single-file outputs show [default: all]
    #[arg(long, value_name = "NAME")]
    pub suite: Option<String>,

    /// Read sources under DIR [default: the stream's root, else the working folder]
    #[arg(long, value_name = "DIR")]
    pub root: Option<PathBuf>,

    /// The report's heading
    #[arg(long, value_name = "TEXT")]
    pub title: Option<String>,

    #[command(flatten)]
    pub files: FileArgs,

    #[command(flatten)]
    pub common: CommonArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Files", about = None, long_about = None)]
pub struct FileArgs {
    /// Write report.md, and SUITE.xml, .md, .html and .png for each suite
    #[arg(long, value_name = "DIR")]
    pub dir: Option<PathBuf>,

    /// Write the HTML report; open DIR/index.html
    #[arg(long, value_name = "DIR")]
    pub html: Option<PathBuf>,

    /// Write a summary card as a PNG image
    #[arg(long, value_name = "FILE")]
    pub png: Option<PathBuf>,

    /// Write a coverage badge as an SVG image
    #[arg(long, value_name = "FILE")]
    pub badge: Option<PathBuf>,
}
