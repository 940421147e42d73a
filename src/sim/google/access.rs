//! Who may do what: the agent's grants, and projects that are closed, being deleted, or have an API or billing off.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::{
    cloud::Cloud,
    json::Json,
    refusal::{Outcome, Refusal, Reply},
    request::{Api, Caller, Request},
};

#[derive(Default)]
pub struct Agent {
    pub email: String,
    /// Permissions by the resource they are bound on. `None` allows everything.
    pub grants: Option<BTreeMap<String, BTreeSet<String>>>,
}

impl Cloud {
    /// The id of the project that a request names by id or number, if its API answers there.
    pub fn enter(&self, request: &Request, project: &str) -> Outcome<String> {
        let Some(found) = self.hierarchy.project(project) else {
            return Err(match request.api {
                Api::Compute => Refusal::not_found(format!("projects/{project}")),
                _ => {
                    request.forbidden(format!("Permission denied on resource project {project} (or it may not exist)."))
                }
            });
        };
        if request.caller == Caller::Operator {
            return Ok(found.id.clone());
        }
        let service = request.api.service();
        let consumer = json!({"consumer": format!("projects/{}", found.number), "service": service});
        if found.deleted {
            let refusal = request.forbidden(format!("Project {} has been scheduled for deletion.", found.number));
            return Err(refusal.with_info("CONSUMER_INVALID", consumer));
        }
        if found.disabled_apis.contains(&request.api) {
            return Err(Refusal::api_disabled(request.api, found.number));
        }
        if found.billing_disabled {
            return Err(Refusal::billing_disabled(request.api, found.number));
        }
        Ok(found.id.clone())
    }

    /// Refuses a request whose caller lacks `permission` on `resource`, which is named with its project's id.
    pub fn authorize(&self, request: &Request, permission: &str, resource: &str) -> Outcome {
        request.permissions.borrow_mut().push(permission.to_owned());
        if self.permits(request.caller, permission, resource) {
            Ok(())
        } else {
            Err(request.forbidden(format!("Required '{permission}' permission for '{resource}'")))
        }
    }

    pub fn test_permissions(&self, request: &Request, resource: &str) -> Reply {
        request.allow(&[])?;
        let asked: Vec<&str> = request.body.texts("permissions").collect();
        if asked.len() > 100 || asked.iter().any(|permission| permission.contains('*')) {
            return Err(request.bad("At most 100 permissions can be tested, and none may have a wildcard."));
        }
        let is_above_projects =
            |name: &&&str| **name == "resourcemanager.projects.list" || name.starts_with("resourcemanager.folders.");
        if let Some(name) = asked.iter().find(is_above_projects).filter(|_| resource.starts_with("projects/")) {
            return Err(request.bad(format!("Permission {name} is not valid for this resource.")));
        }
        let held: Vec<&str> = asked.into_iter().filter(|asked| self.permits(request.caller, asked, resource)).collect();
        Ok(json!({"permissions": held}).compact().to_string())
    }

    fn permits(&self, caller: Caller, permission: &str, resource: &str) -> bool {
        if caller != Caller::Agent {
            return true;
        }
        let project = resource.strip_prefix("projects/").and_then(|rest| rest.split('/').next());
        let closed = project.and_then(|id| self.hierarchy.project(id)).is_some_and(|project| project.denied);
        // A closed project can still be looked up, as one whose owners only took the agent's other roles away.
        if closed && !permission.starts_with("resourcemanager.") {
            return false;
        }
        let Some(grants) = &self.agent.grants else { return true };
        std::iter::successors(Some(resource), |resource| self.hierarchy.parent(resource))
            .any(|holder| grants.get(holder).is_some_and(|permissions| permissions.contains(permission)))
    }
}
