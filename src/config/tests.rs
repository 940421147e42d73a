//! The policy file: what loads, and the message for each mistake.

use super::{selector::MAX_EXPRESSION_DEPTH, *};
use crate::model::{Cadence, Labels, Location, Raw};

const HEAD: &str = "version: 1\nid: main\nscope: {organization: 123456789012}\n";

fn load(rules: &str) -> Config {
    Config::parse("test.yaml", &format!("{HEAD}{rules}")).unwrap_or_else(|problems| panic!("{:?}", problems.list))
}

fn refusal(text: &str) -> Problem {
    Config::parse("test.yaml", text).expect_err(text).list.remove(0)
}

fn evaluate(expression: &str, resource: &str) -> Result<bool, String> {
    let raw = Raw::new(resource);
    let facts = Facts {
        provenance: &Default::default(),
        kind: Kind::Instance,
        name: "web",
        project: &"shop".parse().unwrap(),
        location: &Location::Zone("us-east1-b".into()),
        labels: &Labels::from([("env".into(), "prod".into())]),
        gke: false,
        boot: false,
        guest: Default::default(),
        group: "api",
        project_metadata: None,
        project_labels: &Labels::new(),
        folders: &[],
        now: Default::default(),
        resource: &Resource::new(&raw),
    };
    expression.parse::<Selector>().unwrap().evaluate(&facts)
}

#[test]
#[ignore = "needs STEWARD_SHARED"]
fn the_specifications_sample_loads() {
    let path = std::path::Path::new(&std::env::var("STEWARD_SHARED").unwrap()).join("steward.yaml");
    let config = Config::parse("steward.yaml", &std::fs::read_to_string(path).unwrap()).unwrap();
    assert_eq!((config.labels.len(), config.snapshots.len(), config.dns.len(), config.cmek.len()), (1, 2, 1, 1));
}

#[test]
#[ignore = "needs STEWARD_SHARED"]
fn the_specifications_sample_of_later_fields_loads() {
    let path = std::path::Path::new(&std::env::var("STEWARD_SHARED").unwrap()).join("steward-next.yaml");
    let config = Config::parse("steward-next.yaml", &std::fs::read_to_string(path).unwrap()).unwrap();
    assert_eq!(config.prices.own(), ["pd-ssd"]);
}

#[test]
#[ignore = "needs STEWARD_SHARED"]
fn the_specifications_full_sample_loads() {
    let path = std::path::Path::new(&std::env::var("STEWARD_SHARED").unwrap()).join("steward-full.yaml");
    let text = std::fs::read_to_string(path).unwrap();
    let config = Config::parse("steward-full.yaml", &text).unwrap();
    assert_eq!((config.labels.len(), config.snapshots.len(), config.dns.len(), config.cmek.len()), (1, 1, 3, 1));
    assert_eq!(config.notify.len(), 2);
    assert!(config.warnings(jiff::Timestamp::now()).is_empty());
}

#[test]
#[ignore = "needs STEWARD_SHARED"]
fn the_specifications_sample_of_the_newer_fields_loads() {
    let path = std::path::Path::new(&std::env::var("STEWARD_SHARED").unwrap()).join("steward-next.yaml");
    let config = Config::parse("steward-next.yaml", &std::fs::read_to_string(path).unwrap()).unwrap();
    assert_eq!((config.labels.len(), config.snapshots[0].max_age()), (1, None));
    assert!(config.notify[0].when.as_ref().unwrap().selector().uses("finding"));
}

#[test]
fn a_file_writes_nothing_unless_it_says_so() {
    let rules = "labels: [{name: a, keys: [x], mode: enforce}, {name: b, keys: [y], mode: report}]\n";
    assert!(!load(rules).enforces(PolicyName::Labels, "a"));
    let enforcing = load(&format!("mode: enforce\n{rules}"));
    assert!(enforcing.enforces(PolicyName::Labels, "a") && !enforcing.enforces(PolicyName::Labels, "b"));
}

