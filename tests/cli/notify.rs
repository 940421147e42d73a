//! `notify`, with a webhook on a loopback port.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
};

use axum::http::{StatusCode, header::RETRY_AFTER};
use serde_json::{Value, json};

use crate::{
    http::{client, get, post},
    process::{Daemon, Folder, Run, finish},
};

const SECRET: &str = "hunter2";
const HEAD: &str = "version: 1
id: main
mode: enforce
safe_to_write: maker == 'unknown'
scope: {organization: 123456789012}
labels: [{name: cost, keys: [team], required: true}]
";
const WORLD: &str = "folders: [{id: 7}]
projects:
  - {id: shop, labels: {team: payments}, vms: [{name: web, count: 2}], disks: []}
  - {id: lab, folder: 7, vms: [{name: scratch}]}
  - {id: tidy}
";

#[derive(Default)]
struct Inbox {
    /// Each request's body, whatever it was answered with.
    messages: Vec<Value>,
    /// The statuses of the next answers. After them, 200.
    refusals: VecDeque<u16>,
}

struct Site {
    folder: Folder,
    sim: Daemon,
    url: String,
    inbox: Arc<Mutex<Inbox>>,
    _webhook: tokio::runtime::Runtime,
}

impl Site {
    fn new(world: &str, rules: &str) -> Self {
        let (inbox, runtime) = (Arc::new(Mutex::new(Inbox::default())), tokio::runtime::Runtime::new().unwrap());
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let (url, shared) = (format!("http://{}/hook/{SECRET}", listener.local_addr().unwrap()), inbox.clone());
        let receive = async move |body: String| {
            let mut inbox = shared.lock().unwrap();
            inbox.messages.push(serde_json::from_str(&body).unwrap());
            (StatusCode::from_u16(inbox.refusals.pop_front().unwrap_or(200)).unwrap(), [(RETRY_AFTER, "1")], SECRET)
        };
        runtime.spawn(axum::serve(listener, axum::Router::new().fallback(receive)).into_future());
        let folder = Folder::with(&[("world.yaml", world), ("steward.yaml", &format!("{HEAD}{rules}"))]);
        Self { sim: folder.sim(), folder, url, inbox, _webhook: runtime }
    }

    fn command(&self, line: &str) -> std::process::Command {
        let mut command = self.folder.steward(&format!("{line} --api-endpoint {} --state state", self.sim.url));
        command.env("HOOK", format!("{}\n", self.url));
        command
    }

    fn run(&self, line: &str) -> Run {
        finish(&mut self.command(line), "")
    }

    fn take(&self) -> Vec<Value> {
        std::mem::take(&mut self.inbox.lock().unwrap().messages)
    }

    /// `PROJECT +NEW -RESOLVED` for each CloudEvent of a sweep.
    fn sweep(&self) -> Vec<String> {
        self.run("apply");
        let line = |event: &Value| {
            let (data, counts) = (&event["data"], &event["data"]["counts"]);
            format!("{} +{} -{}", data["project"].as_str().unwrap(), counts["new"], counts["resolved"])
        };
        let mut lines: Vec<_> = self.take().iter().map(line).collect();
        lines.sort();
        lines
    }

    fn set_rules(&self, rules: &str) {
        std::fs::write(self.folder.path("steward.yaml"), format!("{HEAD}{rules}")).unwrap();
    }

    fn resize(&self, group: &str, size: usize) {
        self.control("step", json!({"resize_group": {"group": group, "size": size}}));
    }

    /// The one message of a sweep.
    fn message(&self) -> Value {
        self.run("apply");
        let [message] = <[Value; 1]>::try_from(self.take()).unwrap();
        message
    }

    fn control(&self, route: &str, body: Value) {
        assert_eq!(post(&format!("{}/_sim/{route}", self.sim.url), &body), 200);
    }
}

const EVERYTHING: &str = "notify: [{name: all, webhook_env: HOOK}]\n";
const NOTHING: [&str; 0] = [];

#[test]
fn only_what_is_new_or_resolved_is_sent_and_only_by_a_real_sweep() {
    let site = Site::new(WORLD, EVERYTHING);
    for line in ["plan", "report --format json", "run sweep --dry-run", "run sweep --policies labels"] {
        assert_eq!((site.run(line).code, site.take()), (0, vec![]), "{line}");
    }
    assert_eq!(site.sweep(), ["lab +1 -0", "shop +2 -0"]);
    assert_eq!(site.sweep(), NOTHING);
    site.control("step", json!({"label_vm": {"vm": "shop/web-1", "labels": {"team": "a"}}}));
    site.control("step", json!({"delete_vm": "lab/scratch"}));
    site.control("step", json!({"create_vm": {"name": "new"}}));
    assert_eq!(site.sweep(), ["shop +1 -1"]);
}

