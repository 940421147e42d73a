//! The server's answers: to bad bodies, to too much at once, and to callers with and without a token.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use aws_lc_rs::{rsa, signature::KeyPair};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::rig::{LABELS, Mailbox, Rig, world};
use crate::server::{MAX_BODY_BYTES, Route, Settings, Verifier};

fn request(rig: &Rig, route: &str) -> reqwest::RequestBuilder {
    rig.agent.client.post(format!("{}{route}", rig.agent.served.url))
}

async fn status(request: reqwest::RequestBuilder) -> u16 {
    request.send().await.unwrap().status().as_u16()
}

/// Sends a request's head and the start of its body, and leaves the connection open.
async fn begin(rig: &Rig, length: usize, sent: usize) -> tokio::net::TcpStream {
    let mut stream = tokio::net::TcpStream::connect(rig.agent.served.url.authority()).await.unwrap();
    stream
        .write_all(format!("POST /events HTTP/1.1\r\nhost: x\r\ncontent-length: {length}\r\n\r\n").as_bytes())
        .await
        .unwrap();
    stream.write_all(&vec![b' '; sent]).await.unwrap();
    stream
}

#[tokio::test]
async fn a_body_that_no_retry_could_mend_is_acknowledged_with_its_cause() {
    let rig = Rig::new(&world(""), LABELS).await;
    let text = |text: &str| text.as_bytes().to_vec();
    for (body, cause) in [
        (vec![], "is empty"),
        (vec![0xff, 0xfe, 0, 1], "not JSON"),
        (text(&"[".repeat(1 << 20)), "not JSON"),
        (vec![b' '; MAX_BODY_BYTES], "not JSON"),
        (text("[1]"), "not a JSON object"),
        (text(r#"{"message": {"data": 7}}"#), "wrong type"),
        (text(r#"{"message": {}}"#), "has no data"),
        (text(r#"{"message": {"data": "%%"}}"#), "not base64"),
        (text(r#"{"specversion": 7}"#), "not a valid CloudEvent"),
    ] {
        for route in ["events", "commands"] {
            let response = request(&rig, route).body(body.clone()).send().await.unwrap();
            assert_eq!(response.status(), 200);
            let answer: Value = response.json().await.unwrap();
            assert!(
                answer["outcome"] == "ignore" && answer["reason"].as_str().unwrap().contains(cause),
                "{cause}: {answer}"
            );
        }
    }
    assert_eq!(rig.calls().len(), 0);
    assert_eq!(rig.play("create_vm: {name: web, labels: {team: a}}").await[1]["outcome"], "done");
}

#[tokio::test]
async fn an_oversized_body_is_refused_before_it_is_read() {
    let rig = Rig::new(&world(""), LABELS).await;
    let mut line = [0; 12];
    begin(&rig, MAX_BODY_BYTES + 1, 0).await.read_exact(&mut line).await.unwrap();
    assert_eq!(&line, b"HTTP/1.1 413");
}

#[tokio::test]
async fn past_the_bounds_on_requests_or_bytes_the_answer_is_429_until_there_is_room() {
    for (max_requests, stalled, sent) in [(2, 2, 1), (9, 4, MAX_BODY_BYTES - 1)] {
        let rig = Rig::with(&world(""), LABELS, Settings { max_requests, ..Settings::default() }, None).await;
        let answers = async |expected| {
            for _ in 0..2000 {
                tokio::time::sleep(Duration::from_millis(20)).await;
                if status(request(&rig, "events").body("{\"a\": 1}")).await == expected {
                    return;
                }
            }
            panic!("never got {expected}");
        };
        let stalled = futures::future::join_all((0..stalled).map(|_| begin(&rig, MAX_BODY_BYTES, sent))).await;
        answers(429).await;
        assert_eq!(status(rig.agent.client.get(format!("{}health", rig.agent.served.url))).await, 200);
        drop(stalled);
        answers(200).await;
    }
}

#[tokio::test]
async fn work_past_the_deadline_is_refused() {
    let rig =
        Rig::with(&world(""), LABELS, Settings { deadline: Duration::from_millis(100), ..Settings::default() }, None)
            .await;
    rig.fault("{path: /instances/, effect: {delay_ms: 600000}}");
    let (status, answer) = rig.event(&rig.entry("create_vm: {name: web}")).await;
    assert!(status == 503 && answer["reason"].as_str().unwrap().contains("deadline"));
}

#[tokio::test]
async fn a_noisy_project_is_handed_on_and_starves_no_other() {
    let topic = Arc::new(Mailbox::default());
    let world = "projects: [{id: noisy}, {id: quiet}]";
    let rig = Rig::with(
        world,
        &format!("limits: {{reads_per_minute: 5}}\n{LABELS}"),
        Settings::default(),
        Some(topic.clone()),
    )
    .await;
    let mut waiting = Vec::new();
    while topic.take().is_empty() {
        let entry = rig.entry(&format!("create_vm: {{name: web-{}}}", waiting.len()));
        waiting.push(tokio::spawn(request(&rig, "events").json(&entry).send()));
        tokio::time::sleep(Duration::from_millis(10)).await;
        assert!(waiting.len() < 200, "nothing was handed on");
    }
    let (_, answer) = rig.event(&rig.entry("create_vm: {project: quiet, name: web, labels: {team: a}}")).await;
    assert_eq!((&answer["outcome"], &answer["totals"]["applied"]), (&json!("done"), &json!(1)));
    assert!(waiting.iter().filter(|request| !request.is_finished()).count() >= 10);
}

#[tokio::test]
async fn a_command_is_never_run_from_the_events_route_or_a_browser() {
    let world = world("vms: [{name: web, labels: {team: a}}]");
    let sweep = json!({"command": "sweep"});
    let rig = Rig::with(&world, LABELS, Settings { routes: vec![Route::Events], ..Settings::default() }, None).await;
    assert_eq!(rig.event(&sweep).await.1["outcome"], "ignore");
    assert_eq!(status(request(&rig, "commands").json(&sweep)).await, 404);
    assert_eq!(rig.calls().len(), 0);
    let rig = Rig::new(&world, LABELS).await;
    assert_eq!(status(request(&rig, "commands").header("origin", "https://example.com").json(&sweep)).await, 403);
    assert_eq!(status(request(&rig, "commands").json(&sweep)).await, 200);
    assert_eq!(rig.writes(), ["web/setLabels"]);
}

fn sign(key: &rsa::KeyPair, header: &Value, claims: &Value) -> String {
    let signed = format!("{}.{}", BASE64.encode(header.to_string()), BASE64.encode(claims.to_string()));
    let mut signature = vec![0; key.public_modulus_len()];
    key.sign(
        &aws_lc_rs::signature::RSA_PKCS1_SHA256,
        &aws_lc_rs::rand::SystemRandom::new(),
        signed.as_bytes(),
        &mut signature,
    )
    .unwrap();
    format!("{signed}.{}", BASE64.encode(signature))
}

#[tokio::test]
async fn only_a_sound_token_of_an_allowed_account_gets_in() {
    let [key, stranger] = [(); 2].map(|()| rsa::KeyPair::generate(rsa::KeySize::Rsa2048).unwrap());
    let (modulus, exponent) = (key.public_key().modulus(), key.public_key().exponent());
    let [n, e] = [modulus.big_endian_without_leading_zero(), exponent.big_endian_without_leading_zero()]
        .map(|it| BASE64.encode(it));
    let (keys, fetches) =
        (json!({"keys": [{"kty": "RSA", "alg": "RS256", "kid": "k", "n": n, "e": e}]}), Arc::new(AtomicUsize::new(0)));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap()).parse().unwrap();
    let counted = fetches.clone();
    let serve = async move || {
        counted.fetch_add(1, Ordering::SeqCst);
        axum::Json(keys)
    };
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(serve)).into_future());
    let verifier = Some(Verifier::new(&["steward".into()], vec!["push@example.com".into()], url).unwrap());
    let rig = Rig::with(&world(""), LABELS, Settings { verifier, ..Settings::default() }, None).await;

    let (header, now) = (json!({"alg": "RS256", "kid": "k"}), jiff::Timestamp::now().as_second());
    let sound = json!({"iss": "https://accounts.google.com", "aud": "steward", "exp": now + 600, "email": "push@example.com", "email_verified": true});
    let with = async |token: String| status(request(&rig, "events").bearer_auth(token).body("{}")).await;
    assert_eq!(futures::future::join_all((0..20).map(|_| with(sign(&key, &header, &sound)))).await, [200; 20]);
    for (claim, value, expected) in [
        ("iss", json!("https://example.com"), 401),
        ("aud", json!("other"), 401),
        ("aud", Value::Null, 401),
        ("exp", json!(now - 600), 401),
        ("email", json!("other@example.com"), 403),
        ("email_verified", json!(false), 403),
        ("email_verified", Value::Null, 403),
    ] {
        let mut claims = sound.clone();
        claims[claim] = value;
        claims.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        assert_eq!(with(sign(&key, &header, &claims)).await, expected, "{claims}");
    }
    assert_eq!(with(sign(&stranger, &header, &sound)).await, 401);
    assert_eq!(with(sign(&key, &json!({"alg": "HS256", "kid": "k"}), &sound)).await, 401);
    assert_eq!(status(request(&rig, "events").body("{}")).await, 401);
    for id in 0..20 {
        assert_eq!(with(sign(&key, &json!({"alg": "RS256", "kid": id.to_string()}), &sound)).await, 401);
    }
    assert!(fetches.load(Ordering::SeqCst) < 5, "unknown key ids do not each cause a fetch");
}
