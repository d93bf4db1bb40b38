//! Whether the figures of each source file are of one known version of it, or stale.
//!
//! No digest is read from the compilers' data, so an edit since the build can only be seen in file times. Saved
//! streams carry digests.

use std::collections::{BTreeMap, BTreeSet};

use lib_common::{codes, text};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::collector::Collected;
use crate::merged::Merged;
use crate::paths::modified;
use crate::problems::Problems;
use crate::settings::Build;

/// Fills in the origin's `source_digests` and `stale_files`, and warns of files edited since the build.
pub fn record(collected: &[Collected], merged: &mut Merged, problems: &Problems) {
    let measured = collected.par_iter().filter(|it| merged.has_file(&it.source.path));
    let files: Vec<_> = measured
        .map(|it| {
            let (versions, location) = (&it.details.versions, &it.source.location);
            let mut digests = versions.saved_digests.clone();
            if versions.is_measured_here {
                digests.extend(text::digest_of_file(location));
            }
            (it, digests, modified(location))
        })
        .collect();

    let mut oldest_by_dir = FxHashMap::default();
    for (it, _, written) in &files {
        if let Some(written) = *written {
            let oldest = oldest_by_dir.entry(it.source.location.parent()).or_insert(written);
            *oldest = written.min(*oldest);
        }
    }
    let project_written = modified(&merged.root().join(Build::PROJECT_FILE));

    let (mut source_digests, mut stale_files) = (BTreeMap::new(), BTreeSet::new());
    let mut edited = BTreeSet::new();
    for (Collected { source, details, .. }, mut digests, written) in files {
        // A new checkout makes every file newer than the build, so only one that is newer than others was edited.
        let checked_out =
            oldest_by_dir.get(&source.location.parent()).copied().into_iter().chain(project_written).min();
        let built = details.versions.built();
        let is_edited = built.is_some() && checked_out <= built && built < written;
        if is_edited {
            edited.insert(&source.path);
        }
        if is_edited || details.versions.was_stale || digests.len() > 1 {
            stale_files.insert(source.path.clone());
        } else if let Some(digest) = digests.pop_first() {
            source_digests.insert(source.path.clone(), digest);
        }
    }
    (merged.origin.source_digests, merged.origin.stale_files) = (source_digests, stale_files);
    if let Some(first) = edited.first() {
        let which = match edited.len() - 1 {
            0 => "this source has".to_owned(),
            others => format!("this source and {} have", text::counted(others, "other")),
        };
        let message = format!(
            "{which} been modified since the build, so the results may be those of older code; rebuild and run the \
             tests again"
        );
        problems.add(codes::STALE_SOURCE.finding(message).in_file(first));
    }
}
