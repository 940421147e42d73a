//! Tries each rule on one resource, with the subjects and the tests that its policy uses.

use std::borrow::Cow;

use super::{Evaluation, RuleReasoning};
use crate::{
    config::{At, LabelRule, Name, Selector},
    model::{DependentKind, KeyName, Plan, PolicyName, ResourceName, Seen, Target, if_exists},
    policy::{
        Context,
        disks::DiskInUse,
        is_followed,
        labels::{Receiver, Route},
        recorder::Recorder,
        select::{Match, Subject},
    },
};

/// The rules that are about this kind of resource, in the file's order.
pub fn about(cx: &Context<'_>, resource: &Target) -> Seen<Vec<RuleReasoning>> {
    let (config, view) = (cx.config, cx.view);
    let cmek = |on: On<'_>| -> Vec<_> {
        config.cmek.iter().map(|it| tried(cx, PolicyName::Cmek, &it.name, &it.when, on)).collect()
    };
    let (mut rules, subject): (Vec<_>, _) = match resource {
        Target::Instance(name) => {
            // A VM that is gone may still have records to remove.
            let Some(vm) = if_exists(view.instance(name))? else {
                return Ok(config.dns.iter().map(|rule| untried(PolicyName::Dns, &rule.name)).collect());
            };
            let subject = Subject::vm(vm);
            let on = On::Subject(&subject);
            (config.dns.iter().map(|it| tried(cx, PolicyName::Dns, &it.name, &it.when, on)).collect(), subject)
        }
        Target::Disk(name) => {
            let disk = DiskInUse::read(cx, view.disk(name)?)?;
            let on = On::Disk(&disk);
            let mut rules = labels(cx, &Receiver::disk(disk.clone()));
            rules.extend(config.snapshots.iter().map(|it| tried(cx, PolicyName::Snapshots, &it.name, &it.when, on)));
            rules.extend(cmek(on));
            (rules, disk.subject())
        }
        Target::Dependent(_) if !is_followed(config, resource) => return Ok(Vec::new()),
        Target::Dependent(name) if name.kind != DependentKind::Snapshot => {
            return Ok(labels(cx, &Receiver::dependent(cx, name)?));
        }
        Target::Dependent(name) => {
            let snapshot = view.dependent(name)?;
            let disk = cx.source_disk(snapshot)?.map(|disk| DiskInUse::read(cx, disk)).transpose()?;
            let subject = Subject::dependent(snapshot);
            let mut rules = labels(cx, &Receiver::dependent(cx, name)?);
            rules.extend(cmek(disk.as_ref().map_or(On::Subject(&subject), On::Disk)));
            (rules, subject)
        }
        Target::Cluster(name) => {
            let subject = Subject::cluster(view.cluster(name)?);
            (cmek(On::Subject(&subject)), subject)
        }
        Target::Pool(name) => {
            let pool = cx.pool(name)?;
            (cmek(On::Subject(&Subject { boot: true, ..Subject::pool(pool) })), Subject::pool(pool))
        }
        Target::Key(name) if config.key_rule(name).is_none() => return Ok(key_rules(cx, name)),
        Target::Key(name) => match view.key(name) {
            Ok(key) => (key_rules(cx, name), Subject::key(key)),
            Err(_) => return Ok(key_rules(cx, name)),
        },
        Target::Manager(name) => (Vec::new(), Subject::manager(view.manager(name)?)),
        Target::Group(_) | Target::Project(_) | Target::Folder(_) => return Ok(Vec::new()),
    };
    for check in config.checks.iter().filter(|check| check.kind == subject.kind) {
        let mut rule = tried(cx, PolicyName::Checks, &check.name, &check.when, On::Subject(&subject));
        if rule.selected == Some(true) {
            _ = evaluate(cx, "assert", Some(&check.assert), &subject, &mut rule.selectors);
        }
        rules.push(rule);
    }
    Ok(rules)
}

/// What a selector is tried on.
#[derive(Clone, Copy)]
enum On<'a> {
    Subject(&'a Subject<'a>),
    Disk(&'a DiskInUse<'a>),
}

fn untried(policy: PolicyName, name: &At<Name>) -> RuleReasoning {
    RuleReasoning {
        policy,
        rule: name.to_string(),
        selected: None,
        left_out: None,
        selectors: Vec::new(),
        precedence: Vec::new(),
        is_outranked: false,
        mode: None,
    }
}

