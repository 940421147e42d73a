//! `steward report`. `tests/browser` opens the page in a browser.

use serde_json::{Value, json};

use crate::{example, process::Folder};

const POLICY: &str = "version: 1
id: main
mode: enforce
safe_to_write: maker == 'unknown'
scope: {organization: 123456789012}
labels: [{name: cost, keys: [team]}]
snapshots: [{name: daily, when: '\"team\" in labels', schedule: {daily: '03:00'}, retain_days: 7}]
dns: [{name: internal, zone: projects/hub/managedZones/corp, hostname: '{name}.{project}'}]
cmek: [{name: disks, key: 'projects/hub/locations/{region}/keyRings/main/cryptoKeys/disks', rotation_period: 90d, rewrap: true}]
";
const WORLD: &str = "projects:
  - id: shop
    schedules: [{name: theirs}]
    vms:
      - {name: web, labels: {team: a}, disks: [{size_gb: 30, key: disks, key_version: 1}]}
      - {name: db, labels: {team: a}, disks: [{size_gb: 200, key: disks, labels: {team: a}, schedules: [theirs]}]}
    disks: [{name: spare, size_gb: 4000}]
  - id: hub
    dns_zones: [{name: corp, dns_name: corp.example., records: [{name: db.shop, data: [10.9.9.9]}]}]
    keys: [{name: disks, versions: 2, rotation_days: 30}]
";
const KEY: &str = "projects/hub/locations/us-central1/keyRings/main/cryptoKeys/disks";

fn codes(report: &Value, resource: &str) -> Vec<String> {
    let rows = report["findings"].as_array().unwrap().iter();
    let own = rows.filter(|row| row["resource"].as_str().unwrap().ends_with(resource));
    own.map(|row| row["code"].as_str().unwrap().into()).collect()
}

#[test]
fn the_figures_add_up_and_an_enforcing_file_still_writes_nothing() {
    let folder = Folder::with(&[("steward.yaml", POLICY), ("world.yaml", WORLD)]);
    let sim = folder.sim();
    let run = |command: &str| folder.run(&format!("{command} --api-endpoint {}", sim.url));
    let (plan, report) = (run("plan").stdout, run("report --format json").json());
    assert_eq!(run("plan").stdout, plan);

    let tally = |compliant, drift, finding| json!({"compliant": compliant, "drift": drift, "finding": finding, "unknown": 0, "left_alone": 0});
    let policies =
        json!({"labels": tally(1, 1, 0), "snapshots": tally(0, 3, 0), "dns": tally(0, 1, 1), "cmek": tally(2, 1, 1)});
    assert_eq!((&report["policies"], &report["total"]), (&policies, &tally(3, 6, 2)));
    assert_eq!((&report["projects"][0]["id"], &report["projects"][0]["total"]), (&json!("shop"), &tally(2, 6, 2)));
    // A GiB of pd-balanced costs ten cents.
    let amount =
        |disks: u32, gb: u32| json!({"disks": disks, "gb": gb, "usd_month": f64::from(gb) / 10.0, "unpriced": 0});
    let on_key = |key: &str, version: Option<u32>, outdated: bool, gb: u32| {
        let mut row = amount(1, gb);
        (row["key"], row["version"], row["outdated"]) = (json!(key), json!(version), json!(outdated));
        row
    };
    let both = amount(2, 4030);
    let storage = json!({
        "total": amount(3, 4230), "unlabelled": both, "lacking": {"team": both}, "unscheduled": amount(1, 30),
        "schedule_unknown": amount(0, 0), "key_version_unknown": amount(0, 0),
        "on_old_key_version": amount(1, 30), "detached": amount(1, 4000),
        "key_versions": [
            on_key("google-managed", None, false, 4000), on_key(KEY, Some(1), true, 30), on_key(KEY, Some(2), false, 200),
        ],
    });
    assert_eq!((&report["storage"], &report["dns_conflicts"]), (&storage, &json!(1)));
    assert_eq!(codes(&report, "disks/spare"), ["not-cmek", "lacks-labels", "no-schedule"]);
    assert!(report["findings"].as_array().unwrap().iter().all(|row| row["remedy"] != "" && row["message"] != ""));
}