#[test]
fn each_mistake_gets_its_line_its_column_and_a_way_out() {
    let snapshot = "snapshots:\n  - name: a\n    retain_days: 1\n    ";
    let daily = "snapshots: [{name: a,\n    retain_days: 1,\n    schedule: {daily: '03:00'},\n    ";
    let dns = "dns:\n  - name: a\n    zone: projects/p/managedZones/z\n    ";
    let cmek = "cmek:\n  - name: a\n    key: projects/p/locations/l/keyRings/r/cryptoKeys/k\n    ";
    let labels = "labels:\n  - name: a\n    keys: [x]\n    ";
    let named = "dns: [{name: a,\n    zone: projects/p/managedZones/z,\n    hostname: '{name}.{project}',\n    ";
    let notify = "notify:\n  - name: a\n    topic: projects/p/topics/t\n    ";
    let ring = "projects/p/locations/l/keyRings/r/cryptoKeys";
    let migrating = &format!("cmek:\n  - key: {ring}/*\n    migrate_from: [{ring}/old]\n    ");
    for (head, line, column, says) in [
        (labels, "prun: true", 5, "did you mean `prune`"),
        (labels, "disks: al", 12, "did you mean `all`"),
        (labels, "when: 'lables.env == \"x\"'", 11, "did you mean `labels`"),
        (labels, "when: 'name.startswith(\"x\")'", 11, "did you mean `startsWith`"),
        (labels, "when: 'labels.exist(k, k == \"x\")'", 11, "did you mean `exists`"),
        (labels, "when: 'name = \"x\"'", 11, "not valid CEL"),
        ("labels:\n  - name: a\n    disks: all\n    ", "keys: [ok, Cost Center]", 16, "try `cost-center`"),
        ("labels:\n  - name: a\n    disks: all\n    ", "keys: [goog-gke-node]", 12, "never copied"),
        ("labels:\n  - {name: a, keys: [x]}\n  - keys: [y]\n    ", "name: a", 11, "two labels rules are named `a`"),
        (labels, "from: [vm, projet]", 16, "did you mean `project`"),
        (labels, "from: []", 11, "no source"),
        (labels, "from: [vm, vm]", 11, "listed twice"),
        ("labels:\n  - {name: a, keys: [x],\n    prune: true,\n    ", "from: [project]}", 11, "`prune` follows the VM"),
        (labels, "aliases: {y: [z]}", 18, "does not copy `y`"),
        (labels, "values: {y: a}", 17, "does not copy `y`"),
        (labels, "values: {x: ''}", 17, "no value"),
        (labels, "values: {x: 'name}'}", 17, "never opened"),
        (labels, "values: {x: '{owner}'}", 17, "unknown field {owner}"),
        (labels, "aliases: {x: [x]}", 19, "alias of itself"),
        (labels, "aliases: {x: [Z]}", 19, "lower-case"),
        ("labels:\n  - name: a\n    keys: [x, y]\n    ", "aliases: {x: [z], y: [z]}", 27, "both `x` and `y`"),
        (daily, "max_age: 24h}]", 14, "at least `26h`"),
        (daily, "max_age: 26}]", 14, "such as `26h`"),
        (daily, "renamed_from: [a]}]", 20, "only one rule"),
        (daily, "renamed_from: [b, b]}]", 23, "only one rule"),
        ("checks:\n  - name: a\n    assert: 'true'\n    ", "kind: address", 11, "address"),
        (snapshot, "schedule: {daily: '03:30'}", 23, "write \"03:00\""),
        (snapshot, "schedule: {hourly: {every: 24, from: '0:00'}}", 15, "use `daily`"),
        (dns, "hostname: '{nmae}.{project}'", 15, "did you mean `name`"),
        (dns, "hostname: '{hostname}.{project}'", 15, "list the `projects`"),
        (named, "aliases: ['{labels.alias}']}]", 15, "another project's name"),
        (named, "aliases: ['{name}.{project}']}]", 15, "has this name already"),
        (
            "dns:\n  - name: a\n    hostname: a\n    ",
            "zone: projects/{region}/managedZones/z",
            11,
            "the fields are {project}",
        ),
        (
            "cmek:\n  - name: a\n    rewrap: true\n    ",
            "key: projects/p/locations/l/keyRings/r/cryptoKeys/k*",
            10,
            "`cryptoKeys/*`",
        ),
        (
            "dns: [{name: a,\n    hostname: a,\n    adopt: true,\n    ",
            "zone: projects/{project}/managedZones/z}]",
            11,
            "needs quotes",
        ),
        (notify, "when: 'finding.cod == \"x\"'", 11, "has no `cod`"),
        (notify, "when: 'finding.severity == \"medium\"'", 11, "are critical, high, low"),
        (notify, "when: 'labels.team == \"x\"'", 11, "the variables are finding,"),
        (labels, "when: 'finding.code == \"x\"'", 11, "unknown variable"),
        (notify, "when: '345678901234 in folders'", 11, "write `\"345678901234\"`"),
        (notify, "when: 'finding.rule == 1'", 11, "unlike types"),
        ("exemptions:\n  - reason: x\n    policies: [dns]\n    ", "when: 345678901234 in folders", 11, "unlike types"),
        (labels, "when: resource.sizeGb == 100", 11, "write `int(resource.sizeGb)`"),
        (labels, "when: now - duration('6months') > now", 11, "m (minutes)"),
        (notify, "format: chat", 13, "google-chat"),
        (notify, "webhook_env: https://hooks.example/a", 18, "environment variable"),
        ("notify:\n  - topic: projects/p/topics/t\n    webhook_env: URL\n    ", "name: a", 11, "one destination"),
        ("notify:\n  - format: slack\n    when: 'true'\n    ", "name: a", 11, "one destination"),
        (migrating, "name: a", 11, "needs one key"),
        (dns, "hostname: '{name}'", 15, "another project's name"),
        (dns, "hostname: '{name}-{project}'", 15, "another project's name"),
        ("exemptions:\n  - when: 'true'\n    reason: x\n    ", "until: 31/03/2027", 12, "year-month-day"),
        (labels, "prune:\u{a0}true: 1", 5, "no-break space"),
        ("labels:\n  - name: a\n    disks: all\n    ", "keys: team", 11, "expected a list"),
        ("snapshots:\n  - name: a\n    schedule: {daily: '03:00'}\n    ", "retain_days: 14d", 18, "a whole number"),
        (cmek, "rotation_period: 12h", 22, "no faster than `24h`"),
        (
            "checks:\n  - use: baseline\n    enable: []\n    ",
            "disable: [vm-secureboot]",
            15,
            "did you mean `vm-secure-boot`",
        ),
    ] {
        let problem = refusal(&format!("{HEAD}{head}{line}\n"));
        assert!(problem.message.contains(says), "{line}: {}", problem.message);
        assert_eq!((problem.line, problem.column), (Some(7), Some(column)), "{line}: {}", problem.message);
    }
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let text = "version: 1\r\nid: main\r\nscope:\r\n  organization: 123456789012\r\n  folders: [42]\r\n\
                labels: [{name: no, keys: [no, on, y]}]\r\n\
                snapshots:\r\n  - name: a\r\n    retain_days: 7\r\n    schedule:\r\n      weekly:\r\n\
                \x20       - {day: SATURDAY, at: 3:00}\r\n        - day: Monday\r\n          at: 23:00\r\n";
    let config = Config::parse("test.yaml", text).unwrap();
    assert_eq!(config.scope.organization, Some("123456789012".parse().unwrap()));
    assert!(["no", "on", "y"].iter().all(|key| config.labels[0].selects(key)));
    let days =
        [("monday", "23:00"), ("saturday", "03:00")].map(|(day, at)| (day.parse().unwrap(), at.parse().unwrap()));
    assert_eq!(config.snapshots[0].schedule.cadence(), Cadence::Weekly(days.into()));
}

