//! Which audit entries matter, and what they name.

use jiff::Timestamp;

use super::{Ignored, entry::Entry};
use crate::model::{
    Api, Collection, DependentKind, InstanceRef, Maker, ProjectId, Provenance, RecordKind, Sighting, Target,
};

const COMPUTE: &str = Api::Compute.service();
const GKE: &str = Api::Gke.service();
const KMS: &str = Api::Kms.service();
const RESOURCE_MANAGER: &str = Api::ResourceManager.service();

const PROJECT_METHODS: [&str; 5] =
    ["CreateProject", "MoveProject", "UpdateProject", "DeleteProject", "UndeleteProject"];

/// Methods that change nothing that a policy reads. Any other may, so new ones are looked at by default.
const CANNOT_MATTER: [&str; 9] = [
    "setIamPolicy",
    "reset",
    "sendDiagnosticInterrupt",
    "simulateMaintenanceEvent",
    "migrateOnHostMaintenance",
    "reportHostAsFaulty",
    "getSerialPortOutput",
    "getScreenshot",
    "getGuestAttributes",
];

#[derive(Debug, Clone, PartialEq)]
pub struct Signal {
    pub targets: Vec<Target>,
    /// The entry is about a key's primary version, so disks everywhere may be behind.
    pub primary_changed: bool,
    /// The entry is about a project's labels or its place among the folders, which can bear on everything in it.
    pub project_changed: bool,
    /// The method and the entry's id, to name the cause of a change.
    pub cause: String,
    pub time: Option<Timestamp>,
    /// What the entry says of who made its VM or disk.
    pub sighting: Option<Sighting>,
}

fn compute_collections() -> Vec<&'static str> {
    let dependents = DependentKind::all().map(|kind| kind.collection().name);
    ["instances", "disks"].into_iter().chain(dependents).chain(["instanceGroupManagers", "instanceGroups"]).collect()
}

fn irrelevant<T>(why: impl Into<String>) -> Result<T, Ignored> {
    Err(Ignored::Irrelevant(why.into()))
}

pub fn read(entry: &Entry) -> Result<Signal, Ignored> {
    if entry.is_command {
        return Err(Ignored::Unusable("a command is never run from the events route".into()));
    }
    let Entry { call, operation, .. } = entry;
    let (Some(service), Some(method)) = (call.service.as_deref(), call.method.as_deref()) else {
        return irrelevant("not an audit log entry");
    };
    if ![COMPUTE, GKE, KMS, RESOURCE_MANAGER].contains(&service) {
        return irrelevant("another service");
    }
    if entry.log_name.as_deref().is_some_and(|log| log.ends_with("data_access") || log.ends_with("policy")) {
        return irrelevant("a read or a denial, which changes nothing");
    }
    if operation.first && !operation.last {
        return irrelevant("the operation has started, not finished");
    }
    // A call that was refused at once did nothing. An operation that failed may have done part of its work.
    if call.status.code != 0 && !operation.last {
        return irrelevant(format!("the call failed (status code {})", call.status.code));
    }
    let verb = method.rsplit('.').next().unwrap_or_default();
    if service == COMPUTE && CANNOT_MATTER.contains(&verb)
        || service == RESOURCE_MANAGER && !PROJECT_METHODS.contains(&verb)
    {
        return irrelevant("the method cannot affect a policy");
    }
    let Some(name) = call.resource_name.as_deref() else { return irrelevant("the entry names no resource") };
    let target = match name.parse::<Target>() {
        Ok(target) if service_of(&target) == Some(service) => target,
        Err(error)
            if service == COMPUTE && name.rsplit('/').nth(1).is_some_and(|it| compute_collections().contains(&it)) =>
        {
            return Err(Ignored::Unusable(error.to_string()));
        }
        _ => return irrelevant("another kind of resource"),
    };
    let mut targets = vec![with_project_id(target, entry)];
    // A rename is logged under the old name; only the id leads to the new one.
    if let ([Target::Instance(vm)], "setName", Some(id)) =
        (&targets[..], verb, entry.resource.labels.instance_id.as_deref())
    {
        targets.extend(InstanceRef::new(vm.project.clone(), vm.location.clone(), id).ok().map(Target::Instance));
    }
    Ok(Signal {
        sighting: sighting(entry, &targets[0], verb),
        targets,
        primary_changed: service == KMS && verb == "UpdateCryptoKeyPrimaryVersion",
        project_changed: service == RESOURCE_MANAGER && matches!(verb, "UpdateProject" | "MoveProject"),
        cause: format!("{method:.100} {:.100}", entry.insert_id.as_deref().unwrap_or_default()),
        time: entry.timestamp.as_deref().and_then(|time| time.parse().ok()),
    })
}

