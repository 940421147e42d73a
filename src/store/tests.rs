//! The state's guarantees, on a store in memory and tokio's paused clock.

use std::{sync::Arc, time::Duration};

use futures::{TryStreamExt, future::join_all};
use object_store::{
    ObjectStore, ObjectStoreExt,
    memory::InMemory,
    throttle::{ThrottleConfig, ThrottledStore},
};
use proptest::{
    collection::vec,
    prelude::{ProptestConfig, any},
    proptest,
    test_runner::RngSeed,
};
use tokio::time::{Instant, sleep};

use super::{
    State,
    backend::{clock, objects::Objects},
    brakes::{Spent, ledger::Ledger, sequence::Sequence},
};
use crate::model::{
    BrakeKind::{Overwrite, Removal},
    Budget, Sent, StoreLocation,
};

const TEN: Budget = Budget::Hourly { limit: 10 };
const FIRST: &str = "brakes/000000000001.json";
const BRAKES: &str = r#"{"format":1,"id":"5f0c6d1e8a7b4c3d9e2f1a0b3c4d5e6f","ledger":{"resumes":2,"pause":{"since":"2026-01-05T10:00:00Z","reason":"upgrade"},"brakes":{"removal":"2026-01-05T09:30:00Z"},"hourly":[{"kind":"overwrite","at":"2999-01-05T09:30:00Z","units":7}],"approvals":[{"sweep":"s1","kind":"removal","at":"2999-01-05T09:45:00Z","units":4}]}}"#;
const WRITES: &str = r#"{"format":1,"writes":[[18446744073709551615,32472144000],[7,1767607200]]}"#;

fn agents<const N: usize>() -> (Arc<InMemory>, [State; N]) {
    let store = Arc::new(InMemory::new());
    (store.clone(), std::array::from_fn(|_| State::on(store.clone())))
}

fn approved(sweep: &str, total: usize) -> Budget {
    Budget::Approved { sweep: sweep.into(), total }
}

async fn granted(state: &State, count: usize, budget: &Budget) -> usize {
    state.spend(Removal, &vec![1; count], budget).await.unwrap().granted
}

async fn minutes(count: u64) {
    sleep(Duration::from_secs(60 * count)).await;
}

async fn count(store: &InMemory, folder: &str) -> usize {
    store.list(Some(&folder.into())).try_collect::<Vec<_>>().await.unwrap().len()
}

async fn put(store: &InMemory, path: &str, bytes: impl Into<Vec<u8>>) {
    store.put(&path.into(), bytes.into().into()).await.unwrap();
}

fn batch_name() -> String {
    format!("writes/{:012}-{}.json", clock::now().as_second(), uuid::Uuid::new_v4().simple())
}

#[tokio::test(start_paused = true)]
async fn the_draw_that_would_pass_the_limit_sets_a_brake_that_only_resume_lifts() {
    let (_, [a, b]) = agents();
    assert_eq!(a.spend(Removal, &[4, 4], &TEN).await, Ok(Spent { granted: 2, set_brake: false }));
    assert_eq!(b.spend(Removal, &[1, 2, 1], &TEN).await, Ok(Spent { granted: 1, set_brake: true }));
    assert_eq!(a.spend(Overwrite, &[10], &TEN).await, Ok(Spent { granted: 1, set_brake: false }));
    minutes(60 * 24 * 500).await;
    assert_eq!(a.spend(Removal, &[1], &TEN).await, Ok(Spent::default()));
    b.resume(&Sent::default()).await.unwrap();
    assert_eq!(granted(&a, 10, &TEN).await, 10);
}

#[tokio::test(start_paused = true)]
async fn the_hour_slides_alike_for_an_instance_that_starts_later() {
    let (store, [a]) = agents();
    granted(&a, 6, &TEN).await;
    minutes(40).await;
    granted(&a, 4, &TEN).await;
    minutes(21).await;
    assert_eq!(granted(&State::on(store), 10, &TEN).await, 6);
}

