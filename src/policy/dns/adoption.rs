//! Records at a name that this deployment does not own: whether they can be taken over, and what to say if not.

use super::{claims::has_same_data, desired::Claim, ownership};
use crate::{
    model::{FindingCode, Marker, Reason, RecordSet, Seen, all_seen, text::clip},
    policy::{Context, recorder::Objection},
};

/// How external-dns marks a name as its own: at the name, or beside it with the record's type as a prefix.
const EXTERNAL_DNS_MARK: &str = "heritage=external-dns";
const SETS_SHOWN: usize = 3;
const CHARACTERS_SHOWN: usize = 80;

/// Returns the objection to taking over `foreign`, the sets at the name that are not Steward's, if there is one.
pub fn objection(cx: &Context<'_>, claim: &Claim<'_>, foreign: &[&RecordSet]) -> Seen<Option<Objection>> {
    let refuse = |why: &str, remedy: &str| {
        let message = format!("{} {why}: {}", claim.name, describe(foreign));
        Ok(Some(Objection::new(FindingCode::NameConflict, Reason::Conflict, message, remedy)))
    };
    let unowned = "has records that this deployment does not own";
    if is_marked_by_another_deployment(cx, foreign) {
        return refuse("belongs to another deployment of Steward", "Retire it there, or give this VM another name.");
    }
    if !resolves_as_claimed(claim, foreign) {
        return refuse(unowned, "Correct or remove the other record, or give this VM another name.");
    }
    if !claim.rule.adopt {
        return refuse(unowned, "The data is the VM's. Set `adopt: true` on the rule to take it over with no outage.");
    }
    if is_external_dns(cx, claim, foreign)? {
        return refuse("belongs to external-dns", "Leave this VM out of the rule, or take the name from external-dns.");
    }
    Ok(None)
}

pub fn is_address(set: &RecordSet) -> bool {
    matches!(&*set.kind, "A" | "AAAA" | "PTR")
}

/// Whether there is an address to take over, and every address there is one that the claim has.
fn resolves_as_claimed(claim: &Claim<'_>, foreign: &[&RecordSet]) -> bool {
    let is_claimed = |set: &RecordSet| claim.sets.iter().any(|wanted| has_same_data(wanted, set));
    // A TXT set with a routing policy has no data, and cannot take the owner's line.
    let is_in_the_way = |set: &&RecordSet| if is_address(set) { !is_claimed(set) } else { set.rrdatas.is_empty() };
    foreign.iter().any(|set| is_address(set)) && !foreign.iter().any(is_in_the_way)
}

/// A mark of a later format counts too.
fn is_marked_by_another_deployment(cx: &Context<'_>, foreign: &[&RecordSet]) -> bool {
    let is_ours = |line: &str| Marker::parse(line).is_some_and(|mark| mark.get("id") == Some(cx.config.id.as_str()));
    let mut lines = foreign.iter().filter(|set| &*set.kind == "TXT").flat_map(|set| &set.rrdatas);
    lines.any(|line| line.trim_start_matches('"').starts_with("steward=") && !is_ours(line))
}

fn is_external_dns(cx: &Context<'_>, claim: &Claim<'_>, foreign: &[&RecordSet]) -> Seen<bool> {
    let beside = |set: &RecordSet| format!("{}-{}", set.kind.to_lowercase(), claim.name).into();
    let addresses = foreign.iter().filter(|set| is_address(set));
    let neighbours = all_seen(addresses.map(|set| cx.view.records(&claim.zone.name, &beside(set))))?;
    let sets = foreign.iter().copied().chain(neighbours.into_iter().filter_map(ownership::txt));
    Ok(sets.flat_map(|set| &set.rrdatas).any(|line| line.contains(EXTERNAL_DNS_MARK)))
}

fn describe(sets: &[&RecordSet]) -> String {
    let one = |set: &&RecordSet| match &*set.rrdatas {
        [] => format!("{} with a routing policy", set.kind),
        data => format!("{} {}", set.kind, clip(&data.join(", "), CHARACTERS_SHOWN)),
    };
    let more = (sets.len() > SETS_SHOWN).then(|| format!("and {} more", sets.len() - SETS_SHOWN));
    sets.iter().take(SETS_SHOWN).map(one).chain(more).collect::<Vec<_>>().join("; ")
}
