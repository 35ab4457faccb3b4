//! Real connections on loopback, under a paused clock.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::routing::{get, post};
use futures_util::stream;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{Instant, sleep, timeout};

use super::*;
use crate::extract::read_body;

const HOUR: Duration = Duration::from_secs(3600);
const TICK: Duration = Duration::from_millis(250);

async fn connect() -> TcpStream {
    let upload =
        async |request: Request| read_body(request, limits::UPLOAD_BYTES).await.map(|body| body.len().to_string());
    let late = async || {
        Body::from_stream(stream::once(async {
            sleep(HOUR).await;
            Ok::<_, Infallible>("still here")
        }))
    };
    let slow = async |request: Request| {
        read_body(request, limits::JSON_BYTES).await.unwrap();
        sleep(HOUR).await;
        "worth the wait"
    };
    let router = Router::new().route("/upload", post(upload)).route("/stream", get(late)).route("/run", post(slow));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(serve(listener, router, CancellationToken::new()));
    // A paused clock jumps to the next timer whenever a task waits for a socket. This keeps the jumps short.
    tokio::spawn(async {
        loop {
            sleep(TICK).await;
        }
    });
    let client = TcpStream::connect(address).await.unwrap();
    client.set_nodelay(true).unwrap();
    client
}

/// Sends `start`, and then `piece` every 7 seconds. Gives the response, and the time until the server hung up.
async fn exchange(start: &str, piece: &[u8]) -> (String, Duration) {
    let (mut reader, mut writer) = connect().await.into_split();
    let (began, mut response) = (Instant::now(), Vec::new());
    writer.write_all(start.as_bytes()).await.unwrap();
    let piece = piece.to_vec();
    tokio::spawn(async move {
        while writer.write_all(&piece).await.is_ok() {
            sleep(Duration::from_secs(7)).await;
        }
    });
    // A reset is a way of hanging up too.
    let _ = timeout(2 * HOUR, reader.read_to_end(&mut response)).await.expect("the connection is still open");
    (String::from_utf8(response).unwrap(), began.elapsed())
}

#[track_caller]
fn assert_near(elapsed: Duration, limit: Duration) {
    assert!((limit - TICK..limit + Duration::from_secs(5)).contains(&elapsed), "{elapsed:?} is not {limit:?}");
}

#[tokio::test(start_paused = true)]
async fn a_head_that_never_ends_is_cut_off() {
    for (start, piece) in [("", ""), ("GET /str", ""), ("GET /stream HTTP/1.1\r\n", "a: b\r\n"), ("", "\r\n")] {
        let (response, elapsed) = exchange(start, piece.as_bytes()).await;
        assert_eq!(response, "");
        assert_near(elapsed, limits::HEAD_TIMEOUT);
    }
}

#[tokio::test(start_paused = true)]
async fn an_idle_connection_is_closed() {
    let (response, elapsed) = exchange("POST /upload HTTP/1.1\r\ncontent-length: 2\r\n\r\nhi", b"").await;
    assert!(response.starts_with("HTTP/1.1 200"), "{response}");
    assert_near(elapsed, limits::HEAD_TIMEOUT);
}

#[tokio::test(start_paused = true)]
async fn a_body_that_stalls_or_trickles_gets_408() {
    let (sized, chunked) = ("content-length: 1000000\r\n\r\n", "transfer-encoding: chunked\r\n\r\n");
    let (fast_start, endless_trailer) = (format!("{sized}{}", "x".repeat(200_000)), format!("{chunked}0\r\n"));
    for (rest, piece) in
        [(sized, ""), (sized, "x"), (&fast_start, "x"), (chunked, "1\r\nx\r\n"), (&endless_trailer, "a: b\r\n")]
    {
        let (response, elapsed) = exchange(&format!("POST /upload HTTP/1.1\r\n{rest}"), piece.as_bytes()).await;
        assert!(response.starts_with("HTTP/1.1 408") && response.contains("too slowly"), "{response}");
        assert_near(elapsed, limits::BODY_TIMEOUT);
    }
}

#[tokio::test(start_paused = true)]
async fn a_body_that_no_route_reads_is_not_waited_for() {
    let (response, elapsed) = exchange("POST /nowhere HTTP/1.1\r\ncontent-length: 1000000\r\n\r\n", b"x").await;
    assert!(response.starts_with("HTTP/1.1 404"), "{response}");
    assert!(elapsed < limits::BODY_TIMEOUT, "{elapsed:?}");
}

#[tokio::test(start_paused = true)]
async fn the_largest_upload_may_take_hours() {
    let (mut client, mut response) = (connect().await, String::new());
    let (size, piece) = (limits::UPLOAD_BYTES, vec![0; 64 << 10]);
    let head = format!("POST /upload HTTP/1.1\r\nconnection: close\r\ncontent-length: {size}\r\n\r\n");
    client.write_all(head.as_bytes()).await.unwrap();
    for _ in 0..size / piece.len() {
        sleep(Duration::from_secs(20)).await;
        client.write_all(&piece).await.unwrap();
    }
    client.read_to_string(&mut response).await.unwrap();
    assert!(response.ends_with(&size.to_string()), "{response}");
}

#[tokio::test(start_paused = true)]
async fn a_stream_stays_open_while_its_client_sends_nothing() {
    let (response, _) = exchange("GET /stream HTTP/1.1\r\n\r\n", b"").await;
    assert!(response.contains("still here"), "{response}");
}

#[tokio::test(start_paused = true)]
async fn a_response_may_take_an_hour_to_begin() {
    let (response, _) = exchange("POST /run HTTP/1.1\r\ncontent-length: 2\r\n\r\n{}", b"").await;
    assert!(response.ends_with("worth the wait"), "{response}");
}
