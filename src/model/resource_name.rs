//! What a change, a finding or a skip is about.

use std::fmt;

use super::{
    ClusterRef, DependentRef, DiskRef, InstanceRef, KeyName, ManagerRef, PoolRef, ScheduleRef, Target, ZoneRef,
};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ResourceName {
    Target(Target),
    Schedule(ScheduleRef),
    Zone(ZoneRef),
    /// A rule's name for several keys, with a wildcard or without a location.
    KeyPattern(String),
    /// Anything else, such as a line of a file. It is only ever printed.
    Other(String),
}

impl ResourceName {
    /// For a recorder whose entries are thrown away, and a finding about the whole deployment.
    pub const NONE: Self = Self::Other(String::new());

    /// Reads a name that was stored as text.
    pub fn from_stored(text: &str) -> Self {
        let other = if text.contains("/cryptoKeys/") { Self::KeyPattern } else { Self::Other };
        (text.parse().map(Self::Target))
            .or_else(|_| text.parse().map(Self::Schedule))
            .or_else(|_| text.parse().map(Self::Zone))
            .unwrap_or_else(|_| other(text.into()))
    }

    pub fn target(&self) -> Option<&Target> {
        if let Self::Target(target) = self { Some(target) } else { None }
    }
}

/// Sorts by the text of each item's resource, and then by the items' own order.
pub fn sort_as_printed<T: Ord>(items: &mut [T], resource: fn(&T) -> &ResourceName) {
    items.sort();
    items.sort_by_cached_key(|item| resource(item).to_string());
}

macro_rules! from_names {
    ($($name:ty => $wrap:expr,)+) => {$(
        impl From<&$name> for ResourceName {
            fn from(name: &$name) -> Self {
                $wrap(name.clone()).into()
            }
        }
    )+};
}

from_names! {
    InstanceRef => Target::Instance,
    DiskRef => Target::Disk,
    DependentRef => Target::Dependent,
    ManagerRef => Target::Manager,
    ClusterRef => Target::Cluster,
    PoolRef => Target::Pool,
    KeyName => Target::Key,
    ScheduleRef => ResourceName::Schedule,
    ZoneRef => ResourceName::Zone,
}

impl From<Target> for ResourceName {
    fn from(target: Target) -> Self {
        Self::Target(target)
    }
}

impl fmt::Display for ResourceName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Target(name) => name.fmt(f),
            Self::Schedule(name) => name.fmt(f),
            Self::Zone(name) => name.fmt(f),
            Self::KeyPattern(text) | Self::Other(text) => f.write_str(text),
        }
    }
}

impl serde::Serialize for ResourceName {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_names_are_typed_again_and_sort_by_their_text() {
        let texts = [
            "keys",
            "projects/p/locations/-/keyRings/r/cryptoKeys/*",
            "projects/p/managedZones/z",
            "projects/p/regions/r/resourcePolicies/s",
            "projects/p/zones/z/disks/d",
            "projects/p/zones/z/instances/i",
        ];
        let mut names = texts.map(ResourceName::from_stored);
        use ResourceName::{KeyPattern, Other, Schedule, Target, Zone};
        assert!(matches!(names, [Other(_), KeyPattern(_), Zone(_), Schedule(_), Target(_), Target(_)]));
        names.reverse();
        sort_as_printed(&mut names, |name| name);
        assert_eq!(names.map(|name| name.to_string()), texts);
    }
}
