//! What a reviewer must see before the differences: where the new file can do harm.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{Difference, Entry, Review};
use crate::{
    config::{Config, Mode, OnDiskDelete, SnapshotRule},
    engine::{Engine, Origin, Outcome, Record, Status},
    model::{ActionKind, FindingCode, Hold, PolicyName, Reason, ResourceName},
    policy::{Context, Work, is_ignore_label},
};

const EXAMPLES: usize = 3;

/// In the order in which they are shown. Abandoned records come before the last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum RiskKind {
    ToolWrite,
    WeakerBackup,
    Quota,
}

#[derive(Serialize)]
pub struct Risk {
    pub kind: RiskKind,
    pub message: String,
    /// How many resources it is about. None, if it is about a rule.
    pub resources: usize,
    pub examples: Vec<String>,
}

#[derive(Default)]
struct Risks<'a>(BTreeMap<(RiskKind, String), BTreeSet<&'a ResourceName>>);

impl<'a> Risks<'a> {
    fn add(&mut self, kind: RiskKind, message: String, resource: Option<&'a ResourceName>) {
        self.0.entry((kind, message)).or_default().extend(resource);
    }
}

/// What the risks need of two plans, and their comparison leaves out.
pub struct Sides {
    /// The disks that only the new file exempts from snapshots.
    newly_exempt: Vec<ResourceName>,
    /// The disks to which the new file attaches a schedule.
    attached: BTreeSet<ResourceName>,
    /// Only the new plan's. A dry run notes a zone that would pass a quota which it could not read.
    notes: Vec<String>,
}

impl Sides {
    pub fn of(new: &Outcome, old: &Outcome) -> Self {
        let exempt = |outcome: &Outcome| -> BTreeSet<ResourceName> {
            let skips = outcome.skips.iter().filter(|it| it.reason == Reason::Exempt && !is_ignore_label(&it.message));
            skips.filter(|it| it.policy == Some(PolicyName::Snapshots)).map(|it| it.resource.clone()).collect()
        };
        let attachments = new.changes.iter().filter(|change| change.action == ActionKind::AttachSchedule);
        Self {
            newly_exempt: exempt(new).difference(&exempt(old)).cloned().collect(),
            attached: attachments.map(|change| change.resource.clone()).collect(),
            notes: new
                .notes
                .iter()
                .filter(|note| note.contains("quota") && !old.notes.contains(note))
                .cloned()
                .collect(),
        }
    }
}

pub async fn risks(review: &Review, sides: &Sides, new: &Engine, old: &Engine, origin: &Origin) -> Vec<Risk> {
    let mut risks = Risks::default();
    let writes: Vec<_> = review.changes.iter().filter(|entry| is_new_write(entry)).map(|entry| &entry.item).collect();
    // It is the old file that says which unknown makers were taken to be safe.
    let tools_behind = |cx: &Context<'_>| writes.iter().map(|it| cx.tool_behind(&it.resource)).collect::<Vec<_>>();
    let tools = old.inspect(Work::SharedKeys, origin, tools_behind).await;
    for (write, tool) in writes.iter().copied().zip(tools) {
        if let Some(whose) = tool.unwrap_or_else(|_| Some("resources whose maker could not be read".into())) {
            risks.add(RiskKind::ToolWrite, format!("{} on {whose}", write.action), Some(&write.resource));
        }
    }
    if !old.config().snapshots.is_empty() {
        add_weaker_rules(&mut risks, new.config(), old.config());
        add_weaker_disks(&mut risks, review, sides);
    }
    add_quotas(&mut risks, review, sides);
    let risk = |((kind, message), resources): ((RiskKind, String), BTreeSet<&ResourceName>)| {
        let examples = resources.iter().take(EXAMPLES).map(ToString::to_string).collect();
        Risk { kind, message, resources: resources.len(), examples }
    };
    risks.0.into_iter().map(risk).collect()
}

/// A write that only the new file plans counts even while it is held, since a hold is lifted with no further review.
fn is_new_write(Entry { difference, item, was }: &Entry<Record>) -> bool {
    match was {
        None => *difference == Some(Difference::New) && item.hold != Some(Hold::NotAllowed),
        Some(was) => item.after != was.after || item.status == Status::Planned && was.status == Status::Held,
    }
}

