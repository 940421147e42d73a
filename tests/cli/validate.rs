//! `steward validate`. `src/config/tests.rs` has each kind of mistake.

use crate::process::Folder;

const HEAD: &str = "version: 1\nid: main\nscope: {projects: [shop]}\n";

#[test]
fn an_expired_exemption_is_a_warning_with_its_place() {
    let policy = format!("{HEAD}exemptions:\n  - {{when: 'true', reason: audit, until: 2020-01-31}}\n");
    let checked = Folder::with(&[("steward.yaml", &policy)]).run("validate");
    assert_eq!(checked.code, 0);
    assert!(
        checked.stderr.contains("ended on 2020-01-31") && checked.stderr.contains("steward.yaml:5:42"),
        "{}",
        checked.stderr
    );
}

#[test]
fn a_file_that_is_huge_or_has_bad_bytes_is_refused_by_name() {
    let folder = Folder::with(&[("huge.yaml", &"#".repeat(2 << 20))]);
    std::fs::write(folder.path("latin1.yaml"), [HEAD.as_bytes(), b"# caf\xe9\n"].concat()).unwrap();
    for (file, says) in [("huge.yaml", "limit of 1 MiB"), ("latin1.yaml", "line 4 is not UTF-8")] {
        let refused = folder.run(&format!("validate {file}"));
        assert!(
            refused.code == 1 && refused.stderr.contains(file) && refused.stderr.contains(says),
            "{}",
            refused.stderr
        );
    }
}

#[test]
fn a_mistake_past_column_65535_is_shown_safely_in_a_policy_a_world_and_a_scenario() {
    let folder = Folder::with(&[("far.yaml", &format!("{{{}nope: 1}} # \x1b[2J\n", " ".repeat(70_000)))]);
    for command in ["validate far.yaml", "sim --listen 127.0.0.1:0 --world far.yaml", "test far.yaml"] {
        let refused = folder.run(command);
        let shown = refused.stdout + &refused.stderr;
        assert!(refused.code == 1 && shown.contains("far.yaml:1:700") && !shown.contains('\x1b'), "{command}: {shown}");
    }
}
