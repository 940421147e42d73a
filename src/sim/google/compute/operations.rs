//! Operations. A change is tried when it is asked for, undone, and made when its operation finishes.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde_json::{Value, json};
use tokio::time::Instant;
use uuid::Uuid;

use super::{Kind, Name, put_scope};
use crate::sim::google::{
    audit::{Activity, Actor, Phase},
    cloud::{Cloud, in_milliseconds},
    json::Json,
    refusal::{Outcome, Refusal, Reply},
    request::{Caller, Request},
};

/// Older finished operations expire, and their request ids with them.
const FINISHED_KEPT: usize = 20_000;

/// A project and a request id.
type ReplayKey = (String, Uuid);

#[derive(Default)]
pub struct Operations {
    /// When each running operation finishes, by its short name.
    running: BTreeMap<String, Instant>,
    busy_disks: BTreeSet<Name>,
    /// The latest operation of each VM that has an unfinished one.
    busy_vms: BTreeMap<Name, Name>,
    replays: BTreeMap<ReplayKey, Name>,
    finished: VecDeque<(Name, Option<ReplayKey>)>,
}

impl Cloud {
    /// Starts an operation. `effect` gets the target and its id, which for an insert is a new one.
    pub fn operate(
        &mut self,
        request: &Request,
        target: Name,
        verb: &'static str,
        effect: impl Fn(&mut Self, &Name, u64) -> Outcome + Send + 'static,
    ) -> Reply {
        let replay = replay_key(request, &target)?;
        if let Some(earlier) = replay.as_ref().and_then(|key| self.operations.replays.get(key)) {
            return self.store.text(earlier).map(str::to_owned);
        }
        let target_id = match verb {
            "insert" => self.new_id(),
            _ => self.store.id(&target).ok_or_else(|| Refusal::not_found(&target))?,
        };
        let activity = Activity {
            actor: Actor::Caller(request.caller),
            client: request.client.clone(),
            target,
            target_id,
            verb,
            request: request.body.clone(),
        };
        let effect = move |cloud: &mut Self, Activity { target, .. }: &Activity| {
            // The name may have passed to another resource while the operation ran.
            if verb != "insert" && cloud.store.id(target) != Some(target_id) {
                return Err(Refusal::not_found(target));
            }
            effect(cloud, target, target_id)
        };
        self.screen(request, &activity, &effect)?;

        let (name, mut operation) = self.new_operation(&activity);
        operation.put("clientOperationId", request.parameter("requestId"));
        self.store.insert(&name, &operation)?;
        self.operations.replays.extend(replay.clone().map(|key| (key, name.clone())));
        if !logs_once(&activity) {
            self.audit_compute(&activity, Phase::First(&operation));
        }
        let labels_storage = verb == "setLabels" && activity.target.kind != Kind::Instance;
        let asynchronous = self.is_asynchronous(request) && (!labels_storage || self.settings.slow_set_labels);
        let occupies = asynchronous && activity.target.kind == Kind::Disk;
        if occupies {
            self.operations.busy_disks.insert(activity.target.clone());
        }
        if asynchronous && self.starts_pending(&activity, &name) {
            self.store.edit(&name, |stored| stored.merge(&json!({"status": "PENDING", "startTime": null})))?;
        }
        let (sabotage, operation_name) = (request.sabotage.clone(), name.clone());
        let finish = move |cloud: &mut Self| {
            if occupies {
                cloud.operations.busy_disks.remove(&activity.target);
            }
            if cloud.operations.busy_vms.get(&activity.target) == Some(&operation_name) {
                cloud.operations.busy_vms.remove(&activity.target);
            }
            let outcome = match sabotage {
                Some(code) => Err(injected_error(&code)),
                None => cloud.attempt(true, |cloud| effect(cloud, &activity)),
            };
            cloud.finish(&activity, &operation_name, operation, outcome.err().as_ref());
            cloud.retire(operation_name, replay);
            if labels_storage && activity.target.kind == Kind::Disk {
                cloud.provoke_rival(&activity.target);
            }
        };
        if asynchronous {
            let due = self.later(finish);
            self.operations.running.insert(name.name.to_string(), due);
        } else {
            finish(self);
        }
        self.store.text(&name).map(str::to_owned)
    }

