//! Selectors: what they read, what they cost, and that neither pruning nor rewriting changes a verdict.

use std::collections::{BTreeMap, BTreeSet};

use proptest::{prelude::*, sample::select, test_runner::RngSeed};
use serde_json::{Value, json};

use super::{
    ENV, Facts, Kind, MAX_EXPRESSION_DEPTH, Resource, Selector,
    fields::{FIELDS, INT64},
    parse, types,
    usage::VARIABLES,
};
use crate::{
    config::Config,
    model::{FieldsRead, Labels, Location, Metadata, Raw, Selection},
};

fn raw(json: &Value) -> Raw {
    Raw::new(json.to_string())
}

fn with_facts<T>(resource: &Resource<'_>, project: Option<&Metadata>, look: impl FnOnce(&Facts<'_>) -> T) -> T {
    look(&Facts {
        provenance: &Default::default(),
        kind: Kind::Instance,
        name: "web",
        project: &"shop".parse().unwrap(),
        location: &Location::Zone("us-east1-b".into()),
        labels: &(0..64).map(|number| (format!("key-{number}"), "v".repeat(63))).collect::<Labels>(),
        gke: false,
        boot: false,
        guest: Default::default(),
        group: "",
        project_metadata: project,
        project_labels: &Labels::new(),
        folders: &[],
        now: Default::default(),
        resource,
    })
}

fn evaluate(expression: &str, json: &Value) -> Result<bool, String> {
    let selector: Selector = expression.parse().unwrap_or_else(|why| panic!("{expression}: {why}"));
    with_facts(&Resource::new(&raw(json)), None, |facts| selector.evaluate(facts))
}

fn refusal(expression: &str) -> String {
    expression.parse::<Selector>().err().unwrap_or_else(|| panic!("{expression} loads"))
}

fn load(rules: &str) -> Config {
    let text = format!("version: 1\nid: main\nscope: {{projects: [shop]}}\n{rules}");
    Config::parse("test.yaml", &text).unwrap_or_else(|problems| panic!("{:?}", problems.list))
}

fn only(names: &[&str]) -> Selection {
    Selection::Only(names.iter().map(ToString::to_string).collect())
}

fn vm_with_script(script: &str) -> Value {
    json!({"metadata": {"items": [{"key": "script", "value": script}]}})
}

#[test]
fn every_way_to_name_a_key_reads_only_that_key() {
    for form in ["§.x == ''", "§.?x.hasValue()", "§['x'] == ''", "§[?'x'].hasValue()", "'x' in §", "has(§.x)", "§.x.y"]
    {
        let read = |variable| form.replace('§', variable).parse::<Selector>().unwrap().usage.fields;
        assert_eq!(read("metadata"), FieldsRead { resource: only(&[]), metadata_keys: only(&["x"]) }, "{form}");
        assert_eq!(read("resource"), FieldsRead { resource: only(&["x"]), metadata_keys: only(&[]) }, "{form}");
    }
}

#[test]
fn the_value_shown_for_each_variable_is_the_one_that_the_selector_reads() {
    let (empty, labels) = (raw(&json!({})), Labels::from_iter([("team".to_string(), "a".to_string())]));
    with_facts(&Resource::new(&empty), None, |facts| {
        let facts = &Facts { labels: &labels, ..*facts };
        for &variable in VARIABLES {
            let reads_it: Selector = format!("dyn({variable}) != null").parse().unwrap();
            let shown = &reads_it.values_seen(facts)[variable];
            let shown = if variable == "now" { format!("timestamp({shown})") } else { shown.to_string() };
            let equals_shown: Selector = format!("{variable} == {shown}").parse().unwrap();
            assert_eq!(equals_shown.evaluate(facts), Ok(true), "{variable}");
        }
    });
}

#[test]
fn any_other_use_reads_everything() {
    for form in ["size(§) > 0", "§[name] == ''", "name in §", "§.all(k, true)", "[§][0].x", "§.optMap(§, §.x).value()"]
    {
        let read = |variable| form.replace('§', variable).parse::<Selector>().unwrap().usage.fields;
        assert_eq!(read("metadata").metadata_keys, Selection::All, "{form}");
        assert_eq!(read("resource").resource, Selection::All, "{form}");
    }
}

