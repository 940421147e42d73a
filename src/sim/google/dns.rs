//! Cloud DNS: managed zones, record sets and atomic changes.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use serde_json::{Value, json};

use super::{
    cloud::Cloud,
    json::{Json, leaf},
    refusal::{Outcome, Refusal, Reply},
    request::Request,
    rrset::{self, SetKey},
    world::Settings,
};

const CHANGES_KEPT: usize = 2000;

/// Zones with one of these hold no records of their own.
const RECORDLESS: [&str; 4] = ["reverseLookupConfig", "forwardingConfig", "peeringConfig", "serviceDirectoryConfig"];

pub struct Zone {
    pub resource: Value,
    pub records: BTreeMap<SetKey, Value>,
    changes: BTreeMap<u64, Value>,
}

impl Zone {
    /// A zone with its SOA and NS records.
    pub fn new(resource: Value) -> Self {
        let server = resource.texts("nameServers").next().unwrap_or_default();
        let soa = format!("{server} cloud-dns-hostmaster.google.com. 1 21600 3600 259200 300");
        let set = |kind: &str, records: Value| {
            let name = &resource["dnsName"];
            let set =
                json!({"kind": "dns#resourceRecordSet", "name": name, "type": kind, "ttl": 21600, "rrdatas": records});
            (rrset::key(&set), set)
        };
        let records = BTreeMap::from([set("SOA", json!([soa])), set("NS", resource["nameServers"].clone())]);
        Self { resource, records, changes: BTreeMap::new() }
    }

    fn sets_named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a SetKey> {
        self.records.range((name.to_owned(), String::new())..).map(|(key, _)| key).take_while(move |key| key.0 == name)
    }

    /// Applies all of a change or none of it, and returns the additions as stored.
    pub fn apply(&mut self, additions: &[Value], deletions: &[Value], quota: &Settings) -> Outcome<Vec<Value>> {
        let apex = self.resource.text("dnsName");
        if RECORDLESS.iter().any(|config| !self.resource[config].is_null()) {
            return Err(Refusal::invalid(format!("The zone '{apex}' is of a kind that accepts no records.")));
        }
        check_size(additions, deletions, quota)?;
        let mut deleted = BTreeSet::new();
        for (index, deletion) in deletions.iter().enumerate() {
            let (field, key) = (format!("entity.change.deletions[{index}]"), rrset::key(deletion));
            let Some(stored) = self.records.get(&key).filter(|_| !deleted.contains(&key)) else {
                let message = format!("The '{field}' resource named '{} ({})' does not exist.", key.0, key.1);
                return Err(Refusal::new(404, "notFound", message));
            };
            if !rrset::is_same(stored, deletion) {
                return Err(Refusal::new(412, "conditionNotMet", format!("Precondition not met for '{field}'")));
            }
            deleted.insert(key);
        }
        let mut added: BTreeMap<SetKey, Value> = BTreeMap::new();
        for (index, addition) in additions.iter().enumerate() {
            let field = format!("entity.change.additions[{index}]");
            let set = rrset::canonical(addition, apex, &field)?;
            let key = rrset::key(&set);
            let (name, kind) = &key;
            let earlier =
                added.range((name.clone(), String::new())..).map(|(key, _)| key).take_while(|key| key.0 == *name);
            let kept = self.sets_named(name).filter(|key| !deleted.contains(*key));
            let neighbours: Vec<&String> = kept.chain(earlier).map(|key| &key.1).collect();
            if neighbours.contains(&kind) {
                let message = format!("The resource '{field}' named '{name} ({kind})' already exists");
                return Err(Refusal::new(409, "alreadyExists", message));
            }
            if neighbours.iter().any(|other| *other == "CNAME" || kind == "CNAME") {
                let message = format!(
                    "The resource record set '{field}' is invalid because '{name}' has a CNAME and other data."
                );
                return Err(Refusal::new(400, "cnameResourceRecordSetConflict", message));
            }
            added.insert(key, set);
        }
        let is_essential = |key: &SetKey| key.0 == apex && matches!(&*key.1, "SOA" | "NS");
        if deleted.iter().any(|key| is_essential(key) && !added.contains_key(key)) {
            return Err(Refusal::new(
                400,
                "invalidZoneApex",
                "A zone must have exactly one SOA and one NS set at its apex.",
            ));
        }
        if added.len() > deleted.len() && self.records.len() + added.len() - deleted.len() > quota.rrsets_per_zone {
            return Err(over_quota("rrsetsPerManagedZone"));
        }
        for key in &deleted {
            self.records.remove(key);
        }
        let stored = added.values().cloned().collect();
        self.records.extend(added);
        Ok(stored)
    }
}

