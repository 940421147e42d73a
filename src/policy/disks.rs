//! A disk together with its VMs: what the labels, snapshots and CMEK policies share.

use std::borrow::Cow;

use super::{
    Context, Discovered,
    exemptions::{Ancestry, ExemptionMatch},
    recorder::Recorder,
    select::{Match, Subject},
};
use crate::{
    config::Selector,
    model::{
        Attachment, Dependent, Disk, Instance, InstanceRef, Labels, Plan, PolicyName, Read, Readiness, Reason, Seen,
        SourceDisk, Target, all_seen, has_gke_label, if_exists, is_named_like_autopilot_node,
    },
};

/// A read-only disk can be on 2,500 VMs. Past this many they are not read.
pub const MAX_USERS: usize = 16;

#[derive(Clone)]
pub struct DiskInUse<'a> {
    pub disk: &'a Disk,
    /// Empty for a disk that is detached, crowded or Autopilot's.
    pub users: Vec<(&'a Instance, &'a Attachment)>,
    usage: Usage<'a>,
}

/// How the disk's list of users compares with what the VMs say.
#[derive(Clone, Copy, PartialEq)]
enum Usage<'a> {
    Agreed,
    /// The disk and its VMs are read at different moments.
    Changing,
    OnAutopilot,
    /// The disk still named this VM after Compute had said that there is none.
    OnMissing(&'a InstanceRef),
}

/// Calls `work` for each disk that is ready, settled, not exempt and not Autopilot's. Of a disk that
/// `steward-ignore` covers, only the findings are kept.
pub fn for_each(
    cx: &Context<'_>,
    discovered: &Discovered,
    plan: &mut Plan,
    policy: PolicyName,
    mut work: impl FnMut(&DiskInUse<'_>, &mut Recorder<'_>) -> Seen<()>,
) {
    for (name, found_on) in &discovered.disks {
        Recorder::about(plan, policy, name, |recorder| {
            let disk = cx.view.disk(name)?;
            if !is_ready(disk.readiness, Target::Disk(name.clone()), recorder) {
                return Ok(());
            }
            let disk = DiskInUse::read(cx, disk)?;
            if disk.usage == Usage::Changing || found_on.as_ref().is_some_and(|vm| !disk.disk.users.contains(vm)) {
                recorder.in_transit(Target::Disk(name.clone()), "the disk is being attached or detached");
                return Ok(());
            }
            recorder.plan_under(disk.exemption(cx, policy)?, |recorder| {
                if disk.usage == Usage::OnAutopilot
                    || cx.is_autopilots(&name.project, disk.users.iter().map(|(vm, _)| *vm), &disk.disk.labels)?
                {
                    recorder.skip(None, Reason::OtherOwner, "Autopilot's disks are left alone");
                } else if let Usage::OnMissing(vm) = disk.usage {
                    recorder.skip(
                        None,
                        Reason::Unreadable,
                        format!("it is attached to {vm}, which Compute does not show"),
                    );
                } else {
                    work(&disk, recorder)?;
                }
                Ok(())
            })
        });
    }
}

pub fn is_ready(readiness: Readiness, target: Target, recorder: &mut Recorder<'_>) -> bool {
    match readiness {
        Readiness::Ready => return true,
        Readiness::Soon => recorder.in_transit(target, "it is still being created"),
        Readiness::Unusable => {
            recorder.skip(None, Reason::Unsupported, "it has failed, is unavailable or is being deleted")
        }
    }
    false
}

impl<'a> DiskInUse<'a> {
    pub fn read(cx: &Context<'a>, disk: &'a Disk) -> Seen<Self> {
        let is_kubernetes = disk.made_by_kubernetes || has_gke_label(&disk.labels);
        if is_kubernetes && disk.users.iter().any(is_named_like_autopilot_node) {
            return Ok(Self { disk, users: Vec::new(), usage: Usage::OnAutopilot });
        }
        let names = if disk.users.len() > MAX_USERS { &[] } else { &disk.users[..] };
        let vms = all_seen(names.iter().map(|vm| if_exists(cx.view.instance(vm))))?;
        let missing = names.iter().zip(&vms).find_map(|(name, vm)| vm.is_none().then_some(name));
        let attached = |vm: &'a Instance| Some((vm, vm.disks.iter().find(|it| it.disk == disk.name)?));
        let users: Vec<_> = vms.into_iter().flatten().filter_map(attached).collect();
        let usage = match missing {
            Some(vm) => {
                // If the VM was deleted a moment ago, a newer read of the disk no longer names it.
                cx.view.confirm_after(Read::Disk(disk.name.clone()), &Read::Instance(vm.clone()))?;
                if is_named_like_autopilot_node(vm) { Usage::OnAutopilot } else { Usage::OnMissing(vm) }
            }
            None if users.len() == names.len() => Usage::Agreed,
            None => Usage::Changing,
        };
        Ok(Self { disk, users, usage })
    }

