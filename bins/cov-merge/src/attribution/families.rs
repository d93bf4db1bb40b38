//! The lines that each GPU family ran, and those that no other did.

use std::collections::{BTreeMap, BTreeSet};

use lib_common::ranges::Ranges;
use lib_common::records::{Coverage, FamilyCoverage};

use crate::merged::hit_lines;

#[derive(Default)]
pub struct Families {
    /// Spans of lines, by path and family.
    files: BTreeMap<String, BTreeMap<String, Vec<(u32, u32)>>>,
}

impl Families {
    pub fn add(&mut self, family: &str, path: &str, lines: &Ranges) {
        self.files.entry(path.to_owned()).or_default().entry(family.to_owned()).or_default().extend(lines.spans());
    }

    /// By family and path. Only lines that the figures in `files` count are named.
    pub fn into_records(mut self, files: &[Coverage]) -> Vec<FamilyCoverage> {
        let mut records = Vec::new();
        for file in files {
            let counted = |(family, spans)| {
                let ran = Ranges::from_spans(spans);
                (family, hit_lines(file).filter(|line| ran.contains(*line)).collect())
            };
            let hits: Vec<(String, Ranges)> =
                self.files.remove(&file.path).into_iter().flatten().map(counted).collect();
            let is_alone = |line: &u32| hits.iter().filter(|(_, hit)| hit.contains(*line)).count() == 1;
            records.extend(hits.iter().filter(|(_, hit)| !hit.is_empty()).map(|(family, hit)| FamilyCoverage {
                family: family.clone(),
                path: file.path.clone(),
                hit: hit.clone(),
                only: hit.iter().filter(is_alone).collect(),
            }));
        }
        if records.iter().map(|record| &record.family).collect::<BTreeSet<_>>().len() < 2 {
            for record in &mut records {
                record.only = Ranges::default();
            }
        }
        records.sort_by(|a, b| a.family.cmp(&b.family));
        records
    }
}
