//! Worlds, steps and the audit entries that they write.

use super::*;

#[test]
fn the_documented_world_and_steps_load() {
    let read = |page: &str| std::fs::read_to_string(format!("{}/{page}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let manual = [read("docs/scenarios.md"), read("src/sim/README.md")].concat().replace('\r', "");
    let blocks: Vec<&str> = manual.split("```yaml").skip(1).filter_map(|rest| rest.split("```").next()).collect();
    let [_scenario, example, steps, large, rivals, agent, quotas, faults] = blocks[..] else {
        panic!("the two pages have eight examples")
    };
    World::from_yaml(large).unwrap();
    let sim = world(&format!("{example}{rivals}{agent}{quotas}"));
    assert_eq!(sim.dump()["instances"].as_object().unwrap().len(), 7);
    assert!(sim.take_events().is_empty());
    let items =
        |list: &'_ str| list.lines().filter_map(|line| line.strip_prefix("- ")).map(String::from).collect::<Vec<_>>();
    items(steps).iter().for_each(|step| sim.play(step));
    items(faults).iter().for_each(|fault| sim.inject(fault.parse().unwrap()));
    assert_eq!(sim.methods().len(), 6);
}

#[test]
fn every_step_leaves_its_mark() {
    let sim = shop("dns_zones: [{name: corp, dns_name: corp.example}]");
    let steps = [
        ("create_key: {name: disks}", "CreateCryptoKey"),
        ("rotate_key: {key: disks}", "UpdateCryptoKeyPrimaryVersion"),
        (
            "create_vm: {name: web, labels: {ha: no, tier: 1}, disks: [{key: disks}, {regional: true}]}",
            "instances.insert",
        ),
        ("label_vm: {vm: shop/web, remove: [ha]}", "instances.setLabels"),
        ("set_vm_address: {vm: web, external: true}", "instances.addAccessConfig"),
        ("update_vm: {vm: web, set: {canIpForward: true}}", "instances.update"),
        ("recreate_vm: web", "instances.insert"),
        ("create_disk: {name: data, regional: true}", "regionDisks.insert"),
        ("attach_disk: {vm: web, disk: data}", "instances.attachDisk"),
        ("rename_vm: {vm: web, to: shop}", "instances.start"),
        ("detach_disk: {vm: shop, disk: data}", "instances.detachDisk"),
        ("create_schedule: {name: nightly}", "compute.resourcePolicies.insert"),
        ("attach_schedule: {disk: data, schedule: nightly}", "regionDisks.addResourcePolicies"),
        ("detach_schedule: {disk: data, schedule: nightly}", "regionDisks.removeResourcePolicies"),
        ("patch_schedule: {schedule: nightly, set: {description: mine}}", "resourcePolicies.patch"),
        ("delete_schedule: nightly", "resourcePolicies.delete"),
        ("take_snapshot: {name: copy, disk: web, key_version: 1}", "snapshots.insert"),
        ("label_snapshot: {snapshot: copy, labels: {a: b}}", "snapshots.setLabels"),
        ("delete_snapshot: copy", "snapshots.delete"),
        ("create_group: {name: loose, members: []}", "instanceGroups.insert"),
        ("add_to_group: {group: loose, vm: shop}", "instanceGroups.addInstances"),
        ("preempt_vm: {vm: shop, then: deleted}", "compute.instances.preempted"),
        ("create_group: {name: api, region: us-east1}", "regionInstanceGroupManagers.insert"),
        ("resize_group: {group: api, size: 4}", "regionInstanceGroupManagers.resize"),
        ("recreate_vm: api-0002", "instances.insert"),
        ("delete_group: api", "regionInstanceGroupManagers.delete"),
        ("create_cluster: {name: main, location: us-central1}", "CreateCluster"),
        ("add_node_pool: {cluster: main, name: big, key: disks}", "CreateNodePool"),
        ("delete_node_pool: {cluster: main, name: big}", "DeleteNodePool"),
        ("put_record: {zone: corp, name: a, data: [10.0.0.1]}", "dns.changes.create"),
        ("put_record: {zone: corp, name: a, data: [10.0.0.2]}", "dns.changes.create"),
        ("delete_record: {zone: corp, name: a}", "dns.changes.create"),
        ("create_project: {id: lab}", "CreateProject"),
        ("delete_project: lab", "DeleteProject"),
    ];
    for (step, method) in steps {
        sim.play(step);
        let methods = sim.methods();
        assert!(methods.last().is_some_and(|last| last.ends_with(method)), "{step}: {methods:?}");
    }
    let dump = sim.dump();
    assert_eq!(dump["instances"], json!({}));
    assert_eq!(dump["disks"].as_object().unwrap().keys().map(|name| leaf(name)).collect::<Vec<_>>(), ["data"]);
}

#[test]
fn a_refused_step_changes_nothing() {
    let sim = shop("disks: [{name: taken}]");
    let before = sim.dump();
    let error = sim.step("create_vm: {name: web, disks: [{}, {name: taken}]}".parse().unwrap()).unwrap_err();
    assert!(error.to_string().contains("already exists"), "{error}");
    assert_eq!((sim.dump(), sim.methods()), (before, Vec::new()));
}

#[test]
fn counts_that_multiply_past_the_limit_are_refused_before_anything_is_made() {
    let most = u32::MAX;
    for project in [
        format!("count: {most}"),
        format!("count: {most}, vms: [{{name: a, count: {most}}}, {{name: b, count: {most}}}]"),
        "count: 1000, vms: [{name: a, count: 500}]".into(),
        "count: 1000, disks: [{name: a, count: 1000}]".into(),
        "count: 1000, groups: [{name: a, size: 4000}]".into(),
        "count: 1000, clusters: [{name: a, pools: [{name: b, size: 4000}]}]".into(),
        "count: 1000, keys: [{name: a, versions: 65535}]".into(),
    ] {
        let world = World::from_yaml(&format!("projects: [{{id: p, {project}}}]")).unwrap();
        assert!(Sim::new(world).err().unwrap().to_string().contains("more than 1000000"), "{project}");
    }
    let sim = shop("");
    for step in ["create_vm: {name: a, count: 500001}", "create_disk: {name: a, count: 1000001}"] {
        assert!(sim.step(step.parse().unwrap()).unwrap_err().to_string().contains("more than 1000000"), "{step}");
    }
    assert_eq!(sim.methods(), [""; 0]);
}

#[test]
fn a_misspelt_field_is_an_error() {
    let error = World::from_yaml("projects:\n- id: shop\n  vms: [{name: a, lables: {}}]").unwrap_err().to_string();
    assert!(error.contains("lables") && error.contains("line 3"), "{error}");
}

#[test]
fn a_vm_keeps_its_id_when_renamed_and_loses_it_when_recreated() {
    let sim = shop("vms: [{name: web}]");
    let by_id = format!("{ZONE}/instances/{}", sim.zonal("instances/web").text("id"));
    sim.play("rename_vm: {vm: web, to: db}");
    assert_eq!(sim.get(&by_id).unwrap()["name"], "db");
    assert!(sim.zonal("disks/web")["users"][0].as_str().unwrap().ends_with("/db"));
    sim.play("recreate_vm: db");
    assert!(sim.get(&by_id).is_err());
}

#[test]
fn a_stopped_vm_loses_only_its_ephemeral_address() {
    let sim = shop("vms: [{name: web, interfaces: [{external: true}, {external: 203.0.113.5}]}]");
    let mut interfaces = sim.zonal("instances/web").pull("networkInterfaces");
    sim.play("stop_vm: web");
    assert!(interfaces[0]["accessConfigs"][0].pull("natIP").is_string());
    assert_eq!(sim.zonal("instances/web")["networkInterfaces"], interfaces);
}

#[test]
fn members_are_logged_by_project_number_and_keep_created_by_when_abandoned() {
    let sim = shop("groups: [{name: api, size: 0}]");
    sim.play("resize_group: {group: api, size: 1}");
    let [_, first, last, _] = &sim.take_events()[..] else { panic!("two entries for the group, two for the VM") };
    assert_eq!(last["protoPayload"]["resourceName"], "projects/42/zones/us-central1-a/instances/api-0001");
    assert_eq!(last["resource"]["labels"]["instance_id"], sim.zonal("instances/api-0001")["id"]);
    assert!(first["operation"]["last"].is_null() && last["operation"]["first"].is_null());
    assert!(sim.zonal("instances/api-0001/referrers")["items"][0].text("referrer").ends_with("/instanceGroups/api"));

    sim.play("abandon_vm: api-0001");
    assert!(sim.zonal("instances/api-0001/referrers")["items"].is_null());
    assert_eq!(sim.zonal("instances/api-0001")["metadata"]["items"][1]["key"], "created-by");
}

#[test]
fn an_inventory_of_vms_brings_its_projects_disks_and_groups() {
    let source = shop("groups: [{name: api, size: 2}]");
    let mut world = World::default();
    world.add_inventory(source.zonal("instances")["items"].as_array().unwrap().clone()).unwrap();
    assert!(world.add_inventory(vec![serde_json::json!({"name": "no link"})]).is_err());
    let sim = Sim::new(world).unwrap();
    assert_eq!(sim.zonal("instances"), source.zonal("instances"));
    assert_eq!(sim.zonal("disks/api-0002")["users"], source.zonal("disks/api-0002")["users"]);
    assert_eq!(sim.zonal("instanceGroups/api")["size"], 2);
}
