use std::collections::BTreeMap;

use proptest::{
    collection::{btree_map, vec},
    prelude::{ProptestConfig, Strategy, any},
    prop_assert, prop_assert_eq, proptest,
    test_runner::RngSeed,
};
use serde_json::{Value, json};

use super::{Filter, Reader};
use crate::model::{History, Labels, is_reserved_label};

const DISK: &str = "projects/shop/zones/us-central1-a/disks/web";
const SCHEDULE: &str = "projects/shop/regions/us-central1/resourcePolicies/steward-main-daily-1";

/// What each key was, and what Steward left it as.
type Keys = BTreeMap<String, (Option<String>, Option<String>)>;

fn line(second: usize, before: impl serde::Serialize, after: impl serde::Serialize) -> Value {
    json!({
        "severity": "INFO", "time": format!("2026-01-01T00:{:02}:{:02}.5Z", second / 60, second % 60),
        "message": "change applied", "resource": DISK, "policy": "labels", "rule": "cost", "action": "set-labels",
        "before": before, "after": after, "cause": "1",
    })
}

fn team(second: usize, before: &str, after: &str) -> Value {
    line(second, json!({"team": before}), json!({"team": after}))
}

fn with(mut line: Value, fields: Value) -> Value {
    line.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    line
}

fn without(mut line: Value, fields: &[&str]) -> Value {
    line.as_object_mut().unwrap().retain(|name, _| !fields.contains(&name.as_str()));
    line
}

fn as_log(lines: &[Value]) -> String {
    lines.iter().map(|line| format!("{line}\n")).collect()
}

fn as_gcloud(lines: &[Value]) -> String {
    let entry =
        |line: &Value| json!({"jsonPayload": without(line.clone(), &["time", "severity"]), "timestamp": line["time"]});
    format!("{:#}\n", json!(lines.iter().rev().map(entry).collect::<Vec<_>>()))
}

fn as_apply(lines: &[Value]) -> String {
    let change = |line: &Value| with(without(line.clone(), &["time", "message"]), json!({"status": "applied"}));
    format!("{:#}\n", json!({"changes": lines.iter().map(change).collect::<Vec<_>>(), "totals": {"applied": 1}}))
}

fn read(files: &[&str]) -> History {
    files.iter().fold(Reader::default(), |reader, text| reader.read("log", text)).finish()
}

fn keys(history: &History) -> Keys {
    let all = history.projects.values().flat_map(|project| project.labels.values()).flatten();
    all.map(|(key, it)| (key.clone(), (it.was.clone(), it.wrote.clone()))).collect()
}

fn team_goes(was: &str, wrote: &str) -> Keys {
    [("team".into(), (Some(was.into()), Some(wrote.into())))].into()
}

fn remarks(history: &History) -> Vec<String> {
    history.skips.iter().map(|skip| format!("{} {}", skip.resource, skip.message)).collect()
}

#[test]
fn writes_are_summed_up_back_to_somebody_elses_edit() {
    let lines = [team(1, "a", "b"), team(2, "theirs", "c"), team(3, "c", "d")];
    assert_eq!(keys(&read(&[&as_log(&lines)])), team_goes("theirs", "d"));
}

#[test]
fn outputs_of_apply_are_ordered_by_their_values() {
    let (first, second) = (as_apply(&[team(0, "a", "b"), team(0, "b", "c")]), as_apply(&[team(0, "c", "d")]));
    for files in [&[&*first, &second][..], &[&second, &first], &[&first, &second, &first]] {
        assert_eq!(keys(&read(files)), team_goes("a", "d"));
    }
}

#[test]
fn one_write_that_two_agents_logged_counts_once() {
    let lines = [team(1, "a", "b"), team(2, "b", "c"), with(team(9, "b", "c"), json!({"why": "no answer came"}))];
    assert_eq!(keys(&read(&[&as_log(&lines)])), team_goes("a", "c"));
}

