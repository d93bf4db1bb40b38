//! What earlier merges wrote of tests and families, kept until the root is known.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use lib_common::ranges::Ranges;
use lib_common::records::{FamilyCoverage, Record, TestIndex, TestMap};
use lib_common::stream::Entry;
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct SavedMaps {
    /// The tests of each `test-index`.
    pub lists: Vec<Vec<String>>,
    list_by_id: FxHashMap<String, usize>,
    /// Each with the root of its stream and the position of its list.
    pub tests: Vec<(PathBuf, usize, TestMap)>,
    pub families: Vec<(PathBuf, FamilyCoverage)>,
}

impl SavedMaps {
    pub const TYPES: [&str; 3] = [TestIndex::TYPE, TestMap::TYPE, FamilyCoverage::TYPE];

    pub fn take(&mut self, entry: &Entry, root: &Path) -> Result<()> {
        if let Some(index) = entry.get::<TestIndex>()? {
            self.list_by_id.insert(index.id, self.lists.len());
            self.lists.push(index.tests);
        }
        if let Some(map) = entry.get::<TestMap>()? {
            self.tests.push((root.to_owned(), self.list_of(&map)?, map));
        }
        self.families.extend(entry.get()?.map(|family| (root.to_owned(), family)));
        Ok(())
    }

    fn list_of(&self, map: &TestMap) -> Result<usize> {
        let path = &map.path;
        let list = *self.list_by_id.get(&map.index).with_context(|| {
            format!("no `test-index` comes before the `test-map` of {path}; keep or drop both kinds of record")
        })?;
        let tests = self.lists[list].len();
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
}
