//! How many GPUs each test gets, and how many a run therefore leases.

use anyhow::Result;
use lib_common::config::{GpuCount, GpuRule};
use lib_common::ctest::{ListedTest, Pattern};
use lib_common::gpus::{CUDA_MASK, HIP_MASK, ROCR_MASK};

use crate::lease::Demand;
use crate::overlay::resources::is_gpu_kind;
use crate::settings::Settings;

pub struct Rules(Vec<(GpuRule, Option<Pattern>)>);

impl Rules {
    pub fn new(rules: &[GpuRule]) -> Result<Self> {
        let compiled = rules.iter().map(|rule| Ok((rule.clone(), rule.name.as_deref().map(Pattern::new).transpose()?)));
        Ok(Self(compiled.collect::<Result<_>>()?))
    }

    fn first_for(&self, test: &ListedTest) -> Option<GpuCount> {
        let matches = |(rule, pattern): &&(GpuRule, Option<Pattern>)| {
            rule.label.as_ref().is_none_or(|label| test.labels.contains(label))
                && pattern.as_ref().is_none_or(|pattern| pattern.is_match(&test.name))
        };
        self.0.iter().find(matches).map(|(rule, _)| rule.gpus)
    }
}

/// The most GPUs that this run can have.
pub fn ceiling(settings: &Settings, pool_size: usize) -> usize {
    match settings.gpus {
        Some(GpuCount::Exactly(count)) => count,
        Some(GpuCount::All) | None => pool_size,
    }
}

/// By the config, else by the test's RESOURCE_GROUPS, else by a mask that it sets itself, else one.
pub fn of_test(settings: &Settings, test: &ListedTest, ceiling: usize) -> GpuCount {
    if ceiling == 0 {
        return GpuCount::Exactly(0);
    }
    let requests = test.resource_groups.iter().flatten().filter(|resource| is_gpu_kind(&resource.kind)).count();
    // Groups may share a GPU that has the slots for them.
    let may_share = requests <= ceiling * settings.slots_per_gpu;
    let declared = (requests > 0).then_some(if may_share { requests.min(ceiling) } else { requests });
    let own = declared.or_else(|| pinned(test).map(|count| count.min(ceiling)));
    settings.rules.first_for(test).unwrap_or(GpuCount::Exactly(own.unwrap_or(1)))
}

/// How many GPUs the masks in a test's ENVIRONMENT would leave it.
fn pinned(test: &ListedTest) -> Option<usize> {
    let count = |mask: &str| {
        let set = test.environment.iter().map(|entry| entry.strip_prefix(mask)?.strip_prefix('='));
        let modified =
            test.environment_modification.iter().map(|entry| entry.strip_prefix(mask)?.strip_prefix("=set:"));
        let value = set.chain(modified).flatten().last()?;
        let names_a_gpu = |entry: &&str| entry.trim().parse::<u32>().is_ok() || entry.starts_with("GPU-");
        Some(value.split(',').take_while(names_a_gpu).count())
    };
    [ROCR_MASK, HIP_MASK, CUDA_MASK].into_iter().filter_map(count).min()
}

/// Enough for the largest test that can run at all, and no more than the tests can keep busy.
pub fn of_run(settings: &Settings, needs: impl Iterator<Item = GpuCount>, ceiling: usize) -> Demand {
    if settings.gpus.is_some() {
        return Demand { least: ceiling, most: ceiling };
    }
    let counts = needs.map(|need| match need {
        GpuCount::Exactly(count) => count,
        GpuCount::All => ceiling,
    });
    let mut counts: Vec<usize> = counts.filter(|count| *count <= ceiling).collect();
    counts.sort_unstable_by(|a, b| b.cmp(a));
    let at_once: usize = counts.iter().take(settings.jobs.unwrap_or(usize::MAX)).sum();
    Demand { least: counts.first().copied().unwrap_or(0), most: at_once.min(ceiling) }
}