#[test]
fn size_and_depth_past_the_limits_are_refused() {
    assert!(refusal(&"#".repeat(MAX_FILE_BYTES + 1)).message.contains("larger than"));
    assert_eq!(refusal("\r\n").message, "the file is empty");
    let lists = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    let read = |text: String| parse_yaml::<serde_json::Value>("x", &text, MAX_FILE_BYTES, Booleans::AlsoYesAndNo);
    assert!(read(lists(8)).is_ok() && read(lists(100_000)).is_err());
    let nested = |depth| format!("{}true{}", "(".repeat(depth), ")".repeat(depth));
    assert_eq!(evaluate(&nested(MAX_EXPRESSION_DEPTH), "{}"), Ok(true));
    assert!(nested(MAX_EXPRESSION_DEPTH + 1).parse::<Selector>().unwrap_err().contains("nests at most"));
    assert!(nested(2000).parse::<Selector>().unwrap_err().contains("nests at most"));
    assert!(nested(3000).parse::<Selector>().unwrap_err().contains("at most 4096 bytes"));
    let projects: Vec<_> = (0..100).map(|n| format!("project == \"p{n}\"")).collect();
    assert_eq!(evaluate(&projects.join(" || "), "{}"), Ok(false));
}

#[test]
fn an_exemption_holds_through_its_last_day_and_then_warns() {
    let config = load("exemptions: [{when: 'true', reason: audit, until: 2027-03-31}]");
    assert!(config.warnings("2027-03-31T23:59:59Z".parse().unwrap()).is_empty());
    assert!(config.warnings("2027-04-01T00:00:00Z".parse().unwrap())[0].message.contains("ended on 2027-03-31"));
}

