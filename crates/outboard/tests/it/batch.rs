//! Batches of prompts. A kill is a run whose future is dropped.

mod budget;
mod input;
mod provider;
mod reruns;

use std::{
    fs,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use futures_util::StreamExt;
use outboard::{
    Agent, ErrorKind, LedgerQuery, Permission, Policy, SessionQuery, TurnOptions, Usd,
    batch::{Batch, Ending},
};
use outboard_testkit::{Reply, Request, Stop, Wire};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{KEY, PAGE, WIRES, World, lookup, search};

/// A fake that repeats each prompt, and a folder for the files.
struct Desk {
    world: World,
    dir: TempDir,
}

impl Desk {
    fn new() -> Self {
        let desk = Self { world: World::new(), dir: TempDir::new().unwrap() };
        desk.world.fake.respond_with(echo);
        desk
    }

    /// `in.csv` has the prompts `0`, `1` and so on.
    fn with_rows(rows: usize) -> Self {
        let desk = Self::new();
        desk.write("in.csv", (0..rows).fold("prompt\n".to_owned(), |text, row| format!("{text}{row}\n")));
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn agent(&self) -> Agent {
        self.world.agent(Wire::Anthropic).build().unwrap()
    }

    /// From `in.csv` to `out.jsonl`.
    fn batch(&self, agent: &Agent) -> Batch {
        Batch::new(agent, self.path("in.csv"), self.path("out.jsonl"))
    }

    /// One field of each row of `out.jsonl`.
    fn column(&self, name: &str) -> Vec<Value> {
        self.read("out.jsonl").lines().map(|line| serde_json::from_str::<Value>(line).unwrap()[name].clone()).collect()
    }

    fn prompts_sent(&self) -> Vec<String> {
        self.world.fake.requests().iter().map(|request| request.last_user_text().unwrap().to_owned()).collect()
    }

    #[track_caller]
    fn assert_all_answered(&self, rows: usize) {
        assert_eq!(self.column("text"), Vec::from_iter((0..rows).map(|row| format!("Re: {row}"))));
        assert_eq!(self.column("status"), vec!["done"; rows]);
    }
}

/// It costs $0.001 on Claude Opus 5.
fn echo(request: &Request) -> Reply {
    Reply::say(format!("Re: {}", request.last_user_text().unwrap())).usage(100, 20)
}

fn usd(text: &str) -> Usd {
    text.parse().unwrap()
}

#[tokio::test(start_paused = true)]
async fn answers_come_in_the_rows_order_on_every_wire() {
    for wire in WIRES {
        let desk = Desk::with_rows(12);
        desk.world.fake.respond_with(|request| {
            let row: u64 = request.last_user_text().unwrap().parse().unwrap();
            echo(request).delay(Duration::from_secs(12 - row))
        });
        let summary = desk.batch(&desk.world.agent(wire).build().unwrap()).run().await.unwrap();
        assert!(matches!(summary.ending, Ending::Finished));
        desk.assert_all_answered(12);
    }
}

#[tokio::test]
async fn csv_keeps_the_input_and_adds_text_sources_and_cost() {
    let desk = Desk::new();
    desk.write("in.csv", "Company,status\n=Acme,new\n\"Bolt, Inc\",\n");
    desk.world.fake.respond_with(|request| match request.last_user_text().unwrap() {
        "Who leads =Acme?" => Reply::new().search("acme", &[PAGE]).cited("@Ada", PAGE.0, PAGE.1).usage(100, 20),
        _ => Reply::error(400, "Not today."),
    });
    let agent = desk.world.agent(Wire::Anthropic).tool(search().required(true)).build().unwrap();
    let batch = Batch::new(&agent, desk.path("in.csv"), desk.path("out.csv")).prompt("Who leads {company}?");
    let summary = batch.ledger(&desk.world.store).run().await.unwrap();

    assert_eq!(
        desk.read("out.csv"),
        "Company,status,result_status,text,sources,model,cost,error,warnings\n\
         '=Acme,new,done,'@Ada,https://example.com/release,anthropic/claude-opus-5,0.011,,\n\
         \"Bolt, Inc\",,failed,,,,,anthropic/claude-opus-5: Not today.,\n"
    );
    assert_eq!((summary.progress.done, summary.progress.failed, summary.problems[0].row), (1, 1, 2));
    let ledger = desk.world.store.ledger(LedgerQuery::new()).await.unwrap();
    assert_eq!(ledger.iter().filter_map(|entry| entry.cost.usd).sum::<Usd>(), usd("0.011"));
    assert!(desk.world.store.sessions(SessionQuery::new()).await.unwrap().is_empty());
}

#[tokio::test]
async fn a_typed_answer_gets_a_column_for_each_field() {
    let desk = Desk::with_rows(2);
    let schema = r#"{"type":"object","properties":{"year":{"type":"integer"},"cost":{"type":"array"}}}"#;
    let batch = |output| {
        let options = TurnOptions::new().output_schema(schema.parse::<outboard::Json>().unwrap());
        Batch::new(&desk.agent(), desk.path("in.csv"), desk.path(output)).options(options).concurrency(1)
    };
    desk.world.fake.respond_with(|_| Reply::say(r#"{"year":-44,"cost":[1.10]}"#).usage(100, 20));
    batch("out.csv").run().await.unwrap();
    let csv = desk.read("out.csv");
    assert!(
        csv.starts_with("prompt,status,year,result_cost,sources,model,cost,error,warnings\n0,done,-44,[1.10],"),
        "{csv}"
    );

    desk.world.fake.respond_with(|_| Reply::say(r#"{"year":1,"extra":true}"#));
    batch("more.csv").run().await.unwrap();
    assert!(desk.read("more.csv").contains(r#"0,done,1,,"{""year"":1,""extra"":true}""#), "{}", desk.read("more.csv"));

    batch("out.jsonl").run().await.unwrap();
    assert!(desk.read("out.jsonl").starts_with(r#"{"prompt":"0","status":"done","output":{"year":1,"extra":true},"#));
}

#[tokio::test]
async fn each_way_to_end_has_its_status_and_reason() {
    let desk = Desk::with_rows(3);
    let script = [Reply::say("Hal").stop(Stop::MaxTokens), Reply::new().call("lookup", json!({})), Reply::say("Fine.")];
    desk.world.fake.script(script);
    let (tool, runs) = lookup();
    let agent = desk.world.agent(Wire::Anthropic).tool(tool).policy(Policy::new(Permission::Ask)).build().unwrap();
    for _ in 0..2 {
        desk.batch(&agent).concurrency(1).run().await.unwrap();
        assert_eq!(desk.column("status"), ["incomplete", "waiting", "done"]);
        assert_eq!(desk.column("error")[1], "the call to lookup waits for approval, and a batch has nobody to ask");
    }
    assert_eq!((desk.world.fake.requests().len(), runs.load(Ordering::SeqCst)), (3, 0));
}

#[tokio::test(start_paused = true)]
async fn fewer_rows_run_at_once_under_a_rate_limit_and_none_fails() {
    let desk = Desk::with_rows(200);
    let (running, refused) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let (fake, counter) = (desk.world.fake.clone(), refused.clone());
    let model = desk.world.model(Wire::Anthropic).max_retries(0).transport(move |request| {
        let (fake, running, refused) = (fake.clone(), running.clone(), counter.clone());
        async move {
            if running.load(Ordering::SeqCst) >= 4 {
                refused.fetch_add(1, Ordering::SeqCst);
                fake.push(Reply::error(429, "Slow down.").header("retry-after", "2"));
                return Ok(fake.handle(request).await.map(StreamExt::boxed));
            }
            running.fetch_add(1, Ordering::SeqCst);
            let response = fake.handle(request).await;
            tokio::time::sleep(Duration::from_secs(5)).await;
            running.fetch_sub(1, Ordering::SeqCst);
            Ok(response.map(StreamExt::boxed))
        }
    });
    let was_throttled = Arc::new(AtomicUsize::new(0));
    let seen = was_throttled.clone();
    let batch = desk.batch(&Agent::builder().model(model).build().unwrap()).concurrency(32);
    batch.on_progress(move |it| _ = seen.fetch_add(it.is_throttled.into(), Ordering::SeqCst)).run().await.unwrap();

    desk.assert_all_answered(200);
    // At a steady 32, seven of every eight requests would be refused.
    assert!((28..120).contains(&refused.load(Ordering::SeqCst)), "{refused:?}");
    assert!(was_throttled.load(Ordering::SeqCst) > 0);
}

#[tokio::test(start_paused = true)]
async fn a_provider_that_serves_no_row_stops_the_batch_and_refused_rows_do_not() {
    let desk = Desk::with_rows(60);
    desk.world.fake.respond_with(|_| Reply::error(401, format!("invalid x-api-key {KEY}")));
    let summary = desk.batch(&desk.agent()).concurrency(1).run().await.unwrap();
    assert!(matches!(&summary.ending, Ending::Failed(error) if error.kind() == ErrorKind::Credentials));
    assert_eq!((summary.progress.failed, summary.progress.pending()), (20, 40));
    assert!(!desk.read("out.jsonl").contains(KEY) && !desk.read("out.jsonl.outboard/journal.jsonl").contains(KEY));

    desk.world.fake.respond_with(|request| match request.last_user_text().unwrap() {
        "59" => echo(request),
        _ => Reply::error(400, "No."),
    });
    let summary = desk.batch(&desk.agent()).concurrency(1).run().await.unwrap();
    assert_eq!((summary.progress.done, summary.progress.failed), (1, 59));
}

#[tokio::test]
async fn an_estimate_sends_and_writes_nothing_and_learns_from_a_trial() {
    let desk = Desk::with_rows(100);
    let keyless = Agent::builder().model(outboard::Model::new("anthropic/claude-opus-5").api_key_env("NO_SUCH_KEY"));
    let keyless = keyless.build().unwrap();
    let guess = desk.batch(&keyless).prompt("Say {prompt}").estimate().await.unwrap();
    assert_eq!((guess.to_run, guess.first_prompt.as_deref()), (100, Some("Say 0")));
    // 17 tokens in at $5 and 500 out at $25 for each million.
    assert_eq!(guess.cost.usd, Some(usd("1.2585")));
    let halved = desk.batch(&keyless).prompt("Say {prompt}").provider_batch(true).estimate().await.unwrap();
    assert_eq!(halved.cost.usd, Some(usd("0.62925")));
    assert_eq!(desk.batch(&keyless).run().await.unwrap_err().kind(), ErrorKind::Credentials);
    assert_eq!(fs::read_dir(desk.dir.path()).unwrap().count(), 1);

    let trial = desk.batch(&desk.agent()).first(10).run().await.unwrap();
    assert_eq!((trial.progress.done, trial.progress.pending()), (10, 90));
    let measured = desk.batch(&desk.agent()).estimate().await.unwrap();
    assert_eq!((measured.done, measured.to_run, measured.cost.usd), (10, 90, Some(usd("0.09"))));
}
