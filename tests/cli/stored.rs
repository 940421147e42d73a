//! Stored results, and `report --stored`.

use std::{
    fs,
    io::{Write, read_to_string},
    path::PathBuf,
};

use serde_json::{Value, json};

use crate::{
    http::{get, post},
    process::{Daemon, Folder, Run, eventually},
};

const POLICY: &str = "version: 1
id: main
mode: report
scope: {organization: 123456789012}
labels: [{name: cost, keys: [team], disks: all}]
dns: [{name: internal, zone: projects/hub/managedZones/corp, hostname: '{name}.{project}'}]
";
const WORLD: &str = "buckets: [ops-state]
projects:
  - {id: shop, vms: [{name: web, count: 2, labels: {team: a}}], snapshots: [{name: copy, disk: web-1}]}
  - {id: lab, vms: [{name: bare}]}
  - {id: hub, dns_zones: [{name: corp, dns_name: corp.example.}]}
";

struct Site {
    folder: Folder,
    sim: Daemon,
    state: &'static str,
}

impl Site {
    fn new(state: &'static str) -> Self {
        Self::with(POLICY, WORLD, state)
    }

    fn with(policy: &str, world: &str, state: &'static str) -> Self {
        let folder = Folder::with(&[("steward.yaml", policy), ("world.yaml", world)]);
        Self { sim: folder.sim(), folder, state }
    }

    fn run(&self, line: &str) -> Run {
        self.folder.run(&format!("{line} --api-endpoint {} --state {}", self.sim.url, self.state))
    }

    fn stored(&self) -> Value {
        self.run("report --stored --format json").json()
    }

    fn results(&self) -> Vec<PathBuf> {
        let inside = |folder: PathBuf| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        inside(self.folder.path("state/main/results")).flat_map(inside).collect()
    }

    fn step(&self, step: Value) {
        assert_eq!(post(&format!("{}/_sim/step", self.sim.url), &step), 200);
    }

    /// Moves every time in every stored result, and the result itself, into the past.
    fn let_days_pass(&self, days: i64) {
        let date = regex::Regex::new(r"\b\d{4}-\d\d-\d\d").unwrap();
        let earlier = |found: &regex::Captures| {
            (found[0].parse::<jiff::civil::Date>().unwrap() - jiff::Span::new().days(days)).to_string()
        };
        for path in self.results() {
            let text = read_to_string(flate2::read::GzDecoder::new(fs::File::open(&path).unwrap())).unwrap();
            fs::remove_file(&path).unwrap();
            let path = PathBuf::from(&*date.replace_all(path.to_str().unwrap(), earlier));
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            let mut file = flate2::write::GzEncoder::new(fs::File::create(path).unwrap(), Default::default());
            file.write_all(date.replace_all(&text, earlier).as_bytes()).unwrap();
        }
    }

    fn enforce(&self) {
        fs::write(self.folder.path("steward.yaml"), POLICY.replace("mode: report", "mode: enforce")).unwrap();
    }
}

fn project<'r>(report: &'r Value, id: &str) -> &'r Value {
    report["projects"].as_array().unwrap().iter().find(|project| project["id"] == id).unwrap()
}

fn days_ago(days: i64) -> jiff::civil::Date {
    jiff::Timestamp::now().to_zoned(jiff::tz::TimeZone::UTC).date() - jiff::Span::new().days(days)
}

#[test]
fn a_stored_report_equals_a_live_one_before_and_after_a_repair_and_asks_only_the_store() {
    for state in ["state", "gs://ops-state/a"] {
        let site = Site::new(state);
        for _ in 0..2 {
            site.run("apply");
            let calls_outside_the_store = || {
                let counts = get(&format!("{}/_sim/counts", site.sim.url))["by_permission"].clone();
                counts
                    .as_object()
                    .unwrap()
                    .clone()
                    .into_iter()
                    .filter(|(name, _)| !name.starts_with("storage."))
                    .collect::<Vec<_>>()
            };
            let (before, stored) = (calls_outside_the_store(), site.stored());
            assert_eq!((calls_outside_the_store(), &stored["complete"]), (before, &json!(true)));
            let live = site.run("report --format json").json();
            for part in ["total", "policies", "storage", "findings", "dns_conflicts"] {
                assert_eq!(stored[part], live[part], "{part}");
            }
            let disks = |flags: &str| site.run(&format!("report --format csv --table disks {flags}")).stdout;
            assert_eq!(disks("--stored"), disks(""));
            site.enforce();
        }
    }
}

