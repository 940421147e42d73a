//! Host names, label values, zone names and key names with `{field}` placeholders.

use std::str::FromStr;

use super::{diagnostics::did_you_mean, scalars::check_label_key, scalars::from_text};
use crate::model::{KeyName, ProjectId, RingName, ZoneRef};

from_text!(Hostname, ValueTemplate, ZoneTemplate, KeyTemplate);

const VM_FIELDS: [&str; 7] = ["name", "project", "zone", "region", "group", "hostname", "labels.KEY"];

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TemplatePart {
    Text(String),
    Name,
    Project,
    Zone,
    Region,
    Group,
    /// The VM's custom hostname. In a host name it is without the zone's own name.
    CustomHostname,
    Label(String),
    /// Only in a label's value.
    Creator,
}

fn parts(template: &str, fields: &[&str]) -> Result<Vec<TemplatePart>, String> {
    if template.starts_with("projects/") && template.ends_with('/') {
        return Err("the name ends early; inside `{...}` or `[...]`, a name that holds a `{` needs quotes".into());
    }
    let mut pieces = template.split('{');
    let mut parts = vec![TemplatePart::Text(pieces.next().unwrap_or_default().into())];
    for piece in pieces {
        let (field, text) = piece.split_once('}').ok_or("a `{` is never closed; add the `}`")?;
        parts.push(match (field, field.strip_prefix("labels.")) {
            (_, Some(key)) if fields.contains(&"labels.KEY") => {
                check_label_key(key).map(|()| TemplatePart::Label(key.into()))?
            }
            _ if !fields.contains(&field) => {
                let known = fields.iter().map(|field| format!("{{{field}}}")).collect::<Vec<_>>().join(", ");
                return Err(format!(
                    "unknown field {{{field}}}{}; the fields are {known}",
                    did_you_mean(field, fields)
                ));
            }
            ("name", _) => TemplatePart::Name,
            ("project", _) => TemplatePart::Project,
            ("zone", _) => TemplatePart::Zone,
            ("region", _) => TemplatePart::Region,
            ("creator", _) => TemplatePart::Creator,
            ("hostname", _) => TemplatePart::CustomHostname,
            _ => TemplatePart::Group,
        });
        parts.push(TemplatePart::Text(text.into()));
    }
    parts.retain(|part| *part != TemplatePart::Text(String::new()));
    Ok(parts)
}

#[derive(Debug)]
pub struct Hostname(Vec<TemplatePart>);

impl Hostname {
    pub fn parts(&self) -> &[TemplatePart] {
        &self.0
    }

    /// Whether the last label is the project and nothing else. `{name}-{project}` will not do: VM `a-b` of project
    /// `c` and VM `a` of project `b-c` would share a name.
    pub fn ends_in_project(&self) -> bool {
        match &self.0[..] {
            [TemplatePart::Project] => true,
            [.., TemplatePart::Text(text), TemplatePart::Project] => text.ends_with('.'),
            _ => false,
        }
    }
}

impl FromStr for Hostname {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut parts = parts(text, &VM_FIELDS)?;
        let mut sample = String::new();
        for part in &mut parts {
            match part {
                TemplatePart::Text(text) => {
                    text.make_ascii_lowercase();
                    sample.push_str(text);
                }
                _ => sample.push('x'),
            }
        }
        if sample.split('.').all(crate::model::is_host_label) {
            Ok(Self(parts))
        } else {
            Err("a hostname is labels of letters, digits and hyphens, joined by dots; leave out the zone's own name \
                 and the final dot"
                .into())
        }
    }
}

/// A value in a label rule's `values`.
#[derive(Debug)]
pub struct ValueTemplate {
    text: String,
    parts: Vec<TemplatePart>,
}

impl ValueTemplate {
    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn parts(&self) -> &[TemplatePart] {
        &self.parts
    }

    pub fn is_the_same_for_every_vm(&self) -> bool {
        self.parts.iter().all(|part| matches!(part, TemplatePart::Text(_) | TemplatePart::Project))
    }

    /// A resource that has no VM still has a project and a location, and may have a creator.
    pub fn needs_a_vm(&self) -> bool {
        use TemplatePart::{Creator, Project, Region, Text, Zone};
        !self.parts.iter().all(|part| matches!(part, Text(_) | Project | Zone | Region | Creator))
    }
}

