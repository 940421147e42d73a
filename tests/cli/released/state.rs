//! The objects that a release left in its state store, which today's binary must open and obey.

use std::{
    collections::BTreeMap,
    fs,
    io::{Write, read_to_string},
    path::Path,
    sync::{Arc, Mutex},
};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use jiff::{Timestamp, tz::TimeZone};
use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::release::{Release, entries};
use crate::{
    http::{post, step},
    process::{Daemon, Folder, finish},
};

const WRITES_IN_A_FIGHT: usize = 5;
const COMMAND: &str = "5f0c6d1e-8a7b-4c3d-9e2f-1a0b3c4d5e6f";

#[derive(Serialize, Deserialize)]
struct Stored {
    /// The text of each object, uncompressed.
    objects: BTreeMap<String, String>,
    /// What the release reported from them.
    report: Value,
}

/// The release's policy and world, with a store in the folder `store` and a webhook.
struct Site {
    folder: Folder,
    sim: Daemon,
    hook: String,
    digests: Arc<Mutex<Vec<Value>>>,
    _webhook: tokio::runtime::Runtime,
}

impl Site {
    fn new(folder: Folder) -> Self {
        let (digests, runtime) = (Arc::new(Mutex::new(Vec::new())), tokio::runtime::Runtime::new().unwrap());
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let (hook, inbox) = (format!("http://{}/", listener.local_addr().unwrap()), digests.clone());
        let receive = async move |body: String| inbox.lock().unwrap().push(serde_json::from_str(&body).unwrap());
        runtime.spawn(axum::serve(listener, axum::Router::new().fallback(receive)).into_future());
        Self { sim: folder.sim(), folder, hook, digests, _webhook: runtime }
    }

