//! What one policy file does differently from another.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem::take,
};

use super::{Difference, Entry, Review, Whole};
use crate::{
    cloud::SharedReads,
    config::Config,
    engine::{Engine, Origin, Outcome, Record, Status},
    model::{ActionKind, Finding, FindingCode, Hold},
    policy::{Abandoned, Work, abandoned_since},
};

/// An engine for each file, which between them make each call once.
pub fn share_one_reading<E>(
    [mut new, mut old]: [Config; 2],
    engine: impl Fn(Config) -> Result<Engine, E>,
) -> Result<[Engine; 2], E> {
    // The fields that are asked for are part of a call, and follow a file's selectors.
    new.read_also_for(&old);
    old.read_also_for(&new);
    let reads = SharedReads::default();
    Ok([engine(new)?.sharing(&reads), engine(old)?.sharing(&reads)])
}

/// The DNS records that only the old engine's file looks after.
pub async fn abandoned(new: &Engine, old: &Engine, origin: &Origin) -> Vec<Abandoned> {
    new.inspect(Work::SharedKeys, origin, |cx| abandoned_since(cx, old.config())).await
}

impl Review {
    pub fn against(mut new: Outcome, mut old: Outcome) -> Self {
        if brake_messages(&new) == brake_messages(&old) {
            for findings in [&mut new.findings, &mut old.findings] {
                findings.retain(|finding| finding.code != FindingCode::BrakeOn);
            }
        }
        let mut changes =
            differences(take(&mut new.changes), old.changes, |it| (it.resource.to_string(), it.action), is_same_change);
        drop_swaps_at_the_brake(&mut changes);
        let findings = differences(
            take(&mut new.findings),
            old.findings,
            |it| (it.resource.to_string(), it.policy, it.rule.clone(), it.code),
            PartialEq::eq,
        );
        // What either plan could not see may show as a difference.
        new.failures.append(&mut old.failures);
        new.left.merge(std::mem::take(&mut old.left));
        new.tidy();
        Self {
            changes,
            findings,
            whole: Whole { outcome: new, old_totals: Some(old.totals), abandoned: Vec::new(), risks: Vec::new() },
        }
    }
}

/// What the brakes say, whichever projects they say it of.
fn brake_messages(outcome: &Outcome) -> BTreeSet<&str> {
    let is_brake = |finding: &&Finding| finding.code == FindingCode::BrakeOn;
    outcome.findings.iter().filter(is_brake).map(|finding| finding.message.as_str()).collect()
}

/// Projects are planned at once, so chance decides which changes fit under a limit. One that only the new plan brakes
/// and one that only the old plan brakes cancel out, which leaves what a changed limit or rule does.
fn drop_swaps_at_the_brake(changes: &mut Vec<Entry<Record>>) {
    let is_braked_form_of = |held: &Record, free: &Record| {
        let released = Record { status: Status::Planned, hold: None, why: None, ..held.clone() };
        matches!(held.hold, Some(Hold::BrakeOn | Hold::EarlierChange)) && is_same_change(&released, free)
    };
    let (mut braked, mut released) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
    for (position, Entry { item, was, .. }) in changes.iter().enumerate() {
        let Some(was) = was else { continue };
        let kind = item.cost.map(|cost| cost.kind);
        if is_braked_form_of(item, was) {
            braked.entry(kind).or_default().push(position);
        } else if is_braked_form_of(was, item) {
            released.entry(kind).or_default().push(position);
        }
    }
    let pairs =
        braked.into_iter().flat_map(|(kind, ones)| ones.into_iter().zip(released.remove(&kind).unwrap_or_default()));
    let swapped: BTreeSet<_> = pairs.flat_map(<[usize; 2]>::from).collect();
    let kept = take(changes).into_iter().enumerate().filter(|(position, _)| !swapped.contains(position));
    changes.extend(kept.map(|(_, entry)| entry));
}

/// A key's next rotation is counted from the moment of planning, so it differs between any two plans.
fn is_same_change(new: &Record, old: &Record) -> bool {
    if new.action == ActionKind::SetRotation && new.after["rotation_period"] == old.after["rotation_period"] {
        return *old == Record { after: old.after.clone(), ..new.clone() };
    }
    new == old
}

/// Items on one `subject` that are not the same are paired in order. Those left over are new or gone.
fn differences<T, K: Ord>(
    new: Vec<T>,
    old: Vec<T>,
    subject: impl Fn(&T) -> K,
    is_same: impl Fn(&T, &T) -> bool,
) -> Vec<Entry<T>> {
    struct Sides<T> {
        new: Vec<T>,
        old: Vec<T>,
    }
    let empty = || Sides { new: Vec::new(), old: Vec::new() };
    let mut subjects = BTreeMap::new();
    for item in old {
        subjects.entry(subject(&item)).or_insert_with(empty).old.push(item);
    }
    for item in new {
        let sides = subjects.entry(subject(&item)).or_insert_with(empty);
        match sides.old.iter().position(|old| is_same(&item, old)) {
            Some(position) => _ = sides.old.remove(position),
            None => sides.new.push(item),
        }
    }
    let mut entries = Vec::new();
    for Sides { new, old } in subjects.into_values() {
        let mut old = old.into_iter();
        for item in new {
            let was = old.next();
            let difference = if was.is_some() { Difference::Different } else { Difference::New };
            entries.push(Entry { difference: Some(difference), item, was });
        }
        entries.extend(old.map(|item| Entry { difference: Some(Difference::Gone), item, was: None }));
    }
    entries
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::{BrakeKind, Cost, PolicyName, ResourceName};

    /// A plan that overwrites a label on the disks a, b and c.
    fn plan(braked: &str) -> Outcome {
        let change = |disk: char| Record {
            resource: ResourceName::Other(disk.into()),
            policy: PolicyName::Labels,
            rule: "cost".into(),
            action: ActionKind::SetLabels,
            before: json!({"team": "old"}),
            after: json!({"team": "new"}),
            status: if braked.contains(disk) { Status::Held } else { Status::Planned },
            why: None,
            hold: braked.contains(disk).then_some(Hold::BrakeOn),
            cost: Some(Cost { kind: BrakeKind::Overwrite, units: 1 }),
        };
        let mut outcome = Outcome::default();
        outcome.changes.extend("abc".chars().map(change));
        outcome
    }

    #[test]
    fn how_many_changes_are_braked_is_a_difference_and_which_ones_is_not() {
        assert_eq!(Review::against(plan("a"), plan("c")).changes.len(), 0);
        assert_eq!(Review::against(plan("ab"), plan("c")).changes.len(), 1);
        assert_eq!(Review::against(plan(""), plan("bc")).changes.len(), 2);
    }
}
