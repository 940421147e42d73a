//! Turns a VM's edits into changes: adds the names that it gives up and its index, and orders the zones.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Edit, Effect,
    claims::Claims,
    desired::DesiredRecords,
    has_rule,
    ownership::{self, Index, Owner},
};
use crate::{
    config::Mode,
    model::{
        Action, Change, ChangeId, DnsName, FindingCode, InstanceRef, Plan, PolicyName, Read, Reason, RecordChange,
        RecordSet, Seen, Zone, all_seen,
    },
    policy::{
        Context,
        cost::names_taken,
        recorder::{Objection, Recorder},
    },
};

/// One VM in one zone.
pub struct ZoneChanges<'a, 'b> {
    pub cx: &'a Context<'a>,
    pub claims: &'b Claims<'a>,
    pub zone: &'a Zone,
    pub vm: &'a InstanceRef,
    pub desired: &'b DesiredRecords<'a>,
    /// The names that the VM can only get by a removal. Their PTR records wait with them.
    pub names_by_removal: &'b BTreeSet<DnsName>,
}

/// A PTR record is deleted before its forward record and written after it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    RemovePointers,
    Forward,
    AddPointers,
    /// Only for a living VM, whose PTR record must first point to its new name.
    RemoveForward,
}

/// What a brake can hold is a change of its own and comes last, so that no addition waits for it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    Free,
    Braked,
}

pub struct StagedChange {
    order: (Turn, Stage),
    change: Change,
}

/// The VM's index as the changes so far leave it.
struct Listed {
    names: BTreeSet<DnsName>,
    stored: Option<RecordSet>,
}

/// The edits that go into one change.
#[derive(Default)]
struct Batch<'a> {
    rules: BTreeSet<String>,
    edits: Vec<Edit<'a>>,
}

