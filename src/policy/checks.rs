//! Findings about resources that Steward never writes to.

use super::{
    Context, Discovered, Policy,
    disks::DiskInUse,
    exemptions::Ancestry,
    recorder::{Objection, Recorder},
    select::{Match, Subject},
};
use crate::{
    config::{Check, Config, Kind},
    model::{
        Absent, DependentRef, FindingCode, ManagerRef, Owner, Plan, PolicyName, Pool, PoolRef, Read, Reason,
        ResourceName, Seen, Target, Track, if_exists,
    },
};

pub(super) const POLICY: Policy =
    Policy { name: PolicyName::Checks, track: Track::Checks, looks_at, plan, permissions: Vec::new };

fn looks_at(config: &Config) -> Vec<Kind> {
    config.checks.iter().map(|check| check.kind).collect()
}

fn plan<'a>(cx: &Context<'a>, discovered: &Discovered, plan: &mut Plan) {
    let view = cx.view;
    let mut check = |kind: Kind, name: ResourceName, read: &dyn Fn() -> Seen<Ancestry<'a>>| {
        if cx.config.checks.iter().any(|check| check.kind == kind) {
            let group =
                if let ResourceName::Target(Target::Manager(group)) = &name { Some(group.clone()) } else { None };
            Recorder::about(plan, PolicyName::Checks, name, |recorder| match if_exists(read())? {
                Some(ancestry) => {
                    recorder.plan_under(cx.exemption_in_file(PolicyName::Checks, &ancestry)?, |recorder| {
                        run(cx, ancestry.resource(), group.as_ref(), recorder);
                        Ok(())
                    })
                }
                None => Ok(()),
            });
        }
    };
    for name in &discovered.vms {
        check(Kind::Instance, name.into(), &|| view.instance(name).map(Subject::vm).map(Ancestry::alone));
    }
    for name in discovered.disks.keys() {
        check(Kind::Disk, name.into(), &|| Ok(Ancestry::of_disk(&DiskInUse::read(cx, view.disk(name)?)?)));
    }
    for name in discovered.snapshots() {
        check(Kind::SNAPSHOT, name.into(), &|| snapshot_with_disk(cx, name));
    }
    for name in &discovered.managers {
        check(Kind::InstanceGroup, name.into(), &|| view.manager(name).map(Subject::manager).map(Ancestry::alone));
    }
    for name in &discovered.clusters {
        check(Kind::Cluster, name.into(), &|| view.cluster(name).map(Subject::cluster).map(Ancestry::alone));
    }
    for name in &discovered.pools {
        check(Kind::NodePool, name.into(), &|| {
            Ok(Ancestry::of_pool(Subject::pool(cx.pool(name)?), view.cluster(&name.cluster)?))
        });
    }
    for name in &discovered.keys {
        check(Kind::Key, name.into(), &|| view.key(name).map(Subject::key).map(Ancestry::alone));
    }
    if discovered.shared_keys && cx.config.cmek.is_empty() {
        for check in cx.config.checks.iter().filter(|check| check.kind == Kind::Key) {
            let why = "the check looked at nothing: it sees only the keys that a `cmek` rule names";
            Recorder::new(plan, PolicyName::Checks, ResourceName::Other("keys".into())).skip(
                Some(check.name.as_str()),
                Reason::Unsupported,
                why,
            );
        }
    }
}

/// Only an exemption looks at a snapshot's disk, so without one the disk is not read.
fn snapshot_with_disk<'a>(cx: &Context<'a>, name: &DependentRef) -> Seen<Ancestry<'a>> {
    let snapshot = cx.view.dependent(name)?;
    let has_exemptions = cx.exemptions_from(PolicyName::Checks).next().is_some();
    let disk = if has_exemptions { cx.source_disk(snapshot)? } else { None };
    let disk = disk.map(|disk| DiskInUse::read(cx, disk)).transpose()?;
    Ok(Ancestry::of_copy(Subject::dependent(snapshot), disk.as_ref()))
}

fn run(cx: &Context<'_>, subject: &Subject<'_>, group: Option<&ManagerRef>, recorder: &mut Recorder<'_>) {
    let mut passed = 0;
    for check in cx.config.checks.iter().filter(|check| check.kind == subject.kind) {
        let rule = Some(check.name.as_str());
        let result = cx.test(check.when.as_ref(), subject).and_then(|applies| match applies {
            Match::Yes => cx.test(Some(&check.assert), subject).map(Some),
            Match::No => Ok(None),
            failed @ Match::Failed(_) => Ok(Some(failed)),
        });
        match result {
            Ok(None) => {}
            Ok(Some(Match::Yes)) => passed += 1,
            Ok(Some(Match::No)) => {
                if let Err(absent) = record_failure(cx, check, subject, group, recorder) {
                    recorder.absent(rule, &absent);
                }
            }
            Ok(Some(Match::Failed(error))) => recorder.finding(rule, Objection::selector_failed(&error)),
            Err(absent) => recorder.absent(rule, &absent),
        }
    }
    if passed > 0 {
        recorder.skip(None, Reason::Compliant, format!("it passes {passed} of the checks"));
    }
}

