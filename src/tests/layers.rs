//! Each module uses only what `ARCHITECTURE.md` allows it, and imports form no cycle. The pure modules do no I/O, and only
//! the ways in and out know of flags or a terminal.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::Regex;

/// Each module, and the others that it may use. `cli` and `tests` may use them all.
const LAYERS: &[(&str, &[&str])] = &[
    ("model", &[]),
    ("config", &["model"]),
    ("policy", &["model", "config"]),
    ("intake", &["model"]),
    ("cloud", &["model"]),
    ("store", &["model", "config", "cloud"]),
    ("engine", &["model", "config", "policy", "intake", "cloud", "store"]),
    ("telemetry", &[]),
    ("server", &["model", "intake", "cloud", "engine", "telemetry"]),
    ("tools", &["model", "config", "policy", "intake", "cloud", "store", "engine"]),
    ("sim", &["model", "config", "intake", "cloud", "store", "engine", "server", "tools"]),
];
/// From the top down. The files beside them are below them all.
const ENGINE_PARTS: [&str; 3] = ["dispatch", "reconcile", "write"];
/// The folders whose files may import each other in a cycle, because their types refer to each other.
const MAY_HAVE_CYCLES: &[&str] =
    &["cloud", "cloud::compute", "model", "policy", "policy::dns", "policy::labels", "sim::google"];
const PURE: [&str; 3] = ["model", "config", "policy"];
const READS_FILES: &str = "config::input";
const WAYS_IN_AND_OUT: [&str; 3] = ["cli", "server", "telemetry"];

const IO: &str = r"\b(tokio|tokio_util|reqwest|axum|futures|tracing|opentelemetry|backon|fastrand|google_cloud_\w+|fs|env|process|io|thread)::|\b(async|await|TcpStream|TcpListener|UdpSocket|SystemTime|Instant|Timestamp::now|Zoned::now)\b|\be?print(ln)?!";
const TERMINAL: &str =
    r"\b(clap|clap_complete|console|dialoguer|indicatif)::|\b(stdout|stderr|ExitCode)\b|\be?print(ln)?!";

type ModulePath = Vec<String>;
/// Each module's name, and the names of those that it imports.
type Graph = BTreeMap<String, BTreeSet<String>>;

/// Each source file by its module's path, without its tests, comments and strings.
static SOURCES: LazyLock<BTreeMap<ModulePath, String>> = LazyLock::new(|| {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let noise = Regex::new(r#"(?s)"(\\.|[^"\\])*"|'"'|//[^\n]*"#).unwrap();
    let source = |file: PathBuf| {
        let stem = file.strip_prefix(&src).unwrap().with_extension("");
        let module: ModulePath = stem.iter().map(|it| it.to_str().unwrap().into()).filter(|it| it != "mod").collect();
        let text = std::fs::read_to_string(&file).unwrap();
        (module, noise.replace_all(text.split("#[cfg(test)]\nmod tests {").next().unwrap(), "").into())
    };
    let is_product = |(module, _): &(ModulePath, _)| !module.iter().any(|it| it == "tests" || it == "main");
    rust_files(&src).into_iter().map(source).filter(is_product).collect()
});

/// Each module, with each other module that it takes something from.
static IMPORTS: LazyLock<Vec<(ModulePath, ModulePath)>> = LazyLock::new(|| {
    let start = Regex::new(r"\b(crate|super)::").unwrap();
    let mut imports = Vec::new();
    for (module, code) in &*SOURCES {
        for found in start.find_iter(code).filter(|found| !code[..found.start()].ends_with("::")) {
            let paths = paths_at(&code[found.start()..]).into_iter();
            imports.extend(paths.map(|path| (module.clone(), defining_module(&absolute(module, &path)))));
        }
    }
    imports
});

fn rust_files(path: &Path) -> Vec<PathBuf> {
    if path.is_dir() {
        return std::fs::read_dir(path).unwrap().flat_map(|entry| rust_files(&entry.unwrap().path())).collect();
    }
    Vec::from_iter(path.extension().is_some_and(|it| it == "rs").then(|| path.into()))
}

/// The paths with which `code` starts: `a::b` and `a::c::d` for `a::{b, c::d}`.
fn paths_at(code: &str) -> Vec<ModulePath> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\w+(::)?|\S").unwrap());
    let (mut paths, mut path, mut groups) = (Vec::new(), Vec::new(), Vec::new());
    for token in TOKEN.find_iter(code).map(|found| found.as_str()) {
        match token {
            "{" => groups.push(path.len()),
            "}" => _ = groups.pop(),
            "," => path.truncate(*groups.last().unwrap()),
            _ if token.ends_with("::") => path.push(token.trim_end_matches(':').to_owned()),
            name => paths.push([&path[..], &[name.to_owned()]].concat()),
        }
        if groups.is_empty() && !token.ends_with("::") {
            break;
        }
    }
    paths
}

fn absolute(from: &[String], path: &[String]) -> ModulePath {
    match path[0].as_str() {
        "crate" => path[1..].into(),
        "super" => absolute(&from[..from.len() - 1], &path[1..]),
        _ => [from, path].concat(),
    }
}

