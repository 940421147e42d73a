//! What the rules want of each key of a resource.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    receiver::{Contenders, Receiver, Route, Tie},
    sources::{Offer, Source},
    template,
};
use crate::{
    config::{Kind, LabelRule, LabelSource, OnConflict},
    model::{Cluster, Labels, OriginKind, ProjectId, Read, Seen, if_exists},
    policy::{Context, owners::cluster_named_in},
};

/// What a rule wants of one key.
#[derive(Clone)]
pub struct Wish<'a> {
    pub rule: &'a LabelRule,
    /// Absent if the resource has a value that it should not have, since no source has one.
    pub offer: Option<Offer<'a>>,
    pub precedence: Precedence,
    pub consulted: Consulted,
}

pub type Wishes<'a> = BTreeMap<&'a str, Wish<'a>>;

/// What a wish does about a value of somebody else's, from the weakest to the strongest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precedence {
    /// Any value will do.
    Fill,
    Keep,
    /// The value stays, and is a finding.
    Report,
    Overwrite,
}

/// Whether a wish rests on what the cluster or the project has, or lacks.
#[derive(Clone, Copy, Default)]
pub struct Consulted {
    cluster: bool,
    project: bool,
}

impl Wish<'_> {
    pub fn value(&self) -> Option<&str> {
        self.offer.as_ref().map(|offer| &*offer.value)
    }
}

impl Consulted {
    fn add(&mut self, other: Self) {
        self.cluster |= other.cluster;
        self.project |= other.project;
    }

    pub fn reads(self, project: &ProjectId) -> impl Iterator<Item = Read> + use<> {
        let cluster = self.cluster.then(|| Read::Clusters(project.clone()));
        cluster.into_iter().chain(self.project.then(|| Read::Project(project.clone())))
    }
}

/// `of_disk` are the labels of the disk that the receiver is a copy of.
pub fn of<'a>(
    cx: &Context<'a>,
    receiver: &Receiver<'a>,
    route: &Route<'a>,
    rules: &Contenders<'a>,
    of_disk: Option<&'a Labels>,
) -> Seen<Wishes<'a>> {
    let mut wishes = Wishes::new();
    for rule in rules.applying() {
        let decides = |key: &str| rules.first_for(key).is_some_and(|first| std::ptr::eq(first, rule));
        let mut consulted = Consulted::default();
        for source in sources(cx, receiver, route, rule, of_disk)? {
            consulted.cluster |= matches!(source, Source::Cluster(_));
            consulted.project |= matches!(source, Source::Project(_));
            let precedence = precedence(receiver, route, rule, source);
            for (key, offer) in source.offers(rule).filter(|(key, _)| decides(key)) {
                wishes.entry(key).or_insert(Wish { rule, offer: Some(offer), precedence, consulted });
            }
        }
        for (key, template) in &rule.values {
            if decides(key)
                && !wishes.contains_key(key.as_str())
                && let Some(offer) = template::render(cx, template, receiver, route)?
            {
                wishes.insert(key, Wish { rule, offer: Some(offer), precedence: Precedence::Fill, consulted });
            }
        }
        for (key, value) in receiver.labelled.labels.iter().filter(|(key, _)| decides(key)) {
            let (key, wish) = (key.as_str(), wishes.get(key.as_str()));
            if wish.is_some_and(|wish| wish.value() == Some(value) || wish.precedence != Precedence::Fill) {
                continue;
            }
            let (is_offered, origin) = (wish.is_some(), receiver.origin_of(cx, key));
            if let Some(origin) = &origin
                && outlives_its_source(cx, receiver, route, rule, origin.source.kind)?
            {
                wishes.remove(key);
            } else if !is_offered && (origin.is_some() || prunes_anybodys(receiver, route, rule, key)) {
                wishes.insert(key, Wish { rule, offer: None, precedence: Precedence::Overwrite, consulted });
            }
        }
    }
    Ok(wishes)
}

fn precedence(receiver: &Receiver<'_>, route: &Route<'_>, rule: &LabelRule, source: Source<'_>) -> Precedence {
    let is_fill = match source {
        Source::Disk(..) => false,
        Source::Vm(_) => receiver.source_disk().is_some() || route.tie == Tie::ReadOnly,
        Source::Cluster(_) | Source::Project(_) | Source::Template(_) => true,
    };
    match rule.on_conflict {
        _ if is_fill => Precedence::Fill,
        Some(OnConflict::Keep) => Precedence::Keep,
        Some(OnConflict::Overwrite) => Precedence::Overwrite,
        None if route.tie == Tie::PartOfVm => Precedence::Overwrite,
        None => Precedence::Report,
    }
}

