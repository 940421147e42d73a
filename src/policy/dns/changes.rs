//! Turns a VM's edits into changes: adds the names that it gives up and its index, and orders the zones.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Edit, Effect,
    claimant::{Claimant, HeldName, ZoneHoldings},
    claims::Claims,
    desired::{DesiredRecords, is_address_of},
    leftovers::{self, has_rule, mode_of, rule_for_index},
    ownership::{self, Index, Owner},
};
use crate::{
    config::Mode,
    model::{
        Action, Change, ChangeId, DnsName, InstanceRef, Plan, PolicyName, Read, RecordChange, RecordSet, Satisfies,
        Zone,
    },
    policy::{Context, cost::names_taken, recorder::Recorder},
};

/// One VM in one zone.
struct ZoneChanges<'a, 'b> {
    cx: &'a Context<'a>,
    claims: &'b Claims<'a>,
    zone: &'a Zone,
    vm: &'b InstanceRef,
    desired: &'b DesiredRecords<'a>,
    /// The names that the VM can only get by a removal. Their PTR records wait with them.
    names_by_removal: &'b BTreeSet<DnsName>,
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

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    Free,
    /// The guard lets a rule that is gone do no more than tidy, so its part is a change of its own.
    Leftover,
    /// What a brake can hold comes last, so that no addition waits for it.
    Braked,
}

struct StagedChange {
    order: (Turn, Stage),
    change: Change,
}

/// The VM's index as the changes so far leave it.
struct Listed {
    names: BTreeSet<DnsName>,
    stored: Vec<RecordSet>,
}

/// The edits that go into one change.
#[derive(Default)]
struct Batch<'a> {
    rules: BTreeSet<String>,
    edits: Vec<Edit<'a>>,
}

/// Adds one VM's changes to the plan.
pub fn add<'a>(cx: &'a Context<'a>, claims: &Claims<'a>, claimant: Claimant<'a>, plan: &mut Plan) {
    let Claimant { vm, desired, mut edits, holdings, is_successor } = claimant;
    let (vm, desired) = (&vm, &desired);
    let removals = edits.iter().filter(|edit| is_removal(cx, vm, edit));
    let names_by_removal = &removals.map(|edit| edit.name.clone()).collect();
    let mut changes = Vec::new();
    for holdings in holdings {
        let zone = holdings.zone;
        for held in holdings.held.iter().filter(|held| held.is_kept && !is_successor) {
            leftovers::report_kept(cx, &zone.name, held, desired, &mut Recorder::new(plan, PolicyName::Dns, vm));
        }
        let edits = edits.extract_if(.., |edit| *edit.zone == zone.name).collect();
        changes.extend(ZoneChanges { cx, claims, zone, vm, desired, names_by_removal }.plan(holdings, edits));
    }
    if is_successor {
        changes.retain(|staged| mode_of(cx, vm, &staged.change.rules) == cx.config.mode);
    }
    add_in_order(cx, vm, changes, plan);
}