#[test]
fn a_patch_survives_cloud_loggings_floats() {
    let spec = |days: f64| {
        json!({
            "schedule": {"hourly": {"every": 4.0, "from": "01:00"}}, "retain_days": days, "keep_after_disk_delete": false,
            "storage_location": null, "guest_flush": false, "snapshot_labels": {},
        })
    };
    let fields = json!({"resource": SCHEDULE, "policy": "snapshots", "action": "patch-schedule"});
    let history = read(&[&as_gcloud(&[with(line(1, spec(14.0), spec(1.0)), fields.clone())])]);
    let patch = history.projects.values().flat_map(|project| project.patches.values()).next().unwrap();
    assert_eq!((patch.was.retain_days, patch.wrote.retain_days), (Some(14), Some(1)));
    for before in [spec(1.5), spec(-1.0), without(spec(14.0), &["retain_days"])] {
        assert_eq!(read(&[&as_log(&[with(line(1, before, spec(1.0)), fields.clone())])]).damaged, 1);
    }
}

#[test]
fn a_write_that_steward_never_makes_is_named_by_its_line_and_not_used() {
    let good = || team(1, "a", "b");
    let elsewhere = json!({"schedule": SCHEDULE.replace("shop", "bank")});
    for (bad, why) in [
        (without(good(), &["before"]), "it has no `before`"),
        (with(good(), json!({"before": null})), "`before` is wrong"),
        (with(good(), json!({"before": {"team": "A b"}})), "labels that Google does not allow"),
        (with(good(), json!({"before": {"team": "\u{fffd}"}})), "labels that Google does not allow"),
        (with(good(), json!({"before": {"steward-ignore": "true"}})), "the reserved label steward-ignore"),
        (with(good(), json!({"resource": DISK.replace("disks", "instances")})), "never labels"),
        (with(good(), json!({"resource": format!("{DISK}/../x")})), "`resource` is wrong"),
        (with(good(), json!({"resource": DISK.replace("shop", "123")})), "a number in place of a name"),
        (with(good(), json!({"policy": "dns"})), "the dns policy never makes a set-labels"),
        (with(good(), json!({"action": "delete-disk"})), "`action` is wrong"),
        (with(good(), json!({"rule": ""})), "`rule` is not"),
        (with(good(), json!({"time": "noon"})), "`time` is wrong"),
        (with(good(), json!({"cause": "x".repeat(1 << 20)})), "larger than the limit of 1 MiB"),
        (
            with(line(1, (), elsewhere), json!({"policy": "snapshots", "action": "attach-schedule"})),
            "not in the disk's",
        ),
    ] {
        let history = read(&[&format!("starting\n\n{bad}\n")]);
        let remarks = remarks(&history);
        assert!(history.projects.is_empty() && history.damaged == 1, "{why}");
        assert!(remarks[0].starts_with("log:3 damaged line: ") && remarks[0].contains(why), "{remarks:?}");
    }
}

#[test]
fn a_list_that_was_cut_short_still_gives_its_whole_entries() {
    let text = as_gcloud(&[team(1, "a", "b"), team(2, "b", "c")]);
    let history = read(&[&text[..text.len() - 60]]);
    assert_eq!(keys(&history), team_goes("b", "c"));
    assert_eq!(remarks(&history)[0], "log:1 damaged line: the JSON that begins here is broken or cut short");
}

#[test]
fn what_is_filtered_out_is_counted_with_its_reason() {
    let lines = [
        team(1, "a", "b"),
        team(5, "b", "c"),
        with(team(6, "c", "d"), json!({"rule": "other"})),
        with(team(7, "d", "c"), json!({"rule": "undo:cost"})),
        with(team(8, "c", "e"), json!({"message": "change planned"})),
    ];
    let filter = Filter { rule: Some("cost".into()), since: "2026-01-01T00:00:05Z".parse().ok() };
    let history = Reader::new(filter).read("log", &as_log(&lines)).read("out", &as_apply(&lines[..2])).finish();
    assert_eq!(keys(&history), team_goes("b", "c"));
    assert_eq!(
        remarks(&history),
        [
            "log 1 change made before --since",
            "log 1 change made by `undo` itself",
            "log 1 change made by another rule than --rule",
            "out 2 changes with no time to hold against --since",
        ]
    );
}

