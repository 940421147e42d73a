use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{
    super::{
        Plan, Verdict, Write,
        plan::without_keys,
        verdict::{Answer, Read, Reason, judge, side_effects},
    },
    DISK, VM, ZONE, change, plan,
};

const WRITES: [(Write, &str, &str); 2] =
    [(Write::Labels, "labels", "labels"), (Write::Schedules, "resource_policies", "resourcePolicies")];

fn written(write: Write, api_field: &str) -> Value {
    let mut disk = json!({});
    write.add_to(&format!("{ZONE}/disks/web").parse().unwrap(), &mut disk);
    disk[api_field].take()
}

fn answer(write: Write, type_name: &str, as_is: &Value, tried: &Value, read: Read) -> (Verdict, Reason) {
    let [as_is, tried] = [as_is, tried].map(|it| plan(&[change(type_name, "web", it.clone())]));
    let [as_is, tried] = [&as_is, &tried].map(|plan| plan.resources.values().next().unwrap());
    let Answer { verdict, reason } = judge(write, as_is.kind().unwrap(), as_is, Some(tried), read);
    (verdict, reason)
}

#[test]
fn each_pair_of_plans_for_a_vm_has_its_verdict() {
    use Verdict::{Replaced, Reverted, Safe, Unchecked};
    for (write, field, api_field) in WRITES {
        let vm = |value: Value| json!({"boot_disk": [{"initialize_params": [{field: value}]}]});
        let (with, without) = (vm(written(write, api_field)), vm(Value::Null));
        let own_path = json!(["boot_disk", 0, "initialize_params", 0, field]);
        let replace = |paths: Value| json!({"actions": ["delete", "create"], "before": with, "replace_paths": paths});
        let keep = |values: &Value| json!({"actions": ["no-op"], "before": values, "after": values});
        let update = |after: &Value, unknown: Value| json!({"actions": ["update"], "before": with, "after": after, "after_unknown": unknown});
        let (idle, kept) = (keep(&without), keep(&with));
        let (over_field, over_zone) = (replace(json!([own_path])), replace(json!([["zone"]])));
        let over_both = replace(json!([["zone"], own_path]));
        let earlier_write = json!({"actions": ["create", "delete"], "before": with, "replace_paths": [own_path]});
        let (other_update, stripped) = (update(&with, json!({"id": true})), update(&without, json!({})));
        let unknown = update(&without, vm(json!(true)));
        let (create, delete, absent) = (json!({"actions": ["create"]}), json!({"actions": ["delete"]}), json!(null));
        let cases = [
            (&idle, &kept, Read::Unproven, Safe, Reason::Tolerated),
            (&other_update, &other_update, Read::Unproven, Safe, Reason::Tolerated),
            (&idle, &stripped, Read::Proven, Reverted, Reason::Compared),
            (&other_update, &stripped, Read::Proven, Reverted, Reason::Compared),
            (&idle, &over_field, Read::Proven, Replaced, Reason::Compared),
            (&over_zone, &over_both, Read::Proven, Replaced, Reason::Compared),
            (&earlier_write, &over_field, Read::Proven, Replaced, Reason::AlreadyDiffers),
            (&idle, &over_zone, Read::Proven, Replaced, Reason::Indirect),
            (&over_zone, &over_zone, Read::Proven, Unchecked, Reason::PendingReplacement),
            (&unknown, &unknown, Read::Proven, Unchecked, Reason::PendingValue),
            (&create, &create, Read::Unproven, Unchecked, Reason::NotCreated),
            (&delete, &delete, Read::Proven, Unchecked, Reason::PendingRemoval),
            (&absent, &absent, Read::Proven, Unchecked, Reason::NotPlanned),
            (&idle, &idle, Read::Unproven, Unchecked, Reason::NotRead),
            (&idle, &idle, Read::Failed, Unchecked, Reason::ReadFailed),
        ];
        for (row, (as_is, tried, read, verdict, reason)) in cases.into_iter().enumerate() {
            assert_eq!(answer(write, VM, as_is, tried, read), (verdict, reason), "{write}, row {row}");
        }
    }
}

#[test]
fn a_disk_is_judged_by_the_fields_that_its_provider_has() {
    let (labels, schedules) = (written(Write::Labels, "labels"), written(Write::Schedules, "resourcePolicies"));
    let idle = json!({"actions": ["no-op"]});
    let from_5 = json!({"labels": {}, "effective_labels": labels});
    let cases = [
        (Write::Labels, json!({"actions": ["no-op"], "before": from_5, "after": from_5}), Verdict::Safe),
        (Write::Labels, json!({"actions": ["update"], "before": {"labels": labels}, "after": {}}), Verdict::Reverted),
        (Write::Schedules, idle.clone(), Verdict::Safe),
        (
            Write::Schedules,
            json!({"actions": ["delete", "create"], "before": {"resource_policies": schedules}, "replace_paths": [["resource_policies"]]}),
            Verdict::Replaced,
        ),
    ];
    for (write, tried, verdict) in cases {
        assert_eq!(answer(write, DISK, &idle, &tried, Read::Proven).0, verdict, "{tried}");
    }
}

#[test]
fn only_what_the_write_adds_to_the_plan_is_a_side_effect() {
    let update =
        |after: Value| json!({"actions": ["update"], "before": {"a": {"b": 1, "c": 1}}, "after": {"a": after}});
    let (idle, replace) = (json!({"actions": ["no-op"]}), json!({"actions": ["delete", "create"]}));
    let (one, both) = (update(json!({"b": 2, "c": 1})), update(json!({"b": 2, "c": 2})));
    let cases = [
        (&idle, &idle, None),
        (&one, &one, None),
        (&replace, &replace, None),
        (&idle, &one, Some(false)),
        (&one, &both, Some(false)),
        (&one, &replace, Some(true)),
    ];
    for (as_is, tried, destroyed) in cases {
        let [before, after] = [as_is, tried].map(|it| plan(&[change("terraform_data", "a", it.clone())]));
        let effects = side_effects(Write::Labels, &before, &after, &BTreeMap::new());
        assert_eq!(effects.first().map(|it| it.destroyed), destroyed, "{as_is} {tried}");
    }
}

#[test]
fn what_is_not_a_plan_is_refused_and_not_quoted() {
    let bad_field = r#"{"format_version": "1.0", "planned_values": {}, "resource_changes": "hunter2"}"#;
    for text in ["", r#"{"format_version": "1.0"}"#, r#"{"format_version": "2.0", "planned_values": {}}"#, bad_field] {
        let error = Plan::parse(text.as_bytes()).err().expect(text);
        assert!(!format!("{error:?}").contains("hunter2"));
    }
}

#[test]
fn a_resource_is_known_to_be_in_a_fetched_module_through_any_keys() {
    assert_eq!(without_keys(r#"module.a["x.\"]"].module.b[0].t.n["y"]"#), "module.a.module.b.t.n");
    let resource = |module: &str| json!({"address": module, "module_address": module, "mode": "managed", "type": VM});
    let inner = json!({"module_calls": {"far": {"source": "terraform-google-modules/vm/google"}}});
    let file = json!({
        "format_version": "1.2",
        "planned_values": {},
        "resource_changes": [resource("module.near[0]"), resource("module.near[0].module.far")],
        "configuration": {"root_module": {"module_calls": {"near": {"source": "./near", "module": inner}}}},
    });
    let plan = Plan::parse(file.to_string().as_bytes()).unwrap();
    assert_eq!(Vec::from_iter(plan.resources.values().map(|it| it.is_fetched)), [false, true]);
}
