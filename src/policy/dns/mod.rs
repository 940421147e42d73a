//! Keeps each VM's A, AAAA and PTR records, and touches no record that it does not own.
//!
//! Planning has three steps. `desired` works out the records that the rules want for each VM. `claims` holds those
//! against what is at each name. `changes` adds the names that a VM gives up, and its index, and makes changes of it all.

mod adoption;
mod changes;
mod claims;
mod desired;
mod holding;
mod hostname;
mod neighbours;
mod ownership;
mod retire;
mod zones;

use std::collections::BTreeSet;

use changes::{ZoneChanges, add_in_order, is_removal};
use claims::Claims;
pub use claims::has_same_data;
use desired::DesiredRecords;
pub use desired::SAME_NAME_AS_EARLIER_RULE;
pub use desired::is_address_of;
pub use holding::Holding;
pub use ownership::{Index, RECORD_SETS_PER_VM, holder, is_index};
pub use retire::{only_gives_up, retire};
pub use zones::zones_of;

use super::{Context, Discovered, GrantedOn, Policy, Work, recorder::Recorder};
use crate::{
    config::Kind,
    model::{DnsName, InstanceRef, Plan, PolicyName, Read, RecordSet, Track, ZoneRef},
};

pub(super) const POLICY: Policy = Policy {
    name: PolicyName::Dns,
    track: Track::Dns,
    looks_at: |_| vec![Kind::Instance],
    plan,
    permissions: || {
        vec![
            GrantedOn::Zone.read("dns.managedZones.get"),
            GrantedOn::Zone.read("dns.resourceRecordSets.list"),
            GrantedOn::Zone.write("dns.changes.create"),
            GrantedOn::Zone.write("dns.changes.get"),
            GrantedOn::Zone.write("dns.resourceRecordSets.create"),
            GrantedOn::Zone.write("dns.resourceRecordSets.update"),
            GrantedOn::Zone.write("dns.resourceRecordSets.delete"),
        ]
    },
};

/// What happens at one name.
struct Edit<'a> {
    zone: &'a ZoneRef,
    name: DnsName,
    effect: Effect,
    rules: BTreeSet<String>,
    delete: Vec<RecordSet>,
    add: Vec<RecordSet>,
    sources: Vec<Read>,
}

/// Whether a VM holds a name after an edit.
#[derive(Clone, Copy, PartialEq)]
enum Effect {
    Holds,
    Releases,
}

/// A VM whose claims have been settled.
struct Claimant<'a> {
    vm: &'a InstanceRef,
    desired: DesiredRecords<'a>,
    edits: Vec<Edit<'a>>,
}

fn plan(cx: &Context<'_>, discovered: &Discovered, plan: &mut Plan) {
    // The VMs of one plan are all in one project.
    let Some(InstanceRef { project, .. }) = discovered.vms.first() else {
        if cx.request.work == Work::SharedKeys {
            cx.config.shared_zones().into_iter().for_each(|zone| _ = zones::usable_zone(cx, zone, plan));
        }
        neighbours::report_hidden_wildcards(cx, [].iter(), plan);
        return;
    };
    let id = cx.config.id.as_str();
    let zones = zones::usable_zones(cx, project, plan);

    // Every claim is settled before any release, so that a name handed over in this plan is deleted only once.
    let mut claims = Claims::new(cx);
    let mut claimants = Vec::new();
    for vm in &discovered.vms {
        // Asking for the indexes now lets their reads overlap with the VM's.
        zones.iter().for_each(|zone| _ = Index::read(cx.view, id, vm, zone));
        Recorder::about(plan, PolicyName::Dns, vm, |recorder| {
            let desired = DesiredRecords::read(cx, vm, recorder)?;
            let edits = claims.settle_all(vm, &desired, recorder);
            claimants.push(Claimant { vm, desired, edits });
            Ok(())
        });
    }

    let missing: BTreeSet<_> = claimants.iter().flat_map(|claimant| &claimant.desired.missing_zones).collect();
    missing.into_iter().for_each(|zone| zones::report_missing(zone, plan));
    neighbours::report_hidden_wildcards(cx, claimants.iter().flat_map(|claimant| &claimant.edits), plan);

    for Claimant { vm, desired, mut edits } in claimants {
        let mut recorder = Recorder::new(plan, PolicyName::Dns, vm);
        let mut changes = Vec::new();
        let removals = edits.iter().filter(|edit| is_removal(cx, vm, edit));
        let names_by_removal = &removals.map(|edit| edit.name.clone()).collect();
        for &zone in &zones {
            let in_zone = ZoneChanges { cx, claims: &claims, zone, vm, desired: &desired, names_by_removal };
            let held = discovered.held_names.get(vm).into_iter().flatten();
            let listed = held.filter(|(of, _)| *of == zone.name).map(|(_, name)| name.clone());
            let edits = edits.extract_if(.., |edit| *edit.zone == zone.name).collect();
            match in_zone.plan(listed.collect(), edits, &mut recorder) {
                Ok(planned) => changes.extend(planned),
                Err(absent) => recorder.absent(None, &absent),
            }
        }
        add_in_order(cx, vm, changes, plan);
    }
}

fn has_rule(cx: &Context<'_>, name: &str) -> bool {
    cx.config.dns.iter().any(|rule| rule.name.as_str() == name)
}
