//! What is worked out from the whole file once, at load, so that planning need not do it for each resource.

use std::{collections::BTreeMap, sync::LazyLock};

use super::{Config, Kind, LabelSource, Mode, Problem, Rollout, Selector, selector::Pattern};
use crate::model::{DependentKind, FieldsRead, PolicyName};

/// The sizes of a file's patterns together. It allows some 20,000 ordinary ones.
const MAX_TOTAL_PATTERN_SIZE: usize = 2_000_000;

#[derive(Debug, Default)]
pub(super) struct Index {
    pub fields_read: BTreeMap<Kind, FieldsRead>,
    pub reads_project: bool,
    /// The rules that write if the file does, and where.
    pub writing_rules: BTreeMap<PolicyName, BTreeMap<String, Rollout>>,
}

impl Index {
    pub fn of(config: &Config) -> Self {
        let mut index = Self::default();
        for (selector, kinds) in selectors(config) {
            index.reads_project |= selector.uses("project_labels") || selector.uses("folders");
            for kind in kinds {
                index.fields_read.entry(*kind).or_default().extend(selector.fields_read());
            }
        }
        index.reads_project |= config.labels.iter().any(|rule| rule.from.contains(&LabelSource::Project));
        for policy in PolicyName::writers() {
            let writing = config.rules(policy).iter().filter(|rule| rule.mode != Some(Mode::Report));
            let shares = writing.map(|rule| (rule.name.to_string(), rule.rollout.unwrap_or(Rollout::EVERYWHERE)));
            index.writing_rules.insert(policy, shares.collect());
        }
        index
    }
}

pub(super) fn compile_patterns(config: &Config) -> Result<(), Problem> {
    let on_findings = || config.notify.iter().filter_map(|rule| Some(rule.when.as_ref()?.selector()));
    let patterns = || selectors(config).map(|(selector, _)| selector).chain(on_findings()).flat_map(Selector::patterns);
    if patterns().map(Pattern::size).sum::<usize>() > MAX_TOTAL_PATTERN_SIZE {
        return Err(Problem::in_file("the file's patterns are too large together; lower their repetition counts"));
    }
    patterns().for_each(Pattern::compile);
    Ok(())
}

/// Each selector, and the kinds of resource that it may be evaluated on. A kind too many only keeps a field too many.
fn selectors(config: &Config) -> impl Iterator<Item = (&Selector, &[Kind])> {
    const VMS: &[Kind] = &[Kind::Instance, Kind::Disk];
    static ALL: LazyLock<Vec<Kind>> = LazyLock::new(|| Kind::all().collect());
    static LABELLED: LazyLock<Vec<Kind>> =
        LazyLock::new(|| VMS.iter().copied().chain(DependentKind::all().map(Kind::Dependent)).collect());
    const DISKS: &[Kind] = &[Kind::Disk, Kind::SNAPSHOT];
    const ENCRYPTED: &[Kind] = &[Kind::Disk, Kind::SNAPSHOT, Kind::NodePool, Kind::Cluster];
    let labels =
        config.labels.iter().map(|rule| (rule.when.as_ref(), if rule.has_fallback() { &LABELLED[..] } else { VMS }));
    let dns = config.dns.iter().map(|rule| (rule.when.as_ref(), VMS));
    let snapshots = config.snapshots.iter().map(|rule| (rule.when.as_ref(), DISKS));
    let cmek = config.cmek.iter().map(|rule| (rule.when.as_ref(), ENCRYPTED));
    let checks = config.checks.iter().flat_map(|check| {
        let variants = check.variants.iter().map(|variant| Some(&variant.when));
        let all = [check.when.as_ref(), Some(&check.assert)].into_iter().chain(variants);
        all.map(|selector| (selector, std::slice::from_ref(&check.kind)))
    });
    let exemptions = config.exemptions.iter().map(|exemption| (Some(&exemption.when), &ALL[..]));
    let all = labels
        .chain(dns)
        .chain(snapshots)
        .chain(cmek)
        .chain(checks)
        .chain(exemptions)
        .chain(config.safe_to_write.iter().map(|selector| (Some(selector), VMS)));
    all.filter_map(|(selector, kinds)| Some((selector?, kinds)))
}
