//! No write waits for a destination, however slow, and every notification still arrives.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use futures::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{Delivered, Deployment, labelled, refused};
use crate::{
    engine::notify::{Message, PACE, Sender, Undelivered},
    store::archive::Archive,
    tests::rig::{deliver, simulator, without_sockets},
};

const PROJECTS: usize = 40;
const MINUTE: Duration = Duration::from_secs(60);
/// Each disk gets `team`, and has a finding for the lack of `env`.
const LABELS: &str = "labels: [{name: cost, keys: [team, env], required: true}]\n";
const CHAT: &str = "notify: [{name: chat, webhook_env: HOOK, format: slack}]\n";
const BRAKE_WORLD: &str =
    "projects: [{id: shop, vms: [{name: web, count: 5, labels: {team: a}, disks: [{labels: {team: b}}]}]}]";
const BRAKE_RULES: &str = "labels: [{name: cost, keys: [team]}]\nlimits: {max_overwrites: 2}\n";

type Answer = Box<dyn Fn(usize, &Message) -> Result<(), Undelivered> + Send + Sync>;

/// Answers each try by its number, after a delay.
struct Hook {
    delay: Duration,
    answer: Answer,
    tries: Mutex<Vec<Instant>>,
    taken: Mutex<Vec<(Instant, String)>>,
}

impl Hook {
    fn new(
        seconds: u64,
        answer: impl Fn(usize, &Message) -> Result<(), Undelivered> + Send + Sync + 'static,
    ) -> Arc<Self> {
        let (tries, taken) = Default::default();
        Arc::new(Self { delay: Duration::from_secs(seconds), answer: Box::new(answer), tries, taken })
    }

    fn busy_for(tries: usize) -> Arc<Self> {
        Self::new(0, move |number, _| if number < tries { Err(Undelivered::for_now("busy")) } else { Ok(()) })
    }

    /// How many messages it has taken. None may have come twice.
    fn count(&self) -> usize {
        let taken = self.taken.lock();
        assert_eq!(BTreeSet::from_iter(taken.iter().map(|(_, body)| body)).len(), taken.len());
        taken.len()
    }
}

impl Sender for Hook {
    fn deliver<'a>(&'a self, message: &'a Message, _: Duration) -> BoxFuture<'a, Result<(), Undelivered>> {
        let number = self.tries.lock().len();
        self.tries.lock().push(Instant::now());
        Box::pin(async move {
            sleep(self.delay).await;
            (self.answer)(number, message).map(|()| self.taken.lock().push((Instant::now(), message.body.clone())))
        })
    }
}

fn world() -> String {
    format!("projects: [{{id: team, count: {PROJECTS}, vms: [{{name: web, labels: {{team: a}}}}]}}]")
}

fn deployment(notify: &str, hook: &Arc<Hook>) -> Deployment {
    Deployment::new(&world(), &format!("{LABELS}{notify}"), &Archive::in_memory(), hook.clone())
}

fn sweep() -> Value {
    json!({"command": "sweep"})
}

/// How long a whole sweep takes to make its last write.
async fn time_to_label(deployment: &Deployment) -> (Duration, Vec<Delivered>) {
    let (start, delivered) = (Instant::now(), deployment.drain([sweep()]).await);
    assert_eq!(labelled(&deployment.sim), PROJECTS);
    (delivered.iter().filter(|it| it.outcome.totals.applied > 0).map(|it| it.ended - start).max().unwrap(), delivered)
}

#[tokio::test(start_paused = true)]
async fn a_slow_or_busy_webhook_slows_no_write_and_gets_each_digest_once() {
    let (alone, _) = time_to_label(&deployment("", &Hook::busy_for(0))).await;
    for (hook, refusals) in [(Hook::new(3, |_, _| Ok(())), 0), (Hook::busy_for(5), 5)] {
        let (time, delivered) = time_to_label(&deployment(CHAT, &hook)).await;
        assert!(time < alone + PACE, "{time:?}, and {alone:?} with no rule");
        assert_eq!((hook.count(), refused(&delivered)), (PROJECTS, refusals));
    }
}

#[tokio::test(start_paused = true)]
async fn without_a_topic_the_writes_go_on_and_the_run_ends_with_the_last_digest() {
    let (sim, hook) = (simulator(&world()), Hook::new(20, |_, _| Ok(())));
    let engine = without_sockets(&sim, &format!("{LABELS}{CHAT}"), None).with_sender(hook.clone());
    let before_any_answer = async {
        sleep(hook.delay - PACE).await;
        labelled(&sim)
    };
    let command = sweep();
    let (outcome, labelled) = tokio::join!(deliver(&engine, &command), before_any_answer);
    assert_eq!((labelled, hook.count(), outcome.wants_retry()), (PROJECTS, PROJECTS, false));
}

#[tokio::test(start_paused = true)]
async fn all_instances_together_send_a_chat_one_message_a_second() {
    let hook = Hook::new(0, |number, _| if number % 7 == 6 { Err(Undelivered::for_now("busy")) } else { Ok(()) });
    deployment(CHAT, &hook).drain([sweep()]).await;
    let gaps: Vec<_> = hook.tries.lock().windows(2).map(|pair| pair[1] - pair[0]).collect();
    assert_eq!(hook.count(), PROJECTS);
    assert!(gaps.iter().all(|gap| (PACE..PACE * 2).contains(gap)), "{gaps:?}");
}

