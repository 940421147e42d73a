//! From the descriptions of VMs, disks, addresses, schedules and groups to Compute's resources.

use jiff::SignedDuration;
use serde_json::{Value, json};

use super::{
    file::{Address, AddressSpec, DiskSpec, GroupSpec, InterfaceSpec, Labels, Raw, ScheduleSpec, VmSpec},
    padding::pad,
};
use crate::sim::google::{
    audit::Actor,
    clients::Client,
    cloud::{Cloud, compute_time},
    compute::{Kind, Name, Scope, fingerprint, link_to},
    json::Json,
    refusal::{Outcome, Refusal},
    request::{Caller, Request},
};

pub const DEFAULT_ZONE: &str = "us-central1-a";
pub const DEFAULT_REGION: &str = "us-central1";
const BOOT_IMAGE: &str = "projects/debian-cloud/global/images/debian-12";

impl Cloud {
    /// The id of the project that a description names, or else of the one in which it stands.
    pub(super) fn home(&self, named: Option<&str>, enclosing: Option<&str>) -> Outcome<String> {
        let project = named.or(enclosing).or(self.hierarchy.first_project.as_deref());
        Ok(self.hierarchy.existing(project.ok_or_else(|| Refusal::invalid("The world has no project."))?)?.id.clone())
    }

    /// The resource meant by `NAME`, `PROJECT/NAME` or a full name.
    pub(super) fn locate(&self, kind: Kind, enclosing: Option<&str>, reference: &str) -> Outcome<Name> {
        if reference.contains("projects/") {
            return self.reference("", kind, reference);
        }
        let (project, name) = split_project(reference);
        let project = self.home(project, enclosing)?;
        match &self.store.find(kind, &project, name)[..] {
            [name] => Ok(name.clone()),
            [] => Err(Refusal::not_found(format!("projects/{project}/*/{}/{name}", kind.collection()))),
            _ => Err(Refusal::invalid(format!("'{reference}' is in several locations; give its full name."))),
        }
    }

    /// Creates a resource: in an operation for a step, and directly, which is much faster, for a world.
    pub(super) fn make(
        &mut self,
        name: Name,
        body: Value,
        create: impl Fn(&mut Self, &Name, u64, &Value) -> Outcome + Send + 'static,
    ) -> Outcome {
        self.make_as(Client::usual(), name, body, create)
    }

    fn make_as(
        &mut self,
        client: Client,
        name: Name,
        body: Value,
        create: impl Fn(&mut Self, &Name, u64, &Value) -> Outcome + Send + 'static,
    ) -> Outcome {
        if self.log.recording {
            let request = Request { client, ..Request::of_step(body.clone()) };
            self.operate(&request, name, "insert", move |cloud, name, id| create(cloud, name, id, &body)).map(drop)
        } else {
            let id = self.new_id();
            if matches!(name.kind, Kind::Instance | Kind::Disk) {
                self.note_creation(Actor::Caller(Caller::Operator), &client, &name, id, false);
            }
            create(self, &name, id, &body).map_err(|mut refusal| {
                refusal.message = format!("{name}: {}", refusal.message);
                refusal
            })
        }
    }

    /// Like `make`, with raw fields merged over the result.
    pub(super) fn make_with(
        &mut self,
        name: Name,
        body: Value,
        raw: &Raw,
        create: fn(&mut Self, &Name, u64, &Value) -> Outcome,
    ) -> Outcome {
        let raw = raw.clone();
        self.make(name, body, move |cloud, name, id, body| {
            create(cloud, name, id, body)?;
            cloud.overlay(name, &raw)
        })
    }

    /// The raw fields, with the time of creation that an age comes to.
    pub(super) fn aged(&self, raw: &Raw, hours: Option<u32>) -> Raw {
        let created = hours.and_then(|hours| self.now().checked_sub(SignedDuration::from_hours(hours.into())).ok());
        let created = created.map(|time| ("creationTimestamp".to_owned(), compute_time(time).into()));
        created.into_iter().chain(raw.clone()).collect()
    }

