//! Turns wishes into writes, as far as other owners, the rules' settings and Google's limit allow.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    receiver::Receiver,
    wishes::{Precedence, Wish, Wishes},
};
use crate::{
    model::{Action, Change, FindingCode, Labels, MAX_LABELS, Owner, PolicyName, Reason, Satisfies, Seen, set_label},
    policy::{
        Context,
        objections::Touch,
        recorder::{Objection, Recorder},
    },
};

/// The keys that were left as they are, by rule and cause, so that each cause is one finding.
#[derive(Default)]
struct Refusals<'a>(BTreeMap<(&'a str, FindingCode), (Objection, Vec<&'a str>)>);

impl<'a> Refusals<'a> {
    fn add(&mut self, key: &'a str, wish: &Wish<'a>, objection: Objection) {
        self.0.entry((wish.rule.name.as_str(), objection.code)).or_insert((objection, Vec::new())).1.push(key);
    }

    fn record(self, recorder: &mut Recorder<'_>) {
        for ((rule, code), (objection, keys)) in self.0 {
            let what = if code == FindingCode::LabelStale { "left over" } else { "not written" };
            let message = format!("{} {what}: {}", keys.join(", "), objection.message);
            recorder.finding(Some(rule), Objection { message, ..objection });
        }
    }
}

/// One write for the rules that enforce, and one for those that report. `at_odds` gets the rules that want anything
/// other than what the resource has.
pub fn changes<'a>(
    cx: &Context<'_>,
    receiver: &Receiver<'_>,
    wishes: &Wishes<'a>,
    at_odds: &mut BTreeSet<&'a str>,
    recorder: &mut Recorder<'_>,
) -> Seen<Vec<Change>> {
    let (mut edits, mut refusals) = (Vec::new(), Refusals::default());
    // The rules that leave a value as it is, and so will not call the resource compliant after a write either.
    let mut yielding = BTreeSet::new();
    for (&key, wish) in wishes {
        let (rule, present) = (wish.rule.name.as_str(), receiver.labelled.labels.get(key).map(String::as_str));
        if present == wish.value() {
            // A value that came from elsewhere may only agree with what the project had a minute ago.
            let is_from_elsewhere = || receiver.origin_of(cx, key).is_some_and(|it| !it.source.kind.is_fill());
            if wish.precedence == Precedence::Fill && is_from_elsewhere() {
                confirm_sources(cx, receiver, wish)?;
            }
            continue;
        }
        let touch = match present {
            None => Touch::NewLabel,
            Some(_) if receiver.origin_of(cx, key).is_some() => Touch::OwnLabel,
            Some(_) => Touch::ExistingLabel,
        };
        let is_somebodys = touch == Touch::ExistingLabel && present != Some("");
        if is_somebodys && wish.precedence == Precedence::Fill {
            continue;
        }
        at_odds.insert(rule);
        if let Some(owner) = Owner::of_label(key).filter(|_| present.is_some()) {
            recorder.skip(Some(rule), Reason::OtherOwner, format!("{key} is {}'s label, and stays", owner.name));
            yielding.insert(rule);
        } else if is_somebodys && wish.precedence == Precedence::Keep {
            let why = format!("it has its own value for {key}, and on_conflict is keep");
            recorder.skip(Some(rule), Reason::Conflict, why);
            yielding.insert(rule);
        } else if wish.offer.is_none() && !wish.rule.prune {
            refusals.add(key, wish, stale(receiver));
        } else if let Some(objection) = receiver.objection(cx, wish.rule, touch)? {
            refusals.add(key, wish, objection);
        } else if is_somebodys && wish.precedence == Precedence::Report {
            refusals.add(key, wish, conflict(receiver));
        } else {
            edits.push((key, wish));
        }
        if touch == Touch::OwnLabel || is_somebodys && edits.last().is_some_and(|(edited, _)| *edited == key) {
            confirm_sources(cx, receiver, wish)?;
        }
    }
    // Removals first, to make room. The sort is stable, so what fits is always the same keys.
    edits.sort_by_key(|(_, wish)| wish.offer.is_some());
    let (enforced, reported) = edits.into_iter().partition::<Vec<_>, _>(|(_, wish)| {
        cx.config.enforces_in(PolicyName::Labels, wish.rule.name.as_str(), Some(receiver.subject.project))
    });
    let mut changes: Vec<_> =
        [enforced, reported].iter().filter_map(|edits| change(cx, receiver, edits, &mut refusals)).collect();
    for change in changes.iter_mut().filter(|it| it.rules.iter().all(|rule| yielding.contains(rule.as_str()))) {
        change.satisfies = Satisfies::Nothing;
    }
    refusals.record(recorder);
    Ok(changes)
}

