//! Fills a resource's name and place into messages and remedies, so that a command works as printed.

use serde_json::Value;

use super::select::Subject;
use crate::{
    config::Kind,
    model::{DiskRef, Instance, KeyName, Location, ProjectId},
};

/// Replaces each `{field}` that has a value. All else stays as written, including `${field}` and `{{field}}`, which
/// belong to shells and other templates.
pub fn fill(text: &str, value_of: impl Fn(&str) -> Option<String>) -> String {
    let mut pieces = text.split('{');
    let mut previous = pieces.next().unwrap_or_default();
    let mut filled = previous.to_owned();
    for piece in pieces {
        let is_foreign = previous.ends_with('$') || previous.is_empty() && filled.ends_with('{');
        match piece.split_once('}').filter(|_| !is_foreign).and_then(|(field, rest)| Some((value_of(field)?, rest))) {
            Some((value, rest)) => filled.extend([value.as_str(), rest]),
            None => filled.extend(["{", piece]),
        }
        previous = piece;
    }
    filled
}

/// The flags that tell `gcloud compute` where a resource is.
pub fn compute_flags(project: &ProjectId, location: &Location) -> String {
    match location {
        Location::Global => format!("--project={project}"),
        Location::Region(region) => format!("--region={region} --project={project}"),
        Location::Zone(zone) => format!("--zone={zone} --project={project}"),
    }
}

/// `gcloud compute disks VERB` for one disk, in backquotes.
pub fn disk_command(verb: &str, disk: &DiskRef, arguments: &str) -> String {
    format!(
        "`gcloud compute disks {verb} {} {arguments} {}`",
        disk.name(),
        compute_flags(&disk.project, &disk.location)
    )
}

/// The rule's key if the resource can use it, and otherwise a word that stands for one that it can.
pub fn key_in_remedy(usable: Option<KeyName>, region: &str) -> String {
    usable.map_or_else(|| format!("KEY_IN_{}", region.to_uppercase().replace('-', "_")), |key| key.to_string())
}

impl Subject<'_> {
    pub fn fill(&self, text: &str) -> String {
        fill(text, |field| self.placeholder(field))
    }

    pub fn placeholder(&self, field: &str) -> Option<String> {
        let vm = self.vm.filter(|_| self.kind == Kind::Instance);
        match field {
            "name" => Some(self.name.into()),
            "project" => Some(self.project.to_string()),
            "zone" => self.location.zone().map(String::from),
            "region" => self.location.region().map(String::from),
            "location" => Some(self.place().into()),
            "cluster" if self.kind == Kind::Cluster => Some(self.name.into()),
            "cluster" if self.kind == Kind::NodePool => Some(self.parent.into()),
            "flags" => Some(self.flags()),
            "external_interface" => external_access(vm?).map(|access| access.interface),
            "access_config" => external_access(vm?).map(|access| access.config),
            _ => self.labels.get(field.strip_prefix("labels.")?).cloned(),
        }
    }

    fn place(&self) -> &str {
        self.location.zone().or(self.location.region()).unwrap_or("global")
    }

    fn flags(&self) -> String {
        let located = format!("--location={} --project={}", self.place(), self.project);
        match self.kind {
            Kind::Instance | Kind::Disk | Kind::Dependent(_) | Kind::InstanceGroup => {
                compute_flags(self.project, &self.location)
            }
            Kind::Cluster => located,
            Kind::NodePool => format!("--cluster={} {located}", self.parent),
            Kind::Key => format!("--keyring={} {located}", self.parent),
        }
    }
}

struct ExternalAccess {
    interface: String,
    /// Quoted for a shell: the console's is `External NAT`.
    config: String,
}

/// The VM's first external IPv4 access, or else its first IPv6 one, if a selector has kept its interfaces.
fn external_access(vm: &Instance) -> Option<ExternalAccess> {
    let json: Value = serde_json::from_str(vm.raw.json()).ok()?;
    let interfaces = json["networkInterfaces"].as_array()?;
    let first = |kind: &str| interfaces.iter().find_map(|interface| Some((interface, interface[kind].get(0)?)));
    let (interface, config) = first("accessConfigs").or_else(|| first("ipv6AccessConfigs"))?;
    // The VM's editor chooses the name, and somebody else pastes it into a shell.
    let is_plain = |name: &&str| name.chars().all(|c| c.is_ascii_alphanumeric() || " -_.".contains(c));
    Some(ExternalAccess {
        interface: interface["name"].as_str().filter(is_plain).unwrap_or("nic0").into(),
        config: format!("'{}'", config["name"].as_str().filter(is_plain).unwrap_or("ACCESS_CONFIG")),
    })
}
