//! Why a write is held for a resource that infrastructure as code made, or may have made.

use super::{
    Context,
    disks::DiskInUse,
    owners::{Ownership, scratch_of},
    recorder::Objection,
    select::{Match, Subject},
};
use crate::{
    config::Mode,
    model::{FindingCode, Instance, Maker, Owner, Reason, ResourceName, Role, Seen, Target, UNKNOWN_IS_SAFE, all_seen},
};

/// What a write would change. Infrastructure as code tolerates some of these and not others.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Touch {
    NewLabel,
    /// A value that Steward wrote, and that is therefore in no tool's configuration.
    OwnLabel,
    ExistingLabel,
    Schedule,
}

impl DiskInUse<'_> {
    /// Why a label or a schedule may not be written, given the rule's `terraform` setting.
    pub fn objection(&self, cx: &Context<'_>, mode: Mode, touch: Touch) -> Seen<Option<Objection>> {
        // A disk that is a resource of its own is no part of its VM's declaration, even if the VM boots from it.
        if touch == Touch::OwnLabel && self.declarer().is_some() {
            return Ok(None);
        }
        for (vm, _) in self.users.iter().filter(|(_, attachment)| attachment.boot && mode == Mode::Report) {
            let objection = self.objection_as_boot_disk(cx, vm, touch)?;
            if let Some(objection) = unless_safe(cx, objection, [Subject::vm(vm)])? {
                return Ok(Some(objection));
            }
        }
        match touch {
            // The tool would put its own value back, however safe the write is.
            Touch::ExistingLabel => Ok(cx.tool_of_disk(self)?.map(objection_to_relabelling)),
            Touch::Schedule if mode == Mode::Report => {
                // The `maker` is the disk's. That of its VM says nothing of the tool that declares the disk.
                let vms = self.owners().iter().map(|(vm, _)| Subject { disk: Some(self.disk), ..Subject::vm(vm) });
                let subjects = vms.chain(self.owners().is_empty().then(|| self.subject()));
                unless_safe(cx, cx.tool_of_disk(self)?.and_then(objection_to_schedule), subjects)
            }
            Touch::NewLabel | Touch::OwnLabel | Touch::Schedule => Ok(None),
        }
    }

    fn objection_as_boot_disk(&self, cx: &Context<'_>, vm: &Instance, touch: Touch) -> Seen<Option<Objection>> {
        let name = vm.name.name();
        if let Some(Owner { name: tool, role: Role::Declares(remedies), .. }) = cx.tool_of(vm)? {
            let remedy = if touch == Touch::Schedule { remedies.boot_schedule } else { remedies.boot_labels };
            let message = format!("it is the boot disk of {name}, which {tool} made and could replace");
            let remedy = Subject::disk(self.disk).fill(remedy);
            return Ok(Some(Objection::new(FindingCode::TerraformBootDisk, Reason::OtherOwner, message, remedy)));
        }
        let is_unknown = cx.maker_of_vm(vm)? == Maker::Unknown;
        Ok(is_unknown.then(|| {
            let message = format!("it is the boot disk of {name}, which Terraform may have made and could replace");
            let remedy = format!(
                "If Terraform made no VM that lacks its label, add `{UNKNOWN_IS_SAFE}` to the policy file. Otherwise run \
                 `steward terraform-check` in each Terraform folder."
            );
            Objection::new(FindingCode::MakerUnknown, Reason::OtherOwner, message, remedy)
        }))
    }

    /// Why the disk may not move to another key, whatever the file says. `setting` names that key.
    pub fn objection_to_moving(&self, cx: &Context<'_>, setting: &str) -> Seen<Option<Objection>> {
        let (own_tool, maker) = (cx.tool_of_disk(self)?, cx.provenance_of_disk(self.disk)?.maker);
        let runner = all_seen(self.users.iter().map(|(vm, _)| cx.runner_of(vm)))?.into_iter().flatten().next();
        let runner = runner.or(scratch_of(self.disk).map(|(service, _)| Ownership::of(service)));
        let vms_tool = all_seen(self.users.iter().map(|(vm, _)| cx.tool_of(vm)))?.into_iter().flatten().next();
        let (code, why, blocker) = match (runner, own_tool.or(vms_tool).or(Owner::of_maker(maker))) {
            (Some(runner), _) if own_tool.is_none() => {
                (FindingCode::GroupMember, format!("{} runs its VM", runner.owner.name), runner)
            }
            (_, Some(tool)) => (FindingCode::TerraformResource, would_replace(tool), Ownership::of(tool)),
            (_, None) => return Ok((maker == Maker::Unknown && !cx.request.include_unknown).then(unknown_disk)),
        };
        let remedy = self.ownership(cx)?.unwrap_or(blocker).remedy(cx, &Subject::disk(self.disk), setting)?;
        Ok(Some(Objection::new(code, Reason::OtherOwner, format!("not migrated: {why}"), remedy)))
    }
}

