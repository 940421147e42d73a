//! Lists and aggregated lists, with their filters, pages and unreachable zones.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Kind, Name, Scope};
use crate::sim::google::{
    cloud::Cloud,
    json::{self, Json},
    refusal::{Outcome, Refusal, Reply},
    request::Request,
};

pub const LIST_PARAMETERS: [&str; 5] = ["filter", "maxResults", "orderBy", "pageToken", "returnPartialSuccess"];

/// Resources with their JSON text, and the token of the next page.
type Page<'a> = (Vec<(&'a Name, Cow<'a, str>)>, Option<String>);

impl Cloud {
    /// `collection` is a name whose last part is empty.
    pub(super) fn list(&self, request: &Request, collection: Name) -> Reply {
        self.admit(request, &collection, &LIST_PARAMETERS, "list")?;
        let (page, token) = self.page(request, &collection, Some(&collection.scope))?;
        let link = collection.link().trim_end_matches('/').to_owned();
        let (kind, id) = (format!("{}List", collection.kind.tag()), link.split_once("/v1/").map(|(_, id)| id));
        let envelope = json!({"kind": kind, "id": id, "selfLink": link, "nextPageToken": token});
        let items: Vec<&str> = page.iter().map(|(_, text)| text.as_ref()).collect();
        Ok(with_items(envelope, (!items.is_empty()).then(|| format!("[{}]", items.join(",")))))
    }

    pub(super) fn aggregated_list(&self, request: &Request, project: &str, collection: &str) -> Reply {
        let kind = Kind::parse(collection).filter(|kind| kind.spec().has_aggregated_list);
        let kind = kind.ok_or_else(|| request.no_route())?;
        request.allow(&[&LIST_PARAMETERS[..], &["includeAllScopes"]].concat())?;
        self.authorize(request, &format!("compute.{collection}.list"), &format!("projects/{project}"))?;
        let unreachable: Vec<Scope> = (self.unreachable_zones.iter())
            .filter(|zone| self.is_out_of_reach(request, zone))
            .map(|zone| Scope::Zone(zone.as_str().into()))
            .filter(|zone| kind.lives_in(zone))
            .collect();
        if !unreachable.is_empty() && !request.flag("returnPartialSuccess") {
            return Err(Refusal::unavailable("Some zones are currently unavailable."));
        }
        let (page, token) = self.page(request, &Name::new(kind, project, Scope::Global, ""), None)?;

        let warning = |code, message| json!({"warning": {"code": code, "message": message}}).to_string();
        let mut scopes = BTreeMap::new();
        let empty = if kind == Kind::Instance { "zones/asia-east1-a" } else { "regions/asia-east1" };
        scopes.insert(
            empty.to_owned(),
            warning("NO_RESULTS_ON_PAGE", "There are no results for this scope on this page."),
        );
        for run in page.chunk_by(|one, next| one.0.scope == next.0.scope) {
            let items: Vec<&str> = run.iter().map(|(_, text)| text.as_ref()).collect();
            scopes.insert(run[0].0.scope.to_string(), format!("{{\"{collection}\":[{}]}}", items.join(",")));
        }
        let mut envelope = json!({"kind": format!("{}AggregatedList", kind.tag()), "nextPageToken": token});
        // Only the first page tells, so a client has to remember.
        for zone in unreachable.iter().filter(|_| request.parameter("pageToken").is_none()) {
            scopes.insert(zone.to_string(), warning("UNREACHABLE", "The scope is unreachable."));
            envelope.push("unreachables", zone.to_string());
        }
        let scopes: Vec<String> = scopes.iter().map(|(scope, list)| format!("{}:{list}", json!(scope))).collect();
        Ok(with_items(envelope, Some(format!("{{{}}}", scopes.join(",")))))
    }

    fn page(&self, request: &Request, first: &Name, scope: Option<&Scope>) -> Outcome<Page<'_>> {
        let (pager, filter) = (self.pager(request)?, Filter::of(request)?);
        let start = match &pager.after {
            None => first.clone(),
            Some(after) => Name::parse(after)
                .filter(|after| after.kind == first.kind && after.project == first.project)
                .ok_or_else(|| request.bad("Invalid value for 'pageToken'."))?,
        };
        let resources = (self.store.after(start))
            .take_while(|(name, _)| scope.is_none_or(|scope| name.scope == *scope))
            .filter(|(name, _)| !self.is_out_of_reach(request, name.scope.location()) && !self.is_hidden(request, name))
            .map(|(name, text)| match name.kind {
                Kind::Group => (name, self.group(name).map_or(text.into(), |group| group.to_string().into())),
                _ => (name, Cow::from(text)),
            })
            .filter(|(_, text)| filter.0.is_empty() || filter.accepts(&json::parse(text)));
        Ok(pager.take(resources, |(name, _)| name.to_string()))
    }
}

/// Adds JSON text as the `items` of an envelope, without parsing it.
fn with_items(envelope: Value, items: Option<String>) -> String {
    let envelope = envelope.compact().to_string();
    match items {
        Some(items) => format!("{{\"items\":{items},{}", &envelope[1..]),
        None => envelope,
    }
}

/// The part of Compute's filter language that is simulated: `a = b`, `a != b` and `a:*`, all of which must hold.
struct Filter(Vec<Term>);

struct Term {
    pointer: String,
    /// `None` asks only whether the field is there.
    value: Option<String>,
    negated: bool,
}

impl Filter {
    fn of(request: &Request) -> Outcome<Self> {
        let (filter, order) = (request.parameter("filter"), request.parameter("orderBy"));
        if order.is_some_and(|order| filter.is_some() || order != "name") {
            return Err(request.bad("A list can be ordered only by name, and not together with a filter."));
        }
        let text = filter.unwrap_or_default().replace(" AND ", "(");
        let terms = text.split(['(', ')']).map(str::trim).filter(|term| !term.is_empty()).map(|term| {
            Term::parse(term)
                .ok_or_else(|| Refusal::invalid_field("filter", term, "The simulator takes =, != and :* only."))
        });
        terms.collect::<Outcome<_>>().map(Self)
    }

    fn accepts(&self, resource: &Value) -> bool {
        self.0.iter().all(|term| {
            let field = resource
                .pointer(&term.pointer)
                .map(|field| field.as_str().map_or_else(|| field.to_string(), String::from));
            term.negated != (field.is_some() && (term.value.is_none() || term.value == field))
        })
    }
}

impl Term {
    fn parse(term: &str) -> Option<Self> {
        let (field, value) = match term.strip_suffix(":*") {
            Some(field) => (field, None),
            None => term.split_once('=').map(|(field, value)| (field, Some(value.trim().trim_matches('"'))))?,
        };
        let (field, negated) = field.strip_suffix('!').map_or((field, false), |field| (field, true));
        let plain = !field.trim().contains([' ', '<', '>']) && value.is_none_or(|value| !value.contains([' ', '*']));
        plain.then(|| Self {
            pointer: format!("/{}", field.trim().replace('.', "/")),
            value: value.map(String::from),
            negated,
        })
    }
}
