//! Puts labels back, key by key, each with the mark that it had.

use std::collections::BTreeMap;

use super::{
    present::Reaction,
    reach::{Restoration, may_write, restoration},
};
use crate::{
    model::{
        Action, Change, LabelValue, Labelled, MAX_LABELS, Plan, PolicyName, Reason, Reversals, Seen, Trail,
        WritableRef, set_label,
    },
    policy::{Context, Discovered, labels::POLICY, recorder::Recorder},
};

/// The keys of one resource that still have what Steward wrote.
struct Standing<'a> {
    deployment: &'a str,
    resource: Labelled<'a>,
    keys: BTreeMap<&'a str, Restoration<LabelValue>>,
}

pub fn plan(cx: &Context<'_>, reversals: &Reversals, discovered: &Discovered, plan: &mut Plan) {
    let disks = discovered.disks.keys().cloned().map(WritableRef::Disk);
    let mut all = Vec::new();
    for on in disks.chain(discovered.dependents.iter().cloned().map(WritableRef::Dependent)) {
        let Some(trails) = reversals.labels.get(&on) else { continue };
        Recorder::about(plan, PolicyName::Labels, on.target(), |recorder| {
            all.extend(Standing::of(cx, &on, trails, recorder)?);
            Ok(())
        });
    }
    let undone: Vec<_> = all.iter().map(Standing::action).collect();
    let Ok(reaction) = Reaction::of(cx, &POLICY, discovered, &undone) else { return };
    for mut standing in all {
        let target = standing.resource.name.target();
        let mut recorder = Recorder::new(plan, PolicyName::Labels, target.clone());
        let Some(changes) = reaction.to(target, &mut recorder) else { continue };
        changes.iter().for_each(|change| standing.give_way_to(change, &mut recorder));
        standing.leave_what_does_not_fit(&mut recorder);
        if !standing.keys.is_empty() {
            let rules = standing.keys.values().flat_map(|key| &key.rules);
            plan.add(Change::new(PolicyName::Labels, rules, standing.action()));
        }
    }
}

impl<'a> Standing<'a> {
    fn of(
        cx: &Context<'a>,
        on: &WritableRef,
        trails: &'a BTreeMap<String, Trail<LabelValue>>,
        recorder: &mut Recorder<'_>,
    ) -> Seen<Option<Self>> {
        let (deployment, resource, id) = (cx.config.id.as_str(), on.labelled(cx.view)?, on.id(cx.view)?);
        let swap =
            |from: &LabelValue, to: &LabelValue, state: &LabelValue| (from.value == state.value).then(|| to.clone());
        let mut keys = BTreeMap::new();
        for (key, trail) in trails {
            let verdict = trail.judge(Some(&id), &LabelValue::of(resource.labels, deployment, key), swap);
            keys.extend(restoration(verdict, key, recorder).map(|it| (key.as_str(), it)));
        }
        Ok((!keys.is_empty() && may_write(cx, on, recorder)?).then_some(Self { deployment, resource, keys }))
    }

    /// Gives up the keys to which a change of the present file would give their present values again.
    fn give_way_to(&mut self, change: &Change, recorder: &mut Recorder<'_>) {
        let Action::SetLabels { before, after, .. } = &change.action else { return };
        let is_written_again = |key: &str| {
            let [before, after] = [before, after].map(|labels| LabelValue::of(labels, self.deployment, key));
            before != after && after.value.as_ref() == self.resource.labels.get(key)
        };
        for (key, _) in self.keys.extract_if(.., |key, _| is_written_again(key)) {
            let rule = change.rule_of_key.get(key).map(String::as_str);
            recorder.skip(rule, Reason::Conflict, format!("the present file would write {key} again"));
        }
    }

    /// Others may have filled the room that a pruned label left.
    fn leave_what_does_not_fit(&mut self, recorder: &mut Recorder<'_>) {
        while matches!(self.action(), Action::SetLabels { after, .. } if after.len() > MAX_LABELS) {
            let Some(&key) = self.keys.keys().rfind(|key| !self.resource.labels.contains_key(**key)) else { return };
            self.keys.remove(key);
            recorder.skip(None, Reason::Conflict, format!("there is no room for {key} among its {MAX_LABELS} labels"));
        }
    }

    fn action(&self) -> Action {
        let Labelled { name, labels, fingerprint } = &self.resource;
        let mut after = (*labels).clone();
        for (key, Restoration { was, .. }) in &self.keys {
            set_label(&mut after, self.deployment, key, was.value.as_deref(), was.origin.as_ref());
        }
        Action::SetLabels { on: name.clone(), fingerprint: (*fingerprint).into(), before: (*labels).clone(), after }
    }
}
