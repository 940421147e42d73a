//! Turns wishes into writes, as far as other owners, the rules' settings and Google's limit allow.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    receiver::Receiver,
    wishes::{Wish, Wishes},
};
use crate::{
    config::OnConflict,
    model::{Action, Change, FindingCode, Labels, Owner, PolicyName, Reason, Seen},
    policy::{
        Context,
        owners::Touch,
        recorder::{Objection, Recorder},
    },
};

const MAX_LABELS: usize = 64;

/// The keys that were not written, by rule and cause, so that each cause is one finding.
#[derive(Default)]
struct Refusals<'a>(BTreeMap<(&'a str, FindingCode), (Objection, Vec<&'a str>)>);

impl<'a> Refusals<'a> {
    fn add(&mut self, key: &'a str, wish: &Wish<'a>, objection: Objection) {
        self.0.entry((wish.rule.name.as_str(), objection.code)).or_insert((objection, Vec::new())).1.push(key);
    }

    fn record(self, recorder: &mut Recorder<'_>) {
        for ((rule, _), (objection, keys)) in self.0 {
            let message = format!("{} not written: {}", keys.join(", "), objection.message);
            recorder.finding(Some(rule), Objection { message, ..objection });
        }
    }
}

/// One write for the rules that enforce, and one for those that report. `at_odds` gets the rules that want anything
/// other than what the resource has.
pub fn changes<'a>(
    cx: &Context<'_>,
    receiver: &Receiver<'_>,
    wishes: &Wishes<'a>,
    at_odds: &mut BTreeSet<&'a str>,
    recorder: &mut Recorder<'_>,
) -> Seen<Vec<Change>> {
    let resource = &receiver.labelled;
    let (before, mut edits, mut refusals) = (resource.labels, Vec::new(), Refusals::default());
    for (&key, wish) in wishes {
        let (rule, present) = (wish.rule.name.as_str(), before.get(key).map(String::as_str));
        if present == wish.value || present.is_some() && wish.only_fills {
            continue;
        }
        at_odds.insert(rule);
        let touch = if present.is_some() { Touch::ExistingLabel } else { Touch::NewLabel };
        if let Some(owner) = Owner::of_label(key).filter(|_| present.is_some()) {
            recorder.skip(Some(rule), Reason::OtherOwner, format!("{key} is {}'s label, and stays", owner.name));
        } else if present.is_some() && wish.value.is_some() && wish.rule.on_conflict == OnConflict::Keep {
            let why = format!("it has its own value for {key}, and on_conflict is keep");
            recorder.skip(Some(rule), Reason::Conflict, why);
        } else if let Some(objection) = receiver.objection(cx, wish.rule, touch)? {
            refusals.add(key, wish, objection);
        } else {
            edits.push((key, wish));
        }
    }
    // Removals first, to make room. The sort is stable, so what fits is always the same keys.
    edits.sort_by_key(|(_, wish)| wish.value.is_some());
    let enforces = |wish: &Wish<'_>| {
        cx.config.enforces_in(PolicyName::Labels, wish.rule.name.as_str(), Some(resource.name.project()))
    };
    let mut changes = Vec::new();
    for enforced in [true, false] {
        let (mut after, mut rule_of_key) = (before.clone(), BTreeMap::new());
        for &(key, wish) in edits.iter().filter(|(_, wish)| enforces(wish) == enforced) {
            match edit(&mut after, key, wish.value) {
                Ok(()) => _ = rule_of_key.insert(key.to_owned(), wish.rule.name.to_string()),
                Err(objection) => refusals.add(key, wish, objection),
            }
        }
        if after != *before {
            let (on, fingerprint) = (resource.name.clone(), resource.fingerprint.to_owned());
            let action = Action::SetLabels { on, fingerprint, before: before.clone(), after };
            let change = Change::new(PolicyName::Labels, rule_of_key.values(), action);
            changes.push(Change { rule_of_key, ..change });
        }
    }
    refusals.record(recorder);
    Ok(changes)
}

fn edit(labels: &mut Labels, key: &str, value: Option<&str>) -> Result<(), Objection> {
    match value {
        None => _ = labels.remove(key),
        Some(value) if labels.contains_key(key) || labels.len() < MAX_LABELS => {
            _ = labels.insert(key.into(), value.into())
        }
        Some(_) => {
            let message = format!("it has the {MAX_LABELS} labels that Google allows");
            let remedy = "Remove labels that it does not need.";
            return Err(Objection::new(FindingCode::TooManyLabels, Reason::Unsupported, message, remedy));
        }
    }
    Ok(())
}