    pub(super) fn overlay(&mut self, name: &Name, raw: &Raw) -> Outcome {
        if raw.is_empty() {
            return Ok(());
        }
        self.store.edit(name, |resource| {
            resource.merge(&json!(raw));
            if raw.contains_key("labels") {
                resource.put("labelFingerprint", fingerprint(&resource["labels"]));
            }
        })
    }

    pub(super) fn add_vms(&mut self, enclosing: Option<&str>, spec: &VmSpec) -> Outcome {
        let project = self.home(spec.project.as_deref(), enclosing)?;
        let zone = zone(spec.zone.as_deref())?;
        for suffix in suffixes(spec.count) {
            let name = Name::new(Kind::Instance, &project, zone.clone(), &format!("{}{suffix}", spec.name));
            let mut body = self.vm_properties(&project, &zone, spec, &suffix)?;
            body.put("name", &*name.name);
            body.put("status", spec.status.as_deref().map(str::to_uppercase));
            let (raw, disk_raws) = (
                spec.set.clone(),
                spec.disks.iter().map(|disk| self.aged(&disk.set, disk.age_hours)).collect::<Vec<_>>(),
            );
            let client = Client::new(spec.made_by, spec.creator.as_deref());
            self.make_as(client.clone(), name.clone(), body, move |cloud, name, id, body| {
                cloud.create_instance(name, id, body)?;
                for (index, raw) in disk_raws.iter().enumerate().filter(|(_, raw)| !raw.is_empty()) {
                    let vm = cloud.store.get(name)?;
                    cloud.overlay(&cloud.reference("", Kind::Disk, vm["disks"][index].text("source"))?, raw)?;
                }
                cloud.overlay(name, &raw)
            })?;
            self.note_disks_of(&name, spec, &client)?;
            for (index, disk) in spec.disks.iter().enumerate().filter(|(_, disk)| disk.snapshots > 0) {
                let disk_name =
                    self.reference("", Kind::Disk, self.store.get(&name)?["disks"][index].text("source"))?;
                self.add_numbered_snapshots(&disk_name, disk.snapshots)?;
            }
        }
        Ok(())
    }

    fn note_disks_of(&mut self, vm: &Name, spec: &VmSpec, client: &Client) -> Outcome {
        let vm = self.store.get(vm)?;
        let is_new = |index: usize| spec.disks.get(index).is_none_or(|disk| disk.source.is_none());
        for (_, attached) in vm.list("disks").iter().enumerate().filter(|(index, _)| is_new(*index)) {
            let Some(disk) = Name::parse(attached.text("source")) else { continue };
            let id = self.store.id(&disk).unwrap_or_default();
            self.note_creation(Actor::Caller(Caller::Operator), client, &disk, id, true);
        }
        Ok(())
    }

    /// What an insert request and a template have in common. `suffix` goes on the names of new disks.
    fn vm_properties(&self, project: &str, place: &Scope, spec: &VmSpec, suffix: &str) -> Outcome<Value> {
        let (boot_only, one_interface) = ([DiskSpec::default()], [InterfaceSpec::default()]);
        let disks = if spec.disks.is_empty() { &boot_only[..] } else { &spec.disks };
        let disks =
            disks.iter().enumerate().map(|(index, disk)| self.attached_disk(project, place, disk, index == 0, suffix));
        let interfaces = if spec.interfaces.is_empty() { &one_interface[..] } else { &spec.interfaces };
        let account = spec.service_account.as_deref().unwrap_or("default");
        let mut properties = json!({
            "labels": spec.labels,
            "metadata": metadata(&spec.metadata),
            "machineType": spec.machine_type.as_deref().unwrap_or("e2-medium"),
            "serviceAccounts": [{"email": account, "scopes": ["https://www.googleapis.com/auth/cloud-platform"]}],
            "disks": disks.collect::<Outcome<Value>>()?,
            "networkInterfaces": interfaces.iter().map(|interface| network_interface(project, interface)).collect::<Value>(),
        });
        pad(&mut properties, spec.pad_kb, &format!("{project}/{}{suffix}", spec.name))?;
        Ok(properties.compact())
    }

