//! Faults injected into the agent's requests.

use std::str::FromStr;

use serde::Deserialize;

use super::{
    Error, Step,
    patterns::Patterns,
    refusal::Refusal,
    request::{Api, Request},
    world::from_yaml,
};

/// Which requests go wrong, how often, and how.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fault {
    /// The HTTP method; any by default.
    method: Option<String>,
    /// A substring of the path and query.
    #[serde(default)]
    path: String,
    api: Option<Api>,
    /// The project in the path.
    project: Option<String>,
    /// A resource in the path, or the `parent` of a list, has one of these names.
    names: Option<Patterns>,
    /// Only requests with a page token, or only those without.
    later_pages: Option<bool>,
    /// Only writes, or only reads.
    writes: Option<bool>,
    /// Matching requests to let through first.
    #[serde(default)]
    skip: u64,
    /// Once by default; without limit if the fault is `lasting` or has a `probability`.
    times: Option<u64>,
    #[serde(default)]
    lasting: bool,
    probability: Option<f64>,
    #[serde(default)]
    seed: u64,
    effect: Effect,
}

impl FromStr for Fault {
    type Err = Error;

    fn from_str(yaml: &str) -> Result<Self, Error> {
        from_yaml(yaml)
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Effect {
    /// That status, with the body that the API gives it. 403 is a missing permission.
    Status(u16),
    /// 403 from Compute and DNS, 429 from the others.
    RateLimited,
    Denied,
    /// 403 from VPC Service Controls.
    #[serde(alias = "perimeter")]
    VpcServiceControls,
    /// A constraint of the organization's policy: 412 from Compute and DNS, 400 from the others.
    OrgPolicy,
    NotReady,
    /// The request is served, and the reply never arrives.
    LoseReply,
    /// The request is neither served nor answered.
    Hang,
    /// A page after the first gives its own token as the next.
    RepeatPageToken,
    /// A Compute write is accepted, and its operation fails with this code and no effect.
    FailOperation(String),
    DelayMs(u64),
    Before(Box<Step>),
    After(Box<Step>),
}

/// What all the faults together do to one request.
#[derive(Default)]
pub struct Upset {
    pub refusal: Option<Refusal>,
    pub lose_reply: bool,
    pub hang: bool,
    pub repeat_page_token: bool,
    pub operation_error: Option<String>,
    pub delay_ms: u64,
    pub before: Vec<Step>,
    pub after: Vec<Step>,
}

impl Upset {
    fn spoils_answer(&self) -> bool {
        self.refusal.is_some()
            || self.lose_reply
            || self.hang
            || self.repeat_page_token
            || self.operation_error.is_some()
    }
}

#[derive(Default)]
pub struct Faults(Vec<(Fault, fastrand::Rng)>);

impl Faults {
    pub fn add(&mut self, mut fault: Fault) {
        if !fault.lasting && fault.probability.is_none() {
            fault.times.get_or_insert(1);
        }
        let random = fastrand::Rng::with_seed(fault.seed);
        self.0.push((fault, random));
    }

    /// Uses up the faults that strike this request. Only the first that spoils the answer does, so they queue.
    pub fn spend(&mut self, request: &Request, path_and_query: &str) -> Upset {
        let mut upset = Upset::default();
        for (fault, random) in &mut self.0 {
            let adds_up = matches!(fault.effect, Effect::DelayMs(_) | Effect::Before(_) | Effect::After(_));
            if !fault.matches(request, path_and_query) || (upset.spoils_answer() && !adds_up) || !fault.strikes(random)
            {
                continue;
            }
            match &fault.effect {
                Effect::Status(status) => upset.refusal = Some(refusal(*status, request)),
                Effect::RateLimited if request.api.is_classic() => {
                    upset.refusal = Some(Refusal::new(403, "rateLimitExceeded", "Rate Limit Exceeded"));
                }
                Effect::RateLimited => upset.refusal = Some(refusal(429, request)),
                Effect::Denied => upset.refusal = Some(refusal(403, request)),
                Effect::VpcServiceControls => upset.refusal = Some(Refusal::outside_perimeter(request.api)),
                Effect::OrgPolicy => {
                    let project = request.project().unwrap_or_default();
                    upset.refusal = Some(Refusal::organization_policy(request.api, project));
                }
                Effect::NotReady => upset.refusal = Some(Refusal::not_ready(&request.path)),
                Effect::LoseReply => upset.lose_reply = true,
                Effect::Hang => upset.hang = true,
                Effect::RepeatPageToken => upset.repeat_page_token = true,
                Effect::FailOperation(code) => upset.operation_error = Some(code.clone()),
                Effect::DelayMs(delay) => upset.delay_ms = upset.delay_ms.saturating_add(*delay),
                Effect::Before(step) => upset.before.push(Step::clone(step)),
                Effect::After(step) => upset.after.push(Step::clone(step)),
            }
        }
        self.0.retain(|(fault, _)| fault.times != Some(0));
        upset
    }
}

impl Fault {
    fn matches(&self, request: &Request, path_and_query: &str) -> bool {
        let has_operation = request.api == Api::Compute && request.is_write();
        let is_later_page = request.parameter("pageToken").or(request.parameter("continuation-token")).is_some();
        self.method.as_ref().is_none_or(|method| method.eq_ignore_ascii_case(&request.method))
            && (path_and_query.contains(&self.path) || request.path.contains(&self.path))
            && self.writes.is_none_or(|writes| writes == request.is_write())
            && self.api.is_none_or(|api| api == request.api)
            && self.project.as_deref().is_none_or(|project| request.project() == Some(project))
            && self.later_pages.is_none_or(|later| later == is_later_page)
            && self.names.as_ref().is_none_or(|patterns| request.names().any(|name| patterns.matches(name)))
            && (is_later_page || !matches!(self.effect, Effect::RepeatPageToken))
            && (has_operation || !matches!(self.effect, Effect::FailOperation(_)))
    }

    fn strikes(&mut self, random: &mut fastrand::Rng) -> bool {
        if self.skip > 0 {
            self.skip -= 1;
            return false;
        }
        if self.times == Some(0) || self.probability.is_some_and(|probability| random.f64() >= probability) {
            return false;
        }
        self.times = self.times.map(|times| times - 1);
        true
    }
}

fn refusal(status: u16, request: &Request) -> Refusal {
    let styled =
        |classic, grpc, message| Refusal::new(status, if request.api.is_classic() { classic } else { grpc }, message);
    match (status, request.api) {
        (403, _) => request.forbidden(format!("Permission denied on '{}'", request.path)),
        (404, _) => styled("notFound", "NOT_FOUND", "The resource was not found"),
        (409, Api::Compute | Api::Dns) => Refusal::already_exists(&request.path),
        (409, _) => Refusal::stale_etag(),
        (412, Api::Compute) => Refusal::stale_fingerprint(),
        (412, _) => {
            styled("conditionNotMet", "FAILED_PRECONDITION", "Precondition not met for 'entity.change.deletions[0]'")
        }
        (429, _) => styled("rateLimitExceeded", "RESOURCE_EXHAUSTED", "Rate Limit Exceeded"),
        (500, _) => styled("backendError", "INTERNAL", "Internal error. Please try again or contact Google Support."),
        (501.., _) => styled("backendError", "UNAVAILABLE", "The service is currently unavailable."),
        _ => styled("invalid", "INVALID_ARGUMENT", "The request is invalid."),
    }
}
