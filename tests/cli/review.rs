//! `plan` with `--summary`, `--against`, `--output markdown`, `--world` and `--inventory`.

use serde_json::{Value, json};

use crate::{example, http, process::Folder};

const HEAD: &str =
    "version: 1\nid: main\nmode: enforce\nsafe_to_write: maker == 'unknown'\nscope: {projects: [shop]}\n";

fn folder(world: &str, old: &str, new: &str) -> Folder {
    let (old, new) = (format!("{HEAD}{old}"), format!("{HEAD}{new}"));
    Folder::with(&[("world.yaml", world), ("old.yaml", &old), ("steward.yaml", &new)])
}

/// These fields of each item, as a line.
fn rows(list: &Value, fields: &[&str]) -> Vec<String> {
    let cell = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let row = |item: &Value| fields.iter().map(|field| cell(&item[field])).collect::<Vec<_>>().join(" ");
    list.as_array().unwrap().iter().map(row).collect()
}

#[test]
fn a_plan_of_1000_disks_has_a_short_summary_and_fits_a_comment() {
    let world = "projects: [{id: shop, vms: [{name: a, count: 990, labels: {team: a}},
        {name: z, count: 10, labels: {team: a}, disks: [{labels: {team: b}}]}]}]";
    let folder = folder(world, "", "labels: [{name: cost, keys: [team]}]");
    let summary = folder.run("plan --world world.yaml --summary --check");
    assert!(summary.code == 3 && summary.stdout.lines().count() < 20, "{}{}", summary.stdout, summary.stderr);
    assert!(
        summary.stdout.starts_with("Overwrites\n     10 set-labels [labels/cost], planned\n"),
        "{}",
        summary.stdout
    );
    assert!(summary.stdout.contains("disks/z-1  - team: b, + team: a\n") && summary.stdout.contains("and 987 more"));

    let comment = folder.run("plan --world world.yaml --output markdown").stdout;
    let shown = comment.matches("planned set-labels").count();
    assert!(comment.len() < 62_000 && shown > 100 && comment.contains("disks/z-10\n"));
    assert!(comment.contains(&format!("Left out to fit a comment: {} more items.", 1000 - shown)));
    assert!(comment.contains("| 10 | **overwrite** `set-labels` | `labels/cost` | planned |"));
}

#[test]
fn a_summary_puts_removals_first_and_gives_the_numbers_to_approve() {
    let world = "projects: [{id: shop, dns_zones: [{name: corp, dns_name: corp.example.}],
        vms: [{name: web, count: 4, labels: {team: a}, disks: [{labels: {team: b}}, {}]}]}]";
    let dns = "dns: [{name: internal, zone: projects/shop/managedZones/corp, hostname: '{name}.{project}'";
    let new = format!(
        "{dns}, when: '\"taem\" in labels'}}]\nlabels: [{{name: cost, keys: [team], disks: all}}]\n\
         checks: [{{name: owned, kind: instance, assert: '\"owner\" in labels'}}]"
    );
    let folder = folder(world, &format!("{dns}}}]"), &new);
    let sim = folder.sim();
    let run = |command: &str| folder.run(&format!("{command} --api-endpoint {}", sim.url));
    assert_eq!(run("apply --config old.yaml").code, 0);
    let summary = run("plan --summary --output json").json();
    let expected = ["removal change-records 4", "overwrite set-labels 4", "other set-labels 4"];
    assert_eq!(rows(&summary["changes"], &["effect", "action", "count"]), expected);
    assert_eq!(summary["changes"][0]["examples"].as_array().unwrap().len(), 3);
    assert_eq!(rows(&summary["findings"], &["code", "rule", "count"]), ["check-failed owned 4"]);
    assert_eq!(summary["to_approve"], json!({"max_deletes": 4, "max_overwrites": 4}));
    for flags in ["--summary", "--output markdown", "--summary --output markdown --against old.yaml"] {
        let shown = run(&format!("plan {flags}")).stdout;
        assert!(shown.contains("--max-deletes 4 --max-overwrites 4"), "{shown}");
    }
}