#[test]
fn a_project_that_cannot_be_read_is_shown_as_such_and_fails_the_command() {
    let world = format!("{WORLD}  - {{id: vault, denied: true}}\n  - {{id: docs, disabled_apis: [compute, gke]}}\n");
    let policy = POLICY.replace("123456789012}", "123456789012, projects: ['999']}");
    let folder = Folder::with(&[("steward.yaml", &policy), ("world.yaml", &world)]);
    let reported = folder.run("report --world world.yaml --format json");
    let report = reported.json();
    let coverage =
        |id: &str| report["projects"].as_array().unwrap().iter().find(|it| it["id"] == id).unwrap()["coverage"].clone();
    assert_eq!(["vault", "999", "docs", "shop"].map(coverage), ["unreadable", "unreadable", "api-disabled", "read"]);
    assert_eq!((reported.code, &report["complete"]), (1, &json!(false)));
    let page = folder.run("report --world world.yaml").stdout;
    let banner = page.split("This report is incomplete").nth(1).unwrap().split("</p>").next().unwrap();
    assert!(banner.contains(">vault<") && banner.contains(">999<") && !banner.contains(">docs<"), "{banner}");
}

#[test]
fn the_disks_table_has_every_disk_with_its_evidence_and_can_be_summed_by_a_label() {
    let world = WORLD.replace(
        "disks: [{name: spare, size_gb: 4000}]",
        "disks: [{name: spare, size_gb: 4000, type: pd-ssd, labels: {steward-ignore: 'true', type: x}, schedules: [group]}]
    snapshots: [{name: a, disk: db, age_hours: 30}, {name: b, disk: db, age_hours: 5}, {name: c, disk: web, set: {status: FAILED}}]",
    );
    let group = "{name: group, set: {snapshotSchedulePolicy: null, diskConsistencyGroupPolicy: {}}}";
    let world = world.replace("[{name: theirs}]", &format!("[{{name: theirs}}, {group}]"));
    let folder = Folder::with(&[("steward.yaml", POLICY), ("world.yaml", &world)]);
    let run = |flags: &str| folder.run(&format!("report --world world.yaml {flags}"));
    let shown = ["type", "gb", "team", "lacks_labels", "schedules", "snapshot_age_hours", "key_version", "exempt"];
    let table = run("--format csv --table disks").stdout;
    let rows =
        csv::Reader::from_reader(table.as_bytes()).into_deserialize::<std::collections::HashMap<String, String>>();
    let rows: Vec<_> = rows.map(Result::unwrap).map(|row| shown.map(|column| row[column].clone()).join(",")).collect();
    let expected =
        ["pd-balanced,200,a,,theirs,5,2,false", "pd-ssd,4000,,team,,,,true", "pd-balanced,30,,team,,,1,false"];
    assert_eq!(rows, expected);

    let db = &run("--format json --table disks --group-by type").json()["disks"][0];
    assert_eq!((&db["gb"], &db["schedules"], &db["labels.type"]), (&json!(200), &json!(["theirs"]), &Value::Null));
    assert_eq!(
        run("--format csv --group-by team").stdout,
        "team,disks,gb,usd_month,unpriced\n,2,4030,683.00,0\na,1,200,20.00,0\n"
    );
}

const PRICED_WORLD: &str = "projects:
  - id: shop
    vms: [{name: web, labels: {team: a}, disks: [{size_gb: 30, labels: {team: a, project: moon}}]}]
    disks:
      - {name: never-used, size_gb: 100, type: pd-ssd, regional: true, age_hours: 250}
      - {name: left, size_gb: 100, type: pd-extreme, set: {provisionedIops: '1000', lastDetachTimestamp: '2020-01-01T00:00:00Z'}}
      - {name: pooled, size_gb: 500, set: {storagePool: pool, lastAttachTimestamp: '2020-01-01T00:00:00Z'}}
  - {id: lab, disks: [{name: novel, size_gb: 9000, type: hyperdisk-balanced}]}
";

fn priced(flags: &str) -> crate::process::Run {
    let policy = "version: 1\nid: main\nscope: {organization: 123456789012}\nlabels: [{name: cost, keys: [team]}]\n\
                  prices: {pd-ssd: 0.12}\n";
    let folder = Folder::with(&[("steward.yaml", policy), ("world.yaml", PRICED_WORLD)]);
    folder.run(&format!("report --world world.yaml {flags}"))
}

