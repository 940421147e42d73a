//! Google's less common ways of saying no, and that one bad item fails no other.

use std::sync::Arc;

use futures::future::BoxFuture;
use serde_json::{Value, json};

use super::rig::{CMEK, Direct, LABELS, Rig, column, config, simulator, world};
use crate::{
    cloud::{Call, Reply, Transport},
    engine::{Engine, Origin},
    model::Failure,
    sim::google::Sim,
};

const BASELINE: &str = "checks: [{use: baseline}]\n";

#[tokio::test]
async fn billing_that_is_off_is_ordinary_and_no_missing_permission() {
    let rig = Rig::new(&world("billing_disabled: true"), LABELS).await;
    let answer = rig.sweep().await;
    assert_eq!(
        (&answer["projects"]["billing_disabled"], &answer["projects"]["permission_denied"]),
        (&json!(["shop"]), &json!([]))
    );
}

#[tokio::test]
async fn an_organization_policy_is_written_against_once_and_not_redelivered() {
    let rig = Rig::new(&world(""), LABELS).await;
    rig.fault("{path: /setLabels, lasting: true, effect: org_policy}");
    let (status, answer) = rig.event(&rig.entry("create_vm: {name: web, labels: {team: a}}")).await;
    assert_eq!((status, column(&answer["failures"], "kind"), rig.writes().len()), (200, vec!["refused".into()], 1));
}

#[tokio::test]
async fn gke_that_is_off_for_the_caller_is_not_taken_for_no_clusters() {
    let off_here = Rig::new(&world("disabled_apis: [gke]"), BASELINE).await;
    assert_eq!(off_here.sweep().await["failures"], json!([]));
    let off_for_caller = Rig::new(&(world("") + "settings: {gke_disabled_in_caller: 999}"), BASELINE).await;
    assert_eq!(column(&off_for_caller.sweep().await["failures"], "kind"), ["caller-disabled"; 3]);
}

/// The simulator, with each call or reply open to tampering.
struct Tampered<F>(Direct, F);

impl<F: Fn(&Call, Option<&mut Value>) -> Option<Value> + Send + Sync> Transport for Tampered<F> {
    fn send<'a>(&'a self, call: &'a Call) -> BoxFuture<'a, Result<Reply, Failure>> {
        Box::pin(async move {
            if let Some(error) = self.1(call, None) {
                return Ok(Reply { status: 400, body: error.to_string().into() });
            }
            let reply = self.0.send(call).await?;
            let mut body = serde_json::from_slice(&reply.body).unwrap();
            self.1(call, Some(&mut body));
            Ok(Reply { body: body.to_string().into(), ..reply })
        })
    }
}

async fn sweep(
    sim: &Sim,
    rules: &str,
    tamper: impl Fn(&Call, Option<&mut Value>) -> Option<Value> + Send + Sync + 'static,
) -> Value {
    let engine = Engine::new(config(rules), Arc::new(Tampered(Direct(sim.clone()), tamper)), None);
    let command = serde_json::from_value(json!({"command": "sweep"})).unwrap();
    let outcome = engine.on_command(&command, &Origin::message("test".into())).await;
    assert!(!outcome.wants_retry(), "{:#}", json!(outcome));
    json!(outcome)
}

#[tokio::test(start_paused = true)]
async fn an_item_that_cannot_be_understood_is_named_and_the_others_are_done() {
    let sim = simulator(&world("vms: [{name: web, count: 2, labels: {team: a}}]"));
    let outcome = sweep(&sim, LABELS, |call, reply| {
        let list = match call.name {
            "instances.aggregatedList" => reply?.pointer_mut("/items/zones~1us-central1-a/instances")?,
            "projects.list" => reply?.get_mut("projects")?,
            _ => return None,
        };
        list.as_array_mut()?.push(json!({"name": "odd", "labels": 7}));
        None
    })
    .await;
    assert_eq!(outcome["totals"]["applied"], 2);
    assert_eq!(column(&outcome["failures"], "kind"), ["not-understood"; 2], "{outcome:#}");
    assert!(column(&outcome["failures"], "message").iter().all(|message| message.contains("odd")));
}

#[tokio::test(start_paused = true)]
async fn a_member_that_google_refuses_keeps_no_other_from_its_grant() {
    let bad = ["service-100000000003@", "service-100000000017@"];
    for is_named in [true, false] {
        let sim = simulator(
            "folders: [{id: 1}]\nprojects: [{id: team, count: 20, folder: 1}, {id: kms-hub, keys: [{name: disks, rotation_days: 30}]}]",
        );
        let outcome = sweep(&sim, &CMEK.replace("projects: [shop]", "folders: [1]"), move |call, reply| {
            let body = String::from_utf8_lossy(call.body.as_deref().filter(|_| reply.is_none())?);
            let who = bad.iter().find(|who| body.contains(**who))?;
            let who = if is_named { format!("{who}compute-system.iam.gserviceaccount.com") } else { "A member".into() };
            Some(json!({"error": {"message": format!("{who} does not exist.")}}))
        })
        .await;
        assert_eq!(column(&outcome["findings"], "code"), ["grant-refused"; 2]);
        let policy = sim.get(&format!("/v1/{}:getIamPolicy", super::rig::KEY)).unwrap();
        assert_eq!(policy["bindings"][0]["members"].as_array().unwrap().len(), 18);
    }
}
