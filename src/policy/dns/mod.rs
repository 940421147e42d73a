//! Keeps each VM's A, AAAA and PTR records, and touches no record that it does not own.
//!
//! Planning has three steps. `desired` works out the records that the rules want for each VM. `claims` holds those
//! against what is at each name, and `successors` brings in the VMs that wait for a name which is given up. `changes`
//! adds the names that a VM gives up, and its index, and makes changes of it all.

mod abandoned;
mod adoption;
mod changes;
mod claimant;
mod claims;
mod delegations;
mod desired;
mod holding;
mod hostname;
mod leftovers;
mod other_tools;
mod ownership;
mod retire;
mod successors;
mod wildcards;
mod zones;

use std::collections::BTreeSet;

pub use abandoned::{projects_with_records, zones_to_forget, zones_to_remember};
use claimant::Claimants;
pub use claims::has_same_data;
pub use desired::{SAME_NAME_AS_EARLIER_RULE, is_address_of};
pub use holding::Holding;
pub use leftovers::{Abandoned, abandoned_since, covers, has_rule};
pub use ownership::{Index, RECORD_SETS_PER_VM};
pub use retire::{only_gives_up, retire};
pub use zones::zones_of;

use super::{Context, Discovered, GrantedOn, Policy, SharedKeys};
use crate::{
    config::Kind,
    model::{DnsName, Plan, PolicyName, ProjectId, Read, RecordSet, Track, ZoneRef},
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

fn plan(cx: &Context<'_>, discovered: &Discovered, plan: &mut Plan) {
    // Every claim is settled before any release, so that a name handed over in this plan is deleted only once.
    let mut claimants = Claimants::new(cx, discovered);
    // An ignored VM takes no name, so it comes last and learns which of its names the others have taken.
    let (ignored, others): (Vec<_>, Vec<_>) = discovered.vms.iter().partition(|vm| cx.carries_ignore_label(vm));
    others.into_iter().chain(ignored).for_each(|vm| claimants.add(vm, plan));
    let missing: BTreeSet<_> = claimants.all.iter().flat_map(|claimant| &claimant.desired.missing_zones).collect();
    missing.into_iter().for_each(|zone| zones::report_missing(zone, plan));

    successors::add(cx, &mut claimants, plan);
    let Claimants { all, claims, .. } = claimants;
    for claimant in all {
        changes::add(cx, &claims, claimant, plan);
    }
}

/// What a sweep of the whole scope says of zones, once for all projects.
pub(super) fn report_shared_zones(cx: &Context<'_>, plan: &mut Plan) {
    for name in cx.config.shared_zones() {
        if zones::usable_zone(cx, name, plan).is_some() {
            wildcards::report_hidden(cx, name, plan);
        }
    }
    abandoned::report(cx, plan);
}

/// What a project's sweep says of its zones.
pub(super) fn report_projects_zones(cx: &Context<'_>, project: &ProjectId, shared: SharedKeys, plan: &mut Plan) {
    let mut zones = zones::named_zones(cx, project, plan);
    zones.retain(|zone| shared == SharedKeys::ThisSweep || !cx.config.shared_zones().contains(zone));
    zones.iter().for_each(|zone| wildcards::report_hidden(cx, zone, plan));
}
