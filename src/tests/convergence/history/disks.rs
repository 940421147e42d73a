//! Steps that edit, move and snapshot disks.

use serde_json::Value;

use super::{Cue, IGNORE, IGNORED_DISK, IGNORED_VM, TERRAFORM, TERRAFORM_DISK, TERRAFORM_VM, VMS, author::Author};
use crate::tests::convergence::dump::{has_value, items, leaf, name_in, resources, text, texts};

impl Author {
    pub fn edit_disk(&mut self, vm: &Value) -> Vec<String> {
        let disk = self.pick(vm["disks"].as_array().unwrap());
        let disk = disk["source"].as_str().unwrap().split_once("/v1/").unwrap().1;
        let (serial, project) = (self.unique(), disk.split('/').nth(1).unwrap());
        vec![match self.rng.u8(..10) {
            0..4 => format!("label_disk: {{disk: {disk}, labels: {{{}: v{serial}}}}}", self.pick(&["owner", "goog-x"])),
            4 | 5 => format!("label_disk: {{disk: {disk}, labels: {{{}}}}}", self.label()),
            6 => format!("label_disk: {{disk: {disk}, remove: [team, env, owner]}}"),
            7 => format!("attach_schedule: {{disk: {disk}, schedule: theirs}}"),
            // The exemption of a snapshot ends with its disk, and no entry names the snapshot then.
            _ if !self.exempts && leaf(disk).starts_with(IGNORED_VM) => return Vec::new(),
            _ => {
                format!("take_snapshot: {{project: {project}, name: s{serial}, disk: {disk}, labels: {{owner: ops}}}}")
            }
        }]
    }

    /// Somebody replaces or empties a value that is likely to be Steward's, and then the VM's value moves.
    pub fn edit_copied_label(&mut self, vm: &Value) -> Vec<String> {
        let disk = name_in(text(&items(&vm["disks"]).last().unwrap()["source"]));
        let (value, team) = (self.pick(&["mine", "mine", "''"]), self.pick(&["red", "blue"]));
        vec![
            format!("label_disk: {{disk: {disk}, labels: {{team: {value}}}}}"),
            format!("label_vm: {{vm: {}, labels: {{team: {team}}}}}", self.last),
        ]
    }

    /// It stays detached.
    pub fn kubernetes_volume(&mut self) -> String {
        let marks = "goog-gke-volume: '', goog-k8s-cluster-name: main, goog-k8s-cluster-location: us-central1-a";
        let own = self.sometimes(30, "team: own");
        format!("create_disk: {{name: pvc{}-1, labels: {{{marks}, {own}}}}}", self.unique())
    }

    /// An agent may go by a project's former labels for a minute while they give it nothing to write. So amid other
    /// changes, these change only where a sweep follows.
    pub fn relabel_project(&mut self) -> Vec<String> {
        let edit = self.pick(&["labels: {team: hq2}", "labels: {cost-centre: hq2}", "remove: [team, squad]"]);
        Vec::from_iter(self.swept.then(|| format!("label_project: {{project: shop, {edit}}}")))
    }

    /// The project's value changes, and events then reach agents that still have the old one.
    pub fn move_project(&mut self, cloud: &Value) -> Vec<(Cue, String)> {
        if !has_value(&cloud["projects"]["shop"]["labels"]["team"]) {
            return Vec::new();
        }
        let mut steps = vec![
            (Cue::AfterMs(0), "create_disk: {name: idle-data}".into()),
            (Cue::AfterMs(20_000), "label_project: {project: shop, labels: {team: hq3}}".into()),
        ];
        for _ in 0..3 {
            let touch = format!("label_disk: {{disk: idle-data, labels: {{owner: v{}}}}}", self.unique());
            steps.push((Cue::random(&mut self.rng), touch));
        }
        steps
    }

    /// A disk has time to be filled before it gets its VM, and somebody then edits its value.
    pub fn add_disk_late(&mut self, vm: &str) -> Vec<(Cue, String)> {
        let (lull, read_only) = (Cue::AfterMs(8000), self.rng.u8(..4) == 0);
        let mut steps = vec![
            (Cue::AfterMs(0), "create_disk: {name: late-data}".into()),
            (Cue::AfterMs(0), format!("label_vm: {{vm: {vm}, labels: {{team: red}}}}")),
            (lull, format!("attach_disk: {{vm: {vm}, disk: late-data, read_only: {read_only}}}")),
            (lull, "label_disk: {disk: late-data, labels: {team: mine}}".into()),
        ];
        steps.truncate(self.rng.usize(3..=4));
        steps
    }

    /// Disks that outlive their VMs: made, moved, shared, left and deleted.
    pub fn shuffle_disks(&mut self, cloud: &Value, vm: &str) -> Vec<String> {
        let is_member = !VMS.contains(&leaf(vm)) && ![TERRAFORM_VM, IGNORED_VM].contains(&leaf(vm));
        if !vm.starts_with("projects/shop/") || is_member || (leaf(vm) == IGNORED_VM && !self.exempts) {
            return Vec::new();
        }
        let attach_as =
            |disk: &str, read_only| format!("attach_disk: {{vm: {vm}, disk: {disk}, read_only: {read_only}}}");
        let read_only = self.rng.u8(..5) < 2;
        let attach = |disk: &str| attach_as(disk, read_only);
        let loose: Vec<_> = resources(cloud, "disks").filter(|(name, _)| name.ends_with("data")).collect();
        let Some((name, disk)) = self.rng.choice(loose).filter(|_| self.rng.u8(..5) > 0) else {
            let (name, mark) =
                self.pick(&[("data", ""), ("data", ""), (TERRAFORM_DISK, TERRAFORM), (IGNORED_DISK, IGNORE)]);
            let labels = if self.rng.bool() { self.labels(mark) } else { format!("labels: {{{mark}}}") };
            let (regional, key) = (self.rng.bool(), self.encryption());
            return vec![format!("create_disk: {{name: {name}, regional: {regional}, {labels}, {key}}}"), attach(name)];
        };
        let Some(user) = texts(&disk["users"]).next() else { return vec![attach(name)] };
        let detach = format!("detach_disk: {{vm: {}, disk: {name}}}", leaf(user));
        match self.rng.u8(..6) {
            0 | 1 if self.swept => vec![attach_as(name, true)],
            2 if self.swept => vec![detach],
            3 => vec![detach, format!("delete_disk: {name}")],
            _ => vec![detach, attach(name)],
        }
    }
}
