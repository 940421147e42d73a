//! The result of a check. Of the plans it holds only addresses and the names of VMs and disks.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{
    clearance::{Clearance, LeftOut, clear},
    plan::Plan,
    probe::Write,
    reads::Reads,
    remedy::{Remedy, remedies},
    selector::selectors,
    verdict::{Answer, SideEffect, Verdict},
};
use crate::model::{DiskRef, InstanceRef};

#[derive(Debug, Serialize)]
pub struct Report {
    /// The worst of all, side effects included.
    pub verdict: Verdict,
    /// By module, and then by address.
    pub resources: Vec<Row>,
    pub side_effects: Vec<SideEffect>,
    pub remedies: Vec<Remedy>,
    pub safe_to_write: Vec<String>,
    pub left_out: Vec<LeftOut>,
}

#[derive(Debug, Serialize)]
pub struct Row {
    pub address: String,
    /// Empty for the root module.
    pub module: String,
    pub vm: Option<InstanceRef>,
    /// The disk itself, or the VM's boot disk.
    pub disk: Option<DiskRef>,
    pub labels: Answer,
    pub schedules: Answer,
}

impl Row {
    pub fn verdict(&self) -> Verdict {
        self.labels.verdict.max(self.schedules.verdict)
    }

    /// Its address within its module.
    pub fn short_address(&self) -> &str {
        self.address.strip_prefix(&format!("{}.", self.module)).unwrap_or(&self.address)
    }

    /// Puts `web[9]` before `web[10]`.
    fn sort_key(&self) -> (&str, &str, Option<u64>) {
        let (block, key) =
            self.address.strip_suffix(']').and_then(|it| it.rsplit_once('[')).unwrap_or((&self.address, ""));
        (&self.module, block, key.parse().ok())
    }

    pub fn explanations(&self) -> BTreeSet<&'static str> {
        [self.labels, self.schedules].iter().filter_map(|answer| answer.reason.explanation()).collect()
    }
}

impl Report {
    /// Both maps have an answer for each VM and disk of the plan.
    pub(super) fn new(
        as_is: &Plan,
        reads: &Reads,
        labels: &BTreeMap<String, Answer>,
        schedules: &BTreeMap<String, Answer>,
        side_effects: BTreeSet<SideEffect>,
    ) -> Self {
        let row = |(address, &labels): (&String, &Answer)| {
            let resource = &as_is.resources[address];
            let (module, schedules) = (resource.module.clone(), schedules[address]);
            Row { address: address.clone(), module, vm: resource.vm(), disk: resource.disk(), labels, schedules }
        };
        let mut resources: Vec<_> = labels.iter().map(row).collect();
        resources.sort_by(|a, b| a.sort_key().cmp(&b.sort_key()));

        let objections =
            [(Write::Labels, labels), (Write::Schedules, schedules)].into_iter().flat_map(|(write, answers)| {
                let objecting = answers.iter().filter(|(_, answer)| answer.is_objection());
                objecting.map(move |(address, _)| (address.as_str(), &as_is.resources[address], write))
            });

        let passed = resources.iter().filter(|row| row.verdict() == Verdict::Safe).map(|row| row.address.as_str());
        let Clearance { names, left_out } = clear(as_is, reads, &passed.collect());
        let safe_to_write = selectors(&Vec::from_iter(&names));

        let destroyed = side_effects.iter().filter(|effect| effect.destroyed).map(|_| Verdict::Replaced);
        let verdict = resources.iter().map(Row::verdict).chain(destroyed).max().unwrap_or(Verdict::Safe);
        let side_effects = side_effects.into_iter().collect();
        Self { verdict, resources, side_effects, remedies: remedies(objections), safe_to_write, left_out }
    }

    pub fn count(&self, verdict: Verdict) -> usize {
        self.resources.iter().filter(|row| row.verdict() == verdict).count()
    }

    pub fn modules(&self) -> impl Iterator<Item = &[Row]> {
        self.resources.chunk_by(|a, b| a.module == b.module)
    }
}
