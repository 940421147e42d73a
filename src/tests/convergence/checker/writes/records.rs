//! Changes to DNS records.

use serde_json::Value;

use super::{Verdict, Write, require};
use crate::tests::convergence::{
    checker::records::{is_left_over, mark},
    dump::{in_scope, is_ignored, items, leaf},
    history::IGNORED_VM,
    rules::FORWARD_ZONE,
};

impl Write<'_> {
    pub(super) fn records(&self, verdict: &mut Verdict) {
        let (added, deleted) = (items(&self.body["additions"]), items(&self.body["deletions"]));
        let same =
            |one: &Value, other: &Value| ["name", "type", "ttl", "rrdatas"].iter().all(|it| one[it] == other[it]);
        let marked =
            |sets: &[Value], name: &Value| sets.iter().any(|it| it["name"] == *name && mark(it, "vm").is_some());
        for set in deleted {
            // A rename replaces the index twice, and the reply to its first change shows the agent that index.
            let replies = self.earlier.iter().filter(|it| it.agent == self.exchange.agent && !it.call.lost);
            let replies = replies.map(|it| &it.call.reply);
            let mut shown = replies.flat_map(|reply| items(&reply["rrsets"]).iter().chain(items(&reply["additions"])));
            let was_read = shown.any(|read| same(read, set));
            require!(verdict, KeepsWhatIsNotItsOwn, was_read, "{set} is deleted, and was not read");
        }
        for holder in added.iter().filter_map(|set| mark(set, "vm")) {
            let is_allowed = in_scope(holder) && leaf(holder) != IGNORED_VM;
            require!(verdict, OnlyWhatTheFileSays, is_allowed, "{holder} is given a record");
        }
        for set in added {
            require!(verdict, OnlyWhatTheFileSays, !is_left_over(set, self.rules), "no rule asks for {set}");
        }
        if self.exchange.call.status != 200 {
            return;
        }
        let before = items(&self.exchange.before["rrsets"]);
        for set in added.iter().chain(deleted) {
            let name = &set["name"];
            // An adopted record is deleted and put back with the same data in one change.
            let is_adopted = |theirs: &Value| {
                let is_put_back = |new: &Value| ["name", "type", "rrdatas"].iter().all(|it| new[it] == theirs[it]);
                self.rules.adopts && deleted.iter().any(|it| same(it, theirs)) && added.iter().any(is_put_back)
            };
            let is_claimed = marked(added, name) && before.iter().filter(|it| it["name"] == *name).all(is_adopted);
            require!(verdict, KeepsWhatIsNotItsOwn, marked(before, name) || is_claimed, "{name} is not Steward's");
        }
        for owner in deleted {
            let name = &owner["name"];
            require!(verdict, OnlyWhatTheFileSays, !is_left_over(owner, self.rules), "no rule covers {name} any more");
            let is_removed = self.name == FORWARD_ZONE && !marked(added, name);
            require!(
                verdict,
                NeverDestructive,
                !(is_removed && self.must_stay(owner)),
                "{name} goes while its VM lives"
            );
        }
    }

    /// A VM wants the record of its own name for as long as it bears that name.
    fn must_stay(&self, owner: &Value) -> bool {
        let Some(holder) = mark(owner, "vm") else { return false };
        let is_its_own = owner["name"] == format!("{}.shop.corp.example.", leaf(holder));
        let is_holder = |vm: &Value| vm["name"] == leaf(holder) && vm["id"].as_str() == mark(owner, "instance");
        let lives = items(&self.exchange.before["vms"]).iter().any(is_holder);
        let may_be_exempt = self.seen(holder).any(is_ignored);
        is_its_own && lives && !may_be_exempt && !self.evidence.renamed_to.contains(leaf(holder))
    }
}
