//! The mark by which Steward knows the label values that it wrote, and where each came from.
//!
//! It is a stored format, which `docs/formats.md` specifies. Each deployment has mark labels of its own, so `id` is
//! always the policy file's.

use std::{collections::BTreeMap, fmt, str::FromStr};

use sha2::{Digest, Sha256};

use super::{Labels, serde_as_text};

const PREFIX: &str = "steward-mark-";
const ID_DIGITS: usize = 6;
const LABEL_DIGITS: usize = 6;
const ORIGIN_DIGITS: usize = 4;
/// Four entries and the hyphens between them are the 63 characters that a label's value may have.
const ENTRIES_PER_LABEL: usize = 4;

/// The kind of place that a value came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum OriginKind {
    Vm,
    /// The disk that a snapshot or an image was made of.
    Disk,
    Cluster,
    Project,
    /// A rule's `values`, filled in from a VM.
    VmTemplate,
    /// A rule's `values`, with nothing of a VM in it.
    Template,
}

impl OriginKind {
    const ALL: [Self; 6] = [Self::Vm, Self::Disk, Self::Cluster, Self::Project, Self::VmTemplate, Self::Template];

    fn letter(self) -> char {
        match self {
            Self::Vm => 'v',
            Self::Disk => 'd',
            Self::Cluster => 'c',
            Self::Project => 'p',
            Self::VmTemplate => 'n',
            Self::Template => 't',
        }
    }

    /// Whether such a value stands in for one that the resource's VM or disk lacks.
    pub fn is_fill(self) -> bool {
        !matches!(self, Self::Vm | Self::Disk)
    }
}

/// One source of values: a label of one resource, or one template.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ValueSource {
    pub kind: OriginKind,
    hash: String,
}

impl ValueSource {
    /// `resource` identifies the VM, disk, cluster or project. `field` is the key that is read there, or the template.
    pub fn new(kind: OriginKind, resource: &str, field: &str) -> Self {
        Self { kind, hash: hash(&[resource, " ", field], ORIGIN_DIGITS) }
    }
}

/// Where a value of Steward's came from.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct LabelOrigin {
    pub source: ValueSource,
    settings_hash: String,
}

serde_as_text!(LabelOrigin);

impl LabelOrigin {
    /// `settings` is all that the policy file says about where the key's values come from.
    pub fn new(source: ValueSource, settings: &str) -> Self {
        Self { source, settings_hash: hash(&[settings], ORIGIN_DIGITS) }
    }

    /// Whether a value from here may take the place of one from `earlier` without counting as an overwrite. A fill
    /// gives way freely only under the settings that it was written with, since otherwise it is the file that moved it.
    pub fn succeeds(&self, earlier: &Self) -> bool {
        let replaces_a_fill = earlier.source.kind.is_fill() && !self.source.kind.is_fill();
        self.source == earlier.source || replaces_a_fill && self.settings_hash == earlier.settings_hash
    }
}

impl fmt::Display for LabelOrigin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.source.kind.letter(), self.source.hash, self.settings_hash)
    }
}

impl FromStr for LabelOrigin {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_hash = |text: &str| text.bytes().all(|it| it.is_ascii_digit() || it.is_ascii_lowercase());
        let (kind, hashes) = (OriginKind::ALL.into_iter())
            .find_map(|kind| Some((kind, text.strip_prefix(kind.letter())?)))
            .filter(|(_, hashes)| hashes.len() == 2 * ORIGIN_DIGITS && is_hash(hashes))
            .ok_or("not the origin of a label")?;
        let (source, settings) = hashes.split_at(ORIGIN_DIGITS);
        Ok(Self { source: ValueSource { kind, hash: source.into() }, settings_hash: settings.into() })
    }
}

/// Whether this is the key of a mark label, of any deployment.
pub fn is_label_mark(key: &str) -> bool {
    key.starts_with(PREFIX)
}

/// Whether this is the key of one of this deployment's mark labels.
pub fn is_own_label_mark(id: &str, key: &str) -> bool {
    is_label_mark(key) && key.starts_with(&own_prefix(id))
}

/// The labels as people are shown them.
pub fn without_marks(labels: &Labels) -> Labels {
    labels.iter().filter(|(key, _)| !is_label_mark(key)).map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// Where the key's present value came from, if this deployment wrote it.
pub fn origin_of(labels: &Labels, id: &str, key: &str) -> Option<LabelOrigin> {
    let value = labels.get(key)?;
    let mut entries = entries(labels, id).peekable();
    entries.peek()?;
    let wanted = label_hash(key, value);
    entries.find(|(label, _)| *label == wanted).map(|(_, origin)| origin)
}

/// Sets or removes one value, and keeps the mark in step. With no origin, the value is somebody else's.
///
/// The mark is written in one normal form, so putting back each old value and origin gives the old labels. Only the
/// entries for values that somebody had edited or removed do not come back, and those meant nothing.
pub fn set_label(labels: &mut Labels, id: &str, key: &str, value: Option<&str>, origin: Option<&LabelOrigin>) {
    let mut old: BTreeMap<_, _> = entries(labels, id).map(|(label, origin)| (label.to_owned(), origin)).collect();
    labels.retain(|other, _| other != key && !is_own_label_mark(id, other));
    let mut new: BTreeMap<_, _> =
        labels.iter().filter_map(|(key, value)| old.remove_entry(&label_hash(key, value))).collect();
    if let Some(value) = value {
        labels.insert(key.into(), value.into());
        new.extend(origin.map(|origin| (label_hash(key, value), origin.clone())));
    }
    let entries: Vec<_> = new.iter().map(|(label, origin)| format!("{label}{origin}")).collect();
    for (number, entries) in (1..).zip(entries.chunks(ENTRIES_PER_LABEL)) {
        labels.insert(format!("{}{number}", own_prefix(id)), entries.join("-"));
    }
}

/// Each sound entry of the deployment's mark: the hash of a label, and its origin.
fn entries<'a>(labels: &'a Labels, id: &'a str) -> impl Iterator<Item = (&'a str, LabelOrigin)> {
    let marks = labels.iter().filter(move |(key, _)| is_own_label_mark(id, key));
    marks.flat_map(|(_, value)| value.split('-')).filter_map(|entry| {
        let (label, origin) = entry.split_at_checked(LABEL_DIGITS)?;
        Some((label, origin.parse().ok()?))
    })
}