impl FromStr for ValueTemplate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = parts(text, &[&VM_FIELDS[..], &["creator"]].concat())?;
        if text.trim().is_empty() {
            Err("an empty value is no value; write one, or take the key out of `values`".into())
        } else if parts.iter().any(|part| matches!(part, TemplatePart::Text(text) if text.contains('}'))) {
            Err("a `}` is never opened; add the `{`".into())
        } else {
            Ok(Self { text: text.into(), parts })
        }
    }
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ZoneTemplate {
    /// One zone for all projects.
    Shared(ZoneRef),
    /// A name with `{project}` in it.
    PerProject(String),
}

impl ZoneTemplate {
    pub fn shared(&self) -> Option<&ZoneRef> {
        match self {
            Self::Shared(zone) => Some(zone),
            Self::PerProject(_) => None,
        }
    }

    /// Absent where the id does not make a zone's name, as a domain-scoped project's does not.
    pub fn render(&self, project: &ProjectId) -> Option<ZoneRef> {
        match self {
            Self::Shared(zone) => Some(zone.clone()),
            Self::PerProject(text) => text.replace("{project}", project.as_str()).parse().ok(),
        }
    }
}

impl FromStr for ZoneTemplate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if !parts(text, &["project"])?.contains(&TemplatePart::Project) {
            return text.parse().map(Self::Shared).map_err(|error| error.to_string());
        }
        match text.replace("{project}", "p").parse::<ZoneRef>() {
            Ok(_) if text.starts_with("projects/") => Ok(Self::PerProject(text.into())),
            _ => Err("a zone is written projects/P/managedZones/N".into()),
        }
    }
}

#[derive(Debug)]
pub struct KeyTemplate(String);

impl KeyTemplate {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether each project has its own key.
    pub fn is_per_project(&self) -> bool {
        self.0.contains("{project}")
    }

    pub fn is_per_region(&self) -> bool {
        self.0.contains("{region}")
    }

    /// Whether it stands for every key of a ring.
    pub fn is_wildcard(&self) -> bool {
        self.0.ends_with("/cryptoKeys/*")
    }

    /// Absent for a wildcard, and where the values do not make a key name, as a domain-scoped project does not inside
    /// a ring's name.
    pub fn render(&self, project: &str, region: &str) -> Option<KeyName> {
        self.fill(project, region, "*")
    }

    pub fn ring(&self, project: &str, region: &str) -> Option<RingName> {
        Some(self.fill(project, region, "any")?.ring_name())
    }

    /// The project that holds the keys for `project`.
    pub fn home(&self, project: &str) -> Option<ProjectId> {
        Some(self.ring(project, "global")?.project)
    }

    fn fill(&self, project: &str, region: &str, wildcard: &str) -> Option<KeyName> {
        self.0.replace('*', wildcard).replace("{project}", project).replace("{region}", region).parse().ok()
    }

    /// Whether this is a key for `project`, in any location.
    pub fn matches_for(&self, key: &KeyName, project: &ProjectId) -> bool {
        self.fill(project.as_str(), key.location(), key.name()).as_ref() == Some(key)
    }

    /// The project whose own key this is.
    pub fn project_of(&self, key: &KeyName) -> Option<ProjectId> {
        let template = self.0.replace("{region}", key.location()).replace('*', key.name());
        let start = template.find("{project}")?;
        let uses = template.matches("{project}").count();
        let name = key.to_string();
        let length = name.len().checked_sub(template.len() - uses * "{project}".len())? / uses;
        name.get(start..start + length)?.parse().ok().filter(|project| self.matches_for(key, project))
    }

    pub fn matches(&self, key: &KeyName) -> bool {
        if self.is_per_project() { self.project_of(key).is_some() } else { self.matches_for(key, &key.project) }
    }
}

impl FromStr for KeyTemplate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        parts(text, &["region", "project"])?;
        let template = Self(text.into());
        let location = text.split('/').nth(3).unwrap_or_default();
        if text.matches('*').count() != usize::from(template.is_wildcard()) {
            return Err("a wildcard stands for all the keys of one ring; end the name in `cryptoKeys/*`".into());
        }
        match template.fill("p", "r", "k") {
            Some(key) if key.project.is_number() => Err("write the key's project by id, not by number".into()),
            Some(_) if template.is_per_region() && location != "{region}" => {
                Err("a key that depends on {region} must be in `locations/{region}`".into())
            }
            Some(_) if text.starts_with("projects/") => Ok(template),
            _ => Err("a key is written projects/P/locations/L/keyRings/R/cryptoKeys/K, with no version".into()),
        }
    }
}
