//! Resource Manager v3: the organization, its folders and its projects.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{
    cloud::Cloud,
    json::{Json, digest, leaf},
    refusal::{Outcome, Refusal, Reply},
    request::{Api, Request},
};

pub struct Project {
    pub id: String,
    pub number: u64,
    /// `folders/N` or `organizations/N`.
    pub parent: String,
    pub labels: BTreeMap<String, String>,
    /// Compute's `commonInstanceMetadata`.
    pub metadata: Value,
    pub deleted: bool,
    pub denied: bool,
    pub billing_disabled: bool,
    pub disabled_apis: Vec<Api>,
}

impl Project {
    pub fn resource(&self) -> Value {
        let state = if self.deleted { "DELETE_REQUESTED" } else { "ACTIVE" };
        json!({
            "name": format!("projects/{}", self.number),
            "projectId": self.id,
            "displayName": self.id,
            "parent": self.parent,
            "state": state,
            "labels": self.labels,
            "etag": digest(&format!("{} {} {state}", self.id, self.parent)),
        })
        .compact()
    }
}

#[derive(Default)]
pub struct Hierarchy {
    /// `organizations/N`.
    pub organization: String,
    pub projects: BTreeMap<String, Project>,
    /// The project that a step means when it names none.
    pub first_project: Option<String>,
    ids_by_number: BTreeMap<u64, String>,
    /// By `folders/N`.
    folders: BTreeMap<String, Value>,
    /// The `folders/N` and `projects/ID` directly under each parent.
    children: BTreeMap<String, BTreeSet<String>>,
}

impl Hierarchy {
    pub fn new(organization: u64) -> Self {
        Self { organization: format!("organizations/{organization}"), ..Self::default() }
    }

    pub fn project(&self, id_or_number: &str) -> Option<&Project> {
        self.projects
            .get(id_or_number)
            .or_else(|| self.projects.get(self.ids_by_number.get(&id_or_number.parse().ok()?)?))
    }

    pub fn existing(&self, id_or_number: &str) -> Outcome<&Project> {
        self.project(id_or_number).ok_or_else(|| Refusal::not_found(format!("projects/{id_or_number}")))
    }

    /// The name of a folder that exists, or else, given none, of the organization.
    pub fn container(&self, folder: Option<u64>) -> Outcome<String> {
        match folder.map(|folder| format!("folders/{folder}")) {
            Some(name) if !self.folders.contains_key(&name) => Err(Refusal::not_found(name)),
            name => Ok(name.unwrap_or_else(|| self.organization.clone())),
        }
    }

    /// What `resource` inherits its grants from.
    pub fn parent<'a>(&'a self, resource: &'a str) -> Option<&'a str> {
        match resource.rsplit_once('/')? {
            ("projects", id) => self.project(id).map(|project| project.parent.as_str()),
            ("folders", _) => self.folders.get(resource).map(|folder| folder.text("parent")),
            (prefix, _) => Some(prefix),
        }
    }

    pub fn add_folder(&mut self, id: u64, display_name: &str, parent: Option<u64>) -> Outcome {
        let (name, parent) = (format!("folders/{id}"), self.container(parent)?);
        if self.folders.contains_key(&name) {
            return Err(Refusal::already_exists(name));
        }
        let folder = json!({"name": name, "parent": parent, "displayName": display_name, "state": "ACTIVE"});
        self.children.entry(parent).or_default().insert(name.clone());
        self.folders.insert(name, folder);
        Ok(())
    }

    /// The next project number that is free.
    pub fn free_number(&self) -> u64 {
        let first = 100_000_000_001 + self.projects.len() as u64;
        (first..u64::MAX).find(|number| !self.ids_by_number.contains_key(number)).unwrap_or(first)
    }

