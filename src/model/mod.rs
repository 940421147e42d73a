//! The vocabulary of the loop: resource names, observed resources, changes and findings. No I/O.

mod action;
mod aspects;
mod assume;
mod backup_plans;
mod backup_status;
mod brakes;
mod cursor;
mod dns;
mod failure;
mod fields;
mod finding;
mod history;
mod intent;
mod kinds;
mod kms;
mod label_marks;
mod makers;
mod marks;
mod names;
mod owners;
mod plan;
mod read;
mod resource_name;
mod resources;
mod schedule;
mod store;
mod suppose;
mod target;
pub mod text;
mod tracking;
mod trail;
mod view;
mod zone_listing;

pub use action::{Action, ActionKind, RecordChange};
pub use aspects::{Encryption, Labelled, WritableRef};
pub use backup_plans::{Association, Associations, BackupPlan, BackupRule, Exclusion, LastRun, Workload};
pub use backup_status::{BackupState, BackupStatus};
pub use brakes::{BrakeKind, Budget, Controls, Cost, Pause, Sent};
pub use cursor::{Cursor, Track};
pub use dns::{DEFAULT_RECORD_QUOTA, DnsName, RecordSet, Wait, WrittenZone, Zone, is_at_or_below, is_host_label};
pub use failure::{Api, Failure, FailureKind};
pub use fields::{FieldsRead, Selection};
pub use finding::{Finding, FindingCode, Reason, Severity, Skip};
pub use history::{Choice, History, Reversals};
pub use intent::{Intent, LabelValue, LabelWrite, Write};
pub use kinds::{DependentKind, DependentRef, Follows};
pub use kms::{IamPolicy, Key, KeyUsage, KeyVersion, ProtectedResource, Rotation, ServiceAgent, VersionState};
pub use label_marks::{
    LabelOrigin, OriginKind, ValueSource, is_label_mark, is_own_label_mark, origin_of, set_label, without_marks,
};
pub use makers::{Maker, MakerRecord, ProjectMakers, Provenance, RecordKind, Sighting, UNKNOWN_IS_SAFE};
pub use marks::{Marker, Marks, Seal};
pub use names::{
    BackupPlanName, BadName, ClusterRef, Collection, CollectionSpec, ComputeRef, DiskRef, Disks, GroupRef, Groups,
    InstanceRef, Instances, KeyName, KeyUse, Level, Location, ManagerRef, Managers, NetworkRef, Number, Parent,
    PoolRef, ProjectId, RingName, ScheduleRef, SubscriptionName, TopicName, ZoneRef, is_number, is_rfc1035,
};
pub use owners::{
    Owner, Role, ServiceDisks, describes_kubernetes_volume, has_gke_label, is_named_like_autopilot_node,
    is_named_like_gke_group, is_read_by_another_tool, is_reserved_label,
};
pub use plan::{Change, ChangeId, Hold, Plan, PolicyName, Satisfies, Standing};
pub use read::{Answer, AnswerRef, Read};
pub use resource_name::{ResourceName, sort_as_printed};
pub use resources::{
    Attachment, Children, Cluster, Dependent, Disk, Guest, Instance, Interface, Labels, ListItem, Listed, MAX_LABELS,
    Manager, Memberships, Metadata, Pool, Power, Project, Provisioned, Raw, Readiness, Source, SourceDisk,
};
pub use schedule::{Cadence, Day, Hour, Schedule, ScheduleSpec};
pub use store::StoreLocation;
pub use target::Target;
pub use tracking::{Receipt, Tracking, UndoPartId};
pub use trail::{PastWrite, Trail, Verdict};
pub use view::{Absent, Missed, Observation, Seen, Step, View, all_seen, if_exists};
pub use zone_listing::ZoneListing;

/// Gives a type with `Display` and `FromStr` the same text form in JSON and YAML.
macro_rules! serde_as_text {
    ($($name:ty),+) => {$(
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_string($crate::model::ParseText(std::marker::PhantomData))
            }
        }
    )+};
}
pub(crate) use serde_as_text;

/// Prints an enum's variants as the JSON spells them.
macro_rules! display_as_in_json {
    ($($name:ty),+) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }
    )+};
}
pub(crate) use display_as_in_json;

/// Parses inside the visitor, so that a refusal is reported at the value's own line and column.
pub struct ParseText<T>(pub std::marker::PhantomData<T>);

impl<T: std::str::FromStr<Err: std::fmt::Display>> serde::de::Visitor<'_> for ParseText<T> {
    type Value = T;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("text")
    }

    fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }
}
