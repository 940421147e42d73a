//! Page sizes and page tokens. A token names the last item served, so pages are not a consistent snapshot.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE;

use super::{
    refusal::{Outcome, Refusal},
    request::{Api, Request},
};

/// Compute accepts no larger `maxResults`. The other APIs lower a size that is too large.
const COMPUTE_MAX_RESULTS: usize = 500;

pub struct Pager {
    size: usize,
    /// The key of the last item of the previous page.
    pub after: Option<String>,
    /// The token that a fault gives out again in place of the next one.
    repeated: Option<String>,
}

impl Pager {
    /// Reads the size and the token of a request. The server's `limit` wins over a larger size.
    pub fn new(request: &Request, limit: usize) -> Outcome<Self> {
        let parameter = if request.api.is_classic() { "maxResults" } else { "pageSize" };
        let size = match request.parameter(parameter).map(str::parse::<usize>) {
            None | Some(Ok(0)) => limit,
            Some(Ok(size)) if request.api == Api::Compute && size > COMPUTE_MAX_RESULTS => {
                let rule = format!("Must be less than or equal to {COMPUTE_MAX_RESULTS}");
                return Err(Refusal::invalid_field(parameter, size, &rule));
            }
            Some(Ok(size)) => size.min(limit),
            Some(Err(_)) => return Err(request.bad(format!("Invalid value for '{parameter}'."))),
        };
        let decode = |token| {
            let key = URL_SAFE.decode(token).ok().and_then(|key| String::from_utf8(key).ok());
            key.ok_or_else(|| request.bad("Invalid value for 'pageToken'."))
        };
        let token = request.parameter("pageToken");
        let repeated = token.filter(|_| request.repeats_page_token).map(String::from);
        Ok(Self { size: size.max(1), after: token.map(decode).transpose()?, repeated })
    }

    /// One page of `items`, which start after the token, and the next token if any remain.
    pub fn take<T>(&self, mut items: impl Iterator<Item = T>, key: impl Fn(&T) -> String) -> (Vec<T>, Option<String>) {
        let page: Vec<T> = items.by_ref().take(self.size).collect();
        let token = items.next().and(page.last()).map(|last| URL_SAFE.encode(key(last)));
        (page, self.repeated.clone().or(token))
    }

    /// The same for a short list that starts at its beginning and is sorted by `key`.
    pub fn cut<T>(&self, items: impl Iterator<Item = T>, key: impl Fn(&T) -> String) -> (Vec<T>, Option<String>) {
        self.take(items.skip_while(|item| self.after.as_ref().is_some_and(|after| key(item) <= *after)), &key)
    }
}
