//! Puts the simulator in the situation of each recorded exchange, and compares the two answers.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{HttpReply, recordings, shape::differences};
use crate::sim::google::{Sim, World};

/// The exchanges that the simulator has no counterpart of: a file, the place in it if not all of it, and why.
const WITHOUT_COUNTERPART: &[(&str, Option<usize>, &str)] = &[
    ("address-insert-and-label", None, "these are ranges for VPC peering, on the beta API"),
    ("backupdr-vault-plan-association", None, "Backup and DR is not simulated"),
    ("error-api-disabled-no-reason-2020", None, "the simulator always gives a reason"),
    ("error-dns-400-immutable", None, "a zone cannot be patched"),
    ("error-gke-400-stale-fingerprint", None, "GKE takes no writes"),
    ("kms-version-destroy-restore-enable", Some(0), "a version cannot be destroyed"),
    ("operation-system-preempted", None, "a preemption leaves an audit entry and no operation"),
    ("tags-key-value-binding", None, "tags are not simulated"),
    ("tags-regional-binding", None, "tags are not simulated"),
];

/// The differences that are meant: a file, the start of the difference, and why. Each must still occur.
const MEANT: &[(&str, &str, &str)] = &[
    ("error-api-disabled-access-not-configured", "adds .error.details", "Compute's refusal has both recorded forms"),
    ("gke-secrets-key-switched-off", "lacks .", "a cluster has only the fields that a world gives it"),
    ("gke-secrets-key-switched-off", "adds .nodePools[0].selfLink", "other recorded pools have a link"),
    ("image-set-labels-done-at-once", "lacks .items[0].", "an image has no operating system"),
    ("image-set-labels-done-at-once", "adds .user", "other recorded operations name their user"),
    ("instance-insert-and-operation", "lacks .warnings", "operations have no warnings"),
    ("operation-with-warning", "lacks .warnings", "operations have no warnings"),
];

const WORLD: &str = "
projects:
  - id: shop
    vms: [{name: web}, {name: doomed}, {name: db, disks: [{}, {name: one, device: one}, {name: two, device: two}]}]
    disks: [{name: zonal}, {name: regional, regional: true}]
    snapshots: [{name: kept, disk: zonal}, {name: old, disk: zonal}, {name: used, disk: zonal}]
    images: [{name: golden, disk: web}]
    addresses: [{name: front}]
    clusters: [{name: main, labels: {team: a}, pools: [{name: default, labels: {team: a}}]}]
    dns_zones: [{name: corp, dns_name: corp.example., public: true, set: {labels: {team: a}}}]
    keys:
      - {name: plain}
      - {name: rotated, set: {destroyScheduledDuration: null}}
      - {name: worn, versions: 2, disabled_versions: [1]}
      - {name: signing, labels: {team: a}, set: {purpose: ASYMMETRIC_SIGN}}
  - {id: idle, disabled_apis: [compute, gke]}
";
const PROJECT: &str = "/compute/v1/projects/shop";
const ZONE: &str = "/compute/v1/projects/shop/zones/us-central1-a";
const DNS: &str = "/dns/v1/projects/shop/managedZones/corp";
const KEYS: &str = "/v1/projects/shop/locations/us-central1/keyRings/main/cryptoKeys";
const CLUSTERS: &str = "/v1/projects/shop/locations/us-central1-a/clusters";

