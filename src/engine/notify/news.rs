//! The findings that a sweep found open, and what it shows of those that were open before.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::Timestamp;

use crate::{
    config::{Config, FindingFacts, NotifyRule},
    model::{BackupState, Controls, FindingCode, Labels, Number, ProjectId, ResourceName, Target},
    policy::is_ignore_label,
    store::{
        archive::FindingKey,
        results::{DiskFacts, Row, RowKind, SweepResult, Verdict, project_in},
    },
};

/// What a rule's `when` sees of a project.
#[derive(Default)]
pub struct Place {
    pub labels: Labels,
    pub folders: Vec<Number>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Matter {
    Findings,
    Brakes,
    Test,
}

/// The findings that are open now, in one project or for the deployment as a whole.
pub struct News<'a> {
    pub(super) matter: Matter,
    pub(super) as_of: Timestamp,
    pub(super) open: BTreeMap<FindingKey, Row>,
    /// Absent for brakes, of which everything is known.
    result: Option<&'a SweepResult>,
    /// Resources that could not be judged, each with the policy that could not, or with none for all of them.
    unsure: BTreeSet<(&'a str, &'a str)>,
    /// The project that was swept, or in which a brake was set.
    pub(super) project: Option<&'a ProjectId>,
    /// By the member.
    groups: HashMap<&'a str, &'a str>,
    disks: HashMap<&'a str, &'a DiskFacts>,
    pub places: BTreeMap<String, Place>,
}

impl<'a> News<'a> {
    /// A brake holds changes in every project, and is announced once, by `of_brakes`.
    pub fn of_sweep(config: &Config, result: &'a SweepResult) -> Self {
        let (brake_on, selector_failed) = (FindingCode::BrakeOn.to_string(), FindingCode::SelectorFailed.to_string());
        let findings = result.rows.iter().filter(|row| row.kind == RowKind::Finding && row.code != brake_on);
        let own = findings.filter(|row| result.answers_for(&row.resource, config));
        let unsure = result.rows.iter().filter(|row| row.kind == RowKind::Unknown || row.code == selector_failed);
        Self {
            matter: Matter::Findings,
            as_of: result.began,
            open: own.map(|row| (row.into(), row.clone())).collect(),
            result: Some(result),
            unsure: unsure.map(|row| (row.resource.as_str(), row.policy.map_or("", |it| it.as_str()))).collect(),
            project: result.project.as_ref(),
            groups: result.groups.by_member().collect(),
            disks: result.disks.iter().map(|disk| (disk.resource.as_str(), disk)).collect(),
            places: BTreeMap::new(),
        }
    }

    pub fn of_brakes(controls: &Controls, set_in: Option<&'a ProjectId>) -> Self {
        let row = |(kind, since): (_, &Timestamp)| {
            let message = format!("the {kind} brake is on, so every {kind} in the deployment is held");
            let remedy = "Read `steward plan --summary`, correct the file or approve the changes, and then run \
                          `steward send resume`.";
            // A brake that is lifted and set again is a new one.
            let resource = format!("brakes/{kind}/{since:.0}");
            let row = Row::new(RowKind::Finding, &resource, &FindingCode::BrakeOn.to_string(), &message, remedy);
            (FindingKey::from(&row), row)
        };
        let (as_of, open) = (Timestamp::now(), controls.brakes.iter().map(row).collect());
        let (unsure, groups, disks, places) = Default::default();
        Self { matter: Matter::Brakes, as_of, open, result: None, unsure, project: set_in, groups, disks, places }
    }

    /// What the memory of it is kept under.
    pub fn subject(&self) -> &str {
        if self.matter == Matter::Brakes { "_brakes" } else { self.project.map_or("_shared", ProjectId::as_str) }
    }

    fn project_of<'s>(&'s self, finding: &'s FindingKey) -> &'s str {
        self.project.map_or_else(|| project_in(&finding.resource), ProjectId::as_str)
    }

    /// The projects whose labels and folders a rule's `when` may ask for.
    pub fn projects(&self) -> BTreeSet<ProjectId> {
        self.open.keys().filter_map(|finding| self.project_of(finding).parse().ok()).collect()
    }

