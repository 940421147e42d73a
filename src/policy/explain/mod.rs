//! What a plan does not record about a resource: what each rule's selector saw, and which rule came first.

mod rules;

use std::{collections::BTreeMap, mem::discriminant};

use serde::Serialize;
use serde_json::Value;

use super::{Context, discover::discover, rollout::project_of_key};
use crate::{
    config::{Mode, Rollout},
    model::{Plan, PolicyName, ProjectId, Provenance, Standing, Target},
};

pub struct Reasoning {
    pub scope: ScopeCheck,
    /// The target first, and then the disks that go with it.
    pub resources: Vec<ResourceReasoning>,
}

#[derive(Serialize)]
pub struct ScopeCheck {
    /// Absent if the project could not be read.
    pub covered: Option<bool>,
    pub why: String,
}

pub struct ResourceReasoning {
    pub resource: Target,
    /// Of a VM or a disk that could be read.
    pub provenance: Option<Provenance>,
    pub rules: Vec<RuleReasoning>,
}

#[derive(Serialize)]
pub struct RuleReasoning {
    #[serde(skip)]
    pub policy: PolicyName,
    pub rule: String,
    /// Absent if a selector failed, or something could not be read.
    pub selected: Option<bool>,
    /// A setting other than `when` that leaves the resource out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left_out: Option<&'static str>,
    pub selectors: Vec<Evaluation>,
    /// What earlier rules take from this one.
    pub precedence: Vec<String>,
    /// Whether they take all that it wants.
    #[serde(skip)]
    pub is_outranked: bool,
    /// Absent for a check, which never writes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<ModeCheck>,
}

/// One evaluation of a selector.
#[derive(Serialize)]
pub struct Evaluation {
    /// `when` or `assert`.
    pub field: &'static str,
    pub expression: String,
    /// What it was evaluated on, such as `the VM web`.
    pub on: String,
    pub values: BTreeMap<String, Value>,
    pub result: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

#[derive(Serialize)]
pub struct ModeCheck {
    pub enforces: bool,
    pub why: String,
}

pub fn explain(cx: &Context<'_>, target: &Target) -> Reasoning {
    let mut plan = Plan::default();
    let found = discover(cx, &mut plan);
    let scope = scope_check(cx, target, &plan.standing);
    let Standing::InScope(project) = &plan.standing else {
        return Reasoning {
            scope,
            resources: vec![ResourceReasoning { resource: target.clone(), provenance: None, rules: Vec::new() }],
        };
    };
    let mut target = target.clone().in_project(project);
    // The resource may have been named by its id.
    let first_of_each = [
        found.vms.first().cloned().map(Target::Instance),
        found.disks.keys().next().cloned().map(Target::Disk),
        found.dependents.first().cloned().map(Target::Dependent),
    ];
    target = first_of_each.into_iter().flatten().find(|it| discriminant(it) == discriminant(&target)).unwrap_or(target);
    let has_disks = matches!(target, Target::Instance(_) | Target::Dependent(_));
    let disks = found.disks.into_keys().filter(|_| has_disks).map(Target::Disk);
    let about = |resource: Target| {
        let mut rules = rules::about(cx, &resource).unwrap_or_default();
        let project =
            if let Target::Key(key) = &resource { project_of_key(cx.config, key) } else { Some(project.clone()) };
        for rule in rules.iter_mut().filter(|rule| rule.policy != PolicyName::Checks) {
            rule.mode = Some(mode_check(cx, rule, project.as_ref()));
        }
        ResourceReasoning { provenance: provenance(cx, &resource), resource, rules }
    };
    Reasoning { scope, resources: [target].into_iter().chain(disks).map(about).collect() }
}

fn provenance(cx: &Context<'_>, resource: &Target) -> Option<Provenance> {
    if let Target::Instance(vm) = resource {
        return cx.provenance_of_vm(cx.view.instance(vm).ok()?).ok();
    }
    if let Target::Disk(disk) = resource { cx.provenance_of_disk(cx.view.disk(disk).ok()?).ok() } else { None }
}

fn scope_check(cx: &Context<'_>, target: &Target, standing: &Standing) -> ScopeCheck {
    let (covered, why) = match standing {
        Standing::InScope(_) if matches!(target, Target::Key(_)) => {
            let is_named = matches!(target, Target::Key(key) if cx.config.key_rule(key).is_some());
            (Some(is_named), "a key is covered if a rule names it, wherever it lives".into())
        }
        Standing::InScope(project) => (Some(true), format!("the file covers the project {project}")),
        Standing::OutOfScope => {
            let mut exclusions = cx.config.scope.exclude_projects.iter();
            let why = match exclusions.find(|glob| target.project().is_some_and(|project| glob.matches(project))) {
                Some(glob) => format!("`exclude_projects` leaves the project out, with `{glob}`"),
                None => "the project is not among those that `scope` adds up to, less its exclusions".into(),
            };
            (Some(false), why)
        }
        Standing::Unknown => (None, "the project could not be read".into()),
    };
    ScopeCheck { covered, why }
}

fn mode_check(cx: &Context<'_>, rule: &RuleReasoning, project: Option<&ProjectId>) -> ModeCheck {
    let why = match (cx.config.rollout(rule.policy, &rule.rule), project) {
        _ if cx.config.mode == Mode::Report => "the file's mode is report".into(),
        (None, _) => "the rule's mode is report".into(),
        (Some(Rollout::EVERYWHERE), _) => "the file's mode is enforce".into(),
        (Some(share), Some(project)) => {
            format!("the rollout is {share}, and {project} is in it from {}", Rollout::reaching(project))
        }
        (Some(share), None) => format!("the rollout is {share}, and a shared key is in it only at 100%"),
    };
    ModeCheck { enforces: cx.config.enforces_in(rule.policy, &rule.rule, project), why }
}
