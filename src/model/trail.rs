//! Steward's writes to one value, such as one label of one disk, and the value that was there before them.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// Goes before the rule's name on a change that `undo` makes, so that no later `undo` takes it for a rule's own.
/// No rule's name can hold a colon.
const UNDO_PREFIX: &str = "undo:";

pub fn is_rule_of_undo(rule: &str) -> bool {
    rule.starts_with(UNDO_PREFIX)
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PastWrite<T> {
    /// Of the resource.
    pub id: Option<String>,
    /// Separated by commas.
    pub rules: String,
    pub before: T,
    pub after: T,
    /// Otherwise it was refused, was never sent, or was never answered.
    pub is_confirmed: bool,
}

impl<T> PastWrite<T> {
    /// What a change that reverses it gives as its rules.
    pub fn undo_rules(&self) -> impl Iterator<Item = String> {
        self.rules.split(',').map(|rule| format!("{UNDO_PREFIX}{}", rule.trim_start_matches(UNDO_PREFIX)))
    }
}

/// The newest write comes first.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Trail<T>(Vec<PastWrite<T>>);

/// What a trail says of the state that a value is in.
#[derive(Debug, PartialEq)]
pub enum Verdict<S> {
    /// Steward's write still stands. `rules` are what the change that restores `was` gives as its own.
    Restore {
        was: S,
        rules: BTreeSet<String>,
    },
    AsItWas,
    ChangedSince,
    /// The writes went to an earlier resource of the same name.
    AnotherResource,
}

impl<T> Default for Trail<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Trail<T> {
    pub fn add_earlier(&mut self, write: PastWrite<T>) {
        // Most trails have one write, and there can be a million trails.
        self.0.reserve_exact(self.0.len().max(1));
        self.0.push(write);
    }

    pub fn writes(&self) -> &[PastWrite<T>] {
        &self.0
    }

    pub fn has_writes_of_rules(&self) -> bool {
        self.0.iter().any(|write| !is_rule_of_undo(&write.rules))
    }

    /// Goes back from `now` for as long as each state is what a write left. Where it is not, somebody else had set it,
    /// and theirs is the one to restore. All the writes are reversed in one step, so a second `undo` finds nothing to do.
    ///
    /// `swap(from, to, state)` puts `to` in the place of `from`, if the state shows `from`. With an `id`, only the
    /// writes to that resource count.
    pub fn judge<S: Clone + PartialEq>(
        &self,
        id: Option<&str>,
        now: &S,
        swap: impl Fn(&T, &T, &S) -> Option<S>,
    ) -> Verdict<S> {
        let writes = || self.0.iter().filter(|write| id.is_none() || write.id.as_deref() == id);
        let (mut was, mut rules, mut is_from_undo) = (now.clone(), BTreeSet::new(), false);
        for write in writes() {
            match swap(&write.after, &write.before, &was) {
                Some(_) if is_rule_of_undo(&write.rules) => is_from_undo = true,
                Some(earlier) => {
                    (was, is_from_undo) = (earlier, false);
                    rules.extend(write.undo_rules());
                }
                // An earlier `undo` has taken this write back, or it never took effect.
                None if is_from_undo || !write.is_confirmed => {}
                None => break,
            }
        }
        let began_here = |write: &PastWrite<T>| swap(&write.before, &write.after, now).is_some();
        if was != *now {
            Verdict::Restore { was, rules }
        } else if is_from_undo || !rules.is_empty() || writes().next_back().is_some_and(began_here) {
            Verdict::AsItWas
        } else if writes().next().is_some() {
            Verdict::ChangedSince
        } else {
            Verdict::AnotherResource
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The writes come oldest first, each as its value before and after. `?` marks one that is not confirmed, and `!` one of `undo`.
    fn judged(writes: &str, now: char) -> String {
        let mut trail = Trail::default();
        for write in writes.split(' ').rev() {
            let (before, after) = (write.chars().next().unwrap(), write.chars().nth(1).unwrap());
            let rules = if write.ends_with('!') { "undo:cost" } else { "cost" }.into();
            trail.add_earlier(PastWrite { id: None, rules, before, after, is_confirmed: !write.ends_with('?') });
        }
        match trail.judge(None, &now, |from, to, state| (from == state).then_some(*to)) {
            Verdict::Restore { was, .. } => was.into(),
            other @ (Verdict::AsItWas | Verdict::ChangedSince | Verdict::AnotherResource) => format!("{other:?}"),
        }
    }

    #[test]
    fn a_value_goes_back_to_the_last_that_somebody_else_set() {
        for (writes, now, expected) in [
            ("ab", 'b', "a"),
            ("ab bc", 'c', "a"),
            ("ab xc", 'c', "x"),
            ("ab ba", 'a', "AsItWas"),
            ("ab", 'a', "AsItWas"),
            ("ab", 'x', "ChangedSince"),
            // Somebody has gone back to a value that Steward once wrote.
            ("ab bc", 'b', "ChangedSince"),
            // Whether an unconfirmed write landed shows in the value.
            ("ab bc?", 'b', "a"),
            ("ab bc?", 'c', "a"),
            ("ab? ab", 'b', "a"),
            ("ab?", 'a', "AsItWas"),
            // An earlier undo is never reversed, and one of a shorter period is carried on.
            ("ab bc ca!", 'a', "AsItWas"),
            ("bc ca!", 'a', "AsItWas"),
            ("ab bc cb!", 'b', "a"),
            ("ab ba! ab", 'b', "a"),
            ("ab ba!?", 'b', "a"),
        ] {
            assert_eq!(judged(writes, now), expected, "{writes}, and now {now}");
        }
    }
}
