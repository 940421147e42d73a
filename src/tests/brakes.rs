//! Budgets, approvals, the pause and fights, and what a plan says of them.

use std::{sync::Arc, time::Duration};

use futures::future::join_all;
use object_store::{ObjectStore, memory::InMemory};
use serde_json::{Value, json};

use super::rig::{DNS, Direct, LABELS, SNAPSHOTS, column, config, simulator};
use crate::{
    engine::{Detail, Engine, Origin},
    model::BrakeKind,
    sim::google::Sim,
    store::State,
};

/// Three projects of four VMs.
const WORLD: &str = "projects:
  - {id: team, count: 3, vms: [{name: web, count: 4, labels: {team: a, env: prod}}]}
  - {id: net-hub, dns_zones: [{name: corp, dns_name: corp.example.}, {name: ten, dns_name: 10.in-addr.arpa.}]}
";
const LIMITS: &str = "limits: {max_deletes: 5, max_overwrites: 5}\n";

struct Deployment {
    sim: Sim,
    store: Arc<dyn ObjectStore>,
}

impl Deployment {
    fn of(world: &str) -> Self {
        Self { sim: simulator(world), store: Arc::new(InMemory::new()) }
    }

    /// A deployment that has brought its world to `rules`.
    async fn settled(rules: &str) -> Self {
        let deployment = Self::of(WORLD);
        deployment.run(rules, json!({"command": "sweep"})).await;
        deployment
    }

    fn agent(&self, rules: &str) -> Engine {
        self.agent_with_default_limits(&[LIMITS, rules].concat())
    }

    fn agent_with_default_limits(&self, rules: &str) -> Engine {
        let engine = Engine::new(config(rules), Arc::new(Direct(self.sim.clone())), None);
        engine.with_state(Arc::new(State::on(self.store.clone())))
    }

    /// Each command goes to a new instance, so all that they share is the store.
    async fn run(&self, rules: &str, command: Value) -> Value {
        let agent = self.agent(rules);
        let outcome = send(&agent, command).await;
        agent.flush().await;
        outcome
    }

    fn step(&self, step: &str) {
        self.sim.step(step.parse().unwrap()).unwrap();
    }