#[test]
fn against_shows_only_what_differs_and_makes_each_call_once() {
    let world = "projects: [{id: shop, vms: [{name: same, labels: {team: a}}, {name: gone, labels: {env: a}},
        {name: new, labels: {app: a}}, {name: held, labels: {tier: a}}]}]";
    let old = "labels: [{name: cost, keys: [team, env]}, {name: tiers, keys: [tier]}]
checks: [{name: safe, kind: instance, assert: 'name != \"gone\" || resource.?description.hasValue()'}]";
    let new = "labels: [{name: cost, keys: [team, app]}, {name: tiers, keys: [tier], mode: report}]
checks: [{name: safe, kind: instance, assert: 'name != \"new\" || resource.?hostname.hasValue()'}]";
    let folder = folder(world, old, new);
    let sim = folder.sim();
    let run = |flags: &str| folder.run(&format!("plan {flags} --api-endpoint {}", sim.url));
    let compared = run("--against old.yaml --output json --check");
    let calls: Vec<_> = http::get(&format!("{}/_sim/calls", sim.url)).as_array().unwrap().clone();
    for list in ["/aggregated/instances", "/aggregated/disks"] {
        assert_eq!(calls.iter().filter(|call| call["path"].as_str().unwrap().contains(list)).count(), 1, "{calls:#?}");
    }
    let (json, zone) = (compared.json(), "projects/shop/zones/us-central1-a");
    let changes =
        ["gone gone planned", "held different held", "new new planned"].map(|it| format!("{zone}/disks/{it}"));
    assert_eq!(rows(&json["changes"], &["resource", "difference", "status"]), changes);
    assert_eq!(json["changes"][1]["was"]["status"], "planned");
    let findings = ["gone gone", "new new"].map(|it| format!("{zone}/instances/{it}"));
    assert_eq!((compared.code, rows(&json["findings"], &["resource", "difference"])), (3, findings.into()));

    let text = run("--against old.yaml").stdout;
    assert!(text.contains("  was: planned set-labels") && text.contains("  now: held    set-labels"), "{text}");
    assert!(text.ends_with("The files differ in 3 changes and 2 findings.\n") && !text.contains("disks/same"));
    assert!(run("--against old.yaml --summary").stdout.contains("held: mode is report (was planned)"));
}

#[test]
fn a_file_does_not_differ_from_itself_even_after_a_passing_failure() {
    let key = "projects/shop/locations/us-central1/keyRings/main/cryptoKeys/disks";
    let rules = format!("labels: [{{name: a, keys: [team]}}]\ncmek: [{{name: k, key: {key}, rotation_period: 90d}}]");
    let world = "projects: [{id: shop, keys: [{name: disks}], vms: [{name: web, labels: {team: a}}]}]";
    let folder = folder(world, &rules, &rules);
    let sim = folder.sim();
    let fault = json!({"path": "/aggregated/disks", "times": 3, "effect": {"status": 503}});
    assert_eq!(http::post(&format!("{}/_sim/fault", sim.url), &fault), 200);
    let compared = folder.run(&format!("plan --against old.yaml --check --api-endpoint {}", sim.url));
    assert!(compared.code == 0 && compared.stdout.ends_with("The two files do the same.\n"), "{}", compared.stdout);
    assert!(compared.stdout.contains("New file. Changes: 2 planned."), "{}", compared.stdout);
}

#[test]
fn an_inventory_serves_two_files_that_name_different_zones() {
    let policy = |zone: &str| {
        format!(
            "version: 1\nid: main\nscope: {{folders: [42]}}\n\
             dns: [{{name: internal, zone: projects/hub/managedZones/{zone}, hostname: '{{name}}.{{project}}'}}]"
        )
    };
    let vms = example("cost-allocation/instances.json");
    let folder = Folder::with(&[("steward.yaml", &policy("new")), ("old.yaml", &policy("old")), ("vms.json", &vms)]);
    let compared = folder.run("plan --inventory vms.json --against old.yaml --output json");
    let json = compared.json();
    assert_eq!(json["findings"], json!([]));
    assert_eq!(json["changes"][0]["after"]["zone"], "projects/hub/managedZones/new");
    assert_eq!(json["changes"][0]["was"]["after"]["zone"], "projects/hub/managedZones/old");
    assert_eq!(compared.stderr.matches("Each DNS zone is taken to be empty").count(), 1);
}

