//! Intake on entries and commands of our own, and on generated noise.

use axum::http::HeaderMap;
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use super::*;

fn entry(service: &str, method: &str, name: &str) -> Value {
    json!({
        "protoPayload": {"serviceName": format!("{service}.googleapis.com"), "methodName": method, "resourceName": name},
        "resource": {"labels": {"project_id": "shop", "instance_id": "77"}},
    })
}

fn targets(entry: &Value) -> Vec<String> {
    event(entry).map_or(Vec::new(), |signal| signal.targets.iter().map(ToString::to_string).collect())
}

#[test]
fn every_kind_of_target_is_named_with_its_projects_id() {
    for (service, method, path) in [
        ("compute", "v1.compute.instances.aMethodOfNextYear", "/zones/z-a/instances/n"),
        ("compute", "beta.compute.disks.resize", "/zones/z-a/disks/n"),
        ("compute", "v1.compute.regionDisks.insert", "/regions/r/disks/n"),
        ("compute", "v1.compute.snapshots.insert", "/global/snapshots/n"),
        ("compute", "v1.compute.regionSnapshots.insert", "/regions/r/snapshots/n"),
        ("compute", "v1.compute.regionInstanceGroupManagers.resize", "/regions/r/instanceGroupManagers/n"),
        ("compute", "v1.compute.instanceGroups.addInstances", "/zones/z-a/instanceGroups/n"),
        ("container", "google.container.v1.ClusterManager.UpdateCluster", "/locations/r/clusters/c"),
        ("container", "google.container.v1.ClusterManager.SetNodePoolSize", "/locations/r/clusters/c/nodePools/n"),
        ("cloudkms", "SetIamPolicy", "/locations/r/keyRings/a/cryptoKeys/k"),
        ("cloudresourcemanager", "google.cloud.resourcemanager.v3.Projects.MoveProject", ""),
    ] {
        assert_eq!(targets(&entry(service, method, &format!("projects/123{path}"))), [format!("projects/shop{path}")]);
    }
}

#[test]
fn a_rename_also_names_the_vm_by_id() {
    let named = targets(&entry("compute", "v1.compute.instances.setName", "projects/shop/zones/z-a/instances/old"));
    assert_eq!(named, ["projects/shop/zones/z-a/instances/old", "projects/shop/zones/z-a/instances/77"]);
}

#[test]
fn look_alikes_and_harmless_methods_are_ignored() {
    let vm = "projects/shop/zones/z-a/instances/n";
    for entry in [
        entry("iap", "AuthorizeUser", vm),
        entry("cloudkms", "CreateCryptoKey", vm),
        entry("compute", "v1.compute.instances.setIamPolicy", vm),
        entry("cloudresourcemanager", "SetIamPolicy", "projects/shop"),
        entry("compute", "v1.compute.projects.setCommonInstanceMetadata", "projects/shop"),
    ] {
        assert!(matches!(event(&entry), Err(Ignored::Irrelevant(_))), "{entry}");
    }
}

#[test]
fn a_command_that_could_do_more_than_was_meant_is_refused() {
    let key = "projects/p/locations/l/keyRings/r/cryptoKeys/k";
    for (command, says) in [
        (json!({"command": "sweep", "dryrun": true}), "unknown field `dryrun`"),
        (json!({"command": "sweep", "dry_run": "true"}), "expected a boolean"),
        (json!({"command": "sweep", "project": ""}), "not a project"),
        (json!({"command": "sweep", "project": "a", "folder": "1"}), "not both"),
        (json!({"command": "reconcile", "targets": []}), "1 to 1000"),
        (json!({"command": "migrate-key", "targets": ["projects/p/global/images/i"]}), "takes disks"),
        (json!({"command": "rotate-key", "key": key}), "missing field `before`"),
        (json!({"command": "rotate-key", "key": key, "before": "2027-01-01T00:00:01Z"}), "in the future"),
    ] {
        let error = Command::read(&command, "2027-01-01T00:00:00Z".parse().unwrap()).unwrap_err().to_string();
        assert!(error.contains(says), "{command}: {error}");
    }
}

const VM: &str = "projects/shop/zones/z-a/instances/web";

fn read_body(body: &str) -> Result<Signal, Ignored> {
    open(&HeaderMap::new(), body.as_bytes())?.payload.event()
}

/// A sound entry, with more members at its end.
fn entry_with(members: &str) -> String {
    let entry = entry("compute", "v1.compute.instances.insert", VM).to_string();
    format!("{}, {members}}}", &entry[..entry.len() - 1])
}