#[test]
fn a_disk_has_its_cost_and_its_days_detached_or_they_are_unknown() {
    let report = priced("--format json --table disks").json();
    let disk = |name: &str| {
        let is_it = |row: &&Value| row["resource"].as_str().unwrap().ends_with(name);
        let row = report["disks"].as_array().unwrap().iter().find(is_it).unwrap();
        (row["usd_month"].as_f64(), row["detached_days"].as_u64())
    };
    assert_eq!(disk("/web"), (Some(3.0), None));
    assert_eq!(disk("/never-used"), (Some(24.0), Some(10)));
    assert_eq!(disk("/pooled"), (None, None));
    assert!(matches!(disk("/left"), (Some(77.5), Some(2000..))), "{:?}", disk("/left"));
    assert_eq!(report["storage"]["detached"], json!({"disks": 4, "gb": 9700, "usd_month": 101.5, "unpriced": 2}));
    assert_eq!(report["prices"]["overridden"], json!(["pd-ssd"]));
}

#[test]
fn sums_by_project_and_labels_lead_with_the_dearest_and_never_call_the_unpriced_free() {
    assert_eq!(
        priced("--format csv --group-by project,team --group-by labels.project").stdout,
        "project,team,labels.project,disks,gb,usd_month,unpriced\n\
         shop,,,3,700,101.50,1\nshop,a,moon,1,30,3.00,0\nlab,,,1,9000,,1\n"
    );
}

#[test]
fn every_format_lists_what_carries_the_ignore_label() {
    let world = format!(
        "{WORLD}  - {{id: lab, labels: &shy {{steward-ignore: 'true'}}}}
  - {{id: blog, vms: [{{name: shy, labels: *shy}}], disks: [{{name: data, labels: *shy}}]}}\n"
    );
    let folder = Folder::with(&[("steward.yaml", POLICY), ("world.yaml", &world)]);
    let run = |format: &str| folder.run(&format!("report --world world.yaml --format {format}"));
    let zone = "projects/blog/zones/us-central1-a";
    let carriers = [format!("{zone}/disks/data"), format!("{zone}/instances/shy"), "projects/lab".into()];
    assert_eq!(run("json").json()["ignored"], json!(carriers));
    let csv = run("csv").stdout;
    assert!(carriers.iter().all(|name| csv.contains(&format!(",{name},,,ignored,"))), "{csv}");
    assert!(run("html").stdout.contains(">3</b> resources labelled steward-ignore"));
}

#[test]
fn a_report_takes_targets_as_plan_does() {
    let world = format!("folders: [{{id: 7}}]\n{WORLD}  - {{id: lab, folder: 7, disks: [{{name: scratch}}]}}\n");
    let folder = Folder::with(&[("steward.yaml", POLICY), ("world.yaml", &world)]);
    let disks = |targets: &str| {
        let report = folder.run(&format!("report {targets} --world world.yaml --format json --table disks")).json();
        let names = report["disks"].as_array().unwrap().iter().map(|disk| disk["resource"].as_str().unwrap());
        names.map(|name| name.rsplit('/').next().unwrap()).collect::<Vec<_>>().join(" ")
    };
    let web = "projects/shop/zones/us-central1-a/instances/web";
    assert_eq!([web, "folders/7", "projects/shop"].map(disks), ["web", "scratch", "db spare web"]);
    assert_eq!(disks(&format!("{web} projects/shop")), "db spare web");
}

#[test]
fn a_hub_that_cannot_be_read_is_named_and_each_unknown_resource_has_a_row() {
    let folder = Folder::with(&[
        ("steward.yaml", POLICY),
        ("world.yaml", &WORLD.replace("- id: hub", "- id: hub\n    denied: true")),
    ]);
    let report = folder.run("report --world world.yaml --format json").json();
    let rows =
        report["findings"].as_array().unwrap().iter().filter(|row| row["kind"] == "unknown" && row["policy"] != "");
    let cases: std::collections::BTreeSet<_> =
        rows.map(|row| format!("{} {}", row["resource"], row["policy"])).collect();
    assert!(cases.len() >= 4 && report["total"]["unknown"] == cases.len(), "{report:#}");
}

