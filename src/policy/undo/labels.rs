//! Puts labels back, key by key.

use std::collections::BTreeMap;

use super::present::Reaction;
use crate::{
    model::{Action, Change, Labelled, Labels, Plan, PolicyName, Reason, Reversal, Reversals, WritableRef},
    policy::{
        Context, Discovered, disks,
        labels::{POLICY, Receiver},
        recorder::Recorder,
    },
};

type Keys = BTreeMap<String, Reversal<Option<String>>>;

/// The keys of one resource that still have what Steward wrote.
struct Restoration {
    on: WritableRef,
    fingerprint: String,
    labels: Labels,
    keys: Keys,
}

pub fn plan(cx: &Context<'_>, reversals: &Reversals, discovered: &Discovered, plan: &mut Plan) {
    let restorations = standing(cx, reversals, discovered, plan);
    if restorations.is_empty() {
        return;
    }
    let undone: Vec<_> = restorations.iter().map(Restoration::action).collect();
    let Ok(reaction) = Reaction::of(cx, &POLICY, discovered, &undone) else { return };
    for mut restoration in restorations {
        let on = restoration.on.clone();
        let mut recorder = Recorder::new(plan, PolicyName::Labels, on.target());
        let Some(changes) = reaction.to(on.target(), &mut recorder) else { continue };
        changes.iter().for_each(|change| restoration.give_way_to(change, &mut recorder));
        if !restoration.keys.is_empty() {
            let rules = restoration.keys.values().flat_map(Reversal::undo_rules);
            plan.add(Change::new(PolicyName::Labels, rules, restoration.action()));
        }
    }
}

fn standing(cx: &Context<'_>, reversals: &Reversals, discovered: &Discovered, plan: &mut Plan) -> Vec<Restoration> {
    let mut restorations = Vec::new();
    let mut consider = |resource: &Labelled<'_>, recorder: &mut Recorder<'_>| {
        let keys = reversals.labels.get(&resource.name);
        restorations.extend(keys.and_then(|keys| Restoration::new(resource, keys, recorder)));
    };
    let labelled = discovered.only_disks(|disk| reversals.labels.contains_key(&WritableRef::Disk(disk.clone())));
    disks::for_each_writable(cx, &labelled, plan, PolicyName::Labels, |disk, recorder| {
        consider(&disk.disk.labelled(), recorder);
        Ok(())
    });
    for name in &discovered.dependents {
        Recorder::about(plan, PolicyName::Labels, name, |recorder| {
            let receiver = Receiver::dependent(cx, name)?;
            receiver.if_in_reach(cx, recorder, |recorder| {
                if recorder.may_write() {
                    consider(&receiver.labelled, recorder);
                }
                Ok(())
            })
        });
    }
    restorations
}

impl Restoration {
    fn new(resource: &Labelled<'_>, logged: &Keys, recorder: &mut Recorder<'_>) -> Option<Self> {
        let mut keys = Keys::new();
        for (key, reversal) in logged {
            let now = resource.labels.get(key);
            if now == reversal.was.as_ref() {
                recorder.skip(None, Reason::Compliant, format!("{key} is as it was before"));
            } else if now == reversal.wrote.as_ref() {
                keys.insert(key.clone(), reversal.clone());
            } else {
                let what = now.map_or_else(|| "removed".into(), |value| format!("set to {value:?}"));
                recorder.skip(None, Reason::Conflict, format!("{key} has been {what} since"));
            }
        }
        let (fingerprint, labels) = (resource.fingerprint.to_owned(), resource.labels.clone());
        (!keys.is_empty()).then_some(Self { on: resource.name.clone(), fingerprint, labels, keys })
    }

    /// Gives up the keys that a change of the present file would write once they were restored.
    fn give_way_to(&mut self, change: &Change, recorder: &mut Recorder<'_>) {
        let Action::SetLabels { before, after, .. } = &change.action else { return };
        for (key, _) in self.keys.extract_if(.., |key, _| before.get(key) != after.get(key)) {
            recorder.skip(Some(&change.rule()), Reason::Conflict, format!("the present file would write {key} again"));
        }
    }

    fn action(&self) -> Action {
        let mut after = self.labels.clone();
        for (key, reversal) in &self.keys {
            match &reversal.was {
                Some(value) => after.insert(key.clone(), value.clone()),
                None => after.remove(key),
            };
        }
        let (on, fingerprint) = (self.on.clone(), self.fingerprint.clone());
        Action::SetLabels { on, fingerprint, before: self.labels.clone(), after }
    }
}