fn check_size(additions: &[Value], deletions: &[Value], quota: &Settings) -> Outcome {
    let bytes: usize = additions.iter().chain(deletions).flat_map(|set| set.texts("rrdatas")).map(str::len).sum();
    if additions.is_empty() && deletions.is_empty() {
        Err(Refusal::new(400, "required", "The 'entity.change' parameter is required but was missing."))
    } else if additions.len() > quota.rrsets_per_change {
        Err(over_quota("rrsetAdditionsPerChange"))
    } else if deletions.len() > quota.rrsets_per_change {
        Err(over_quota("rrsetDeletionsPerChange"))
    } else if bytes > quota.rrdata_bytes_per_change {
        Err(over_quota("totalRrdataSizePerChange"))
    } else {
        Ok(())
    }
}

fn over_quota(quota: &str) -> Refusal {
    Refusal::new(403, "quotaExceeded", format!("The change would exceed quota for '{quota}'."))
}

fn missing(parameter: &str, name: &str) -> Refusal {
    Refusal::new(404, "notFound", format!("The 'parameters.{parameter}' resource named '{name}' does not exist."))
}

impl Cloud {
    pub fn dns(&mut self, request: &Request, project: &str, path: &[&str], verb: &str) -> Reply {
        let project = self.enter(request, project)?;
        let (zone, rest) = match (&*request.method, path, verb) {
            ("GET", [], "") => return self.dns_project(request, &project),
            (_, ["managedZones", zone, rest @ ..], _) => (format!("projects/{project}/managedZones/{zone}"), rest),
            _ => return Err(request.no_route()),
        };
        let read = |parameters: &[&str], permission| {
            request.allow(parameters)?;
            self.authorize(request, permission, &zone)?;
            self.zone(&zone)
        };
        match (&*request.method, rest, verb) {
            ("GET", [], "") => Ok(read(&["clientOperationId"], "dns.managedZones.get")?.resource.to_string()),
            ("POST", [], "testIamPermissions") => {
                self.authorize(request, "dns.managedZones.list", &format!("projects/{project}"))?;
                // A missing zone is answered with no permissions rather than with 404.
                if self.zones.contains_key(&zone) { self.test_permissions(request, &zone) } else { Ok("{}".to_owned()) }
            }
            ("GET", ["rrsets"], "") => {
                let parameters = ["name", "type", "filter", "maxResults", "pageToken"];
                self.list_sets(request, read(&parameters, "dns.resourceRecordSets.list")?)
            }
            ("GET", ["rrsets", name, kind], "") => {
                let records = &read(&["clientOperationId"], "dns.resourceRecordSets.get")?.records;
                let set = records.get(&(name.to_ascii_lowercase(), (*kind).to_owned()));
                set.map(|set| rrset::in_reply(set).to_string()).ok_or_else(|| missing("name", name))
            }
            ("DELETE", ["rrsets", name, kind], "") => {
                let records = &read(&["clientOperationId"], "dns.resourceRecordSets.delete")?.records;
                let set = records.get(&(name.to_ascii_lowercase(), (*kind).to_owned())).cloned();
                let set = set.ok_or_else(|| missing("name", name))?;
                self.zones.get_mut(&zone).expect("it was just read").apply(&[], &[set], &self.settings)?;
                self.audit_dns(request.caller, &project, &zone);
                Ok("{}".to_owned())
            }
            ("GET", ["changes", id], "") => {
                let changes = &read(&["clientOperationId"], "dns.changes.get")?.changes;
                id.parse()
                    .ok()
                    .and_then(|id| changes.get(&id))
                    .map(Value::to_string)
                    .ok_or_else(|| missing("changeId", id))
            }
            ("POST", ["changes"], "") => self.create_change(request, &project, zone),
            _ => Err(request.no_route()),
        }
    }

    pub fn zone(&self, name: &str) -> Outcome<&Zone> {
        self.zones.get(name).ok_or_else(|| missing("managedZone", leaf(name)))
    }

