//! Cloud Storage's XML API: objects with generations, preconditions and listings.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::body::Bytes;
use axum::http::{HeaderMap, HeaderName, StatusCode, header};
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE;
use jiff::Timestamp;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{
    Sim,
    cloud::Cloud,
    refusal::{Outcome, Refusal},
    request::{Api, Caller, Request},
};

const GENERATION_MATCH: &str = "x-goog-if-generation-match";
const MAX_KEYS: usize = 1000;
const PROLOGUE: &str = "<?xml version='1.0' encoding='UTF-8'?>";

pub type Bucket = BTreeMap<String, Object>;

pub struct Object {
    bytes: Bytes,
    generation: u64,
    written: Timestamp,
}

struct BucketReply {
    status: u16,
    headers: Vec<(HeaderName, String)>,
    body: Bytes,
}

impl Object {
    fn etag(&self) -> String {
        format!("\"{:032x}\"", self.generation)
    }

    fn answer(&self, body: Bytes) -> BucketReply {
        let headers = vec![
            (header::ETAG, self.etag()),
            (header::LAST_MODIFIED, self.written.strftime("%a, %d %b %Y %H:%M:%S GMT").to_string()),
            (HeaderName::from_static("x-goog-generation"), self.generation.to_string()),
        ];
        BucketReply { status: 200, headers, body }
    }

    pub fn dump(&self) -> Value {
        json!(String::from_utf8_lossy(&self.bytes))
    }
}

impl BucketReply {
    fn xml(status: u16, body: &str) -> Self {
        let headers = vec![(header::CONTENT_TYPE, "application/xml; charset=UTF-8".to_owned())];
        Self { status, headers, body: format!("{PROLOGUE}{body}").into() }
    }

    /// Faults and permissions refuse in the words of the JSON APIs, so those are translated.
    fn refusing(refusal: Refusal) -> Self {
        let code = match (refusal.status, &*refusal.reason) {
            (404, "NoSuchBucket") => "NoSuchBucket",
            (403, _) => "AccessDenied",
            (404, _) => "NoSuchKey",
            (409, _) => "Conflict",
            (412, _) => "PreconditionFailed",
            (429, _) => "SlowDown",
            (500, _) => "InternalError",
            (501.., _) => "ServiceUnavailable",
            _ => "InvalidArgument",
        };
        let fields = element("Code", code) + &element("Message", &refusal.message);
        Self::xml(refusal.status, &format!("<Error>{fields}</Error>"))
    }
}