impl<'a> ZoneChanges<'a, '_> {
    /// The rules that report and those that enforce get changes of their own. `listed` are the names that the zone's
    /// listing shows the VM to hold.
    pub fn plan(
        &self,
        listed: BTreeSet<DnsName>,
        mut edits: Vec<Edit<'a>>,
        recorder: &mut Recorder<'_>,
    ) -> Seen<Vec<StagedChange>> {
        let Self { cx, zone, vm, desired, .. } = *self;
        let id = cx.config.id.as_str();
        let index = Index::read(cx.view, id, vm, zone)?;
        let indexed = index.names();
        let mut names = listed;
        names.extend(indexed.iter().cloned());
        names.extend(desired.claims.iter().filter(|it| it.zone.name == zone.name).map(|it| it.name.clone()));

        let stored = all_seen(names.iter().map(|name| cx.view.records(&zone.name, name)))?;
        let mut held = BTreeSet::new();
        for (name, sets) in names.into_iter().zip(stored) {
            if let Some(owner) = Owner::read(sets, id).filter(|owner| owner.vm == *vm) {
                edits.extend(self.release(&name, owner, sets, recorder));
                held.insert(name);
            }
        }

        let mut batches = BTreeMap::<Mode, BTreeMap<Turn, Batch<'_>>>::new();
        for edit in edits {
            let of_mode = batches.entry(mode_of(cx, vm, &edit.rules)).or_default();
            let batch = of_mode.entry(self.turn_of(&edit)).or_default();
            batch.rules.extend(edit.rules.iter().cloned());
            batch.edits.push(edit);
        }
        if held != indexed
            && let Some(rule) = self.rule_for_index()
        {
            let rules = BTreeSet::from([rule.to_owned()]);
            batches.entry(mode_of(cx, vm, &rules)).or_insert([(Turn::Free, Batch { rules, edits: Vec::new() })].into());
        }
        // A name that drops out of the index can no longer be found, so what shows that it is not held is a source.
        let dropped = indexed.difference(&held).map(|name| Read::Records(zone.name.clone(), name.clone()));
        let mut changes = Vec::new();
        for of_mode in batches.into_values() {
            let mut listed = Listed { names: held.clone(), stored: index.stored() };
            for (turn, batch) in of_mode {
                let mut staged = self.change(turn, batch, &index, &mut listed);
                staged.change.sources.extend(dropped.clone());
                changes.push(staged);
            }
        }
        Ok(changes)
    }

    fn turn_of(&self, edit: &Edit<'_>) -> Turn {
        let pointers = edit.add.iter().filter(|set| &*set.kind == "PTR").flat_map(|set| &set.rrdatas);
        let must_wait = pointers.into_iter().any(|name| self.names_by_removal.contains(&**name));
        if must_wait || is_removal(self.cx, self.vm, edit) { Turn::Braked } else { Turn::Free }
    }

    /// The edit that gives up a name which the VM holds, if it is to be given up.
    fn release(
        &self,
        name: &DnsName,
        owner: Owner,
        sets: &[RecordSet],
        recorder: &mut Recorder<'_>,
    ) -> Option<Edit<'a>> {
        let zone = &self.zone.name;
        if self.desired.keeps(zone, name, &owner, sets) || self.claims.is_taken(zone, name) {
            return None;
        }
        if !has_rule(self.cx, &owner.rule) {
            let message = format!("it holds {name} under a rule that is no longer in the file");
            let delete = |set: &RecordSet| {
                let place = format!("--zone={} --project={}", zone.name(), zone.project);
                format!("`gcloud dns record-sets delete {name} --type={} {place}`", set.kind)
            };
            let held = sets.iter().filter(|set| owner.owns(set)).chain(ownership::txt(sets));
            let remedy = format!("Put the rule back, or run {}.", held.map(delete).collect::<Vec<_>>().join(" and "));
            recorder.finding(Some(&owner.rule), Objection::new(FindingCode::RuleGone, Reason::Manual, message, remedy));
            return None;
        }
        Some(Edit {
            zone,
            name: name.clone(),
            effect: Effect::Releases,
            delete: sets.iter().filter(|set| owner.owns(set)).chain(ownership::txt(sets)).cloned().collect(),
            add: Owner::record(None, name, sets, self.cx.config.id.as_str()).into_iter().collect(),
            rules: [owner.rule].into(),
            sources: Vec::new(),
        })
    }

    /// An index belongs to no one rule, so any rule that names the zone may fix it. One that enforces is preferred.
    fn rule_for_index(&self) -> Option<&'a str> {
        let config = self.cx.config;
        config
            .zone_rules(&self.zone.name, &self.vm.project)
            .map(|rule| rule.name.as_str())
            .min_by_key(|rule| !config.enforces_in(PolicyName::Dns, rule, Some(&self.vm.project)))
    }

    fn change(&self, turn: Turn, batch: Batch<'_>, index: &Index<'_>, listed: &mut Listed) -> StagedChange {
        let (zone, vm) = (self.zone.name.clone(), self.vm.clone());
        let mut records = RecordChange { zone, vm, delete: Vec::new(), add: Vec::new() };
        let mut sources = self.desired.sources.clone();
        let only_releases = batch.edits.iter().all(|edit| edit.effect == Effect::Releases);
        for edit in batch.edits {
            match edit.effect {
                Effect::Holds => listed.names.insert(edit.name),
                Effect::Releases => listed.names.remove(&edit.name),
            };
            records.delete.extend(edit.delete);
            records.add.extend(edit.add);
            sources.extend(edit.sources);
        }
        // Replacing the index in every change makes two agents that work on one VM collide rather than interleave.
        records.delete.extend(std::mem::replace(&mut listed.stored, index.listing(&listed.names)));
        records.add.extend(listed.stored.clone());

        let stage = match self.zone.dns_name.ends_with(".arpa.") {
            true if records.add.iter().any(|set| &*set.kind == "PTR") => Stage::AddPointers,
            true => Stage::RemovePointers,
            false if turn == Turn::Braked && only_releases => Stage::RemoveForward,
            false => Stage::Forward,
        };
        let change = Change::new(PolicyName::Dns, batch.rules, Action::Records(records)).derived_from(sources);
        StagedChange { order: (turn, stage), change }
    }
}

/// Whether the edit takes a name from an address that is in use, and so needs room in the budget.
pub fn is_removal(cx: &Context<'_>, vm: &InstanceRef, edit: &Edit<'_>) -> bool {
    names_taken(cx, vm, &edit.delete, &edit.add) > 0
}

/// Adds one VM's changes to the plan. Each waits for the earlier ones that have the same mode.
pub fn add_in_order(cx: &Context<'_>, vm: &InstanceRef, mut changes: Vec<StagedChange>, plan: &mut Plan) {
    struct Added {
        id: ChangeId,
        order: (Turn, Stage),
        mode: Mode,
    }
    changes.sort_by_key(|staged| staged.order);
    let mut added: Vec<Added> = Vec::new();
    for StagedChange { order, change } in changes {
        let mode = mode_of(cx, vm, &change.rules);
        let earlier = added.iter().filter(|other| other.order < order && other.mode == mode);
        let id = plan.add(change.after(earlier.map(|other| other.id)));
        added.push(Added { id, order, mode });
    }
}

fn mode_of(cx: &Context<'_>, vm: &InstanceRef, rules: &BTreeSet<String>) -> Mode {
    let enforces = |rule: &String| cx.config.enforces_in(PolicyName::Dns, rule, Some(&vm.project));
    if rules.iter().all(enforces) { Mode::Enforce } else { Mode::Report }
}
