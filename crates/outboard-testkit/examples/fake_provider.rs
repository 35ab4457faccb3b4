//! The strict fake as a program, for tests in other languages.
//!
//! It prints its URL, then answers each line of its input with one line of JSON, and ends when the input closes.
//!
//! An input line is a list of replies to queue. A reply is a list of [`Step`]s:
//!
//! ```json
//! [[{"call": {"name": "lookup", "input": {"id": 7}}}], [{"text": "It has shipped."}, {"paceMs": 50}]]
//! ```
//!
//! The answer is the record so far, so `[]` only reads it. A line that is not understood queues nothing, and its
//! answer is `{"error": "…"}`.
//!
//! ```json
//! {"requests": [{"path": "/v1/messages", "body": {}}], "rejections": [], "remaining": 2}
//! ```

use std::io::{self, Write};
use std::time::Duration;

use outboard_testkit::{Fake, Reply};
use serde::Deserialize;
use serde_json::{Value, json};

/// Each calls the method of [`Reply`] that has its name.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
enum Step {
    Text(String),
    Thinking(String),
    Cited {
        text: String,
        url: String,
        title: String,
    },
    Search {
        query: String,
        results: Vec<Page>,
    },
    Code {
        code: String,
        stdout: String,
    },
    Call {
        name: String,
        input: Value,
    },
    /// Written as `"pause"`.
    Pause,
    /// Takes the place of the steps before it.
    Error {
        status: u16,
        message: String,
    },
    ErrorAfter {
        events: usize,
        status: u16,
        message: String,
    },
    DelayMs(u64),
    PaceMs(u64),
    DeltaSize(usize),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Page {
    url: String,
    title: String,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> io::Result<()> {
    let fake = Fake::start().await;
    tokio::task::spawn_blocking(move || answer_lines(&fake)).await?
}

fn answer_lines(fake: &Fake) -> io::Result<()> {
    let mut output = io::stdout().lock();
    writeln!(output, "{}", fake.url())?;
    for line in io::stdin().lines() {
        let answer = match serde_json::from_str::<Vec<Vec<Step>>>(&line?) {
            Ok(replies) => record(fake.script(replies.into_iter().map(reply))),
            Err(error) => json!({"error": format!("expected a list of replies, each a list of steps: {error}")}),
        };
        writeln!(output, "{answer}")?;
    }
    Ok(())
}

fn reply(steps: Vec<Step>) -> Reply {
    steps.into_iter().fold(Reply::new(), |reply, step| match step {
        Step::Text(text) => reply.text(text),
        Step::Thinking(text) => reply.thinking(text),
        Step::Cited { text, url, title } => reply.cited(text, url, title),
        Step::Search { query, results } => {
            reply.search(query, &Vec::from_iter(results.iter().map(|page| (page.url.as_str(), page.title.as_str()))))
        }
        Step::Code { code, stdout } => reply.code(code, stdout),
        Step::Call { name, input } => reply.call(name, input),
        Step::Pause => reply.pause(),
        Step::Error { status, message } => Reply::error(status, message),
        Step::ErrorAfter { events, status, message } => reply.error_after(events, status, message),
        Step::DelayMs(delay) => reply.delay(Duration::from_millis(delay)),
        Step::PaceMs(gap) => reply.pace(Duration::from_millis(gap)),
        Step::DeltaSize(characters) => reply.delta_size(characters),
    })
}

fn record(fake: &Fake) -> Value {
    let requests = fake.requests().into_iter().map(|request| json!({"path": request.path(), "body": request.body()}));
    json!({
        "requests": Vec::from_iter(requests),
        "rejections": Vec::from_iter(fake.rejections().iter().map(ToString::to_string)),
        "remaining": fake.remaining(),
    })
}
