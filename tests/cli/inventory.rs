//! `--inventory`, in each form that Google gives one.

use serde_json::{Value, json};

use crate::process::{Folder, Run};

const POLICY: &str = "version: 1
id: main
mode: enforce
safe_to_write: maker == 'unknown'
scope: {organization: 123456789012}
labels: [{name: cost, keys: [team], from: [vm, project], disks: all, images: true, required: true}]
snapshots: [{name: daily, schedule: {daily: '03:00'}, retain_days: 7, accept_existing: true}]
";
const ZONE: &str = "projects/shop/zones/us-central1-a";

fn link(name: &str) -> String {
    format!("https://www.googleapis.com/compute/v1/{name}")
}

fn resource(name: &str, mut fields: Value) -> Value {
    (fields["selfLink"], fields["name"]) = (link(name).into(), name.rsplit('/').next().into());
    fields["creationTimestamp"] = "2024-01-01T00:00:00.000-08:00".into();
    fields
}

fn vm() -> Value {
    let disks = json!([{"source": link(&format!("{ZONE}/disks/web")), "boot": true}]);
    resource(
        &format!("{ZONE}/instances/web"),
        json!({"id": "1", "status": "RUNNING", "labels": {"team": "a"}, "disks": disks}),
    )
}

fn disk() -> Value {
    let users = [link(&format!("{ZONE}/instances/web"))];
    resource(&format!("{ZONE}/disks/web"), json!({"id": "2", "status": "READY", "sizeGb": "10", "users": users}))
}

/// A regional disk with somebody's schedule.
fn data() -> Value {
    let schedules = [link("projects/shop/regions/us-central1/resourcePolicies/theirs")];
    let fields =
        json!({"id": "3", "status": "READY", "sizeGb": "200", "labels": {"team": "a"}, "resourcePolicies": schedules});
    resource("projects/shop/regions/us-central1/disks/data", fields)
}

fn asset(kind: &str, data: Value) -> Value {
    let name = data["selfLink"].as_str().unwrap().replace(&link(""), "//compute.googleapis.com/");
    json!({"name": name, "asset_type": format!("compute.googleapis.com/{kind}"), "resource": {"data": data}})
}

fn lines(items: &[Value]) -> String {
    items.iter().map(|item| format!("{item}\n")).collect()
}

/// Each file is named to `--inventory` by the first part of its path.
fn report(policy: &str, files: &[(&str, String)]) -> Run {
    let folder = Folder::with(&[("steward.yaml", policy)]);
    let mut flags = String::new();
    for (name, text) in files {
        std::fs::create_dir_all(folder.path(name).parent().unwrap()).unwrap();
        std::fs::write(folder.path(name), text).unwrap();
        flags += &format!(" --inventory {}", name.split('/').next().unwrap());
    }
    folder.run(&format!("report --format json{flags}"))
}

/// `NAME CODE` for each row, in the order of the alphabet.
fn rows(run: &Run) -> Vec<String> {
    assert_eq!(run.code, 0, "{}", run.stderr);
    let row = |row: &Value| {
        format!("{} {}", row["resource"].as_str().unwrap().rsplit('/').next().unwrap(), row["code"].as_str().unwrap())
    };
    let mut rows: Vec<_> = run.json()["findings"].as_array().unwrap().iter().map(row).collect();
    rows.retain(|row| !row.ends_with("create-schedule"));
    rows.sort();
    rows.dedup();
    rows
}