/// Whether a value of Steward's stays as it is, because the resource has lost what it came from and has no other. So
/// a detached disk is billed to its last VM's team, and not to the project's.
fn outlives_its_source(
    cx: &Context<'_>,
    receiver: &Receiver<'_>,
    route: &Route<'_>,
    rule: &LabelRule,
    kind: OriginKind,
) -> Seen<bool> {
    Ok(route.vm.is_none()
        && match kind {
            OriginKind::Vm | OriginKind::VmTemplate => true,
            OriginKind::Disk => receiver.source_disk().is_none(),
            OriginKind::Cluster => {
                rule.from.contains(&LabelSource::Cluster) && cluster_of(cx, receiver, route)?.is_none()
            }
            OriginKind::Project | OriginKind::Template => false,
        })
}

fn prunes_anybodys(receiver: &Receiver<'_>, route: &Route<'_>, rule: &LabelRule, key: &str) -> bool {
    rule.prune && route.boot && receiver.subject.kind == Kind::Disk && rule.keys.iter().any(|it| it.is_exactly(key))
}

impl<'a> Receiver<'a> {
    /// The keys for which a rule has a value, as far as its sources can be read.
    pub fn keys_offered_to(&self, cx: &Context<'a>, rule: &'a LabelRule, route: &Route<'a>) -> BTreeSet<String> {
        let sources = sources(cx, self, route, rule, self.source_disk().map(|disk| &disk.labels)).unwrap_or_default();
        let copied = sources.into_iter().flat_map(|source| source.offers(rule)).map(|(key, _)| key);
        let given = rule.values.iter().filter(|(_, it)| matches!(template::render(cx, it, self, route), Ok(Some(_))));
        copied.chain(given.map(|(key, _)| key.as_str())).map(String::from).collect()
    }
}

/// The resources whose labels a rule reads for the receiver, in order.
fn sources<'a>(
    cx: &Context<'a>,
    receiver: &Receiver<'a>,
    route: &Route<'a>,
    rule: &LabelRule,
    of_disk: Option<&'a Labels>,
) -> Seen<Vec<Source<'a>>> {
    let mut sources = Vec::from_iter(receiver.source_disk().zip(of_disk).map(|(disk, it)| Source::Disk(disk, it)));
    // A copy looks past its disk only to fill. The VM then counts too, or a disk that Steward may not label would leave
    // its snapshots with the project's value.
    if of_disk.is_some() && !rule.has_fallback() && rule.values.is_empty() {
        return Ok(sources);
    }
    for &source in rule.from.iter() {
        sources.extend(match source {
            LabelSource::Vm => route.vm.map(Source::Vm),
            LabelSource::Cluster => cluster_of(cx, receiver, route)?.map(Source::Cluster),
            LabelSource::Project => Some(Source::Project(cx.view.project(receiver.subject.project)?)),
        });
    }
    Ok(sources)
}

/// The GKE cluster that the resource, its disk or its node belongs to.
pub fn cluster_of<'a>(cx: &Context<'a>, receiver: &Receiver<'_>, route: &Route<'_>) -> Seen<Option<&'a Cluster>> {
    let (project, disk) = (receiver.subject.project, receiver.disk_in_use());
    let nodes = disk.into_iter().flat_map(|disk| &disk.users).map(|(vm, _)| *vm).chain(route.vm);
    let own = [receiver.labelled.labels].into_iter().chain(disk.map(|in_use| &in_use.disk.labels));
    let Some(name) = own.chain(nodes.map(|vm| &vm.labels)).find_map(|labels| cluster_named_in(project, labels)) else {
        return Ok(None);
    };
    let clusters = cx.view.clusters(project)?;
    match clusters.find(&name) {
        Some(cluster) => Ok(Some(cluster)),
        None if clusters.unreachable.is_empty() && clusters.not_understood.is_empty() => Ok(None),
        // The project's value would take the place of the cluster's.
        None => if_exists(cx.view.cluster(&name)),
    }
}

/// What all of a resource's VMs want of it.
pub struct Agreement<'a> {
    pub wishes: Wishes<'a>,
    /// The keys on which they differ, which are left as they are.
    pub disputed: Vec<&'a str>,
}

impl<'a> Agreement<'a> {
    pub fn among(each_route: &[Wishes<'a>]) -> Self {
        let mut wishes: Wishes<'_> = each_route.iter().flatten().map(|(&key, wish)| (key, wish.clone())).collect();
        let mut disputed = Vec::new();
        wishes.retain(|key, wish| {
            let all = each_route.iter().map(|wishes| wishes.get(key));
            for other in all.clone().flatten() {
                wish.precedence = wish.precedence.min(other.precedence);
                wish.consulted.add(other.consulted);
            }
            let agreed = all.clone().all(|other| other.is_some_and(|other| other.value() == wish.value()));
            if !agreed && all.flatten().any(|other| other.offer.is_some()) {
                disputed.push(*key);
            }
            agreed
        });
        Self { wishes, disputed }
    }
}
