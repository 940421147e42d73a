//! Every write is on record before it is made, and `undo` says where the record is not whole.

use std::{sync::Arc, time::Duration};

use futures::{TryStreamExt, future::join_all};
use object_store::{ObjectStore, ObjectStoreExt, path::Path, throttle::ThrottledStore};
use serde_json::json;
use tokio::time::Instant;

use super::{EVERYTHING, Site, WEB, assert_refuses};
use crate::{
    store::{State, clock},
    tests::rig::{DNS, LABELS, Rig, SNAPSHOTS, ZONE, column, deliver, simulator, without_sockets, world},
};

const TEN: &str = "vms: [{name: web, count: 10, labels: {team: a}}]";

async fn journal(store: &dyn ObjectStore) -> Vec<Path> {
    store.list(Some(&"journal".into())).map_ok(|object| object.location).try_collect().await.unwrap()
}

#[tokio::test]
async fn nothing_is_written_or_spent_if_the_journal_cannot_be() {
    let vms = "vms: [{name: web, labels: {team: a}, disks: [{labels: {team: b}}]}]";
    let (rig, rules) =
        (Rig::new(&format!("buckets: [ops]\n{}", world(vms)), "").await, [LABELS, SNAPSHOTS, DNS].concat());
    rig.fault("{api: storage, method: PUT, path: journal, lasting: true, effect: denied}");
    let state = Arc::new(State::open(&"gs://ops".parse().unwrap(), "main", Some(&rig.cloud.url)).unwrap());
    let engine = without_sockets(&rig.sim, &rules, None).with_state(state.clone());
    for command in
        [json!({"command": "sweep"}), json!({"command": "reconcile", "targets": [format!("{ZONE}/instances/web")]})]
    {
        let outcome = deliver(&engine, &command).await;
        assert!(outcome.wants_retry() && outcome.store_outage.is_some());
        assert_eq!(column(&json!(outcome.changes), "hold"), ["state-unreachable"; 4]);
    }
    assert!(rig.sim.take_calls().iter().all(|call| !call.is_write || call.path.starts_with("/ops")));
    assert_eq!(state.controls().await.drawn.values().sum::<usize>(), 0);
}

#[tokio::test]
async fn writes_whose_outcome_nobody_heard_are_unconfirmed_and_are_undone() {
    let site = Site::new(TEN).await;
    site.fault("{path: /setLabels, lasting: true, effect: lose_reply}");
    site.fault("{path: /disks/, method: GET, lasting: true, effect: denied}");
    let swept = site.sweep(LABELS).await;
    assert_eq!(column(&swept["changes"], "status"), ["unconfirmed"; 10]);
    site.sim.clear_faults();
    assert_eq!(site.undo("").await["totals"]["applied"], 10);
}