#[tokio::test(start_paused = true)]
async fn a_destination_that_is_down_holds_up_no_other_and_hears_from_the_next_sweep() {
    let (start, rules) =
        (Instant::now(), "notify: [{name: a, webhook_env: DOWN, format: slack}, {name: b, webhook_env: UP}]");
    let hook = Hook::new(0, move |_, message| {
        let is_down = !message.body.contains("specversion") && start.elapsed() < MINUTE * 100;
        if is_down { Err(Undelivered::for_now("down")) } else { Ok(()) }
    });
    let deployment = deployment(rules, &hook);
    deployment.drain([sweep()]).await;
    assert_eq!(hook.count(), PROJECTS);
    assert!(hook.taken.lock().iter().all(|(time, _)| *time < start + MINUTE));
    assert!((MINUTE * 60..MINUTE * 75).contains(&start.elapsed()), "it gave up after {:?}", start.elapsed());

    sleep(MINUTE * 60).await;
    deployment.drain([sweep()]).await;
    assert_eq!(hook.count(), PROJECTS * 2);
    let quiet = deployment.drain([sweep()]).await;
    assert!(quiet.iter().all(|it| it.message["command"] == "sweep"));
}

#[tokio::test(start_paused = true)]
async fn a_digest_that_is_refused_for_good_is_not_tried_again_before_the_next_sweep() {
    let hook = Hook::new(0, |_, _| Err(Undelivered::for_good("404")));
    let delivered = deployment(CHAT, &hook).drain([sweep()]).await;
    assert_eq!((hook.tries.lock().len(), refused(&delivered)), (PROJECTS, 0));
}

/// An instance of an older release acknowledges a command that it does not know.
#[tokio::test(start_paused = true)]
async fn digests_whose_message_is_dropped_go_with_the_next_sweep() {
    let (hook, one) = (Hook::busy_for(1), json!({"command": "sweep", "project": "team-1"}));
    let deployment = deployment(CHAT, &hook);
    deployment.deliver(&one, 0).await;
    let holder = deployment.topic.take().remove(0);
    assert!(deployment.deliver(&holder, 1).await.outcome.wants_retry());
    sleep(MINUTE * 30).await;
    deployment.drain([one]).await;
    assert_eq!(hook.count(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_brakes_notice_that_meets_one_outage_comes_within_a_minute() {
    let rules = format!("{BRAKE_RULES}{CHAT}");
    for has_topic in [true, false] {
        let (hook, start) = (Hook::busy_for(1), Instant::now());
        if has_topic {
            Deployment::new(BRAKE_WORLD, &rules, &Archive::in_memory(), hook.clone()).drain([sweep()]).await;
        } else {
            deliver(&without_sockets(&simulator(BRAKE_WORLD), &rules, None).with_sender(hook.clone()), &sweep()).await;
        }
        let taken = hook.taken.lock();
        let notices: Vec<_> = taken.iter().filter(|(_, body)| body.contains("A brake is on")).collect();
        let [(time, _)] = notices[..] else { panic!("{taken:?}") };
        assert!(*time < start + MINUTE && hook.tries.lock().len() == taken.len() + 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_brake_that_a_large_command_sets_is_announced() {
    let (hook, world) = (Hook::busy_for(0), BRAKE_WORLD.replace("count: 5", "count: 30"));
    let deployment = Deployment::new(&world, &format!("{BRAKE_RULES}{CHAT}"), &Archive::in_memory(), hook.clone());
    let targets = Vec::from_iter((1..=30).map(|n| format!("projects/shop/zones/us-central1-a/instances/web-{n}")));
    deployment.drain([json!({"command": "reconcile", "targets": targets})]).await;
    assert_eq!(hook.count(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_cloud_event_stays_within_64_kib_and_still_counts_everything() {
    let world = "projects: [{id: shop, vms: [{name: web, count: 400}]}]";
    let (sim, hook) = (simulator(world), Hook::busy_for(0));
    let rules = format!("{LABELS}notify: [{{name: all, webhook_env: HOOK}}]");
    let engine = without_sockets(&sim, &rules, None).with_sender(hook.clone());
    deliver(&engine, &sweep()).await;
    for number in 1..=400 {
        sim.step(format!("label_vm: {{vm: web-{number}, labels: {{team: a, env: b}}}}").parse().unwrap()).unwrap();
        sim.step(format!("create_vm: {{name: new-{number}}}").parse().unwrap()).unwrap();
    }
    deliver(&engine, &sweep()).await;
    let taken = hook.taken.lock();
    assert!(taken.iter().all(|(_, body)| (56 << 10..64 << 10).contains(&body.len())));
    let data = &serde_json::from_str::<Value>(&taken[1].1).unwrap()["data"];
    assert_eq!(data["counts"], json!({"new": 400, "resolved": 400, "still_open": 0}));
    assert!(data["new"][0].is_object() && data["resolved"][0].is_object());
}