    /// Until when a call to `wait` blocks: it may return before the operation is done.
    pub fn wait_deadline(&self, request: &Request) -> Option<Instant> {
        let due = self.operations.running.get(request.path.rsplit('/').nth(1)?)?;
        Some(in_milliseconds(self.settings.wait_ms).min(*due))
    }

    pub fn new_operation(&mut self, activity: &Activity) -> (Name, Value) {
        let (target, id, now) = (&activity.target, self.new_id(), self.compute_time());
        let name = target.sibling(Kind::Operation, &format!("operation-{id}"));
        let mut operation = json!({
            "kind": Kind::Operation.tag(),
            "id": id.to_string(),
            "name": &*name.name,
            "selfLink": name.link(),
            "operationType": activity.verb,
            "targetLink": target.link(),
            "targetId": activity.target_id.to_string(),
            "user": self.principal(activity.actor, &target.project),
            "status": "RUNNING",
            "progress": 0,
            "insertTime": now,
            "startTime": now,
        });
        put_scope(&mut operation, &name);
        (name, operation)
    }

    /// Queues an operation behind others on its VM, and says whether it has to wait. A snapshot's deletion always does.
    fn starts_pending(&mut self, activity: &Activity, operation: &Name) -> bool {
        if activity.target.kind == Kind::Instance {
            return self.operations.busy_vms.insert(activity.target.clone(), operation.clone()).is_some();
        }
        activity.target.kind == Kind::Snapshot && activity.verb == "delete"
    }

    /// Refuses what Compute refuses at once. A step is told of every failure, and never has to queue.
    fn screen(
        &mut self,
        request: &Request,
        activity: &Activity,
        effect: &impl Fn(&mut Self, &Activity) -> Outcome,
    ) -> Outcome {
        let is_step = request.caller == Caller::Operator;
        let outcome = if !is_step && self.operations.busy_disks.contains(&activity.target) {
            Err(Refusal::not_ready(&activity.target))
        } else {
            self.attempt(false, |cloud| effect(cloud, activity))
        };
        match outcome {
            Err(refusal) if is_step => Err(refusal),
            Err(refusal) if !refusal.late => {
                self.audit_compute(activity, Phase::Rejected(&refusal));
                Err(refusal)
            }
            _ => Ok(()),
        }
    }

    fn finish(&mut self, activity: &Activity, name: &Name, mut operation: Value, refusal: Option<&Refusal>) {
        operation.merge(&json!({"status": "DONE", "progress": 100, "endTime": self.compute_time()}));
        if let Some(refusal) = refusal {
            operation.merge(&refusal.operation_fields());
        }
        let phase =
            if logs_once(activity) { Phase::Whole(&operation, refusal) } else { Phase::Last(&operation, refusal) };
        self.audit_compute(activity, phase);
        self.operations.running.remove(&*name.name);
        // Only finished operations expire, so this one is there.
        drop(self.store.edit(name, |stored| *stored = operation));
    }

    fn retire(&mut self, name: Name, replay: Option<ReplayKey>) {
        let Operations { finished, replays, .. } = &mut self.operations;
        finished.push_back((name, replay));
        for (name, replay) in finished.drain(..finished.len().saturating_sub(FINISHED_KEPT)) {
            drop(self.store.remove(&name));
            replay.and_then(|key| replays.remove(&key));
        }
    }
}

/// `disks.setLabels` writes one entry with both flags, where other methods write two.
fn logs_once(activity: &Activity) -> bool {
    activity.target.kind == Kind::Disk && activity.verb == "setLabels"
}

fn replay_key(request: &Request, target: &Name) -> Outcome<Option<ReplayKey>> {
    let Some(text) = request.parameter("requestId") else { return Ok(None) };
    let id = Uuid::try_parse(text).ok().filter(|id| !id.is_nil());
    let id = id.ok_or_else(|| Refusal::invalid_field("requestId", text, "It must be a UUID that is not zero."))?;
    Ok(Some((target.project.to_string(), id)))
}

fn injected_error(code: &str) -> Refusal {
    let status = match code {
        "RESOURCE_OPERATION_RATE_EXCEEDED" | "RATE_LIMIT_EXCEEDED" | "QUOTA_EXCEEDED" => 403,
        "RESOURCE_NOT_FOUND" => 404,
        "RESOURCE_ALREADY_EXISTS" => 409,
        "CONDITION_NOT_MET" => 412,
        "INTERNAL_ERROR" => 503,
        _ => 400,
    };
    Refusal::new(status, code, format!("The operation failed with {code}."))
}
