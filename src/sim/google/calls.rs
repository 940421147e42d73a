//! The record of the agent's calls: the latest in full, and all of them counted.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    request::{Api, Request},
    world::Settings,
};

/// One request of the agent, with its answer.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Call {
    pub method: String,
    /// Percent-decoded, without the query.
    pub path: String,
    pub query: BTreeMap<String, String>,
    /// The request's body; null if it had none, or if bodies are not kept.
    pub request: Value,
    pub status: u16,
    pub reply: Value,
    /// The length of the reply before any compression.
    pub reply_bytes: u64,
    /// Whether it asks for a change, granted or not. Posted reads such as `wait` do not.
    pub is_write: bool,
    /// Whether a fault kept the reply from the agent.
    pub lost: bool,
    /// The IAM permissions that it called for; none if a fault answered first.
    pub permissions: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Counts {
    pub total: u64,
    pub reads: u64,
    pub writes: u64,
    pub by_status: BTreeMap<u16, u64>,
    pub by_permission: BTreeMap<String, u64>,
    /// The length of all replies before compression.
    pub reply_bytes: u64,
    /// Their length as sent over HTTP.
    pub sent_bytes: u64,
    /// Reads of the record sets of a single name.
    pub dns_name_reads: u64,
    /// Calls that a quota or a fault refused as too frequent.
    pub rate_limited: u64,
    /// Calls that a fault left unanswered. They are in no other count, and not in the log.
    pub hung: u64,
}

#[derive(Default)]
pub struct CallLog {
    /// Replies stay as bytes until asked for: a parsed page of VMs is ten times their size.
    latest: VecDeque<(Call, Vec<u8>)>,
    pub counts: Counts,
    /// Requests that took the simulator for a proxy.
    pub tripwire: u64,
    /// Steps of faults that could not be played.
    pub refused_steps: u64,
}

impl CallLog {
    pub fn record(&mut self, request: Request, status: u16, reply: &[u8], lost: bool, settings: &Settings) {
        let (is_write, reply_bytes, keep) = (request.is_write(), reply.len() as u64, settings.keep_calls);
        self.counts.reply_bytes += reply_bytes;
        self.counts.dns_name_reads += u64::from(reads_one_dns_name(&request));
        self.counts.rate_limited += u64::from(is_rate_limit(status, reply));
        let permissions = request.permissions.into_inner();
        self.counts.total += 1;
        *(if is_write { &mut self.counts.writes } else { &mut self.counts.reads }) += 1;
        *self.counts.by_status.entry(status).or_default() += 1;
        for permission in &permissions {
            *self.counts.by_permission.entry(permission.clone()).or_default() += 1;
        }
        if keep > 0 {
            let Request { method, path, query, body, .. } = request;
            let (request, kept) = if settings.keep_bodies { (body, reply.to_vec()) } else { (Value::Null, Vec::new()) };
            let reply = Value::Null;
            let call = Call { method, path, query, request, status, reply, reply_bytes, is_write, lost, permissions };
            self.latest.push_back((call, kept));
        }
        self.latest.drain(..self.latest.len().saturating_sub(keep));
    }

    pub fn list(&self) -> Vec<Call> {
        self.latest.iter().map(|(call, reply)| with_reply(call.clone(), reply)).collect()
    }

    pub fn take(&mut self) -> Vec<Call> {
        self.latest.drain(..).map(|(call, reply)| with_reply(call, &reply)).collect()
    }
}

fn reads_one_dns_name(request: &Request) -> bool {
    let is_filtered_list = request.path.ends_with("/rrsets") && request.parameter("name").is_some();
    request.api == Api::Dns && request.method == "GET" && (is_filtered_list || request.path.contains("/rrsets/"))
}

fn is_rate_limit(status: u16, reply: &[u8]) -> bool {
    status == 429 || (status == 403 && String::from_utf8_lossy(reply).contains("\"rateLimitExceeded\""))
}

fn with_reply(call: Call, reply: &[u8]) -> Call {
    Call { reply: serde_json::from_slice(reply).unwrap_or_default(), ..call }
}