/// Reading each of these values to the end of the file would be quadratic.
#[test]
fn endless_nesting_costs_linear_time_and_few_messages() {
    let history = read(&[&("[\n".repeat(30_000) + &as_log(&[team(1, "a", "b")]))]);
    assert_eq!((history.damaged, history.skips.len(), keys(&history)), (30_000, 101, team_goes("a", "b")));
}

/// A disk's labels over time, each state written by Steward, and what there is to undo at the end.
fn writes() -> impl Strategy<Value = (Vec<Value>, Keys)> {
    vec(btree_map("[a-c]", "[xé]{0,2}", 0..3), 2..7).prop_map(|states: Vec<Labels>| {
        let lines = states.windows(2).enumerate().map(|(second, pair)| line(second, &pair[0], &pair[1])).collect();
        let (first, last) = (&states[0], &states[states.len() - 1]);
        let changed =
            states.iter().flat_map(Labels::keys).filter(|&key| states.iter().any(|it| it.get(key) != first.get(key)));
        (lines, changed.map(|key| (key.clone(), (first.get(key).cloned(), last.get(key).cloned()))).collect())
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 200, ..Default::default() })]

    #[test]
    fn every_form_of_a_log_gives_the_same((lines, expected) in writes(), noise in "[ -Z]{0,20}") {
        for text in [as_log(&lines), as_gcloud(&lines), as_apply(&lines)] {
            let mixed = format!("\u{feff}{noise}\n{{\"message\":\"finding\"}}\n{text}[INFO] {noise}").replace('\n', "\r\n");
            let history = read(&[&mixed]);
            prop_assert_eq!((keys(&history), history.damaged), (expected.clone(), 0));
        }
    }

    #[test]
    fn overlap_and_the_order_of_files_change_nothing((lines, expected) in writes(), cut in 0..6_usize, overlap in 0..6_usize) {
        let cut = cut.min(lines.len());
        let (early, late) = (as_log(&lines[..cut]), as_gcloud(&lines[cut.saturating_sub(overlap)..]));
        prop_assert_eq!(keys(&read(&[&late, &early, &late])), expected);
    }

    #[test]
    fn a_line_that_is_cut_short_is_named_and_spoils_no_other((lines, _) in writes(), which in 0..6_usize, kept in 1..150_usize) {
        let which = which % lines.len();
        let cut: String = lines[which].to_string().chars().take(kept).collect();
        let (before, after) = (as_log(&lines[..which]), as_log(&lines[which + 1..]));
        let history = read(&[&format!("{before}{cut}\n{after}")]);
        prop_assert_eq!(keys(&history), keys(&read(&[&before, &after])));
        let place = format!("log:{} damaged line", which + 1);
        prop_assert!(history.damaged == 1 && remarks(&history)[0].starts_with(&place), "{:?}", remarks(&history));
    }

    #[test]
    fn no_bytes_lead_to_a_panic_or_a_reserved_label((lines, _) in writes(), edits in vec((any::<usize>(), any::<u8>()), 1..6)) {
        let reserved = |line: &Value| line.to_string().replace("\"c\":", "\"goog-c\":").parse().unwrap();
        let lines: Vec<Value> = lines.iter().map(reserved).collect();
        let mut bytes = [as_log(&lines), as_gcloud(&lines), as_apply(&lines)].concat().into_bytes();
        let length = bytes.len();
        edits.into_iter().for_each(|(position, byte)| bytes[position % length] = byte);
        let history = read(&[&String::from_utf8_lossy(&bytes)]);
        prop_assert!(keys(&history).keys().all(|key| !is_reserved_label(key)));
    }
}
