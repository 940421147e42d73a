//! Operations, labels, schedules, encryption and lists.

use super::*;

#[tokio::test(start_paused = true)]
async fn a_write_lands_only_when_its_operation_finishes() {
    let sim = shop_with("slow_set_labels: true", "disks: [{name: data}]");
    let path = format!("{ZONE}/disks/data/setLabels");
    let (_, operation) = sim.send("POST", &path, first_labels("a")).await;
    assert_eq!(operation["status"], "RUNNING");
    assert!(sim.zonal("disks/data")["labels"].is_null());
    assert_eq!(sim.outcome("POST", &path, first_labels("b")).await, "resourceNotReady");
    sim.take_events();

    assert_eq!(sim.wait(&operation).await["status"], "DONE");
    assert_eq!(sim.zonal("disks/data")["labels"], json!({"team": "a"}));
    let [entry] = &sim.take_events()[..] else { panic!("disks.setLabels writes one entry") };
    assert_eq!((&entry["operation"]["first"], &entry["operation"]["last"]), (&json!(true), &json!(true)));
    assert!(entry["protoPayload"]["authenticationInfo"].text("principalEmail").starts_with("steward@"));
}

#[tokio::test(start_paused = true)]
async fn wait_may_return_an_unfinished_operation() {
    let sim = shop_with("operation_ms: 150000, slow_set_labels: true", "disks: [{name: data}]");
    let (_, operation) = sim.send("POST", &format!("{ZONE}/disks/data/setLabels"), first_labels("a")).await;
    assert_eq!(sim.wait(&operation).await["status"], "RUNNING");
    assert_eq!(sim.wait(&operation).await["status"], "DONE");
}

#[tokio::test(start_paused = true)]
async fn a_stale_fingerprint_never_overwrites_labels() {
    let sim = shop_with("slow_set_labels: true", "disks: [{name: data}]");
    let path = format!("{ZONE}/disks/data/setLabels");
    let (_, operation) = sim.send("POST", &path, first_labels("a")).await;
    sim.play("label_disk: {disk: data, labels: {owner: other}}");
    assert_eq!(sim.wait(&operation).await["httpErrorStatusCode"], 412);
    assert_eq!(sim.send("POST", &path, first_labels("a")).await.0, 412);
    assert_eq!(sim.zonal("disks/data")["labels"], json!({"owner": "other"}));
}

#[tokio::test(start_paused = true)]
async fn labels_are_held_to_their_format_and_limit() {
    let sim = shop("disks: [{name: data}]");
    let path = format!("{ZONE}/disks/data/setLabels");
    let too_many: Value = (0..65).map(|n| (format!("k{n}"), "v")).collect();
    for labels in [json!({"Team": "a"}), json!({"1st": "a"}), json!({"a": "x".repeat(64)}), json!({"a": 1}), too_many] {
        let body = json!({"labels": labels, "labelFingerprint": "42WmSpB8rSM="});
        assert_eq!(sim.outcome("POST", &path, body).await, "invalid");
    }
    assert_eq!(sim.outcome("POST", &path, first_labels(&"é日".repeat(31))).await, "done");
}

#[tokio::test(start_paused = true)]
async fn a_repeated_request_id_gives_the_first_operation() {
    let sim = shop("disks: [{name: data}]");
    let path = format!("{ZONE}/disks/data/setLabels?requestId=0e6f3a52-7c1d-4b8e-9a55-2f4d6c8b1e70");
    let (_, first) = sim.send("POST", &path, first_labels("a")).await;
    sim.settle().await;
    let (_, second) = sim.send("POST", &path, first_labels("b")).await;
    assert_eq!(first["name"], second["name"]);
    assert_eq!(sim.zonal("disks/data")["labels"]["team"], "a");
}

#[tokio::test(start_paused = true)]
async fn a_write_to_a_deleted_disk_spares_its_namesake() {
    let sim = shop_with("slow_set_labels: true", "vms: [{name: web}]");
    let (_, operation) = sim.send("POST", &format!("{ZONE}/disks/web/setLabels"), first_labels("a")).await;
    sim.play("recreate_vm: web");
    assert_eq!(sim.wait(&operation).await["httpErrorStatusCode"], 404);
    assert!(sim.zonal("disks/web")["labels"].is_null());
}

fn weekly() -> Value {
    let days = json!([{"day": "TUESDAY", "startTime": "5:00"}, {"day": "SATURDAY", "startTime": "23:00"}]);
    json!({"name": "weekly", "snapshotSchedulePolicy": {
        "schedule": {"weeklySchedule": {"dayOfWeeks": days}},
        "snapshotProperties": {"storageLocations": ["US"]},
    }})
}