/// A built-in check asks nothing of a service's group, which is not the user's to change.
fn record_failure(
    cx: &Context<'_>,
    check: &Check,
    subject: &Subject<'_>,
    group: Option<&ManagerRef>,
    recorder: &mut Recorder<'_>,
) -> Seen<()> {
    let rule = Some(check.name.as_str());
    let service = match group.filter(|_| !check.is_users).map(|name| service_of_group(cx, name)) {
        // The check has failed even if the group's members cannot be read.
        None | Some(Err(Absent::Gone | Absent::Unreadable(_))) => None,
        Some(service) => service?,
    };
    match service {
        Some(service) => recorder.skip(rule, Reason::OtherOwner, format!("{} runs the group", service.name)),
        None => recorder.finding(rule, failure(cx, check, subject)?),
    }
    Ok(())
}

/// A group has no labels, but its members have its template's. A sweep takes one from its list of VMs, so that it pays
/// no read for each group.
fn service_of_group(cx: &Context<'_>, name: &ManagerRef) -> Seen<Option<&'static Owner>> {
    let member = if cx.view.peek(&Read::Instances(name.project.clone())).is_ok() {
        let is_the_group = |it: &ManagerRef| it.location == name.location && it.name() == name.name();
        let vms = &cx.view.instances(&name.project)?.items;
        vms.iter().find(|vm| vm.created_by.as_ref().is_some_and(is_the_group)).map(|vm| &**vm)
    } else {
        cx.view.managed(name)?.iter().min().map(|vm| cx.view.instance(vm)).transpose()?
    };
    let Some((vm, service)) = member.and_then(|vm| Some((vm, Owner::service(&vm.labels)?))) else { return Ok(None) };
    Ok(cx.is_managed_member(vm)?.then_some(service))
}

/// The finding for a check that the subject fails, in the words that fit the subject and its owner.
fn failure(cx: &Context<'_>, check: &Check, subject: &Subject<'_>) -> Seen<Objection> {
    let mut variant = None;
    for candidate in &check.variants {
        if cx.test(Some(&candidate.when), subject)? == Match::Yes {
            variant = Some(candidate);
            break;
        }
    }
    let message = variant.and_then(|it| it.message.as_ref()).unwrap_or(&check.message);
    let setting = variant.and_then(|it| it.setting.as_ref()).or(check.setting.as_ref());
    let owners = match setting.map(|setting| owners_remedy(cx, check, subject, setting)).transpose() {
        // The check has failed even if the VM's group cannot be read.
        Err(Absent::Unreadable(_)) => None,
        other => other?.flatten(),
    };
    let declarer = match subject.vm.filter(|_| subject.disk.is_none() && !check.is_users) {
        Some(vm) => cx.declarer_for_remedy(vm)?,
        None => Owner::declarer(&subject.labels),
    };
    let remedy = owners.unwrap_or_else(|| {
        let by_hand = subject.fill(variant.map_or(&check.remedy, |it| &it.remedy));
        if check.is_users { by_hand } else { Owner::through_declarer(declarer, by_hand) }
    });
    Ok(Objection::new(FindingCode::CheckFailed, Reason::Manual, subject.fill(message), remedy))
}

/// The remedy for a VM that a group or a service made.
fn owners_remedy(cx: &Context<'_>, check: &Check, subject: &Subject<'_>, setting: &str) -> Seen<Option<String>> {
    let Some(ownership) = subject.vm.map(|vm| cx.ownership_of(vm)).transpose()?.flatten() else { return Ok(None) };
    match check.by_owner.get(ownership.owner.name) {
        Some(remedy) => Ok(Some(subject.fill(remedy))),
        None => ownership.remedy(cx, subject, setting).map(Some),
    }
}

impl<'a> Context<'a> {
    pub(super) fn pool(&self, name: &PoolRef) -> Seen<&'a Pool> {
        self.view.cluster(&name.cluster)?.pools.iter().find(|pool| pool.name == *name).ok_or(Absent::Gone)
    }
}
