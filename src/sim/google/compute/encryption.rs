//! The encryption of disks and snapshots, and `updateKmsKey`.

use serde_json::{Value, json};

use super::{Kind, Name, Scope};
use crate::sim::google::{
    cloud::Cloud,
    json::{Json, digest, leaf},
    kms::Key,
    refusal::{Outcome, Refusal},
};

/// Machine series on which an attached Hyperdisk can change key: the first two generations, and a few later ones.
const ONLINE_SERIES: [&str; 27] = [
    "a2", "c2", "c2d", "custom", "e2", "f1", "g1", "g2", "m1", "m2", "n1", "n2", "n2d", "t2a", "t2d", "a3", "a4",
    "a4x", "c3d", "c4n", "h3", "h4d", "m3", "m4", "m4n", "z3", "z4d",
];

impl Cloud {
    /// What a new resource shows of the encryption that was asked for.
    pub(super) fn encrypt(&self, resource: &Name, asked: &Value) -> Outcome<Value> {
        if let Some(secret) = asked.get("rawKey").or_else(|| asked.get("rsaEncryptedKey")) {
            return Ok(json!({"sha256": digest(&secret.to_string())}));
        }
        let mut shown = asked.clone();
        if let Some(reference) = asked["kmsKeyName"].as_str() {
            let (key, version) = self.usable_key(resource, reference)?;
            shown.put("kmsKeyName", enabled_version(key, version)?);
        }
        Ok(shown)
    }

    pub(super) fn update_key(&mut self, name: &Name, body: &Value) -> Outcome {
        let resource = self.store.get(name)?;
        let field = name.kind.spec().key_field.unwrap_or_default();
        let asked = body.text("kmsKeyName");
        if asked.contains("/cryptoKeyVersions/") {
            return Err(Refusal::invalid_field("kmsKeyName", asked, "It must name a key, not a version."));
        }
        let Some(present) = resource[field]["kmsKeyName"].as_str() else {
            return Err(Refusal::unsupported(format!("The resource '{name}' is not encrypted with a Cloud KMS key.")));
        };
        let present = present.split_once("/cryptoKeyVersions/").map_or(present, |(key, _)| key);
        let (key, _) = self.usable_key(name, if asked.is_empty() { present } else { asked })?;
        if key.fields["name"] != present && !key.serves(&name.project, self.project_number(&name.project)) {
            let message =
                format!("Permission 'cloudkms.cryptoKeyVersions.useToEncrypt' denied on {}.", key.fields["name"]);
            return Err(Refusal::new(400, "kmsPermissionDenied", message).late());
        }
        if leaf(resource.text("type")).starts_with("hyperdisk") {
            self.check_hyperdisk(name, &resource)?;
        }
        let version = enabled_version(key, None).map_err(Refusal::late)?;
        self.store.edit(name, |resource| resource[field].put("kmsKeyName", version.as_str()))?;
        for vm in
            resource.texts("users").filter_map(Name::parse).filter(|vm| self.store.contains(vm)).collect::<Vec<_>>()
        {
            self.store.edit(&vm, |vm| {
                for attached in vm.list_mut("disks").iter_mut().filter(|attached| attached["source"] == name.link()) {
                    attached.merge(&json!({"diskEncryptionKey": {"kmsKeyName": version}}));
                }
            })?;
        }
        Ok(())
    }

    /// The key that a field names, with the version if it names one, provided that it lies where `resource` can use it.
    fn usable_key(&self, resource: &Name, reference: &str) -> Outcome<(&Key, Option<usize>)> {
        let invalid = |why| Refusal::invalid_field("kmsKeyName", reference, why);
        let path: Vec<&str> = reference.split('/').collect();
        let ["projects", project, "locations", location, "keyRings", ring, "cryptoKeys", key, rest @ ..] = &path[..]
        else {
            return Err(invalid("It is not the name of a key."));
        };
        let project = self.hierarchy.project(project).map_or(*project, |project| &project.id);
        let key = self.keys.get(&format!("projects/{project}/locations/{location}/keyRings/{ring}/cryptoKeys/{key}"));
        let key = key.ok_or_else(|| invalid("The key was not found."))?;
        let region = resource.scope.region();
        let covers = match (resource.kind, &resource.scope) {
            (_, Scope::Global) => true,
            (Kind::Snapshot, _) => *location == region,
            _ => [region, "global"].contains(location) || region.split('-').next() == Some(location),
        };
        if !covers {
            return Err(invalid("The key's location does not cover the resource's."));
        }
        Ok((key, rest.last().map(|version| version.parse().unwrap_or(0))))
    }

    fn check_hyperdisk(&self, name: &Name, disk: &Value) -> Outcome {
        if Name::parse(disk.text("sourceDisk")).is_some_and(|source| self.store.contains(&source)) {
            return Err(Refusal::unsupported(format!("The clone '{name}' cannot change key while its source exists.")));
        }
        let users = disk.texts("users").filter_map(|vm| self.store.get(&Name::parse(vm)?).ok());
        for vm in users.filter(|vm| vm["status"] != "TERMINATED") {
            let machine = leaf(vm.text("machineType"));
            let series = machine.split('-').next().unwrap_or_default();
            let can = ONLINE_SERIES.contains(&series) || series.starts_with("ct") || machine.ends_with("-metal");
            if !can || disk["enableConfidentialCompute"] == true {
                return Err(Refusal::unsupported(format!(
                    "The key of '{name}' cannot change while a {machine} VM runs on it."
                )));
            }
        }
        Ok(())
    }
}

/// The full name of that version, or else of the primary.
fn enabled_version(key: &Key, number: Option<usize>) -> Outcome<String> {
    let version = key.version(number.unwrap_or_else(|| key.primary_for_compute()));
    // A world may hold a disk on an old version that has since been disabled.
    let version = version.filter(|version| number.is_some() || version["state"] == "ENABLED");
    let unusable =
        || Refusal::invalid_field("kmsKeyName", key.fields.text("name"), "The version is missing or not enabled.");
    version.map(|version| version.text("name").to_owned()).ok_or_else(unusable)
}