#[test]
fn a_kind_reads_what_each_selector_that_can_meet_it_reads() {
    let config = load(
        "labels: [{name: a, keys: [x], when: 'has(resource.l) && has(metadata.l)'}]\n\
         dns: [{name: a, zone: projects/p/managedZones/z, hostname: '{name}.{project}', when: has(resource.d)}]\n\
         snapshots: [{name: a, schedule: {daily: '03:00'}, retain_days: 1, when: has(resource.s)}]\n\
         cmek: [{name: a, key: projects/p/locations/l/keyRings/r/cryptoKeys/k, when: has(resource.c)}]\n\
         checks: [{name: a, kind: key, when: has(resource.w), assert: has(resource.a)}]\n\
         exemptions: [{when: has(resource.e), reason: x}]\n",
    );
    for (kind, fields) in [
        (Kind::Instance, &["l", "d", "e"][..]),
        (Kind::Disk, &["l", "d", "s", "c", "e"]),
        (Kind::SNAPSHOT, &["s", "c", "e"]),
        (Kind::InstanceGroup, &["e"]),
        (Kind::NodePool, &["c", "e"]),
        (Kind::Cluster, &["c", "e"]),
        (Kind::Key, &["w", "a", "e"]),
    ] {
        assert_eq!(config.fields_read(kind).resource, only(fields), "{kind:?}");
    }
    assert_eq!(config.fields_read(Kind::Instance).metadata_keys, only(&["l"]));
}

#[test]
fn the_baseline_reads_and_converts_nothing_large_of_a_vm() {
    let config = load("checks: [{use: baseline}]");
    let resource = only(&["canIpForward", "networkInterfaces", "serviceAccounts", "shieldedInstanceConfig"]);
    let metadata_keys = only(&["enable-oslogin", "serial-port-enable"]);
    assert_eq!(config.fields_read(Kind::Instance), FieldsRead { resource, metadata_keys });

    let items = json!([{"key": "startup-script", "value": "long"}, {"key": "enable-oslogin", "value": "TRUE"}]);
    let vm = raw(&json!({"canIpForward": true, "disks": [{}], "metadata": {"items": items}}));
    let resource = Resource::new(&vm);
    for check in config.checks.iter().filter(|check| check.kind == Kind::Instance) {
        with_facts(&resource, None, |facts| check.assert.evaluate(facts)).unwrap();
    }
    assert_eq!(resource.converted(), ["canIpForward", "enable-oslogin"]);
}

#[test]
fn a_written_pattern_is_checked_at_load_and_a_computed_one_when_it_is_met() {
    assert!(refusal("name.matches('(')").contains("unclosed group"));
    for expression in [r"name.matches(r'\w{1000}')", "matches(name, '(a{1000}){1000}')", ".matches(name, 'a{30000}')"] {
        assert!(refusal(expression).contains("too large"), "{expression}");
    }
    let selector: Selector = r"name.matches(r'^\w{1,255}$') && !matches(zone, '^eu')".parse().unwrap();
    assert_eq!(selector.patterns().len(), 2);
    assert_eq!(with_facts(&Resource::new(&raw(&json!({}))), None, |facts| selector.evaluate(facts)), Ok(true));

    let computed = |pattern: Value| evaluate("name.matches('w') && name.matches(resource.p)", &json!({"p": pattern}));
    assert_eq!((computed(json!("^we")), computed(json!("^x"))), (Ok(true), Ok(false)));
    for pattern in ["(", r"\w{1000}", &"a".repeat(5000)] {
        assert_eq!(computed(json!(pattern)), Err("`matches` refused its argument".into()));
    }
    assert!(computed(json!(0)).is_err());
}

#[test]
fn an_expression_that_nests_loops_or_doubles_a_value_runs_out_of_steps() {
    let nested = |range: &str, depth| format!("{}true{}", format!("{range}.all(x, ").repeat(depth), ")".repeat(depth));
    for expression in [
        nested("labels", 6),
        nested("[1, 2, 3, 4, 5, 6, 7, 8]", 8),
        format!("['x']{} == []", ".map(s, s + s)".repeat(25)),
        format!("[[1]]{} == []", ".map(l, [l, l])".repeat(25)),
        format!("name{} == ''", ".replace('', name)".repeat(25)),
        format!("'a'{} == ''", ".replace('a', 'aaaaaaaaaa')".repeat(9)),
        format!("name{} == ''", ".split('').join(name)".repeat(15)),
    ] {
        let verdict = evaluate(&expression, &json!({}));
        assert!(verdict.as_ref().is_err_and(|why| why.contains("1000000 steps")), "{expression}: {verdict:?}");
    }
    assert_eq!(evaluate(&nested("resource.l", 4), &json!({"l": [1, 2, 3]})), Ok(true));
}