#[test]
fn markdown_keeps_the_clouds_text_in_code_and_is_for_plan_alone() {
    let world = r#"projects: [{id: shop, vms: [{name: web, labels: {team: a},
        disks: [{set: {labels: {team: "\n```\n@all <img src=x> [a](b)"}}}]}]}]"#;
    let folder = folder(world, "", "labels: [{name: cost, keys: [team]}]");
    for flags in ["", "--summary"] {
        let comment = folder.run(&format!("plan --world world.yaml --output markdown {flags}"));
        let (before, rest) = comment.stdout.split_once("\n````text\n").expect(&comment.stderr);
        let (code, after) = rest.split_once("\n````\n").unwrap();
        assert!(code.contains("@all <img") && !before.contains('@') && !after.contains('@'), "{}", comment.stdout);
    }
    let sim = folder.sim();
    let apply = format!("apply --api-endpoint {}", sim.url);
    for command in [apply.as_str(), "validate", "explain --world world.yaml projects/shop/zones/z/disks/d"] {
        let refused = folder.run(&format!("{command} --output markdown"));
        assert!(refused.code == 2 && refused.stderr.contains("invalid value 'markdown'"), "{command}");
    }
}

#[test]
fn a_comparison_begins_with_the_records_that_the_new_file_abandons() {
    let world = "projects: [{id: other}, {id: shop, vms: [{name: web, count: 2}],
        dns_zones: [{name: corp, dns_name: corp.example.}, {name: next, dns_name: next.example.}]}]";
    let old = "dns: [{name: internal, zone: projects/shop/managedZones/corp, hostname: '{name}.{project}'}]";
    let folder = folder(world, old, "");
    let sim = folder.sim();
    let run = |command: &str| folder.run(&format!("{command} --api-endpoint {}", sim.url));
    assert_eq!(run("apply --config old.yaml").code, 0);

    let text = run("plan --against old.yaml --check");
    let start =
        "DNS records that the new file abandons\n  2 records of the rule internal in projects/shop/managedZones/corp";
    assert!(text.code == 3 && text.stdout.starts_with(start), "{}{}", text.stdout, text.stderr);
    assert!(run("plan --against old.yaml --output markdown").stdout.contains("2 records of the rule internal"));

    let whole = format!("{HEAD}{old}");
    for (from, to, cause) in [
        ("/corp", "/next", Some("zone-not-named")),
        ("[shop]", "[other]", Some("project-out-of-scope")),
        ("id: main", "id: second", Some("id-changed")),
        ("internal", "renamed", None),
    ] {
        std::fs::write(folder.path("steward.yaml"), whole.replace(from, to)).unwrap();
        let review = run("plan --against old.yaml --output json").json();
        let expected = Vec::from_iter(cause.map(|cause| format!("internal {cause} 2")));
        assert_eq!(rows(&review["abandoned"], &["rule", "cause", "records"]), expected, "{to}");
    }
}

/// `KIND MESSAGE RESOURCES` for each risk of going from the old rules, which have been applied, to the new ones.
fn risks(world: &str, old: &str, new: &str) -> Vec<String> {
    let folder = folder(world, old, new);
    let sim = folder.sim();
    let run = |command: &str| folder.run(&format!("{command} --api-endpoint {}", sim.url));
    assert_eq!(run("apply --config old.yaml").code, 0);
    rows(&run("plan --against old.yaml --output json").json()["risks"], &["kind", "message", "resources"])
}

#[test]
fn a_new_write_is_a_risk_only_on_a_tools_resource() {
    let world = "projects: [{id: shop, vms: [{name: by-hand, labels: {team: a}},
        {name: coded, count: 2, labels: {team: a, goog-terraform-provisioned: 'true'}}]}]";
    let (held, forced) =
        ("labels: [{name: cost, keys: [team]}]", "labels: [{name: cost, keys: [team], terraform: enforce}]");
    let risk = "tool-write set-labels on boot disks of VMs that Terraform made, and could replace 2";
    assert_eq!(risks(world, held, forced), [risk]);
    assert_eq!(risks(world, "", forced), [risk]);
    assert_eq!(risks(world, "", held), [""; 0]);
}

