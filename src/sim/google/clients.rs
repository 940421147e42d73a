//! The programs and people behind calls, as audit entries name them.

use serde::Deserialize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum MadeBy {
    #[default]
    Gcloud,
    Console,
    Terraform,
    Pulumi,
    ConfigConnector,
    /// Before anybody was listening, or by a client that does not say what it is.
    Unknown,
}

#[derive(Clone, Debug, Default)]
pub struct Client {
    pub user_agent: Option<String>,
    /// Absent for the caller's usual one.
    pub principal: Option<String>,
}

pub const GROUP_USER_AGENT: &str = "GCE Managed Instance Group";
pub const USUAL_PRINCIPAL: &str = "user@example.com";

impl Client {
    pub fn new(made_by: MadeBy, creator: Option<&str>) -> Self {
        let user_agent = match made_by {
            MadeBy::Gcloud => Some("google-cloud-sdk gcloud/500.0.0"),
            MadeBy::Console => Some("Mozilla/5.0 (X11; Linux x86_64)"),
            MadeBy::Terraform => Some("Terraform/1.9.0 Terraform-Plugin-SDK/2.33.0 terraform-provider-google/5.45.0"),
            MadeBy::Pulumi => Some("Pulumi/3.0 pulumi-gcp/7.38.0"),
            MadeBy::ConfigConnector => Some("google-api-go-client/0.5 kcc/controller-manager/1.130.0"),
            MadeBy::Unknown => None,
        };
        Self { user_agent: user_agent.map(String::from), principal: creator.map(String::from) }
    }

    /// Of a step that names none.
    pub fn usual() -> Self {
        Self::new(MadeBy::default(), None)
    }
}

/// What the audit entry would have said of a VM or a disk that the world starts with.
#[derive(Clone)]
pub struct Creation {
    pub resource: String,
    pub id: u64,
    pub user_agent: String,
    pub principal: String,
    /// A disk that was made with its VM has no entry of its own, and these are the VM's.
    pub is_with_vm: bool,
}