#[test]
fn every_form_gives_the_same_report_and_judges_no_backup_or_schedule_that_it_lacks() {
    let assets = [asset("Instance", vm()), asset("Disk", disk()), asset("RegionDisk", data())];
    let reply = json!({"assets": assets}).to_string().replace("asset_type", "assetType");
    let bucket = json!({"name": "//storage.googleapis.com/b", "asset_type": "storage.googleapis.com/Bucket"});
    let by_location = json!({"items": {
        "zones/us-central1-a": {"disks": [disk()]},
        "regions/us-central1": {"disks": [data()]},
        "zones/us-east1-b": {"warning": {"code": "NO_RESULTS_ON_PAGE"}},
    }});
    for files in [
        vec![("gcloud.json", format!("{:#}", json!([vm(), disk(), data()])))],
        vec![("vms.json", json!({"items": [vm()]}).to_string()), ("disks.json", by_location.to_string())],
        vec![("export", lines(&assets) + &lines(&[bucket]))],
        vec![("export", lines(&assets).replace("resourcePolicies\":", "resourcePolicy\":").replace("users", "user"))],
        vec![
            ("all/Instance/0", lines(&assets[..1])),
            ("all/Disk/0", lines(&assets[1..])),
            ("all/Disk/1", String::new()),
        ],
        vec![("reply.json", reply), ("again.json", json!([disk()]).to_string())],
    ] {
        let run = report(POLICY, &files);
        assert_eq!(
            rows(&run),
            ["data unreadable", "web attach-schedule", "web set-labels", "web unreadable"],
            "{files:?}"
        );
        assert!(
            run.stderr.contains("backups are not judged") && run.stderr.contains("schedules are not in the inventory")
        );
    }
}

#[test]
fn a_backup_is_missing_only_by_a_whole_list_of_snapshots() {
    let other = resource("projects/shop/global/snapshots/old", json!({"id": "9", "status": "READY"}));
    for (snapshots, is_judged) in [
        (json!([other]), true),
        (json!({"kind": "compute#snapshotList"}), true),
        (json!({"kind": "compute#snapshotList", "items": [other], "nextPageToken": "more"}), false),
        (json!([]), false),
    ] {
        let run = report(POLICY, &[("a.json", json!([vm(), disk()]).to_string()), ("b.json", snapshots.to_string())]);
        assert_eq!(rows(&run).contains(&"web backup-stale".into()), is_judged, "{snapshots}");
    }
}

#[test]
fn public_images_are_passed_over_and_a_project_of_ones_own_images_is_not() {
    let image = |project: &str, licensor: &str| {
        let licenses = [link(&format!("projects/{licensor}/global/licenses/os"))];
        resource(&format!("projects/{project}/global/images/os"), json!({"status": "READY", "licenses": licenses}))
    };
    let images =
        json!([image("debian-cloud", "x"), image("new-os-cloud", "new-os-cloud"), image("acme-cloud", "debian-cloud")]);
    let run = report(POLICY, &[("images.json", images.to_string())]);
    let projects: Vec<_> = run.json()["projects"].as_array().unwrap().iter().map(|it| it["id"].clone()).collect();
    assert_eq!(projects, ["acme-cloud"]);
    assert!(run.stderr.contains("2 public images") && !run.stdout.contains("debian-cloud"), "{}", run.stdout);
}

#[test]
fn an_export_gives_projects_their_labels_and_folders() {
    let in_folder = |project: &str, folder: &str| {
        let disk =
            resource(&format!("projects/{project}/zones/us-central1-a/disks/{project}"), json!({"status": "READY"}));
        let mut asset = asset("Disk", disk);
        asset["ancestors"] = json!(["projects/1", format!("folders/{folder}"), "folders/7", "organizations/9"]);
        asset
    };
    let project = json!({
        "name": "//cloudresourcemanager.googleapis.com/projects/555", "asset_type": "cloudresourcemanager.googleapis.com/Project",
        "resource": {"data": {"projectId": "shop", "projectNumber": "555", "labels": {"team": "pay"}}},
    });
    let export = lines(&[in_folder("shop", "71"), in_folder("blog", "71"), in_folder("lab", "72"), project]);
    let labels = POLICY.split("snapshots:").next().unwrap();
    for scope in ["folders: [71]", "folders: [7], exclude_folders: [72]", "projects: ['555', blog]"] {
        let run = report(&labels.replace("organization: 123456789012", scope), &[("export", export.clone())]);
        assert_eq!(rows(&run), ["blog label-missing", "shop set-labels"], "{scope}");
    }
}

