//! What the present file would do once some changes were undone. Its own policies say, so the two cannot disagree.

use std::collections::HashMap;

use crate::{
    model::{Action, Change, Plan, Reason, ResourceName, Seen, Skip, Target},
    policy::{Context, Discovered, Policy, guard, recorder::Recorder},
};

#[derive(Default)]
pub struct Reaction {
    /// Of the rules that enforce.
    changes: HashMap<ResourceName, Vec<Change>>,
    /// By resource, where the policy could not tell.
    doubts: HashMap<ResourceName, Skip>,
}

impl Reaction {
    pub fn of(cx: &Context<'_>, policy: &Policy, discovered: &Discovered, undone: &[Action]) -> Seen<Self> {
        let mut reaction = Self::default();
        if undone.is_empty() || cx.config.rules(policy.name).is_empty() {
            return Ok(reaction);
        }
        let plan = cx.view.supposing(undone, cx.now, |view| {
            let mut plan = Plan::default();
            (policy.plan)(&Context { view, ..*cx }, discovered, &mut plan);
            plan
        })?;
        for change in plan.changes.into_iter().filter(|change| guard::is_enforced(cx, change)) {
            reaction.changes.entry(change.action.resource()).or_default().push(change);
        }
        let doubts = plan
            .skips
            .into_iter()
            .filter(|skip| matches!(skip.reason, Reason::Unreadable | Reason::InTransit | Reason::SelectorFailed));
        reaction.doubts.extend(doubts.map(|skip| (skip.resource.clone(), skip)));
        Ok(reaction)
    }

    /// The changes that the file would make to a resource. If that is not known, this says so and gives nothing.
    pub fn to(&self, resource: Target, recorder: &mut Recorder<'_>) -> Option<&[Change]> {
        let name = resource.clone().into();
        let Some(Skip { reason, message, .. }) = self.doubts.get(&name) else {
            return Some(self.changes.get(&name).map_or(&[], Vec::as_slice));
        };
        recorder.skip(None, *reason, format!("cannot tell what the present file would write: {message}"));
        if *reason == Reason::InTransit {
            recorder.plan.later.insert(resource);
        }
        None
    }
}
