//! The two things that Steward changes on resources of several kinds: their labels, and the key that wraps them.

use std::{fmt, str::FromStr};

use super::{
    BadName, Collection, CollectionSpec, DependentRef, DiskRef, KeyUse, Labels, ProjectId, Read, Seen, Target, View,
    serde_as_text,
};

/// A resource that Steward may label or, if it is a disk or a snapshot, re-wrap.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum WritableRef {
    Disk(DiskRef),
    Dependent(DependentRef),
}

/// What it takes to write a resource's labels.
#[derive(Clone)]
pub struct Labelled<'a> {
    pub name: WritableRef,
    pub labels: &'a Labels,
    pub fingerprint: &'a str,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Encryption {
    GoogleManaged,
    CustomerSupplied,
    Kms(KeyUse),
}

impl WritableRef {
    pub fn project(&self) -> &ProjectId {
        match self {
            Self::Disk(name) => &name.project,
            Self::Dependent(name) => &name.project,
        }
    }

    pub fn collection(&self) -> &'static CollectionSpec {
        match self {
            Self::Disk(name) => name.kind.collection(),
            Self::Dependent(name) => name.kind.collection(),
        }
    }

    pub fn read(&self) -> Read {
        match self.clone() {
            Self::Disk(name) => Read::Disk(name),
            Self::Dependent(name) => Read::Dependent(name),
        }
    }

    pub fn target(&self) -> Target {
        match self.clone() {
            Self::Disk(name) => Target::Disk(name),
            Self::Dependent(name) => Target::Dependent(name),
        }
    }

    pub fn labelled<'v>(&self, view: &'v View) -> Seen<Labelled<'v>> {
        Ok(match self {
            Self::Disk(name) => view.disk(name)?.labelled(),
            Self::Dependent(name) => view.dependent(name)?.labelled(),
        })
    }

    /// Compute's number for it.
    pub fn id(&self, view: &View) -> Seen<String> {
        Ok(match self {
            Self::Disk(name) => view.disk(name)?.id.clone(),
            Self::Dependent(name) => view.dependent(name)?.id.to_string(),
        })
    }

    pub fn labels<'v>(&self, view: &'v View) -> Seen<&'v Labels> {
        Ok(match self {
            Self::Disk(name) => &view.disk(name)?.labels,
            Self::Dependent(name) => &view.dependent(name)?.labels,
        })
    }

    pub fn encryption<'v>(&self, view: &'v View) -> Seen<&'v Encryption> {
        Ok(match self {
            Self::Disk(name) => &view.disk(name)?.encryption,
            Self::Dependent(name) => &view.dependent(name)?.encryption,
        })
    }
}

impl fmt::Display for WritableRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.target().fmt(f)
    }
}

impl FromStr for WritableRef {
    type Err = BadName;

    fn from_str(text: &str) -> Result<Self, BadName> {
        if let Ok(Target::Dependent(name)) = text.parse() {
            Ok(Self::Dependent(name))
        } else {
            text.parse().map(Self::Disk)
        }
    }
}

serde_as_text!(WritableRef);