/// The module in which an item is defined, behind any `use` in a `mod.rs`.
fn defining_module(item: &[String]) -> ModulePath {
    let length = (0..=item.len()).rev().find(|&length| SOURCES.contains_key(&item[..length])).unwrap_or(0);
    let (module, rest) = item.split_at(length);
    let uses = SOURCES.get(module).into_iter().flat_map(|code| code.split("use ").skip(1)).flat_map(paths_at);
    let mut of_children = uses.filter(|path| SOURCES.contains_key(&[module, &path[..1]].concat()));
    match of_children.find(|path| rest.first().is_some_and(|name| path.last() == Some(name))) {
        Some(path) => defining_module(&[module, &path].concat()),
        None => module.into(),
    }
}

/// The imports among a folder's files and folders. What its own `mod.rs` defines is left out.
fn imports_within(folder: &[String]) -> Graph {
    let child = |module: &ModulePath| module.strip_prefix(folder)?.first().cloned();
    let mut graph: Graph = SOURCES.keys().filter_map(child).map(|name| (name, BTreeSet::new())).collect();
    for (from, to) in IMPORTS.iter().filter_map(|(from, to)| child(from).zip(child(to))) {
        graph.get_mut(&from).unwrap().extend((from != to).then_some(to));
    }
    graph
}

/// The modules that are in a cycle or lead to one: what is left once those that import none of the rest are removed.
fn tangled(mut graph: Graph) -> Vec<String> {
    while let Some((leaf, _)) = graph.iter().find(|(_, imports)| imports.iter().all(|it| !graph.contains_key(it))) {
        graph.remove(&leaf.clone());
    }
    graph.into_keys().collect()
}

fn assert_absent(pattern: &str, is_covered: impl Fn(&ModulePath) -> bool) {
    let pattern = Regex::new(pattern).unwrap();
    for (module, code) in SOURCES.iter().filter(|(module, _)| is_covered(module)) {
        assert_eq!(pattern.find(code).map(|found| found.as_str()), None, "{}", module.join("::"));
    }
}

#[test]
fn no_module_reaches_past_its_layer() {
    let mut graph = imports_within(&[]);
    graph.remove("cli");
    for (module, may_use) in LAYERS {
        let imports = graph.remove(*module).unwrap_or_else(|| panic!("there is no module {module}"));
        let forbidden: Vec<_> = imports.iter().filter(|other| !may_use.contains(&other.as_str())).collect();
        assert!(forbidden.is_empty(), "{module} may not use {forbidden:?}");
    }
    assert!(graph.is_empty(), "add {:?} to LAYERS and to ARCHITECTURE.md", graph.keys());
}

#[test]
fn the_simulated_cloud_shares_no_code_with_the_agent() {
    let google = ["sim", "google"].map(String::from);
    let imports: Vec<_> = IMPORTS.iter().filter(|(from, _)| from.starts_with(&google)).collect();
    assert!(!imports.is_empty());
    assert_eq!(imports.iter().find(|(_, to)| !to.starts_with(&google)), None);
}

#[test]
fn the_parts_of_the_engine_call_only_downward() {
    let graph = imports_within(&["engine".into()]);
    assert!(graph["dispatch"].contains("reconcile") && graph["reconcile"].contains("write"));
    let height = |name: &str| ENGINE_PARTS.iter().rev().position(|part| *part == name);
    for (from, imports) in &graph {
        assert_eq!(imports.iter().find(|to| height(to) > height(from)), None, "{from} calls upward");
    }
}

#[test]
fn imports_form_no_cycle_among_modules_or_within_one() {
    let root = Vec::new();
    let with_cycles: BTreeMap<_, _> = (SOURCES.keys().chain([&root]))
        .map(|folder| (folder.join("::"), tangled(imports_within(folder))))
        .filter(|(_, tangled)| !tangled.is_empty())
        .collect();
    assert_eq!(Vec::from_iter(with_cycles.keys()), MAY_HAVE_CYCLES, "{with_cycles:?}");
}

#[test]
fn pure_modules_do_no_io() {
    assert_absent(IO, |module| PURE.contains(&module[0].as_str()) && module.join("::") != READS_FILES);
}

#[test]
fn only_the_ways_in_and_out_know_of_flags_or_a_terminal() {
    assert_absent(TERMINAL, |module| !WAYS_IN_AND_OUT.contains(&module[0].as_str()));
}

#[test]
fn an_import_is_followed_through_groups_and_through_mod_files() {
    let paths = paths_at("crate::{engine::{Engine, write::{budget}}, model}; other::Name");
    let modules: Vec<_> = paths.iter().map(|path| defining_module(&absolute(&[], path)).join("::")).collect();
    assert_eq!(modules, ["engine::dispatch::engine", "engine::write::budget", "model"]);
}

#[test]
fn a_cycle_is_noticed() {
    let edges = [("a", "b"), ("b", "c"), ("c", "a"), ("d", "e")];
    assert_eq!(tangled(edges.map(|(from, to)| (from.into(), [to.into()].into())).into()), ["a", "b", "c"]);
}

#[test]
fn io_and_printing_are_noticed() {
    let (io, terminal) = (Regex::new(IO).unwrap(), Regex::new(TERMINAL).unwrap());
    for line in ["use tokio::time;", "std::fs::read(p)", "Timestamp::now()"] {
        assert!(io.is_match(line), "{line}");
    }
    for line in ["#[derive(clap::Args)]", "use console::style;", "eprintln!()", "std::io::stdout()"] {
        assert!(terminal.is_match(line), "{line}");
    }
}