#[test]
fn a_zone_that_does_not_answer_leaves_its_project_partly_read() {
    let world = WORLD.replace("{name: spare,", "{name: spare, zone: us-east1-b,") + "unreachable_zones: [us-east1-b]";
    let report = Folder::with(&[("steward.yaml", POLICY), ("world.yaml", &world)])
        .run("report --world world.yaml --format json")
        .json();
    let shop = report["projects"].as_array().unwrap().iter().find(|it| it["id"] == "shop").unwrap();
    assert_eq!((&shop["coverage"], &report["complete"]), (&json!("partly-read"), &json!(false)));
}

#[test]
fn only_exemptions_that_end_soon_or_have_ended_are_listed() {
    let today = jiff::Timestamp::now().to_zoned(jiff::tz::TimeZone::UTC).date();
    let exemption =
        |days: i64| format!("{{when: 'false', reason: in {days}, until: {}}}", today + jiff::Span::new().days(days));
    let policy =
        format!("{POLICY}exemptions: [{}, {{when: 'false', reason: never}}]", [60, 10, -5].map(exemption).join(", "));
    let folder = Folder::with(&[("steward.yaml", &policy), ("world.yaml", WORLD)]);
    let reasons = |flags: &str| -> Vec<Value> {
        let report = folder.run(&format!("report --world world.yaml --format json {flags}")).json();
        report["exemptions"].as_array().unwrap().iter().map(|it| it["reason"].clone()).collect()
    };
    assert_eq!(reasons(""), ["in -5", "in 10"]);
    assert_eq!(reasons("--expiring-days 90"), ["in -5", "in 10", "in 60"]);
}

#[test]
fn markup_formulas_and_escapes_stay_text_in_every_format() {
    let policy = format!(
        "{POLICY}checks: [{{name: c, kind: disk, assert: 'false', message: '=1+1', remedy: \"@a,\\\"b\\\"\"}}]\n"
    ) + "exemptions: [{when: 'false', reason: '<u>why</u>', until: 2020-01-01}]";
    let world = WORLD.replace("{name: web,", "{name: web, set: {labels: {team: \"</script><u>\\e[2J\\u202e\"}},");
    let folder = Folder::with(&[("steward.yaml", &policy), ("world.yaml", &world)]);
    let [page, table, json] = ["html", "csv", "json"].map(|ending| {
        assert_eq!(folder.run(&format!("report --world world.yaml --out r.{ending}")).code, 0);
        std::fs::read_to_string(folder.path(&format!("r.{ending}"))).unwrap()
    });
    // The page's rows are compressed, so it takes a browser's test to read them.
    assert!([&table, &json].iter().all(|text| text.contains("[2J") && !text.contains(['\x1b', '\u{202e}'])));
    assert!(!page.contains("<u>") && page.contains("&lt;u&gt;why") && page.matches("</script>").count() == 2);
    assert!(!page.contains("http://") && !page.contains("https://"));
    let rows: Vec<_> = csv::Reader::from_reader(table.as_bytes()).records().map(Result::unwrap).collect();
    assert!(rows.iter().any(|row| (&row[6], &row[7]) == ("'=1+1", "'@a,\"b\"")), "{table}");
    assert_eq!(rows.len(), serde_json::from_str::<Value>(&json).unwrap()["findings"].as_array().unwrap().len());
}