#[tokio::test(start_paused = true)]
async fn an_approval_is_shared_ignores_the_brake_and_expires() {
    let (_, [a, b]) = agents();
    let budget = approved(&"long ".repeat(100), 30);
    assert_eq!(a.spend(Removal, &[20, 20], &budget).await, Ok(Spent { granted: 1, set_brake: false }));
    assert_eq!(granted(&a, 11, &TEN).await, 10);
    b.refund(Removal, 2, &budget).await;
    assert_eq!(granted(&b, 20, &budget).await, 12);
    minutes(60 * 24 * 8).await;
    assert_eq!(granted(&b, 40, &budget).await, 30);
}

#[tokio::test(start_paused = true)]
async fn a_refund_never_cancels_another_instances_draw() {
    let (_, [a, b]) = agents();
    granted(&a, 5, &TEN).await;
    a.refund(Removal, 2, &TEN).await;
    assert_eq!(a.controls().await.drawn[&Removal], 3);
    b.resume(&Sent::default()).await.unwrap();
    granted(&b, 8, &TEN).await;
    a.refund(Removal, 3, &TEN).await;
    assert_eq!(granted(&a, 10, &TEN).await, 2);
}

#[tokio::test(start_paused = true)]
async fn concurrent_draws_of_one_instance_share_an_object() {
    let (store, [a]) = agents();
    let draws = join_all((0..100).map(|_| a.spend(Removal, &[1], &TEN))).await;
    assert_eq!(draws.iter().flatten().map(|drawn| drawn.granted).sum::<usize>(), 10);
    assert_eq!(draws.iter().flatten().filter(|drawn| drawn.set_brake).count(), 1);
    assert_eq!(count(&store, "brakes").await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_pause_reaches_another_instance_in_ten_seconds() {
    let (_, [a, b]) = agents();
    assert_eq!(b.controls().await.pause, None);
    a.pause(Some("upgrade".into()), &Sent::default()).await.unwrap();
    assert!(a.controls().await.pause.is_some());
    sleep(Duration::from_secs(10)).await;
    assert_eq!(b.controls().await.pause.unwrap().reason.unwrap(), "upgrade");
}

fn sent_now(id: &str) -> Sent {
    Sent { at: Some(clock::now()), message_id: Some(id.into()) }
}

#[tokio::test(start_paused = true)]
async fn a_resume_lifts_only_what_was_set_before_it_was_sent() {
    for knows_the_time in [true, false] {
        let (_, [a, b]) = agents();
        granted(&a, 11, &TEN).await;
        let resume = Sent { at: knows_the_time.then(clock::now), ..sent_now("1") };
        a.resume(&resume).await.unwrap();
        minutes(1).await;
        assert_eq!(granted(&a, 6, &TEN).await, 6);
        b.resume(&resume).await.unwrap();
        assert_eq!(granted(&a, 6, &TEN).await, 4, "the repeat gave a new budget");
        a.pause(None, &sent_now("2")).await.unwrap();
        b.resume(&resume).await.unwrap();
        let controls = b.controls().await;
        assert!(controls.pause.is_some());
        assert!(controls.brakes.contains_key(&Removal));
    }
}

#[tokio::test(start_paused = true)]
async fn pauses_and_resumes_end_as_they_were_sent_in_whatever_order_they_come() {
    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        for ends_paused in [true, false] {
            let (_, [a]) = agents();
            let mut sent = Vec::new();
            for id in ["1", "2", "3"] {
                sent.push(sent_now(id));
                minutes(1).await;
            }
            for nth in order {
                if (nth == 1) == ends_paused {
                    a.resume(&sent[nth]).await.unwrap();
                } else {
                    a.pause(None, &sent[nth]).await.unwrap();
                }
            }
            assert_eq!(a.controls().await.pause.is_some(), ends_paused, "{order:?}");
        }
    }
}

/// On the real clock, since the store gives the time.
#[tokio::test]
async fn an_operators_pause_touches_one_folder_and_holds_until_a_later_resume() {
    let (store, [operator, agent]) = agents();
    let earlier = Sent { at: Some(clock::now() - jiff::SignedDuration::from_secs(1)), message_id: None };
    operator.request_pause(Some("bad rule".into())).await.unwrap();
    assert_eq!((count(&store, "pause").await, count(&store, "").await), (1, 1));
    agent.resume(&earlier).await.unwrap();
    assert_eq!(agent.controls().await.pause.unwrap().reason.unwrap(), "bad rule");

    put(&store, "pause/by-hand.json", "").await;
    sleep(Duration::from_millis(50)).await;
    agent.resume(&Sent::default()).await.unwrap();
    assert_eq!(agent.controls().await.pause, None);
    put(&store, "pause/by-hand.json", "").await;
    assert!(State::on(store).controls().await.pause.is_some(), "an object that cannot be read is a pause");
}

#[tokio::test(start_paused = true)]
async fn a_store_that_hangs_is_waited_for_once_and_the_last_known_pause_stands() {
    let store = Arc::new(ThrottledStore::new(InMemory::new(), ThrottleConfig::default()));
    let state = State::on(store.clone());
    state.pause(None, &Sent::default()).await.unwrap();
    store.config_mut(|config| config.wait_list_per_call = Duration::from_secs(3600));
    minutes(1).await;
    let began = Instant::now();
    for _ in 0..100 {
        let controls = state.controls().await;
        assert!(!controls.is_reachable && controls.pause.is_some());
    }
    assert_eq!(began.elapsed().as_secs(), 8);
    assert!(state.spend(Removal, &[1], &TEN).await.is_err());
    store.config_mut(|config| config.wait_list_per_call = Duration::ZERO);
    sleep(Duration::from_secs(5)).await;
    assert!(state.controls().await.is_reachable);
}

#[tokio::test(start_paused = true)]
async fn pruning_keeps_the_pause_and_an_instance_that_slept_cannot_fork() {
    let (store, [a]) = agents();
    a.pause(None, &Sent::default()).await.unwrap();
    let mut sleeper = Sequence::new(Objects::new(store.clone()));
    sleeper.refresh().await.unwrap();
    for _ in 0..200 {
        granted(&a, 1, &Budget::Hourly { limit: 200 }).await;
    }
    a.flush().await;
    assert!(count(&store, "brakes").await <= 80);
    assert_eq!(sleeper.append(Ledger::default()).await, Ok(false));
    let controls = State::on(store).controls().await;
    assert!(controls.pause.is_some() && controls.drawn[&Removal] == 200);
}

#[tokio::test(start_paused = true)]
async fn an_emptied_store_starts_afresh() {
    let (store, [a]) = agents();
    granted(&a, 11, &TEN).await;
    store.delete(&FIRST.into()).await.unwrap();
    assert_eq!(granted(&a, 3, &TEN).await, 3);
}

#[tokio::test(start_paused = true)]
async fn an_unreadable_newest_object_sets_the_brakes_and_keeps_the_pause_until_resume() {
    let too_large = format!("{BRAKES}{}", " ".repeat(1 << 20));
    for (text, reason) in [("{", "damaged"), (r#"{"format":2}"#, "format 2"), (&too_large, "1 MiB")] {
        let (store, [a]) = agents();
        a.pause(None, &Sent::default()).await.unwrap();
        put(&store, "brakes/000000000002.json", text).await;
        let damage = a.inspect().await.unwrap().unwrap();
        assert!(damage.contains("000000000002.json") && damage.contains(reason), "{damage}");
        let controls = a.controls().await;
        assert!(controls.pause.is_some() && controls.brakes.len() == 2);
        assert_eq!(granted(&a, 1, &TEN).await + granted(&a, 1, &approved("s", 5)).await, 0);
        a.resume(&Sent::default()).await.unwrap();
        assert_eq!(granted(&State::on(store), 1, &TEN).await, 1);
    }
}

#[tokio::test(start_paused = true)]
async fn format_1_is_read_and_written_as_pinned() {
    let (store, [a]) = agents();
    put(&store, FIRST, BRAKES).await;
    put(&store, &batch_name(), WRITES).await;
    let controls = a.controls().await;
    assert_eq!(controls.pause.unwrap().reason.unwrap(), "upgrade");
    assert_eq!(controls.brakes, [(Removal, "2026-01-05T09:30:00Z".parse().unwrap())].into());
    assert_eq!(controls.drawn, [(Overwrite, 7)].into());
    a.pause(Some("another".into()), &Sent::default()).await.unwrap();
    let next = store.get(&"brakes/000000000002.json".into()).await.unwrap().bytes().await.unwrap();
    let ledger = |text: &str| text.split_once(r#""ledger""#).unwrap().1.to_owned();
    let since = a.controls().await.pause.unwrap().since.to_string();
    let expected = ledger(BRAKES).replace("upgrade", "another").replace("2026-01-05T10:00:00Z", &since);
    assert_eq!(ledger(str::from_utf8(&next).unwrap()), expected);
    assert_eq!(granted(&a, 9, &approved("s1", 5)).await, 1);
    a.journal.learn_about([7]).await;
    assert_eq!((a.journal.times_made(u64::MAX), a.journal.times_made(7)), (1, 0));
}

#[tokio::test(start_paused = true)]
async fn writes_are_counted_once_across_instances_for_an_hour() {
    let (_, [a, b]) = agents();
    for (number, state) in (0..).zip([&a, &b, &a]) {
        state.journal.learn_about([7]).await;
        state.journal.confirm(number, Some(7));
        minutes(1).await;
    }
    b.journal.learn_about([7]).await;
    assert_eq!([a.journal.times_made(7), b.journal.times_made(7), b.journal.times_made(8)], [3, 3, 0]);
    minutes(60).await;
    assert_eq!(b.journal.times_made(7), 0);
}

#[tokio::test(start_paused = true)]
async fn confirmations_wait_for_company_and_a_repeat_does_not() {
    let (store, [a]) = agents();
    (0..1000).for_each(|write| a.journal.confirm(write, Some(write)));
    sleep(Duration::from_secs(1)).await;
    assert_eq!(count(&store, "journal").await, 0);
    a.journal.confirm(1000, Some(0));
    sleep(Duration::from_secs(1)).await;
    assert_eq!(count(&store, "journal").await, 1);
    let b = State::on(store);
    b.journal.learn_about([]).await;
    assert_eq!([b.journal.times_made(0), b.journal.times_made(999)], [2, 1]);
}

#[test]
fn locations_are_parsed_or_refused() {
    let shown = |text: &str| text.parse::<StoreLocation>().map(|location| location.to_string());
    for (text, expected) in [("gs://ops/a/b/", "gs://ops/a/b"), ("gs://ops", "gs://ops"), ("file:///a%20b", "/a b")] {
        assert_eq!(shown(text).unwrap(), expected);
    }
    for text in
        ["", "gs://", "gs:/ops", "gs://Ops/a", "gs://ops/a//b", "gs://ops/../b", "s3://ops", "~/a", "file://a/b"]
    {
        assert!(shown(text).is_err(), "{text}");
    }
}

/// What an hourly and an approved draw get from a store whose objects are these bytes.
fn granted_by(bytes: &[u8]) -> (usize, usize) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    runtime.block_on(async {
        let (store, [a]) = agents();
        put(&store, FIRST, bytes).await;
        put(&store, &batch_name(), bytes).await;
        a.journal.learn_about([]).await;
        assert!(a.controls().await.is_reachable);
        (granted(&a, 1, &TEN).await, granted(&a, 1, &approved("new", 1)).await)
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn noise_grants_nothing(bytes in vec(any::<u8>(), 0..200)) {
        assert_eq!(granted_by(&bytes), (0, 0));
    }

    #[test]
    fn an_object_that_was_cut_short_grants_nothing(length in 0..BRAKES.len()) {
        assert_eq!(granted_by(&BRAKES.as_bytes()[..length]), (0, 0));
    }

    #[test]
    fn a_changed_byte_lifts_no_brake(index in 0..BRAKES.len(), byte in any::<u8>()) {
        let mut bytes = BRAKES.as_bytes().to_vec();
        bytes[index] = byte;
        assert_eq!(granted_by(&bytes).0, 0);
    }

    #[test]
    fn a_batch_of_writes_with_any_numbers_grants_nothing(writes in vec(any::<(u64, i64)>(), 0..20)) {
        assert_eq!(granted_by(serde_json::json!({"format": 1, "writes": writes}).to_string().as_bytes()), (0, 0));
    }
}