#[test]
fn the_ignore_label_resolves_nothing() {
    let world = "projects: [{id: shop, vms: [{name: web, disks: [{age_hours: 99}]}], dns_zones: [{name: corp, dns_name: corp.example.}]}]
settings: {rrsets_per_zone: 3}";
    let rules = "snapshots: [{name: daily, schedule: {daily: '03:00'}, retain_days: 7, max_age: 26h}]
dns: [{name: internal, zone: projects/shop/managedZones/corp, hostname: '{name}.{project}'}]
checks: [{name: never, kind: instance, assert: 'false'}]\n";
    let site = Site::new(world, &[rules, EVERYTHING].concat());
    let codes = ["backup-stale", "check-failed", "label-missing", "zone-full"];
    assert_eq!(site.sweep(), [format!("shop +{} -0", codes.len())]);
    site.control("step", json!({"label_vm": {"vm": "web", "labels": {"steward-ignore": "true"}}}));
    assert_eq!(site.sweep(), NOTHING);
}

#[test]
fn what_could_not_be_read_is_not_resolved() {
    let site = Site::new(WORLD, EVERYTHING);
    site.sweep();
    for access in [json!({"denied": true}), json!({"billing_disabled": true}), json!({})] {
        let mut access = access;
        access["project"] = "shop".into();
        site.control("step", json!({"set_project_access": access}));
        assert_eq!(site.sweep(), NOTHING, "{access}");
    }
}