    fn dns_project(&self, request: &Request, project: &str) -> Reply {
        request.allow(&[])?;
        self.authorize(request, "dns.projects.get", &format!("projects/{project}"))?;
        let quota = json!({
            "kind": "dns#quota",
            "rrsetsPerManagedZone": self.settings.rrsets_per_zone,
            "rrsetAdditionsPerChange": self.settings.rrsets_per_change,
            "rrsetDeletionsPerChange": self.settings.rrsets_per_change,
            "totalRrdataSizePerChange": self.settings.rrdata_bytes_per_change,
            "resourceRecordsPerRrset": rrset::MAX_RECORDS_PER_SET,
        });
        let number = self.project_number(project).to_string();
        Ok(json!({"kind": "dns#project", "id": project, "number": number, "quota": quota}).to_string())
    }

    fn list_sets(&self, request: &Request, zone: &Zone) -> Reply {
        let (name, kind) = (request.parameter("name").map(str::to_ascii_lowercase), request.parameter("type"));
        if kind.is_some() && name.is_none() {
            return Err(Refusal::new(400, "required", "The 'parameters.name' parameter is required but was missing."));
        }
        if let Some(name) = name.as_ref().filter(|name| !rrset::is_domain_name(name.trim_start_matches("*."))) {
            return Err(Refusal::invalid(format!("Invalid value for 'parameters.name': '{name}'")));
        }
        let suffix = match request.parameter("filter") {
            None => "",
            Some(filter) => {
                let suffix = filter.strip_prefix("name=has_suffix(\"").and_then(|rest| rest.strip_suffix("\")"));
                let invalid = || Refusal::invalid(format!("Invalid value for 'parameters.filter': '{filter}'"));
                suffix.filter(|_| name.is_none()).ok_or_else(invalid)?
            }
        };
        let pager = self.pager(request)?;
        let start = match pager.after.as_ref().and_then(|after| after.split_once(' ')) {
            Some((name, kind)) => Bound::Excluded((name.to_owned(), kind.to_owned())),
            None => Bound::Included((name.clone().unwrap_or_default(), String::new())),
        };
        let sets = (zone.records.range((start, Bound::Unbounded)))
            .take_while(|(key, _)| name.as_ref().is_none_or(|name| key.0 == *name))
            .filter(|(key, _)| key.0.ends_with(suffix) && kind.is_none_or(|kind| key.1 == kind));
        let (page, token) = pager.take(sets, |(key, _)| format!("{} {}", key.0, key.1));
        let sets: Value = page.into_iter().map(|(_, set)| rrset::in_reply(set)).collect();
        let mut list = json!({"kind": "dns#resourceRecordSetsListResponse", "rrsets": sets});
        list.put("nextPageToken", token);
        Ok(list.to_string())
    }

    fn create_change(&mut self, request: &Request, project: &str, name: String) -> Reply {
        request.allow(&["clientOperationId"])?;
        let (additions, deletions) = (request.body.list("additions"), request.body.list("deletions"));
        self.authorize(request, "dns.changes.create", &name)?;
        let [added, deleted] = [additions, deletions].map(|sets| sets.iter().map(rrset::key).collect::<BTreeSet<_>>());
        let needs = [
            ("dns.resourceRecordSets.create", !added.is_subset(&deleted)),
            ("dns.resourceRecordSets.update", !added.is_disjoint(&deleted)),
            ("dns.resourceRecordSets.delete", !deleted.is_subset(&added)),
        ];
        for (permission, _) in needs.into_iter().filter(|(_, needed)| *needed) {
            self.authorize(request, permission, &name)?;
        }

        let (now, pending) = (format!("{:.3}", self.now()), self.is_asynchronous(request));
        let zone = self.zones.get_mut(&name).ok_or_else(|| missing("managedZone", leaf(&name)))?;
        let stored = zone.apply(additions, deletions, &self.settings)?;
        let id = zone.changes.keys().next_back().map_or(1, |last| last + 1);
        let change = json!({
            "kind": "dns#change",
            "id": id.to_string(),
            "status": if pending { "pending" } else { "done" },
            "startTime": now,
            "additions": stored.iter().map(rrset::in_reply).collect::<Value>(),
            "deletions": deletions.iter().map(rrset::in_reply).collect::<Value>(),
        });
        let reply = change.to_string();
        zone.changes.insert(id, change);
        if zone.changes.len() > CHANGES_KEPT {
            zone.changes.pop_first();
        }
        self.audit_dns(request.caller, project, &name);
        if pending {
            self.later(move |cloud| {
                if let Some(change) = cloud.zones.get_mut(&name).and_then(|zone| zone.changes.get_mut(&id)) {
                    change.put("status", "done");
                }
            });
        }
        Ok(reply)
    }
}
