//! Lets several dry runs work from one reading of the cloud.

use std::{collections::HashMap, sync::Arc};

use bytes::Bytes;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::{Call, Reply, Transport, errors, transport::Purpose};
use crate::model::{Api, Failure};

/// The replies so far. Nothing is ever forgotten, so this does not suit work that writes.
#[derive(Clone, Default)]
pub struct SharedReads(Arc<Mutex<HashMap<Question, Arc<OnceCell<Reply>>>>>);

#[derive(PartialEq, Eq, Hash)]
struct Question {
    api: Api,
    path: String,
    query: Vec<(&'static str, String)>,
    body: Option<Bytes>,
}

impl SharedReads {
    pub(super) fn over(&self, inner: Arc<dyn Transport>) -> Arc<dyn Transport> {
        Arc::new(Remembering { inner, reads: self.clone() })
    }

    fn slot(&self, call: &Call) -> Arc<OnceCell<Reply>> {
        let question =
            Question { api: call.api, path: call.path.clone(), query: call.query.clone(), body: call.body.clone() };
        self.0.lock().entry(question).or_default().clone()
    }
}

struct Remembering {
    inner: Arc<dyn Transport>,
    reads: SharedReads,
}

impl Transport for Remembering {
    fn send<'a>(&'a self, call: &'a Call) -> BoxFuture<'a, Result<Reply, Failure>> {
        if call.purpose != Purpose::Read {
            return self.inner.send(call);
        }
        let lasting_reply = async || match self.inner.send(call).await {
            Ok(reply) if is_lasting(call, &reply) => Ok(reply),
            passing => Err(passing),
        };
        Box::pin(async move {
            match self.reads.slot(call).get_or_try_init(lasting_reply).await {
                Ok(reply) => Ok(reply.clone()),
                Err(passing) => passing,
            }
        })
    }
}

/// A failure that may pass is not kept, so that a retry reaches Google.
fn is_lasting(call: &Call, reply: &Reply) -> bool {
    (200..300).contains(&reply.status) || !errors::from_reply(call, reply).kind.is_transient()
}
