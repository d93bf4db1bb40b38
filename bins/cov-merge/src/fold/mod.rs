//! Adds each kind of input to the sources' figures, in parallel.

mod objects;
mod reports;

pub use objects::{LoadedNotes, objects};
pub use reports::{raw_data, reports};

use crate::explain;
use crate::inputs::Streams;
use crate::session::Session;

pub fn streams(session: &Session, streams: &mut Streams) {
    for ((path, bucket, provenance), coverage) in std::mem::take(&mut streams.files) {
        let source = session.sources.of_stream(&path, &provenance.root);
        if source.is_explained {
            explain::note_feed(&source, provenance.input.as_ref(), &bucket, coverage.line_counts());
        }
        if source.rejection.is_none() {
            source.update(&bucket, |sum| sum.merge(coverage));
        }
    }
}
