//! The guarantees of the simulator, on a paused clock.

mod access;
mod bulk;
mod compute;
mod lasting;
mod pages;
mod plumbing;
mod quotas;
mod scenarios;
mod services;

use serde_json::{Value, json};

use super::{
    Sim, World,
    json::{Json, leaf},
};

const PROJECT: &str = "/compute/v1/projects/shop";
const ZONE: &str = "/compute/v1/projects/shop/zones/us-central1-a";
const REGION: &str = "/compute/v1/projects/shop/regions/us-central1";
const KEY: &str = "/v1/projects/shop/locations/us-central1/keyRings/main/cryptoKeys/disks";
const DNS: &str = "/dns/v1/projects/shop/managedZones/corp";

fn world(yaml: &str) -> Sim {
    Sim::new(World::from_yaml(yaml).unwrap()).unwrap()
}

/// A world of the one project `shop`, with these of its fields.
fn shop(fields: &str) -> Sim {
    shop_with("", fields)
}

fn shop_with(settings: &str, fields: &str) -> Sim {
    world(&format!("{{settings: {{{settings}}}, projects: [{{id: shop, number: 42, {fields}}}]}}"))
}

impl Sim {
    fn play(&self, step: &str) {
        self.step(step.parse().unwrap()).unwrap_or_else(|error| panic!("{step}: {error}"));
    }

    async fn send(&self, method: &str, path: &str, body: Value) -> (u16, Value) {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let (status, reply) = self.exchange(method, path, body.as_bytes()).await.unwrap();
        (status, serde_json::from_slice(&reply).unwrap())
    }

    async fn read(&self, path: &str) -> (u16, Value) {
        self.send("GET", path, Value::Null).await
    }

    async fn wait(&self, operation: &Value) -> Value {
        let path = operation.text("selfLink").trim_start_matches("https://www.googleapis.com");
        self.send("POST", &format!("{path}/wait"), Value::Null).await.1
    }

    /// How a Compute write ends: `done`, the reason of a refusal, or the code of its operation's error.
    async fn outcome(&self, method: &str, path: &str, body: Value) -> String {
        let (status, reply) = self.send(method, path, body).await;
        if status != 200 {
            return reason(&reply).to_owned();
        }
        self.wait(&reply).await["error"]["errors"][0]["code"].as_str().unwrap_or("done").to_owned()
    }

    fn zonal(&self, path: &str) -> Value {
        self.get(&format!("{ZONE}/{path}")).unwrap()
    }

    /// The method names of the entries written since the last look.
    fn methods(&self) -> Vec<String> {
        self.take_events().iter().map(|entry| entry["protoPayload"].text("methodName").to_owned()).collect()
    }
}

fn reason(reply: &Value) -> &str {
    reply["error"]["errors"][0]["reason"].as_str().unwrap_or(reply["error"].text("status"))
}

fn first_labels(team: &str) -> Value {
    json!({"labels": {"team": team}, "labelFingerprint": "42WmSpB8rSM="})
}