fn add_weaker_rules(risks: &mut Risks<'_>, new: &Config, old: &Config) {
    for before in &old.snapshots {
        let name = before.name.as_str();
        let is_successor =
            |rule: &&SnapshotRule| rule.renamed_from.iter().chain([&rule.name]).any(|it| it.as_str() == name);
        let enforces =
            |config: &Config, rule: &SnapshotRule| config.mode == Mode::Enforce && rule.mode != Some(Mode::Report);
        let ways = match new.snapshots.iter().find(is_successor) {
            Some(after) => {
                let stops = enforces(old, before) && !enforces(new, after);
                weakenings(before, after)
                    .chain(stops.then(|| "only reports, so new disks get no schedule".into()))
                    .collect()
            }
            None => vec!["is gone, so new disks do not get its schedule".to_owned()],
        };
        ways.into_iter().for_each(|way| risks.add(RiskKind::WeakerBackup, format!("the rule {name} {way}"), None));
    }
}

fn weakenings(before: &SnapshotRule, after: &SnapshotRule) -> impl Iterator<Item = String> + use<> {
    let [old_gap, gap] = [before, after].map(|rule| rule.schedule.cadence().longest_gap_hours());
    let (old_days, days) = (before.retain_days, after.retain_days);
    let max_age = match (before.max_age(), after.max_age()) {
        (Some(_), None) => Some("no longer checks the age of backups".into()),
        // The default follows the schedule.
        (Some(old), Some(new)) if new > old && gap <= old_gap => {
            Some(format!("accepts a backup of {} hours, in place of {}", new.as_hours(), old.as_hours()))
        }
        _ => None,
    };
    let stops_keeping = before.on_disk_delete == OnDiskDelete::Keep && after.on_disk_delete != OnDiskDelete::Keep;
    let ways = [
        (gap > old_gap).then(|| format!("leaves {gap} hours between snapshots, in place of {old_gap}")),
        (days < old_days).then(|| format!("keeps snapshots for {days} days, in place of {old_days}")),
        stops_keeping.then(|| "no longer keeps the snapshots of a deleted disk".into()),
        max_age,
    ];
    ways.into_iter().flatten()
}

fn add_weaker_disks<'a>(risks: &mut Risks<'a>, review: &'a Review, sides: &'a Sides) {
    let mut add = |what: &str, resource| risks.add(RiskKind::WeakerBackup, what.into(), Some(resource));
    // A disk that gets another schedule is only moved, and its rule says whether that one is weaker.
    for Entry { difference, item, .. } in review.changes.iter().filter(|it| !sides.attached.contains(&it.item.resource))
    {
        match (difference, item.action) {
            (Some(Difference::New), ActionKind::DetachSchedule) => add("disks lose a schedule", &item.resource),
            (Some(Difference::Gone), ActionKind::AttachSchedule) => {
                add("disks no longer get a schedule", &item.resource)
            }
            _ => {}
        }
    }
    for Entry { difference, item, .. } in &review.findings {
        if *difference == Some(Difference::New) && item.code == FindingCode::StoppedMatching {
            add("disks are no longer selected, so their backups are not checked", &item.resource);
        }
    }
    sides.newly_exempt.iter().for_each(|disk| add("disks become exempt, so their backups are not checked", disk));
}

fn add_quotas<'a>(risks: &mut Risks<'a>, review: &'a Review, sides: &Sides) {
    for Entry { item, .. } in review.findings.iter().filter(|entry| entry.difference == Some(Difference::New)) {
        let message = match item.code {
            FindingCode::ZoneFull => item.message.as_str(),
            FindingCode::TooManyLabels => "labels do not fit within Google's limit for a resource",
            FindingCode::TooManySchedules => "a schedule does not fit within Google's limit for a disk",
            FindingCode::TooManyPrincipals => "a grant does not fit in the key's IAM policy",
            _ => continue,
        };
        risks.add(RiskKind::Quota, message.into(), Some(&item.resource));
    }
    sides.notes.iter().for_each(|note| risks.add(RiskKind::Quota, note.clone(), None));
}
