//! Disks, zonal and regional, and their snapshots and images.

use serde_json::{Value, json};

use super::{Kind, Name, Scope, link_to};
use crate::sim::google::{
    cloud::Cloud,
    json::{Json, integer, leaf},
    refusal::{Outcome, Refusal},
};

impl Cloud {
    pub fn create_disk(&mut self, name: &Name, id: u64, body: &Value) -> Outcome {
        let mut disk = body.clone();
        let kind = body["type"].as_str().map_or("pd-balanced", leaf);
        disk.put("type", link_to(&name.project, &format!("{}/diskTypes", name.scope), kind));
        disk.put("sizeGb", integer(&body["sizeGb"]).unwrap_or(10).to_string());
        disk.put("status", "READY");
        disk.put("physicalBlockSizeBytes", "4096");
        disk.put(
            "sourceImage",
            body["sourceImage"].as_str().map(|image| link_to(&name.project, "global/images", image)),
        );
        disk.put("diskEncryptionKey", self.encrypt(name, &body["diskEncryptionKey"])?);
        disk.put("replicaZones", replica_zones(name, body)?);
        disk.pull("resourcePolicies");
        disk.pull("params");
        self.store_new(name, id, disk)?;
        body.texts("resourcePolicies")
            .try_for_each(|schedule| self.add_schedule(name, &json!({"resourcePolicies": [schedule]})))
    }

    pub(super) fn delete_disk(&mut self, name: &Name) -> Outcome {
        match self.store.get(name)?.texts("users").next() {
            Some(user) => Err(Refusal::in_use(name, user)),
            None => self.store.remove(name).map(drop),
        }
    }

    /// `disks.createSnapshot`, which makes a global snapshot.
    pub(super) fn snapshot_disk(&mut self, disk: &Name, body: &Value) -> Outcome {
        let mut body = body.clone();
        body.put("sourceDisk", disk.link());
        body.put("guestFlush", (body["guestFlush"] == "true" || body["guestFlush"] == true).then_some(true));
        let id = self.new_id();
        self.create_snapshot(&Name::new(Kind::Snapshot, &disk.project, Scope::Global, body.text("name")), id, &body)
    }

    /// A snapshot takes its disk's key, and none of its labels.
    pub fn create_snapshot(&mut self, name: &Name, id: u64, body: &Value) -> Outcome {
        let source = self.reference(&name.project, Kind::Disk, body.text("sourceDisk"))?;
        let disk = self.store.get(&source)?;
        let mut key = disk["diskEncryptionKey"].clone();
        if let Some((without_version, _)) =
            disk["diskEncryptionKey"].text("kmsKeyName").split_once("/cryptoKeyVersions/")
        {
            key.put("kmsKeyName", without_version);
        }
        let mut snapshot = body.clone();
        snapshot.put("snapshotEncryptionKey", self.encrypt(name, body.get("snapshotEncryptionKey").unwrap_or(&key))?);
        snapshot.put_default("storageLocations", vec![source.scope.region()]);
        for size in ["storageBytes", "downloadBytes", "creationSizeBytes"] {
            snapshot.put_default(size, "0");
        }
        snapshot.put_default("storageBytesStatus", "UP_TO_DATE");
        snapshot.put_default("enableConfidentialCompute", false);
        snapshot.merge(&json!({
            "status": "READY", "sourceDisk": source.link(), "sourceDiskId": disk["id"], "diskSizeGb": disk["sizeGb"],
        }));
        self.store_new(name, id, snapshot)
    }

    /// An image takes neither its disk's key nor its labels.
    pub fn create_image(&mut self, name: &Name, id: u64, body: &Value) -> Outcome {
        let mut image = body.clone();
        image.put("imageEncryptionKey", self.encrypt(name, &body["imageEncryptionKey"])?);
        image.merge(&json!({"status": "READY", "sourceType": "RAW", "archiveSizeBytes": "0", "diskSizeGb": "10"}));
        image.put_default("storageLocations", vec!["us"]);
        if let Some(source) = body["sourceDisk"].as_str() {
            let source = self.reference(&name.project, Kind::Disk, source)?;
            let disk = self.store.get(&source)?;
            image
                .merge(&json!({"sourceDisk": source.link(), "sourceDiskId": disk["id"], "diskSizeGb": disk["sizeGb"]}));
        }
        self.store_new(name, id, image)
    }
}

fn replica_zones(disk: &Name, body: &Value) -> Outcome<Vec<String>> {
    if matches!(disk.scope, Scope::Zone(_)) {
        return Ok(Vec::new());
    }
    let zones = body.texts("replicaZones").map(|zone| Scope::at(leaf(zone))).collect::<Outcome<Vec<_>>>()?;
    if zones.len() != 2 || zones.iter().any(|zone| zone.region() != disk.scope.region()) {
        return Err(Refusal::invalid_field(
            "resource.replicaZones",
            &body["replicaZones"],
            "Two zones of the region are needed.",
        ));
    }
    Ok(zones.iter().map(|zone| zone.link(&disk.project)).collect())
}
