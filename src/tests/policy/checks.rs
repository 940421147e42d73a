//! Checks: the baseline and users' own.

use serde_json::{Value, json};

use crate::{
    config::baseline,
    tests::rig::{Rig, column, config, world},
};

const ALL: &str = "checks: [{use: baseline, enable: [vm-deletion-protection, vm-confidential-computing, cluster-binary-authorization]}]";

/// A VM, a group, a pool and a cluster with every setting that the baseline asks for either on or off.
fn estate(on: bool) -> String {
    let (off, pick) = (!on, |good: &'static str, bad: &'static str| if on { good } else { bad });
    let shielded = json!({"enableSecureBoot": on, "enableVtpm": on, "enableIntegrityMonitoring": on});
    let account = pick("app@shop.iam.gserviceaccount.com", "1-compute@developer.gserviceaccount.com");
    let pool = json!({"name": "p", "set": {
        "networkConfig": {"enablePrivateNodes": on},
        "management": {"autoRepair": on, "autoUpgrade": on},
        "config": {
            "serviceAccount": account,
            "shieldedInstanceConfig": {"enableSecureBoot": on, "enableIntegrityMonitoring": on},
            "workloadMetadataConfig": {"mode": pick("GKE_METADATA", "GCE_METADATA")},
        },
    }});
    let mut shop = json!({
        "id": "shop",
        "metadata": {"enable-oslogin": "TRUE"},
        "vms": [{
            "name": "vm",
            "service_account": account,
            "metadata": if on { json!({}) } else { json!({"enable-oslogin": "FALSE", "serial-port-enable": "1"}) },
            "interfaces": [{"external": off}],
            "set": {
                "shieldedInstanceConfig": shielded,
                "canIpForward": off,
                "deletionProtection": on,
                "confidentialInstanceConfig": {"enableConfidentialCompute": on},
            },
        }],
        "groups": [{"name": "g", "size": 0, "template": {}, "set": {"autoHealingPolicies": [if on { json!({"healthCheck": "h"}) } else { json!({}) }]}}],
        "clusters": [{"name": "c", "pools": [pool], "set": {
            "privateClusterConfig": {"enablePrivateNodes": on},
            "controlPlaneEndpointsConfig": {"dnsEndpointConfig": {"allowExternalTraffic": off}},
            "autoscaling": {"autoprovisioningNodePoolDefaults": {"serviceAccount": account}},
            "shieldedNodes": {"enabled": on},
            "databaseEncryption": {"state": pick("ALL_OBJECTS_ENCRYPTION_ENABLED", "DECRYPTED")},
            "workloadIdentityConfig": {"workloadPool": pick("shop.svc.id.goog", "")},
            "masterAuthorizedNetworksConfig": {"enabled": on},
            "releaseChannel": {"channel": pick("REGULAR", "UNSPECIFIED")},
            "masterAuth": {"clientCertificateConfig": {"issueClientCertificate": off}},
            "binaryAuthorization": {"evaluationMode": pick("PROJECT_SINGLETON_POLICY_ENFORCE", "DISABLED")},
        }}],
    });
    let autopilot = json!({"name": "auto", "autopilot": true, "set": shop["clusters"][0]["set"]});
    shop["clusters"].as_array_mut().unwrap().push(autopilot);
    json!({"projects": [shop]}).to_string()
}

#[tokio::test]
async fn every_baseline_check_passes_on_a_sound_estate_and_fails_with_a_remedy_on_a_lax_one() {
    assert_eq!(Rig::new(&estate(true), ALL).await.plan().await["findings"], json!([]));
    let findings = Rig::new(&estate(false), ALL).await.plan().await["findings"].clone();
    let (mut failed, mut all) =
        (column(&findings, "rule"), baseline().iter().map(|it| it.name.to_string()).collect::<Vec<_>>());
    failed.sort();
    failed.dedup();
    all.sort();
    assert_eq!(failed, all);
    assert!(findings.as_array().unwrap().iter().all(|it| it["code"] == "check-failed" && it["remedy"] != ""));
    for remedy in column(&findings, "remedy") {
        let mut commands = remedy.split('`').filter(|part| part.starts_with("gcloud "));
        assert!(!remedy.contains('{') && commands.all(|command| command.ends_with(" --project=shop")), "{remedy}");
    }
}

#[tokio::test]
async fn optional_and_disabled_checks_do_not_run() {
    let rig = Rig::new(&estate(false), "checks: [{use: baseline, disable: [vm-vtpm]}]").await;
    let failed = column(&rig.plan().await["findings"], "rule");
    assert_eq!(failed.len(), 32);
    assert!(!failed.iter().any(|name| name == "vm-vtpm" || name == "vm-deletion-protection"));
}