/// Only a creation can name any maker but a tool. A call that failed says nothing: the name may be somebody else's.
fn sighting(Entry { call, resource, .. }: &Entry, target: &Target, verb: &str) -> Option<Sighting> {
    let id = if let Target::Instance(_) = target { &resource.labels.instance_id } else { &resource.labels.disk_id };
    let maker = Maker::of_user_agent(call.request_metadata.user_agent.as_deref().unwrap_or_default());
    let of_a_tool = Provenance { maker: if maker.is_tool() { maker } else { Maker::Unknown }, creator: None };
    let (kind, provenance) = match verb {
        _ if call.status.code != 0 || !matches!(target, Target::Instance(_) | Target::Disk(_)) => return None,
        "insert" | "bulkInsert" => {
            let creator = [&call.caller.email, &call.caller.subject].into_iter().flatten().find(|it| !it.is_empty());
            (RecordKind::Created, Provenance { maker, creator: creator.cloned() })
        }
        "setName" => (RecordKind::Renamed, of_a_tool),
        _ if maker.is_tool() && verb != "delete" => (RecordKind::Changed, of_a_tool),
        _ => return None,
    };
    Some(Sighting { resource: target.clone(), id: id.as_ref().and_then(|id| id.parse().ok()), kind, provenance })
}

/// The service whose entries can name a target. Entries about folders are not followed.
fn service_of(target: &Target) -> Option<&'static str> {
    match target {
        Target::Instance(_) | Target::Disk(_) | Target::Dependent(_) | Target::Manager(_) | Target::Group(_) => {
            Some(COMPUTE)
        }
        Target::Cluster(_) | Target::Pool(_) => Some(GKE),
        Target::Key(_) => Some(KMS),
        Target::Project(_) => Some(RESOURCE_MANAGER),
        Target::Folder(_) => None,
    }
}

/// Entries about group members and by service agents name the project by number, and give its id elsewhere.
fn with_project_id(target: Target, entry: &Entry) -> Target {
    let from_log = entry.log_name.as_deref().and_then(|log| log.strip_prefix("projects/")?.split('/').next());
    let id = entry.resource.labels.project_id.as_deref().or(from_log).and_then(|id| id.parse().ok());
    match id {
        Some(id) if target.project().is_some_and(ProjectId::is_number) => target.in_project(&id),
        _ => target,
    }
}

/// The Cloud Logging query that passes what `read` acts on, less the agent's own entries.
pub fn sink_filter(agent: &str) -> String {
    let service = |name| format!("protoPayload.serviceName=\"{name}\"");
    [
        "(log_id(\"cloudaudit.googleapis.com/activity\") OR log_id(\"cloudaudit.googleapis.com/system_event\"))".into(),
        "(operation.last=true OR (NOT operation.first=true AND NOT protoPayload.status.code>0))".into(),
        format!("NOT protoPayload.authenticationInfo.principalEmail=\"{agent}\""),
        format!(
            "(({} AND protoPayload.resourceName=~\"/({})/\" AND NOT protoPayload.methodName=~\"[.]({})$\")\n  \
             OR ({} AND protoPayload.resourceName=~\"/clusters/\")\n  \
             OR ({} AND protoPayload.resourceName=~\"/cryptoKeys/\")\n  \
             OR ({} AND protoPayload.methodName=~\"({})$\"))",
            service(COMPUTE),
            compute_collections().join("|"),
            CANNOT_MATTER.join("|"),
            service(GKE),
            service(KMS),
            service(RESOURCE_MANAGER),
            PROJECT_METHODS.join("|"),
        ),
    ]
    .join("\nAND ")
}