/// A file, and a place in it.
type Exchange = (&'static str, usize);

struct Stage {
    sim: Sim,
    answers: BTreeMap<Exchange, HttpReply>,
}

impl Stage {
    /// The simulator's answer for each exchange that it has a counterpart of.
    async fn play(settings: &str) -> BTreeMap<Exchange, HttpReply> {
        let world = World::from_yaml(&format!("{WORLD}settings: {{{settings}}}")).unwrap();
        let mut stage = Self { sim: Sim::new(world).unwrap(), answers: BTreeMap::new() };
        stage.labels().await;
        stage.operations().await;
        stage.records().await;
        stage.keys().await;
        stage.key_policies().await;
        stage.reads().await;
        stage.answers
    }

    async fn send(&self, method: &str, path: &str, body: Value) -> HttpReply {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let (status, reply) = self.sim.exchange(method, path, body.as_bytes()).await.unwrap();
        HttpReply { status, reply: serde_json::from_slice(&reply).unwrap() }
    }

    /// Sends the counterpart of an exchange, and returns the reply.
    async fn mirror(&mut self, exchange: Exchange, method: &str, path: &str, body: Value) -> Value {
        let answer = self.send(method, path, body).await;
        self.answers.insert(exchange, answer.clone());
        answer.reply
    }

    async fn mirror_get(&mut self, exchange: Exchange, path: &str) -> Value {
        self.mirror(exchange, "GET", path, Value::Null).await
    }

    /// Reads an operation once it has finished.
    async fn mirror_finished(&mut self, exchange: Exchange, operation: &Value) {
        self.sim.settle().await;
        let link = operation["selfLink"].as_str().unwrap_or_else(|| panic!("{exchange:?}: {operation}"));
        self.mirror_get(exchange, link.trim_start_matches("https://www.googleapis.com")).await;
    }

    async fn labels(&mut self) {
        let snapshot = format!("{PROJECT}/global/snapshots/kept");
        let address = format!("{PROJECT}/regions/us-central1/addresses/front");
        for (file, path) in [
            ("address-set-labels-done-at-once", &address),
            ("disk-set-labels-done-at-once", &format!("{ZONE}/disks/zonal")),
            ("regional-disk-set-labels-done-at-once", &format!("{PROJECT}/regions/us-central1/disks/regional")),
            ("snapshot-set-labels-done-at-once", &snapshot),
            ("instance-set-labels-running", &format!("{ZONE}/instances/web")),
        ] {
            let fingerprint = &self.sim.get(path).unwrap()["labelFingerprint"];
            let body = json!({"labels": {"team": "a"}, "labelFingerprint": fingerprint});
            self.mirror((file, 0), "POST", &format!("{path}/setLabels"), body).await;
        }
        self.sim.settle().await;
        self.mirror_get(("snapshot-set-labels-done-at-once", 1), &snapshot).await;
        self.mirror_get(("address-set-labels-done-at-once", 1), &address).await;

        let (file, images) = ("image-set-labels-done-at-once", format!("{PROJECT}/global/images"));
        let listed = self.mirror_get((file, 0), &images).await;
        let body = json!({"labels": {"team": "a"}, "labelFingerprint": listed["items"][0]["labelFingerprint"]});
        self.mirror((file, 1), "POST", &format!("{images}/golden/setLabels"), body).await;
        self.sim.settle().await;
        self.mirror_get((file, 2), &images).await;
    }

    async fn operations(&mut self) {
        let vm = json!({
            "name": "new",
            "machineType": "zones/us-central1-a/machineTypes/e2-medium",
            "disks": [{"boot": true, "initializeParams": {}}],
            "networkInterfaces": [{"network": "global/networks/default"}],
        });
        let insert = self.mirror(("instance-insert-and-operation", 0), "POST", &format!("{ZONE}/instances"), vm).await;
        self.mirror_finished(("instance-insert-and-operation", 1), &insert).await;

        let insert = self.send("POST", &format!("{ZONE}/disks"), json!({"name": "spare"})).await;
        self.mirror_finished(("operation-with-warning", 0), &insert.reply).await;

        for (place, device) in ["one", "two"].into_iter().enumerate() {
            let path = format!("{ZONE}/instances/db/detachDisk?deviceName={device}");
            self.mirror(("instance-detach-disk-running-then-pending", place), "POST", &path, Value::Null).await;
        }
        let snapshots = format!("{PROJECT}/global/snapshots");
        self.mirror(("snapshot-delete-pending", 0), "DELETE", &format!("{snapshots}/old"), Value::Null).await;

        self.sim.inject("effect: {fail_operation: RESOURCE_IN_USE_BY_ANOTHER_RESOURCE}".parse().unwrap());
        let delete = self.send("DELETE", &format!("{snapshots}/used"), Value::Null).await;
        self.mirror_finished(("operation-failed-in-use", 0), &delete.reply).await;

        let path = format!("{ZONE}/instances/doomed/stop?requestId={}", uuid::Uuid::from_u128(1));
        let stop = self.send("POST", &path, Value::Null).await;
        self.sim.step("delete_vm: doomed".parse().unwrap()).unwrap();
        self.mirror_finished(("operation-failed-not-found", 0), &stop.reply).await;
    }

    async fn records(&mut self) {
        let set = |address| json!([{"name": "web.corp.example.", "type": "A", "ttl": 300, "rrdatas": [address]}]);
        let (changes, by_name) = (format!("{DNS}/changes"), format!("{DNS}/rrsets?name=web.corp.example.&type=A"));
        // A zone is made by the world, and read here. Google's answer to making one is the same resource.
        self.mirror_get(("dns-new-zone", 0), DNS).await;
        self.mirror_get(("dns-new-zone", 1), &format!("{DNS}/rrsets")).await;
        self.mirror_get(("dns-list-by-name-empty", 0), &by_name).await;
        for (file, change) in [
            ("dns-change-add", json!({"additions": set("10.0.0.1")})),
            ("dns-change-replace", json!({"deletions": set("10.0.0.1"), "additions": set("10.0.0.2")})),
            ("dns-change-delete", json!({"deletions": set("10.0.0.2")})),
        ] {
            let started = self.mirror((file, 0), "POST", &changes, change.clone()).await;
            self.sim.settle().await;
            self.mirror_get((file, 1), &format!("{changes}/{}", started["id"].as_str().unwrap())).await;
            if change["additions"].is_array() {
                self.mirror_get((file, 2), &by_name).await;
            }
        }
        let addition = json!({"additions": set("10.0.0.3")});
        self.send("POST", &changes, addition.clone()).await;
        self.mirror(("error-dns-409-already-exists", 0), "POST", &changes, addition).await;
    }

    async fn keys(&mut self) {
        let path = format!("{KEYS}/plain?updateMask=labels");
        self.mirror(("kms-patch-labels", 0), "PATCH", &path, json!({"labels": {"team": "a"}})).await;
        // The recorded key is older than `destroyScheduledDuration`, so the world leaves that out of this one.
        let path = format!("{KEYS}/rotated?updateMask=rotationPeriod,nextRotationTime");
        let rotation = json!({"rotationPeriod": "864000s", "nextRotationTime": "2100-01-01T00:00:00Z"});
        self.mirror(("kms-patch-rotation", 0), "PATCH", &path, rotation).await;
        // Google answered these four writes and reads with a resource, which the simulator serves to a read.
        for (exchange, path) in [
            (("kms-create-asymmetric-no-primary", 0), "signing"),
            (("kms-create-asymmetric-no-primary", 1), "signing/cryptoKeyVersions"),
            (("kms-version-destroy-restore-enable", 1), "worn/cryptoKeyVersions/1"),
            (("kms-version-destroy-restore-enable", 2), "worn/cryptoKeyVersions/2"),
        ] {
            self.mirror_get(exchange, &format!("{KEYS}/{path}")).await;
        }
    }

    async fn key_policies(&mut self) {
        let get = format!("{KEYS}/plain:getIamPolicy?options.requestedPolicyVersion=3");
        let set = format!("{KEYS}/plain:setIamPolicy");
        let empty = self.mirror_get(("kms-policy-empty-then-grant", 0), &get).await;
        let binding = json!({"role": "roles/cloudkms.viewer", "members": ["user:ann@example.com"]});
        let grant = json!({"policy": {"etag": empty["etag"], "version": 3, "bindings": [binding]}});
        self.mirror(("kms-policy-empty-then-grant", 1), "POST", &set, grant).await;
        let granted = self.mirror_get(("kms-policy-empty-then-grant", 2), &get).await;
        let revoke = json!({"policy": {"etag": granted["etag"], "version": 1}});
        self.mirror(("kms-policy-emptied", 0), "POST", &set, revoke).await;
        self.mirror_get(("kms-policy-emptied", 1), &get).await;
    }

    async fn reads(&mut self) {
        for (file, path) in [
            ("error-api-disabled-access-not-configured", "/compute/v1/projects/idle/aggregated/instances"),
            ("error-api-disabled-error-info", "/v1/projects/idle/locations/-/clusters"),
            ("error-compute-404-instance", &format!("{ZONE}/instances/absent")),
            ("error-dns-404-zone", "/dns/v1/projects/shop/managedZones/absent"),
            ("error-gke-404-cluster", &format!("{CLUSTERS}/absent")),
            ("error-gke-404-pool", &format!("{CLUSTERS}/main/nodePools/absent")),
            ("error-kms-404-key", &format!("{KEYS}/absent")),
            ("gke-secrets-key-switched-off", &format!("{CLUSTERS}/main")),
        ] {
            self.mirror_get((file, 0), path).await;
        }
    }
}

/// Each difference that is not meant, and each meant one that did not occur.
fn surprises(simulated: &BTreeMap<Exchange, HttpReply>) -> Vec<String> {
    let recorded = recordings();
    let mut unseen: BTreeSet<_> = MEANT.iter().collect();
    let mut surprises = Vec::new();
    for (&(file, place), answer) in simulated {
        for difference in differences(&recorded[file][place], answer) {
            match MEANT.iter().find(|(name, start, _)| *name == file && difference.starts_with(start)) {
                Some(meant) => _ = unseen.remove(meant),
                None => surprises.push(format!("{file}[{place}]: the simulator {difference}")),
            }
        }
    }
    surprises.extend(unseen.iter().map(|(file, start, _)| format!("{file}: the simulator no longer {start}")));
    surprises
}

#[tokio::test(start_paused = true)]
#[ignore = "needs STEWARD_SHARED"]
async fn the_simulator_answers_in_the_recorded_shapes() {
    let surprises = surprises(&Stage::play("").await);
    assert!(surprises.is_empty(), "{surprises:#?}");
}

#[tokio::test(start_paused = true)]
#[ignore = "needs STEWARD_SHARED"]
async fn a_simulator_that_is_slow_to_set_labels_is_caught() {
    let surprises = surprises(&Stage::play("slow_set_labels: true").await);
    let expected = r#"disk-set-labels-done-at-once[0]: the simulator has "RUNNING" at .status, not "DONE""#;
    assert!(surprises.iter().any(|surprise| surprise == expected), "{surprises:#?}");
}

#[tokio::test(start_paused = true)]
#[ignore = "needs STEWARD_SHARED"]
async fn each_exchange_is_either_compared_or_named_as_having_no_counterpart() {
    let (recorded, simulated) = (recordings(), Stage::play("").await);
    for (file, answers) in &recorded {
        for place in 0..answers.len() {
            let is_compared = simulated.keys().any(|exchange| exchange.0 == file && exchange.1 == place);
            let is_named =
                WITHOUT_COUNTERPART.iter().any(|(name, only, _)| name == file && only.is_none_or(|it| it == place));
            assert_ne!(is_compared, is_named, "{file}[{place}]");
        }
    }
    for (file, ..) in WITHOUT_COUNTERPART {
        assert!(recorded.contains_key(*file), "{file} is not recorded");
    }
}
