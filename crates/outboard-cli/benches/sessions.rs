//! Holds 1,000 sessions on real `outboard serve` processes, each streaming 500 deltas from the fake to a reader.
//!
//! `cargo bench -p outboard-cli --bench sessions` runs on SQLite, and on PostgreSQL too if `OUTBOARD_TEST_POSTGRES`
//! holds a URL. It reads memory and CPU time from `/proc`, so it needs Linux.

#[path = "../tests/cli/replica.rs"]
mod replica;

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use axum::{body::Body, extract::State, http::request::Parts, response::Response, serve::ListenerExt};
use futures_util::{StreamExt, future::join_all, stream};
use outboard_testkit::{Fake, Reply};
use replica::{Api, Events, Replica};
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;
use tokio::{
    net::{TcpListener, TcpSocket},
    runtime::Runtime,
    time::sleep,
};

const SESSIONS: usize = 1_000;
const DELTAS: usize = 500;
const DELTA: &str = "8 bytes.";
const PACE: Duration = Duration::from_millis(50);
/// The sessions start evenly over this time, so all of them stream together for the rest of a paced turn.
const RAMP: Duration = Duration::from_secs(5);
const MEMORY_LIMIT_MB: f64 = 300.0;

/// The fake, with a record of when it wrote each delta of each session.
struct Provider {
    fake: Fake,
    written: Vec<Mutex<Vec<Instant>>>,
}

impl Provider {
    async fn start() -> (Arc<Self>, String) {
        let fake = Fake::new();
        fake.record(false).respond_with(|request| {
            let reply = Reply::say(DELTA.repeat(DELTAS)).delta_size(DELTA.len());
            if request.last_user_text().is_some_and(|text| text.starts_with("paced")) {
                reply.pace(PACE)
            } else {
                reply
            }
        });
        let provider = Arc::new(Self { fake, written: (0..SESSIONS).map(|_| Mutex::default()).collect() });
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let url = format!("http://{}", socket.local_addr().unwrap());
        let listener = socket.listen(4096).unwrap().into_std().unwrap();
        let router = axum::Router::new().fallback(Self::handle).with_state(provider.clone());
        // On the readers' runtime, their wait behind the fake's own tasks would count as the server's delay.
        std::thread::spawn(|| {
            Runtime::new().unwrap().block_on(async {
                let listener = TcpListener::from_std(listener).unwrap();
                axum::serve(listener.tap_io(|stream| stream.set_nodelay(true).unwrap()), router).await
            })
        });
        (provider, url)
    }

    async fn handle(State(this): State<Arc<Self>>, head: Parts, body: String) -> Response {
        let session: usize = body.rsplit_once('#').unwrap().1[..4].parse().unwrap();
        this.written[session].lock().unwrap().clear();
        let response = this.fake.handle(axum::http::Request::from_parts(head, body.into())).await;
        response.map(|events| {
            Body::from_stream(events.inspect(move |event| {
                if event.as_ref().is_ok_and(|event| event.starts_with(b"event: content_block_delta")) {
                    this.written[session].lock().unwrap().push(Instant::now());
                }
            }))
        })
    }

    /// Reads one answer, from the server or straight from the fake, and gives the delay of each delta.
    async fn read(&self, session: usize, events: &mut Events) -> Vec<Duration> {
        #[derive(Deserialize)]
        struct Event {
            r#type: String,
            text: Option<String>,
            status: Option<String>,
        }

        let mut delays = Vec::with_capacity(DELTAS);
        loop {
            let event: Event = events.next().await;
            let count = match event.r#type.as_str() {
                "agent.message.delta" => event.text.unwrap().len() / DELTA.len(),
                "content_block_delta" => 1,
                "turn.completed" | "message_stop" => {
                    assert_eq!((delays.len(), event.status.as_deref().unwrap_or("done")), (DELTAS, "done"));
                    return delays;
                }
                _ => continue,
            };
            delays.extend(self.written[session].lock().unwrap()[delays.len()..][..count].iter().map(Instant::elapsed));
        }
    }
}

