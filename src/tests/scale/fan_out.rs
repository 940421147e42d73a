//! Finding the projects: paced, and never repeated for what has been published.

use serde_json::json;
use tokio::time::Instant;

use super::{Deployment, HUB};
use crate::tests::rig::{CMEK, DNS, LABELS};

fn organization() -> String {
    format!(
        "folders: [{{id: 1}}, {{id: 2}}, {{id: 3, parent: 2}}]
projects: [{{id: top}}, {{id: one, folder: 1}}, {{id: two, folder: 2}}, {{id: three, folder: 3, vms: [{{name: web}}]}}, {HUB}]"
    )
}

/// The projects that have been published since this was last asked, and the other messages.
fn published(deployment: &Deployment) -> (Vec<String>, Vec<serde_json::Value>) {
    let (parts, others): (Vec<_>, _) = deployment.topic.take().into_iter().partition(|it| it["project"].is_string());
    (parts.iter().map(|part| part["project"].as_str().unwrap().to_owned()).collect(), others)
}

#[tokio::test(start_paused = true)]
async fn after_one_folder_fails_only_that_folder_is_tried_again() {
    let deployment = Deployment::new(&organization(), DNS);
    deployment.drain(json!({"command": "sweep"})).await;
    deployment.fault("{path: '/v3/projects?', names: ['2'], lasting: true, effect: {status: 503}}");
    assert!(!deployment.deliver(&json!({"command": "sweep"})).await.wants_retry());
    let (projects, rest) = published(&deployment);
    assert_eq!((projects, rest.len()), (["net-hub", "one", "top"].map(String::from).to_vec(), 1));

    assert!(deployment.deliver(&rest[0]).await.wants_retry());
    assert_eq!(published(&deployment), (vec![], vec![]));
    deployment.sim.clear_faults();
    assert!(!deployment.deliver(&rest[0]).await.wants_retry());
    assert_eq!(published(&deployment), (["three", "two"].map(String::from).to_vec(), vec![]));
}

#[tokio::test(start_paused = true)]
async fn projects_are_published_at_once_while_dns_and_kms_hang() {
    let deployment = Deployment::new(&organization(), &[LABELS, DNS, CMEK].concat());
    deployment.fault("{api: dns, lasting: true, effect: hang}");
    deployment.fault("{api: kms, lasting: true, effect: hang}");
    let sweep = json!({"command": "sweep"});
    let soon = async {
        tokio::time::sleep(std::time::Duration::from_secs(2)).await;
        published(&deployment).0.len()
    };
    assert_eq!(tokio::join!(deployment.deliver(&sweep), soon).1, 5);
    let remainder = &published(&deployment).1[0]["part"]["remainder"];
    assert_eq!(*remainder, json!({"parents": [], "projects": [], "zones": true, "shared_keys": true}));
}

#[tokio::test(start_paused = true)]
async fn three_hundred_folders_are_walked_within_resource_managers_quota() {
    let folders: Vec<_> = (1..=300).map(|id| json!({"id": id})).collect();
    let world = format!(
        "settings: {{quotas: {{resource_manager: {{reads: 600, reads_per_second: 10}}}}}}
folders: {}
projects: [{{id: first, folder: 1}}, {{id: last, folder: 300}}]",
        json!(folders)
    );
    let (deployment, start) = (Deployment::new(&world, LABELS), Instant::now());
    assert_eq!(deployment.deliver(&json!({"command": "sweep"})).await.published, 2);
    assert_eq!((deployment.sim.counts().total, deployment.sim.counts().rate_limited), (602, 0));
    assert!(start.elapsed().as_secs() < 70);
}
