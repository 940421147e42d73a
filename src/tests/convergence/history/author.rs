//! Draws a random world and chooses each next step. Names and values are few, so that changes meet.

use fastrand::Rng;
use serde_json::Value;

use super::{Act, Cue};
use crate::tests::convergence::dump::resources;

pub struct Author {
    pub rng: Rng,
    pub swept: bool,
    /// Whether the key may get a new primary version.
    pub rotates: bool,
    /// Whether an exemption may begin or end.
    pub exempts: bool,
    serial: u32,
    /// The VM of the last step, which the next is likely to take again.
    pub last: String,
}

impl Author {
    pub fn new(mut rng: Rng, swept: bool) -> Self {
        // An agent may know a key's former primary for a minute, and so pass over a disk whose exemption ends.
        let rotates = swept || rng.bool();
        Self { rng, swept, rotates, exempts: swept || !rotates, serial: 0, last: String::new() }
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())].clone()
    }

    pub fn sometimes(&mut self, percent: u8, text: &str) -> String {
        if self.rng.u8(..100) < percent { text.to_owned() } else { String::new() }
    }

    pub fn unique(&mut self) -> u32 {
        self.serial += 1;
        self.serial
    }

    pub fn cue_for(&mut self, act: &Act) -> Cue {
        match act {
            // The agents need time to make the schedule first.
            Act::PatchOwnedSchedules { .. } => Cue::AfterMs(self.rng.u64(..5000)),
            _ => Cue::random(&mut self.rng),
        }
    }

    /// Only a sweep finds what exists from the start, so without one the world holds nothing to put right.
    pub fn world(&mut self) -> String {
        let (vms, key) = match self.swept {
            true => (format!("{{name: a, {}}}", self.machine("")), self.pick(&["", "rotation_days: 365,"])),
            false => (String::new(), "rotation_days: 30, granted: [shop],"),
        };
        let squatter = self.sometimes(30, "{name: c.shop, data: [192.0.2.7]},");
        let rival = self.sometimes(
            30,
            r#"{name: d.shop, data: [192.0.2.8]}, {name: d.shop, type: TXT, data: ['"steward=1" "id=rival" "rule=internal" "vm=projects/shop/zones/us-central1-a/instances/d" "instance=1" "types=A"']},"#,
        );
        let of_project = self.pick(&["", "team: hq", "team: hq", "team: '', squad: hq, cost-centre: hq"]);
        let pointer = self.sometimes(30, "{name: 3.0.128, type: PTR, data: [printer.corp.example.]}");
        let (operation_ms, page_size) = (self.pick(&[0, 10, 200]), self.pick(&[3, 500, 500]));
        // Only an operation that takes time can show the difference.
        let slow_set_labels = operation_ms == 200;
        format!(
            "settings: {{operation_ms: {operation_ms}, page_size: {page_size}, slow_set_labels: {slow_set_labels}}}
projects:
  - {{id: shop, labels: {{{of_project}}}, clusters: [{{name: main, labels: {{team: hq-gke}}}}],
     schedules: [{{name: theirs}}], vms: [{vms}]}}
  - {{id: lab}}
  - {{id: sandbox-1}}
  - id: hub
    dns_zones:
      - {{name: corp, dns_name: corp.example., records: [{squatter} {rival} {{name: printer, data: [192.0.2.9]}}]}}
      - {{name: ten, dns_name: 10.in-addr.arpa., records: [{pointer}]}}
    keys:
      - {{name: disks, versions: 2, {key} bindings: [{{members: ['user:temp@example.com'], condition: 'true'}}]}}
      - {{name: other, versions: 2}}
"
        )
    }

    /// Two VMs want one name only where a sweep will hand it on.
    pub fn label(&mut self) -> String {
        match self.rng.u8(..12) {
            0..3 => format!("team: {}", self.pick(&["red", "blue", "green", "red", "blue", "''"])),
            3..6 => format!("env: {}", self.pick(&["prod", "dev"])),
            6 => format!("cost-centre: c{}", self.rng.u8(..2)),
            7 => "backup: weekly".into(),
            8 => format!("squad: {}", self.pick(&["red", "yellow"])),
            9 if self.swept => format!("nick: {}", self.pick(&["ace", "ace", "bee"])),
            9 => format!("nick: n{}", self.unique()),
            _ if self.swept => format!("host: {}", self.pick(&["www", "www", "db"])),
            _ => format!("host: h{}", self.unique()),
        }
    }

    pub fn labels(&mut self, also: &str) -> String {
        let mut labels: Vec<_> = (0..4).map(|_| self.label()).collect();
        labels.sort();
        labels.dedup_by(|one, other| one.split(':').next() == other.split(':').next());
        format!("labels: {{{}, {also}}}", labels.join(", "))
    }

    pub fn encryption(&mut self) -> &'static str {
        self.pick(&["", "", "key: disks", "key: disks, key_version: 1", "key: other, key_version: 1"])
    }

    pub fn opening(&mut self, cloud: &Value) -> Vec<Act> {
        vec![Act::Step(self.create_vm(cloud))]
    }

    /// A few acts that belong together.
    pub fn acts(&mut self, cloud: &Value) -> Vec<Act> {
        let vms: Vec<_> = resources(cloud, "instances").collect();
        let again = vms.iter().find(|(name, _)| **name == self.last).filter(|_| self.rng.u8(..3) > 0);
        let Some(&(name, vm)) = again.or_else(|| self.rng.choice(&vms)) else { return self.opening(cloud) };
        self.last = name.clone();
        let steps = match self.rng.u8(..152) {
            0..10 => vec![self.create_vm(cloud)],
            10..32 => self.relabel(name, vm),
            32..55 => self.life(cloud, name, vm),
            55..68 => self.edit_disk(vm),
            68..81 => self.shuffle_disks(cloud, name),
            81..88 => self.group(cloud, name),
            88..95 => self.key(),
            95..100 => return vec![self.record(name)],
            100..108 => return self.patch_schedule(name),
            108..112 => return self.rotate_key(),
            112..120 => return self.migrate_key(cloud),
            120..130 => self.hand_made_records(),
            130..134 => vec![self.kubernetes_volume()],
            134..140 => self.relabel_project(),
            140..146 => self.edit_copied_label(vm),
            _ => self.shuffle_disks(cloud, name),
        };
        steps.into_iter().map(Act::Step).collect()
    }
}
