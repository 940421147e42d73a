//! The default seeds hold each of the rarer acts, and in some run the agents have to respond to it.

mod records;

use serde_json::Value;

use super::{
    DEFAULT_SEEDS,
    dump::{has_value, resources, snapshot_labels, text},
    evidence::{Evidence, Exchange},
    history::TERRAFORM_DISK,
    passing_runs,
    rules::Rules,
    scenario::Scenario,
    trial,
};

#[test]
fn some_seed_repairs_a_schedule_that_somebody_else_patched() {
    assert!(passing_runs().any(|run| run.rules == run.first_rules && run.applied("patch-schedule").next().is_some()));
}

#[test]
fn some_seed_patches_a_schedule_that_has_anothers_snapshot_label() {
    let keeps_label = |it: &Exchange| it.call.is_write && snapshot_labels(&it.call.request)["audit"] == "yes";
    assert!(passing_runs().any(|run| run.log.iter().any(keeps_label)));
}

#[test]
fn some_seed_rotates_the_key_by_command_and_rewraps_onto_the_new_version() {
    assert!(passing_runs().any(|run| {
        run.applied("promote-version").any(|promotion| {
            let version = format!("/cryptoKeyVersions/{}", promotion["after"]["primary"]);
            run.applied("rewrap").any(|rewrap| rewrap["after"]["key"].as_str().unwrap().ends_with(&version))
        })
    }));
}

#[test]
fn some_seed_migrates_a_disk_by_command() {
    assert!(passing_runs().any(|run| run.applied("migrate-key").next().is_some()));
}

#[test]
fn some_seed_writes_under_both_of_its_files() {
    assert!(passing_runs().any(|run| {
        let writes_under = |rules| run.log.iter().any(|it| it.call.is_write && it.rules == rules);
        run.rules != run.first_rules && writes_under(run.first_rules) && writes_under(run.rules)
    }));
}

#[test]
fn some_seed_replaces_a_schedule_after_its_file_changes() {
    let is_weekly = |change: &Value| change["before"]["schedule"].to_string().contains("-weekly-");
    assert!(passing_runs().any(|run| run.applied("detach-schedule").any(is_weekly)));
}

#[test]
fn some_seed_labels_a_disk_from_its_project_its_cluster_and_another_spelling() {
    for value in ["hq", "hq-gke", "yellow"] {
        assert!(passing_runs().any(|run| run.applied("set-labels").any(|it| it["after"]["team"] == value)), "{value}");
    }
}

#[test]
fn some_seed_adopts_an_address_and_some_a_pointer() {
    for ending in [".example.", ".arpa."] {
        assert!(passing_runs().any(|run| run.adopted().any(|name| text(name).ends_with(ending))), "{ending}");
    }
}

#[test]
fn some_seed_gives_a_vm_an_alias() {
    assert!(
        passing_runs().any(|run| run.applied("change-records").any(|it| it["after"].to_string().contains(".nick.")))
    );
}

#[test]
fn some_seed_hands_a_schedule_to_its_renamed_rule() {
    assert!(passing_runs().any(|run| run.applied("patch-schedule").any(|change| change["rule"] == "production")));
}

/// Whether some seed has an applied change of labels that passes the test, given its disk's name and its team before
/// and after.
fn some_team_moves(test: impl Fn(&str, &Value, &Value) -> bool) -> bool {
    let passes = |it: &Value| test(text(&it["resource"]), &it["before"]["team"], &it["after"]["team"]);
    passing_runs().any(|run| run.applied("set-labels").any(passes))
}

#[test]
fn some_seed_follows_a_project_and_some_gives_up_its_value_for_a_vms() {
    assert!(some_team_moves(|_, before, after| before == "hq" && after == "hq3"));
    assert!(some_team_moves(|_, before, after| before == "hq" && (after == "red" || after == "blue")));
}

/// This is too rare to count on among the default seeds, so later ones that have such a disk are run until it happens.
/// The search begins at the first of them that has it today.
#[test]
fn some_seed_moves_a_value_on_terraforms_disk() {
    let moves = |it: &Value| {
        let (before, after) = (&it["before"]["team"], &it["after"]["team"]);
        text(&it["resource"]).ends_with(TERRAFORM_DISK) && has_value(before) && before != after
    };
    let has_it = |run: &Evidence| run.applied("set-labels").any(moves);
    let may_have_it = |scenario: &Scenario| {
        scenario
            .to_string()
            .split_once(&format!("name: {TERRAFORM_DISK}"))
            .is_some_and(|(_, later)| later.contains("label_vm"))
    };
    let mut later = (756..20 * DEFAULT_SEEDS).map(Scenario::new).filter(may_have_it);
    assert!(later.any(|scenario| has_it(&trial(&scenario, None).unwrap())));
}

#[test]
fn some_seed_fills_an_empty_value() {
    assert!(some_team_moves(|_, before, after| before == "" && has_value(after)));
}

#[test]
fn some_seed_overwrites_an_edit_and_some_leaves_one() {
    assert!(some_team_moves(|_, before, after| before == "mine" && after != "mine"));
    let is_edited = |(name, disk): (&String, &Value)| name.ends_with("/late-data") && disk["labels"]["team"] == "mine";
    let has_the_default = |rules: &Rules| rules.all_disks && !rules.keep_conflicts && !rules.overwrites_anywhere;
    assert!(passing_runs().any(|run| run.always(has_the_default) && resources(&run.end, "disks").any(is_edited)));
}
