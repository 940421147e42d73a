//! What tools look up before they create something: projects, zones, regions, images, networks and types.

use serde_json::{Value, json};

use super::{Scope, link_to, lists::LIST_PARAMETERS, name::LINK_BASE};
use crate::sim::google::{cloud::Cloud, json::Json, refusal::Reply, request::Request};

/// Any image exists in the projects that publish them, such as `debian-cloud`.
pub fn public_image(request: &Request, project: &str, path: &[&str]) -> Option<Reply> {
    if request.method != "GET" || !project.ends_with("-cloud") {
        return None;
    }
    let image = |name: &str| {
        let link = link_to(project, "global/images", name);
        json!({"kind": "compute#image", "name": name, "selfLink": link, "status": "READY", "diskSizeGb": "10"})
    };
    let reply = match path {
        ["global", "images", name] | ["global", "images", "family", name] => image(name),
        ["zones", _, "imageFamilyViews", family] => json!({"image": image(family)}),
        _ => return None,
    };
    Some(request.allow(&[]).map(|()| reply.to_string()))
}

impl Cloud {
    pub(super) fn catalog(&self, request: &Request, project: &str, path: &[&str]) -> Reply {
        let home = format!("projects/{project}");
        let link = format!("{LINK_BASE}{home}/{}", path.join("/"));
        let (collection, resource) = match (&*request.method, path) {
            ("GET", [collection @ ("regions" | "zones")]) => return self.list_places(request, project, collection),
            ("GET", []) => {
                let account = format!("{}-compute@developer.gserviceaccount.com", self.project_number(project));
                let resource = json!({
                    "kind": "compute#project",
                    "name": project,
                    "selfLink": link.trim_end_matches('/'),
                    "defaultServiceAccount": account,
                    "commonInstanceMetadata": self.hierarchy.existing(project)?.metadata,
                });
                ("projects", resource)
            }
            ("GET", [collection @ ("regions" | "zones"), location]) => {
                (*collection, describe_place(project, &Scope::at(location)?))
            }
            (
                "GET",
                ["global", collection @ "networks", name]
                | ["regions", _, collection @ "subnetworks", name]
                | ["zones", _, collection @ ("machineTypes" | "diskTypes"), name],
            ) => {
                let kind = format!("compute#{}", collection.trim_end_matches('s'));
                (*collection, json!({"kind": kind, "name": name, "selfLink": link}))
            }
            _ => return Err(request.no_route()),
        };
        request.allow(&[])?;
        self.authorize(request, &format!("compute.{collection}.get"), &home)?;
        Ok(resource.to_string())
    }

    fn list_places(&self, request: &Request, project: &str, collection: &str) -> Reply {
        request.allow(&LIST_PARAMETERS)?;
        self.authorize(request, &format!("compute.{collection}.list"), &format!("projects/{project}"))?;
        let regions = self.store.regions().map(|region| Scope::Region(region.into()));
        let places = regions.flat_map(|region| if collection == "zones" { region.zones() } else { vec![region] });
        let (page, token) = self.pager(request)?.cut(places, Scope::to_string);
        let items: Value = page.iter().map(|place| describe_place(project, place)).collect();
        let kind = format!("compute#{}List", collection.trim_end_matches('s'));
        Ok(json!({"kind": kind, "items": items, "nextPageToken": token}).compact().to_string())
    }
}

fn describe_place(project: &str, place: &Scope) -> Value {
    let mut resource = match place {
        Scope::Zone(_) => json!({"kind": "compute#zone", "region": place.regional().link(project)}),
        _ => {
            json!({"kind": "compute#region", "zones": place.zones().iter().map(|zone| zone.link(project)).collect::<Value>()})
        }
    };
    resource.merge(&json!({"name": place.location(), "status": "UP", "selfLink": place.link(project)}));
    resource
}
