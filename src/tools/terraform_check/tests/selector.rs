use regex::Regex;

use super::{
    super::selector::{Name, pattern, selectors},
    ZONE,
};
use crate::config::Selector;

fn vms(names: impl Iterator<Item = String>) -> Vec<Name> {
    let mut vms: Vec<_> = names.map(|name| Name::Vm(format!("{ZONE}/instances/{name}").parse().unwrap())).collect();
    vms.sort();
    vms
}

#[test]
fn each_name_is_tied_to_its_kind_project_and_place() {
    let mut names = vms(["a", "b"].map(String::from).into_iter());
    names.push(Name::Disk("projects/example.com:lab/regions/us-east1/disks/a".parse().unwrap()));
    let expected = concat!(
        r#"(kind == "disk" && project == "example.com:lab" && zone == "" && region == "us-east1" && name in ["a"]) || "#,
        r#"(kind == "instance" && project == "shop" && zone == "us-central1-a" && name in ["a", "b"])"#,
    );
    assert_eq!(selectors(&Vec::from_iter(&names)), [expected]);
    assert_eq!(selectors(&[]), [""; 0]);
}

#[test]
fn thousands_of_numbered_vms_fit() {
    let names = vms((0..3000).map(|number| format!("web-{number}")));
    assert_eq!(selectors(&Vec::from_iter(&names)).len(), 1);
}

#[test]
fn unrelated_names_are_spread_over_several_selectors() {
    let mut random = fastrand::Rng::with_seed(1);
    let names = vms((0..1000).map(|_| (0..20).map(|_| random.lowercase()).collect()));
    let texts = selectors(&Vec::from_iter(&names));
    assert!(texts.len() > 1 && texts.iter().all(|text| text.parse::<Selector>().is_ok()));
    let patterns: Vec<_> =
        texts.iter().map(|text| Regex::new(text.split('"').rev().nth(1).unwrap()).unwrap()).collect();
    for name in &names {
        let Name::Vm(vm) = name else { unreachable!() };
        let is_listed = texts.iter().any(|text| text.contains(&format!(r#""{}""#, vm.name())));
        assert!(is_listed || patterns.iter().any(|pattern| pattern.is_match(vm.name())), "{vm}");
    }
}

#[test]
fn a_pattern_matches_its_names_and_no_other() {
    let longer = |stems: &[String]| -> Vec<String> {
        stems.iter().flat_map(|stem| "-0123456789ab".chars().map(move |end| format!("{stem}{end}"))).collect()
    };
    let short = vec!["a".to_owned()];
    let all = [short.clone(), longer(&short), longer(&longer(&short))].concat();
    let mut random = fastrand::Rng::with_seed(1);
    for percent in 1..=100 {
        let mut names: Vec<_> = all.iter().map(String::as_str).filter(|_| random.u8(0..100) < percent).collect();
        names.sort_unstable();
        let regex = Regex::new(&format!("^{}$", pattern(&names))).unwrap();
        for name in all.iter().map(String::as_str).chain(["a.", "a000", "b0"]) {
            assert_eq!(regex.is_match(name), names.contains(&name), "{name} by {regex}");
        }
    }
}