#[tokio::test]
async fn own_checks_run_on_pool_events_and_sweeps_but_not_on_vm_events() {
    let rules = "checks:
      - {name: tainted, kind: node-pool, when: '\"tenant\" in labels', assert: 'has(resource.config.taints)', remedy: Taint it.}
      - {name: owned, kind: instance, when: '!gke', assert: '\"owner\" in labels'}";
    let rig = Rig::new(&world("clusters: [{name: c, pools: [{name: system}]}]"), rules).await;
    let (_, answer) = rig.event(&rig.entry("add_node_pool: {cluster: c, name: acme, labels: {tenant: acme}}")).await;
    assert_eq!(column(&answer["findings"], "remedy"), ["Taint it."]);
    assert_eq!(rig.event(&rig.entry("create_vm: {name: web}")).await.1["findings"], json!([]));
    assert_eq!(column(&rig.sweep().await["findings"], "rule"), ["tainted", "owned"]);
    assert_eq!(rig.writes(), [""; 0]);
}

#[tokio::test]
async fn cluster_checks_read_both_old_and_new_fields() {
    let old = |networks: Value| json!({"masterAuthorizedNetworksConfig": networks});
    let new = |endpoints: Value| json!({"controlPlaneEndpointsConfig": {"ipEndpointsConfig": endpoints}});
    let only =
        |block: &str| json!({"enabled": true, "cidrBlocks": [{"cidrBlock": "192.0.2.0/24"}, {"cidrBlock": block}]});
    let networks = "cluster-authorized-networks";
    let cases = [
        (networks, old(only("10.0.0.0/8")), true),
        (networks, old(only("0.0.0.0/0")), false),
        (networks, old(only("128.0.0.0/1")), false),
        (networks, old(json!({"enabled": true, "gcpPublicCidrsAccessEnabled": true})), false),
        (networks, new(json!({"authorizedNetworksConfig": only("198.51.100.0/27")})), true),
        (networks, new(json!({"authorizedNetworksConfig": only("0.0.0.0/0")})), false),
        (networks, new(json!({"enabled": false})), true),
        (networks, new(json!({"enabled": true, "enablePublicEndpoint": false})), true),
        (networks, json!({"privateClusterConfig": {"enablePrivateEndpoint": true}}), true),
        ("cluster-private-nodes", json!({"networkConfig": {"defaultEnablePrivateNodes": true}}), true),
        (
            "cluster-secrets-encryption",
            json!({"databaseEncryption": {"state": "ENCRYPTED", "currentState": "CURRENT_STATE_ENCRYPTION_ERROR"}}),
            false,
        ),
        ("cluster-binary-authorization", json!({"binaryAuthorization": {"enabled": true}}), true),
        (
            "cluster-binary-authorization",
            json!({"binaryAuthorization": {"enabled": true, "evaluationMode": "DISABLED"}}),
            false,
        ),
    ];
    for (check, set, passes) in cases {
        let plan = Rig::new(&world(&format!("clusters: [{{name: c, set: {set}}}]")), ALL).await.plan().await;
        assert_eq!(!column(&plan["findings"], "rule").contains(&check.to_owned()), passes, "{check}: {set}");
        assert!(column(&plan["findings"], "code").iter().all(|code| code == "check-failed"), "{plan:#}");
    }
}

#[tokio::test]
async fn os_login_is_not_asked_of_windows_nor_secure_boot_in_place_without_uefi() {
    let licence =
        "https://www.googleapis.com/compute/v1/projects/windows-cloud/global/licenses/windows-server-2012-r2-dc";
    let features = json!([{"type": "WINDOWS"}, {"type": "UEFI_COMPATIBLE"}]);
    let vms = json!([
        {"name": "new", "set": {"disks": [{"boot": true, "guestOsFeatures": features}]}},
        {"name": "old", "set": {"disks": [{"boot": true, "licenses": [licence]}]}},
    ]);
    let plan = Rig::new(&world(&format!("vms: {vms}")), ALL).await.plan().await;
    assert!(!column(&plan["findings"], "rule").contains(&"vm-os-login".to_owned()));
    let secure_boot = plan["findings"].as_array().unwrap().iter().filter(|it| it["rule"] == "vm-secure-boot");
    let in_place: Vec<_> = secure_boot.map(|it| it["remedy"].as_str().unwrap().contains("instances update")).collect();
    assert_eq!(in_place, [true, false]);
}

#[tokio::test]
async fn a_check_of_keys_says_when_it_can_see_none() {
    let rules = "checks: [{name: hsm, kind: key, assert: 'true'}]";
    assert!(config(rules).warnings(jiff::Timestamp::now())[0].message.contains("`cmek` rule"));
    assert_eq!(Rig::new(&world(""), rules).await.sweep().await["skips"][0]["rule"], "hsm");
}