#[test]
fn only_a_real_sweep_of_every_policy_stores_anything() {
    let site = Site::new("state");
    for line in ["plan", "report --format json", "run sweep --dry-run", "run sweep --policies dns", "run prune-dns"] {
        site.run(line);
    }
    let empty = site.run("report --stored --format json");
    assert!(
        !site.folder.path("state").exists() && empty.code == 1 && empty.stderr.contains("No sweep of the whole scope")
    );
}

#[test]
fn a_project_with_no_sound_result_is_named_and_one_that_has_left_is_dropped() {
    let site = Site::new("state");
    site.run("apply");
    let of_lab = site.results().into_iter().find(|path| path.to_string_lossy().contains("=lab=")).unwrap();
    fs::write(of_lab, "not gzip").unwrap();
    let report = site.stored();
    assert_eq!((&project(&report, "lab")["coverage"], &report["complete"]), (&json!("no-result"), &json!(false)));
    assert!(report["notes"].to_string().contains("damaged") && project(&report, "shop")["age_hours"] == 0);

    post(&format!("{}/_sim/step", site.sim.url), &json!({"delete_project": "shop"}));
    site.run("apply");
    assert_eq!(site.stored()["projects"].as_array().unwrap().len(), 2);
}

#[test]
fn the_trend_has_each_day_and_results_expire() {
    let site = Site::new("state");
    site.run("apply");
    let before = site.stored()["total"].clone();
    for days in [3, 401] {
        let folder = site.folder.path(&format!("state/main/results/{}", days_ago(days)));
        let today: Vec<_> =
            site.results().into_iter().filter(|it| it.parent().unwrap().ends_with(days_ago(0).to_string())).collect();
        fs::create_dir(&folder).unwrap();
        today.iter().for_each(|path| _ = fs::copy(path, folder.join(path.file_name().unwrap())).unwrap());
    }
    site.enforce();
    site.run("apply");
    let report = site.stored();
    let day = |days: i64, tally: &Value, swept: bool| {
        let mut day = tally.clone();
        let marks = json!({"day": days_ago(days), "swept": swept, "complete": swept, "unread_projects": 0});
        day.as_object_mut().unwrap().extend(marks.as_object().unwrap().clone());
        day
    };
    let none = json!({"compliant": 0, "drift": 0, "finding": 0, "unknown": 0, "left_alone": 0});
    let days = [day(3, &before, true), day(2, &none, false), day(1, &none, false), day(0, &report["total"], true)];
    assert_eq!(report["trend"], json!(days));
    assert_ne!(before, report["total"]);
    assert!(site.results().iter().all(|path| !path.parent().unwrap().ends_with(days_ago(401).to_string())));
    assert!(site.run("report --stored").stdout.contains("Cases by day"));
}

/// Stored format 1, written out by hand: a later release must read exactly this.
#[test]
fn a_result_of_format_one_is_read_and_its_age_is_shown() {
    let disk = "projects/shop/zones/us-central1-a/disks/old";
    let finished = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(50);
    let result = json!({"format": 1, "content": {
        "project": "shop", "began": finished, "finished": finished, "policy_sha256": "0",
        "cases": {disk: {"labels": "finding", "cmek": "left_alone"}},
        "rows": [{"kind": "finding", "resource": disk, "policy": "labels", "rule": "cost", "code": "label-missing", "message": "m", "remedy": "r"}],
        "failed_reads": [{"is_ordinary": true, "is_transient": false, "project": "shop", "code": "api-disabled", "why": "w", "remedy": "r"}],
        "exemptions": {disk: {"cmek": "why"}},
        "disks": [{"resource": disk, "type": "pd-ssd", "gb": 7, "labels": {"a": "b"}, "vms": [], "schedules": ["s"],
            "last_snapshot": null, "snapshots_known": true, "key": "google-managed", "key_version": null}],
        "projects_found": [],
    }});
    let site = Site::new("state");
    let folder = site.folder.path(&format!("state/main/results/{}", days_ago(2)));
    fs::create_dir_all(&folder).unwrap();
    let file = fs::File::create(folder.join("030000.000000=shop=0-0-1-0-1.json.gz")).unwrap();
    flate2::write::GzEncoder::new(file, Default::default()).write_all(result.to_string().as_bytes()).unwrap();

    let run = site.run("report --stored projects/shop --format json --table disks");
    let report = run.json();
    assert_eq!(
        (run.code, &report["total"]["finding"], &project(&report, "shop")["age_hours"]),
        (0, &json!(1), &json!(50))
    );
    assert_eq!((&report["disks"][0]["gb"], &report["disks"][0]["exempt_reason"]), (&json!(7), &json!("why")));
    assert_eq!(report["targets"], json!(["projects/shop"]));
    assert!(run.stderr.contains("50 hours old") && run.stderr.contains("another policy file"), "{}", run.stderr);
}

