//! From the descriptions of clusters and node pools to GKE's resources, with the groups and nodes that they own.

use serde_json::{Value, json};

use super::{
    file::{ClusterSpec, DiskSpec, GroupSpec, InterfaceSpec, Labels, PoolSpec, VmSpec},
    machines::{DEFAULT_ZONE, network_link, split_project},
};
use crate::sim::google::{
    cloud::Cloud,
    compute::{Name, Scope},
    json::{Json, leaf},
    refusal::{Outcome, Refusal},
};

const LINK_BASE: &str = "https://container.googleapis.com/v1/";

impl Cloud {
    pub(super) fn add_cluster(&mut self, enclosing: Option<&str>, spec: &ClusterSpec) -> Outcome {
        let project = self.home(spec.project.as_deref(), enclosing)?;
        let place = Scope::at(spec.location.as_deref().unwrap_or(DEFAULT_ZONE))?;
        let name = format!("projects/{project}/locations/{}/clusters/{}", place.location(), spec.name);
        if self.clusters.contains_key(&name) {
            return Err(Refusal::already_exists(name));
        }
        let encryption = match &spec.secrets_key {
            Some(key) => json!({"state": "ENCRYPTED", "keyName": self.regional_key(key, &place)?}),
            None => json!({"state": "DECRYPTED"}),
        };
        let network = network_link(&project, spec.network.as_deref().unwrap_or("default"));
        let mut cluster = json!({
            "name": spec.name,
            "id": format!("{:064x}", self.new_id()),
            "selfLink": self_link(&name, &place),
            "location": place.location(),
            "locations": place.zones().iter().map(Scope::location).collect::<Value>(),
            "status": "RUNNING",
            "createTime": format!("{:.0}", self.now()),
            "resourceLabels": spec.labels,
            "network": leaf(&network),
            "networkConfig": {"network": network.split_once("/v1/").map(|(_, path)| path)},
            "databaseEncryption": encryption,
            "shieldedNodes": {"enabled": true},
            "releaseChannel": {"channel": "REGULAR"},
            "autopilot": spec.autopilot.then(|| json!({"enabled": true})),
        })
        .compact();
        cluster.merge(&json!(spec.set));
        self.clusters.insert(name.clone(), cluster);
        for pool in &spec.pools {
            self.add_pool(&name, pool)?;
        }
        self.audit_gke("CreateCluster", &name);
        Ok(())
    }

    /// Adds a pool with a managed group in each of the cluster's zones.
    pub(super) fn add_pool(&mut self, cluster_name: &str, spec: &PoolSpec) -> Outcome {
        let cluster = self.cluster_mut(cluster_name)?.clone();
        let name = format!("{cluster_name}/nodePools/{}", spec.name);
        if cluster.list("nodePools").iter().any(|pool| pool["name"] == spec.name) {
            return Err(Refusal::already_exists(name));
        }
        let place = Scope::at(cluster.text("location"))?;
        let key = spec.key.as_ref().map(|key| self.regional_key(key, &place)).transpose()?;
        let mut pool = json!({
            "name": spec.name,
            "selfLink": self_link(&name, &place),
            "status": "RUNNING",
            "initialNodeCount": spec.size.unwrap_or(1),
            "locations": cluster["locations"],
            "management": {"autoRepair": true, "autoUpgrade": true},
            "config": json!({
                "machineType": spec.machine_type.as_deref().unwrap_or("e2-medium"),
                "diskType": spec.disk_type.as_deref().unwrap_or("pd-balanced"),
                "diskSizeGb": 100,
                "imageType": "COS_CONTAINERD",
                "serviceAccount": "default",
                "shieldedInstanceConfig": {"enableIntegrityMonitoring": true},
                "resourceLabels": spec.labels,
                "bootDiskKmsKey": key,
            })
            .compact(),
        });
        pool.merge(&json!(spec.set));

        let template = node_template(&cluster, &pool);
        let prefix = if cluster["autopilot"]["enabled"] == true { "gk3" } else { "gke" };
        for zone in pool.texts("locations").map(String::from).collect::<Vec<_>>() {
            let base = format!(
                "{prefix}-{:.20}-{:.20}-{}",
                cluster.text("name"),
                spec.name,
                zone.rsplit('-').next().unwrap_or("a")
            );
            let group = GroupSpec {
                project: cluster_name.split('/').nth(1).map(String::from),
                name: format!("{base}-grp"),
                location: Some(zone),
                size: spec.size,
                template: template.clone(),
                members: None,
                set: [("baseInstanceName".to_owned(), json!(base))].into_iter().collect(),
            };
            pool.push("instanceGroupUrls", self.add_group(None, &group)?.link());
        }
        self.cluster_mut(cluster_name)?.push("nodePools", pool);
        Ok(())
    }

