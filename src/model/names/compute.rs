//! The names of Compute resources, and their locations.

use std::{fmt, str::FromStr, sync::Arc};

use super::{BadName, ProjectId, is_number, is_rfc1035, segments, serde_as_text};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Location {
    Global,
    Region(Arc<str>),
    Zone(Arc<str>),
}

impl Location {
    /// GKE names a zone and a region alike; a zone has a suffix after its region's number, as in `us-central1-a` and
    /// `us-central1-ai1a`.
    pub fn zone_or_region(name: &str) -> Self {
        match name.rsplit_once('-') {
            Some((region, _)) if region.ends_with(|c: char| c.is_ascii_digit()) => Self::Zone(name.into()),
            _ => Self::Region(name.into()),
        }
    }

    pub fn zone(&self) -> Option<&str> {
        if let Self::Zone(zone) = self { Some(zone) } else { None }
    }

    pub fn region(&self) -> Option<&str> {
        match self {
            Self::Global => None,
            Self::Region(region) => Some(region),
            Self::Zone(zone) => zone.rsplit_once('-').map(|(region, _)| region),
        }
    }

    /// The region around a zone; any other location is itself.
    pub fn widened(&self) -> Self {
        self.region().map_or(Self::Global, |region| Self::Region(region.into()))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Global => f.write_str("global"),
            Self::Region(region) => write!(f, "regions/{region}"),
            Self::Zone(zone) => write!(f, "zones/{zone}"),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Level {
    Global,
    Region,
    Zone,
}

/// What Compute calls one kind of resource and its methods, and where one can live.
pub struct CollectionSpec {
    /// In URLs, and as the key of an aggregated list.
    pub name: &'static str,
    pub levels: &'static [Level],
    /// An example of a resource's name, for errors.
    pub form: &'static str,
    pub get: &'static str,
    pub list: &'static str,
    pub aggregated_list: &'static str,
    pub set_labels: &'static str,
    pub update_kms_key: &'static str,
}

/// A `CollectionSpec` from its name and levels. The first level is the usual one.
macro_rules! collection {
    (@path Global) => { "global" };
    (@path Region) => { "regions/R" };
    (@path Zone) => { "zones/Z" };
    ($name:literal, $usual:ident $(| $other:ident)*) => {
        CollectionSpec {
            name: $name,
            levels: &[Level::$usual $(, Level::$other)*],
            form: concat!("projects/P/", collection!(@path $usual), "/", $name, "/N"),
            get: concat!($name, ".get"),
            list: concat!($name, ".list"),
            aggregated_list: concat!($name, ".aggregatedList"),
            set_labels: concat!($name, ".setLabels"),
            update_kms_key: concat!($name, ".updateKmsKey"),
        }
    };
}
pub(crate) use collection;

/// A kind of Compute resource, as a type of its own or as a row of the table of kinds.
pub trait Collection: Copy + Send + Sync {
    fn collection(self) -> &'static CollectionSpec;

    fn lives_in(self, location: &Location) -> bool {
        self.collection().levels.contains(&match location {
            Location::Global => Level::Global,
            Location::Region(_) => Level::Region,
            Location::Zone(_) => Level::Zone,
        })
    }
}

/// The name of a Compute resource. Zonal, regional and global are one type with a location.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ComputeRef<C> {
    pub kind: C,
    pub project: ProjectId,
    pub location: Location,
    name: Arc<str>,
}

impl<C: Collection> ComputeRef<C> {
    /// Compute takes a resource's numeric id wherever it takes its name.
    pub fn of(kind: C, project: ProjectId, location: Location, name: &str) -> Result<Self, BadName> {
        if kind.lives_in(&location) && (is_rfc1035(name) || is_number(name)) {
            Ok(Self { kind, project, location, name: name.into() })
        } else {
            Err(BadName::new(name, kind.collection().form))
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn parse(kind: C, text: &str) -> Result<Self, BadName> {
        let bad = || BadName::new(text, kind.collection().form);
        let (project, location, collection, name) = match segments(text)[..] {
            ["projects", project, "global", collection, name] => (project, Location::Global, collection, name),
            ["projects", project, "zones", zone, collection, name] if is_rfc1035(zone) => {
                (project, Location::Zone(zone.into()), collection, name)
            }
            ["projects", project, "regions", region, collection, name] if is_rfc1035(region) => {
                (project, Location::Region(region.into()), collection, name)
            }
            _ => return Err(bad()),
        };
        if collection != kind.collection().name {
            return Err(bad());
        }
        Self::of(kind, project.parse()?, location, name).map_err(|_| bad())
    }
}

impl<C: Collection + Default> ComputeRef<C> {
    pub fn new(project: ProjectId, location: Location, name: &str) -> Result<Self, BadName> {
        Self::of(C::default(), project, location, name)
    }
}

impl<C: Collection> fmt::Display for ComputeRef<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "projects/{}/{}/{}/{}", self.project, self.location, self.kind.collection().name, self.name)
    }
}

macro_rules! collections {
    ($($alias:ident = $marker:ident, $name:literal, $($level:ident)|+;)+) => {$(
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $marker;

        impl Collection for $marker {
            fn collection(self) -> &'static CollectionSpec {
                &collection!($name, $($level)|+)
            }
        }

        pub type $alias = ComputeRef<$marker>;

        impl FromStr for $alias {
            type Err = BadName;

            fn from_str(text: &str) -> Result<Self, BadName> {
                Self::parse($marker, text)
            }
        }

        serde_as_text!($alias);
    )+};
}

collections! {
    InstanceRef = Instances, "instances", Zone;
    DiskRef = Disks, "disks", Zone | Region;
    ScheduleRef = Schedules, "resourcePolicies", Region;
    NetworkRef = Networks, "networks", Global;
    GroupRef = Groups, "instanceGroups", Zone | Region;
    ManagerRef = Managers, "instanceGroupManagers", Zone | Region;
}

impl GroupRef {
    /// The manager that this group would have: the two share a name and a location.
    pub fn manager(&self) -> ManagerRef {
        let Self { project, location, name, .. } = self.clone();
        ComputeRef { kind: Managers, project, location, name }
    }
}

impl ManagerRef {
    pub fn group(&self) -> GroupRef {
        let Self { project, location, name, .. } = self.clone();
        ComputeRef { kind: Groups, project, location, name }
    }
}