    fn attached_disk(&self, project: &str, place: &Scope, spec: &DiskSpec, boot: bool, suffix: &str) -> Outcome<Value> {
        if spec.project.is_some()
            || spec.zone.is_some()
            || spec.count.is_some()
            || spec.made_by.is_some()
            || spec.creator.is_some()
        {
            return Err(Refusal::invalid(
                "A disk in a VM's list has no project, zone, count, made_by or creator of its own.",
            ));
        }
        let mut attached = json!({
            "boot": boot,
            "deviceName": spec.device,
            "autoDelete": spec.auto_delete.unwrap_or(spec.source.is_none()),
            "mode": if spec.read_only { "READ_ONLY" } else { "READ_WRITE" },
        });
        if spec.local_ssd {
            attached.put("type", "SCRATCH");
        } else if let Some(source) = &spec.source {
            attached.put("source", self.locate(Kind::Disk, Some(project), source)?.link());
        } else {
            let parameters = json!({
                "diskName": spec.name.as_ref().map(|name| format!("{name}{suffix}")),
                "diskType": spec.kind,
                "diskSizeGb": spec.size_gb.unwrap_or(10).to_string(),
                "labels": spec.labels,
                "sourceImage": boot.then_some(BOOT_IMAGE),
                "resourcePolicies": spec.schedules,
                "replicaZones": spec.regional.then(|| replica_zones(project, place)),
            });
            attached.put("initializeParams", parameters.compact());
            attached.put("diskEncryptionKey", self.disk_encryption(place, spec)?);
        }
        Ok(attached.compact())
    }

    fn disk_encryption(&self, place: &Scope, spec: &DiskSpec) -> Outcome<Value> {
        Ok(match (&spec.key, spec.key_version) {
            (None, None) if spec.csek => json!({"rawKey": "c2ltdWxhdGVk"}),
            (None, None) => Value::Null,
            (Some(key), version) if !spec.csek => key_field(&self.locate_key(key, Some(place.region()))?, version),
            _ => return Err(Refusal::invalid("key_version needs a key, and a key excludes csek.")),
        })
    }

    pub(super) fn add_disks(&mut self, enclosing: Option<&str>, spec: &DiskSpec) -> Outcome {
        if spec.source.is_some()
            || spec.device.is_some()
            || spec.auto_delete.is_some()
            || spec.read_only
            || spec.local_ssd
        {
            return Err(Refusal::invalid(
                "source, device, auto_delete, read_only and local_ssd are for a disk in a VM's list.",
            ));
        }
        let (project, zone) = (self.home(spec.project.as_deref(), enclosing)?, zone(spec.zone.as_deref())?);
        let home = format!("{}/resourcePolicies", zone.regional());
        let mut body = json!({
            "type": spec.kind,
            "sizeGb": spec.size_gb.map(|size| size.to_string()),
            "labels": spec.labels,
            "diskEncryptionKey": self.disk_encryption(&zone, spec)?,
            "resourcePolicies": spec.schedules.iter().map(|schedule| link_to(&project, &home, schedule)).collect::<Value>(),
            "replicaZones": spec.regional.then(|| replica_zones(&project, &zone)),
        })
        .compact();
        let scope = if spec.regional { zone.regional() } else { zone };
        for suffix in suffixes(spec.count) {
            body.put("name", format!("{}{suffix}", spec.name.as_deref().unwrap_or_default()));
            let name = Name::new(Kind::Disk, &project, scope.clone(), body.text("name"));
            let (client, raw) = (
                Client::new(spec.made_by.unwrap_or_default(), spec.creator.as_deref()),
                self.aged(&spec.set, spec.age_hours),
            );
            self.make_as(client, name.clone(), body.clone(), move |cloud, name, id, body| {
                cloud.create_disk(name, id, body)?;
                cloud.overlay(name, &raw)
            })?;
            self.add_numbered_snapshots(&name, spec.snapshots)?;
        }
        Ok(())
    }