#[test]
fn selectors_see_every_variable_and_function() {
    let resource = r#"{"count": 2, "tags": {"items": ["a"]}, "metadata": {"items": [{"key": "k", "value": "v"}]}}"#;
    for expression in [
        r#"kind == "instance" && name == "web" && project == "shop" && group == "api" && !gke && !boot"#,
        r#"zone == "us-east1-b" && region == "us-east1" && labels.env == "prod" && metadata.k == "v""#,
        r#"labels.?team.orValue("none") == "none" && !has(labels.team) && !labels.?team.hasValue()"#,
        r#"resource.count + 1 == 3 && resource.?tags.?items.orValue([]).exists(t, t == "a") && has(resource.tags)"#,
        r#""tags" in resource && size(resource) == 3 && resource["count"] == 2"#,
        r#"name.matches("^w") && name.upperAscii().lowerAscii().split("e").join("e").trim().replace("w", "W") == "Web""#,
        r#"name.charAt(0) + name.substring(1) == "web" && name.indexOf("e") == name.lastIndexOf("e")"#,
        r#"timestamp("2026-01-01T00:00:00Z") + duration("24h") > timestamp("2026-01-01T12:00:00Z") && int("4") == 4"#,
    ] {
        assert_eq!(evaluate(expression, resource), Ok(true), "{expression}");
    }
}

#[test]
fn a_selectors_error_names_a_missing_key_and_never_a_value() {
    let resource = r#"{"metadata": {"items": [{"key": "password", "value": "hunter2"}]}}"#;
    assert_eq!(evaluate("labels.team == 'a'", resource), Err("there is no key `team`".into()));
    for expression in [
        "dyn(metadata.password) + 1 == 2",
        "dyn(metadata.password) == 2",
        "duration(metadata.password) > duration('1h')",
        "labels[metadata.password] == 'a'",
        "int(metadata.password) == 1",
        "metadata.password",
    ] {
        assert!(!evaluate(expression, resource).unwrap_err().contains("hunter2"), "{expression}");
    }
}

#[test]
fn a_key_template_finds_its_project() {
    let template: KeyTemplate =
        "projects/hub/locations/{region}/keyRings/{project}/cryptoKeys/k-{project}".parse().unwrap();
    let key = |ring, name| format!("projects/hub/locations/us/keyRings/{ring}/cryptoKeys/{name}").parse().unwrap();
    assert_eq!(template.project_of(&key("shop", "k-shop")), Some("shop".parse().unwrap()));
    assert!(!template.matches(&key("shop", "k-bank")) && !template.matches(&key("a", "b")));
}

