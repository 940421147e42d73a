//! A sweep that takes several deliveries has one result, and one digest.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::future::BoxFuture;
use serde_json::{Value, json};

use super::{Deployment, sweep_shop};
use crate::{
    engine::notify::{Message, Sender, Undelivered},
    model::StoreLocation,
    store::{Found, archive::Archive},
};

const RULES: &str = "limits: {writes_per_minute: 20}
labels: [{name: cost, keys: [team, env], required: true}]
notify: [{name: all, webhook_env: HOOK}]";
const WORLD: &str = "projects: [{id: shop, vms: [{name: web, count: 240, labels: {team: a}}]}]";

/// The counts of each digest.
#[derive(Default)]
struct Inbox(Mutex<Vec<Value>>);

impl Sender for Inbox {
    fn deliver<'a>(&'a self, message: &'a Message, _: Duration) -> BoxFuture<'a, Result<(), Undelivered>> {
        self.0.lock().unwrap().push(serde_json::from_str::<Value>(&message.body).unwrap()["data"]["counts"].take());
        Box::pin(async { Ok(()) })
    }
}

fn deployment(archive: Archive) -> (Deployment, Arc<Inbox>) {
    let (deployment, inbox) = (Deployment::new(WORLD, RULES), Arc::new(Inbox::default()));
    (Deployment { engine: deployment.engine.with_archive(archive).with_sender(inbox.clone()), ..deployment }, inbox)
}

#[tokio::test(start_paused = true)]
async fn the_pieces_of_a_long_sweep_add_up() {
    let folder = tempfile::tempdir().unwrap();
    let archive = Archive::open(&StoreLocation::Folder(folder.path().into()), "main", None).unwrap();
    let (deployment, inbox) = deployment(archive.clone());
    assert!(deployment.drain(sweep_shop()).await.len() >= 3);
    assert_eq!(*inbox.0.lock().unwrap(), [json!({"new": 240, "resolved": 0, "still_open": 0})]);

    let [stored] = &archive.results_of_last(1).await.unwrap()[..] else { panic!("not one result") };
    let Ok(Found::Sound(result)) = archive.read_result(&stored.name).await else { panic!("unreadable") };
    assert_eq!((stored.tally.finding, result.rows.len(), result.saw_everything()), (240, 240, true));
    assert_eq!(result.disks.iter().filter(|disk| disk.labels.contains_key("team")).count(), 240);
}

#[tokio::test(start_paused = true)]
async fn a_piece_that_is_lost_resolves_nothing() {
    let (deployment, inbox) = deployment(Archive::in_memory());
    deployment.drain(sweep_shop()).await;
    for number in 1..=240 {
        deployment.sim.step(format!("label_disk: {{disk: web-{number}, remove: [team]}}").parse().unwrap()).unwrap();
    }
    deployment.deliver(&sweep_shop()).await;
    let mut continuation = deployment.topic.take().pop().unwrap();
    continuation["part"]["found_so_far"] = "pieces/lost".into();
    deployment.drain(continuation).await;
    assert_eq!((inbox.0.lock().unwrap().len(), deployment.labelled("web")), (1, 240));
}

#[tokio::test(start_paused = true)]
async fn a_result_takes_no_further_look_at_the_project() {
    let deployment = Deployment::new(&WORLD.replace("240", "2"), "labels: [{name: cost, keys: [team]}]");
    let folder = tempfile::tempdir().unwrap();
    let archive = Archive::open(&StoreLocation::Folder(folder.path().into()), "main", None).unwrap();
    let deployment = Deployment { engine: deployment.engine.with_archive(archive.clone()), ..deployment };
    deployment.drain(sweep_shop()).await;
    assert_eq!(deployment.labelled("web"), 2);
    assert_eq!(deployment.sim.counts().by_permission["resourcemanager.projects.get"], 1);
    assert_eq!(archive.results_of_last(1).await.unwrap().len(), 1);
}