    pub(super) fn add_address(&mut self, enclosing: Option<&str>, spec: &AddressSpec) -> Outcome {
        let project = self.home(spec.project.as_deref(), enclosing)?;
        let scope = match spec.region.as_deref().unwrap_or(DEFAULT_REGION) {
            "global" => Scope::Global,
            region => Scope::at(region)?.regional(),
        };
        let is_internal = spec.address.is_some_and(|address| address.is_private());
        let body = json!({
            "name": spec.name, "address": spec.address, "labels": spec.labels, "addressType": is_internal.then_some("INTERNAL"),
        });
        self.make_with(
            Name::new(Kind::Address, &project, scope, &spec.name),
            body.compact(),
            &spec.set,
            Self::create_address,
        )
    }

    pub(super) fn add_schedule_from(&mut self, enclosing: Option<&str>, spec: &ScheduleSpec) -> Outcome {
        let project = self.home(spec.project.as_deref(), enclosing)?;
        let region = Scope::at(spec.region.as_deref().unwrap_or(DEFAULT_REGION))?.regional();
        let mut policy = json!({"retentionPolicy": {"maxRetentionDays": spec.retain_days.unwrap_or(14)}});
        let raw = json!(spec.set);
        if raw["snapshotSchedulePolicy"]["schedule"].is_null() {
            let start = spec.daily.as_deref().unwrap_or("04:00");
            policy.put("schedule", json!({"dailySchedule": {"daysInCycle": 1, "startTime": start}}));
        }
        let policy = raw["diskConsistencyGroupPolicy"].is_null().then_some(policy);
        let mut body =
            json!({"name": spec.name, "description": spec.description, "snapshotSchedulePolicy": policy}).compact();
        body.merge(&raw);
        self.make(Name::new(Kind::Schedule, &project, region, &spec.name), body, Self::create_schedule)
    }

    /// Returns the name of the manager, or of the group if it is unmanaged.
    pub(super) fn add_group(&mut self, enclosing: Option<&str>, spec: &GroupSpec) -> Outcome<Name> {
        let project = self.home(spec.project.as_deref(), enclosing)?;
        let mut body = json!({"name": spec.name});
        body.merge(&json!(spec.set));
        if let Some(members) = &spec.members {
            let name = Name::new(Kind::Group, &project, zone(spec.location.as_deref())?, &spec.name);
            self.make(name.clone(), body, Self::create_group)?;
            for member in members {
                self.join_group(&name, &self.locate(Kind::Instance, Some(&project), member)?)?;
            }
            return Ok(name);
        }
        let VmSpec { name, zone, count, status, disks, .. } = &spec.template;
        if !name.is_empty()
            || zone.is_some()
            || count.is_some()
            || status.is_some()
            || disks.iter().any(|disk| !disk.set.is_empty() || disk.snapshots > 0 || disk.age_hours.is_some())
        {
            return Err(Refusal::invalid(
                "A template has no name, zone, count or status, and its disks have no set, snapshots or age.",
            ));
        }
        let scope = Scope::at(spec.location.as_deref().unwrap_or(DEFAULT_ZONE))?;
        let mut properties = self.vm_properties(&project, &scope, &spec.template, "")?;
        properties.merge(&json!(spec.template.set));
        let name = Name::new(Kind::Manager, &project, scope, &spec.name);
        // A deleted group leaves its template behind.
        let template = (1..)
            .map(|number| Name::new(Kind::Template, &project, Scope::Global, &format!("{:.56}-t{number}", spec.name)))
            .find(|template| !self.store.contains(template))
            .ok_or_else(|| Refusal::already_exists(&name))?;
        if self.store.contains(&name) {
            return Err(Refusal::already_exists(&name));
        }
        self.make(template.clone(), json!({"properties": properties}), Self::create_template)?;
        body.put("instanceTemplate", template.link());
        body.put("targetSize", spec.size.unwrap_or(1));
        self.make(name.clone(), body, Self::create_manager)?;
        Ok(name)
    }