#[test]
fn yaml_never_widens_a_selector_in_silence() {
    for (field, says) in [
        ("when: !gke && boot", "single quotes"),
        ("when: !gke", "single quotes"),
        ("when: ! gke", "single quotes"),
        ("when: !(gke || boot)", "single quotes"),
        ("when:", "blank"),
        ("when: # to do", "blank"),
        ("mode:", ""),
    ] {
        let problem = refusal(&format!("{HEAD}labels:\n  - name: a\n    keys: [x]\n    {field}\n"));
        assert!(problem.message.contains(says) && problem.line == Some(7), "{field}: {problem:?}");
    }
}

#[test]
fn a_negation_that_yaml_would_drop_is_refused_where_it_stands() {
    for (rule, line, column) in [
        ("when:\n      ! gke", 6, 7),
        ("when: # not on GKE\n\n      ! gke", 7, 7),
        ("when:\r      ! gke", 6, 7),
        ("when: !\n      gke", 5, 11),
        ("when:\t!\tgke", 5, 11),
        ("when: ! 'gke'", 5, 11),
        ("when: ! >-\n      gke", 5, 11),
        ("when: &name ! gke", 5, 17),
        ("when : ! gke", 5, 12),
        ("\"when\": ! gke", 5, 13),
        ("? when\n    : ! gke", 6, 7),
        ("when:\n      !gke && boot", 6, 7),
        ("when: !!gke", 5, 11),
        ("{reason: '#é', when: ! gke}", 5, 26),
    ] {
        let problem = refusal(&format!("{HEAD}exemptions:\n  - {rule}\n    reason: x\n"));
        assert!(problem.message.contains("single quotes"), "{rule}: {problem:?}");
        assert_eq!((problem.line, problem.column), (Some(line), Some(column)), "{rule}");
    }
}

#[test]
fn a_negation_that_yaml_keeps_loads() {
    for when in ["'! gke'", ">-\n      ! gke", "boot &&\n      ! gke", "!!str '! gke'"] {
        let config = load(&format!("exemptions:\n  - when: {when}\n    reason: 'not for when: ! gke'\n"));
        assert!(config.exemptions[0].when.source().ends_with("! gke"), "{when}");
    }
}

fn rendered(diagnostic: &dyn miette::Diagnostic) -> String {
    let mut text = String::new();
    let handler = miette::GraphicalReportHandler::new_themed(miette::GraphicalTheme::none());
    handler.render_report(&mut text, diagnostic).unwrap();
    text
}

#[test]
fn a_bad_pattern_is_refused_with_its_line() {
    for (pattern, says) in [("(", "unclosed group"), ("a{30000}", "too large")] {
        let problem = refusal(&format!("{HEAD}exemptions:\n  - reason: x\n    when: name.matches('{pattern}')\n"));
        assert!(problem.message.contains(says) && problem.line == Some(6), "{problem:?}");
    }
    let many = "  - {reason: x, when: \"name.matches('a{19000}')\"}\n".repeat(110);
    assert!(refusal(&format!("{HEAD}exemptions:\n{many}")).message.contains("too large together"));
}

#[test]
fn a_mistake_in_a_very_long_line_is_shown_by_its_place_alone() {
    let text =
        format!("{HEAD}labels: [{{name: a, keys: [{}], prun: true}}]\n", "é".repeat(60) + &", key".repeat(14_000));
    let shown = rendered(&Config::parse("test.yaml", &text).unwrap_err());
    assert!(shown.contains("test.yaml:4:70090") && shown.contains("`prun`") && shown.len() < 1500, "{shown}");
}

#[test]
fn a_mistake_is_shown_with_its_line_and_a_caret() {
    let shown = refusal(&format!("{HEAD}labels: [{{name: a,\tprun: true}}]\r\n")).to_string();
    assert!(shown.starts_with("test.yaml:4:20: unknown field `prun` (did you mean `prune`?); expected"), "{shown}");
    assert!(shown.ends_with("\nlabels: [{name: a,\\tprun: true}]\n                    ^"), "{shown}");
    assert!(refusal(&format!("```yaml\n{HEAD}```\n")).message.contains("code fence"));
}