fn element(name: &str, text: &str) -> String {
    format!("<{name}>{}</{name}>", text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"))
}

impl Sim {
    /// All APIs share one host here, so a request is for Cloud Storage if it names a bucket or has that API's marks.
    pub(super) fn is_for_storage(&self, target: &str, headers: &HeaderMap) -> bool {
        let first = percent_decode_str(target.split(['/', '?']).nth(1).unwrap_or_default()).decode_utf8_lossy();
        target.contains("list-type=")
            || headers.contains_key(GENERATION_MATCH)
            || self.lock().cloud.buckets.contains_key(&*first)
    }

    /// `None` means that the reply was lost.
    pub(super) async fn exchange_with_storage(
        &self,
        caller: Caller,
        method: &str,
        target: &str,
        headers: &HeaderMap,
        body: Bytes,
    ) -> Option<Response> {
        let mut request = Request::parse(caller, method, target, b"").ok()?;
        request.api = Api::Storage;
        let upset =
            if caller == Caller::Agent { self.lock().faults.spend(&request, target) } else { Default::default() };
        if upset.hang {
            self.lock().calls.counts.hung += 1;
            return std::future::pending().await;
        }
        let delay = self.lock().cloud.settings.latency_ms.saturating_add(upset.delay_ms);
        if delay > 0 {
            sleep(Duration::from_millis(delay)).await;
        }
        request.repeats_page_token = upset.repeat_page_token;

        let mut state = self.lock();
        let state = &mut *state;
        state.play_racing(upset.before);
        let answer = upset.refusal.map_or_else(|| state.cloud.storage(&request, headers, body), Err);
        let BucketReply { status, headers, body } = answer.unwrap_or_else(BucketReply::refusing);
        if caller == Caller::Agent {
            state.calls.record(request, status, &body, upset.lose_reply, &state.cloud.settings);
            state.calls.counts.sent_bytes += if upset.lose_reply { 0 } else { body.len() as u64 };
        }
        state.play_racing(upset.after);
        let headers: HeaderMap =
            headers.into_iter().filter_map(|(name, text)| Some((name, text.parse().ok()?))).collect();
        let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        (!upset.lose_reply).then(|| (status, headers, body).into_response())
    }
}

impl Cloud {
    fn storage(&mut self, request: &Request, headers: &HeaderMap, body: Bytes) -> Outcome<BucketReply> {
        let path = request.path.trim_start_matches('/');
        let (bucket, key) = path.split_once('/').unwrap_or((path, ""));
        let no_bucket = || Refusal::new(404, "NoSuchBucket", "The specified bucket does not exist.");
        let objects = self.buckets.get(bucket).ok_or_else(no_bucket)?;
        let needs = |verb| self.authorize(request, &format!("storage.objects.{verb}"), &format!("buckets/{bucket}"));
        let no_key = || Refusal::new(404, "NoSuchKey", "The specified key does not exist.");
        let (method, present) = (request.method.as_str(), objects.get(key));
        if key.is_empty() {
            return if method == "GET" {
                needs("list").and_then(|()| list(request, bucket, objects, self.settings.page_size))
            } else {
                Err(request.no_route())
            };
        }
        request.allow(&[])?;
        match method {
            "GET" | "HEAD" => {
                needs("get")?;
                let object = present.ok_or_else(no_key)?;
                check_generation(request, headers, present)?;
                Ok(object.answer(object.bytes.clone()))
            }
            "PUT" => {
                needs("create")?;
                check_generation(request, headers, present)?;
                if present.is_some() {
                    needs("delete")?;
                }
                let object = Object { bytes: body, generation: self.serial(), written: self.now() };
                let answer = object.answer(Bytes::new());
                self.buckets.entry(bucket.to_owned()).or_default().insert(key.to_owned(), object);
                Ok(answer)
            }
            "DELETE" => {
                needs("delete")?;
                present.ok_or_else(no_key)?;
                check_generation(request, headers, present)?;
                self.buckets.entry(bucket.to_owned()).or_default().remove(key);
                Ok(BucketReply { status: 204, headers: Vec::new(), body: Bytes::new() })
            }
            _ => Err(request.no_route()),
        }
    }
}

/// Generation 0 means that there is no such object.
fn check_generation(request: &Request, headers: &HeaderMap, present: Option<&Object>) -> Outcome {
    let Some(wanted) = headers.get(GENERATION_MATCH) else { return Ok(()) };
    let wanted: Option<u64> = wanted.to_str().ok().and_then(|text| text.parse().ok());
    if wanted.ok_or_else(|| request.bad("Invalid argument."))? == present.map_or(0, |object| object.generation) {
        Ok(())
    } else {
        Err(Refusal::new(412, "PreconditionFailed", "At least one of the pre-conditions you specified did not hold."))
    }
}

fn list<'a>(request: &Request, bucket: &str, objects: &'a Bucket, page_size: usize) -> Outcome<BucketReply> {
    request.allow(&["list-type", "prefix", "delimiter", "start-after", "continuation-token", "max-keys"])?;
    if request.parameter("list-type") != Some("2") {
        return Err(request.no_route());
    }
    let invalid = |name| request.bad(format!("Invalid value for '{name}'."));
    let asked = request.parameter("max-keys").map_or(Ok(MAX_KEYS), str::parse).map_err(|_| invalid("max-keys"))?;
    let token = request.parameter("continuation-token");
    let after = match token {
        Some(token) => URL_SAFE.decode(token).map_err(|_| invalid("continuation-token"))?,
        None => request.parameter("start-after").unwrap_or_default().into(),
    };
    let prefix = request.parameter("prefix").unwrap_or_default();
    // With a delimiter, all the names that go on past it are one entry: their common prefix.
    let common_prefix = |key: &'a str| {
        let delimiter = request.parameter("delimiter").filter(|it| !it.is_empty())?;
        Some(&key[..prefix.len() + key[prefix.len()..].find(delimiter)? + delimiter.len()])
    };
    let under_prefix = objects.range(prefix.to_owned()..).take_while(|(key, _)| key.starts_with(prefix));
    let entry =
        |(key, object): (&'a String, &'a Object)| common_prefix(key).map_or((&**key, Some(object)), |it| (it, None));
    let mut previous = None;
    let mut matching =
        under_prefix.map(entry).filter(|(key, _)| key.as_bytes() > &after[..] && previous.replace(*key) != Some(*key));
    let page: Vec<_> = matching.by_ref().take(asked.min(page_size).clamp(1, MAX_KEYS)).collect();
    let next = matching.next().and(page.last()).map(|(key, _)| URL_SAFE.encode(key));
    let next = token.filter(|_| request.repeats_page_token).map(String::from).or(next);

    let mut xml = element("Name", bucket) + &element("Prefix", prefix);
    xml.extend(next.as_deref().map(|token| element("NextContinuationToken", token)));
    xml += &element("KeyCount", &page.len().to_string());
    xml += &element("IsTruncated", &next.is_some().to_string());
    let mut prefixes = String::new();
    for (key, object) in page {
        let Some(object) = object else {
            prefixes += &format!("<CommonPrefixes>{}</CommonPrefixes>", element("Prefix", key));
            continue;
        };
        let fields = [
            element("Key", key),
            element("Generation", &object.generation.to_string()),
            element("LastModified", &format!("{:.3}", object.written)),
            element("ETag", &object.etag()),
            element("Size", &object.bytes.len().to_string()),
        ];
        xml += &format!("<Contents>{}</Contents>", fields.concat());
    }
    let namespace = "http://doc.s3.amazonaws.com/2006-03-01";
    Ok(BucketReply::xml(200, &format!("<ListBucketResult xmlns='{namespace}'>{xml}{prefixes}</ListBucketResult>")))
}
