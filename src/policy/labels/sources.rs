//! Where a value comes from, and how the mark records that.

use std::borrow::Cow;

use crate::{
    config::{Config, LabelRule, WhichDisks},
    model::{Cluster, Disk, Instance, LabelOrigin, Labels, OriginKind, Project, ValueSource, origin_of},
};

#[derive(Clone, Copy)]
pub enum Source<'a> {
    Vm(&'a Instance),
    /// A copy's disk, with the labels that it is about to have.
    Disk(&'a Disk, &'a Labels),
    Cluster(&'a Cluster),
    Project(&'a Project),
    /// The rule's `values`, with the VM that the template was filled in from.
    Template(Option<&'a Instance>),
}

/// A value that a source has for a key.
#[derive(Clone)]
pub struct Offer<'a> {
    pub value: Cow<'a, str>,
    pub source: Source<'a>,
    /// The key as the source spells it, or the template.
    pub field: &'a str,
}

impl<'a> Source<'a> {
    /// What its labels give under a rule. Of two values for a key, the first counts.
    pub fn offers(self, rule: &'a LabelRule) -> impl Iterator<Item = (&'a str, Offer<'a>)> {
        let labels = match self {
            Self::Vm(vm) => Some(&vm.labels),
            Self::Disk(_, labels) => Some(labels),
            Self::Cluster(cluster) => Some(&cluster.labels),
            Self::Project(project) => Some(&project.labels),
            Self::Template(_) => None,
        };
        let found = labels.into_iter().flat_map(|labels| rule.values_in(labels));
        found.map(move |it| (it.key, Offer { value: it.value.into(), source: self, field: it.spelling }))
    }

    fn identify(self, field: &str) -> ValueSource {
        match self {
            Self::Vm(vm) => ValueSource::new(OriginKind::Vm, &vm.id, field),
            Self::Disk(disk, _) => ValueSource::new(OriginKind::Disk, &disk.id, field),
            Self::Cluster(cluster) => ValueSource::new(OriginKind::Cluster, &cluster.name.to_string(), field),
            Self::Project(project) => ValueSource::new(OriginKind::Project, project.id.as_str(), field),
            Self::Template(Some(vm)) => ValueSource::new(OriginKind::VmTemplate, &vm.id, field),
            Self::Template(None) => ValueSource::new(OriginKind::Template, "", field),
        }
    }
}

impl Offer<'_> {
    pub fn origin(&self, config: &Config, key: &str) -> LabelOrigin {
        // A disk only passes a fill on, so its copy goes on following the project when the disk is gone.
        let passed_on = match self.source {
            Source::Disk(_, labels) if self.field == key => origin_of(labels, config.id.as_str(), key),
            Source::Disk(..) | Source::Vm(_) | Source::Cluster(_) | Source::Project(_) | Source::Template(_) => None,
        };
        let fill = passed_on.map(|origin| origin.source).filter(|source| source.kind.is_fill());
        LabelOrigin::new(fill.unwrap_or_else(|| self.source.identify(self.field)), &settings_for(config, key))
    }
}

/// All that the file says about which source gives a key its value.
fn settings_for(config: &Config, key: &str) -> String {
    let describe = |rule: &LabelRule| {
        let when = rule.when.as_ref().map_or("", |when| when.source());
        let disks = if rule.disks == WhichDisks::All { "all" } else { "boot" };
        let from: Vec<_> = rule.from.iter().map(|source| source.as_str()).collect();
        let spellings: Vec<_> = rule.spellings_of(key).collect();
        let template = rule.values.get(key).map_or("", |template| template.as_str());
        format!("{when}\n{disks}\n{}\n{}\n{template}\n", from.join(","), spellings.join(","))
    };
    config.labels.iter().filter(|rule| rule.selects(key)).map(describe).collect()
}

/// Whether a disk has values for the file's keys, and took none of them from these VMs.
pub fn has_labels_of_its_own(config: &Config, disk: &Disk, vms: &[&Instance]) -> bool {
    let rules_for = |key| config.labels.iter().filter(move |rule| rule.selects(key));
    let is_from_a_vm = |key| {
        let Some(origin) = origin_of(&disk.labels, config.id.as_str(), key) else { return false };
        let is_its_source = |source: Source<'_>, field: &str| source.identify(field) == origin.source;
        vms.iter().any(|vm| {
            rules_for(key).any(|rule| {
                rule.spellings_of(key).any(|spelling| is_its_source(Source::Vm(vm), spelling))
                    || rule.values.get(key).is_some_and(|it| is_its_source(Source::Template(Some(vm)), it.as_str()))
            })
        })
    };
    let with_values = disk.labels.iter().filter(|(_, value)| !value.is_empty()).map(|(key, _)| key.as_str());
    let keys: Vec<_> = with_values.filter(|key| rules_for(key).next().is_some()).collect();
    !keys.is_empty() && !keys.into_iter().any(is_from_a_vm)
}