#[test]
fn neither_a_message_nor_an_excerpt_holds_a_control_character() {
    for mistake in ["# \x1b[2J\x07\nx: 1", "\"\\e[2J\": 1", "mode: \"\\u009b\\r\u{202e}\"", "mode: \x1b[31m\rx: 1"] {
        let shown = rendered(&Config::parse("\x1b.yaml", &format!("{HEAD}{mistake}\n")).unwrap_err());
        assert!(shown.chars().all(|c| c == '\n' || !c.is_control() && c != '\u{202e}'), "{shown:?}");
        assert!(shown.contains("\\u{"), "{shown}");
    }
}

#[test]
fn each_of_many_problems_on_one_line_gets_its_own_place() {
    let rules = vec!["{name: a, keys: [x]}"; 5000].join(", ");
    let problems = Config::parse("test.yaml", &format!("{HEAD}labels: [{rules}]\n")).unwrap_err();
    assert_eq!(problems.list.len(), 4999);
    let last = rendered(&problems.list[4998]);
    assert!(last.contains("test.yaml:4:109995") && last.len() < 1000, "{last}");
}

#[test]
fn a_check_is_named_once_even_through_the_baseline() {
    let own = "{name: vm-vtpm, kind: disk, assert: 'true'}";
    for checks in [
        "{use: baseline}, {use: baseline}".into(),
        format!("{{use: baseline}}, {own}"),
        format!("{own}, {{use: baseline}}"),
    ] {
        let problems = Config::parse("test.yaml", &format!("{HEAD}checks: [{checks}]")).unwrap_err().list;
        assert!(problems.len() == 1 && problems[0].message.contains("two checks are named"), "{problems:?}");
    }
    load(&format!("checks: [{{use: baseline, disable: [vm-vtpm]}}, {own}]"));
}

#[test]
fn a_project_keeps_its_place_in_every_rollout() {
    for (project, from) in [("shop", 8), ("example.com:shop", 21), ("pay", 38), ("lab", 84), ("blog", 94)] {
        assert_eq!(Rollout::reaching(&project.parse().unwrap()).to_string(), format!("{from}%"));
    }
}

#[test]
fn a_larger_rollout_contains_the_smaller_and_holds_about_its_share() {
    let projects: Vec<ProjectId> = (0..2000).map(|number| format!("team-{number}").parse().unwrap()).collect();
    let mut smaller = Vec::new();
    for percent in [0, 1, 10, 50, 99, 100_usize] {
        let share: Rollout = format!("{percent}%").parse().unwrap();
        let held: Vec<_> = projects.iter().filter(|project| share.holds(Some(project))).collect();
        assert!(smaller.iter().all(|project| held.contains(project)));
        let tolerance = if percent % 100 == 0 { 0 } else { 60 };
        assert!(held.len().abs_diff(percent * 20) <= tolerance, "{percent}% holds {}", held.len());
        assert_eq!(share.holds(None), percent == 100);
        smaller = held;
    }
}

#[test]
fn a_bad_rollout_is_refused_at_its_line() {
    for value in ["10", "0.1", "101%", "-1%", "+5%", "2.5%", "'%'", "300%", "half", ""] {
        let problem = refusal(&format!("{HEAD}labels:\n  - name: a\n    keys: [x]\n    rollout: {value}\n"));
        assert_eq!(problem.line, Some(7), "{value}: {problem}");
        assert!(value.is_empty() || problem.message.contains("such as `10%`"), "{value}: {problem}");
    }
}

fn warnings(rules: &str) -> Vec<Problem> {
    load(&format!("mode: enforce\n{rules}")).warnings(jiff::Timestamp::UNIX_EPOCH)
}