    fn records(&self) -> usize {
        self.sim.dump()["rrsets"].to_string().matches(r#""type":"A""#).count()
    }

    async fn brakes(&self) -> Vec<BrakeKind> {
        State::on(self.store.clone()).controls().await.brakes.into_keys().collect()
    }
}

async fn send(agent: &Engine, command: Value) -> Value {
    let origin = Origin { detail: Detail::Notable, ..Origin::message("test".into()) };
    json!(agent.on_command(&serde_json::from_value(command).unwrap(), &origin).await)
}

fn sweep() -> Value {
    json!({"command": "sweep"})
}

fn reconcile(vm: &str) -> Value {
    let (project, name) = vm.split_once('/').unwrap();
    json!({"command": "reconcile", "targets": [format!("projects/{project}/zones/us-central1-a/instances/{name}")]})
}

fn misspelt() -> String {
    DNS.replace("zone:", "when: '\"taem\" in labels', zone:")
}

#[tokio::test(start_paused = true)]
async fn a_wrong_dns_rule_takes_no_more_than_the_limit_and_additions_go_on() {
    let elsewhere = DNS.replace("zone:", "networks: [projects/team-1/global/networks/other], zone:");
    for wrong in [misspelt(), elsewhere] {
        let deployment = Deployment::settled(DNS).await;
        let rules = [&wrong, LABELS].concat();
        let outcome = deployment.run(&rules, sweep()).await;
        assert_eq!((&outcome["totals"]["applied"], &outcome["totals"]["held"]), (&json!(5 + 12), &json!(7)), "{wrong}");
        assert!(column(&outcome["findings"], "code").contains(&"brake-on".into()));

        // Neither time nor another way in lifts the brake.
        tokio::time::sleep(Duration::from_secs(7200)).await;
        for vm in ["team-1/web-4", "team-2/web-4", "team-3/web-4"] {
            assert_eq!(deployment.run(&rules, reconcile(vm)).await["totals"]["applied"], 0);
        }
        assert_eq!(deployment.brakes().await, [BrakeKind::Removal]);
        deployment.run(DNS, json!({"command": "resume"})).await;
        assert_eq!(deployment.records(), 12);
    }
}

#[tokio::test(start_paused = true)]
async fn a_corrected_hostname_reaches_every_vm_though_the_brake_holds_the_old_names() {
    let rules = DNS.replace("}]", ", reverse_zones: [projects/net-hub/managedZones/ten]}]");
    let deployment = Deployment::of(&WORLD.replace("count: 4", "count: 35"));
    let run = async |rules: &str, command| send(&deployment.agent_with_default_limits(rules), command).await;
    run(&rules.replace("{name}.", "{name}.wrong."), sweep()).await;

    let outcome = run(&rules, sweep()).await;
    let names = deployment.sim.dump()["rrsets"]["projects/net-hub/managedZones/corp"].take();
    let addresses = names.as_array().unwrap().iter().filter(|set| set["type"] == "A");
    let (wrong, right): (Vec<_>, Vec<_>) = addresses.partition(|set| set["name"].to_string().contains(".wrong."));
    assert_eq!(right.len(), 105);
    assert!(column(&outcome["findings"], "code").contains(&"brake-on".into()));
    let pointers = deployment.sim.dump()["rrsets"]["projects/net-hub/managedZones/ten"].take();
    let pointers: Vec<_> = pointers.as_array().unwrap().iter().filter(|set| set["type"] == "PTR").collect();
    assert!(!pointers.is_empty());
    for pointer in pointers {
        assert!(wrong.iter().chain(&right).any(|set| set["name"] == pointer["rrdatas"][0]), "{pointer} dangles");
    }

    run(&rules, json!({"command": "sweep", "max_deletes": outcome["to_approve"]["max_deletes"]})).await;
    assert!(!deployment.sim.dump()["rrsets"].to_string().contains(".wrong."));
}

#[tokio::test(start_paused = true)]
async fn a_minimal_file_overwrites_two_hundred_disks_and_no_file_lifts_the_brake() {
    let vms = "{name: web, count: 450, labels: {team: a}, disks: [{labels: {team: own}}]}";
    let deployment = Deployment::of(&format!("projects: [{{id: shop, vms: [{vms}]}}]"));
    let outcome = send(&deployment.agent_with_default_limits(LABELS), sweep()).await;
    assert_eq!((&outcome["totals"]["applied"], &outcome["totals"]["held"]), (&json!(200), &json!(250)));

    tokio::time::sleep(Duration::from_secs(7200)).await;
    for limits in ["", "limits: {max_overwrites: null}\n", "limits: {max_overwrites: 100000}\n"] {
        let outcome = send(&deployment.agent_with_default_limits(&[limits, LABELS].concat()), sweep()).await;
        assert_eq!(outcome["totals"]["applied"], 0, "{limits}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_plan_draws_nothing_and_gives_the_numbers_that_approve_it() {
    let deployment = Deployment::settled(&[DNS, LABELS].concat()).await;
    (1..=3).for_each(|n| {
        (1..=2).for_each(|vm| deployment.step(&format!("label_disk: {{disk: team-{n}/web-{vm}, labels: {{team: b}}}}")))
    });
    let rules = misspelt() + LABELS;
    let plan = deployment.run(&rules, json!({"command": "sweep", "dry_run": true})).await;
    assert_eq!(plan["to_approve"], json!({"max_deletes": 12, "max_overwrites": 6}));
    assert_eq!((&plan["totals"]["planned"], deployment.brakes().await), (&json!(10), vec![]));

    let applied = deployment.run(&rules, sweep()).await;
    assert_eq!(
        (&applied["totals"]["applied"], &applied["totals"]["held"]),
        (&plan["totals"]["planned"], &plan["totals"]["held"])
    );
    deployment.run(&rules, json!({"command": "sweep", "max_deletes": 6})).await;
    assert_eq!(deployment.records(), 1, "the approval is for all projects together");
    let rest = deployment.run(&rules, json!({"command": "sweep", "max_deletes": 1, "max_overwrites": 1})).await;
    assert_eq!((&rest["totals"]["applied"], &rest["totals"]["held"]), (&json!(2), &json!(0)));
    assert_eq!(deployment.brakes().await, [BrakeKind::Removal, BrakeKind::Overwrite]);
}

#[tokio::test(start_paused = true)]
async fn a_project_that_compute_cannot_find_loses_no_record() {
    let deployment = Deployment::settled(DNS).await;
    deployment.sim.inject("{api: compute, lasting: true, effect: {status: 404}}".parse().unwrap());
    for command in [reconcile("team-1/web-1"), sweep(), json!({"command": "prune-dns"})] {
        assert_eq!(deployment.run(DNS, command).await["failures"][0]["kind"], "not-found");
    }
    assert_eq!(deployment.records(), 12);
}

#[tokio::test(start_paused = true)]
async fn a_weaker_schedule_counts_each_disk_and_a_successor_counts_nothing() {
    let deployment = Deployment::settled(SNAPSHOTS).await;
    let approve = async |rules: &str| {
        let plan = deployment.run(rules, json!({"command": "sweep", "dry_run": true})).await;
        plan["changes"].as_array().unwrap().iter().filter_map(|change| change["cost"]["units"].as_u64()).sum::<u64>()
    };
    assert_eq!(approve(&SNAPSHOTS.replace("14", "30")).await, 0);
    assert_eq!(approve(&SNAPSHOTS.replace("14", "14, storage_location: us")).await, 0);
    assert_eq!(approve(&SNAPSHOTS.replace("14", "1, storage_location: us")).await, 12);
    assert_eq!(approve(&SNAPSHOTS.replace("14", "1")).await, 12);
    let weekly = SNAPSHOTS.replace("daily: '03:00'", "weekly: [{day: monday, at: '03:00'}]");
    assert_eq!(approve(&weekly).await, 12);
    assert_eq!(approve(&weekly.replace("14", "14, storage_location: us")).await, 12);
    let outcome = deployment.run(&SNAPSHOTS.replace("14", "1"), sweep()).await;
    assert_eq!((&outcome["totals"]["applied"], &outcome["totals"]["held"]), (&json!(1), &json!(2)));
}

#[tokio::test(start_paused = true)]
async fn a_write_that_is_refused_gives_its_draw_back() {
    let deployment = Deployment::settled(LABELS).await;
    deployment.step("label_vm: {vm: team-1/web-1, labels: {team: b}}");
    deployment.sim.inject("{path: /setLabels, lasting: true, effect: denied}".parse().unwrap());
    for _ in 0..8 {
        assert_eq!(deployment.run(LABELS, reconcile("team-1/web-1")).await["totals"]["failed"], 1);
    }
    assert_eq!(deployment.brakes().await, []);
}

#[tokio::test(start_paused = true)]
async fn a_pause_stops_another_instances_sweep_within_fifteen_seconds() {
    let deployment = Deployment::settled("").await;
    let slow = Engine::new(
        config(&format!("limits: {{writes_per_minute: 1}}\n{LABELS}{SNAPSHOTS}")),
        Arc::new(Direct(deployment.sim.clone())),
        None,
    );
    let slow = slow.with_state(Arc::new(State::on(deployment.store.clone())));
    let pause = async {
        tokio::time::sleep(Duration::from_secs(45)).await;
        deployment.run("", json!({"command": "pause", "reason": "a test"})).await;
        deployment.sim.counts().writes
    };
    let (outcome, writes_before) = tokio::join!(send(&slow, sweep()), pause);
    assert_eq!((writes_before, deployment.sim.counts().writes), (3, 3));
    assert!(column(&outcome["changes"], "hold").contains(&"paused".into()) && outcome["failures"] == json!([]));
    let resumed = deployment.run(LABELS, json!({"command": "resume"})).await;
    assert!(resumed["totals"]["applied"].as_u64() >= Some(9) && resumed["totals"]["held"] == 0);
}

#[tokio::test(start_paused = true)]
async fn the_same_write_five_times_in_an_hour_is_a_fight_across_instances() {
    let deployment = Deployment::settled("").await;
    let agents = [deployment.agent(LABELS), deployment.agent(LABELS)];
    let mut results = Vec::new();
    for turn in 0..7 {
        let outcome = send(&agents[turn % 2], reconcile("team-1/web-1")).await;
        results.push((outcome["totals"]["applied"] == 1, column(&outcome["findings"], "code") == ["write-fight"]));
        deployment.step(&format!("label_disk: {{disk: team-1/web-1, labels: {{seen: t{turn}}}, remove: [team, env]}}"));
        tokio::time::sleep(Duration::from_secs(30)).await;
    }
    assert_eq!(results, [[(true, false); 5].as_slice(), &[(false, true); 2]].concat());
    tokio::time::sleep(Duration::from_secs(3600)).await;
    assert_eq!(send(&agents[0], reconcile("team-1/web-1")).await["totals"]["applied"], 1);
}

#[tokio::test(start_paused = true)]
async fn passes_that_make_the_same_repair_at_once_are_no_fight() {
    let world = "settings: {latency_ms: 20}\nprojects: [{id: team-1, vms: [{name: web, count: 6}]}]";
    let deployment = Deployment::of(world);
    deployment.run(SNAPSHOTS, sweep()).await;
    let schedule = deployment.sim.dump()["resourcePolicies"].as_object().unwrap().keys().next().unwrap().clone();
    let shorten = json!({"snapshotSchedulePolicy": {"retentionPolicy": {"maxRetentionDays": 3}}});
    let drift = format!("patch_schedule: {{schedule: {schedule}, set: {shorten}}}");
    let agent = deployment.agent(SNAPSHOTS);

    deployment.step(&drift);
    let outcomes = join_all((1..=6).map(|nth| send(&agent, reconcile(&format!("team-1/web-{nth}"))))).await;
    let repairs = outcomes.iter().filter(|outcome| outcome["totals"]["applied"] == 1).count();
    assert!(repairs >= 5, "only {repairs} passes overlapped");

    deployment.step(&drift);
    let outcome = send(&agent, sweep()).await;
    assert_eq!(column(&outcome["changes"], "status"), ["applied"], "{outcome:#}");
}

#[tokio::test(start_paused = true)]
async fn a_vm_that_is_made_again_and_again_is_no_fight() {
    let deployment = Deployment::settled("").await;
    let agent = deployment.agent(&[LABELS, SNAPSHOTS, DNS].concat());
    for _ in 0..8 {
        deployment.step("recreate_vm: team-1/web-1");
        let outcome = send(&agent, reconcile("team-1/web-1")).await;
        assert!(outcome["totals"]["applied"].as_u64() >= Some(3) && outcome["totals"]["held"] == 0, "{outcome:#}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_plan_shows_the_detach_that_follows_from_its_own_label_change() {
    let schedule = SNAPSHOTS.replace("schedule:", "when: 'labels.env == \"prod\"', detach: true, schedule:");
    let rules = [LABELS, &schedule].concat();
    let deployment = Deployment::settled(&rules).await;
    deployment.step("label_vm: {vm: team-1/web-1, labels: {env: dev}}");
    let plan = json!({"command": "sweep", "dry_run": true});
    for (rules, command) in [(format!("mode: report\n{rules}"), sweep()), (rules.clone(), plan), (rules, sweep())] {
        assert_eq!(
            column(&deployment.run(&rules, command).await["changes"], "action"),
            ["set-labels", "detach-schedule"]
        );
    }
}