#[tokio::test(start_paused = true)]
async fn a_schedule_is_stored_in_normal_form_and_only_partly_patchable() {
    let sim = shop("");
    assert_eq!(sim.outcome("POST", &format!("{REGION}/resourcePolicies"), weekly()).await, "done");
    let path = format!("{REGION}/resourcePolicies/weekly");
    let policy = sim.get(&path).unwrap().pull("snapshotSchedulePolicy");
    assert_eq!(policy["snapshotProperties"]["storageLocations"], json!(["us"]));
    let tuesday = json!({"day": "TUESDAY", "startTime": "05:00", "duration": "PT14400S"});
    assert_eq!(policy["schedule"]["weeklySchedule"]["dayOfWeeks"][1], tuesday);

    let moved = json!({"snapshotSchedulePolicy": {"snapshotProperties": {"storageLocations": ["eu"]}}});
    assert_eq!(sim.outcome("PATCH", &path, moved).await, "invalid");
    let daily =
        json!({"snapshotSchedulePolicy": {"schedule": {"dailySchedule": {"daysInCycle": 1, "startTime": "03:00"}}}});
    assert_eq!(
        sim.outcome("PATCH", &format!("{path}?updateMask=snapshotSchedulePolicy.schedule"), daily).await,
        "done"
    );
    assert!(sim.get(&path).unwrap()["snapshotSchedulePolicy"]["schedule"]["weeklySchedule"].is_null());
}

#[tokio::test(start_paused = true)]
async fn a_patch_without_a_mask_switches_the_cycle_and_keeps_what_it_does_not_name() {
    let sim = shop("schedules: [{name: nightly, retain_days: 14}]");
    let path = format!("{REGION}/resourcePolicies/nightly");
    let patch = async |policy: Value| {
        sim.outcome("PATCH", &path, json!({"name": "nightly", "snapshotSchedulePolicy": policy})).await
    };
    let stored = || sim.get(&path).unwrap().pull("snapshotSchedulePolicy");
    let hourly = json!({"hoursInCycle": 6, "startTime": "02:00", "duration": "PT14400S"});
    assert_eq!(patch(json!({"schedule": {"hourlySchedule": hourly}})).await, "done");
    assert_eq!(stored()["retentionPolicy"]["maxRetentionDays"], 14);
    assert_eq!(patch(json!({"retentionPolicy": {"maxRetentionDays": 3}})).await, "done");
    assert_eq!(stored()["retentionPolicy"]["maxRetentionDays"], 3);
    assert_eq!(stored()["schedule"], json!({"hourlySchedule": hourly}));
    let daily = json!({"daysInCycle": 1, "startTime": "03:00"});
    assert_eq!(patch(json!({"schedule": {"hourlySchedule": hourly, "dailySchedule": daily}})).await, "invalid");
}

#[tokio::test(start_paused = true)]
async fn the_slower_of_two_inserts_fails_in_its_operation() {
    let sim = shop("");
    let path = format!("{REGION}/resourcePolicies");
    sim.send("POST", &path, weekly()).await;
    assert_eq!(sim.outcome("POST", &path, weekly()).await, "RESOURCE_ALREADY_EXISTS");
    assert_eq!(sim.outcome("POST", &path, weekly()).await, "alreadyExists");
}

#[tokio::test(start_paused = true)]
async fn schedules_attach_only_within_their_limits() {
    let schedules: Vec<String> = (0..11).map(|n| format!("{{name: s{n}}}")).collect();
    let disks = "[{name: a}, {name: b}, {name: far, zone: us-east1-b}, {name: secret, csek: true}]";
    let sim = shop_with("disks_per_schedule: 1", &format!("schedules: [{}], disks: {disks}", schedules.join(",")));
    let attach = async |disk: &str, n: u32| {
        let body = json!({"resourcePolicies": [format!("{REGION}/resourcePolicies/s{n}")]});
        sim.outcome("POST", &format!("{PROJECT}/zones/{disk}/addResourcePolicies"), body).await
    };
    for n in 0..10 {
        assert_eq!(attach("us-central1-a/disks/a", n).await, "done");
    }
    for disk in ["us-central1-a/disks/a", "us-east1-b/disks/far", "us-central1-a/disks/secret"] {
        assert_eq!(attach(disk, 10).await, "invalid");
    }
    assert_eq!(attach("us-central1-a/disks/b", 0).await, "INVALID_FIELD_VALUE");
    let deletion = sim.outcome("DELETE", &format!("{REGION}/resourcePolicies/s0"), Value::Null).await;
    assert_eq!(deletion, "resourceInUseByAnotherResource");
    sim.play("delete_disk: a");
    assert_eq!(attach("us-central1-a/disks/b", 0).await, "done");
}

