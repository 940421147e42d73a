//! `steward init`.

use std::fs::read_to_string;

use serde_json::json;

use crate::process::Folder;

#[test]
fn every_starter_is_valid_and_in_report_mode_with_the_terraform_warning() {
    let key = "projects/k/locations/{region}/keyRings/r/cryptoKeys/{project}";
    for (flags, rules) in [
        ("--organization 123".to_owned(), 2),
        (
            "--folder folders/1 --folder 2 --project a,example.com:b --id no --label-keys on,app-* --terraform 5.4"
                .into(),
            2,
        ),
        (format!("--project shop --dns-zone projects/n/managedZones/z --kms-key {key} --terraform v7.33.0"), 4),
    ] {
        let folder = Folder::with(&[]);
        let written = folder.run(&format!("init {flags}"));
        assert!(written.code == 0 && written.stderr.contains("safe_to_write"), "{}", written.stderr);
        assert!(read_to_string(folder.path("steward.yaml")).unwrap().contains("REPLACE the VM"));
        let checked = folder.run("validate");
        assert!(checked.stdout.contains(&format!("{rules} rules")) && checked.stdout.contains("mode is report"));
        assert_eq!(checked.stderr, "");
    }
}

#[test]
fn only_the_answer_none_frees_older_vms_and_no_answer_frees_terraforms() {
    let world = "projects: [{id: shop, vms: [{name: new, labels: &all {team: a, env: prod, cost-center: c}}, \
                 {name: old, made_by: unknown, labels: *all}, {name: tf, made_by: terraform, labels: *all}]}]";
    for (answer, held) in [("unknown", 2), ("yes", 2), ("5.45", 2), ("7.33", 2), ("none", 1)] {
        let folder = Folder::with(&[("world.yaml", world)]);
        let said = folder.run(&format!("init --project shop --terraform {answer}")).stderr;
        let policies = &folder.run("report --world world.yaml --format json").json()["policies"];
        assert_eq!([&policies["labels"]["finding"], &policies["snapshots"]["finding"]], [&json!(held); 2], "{answer}");
        for text in [said, folder.run("validate").stdout, folder.run("plan --world world.yaml").stdout] {
            assert_eq!(text.contains("add this to the policy file"), answer != "none", "{answer}: {text}");
        }
    }
}

#[test]
fn a_file_is_replaced_only_with_force() {
    let folder = Folder::with(&[("steward.yaml", "mine")]);
    let refused = folder.run("init --project shop");
    assert!(refused.code == 1 && refused.stderr.contains("--force"));
    assert_eq!(read_to_string(folder.path("steward.yaml")).unwrap(), "mine");
    assert_eq!((folder.run("init --project shop --force").code, folder.run("validate").code), (0, 0));
}

fn id_in(folder: &Folder) -> String {
    let policy = read_to_string(folder.path("steward.yaml")).unwrap();
    policy.lines().find_map(|line| line.strip_prefix("id: ")).unwrap().trim_matches('"').into()
}

fn id_after(command: &str) -> String {
    let folder = Folder::with(&[]);
    folder.run(command);
    id_in(&folder)
}

#[test]
fn each_file_gets_an_id_of_its_own_unless_one_is_given() {
    assert_ne!(id_after("init --project shop"), id_after("init --project shop"));
    assert_eq!(id_after("init --project shop --id main"), "main");
}

#[test]
fn a_new_id_has_no_hyphen_so_no_other_deployment_takes_its_schedules_for_its_own() {
    let id = id_after("init --project main-shop");
    assert!(id.chars().all(|c| c.is_ascii_alphanumeric()), "{id}");
}

#[test]
fn replacing_a_file_says_which_id_was_given_up() {
    let folder = Folder::with(&[]);
    folder.run("init --project shop");
    let first = id_in(&folder);
    assert!(folder.run("init --project shop --force").stderr.contains(&format!("`id: {first}`")));
}

#[test]
fn a_missing_or_bad_answer_writes_nothing() {
    let folder = Folder::with(&[]);
    for (flags, says) in [
        ("", "no terminal"),
        ("--project a --label-keys Team", "try `team`"),
        ("--project a --terraform new", "such as 6.12"),
    ] {
        let refused = folder.run(&format!("init {flags}"));
        assert!(refused.code != 0 && refused.stderr.contains(says), "{}", refused.stderr);
        assert!(!folder.path("steward.yaml").exists());
    }
}