#[test]
fn an_inventory_is_judged_though_it_lacks_the_policys_folders_zones_and_keys() {
    let mut disks: Value = serde_json::from_str(&example("cost-allocation/disks.json")).unwrap();
    for (disk, version) in [(0, 3), (1, 5)] {
        let key = KEY.replace("us-central1", "europe-west1");
        disks[disk]["diskEncryptionKey"] = json!({"kmsKeyName": format!("{key}/cryptoKeyVersions/{version}")});
    }
    let policy = POLICY
        .replace("organization: 123456789012", "folders: [42]")
        .replace("rewrap", "grant_to: {folders: [42]}, rewrap");
    let vms = example("cost-allocation/instances.json");
    let folder = Folder::with(&[("steward.yaml", &policy), ("vms.json", &vms), ("disks.json", &disks.to_string())]);
    let reported = folder.run("report --inventory vms.json --inventory disks.json --format json");
    let report = reported.json();
    assert_eq!((reported.code, report["projects"].as_array().unwrap().len()), (0, 1), "{report:#}");
    assert_eq!(codes(&report, "disks/web"), ["attach-schedule", "rewrap", "set-labels", "unreadable"]);
    assert_eq!(codes(&report, "instances/web"), ["change-records"]);
    assert!(
        report["policies"]["cmek"]["finding"] == 0
            && report["notes"].to_string().contains("Rotation and grants are not judged")
    );

    assert!(folder.run("report --inventory vms.json --format csv").stderr.contains("No list of disks was given"));
    assert!(folder.run("report --inventory steward.yaml").stderr.contains("an inventory is the array"));
}

#[test]
fn no_table_shows_the_label_mark() {
    let policy = "version: 1\nid: main\nmode: enforce\nsafe_to_write: maker == 'unknown'\nscope: {projects: [shop]}\nlabels: [{name: all, keys: ['*']}]";
    let world = "projects: [{id: shop, vms: [{name: web, labels: {team: a}}]}]";
    let folder = Folder::with(&[("steward.yaml", policy), ("world.yaml", world)]);
    let sim = folder.sim();
    let run = |command: &str| folder.run(&format!("{command} --api-endpoint {}", sim.url)).stdout;
    for command in
        ["apply", "report --format html", "report --format json --table disks", "report --format csv --table disks"]
    {
        let printed = run(command);
        assert!(printed.contains("team"), "{command}: {printed}");
        assert!(!printed.contains("steward-mark"), "{command}: {printed}");
    }
    let grouped = run("report --format csv --group-by steward-mark-d2sdbv-1");
    assert!(grouped.lines().nth(1).is_some_and(|row| row.starts_with(",1,")), "{grouped}");
}

/// The JSON of a live report, with the table that `flags` ask for.
fn report_on(policy: &str, world: &str, flags: &str) -> Value {
    let folder = Folder::with(&[("steward.yaml", policy), ("world.yaml", world)]);
    folder.run(&format!("report --world world.yaml --format json {flags}")).json()
}

/// One column of the disks, by each disk's name.
fn disk_column(report: &Value, column: &str) -> Value {
    let name = |disk: &Value| disk["resource"].as_str().unwrap().rsplit('/').next().unwrap().to_owned();
    report["disks"].as_array().unwrap().iter().map(|disk| (name(disk), disk[column].clone())).collect()
}

#[test]
fn what_rests_on_a_key_or_a_zone_that_cannot_be_read_is_unknown_and_not_zero() {
    for closed in ["denied: true", "billing_disabled: true", "disabled_apis: [kms, dns]"] {
        let world = WORLD.replace("- id: hub", &format!("- id: hub\n    {closed}"));
        let report = report_on(POLICY, &world, "--table disks");
        assert_eq!(disk_column(&report, "key_outdated"), json!({"db": null, "spare": false, "web": null}), "{closed}");
        let storage = &report["storage"];
        assert_eq!(
            (&storage["on_old_key_version"], &report["dns_conflicts"]),
            (&Value::Null, &Value::Null),
            "{closed}"
        );
        assert_eq!(storage["key_version_unknown"]["disks"], 2, "{closed}");
    }
}

#[test]
fn a_report_that_read_nothing_has_no_zero_among_its_figures() {
    let report = report_on(POLICY, &WORLD.replace("- id: shop", "- id: shop\n    denied: true"), "");
    assert!(report["storage"]["detached"].is_null());
    let figures = ["unlabelled", "unscheduled", "on_old_key_version"].map(|name| &report["storage"][name]);
    assert_eq!(json!([figures, report["dns_conflicts"]]), json!([[null, null, null], null]));
}

