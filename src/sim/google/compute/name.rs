//! The names of Compute's resources. Zonal, regional and global ones are one type.

use std::fmt;
use std::sync::Arc;

use super::kinds::{Kind, Level};
use crate::sim::google::refusal::{Outcome, Refusal};

/// The host in links. It is data in replies, and never dialled.
pub const LINK_BASE: &str = "https://www.googleapis.com/compute/v1/";

impl Kind {
    pub fn lives_in(self, scope: &Scope) -> bool {
        self.spec().levels.contains(&match scope {
            Scope::Global => Level::Global,
            Scope::Region(_) => Level::Region,
            Scope::Zone(_) => Level::Zone,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Global,
    Region(Arc<str>),
    Zone(Arc<str>),
}

impl Scope {
    /// A zone (`us-central1-a`, `us-central1-ai1a`) or a region (`us-central1`), told apart by their form.
    pub fn at(location: &str) -> Outcome<Self> {
        let is_word = |word: &str| !word.is_empty() && word.bytes().all(|b| b.is_ascii_lowercase());
        let is_numbered = |word: &str| !is_word(word) && is_word(word.trim_end_matches(|c: char| c.is_ascii_digit()));
        let is_suffix = |word: &str| {
            word.strip_suffix(|c: char| c.is_ascii_lowercase()).is_some_and(|rest| rest.is_empty() || is_numbered(rest))
        };
        match location.split('-').collect::<Vec<_>>()[..] {
            [area, place] if is_word(area) && is_numbered(place) => Ok(Self::Region(location.into())),
            [area, place, zone] if is_word(area) && is_numbered(place) && is_suffix(zone) => {
                Ok(Self::Zone(location.into()))
            }
            _ => Err(Refusal::invalid_field("zone", location, "Unknown zone or region.")),
        }
    }

    /// Splits a leading `global`, `regions/R` or `zones/Z` off a path.
    pub fn split<'a, 'b>(path: &'a [&'b str]) -> Outcome<Option<(Self, &'a [&'b str])>> {
        match path {
            ["global", rest @ ..] => Ok(Some((Self::Global, rest))),
            [collection @ ("zones" | "regions"), location, rest @ ..] => match (*collection, Self::at(location)?) {
                ("zones", scope @ Self::Zone(_)) | ("regions", scope @ Self::Region(_)) => Ok(Some((scope, rest))),
                _ => Err(Refusal::invalid_field(collection.trim_end_matches('s'), location, "Unknown zone or region.")),
            },
            _ => Ok(None),
        }
    }

    pub fn location(&self) -> &str {
        match self {
            Self::Global => "global",
            Self::Region(location) | Self::Zone(location) => location,
        }
    }

    pub fn region(&self) -> &str {
        match self {
            Self::Zone(zone) => zone.rsplit_once('-').map_or(zone, |(region, _)| region),
            _ => self.location(),
        }
    }

    pub fn regional(&self) -> Self {
        Self::Region(self.region().into())
    }

    /// The zone itself, or those of the region.
    pub fn zones(&self) -> Vec<Self> {
        match self {
            Self::Region(region) => ["a", "b", "c"].map(|zone| Self::Zone(format!("{region}-{zone}").into())).into(),
            _ => vec![self.clone()],
        }
    }

    pub fn link(&self, project: &str) -> String {
        format!("{LINK_BASE}projects/{project}/{self}")
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Global => f.write_str("global"),
            Self::Region(region) => write!(f, "regions/{region}"),
            Self::Zone(zone) => write!(f, "zones/{zone}"),
        }
    }
}

/// The order of the fields makes every list, aggregated or not, one range of an ordered map.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name {
    pub kind: Kind,
    pub project: Arc<str>,
    pub scope: Scope,
    pub name: Arc<str>,
}

impl Name {
    pub fn new(kind: Kind, project: &str, scope: Scope, name: &str) -> Self {
        Self { kind, project: project.into(), scope, name: name.into() }
    }

    /// Reads a link on any host, or a path from `projects/` on.
    pub fn parse(reference: &str) -> Option<Self> {
        let path: Vec<&str> = reference.split_once("projects/")?.1.split('/').collect();
        let (project, path) = path.split_first()?;
        let (scope, [collection, name]) = Scope::split(path).ok()?? else { return None };
        Kind::parse(collection).filter(|kind| kind.lives_in(&scope)).map(|kind| Self::new(kind, project, scope, name))
    }

    /// Another resource in the same project and scope.
    pub fn sibling(&self, kind: Kind, name: &str) -> Self {
        Self { kind, name: name.into(), ..self.clone() }
    }

    pub fn link(&self) -> String {
        format!("{LINK_BASE}{self}")
    }

    /// Refuses a name that RFC 1035 does not allow.
    pub fn validate(&self) -> Outcome {
        let name = &*self.name;
        let valid = name.len() <= 63
            && name.starts_with(|c: char| c.is_ascii_lowercase())
            && !name.ends_with('-')
            && name.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'-');
        let rule = "Must be a match of regex '(?:[a-z](?:[-a-z0-9]{0,61}[a-z0-9])?)'";
        if valid { Ok(()) } else { Err(Refusal::invalid_field("resource.name", name, rule)) }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "projects/{}/{}/{}/{}", self.project, self.scope, self.kind.collection(), self.name)
    }
}

/// The link of something that the simulator does not store, such as a network or a machine type.
/// `home` is the collection in which a bare name lies.
pub fn link_to(project: &str, home: &str, reference: &str) -> String {
    match reference.split_once("projects/") {
        Some((_, path)) => format!("{LINK_BASE}projects/{path}"),
        None if reference.contains('/') => format!("{LINK_BASE}projects/{project}/{reference}"),
        None => format!("{LINK_BASE}projects/{project}/{home}/{reference}"),
    }
}
