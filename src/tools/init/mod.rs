//! The commented starter policy that `steward init` writes.

mod terraform;

use minijinja::{Environment, syntax::SyntaxConfig, value::Serde};
use serde_json::json;
pub use terraform::Terraform;

use crate::{
    config::Name,
    model::{Number, ProjectId, UNKNOWN_IS_SAFE, ZoneRef},
};

/// What the user has said about the deployment.
pub struct Answers {
    pub organization: Option<Number>,
    pub folders: Vec<Number>,
    pub projects: Vec<ProjectId>,
    pub id: Name,
    pub label_keys: Vec<String>,
    pub dns_zone: Option<ZoneRef>,
    pub kms_key: Option<String>,
    pub terraform: Terraform,
}

/// The text itself, if the policy file would take it as a `T`.
pub fn checked<T: std::str::FromStr<Err: ToString>>(text: &str) -> Result<String, String> {
    text.trim().parse::<T>().map(|_| text.trim().into()).map_err(|error| error.to_string())
}

/// An id that no other deployment has. With a hyphen, its schedules could have the prefix `steward-ID-` of another's.
pub fn new_id() -> Name {
    let random = uuid::Uuid::new_v4().simple().to_string();
    format!("s{random:.10}").parse().expect("a letter and ten hex digits are a name")
}

impl Answers {
    pub fn has_scope(&self) -> bool {
        self.organization.is_some() || !self.folders.is_empty() || !self.projects.is_empty()
    }

    pub fn starter(&self) -> Result<String, minijinja::Error> {
        let mut environment = Environment::new();
        environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).keep_trailing_newline(true).build()?);
        // A JSON string is a YAML string, whatever is in it.
        environment.add_filter("quoted", |text: &str| json!(text).to_string());
        let context = json!({
            "id": self.id.as_str(),
            "organization": self.organization,
            "folders": self.folders,
            "projects": self.projects,
            "label_keys": self.label_keys,
            "dns_zone": self.dns_zone,
            "kms_key": self.kms_key,
            "has_no_terraform": self.terraform == Terraform::NotUsed,
            "unknown_is_safe": UNKNOWN_IS_SAFE,
        });
        environment.render_str(include_str!("starter.yaml.j2"), Serde(&context))
    }
}
