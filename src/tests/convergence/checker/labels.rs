//! Converges: the labels of a disk that the rule reaches, and of its snapshots.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{
    Verdict,
    authorship::{Authorship, OwnValues, is_fill},
    require,
};
use crate::tests::convergence::{
    dump::{
        attachment, entries, has_value, is_boot, is_part_of_vm, is_terraforms, name_in, only_reads, project, resources,
        text, texts,
    },
    evidence::Evidence,
};

struct Disk<'a> {
    evidence: &'a Evidence,
    name: &'a str,
    json: &'a Value,
    own: OwnValues,
    /// The VMs that give it labels, each with the attachment.
    vms: Vec<(&'a Value, &'a Value)>,
}

pub(super) fn check(evidence: &Evidence, authorship: &Authorship, name: &str, verdict: &mut Verdict) {
    let Evidence { rules, end, .. } = evidence;
    let json = &end["disks"][name];
    let users = texts(&json["users"]).map(|link| &end["instances"][name_in(link)]);
    let vms: Vec<_> = users.filter_map(|vm| Some((vm, attachment(vm, name)?))).collect();
    if !rules.all_disks && (vms.is_empty() || !is_boot(json)) {
        return;
    }
    if rules.label_snapshots && !vms.is_empty() {
        snapshots(evidence, authorship, json, verdict);
    }
    let mut disk = Disk { evidence, name, json, own: authorship.own_values(name, &json["labels"]), vms };
    let Some(readers_count) = disk.takes_labels_from_readers() else { return };
    disk.vms.retain(|(_, attachment)| readers_count || !only_reads(attachment));
    if rules.fills || !disk.vms.is_empty() {
        disk.check(verdict);
    }
}

fn snapshots(evidence: &Evidence, authorship: &Authorship, disk: &Value, verdict: &mut Verdict) {
    let Evidence { rules, end, .. } = evidence;
    for (name, snapshot) in resources(end, "snapshots").filter(|(_, it)| it["sourceDiskId"] == disk["id"]) {
        let own = authorship.own_values(name, &snapshot["labels"]);
        let keeps_others = rules.keep_conflicts || !rules.overwrites_anywhere;
        for (key, value) in entries(&disk["labels"]).filter(|(key, value)| rules.copies(key) && has_value(value)) {
            let has = &snapshot["labels"][key];
            let holds = has == value || keeps_others && has_value(has) && !own.contains_key(key);
            require!(verdict, Converges, holds, "{name} has {key}={has}, and its disk {value}");
        }
    }
}

impl Disk<'_> {
    /// Unknown if one of its values can have come from a reader or from another VM, or was read under another file.
    fn takes_labels_from_readers(&self) -> Option<bool> {
        let Evidence { rules, first_rules, .. } = self.evidence;
        let readers = self.vms.iter().filter(|(_, attachment)| only_reads(attachment));
        let readers: BTreeSet<_> = readers.map(|(vm, _)| text(&vm["id"]).to_owned()).collect();
        let givers = || self.own.values().map(|written| &written.givers).filter(|it| !it.is_disjoint(&readers));
        if givers().next().is_none() {
            return Some(!entries(&self.json["labels"]).any(|(key, value)| rules.copies(key) && has_value(value)));
        }
        (rules == first_rules && givers().any(|givers| givers.is_subset(&readers))).then_some(true)
    }

    /// What the disk's cluster and its project have to offer, in that order.
    fn fallbacks(&self) -> Vec<Value> {
        let Evidence { rules, end, .. } = self.evidence;
        let of_cluster = self.json["labels"]["goog-k8s-cluster-name"].is_string().then(|| json!({"team": "hq-gke"}));
        let of_project = rules.offered_by(&end["projects"][project(self.name)]["labels"]);
        of_cluster.into_iter().chain([of_project]).filter(|_| rules.fills).collect()
    }

    fn check(&self, verdict: &mut Verdict) {
        let (name, labels, rules) = (self.name, &self.json["labels"], &self.evidence.rules);
        let offers: Vec<_> = self.vms.iter().map(|(vm, _)| rules.offered_by(&vm["labels"])).collect();
        let fallbacks = self.fallbacks();
        let keys = offers.iter().chain(&fallbacks).chain([labels]).flat_map(entries).map(|(key, _)| key);
        for key in keys.filter(|key| rules.copies(key)).collect::<BTreeSet<_>>() {
            // VMs that disagree on a key leave it open.
            if offers.iter().any(|offer| offer[key] != offers[0][key]) {
                continue;
            }
            let (has, is_own) = (&labels[key], self.own.contains_key(key));
            let is_declared = !is_own && has.is_string() && is_terraforms(self.json);
            let is_somebodys = !is_own && has_value(has);
            let keeps_last_vms_value = is_own && self.vms.is_empty() && !is_fill(has);
            if is_declared || keeps_last_vms_value {
                continue;
            }
            if let Some(value) = offers.first().and_then(|offer| offer.get(key)) {
                let holds = has == value || is_somebodys && !self.vms_overwrite();
                require!(verdict, Converges, holds, "{name} has {key}={has}, and its VM {value}");
            } else if let Some(value) = fallbacks.iter().find_map(|offer| offer.get(key)) {
                require!(
                    verdict,
                    Converges,
                    has == value || is_somebodys,
                    "{name} has {key}={has}, not the fill {value}"
                );
            } else {
                let is_pruned =
                    is_own && rules.prune || !self.vms.is_empty() && is_boot(self.json) && rules.prunes(key);
                require!(verdict, Converges, !is_pruned, "{name} still has {key}, which no source has");
            }
        }
    }

    /// Whether its VMs' value takes the place of somebody else's.
    fn vms_overwrite(&self) -> bool {
        let rules = &self.evidence.rules;
        let overwrites = |on: &Value| !only_reads(on) && (rules.overwrites_anywhere || is_part_of_vm(on));
        !rules.keep_conflicts && self.vms.iter().all(|(_, attachment)| overwrites(attachment))
    }
}
