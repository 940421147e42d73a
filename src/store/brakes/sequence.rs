//! The ledger as a sequence of numbered objects. Each holds all of it, and the highest number is the present.
//!
//! A change is made by creating the next number. The store lets only one instance do that, so changes have one order.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use object_store::{ObjectMeta, path::Path};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::ledger::Ledger;
use crate::store::backend::{
    Unreachable, clock,
    objects::{Damage, FORMAT, Found, Objects, encode, warn_of},
};

const FOLDER: &str = "brakes";
const DIGITS: usize = 12;
/// An object is deleted only once the sequence is this far past it.
const KEPT: u64 = 64;
const PRUNED_AT_ONCE: usize = 16;
const PRUNE_TIME: Duration = Duration::from_secs(1);
const TRIES: usize = 3;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    format: u64,
    /// Random. After a lost reply, it tells the writer whether the object is its own.
    id: String,
    ledger: Ledger,
}

#[derive(Default)]
pub struct Head {
    number: u64,
    /// The object as it was listed. While the listing shows the same, it is not read again.
    listed: Option<ObjectMeta>,
    pub ledger: Arc<Ledger>,
    /// Set if the newest object cannot be read. The ledger is then the last readable one, with its brakes on.
    pub damage: Option<(Path, Damage)>,
}

pub struct Sequence {
    objects: Objects,
    head: Head,
    expired: Vec<Path>,
}

fn path(number: u64) -> Path {
    format!("{FOLDER}/{number:0DIGITS$}.json").into()
}

fn number(location: &Path) -> Option<u64> {
    let digits = location.filename()?.strip_suffix(".json").filter(|digits| digits.len() == DIGITS)?;
    digits.parse().ok().filter(|number| path(*number) == *location)
}

impl Sequence {
    pub fn new(objects: Objects) -> Self {
        Self { objects, head: Head::default(), expired: Vec::new() }
    }

    pub fn head(&self) -> &Head {
        &self.head
    }

    /// The newest first.
    async fn list(&self) -> Result<Vec<(u64, ObjectMeta)>, Unreachable> {
        let listed = self.objects.list(FOLDER).await?.into_iter();
        let mut numbered: Vec<_> = listed.filter_map(|meta| Some((number(&meta.location)?, meta))).collect();
        numbered.sort_by_key(|(number, _)| std::cmp::Reverse(*number));
        Ok(numbered)
    }

    pub async fn refresh(&mut self) -> Result<(), Unreachable> {
        for _ in 0..TRIES {
            let listed = self.list().await?;
            if listed.first().map(|(_, meta)| meta) == self.head.listed.as_ref() && self.head.listed.is_some() {
                return Ok(());
            }
            if let Some(head) = self.read_head(&listed).await? {
                self.head = head;
                return Ok(());
            }
        }
        Err(Unreachable::because("the newest brake object is listed but cannot be found"))
    }

    /// `None` if the newest object has gone since it was listed.
    async fn read_head(&self, listed: &[(u64, ObjectMeta)]) -> Result<Option<Head>, Unreachable> {
        let Some(((number, newest), older)) = listed.split_first() else { return Ok(Some(Head::default())) };
        let (ledger, damage) = match self.objects.read::<Document>(&newest.location).await? {
            Found::Missing => return Ok(None),
            Found::Sound(document) => (document.ledger, None),
            Found::Damaged(damage) => {
                let mut ledger = self.last_readable(older).await?;
                let written = Timestamp::from_second(newest.last_modified.timestamp());
                ledger.set_all_brakes(written.unwrap_or_else(|_| clock::now()));
                warn_of(&newest.location, &damage);
                (ledger, Some((newest.location.clone(), damage)))
            }
        };
        Ok(Some(Head { number: *number, listed: Some(newest.clone()), ledger: Arc::new(ledger), damage }))
    }

    async fn last_readable(&self, listed: &[(u64, ObjectMeta)]) -> Result<Ledger, Unreachable> {
        for (_, meta) in listed {
            match self.objects.read::<Document>(&meta.location).await? {
                Found::Sound(document) => return Ok(document.ledger),
                Found::Damaged(damage) => warn_of(&meta.location, &damage),
                Found::Missing => {}
            }
        }
        Ok(Ledger::default())
    }

    /// Makes `ledger` the successor of the head. After false or an error, nothing may rest on it.
    pub async fn append(&mut self, ledger: Ledger) -> Result<bool, Unreachable> {
        let next = self.head.number + 1;
        if number(&path(next)).is_none() {
            return Err(Unreachable::because(format!("no number follows {}; delete that object", path(next - 1))));
        }
        let document = Document { format: FORMAT, id: Uuid::new_v4().simple().to_string(), ledger };
        if !self.create(&path(next), &document).await? {
            return Ok(false);
        }
        // An instance that slept since it read the head may have taken a number that was used and pruned meanwhile.
        // Then the sequence is at least `KEPT` further on. No clock is trusted with this.
        let listed = self.list().await?;
        let newest = listed.first().map_or(next, |(number, _)| *number);
        if newest >= next + KEPT {
            return Ok(false);
        }
        let own = listed.iter().find(|(number, _)| *number == next).map(|(_, meta)| meta.clone());
        self.head = Head { number: next, listed: own, ledger: Arc::new(document.ledger), damage: None };
        let expired = listed.into_iter().filter(|(number, _)| number + KEPT <= newest);
        self.expired = expired.map(|(_, meta)| meta.location).collect();
        Ok(true)
    }

    /// Whether the object is now this document. A name that is taken may have been taken by an earlier try.
    async fn create(&self, path: &Path, document: &Document) -> Result<bool, Unreachable> {
        let mut result = Ok(false);
        for _ in 0..TRIES {
            result = self.objects.create(path, encode(document)).await;
            if result == Ok(true) {
                break;
            }
            match self.objects.read::<Document>(path).await? {
                Found::Sound(stored) => return Ok(stored.id == document.id),
                Found::Damaged(_) => return Ok(false),
                Found::Missing => {}
            }
        }
        result
    }

    pub async fn prune(&mut self) {
        if self.expired.len() >= PRUNED_AT_ONCE {
            // What is not deleted in time is listed again after the next change.
            let _ = tokio::time::timeout(PRUNE_TIME, self.objects.prune(std::mem::take(&mut self.expired))).await;
        }
    }
}