/// Runs a turn in every session, and gives the turns a second and the delays in order.
async fn all<F>(ramp: Duration, turns: impl Iterator<Item = F>) -> (f64, Vec<Duration>)
where
    F: Future<Output = Vec<Duration>> + Send + 'static,
{
    let began = Instant::now();
    let tasks = turns.zip(0..).map(|(turn, index)| {
        tokio::spawn(async move {
            sleep(ramp * index / SESSIONS as u32).await;
            turn.await
        })
    });
    let mut delays: Vec<_> = join_all(tasks).await.into_iter().flat_map(Result::unwrap).collect();
    let rate = SESSIONS as f64 / began.elapsed().as_secs_f64();
    delays.sort_unstable();
    (rate, delays)
}

fn percentiles(delays: &[Duration]) -> String {
    let at = |percent: usize| delays[delays.len() * percent / 100].as_secs_f64() * 1e3;
    format!("p50 {:.1} ms, p99 {:.1} ms", at(50), at(99))
}

async fn floor() {
    let (provider, url) = Provider::start().await;
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let turns = (0..SESSIONS).map(|index| {
        let messages = json!([{"role": "user", "content": format!("paced #{index:04}")}]);
        let body = json!({"model": "m", "max_tokens": 4096, "stream": true, "messages": messages});
        let request = client.post(format!("{url}/v1/messages")).header("anthropic-version", "2023-06-01");
        let (request, provider) = (request.header("x-api-key", "fake-key").body(body.to_string()), provider.clone());
        async move { provider.read(index, &mut Events::new(request.send().await.unwrap())).await }
    });
    println!("No server, readers on the fake: delay {}", percentiles(&all(RAMP, turns).await.1));
}

/// The first replica gets the messages, and the last has the readers.
async fn measure(name: &str, store: &str, replicas: usize) {
    let (provider, url) = Provider::start().await;
    let replicas = join_all((0..replicas).map(|_| Replica::start(store, &url, &[]))).await;
    let (writer, reader): (&Api, &Api) = (&replicas[0].api, &replicas[replicas.len() - 1].api);
    writer.call(Method::PUT, "/v1/agents/a", json!({"model": "anthropic/m"})).await;
    let open = (0..SESSIONS).map(async |_| {
        let session = writer.session("a").await;
        Arc::new((format!("{session}/messages"), tokio::sync::Mutex::new(reader.follow(&session).await)))
    });
    let sessions: Vec<_> = stream::iter(open).buffered(16).collect().await;

    println!("{name}");
    for (kind, ramp) in [("paced", RAMP), ("unpaced", Duration::ZERO)] {
        let turns = sessions.iter().cloned().enumerate().map(|(index, session)| {
            let (writer, provider) = (writer.clone(), provider.clone());
            async move {
                let send = writer.call(Method::POST, &session.0, json!({"text": format!("{kind} #{index:04}")}));
                tokio::join!(send, async { provider.read(index, &mut *session.1.lock().await).await }).1
            }
        });
        let (rate, delays) = all(ramp, turns).await;
        println!("  {kind}: {rate:.1} turns a second, delay {}", percentiles(&delays));
        for (number, replica) in (1..).zip(&replicas) {
            let (megabytes, seconds) = used(replica);
            println!("    replica {number} so far: peak {megabytes:.0} MB, {seconds:.1} s of CPU");
            assert!(megabytes < MEMORY_LIMIT_MB);
        }
    }
}

/// The peak resident memory in MB, and the CPU time in seconds.
fn used(replica: &Replica) -> (f64, f64) {
    let read = |file| std::fs::read_to_string(format!("/proc/{}/{file}", replica.process.id().unwrap())).unwrap();
    let number = |word: &str| word.parse::<f64>().unwrap();
    let kibibytes = number(read("status").split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap());
    let ticks: f64 = read("stat").split_whitespace().skip(13).take(2).map(number).sum();
    (kibibytes * 1024.0 / 1e6, ticks / 100.0)
}

#[tokio::main]
async fn main() {
    floor().await;
    let folder = tempfile::tempdir().unwrap();
    measure("SQLite, one replica", folder.path().join("sessions.db").to_str().unwrap(), 1).await;
    if let Some(store) = replica::postgres().await {
        measure("PostgreSQL, readers on the other replica", &store, 2).await;
    }
}