#[test]
fn a_key_version_is_judged_on_an_exempt_disk_and_unknown_on_a_key_that_no_rule_names() {
    let policy = format!("{POLICY}exemptions: [{{when: 'name == \"shy\"', reason: why}}]");
    let world = "projects:
  - {id: shop, disks: [{name: shy, key: disks}, {name: stray, key: other}]}
  - {id: hub, dns_zones: [{name: corp, dns_name: corp.example.}], keys: [{name: disks}, {name: other}]}";
    assert_eq!(
        disk_column(&report_on(&policy, world, "--table disks"), "key_outdated"),
        json!({"shy": false, "stray": null})
    );
    let csv = Folder::with(&[("steward.yaml", &policy), ("world.yaml", world)])
        .run("report --world world.yaml --format csv --table disks");
    assert!(csv.stdout.contains("cryptoKeys/other,1,unknown,"), "{}", csv.stdout);
}

#[test]
fn billing_that_is_off_is_named_as_that_and_comes_before_what_was_read() {
    let world = format!("{WORLD}  - {{id: unpaid, billing_disabled: true}}\n");
    let folder = Folder::with(&[("steward.yaml", POLICY), ("world.yaml", &world)]);
    let run = folder.run("report --world world.yaml --format json");
    let report = run.json();
    let first = &report["projects"][0];
    assert_eq!((&first["id"], &first["coverage"], run.code), (&json!("unpaid"), &json!("billing-disabled"), 1));
    assert!(run.stderr.contains("Billing is off in 1 project."), "{}", run.stderr);
    let mut rows = report["findings"].as_array().unwrap().iter();
    assert!(rows.any(|row| row["project"] == "unpaid" && row["kind"] == "error" && row["code"] == "billing-disabled"));
}

#[test]
fn each_case_that_a_person_must_fix_has_a_problem_of_that_kind_and_no_other_has() {
    let report = report_on(POLICY, &WORLD.replace("{name: web, labels: {team: a},", "{name: web,"), "");
    let rows = report["findings"].as_array().unwrap().iter().filter(|row| row["kind"] == "finding");
    let cases: std::collections::BTreeSet<_> =
        rows.map(|row| format!("{} {}", row["resource"], row["policy"])).collect();
    assert_eq!(
        (&report["policies"]["labels"]["finding"], &report["total"]["finding"]),
        (&json!(1), &json!(cases.len()))
    );
}

#[test]
fn no_schedule_counts_only_the_disks_that_a_rule_selects() {
    let policy = format!("{POLICY}exemptions: [{{when: 'name == \"shy\"', reason: why}}]");
    let world = WORLD.replace("{name: spare,", "{name: shy, labels: {team: a}}, {name: spare,");
    let report = report_on(&policy, &world, "--table disks");
    assert_eq!(disk_column(&report, "unscheduled"), json!({"db": false, "shy": false, "spare": false, "web": true}));
    assert_eq!(report["storage"]["unscheduled"]["gb"], 30);
}

#[test]
fn each_case_that_is_left_alone_says_why() {
    let policy = format!("{POLICY}exemptions: [{{when: 'name == \"shy\"', reason: it is a trial}}]");
    let more =
        "groups: [{name: api, size: 1, template: {labels: {team: a}}}]\n    disks: [{name: shy, labels: {team: a}}, ";
    let report = report_on(&policy, &WORLD.replace("disks: [{name: spare", &format!("{more}{{name: spare")), "");
    let cases = report["left_alone"].as_array().unwrap();
    assert_eq!(report["total"]["left_alone"], cases.len());
    let reason = |disk: &str| {
        let is_it = |case: &&Value| case["resource"].as_str().unwrap().ends_with(disk) && case["policy"] == "snapshots";
        cases.iter().find(is_it).unwrap()["reason"].as_str().unwrap()
    };
    assert_eq!(reason("disks/shy"), "it is a trial");
    assert!(reason("disks/api-0001").contains("managed_groups: true"));
}

#[test]
fn a_report_of_one_target_says_so() {
    let folder = Folder::with(&[("steward.yaml", POLICY), ("world.yaml", WORLD)]);
    let web = "projects/shop/zones/us-central1-a/instances/web";
    let run = folder.run(&format!("report {web} --world world.yaml --format json"));
    assert_eq!(run.json()["targets"], json!([web]));
    assert!(run.stderr.contains(&format!("It covers only {web}.")), "{}", run.stderr);
    assert_eq!(report_on(POLICY, WORLD, "")["targets"], json!([]));
}
