//! GKE's reads: clusters and their node pools.

use serde_json::{Value, json};

use super::{
    cloud::Cloud,
    json::Json,
    refusal::{Refusal, Reply},
    request::{Caller, Request},
};

impl Cloud {
    pub fn gke(&self, request: &Request, project: &str, path: &[&str]) -> Reply {
        // GKE charges the caller's project, so with the API off there it says nothing about the project in the path.
        if let Some(number) = self.settings.gke_disabled_in_caller.filter(|_| request.caller == Caller::Agent) {
            return Err(Refusal::api_disabled(request.api, number));
        }
        let project = self.enter(request, project)?;
        request.allow(&[])?;
        let (location, cluster, rest) = match (&*request.method, path) {
            ("GET", [location, "clusters"]) => return self.list_clusters(request, &project, location),
            ("GET", [location, "clusters", cluster, rest @ ..]) => (location, cluster, rest),
            _ => return Err(request.no_route()),
        };
        let name = format!("projects/{project}/locations/{location}/clusters/{cluster}");
        self.authorize(request, "container.clusters.get", &name)?;
        if self.is_out_of_reach(request, location) {
            return Err(Refusal::new(503, "UNAVAILABLE", format!("The zone {location} is unavailable.")));
        }
        let missing =
            |what: String| Refusal::new(404, "notFound", format!("Not found: {what}.")).with_status("NOT_FOUND");
        let cluster = self.clusters.get(&name).ok_or_else(|| missing(name.replace("/locations/", "/zones/")))?;
        let pools = cluster.list("nodePools");
        match rest {
            [] => Ok(cluster.to_string()),
            ["nodePools"] => Ok(json!({"nodePools": pools}).compact().to_string()),
            ["nodePools", name] => {
                let pool = pools.iter().find(|pool| pool["name"] == *name);
                pool.map(Value::to_string).ok_or_else(|| missing(format!("node pool \"{name}\" not found")))
            }
            _ => Err(request.no_route()),
        }
    }

    pub fn is_out_of_reach(&self, request: &Request, zone: &str) -> bool {
        request.caller != Caller::Operator && self.unreachable_zones.contains(zone)
    }

    /// The list has no pages. `-` stands for every location.
    fn list_clusters(&self, request: &Request, project: &str, location: &str) -> Reply {
        self.authorize(request, "container.clusters.list", &format!("projects/{project}"))?;
        let prefix = format!("projects/{project}/");
        let is_asked = |place: &str| location == "-" || location == place;
        let clusters: Vec<&Value> = (self.clusters.range(prefix.clone()..))
            .take_while(|(name, _)| name.starts_with(&prefix))
            .map(|(_, cluster)| cluster)
            .filter(|cluster| {
                is_asked(cluster.text("location")) && !self.is_out_of_reach(request, cluster.text("location"))
            })
            .collect();
        let missing: Vec<&String> = self
            .unreachable_zones
            .iter()
            .filter(|zone| is_asked(zone) && self.is_out_of_reach(request, zone))
            .collect();
        Ok(json!({"clusters": clusters, "missingZones": missing}).compact().to_string())
    }
}
