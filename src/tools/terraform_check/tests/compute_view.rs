use std::sync::Arc;

use axum::{
    Json, Router,
    http::{HeaderMap, Method, StatusCode, Uri},
};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{
    super::{ComputeView, Upstream, Write, probe::Probe},
    ZONE,
};
use crate::model::{DiskRef, is_label_mark};

type Received = Arc<Mutex<Vec<(Method, HeaderMap)>>>;

/// A view of a Compute in which every disk exists but `denied`, and already has a label and a schedule.
async fn view() -> (ComputeView, Received) {
    let received = Received::default();
    let log = received.clone();
    let compute = Router::new().fallback(async move |method: Method, uri: Uri, headers: HeaderMap| {
        log.lock().push((method, headers));
        let status = if uri.path().ends_with("/denied") { StatusCode::FORBIDDEN } else { StatusCode::OK };
        let link = format!("https://www.googleapis.com{}", uri.path());
        (status, Json(json!({"selfLink": link, "labels": {"team": "a"}, "resourcePolicies": ["first"]})))
    });
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/compute/v1/", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, compute).into_future());
    (ComputeView::start(Upstream::Endpoint(url.parse().unwrap()), || {}).await.unwrap(), received)
}

async fn send(view: &ComputeView, method: Method, path: &str) -> reqwest::Response {
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let request = client.request(method, format!("{}{path}?alt=json", view.url()));
    request.bearer_auth("made-up").header("x-http-method-override", "DELETE").send().await.unwrap()
}

async fn get(view: &ComputeView, path: &str) -> Value {
    send(view, Method::GET, path).await.json().await.unwrap()
}

#[tokio::test]
async fn only_reads_are_passed_on_with_the_providers_own_token() {
    let (view, received) = view().await;
    for (method, path, status) in [
        (Method::GET, "disks/web", 200),
        (Method::POST, "instanceGroups/api/listInstances", 200),
        (Method::POST, "disks/web/setLabels", 405),
        (Method::POST, "disks", 405),
        (Method::DELETE, "disks/web", 405),
        (Method::PATCH, "instanceGroups/api/listInstances", 405),
    ] {
        assert_eq!(send(&view, method, &format!("{ZONE}/{path}")).await.status(), status, "{path}");
    }
    let received = received.lock();
    assert_eq!(Vec::from_iter(received.iter().map(|(method, _)| method.as_str())), ["GET", "POST"]);
    for (_, headers) in received.iter() {
        assert_eq!(headers["authorization"], "Bearer made-up");
        assert!(!headers.contains_key("x-http-method-override"));
    }
}

#[tokio::test]
async fn a_write_is_added_to_what_each_disk_has_unless_the_disk_is_spared() {
    let (view, _) = view().await;
    let (regional, spared) = ("projects/shop/regions/us-east1/disks/shared", format!("{ZONE}/disks/spared"));
    let show = |write| view.show(Some(Probe { write, spared: [spared.parse().unwrap()].into() }));

    show(Write::Labels);
    let labels = get(&view, regional).await["labels"].take();
    let keys: Vec<_> = labels.as_object().unwrap().keys().filter(|key| !is_label_mark(key)).collect();
    assert!(keys.len() == 2 && labels.as_object().unwrap().len() == 3 && labels["team"] == "a", "{labels}");
    assert_eq!(get(&view, &spared).await["labels"], json!({"team": "a"}));
    assert_eq!(get(&view, &format!("{ZONE}/instances/web")).await["labels"], json!({"team": "a"}));

    show(Write::Schedules);
    let added =
        "https://www.googleapis.com/compute/v1/projects/shop/regions/us-east1/resourcePolicies/steward-terraform-check";
    assert_eq!(get(&view, regional).await["resourcePolicies"], json!(["first", added]));
}

#[tokio::test]
async fn a_refused_read_is_passed_back_and_noted() {
    let (view, _) = view().await;
    let disk: DiskRef = format!("{ZONE}/disks/denied").parse().unwrap();
    assert_eq!(send(&view, Method::GET, &disk.to_string()).await.status(), 403);
    let reads = view.take_reads();
    assert_eq!((reads.failed_disks, reads.disks.len()), ([disk].into(), 0));
}

#[test]
fn a_path_stays_within_the_api_of_its_provider() {
    let url = |path: &str, agent| Upstream::Google.url(&path.parse().unwrap(), agent).map(String::from);
    let (ga, beta) = ("Terraform/1.15 terraform-provider-google/7.2.0", "terraform-provider-google-beta/7.2.0");
    assert_eq!(url("/compute/v1/a?b=c", ga).unwrap(), "https://compute.googleapis.com/compute/v1/a?b=c");
    assert_eq!(url("/compute/v1/a", beta).unwrap(), "https://compute.googleapis.com/compute/beta/a");
    for path in ["/compute/v1/../../storage/v1/b", "/compute/v1/%2e%2e/a", "/other"] {
        assert_eq!(url(path, ga), None, "{path}");
    }
}
