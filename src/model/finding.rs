//! What a policy says about a resource that it leaves as it is.

use serde::Serialize;

use super::{PolicyName, display_as_in_json};

/// Why nothing was done.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    Compliant,
    NotSelected,
    OutOfScope,
    Gone,
    InTransit,
    Exempt,
    OtherOwner,
    Unsupported,
    Conflict,
    Unreadable,
    /// A selector could not be evaluated.
    SelectorFailed,
    /// Out of policy, and only a person or a command may mend it.
    Manual,
    /// It lacks a label for which no source has a value.
    NothingToCopy,
}

/// Something that was left as it is.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Skip {
    pub resource: String,
    pub policy: Option<PolicyName>,
    pub rule: Option<String>,
    pub reason: Reason,
    pub message: String,
}

/// Something that was left as it is, and that a person should look at.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Finding {
    pub resource: String,
    pub policy: PolicyName,
    pub rule: Option<String>,
    pub code: FindingCode,
    pub reason: Reason,
    pub message: String,
    pub remedy: String,
}

/// A stable name for a kind of finding, for scripts. The order is alphabetical, because findings are sorted by it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum FindingCode {
    BackupStale,
    BrakeOn,
    CheckFailed,
    ClonedHyperdisk,
    ClusterBootDiskKey,
    ClusterSecretsKey,
    CrowdedDisk,
    CsekDisk,
    GrantRefused,
    GranteeOutOfScope,
    GroupMember,
    HostnameIncomplete,
    HostnameInvalid,
    KeyMissing,
    KeyNotRotatable,
    KeyUnusable,
    LabelMissing,
    NameConflict,
    NameDelegated,
    NotCmek,
    OldKey,
    OldKeyVersion,
    OnlineHyperdisk,
    OtherKey,
    PoolBootDiskKey,
    PrivateAddress,
    ReverseZoneTooWide,
    RuleGone,
    SelectorFailed,
    StoppedMatching,
    TerraformBootDisk,
    TerraformKey,
    TerraformResource,
    TooManyLabels,
    TooManyPrincipals,
    TooManySchedules,
    VmsDisagree,
    WildcardHidden,
    WriteFight,
    ZoneFull,
    ZoneMissing,
    ZoneUnusable,
}

display_as_in_json!(Reason, FindingCode);
