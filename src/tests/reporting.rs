//! The report stage: each write is reported as it finishes, whatever becomes of its pass.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use super::rig::{CMEK, DNS, Direct, LABELS, config, simulator, world};
use crate::{
    engine::{Engine, Entry, Origin, Outcome, Reporter, Status},
    intake::{Command, Sweep},
    sim::google::Sim,
};

#[derive(Default)]
struct Heard {
    applied: Mutex<Vec<String>>,
    unconfirmed: Mutex<Vec<String>>,
}

impl Reporter for Heard {
    fn report(&self, entry: Entry<'_>, _: &str) {
        match entry {
            Entry::Change(it) if it.status == Status::Applied => {
                self.applied.lock().unwrap().push(it.resource.to_string())
            }
            Entry::Change(it) if it.status == Status::Unconfirmed => {
                self.unconfirmed.lock().unwrap().push(it.resource.to_string())
            }
            _ => {}
        }
    }
}

fn listening(shop: &str, rules: &str) -> (Sim, Engine, Arc<Heard>) {
    let (sim, heard) = (simulator(&world(shop)), Arc::new(Heard::default()));
    let engine = Engine::new(config(rules), Arc::new(Direct(sim.clone())), None).reporting_also_to(heard.clone());
    (sim, engine, heard)
}

async fn sweep(engine: &Engine) -> Outcome {
    let sweep = Sweep { project: Some("shop".parse().unwrap()), ..Sweep::default() };
    engine.on_command(&Command::Sweep(sweep), &Origin::message("test".into())).await
}

#[tokio::test(start_paused = true)]
async fn an_abandoned_sweep_has_reported_every_write_that_it_made() {
    let shop = "vms: [{name: web, count: 40, labels: {team: a}, disks: [{key: disks, key_version: 1}]}]";
    for (rules, path) in [(LABELS, "/web-7/setLabels"), (CMEK, "/web-7/updateKmsKey")] {
        let (sim, engine, heard) = listening(shop, rules);
        sim.inject(format!("{{path: {path}, effect: {{delay_ms: 50000}}}}").parse().unwrap());
        assert!(tokio::time::timeout(Duration::from_secs(30), sweep(&engine)).await.is_err());
        assert_eq!(heard.applied.lock().unwrap().len(), 39, "{rules}");
        assert_eq!(*heard.unconfirmed.lock().unwrap(), ["projects/shop/zones/us-central1-a/disks/web-7"]);
    }
}

#[tokio::test(start_paused = true)]
async fn each_batch_of_records_is_reported_before_the_next_is_sent() {
    let (sim, engine, heard) =
        listening("vms: [{name: web, count: 900}]", &format!("limits: {{writes_per_minute: 1}}\n{DNS}"));
    assert!(tokio::time::timeout(Duration::from_secs(30), sweep(&engine)).await.is_err());
    let sets = sim.dump()["rrsets"]["projects/net-hub/managedZones/corp"].clone();
    let written = sets.as_array().unwrap().iter().filter(|set| set["type"] == "A").count();
    assert!((1..900).contains(&written));
    assert_eq!(heard.applied.lock().unwrap().len(), written);
}

#[tokio::test(start_paused = true)]
async fn told_to_stop_a_sweep_finishes_the_writes_under_way_and_begins_no_more() {
    let rules = format!("limits: {{writes_per_minute: 60}}\n{LABELS}");
    let (sim, engine, heard) = listening("vms: [{name: web, count: 200, labels: {team: a}}]", &rules);
    let stop = async {
        tokio::time::sleep(Duration::from_secs(10)).await;
        engine.stop_writing();
    };
    let (outcome, ()) = tokio::join!(sweep(&engine), stop);
    let written = sim.take_calls().iter().filter(|call| call.is_write).count();
    assert!(outcome.left.is_unfinished() && written < 100, "{written}");
    assert_eq!((outcome.totals.applied, heard.applied.lock().unwrap().len()), (written, written));
    assert_eq!(heard.unconfirmed.lock().unwrap().len(), 0);
}
