//! Large worlds, and what is recorded about calls to them.

use serde_json::{Value, json};

use super::{DNS, PROJECT, ZONE, first_labels, shop, shop_with};
use crate::sim::google::{Sim, World, json::Json};

#[tokio::test(start_paused = true)]
async fn a_padded_vm_is_large_in_replies_and_small_in_the_store() {
    let sim = shop("vms: [{name: web, count: 2, pad_kb: 60}], groups: [{name: api, template: {pad_kb: 60}}]");
    let (_, list) = sim.read(&format!("{ZONE}/instances")).await;
    assert_eq!(list.list("items").len(), 3);
    for vm in list.list("items") {
        assert!((60 << 10..64 << 10).contains(&vm.to_string().len()));
        assert_eq!(*vm, sim.zonal(&format!("instances/{}", vm.text("name"))));
        let keys: Vec<&str> = vm["metadata"].list("items").iter().map(|item| item.text("key")).collect();
        assert!(keys.contains(&"startup-script") && keys.contains(&"ssh-keys"));
        assert!(vm["disks"][0].to_string().len() > 6000);
    }
    assert_ne!(list["items"][1]["metadata"]["items"], list["items"][2]["metadata"]["items"]);
    assert!(sim.dump()["instances"].to_string().len() < 3 * 3000);
}

#[test]
fn padding_keeps_given_metadata_even_if_it_looks_like_a_placeholder() {
    let sim = shop("vms: [{name: web, pad_kb: 4, metadata: {ssh-keys: '⟦script 999999999 1⟧ ⟦'}}]");
    let metadata = sim.zonal("instances/web").pull("metadata");
    assert_eq!(metadata["items"][0], json!({"key": "ssh-keys", "value": "⟦script 999999999 1⟧ ⟦"}));
    assert_eq!(metadata.list("items").len(), 3);
}

#[test]
fn counts_make_snapshots_and_records() {
    let sim = shop(
        "disks: [{name: data, count: 2, snapshots: 3}], vms: [{name: web, disks: [{snapshots: 2}]}],
         dns_zones: [{name: corp, dns_name: corp.example., records: [{name: host.lab, count: 4, data: [10.0.0.9]}]}]",
    );
    assert_eq!(sim.get(&format!("{PROJECT}/global/snapshots")).unwrap().list("items").len(), 8);
    let snapshot = sim.get(&format!("{PROJECT}/global/snapshots/web-snap-2")).unwrap();
    assert_eq!(snapshot["sourceDiskId"], sim.zonal("disks/web")["id"]);
    assert_eq!(sim.get(&format!("{DNS}/rrsets")).unwrap().list("rrsets").len(), 2 + 4);
    assert!(sim.get(&format!("{DNS}/rrsets/host-4.lab.corp.example./A")).is_ok());
}

#[test]
fn bulk_beyond_the_limits_is_refused() {
    for (fields, complaint) in [
        ("vms: [{name: web, pad_kb: 513}]", "at most 512"),
        ("disks: [{name: data, count: 100000, snapshots: 14}]", "more than 1000000"),
        ("vms: [{name: web, count: 100000, disks: [{snapshots: 14}]}]", "more than 1000000"),
        ("dns_zones: [{name: z, dns_name: z., records: [{name: a, count: 2000000}]}]", "more than 1000000"),
    ] {
        let world = World::from_yaml(&format!("projects: [{{id: shop, {fields}}}]")).unwrap();
        let error = Sim::new(world).err().unwrap().to_string();
        assert!(error.contains(complaint), "{error}");
    }
}

#[tokio::test(start_paused = true)]
async fn bytes_and_reads_of_single_names_are_counted_without_bodies() {
    let sim = shop_with("keep_bodies: false", "dns_zones: [{name: corp, dns_name: corp.example.}]");
    let mut lengths = Vec::new();
    for path in ["rrsets", "rrsets?name=a.corp.example.", "rrsets/a.corp.example./A"] {
        lengths.push(sim.exchange("GET", &format!("{DNS}/{path}"), b"").await.unwrap().1.len() as u64);
    }
    let calls = sim.calls();
    assert_eq!(calls.iter().map(|call| call.reply_bytes).collect::<Vec<_>>(), lengths);
    assert!(calls.iter().all(|call| call.reply == Value::Null));
    let counts = sim.take_counts();
    assert_eq!((counts.reply_bytes, counts.dns_name_reads), (lengths.iter().sum(), 2));
    assert_eq!(sim.counts().total, 0);
}

#[tokio::test(start_paused = true)]
async fn labels_on_storage_are_done_at_once_unless_set_to_be_slow() {
    for (settings, on_storage) in [("", "DONE"), ("slow_set_labels: true", "RUNNING")] {
        let sim = shop_with(settings, "vms: [{name: web, disks: [{snapshots: 1}]}]");
        for (resource, status) in [
            (format!("{ZONE}/disks/web"), on_storage),
            (format!("{PROJECT}/global/snapshots/web-snap-1"), on_storage),
            (format!("{ZONE}/instances/web"), "RUNNING"),
        ] {
            let (_, operation) = sim.send("POST", &format!("{resource}/setLabels"), first_labels("a")).await;
            assert_eq!(operation["status"], status, "{resource}");
            assert_eq!(sim.get(&resource).unwrap()["labels"].is_object(), status == "DONE");
        }
    }
}
