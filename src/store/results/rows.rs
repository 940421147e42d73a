//! Everything that is wrong or unknown, in words, each with its remedy.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::{
    ActionKind, Change, Failure, FailureKind, Finding, Hold, PolicyName, ProjectId, Reason, ResourceName, Severity,
    Skip, text::plain,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RowKind {
    /// A call failed, so something is missing.
    Error,
    Finding,
    Drift,
    /// A resource that could not be judged.
    Unknown,
    /// Worth knowing.
    Note,
}

/// No field holds a control character.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Row {
    pub kind: RowKind,
    pub resource: String,
    pub policy: Option<PolicyName>,
    pub rule: String,
    pub code: String,
    pub message: String,
    pub remedy: String,
}

impl Row {
    /// The code of the note on a resource that carries the label `steward-ignore`.
    pub const IGNORED: &str = "ignored";
    /// The code of a label that is missing although no rule says `required`.
    pub const LACKS_LABELS: &str = "lacks-labels";

    pub fn new(kind: RowKind, resource: &(impl ToString + ?Sized), code: &str, message: &str, remedy: &str) -> Self {
        let [resource, code, message, remedy] =
            [resource.to_string().as_str(), code, message, remedy].map(|text| plain(text.trim_end()));
        Self { kind, resource, policy: None, rule: String::new(), code, message, remedy }
    }

    pub fn under(self, policy: Option<PolicyName>, rule: Option<&str>) -> Self {
        Self { policy, rule: plain(rule.unwrap_or_default()), ..self }
    }

    pub fn project(&self) -> &str {
        project_in(&self.resource)
    }

    /// It is not stored, so that old results are ranked like new ones.
    pub fn severity(&self) -> Severity {
        let leaves_a_gap = [ActionKind::CreateSchedule, ActionKind::AttachSchedule, ActionKind::ChangeRecords];
        match self.kind {
            RowKind::Finding => Severity::of_code(&self.code),
            RowKind::Error => Severity::High,
            RowKind::Drift if leaves_a_gap.iter().any(|action| action.to_string() == self.code) => Severity::High,
            RowKind::Drift | RowKind::Unknown | RowKind::Note => Severity::Low,
        }
    }

    pub(super) fn of_finding(Finding { resource, policy, rule, code, message, remedy, .. }: &Finding) -> Self {
        Self::new(RowKind::Finding, resource, &code.to_string(), message, remedy).under(Some(*policy), rule.as_deref())
    }

    /// It is stored as a note, so that no digest announces it.
    pub(super) fn of_missing_labels(skip: &Skip) -> Self {
        let remedy = "Label its VM, its project or the resource itself. With `required: true` the rule says which.";
        Self::new(RowKind::Note, &skip.resource, Self::LACKS_LABELS, &skip.message, remedy)
            .under(skip.policy, skip.rule.as_deref())
    }

    pub(super) fn of_ignore_label(resource: &ResourceName) -> Self {
        let message = "it is labelled steward-ignore=true, so Steward changes nothing that goes with it";
        let remedy = "Remove the label, or replace it with an exemption, which has a reason and can have an end.";
        Self::new(RowKind::Note, resource, Self::IGNORED, message, remedy)
    }

    pub(super) fn of_unknown(Skip { resource, policy, rule, reason, message }: &Skip) -> Self {
        let remedy = if *reason == Reason::InTransit {
            "Nothing. It is judged once it has settled."
        } else {
            "See the errors and findings of its project, and of the zone or key that it needs."
        };
        Self::new(
            RowKind::Unknown,
            resource,
            &reason.to_string(),
            &format!("it could not be judged: {message}"),
            remedy,
        )
        .under(*policy, rule.as_deref())
    }

    pub(super) fn of_change(change: &Change, hold: Option<Hold>, failure: Option<&str>) -> Self {
        let (action, (before, after)) = (&change.action, change.action.before_and_after());
        let (before, after) = (facts(&before), facts(&after));
        let only = |verb: &str, these: &[String], those: &[String]| {
            let own: Vec<_> = these.iter().filter(|fact| !those.contains(fact)).map(String::as_str).collect();
            (!own.is_empty()).then(|| format!("{verb} {}", own.join(", ")))
        };
        let parts: Vec<_> = only("needs", &after, &before).into_iter().chain(only("has", &before, &after)).collect();
        let message = match parts.is_empty() {
            true => "its ownership records are out of date".into(),
            false => format!("{}: {}", problem(action.kind()), parts.join("; ")),
        };
        let remedy = match (failure, hold) {
            (Some(why), _) => format!("Steward tried to fix this, and failed: {why}"),
            (None, None) => "Steward fixes this at its next sweep. `steward apply` does it now.".into(),
            (None, Some(Hold::ReportMode)) => {
                "Steward fixes this once the file and the rule are in enforce mode.".into()
            }
            (None, Some(hold)) => format!("Steward holds this back: {}.", hold.explanation()),
        };
        Self::new(RowKind::Drift, &action.resource(), &action.kind().to_string(), &message, &remedy)
            .under(Some(change.policy), Some(&change.rule()))
    }
}

