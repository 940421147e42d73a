//! Several instances on one real store: a folder, and the simulator's bucket over HTTP.

use std::sync::Arc;

use futures::future::join_all;
use reqwest::Url;
use tokio::net::TcpListener;

use crate::{
    model::{BrakeKind::Removal, Budget, StoreLocation},
    sim::google::{Sim, World},
    store::State,
};

const LIMIT: usize = 100;
const BUDGET: Budget = Budget::Hourly { limit: LIMIT };

async fn bucket(faults: &[&str]) -> (Sim, StoreLocation, Url) {
    let sim = Sim::new(World::from_yaml("{buckets: [ops-state], settings: {page_size: 40}}").unwrap()).unwrap();
    faults.iter().for_each(|fault| sim.inject(fault.parse().unwrap()));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap()).parse().unwrap();
    let server = sim.clone();
    tokio::spawn(async move { server.serve(listener).await });
    (sim, "gs://ops-state/steward".parse().unwrap(), url)
}

/// Three instances draw until the brake is on, and one that meets an error is restarted. Returns what was granted.
async fn race(location: &StoreLocation, endpoint: Option<&Url>) -> usize {
    let open = || Arc::new(State::open(location, "main", endpoint).unwrap());
    let instance = || async {
        let (mut state, mut granted) = (open(), 0);
        for _ in 0..10 * LIMIT {
            match state.spend(Removal, &[1], &BUDGET).await {
                Ok(drawn) if drawn.granted == 0 => return granted,
                Ok(drawn) => granted += drawn.granted,
                Err(_) => state = open(),
            }
        }
        panic!("the brake never came on");
    };
    join_all([instance(), instance(), instance()]).await.into_iter().sum()
}

#[tokio::test]
async fn instances_on_a_folder_get_exactly_the_limit() {
    let folder = tempfile::tempdir().unwrap();
    let location = StoreLocation::Folder(folder.path().join("new folder/state"));
    assert!(State::open(&location, "main", None).unwrap().controls().await.is_reachable);
    assert_eq!(folder.path().read_dir().unwrap().count(), 0, "reading made a folder");
    assert_eq!(race(&location, None).await, LIMIT);
    assert!(folder.path().join("new folder/state/main/brakes/000000000101.json").exists());
    assert!(State::open(&location, "other", None).unwrap().controls().await.brakes.is_empty());
}

#[tokio::test]
async fn instances_on_a_bucket_get_exactly_the_limit_though_replies_to_writes_are_lost() {
    let (sim, location, url) = bucket(&["{api: storage, method: PUT, probability: 0.1, effect: lose_reply}"]).await;
    assert_eq!(race(&location, Some(&url)).await, LIMIT);
    assert!(sim.calls().iter().any(|call| call.lost && call.status == 200));
    assert!(sim.counts().by_status[&412] > 0 && sim.counts().by_status[&204] > 0);
    assert!(sim.dump()["buckets"]["ops-state"]["steward/main/brakes/000000000101.json"].is_string());
}

#[tokio::test]
async fn instances_on_a_failing_bucket_never_pass_the_limit() {
    let faults = [
        "{api: storage, probability: 0.03, seed: 1, effect: lose_reply}",
        "{api: storage, probability: 0.03, seed: 2, effect: {status: 503}}",
        "{api: storage, probability: 0.03, seed: 3, effect: denied}",
    ];
    let (_, location, url) = bucket(&faults).await;
    let granted = race(&location, Some(&url)).await;
    assert!((LIMIT / 2..=LIMIT).contains(&granted), "{granted}");
}

#[tokio::test]
async fn a_journal_object_whose_reply_is_lost_counts_once() {
    let (_, location, url) = bucket(&["{api: storage, method: PUT, effect: lose_reply}"]).await;
    let [a, b] = [(); 2].map(|()| State::open(&location, "main", Some(&url)).unwrap());
    a.journal.confirm(0, Some(7));
    a.flush().await;
    b.journal.learn_about([7]).await;
    assert_eq!([a.journal.times_made(7), b.journal.times_made(7)], [1, 1]);
}

#[tokio::test]
async fn a_bucket_that_does_not_exist_is_unreachable_and_not_empty() {
    let (_, _, url) = bucket(&[]).await;
    let state = State::open(&"gs://other".parse().unwrap(), "main", Some(&url)).unwrap();
    assert!(!state.controls().await.is_reachable);
    let error = state.spend(Removal, &[1], &BUDGET).await.unwrap_err();
    assert!(error.reason.contains("NoSuchBucket"), "{error}");
}