fn left_out(policy: PolicyName, name: &At<Name>, why: &'static str) -> RuleReasoning {
    RuleReasoning { selected: Some(false), left_out: Some(why), ..untried(policy, name) }
}

fn tried(cx: &Context<'_>, policy: PolicyName, name: &At<Name>, when: &Option<Selector>, on: On<'_>) -> RuleReasoning {
    let mut selectors = Vec::new();
    let mut test = |subject: &Subject<'_>| evaluate(cx, "when", when.as_ref(), subject, &mut selectors);
    let result = match on {
        On::Subject(subject) => test(subject),
        On::Disk(disk) => disk.test_with(test),
    };
    RuleReasoning { selected: result.ok().as_ref().and_then(as_bool), selectors, ..untried(policy, name) }
}

fn as_bool(result: &Match) -> Option<bool> {
    match result {
        Match::Yes => Some(true),
        Match::No => Some(false),
        Match::Failed(_) => None,
    }
}

/// Tests as a policy does, and adds what was seen to `evaluations`.
fn evaluate(
    cx: &Context<'_>,
    field: &'static str,
    selector: Option<&Selector>,
    subject: &Subject<'_>,
    evaluations: &mut Vec<Evaluation>,
) -> Seen<Match> {
    let result = cx.test(selector, subject)?;
    let Some(selector) = selector else { return Ok(result) };
    let mut on = format!("the {} {}", subject.kind.as_str(), subject.name);
    if let (Cow::Owned(_), Some(vm)) = (&subject.labels, subject.vm) {
        let is_on_top = vm.labels.iter().all(|(key, value)| subject.labels.get(key) == Some(value));
        on += &format!(", with the labels of {} {} its own", vm.name.name(), if is_on_top { "over" } else { "under" });
    }
    evaluations.push(Evaluation {
        field,
        expression: selector.source().into(),
        on,
        values: cx.with_facts(selector, subject, |facts| selector.values_seen(facts))?,
        result: as_bool(&result),
        error: if let Match::Failed(error) = &result { Some(error.clone()) } else { None },
    });
    Ok(result)
}

fn labels(cx: &Context<'_>, receiver: &Receiver<'_>) -> Vec<RuleReasoning> {
    let routes = receiver.routes(cx);
    cx.config.labels.iter().map(|rule| label_rule(cx, rule, receiver, &routes)).collect()
}

fn label_rule(cx: &Context<'_>, rule: &LabelRule, receiver: &Receiver<'_>, routes: &[Route<'_>]) -> RuleReasoning {
    let mut whole = untried(PolicyName::Labels, &rule.name);
    (whole.selected, whole.left_out) = (Some(false), routes[0].left_out_by(rule));
    let mut wins_a_key = false;
    for route in routes.iter().filter(|route| route.left_out_by(rule).is_none()) {
        let part = tried(cx, PolicyName::Labels, &rule.name, &rule.when, On::Subject(&route.subject));
        whole.left_out = None;
        whole.selectors.extend(part.selectors);
        if whole.selected != Some(true) && part.selected != Some(false) {
            whole.selected = part.selected;
        }
        let competing =
            route.rules(cx, &mut Recorder::new(&mut Plan::default(), PolicyName::Labels, ResourceName::NONE));
        let (Some(true), Ok(competing)) = (part.selected, competing) else { continue };
        for key in receiver.keys_offered_to(cx, rule, route) {
            match competing.first_for(&key) {
                Some(first) if *first.name != *rule.name => {
                    whole.precedence.push(format!("the earlier rule {} takes the key {key}", first.name));
                }
                Some(_) | None => wins_a_key = true,
            }
        }
    }
    whole.precedence.sort();
    whole.precedence.dedup();
    RuleReasoning { is_outranked: !wins_a_key && !whole.precedence.is_empty(), ..whole }
}

fn key_rules(cx: &Context<'_>, key: &KeyName) -> Vec<RuleReasoning> {
    let first = cx.config.key_rule(key);
    let mut rules = Vec::new();
    for rule in &cx.config.cmek {
        let mut reasoning = left_out(PolicyName::Cmek, &rule.name, "the rule names another key");
        if rule.key.matches(key) {
            (reasoning.selected, reasoning.left_out) = (Some(true), None);
            let earlier = first.filter(|first| *first.name != *rule.name);
            reasoning.precedence.extend(earlier.map(|it| format!("the earlier rule {} names the same key", it.name)));
            reasoning.is_outranked = earlier.is_some();
        }
        rules.push(reasoning);
    }
    rules
}
