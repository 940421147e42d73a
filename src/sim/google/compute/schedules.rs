//! Snapshot schedules: the form in which Compute stores them, and their ties to disks.

use serde_json::{Value, json};

use super::{Kind, Name, labels};
use crate::sim::google::{
    cloud::Cloud,
    json::{Json, mask_paths},
    refusal::{Outcome, Refusal},
};

const POLICY: &str = "snapshotSchedulePolicy";
const MAX_SCHEDULES_PER_DISK: usize = 10;
const DAYS: [&str; 7] = ["MONDAY", "TUESDAY", "WEDNESDAY", "THURSDAY", "FRIDAY", "SATURDAY", "SUNDAY"];
const KEEP_SNAPSHOTS: &str = "KEEP_AUTO_SNAPSHOTS";

/// A patch may change nothing but these, and what lies under them.
const PATCHABLE: [&str; 4] = [
    "description",
    "snapshotSchedulePolicy.schedule",
    "snapshotSchedulePolicy.retentionPolicy",
    "snapshotSchedulePolicy.snapshotProperties.labels",
];

impl Cloud {
    pub fn create_schedule(&mut self, name: &Name, id: u64, body: &Value) -> Outcome {
        let mut schedule = body.clone();
        // Disks can carry one other kind of policy.
        if body["diskConsistencyGroupPolicy"].is_null() {
            normalise(&mut schedule)?;
        }
        schedule.put("status", "READY");
        self.store_new(name, id, schedule)
    }

    /// With a mask each named field is replaced; without one the body is a merge patch that can also switch cycles.
    pub(super) fn patch_schedule(&mut self, name: &Name, body: &Value) -> Outcome {
        let before = self.store.get(name)?;
        let (mut after, mut body) = (before.clone(), body.clone());
        match body.pull("updateMask").as_str() {
            None => {
                drop_replaced_cycle(&mut after, &body);
                after.merge(&body);
            }
            Some(mask) => {
                for path in mask_paths(mask) {
                    let overlaps = |field: &&str| is_within(&path, field) || is_within(field, &path);
                    if !PATCHABLE.iter().any(overlaps) {
                        return Err(Refusal::invalid_field("updateMask", path, "The field cannot be updated."));
                    }
                    replace(&mut after, &path, path.split('.').fold(&body, |value, key| &value[key]));
                }
            }
        }
        normalise(&mut after)?;
        if fixed_part(&before) != fixed_part(&after) {
            return Err(Refusal::invalid(
                "Only the description, schedule, retention and snapshot labels can be updated.",
            ));
        }
        self.store.edit(name, |stored| *stored = after)
    }

    pub(super) fn delete_schedule(&mut self, name: &Name) -> Outcome {
        if let Some(disk) = self.store.tied(name).next() {
            return Err(Refusal::in_use(name, disk));
        }
        self.store.remove(name).map(drop)
    }

    pub(super) fn add_schedule(&mut self, name: &Name, body: &Value) -> Outcome {
        let (disk, schedule) = (self.store.get(name)?, self.named_schedule(name, body)?);
        let invalid = |why| Err(Refusal::invalid_field("resourcePolicies", &schedule, why));
        if schedule.project != name.project || schedule.scope != name.scope.regional() {
            return invalid("It must be in the disk's project and region.");
        }
        self.store.text(&schedule)?;
        if disk.texts("resourcePolicies").any(|attached| attached == schedule.link()) {
            return invalid("It is already attached to the disk.");
        }
        if disk["diskEncryptionKey"]["sha256"].is_string() {
            return invalid("A disk with a customer-supplied encryption key cannot have a snapshot schedule.");
        }
        if disk.list("resourcePolicies").len() >= MAX_SCHEDULES_PER_DISK {
            return invalid("A disk can have at most 10 snapshot schedules.");
        }
        if self.store.tie_count(&schedule) >= self.settings.disks_per_schedule {
            return invalid("It is attached to the maximum number of disks.").map_err(Refusal::late);
        }
        self.store.tie(name, &schedule, true);
        self.store.edit(name, |disk| disk.push("resourcePolicies", schedule.link()))
    }

    pub(super) fn remove_schedule(&mut self, name: &Name, body: &Value) -> Outcome {
        let schedule = self.named_schedule(name, body)?;
        if !self.store.tied(name).any(|attached| *attached == schedule) {
            return Err(Refusal::invalid_field("resourcePolicies", &schedule, "It is not attached to the disk."));
        }
        self.store.tie(name, &schedule, false);
        self.store.edit(name, |disk| disk.retain("resourcePolicies", |attached| *attached != schedule.link()))
    }

    fn named_schedule(&self, disk: &Name, body: &Value) -> Outcome<Name> {
        let [Value::String(reference)] = body.list("resourcePolicies") else {
            return Err(Refusal::invalid_field(
                "resourcePolicies",
                &body["resourcePolicies"],
                "Exactly one is needed.",
            ));
        };
        self.reference(&disk.project, Kind::Schedule, reference)
    }
}

