//! Cloud Audit Logs: the entries that each service writes, and the queue in which they wait.

use std::collections::VecDeque;
use std::sync::Arc;

use serde_json::{Value, json};
use tokio::sync::Notify;

use super::{
    clients::{Client, Creation, GROUP_USER_AGENT, USUAL_PRINCIPAL},
    cloud::Cloud,
    compute::{Kind, Name, Scope},
    json::{Json, capitalized, leaf},
    refusal::Refusal,
    request::{Api, Caller},
};

#[derive(Default)]
pub struct AuditLog {
    entries: VecDeque<String>,
    /// The entries of an attempt that may yet be undone.
    staged: Option<Vec<String>>,
    /// Off while the world is built.
    pub recording: bool,
    pub dropped: u64,
    pub written: Arc<Notify>,
}

impl AuditLog {
    pub fn begin(&mut self) {
        self.staged = Some(Vec::new());
    }

    pub fn end(&mut self, keep: bool, limit: usize) {
        for entry in self.staged.take().filter(|_| keep).unwrap_or_default() {
            self.append(entry, limit);
        }
    }

    pub fn take(&mut self) -> VecDeque<String> {
        std::mem::take(&mut self.entries)
    }

    pub fn pop(&mut self) -> Option<String> {
        self.entries.pop_front()
    }

    pub fn waiting(&self) -> usize {
        self.entries.len()
    }