#[test]
fn a_null_counts_as_absent_and_a_field_that_is_not_read_may_hold_anything() {
    let deep = format!(r#""x": {}{}"#, "[".repeat(100_000), "]".repeat(100_000));
    for members in
        [r#""operation": null, "insertId": null, "message": "hello""#, r#""operation": {"first": null}"#, &deep]
    {
        assert_eq!(read_body(&entry_with(members)).unwrap().targets, [VM.parse().unwrap()], "{members:.80}");
    }
    assert!(matches!(read_body(&entry_with(r#""command": null"#)), Err(Ignored::Unusable(_))));
}

#[test]
fn an_unusable_message_is_never_quoted() {
    for (body, says) in [
        (entry_with(r#""x": hunter2"#), "the body is not JSON"),
        (entry_with(r#""operation": "hunter2""#), "wrong type at line 1"),
        (entry_with(r#""operation": {"first": "hunter2"}"#), "wrong type at line 1"),
        (entry_with(r#""resource": {"hunter2": 1}"#), "repeated field"),
        (entry_with(r#""message": {"attributes": "hunter2"}"#), "wrong type at line 1"),
        (entry_with(r#""specversion": "1.0", "time": "hunter2""#), "not a valid CloudEvent"),
        (r#""hunter2""#.into(), "not a JSON object"),
        (r#"[null, "hunter2"]"#.into(), "not a JSON object"),
    ] {
        let Err(Ignored::Unusable(why)) = read_body(&body) else { panic!("{body} is not unusable") };
        assert!(why.contains(says) && !why.contains("hunter2"), "{body}: {why}");
    }
}

#[test]
fn a_commands_stray_field_is_named_even_if_entries_have_it_too() {
    let body = br#"{"command": "sweep", "resource": "projects/shop"}"#;
    let refused = open(&HeaderMap::new(), body).unwrap().payload.command(jiff::Timestamp::UNIX_EPOCH);
    assert!(refused.unwrap_err().to_string().contains("unknown field `resource`"));
}

/// Where the SDK alone finds a sound entry in a structured event, so does intake, and nowhere else.
#[test]
fn a_structured_event_is_read_as_the_sdk_reads_it() {
    use base64::Engine;
    use cloudevents::{Data, Event};
    let entry = entry("compute", "v1.compute.instances.insert", VM);
    let (text, encoded) = (entry.to_string(), base64::prelude::BASE64_STANDARD.encode(entry.to_string()));
    let data = [
        json!({}),
        json!({"data": entry}),
        json!({"data": text}),
        json!({"data": null}),
        json!({"data_base64": encoded}),
        json!({"data_base64": "!"}),
        json!({"data": entry, "data_base64": encoded}),
        json!({"data": encoded, "datacontentencoding": "Base64"}),
    ];
    let attributes = [
        json!({}),
        json!({"specversion": "0.3"}),
        json!({"specversion": 1}),
        json!({"datacontenttype": "text/plain"}),
        json!({"datacontenttype": "application/x+json", "subject": null}),
        json!({"id": 1}),
        json!({"time": "noon"}),
        json!({"a": "x", "b": true, "c": -1, "d": null}),
        json!({"time": "2027-01-01T00:00:00.123456789+01:00"}),
        json!({"type": null}),
    ];
    let mut sound = 0;
    for parts in data.iter().flat_map(|data| attributes.iter().map(move |attributes| [data, attributes])) {
        let mut body = json!({"specversion": "1.0", "id": "1", "source": "s", "type": "t"});
        body.as_object_mut().unwrap().extend(parts.into_iter().flat_map(|part| part.as_object().unwrap().clone()));
        let found = serde_json::from_value::<Event>(body.clone()).ok().and_then(|mut it| match it.take_data().2? {
            Data::Json(json) => Some(json),
            Data::Binary(bytes) => serde_json::from_slice(&bytes).ok(),
            Data::String(text) => serde_json::from_str(&text).ok(),
        });
        let expected = found.and_then(|found| event(&found).ok());
        sound += usize::from(expected.is_some());
        assert_eq!(read_body(&body.to_string()).ok(), expected, "{body}");
    }
    assert!(sound >= 10);
}

#[test]
fn the_largest_sound_command_is_read_and_a_huge_one_is_refused() {
    let read = |targets| {
        let body = json!({"command": "reconcile", "targets": vec![VM; targets]}).to_string().replace('/', "\\/");
        open(&HeaderMap::new(), body.as_bytes()).unwrap().payload.command(jiff::Timestamp::UNIX_EPOCH)
    };
    assert!(read(MAX_TARGETS).is_ok());
    assert!(read(60_000).unwrap_err().to_string().contains("too many values"));
}

/// JSON made of the field names and values that intake looks for, in the wrong places and of the wrong types.
fn noise() -> impl Strategy<Value = Value> {
    let keys = "protoPayload|serviceName|methodName|resourceName|operation|first|status|code|message|data|specversion|id|source|type|command|targets";
    let texts = "compute[.]googleapis[.]com|1[.]0|e30=|sweep|reconcile|projects/[a1é.]{0,2}(/zones/z/instances/[a?]{0,2})?|\\PC{0,6}";
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        texts.prop_map(Value::from)
    ];
    leaf.prop_recursive(3, 40, 6, move |inner| {
        prop_oneof![
            1 => prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            4 => prop::collection::btree_map(keys, inner, 0..6).prop_map(|fields| json!(fields)),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), failure_persistence: None, cases: 400, ..Default::default() })]

    #[test]
    fn an_envelope_never_changes_what_a_payload_means(payload in noise()) {
        use base64::Engine;
        let meaning = |body: &Value| {
            let body = body.to_string();
            let payload = open(&HeaderMap::new(), body.as_bytes()).ok()?.payload;
            Some((payload.event().ok(), payload.command(jiff::Timestamp::UNIX_EPOCH).ok()))
        };
        let pushed = json!({"message": {"data": base64::prelude::BASE64_STANDARD.encode(payload.to_string())}});
        prop_assert_eq!(meaning(&pushed), meaning(&payload));
    }

    #[test]
    fn a_damaged_entry_is_refused_or_names_a_sound_target(at in any::<prop::sample::Index>(), byte: u8) {
        let mut body = entry("compute", "v1.compute.instances.insert", "projects/shop/zones/z-a/instances/web").to_string().into_bytes();
        *at.get_mut(&mut body) = byte;
        let signal = open(&HeaderMap::new(), &body).and_then(|opened| opened.payload.event());
        for name in signal.iter().flat_map(|signal| &signal.targets).map(ToString::to_string) {
            prop_assert!(name.bytes().all(|b| b.is_ascii_alphanumeric() || b"/-:".contains(&b)), "{}", name);
            prop_assert_eq!(name.matches('/').count(), 5);
        }
    }
}