#[test]
fn a_rule_gets_the_findings_that_its_selector_chooses() {
    for (when, expected) in [
        (r#"project_labels.?team.orValue("") == "payments""#, &["shop +2 -0"][..]),
        (r#""7" in folders && finding.code == "label-missing""#, &["lab +1 -0"]),
        (r#"finding.resource.endsWith("web-2") && finding.rule == "cost" && project == "shop""#, &["shop +1 -0"]),
        (r#"finding.severity == "low" && project == "lab""#, &["lab +1 -0"]),
        (r#"finding.severity == "critical""#, &[]),
        // It fails on the projects that lack the label, and they are somebody else's.
        (r#"project_labels.team == "payments""#, &["shop +2 -0"]),
    ] {
        assert_eq!(Site::new(WORLD, &EVERYTHING.replace("}]", &format!(", when: '{when}'}}]"))).sweep(), expected);
    }
}

#[test]
fn a_failed_delivery_fails_nothing_else_and_comes_again_with_its_id() {
    let site = Site::new("projects: [{id: shop, vms: [{name: web}]}]", EVERYTHING);
    site.inbox.lock().unwrap().refusals = [500, 429].into();
    let agent = Daemon::start(&mut site.command("serve --listen 127.0.0.1:0 --log-format json"));
    let sweep = || -> Value {
        client()
            .post(format!("{}/commands", agent.url))
            .json(&json!({"command": "sweep"}))
            .send()
            .unwrap()
            .json()
            .unwrap()
    };
    let (first, second, third) = (sweep(), sweep(), sweep());
    assert_eq!((&first["outcome"], &second["notifications"][0]["error"]), (&json!("done"), &Value::Null));
    assert!(first["notifications"][0]["error"].as_str().unwrap().contains("500") && third["notifications"].is_null());
    let ids: Vec<_> = site.take().iter().map(|event| event["id"].clone()).collect();
    assert_eq!(ids, [(); 3].map(|()| first["notifications"][0]["id"].clone()));
    assert!(!format!("{first}{}", agent.output()).contains(SECRET));
}

#[test]
fn over_a_thousand_findings_make_one_short_message_that_mentions_nobody_and_links_nowhere() {
    let hostile =
        "<!channel> <users/all> <https://evil.example|click> @here www.evil.example a@evil.example 10.0.0.9 &lt;";
    let check = |n: usize| json!({"name": format!("c{n}"), "kind": "instance", "assert": "false", "message": hostile, "remedy": hostile.repeat(40)});
    let checks = format!("checks: {}\n", json!((0..6).map(check).collect::<Vec<_>>()));
    for format in ["slack", "google-chat"] {
        let rules = checks.clone() + &EVERYTHING.replace("}]", &format!(", format: {format}}}]"));
        let site = Site::new(
            "projects: [{id: shop, vms: [{name: web, count: 200, labels: {team: a}, disks: [{labels: {team: a}}]}]}]",
            &rules,
        );
        site.run("apply");
        let [message] = &site.take()[..] else { panic!("not one message") };
        let text = message["text"].as_str().unwrap();
        assert!(text.starts_with("1200 new findings in shop\n") && text.contains("channel"), "{text}");
        assert!(text.chars().count() <= 4000 && message.to_string().len() <= 32_000 && text.lines().count() <= 17);
        for live in ["<", ">", "@", "&", "://", "evil.example", "10.0"] {
            assert!(!text.contains(live), "{live} in {text}");
        }
    }
}

#[test]
fn a_brake_is_told_once_however_many_projects_it_holds_and_so_is_its_end() {
    let world = "projects: [{id: team, count: 6, vms: [{name: web, labels: {team: a}, disks: [{labels: {team: b}}]}]}]";
    let site = Site::new(world, &format!("{EVERYTHING}limits: {{max_overwrites: 3}}"));
    let told = |line: &str| {
        site.run(line);
        site.take().iter().map(|it| (it["type"].clone(), it["data"]["counts"]["new"].clone())).collect::<Vec<_>>()
    };
    assert_eq!(told("apply"), [(json!("steward.brakes.v1"), json!(1))]);
    assert_eq!(told("apply"), []);
    assert_eq!(told("run resume"), [(json!("steward.brakes.v1"), json!(0))]);
}

#[test]
fn a_shared_zones_finding_is_told_once_and_not_by_each_project() {
    let world = "projects: [{id: team, count: 3, vms: [{name: web, labels: {team: a}}]}, {id: hub}]";
    let rules = "dns: [{name: a, zone: projects/hub/managedZones/typo, hostname: '{name}.{project}'}]\n";
    assert_eq!(Site::new(world, &format!("{rules}{EVERYTHING}")).sweep(), [" +1 -0"]);
}

#[test]
fn a_test_message_shows_whether_a_rule_works() {
    let site =
        Site::new(WORLD, "notify: [{name: good, webhook_env: HOOK, format: slack}, {name: unset, webhook_env: NONE}]");
    assert_eq!(site.run("run test-notify --rule good").code, 0);
    assert!(site.take()[0]["text"].as_str().unwrap().starts_with("This is a test"));
    for (line, says) in [("run test-notify", "NONE is not set"), ("run test-notify --rule typo", "no such notify rule")]
    {
        let run = site.run(line);
        assert!(run.code == 1 && run.stdout.contains(says), "{}", run.stdout);
    }
    assert!(site.run("doctor").stdout.contains("rule unset: the variable NONE is not set"));
    let insecure =
        finish(site.command("run test-notify --rule unset").env("NONE", format!("ftp://127.0.0.1/{SECRET}")), "");
    assert!(insecure.stdout.contains("does not hold an https URL") && !insecure.stdout.contains(SECRET));
}

#[test]
fn a_scenario_expects_notifications_and_sends_none() {
    let scenario = "version: 1
world_file: world.yaml
steps:
  - send: sweep
    expect:
      findings: [{code: label-missing, resource: '*', count: 3}]
      notifications: [{rule: all, project: shop, new: 2}, {rule: all, project: lab, new: 1}]
  - do: {label_vm: {vm: lab/scratch, labels: {team: a}}}
    expect: {changes: [{action: set-labels, resource: disks/scratch}], notifications: []}
  - send: sweep
    expect:
      findings: [{code: label-missing, resource: '*', count: 2}]
      notifications: [{rule: all, project: lab, resolved: 1}]
";
    let site = Site::new(WORLD, EVERYTHING);
    let test = |scenario: &str| {
        std::fs::write(site.folder.path("a.yaml"), scenario).unwrap();
        finish(site.folder.steward("test a.yaml").env("HOOK", &site.url), "")
    };
    assert_eq!((test(scenario).code, site.take()), (0, vec![]));
    assert!(
        test(&scenario.replace("new: 2", "new: 3"))
            .stdout
            .contains("unexpected notification: {rule: all, project: shop")
    );
}

const BACKUPS: &str = "snapshots: [{name: daily, schedule: {daily: '03:00'}, retain_days: 7}]\n";
const TWO_CHECKS: &str = "checks: [{name: a, kind: instance, assert: '\"a\" in labels'}, {name: b, kind: instance, assert: '\"b\" in labels'}]\n";
const GROUP: &str = "projects: [{id: shop, groups: [{name: web, size: 2}]}]";

#[test]
fn a_group_that_scales_out_is_one_bullet_below_a_disk_with_no_backup_and_scaling_in_is_no_news() {
    let rules = [BACKUPS, TWO_CHECKS, &EVERYTHING.replace("}]", ", format: slack}]")].concat();
    let site = Site::new(&GROUP.replace("size: 2", "size: 0"), &rules);
    site.resize("web", 6);
    for (name, gb) in [("small", 10), ("vault", 5000)] {
        site.control(
            "step",
            json!({"create_disk": {"name": name, "size_gb": gb, "age_hours": 99, "labels": {"team": "a"}}}),
        );
    }
    let message = site.message();
    let text = message["text"].as_str().unwrap();
    let expected = [
        "5 new findings in shop, 2 critical",
        "• critical: 2 backup-stale (daily): disks/vault, disks/small",
        "• high: instanceGroupManagers/web (6 members): check-failed (a), check-failed (b), label-missing (cost)",
    ];
    assert_eq!(text.lines().filter(|line| !line.starts_with([' ', 'S'])).collect::<Vec<_>>(), expected);
    site.resize("web", 0);
    site.run("apply");
    assert_eq!(site.take(), [Value::Null; 0]);
}

#[test]
fn a_group_is_new_once_and_resolved_when_its_last_member_is_fixed() {
    let site = Site::new(GROUP, EVERYTHING);
    let message = site.message();
    let finding = &message["data"]["new"][0];
    assert_eq!(message["data"]["counts"]["new"], 1);
    assert_eq!(finding["resource"], "projects/shop/zones/us-central1-a/instanceGroupManagers/web");
    assert_eq!((&finding["members"], &finding["severity"]), (&json!(2), &json!("low")));
    site.resize("web", 8);
    assert_eq!(site.sweep(), NOTHING);
    // None of the members that the rule has heard of is left.
    site.resize("web", 0);
    site.resize("web", 2);
    assert_eq!(site.sweep(), NOTHING);

    let dump = get(&format!("{}/_sim/dump", site.sim.url));
    let members = dump["instances"].as_object().unwrap().values();
    for (member, expected) in members.zip([&NOTHING[..], &["shop +0 -1"]]) {
        site.control("step", json!({"label_vm": {"vm": member["name"], "labels": {"team": "a"}}}));
        assert_eq!(site.sweep(), expected);
    }
}

#[test]
fn what_is_deleted_exempt_or_no_longer_selected_is_not_resolved_and_is_new_when_it_is_back() {
    let world = "projects: [{id: shop, disks: [{name: data, age_hours: 99, labels: {team: a}}]}]";
    let rules = [BACKUPS, EVERYTHING].concat();
    let site = Site::new(world, &rules);
    assert_eq!(site.sweep(), ["shop +1 -0"]);
    let exempt = format!("{rules}exemptions: [{{when: 'true', reason: scratch}}]");
    for silencing in [exempt, rules.replace("name: daily", "name: daily, when: 'false'")] {
        site.set_rules(&silencing);
        site.run("apply");
        assert!(site.take().iter().all(|it| it["data"]["counts"]["resolved"] == 0), "{silencing}");
        site.set_rules(&rules);
        assert_eq!(site.message()["data"]["new"][0]["code"], "backup-stale", "{silencing}");
    }
    site.control("step", json!({"delete_disk": "data"}));
    assert_eq!(site.sweep(), NOTHING);
}

#[test]
fn an_ignored_disk_whose_backups_are_no_longer_checked_is_not_resolved() {
    let world =
        "projects: [{id: shop, disks: [{name: data, age_hours: 99, labels: {team: a, steward-ignore: 'true'}}]}]";
    let rules = [BACKUPS, EVERYTHING].concat();
    let site = Site::new(world, &rules);
    assert_eq!(site.sweep(), ["shop +1 -0"]);
    site.set_rules(&rules.replace("name: daily", "name: daily, max_age: none"));
    assert_eq!(site.sweep(), NOTHING);
}

#[test]
fn a_backup_resolves_the_finding_of_an_ignored_disk_and_a_zone_that_is_named_rightly_resolves_its_own() {
    let world = "projects: [{id: hub, dns_zones: [{name: corp, dns_name: corp.example.}]}, {id: shop,
        vms: [{name: web, labels: {team: a}}], disks: [{name: data, age_hours: 99, labels: {team: a, steward-ignore: 'true'}}]}]";
    let dns = "dns: [{name: a, zone: projects/hub/managedZones/typo, hostname: '{name}.{project}'}]\n";
    let rules = [&BACKUPS.replace("name: daily", "name: daily, when: 'name == \"data\"'"), dns, EVERYTHING].concat();
    let site = Site::new(world, &rules);
    assert_eq!(site.sweep(), [" +1 -0", "shop +1 -0"]);
    site.control("step", json!({"take_snapshot": {"project": "shop", "name": "now", "disk": "data"}}));
    site.set_rules(&rules.replace("typo", "corp"));
    assert_eq!(site.sweep(), [" +0 -1", "shop +0 -1"]);
}

#[test]
fn the_worst_findings_survive_the_cut_of_a_cloud_event() {
    let world = "projects: [{id: shop, vms: [{name: web, count: 300}, {name: z, labels: {team: a, goog-terraform-provisioned: 'true'}}]}]";
    let message = Site::new(world, EVERYTHING).message();
    let listed = message["data"]["new"].as_array().unwrap();
    assert_eq!(message["data"]["counts"]["new"], 301);
    assert!(listed.len() < 300);
    assert_eq!([&listed[0]["code"], &listed[1]["code"]], ["terraform-boot-disk", "label-missing"]);
}