#[test]
fn a_rule_that_reports_and_hides_one_that_enforces_is_a_warning() {
    let dns = "zone: projects/p/managedZones/z, hostname: '{name}.{project}'";
    let other_dns = "zone: projects/p/managedZones/z, hostname: 'x-{name}.{project}'";
    let ptr = "reverse_zones: [projects/p/managedZones/r]";
    let key = "key: projects/p/locations/us/keyRings/r/cryptoKeys/k, rotation_period: 90d";
    for (policy, first, second, hides) in [
        ("labels", "keys: [team], mode: report", "keys: [env, team]", true),
        ("labels", "keys: ['*'], mode: report", "keys: [team], when: gke", true),
        ("labels", "keys: [cost-a], mode: report, when: gke", "keys: ['cost-*']", true),
        ("labels", "keys: [team], rollout: 10%", "keys: [team], rollout: 50%", true),
        ("labels", "keys: [team], rollout: 50%", "keys: [team], rollout: 10%", false),
        ("labels", "keys: [team], mode: report", "keys: [env]", false),
        ("labels", "keys: [team]", "keys: [team], mode: report", false),
        ("labels", "keys: [team], mode: report, when: gke", "keys: [team], when: '!gke'", false),
        ("dns", &format!("{dns}, mode: report"), dns, true),
        ("dns", &format!("{dns}, mode: report"), other_dns, false),
        ("dns", &format!("{dns}, {ptr}, mode: report"), &format!("{other_dns}, {ptr}"), true),
        ("cmek", &format!("{key}, rollout: 10%"), key, true),
    ] {
        let found = warnings(&format!("{policy}:\n  - {{name: a, {first}}}\n  - {{name: b, {second}}}\n"));
        let lines: Vec<_> = found.iter().map(|warning| warning.line).collect();
        assert_eq!(lines, if hides { vec![Some(7)] } else { Vec::new() }, "{first} before {second}");
    }
}

#[test]
fn thousands_of_rules_get_one_warning_each_at_most_and_one_for_the_size() {
    let trials = (0..1500).map(|n| format!("  - {{name: t{n}, keys: [k{n}, 'w{n}-*'], mode: report}}\n"));
    let enforcing = (0..1500).map(|n| format!("  - {{name: e{n}, keys: ['*']}}\n"));
    let found = warnings(&format!("labels:\n{}", trials.chain(enforcing).collect::<String>()));
    assert_eq!(found.len(), 1501);
    assert!(found[1500].message.contains("64 KiB"));
}

#[test]
fn the_size_warning_starts_one_byte_past_64_kib() {
    let padding = 65536 - HEAD.len() - "mode: enforce\n".len();
    assert_eq!([padding, padding + 1].map(|bytes| warnings(&"#".repeat(bytes)).len()), [0, 1]);
}

#[test]
fn a_file_reads_the_same_in_each_encoding_and_its_hash_is_that_of_its_bytes() {
    let text = format!("{HEAD}# é\r\n");
    let marked = format!("\u{feff}{text}");
    let utf16 = |order: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(order).collect::<Vec<_>>();
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    for bytes in [text.clone().into(), marked.clone().into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
        std::fs::write(&path, &bytes).unwrap();
        let file = input::PolicyFile::read(&path).unwrap();
        assert_eq!(file.text, text);
        assert_eq!(file.parse().unwrap().sha256, format!("{:x}", Sha256::digest(&bytes)));
    }
}

#[test]
fn a_mistake_in_safe_to_write_is_named_with_its_line() {
    let refusal = |value: &str| {
        let text = format!("version: 1\nid: main\nscope: {{projects: [shop]}}\nsafe_to_write:{value}\n");
        let problem = serde_json::json!(Config::parse("test.yaml", &text).unwrap_err().list[0]);
        (problem["line"].as_u64().unwrap(), problem["message"].as_str().unwrap().to_owned())
    };
    for (value, line, words) in [
        (" maker != 'terafrom'", 4, "there is no maker"),
        ("\n  - gke\n  - nmae == 'web'", 6, "nmae"),
        (" true", 4, "a selector, or a list"),
        (" !gke", 4, "!"),
    ] {
        let (at, message) = refusal(value);
        assert!(at == line && message.contains(words), "{value}: {at} {message}");
    }
}
