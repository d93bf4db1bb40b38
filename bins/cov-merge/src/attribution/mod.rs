//! Which tests and which GPU families ran each line.

mod families;
mod test_maps;
mod traced_lines;
mod tracer;

use lib_common::Stage;
use lib_common::records::ALL_SUITE;

use self::families::Families;
use self::test_maps::TestMaps;
use self::traced_lines::TracedLines;
pub use self::tracer::Tracer;
use crate::files::DataDir;
use crate::merge::Outcome;
use crate::merged::hit_lines;
use crate::streams::SavedMaps;

/// Merges what was traced here with what earlier merges wrote.
pub fn write(stage: &Stage, outcome: &Outcome, saved: SavedMaps, traced: &TracedLines, dirs: &[DataDir]) {
    let (mut maps, mut families) = (TestMaps::new(saved.lists), Families::default());
    // The maps of excluded files stay, since tests still ran those.
    for (root, list, map) in saved.tests {
        maps.add(list, &outcome.sources.of_stream(&map.path, &root).path, map.groups);
    }
    for (root, record) in saved.families {
        families.add(&record.family, &outcome.sources.of_stream(&record.path, &root).path, &record.hit);
    }
    traced.add_to(dirs, &mut maps, &mut families);
    let files = outcome.merged.suite(ALL_SUITE);
    if let Some(family) = &traced.sole_family {
        for file in files {
            families.add(family, &file.path, &hit_lines(file).collect());
        }
    }
    if let Some((index, maps)) = maps.into_records() {
        stage.emit(&index);
        stage.emit_all(&maps);
    }
    stage.emit_all(&families.into_records(files));
}
