//! One key's budget on two real replicas, one of which is killed. `OUTBOARD_TEST_POSTGRES` gives the database.

use std::time::Duration;

use futures_util::future::join_all;
use outboard::{CostStatus, LedgerEntry, Store};
use outboard_testkit::{Fake, Reply};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use crate::{
    databases,
    replica::{Api, Replica},
};

const REQUESTS: usize = 200;
const MODEL: &str = "anthropic/claude-sonnet-4-5";
const HUNG: Duration = Duration::from_secs(180);

/// In dollars, at the model's list prices.
fn price(input: u64, output: u64) -> f64 {
    (input as f64 * 3.0 + output as f64 * 15.0) / 1e6
}

/// Says whether the replica answered. Each of the ways in takes its turn.
async fn ask(api: &Api, secret: &str, number: usize) -> bool {
    let (text, cap) = (format!("Question {number}?"), 2_000);
    let messages = json!([{"role": "user", "content": text}]);
    let (path, body) = match number / 2 % 4 {
        0 => ("messages", json!({"model": MODEL, "max_tokens": cap, "stream": true, "messages": messages})),
        1 => ("chat/completions", json!({"model": MODEL, "max_tokens": cap, "messages": messages})),
        2 => ("responses", json!({"model": MODEL, "max_output_tokens": cap, "stream": true, "input": text})),
        _ => (
            "runs",
            json!({"agent": {"model": {"provider": "anthropic", "model": "claude-sonnet-4-5", "maxTokens": cap}}, "text": text}),
        ),
    };
    let request = api.client.post(format!("{}/v1/{path}", api.url)).bearer_auth(secret).body(body.to_string());
    let Ok(response) = request.send().await else { return false };
    let (status, body) = (response.status(), response.text().await);
    assert!(status.is_success() || body.as_ref().is_ok_and(|body| body.contains("budget")), "{status}: {body:?}");
    body.is_ok()
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn on_postgres_a_budget_holds_for_concurrent_requests_when_a_replica_is_killed() {
    timeout(HUNG, spend_a_dollar()).await.unwrap();
}

async fn spend_a_dollar() {
    // Together the requests would cost about $3.
    let (fake, store) = (Fake::start().await, databases::empty_schema().await);
    fake.respond_with(|request| {
        let output = request.body()["max_tokens"].as_u64().unwrap().min(1_000);
        Reply::say("An answer.").usage(20, output).delta_size(2).pace(Duration::from_millis(30))
    });
    let (mut doomed, other) =
        (Replica::start(&store, &fake.url(), &[]).await, Replica::start(&store, &fake.url(), &[]).await);
    let new_key = json!({"name": "A dollar", "budget": {"usd": 1, "per": "total"}});
    let key = other.api.call(Method::POST, "/v1/keys", new_key).await;
    let (secret, apis) = (key["secret"].as_str().unwrap(), [doomed.api.clone(), other.api.clone()]);

    let asking = join_all((0..REQUESTS).map(|number| ask(&apis[number % 2], secret, number)));
    let killing = async {
        while fake.requests().len() < 25 {
            sleep(Duration::from_millis(2)).await;
        }
        doomed.process.kill().await.unwrap();
    };
    let (answered, ()) = tokio::join!(asking, killing);
    assert!(answered.iter().skip(1).step_by(2).all(|it| *it) && answered.contains(&false));

    // The other replica takes the dead one's turns over, and its reservations lapse.
    let read = async |path| other.api.call(Method::GET, path, Value::Null).await;
    let is_running = |session: &Value| session["status"] == "running" && session["metadata"]["source"] != "gateway";
    while read("/v1/keys").await["keys"][0]["reservedUsd"] != "0"
        || read("/v1/sessions?limit=1000").await["sessions"].as_array().unwrap().iter().any(is_running)
    {
        sleep(Duration::from_millis(200)).await;
    }

    let ledger = Store::open(&store).await.unwrap().ledger(Default::default()).await.unwrap();
    let usd = |entry: &LedgerEntry| entry.cost.usd.unwrap_or_default().to_f64();
    let (partial, whole): (Vec<_>, Vec<_>) = ledger.iter().partition(|entry| entry.cost.status == CostStatus::Partial);
    let mut billed = Vec::from_iter(
        fake.requests().iter().filter_map(|it| it.usage()).map(|it| price(it.total_input(), it.output())),
    );
    let (total, total_billed): (f64, f64) = (ledger.iter().map(usd).sum(), billed.iter().sum());
    for entry in &whole {
        let place = billed.iter().position(|billed| (billed - usd(entry)).abs() < 1e-9);
        billed.swap_remove(place.unwrap_or_else(|| panic!("the fake did not bill {entry:?}")));
    }
    println!(
        "ledger ${total:.4} in {} whole and {} partial attempts, billed ${total_billed:.4}",
        whole.len(),
        partial.len()
    );
    assert!(billed.len() <= partial.len(), "{} billed attempts are missing", billed.len() - partial.len());
    assert!((0.8..=1.1).contains(&total), "{total}");
}
