//! Copies labels to disks and addresses from their VMs, and to snapshots and images from their disks. What is still
//! missing is filled from the cluster, the project or the rule's `values`.
//!
//! `receiver` says which rules reach a resource, `wishes` what they want of each key, and `edits` what of that is
//! written. `sources` and `template` give the values, and `missing` reports the keys for which nothing had one.

mod edits;
mod missing;
mod receiver;
mod sources;
mod template;
mod wishes;

use std::collections::{BTreeMap, BTreeSet};

pub(super) use receiver::{Receiver, Route};
use wishes::Agreement;

use super::{
    Context, Discovered, GrantedOn, Permission, Policy,
    disks::{self, MAX_USERS},
    permissions::Feature,
    recorder::{Objection, Recorder},
};
use crate::{
    config::{Config, Kind, LabelRule},
    model::{Action, ChangeId, Collection, DependentKind, DiskRef, FindingCode, Plan, PolicyName, Reason, Seen, Track},
};

pub(super) const POLICY: Policy = Policy { name: PolicyName::Labels, track: Track::Disks, looks_at, plan, permissions };

fn permissions() -> Vec<Permission> {
    let of_kind = |kind: DependentKind| {
        let reads = kind.spec().read_permissions.iter().map(|&name| GrantedOn::Scope.read(name));
        let writes = kind.spec().write_permissions.iter().map(|&name| GrantedOn::Scope.write(name));
        reads.chain(writes).map(move |it| it.only_with(Feature::Labelling(kind.collection().name)))
    };
    DependentKind::all().flat_map(of_kind).chain([GrantedOn::Scope.write("compute.disks.setLabels")]).collect()
}

fn looks_at(config: &Config) -> Vec<Kind> {
    Kind::all().filter(|&kind| config.labels.iter().any(|rule| rule.is_for(kind))).collect()
}

fn plan(cx: &Context<'_>, discovered: &Discovered, plan: &mut Plan) {
    // Under a report-mode rule beside an enforcing one a disk has two changes, and the enforced one comes first.
    let mut planned = BTreeMap::new();
    disks::for_each(cx, discovered, plan, PolicyName::Labels, |disk, recorder| {
        let (receiver, first) = (Receiver::disk(disk.clone()), recorder.plan.changes.len());
        if disk.is_crowded() {
            let message = format!("it is on more than {MAX_USERS} VMs, so their labels are not compared");
            let remedy = format!("Label the disk itself: {}.", receiver.label_command(&["KEY"]));
            recorder.finding(None, Objection::new(FindingCode::CrowdedDisk, Reason::Unsupported, message, remedy));
        } else {
            label(cx, &receiver, &BTreeMap::new(), recorder)?;
        }
        if recorder.may_write() && recorder.plan.changes.len() > first {
            planned.insert(disk.disk.name.clone(), first);
        }
        Ok(())
    });
    let kinds = looks_at(cx.config);
    for name in discovered.dependents.iter().filter(|name| kinds.contains(&Kind::Dependent(name.kind))) {
        Recorder::about(plan, PolicyName::Labels, name, |recorder| {
            let receiver = Receiver::dependent(cx, name)?;
            if receiver.is_beyond_every_rule(cx) {
                receiver.record_not_selected(cx, recorder);
                return Ok(());
            }
            receiver.if_in_reach(cx, recorder, |recorder| label(cx, &receiver, &planned, recorder))
        });
    }
}

/// `planned` has each disk's first change.
fn label(
    cx: &Context<'_>,
    receiver: &Receiver<'_>,
    planned: &BTreeMap<DiskRef, ChangeId>,
    recorder: &mut Recorder<'_>,
) -> Seen<()> {
    let (mut routes, mut applying) = (Vec::new(), BTreeMap::<&str, &LabelRule>::new());
    for route in receiver.routes(cx) {
        let rules = route.rules(cx, recorder)?;
        applying.extend(rules.applying().map(|rule| (rule.name.as_str(), rule)));
        routes.push((route, rules));
    }
    if applying.is_empty() {
        receiver.record_not_selected(cx, recorder);
        return Ok(());
    }

    // A copy follows the labels that its disk is about to have, unless that would wait on a change that is never made.
    let enforced = |rule: &str| cx.config.enforces_in(PolicyName::Labels, rule, Some(receiver.subject.project));
    let disk_change = receiver.source_disk().and_then(|disk| planned.get(&disk.name)).copied().filter(|&id| {
        recorder.plan.changes[id].rules.iter().all(|rule| enforced(rule)) || !applying.keys().any(|rule| enforced(rule))
    });
    let of_disk = match disk_change.map(|id| &recorder.plan.changes[id].action) {
        Some(Action::SetLabels { after, .. }) => Some(after.clone()),
        _ => receiver.source_disk().map(|disk| disk.labels.clone()),
    };

    let each_route = routes.iter().map(|(route, rules)| wishes::of(cx, receiver, route, rules, of_disk.as_ref()));
    let agreement = Agreement::among(&each_route.collect::<Seen<Vec<_>>>()?);
    if !agreement.disputed.is_empty() {
        let message = format!("its VMs disagree on {}", agreement.disputed.join(", "));
        let command = receiver.label_command(&["KEY"]);
        let remedy = format!("Give the VMs the same values, or label the disk itself: {command}.");
        recorder.finding(None, Objection::new(FindingCode::VmsDisagree, Reason::Conflict, message, remedy));
    }
    let mut at_odds = BTreeSet::new();
    let changes = edits::changes(cx, receiver, &agreement.wishes, &mut at_odds, recorder)?;
    for (name, rule) in applying {
        missing::judge(cx, receiver, rule, &agreement, at_odds.contains(name), recorder)?;
    }
    for change in changes {
        recorder.plan.add(change.after(disk_change));
    }
    Ok(())
}