    pub fn is_crowded(&self) -> bool {
        self.disk.users.len() > MAX_USERS
    }

    pub fn is_changing_vms(&self) -> bool {
        self.usage == Usage::Changing
    }

    pub fn is_on_missing_vm(&self) -> bool {
        matches!(self.usage, Usage::OnMissing(_))
    }

    pub fn is_boot(&self) -> bool {
        self.users.iter().any(|(_, attachment)| attachment.boot)
    }

    fn is_gkes(&self) -> bool {
        has_gke_label(&self.disk.labels) || self.users.iter().any(|(vm, _)| vm.is_gke_node())
    }

    /// A pod's volume moves from node to node, so a node's labels say nothing about it.
    pub fn is_kubernetes_volume(&self) -> bool {
        !self.is_boot() && (self.disk.made_by_kubernetes || self.is_gkes())
    }

    /// The VMs whose labels count for this disk.
    pub fn owners(&self) -> &[(&'a Instance, &'a Attachment)] {
        if self.is_kubernetes_volume() { &[] } else { &self.users }
    }

    pub fn sources(&self, cx: &Context<'_>) -> Vec<Read> {
        self.users.iter().flat_map(|(vm, _)| cx.sources_of(&vm.name)).collect()
    }

    pub fn subject(&self) -> Subject<'a> {
        let vm = self.owners().first().map(|(vm, _)| *vm);
        Subject { boot: self.is_boot(), gke: self.is_gkes(), vm, ..Subject::disk(self.disk) }
    }

    /// A disk matches on its labels merged with a VM's. Where the two have different values for a key, either will do.
    /// Its own labels are never tried alone, since an unlabelled disk would pass for not being `prod`.
    pub fn test(&self, cx: &Context<'_>, selector: Option<&Selector>) -> Seen<Match> {
        self.test_with(|subject| cx.test(selector, subject))
    }

    pub fn test_with(&self, mut test: impl FnMut(&Subject<'_>) -> Seen<Match>) -> Seen<Match> {
        let mut subject = self.subject();
        if self.owners().is_empty() {
            return test(&subject);
        }
        let merge = |under: &Labels, over: &Labels| under.clone().into_iter().chain(over.clone()).collect::<Labels>();
        let mut result = Match::No;
        for (vm, _) in self.owners() {
            let mut merged = vec![merge(&self.disk.labels, &vm.labels), merge(&vm.labels, &self.disk.labels)];
            merged.dedup();
            for labels in merged {
                (subject.labels, subject.vm) = (Cow::Owned(labels), Some(*vm));
                match test(&subject)? {
                    Match::Yes => return Ok(Match::Yes),
                    Match::No => {}
                    failed @ Match::Failed(_) => result = failed,
                }
            }
        }
        Ok(result)
    }

    pub fn exemption(&self, cx: &Context<'_>, policy: PolicyName) -> Seen<Option<ExemptionMatch>> {
        cx.exemption(policy, &Ancestry::of_disk(self))
    }
}

impl<'a> Context<'a> {
    /// The disk that a snapshot or an image was made of, if that very disk still exists in the same project.
    pub(super) fn source_disk(&self, copy: &Dependent) -> Seen<Option<&'a Disk>> {
        let project = &copy.name.project;
        let Some(SourceDisk { name, id }) = copy.source_disk().filter(|disk| disk.name.project == *project) else {
            return Ok(None);
        };
        // Snapshots outlive their disks by design; a sweep must not pay a read for each.
        let read = Read::Disk(name.clone());
        let is_unlisted = self.view.list_of(&read).is_some() && self.view.peek(&read).is_err();
        if is_unlisted && self.view.forgotten_at(&read).is_none() {
            return Ok(None);
        }
        Ok(if_exists(self.view.disk(name))?.filter(|disk| disk.id == *id))
    }
}
