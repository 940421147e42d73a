//! One JSON value of a log, checked against everything that is true of each write that Steward makes.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::model::{
    ActionKind, Collection, ComputeRef, DiskRef, Labels, PolicyName, ScheduleRef, ScheduleSpec, Target, UNDO_PREFIX,
    WritableRef, is_reserved_label, is_rfc1035,
};

/// Cloud Logging takes no entry above 256 KiB, and gcloud's indentation adds to that.
pub const MAX_ENTRY_BYTES: usize = 1 << 20;
const MAX_LABELS: usize = 64;
const MAX_LABEL_CHARS: usize = 63;
/// How much of a parser's complaint is kept, since it can quote the input.
const MAX_QUOTED_CHARS: usize = 300;

pub enum Entry {
    Applied(Box<Applied>),
    /// Any other line of a log, or a change that was not made.
    Other,
}

pub struct Applied {
    pub resource: String,
    pub policy: PolicyName,
    pub rules: BTreeSet<String>,
    /// The output of `apply` has none.
    pub time: Option<Timestamp>,
    /// gcloud prints the latest entry first.
    pub is_newest_first: bool,
    /// The write got no answer, so another agent may have made it, and logged it too.
    pub was_read_back: bool,
    pub write: Write,
}

pub enum Write {
    Labels {
        on: WritableRef,
        before: Labels,
        after: Labels,
    },
    Attachment {
        disk: DiskRef,
        schedule: ScheduleRef,
        attached: bool,
    },
    Patch {
        schedule: ScheduleRef,
        before: ScheduleSpec,
        after: ScheduleSpec,
    },
    /// It is not reversed, for this reason.
    Lasting(&'static str),
}

/// The error says what is wrong with an entry that should have been a change.
pub fn parse(json: &str) -> Result<Entry, String> {
    if json.len() > MAX_ENTRY_BYTES {
        let why = format!("the entry is larger than the limit of {} MiB", MAX_ENTRY_BYTES >> 20);
        return if json.contains("applied") { Err(why) } else { Ok(Entry::Other) };
    }
    let entry: Value = serde_json::from_str(json).map_err(|error| format!("its JSON cannot be read: {error}"))?;
    if entry["textPayload"].as_str().is_some_and(|text| text.contains("change applied")) {
        return Err("it tells of an applied change, but as text and not as JSON".into());
    }
    let is_from_gcloud = entry.get("jsonPayload").is_some();
    let fields = Fields(entry.get("jsonPayload").unwrap_or(&entry));
    let is_unconfirmed = match fields.0["message"].as_str() {
        Some("change applied") => false,
        Some("change unconfirmed") => true,
        None if fields.0["status"] == "applied" => false,
        Some(_) | None => return Ok(Entry::Other),
    };
    let time = fields.0.get("time").or(entry.get("timestamp"));
    let (policy, action) = (fields.get("policy")?, fields.get("action")?);
    if policy != policy_of(action) {
        return Err(format!("the {} policy never makes a {action}", PolicyName::as_str(policy)));
    }
    let write = fields.write(action)?;
    Ok(Entry::Applied(Box::new(Applied {
        resource: fields.get("resource")?,
        policy,
        rules: fields.rules()?,
        time: time.map(|time| typed("time", time)).transpose()?,
        is_newest_first: is_from_gcloud,
        was_read_back: fields.0["why"].is_string(),
        write: if is_unconfirmed { Write::Lasting("a write was never confirmed, so check it by hand") } else { write },
    })))
}

fn policy_of(action: ActionKind) -> PolicyName {
    match action {
        ActionKind::SetLabels => PolicyName::Labels,
        ActionKind::CreateSchedule
        | ActionKind::PatchSchedule
        | ActionKind::AttachSchedule
        | ActionKind::DetachSchedule => PolicyName::Snapshots,
        ActionKind::ChangeRecords => PolicyName::Dns,
        ActionKind::SetRotation
        | ActionKind::Grant
        | ActionKind::Rewrap
        | ActionKind::MigrateKey
        | ActionKind::CreateVersion
        | ActionKind::PromoteVersion => PolicyName::Cmek,
    }
}

fn typed<T: DeserializeOwned>(name: &str, value: &Value) -> Result<T, String> {
    T::deserialize(value).map_err(|error| format!("`{name}` is wrong: {:.MAX_QUOTED_CHARS$}", error.to_string()))
}

/// The fields that a log line and a change in the output of `apply` have in common.
#[derive(Clone, Copy)]
struct Fields<'a>(&'a Value);

