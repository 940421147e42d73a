//! Reads a period of the journal for `undo`, and says where it is not whole.

use std::{collections::HashSet, ops::RangeInclusive};

use futures::{StreamExt, stream};
use jiff::{SignedDuration, Timestamp};

use super::{
    before_journal,
    object::{FOLDER, KEPT_DAYS, Name, NumberedIntent, Object, names_in},
};
use crate::{
    model::{Choice, History},
    store::backend::{
        Found, Unreachable, clock,
        documents::Documents,
        objects::{CALLS_AT_ONCE, Objects},
    },
};

/// By this long after an intent, its delivery is over and has stored its confirmation.
const CONFIRMED_WITHIN: SignedDuration = SignedDuration::from_mins(15);
/// Writes to single values, such as one label key. They take about 500 bytes each.
const MAX_SIZE: usize = 1_000_000;

pub async fn read(
    documents: &Documents,
    objects: &Objects,
    period: RangeInclusive<Timestamp>,
    choice: Choice,
) -> Result<History, Unreachable> {
    let (mut history, now) = (History::new(choice), clock::now());
    let oldest_kept = now - SignedDuration::from_hours(24 * KEPT_DAYS);
    if *period.start() < oldest_kept {
        history.gaps.push(format!("the journal is kept for {KEPT_DAYS} days, and the period begins before that"));
    }
    // Names have no finer time than this.
    let start = oldest_kept.max(*period.start());
    let period = Timestamp::from_microsecond(start.as_microsecond()).unwrap_or(start)..=now.min(*period.end());
    if let Some(time) = before_journal::last_write(objects, *period.start()).await? {
        history.gaps.push(format!("a release that keeps no journal wrote until {time}"));
    }
    let names = names_in(documents, *period.start()..=*period.end() + CONFIRMED_WITHIN).await?;
    if names.is_empty() && documents.is_empty(FOLDER).await? {
        history.gaps.push("the store has no journal; see that `state` and `id` are the deployment's".into());
    }

    let read = async |name: Name| (name, documents.read::<Object>(&name.to_string()).await);
    let mut reads = stream::iter(names.clone()).map(read).buffered(CALLS_AT_ONCE).boxed();
    let (mut confirmed, mut missing) = (HashSet::new(), Vec::new());
    while let Some((name, found)) = reads.next().await {
        let object = match found? {
            Found::Sound(object) => object,
            Found::Damaged(_) | Found::Missing if !period.contains(&name.time) => continue,
            Found::Damaged(damage) => {
                history.gaps.push(format!("{name} cannot be read, because {damage}"));
                continue;
            }
            Found::Missing => {
                missing.push(name);
                continue;
            }
        };
        confirmed.extend(object.confirmed.iter().map(|it| (name.writer, it.number)));
        let earlier = object.follows.iter().filter_map(|name| Name::parse(name));
        let is_listed = |name: &Name| names.binary_search_by(|listed| name.cmp(listed)).is_ok();
        missing.extend(earlier.filter(|name| period.contains(&name.time) && !is_listed(name)));
        if period.contains(&name.time) {
            for NumberedIntent { number, policy_sha256, intent } in object.intents.into_iter().rev() {
                history.add_earlier(intent, &policy_sha256, confirmed.remove(&(name.writer, number)));
            }
        }
        if history.size > MAX_SIZE {
            let mut nothing = History::default();
            nothing.gaps.push(format!(
                "the period has over {MAX_SIZE} writes; undo those since {} first, and then the earlier ones",
                name.time
            ));
            return Ok(nothing);
        }
    }
    history.gaps.extend(missing.iter().map(|name| format!("{name} has been deleted")));
    Ok(history)
}
