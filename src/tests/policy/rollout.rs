//! `rollout`. The project `shop` is in every share from 8%, and `lab` from 84%.

use serde_json::Value;

use crate::tests::rig::Rig;

const WORLD: &str = "projects:
  - {id: shop, vms: [{name: web, labels: {team: a, env: b}}]}
  - {id: lab, vms: [{name: web, labels: {team: a, env: b}}]}
  - {id: net-hub, dns_zones: [{name: corp, dns_name: corp.example.}]}
  - {id: kms-hub, keys: [{name: shared}, {name: shop}, {name: lab}]}
";

/// Each change as its resource, rule and hold or status.
fn results(outcome: &Value) -> Vec<String> {
    let result = |change: &Value| {
        let [resource, rule, status] = ["resource", "rule", "status"].map(|field| change[field].as_str().unwrap());
        format!("{resource} {rule} {}", change["hold"].as_str().unwrap_or(status))
    };
    outcome["changes"].as_array().unwrap().iter().map(result).collect()
}

#[tokio::test]
async fn a_rule_writes_only_in_its_share_and_a_record_counts_for_its_vms_project() {
    let rules = "
labels: [{name: cost, keys: [team], rollout: 10%}]
snapshots: [{name: daily, schedule: {daily: '03:00'}, retain_days: 14, rollout: 10%}]
dns: [{name: internal, zone: projects/net-hub/managedZones/corp, hostname: '{name}.{project}', rollout: 10%}]
";
    let mut rig = Rig::new(WORLD, rules).await;
    let results = results(&rig.sweep().await);
    let count = |project, ending| results.iter().filter(|it| it.starts_with(project) && it.ends_with(ending)).count();
    assert_eq!([count("projects/shop/", " applied"), count("projects/lab/", " rollout"), results.len()], [4, 4, 8]);
    assert_eq!(rig.records().len(), 1);

    rig.redeploy(&rules.replace("10%", "84%")).await;
    assert_eq!(rig.sweep().await["totals"]["applied"], 4);
}

#[tokio::test]
async fn a_rule_outside_its_share_does_not_hold_back_another_on_the_same_resource() {
    let rules = "
labels: [{name: trial, keys: [team], rollout: 10%}, {name: old, keys: [env]}]
dns:
  - {name: trial, zone: projects/net-hub/managedZones/corp, hostname: 'x-{name}.{project}', rollout: 10%}
  - {name: old, zone: projects/net-hub/managedZones/corp, hostname: '{name}.{project}'}
";
    let results = results(&Rig::new(WORLD, rules).await.sweep().await);
    for kind in ["disks", "instances"] {
        for ending in ["old applied", "trial rollout"] {
            assert!(results.contains(&format!("projects/lab/zones/us-central1-a/{kind}/web {ending}")), "{results:#?}");
        }
    }
}

#[tokio::test]
async fn a_projects_own_key_follows_it_and_a_shared_key_waits_for_the_whole_rollout() {
    let ring = "projects/kms-hub/locations/us-central1/keyRings/main/cryptoKeys";
    let rules = format!(
        "scope: {{projects: [shop, lab]}}
cmek:
  - {{name: one, key: {ring}/shared, rotation_period: 90d, rollout: 99%}}
  - {{name: each, key: '{ring}/{{project}}', rotation_period: 90d, rollout: 10%}}
"
    );
    let expected = ["lab each rollout", "shared one rollout", "shop each applied"].map(|it| format!("{ring}/{it}"));
    assert_eq!(results(&Rig::new(WORLD, &rules).await.sweep().await), expected);
}