#[test]
fn a_store_that_refuses_results_fails_no_sweep() {
    let site = Site::new("gs://ops-state/a");
    site.enforce();
    post(&format!("{}/_sim/fault", site.sim.url), &json!({"path": "results", "lasting": true, "effect": "denied"}));
    assert_eq!((site.run("apply").code, site.run("plan --check").code), (0, 0));
    assert!(site.run("report --stored --format json").stderr.contains("the state store is unreachable"));
}

const HEAD: &str = "version: 1\nid: main\nmode: enforce\nsafe_to_write: maker == 'unknown'\n";
const BACKUPS: &str = "snapshots: [{name: daily, schedule: {daily: '03:00'}, retain_days: 7, max_age: 30h}]";
const BACKED_UP: &str = "projects:
  - {id: shop, disks: [{name: data, age_hours: 99}], snapshots: [{name: copy, disk: data, age_hours: 3}]}
";

#[test]
fn a_new_schedule_and_a_deleted_vm_are_no_cases_after_an_apply() {
    let policy = POLICY.replace("mode: report", "mode: enforce\nsafe_to_write: maker == 'unknown'") + BACKUPS;
    let site = Site::with(&policy, WORLD, "state");
    for step in [json!({"label_vm": {"vm": "web-1", "labels": {"team": "b"}}}), json!({"delete_vm": "web-2"})] {
        site.step(step);
        assert_eq!(site.run("apply").code, 0);
        assert_eq!(site.stored()["policies"], site.run("report --format json").json()["policies"]);
    }
    assert_eq!(site.stored()["policies"]["dns"]["compliant"], 2);
}

#[test]
fn a_project_that_is_being_deleted_is_not_listed_once_its_records_are_gone() {
    let site = Site::new("state");
    site.enforce();
    site.run("apply");
    site.step(json!({"delete_project": "lab"}));
    site.run("apply");
    let report = site.stored();
    let ids: Vec<_> = report["projects"].as_array().unwrap().iter().map(|project| &project["id"]).collect();
    assert_eq!((json!(ids), &report["complete"]), (json!(["shop", "hub"]), &json!(true)));
}

#[test]
fn an_old_result_says_less_as_it_ages_and_its_snapshots_age_with_it() {
    let site = Site::with(&format!("{HEAD}scope: {{projects: [shop]}}\n{BACKUPS}"), BACKED_UP, "state");
    site.run("apply");
    let mut age = 0;
    for (days, verdict, backup, coverage, code) in [
        (1, "compliant", "fresh", "read", 0),
        (2, "unknown", "unknown", "read", 0),
        (60, "unknown", "unknown", "outdated", 1),
    ] {
        site.let_days_pass(days - age);
        age = days;
        let run = site.run("report --stored --format json --table disks");
        let (report, disk) = (run.json(), run.json()["disks"][0].take());
        assert_eq!((&report["total"][verdict], &disk["backup"]), (&json!(1), &json!(backup)), "{days}");
        assert_eq!(disk["snapshot_age_hours"], 3 + 24 * days);
        assert_eq!((&project(&report, "shop")["coverage"], run.code), (&json!(coverage), code), "{days}");
    }
    assert_eq!(site.stored()["storage"]["unscheduled"], Value::Null);
    site.run("apply");
    assert_eq!((&site.stored()["complete"], &site.stored()["total"]["compliant"]), (&json!(true), &json!(1)));
}

#[test]
fn a_project_is_unreadable_from_the_sweep_that_it_denies_to_the_next_that_reads_it() {
    let site = Site::with(&format!("{HEAD}scope: {{projects: [shop]}}\n{BACKUPS}"), BACKED_UP, "state");
    let standing = || {
        let report = site.stored();
        json!([project(&report, "shop")["coverage"], report["complete"], report["total"]["compliant"]])
    };
    site.run("apply");
    site.step(json!({"set_project_access": {"project": "shop", "denied": true}}));
    site.run("apply");
    assert_eq!(standing(), json!(["unreadable", false, 0]));
    site.step(json!({"set_project_access": {"project": "shop"}}));
    site.run("apply projects/shop");
    assert_eq!(standing(), json!(["read", true, 1]));
    assert_eq!(site.stored()["trend"][0]["complete"], true);
}

