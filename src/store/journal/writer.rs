//! Stores this process's intents. Those that come together share an object, and nobody waits for another's upload.

use std::{mem::take, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    sync::oneshot,
    time::{sleep, timeout},
};
use tokio_util::task::TaskTracker;
use uuid::Uuid;

use super::object::{Confirmation, Name, NumberedIntent, Object};
use crate::{
    model::Intent,
    store::backend::{
        Unreachable, clock,
        documents::Documents,
        outage::{Activity, OutageLog, within},
    },
};

/// While an upload is under way the process is busy, and intents wait this long for others to join them.
const GATHER_TIME: Duration = Duration::from_millis(20);
/// Confirmations go with the next intents, or alone after this long.
const CONFIRM_TIME: Duration = Duration::from_secs(10);
const UPLOAD_TIME: Duration = Duration::from_secs(10);
const FLUSH_TIME: Duration = Duration::from_secs(3);

pub struct Writer {
    id: Uuid,
    documents: Documents,
    log: Arc<OutageLog>,
    pending: Mutex<Pending>,
    /// Uploads are spawned, so that a caller that gives up does not interrupt one that it shares.
    uploads: TaskTracker,
}

#[derive(Default)]
struct Pending {
    intents: Vec<NumberedIntent>,
    waiting: Vec<oneshot::Sender<Result<(), Unreachable>>>,
    confirmed: Vec<Confirmation>,
    /// The objects that no later one names yet.
    stored: Vec<String>,
    next_number: u64,
    next_serial: u64,
}

impl Writer {
    pub fn new(id: Uuid, documents: Documents, log: Arc<OutageLog>) -> Self {
        Self { id, documents, log, pending: Mutex::default(), uploads: TaskTracker::new() }
    }

    pub async fn record(self: &Arc<Self>, policy_sha256: &str, intents: Vec<Intent>) -> Result<u64, Unreachable> {
        let (reply, answer) = oneshot::channel();
        let (first_number, is_first_caller) = {
            let mut pending = self.pending.lock();
            let first_number = pending.next_number;
            pending.next_number += intents.len() as u64;
            let numbered = |(intent, number)| NumberedIntent { number, policy_sha256: policy_sha256.into(), intent };
            pending.intents.extend(intents.into_iter().zip(first_number..).map(numbered));
            pending.waiting.push(reply);
            (first_number, pending.waiting.len() == 1)
        };
        if is_first_caller {
            let (writer, is_busy) = (self.clone(), !self.uploads.is_empty());
            self.uploads.spawn(async move {
                if is_busy {
                    sleep(GATHER_TIME).await;
                }
                writer.upload().await;
            });
        }
        answer.await.unwrap_or_else(|_| Err(Unreachable::because("the process is stopping"))).map(|()| first_number)
    }

    /// A repeated write may be a fight, which the other instances should learn of at once.
    pub fn confirm(self: &Arc<Self>, confirmation: Confirmation, is_repeat: bool) {
        let mut pending = self.pending.lock();
        pending.confirmed.push(confirmation);
        if is_repeat {
            self.uploads.spawn(self.clone().upload());
        } else if pending.confirmed.len() == 1 {
            let (writer, serial) = (Arc::downgrade(self), pending.next_serial);
            tokio::spawn(async move {
                sleep(CONFIRM_TIME).await;
                if let Some(writer) = writer.upgrade().filter(|writer| writer.pending.lock().next_serial == serial) {
                    writer.uploads.spawn(writer.clone().upload());
                }
            });
        }
    }

    pub async fn flush(self: &Arc<Self>) {
        self.uploads.spawn(self.clone().upload());
        self.uploads.close();
        _ = timeout(FLUSH_TIME, self.uploads.wait()).await;
    }

    /// Confirmations that fail are not sent again: one that is missing is harmless, and a second would count twice.
    async fn upload(self: Arc<Self>) {
        let (name, object, waiting) = {
            let mut pending = self.pending.lock();
            if pending.waiting.is_empty() && pending.confirmed.is_empty() {
                return;
            }
            let name = Name { time: clock::now(), writer: self.id, serial: pending.next_serial };
            pending.next_serial += 1;
            let Pending { intents, confirmed, stored, waiting, .. } = &mut *pending;
            let object = Object { intents: take(intents), confirmed: take(confirmed), follows: take(stored) };
            (name.to_string(), object, take(waiting))
        };
        let result = within(UPLOAD_TIME, self.documents.create(&name, &object)).await;
        match &result {
            Ok(()) => self.log.worked(Activity::WritingJournal),
            Err(error) => self.log.failed(Activity::WritingJournal, error),
        }
        self.pending.lock().stored.extend(if result.is_ok() { vec![name] } else { object.follows });
        waiting.into_iter().for_each(|reply| _ = reply.send(result.clone()));
    }
}