#[test]
fn demanding_but_sound_expressions_pass_on_the_largest_vm() {
    let mut vm = vm_with_script(&"echo a line of some forty characters ...\n".repeat(6400));
    vm["disks"] = (0..128).map(|number| json!({"name": format!("disk-{number}"), "licenses": ["a", "b"]})).collect();
    let names = json!((0..300).map(|number| format!("vm-{number}")).collect::<Vec<_>>());
    for expression in [
        "!metadata.script.split('\\n').exists(line, line.trim().startsWith('curl'))",
        r"!metadata.script.matches(r'(?i)(password|secret|token)\s*=\s*\w{8,64}')",
        "metadata.script.replace('echo', 'printf').indexOf('BEGIN PRIVATE KEY') < 0",
        "labels.all(a, labels.exists_one(b, a == b && labels[a] == labels[b]))",
        "resource.disks.all(a, resource.disks.filter(b, a.name == b.name).size() == 1)",
        &format!("!resource.disks.exists(disk, disk.name in {names})"),
        &format!("!{names}.exists(prefix, name.matches('^' + prefix))"),
        &format!("name{} == name", ".replace('-', '_dash_')".repeat(12)),
    ] {
        assert_eq!(evaluate(expression, &vm), Ok(true), "{expression:.100}");
    }
}

#[test]
fn an_expression_that_is_costly_on_one_resource_fails_there() {
    let vm = |size: usize| {
        let mut vm = vm_with_script(&"a".repeat(size * 100));
        vm["l"] = (0..size).collect();
        vm
    };
    for expression in [
        "resource.l.all(a, resource.l.all(b, resource.l.all(c, true)))",
        "resource.l.map(a, resource.l.map(b, b).size() > 0 || true).size() > 0",
        "resource.l.all(a, !metadata.script.contains('b')) || true",
        "metadata.script.replace('a', metadata.script) != ''",
        "metadata.script.split('').join(metadata.script) != ''",
        "metadata.script.indexOf(metadata.script + 'b') < 0",
        "!metadata.script.matches('[ab]{10000}c')",
    ] {
        assert_eq!(evaluate(expression, &vm(2)), Ok(true), "{expression}");
        assert!(evaluate(expression, &vm(2000)).unwrap_err().contains("more than 1000000 steps"), "{expression}");
    }
}

#[test]
fn the_longest_chain_fits_a_workers_stack() {
    for link in [" + name", ".trim()", ".replace('x', 'y')"] {
        let chain = |links| format!("name{} != ''", link.repeat(links));
        assert_eq!(evaluate(&chain(MAX_EXPRESSION_DEPTH), &json!({})), Ok(true), "{link}");
        assert!(refusal(&chain(MAX_EXPRESSION_DEPTH + 1)).contains("nests at most"), "{link}");
    }
}