#[test]
fn a_shared_key_that_one_projects_sweep_has_fixed_is_compliant() {
    let key = "projects/hub/locations/us-central1/keyRings/main/cryptoKeys/disks";
    let policy = format!("{HEAD}scope: {{projects: [shop]}}\ncmek: [{{name: a, key: {key}, rotation_period: 90d}}]");
    let world = "projects: [{id: shop}, {id: hub, keys: [{name: disks}]}]";
    let site = Site::with(&policy.replace("enforce", "report"), world, "state");
    site.run("apply");
    assert_eq!(site.stored()["total"]["drift"], 1);
    fs::write(site.folder.path("steward.yaml"), policy).unwrap();
    site.run("apply projects/shop");
    let (stored, live) = (site.stored(), site.run("report --format json").json());
    assert_eq!((&stored["total"], &stored["findings"]), (&live["total"], &json!([])));
}

#[test]
fn the_trends_past_stays_and_a_day_that_lacks_a_project_is_marked() {
    let site = Site::new("state");
    let mut past = Vec::new();
    for step in [
        json!({"set_project_access": {"project": "lab"}}),
        json!({"set_project_access": {"project": "lab", "denied": true}}),
        json!({"set_project_access": {"project": "lab", "billing_disabled": true}}),
        json!({"set_project_access": {"project": "lab"}}),
        json!({"delete_project": "shop"}),
    ] {
        site.step(step);
        site.run("apply");
        let mut report = site.stored();
        let mut trend = std::mem::take(report["trend"].as_array_mut().unwrap());
        trend.iter_mut().for_each(|day| _ = day["day"].take());
        let today = trend.pop().unwrap();
        assert_eq!(trend, past);
        assert_eq!((&today["drift"], &today["complete"]), (&report["total"]["drift"], &report["complete"]));
        past.push(today);
        site.let_days_pass(1);
    }
    assert_eq!(Vec::from_iter(past.iter().map(|day| day["unread_projects"].clone())), [0, 1, 1, 0, 0]);
}

#[test]
fn the_first_day_of_a_trend_counts_the_projects_that_were_swept_before_it() {
    let site = Site::new("state");
    site.run("apply");
    site.let_days_pass(3);
    site.run("apply projects/lab");
    let today = |days: u8| site.run(&format!("report --stored --format json --days {days}")).json()["trend"].take();
    assert_eq!(today(1)[0], today(9)[3]);
    assert_eq!((&today(1)[0]["complete"], &today(1)[0]["unread_projects"]), (&json!(false), &json!(2)));
}

#[test]
fn a_disk_that_refuses_a_write_leaves_its_project_swept() {
    let policy = format!("{HEAD}scope: {{projects: [shop]}}\nlabels: [{{name: cost, keys: [team]}}]");
    let site = Site::with(&policy, WORLD, "state");
    let fault = json!({"path": "web-1/setLabels", "lasting": true, "effect": "denied"});
    post(&format!("{}/_sim/fault", site.sim.url), &fault);
    let applied = site.run("apply --output json");
    let projects = &applied.json()["projects"];
    assert_eq!((applied.code, &projects["swept"], &projects["permission_denied"]), (1, &json!(1), &json!([])));
    let report = site.stored();
    assert_eq!((&project(&report, "shop")["coverage"], &report["total"]["drift"]), (&json!("read"), &json!(1)));

    let serve = format!("serve --listen 127.0.0.1:0 --log-format json --api-endpoint {}", site.sim.url);
    let agent = Daemon::start(&mut site.folder.steward(&serve));
    post(&format!("{}/commands", agent.url), &json!({"command": "sweep"}));
    let log = eventually("the answer's line", || Some(agent.output()).filter(|log| log.contains("message handled")));
    assert!(log.contains("change failed") && log.contains("project swept"), "{log}");
}

#[test]
fn a_consistency_group_is_no_schedule_under_a_file_with_no_snapshot_rule() {
    let world = "projects:
  - id: shop
    schedules: [{name: theirs}, {name: group, set: {snapshotSchedulePolicy: null, diskConsistencyGroupPolicy: {}}}]
    disks: [{name: a, schedules: [group]}, {name: b, schedules: [group, theirs]}, {name: c}]";
    let site =
        Site::with(&format!("{HEAD}scope: {{projects: [shop]}}\nlabels: [{{name: a, keys: [a]}}]"), world, "state");
    let schedules = || {
        site.run("apply");
        let report = site.run("report --stored --format json --table disks").json();
        report["disks"].as_array().unwrap().iter().map(|disk| disk["schedules"].clone()).collect::<Value>()
    };
    let needs = site.folder.run("permissions --output json").json();
    assert!(needs["policies"]["labels"].to_string().contains("compute.resourcePolicies.list"), "{needs}");
    assert_eq!(schedules(), json!([[], ["theirs"], []]));
    let fault = json!({"path": "/resourcePolicies", "lasting": true, "effect": "denied"});
    post(&format!("{}/_sim/fault", site.sim.url), &fault);
    assert_eq!(schedules(), json!([null, null, []]));
}