    pub(super) fn join_group(&mut self, group: &Name, vm: &Name) -> Outcome {
        self.act_on(group, "addInstances", &json!({"instances": [{"instance": vm.link()}]}))
    }

    /// Posts to a method of a Compute resource.
    pub(super) fn act_on(&mut self, name: &Name, verb: &str, body: &Value) -> Outcome {
        self.act("POST", &format!("/compute/v1/{name}/{verb}"), body).map(drop)
    }
}

/// `-1` to `-N` for a count, and otherwise nothing.
pub fn suffixes(count: Option<u32>) -> impl Iterator<Item = String> {
    (1..=count.unwrap_or(1)).map(move |number| count.map_or_else(String::new, |_| format!("-{number}")))
}

pub fn split_project(reference: &str) -> (Option<&str>, &str) {
    reference.split_once('/').map_or((None, reference), |(project, name)| (Some(project), name))
}

/// The link of a network given as `NAME`, `PROJECT/NAME` or in full.
pub fn network_link(project: &str, reference: &str) -> String {
    let (host, name) = if reference.contains("projects/") { (None, reference) } else { split_project(reference) };
    link_to(host.unwrap_or(project), "global/networks", name)
}

pub fn metadata(entries: &Labels) -> Value {
    json!({"items": entries.iter().map(|(key, value)| json!({"key": key, "value": value})).collect::<Value>()})
        .compact()
}

fn zone(zone: Option<&str>) -> Outcome<Scope> {
    match Scope::at(zone.unwrap_or(DEFAULT_ZONE))? {
        zone @ Scope::Zone(_) => Ok(zone),
        region => Err(Refusal::invalid_field("zone", region.location(), "It is a region.")),
    }
}

pub fn key_field(key: &str, version: Option<u32>) -> Value {
    json!({"kmsKeyName": version.map_or_else(|| key.to_owned(), |version| format!("{key}/cryptoKeyVersions/{version}"))})
}

/// The zone itself, and the first other one of its region.
fn replica_zones(project: &str, place: &Scope) -> Vec<String> {
    let others = place.regional().zones().into_iter().filter(|zone| zone != place);
    let own = matches!(place, Scope::Zone(_)).then(|| place.clone());
    own.into_iter().chain(others).take(2).map(|zone| zone.link(project)).collect()
}

fn network_interface(project: &str, spec: &InterfaceSpec) -> Value {
    let wanted = |address: &Option<Address>| !matches!(address, None | Some(Address::Any(false)));
    let exactly = |address: &Option<Address>| match address {
        Some(Address::Exactly(address)) => json!(address),
        _ => Value::Null,
    };
    let stack = match (&spec.internal, wanted(&spec.ipv6) || wanted(&spec.external_ipv6)) {
        (Some(Address::Any(false)), _) => "IPV6_ONLY",
        (_, true) => "IPV4_IPV6",
        (_, false) => "IPV4_ONLY",
    };
    let config = |field: &str, address| wanted(address).then(|| json!([json!({field: exactly(address)}).compact()]));
    json!({
        "network": network_link(project, spec.network.as_deref().unwrap_or("default")),
        "stackType": stack,
        "networkIP": exactly(&spec.internal),
        "ipv6Address": exactly(&spec.ipv6),
        "accessConfigs": config("natIP", &spec.external),
        "ipv6AccessConfigs": config("externalIpv6", &spec.external_ipv6),
    })
    .compact()
}
