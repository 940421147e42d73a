//! Every row of the table of kinds works, at each level where it can live.

use serde_json::json;

use super::rig::{KEY, ZONE, config, world};
use crate::{
    intake,
    model::{Collection, DependentKind, Follows, Level, Target},
    policy,
    server::Settings,
    sim::{
        google::{Sim, World},
        loopback::{Agent, Served},
    },
    tools::key_status::KeyStatus,
};

fn names(kind: DependentKind) -> Vec<String> {
    let name = |level: &Level| {
        let location = match level {
            Level::Global => "global",
            Level::Region => "regions/us-central1",
            Level::Zone => "zones/us-central1-a",
        };
        format!("projects/shop/{location}/{}/one", kind.collection().name)
    };
    kind.collection().levels.iter().map(name).collect()
}

/// A labelled VM, its disk, and the resources of one kind that follow them.
fn simulator(kind: DependentKind) -> Sim {
    let link = |name: &str| format!("https://www.googleapis.com/compute/v1/{name}");
    let (vm, disk) = (link(&format!("{ZONE}/instances/web")), link(&format!("{ZONE}/disks/web")));
    let dependent = |name: &String| {
        let mut resource = json!({"name": "one", "selfLink": link(name), "status": "READY"});
        match kind.spec().follows {
            Follows::SourceDisk => (resource["sourceDisk"], resource["sourceDiskId"]) = (json!(disk), json!("2")),
            Follows::SourceVm => resource["sourceInstance"] = json!(vm),
            Follows::UsingVm => resource["users"] = json!([vm]),
        }
        if let Some(field) = kind.spec().key_field {
            resource[field] = json!({"kmsKeyName": format!("{KEY}/cryptoKeyVersions/1")});
        }
        resource
    };
    let mut inventory = vec![
        json!({
            "name": "web", "selfLink": vm, "status": "RUNNING", "labels": {"team": "shop"},
            "disks": [{"source": disk, "boot": true}],
        }),
        json!({"name": "web", "selfLink": disk, "status": "READY", "id": "2"}),
    ];
    inventory.extend(names(kind).iter().map(dependent));
    let mut world = World::from_yaml(&world("labels: {}")).unwrap();
    world.add_inventory(inventory).unwrap();
    Sim::new(world).unwrap()
}

#[tokio::test]
async fn each_kind_is_named_routed_permitted_labelled_and_counted_on_its_key() {
    for kind in DependentKind::all() {
        let (collection, names) = (kind.collection().name, names(kind));
        for name in &names {
            assert!(matches!(name.parse(), Ok(Target::Dependent(it)) if it.kind == kind && it.to_string() == *name));
        }
        assert!(intake::sink_filter("agent").contains(&format!("|{collection}|")), "{collection}");

        let snake_case = |c: char| if c.is_uppercase() { format!("_{}", c.to_lowercase()) } else { c.into() };
        let setting: String = collection.chars().map(snake_case).collect();
        let rules = format!("labels: [{{name: cost, keys: [team], {setting}: true}}]\n");
        let permitted: Vec<_> = policy::needed_by(&config(&rules)).iter().map(|it| it.name).collect();
        for action in ["get", "list", "setLabels"] {
            assert!(permitted.contains(&format!("compute.{collection}.{action}").as_str()), "{collection}.{action}");
        }

        let sim = simulator(kind);
        let cloud = Served::cloud(&sim).await.unwrap();
        let engine = || cloud.engine(config(&rules), None).unwrap();
        let agent = Agent::start(engine(), Settings::default()).await.unwrap();
        let (_, answer) = agent.push("commands", &json!({"command": "sweep"})).await.unwrap();
        for name in &names {
            assert_eq!(sim.dump()[collection][name]["labels"]["team"], "shop", "{name}: {answer:#}");
        }

        let on_key = KeyStatus::read(&engine(), &KEY.parse().unwrap(), &[]).await.unwrap().count_on(Some(1));
        assert_eq!(on_key, kind.spec().key_field.map_or(0, |_| names.len()), "{collection}");
    }
}
