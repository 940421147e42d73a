//! What a rule remembers, beside instances of dd177c0.

use serde_json::json;

use super::{digest::Digest, news::News};
use crate::{
    config::Config,
    store::{archive::NotifiedRule, results::SweepResult},
};

const POLICY: &str = "version: 1\nid: main\nscope: {projects: [shop]}\nnotify: [{name: all, webhook_env: HOOK}]";
const ZONE: &str = "projects/shop/zones/us-central1-a";

/// These VMs fail a check. dd177c0 stores no groups.
fn result(vms: &[&str], has_groups: bool) -> SweepResult {
    let vms: Vec<_> = vms.iter().map(|vm| format!("{ZONE}/instances/{vm}")).collect();
    let row = |vm: &String| json!({"kind": "finding", "resource": vm, "policy": "checks", "rule": "a", "code": "check-failed", "message": "", "remedy": ""});
    let mut result = json!(SweepResult::default());
    result["project"] = "shop".into();
    result["rows"] = vms.iter().map(row).collect();
    if has_groups {
        result["groups"] = json!({format!("{ZONE}/instanceGroupManagers/web"): vms});
    }
    serde_json::from_value(result).unwrap()
}

/// Returns how many findings are new, resolved and still open.
fn sweep(notified: &mut NotifiedRule, result: &SweepResult) -> [usize; 3] {
    let config = Config::parse("steward.yaml", POLICY).unwrap();
    let news = News::of_sweep(&config, result);
    let digest = Digest::between(&config, &config.notify[0], notified, &news);
    let counts = [digest.new.len(), digest.resolved.len(), digest.still_open];
    if let Some(memory) = digest.memory {
        *notified = memory;
    }
    counts
}

#[test]
fn members_that_were_announced_one_by_one_make_their_group_known() {
    let mut notified = NotifiedRule::default();
    assert_eq!(sweep(&mut notified, &result(&["a", "b"], false)), [2, 0, 0]);
    assert_eq!(sweep(&mut notified, &result(&["b", "c"], true)), [0, 0, 1]);
}

#[test]
fn an_instance_that_knows_no_groups_finds_each_member_remembered() {
    let mut notified = NotifiedRule::default();
    assert_eq!(sweep(&mut notified, &result(&["a"], true)), [1, 0, 0]);
    assert_eq!(sweep(&mut notified, &result(&["b", "c"], true)), [0, 0, 1]);
    notified.groups.clear();
    assert_eq!(sweep(&mut notified, &result(&["b", "c"], false)), [0, 0, 2]);
}

#[test]
fn a_sweep_that_finds_the_same_stores_nothing() {
    let (mut notified, result) = (NotifiedRule::default(), result(&["a", "b"], true));
    sweep(&mut notified, &result);
    let first = notified.clone();
    sweep(&mut notified, &result);
    assert_eq!(notified, first);
}