impl Context<'_> {
    /// What a resource is to the tool that could undo a write to it, in the plural, whatever a rule allows.
    pub fn tool_behind(&self, resource: &ResourceName) -> Seen<Option<String>> {
        let owned = |tool: Option<&Owner>| tool.map(|tool| format!("resources that {} manages", tool.name));
        let disk = match resource.target() {
            Some(Target::Disk(name)) => DiskInUse::read(self, self.view.disk(name)?)?,
            Some(Target::Dependent(name)) => return Ok(owned(Owner::declarer(&self.view.dependent(name)?.labels))),
            Some(Target::Key(name)) => return Ok(owned(Owner::declarer(&self.view.key(name)?.labels))),
            _ => return Ok(None),
        };
        for (vm, _) in disk.users.iter().filter(|(_, attachment)| attachment.boot) {
            if let Some(tool) = self.tool_of(vm)? {
                return Ok(Some(format!("boot disks of VMs that {} made, and could replace", tool.name)));
            }
        }
        if let Some(owned) = owned(self.tool_of_disk(&disk)?) {
            return Ok(Some(owned));
        }
        let objection = disk.objection(self, Mode::Report, Touch::NewLabel)?;
        Ok(objection.map(|_| "boot disks of VMs that Terraform may have made".into()))
    }
}

/// Drops the objection if `safe_to_write` holds for every one of `subjects`.
fn unless_safe<'s>(
    cx: &Context<'_>,
    objection: Option<Objection>,
    subjects: impl IntoIterator<Item = Subject<'s>>,
) -> Seen<Option<Objection>> {
    let Some(mut objection) = objection else { return Ok(None) };
    'subjects: for subject in subjects {
        let mut failure = None;
        for selector in cx.config.safe_to_write.iter() {
            match cx.test(Some(selector), &subject)? {
                Match::Yes => continue 'subjects,
                Match::No => {}
                Match::Failed(error) => failure = Some(error),
            }
        }
        if let Some(error) = failure {
            objection = Objection::selector_failed(&format!("in `safe_to_write`, {error}"));
        }
        return Ok(Some(objection));
    }
    Ok(None)
}

fn unknown_disk() -> Objection {
    let message = "not migrated: Terraform may have made it, and on another key would replace it";
    let remedy = "See that it is in no Terraform state, and give `migrate-key` the flag `--include-unknown`.";
    Objection::new(FindingCode::MakerUnknown, Reason::Manual, message, remedy)
}

fn would_replace(tool: &Owner) -> String {
    format!("on another key, {} would replace it", tool.name)
}

/// Why a snapshot may not move to another key. `setting` names that key.
pub fn objection_to_moving_snapshot(
    cx: &Context<'_>,
    snapshot: &Subject<'_>,
    setting: &str,
) -> Seen<Option<Objection>> {
    let Some(tool) = Owner::declarer(&snapshot.labels) else { return Ok(None) };
    let message = format!("not migrated: {}", would_replace(tool));
    let remedy = Ownership::of(tool).remedy(cx, snapshot, setting)?;
    Ok(Some(Objection::new(FindingCode::TerraformResource, Reason::OtherOwner, message, remedy)))
}

/// For somebody's value on a resource that is itself in the tool's state.
pub fn objection_to_relabelling(Owner { name: tool, .. }: &Owner) -> Objection {
    let remedy = format!(
        "Change it in the resource's own `labels` in {tool}, which would put it back otherwise. Leave a label that \
         is set in a VM's boot disk block, since a change there can destroy and re-create the VM."
    );
    Objection::new(FindingCode::TerraformResource, Reason::OtherOwner, format!("{tool} made it"), remedy)
}

fn objection_to_schedule(owner: &Owner) -> Option<Objection> {
    let Owner { name: tool, role: Role::Declares(remedies), .. } = owner else { return None };
    Some(Objection::new(
        FindingCode::TerraformResource,
        Reason::OtherOwner,
        format!("{tool} made it"),
        remedies.schedule,
    ))
}
