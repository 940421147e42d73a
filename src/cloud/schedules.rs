//! Snapshot schedules, to and from Compute's resource policies.

use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Call, Cloud, compute::Page, operations::with_request_id};
use crate::model::{Api, Cadence, DiskRef, Failure, Labels, Location, ProjectId, Schedule, ScheduleRef, ScheduleSpec};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ResourcePolicy {
    name: String,
    #[serde(default)]
    id: String,
    #[serde(default)]
    description: String,
    snapshot_schedule_policy: Option<Value>,
}

fn cadence(schedule: &Value) -> Option<Cadence> {
    let start = |cycle: &Value| cycle["startTime"].as_str()?.parse().ok();
    if let Some(hourly) = schedule.get("hourlySchedule") {
        return Some(Cadence::Hourly {
            every: hourly["hoursInCycle"].as_u64()?.try_into().ok()?,
            from: start(hourly)?,
        });
    }
    if let Some(daily) = schedule.get("dailySchedule") {
        return start(daily).map(Cadence::Daily);
    }
    let days = schedule["weeklySchedule"]["dayOfWeeks"].as_array()?.iter();
    days.map(|day| Some((day["day"].as_str()?.parse().ok()?, start(day)?))).collect::<Option<_>>().map(Cadence::Weekly)
}

/// Output-only fields are dropped, and the server's defaults are spelt out.
fn normal_form(policy: &Value) -> ScheduleSpec {
    let (retention, properties) = (&policy["retentionPolicy"], &policy["snapshotProperties"]);
    ScheduleSpec {
        schedule: cadence(&policy["schedule"]),
        retain_days: retention["maxRetentionDays"].as_u64().and_then(|days| days.try_into().ok()),
        keep_after_disk_delete: retention["onSourceDiskDelete"] != "APPLY_RETENTION_POLICY",
        storage_location: properties["storageLocations"][0].as_str().map(str::to_lowercase),
        guest_flush: properties["guestFlush"] == true,
        snapshot_labels: Labels::deserialize(&properties["labels"]).unwrap_or_default(),
    }
}

fn to_wire(spec: &ScheduleSpec) -> Value {
    let schedule = spec.schedule.as_ref().map(|cadence| match cadence {
        Cadence::Hourly { every, from } => json!({"hourlySchedule": {"hoursInCycle": every, "startTime": from}}),
        Cadence::Daily(at) => json!({"dailySchedule": {"daysInCycle": 1, "startTime": at}}),
        Cadence::Weekly(days) => {
            let days = days.iter().map(|(day, at)| json!({"day": day.to_string().to_uppercase(), "startTime": at}));
            json!({"weeklySchedule": {"dayOfWeeks": days.collect::<Vec<_>>()}})
        }
    });
    json!({
        "schedule": schedule,
        "retentionPolicy": {
            "maxRetentionDays": spec.retain_days,
            "onSourceDiskDelete": if spec.keep_after_disk_delete { "KEEP_AUTO_SNAPSHOTS" } else { "APPLY_RETENTION_POLICY" },
        },
        "snapshotProperties": {
            "labels": spec.snapshot_labels,
            "storageLocations": spec.storage_location.as_slice(),
            "guestFlush": spec.guest_flush,
        },
    })
}

fn collection(name: &'static str, project: &ProjectId, region: &Location) -> Call {
    Call::get(Api::Compute, name, Some(project), format!("projects/{project}/{region}/resourcePolicies"))
}

impl Cloud {
    pub(super) async fn schedules(&self, project: &ProjectId, region: &Location) -> Result<Vec<Schedule>, Failure> {
        let schedule = |policy: ResourcePolicy| {
            let name = ScheduleRef::new(project.clone(), region.clone(), &policy.name).ok()?;
            Some(Schedule {
                name,
                id: policy.id,
                description: policy.description,
                spec: policy.snapshot_schedule_policy.as_ref().map(normal_form),
            })
        };
        let mut schedules = Vec::new();
        let each = |page: Page<_>| schedules.extend(page.items.into_iter().filter_map(schedule));
        self.pages(collection("resourcePolicies.list", project, region), each).await?;
        Ok(schedules)
    }

    pub(super) async fn create_schedule(
        &self,
        name: &ScheduleRef,
        description: &str,
        spec: &ScheduleSpec,
    ) -> Result<(), Failure> {
        let body = json!({"name": name.name(), "description": description, "snapshotSchedulePolicy": to_wire(spec)});
        let call = collection("resourcePolicies.insert", &name.project, &name.location).write(Method::POST, &body);
        self.operate(&name.project, with_request_id(call)).await
    }

    pub(super) async fn patch_schedule(
        &self,
        name: &ScheduleRef,
        spec: &ScheduleSpec,
        description: Option<&str>,
    ) -> Result<(), Failure> {
        // As gcloud does: no `updateMask`, and only the fields that can be changed.
        let mut policy = to_wire(spec);
        policy["snapshotProperties"] = json!({"labels": spec.snapshot_labels});
        let mut body = json!({"name": name.name(), "snapshotSchedulePolicy": policy});
        if let Some(description) = description {
            body["description"] = description.into();
        }
        let call =
            Call::get(Api::Compute, "resourcePolicies.patch", Some(&name.project), name).write(Method::PATCH, &body);
        self.operate(&name.project, with_request_id(call)).await
    }

    pub(super) async fn change_schedules(
        &self,
        disk: &DiskRef,
        method: &'static str,
        schedule: &ScheduleRef,
    ) -> Result<(), Failure> {
        let verb = method.trim_start_matches("disks.");
        let call = Call::get(Api::Compute, method, Some(&disk.project), format!("{disk}/{verb}"));
        self.operate(&disk.project, with_request_id(call.write(Method::POST, &json!({"resourcePolicies": [schedule]}))))
            .await
    }
}