    pub fn add_project(&mut self, project: Project) -> Outcome {
        if !project.id.starts_with(|c: char| c.is_ascii_lowercase()) || project.id.contains(['/', '?', '%', ' ']) {
            return Err(Refusal::invalid_field("projectId", &project.id, "It is not a project id."));
        }
        if self.projects.contains_key(&project.id) || self.ids_by_number.contains_key(&project.number) {
            return Err(Refusal::already_exists(format!("projects/{}", project.id)));
        }
        self.first_project.get_or_insert_with(|| project.id.clone());
        self.children.entry(project.parent.clone()).or_default().insert(format!("projects/{}", project.id));
        self.ids_by_number.insert(project.number, project.id.clone());
        self.projects.insert(project.id.clone(), project);
        Ok(())
    }

    pub fn project_mut(&mut self, id: &str) -> Outcome<&mut Project> {
        self.projects.get_mut(id).ok_or_else(|| Refusal::not_found(format!("projects/{id}")))
    }

    pub fn move_project(&mut self, id: &str, folder: Option<u64>) -> Outcome {
        let (name, parent) = (format!("projects/{id}"), self.container(folder)?);
        let former = std::mem::replace(&mut self.project_mut(id)?.parent, parent.clone());
        self.children.entry(former).or_default().remove(&name);
        self.children.entry(parent).or_default().insert(name);
        Ok(())
    }

    /// The resource of that name, and its name with a project's id in place of its number.
    fn describe(&self, name: &str) -> Option<(Value, String)> {
        match name.split_once('/')? {
            ("projects", id) => {
                self.project(id).map(|project| (project.resource(), format!("projects/{}", project.id)))
            }
            _ if name == self.organization => {
                Some((json!({"name": name, "displayName": "example.com", "state": "ACTIVE"}), name.to_owned()))
            }
            _ => self.folders.get(name).map(|folder| (folder.clone(), name.to_owned())),
        }
    }
}

impl Cloud {
    pub fn resource_manager(&self, request: &Request, path: &[&str], verb: &str) -> Reply {
        // Resource Manager does not tell what is missing from what is hidden.
        let describe = |name: &str| {
            let hidden = || request.forbidden(format!("Permission denied on resource '{name}' (or it may not exist)."));
            self.hierarchy.describe(name).ok_or_else(hidden)
        };
        match (&*request.method, path, verb) {
            ("GET", [collection @ ("projects" | "folders" | "organizations"), _], "") => {
                request.allow(&[])?;
                let (resource, name) = describe(&path.join("/"))?;
                self.authorize(request, &format!("resourcemanager.{collection}.get"), &name)?;
                Ok(resource.to_string())
            }
            ("GET", [collection @ ("projects" | "folders")], "") => {
                request.allow(&["parent", "pageSize", "pageToken", "showDeleted"])?;
                let (_, parent) = describe(request.required("parent")?)?;
                self.authorize(request, &format!("resourcemanager.{collection}.list"), &parent)?;
                self.list_children(request, collection, &parent)
            }
            ("POST", ["projects" | "folders" | "organizations", _], "testIamPermissions") => {
                self.test_permissions(request, &describe(&path.join("/"))?.1)
            }
            _ => Err(request.no_route()),
        }
    }

    fn list_children(&self, request: &Request, collection: &str, parent: &str) -> Reply {
        let hierarchy = &self.hierarchy;
        let is_hidden = |name: &str| {
            collection == "projects"
                && !request.flag("showDeleted")
                && hierarchy.project(leaf(name)).is_some_and(|p| p.deleted)
        };
        let children = hierarchy.children.get(parent).into_iter().flatten();
        let shown = children.filter(|name| name.starts_with(collection) && !is_hidden(name));
        let (page, token) = self.pager(request)?.cut(shown, |name| name.to_string());
        let items: Vec<Value> = page.into_iter().filter_map(|name| Some(hierarchy.describe(name)?.0)).collect();
        Ok(json!({collection: items, "nextPageToken": token}).compact().to_string())
    }
}
