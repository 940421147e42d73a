//! The clients of the APIs and of the bucket, against servers that misbehave below the level of an API.

use std::{
    io::Write,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use bytes::Bytes;
use flate2::{Compression, write::GzEncoder};
use http_body_util::Empty;
use hyper::Method;
use hyper_util::{client::legacy::Client, rt::TokioExecutor};
use object_store::ObjectStoreExt;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpListener,
};
use url::Url;

use crate::{
    cloud::{Call, Http, Reply, Transport, connections::was_not_taken},
    model::{Api, Failure, FailureKind},
    store::connect_to_bucket,
};

async fn listen() -> (TcpListener, Url) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap()).parse().unwrap();
    (listener, url)
}

/// Answers each request with these bytes and then stays silent, or hangs up if there are none. It counts the requests.
async fn server(answer: impl Into<Bytes>) -> (Url, Arc<AtomicUsize>) {
    let ((listener, url), answer, requests) = (listen().await, answer.into(), Arc::new(AtomicUsize::new(0)));
    let counted = requests.clone();
    tokio::spawn(async move {
        let mut open = Vec::new();
        while let Ok((mut stream, _)) = listener.accept().await {
            _ = stream.read(&mut [0; 4096]).await;
            counted.fetch_add(1, SeqCst);
            _ = stream.write_all(&answer).await;
            open.extend((!answer.is_empty()).then_some(stream));
        }
    });
    (url, requests)
}

async fn send(url: Url, call: Call) -> Result<Reply, Failure> {
    Http::new(Some(url)).unwrap().send(&call).await
}

fn read() -> Call {
    Call::get(Api::Compute, "get", None, "x")
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let (elsewhere, followed) = server("").await;
    let (url, _) = server(format!("HTTP/1.1 307 Moved\r\nlocation: {elsewhere}\r\ncontent-length: 0\r\n\r\n")).await;
    assert_eq!(send(url.clone(), read()).await.unwrap().status, 307);
    assert!(connect_to_bucket("state", Some(&url), Duration::from_secs(5)).unwrap().get(&"x".into()).await.is_err());
    assert_eq!(followed.load(SeqCst), 0);
}

#[tokio::test]
async fn a_reply_past_the_limit_is_refused_whether_it_says_so_never_ends_or_is_compressed() {
    let spaces = vec![b' '; 65 << 20];
    let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
    packed.write_all(&spaces).unwrap();
    for (header, body) in [
        ("content-length: 99999999", Vec::new()),
        ("connection: close", spaces),
        ("content-encoding: gzip", packed.finish().unwrap()),
    ] {
        let (url, _) = server([format!("HTTP/1.1 200 OK\r\n{header}\r\n\r\n").into_bytes(), body].concat()).await;
        let failure = send(url, Call { is_page: true, ..read() }).await.err().unwrap();
        assert_eq!(failure.kind, FailureKind::TooLarge, "{header}");
    }
}

#[tokio::test]
async fn a_write_is_harmless_to_repeat_only_if_no_server_can_have_read_it() {
    let kind = async |url| send(url, read().write(Method::POST, &1)).await.err().unwrap().kind;
    let (_, nobody) = listen().await;
    assert_eq!(kind(nobody).await, FailureKind::Busy);
    let (hangs_up, requests) = server("").await;
    assert_eq!(kind(hangs_up).await, FailureKind::Unknown);
    assert_eq!(requests.load(SeqCst), 1);
}

#[tokio::test]
async fn of_the_ways_to_end_an_http2_stream_only_a_refusal_says_that_it_had_no_effect() {
    for (reason, expected) in
        [(h2::Reason::REFUSED_STREAM, true), (h2::Reason::INTERNAL_ERROR, false), (h2::Reason::NO_ERROR, false)]
    {
        let (listener, url) = listen().await;
        tokio::spawn(async move {
            let mut connection = h2::server::handshake(listener.accept().await.unwrap().0).await.unwrap();
            while let Some(Ok((_, mut answer))) = connection.accept().await {
                answer.send_reset(reason);
            }
        });
        let client = Client::builder(TokioExecutor::new()).http2_only(true).build_http::<Empty<Bytes>>();
        let error = client.get(url.as_str().parse().unwrap()).await.unwrap_err();
        assert_eq!(was_not_taken(&error), expected, "{reason}");
    }
}

#[tokio::test]
async fn a_bucket_that_falls_silent_before_or_within_its_answer_is_asked_again_and_then_given_up() {
    let within = "HTTP/1.1 200 OK\r\ncontent-length: 9\r\netag: 1\r\n\
                  last-modified: Mon, 05 Jan 2026 10:00:00 GMT\r\n\r\nhalf";
    for answer in ["HTTP/1.1 ", within] {
        let (url, requests) = server(answer).await;
        let bucket = connect_to_bucket("state", Some(&url), Duration::from_millis(500)).unwrap();
        let read = async { bucket.get(&"x".into()).await?.bytes().await };
        assert!(tokio::time::timeout(Duration::from_secs(60), read).await.expect("it waits for ever").is_err());
        assert!(requests.load(SeqCst) > 1);
    }
}

#[tokio::test]
async fn a_bucket_that_trickles_its_answer_is_given_up() {
    let (listener, url) = listen().await;
    tokio::spawn(async move {
        let (mut stream, _) = listener.accept().await.unwrap();
        drop(listener);
        _ = stream.read(&mut [0; 4096]).await;
        let head = "HTTP/1.1 200 OK\r\ncontent-length: 100\r\netag: 1\r\n\
                    last-modified: Mon, 05 Jan 2026 10:00:00 GMT\r\n\r\n";
        _ = stream.write_all(head.as_bytes()).await;
        for _ in 0..100 {
            tokio::time::sleep(Duration::from_millis(50)).await;
            _ = stream.write_all(b"x").await;
        }
    });
    let bucket = connect_to_bucket("state", Some(&url), Duration::from_secs(1)).unwrap();
    assert!(async { bucket.get(&"x".into()).await?.bytes().await }.await.is_err());
}