#[tokio::test(start_paused = true)]
async fn a_key_changes_in_place_only_where_google_allows_it() {
    let sim = shop(
        "keys: [{name: disks, versions: 2}, {name: other}], disks: [{name: plain}],
         vms: [{name: web, disks: [{key: disks, key_version: 1}]},
               {name: fast, machine_type: c3-standard-4, disks: [{key: disks, type: hyperdisk-balanced}]}]",
    );
    let update = async |disk: &str, body| sim.outcome("POST", &format!("{ZONE}/disks/{disk}/updateKmsKey"), body).await;
    assert_eq!(update("web", json!({})).await, "done");
    assert!(sim.zonal("instances/web")["disks"][0]["diskEncryptionKey"].text("kmsKeyName").ends_with("Versions/2"));
    assert_eq!(update("plain", json!({})).await, "UNSUPPORTED_OPERATION");
    assert_eq!(update("fast", json!({})).await, "UNSUPPORTED_OPERATION");
    sim.play("stop_vm: fast");
    assert_eq!(update("fast", json!({})).await, "done");

    let other = json!({"kmsKeyName": "projects/42/locations/us-central1/keyRings/main/cryptoKeys/other"});
    assert_eq!(update("web", other.clone()).await, "KMS_PERMISSION_DENIED");
    sim.play("set_key_bindings: {key: other, granted: [shop]}");
    assert_eq!(update("web", other).await, "done");
}

#[tokio::test(start_paused = true)]
async fn pages_hold_every_resource_once() {
    let vms = "vms: [{name: a, count: 4}, {name: b, count: 3, zone: us-east1-b}]";
    let sim = world(&format!("{{settings: {{page_size: 3}}, projects: [{{id: shop, {vms}}}, {{id: shop2, {vms}}}]}}"));
    let (mut names, mut token) = (Vec::new(), String::new());
    for _ in 0..3 {
        let (_, page) = sim.read(&format!("{PROJECT}/aggregated/instances?pageToken={token}")).await;
        let scopes = page["items"].as_object().unwrap().values();
        names.extend(scopes.flat_map(|scope| scope.list("instances")).map(|vm| vm.text("name").to_owned()));
        token = page.text("nextPageToken").to_owned();
    }
    assert_eq!(names, ["a-1", "a-2", "a-3", "a-4", "b-1", "b-2", "b-3"]);
    assert_eq!(token, "");
    let (_, page) = sim.read(&format!("{ZONE}/instances?filter=name%3Da-4&fields=items(name)")).await;
    assert_eq!(page, json!({"items": [{"name": "a-4"}]}));
}

#[tokio::test(start_paused = true)]
async fn an_unreachable_zone_makes_lists_partial() {
    let sim = shop("vms: [{name: web}]");
    sim.play("set_unreachable_zones: [us-central1-a]");
    assert_eq!(sim.read(&format!("{ZONE}/instances/web")).await.0, 503);
    assert_eq!(sim.read(&format!("{PROJECT}/aggregated/instances")).await.0, 503);
    let (_, page) = sim.read(&format!("{PROJECT}/aggregated/instances?returnPartialSuccess=true")).await;
    assert_eq!(page["unreachables"], json!(["zones/us-central1-a"]));
    assert!(page["items"]["zones/us-central1-a"]["instances"].is_null());
}

#[tokio::test(start_paused = true)]
async fn unknown_routes_and_parameters_are_refused() {
    let sim = shop("vms: [{name: web}], snapshots: [{name: s, disk: web}]");
    for path in
        ["zones/us-central1-a/instances/web?view=FULL", "aggregated/snapshots", "regions/us-central1-a/disks/web"]
    {
        assert_eq!(sim.read(&format!("{PROJECT}/{path}")).await.0, 400, "{path}");
    }
    let path = format!("{PROJECT}/global/snapshots/s/setLabels?requestId=0e6f3a52-7c1d-4b8e-9a55-2f4d6c8b1e70");
    assert_eq!(sim.outcome("POST", &path, first_labels("a")).await, "invalid");
}
