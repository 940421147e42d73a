//! Removes this deployment's records, or only the owner records and indexes that mark them.

use std::collections::BTreeSet;

use super::{
    ownership::{self, Index, Owner},
    zones::usable_zones,
};
use crate::{
    model::{Action, Change, DnsName, InstanceRef, Plan, PolicyName, RecordChange, RecordSet, Seen, Zone, all_seen},
    policy::{Context, Discovered, Retirement, recorder::Recorder},
};

pub fn retire(cx: &Context<'_>, retirement: &Retirement, discovered: &Discovered, plan: &mut Plan) {
    let Some(InstanceRef { project, .. }) = discovered.vms.first() else { return };
    let zones = usable_zones(cx, project, plan).into_iter();
    let (reverse, forward): (Vec<_>, Vec<_>) = zones.partition(|zone| zone.dns_name.ends_with(".arpa."));
    for vm in &discovered.vms {
        let mut recorder = Recorder::new(plan, PolicyName::Dns, vm);
        // A PTR record is deleted before the record that it points to.
        let mut earlier = Vec::new();
        for zones in [&reverse, &forward] {
            let mut added = Vec::new();
            for zone in zones {
                let held = discovered.held_names.get(vm).into_iter().flatten();
                let listed = held.filter(|(of, _)| *of == zone.name).map(|(_, name)| name.clone()).collect();
                match change(cx, retirement, vm, zone, listed) {
                    Ok(change) => added.extend(change.map(|it| recorder.plan.add(it.after(earlier.iter().copied())))),
                    Err(absent) => recorder.absent(None, &absent),
                }
            }
            earlier = added;
        }
    }
}

/// One VM in one zone. `names` are those that the zone's listing shows it to hold.
fn change(
    cx: &Context<'_>,
    retirement: &Retirement,
    vm: &InstanceRef,
    zone: &Zone,
    mut names: BTreeSet<DnsName>,
) -> Seen<Option<Change>> {
    let id = cx.config.id.as_str();
    let index = Index::read(cx.view, id, vm, zone)?;
    names.extend(index.names());
    let stored = all_seen(names.iter().map(|name| cx.view.records(&zone.name, name)))?;

    let mut records = RecordChange { zone: zone.name.clone(), vm: vm.clone(), delete: Vec::new(), add: Vec::new() };
    let (mut rules, mut kept) = (BTreeSet::new(), BTreeSet::new());
    for (name, sets) in names.into_iter().zip(stored) {
        let Some(owner) = Owner::read(sets, id).filter(|owner| owner.vm == *vm) else { continue };
        if !retirement.covers(&owner.rule) {
            kept.insert(name);
            continue;
        }
        if !retirement.keep_records {
            records.delete.extend(sets.iter().filter(|set| owner.owns(set)).cloned());
        }
        records.delete.extend(ownership::txt(sets).cloned());
        records.add.extend(Owner::record(None, &name, sets, id));
        rules.insert(owner.rule);
    }
    if rules.is_empty() {
        // An index with no name left belongs to no one rule, so it only goes when they all do.
        let has_index = index.stored().is_some_and(|set| ownership::holder(&set, id).is_some());
        if retirement.rule.is_some() || !has_index {
            return Ok(None);
        }
        rules.extend(cx.config.zone_rules(&zone.name, &vm.project).next().map(|rule| rule.name.to_string()));
    }
    records.delete.extend(index.stored());
    records.add.extend(index.listing(&kept));
    Ok(Some(Change::new(PolicyName::Dns, rules, Action::Records(records))))
}

/// Whether a change adds no address, and deletes only what this deployment's marks cover.
pub fn only_gives_up(cx: &Context<'_>, RecordChange { zone, delete, add, .. }: &RecordChange) -> bool {
    let id = cx.config.id.as_str();
    let is_ours = |set: &RecordSet| {
        let owner = || Owner::read(cx.view.records(zone, &set.name).ok()?, id);
        ownership::holder(set, id).is_some() || owner().is_some_and(|owner| owner.owns(set))
    };
    delete.iter().all(is_ours) && add.iter().all(|set| &*set.kind == "TXT")
}
