//! A key's rotation period, and the `rotate-key` command.

use jiff::{SignedDuration, Timestamp};

use super::write_key;
use crate::{
    config::CmekRule,
    model::{Action, Change, FindingCode, Key, PolicyName, Read, Reason, Rotation, Seen, Target, VersionState},
    policy::{
        Context,
        recorder::{Objection, Recorder},
        select::Subject,
    },
};

/// Cloud KMS counts the next rotation from its own clock, which may be ahead of this one.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_hours(1);

/// Calls `work` if the key can be rotated, as far as its exemption allows.
fn if_rotatable(
    cx: &Context<'_>,
    rule: &CmekRule,
    key: &Key,
    recorder: &mut Recorder<'_>,
    work: impl FnOnce(&mut Recorder<'_>) -> Seen<()>,
) -> Seen<()> {
    recorder.plan_under(cx.exemption_of(PolicyName::Cmek, &Subject::key(key))?, |recorder| {
        if key.rotatable {
            return work(recorder);
        }
        let message = "Cloud KMS cannot rotate an asymmetric, imported or external key";
        let objection =
            Objection::new(FindingCode::KeyNotRotatable, Reason::Unsupported, message, "Add a version of it yourself.");
        recorder.finding(Some(rule.name.as_str()), objection);
        Ok(())
    })
}

pub fn keep_period(cx: &Context<'_>, rule: &CmekRule, key: &Key, recorder: &mut Recorder<'_>) -> Seen<()> {
    let Some(limit) = rule.rotation_period.map(|period| period.0) else { return Ok(()) };
    let after = |period: SignedDuration| {
        Timestamp::from_second(cx.now.as_second() + period.as_secs()).unwrap_or(Timestamp::MAX)
    };
    let period = key.rotation.period.filter(|&period| period <= limit);
    let next = key.rotation.next.filter(|&next| next <= after(limit + CLOCK_SKEW));
    let what = match (period, next) {
        (Some(_), Some(_)) => {
            recorder.skip(Some(rule.name.as_str()), Reason::Compliant, "it rotates often enough");
            return Ok(());
        }
        (Some(_), None) => "its next rotation is further off than the period",
        (None, _) => "its rotation period is missing or too long",
    };
    if_rotatable(cx, rule, key, recorder, |recorder| {
        let period = period.unwrap_or(limit);
        let after =
            Rotation { period: Some(period), next: Some(next.map_or(after(period), |next| next.min(after(period)))) };
        write_key(
            rule,
            key,
            what,
            Action::SetRotation { key: key.name.clone(), before: key.rotation, after },
            recorder,
        );
        Ok(())
    })
}

/// Creating a version has no request id, so `before` is what makes a repeated command harmless.
pub fn rotate(
    cx: &Context<'_>,
    rule: &CmekRule,
    key: &Key,
    before: Timestamp,
    recorder: &mut Recorder<'_>,
) -> Seen<()> {
    let primary = key.primary.as_ref().map(|primary| primary.number);
    let newest = |state| -> Seen<Option<u64>> {
        let versions = cx.view.key_versions(&key.name)?.iter();
        Ok(versions.filter(|it| it.created >= before && it.state == state).map(|it| it.number).max())
    };
    // A promotion has no precondition, so this pass may just have replaced the primary of a later `rotate-key`.
    let has_written = cx.so_far.written.contains(&Target::Key(key.name.clone()));
    let may_have_undone_another = has_written && newest(VersionState::Enabled)? > primary;
    if key.primary.as_ref().is_some_and(|primary| primary.created >= before) && !may_have_undone_another {
        recorder.skip(
            Some(rule.name.as_str()),
            Reason::Compliant,
            format!("its primary version is newer than {before}"),
        );
        return Ok(());
    }
    if_rotatable(cx, rule, key, recorder, |recorder| {
        let action = if let Some(to) = newest(VersionState::Enabled)? {
            Action::Promote { key: key.name.clone(), from: primary, to }
        } else if newest(VersionState::PendingGeneration)?.is_some() {
            recorder.in_transit(Target::Key(key.name.clone()), "its new version is being generated");
            return Ok(());
        } else {
            let highest = cx.view.key_versions(&key.name)?.iter().map(|version| version.number).max();
            Action::CreateVersion { key: key.name.clone(), highest }
        };
        // Terraform and its like do not keep a key's versions, so whoever made the key has no objection. The versions are
        // read again afterwards, and the next round promotes the newest.
        let change = Change::new(PolicyName::Cmek, [&rule.name], action);
        recorder.plan.add(change.derived_from([Read::KeyVersions(key.name.clone())]));
        Ok(())
    })
}
