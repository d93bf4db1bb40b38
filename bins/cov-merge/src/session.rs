//! What one merge shares between its threads, once the root is known.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::Result;
use lib_common::records::Finding;
use lib_common::threads::lock;

use crate::gcovr_config;
use crate::paths::{self, Build, Root, Source, Sources};
use crate::problems::Problems;
use crate::settings::{Layer, Settings};
use crate::source::Annotations;

pub struct Session<'a> {
    pub settings: Settings,
    pub sources: Sources,
    pub problems: &'a Problems,
    /// How many counts were negative, and the first place.
    clamped: Mutex<Option<(u64, (String, u32))>>,
}

impl<'a> Session<'a> {
    /// Chooses the root, and adds the gcovr settings that lie there.
    pub fn start(mut settings: Settings, builds: &[Build], stream_roots: &[PathBuf], problems: &'a Problems) -> Self {
        let mut root = Root::choose(settings.root.as_deref(), builds, stream_roots);
        let nearby = || {
            let here = || gcovr_config::find(&paths::working_folder()).filter(|_| settings.root.is_none());
            gcovr_config::find(&root.folder).or_else(here)
        };
        let file = settings.gcovr_config.clone().or_else(nearby).filter(|_| !settings.no_gcovr_config && !settings.raw);
        if let Some(file) = file {
            let mut with_gcovr = settings.clone();
            match add_gcovr(&mut with_gcovr, &paths::for_people(&file), &root.folder, problems) {
                Ok(()) => settings = with_gcovr,
                Err(error) => {
                    problems.add(Finding::error(
                        "bad-gcovr-config",
                        format!("{error:#}; mend it, or pass --no-gcovr-config"),
                    ));
                }
            }
            root = Root::choose(settings.root.as_deref(), builds, stream_roots);
        }
        Self::at(root, settings, problems)
    }

    pub fn at(root: Root, settings: Settings, problems: &'a Problems) -> Self {
        Self { sources: Sources::new(root, &settings), settings, problems, clamped: Mutex::default() }
    }

    pub fn root(&self) -> &Path {
        &self.sources.root.folder
    }

    /// The source's text is read once, when it is first needed.
    pub fn annotations<'s>(&self, source: &'s Source) -> &'s Annotations {
        source.annotations.get_or_init(|| match self.settings.raw {
            true => Annotations::default(),
            false => Annotations::read(&source.location, &self.settings.counting),
        })
    }

    #[cold]
    pub fn note_clamped(&self, source: &Source, line: u32) {
        let mut clamped = lock(&self.clamped);
        let place = (source.path.clone(), line);
        *clamped = Some(match clamped.take() {
            Some((count, first)) => (count + 1, first.min(place)),
            None => (1, place),
        });
    }

    pub fn report_clamped(&self) {
        let Some((count, (path, line))) = lock(&self.clamped).take() else { return };
        let others = if count > 1 { format!(", as were {} more", count - 1) } else { String::new() };
        let message = format!(
            "a count here is negative or has wrapped, and was taken as 0{others}; \
             threads lose updates unless the code is built with -fprofile-update=atomic"
        );
        let finding = if self.settings.strict_counts { Finding::error } else { Finding::warning };
        self.problems.add(finding("negative-count", message).in_file(path).at_line(line));
    }
}

fn add_gcovr(settings: &mut Settings, file: &Path, root: &Path, problems: &Problems) -> Result<()> {
    let config = gcovr_config::read(file)?;
    if !config.unused.is_empty() {
        let keys = config.unused.into_iter().collect::<Vec<_>>().join(", ");
        let message = format!("only its selection and counting keys are read; these have no effect here: {keys}");
        problems.add(Finding::warning("unused-gcovr-key", message).in_file(file));
    }
    // gcovr's patterns start at the folder of the file that holds them.
    let folder = paths::real(file.parent().unwrap_or(Path::new("")));
    let is_root = folder == root && (config.keys.root.is_none() || settings.root.is_some());
    settings.add(&config.keys, Layer { file: Some(file), pattern_base: (!is_root).then_some(&folder) })
}
