//! Who reaches which line: single tests and GPU families. Also whether the runs are all the shards of a split.

mod families;
mod live;
mod maps;
mod objects;
mod raw;
mod recorded;
mod scratch;
mod shards;
mod visits;

use lib_common::Stage;
use lib_common::records::ALL_SUITE;

pub use self::live::{Arrival, Live, Pending};
pub use self::recorded::Recorded;
pub use self::shards::Shards;
pub use self::visits::Visits;
use crate::merged::Merged;
use crate::session::Session;

/// Unites what this merge saw with what its streams had recorded.
pub fn write(stage: &Stage, session: &Session, merged: &Merged, recorded: Recorded, visits: &Visits) {
    let (mut maps, mut families) = recorded.resolve(session);
    visits.add_to(&mut maps, &mut families);
    let files = merged.suite(ALL_SUITE);
    if let Some(family) = &visits.sole_family {
        families.add_all_hits(family, files);
    }
    if let Some((index, maps)) = maps.into_records() {
        stage.emit(&index);
        stage.emit_all(&maps);
    }
    stage.emit_all(&families.into_records(files));
}
