//! What earlier merges wrote of tests and families, held until the root is known.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use lib_common::ranges::Ranges;
use lib_common::records::{FamilyCoverage, Record, TestIndex, TestMap};
use lib_common::stream::Entry;
use rustc_hash::FxHashMap;

use super::families::Families;
use super::maps::TestMaps;
use crate::session::Session;

#[derive(Debug, Default)]
pub struct Recorded {
    united: TestMaps,
    /// The number of each `test-index`'s list, by its `id`.
    lists: FxHashMap<String, usize>,
    /// Each with the root of its stream.
    maps: Vec<(PathBuf, usize, TestMap)>,
    families: Vec<(PathBuf, FamilyCoverage)>,
}

impl Recorded {
    pub const TYPES: [&str; 3] = [TestIndex::TYPE, TestMap::TYPE, FamilyCoverage::TYPE];

    pub fn take(&mut self, entry: &Entry, root: &Path) -> Result<()> {
        if let Some(index) = entry.get::<TestIndex>()? {
            self.lists.insert(index.id, self.united.add_list(index.tests));
        }
        if let Some(map) = entry.get::<TestMap>()? {
            self.maps.push((root.to_owned(), self.list_of(&map)?, map));
        }
        self.families.extend(entry.get()?.map(|family| (root.to_owned(), family)));
        Ok(())
    }

    fn list_of(&self, map: &TestMap) -> Result<usize> {
        let path = &map.path;
        let list = *self.lists.get(&map.index).with_context(|| {
            format!("no `test-index` comes before the `test-map` of {path}; keep or drop both kinds of record")
        })?;
        let tests = self.united.list(list).len();
        let mut highest = map.groups.iter().filter_map(|group| group.tests.spans().last());
        ensure!(
            highest.all(|(_, last)| (*last as usize) < tests),
            "the `test-map` of {path} numbers more tests than the {tests} of its `test-index`; write the stream again"
        );
        let lines = Ranges::from_spans(map.groups.iter().flat_map(|group| group.lines.spans()).copied());
        ensure!(
            lines.len() == map.groups.iter().map(|group| group.lines.len()).sum::<u64>(),
            "the `test-map` of {path} has a line in two groups; write the stream again"
        );
        Ok(list)
    }

    /// Under this merge's paths. The maps of excluded files stay, since tests still ran those.
    pub(super) fn resolve(mut self, session: &Session) -> (TestMaps, Families) {
        for (root, list, map) in self.maps {
            self.united.add(list, &session.sources.of_stream(&map.path, &root).path, map.groups);
        }
        let mut families = Families::default();
        for (root, record) in self.families {
            families.add(&record.family, &session.sources.of_stream(&record.path, &root).path, &record.hit);
        }
        (self.united, families)
    }
}