/// What is wrong with a resource that needs this action.
fn problem(action: ActionKind) -> &'static str {
    match action {
        ActionKind::SetLabels => "its labels are out of date",
        ActionKind::CreateSchedule => "the schedule does not exist yet",
        ActionKind::PatchSchedule => "the schedule differs from its rule",
        ActionKind::AttachSchedule => "it lacks a snapshot schedule",
        ActionKind::DetachSchedule => "it has a schedule that no rule wants",
        ActionKind::ChangeRecords => "its DNS records are out of date",
        ActionKind::SetRotation => "it does not rotate often enough",
        ActionKind::Grant => "a service agent may not use it",
        ActionKind::Rewrap => "it is on an old key version",
        ActionKind::MigrateKey => "it is on an old key",
        ActionKind::CreateVersion | ActionKind::PromoteVersion => "its primary version is too old",
    }
}

/// A before or an after as short phrases, without the TXT records that only mark ownership.
fn facts(state: &Value) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let fact = |(name, value): (&String, &Value)| match value {
        Value::Null => Vec::new(),
        Value::Array(items) => items.iter().map(text).filter(|item| item.split(' ').nth(2) != Some("TXT")).collect(),
        value => vec![format!("{name}={}", text(value))],
    };
    state.as_object().into_iter().flatten().flat_map(fact).collect()
}

/// A read that failed, so that something may be missing from a result.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FailedRead {
    /// Everyday life in an organization, such as a project that never turned GKE on.
    pub is_ordinary: bool,
    pub is_transient: bool,
    pub project: Option<ProjectId>,
    pub code: String,
    pub why: String,
    remedy: String,
}

impl FailedRead {
    const GAP: &str = "incomplete";

    pub(super) fn of(failure: &Failure) -> Self {
        let is_ordinary = failure.is_ordinary();
        let remedy = match failure.kind {
            FailureKind::BillingDisabled if is_ordinary => {
                "Link the project to an open billing account. If it is abandoned, delete it or leave it out of the scope."
            }
            FailureKind::BillingDisabled => "Link the project to an open billing account.",
            FailureKind::CallerDisabled => "Enable the API, and billing, in the project that the message names.",
            FailureKind::NotUnderstood => "Upgrade Steward, or report the resource's JSON as a bug.",
            FailureKind::ApiDisabled if is_ordinary => "Nothing, if the project does not use this API.",
            FailureKind::ApiDisabled => "Enable the API.",
            FailureKind::PermissionDenied => "Grant the read permissions that `steward permissions` lists.",
            FailureKind::Unauthenticated => "Run `gcloud auth application-default login`.",
            kind if kind.is_transient() => "Run the report, or the sweep, again.",
            _ => "Check the names in the policy file.",
        };
        Self {
            is_ordinary,
            is_transient: failure.kind.is_transient(),
            project: failure.project.clone(),
            code: failure.kind.to_string(),
            why: plain(&format!("{} ({})", failure.message.trim_end(), failure.call)),
            remedy: remedy.into(),
        }
    }

    pub(super) fn gap(project: Option<&ProjectId>, why: &str) -> Self {
        let (project, code, remedy) = (project.cloned(), Self::GAP.into(), "Sweep again.".into());
        Self { is_ordinary: false, is_transient: false, project, code, why: why.into(), remedy }
    }

    /// Compute and GKE cannot be turned off over their resources. A project whose billing is off may still have them.
    pub fn hides_nothing(&self) -> bool {
        self.is_ordinary && self.code == FailureKind::ApiDisabled.to_string()
    }

    pub fn is_billing_off(&self) -> bool {
        self.code == FailureKind::BillingDisabled.to_string()
    }

    /// Whether the sweep stopped short, or a part of it was lost.
    pub fn is_gap(&self) -> bool {
        self.code == Self::GAP
    }

    pub fn row(&self) -> Row {
        let kind = if self.hides_nothing() { RowKind::Note } else { RowKind::Error };
        let resource = self.project.as_ref().map(|project| format!("projects/{project}")).unwrap_or_default();
        let what = match self.is_billing_off() {
            true => "its billing is off, so what it holds is unknown",
            false => "it could not be read in full",
        };
        Row::new(kind, &resource, &self.code, &format!("{what}: {}", self.why), &self.remedy)
    }
}

/// The project in a resource's name, or nothing.
pub fn project_in(name: &str) -> &str {
    name.split_once("projects/").and_then(|(_, rest)| rest.split('/').next()).unwrap_or_default()
}