    pub(super) fn group_of(&self, resource: &str) -> Option<&'a str> {
        self.groups.get(resource).copied()
    }

    pub(super) fn gigabytes_of(&self, resource: &str) -> u64 {
        self.disks.get(resource).map_or(0, |disk| disk.gb)
    }

    /// Only what was judged and found right is resolved.
    pub(super) fn fate_of(&self, finding: &FindingKey) -> Fate {
        let FindingKey { resource, policy, .. } = finding;
        let is_unsure = [policy.as_str(), ""].iter().any(|policy| self.unsure.contains(&(resource.as_str(), policy)));
        if self.open.contains_key(finding) || is_unsure {
            return Fate::Open;
        }
        let Some(result) = self.result else { return Fate::Resolved };
        let verdict = result.cases.get(resource).into_iter().flatten().find(|(it, _)| it.as_str() == policy);
        let exemption = result.exemptions.get(resource).into_iter().flatten().find(|(it, _)| it.as_str() == policy);
        if let Some((_, reason)) = exemption {
            // An ignored resource is still judged, but only trying a write shows these two.
            let takes_a_write = is_any(finding, &[FindingCode::WriteFight, FindingCode::ZoneFull]);
            return match (is_ignore_label(reason), takes_a_write) {
                (false, _) => Fate::Lapsed,
                (true, true) => Fate::Open,
                (true, false) => self.fate_once_judged(finding),
            };
        }
        match verdict.map(|(_, verdict)| verdict) {
            Some(Verdict::Compliant | Verdict::Drift | Verdict::Finding) => self.fate_once_judged(finding),
            Some(Verdict::Unknown) => Fate::Open,
            Some(Verdict::LeftAlone) => Fate::Lapsed,
            None if !result.saw_everything() => Fate::Open,
            None if self.leaves_no_verdict_once_fixed(result, finding) => Fate::Resolved,
            None => Fate::Lapsed,
        }
    }

    /// A disk keeps a verdict when no rule checks its backups any longer, so only a fresh one resolves `backup-stale`.
    fn fate_once_judged(&self, finding: &FindingKey) -> Fate {
        if !is_any(finding, &[FindingCode::BackupStale]) {
            return Fate::Resolved;
        }
        let backup = self.disks.get(finding.resource.as_str()).and_then(|disk| disk.backup.as_ref());
        match backup.map(|backup| backup.state) {
            Some(BackupState::Fresh) => Fate::Resolved,
            None | Some(BackupState::Unknown) => Fate::Open,
            Some(BackupState::Stale | BackupState::New | BackupState::Exempt | BackupState::Unchecked) => Fate::Lapsed,
        }
    }

    /// Whether the finding's remedy, once followed, leaves its policy nothing to judge.
    fn leaves_no_verdict_once_fixed(&self, result: &SweepResult, finding: &FindingKey) -> bool {
        let resource = finding.resource.as_str();
        let exists = result.cases.contains_key(resource) || self.disks.contains_key(resource);
        let is_unselected = [FindingCode::RuleGone, FindingCode::StoppedMatching, FindingCode::SelectorFailed];
        is_named_by_the_file(resource)
            || is_any(finding, &[FindingCode::RecordOrphaned])
            || exists && is_any(finding, &is_unselected)
    }

    pub(super) fn is_for(&self, rule: &NotifyRule, finding: &FindingKey) -> Result<bool, String> {
        let Some(when) = &rule.when else { return Ok(true) };
        let (FindingKey { code, policy, rule, resource }, project) = (finding, self.project_of(finding));
        let nowhere = Place::default();
        let Place { labels: project_labels, folders } = self.places.get(project).unwrap_or(&nowhere);
        let severity = &finding.severity().to_string();
        when.evaluate(&FindingFacts { code, severity, policy, rule, resource, project, project_labels, folders })
    }
}

/// What has become of a finding that was open.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fate {
    /// It was found again, or could not be looked for.
    Open,
    Resolved,
    /// Nothing was fixed: the resource is gone, exempt or no longer selected.
    Lapsed,
}

fn is_any(finding: &FindingKey, codes: &[FindingCode]) -> bool {
    codes.iter().any(|code| code.to_string() == finding.code)
}

/// A zone or a key has findings only as long as the file names it, and no verdict where all is well.
fn is_named_by_the_file(resource: &str) -> bool {
    ResourceName::from_stored(resource)
        .target()
        .is_none_or(|target| matches!(target, Target::Key(_) | Target::Project(_)))
}
