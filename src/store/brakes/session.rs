//! One instance's use of the ledger: it polls when asked, and stores concurrent requests as one object.
//!
//! The store is used from spawned tasks, so a caller that gives up does not interrupt the work of others.

use std::{sync::Arc, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use parking_lot::Mutex;
use tokio::{
    sync::{Mutex as AsyncMutex, oneshot, watch},
    time::{Instant, sleep, timeout, timeout_at},
};

use super::{
    ledger::{Ledger, OwnSpending, Request, Spent, latest},
    pause_requests, resumes,
    sequence::Sequence,
};
use crate::{
    model::{Controls, Hold, Pause, Sent},
    store::backend::{
        Unreachable, clock,
        objects::Objects,
        outage::{Activity, OutageLog, within},
    },
};

/// Nothing is written on an older reading than this, which is how a pause reaches every instance within 15 seconds.
const MAX_AGE: Duration = Duration::from_secs(10);
/// After a failed read, callers get the same failure for this long, without a retry.
const REST: Duration = Duration::from_secs(5);
const READ_TIME: Duration = Duration::from_secs(8);
const WRITE_TIME: Duration = Duration::from_secs(8);
/// For how long a change is retried while other instances get in first.
const CONTENTION_TIME: Duration = Duration::from_secs(20);
/// With jitter, so that instances that collided do not collide again.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(5))
    .with_max_delay(Duration::from_millis(160))
    .without_max_times()
    .with_jitter();
const FLUSH_TIME: Duration = Duration::from_secs(3);

pub struct Brakes {
    objects: Objects,
    known: watch::Sender<Known>,
    /// Those who wait for a poll take turns, because a `watch` wakes its receivers in random order.
    turn: AsyncMutex<()>,
    waiting: Mutex<Vec<Waiting>>,
    session: AsyncMutex<Session>,
    log: Arc<OutageLog>,
}

struct Session {
    sequence: Sequence,
    own: OwnSpending,
}

struct Waiting {
    request: Request,
    reply: oneshot::Sender<Result<Spent, Unreachable>>,
}

#[derive(Default)]
struct Known {
    ledger: Arc<Ledger>,
    requested_pause: Option<Pause>,
    /// When the last successful read began.
    read_at: Option<Instant>,
    /// When and why the last read failed, if it did.
    failure: Option<(Instant, Unreachable)>,
    polling_since: Option<Instant>,
}

impl Known {
    fn is_fresh(&self) -> bool {
        self.failure.is_none() && self.read_at.is_some_and(|at| at.elapsed() < MAX_AGE)
    }

    fn recent_failure(&self) -> Option<&Unreachable> {
        self.failure.as_ref().filter(|(at, _)| at.elapsed() < REST).map(|(_, error)| error)
    }

    fn controls(&self) -> Controls {
        let in_ledger = self.ledger.pause.clone();
        let failure = || self.failure.as_ref().map_or(Unreachable::after(READ_TIME), |(_, error)| error.clone());
        let outage = (!self.is_fresh()).then(|| failure().reason);
        Controls {
            pause: self.requested_pause.clone().map(|pause| latest(in_ledger.clone(), pause)).or(in_ledger),
            brakes: self.ledger.brakes.clone(),
            drawn: self.ledger.spent(clock::now()),
            is_reachable: outage.is_none(),
            outage,
        }
    }

    fn needs_poll(&self) -> bool {
        !self.is_fresh() && self.recent_failure().is_none()
    }
}

impl Brakes {
    pub fn new(objects: Objects, log: Arc<OutageLog>) -> Arc<Self> {
        let session =
            AsyncMutex::new(Session { sequence: Sequence::new(objects.clone()), own: OwnSpending::default() });
        Arc::new(Self {
            objects,
            known: watch::Sender::default(),
            turn: AsyncMutex::default(),
            waiting: Mutex::default(),
            session,
            log,
        })
    }

    pub async fn controls(self: &Arc<Self>) -> Controls {
        if self.known.borrow().needs_poll() {
            let (deadline, mut known) = (self.start_poll() + READ_TIME, self.known.subscribe());
            let polled = async {
                let _turn = self.turn.lock().await;
                _ = known.wait_for(|known| !known.needs_poll()).await;
            };
            let is_late = timeout_at(deadline, polled).await.is_err();
            if is_late {
                self.log.failed(Activity::ReadingBrakes, &Unreachable::after(READ_TIME));
            }
        }
        self.known.borrow().controls()
    }

    /// As `controls`, but a pause is from a read that began after this call.
    pub async fn confirmed_controls(self: &Arc<Self>) -> Controls {
        let (asked, controls) = (Instant::now(), self.controls().await);
        if controls.hold() != Some(Hold::Paused) {
            return controls;
        }
        let mut session = self.session.lock().await;
        let is_due = |known: &Known| known.read_at <= Some(asked) && known.recent_failure().is_none();
        if is_due(&self.known.borrow()) {
            // A failure shows in the controls.
            let _ = Box::pin(self.refresh(&mut session.sequence)).await;
        }
        self.known.borrow().controls()
    }

    /// Returns false, and does nothing, if a `resume` that was sent later has come first.
    pub async fn pause(self: &Arc<Self>, reason: Option<String>, sent: &Sent) -> Result<bool, Unreachable> {
        let since = resumes::time_of(sent);
        if sent.at.is_some() && within(READ_TIME, resumes::any_after(&self.objects, since)).await? {
            return Ok(false);
        }
        self.submit(Request::Pause(Pause { since, reason })).await.map(|_| true)
    }

    pub async fn request_pause(&self, reason: Option<String>) -> Result<(), Unreachable> {
        within(WRITE_TIME, pause_requests::create(&self.objects, reason)).await
    }

    pub async fn resume(self: &Arc<Self>, sent: &Sent) -> Result<(), Unreachable> {
        let sent = within(WRITE_TIME, resumes::record(&self.objects, sent)).await?;
        within(WRITE_TIME, pause_requests::lift_until(&self.objects, sent)).await?;
        self.submit(Request::Resume { sent }).await.map(drop)
    }

    /// Starts a poll unless one is running, and says when it began.
    fn start_poll(self: &Arc<Self>) -> Instant {
        let (mut since, mut is_new) = (Instant::now(), false);
        self.known.send_modify(|known| {
            is_new = known.polling_since.is_none();
            since = *known.polling_since.get_or_insert(since);
        });
        if is_new {
            tokio::spawn(self.clone().poll());
        }
        since
    }

    async fn poll(self: Arc<Self>) {
        let mut session = self.session.lock().await;
        if self.known.borrow().needs_poll() {
            // Callers learn of a failure through `known`.
            let _ = self.refresh(&mut session.sequence).await;
        }
        self.known.send_modify(|known| known.polling_since = None);
    }

    async fn refresh(&self, sequence: &mut Sequence) -> Result<(), Unreachable> {
        let began = Instant::now();
        let both = async { tokio::try_join!(sequence.refresh(), pause_requests::newest(&self.objects)) };
        let result = within(READ_TIME, both).await;
        match &result {
            Ok(((), requested_pause)) => {
                self.log.worked(Activity::ReadingBrakes);
                self.known.send_modify(|known| {
                    known.ledger = sequence.head().ledger.clone();
                    known.requested_pause = requested_pause.clone();
                    (known.read_at, known.failure) = (Some(began), None);
                });
            }
            Err(error) => {
                self.log.failed(Activity::ReadingBrakes, error);
                self.known.send_modify(|known| known.failure = Some((Instant::now(), error.clone())));
            }
        }
        result.map(drop)
    }

    pub async fn inspect(&self) -> Result<Option<String>, Unreachable> {
        let sequence = &mut self.session.lock().await.sequence;
        self.refresh(sequence).await?;
        Ok(sequence.head().damage.as_ref().map(|(path, damage)| format!("{path} cannot be read, because {damage}")))
    }

    pub async fn submit_unless_down(self: &Arc<Self>, request: Request) -> Result<Spent, Unreachable> {
        let failure = self.known.borrow().recent_failure().cloned();
        match failure {
            Some(error) => Err(error),
            None => self.submit(request).await,
        }
    }

    pub async fn submit(self: &Arc<Self>, request: Request) -> Result<Spent, Unreachable> {
        let (reply, answer) = oneshot::channel();
        let is_first = {
            let mut waiting = self.waiting.lock();
            waiting.push(Waiting { request, reply });
            waiting.len() == 1
        };
        if is_first {
            tokio::spawn(self.clone().serve_waiting());
        }
        answer.await.unwrap_or_else(|_| Err(Unreachable::because("the process is stopping")))
    }

    async fn serve_waiting(self: Arc<Self>) {
        let mut session = self.session.lock().await;
        let mut batch = std::mem::take(&mut *self.waiting.lock());
        // Nobody would use what these requests spend.
        batch.retain(|waiting| !(waiting.reply.is_closed() && matches!(waiting.request, Request::Spend { .. })));
        let requests: Vec<_> = batch.iter().map(|waiting| &waiting.request).collect();
        let answers = self.commit(&mut session, &requests).await;
        for (index, waiting) in batch.into_iter().enumerate() {
            let _ = waiting.reply.send(answers.as_ref().map(|answers| answers[index]).map_err(Clone::clone));
        }
        session.sequence.prune().await;
    }

    /// Applies the requests to the newest ledger and stores the result, again if another instance got in first.
    async fn commit(&self, session: &mut Session, requests: &[&Request]) -> Result<Vec<Spent>, Unreachable> {
        let began = Instant::now();
        let mut delays = BACKOFF.with_jitter_seed(fastrand::u64(..)).build();
        let error = loop {
            self.refresh(&mut session.sequence).await?;
            let mut own = session.own.clone();
            let (answers, changed) = decide(&session.sequence, requests, &mut own);
            let Some(ledger) = changed else { return Ok(answers) };
            match within(WRITE_TIME, session.sequence.append(ledger)).await {
                Ok(true) => {
                    session.own = own;
                    self.known.send_modify(|known| known.ledger = session.sequence.head().ledger.clone());
                    self.log.worked(Activity::WritingBrakes);
                    return Ok(answers);
                }
                Ok(false) if began.elapsed() < CONTENTION_TIME => sleep(delays.next().unwrap_or_default()).await,
                Ok(false) => break Unreachable::because("other instances kept changing it first"),
                Err(error) => break error,
            }
        };
        self.log.failed(Activity::WritingBrakes, &error);
        Err(error)
    }

    /// Waits for requests whose callers have gone, such as refunds.
    pub async fn flush(&self) {
        let idle = async {
            while !self.waiting.lock().is_empty() {
                sleep(Duration::from_millis(5)).await;
            }
            drop(self.session.lock().await);
        };
        let _ = timeout(FLUSH_TIME, idle).await;
    }
}

/// The answers, and the ledger that must be stored before they hold, if it differs.
fn decide(sequence: &Sequence, requests: &[&Request], own: &mut OwnSpending) -> (Vec<Spent>, Option<Ledger>) {
    let (head, now) = (sequence.head(), clock::now());
    let mut before = Ledger::clone(&head.ledger);
    before.expire(now);
    let mut after = before.clone();
    let answer = |request: &&Request| match request {
        // What a damaged object had counted is unknown, so not even an approval can be spent.
        Request::Spend { .. } | Request::Refund { .. } if head.damage.is_some() => Spent::default(),
        _ => after.apply(request, own, now),
    };
    let answers = requests.iter().map(answer).collect();
    (answers, (after != before).then_some(after))
}
