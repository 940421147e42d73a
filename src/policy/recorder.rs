//! How a policy says why it left a resource alone.

use crate::model::{Absent, Finding, FindingCode, Plan, PolicyName, Reason, ResourceName, Seen, Skip, Target};

/// A finding before it is tied to a resource and a rule.
#[derive(Debug, Clone)]
pub struct Objection {
    pub code: FindingCode,
    pub reason: Reason,
    pub message: String,
    pub remedy: String,
}

impl Objection {
    pub fn new(code: FindingCode, reason: Reason, message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { code, reason, message: message.into(), remedy: remedy.into() }
    }

    pub fn selector_failed(error: &str) -> Self {
        Self::new(
            FindingCode::SelectorFailed,
            Reason::SelectorFailed,
            format!("a selector could not be evaluated, so nothing was written: {error}"),
            "Allow for what may be missing, as in `labels.?env.orValue(\"\")` or `kind == \"instance\" && ...`, and \
             compare like types, as in `int(resource.sizeGb) > 100`.",
        )
    }
}

/// Records one policy's findings and skips for one resource.
pub struct Recorder<'a> {
    pub plan: &'a mut Plan,
    policy: PolicyName,
    resource: ResourceName,
    may_write: bool,
}

impl<'a> Recorder<'a> {
    pub fn new(plan: &'a mut Plan, policy: PolicyName, resource: impl Into<ResourceName>) -> Self {
        Self { plan, policy, resource: resource.into(), may_write: true }
    }

    /// False where changes are thrown away, so that nothing may be built on them.
    pub fn may_write(&self) -> bool {
        self.may_write
    }

    /// Keeps what `work` finds wrong or cannot tell, and none of its changes. What is left unmade is not compliant, so
    /// its other skips go too.
    pub fn without_writes<T>(&mut self, work: impl FnOnce(&mut Recorder<'_>) -> T) -> T {
        let (changes, skips) = (self.plan.changes.len(), self.plan.skips.len());
        let result = work(&mut Recorder {
            plan: self.plan,
            policy: self.policy,
            resource: self.resource.clone(),
            may_write: false,
        });
        self.plan.changes.truncate(changes);
        let is_moot = |skip: &mut Skip| match skip.reason {
            Reason::Compliant
            | Reason::NotSelected
            | Reason::OutOfScope
            | Reason::Exempt
            | Reason::OtherOwner
            | Reason::Unsupported
            | Reason::Conflict
            | Reason::Manual => true,
            Reason::Gone | Reason::InTransit | Reason::Unreadable | Reason::SelectorFailed | Reason::NothingToCopy => {
                false
            }
        };
        self.plan.skips.extract_if(skips.., is_moot).for_each(drop);
        result
    }

    /// Plans for one resource. If something that it needs cannot be read, that is noted and the others go on.
    pub fn about(
        plan: &mut Plan,
        policy: PolicyName,
        resource: impl Into<ResourceName>,
        work: impl FnOnce(&mut Recorder<'_>) -> Seen<()>,
    ) {
        let mut recorder = Recorder::new(plan, policy, resource);
        if let Err(absent) = work(&mut recorder) {
            recorder.absent(None, &absent);
        }
    }

    /// Records that something which the resource needs could not be read.
    pub fn absent(&mut self, rule: Option<&str>, absent: &Absent) {
        if let Absent::Unreadable(failure) = absent {
            self.plan.harmless_failures.retain(|harmless| harmless != failure);
        }
        self.plan.skips.extend(skip_absent(self.resource.clone(), Some(self.policy), rule, absent));
    }

    pub fn skip(&mut self, rule: Option<&str>, reason: Reason, message: impl Into<String>) {
        let (resource, policy, rule) = (self.resource.clone(), Some(self.policy), rule.map(String::from));
        self.plan.skips.push(Skip { resource, policy, rule, reason, message: message.into() });
    }

    pub fn finding(&mut self, rule: Option<&str>, objection: Objection) {
        let Objection { code, reason, message, remedy } = objection;
        let (resource, policy, rule) = (self.resource.clone(), self.policy, rule.map(String::from));
        self.plan.findings.push(Finding { resource, policy, rule, code, reason, message, remedy });
    }

    /// Records that a resource is between two states, and asks for another look.
    pub fn in_transit(&mut self, target: Target, message: &str) {
        self.skip(None, Reason::InTransit, message);
        self.plan.later.insert(target);
    }
}

pub fn skip_absent(
    resource: ResourceName,
    policy: Option<PolicyName>,
    rule: Option<&str>,
    absent: &Absent,
) -> Option<Skip> {
    let (reason, message) = match absent {
        Absent::Pending => return None,
        Absent::Gone => (Reason::Gone, "it, or something that it depends on, does not exist".into()),
        Absent::Unreadable(failure) => (Reason::Unreadable, failure.to_string()),
    };
    Some(Skip { resource, policy, rule: rule.map(String::from), reason, message })
}
