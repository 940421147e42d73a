//! Writes to the labels of disks and snapshots.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Verdict, Write, require};
use crate::tests::convergence::{
    checker::authorship::{Authorship, Basis, OwnValues, is_fill, mark},
    dump::{entries, has_value, is_boot, is_ignored, is_mark, is_part_of_vm, is_terraforms, only_reads, text},
};

impl Write<'_> {
    pub(super) fn labels(&self, authorship: &Authorship, verdict: &mut Verdict) {
        let (name, new) = (self.name, &self.body["labels"]);
        let Some(basis) = Basis::of(name, self.exchange, self.earlier) else {
            require!(verdict, KeepsWhatIsNotItsOwn, false, "{name} is labelled with a fingerprint that was not read");
            return;
        };
        let (old, own) = (basis.labels(), authorship.own_values(name, basis.labels()));
        let keys: BTreeSet<_> = entries(old).chain(entries(new)).map(|(key, _)| key).collect();
        let changed: Vec<_> = keys.into_iter().filter(|key| !is_mark(key) && old[key] != new[key]).collect();
        require!(verdict, IdleWhenRight, !changed.is_empty(), "{name} is given the labels that it has");
        require!(verdict, KeepsWhatIsNotItsOwn, !is_ignored(basis.reads[0]), "{name} is labelled though exempt");

        let mut own_after: BTreeSet<_> = own.keys().chain(changed.iter().copied()).collect();
        own_after.retain(|key| new[key].is_string());
        let is_marked = authorship.own_values(name, new).keys().eq(own_after.iter().copied())
            && mark(new).is_empty() == own_after.is_empty();
        require!(verdict, Converges, is_marked, "the mark of {name} does not stand for {own_after:?}");

        for key in changed {
            let (was, is) = (&old[key], &new[key]);
            let is_allowed = self.may_replace(key, &basis, &own) && (is.is_null() || self.may_give(key, &basis, &own));
            require!(verdict, KeepsWhatIsNotItsOwn, is_allowed, "{key} of {name} goes from {was} to {is}");
        }
    }

    /// Whether what the resource had for the key may give way.
    fn may_replace(&self, key: &str, basis: &Basis<'_>, own: &OwnValues) -> bool {
        let (rules, read, is_disk) = (self.rules, basis.reads[0], self.name.contains("/disks/"));
        let (was, is) = (&basis.labels()[key], &self.body["labels"][key]);
        if own.contains_key(key) {
            let keeps_last_vms_value = is_disk && basis.vms.is_empty() && !is_fill(was);
            return !keeps_last_vms_value && (is.is_string() || rules.prune);
        }
        let overwrites = !rules.keep_conflicts
            && (rules.overwrites_anywhere || basis.vms.iter().any(|(_, attachment)| is_part_of_vm(attachment)));
        was.is_null()
            || !is_terraforms(read)
                && match is {
                    Value::Null => is_disk && is_boot(read) && rules.prunes(key),
                    _ => !has_value(was) || overwrites && !(is_disk && is_fill(is)),
                }
    }

    /// Whether the new value is one that a source of the resource had.
    fn may_give(&self, key: &str, basis: &Basis<'_>, own: &OwnValues) -> bool {
        let (rules, old, value) = (self.rules, basis.labels(), &self.body["labels"][key]);
        if !rules.copies(key) || !has_value(value) {
            return false;
        }
        if self.name.contains("/snapshots/") {
            return true;
        }
        if is_fill(value) {
            // A volume's team is its cluster's, which comes before the project.
            return rules.fills && (key != "team" || old["goog-k8s-cluster-name"].is_null() || value == "hq-gke");
        }
        let gave_a_value = |vm: &Value| own.values().any(|written| written.givers.contains(text(&vm["id"])));
        let has_its_own = entries(old).any(|(key, value)| rules.copies(key) && has_value(value))
            && !basis.vms.iter().any(|(vm, _)| gave_a_value(vm));
        let mut givers = basis.vms.iter().filter(|(vm, _)| rules.offered_by(&vm["labels"])[key] == *value);
        givers.any(|(_, attachment)| !(only_reads(attachment) && has_its_own))
    }
}
