//! The `rocm-detect` program.

use std::process::ExitCode;

use lib_common::cli::CommonArgs;
use lib_common::config::Config;
use lib_common::gpus::{self, RocmInstall, SysrootArgs};
use lib_common::records::Node;
use lib_common::{Stage, Tool};

#[derive(clap::Parser)]
#[command(name = "rocm-detect", version)]
struct Cli {
    #[command(flatten)]
    sysroot: SysrootArgs,
    #[command(flatten)]
    common: CommonArgs,
}

impl Tool for Cli {
    fn common(&self) -> &CommonArgs {
        &self.common
    }

    fn reads_stdin(&self) -> bool {
        false
    }

    fn run(self, stage: &Stage, _config: Config) -> anyhow::Result<()> {
        let sysroot = self.sysroot.open()?;
        let rocm = RocmInstall::find(&sysroot)?;
        stage.emit(&Node {
            hostname: nix::unistd::gethostname()?.to_string_lossy().into_owned(),
            rocm_path: rocm.as_ref().map(|rocm| rocm.path.display().to_string()),
            rocm_version: rocm.and_then(|rocm| rocm.version).map(|version| version.to_string()),
            ..Node::default()
        });
        let found = gpus::discover(&sysroot);
        stage.emit_all(&found.gpus);
        found.findings.into_iter().for_each(|finding| stage.report(finding));
        Ok(())
    }
}

pub fn main() -> ExitCode {
    lib_common::run_tool::<Cli>()
}