/// A patch that gives a cycle of another kind does not have to clear the present one.
fn drop_replaced_cycle(schedule: &mut Value, patch: &Value) {
    const CYCLES: [&str; 3] = ["hourlySchedule", "dailySchedule", "weeklySchedule"];
    let is_given = |cycle: &str| !patch[POLICY]["schedule"][cycle].is_null();
    if CYCLES.into_iter().any(is_given) {
        for cycle in CYCLES.into_iter().filter(|cycle| !is_given(cycle)) {
            replace(schedule, &format!("{POLICY}.schedule.{cycle}"), &Value::Null);
        }
    }
}

fn is_within(path: &str, ancestor: &str) -> bool {
    path.strip_prefix(ancestor).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// Replaces the field at a dotted path, dropping the objects that this leaves empty.
fn replace(object: &mut Value, path: &str, value: &Value) {
    match path.split_once('.') {
        None => object.put(path, value.clone()),
        Some((key, rest)) => {
            let mut child = object.pull(key);
            replace(&mut child, rest, value);
            object.put(key, child);
        }
    }
}

fn fixed_part(schedule: &Value) -> Value {
    let mut rest = schedule.clone();
    PATCHABLE.iter().for_each(|path| replace(&mut rest, path, &Value::Null));
    rest
}

/// Checks a schedule and rewrites it as the server does, so that it differs from what was sent.
fn normalise(resource: &mut Value) -> Outcome {
    let mut policy = resource.pull(POLICY);
    let cycles = normal_cycle(&policy["schedule"])?;
    policy.put("schedule", cycles);

    let mut retention = policy.pull("retentionPolicy");
    if !retention.is_null() {
        retention.put_default("onSourceDiskDelete", KEEP_SNAPSHOTS);
        let days_valid =
            retention.get("maxRetentionDays").is_none_or(|days| days.as_u64().is_some_and(|days| days >= 1));
        if !days_valid || ![KEEP_SNAPSHOTS, "APPLY_RETENTION_POLICY"].contains(&retention.text("onSourceDiskDelete")) {
            return Err(invalid(
                "retentionPolicy",
                &retention,
                "It needs at least 1 day and a known rule for deleted disks.",
            ));
        }
    }
    policy.put("retentionPolicy", retention);

    let mut properties = policy.pull("snapshotProperties");
    let locations: Vec<String> = properties.texts("storageLocations").map(str::to_lowercase).collect();
    if locations.len() > 1 {
        return Err(invalid("snapshotProperties.storageLocations", &json!(locations), "At most one is allowed."));
    }
    labels::replace(&mut Value::Null, properties["labels"].clone())?;
    properties.put("storageLocations", locations);
    properties.put("guestFlush", (properties["guestFlush"] == true).then_some(true));
    policy.put("snapshotProperties", properties.compact());
    resource.put(POLICY, policy);
    Ok(())
}

fn normal_cycle(schedule: &Value) -> Outcome<Value> {
    let cycles: Vec<(&String, &Value)> =
        schedule.as_object().into_iter().flatten().filter(|(_, c)| !c.is_null()).collect();
    let [(kind, cycle)] = cycles[..] else {
        return Err(invalid("schedule", schedule, "Exactly one of the hourly, daily and weekly schedules is needed."));
    };
    let normal = match kind.as_str() {
        "hourlySchedule" if cycle["hoursInCycle"].as_u64().is_some_and(|hours| (1..=23).contains(&hours)) => {
            with_window(cycle)?
        }
        "dailySchedule" if cycle["daysInCycle"] == 1 => with_window(cycle)?,
        "weeklySchedule" => {
            let mut days = cycle.list("dayOfWeeks").iter().map(with_window).collect::<Outcome<Vec<_>>>()?;
            days.sort_by(|one, other| one.text("day").cmp(other.text("day")));
            let repeats = days.windows(2).any(|pair| pair[0]["day"] == pair[1]["day"]);
            if days.is_empty() || repeats || days.iter().any(|day| !DAYS.contains(&day.text("day"))) {
                return Err(invalid("schedule.weeklySchedule", cycle, "It needs one to seven different days."));
            }
            json!({"dayOfWeeks": days})
        }
        _ => return Err(invalid("schedule", schedule, "The cycle is not supported.")),
    };
    Ok(json!({kind: normal}))
}

/// Pads the start time, and adds the output-only length of the window.
fn with_window(cycle: &Value) -> Outcome<Value> {
    let hour =
        cycle.text("startTime").strip_suffix(":00").and_then(|hour| hour.parse::<u8>().ok()).filter(|hour| *hour < 24);
    let hour = hour.ok_or_else(|| invalid("schedule.startTime", &cycle["startTime"], "It must be on the hour."))?;
    let mut cycle = cycle.clone();
    cycle.put("startTime", format!("{hour:02}:00"));
    cycle.put("duration", "PT14400S");
    Ok(cycle)
}

fn invalid(field: &str, value: &Value, why: &str) -> Refusal {
    Refusal::invalid_field(&format!("resource.{POLICY}.{field}"), value, why)
}