impl<'a> ZoneChanges<'a, '_> {
    /// The rules that report and those that enforce get changes of their own.
    fn plan(&self, ZoneHoldings { index, held, .. }: ZoneHoldings<'a>, mut edits: Vec<Edit<'a>>) -> Vec<StagedChange> {
        let Self { cx, zone, vm, .. } = *self;
        for held in &held {
            if !edits.iter().any(|edit| edit.name == held.name) {
                edits.extend(if held.is_kept { self.tidy(held) } else { self.release(held) });
            }
        }
        let (held, indexed) = (BTreeSet::from_iter(held.into_iter().map(|held| held.name)), index.names());

        let mut batches = BTreeMap::<Mode, BTreeMap<Turn, Batch<'_>>>::new();
        for edit in edits {
            let of_mode = batches.entry(mode_of(cx, vm, &edit.rules)).or_default();
            let batch = of_mode.entry(self.turn_of(&edit)).or_default();
            batch.rules.extend(edit.rules.iter().cloned());
            batch.edits.push(edit);
        }
        if held != indexed || index.is_exposed() {
            let rules = BTreeSet::from([rule_for_index(cx, &zone.name, &vm.project).to_owned()]);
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
        changes
    }

    fn turn_of(&self, edit: &Edit<'_>) -> Turn {
        let pointers = edit.add.iter().filter(|set| &*set.kind == "PTR").flat_map(|set| &set.rrdatas);
        let must_wait = pointers.into_iter().any(|name| self.names_by_removal.contains(&**name));
        if must_wait || is_removal(self.cx, self.vm, edit) {
            Turn::Braked
        } else if edit.rules.iter().all(|rule| has_rule(self.cx.config, rule)) {
            Turn::Free
        } else {
            Turn::Leftover
        }
    }

    /// The edit for a name that is kept. It drops an address that the VM has released while it still has the other, and
    /// puts format 2 in the place of an owner record that the world can read.
    fn tidy(&self, HeldName { name, owner, sets, .. }: &HeldName<'a>) -> Option<Edit<'a>> {
        let (marks, txt, vm) = (self.cx.marks_in(self.zone), ownership::txt(sets)?, self.desired.vm?);
        let is_released =
            |set: &&RecordSet| owner.owns(set) && !is_address_of(set, vm) && !self.desired.wants(&self.zone.name, name);
        let released: Vec<_> = sets.iter().filter(is_released).collect();
        if released.is_empty() && !marks.is_exposed(txt) {
            return None;
        }
        let mut owner = owner.clone();
        owner.types.retain(|kind| !released.iter().any(|set| *set.kind == **kind));
        Some(Edit {
            zone: &self.zone.name,
            name: name.clone(),
            effect: Effect::Holds,
            delete: released.into_iter().chain([txt]).cloned().collect(),
            add: Vec::from_iter(Owner::record(Some(&owner), name, sets, marks)),
            rules: [owner.rule].into(),
            sources: Vec::new(),
        })
    }

    /// The edit that gives up a name, unless another VM's change takes it.
    fn release(&self, HeldName { name, owner, sets, .. }: &HeldName<'a>) -> Option<Edit<'a>> {
        let Self { cx, vm, .. } = *self;
        let edit = Edit {
            zone: &self.zone.name,
            name: name.clone(),
            effect: Effect::Releases,
            delete: sets.iter().filter(|set| owner.owns(set)).chain(ownership::txt(sets)).cloned().collect(),
            add: Vec::from_iter(Owner::record(None, name, sets, cx.marks_in(self.zone))),
            rules: [owner.rule.clone()].into(),
            sources: Vec::new(),
        };
        // An address that somebody else could be given does not wait for a change that will not be made.
        let is_taken = self.claims.taker(edit.zone, name).is_some()
            && (self.claims.will_be_taken(edit.zone, name)
                || is_removal(cx, vm, &edit)
                || mode_of(cx, vm, &edit.rules) == Mode::Report);
        (!is_taken).then_some(edit)
    }

    fn change(&self, turn: Turn, batch: Batch<'_>, index: &Index<'_>, listed: &mut Listed) -> StagedChange {
        let (zone, vm) = (self.zone.name.clone(), self.vm.clone());
        let mut records = RecordChange { zone, vm, delete: Vec::new(), add: Vec::new() };
        let mut sources = self.desired.sources.clone();
        let only_releases = batch.edits.iter().all(|edit| edit.effect == Effect::Releases);
        let is_wanted = |edit: &Edit<'_>| edit.effect == Effect::Holds && self.desired.wants(edit.zone, &edit.name);
        let satisfies = if batch.edits.iter().any(is_wanted) { Satisfies::Resource } else { Satisfies::Nothing };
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
        StagedChange { order: (turn, stage), change: Change { satisfies, ..change } }
    }
}

/// Whether the edit takes a name from an address that is in use, and so needs room in the budget.
fn is_removal(cx: &Context<'_>, vm: &InstanceRef, edit: &Edit<'_>) -> bool {
    names_taken(cx, edit.zone, vm, &edit.delete, &edit.add) > 0
}

/// Each change waits for the earlier ones that have the same mode. A zone that the file no longer names may be closed
/// to Steward, so no other zone waits for it.
fn add_in_order(cx: &Context<'_>, vm: &InstanceRef, mut changes: Vec<StagedChange>, plan: &mut Plan) {
    struct Added {
        id: ChangeId,
        order: (Turn, Stage),
        group: (Mode, bool),
    }
    changes.sort_by_key(|staged| staged.order);
    let mut added: Vec<Added> = Vec::new();
    for StagedChange { order, change } in changes {
        let is_named = |records: &RecordChange| cx.config.zone_rules(&records.zone, &vm.project).next().is_some();
        let group = (mode_of(cx, vm, &change.rules), change.action.records().is_some_and(is_named));
        let earlier = added.iter().filter(|other| other.order < order && other.group == group);
        let id = plan.add(change.after(earlier.map(|other| other.id)));
        added.push(Added { id, order, group });
    }
}