fn own_prefix(id: &str) -> String {
    [PREFIX, &hash(&[id], ID_DIGITS), "-"].concat()
}

fn label_hash(key: &str, value: &str) -> String {
    hash(&[key, "=", value], LABEL_DIGITS)
}

/// One digit of base 36 for each of the first bytes of the SHA-256 of the parts, joined.
fn hash(parts: &[&str], digits: usize) -> String {
    const ALPHABET: &[u8; 36] = b"0123456789abcdefghijklmnopqrstuvwxyz";
    let digit = |byte: &u8| char::from(ALPHABET[usize::from(*byte) % ALPHABET.len()]);
    parts.iter().fold(Sha256::new(), Sha256::chain_update).finalize().iter().take(digits).map(digit).collect()
}

#[cfg(test)]
mod tests {
    use proptest::{collection, option, prelude::Strategy, prop_assert, prop_assert_eq, proptest};

    use super::{LabelOrigin, Labels, OriginKind, ValueSource, is_label_mark, origin_of, set_label};

    fn from_vm(vm: &str) -> LabelOrigin {
        LabelOrigin::new(ValueSource::new(OriginKind::Vm, vm, "team"), "settings")
    }

    fn marked(id: &str) -> Labels {
        let mut labels = Labels::new();
        set_label(&mut labels, id, "team", Some("shop"), Some(&from_vm("4711")));
        labels
    }

    #[test]
    fn the_stored_form_is_fixed() {
        assert_eq!(marked("main")["steward-mark-d2sdbv-1"], "lv5hldvzu56p8zd");
    }

    #[test]
    fn an_edited_value_is_somebody_elses() {
        let mut labels = marked("main");
        assert_eq!(origin_of(&labels, "main", "team"), Some(from_vm("4711")));
        labels.insert("team".into(), "search".into());
        assert_eq!(origin_of(&labels, "main", "team"), None);
    }

    #[test]
    fn another_deployments_mark_is_neither_read_nor_changed() {
        let mut labels = marked("other");
        assert_eq!(origin_of(&labels, "main", "team"), None);
        set_label(&mut labels, "main", "env", Some("prod"), Some(&from_vm("1")));
        set_label(&mut labels, "main", "env", None, None);
        assert_eq!(labels, marked("other"));
    }

    #[test]
    fn a_damaged_mark_claims_nothing_and_goes_with_the_next_write() {
        for damaged in ["", "--", "ééééééééééééééé", "aaaaaavéééé", "lv5hldvzu56p8zd0"] {
            let mut labels = marked("main");
            labels.insert("steward-mark-d2sdbv-1".into(), damaged.into());
            assert_eq!(origin_of(&labels, "main", "team"), None);
            set_label(&mut labels, "main", "team", None, None);
            assert_eq!(labels, Labels::new());
        }
    }

    type Edit = (String, Option<String>, Option<LabelOrigin>);

    fn edits() -> impl Strategy<Value = Vec<Edit>> {
        let origin = option::of("[0-9]".prop_map(|vm| from_vm(&vm)));
        collection::vec(("[a-l]", option::of("[x-z]"), origin), 0..30)
    }

    fn apply(labels: &mut Labels, edits: &[Edit]) {
        edits.iter().for_each(|(key, value, origin)| set_label(labels, "main", key, value.as_deref(), origin.as_ref()));
    }

    proptest! {
        #[test]
        fn putting_back_each_value_and_origin_gives_the_old_labels(first in edits(), second in edits()) {
            let mut old = Labels::new();
            apply(&mut old, &first);
            let mut labels = old.clone();
            apply(&mut labels, &second);
            prop_assert!(labels.values().all(|value| value.len() <= 63));
            let has_own_value = labels.keys().any(|key| origin_of(&labels, "main", key).is_some());
            prop_assert_eq!(labels.keys().any(|key| is_label_mark(key)), has_own_value);
            let back = |(key, ..): &Edit| (key.clone(), old.get(key).cloned(), origin_of(&old, "main", key));
            apply(&mut labels, &second.iter().map(back).collect::<Vec<_>>());
            prop_assert_eq!(labels, old);
        }
    }
}
