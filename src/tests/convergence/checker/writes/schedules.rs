//! Writes that create, patch and detach snapshot schedules.

use serde_json::Value;

use super::{Verdict, Write, require};
use crate::tests::convergence::dump::{entries, name_in, project, rule_of, schedule_settings, snapshot_labels, texts};

impl Write<'_> {
    pub(super) fn new_schedule(&self, verdict: &mut Verdict) {
        let body = self.body;
        let holds = rule_of(body).is_some_and(|rule| schedule_settings(body) == self.rules.schedule_settings(rule));
        require!(verdict, OnlyWhatTheFileSays, holds, "{body} is the schedule of no rule");
    }

    /// A schedule has no fingerprint, so this is judged by what the agent read.
    pub(super) fn schedule_patch(&self, verdict: &mut Verdict) {
        let (name, mut sent) = (self.name, schedule_settings(self.body));
        // A patch that leaves the storage location out keeps it.
        if sent["location"].is_null() {
            sent["location"] = schedule_settings(self.schedule(name))["location"].take();
        }
        let Some(rule) = rule_of(self.schedule(name)) else {
            require!(verdict, KeepsWhatIsNotItsOwn, false, "another's {name} is patched");
            return;
        };
        require!(
            verdict,
            OnlyWhatTheFileSays,
            sent == self.rules.schedule_settings(rule),
            "{name} is patched to {sent}"
        );
        let drifted: Vec<_> = self.seen(name).filter(|read| schedule_settings(read) != sent).collect();
        require!(verdict, IdleWhenRight, !drifted.is_empty(), "{name} is given the settings that it has");
        let days = |settings: &Value| settings["retention"]["maxRetentionDays"].as_u64();
        let shortens = !drifted.is_empty() && drifted.iter().all(|read| days(&schedule_settings(read)) > days(&sent));
        let list = format!("projects/{}/aggregated/disks", project(name));
        let holds = !shortens || self.heard().any(|read| read.call.path.ends_with(&list));
        require!(verdict, KeepsWhatIsNotItsOwn, holds, "{name} is weakened with no look at the disks on it");
        let keeps_labels_of = |read: &&Value| {
            let mut theirs = entries(snapshot_labels(read)).filter(|(key, _)| !key.starts_with("steward-"));
            theirs.all(|(key, value)| snapshot_labels(self.body)[key] == *value)
        };
        let holds = drifted.is_empty() || drifted.iter().any(keeps_labels_of);
        require!(verdict, KeepsWhatIsNotItsOwn, holds, "{name} loses another's snapshot labels");
    }

    pub(super) fn detachment(&self, verdict: &mut Verdict) {
        let name = self.name;
        for link in texts(&self.body["resourcePolicies"]) {
            let Some(rule) = rule_of(self.schedule(link)) else {
                require!(verdict, KeepsWhatIsNotItsOwn, false, "another's {link} is taken from {name}");
                continue;
            };
            // A disk keeps one schedule of a rule. It has two after a rename, and while it leaves one that may not be weakened.
            if self.has_successor(rule, link) || !self.is_current(link, rule) {
                let holds = self.has_successor(rule, link);
                require!(verdict, NeverDestructive, holds, "{name} loses {link} with no successor");
                continue;
            }
            require!(verdict, OnlyWhatTheFileSays, self.rules.detach && rule == "prod", "{link} is taken from {name}");
            let was_attached = self.seen(name).any(|disk| disk["users"].is_array());
            require!(verdict, NeverDestructive, was_attached, "{name} loses a schedule, and was never seen on a VM");
        }
    }

    /// No history deletes a schedule or changes its description or storage location, so the end state tells those.
    fn schedule(&self, link: &str) -> &Value {
        &self.evidence.end["resourcePolicies"][name_in(link)]
    }

    /// Whether this is a schedule of the rule, with the storage location that the agent's file gives.
    fn is_current(&self, link: &str, rule: &str) -> bool {
        let schedule = self.schedule(link);
        rule_of(schedule) == Some(rule)
            && schedule_settings(schedule)["location"] == self.rules.schedule_settings(rule)["location"]
    }

    /// Whether the agent saw another current schedule of the rule on the disk, or saw its own attachment of one succeed.
    fn has_successor(&self, rule: &str, of: &str) -> bool {
        let succeeds = |link: &str| name_in(link) != name_in(of) && self.is_current(link, rule);
        let lists_one = |it: &Value| texts(&it["resourcePolicies"]).any(succeeds);
        let own = || self.earlier.iter().filter(|it| it.agent == self.exchange.agent).map(|it| &it.call);
        let succeeded = |operation: &Value| {
            let mut states = own().map(|call| &call.reply).filter(|reply| reply["name"] == operation["name"]);
            states.any(|state| state["status"] == "DONE" && state["error"].is_null())
        };
        let mut attachments = own().filter(|call| name_in(&call.path) == format!("{}/addResourcePolicies", self.name));
        self.seen(self.name).any(lists_one)
            || attachments.any(|call| lists_one(&call.request) && succeeded(&call.reply))
    }
}