#[test]
fn a_comparison_of_unlike_types_is_refused_at_load_with_the_right_spelling() {
    for (expression, advice) in [
        ("345678901234 in folders", r#"write `"345678901234"`"#),
        ("!(345678901234 in folders)", r#"write `"345678901234"`"#),
        ("folders.exists(f, f == 42)", r#"write `int(f)` or `"42"`"#),
        ("folders.filter(f, f != '').map(f, f + 'x').exists_one(f, f != 42)", "`int(f)`"),
        ("folders[0] == 42", "`int(folders[0])`"),
        ("folders == '42'", "`ITEM in LIST`"),
        ("folders == [42]", "the same type"),
        ("resource.sizeGb == 100", r#"write `int(resource.sizeGb)` or `"100"`"#),
        ("100 != resource['sizeGb']", r#"`int(resource["sizeGb"])`"#),
        ("resource.sizeGb in [10, 20]", "write `int(resource.sizeGb)`"),
        ("resource.sizeGb > '100'", "write `int(resource.sizeGb)`"),
        ("resource.?sizeGb.orValue(0) >= 100", "write `int(resource.?sizeGb.orValue(0))`"),
        ("resource.?sizeGb.optMap(size, size < 100).orValue(false)", "write `int(size)`"),
        ("resource.?disks.orValue([]).all(d, d.diskSizeGb <= 100)", "write `int(d.diskSizeGb)`"),
        ("1000201 in resource.licenseCodes", r#"write `"1000201"`"#),
        ("resource.config.diskSizeGb == '100'", "write `100`"),
        ("resource.?deletionProtection.orValue(false) == 'true'", "write `true`"),
        ("resource.creationTimestamp < now", "write `timestamp(resource.creationTimestamp)`"),
        ("resource.?unlisted.orValue('') == 1", "string and number"),
        ("resource.unlisted in ['1', 1]", "each item of a list"),
        ("labels.?backup.orValue('') == true", r#"`"true"`"#),
        ("labels.?env.orValue(0) == 'prod'", "each default"),
        ("labels.?env == 'prod'", r#"write `labels.?env.orValue("")`"#),
        ("labels.?env != null", "write `labels.?env.hasValue()`"),
        ("null == resource.?a.?b", "write `!resource.?a.?b.hasValue()`"),
        ("labels.?env in ['prod']", r#"write `labels.?env.orValue("")`"#),
        ("metadata[?'a'].or(metadata[?'b']).value() != 1", "string and number"),
        ("1 in project_labels", r#"write `"1"`"#),
        ("gke == 'true'", "write `true`"),
        ("size(labels) == '0'", "write `0`"),
        ("name.split('-')[1] == 2", r#"`"2"`"#),
        ("(gke ? name : 1) == 'a'", "the same type"),
        ("now - timestamp(resource.t) > '24h'", r#"write `duration("24h")`"#),
        ("now.getHours() == '3'", "write `3`"),
    ] {
        let refusal = refusal(expression);
        assert!(refusal.contains(advice), "{expression}: {refusal}");
    }
}

#[test]
fn every_variable_has_a_type() {
    for variable in VARIABLES {
        assert!(refusal(&format!("{variable} == b''")).contains("unlike types"), "{variable}");
    }
}

#[test]
fn like_types_numbers_and_null_compare() {
    let disk = json!({"sizeGb": "100", "n": 2, "none": null, "labels": {"sizeGb": "x"}, "t": "1969-12-31T00:00:00Z"});
    for expression in [
        "int(resource.sizeGb) == 100 && resource.sizeGb == '100' && int(resource.?sizeGb.orValue(0)) > 20",
        "!('42' in folders) && folders.map(f, int(f)).all(f, f == 42) && folders == []",
        "resource.n == 2.0 && resource.n == 2u && resource.n in [1.5, 2] && size(name) < 3.5",
        "resource.none == null && name != null && resource.none != 'a' && resource.n in [null, 2]",
        "labels.?env.orValue(null) != 'prod' && labels.?env == optional.none() && 'a' in [?labels.?env, 'a']",
        "resource.?n == optional.of(2) && resource.labels == {'sizeGb': 'x'} && type(resource.n) == int",
        "[1].all(name, name == 1) && [{'sizeGb': 1}].all(resource, resource.sizeGb == 1)",
        "{'a': 1, 'b': 'x'}.a == 1 && ['x', 1][1] == 1",
        "now - timestamp(resource.t) == duration('24h') && dyn(now) - duration('1h') < now",
        "duration('1h') + dyn(now) > now && now - dyn(now) == duration('0') && duration('1h') + now > now",
    ] {
        assert_eq!(evaluate(expression, &disk), Ok(true), "{expression}");
    }
}

#[test]
fn unlike_types_that_only_a_resource_shows_fail_the_selector() {
    let vm = json!({"text": "1", "number": 1, "texts": ["1"], "object": {"a": "1"}});
    for expression in [
        "resource.text == 1",
        "resource.text != 1",
        "resource.text == resource.number",
        "resource.?text.orValue(0) == 1",
        "resource.text in [1, 2]",
        "!(1 in resource.texts)",
        "1 in resource.object",
        "resource.texts == [1]",
        "resource.object == {'a': 1}",
        "resource.?text == optional.of(1)",
        "resource.texts.exists(it, it == 1)",
        "resource.texts.filter(it, it == 1).size() == 0",
        "resource.text == 1 || gke",
        "dyn(name) == true",
        "dyn(resource.?missing) != null",
        "resource.?missing in [null]",
    ] {
        let verdict = evaluate(expression, &vm);
        assert!(verdict.as_ref().is_err_and(|why| why.contains("unlike types")), "{expression}: {verdict:?}");
    }
    assert!(evaluate("resource.text < 2", &vm).is_err());
}

#[test]
fn a_chain_of_loops_does_not_grow_a_type() {
    for link in [".map(x, {x: x})", ".map(x, [x, [x]])", ".map(x, gke ? x.a : x.b)"] {
        assert_eq!(types::check(&parse(&format!("[resource]{} == []", link.repeat(28))).unwrap()), Ok(()));
    }
}

#[test]
#[ignore = "needs STEWARD_SHARED"]
fn each_listed_field_has_its_type_in_googles_documents_and_no_top_level_int64_is_missing() {
    let compute = ["Instance", "Disk", "Snapshot", "Image", "Address", "InstanceGroupManager"];
    let mut found = BTreeMap::<&str, BTreeSet<String>>::new();
    for (api, kinds) in
        [("compute.v1", &compute[..]), ("container.v1", &["Cluster", "NodePool"]), ("cloudkms.v1", &["CryptoKey"])]
    {
        let file = format!("{}/discovery/{api}.json", std::env::var("STEWARD_SHARED").unwrap());
        let schemas = &serde_json::from_slice::<Value>(&std::fs::read(file).unwrap()).unwrap()["schemas"];
        for kind in kinds {
            let type_at = |path: &str| {
                let steps = path.replace("[]", ".[]");
                let shape = steps.split('.').fold(&schemas[kind], |shape, step| {
                    let inner = if step == "[]" { &shape["items"] } else { &shape["properties"][step] };
                    inner["$ref"].as_str().map_or(inner, |name| &schemas[name])
                });
                Some(match shape["type"].as_str()? {
                    "string" if shape["format"] == "int64" => INT64,
                    "integer" => "number",
                    "boolean" => "bool",
                    "array" => "list",
                    other => other,
                })
            };
            for path in FIELDS.iter().flat_map(|(_, paths)| *paths) {
                found.entry(path).or_default().extend(type_at(path).map(String::from));
            }
            for name in schemas[kind]["properties"].as_object().unwrap().keys() {
                assert!(type_at(name) != Some(INT64) || super::fields::type_of(name) == Some(INT64), "{kind}.{name}");
            }
        }
    }
    for (name, paths) in FIELDS {
        paths.iter().for_each(|path| assert_eq!(Vec::from_iter(&found[path]), [name], "{path}"));
    }
}

#[test]
fn a_bad_duration_or_timestamp_is_refused_if_written_and_fails_if_computed() {
    let durations = ["6months", "1hour", "5min", "30d", "1h30", "1h 30m", "1h-30m", "1e3s", "--1h", "infs", "24", ""];
    let timestamps = ["2027-03-31", "2027-03-31T00:00:00", "2027-02-30T00:00:00Z", "2027-03-31T00:00:00Z!"];
    for (function, texts) in [("duration", &durations[..]), ("timestamp", &timestamps)] {
        for text in texts {
            for call in [format!("{function}('{text}')"), format!(".{function}('{text}')")] {
                assert!(refusal(&format!("{call} != null")).contains("takes one string"), "{call}");
            }
            let computed = evaluate(&format!("{function}(resource.x) != null"), &json!({"x": text}));
            assert_eq!(computed, Err(format!("`{function}` refused its argument")), "{text}");
        }
    }
    assert!(refusal("name.duration() != null").contains("takes one string"));
    for (text, seconds) in [("1h30m", 5400), ("1.5h", 5400), ("-2m", -120), ("7776000s", 7_776_000), ("2000ms", 2)] {
        let both =
            format!("duration('{text}').getSeconds() == {seconds} && duration(resource.x) == duration('{text}')");
        assert_eq!(evaluate(&both, &json!({"x": text})), Ok(true), "{text}");
    }
}

#[test]
fn a_timestamps_getters_are_utc_unless_they_name_a_zone() {
    // Compute gives its times with a Pacific offset.
    let vm = json!({"creationTimestamp": "2026-12-31T20:30:00.000-08:00"});
    for getter in ["getFullYear() == 2027", "getDate() == 1", "getHours() == 4", "getHours('Europe/Paris') == 5"] {
        assert_eq!(evaluate(&format!("timestamp(resource.creationTimestamp).{getter}"), &vm), Ok(true), "{getter}");
    }
    assert_eq!(evaluate("(timestamp('2027-01-01T00:00:00+05:30') + duration('1h')).getHours() == 19", &vm), Ok(true));
}

const KEYS: &[&str] = &["a", "b", "c", "metadata"];

fn expression() -> impl Strategy<Value = String> {
    const FORMS: &[&str] = &[
        "§.¶ == 'x'",
        "§.?¶.orValue('') == 'x'",
        "§['¶'].size() > 1",
        "§[?'¶'].hasValue()",
        "'¶' in §",
        "has(§.¶)",
        "has(§.¶.items)",
        "§.?¶.?a.orValue(0) + 1 == 2",
        "§.¶.exists(item, item == 'x')",
        "§.¶.map(item, item + item).filter(item, item != '').join('-').matches('^xx')",
        "§.¶.replace('x', '¶').split('').size() == 1",
        "§.¶.lastIndexOf('y') == 1",
        "§.?¶.optMap(value, size(value)).orValue(0) == 1",
        "[{'¶': 'x'}].all(§, §.¶ == 'x')",
        "'x'.matches(§.¶)",
    ];
    const WHOLE: &[&str] = &["size(§) > 2", "§.exists_one(key, key == '¶')", "§[name.replace('web', '¶')] == 'x'"];
    let form = prop_oneof![10 => select(FORMS), 1 => select(WHOLE)];
    let test = (form, select(&["resource", "metadata"][..]), select(KEYS))
        .prop_map(|(form, variable, key)| form.replace('§', variable).replace('¶', key));
    test.prop_recursive(2, 4, 2, |inner| {
        (inner.clone(), select(&["&&", "||", "!="][..]), inner)
            .prop_map(|(left, operator, right)| format!("({left}) {operator} ({right})"))
    })
}

fn metadata() -> impl Strategy<Value = BTreeMap<String, String>> {
    prop::collection::btree_map(select(KEYS).prop_map(String::from), "x|xy|", 0..5)
}

fn fields() -> impl Strategy<Value = BTreeMap<&'static str, Value>> {
    let values = vec![json!("x"), json!("xy"), json!(1), json!(null), json!(["x", "y"]), json!({"a": 1})];
    prop::collection::btree_map(select(&KEYS[..3]), select(values), 0..4)
}

fn vm(fields: &BTreeMap<&str, Value>, metadata: &BTreeMap<String, String>) -> Raw {
    let mut vm = json!(fields);
    let items: Value = metadata.iter().map(|(key, value)| json!({"key": key, "value": value})).collect();
    vm["metadata"] = json!({"items": items});
    raw(&vm)
}

/// The verdict of the library alone, on the expression as written and the whole of each variable.
fn plain_verdict(expression: &str, facts: &Facts<'_>) -> Option<bool> {
    let everything = FieldsRead { resource: Selection::All, metadata_keys: Selection::All };
    let mut context = cel::Context::with_env(ENV.clone());
    for variable in ["name", "resource", "metadata"] {
        context.add_variable_as_val(variable, facts.value_of(variable, &everything));
    }
    match context.resolve(&parse(expression).unwrap()) {
        Ok(cel::Value::Bool(verdict)) => Some(verdict),
        _ => None,
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), failure_persistence: None, cases: 1000, ..Default::default() })]

    #[test]
    fn a_selector_gives_the_same_result_on_a_pruned_resource(
        expression in expression(),
        mut fields in fields(),
        mut own in metadata(),
        mut inherited in metadata(),
    ) {
        let config = load(&format!("exemptions: [{{when: {}, reason: x}}]", json!(expression)));
        let (selector, read) = (&config.exemptions[0].when, config.fields_read(Kind::Instance));
        let (whole, plain) = with_facts(&Resource::new(&vm(&fields, &own)), Some(&Metadata(inherited.clone())), |facts| {
            (selector.evaluate(facts), plain_verdict(&expression, facts))
        });
        // Only such a comparison can meet unlike types, for which the library has a verdict and a selector has none.
        if whole.is_ok() || !(expression.contains("resource") && expression.contains("== 'x'")) {
            prop_assert_eq!(whole.clone().ok(), plain);
        }

        fields.retain(|field, _| read.resource.contains(field));
        own.retain(|key, _| read.resource.contains("metadata") || read.metadata_keys.contains(key));
        inherited.retain(|key, _| read.metadata_keys.contains(key));
        let pruned =
            with_facts(&Resource::new(&vm(&fields, &own)), Some(&Metadata(inherited)), |facts| selector.evaluate(facts));
        prop_assert_eq!(pruned, whole);
    }
}
