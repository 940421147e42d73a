//! `steward schema` and `steward completions`.

use serde_json::json;

use crate::process::Folder;

#[test]
fn the_schema_requires_only_what_the_file_does_and_allows_no_unknown_field() {
    let schema = Folder::with(&[]).run("schema").json();
    let definitions = &schema["definitions"];
    assert_eq!(
        (&schema["required"], &schema["additionalProperties"]),
        (&json!(["version", "id", "scope"]), &json!(false))
    );
    assert_eq!(definitions["DnsRule"]["required"], json!(["name", "zone", "hostname"]));
    for name in ["Scope", "GrantTo", "Limits", "CheckEntry"] {
        assert!(definitions[name]["properties"].is_object() && definitions[name]["required"].is_null(), "{name}");
    }
}

#[test]
fn completions_know_the_commands_and_their_flags() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        let script = Folder::with(&[]).run(&format!("completions {shell}")).stdout;
        assert!(script.contains("rotate-key") && script.contains("api-endpoint"), "{shell}");
    }
}