    /// With today's binary, the objects that `wanted` picks, and room in the budget, so only the store can hold a change.
    fn upgraded(wanted: impl Fn(&str, &str) -> bool) -> Self {
        let site = Self::new(release().folder("state"));
        let policy = fs::read_to_string(site.folder.path("steward.yaml")).unwrap();
        fs::write(site.folder.path("steward.yaml"), policy.replace("max_overwrites: 1", "max_overwrites: 100"))
            .unwrap();
        for (name, text) in stored().objects.into_iter().filter(|(name, text)| wanted(name, text)) {
            let [name, text] = as_if_recent(&name, &text);
            let path = site.folder.path("store").join(&name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            let mut file = fs::File::create(path).unwrap();
            if name.ends_with(".gz") {
                GzEncoder::new(file, Compression::fast()).write_all(text.as_bytes()).unwrap();
            } else {
                file.write_all(text.as_bytes()).unwrap();
            }
        }
        site
    }

    fn command(&self, line: &str) -> std::process::Command {
        let mut command = self.folder.steward(&format!("{line} --state store --api-endpoint {}", self.sim.url));
        command.env("HOOK", &self.hook);
        command
    }

    fn run(&self, line: &str) -> Value {
        let flag = if line.starts_with("report") { "--format" } else { "--output" };
        let run = finish(&mut self.command(&format!("{line} {flag} json")), "");
        assert!(!run.stderr.contains("passed over"), "{}", run.stderr);
        run.json()
    }

    fn report(&self) -> Value {
        let (findings, disks) = (self.run("report --stored"), self.run("report --stored --table disks"));
        json!({
            "complete": findings["complete"], "total": findings["total"], "findings": findings["findings"],
            "disks": disks["disks"],
        })
    }

    /// The disks whose labels `apply` writes.
    fn written(&self) -> Vec<String> {
        let outcome = self.run("apply");
        let applied = outcome["changes"].as_array().unwrap().iter().filter(|change| change["status"] == "applied");
        let mut disks: Vec<_> =
            applied.map(|it| it["resource"].as_str().unwrap().rsplit('/').next().unwrap()).collect();
        disks.sort();
        disks.into_iter().map(String::from).collect()
    }
}

/// Results and writes count for a limited time, so every date is moved to yesterday, and every write to this second.
fn as_if_recent(name: &str, text: &str) -> [String; 2] {
    let now = Timestamp::now();
    let (yesterday, second) = (now.to_zoned(TimeZone::UTC).date().yesterday().unwrap(), now.as_second());
    let moves = [
        (r"\b\d{4}-\d\d-\d\d(T|/)", format!("{yesterday}$1")),
        (r"/writes/\d+", format!("/writes/{second:012}")),
        (r"(\[\d+),\d{10}\]", format!("$1,{second}]")),
    ];
    let moves = moves.map(|(pattern, new)| (Regex::new(pattern).unwrap(), new));
    [name, text].map(|text| moves.iter().fold(text.to_owned(), |text, (old, new)| old.replace_all(&text, new).into()))
}

fn release() -> Release {
    Release::named("dd177c0")
}

fn stored() -> Stored {
    serde_json::from_str(&release().recorded("state.json", "state", record)).unwrap()
}

/// A sweep that somebody waits for sets the overwrite brake, one disk is fought over, and then comes a pause.
fn record(folder: Folder) -> String {
    let site = Site::new(folder);
    let agent = Daemon::start(&mut site.command("serve --listen 127.0.0.1:0"));
    let tracking = json!({"day": Timestamp::now().to_zoned(TimeZone::UTC).date(), "command": COMMAND, "part": COMMAND});
    let send = |command: Value| assert_eq!(post(&format!("{}/commands", agent.url), &command), 200);
    send(json!({"command": "sweep", "tracking": tracking}));
    for _ in 0..WRITES_IN_A_FIGHT {
        step(&site.sim.url, json!({"label_disk": {"disk": "fought", "remove": ["team"]}}));
        site.run("apply projects/shop/zones/us-central1-a/instances/fought");
    }
    send(json!({"command": "pause", "reason": "upgrade"}));
    let mut stored = Stored { objects: BTreeMap::new(), report: site.report() };
    read_objects(&site.folder.path("store"), &site.folder.path("store"), &mut stored.objects);
    serde_json::to_string_pretty(&stored).unwrap() + "\n"
}

fn read_objects(store: &Path, path: &Path, objects: &mut BTreeMap<String, String>) {
    if path.is_dir() {
        return entries(path).iter().for_each(|entry| read_objects(store, entry, objects));
    }
    let (name, file) = (path.strip_prefix(store).unwrap().to_str().unwrap(), fs::File::open(path).unwrap());
    let text = if name.ends_with(".gz") { read_to_string(GzDecoder::new(file)) } else { read_to_string(file) };
    objects.insert(name.into(), text.unwrap());
}

fn is_pause(text: &str) -> bool {
    text.contains("upgrade")
}

/// Whether `today` has all of `released`. It may have further fields.
fn has_all(today: &Value, released: &Value) -> bool {
    match (today, released) {
        (_, Value::Object(fields)) => fields.iter().all(|(name, value)| has_all(&today[name], value)),
        (Value::Array(today), Value::Array(released)) => {
            today.len() == released.len() && released.iter().all(|item| today.iter().any(|it| has_all(it, item)))
        }
        _ => today == released,
    }
}

/// The control for the tests of what holds a write.
#[test]
fn with_an_empty_store_every_disk_is_written() {
    assert_eq!(Site::upgraded(|_, _| false).written(), ["db", "fought", "web"]);
}

#[test]
fn a_stored_pause_stops_every_write_until_a_resume() {
    let site = Site::upgraded(|name, _| !name.contains("/writes/"));
    assert_eq!(site.written(), [""; 0]);
    let checks = site.run("doctor")["checks"].to_string();
    assert!(checks.contains("upgrade") && checks.contains("overwrite brake"), "{checks}");
    assert_eq!(site.run("run resume")["totals"]["applied"], 3);
}

#[test]
fn a_stored_brake_holds_the_overwrites_and_not_the_addition() {
    assert_eq!(Site::upgraded(|name, text| !name.contains("/writes/") && !is_pause(text)).written(), ["fought"]);
}

#[test]
fn stored_writes_show_a_fight() {
    assert_eq!(Site::upgraded(|name, _| name.contains("/writes/")).written(), ["db", "web"]);
}

#[test]
fn stored_results_give_the_report_that_the_release_gave() {
    let (today, released) = (Site::upgraded(|_, _| true).report(), stored().report);
    assert!(has_all(&today, &released), "{today:#}\n{released:#}");
}

#[test]
fn a_finding_that_the_release_announced_is_not_new_and_can_be_resolved() {
    let site = Site::upgraded(|name, _| name.contains("/told/"));
    let announced_as = |list: &str| {
        site.run("apply");
        let digests = std::mem::take(&mut *site.digests.lock().unwrap());
        digests.iter().any(|digest| digest["data"][list].to_string().contains("label-missing"))
    };
    assert!(!announced_as("new"));
    step(&site.sim.url, json!({"label_vm": {"vm": "bare", "labels": {"team": "d"}}}));
    assert!(announced_as("resolved"));
}
