//! Two real replicas on PostgreSQL, one of which fails. `OUTBOARD_TEST_POSTGRES` gives its URL.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::future::join_all;
use outboard_testkit::{Fake, Reply};
use reqwest::Method;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tokio::{
    net::TcpListener,
    sync::{Semaphore, watch},
    time::timeout,
};

use crate::{
    databases,
    replica::{Api, Replica},
};

const SESSIONS: usize = 100;
const MESSAGES: usize = 3;
const BALANCER_TIMEOUT: Duration = Duration::from_secs(3);
const HUNG: Duration = Duration::from_secs(180);

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn on_postgres_every_message_is_answered_once_when_a_replica_is_killed() {
    timeout(HUNG, fail_over(Signal::KILL)).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn on_postgres_every_message_is_answered_once_when_a_replica_is_frozen_past_its_lease_and_thawed() {
    timeout(HUNG, fail_over(Signal::STOP)).await.unwrap();
}

/// The provider and the function. Each message makes one call and gets one answer that quotes it.
///
/// The first turn of each session is held open until `released`: a third before the first response, a third inside
/// the function, and a third before the answer. So the failing replica is in the middle of all of them.
struct Outside {
    fake: Fake,
    /// The message behind each call of the function.
    calls: Mutex<Vec<String>>,
    held: Mutex<BTreeSet<String>>,
    arrivals: Semaphore,
    released: watch::Sender<bool>,
}

impl Outside {
    async fn start() -> (Arc<Self>, String) {
        let fake = Fake::new();
        fake.respond_with(|request| {
            let message = request.last_user_text().unwrap();
            let reply = match request.ends_in_tool_results() {
                false => Reply::say("One moment.").call("note", json!({"message": message})),
                true => Reply::say(format!("Answer to {message}")),
            };
            reply.delta_size(2).pace(Duration::from_millis(20))
        });
        let (calls, held) = Default::default();
        let outside =
            Arc::new(Self { fake, calls, held, arrivals: Semaphore::new(0), released: watch::Sender::new(false) });
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let router = axum::Router::new().fallback(Self::handle).with_state(outside.clone());
        tokio::spawn(axum::serve(listener, router).into_future());
        (outside, url)
    }

    async fn handle(
        this: axum::extract::State<Arc<Self>>,
        head: axum::http::request::Parts,
        body: String,
    ) -> axum::response::Response {
        let message = body.rsplit_once("msg-").map(|(_, rest)| format!("msg-{}", &rest[..5])).unwrap();
        if head.uri.path() == "/note" {
            this.calls.lock().unwrap().push(message.clone());
            this.hold(&message, 1).await;
            return axum::response::Response::new("noted".into());
        }
        this.hold(&message, if body.contains("tool_result") { 2 } else { 0 }).await;
        this.fake.handle(axum::http::Request::from_parts(head, body.into())).await.map(axum::body::Body::from_stream)
    }

    async fn hold(&self, message: &str, stage: usize) {
        let session: usize = message[4..7].parse().unwrap();
        if session % 3 == stage && message == text(session, 0) && self.held.lock().unwrap().insert(message.into()) {
            self.arrivals.add_permits(1);
            self.released.subscribe().wait_for(|released| *released).await.unwrap();
        }
    }
}

fn text(session: usize, number: usize) -> String {
    format!("msg-{session:03}-{number}")
}

/// Sends as a client behind a load balancer would, with the same key until some replica acknowledges it.
async fn send(replicas: [&Api; 2], session: &str, text: String) {
    for api in replicas.into_iter().cycle() {
        let request = api.request(Method::POST, &format!("{session}/messages")).header("idempotency-key", &text);
        if let Ok(response) = request.timeout(BALANCER_TIMEOUT).body(json!({"text": text}).to_string()).send().await {
            return assert_eq!(response.status(), 202);
        }
    }
}

async fn fail_over(fault: Signal) {
    let store = format!("{}&options[outboard.lease]=3s", databases::empty_schema().await);
    let (outside, url) = Outside::start().await;
    let start = || Replica::start(&store, &url, &["--allow-host", "127.0.0.1"]);
    let mut failing = start().await;
    let signal = |replica: &Replica, signal| {
        kill_process(Pid::from_raw(replica.process.id().unwrap().cast_signed()).unwrap(), signal).unwrap();
    };
    let agent =
        json!({"model": "anthropic/m", "tools": [{"name": "note", "url": format!("{url}/note"), "timeout": 300}]});
    failing.api.call(Method::PUT, "/v1/agents/a", agent).await;
    let sessions = join_all((0..SESSIONS).map(|_| failing.api.session("a"))).await;
    let send_all = |number, replicas| {
        join_all(sessions.iter().enumerate().map(move |(index, session)| send(replicas, session, text(index, number))))
    };
    let doomed = failing.api.clone();
    send_all(0, [&doomed; 2]).await;
    outside.arrivals.acquire_many(SESSIONS as u32).await.unwrap().forget();

    let healthy = start().await;
    let mut streams = join_all(sessions.iter().map(|session| healthy.api.follow(session))).await;
    send_all(1, [&doomed, &healthy.api]).await;
    signal(&failing, fault);
    send_all(2, [&doomed, &healthy.api]).await;

    let mut logs = vec![Vec::new(); SESSIONS];
    let mut read_turn = async || {
        join_all(streams.iter_mut().zip(&mut logs).map(async |(stream, log)| {
            loop {
                let event: Value = stream.next().await;
                log.extend(event.get("seq").map(|_| event.clone()));
                if event["type"] == "turn.completed" {
                    break;
                }
            }
        }))
        .await
    };
    read_turn().await;
    // The thawed replica now gets all that it was waiting for, in sessions that have moved on without it.
    outside.released.send_replace(true);
    if fault == Signal::STOP {
        signal(&failing, Signal::CONT);
    }
    for _ in 1..MESSAGES {
        read_turn().await;
    }
    if fault == Signal::STOP {
        doomed.call(Method::GET, &sessions[0], Value::Null).await;
        signal(&failing, Signal::TERM);
    }
    assert_eq!(failing.process.wait().await.unwrap().success(), fault == Signal::STOP);

    for (index, (session, log)) in sessions.iter().zip(&logs).enumerate() {
        assert_eq!(
            healthy.api.call(Method::GET, &format!("{session}/events"), Value::Null).await["events"],
            json!(log)
        );
        check(index, log);
    }
    let mut calls = outside.calls.lock().unwrap().clone();
    calls.sort();
    assert_eq!(calls, Vec::from_iter((0..SESSIONS * MESSAGES).map(|at| text(at / MESSAGES, at % MESSAGES))));
    assert_eq!(outside.fake.rejections(), []);

    let started = logs.iter().flatten().filter(|event| event["type"].as_str().unwrap().ends_with(".started"));
    assert_eq!(databases::number(&store, "SELECT count(*) FROM outboard_ledger").await, started.count() as i64);
}

fn check(session: usize, log: &[Value]) {
    let each = |kind: &str, field: &str| -> Vec<String> {
        let events = log.iter().filter(|event| event["type"] == kind);
        events.map(|event| event[field].as_str().unwrap_or_default().to_owned()).collect()
    };
    assert!(log.iter().zip(1..).all(|(event, seq): (_, u64)| event["seq"] == seq));
    let messages = Vec::from_iter((0..MESSAGES).map(|number| text(session, number)));
    assert_eq!(each("user.message", "text"), messages);
    let texts = each("agent.message", "text");
    assert_eq!(Vec::from_iter(texts.iter().filter_map(|text| text.strip_prefix("Answer to "))), messages);
    assert_eq!(each("turn.completed", "status"), ["done"; MESSAGES]);
    assert_eq!(each("tool.call.started", "callId"), each("tool.call.completed", "callId"));
    assert_eq!(each("tool.call.completed", "errorKind")[0], if session % 3 == 1 { "interrupted" } else { "" });
}