impl Fields<'_> {
    /// A field that is missing is never taken for empty: a missing `before` would have every label removed.
    fn get<T: DeserializeOwned>(self, name: &str) -> Result<T, String> {
        typed(name, self.0.get(name).ok_or_else(|| format!("it has no `{name}`"))?)
    }

    fn rules(self) -> Result<BTreeSet<String>, String> {
        let rules: BTreeSet<_> = self.get::<String>("rule")?.split(',').map(String::from).collect();
        let is_name = |rule: &String| is_rfc1035(rule.strip_prefix(UNDO_PREFIX).unwrap_or(rule));
        if rules.iter().all(is_name) { Ok(rules) } else { Err("`rule` is not the name of a rule".into()) }
    }

    fn write(self, action: ActionKind) -> Result<Write, String> {
        match action {
            ActionKind::SetLabels => self.label_write(),
            ActionKind::AttachSchedule => self.attachment(true),
            ActionKind::DetachSchedule => self.attachment(false),
            ActionKind::PatchSchedule => self.patch(),
            ActionKind::CreateSchedule => {
                self.get::<ScheduleRef>("resource")?;
                Ok(Write::Lasting("Steward deletes no schedule, and one that no disk has takes no snapshots"))
            }
            ActionKind::ChangeRecords => {
                self.get::<Target>("resource")?;
                Ok(Write::Lasting("records are not undone: a sweep with the corrected file restores them"))
            }
            ActionKind::SetRotation
            | ActionKind::Grant
            | ActionKind::Rewrap
            | ActionKind::MigrateKey
            | ActionKind::CreateVersion
            | ActionKind::PromoteVersion => {
                self.get::<Target>("resource")?;
                Ok(Write::Lasting("changes to keys, their grants and what they wrap are not undone"))
            }
        }
    }

    fn label_write(self) -> Result<Write, String> {
        let on = match self.get("resource")? {
            Target::Disk(disk) => WritableRef::Disk(by_name(disk)?),
            Target::Dependent(name) => WritableRef::Dependent(by_name(name)?),
            other @ (Target::Instance(_)
            | Target::Manager(_)
            | Target::Group(_)
            | Target::Cluster(_)
            | Target::Pool(_)
            | Target::Key(_)
            | Target::Project(_)
            | Target::Folder(_)) => return Err(format!("Steward never labels {other}")),
        };
        let (before, after): (Labels, Labels) = (self.get("before")?, self.get("after")?);
        check_labels("before", &before)?;
        check_labels("after", &after)?;
        let mut changed = before.keys().chain(after.keys()).filter(|&key| before.get(key) != after.get(key));
        if let Some(key) = changed.find(|key| is_reserved_label(key)) {
            return Err(format!("Steward never changes the reserved label {key}"));
        }
        Ok(Write::Labels { on, before, after })
    }

    fn attachment(self, attached: bool) -> Result<Write, String> {
        #[derive(Deserialize)]
        struct Side {
            schedule: ScheduleRef,
        }
        let (with, without) = if attached { ("after", "before") } else { ("before", "after") };
        let disk: DiskRef = by_name(self.get("resource")?)?;
        let schedule = by_name(self.get::<Side>(with)?.schedule)?;
        if !self.0[without].is_null() {
            return Err(format!("`{without}` should be null"));
        }
        if schedule.project != disk.project || schedule.location != disk.location.widened() {
            return Err("the schedule is not in the disk's project and region".into());
        }
        Ok(Write::Attachment { disk, schedule, attached })
    }

    fn patch(self) -> Result<Write, String> {
        let (before, after) = (self.spec("before")?, self.spec("after")?);
        if !before.can_become(&after) {
            return Err("no patch can change a schedule's storage location or guest flush".into());
        }
        Ok(Write::Patch { schedule: by_name(self.get("resource")?)?, before, after })
    }

    fn spec(self, name: &str) -> Result<ScheduleSpec, String> {
        let mut written: Value = self.get(name)?;
        restore_integers(&mut written);
        let spec: ScheduleSpec = typed(name, &written)?;
        if json!(spec) != written {
            return Err(format!("`{name}` does not have the fields of a schedule"));
        }
        check_labels(name, &spec.snapshot_labels)?;
        Ok(spec)
    }
}

/// Steward never logs a number in place of a name, and one would hide that two lines are about the same resource.
fn by_name<C: Collection>(name: ComputeRef<C>) -> Result<ComputeRef<C>, String> {
    if name.project.is_number() || !is_rfc1035(name.name()) {
        return Err(format!("{name} has a number in place of a name"));
    }
    Ok(name)
}

fn check_labels(name: &str, labels: &Labels) -> Result<(), String> {
    let is_legal = |c: char| match c {
        'a'..='z' | '0'..='9' | '_' | '-' => true,
        // This stands for bytes that were not UTF-8.
        char::REPLACEMENT_CHARACTER => false,
        _ => !(c.is_ascii() || c.is_uppercase() || c.is_whitespace() || c.is_control()),
    };
    let is_text = |text: &str| text.chars().count() <= MAX_LABEL_CHARS && text.chars().all(is_legal);
    let is_label =
        |(key, value): (&String, &String)| key.starts_with(char::is_alphabetic) && is_text(key) && is_text(value);
    if labels.len() <= MAX_LABELS && labels.iter().all(is_label) {
        Ok(())
    } else {
        Err(format!("`{name}` holds labels that Google does not allow"))
    }
}

/// Cloud Logging stores every number as a float, so 14 comes back as 14.0.
fn restore_integers(value: &mut Value) {
    match value {
        Value::Number(number) => {
            let is_whole = |float: &f64| float.fract() == 0.0 && (0.0..=f64::from(u32::MAX)).contains(float);
            if let Some(whole) = number.as_f64().filter(is_whole) {
                *number = (whole as u32).into();
            }
        }
        Value::Object(fields) => fields.values_mut().for_each(restore_integers),
        Value::Null | Value::Bool(_) | Value::String(_) | Value::Array(_) => {}
    }
}