#[tokio::test]
async fn the_writes_of_an_agent_that_is_killed_are_undone() {
    let site = Site::new(TEN).await;
    site.fault("{path: /web-7/setLabels, effect: hang}");
    let (engine, sweep) = (site.engine(LABELS), json!({"command": "sweep"}));
    let has_written_the_others = async {
        while site.sim.counts().writes < 9 {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::select! { _ = deliver(&engine, &sweep) => panic!("the sweep ended"), () = has_written_the_others => {} }
    drop(engine);
    let done = site.undo("").await;
    assert_eq!((&done["totals"]["applied"], &done["totals"]["skips"]), (&json!(9), &json!({"compliant": 1})));
}

#[tokio::test(start_paused = true)]
async fn concurrent_events_share_objects_and_none_waits_for_two_uploads() {
    const UPLOAD: Duration = Duration::from_millis(200);
    const EVENTS: u64 = 64;
    let sim = simulator(&world(&format!("vms: [{{name: web, count: {EVENTS}, labels: {{team: a}}}}]")));
    let store = Arc::new(ThrottledStore::new(object_store::memory::InMemory::new(), Default::default()));
    store.config_mut(|it| it.wait_put_per_call = UPLOAD);
    // Each event would otherwise wait its turn to read the project.
    let rules = format!("scope: {{projects: [shop]}}\nallow_ignore_label: false\n{LABELS}");
    let engine = without_sockets(&sim, &rules, None).with_state(Arc::new(State::on(store.clone())));
    let event = async |nth: u64| {
        tokio::time::sleep(Duration::from_millis(2 * nth)).await;
        let (began, command) =
            (Instant::now(), json!({"command": "reconcile", "targets": [format!("{ZONE}/instances/web-{nth}")]}));
        assert_eq!(deliver(&engine, &command).await.totals.applied, 1);
        began.elapsed()
    };
    let slowest = join_all((1..=EVENTS).map(event)).await.into_iter().max().unwrap();
    assert!(UPLOAD <= slowest && slowest < UPLOAD * 5 / 4, "{slowest:?}");
    assert!(journal(&store).await.len() as u64 <= EVENTS / 8);
}

#[tokio::test]
async fn a_damaged_object_is_named_and_causes_no_write_and_the_others_are_undone() {
    let cut_short = |bytes: &[u8]| bytes[..bytes.len() - 9].to_vec();
    let one_bit_changed = |bytes: &[u8]| [&bytes[..40], &[bytes[40] ^ 1], &bytes[41..]].concat();
    for damage in [cut_short, one_bit_changed, |_: &[u8]| Vec::new()] {
        let site = Site::new(WEB).await;
        site.sweep(LABELS).await;
        site.sweep(EVERYTHING).await;
        let first = journal(&site.store).await.remove(0);
        let bytes = site.store.get(&first).await.unwrap().bytes().await.unwrap();
        site.store.put(&first, damage(&bytes).into()).await.unwrap();
        assert_refuses(&site.attempt("").await, &format!("{first} cannot be read"));
        assert_eq!(site.label_values("web"), json!({"team": "a", "env": "dev"}));
    }
}

#[tokio::test]
async fn a_deleted_object_is_a_gap_of_its_own_period_only() {
    let site = Site::new(WEB).await;
    site.sweep(LABELS).await;
    let first = journal(&site.store).await.remove(0);
    site.store.delete(&first).await.unwrap();
    assert_refuses(&site.attempt("").await, &format!("{first} has been deleted"));
    site.undo_only("", json!({"since": clock::now()})).await;
}

#[tokio::test]
async fn a_period_that_the_journal_does_not_cover_is_a_gap() {
    let site = Site::new(WEB).await;
    assert_refuses(&site.attempt("").await, "the store has no journal");
    site.sweep(LABELS).await;
    let long_ago = json!({"since": clock::now() - Duration::from_secs(91 * 24 * 3600)});
    let plan = site.run("", long_ago).await;
    assert_refuses(&plan, "kept for 90 days");
    assert_eq!(plan["totals"]["planned"], 1);

    let name = format!("writes/{:012}-{}.json", clock::now().as_second(), uuid::Uuid::nil().simple());
    site.store.put(&name.into(), r#"{"format":1,"writes":[]}"#.into()).await.unwrap();
    assert_refuses(&site.attempt("").await, "a release that keeps no journal");
}

#[tokio::test]
async fn objects_go_after_90_days_from_a_folder_and_from_a_bucket() {
    let (rig, folder) = (Rig::new("buckets: [ops]", "").await, tempfile::tempdir().unwrap());
    let name = |days: u64| {
        format!(
            "main/journal/{:.10}/object.json.gz",
            (clock::now() - Duration::from_secs(days * 24 * 3600)).to_string()
        )
    };
    for days in [89, 90, 91, 400] {
        let path = folder.path().join(name(days));
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, "").unwrap();
        rig.agent
            .client
            .put(format!("{}ops/{}", rig.cloud.url, name(days)))
            .send()
            .await
            .unwrap()
            .error_for_status()
            .unwrap();
    }
    for location in ["gs://ops", folder.path().to_str().unwrap()] {
        State::open(&location.parse().unwrap(), "main", Some(&rig.cloud.url)).unwrap().journal.expire().await.unwrap();
    }
    let bucket = rig.sim.dump()["buckets"]["ops"].clone();
    let is_kept = |days| [folder.path().join(name(days)).exists(), !bucket[name(days)].is_null()];
    assert_eq!([89, 90, 91, 400].map(is_kept), [[true; 2], [true; 2], [false; 2], [false; 2]]);
    rig.sim.take_calls();
}