    pub(super) fn delete_pool(&mut self, cluster_name: &str, name: &str) -> Outcome {
        let cluster = self.cluster_mut(cluster_name)?;
        let pool = cluster.list("nodePools").iter().find(|pool| pool["name"] == name).cloned();
        let pool = pool.ok_or_else(|| Refusal::not_found(format!("{cluster_name}/nodePools/{name}")))?;
        cluster.retain("nodePools", |other| *other != pool);
        pool.texts("instanceGroupUrls").filter_map(Name::parse).try_for_each(|manager| self.delete_manager(&manager))
    }

    /// The full name of the cluster meant by `NAME`, `PROJECT/NAME` or a full name.
    pub(super) fn locate_cluster(&self, reference: &str) -> Outcome<String> {
        if self.clusters.contains_key(reference) {
            return Ok(reference.to_owned());
        }
        let (project, name) = split_project(reference);
        let prefix = format!("projects/{}/", self.home(project, None)?);
        let mut found = self.clusters.keys().filter(|cluster| cluster.starts_with(&prefix) && leaf(cluster) == name);
        match (found.next(), found.next()) {
            (Some(cluster), None) => Ok(cluster.clone()),
            _ => Err(Refusal::invalid(format!("'{reference}' does not name exactly one cluster."))),
        }
    }

    fn cluster_mut(&mut self, name: &str) -> Outcome<&mut Value> {
        self.clusters.get_mut(name).ok_or_else(|| Refusal::not_found(name))
    }

    fn regional_key(&self, reference: &str, place: &Scope) -> Outcome<String> {
        let key = self.locate_key(reference, Some(place.region()))?;
        if key.split('/').nth(3) != Some(place.region()) {
            return Err(Refusal::invalid_field("key", key, "GKE needs a key in the cluster's region."));
        }
        Ok(key)
    }
}

fn self_link(name: &str, place: &Scope) -> String {
    let collection = if matches!(place, Scope::Zone(_)) { "/zones/" } else { "/locations/" };
    format!("{LINK_BASE}{}", name.replacen("/locations/", collection, 1))
}

/// GKE puts its own labels, the cluster's and the pool's on every node and on its boot disk.
fn node_template(cluster: &Value, pool: &Value) -> VmSpec {
    let config = &pool["config"];
    let own = json!({
        "goog-gke-node": "",
        "goog-k8s-cluster-name": cluster["name"],
        "goog-k8s-cluster-location": cluster["location"],
        "goog-k8s-node-pool-name": pool["name"],
    });
    let labels: Labels = [&cluster["resourceLabels"], &config["resourceLabels"], &own]
        .into_iter()
        .flat_map(|labels| labels.as_object().into_iter().flatten())
        .map(|(key, value)| (key.clone(), value.as_str().unwrap_or_default().to_owned()))
        .collect();
    let text = |value: &Value| value.as_str().map(String::from);
    let mut boot_disk = DiskSpec {
        labels: labels.clone(),
        kind: text(&config["diskType"]),
        size_gb: config["diskSizeGb"].as_u64(),
        key: text(&config["bootDiskKmsKey"]),
        ..DiskSpec::default()
    };
    boot_disk.labels.insert("goog-gke-volume".to_owned(), String::new());
    let raw = json!({"shieldedInstanceConfig": config["shieldedInstanceConfig"], "canIpForward": true}).compact();
    VmSpec {
        labels,
        machine_type: text(&config["machineType"]),
        service_account: text(&config["serviceAccount"]),
        disks: vec![boot_disk],
        interfaces: vec![InterfaceSpec {
            network: text(&cluster["networkConfig"]["network"]),
            ..InterfaceSpec::default()
        }],
        set: raw.as_object().cloned().unwrap_or_default(),
        ..VmSpec::default()
    }
}
