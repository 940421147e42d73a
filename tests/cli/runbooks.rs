//! The procedures of `docs/safety.md`, and an upgrade, step by step.

use serde_json::{Value, json};

use crate::{
    http::{client, get},
    process::{Daemon, Folder, Run},
};

const WORLD: &str = "projects:
  - {id: shop, vms: [{name: web, count: 2, labels: {team: a, owner: ops}, disks: [{labels: {owner: dba}}]}]}
  - {id: bank, vms: [{name: web, count: 2, labels: {team: b, owner: ops}, disks: [{labels: {owner: dba}}]}]}
  - {id: net-hub, dns_zones: [{name: corp, dns_name: corp.example., records: [{name: mail, data: [10.9.9.9]}]}]}
";
const POLICY: &str = "version: 1
id: main
mode: enforce
safe_to_write: maker == 'unknown'
scope: {projects: [shop, bank]}
limits: {max_deletes: 3, max_overwrites: 3}
labels: [{name: cost, keys: [team]}]
snapshots: [{name: daily, schedule: {daily: '03:00'}, retain_days: 14}]
dns: [{name: internal, zone: projects/net-hub/managedZones/corp, hostname: '{name}.{project}'}]
";

struct Site {
    folder: Folder,
    sim: Daemon,
}

impl Site {
    /// With an agent that has brought everything to policy.
    fn new() -> (Self, Daemon) {
        let folder = Folder::with(&[("world.yaml", WORLD)]);
        std::fs::create_dir(folder.path("state")).unwrap();
        let site = Self { sim: folder.sim(), folder };
        let agent = site.deploy(POLICY);
        site.send(&agent, "sweep");
        assert_eq!((site.addresses(), site.scheduled_disks()), (5, 4));
        (site, agent)
    }

    fn flags(&self) -> String {
        format!("--api-endpoint {} --state {}", self.sim.url, self.folder.path("state").display())
    }

    fn deploy(&self, policy: &str) -> Daemon {
        std::fs::write(self.folder.path("steward.yaml"), policy).unwrap();
        Daemon::start(
            &mut self.folder.steward(&format!("serve --log-format json --listen 127.0.0.1:0 {}", self.flags())),
        )
    }

    fn run(&self, command: &str) -> Run {
        self.folder.run(&format!("{command} {}", self.flags()))
    }

    /// Hands the agent the message that `steward send` would publish, and returns its answer.
    fn send(&self, agent: &Daemon, command: &str) -> Value {
        let message = self.folder.run(&format!("send {command} --print")).json();
        let answer = client().post(format!("{}/commands", agent.url)).json(&message).send().unwrap();
        assert_eq!(answer.status(), 200, "{}", agent.output());
        answer.json().unwrap()
    }

    fn all(&self, kind: &str) -> Vec<Value> {
        get(&format!("{}/_sim/dump", self.sim.url))[kind].as_object().unwrap().values().cloned().collect()
    }

    fn records(&self, kind: &str) -> usize {
        self.all("rrsets").iter().flat_map(|sets| sets.as_array().unwrap()).filter(|set| set["type"] == kind).count()
    }

    fn addresses(&self) -> usize {
        self.records("A")
    }

    fn wrong_names(&self) -> usize {
        let is_wrong = |set: &&Value| set["type"] == "A" && set["name"].to_string().contains("oops");
        self.all("rrsets").iter().flat_map(|sets| sets.as_array().unwrap()).filter(is_wrong).count()
    }

    fn retentions(&self) -> Vec<u64> {
        let days =
            |schedule: &Value| schedule["snapshotSchedulePolicy"]["retentionPolicy"]["maxRetentionDays"].as_u64();
        self.all("resourcePolicies").iter().filter_map(days).collect()
    }

    fn scheduled_disks(&self) -> usize {
        self.all("disks").iter().filter(|disk| disk["resourcePolicies"][0].is_string()).count()
    }

    fn disks_owned_by(&self, owner: &str) -> usize {
        self.all("disks").iter().filter(|disk| disk["labels"]["owner"] == owner).count()
    }
}

/// A DNS rule that selects no VM.
fn without_names(policy: &str) -> String {
    policy.replace("name: internal,", "name: internal, when: '\"taem\" in labels',")
}

#[test]
fn a_bad_rule() {
    let (site, _) = Site::new();
    let since = jiff::Timestamp::now();
    let wrong = POLICY.replace("keys: [team]", "keys: ['*']").replace("{name}.{project}", "{name}.oops.{project}");
    let bad =
        site.deploy(&wrong.replace("max_deletes: 3", "max_deletes: 30").replace("retain_days: 14", "retain_days: 1"));
    site.send(&bad, "sweep");
    assert_eq!((site.disks_owned_by("dba"), site.wrong_names(), site.retentions()), (1, 4, vec![1, 1]));

    site.send(&bad, "pause --reason overwrites");
    drop(bad);
    let agent = site.deploy(POLICY);
    assert_eq!(site.send(&agent, &format!("undo --since {since}"))["totals"]["planned"], 3 + 4 + 2);
    assert_eq!(site.send(&agent, &format!("undo --since {since} --apply"))["outcome"], "done");
    assert_eq!((site.disks_owned_by("dba"), site.wrong_names(), site.retentions()), (4, 0, vec![14, 14]));
    assert_eq!(site.send(&agent, "resume")["totals"]["applied"], 0);
    assert_eq!((site.addresses(), site.run("plan --check").code), (5, 0));
}

#[test]
fn an_upgrade() {
    let (site, _) = Site::new();
    assert_eq!((site.folder.run("validate").code, site.run("plan --check").code), (0, 0));
    // Each project is within the limit, and the two together are not.
    let agent = site.deploy(&without_names(POLICY));
    assert_eq!(site.send(&agent, "sweep")["findings"][0]["code"], "brake-on");
    assert_eq!(site.addresses(), 2);

    let plan = site.run("plan").stdout;
    assert!(plan.contains("--max-deletes 1"), "{plan}");
    site.send(&agent, "sweep --max-deletes 1");
    assert_eq!(site.addresses(), 1);
    assert_eq!(site.send(&agent, "resume")["findings"], json!([]));
}

#[test]
fn removal() {
    let (site, _) = Site::new();
    let retire = |flags: &str| site.folder.run(&format!("retire {flags} --api-endpoint {}", site.sim.url));
    let plan = retire("");
    assert!(plan.stdout.contains("Changes: 8 planned."), "{}", plan.stdout);
    assert!(plan.stderr.contains("A running agent") && plan.stderr.contains("daily, internal"), "{}", plan.stderr);
    assert_eq!((site.addresses(), site.scheduled_disks()), (5, 4));
    assert_eq!(retire("--apply").code, 0);
    assert_eq!((site.addresses(), site.records("TXT"), site.scheduled_disks()), (1, 0, 0));
    assert_eq!(retire("--output json").json()["changes"], json!([]));
}

#[test]
fn removal_of_one_rule_beside_a_running_agent() {
    let (site, _) = Site::new();
    let agent = site.deploy(&POLICY.replace("name: internal,", "name: internal, mode: report,"));
    assert_eq!(site.run("retire --rule internal --keep-records --apply").code, 0);
    site.send(&agent, "sweep");
    assert_eq!((site.addresses(), site.records("TXT"), site.scheduled_disks()), (5, 0, 4));
}
