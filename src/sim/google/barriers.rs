//! The refusals that no grant can lift: an API or billing that is off, an organization policy, a service perimeter.

use serde_json::json;

use super::{refusal::Refusal, request::Api};

impl Refusal {
    pub fn api_disabled(api: Api, project_number: u64) -> Self {
        let service = api.service();
        let url = format!("https://console.developers.google.com/apis/api/{service}/overview?project={project_number}");
        let message = format!(
            "{service} has not been used in project {project_number} before or it is disabled. \
             Enable it by visiting {url} then retry."
        );
        let link = json!({"description": "Google developers console API activation", "url": url});
        Self::new(403, if api.is_classic() { "accessNotConfigured" } else { "PERMISSION_DENIED" }, message)
            .with_detail(json!({"@type": "type.googleapis.com/google.rpc.Help", "links": [link]}))
            .with_info(
                "SERVICE_DISABLED",
                json!({"consumer": format!("projects/{project_number}"), "service": service}),
            )
    }

    /// Compute gives this the status and reason of a stale fingerprint. Only the message tells them apart.
    pub fn organization_policy(api: Api, project: &str) -> Self {
        let message = format!("Constraint constraints/gcp.resourceLocations violated for project {project}.");
        if api.is_classic() {
            Self::new(412, "conditionNotMet", message)
        } else {
            Self::new(400, "FAILED_PRECONDITION", message)
        }
    }

    pub fn outside_perimeter(api: Api) -> Self {
        let uid = "simulated";
        let message =
            format!("Request is prohibited by organization's policy. vpcServiceControlsUniqueIdentifier: {uid}");
        Self::new(403, if api.is_classic() { "vpcServiceControls" } else { "PERMISSION_DENIED" }, message)
            .with_info("SECURITY_POLICY_VIOLATED", json!({"uid": uid, "service": api.service()}))
    }

    pub fn billing_disabled(api: Api, project_number: u64) -> Self {
        let message = format!(
            "This API method requires billing to be enabled. Please enable billing on project #{project_number} by \
             visiting https://console.developers.google.com/billing/enable?project={project_number} then retry."
        );
        let metadata = json!({"consumer": format!("projects/{project_number}"), "service": api.service()});
        Self::new(403, if api.is_classic() { "forbidden" } else { "PERMISSION_DENIED" }, message)
            .with_status("PERMISSION_DENIED")
            .with_info("BILLING_DISABLED", metadata)
    }
}
