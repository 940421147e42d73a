//! Whose a schedule is, when its rule is renamed.

use serde_json::{Value, json};

use super::named_rule;
use crate::tests::rig::{Rig, column, world};

#[tokio::test]
async fn a_renamed_rule_takes_its_schedule_over_in_one_write_and_an_earlier_file_takes_it_back() {
    let limit = "limits: {max_deletes: 0}";
    let mut rig = Rig::new(&world("vms: [{name: web, count: 5}]"), &named_rule("old", "")).await;
    rig.sweep().await;
    let schedule = rig.schedules("web-1");
    for (rules, writes) in
        [(named_rule("new", "renamed_from: [old]"), 1), (named_rule("new", ""), 0), (named_rule("old", ""), 1)]
    {
        rig.calls();
        rig.redeploy(&(rules + limit)).await;
        rig.sweep().await;
        assert_eq!(rig.writes(), vec![format!("resourcePolicies/{}", schedule[0]); writes]);
        assert_eq!(rig.schedules("web-5"), schedule);
        assert_eq!(rig.converged().await, [""; 0]);
    }
}

#[tokio::test]
async fn disks_that_an_undeclared_rename_left_with_both_schedules_end_with_one() {
    let mut rig = Rig::new(&world("vms: [{name: web, count: 2}]"), &named_rule("old", "")).await;
    rig.sweep().await;
    rig.redeploy(&named_rule("new", "")).await;
    rig.sweep().await;
    assert_eq!(rig.schedules("web-1").len(), 2);
    rig.redeploy(&named_rule("new", "renamed_from: [old]")).await;
    let changes = &rig.sweep().await["changes"];
    assert_eq!((column(changes, "action"), &changes[0]["cost"]), (vec!["detach-schedule".into(); 2], &Value::Null));
    assert!(matches!(&rig.schedules("web-1")[..], [only] if only.starts_with("steward-main-new-")));
    assert_eq!(rig.converged().await, [""; 0]);
}

#[tokio::test]
async fn a_rename_that_also_shortens_retention_is_braked_like_any_other() {
    let mut rig = Rig::new(&world("vms: [{name: web, count: 3}]"), &named_rule("old", "")).await;
    rig.sweep().await;
    rig.redeploy(&(named_rule("new", "renamed_from: [old]").replace("14", "1") + "limits: {max_deletes: 2}")).await;
    let answer = rig.sweep().await;
    assert_eq!(
        (&answer["totals"]["applied"], column(&answer["findings"], "code")),
        (&json!(0), vec!["brake-on".into()])
    );
}