    fn append(&mut self, entry: String, limit: usize) {
        if let Some(staged) = &mut self.staged {
            return staged.push(entry);
        }
        self.entries.push_back(entry);
        self.dropped += self.entries.drain(..self.entries.len().saturating_sub(limit)).count() as u64;
        self.written.notify_one();
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Actor {
    Caller(Caller),
    /// A managed group, which names the project by its number.
    Group,
    /// Google itself, which writes to the system event log.
    System,
}

/// A Compute call, as its entries tell of it.
#[derive(Clone)]
pub struct Activity {
    pub actor: Actor,
    pub client: Client,
    pub target: Name,
    pub target_id: u64,
    pub verb: &'static str,
    pub request: Value,
}

pub enum Phase<'a> {
    /// Turned down at once: there is no operation.
    Rejected(&'a Refusal),
    /// Each of these holds the operation.
    First(&'a Value),
    Last(&'a Value, Option<&'a Refusal>),
    Whole(&'a Value, Option<&'a Refusal>),
}

impl Cloud {
    pub fn audit_compute(&mut self, activity: &Activity, phase: Phase) {
        if !self.is_auditing() {
            return;
        }
        let Activity { actor, target, verb, .. } = activity;
        let collection = match (&target.scope, target.kind) {
            (Scope::Global, Kind::Address) => "globalAddresses".to_owned(),
            (Scope::Region(_), kind) if !matches!(kind, Kind::Schedule | Kind::Address) => {
                format!("region{}", capitalized(kind.collection()))
            }
            (_, kind) => kind.collection().to_owned(),
        };
        let method = format!("compute.{collection}.{verb}");
        let (operation, first, last, refusal) = match phase {
            Phase::Rejected(refusal) => (None, true, false, Some(refusal)),
            Phase::First(operation) => (Some(operation), true, false, None),
            Phase::Last(operation, refusal) => (Some(operation), false, true, refusal),
            Phase::Whole(operation, refusal) => (Some(operation), true, true, refusal),
        };
        let mut named = target.clone();
        if *actor == Actor::Group {
            named.project = self.project_number(&target.project).to_string().into();
        }
        let mut request = if first { logged_request(&activity.request) } else { Value::Null };
        request.put("@type", format!("type.googleapis.com/{method}"));
        let mut payload = json!({
            "methodName": if *actor == Actor::System { method.clone() } else { format!("v1.{method}") },
            "resourceName": named.to_string(),
            "request": request,
        });
        let Client { user_agent, principal } = &activity.client;
        payload.put(
            "requestMetadata",
            user_agent.as_ref().map(|it| json!({"callerSuppliedUserAgent": format!("{it},gzip(gfe)")})),
        );
        payload.put("authenticationInfo", principal.as_ref().map(|it| json!({"principalEmail": it})));
        payload.put("status", refusal.map(Refusal::audit_status));
        if let Some(operation) = operation.filter(|_| first && *actor != Actor::System) {
            let permission = format!("compute.{}.{}", target.kind.collection(), verb.replace("insert", "create"));
            payload.put("authorizationInfo", json!([{"permission": permission, "granted": true}]));
            payload.put("response", operation.clone());
            payload["response"].put("@type", "type.googleapis.com/operation");
        }
        let producer = if *actor == Actor::System { &method } else { Api::Compute.service() };
        let operation = operation.map(|operation| operation_block(operation.text("name"), producer, first, last));
        self.write_entry(Api::Compute, Some(*actor), monitored_resource(activity, &method), payload, operation);
    }

    /// Logs something done to a VM with no call behind it: by its group in two entries, by Google in one.
    pub fn audit_vm(&mut self, actor: Actor, vm: &Name, id: u64, verb: &'static str) {
        let client = Client { user_agent: (actor == Actor::Group).then(|| GROUP_USER_AGENT.into()), principal: None };
        if verb == "insert" {
            self.note_creation(actor, &client, vm, id, false);
        }
        if !self.is_auditing() {
            return;
        }
        let activity = Activity { actor, client, target: vm.clone(), target_id: id, verb, request: Value::Null };
        if actor == Actor::System {
            let operation = json!({"name": format!("systemevent-{:013}", self.serial())});
            self.audit_compute(&activity, Phase::Whole(&operation, None));
        } else {
            let operation = self.new_operation(&activity).1;
            self.audit_compute(&activity, Phase::First(&operation));
            self.audit_compute(&activity, Phase::Last(&operation, None));
        }
    }

    /// What a world starts with has no entries, so this keeps what they would have said.
    pub fn note_creation(&mut self, actor: Actor, client: &Client, name: &Name, id: u64, is_with_vm: bool) {
        if let Some(user_agent) = client.user_agent.clone().filter(|_| !self.log.recording) {
            let principal = client.principal.clone().unwrap_or_else(|| self.principal(actor, &name.project));
            self.creations.push(Creation { resource: name.to_string(), id, user_agent, principal, is_with_vm });
        }
    }

    /// KMS uses bare method names and has no operations.
    pub fn audit_kms(&mut self, caller: Caller, method: &str, key: &str) {
        let part = |index| key.split('/').nth(index);
        let labels =
            json!({"project_id": part(1), "location": part(3), "key_ring_id": part(5), "crypto_key_id": part(7)});
        let package = if method == "SetIamPolicy" { "google.iam.v1" } else { "google.cloud.kms.v1" };
        let request = json!({"@type": format!("type.googleapis.com/{package}.{method}Request")});
        let payload = json!({"methodName": method, "resourceName": key, "request": request, "status": {}});
        let resource = json!({"type": "cloudkms_cryptokey", "labels": labels});
        self.write_entry(Api::Kms, Some(Actor::Caller(caller)), resource, payload, None);
    }

    /// GKE writes `zones/` whatever the location, and leaves the caller out of the last entry.
    pub fn audit_gke(&mut self, method: &str, name: &str) {
        let part = |index| name.split('/').nth(index);
        let labels =
            json!({"project_id": part(1), "location": part(3), "cluster_name": part(5), "nodepool_name": part(7)});
        let kind = if part(7).is_some() { "gke_nodepool" } else { "gke_cluster" };
        let resource = json!({"type": kind, "labels": labels.compact()});
        let payload = json!({
            "methodName": format!("google.container.v1.ClusterManager.{method}"),
            "resourceName": name.replacen("/locations/", "/zones/", 1),
            "resourceLocation": {"currentLocations": [part(3)]},
            "status": {},
        });
        let id = format!("operation-{:013}", self.serial());
        for (actor, first) in [(Some(Actor::Caller(Caller::Operator)), true), (None, false)] {
            let operation = operation_block(&id, Api::Gke.service(), first, !first);
            self.write_entry(Api::Gke, actor, resource.clone(), payload.clone(), Some(operation));
        }
    }

    pub fn audit_dns(&mut self, caller: Caller, project: &str, zone: &str) {
        let labels = json!({"project_id": project, "zone_name": leaf(zone), "location": "global"});
        let name = format!("managedZones/{}", leaf(zone));
        let payload = json!({"methodName": "dns.changes.create", "resourceName": name, "status": {}});
        let resource = json!({"type": "dns_managed_zone", "labels": labels});
        self.write_entry(Api::Dns, Some(Actor::Caller(caller)), resource, payload, None);
    }

    pub fn audit_project(&mut self, method: &str, project: &str) {
        let payload = json!({"methodName": method, "resourceName": format!("projects/{project}"), "status": {}});
        let resource = json!({"type": "project", "labels": {"project_id": project}});
        self.write_entry(Api::ResourceManager, Some(Actor::Caller(Caller::Operator)), resource, payload, None);
    }

    pub fn principal(&self, actor: Actor, project: &str) -> String {
        match actor {
            Actor::Caller(Caller::Agent) => self.agent.email.clone(),
            Actor::Caller(_) => USUAL_PRINCIPAL.to_owned(),
            Actor::Group => format!("{}@cloudservices.gserviceaccount.com", self.project_number(project)),
            Actor::System => "system@google.com".to_owned(),
        }
    }

    pub fn project_number(&self, project: &str) -> u64 {
        self.hierarchy.project(project).map_or(0, |project| project.number)
    }

    fn is_auditing(&self) -> bool {
        self.log.recording && self.settings.keep_events > 0
    }

    fn write_entry(
        &mut self,
        api: Api,
        actor: Option<Actor>,
        resource: Value,
        mut payload: Value,
        operation: Option<Value>,
    ) {
        if !self.is_auditing() {
            return;
        }
        let project = resource["labels"].text("project_id");
        payload.put("@type", "type.googleapis.com/google.cloud.audit.AuditLog");
        payload.put("serviceName", api.service());
        payload.put_default(
            "authenticationInfo",
            actor.map(|actor| json!({"principalEmail": self.principal(actor, project)})),
        );
        let (log, severity) = match actor {
            Some(Actor::System) => ("system_event", "INFO"),
            _ if payload["status"]["code"].is_number() => ("activity", "ERROR"),
            _ => ("activity", "NOTICE"),
        };
        let now = format!("{:.6}", self.now());
        let entry = json!({
            "insertId": format!("sim{:09x}", self.serial()),
            "logName": format!("projects/{project}/logs/cloudaudit.googleapis.com%2F{log}"),
            "operation": operation,
            "protoPayload": payload,
            "resource": resource,
            "severity": severity,
            "timestamp": now,
            "receiveTimestamp": now,
        });
        self.log.append(entry.compact().to_string(), self.settings.keep_events);
    }
}

/// A flag that is false is left out.
fn operation_block(id: &str, producer: &str, first: bool, last: bool) -> Value {
    json!({"id": id, "producer": producer, "first": first.then_some(true), "last": last.then_some(true)}).compact()
}

/// A logged request is not REST JSON: labels are a list of pairs, and the fingerprint is mangled.
fn logged_request(body: &Value) -> Value {
    let mut request = body.clone();
    let labels = body["labels"].as_object().into_iter().flatten();
    request.put("labels", labels.map(|(key, value)| json!({"key": key, "value": value})).collect::<Value>());
    request.put("labelFingerprint", body.get("labelFingerprint").map(|_| "\u{fffd}\u{fffd}"));
    request.pull("metadata");
    request
}

/// The entry's `resource`, which has numeric ids for names, and for a regional disk not even that.
fn monitored_resource(activity: &Activity, method: &str) -> Value {
    let (target, id) = (&activity.target, activity.target_id.to_string());
    let (name, location) = (&*target.name, target.scope.location());
    let (kind, mut labels) = match (target.kind, &target.scope) {
        (Kind::Instance, _) => ("gce_instance", json!({"instance_id": id, "zone": location})),
        (Kind::Disk, Scope::Zone(_)) => ("gce_disk", json!({"disk_id": id, "zone": location})),
        (Kind::Snapshot, Scope::Global) => ("gce_snapshot", json!({"snapshot_id": id})),
        (Kind::Image, _) => ("gce_image", json!({"image_id": id})),
        (Kind::Address, _) => ("gce_reserved_address", json!({"reserved_address_id": id, "location": location})),
        (Kind::Template, _) => {
            ("gce_instance_template", json!({"instance_template_id": id, "instance_template_name": name}))
        }
        (Kind::Group, _) => {
            ("gce_instance_group", json!({"instance_group_id": id, "instance_group_name": name, "location": location}))
        }
        (Kind::Manager, _) => (
            "gce_instance_group_manager",
            json!({"instance_group_manager_id": id, "instance_group_manager_name": name, "location": location}),
        ),
        _ => {
            ("api", json!({"location": location, "method": method, "service": Api::Compute.service(), "version": "v1"}))
        }
    };
    labels.put("project_id", &*target.project);
    json!({"type": kind, "labels": labels})
}