#[test]
fn a_check_that_reads_what_an_export_lacks_is_not_run() {
    let check =
        |name: &str, key: &str| json!({"name": name, "kind": "instance", "assert": format!("'{key}' in metadata")});
    let checks = json!([check("login", "enable-oslogin"), check("script", "startup-script")]);
    let policy = format!("version: 1\nid: main\nscope: {{projects: [shop]}}\nchecks: {checks}");
    let failed = |run: &Run| -> Vec<_> {
        run.json()["findings"].as_array().unwrap().iter().map(|it| it["rule"].clone()).collect()
    };
    assert_eq!(failed(&report(&policy, &[("gcloud.json", json!([vm()]).to_string())])), ["login", "script"]);
    let run = report(&policy, &[("export", lines(&[asset("Instance", vm())]))]);
    assert_eq!(failed(&run), ["login"]);
    assert!(
        run.stderr.contains("The check script is not run") && run.stderr.contains("`created-by`"),
        "{}",
        run.stderr
    );
}

#[test]
fn of_a_history_the_latest_version_counts() {
    let at =
        |day: u8, asset: Value| json!({"window": {"startTime": format!("2026-01-0{day}T00:00:00Z")}, "asset": asset});
    let (mut relabelled, mut deleted) = (disk(), at(2, json!({"name": asset("RegionDisk", data())["name"]})));
    (relabelled["labels"], deleted["deleted"]) = (json!({"team": "a"}), json!(true));
    let history = [
        at(2, asset("Disk", relabelled)),
        deleted,
        at(1, asset("Disk", disk())),
        at(1, asset("RegionDisk", data())),
        at(1, asset("Instance", vm())),
    ];
    let run = report(POLICY, &[("history.json", json!({"assets": history}).to_string())]);
    assert_eq!(rows(&run), ["web attach-schedule", "web unreadable"]);
}

#[test]
fn what_is_no_inventory_is_refused_by_name() {
    let bare =
        json!({"name": "//compute.googleapis.com/x", "asset_type": "compute.googleapis.com/Disk", "iam_policy": {}});
    for (text, says) in [
        (json!({"entries": []}).to_string(), "Logging"),
        (json!({"results": []}).to_string(), "search"),
        (json!({"error": {"message": "Unauthenticated"}}).to_string(), "Unauthenticated"),
        (lines(&[bare]), "`resource.data`"),
        (lines(&[json!({"name": "b", "asset_type": "storage.googleapis.com/Bucket"})]), "no VM"),
        (lines(&[asset("Disk", disk())]) + "{\"name\": \"cut", "line 2"),
        (String::new(), "empty"),
    ] {
        let run = report(POLICY, &[("file", text)]);
        assert!(run.code == 1 && run.stderr.contains(says), "{says}: {}", run.stderr);
    }
}

#[test]
#[ignore = "needs STEWARD_SHARED"]
fn recorded_assets_are_read() {
    let samples = std::path::PathBuf::from(std::env::var("STEWARD_SHARED").unwrap()).join("samples");
    let sample = |name: &str| std::fs::read_to_string(samples.join(name)).unwrap();
    let export = sample("asset-export-disks.ndjson");
    let run = report(POLICY, &[("export", export.clone())]);
    assert_eq!(run.json()["storage"]["total"]["disks"], export.lines().count());
    assert!(rows(&run).iter().all(|row| row.ends_with("unreadable") || row.ends_with("-labels")), "{:?}", rows(&run));

    let policy = "version: 1\nid: main\nscope: {projects: [cloud-custodian]}\nchecks: [{use: baseline}]";
    let [asset, computes] = ["asset-history-instance.json", "asset-history-instance-as-compute-shows-it.json"]
        .map(|name| report(policy, &[("vm.json", sample(name))]).json()["findings"].clone());
    assert!(asset == computes && asset[1].is_object(), "{asset:#}\n{computes:#}");
}