/// A project is read through a cache, and another instance may have written its newer value already. So a value is
/// only judged by a read of the project or the cluster that began after the value itself was read.
fn confirm_sources(cx: &Context<'_>, receiver: &Receiver<'_>, wish: &Wish<'_>) -> Seen<()> {
    let resource = receiver.labelled.name.read();
    wish.consulted.reads(receiver.subject.project).try_for_each(|read| cx.view.confirm_after(read, &resource))
}

/// The write that makes those of the edits that fit.
fn change<'a>(
    cx: &Context<'_>,
    receiver: &Receiver<'_>,
    edits: &[(&'a str, &Wish<'a>)],
    refusals: &mut Refusals<'a>,
) -> Option<Change> {
    let resource = &receiver.labelled;
    let (mut after, mut rule_of_key, mut consulted) = (None, BTreeMap::new(), BTreeSet::new());
    for &(key, wish) in edits {
        let Some(labels) = edited(cx, after.as_ref().unwrap_or(resource.labels), key, wish) else {
            refusals.add(key, wish, too_many_labels());
            continue;
        };
        after = Some(labels);
        rule_of_key.insert(key.to_owned(), wish.rule.name.to_string());
        consulted.extend(wish.consulted.reads(receiver.subject.project));
    }
    let (on, fingerprint) = (resource.name.clone(), resource.fingerprint.to_owned());
    let action = Action::SetLabels { on, fingerprint, after: after?, before: resource.labels.clone() };
    let sources = receiver.sources(cx, &action).into_iter().chain(consulted);
    let change = Change::new(PolicyName::Labels, rule_of_key.values(), action).derived_from(sources);
    Some(Change { rule_of_key, ..change })
}

/// The labels with one wish granted, if they fit. A value without its mark would never follow its source, unless the
/// source overwrites anybody's value. So only such a value is written where the mark has no room.
fn edited(cx: &Context<'_>, labels: &Labels, key: &str, wish: &Wish<'_>) -> Option<Labels> {
    let with_origin = |origin| {
        let mut labels = labels.clone();
        set_label(&mut labels, cx.config.id.as_str(), key, wish.value(), origin);
        (labels.len() <= MAX_LABELS).then_some(labels)
    };
    let origin = wish.offer.as_ref().map(|offer| offer.origin(cx.config, key));
    with_origin(origin.as_ref()).or_else(|| with_origin(None).filter(|_| wish.precedence == Precedence::Overwrite))
}

fn too_many_labels() -> Objection {
    let message = format!("with Steward's mark, it would pass the {MAX_LABELS} labels that Google allows");
    Objection::new(FindingCode::TooManyLabels, Reason::Unsupported, message, "Remove labels that it does not need.")
}

fn stale(receiver: &Receiver<'_>) -> Objection {
    let remedy = format!(
        "Give a source the key again, remove it from the {}, or set `prune: true` on the rule.",
        receiver.subject.kind.as_str()
    );
    Objection::new(FindingCode::LabelStale, Reason::Manual, "Steward wrote it, and no source has it any more", remedy)
}

fn conflict(receiver: &Receiver<'_>) -> Objection {
    let source = if receiver.source_disk().is_some() { "disk" } else { "VM" };
    let message = format!("somebody gave it another value than its {source} has");
    let remedy = format!(
        "Remove the label from the {}, and Steward writes the {source}'s. Or set `on_conflict` on the rule to \
         `overwrite` or `keep`.",
        receiver.subject.kind.as_str()
    );
    Objection::new(FindingCode::LabelConflict, Reason::Conflict, message, remedy)
}
