//! Faults, HTTP and push delivery.

use std::sync::atomic::{AtomicU32, Ordering};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::*;

#[tokio::test(start_paused = true)]
async fn faults_skip_count_and_queue() {
    let sim = shop("vms: [{name: web}]");
    sim.inject("{path: /instances/, skip: 1, times: 2, effect: {status: 503}}".parse().unwrap());
    sim.inject("{method: POST, effect: denied}".parse().unwrap());
    for _ in 0..4 {
        sim.read(&format!("{ZONE}/instances/web")).await;
    }
    assert_eq!(sim.take_calls().iter().map(|call| call.status).collect::<Vec<_>>(), [200, 503, 503, 200]);
}

#[tokio::test(start_paused = true)]
async fn a_lost_reply_keeps_its_write_and_a_failed_operation_does_not() {
    let sim = shop("disks: [{name: data}]");
    let path = format!("{ZONE}/disks/data/setLabels");
    sim.inject("effect: {fail_operation: INTERNAL_ERROR}".parse().unwrap());
    sim.inject("{writes: true, effect: lose_reply}".parse().unwrap());
    assert_eq!(sim.outcome("POST", &path, first_labels("a")).await, "INTERNAL_ERROR");
    assert!(sim.exchange("POST", &path, first_labels("b").to_string().as_bytes()).await.is_none());
    sim.settle().await;
    assert_eq!(sim.zonal("disks/data")["labels"]["team"], "b");
}

#[tokio::test(start_paused = true)]
async fn a_racing_step_runs_before_the_request() {
    let sim = shop("disks: [{name: data}]");
    sim.inject("effect: {before: {label_disk: {disk: data, labels: {owner: other}}}}".parse().unwrap());
    assert_eq!(
        sim.outcome("POST", &format!("{ZONE}/disks/data/setLabels"), first_labels("a")).await,
        "conditionNotMet"
    );
}

#[tokio::test(start_paused = true)]
async fn the_call_log_and_the_event_queue_are_bounded() {
    let sim = shop_with("keep_calls: 2, keep_events: 3", "");
    sim.play("create_vm: {name: web, count: 5}");
    for _ in 0..5 {
        sim.read(ZONE).await;
    }
    assert_eq!((sim.calls().len(), sim.take_events().len()), (2, 3));
}

async fn listen(router: axum::Router) -> std::net::SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async { axum::serve(listener, router).await });
    address
}

#[tokio::test]
async fn http_tells_users_from_the_agent_and_refuses_to_proxy() {
    let sim = shop("denied: true");
    let address = listen(sim.router()).await;
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let url = |path: &str| format!("http://{address}{path}");
    let step = client.post(url("/_sim/step")).json(&json!({"create_vm": {"name": "web"}}));
    assert_eq!(step.send().await.unwrap().status(), 200);
    let vm = url(&format!("{ZONE}/instances/web"));
    assert_eq!(client.get(&vm).send().await.unwrap().status(), 403);
    assert_eq!(client.get(&vm).bearer_auth("made-up").send().await.unwrap().status(), 200);
    sim.inject("effect: lose_reply".parse().unwrap());
    assert!(async { client.get(&vm).send().await?.bytes().await }.await.is_err());

    for line in [format!("GET {vm}"), format!("CONNECT {address}")] {
        let mut stream = TcpStream::connect(address).await.unwrap();
        stream.write_all(format!("{line} HTTP/1.1\r\nHost: {address}\r\n\r\n").as_bytes()).await.unwrap();
        let mut status = [0; 12];
        stream.read_exact(&mut status).await.unwrap();
        assert_eq!(&status, b"HTTP/1.1 403");
    }
    let status: Value = client.get(url("/_sim/")).send().await.unwrap().json().await.unwrap();
    assert_eq!((&status["tripwire"], &status["calls"]["total"]), (&json!(2), &json!(2)));
}

#[tokio::test]
async fn gzip_needs_both_headers_and_can_be_switched_off() {
    let vm = format!("{ZONE}/instances/web");
    for (settings, agent, codings, compressed) in [
        ("", "tool (gzip)", "br, gzip;q=0.5", true),
        ("", "tool", "gzip", false),
        ("", "tool (gzip)", "identity", false),
        ("", "tool (gzip)", "gzip;q=0", false),
        ("gzip: false", "tool (gzip)", "gzip", false),
    ] {
        let sim = shop_with(settings, "vms: [{name: web, pad_kb: 20}]");
        let address = listen(sim.router()).await;
        let client = reqwest::Client::builder().no_proxy().no_gzip().tls_certs_only([]).user_agent(agent);
        let request = client.build().unwrap().get(format!("http://{address}{vm}")).header("accept-encoding", codings);
        let response = request.send().await.unwrap();
        assert_eq!(response.headers().contains_key("content-encoding"), compressed, "{agent}, {codings}");
        let sent = response.bytes().await.unwrap();
        let text = match compressed {
            true => std::io::read_to_string(flate2::read::GzDecoder::new(&sent[..])).unwrap(),
            false => String::from_utf8(sent.to_vec()).unwrap(),
        };
        assert_eq!(text.parse::<Value>().unwrap(), sim.get(&vm).unwrap());
        let counts = sim.counts();
        assert_eq!((counts.reply_bytes, counts.sent_bytes), (text.len() as u64, sent.len() as u64));
    }
}

#[tokio::test]
async fn a_push_is_repeated_until_it_is_acknowledged() {
    static RECEIVED: AtomicU32 = AtomicU32::new(0);
    let receive = async |axum::Json(envelope): axum::Json<Value>| {
        RECEIVED.fetch_add(1, Ordering::SeqCst);
        axum::http::StatusCode::from_u16(if envelope["deliveryAttempt"] == 1 { 503 } else { 200 }).unwrap()
    };
    let address = listen(axum::Router::new().fallback(receive)).await;
    let sim = shop("");
    sim.push_to(&format!("http://{address}/events")).unwrap();
    sim.play("create_vm: {name: web}");
    sim.settle().await;
    assert_eq!(RECEIVED.load(Ordering::SeqCst), 4);
}

#[test]
fn only_loopback_urls_can_be_pushed_to() {
    let allowed = |url: &str| crate::sim::google::push::is_loopback(&url.parse().unwrap());
    assert!(allowed("http://127.0.0.1:8080/events") && allowed("http://[::1]:8080/"));
    assert!(!allowed("http://192.0.2.1/") && !allowed("http://127.0.0.1@sim.invalid/"));
}
