//! `steward terraform-check` around a program that fails or hangs. The CI steps run it with the real ones.

use std::{
    fs::{Permissions, create_dir, read_dir, set_permissions},
    os::unix::fs::PermissionsExt,
    process::Command,
};

use rustix::process::{Pid, Signal, kill_process};

use crate::process::{Folder, eventually, finish};

/// Has a `terraform` that saves its plan and then runs `script`.
fn folder_with(script: &str) -> Folder {
    let save = r#"for word; do case $word in -out=*) echo hunter2 >"${word#-out=}";; esac; done"#;
    let folder = Folder::with(&[("terraform", &format!("#!/bin/sh\n{save}\n{script}\n"))]);
    set_permissions(folder.path("terraform"), Permissions::from_mode(0o755)).unwrap();
    create_dir(folder.path("tmp")).unwrap();
    folder
}

fn check(folder: &Folder) -> Command {
    let mut command = folder.steward("terraform-check --program ./terraform --api-endpoint http://127.0.0.1:1");
    command.env("TMPDIR", folder.path("tmp")).env("PATH", "/usr/bin:/bin");
    command
}

fn files_left(folder: &Folder) -> usize {
    read_dir(folder.path("tmp")).unwrap().count()
}

#[test]
fn a_missing_program_is_an_error() {
    let run = Folder::with(&[]).run("terraform-check --program ./absent --api-endpoint http://127.0.0.1:1");
    assert_eq!((run.code, run.stdout.as_str()), (1, ""));
    assert!(run.stderr.contains("cannot run ./absent"), "{}", run.stderr);
}

#[test]
fn a_failed_plan_is_explained_without_its_output() {
    let diagnostic = r#"{"diagnostic": {"severity": "error", "summary": "No value for required variable hunter2", "range": {"filename": "main.tf", "start": {"line": 7}}}}"#;
    let folder = folder_with(&format!("echo '{diagnostic}'; echo hunter2 >&2; exit 1"));
    let run = finish(&mut check(&folder), "");
    assert_eq!((run.code, run.stdout.as_str(), files_left(&folder)), (1, "", 0));
    assert!(run.stderr.contains("A variable has no value") && run.stderr.contains("main.tf:7"), "{}", run.stderr);
    assert!(!run.stderr.contains("hunter2"), "{}", run.stderr);
}

#[test]
fn a_signal_stops_the_program_and_leaves_no_plan() {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let folder = folder_with("trap 'touch stopped; exit 1' TERM; touch started; while :; do sleep 0.1; done");
        let mut steward = check(&folder).spawn().unwrap();
        eventually("the plan", || folder.path("started").exists().then_some(()));
        assert_eq!(files_left(&folder), 1);
        kill_process(Pid::from_child(&steward), signal).unwrap();
        assert_eq!(steward.wait().unwrap().code(), Some(1));
        assert_eq!((folder.path("stopped").exists(), files_left(&folder)), (true, 0));
    }
}
