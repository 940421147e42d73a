//! Gives a VM the bulk of a real one.

use serde_json::{Value, json};

use crate::sim::google::{
    filler::Filler,
    json::Json,
    refusal::{Outcome, Refusal},
};

/// Compute's limit on all of a VM's metadata.
const MAX_KB: usize = 512;

/// Adds about `kb` KiB to the properties of a VM: nine tenths as metadata, and the rest as the boot disk's list of
/// revoked Secure Boot signatures. Metadata that is already there stays.
pub fn pad(properties: &mut Value, kb: usize, name: &str) -> Outcome {
    if kb > MAX_KB {
        return Err(Refusal::invalid_field("pad_kb", kb, &format!("It can be at most {MAX_KB}.")));
    }
    if kb == 0 {
        return Ok(());
    }
    let seed = name.bytes().fold(0, |seed: usize, byte| seed.wrapping_mul(1021).wrapping_add(byte.into()));
    let share = |filler: Filler, percent: usize| filler.placeholder(kb * 1024 * percent / 100, seed);
    let entries = [
        ("ssh-keys", share(Filler::SshKeys, 25)),
        ("startup-script", share(Filler::Script, 50)),
        ("user-data", Filler::Script.placeholder(kb * 1024 * 15 / 100, seed / 7)),
    ];
    let mut metadata = properties.pull("metadata");
    for (key, value) in entries {
        if metadata.list("items").iter().all(|item| item["key"] != key) {
            metadata.push("items", json!({"key": key, "value": value}));
        }
    }
    properties.put("metadata", metadata);
    if let Some(boot) = properties.list_mut("disks").first_mut() {
        let revoked = json!({"content": share(Filler::Base64, 10), "fileType": "BIN"});
        boot.put("shieldedInstanceInitialState", json!({"dbxs": [revoked]}));
    }
    Ok(())
}
