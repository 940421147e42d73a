//! What Steward is about to write, as the journal keeps it. This is a stored format, which `src/store/README.md` specifies.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Action, ActionKind, Change, DiskRef, DnsName, InstanceRef, LabelOrigin, Labels, RecordChange, RecordSet,
    ScheduleRef, ScheduleSpec, View, WritableRef, ZoneRef, is_label_mark, origin_of,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Intent {
    pub rules: BTreeSet<String>,
    /// Compute's number for the resource. One that is made again under the same name has another.
    pub id: Option<String>,
    pub write: Write,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Write {
    /// Only the keys that change.
    Labels {
        resource: WritableRef,
        keys: BTreeMap<String, LabelWrite>,
    },
    /// Whether the disk has the schedule.
    Attachment {
        resource: DiskRef,
        schedule: ScheduleRef,
        before: bool,
        after: bool,
    },
    Schedule {
        resource: ScheduleRef,
        before: Box<ScheduleSpec>,
        after: Box<ScheduleSpec>,
    },
    /// The record sets that are deleted, and those that are added.
    Records {
        resource: InstanceRef,
        zone: ZoneRef,
        before: Vec<RecordSet>,
        after: Vec<RecordSet>,
        /// The names that have an owner record among them, with the rules that those name.
        names: BTreeMap<DnsName, BTreeSet<String>>,
    },
    /// A write that is never undone.
    Lasting {
        resource: String,
        action: ActionKind,
        before: Value,
        after: Value,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LabelWrite {
    pub rule: String,
    pub before: LabelValue,
    pub after: LabelValue,
}

/// What a resource has for one key.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LabelValue {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// Present if the value is Steward's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<LabelOrigin>,
}

impl LabelValue {
    /// `deployment` is the policy file's `id`.
    pub fn of(labels: &Labels, deployment: &str, key: &str) -> Self {
        Self { value: labels.get(key).cloned(), origin: origin_of(labels, deployment, key) }
    }
}

impl Intent {
    /// `view` is the one that the change was planned on.
    pub fn of(change: &Change, view: &View, deployment: &str) -> Self {
        Self { rules: change.rules.clone(), id: id_of(&change.action, view), write: write_of(change, view, deployment) }
    }
}

fn write_of(change: &Change, view: &View, deployment: &str) -> Write {
    let action = &change.action;
    match action {
        Action::SetLabels { on, before, after, .. } => {
            let edit = |key: &String| {
                let rule = change.rule_of_key.get(key).cloned().unwrap_or_else(|| change.rule());
                let [before, after] = [before, after].map(|labels| LabelValue::of(labels, deployment, key));
                (before != after).then(|| (key.clone(), LabelWrite { rule, before, after }))
            };
            let keys = before.keys().chain(after.keys()).filter(|key| !is_label_mark(key));
            Write::Labels { resource: on.clone(), keys: keys.filter_map(edit).collect() }
        }
        Action::Attach { disk, schedule } | Action::Detach { disk, schedule } => {
            let after = matches!(action, Action::Attach { .. });
            Write::Attachment { resource: disk.clone(), schedule: schedule.clone(), before: !after, after }
        }
        Action::PatchSchedule { schedule, before, after, .. } => {
            Write::Schedule { resource: schedule.clone(), before: before.clone(), after: after.clone().into() }
        }
        Action::Records(RecordChange { zone, vm, delete, add }) => {
            let marks = view.marks(zone, deployment).expect("a change of records is planned from its zone");
            let mut names = BTreeMap::<_, BTreeSet<_>>::new();
            for set in delete.iter().chain(add) {
                for rule in marks.of(set).filter_map(|marker| marker.get("rule").map(String::from)) {
                    names.entry(set.name.clone()).or_default().insert(rule);
                }
            }
            let (before, after) = (delete.clone(), add.clone());
            Write::Records { resource: vm.clone(), zone: zone.clone(), before, after, names }
        }
        Action::CreateSchedule { .. }
        | Action::SetRotation { .. }
        | Action::Grant { .. }
        | Action::Rewrap { .. }
        | Action::CreateVersion { .. }
        | Action::Promote { .. } => {
            let (before, after) = action.before_and_after();
            Write::Lasting { resource: action.resource().to_string(), action: action.kind(), before, after }
        }
    }
}

/// A key and a VM that is gone have none, and nor has a schedule before it is created.
fn id_of(action: &Action, view: &View) -> Option<String> {
    match action {
        Action::SetLabels { on, .. } | Action::Rewrap { on, .. } => on.id(view).ok(),
        Action::Attach { disk, .. } | Action::Detach { disk, .. } => Some(view.disk(disk).ok()?.id.clone()),
        Action::PatchSchedule { schedule, .. } => {
            let schedules = view.schedules(&schedule.project, &schedule.location).ok()?;
            Some(schedules.iter().find(|it| it.name == *schedule)?.id.clone())
        }
        Action::Records(change) => Some(view.instance(&change.vm).ok()?.id.clone()),
        Action::CreateSchedule { .. }
        | Action::SetRotation { .. }
        | Action::Grant { .. }
        | Action::CreateVersion { .. }
        | Action::Promote { .. } => None,
    }
}
