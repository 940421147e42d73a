//! Rules for every key of a ring.

use super::rotation;
use crate::tests::rig::Rig;

const AUTOKEY: &str = "cmek: [{name: autokey, key: 'projects/kms-hub/locations/{region}/keyRings/autokey/cryptoKeys/*', \
                       rotation_period: 90d, rewrap: true}]\n";

/// Each project has a disk on each of its keys. The first key has been rotated since.
fn autokey_world(keys_each: usize) -> String {
    let (mut keys, mut projects) = (Vec::new(), Vec::new());
    for (id, number) in [("shop", 11), ("bank", 12)] {
        let name = |position| format!("{number}-compute-disk-{position:04x}");
        let key = |it| {
            let versions = if it == 0 { 2 } else { 1 };
            format!("{{name: {}, ring: autokey, rotation_days: 365, versions: {versions}, granted: [{id}]}}", name(it))
        };
        keys.extend((0..keys_each).map(key));
        let disks: Vec<_> =
            (0..keys_each).map(|it| format!("{{name: {id}-{it}, key: {}, key_version: 1}}", name(it))).collect();
        projects.push(format!("{{id: {id}, number: {number}, disks: [{}]}}", disks.join(", ")));
    }
    format!("projects: [{}, {{id: kms-hub, keys: [{}, {{name: other}}]}}]", projects.join(", "), keys.join(", "))
}

#[tokio::test]
async fn a_wildcard_keeps_every_key_of_the_ring_and_lists_it_once() {
    let rig = Rig::new(&autokey_world(30), AUTOKEY).await;
    rig.sweep().await;
    let writes = rig.writes();
    assert_eq!(writes.iter().filter(|path| path.contains("compute-disk")).count(), 60);
    assert_eq!((writes.len(), ["shop-0", "bank-0"].map(|it| rig.wrapped_by(it).ends_with("/2"))), (62, [true; 2]));
    assert_eq!(rig.converged().await, [""; 0]);
    let paths: Vec<_> = rig.calls().into_iter().map(|call| call.path).collect();
    assert_eq!(paths.iter().filter(|path| path.ends_with("us-central1/keyRings/autokey/cryptoKeys")).count(), 1);
    assert!(paths.iter().all(|path| !path.contains("/cryptoKeys/")), "{paths:#?}");
}

#[tokio::test]
async fn rotating_one_of_autokeys_keys_looks_at_its_project_alone() {
    let rig = Rig::new(&autokey_world(2), AUTOKEY).await;
    rig.calls();
    rig.run(rotation("projects/kms-hub/locations/us-central1/keyRings/autokey/cryptoKeys/11-compute-disk-0001")).await;
    assert_eq!(rig.wrapped_by("shop-1"), "11-compute-disk-0001/2");
    rig.assert_no_call(|call| call.path.contains("/bank/") || call.path.ends_with("/cryptoKeys"));
}
