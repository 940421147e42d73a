use regex::Regex;

use super::{
    super::selector::{Name, fitting, pattern},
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
    assert_eq!(fitting(&Vec::from_iter(&names)), Some((expected.into(), 3)));
    assert_eq!(fitting(&[]), None);
}

#[test]
fn thousands_of_numbered_vms_fit() {
    let names = vms((0..3000).map(|number| format!("web-{number}")));
    assert_eq!(fitting(&Vec::from_iter(&names)).unwrap().1, names.len());
}

#[test]
fn names_that_do_not_fit_are_left_off_the_end() {
    let mut random = fastrand::Rng::with_seed(1);
    let names = vms((0..400).map(|_| (0..20).map(|_| random.lowercase()).collect()));
    let (text, count) = fitting(&Vec::from_iter(&names)).unwrap();
    assert!((150..names.len()).contains(&count), "{count}");
    assert!(text.parse::<Selector>().is_ok());
    let regex = Regex::new(text.split('"').rev().nth(1).unwrap()).unwrap();
    let matched = names.iter().map(|name| matches!(name, Name::Vm(vm) if regex.is_match(vm.name())));
    assert!(matched.eq((0..names.len()).map(|index| index < count)));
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