#[test]
fn trusting_unknown_makers_is_a_risk_once() {
    let rule = |keys: &str| format!("labels: [{{name: cost, keys: [{keys}]}}]");
    let folder = folder("", "", &rule("team"));
    for (name, kind) in [("vms.json", "instances"), ("disks.json", "disks")] {
        std::fs::write(folder.path(name), example(&format!("cost-allocation/{kind}.json"))).unwrap();
    }
    let head = HEAD.replace("projects: [shop]", "organization: 1");
    std::fs::write(folder.path("steward.yaml"), head.clone() + &rule("team")).unwrap();
    for (old, is_risk) in [(head.replace("safe_to_write: maker == 'unknown'\n", ""), true), (head, false)] {
        std::fs::write(folder.path("old.yaml"), old + &rule("none")).unwrap();
        let text = folder.run("plan --inventory vms.json --inventory disks.json --against old.yaml").stdout;
        assert!(text.contains("new: planned set-labels"), "{text}");
        assert_eq!(text.contains("boot disks of VMs that Terraform may have made"), is_risk, "{text}");
    }
}

#[test]
fn each_way_to_weaken_backups_is_a_risk_and_a_stronger_or_renamed_rule_is_none() {
    let world = "projects: [{id: shop, vms: [{name: web, count: 2}]}]";
    let old = "snapshots: [{name: daily, schedule: {daily: '03:00'}, retain_days: 7, on_disk_delete: keep}]";
    let exempt = "}]\nexemptions: [{when: 'name == \"web-1\"', reason: scratch}]";
    for (from, to, expected) in [
        ("days: 7", "days: 2", Some("the rule daily keeps snapshots for 2 days, in place of 7 0")),
        (
            "daily: '03:00'",
            "weekly: [{day: monday, at: '03:00'}]",
            Some("the rule daily leaves 168 hours between snapshots, in place of 24 0"),
        ),
        (", on_disk_delete: keep", "", Some("the rule daily no longer keeps the snapshots of a deleted disk 0")),
        ("}]", ", max_age: none}]", Some("the rule daily no longer checks the age of backups 0")),
        ("}]", ", max_age: 3d}]", Some("the rule daily accepts a backup of 72 hours, in place of 28 0")),
        ("}]", ", mode: report}]", Some("the rule daily only reports, so new disks get no schedule 0")),
        (old, "", Some("the rule daily is gone, so new disks do not get its schedule 0")),
        ("}]", ", when: 'false', detach: true}]", Some("disks lose a schedule 2")),
        ("}]", ", when: 'false'}]", Some("disks are no longer selected, so their backups are not checked 2")),
        ("}]", exempt, Some("disks become exempt, so their backups are not checked 1")),
        ("days: 7", "days: 30", None),
        ("daily: '03:00'", "hourly: {every: 6, from: '03:00'}", None),
        ("name: daily", "name: nightly, renamed_from: [daily]", None),
    ] {
        let expected = Vec::from_iter(expected.map(|risk| format!("weaker-backup {risk}")));
        assert_eq!(risks(world, old, &old.replace(from, to)), expected, "{to}");
    }
}

#[test]
fn a_comparison_begins_with_its_risks_in_every_form() {
    let world = "settings: {rrsets_per_zone: 6}
projects: [{id: shop, vms: [{name: web, count: 3, made_by: terraform, labels: {team: a}}], dns_zones: [{name: corp, dns_name: corp.example.}]}]";
    let old = "snapshots: [{name: daily, schedule: {daily: '03:00'}, retain_days: 7}]";
    let new = "labels: [{name: cost, keys: [team], terraform: enforce}]
dns: [{name: internal, zone: projects/shop/managedZones/corp, hostname: '{name}.{project}'}]";
    let folder = folder(world, old, new);
    for flags in ["", "--summary", "--output markdown"] {
        let text = folder.run(&format!("plan --world world.yaml --against old.yaml {flags}")).stdout;
        let parts =
            ["New writes to a tool's", "Weaker backups", "Quota", "its quota is 6 record sets", "change-records"];
        let places = parts.map(|part| text.find(part).unwrap_or_else(|| panic!("no {part} in {text}")));
        assert!(places.is_sorted() && places[0] < 50, "{text}");
    }
}
