//! `outboard fake`: the strict fake as a program, for tests in other languages.
//!
//! It prints its URL, then answers each line of its input with one line of JSON, and ends when the input closes.
//!
//! An input line is a list of replies to queue. A reply is a list of [`Step`]s:
//!
//! ```json
//! [[{"call": {"name": "lookup", "input": {"id": 7}}}], [{"text": "It has shipped."}, {"paceMs": 50}]]
//! ```
//!
//! Or it is an object that gives the search services, which are at `URL/NAME`, pages to find and replies to queue:
//!
//! ```json
//! {"pages": [{"url": "https://example.com", "title": "News", "text": "A strike."}], "replies": {"exa": ["down"]}}
//! ```
//!
//! The answer is the record so far, so `[]` only reads it. A line that is not understood queues nothing, and its
//! answer is `{"error": "…"}`.
//!
//! ```json
//! {"requests": [{"path": "/v1/messages", "body": {}}], "searches": [], "rejections": [], "remaining": 2, "variables": {}}
//! ```

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::Duration;

use outboard_testkit::{Fake, Reply, SearchReply, SearchService, WebPage};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::exit::{Exit, Outcome};

/// The variables of each provider's key and base URL, and what that URL has after the fake's own.
const PROVIDERS: [(&str, &str, &str); 15] = [
    ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", ""),
    ("OPENAI_API_KEY", "OPENAI_BASE_URL", "/v1"),
    ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_ENDPOINT", ""),
    ("GOOGLE_API_KEY", "GOOGLE_GEMINI_BASE_URL", ""),
    ("AWS_BEARER_TOKEN_BEDROCK", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME", ""),
    ("XAI_API_KEY", "XAI_BASE_URL", "/v1"),
    ("GROQ_API_KEY", "GROQ_BASE_URL", ""),
    ("DEEPSEEK_API_KEY", "DEEPSEEK_BASE_URL", "/v1"),
    ("DASHSCOPE_API_KEY", "DASHSCOPE_BASE_URL", "/v1"),
    ("MOONSHOT_API_KEY", "MOONSHOT_BASE_URL", "/v1"),
    ("MISTRAL_API_KEY", "MISTRAL_BASE_URL", ""),
    ("PERPLEXITY_API_KEY", "PERPLEXITY_BASE_URL", ""),
    ("OLLAMA_API_KEY", "OLLAMA_HOST", ""),
    ("AI_GATEWAY_API_KEY", "AI_GATEWAY_BASE_URL", ""),
    ("OPENROUTER_API_KEY", "OPENROUTER_BASE_URL", ""),
];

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
        results: Vec<WebPage>,
    },
    Code {
        code: String,
        stdout: String,
    },
    /// What the code before it wrote.
    File {
        name: String,
        #[serde(rename = "mediaType")]
        media_type: String,
        text: String,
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

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Services {
    pages: Vec<WebPage>,
    /// By the service's name.
    replies: BTreeMap<String, Vec<SearchReply>>,
}

pub(crate) async fn run() -> Outcome {
    let fake = Fake::start().await;
    tokio::task::spawn_blocking(move || answer_lines(&fake)).await.map_err(io::Error::from)??;
    Ok(Exit::Done)
}

fn answer_lines(fake: &Fake) -> io::Result<()> {
    let mut output = io::stdout().lock();
    writeln!(output, "{}", fake.url())?;
    for line in io::stdin().lines() {
        let line = line?;
        let queue = if line.trim_start().starts_with('{') { script_services } else { script_model };
        let answer = queue(fake, &line).map_or_else(|error| json!({"error": error}), |()| record(fake));
        writeln!(output, "{answer}")?;
    }
    Ok(())
}

fn script_model(fake: &Fake, line: &str) -> Result<(), String> {
    let replies: Vec<Vec<Step>> = serde_json::from_str(line)
        .map_err(|error| format!("expected a list of replies, each a list of steps: {error}"))?;
    fake.script(replies.into_iter().map(reply));
    Ok(())
}

fn script_services(fake: &Fake, line: &str) -> Result<(), String> {
    let Services { pages, replies } =
        serde_json::from_str(line).map_err(|error| format!("expected `pages` and `replies`: {error}"))?;
    let scripts = replies.into_iter().map(|(name, replies)| {
        let service = SearchService::ALL.iter().find(|service| service.name() == name);
        Ok((*service.ok_or(format!("there is no search service named {name:?}"))?, replies))
    });
    for (service, replies) in scripts.collect::<Result<Vec<_>, String>>()? {
        fake.script_search(service, replies);
    }
    fake.add_pages(pages);
    Ok(())
}

fn reply(steps: Vec<Step>) -> Reply {
    steps.into_iter().fold(Reply::new(), |reply, step| match step {
        Step::Text(text) => reply.text(text),
        Step::Thinking(text) => reply.thinking(text),
        Step::Cited { text, url, title } => reply.cited(text, url, title),
        Step::Search { query, results } => {
            reply.search(query, &Vec::from_iter(results.iter().map(|page| (page.url(), page.title()))))
        }
        Step::Code { code, stdout } => reply.code(code, stdout),
        Step::File { name, media_type, text } => reply.file(name, media_type, text),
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
    let searches = fake.search_requests().into_iter().map(|request| {
        json!({"service": request.service().name(), "query": request.query(), "url": request.url(), "cost": request.cost()})
    });
    json!({
        "requests": Vec::from_iter(requests),
        "searches": Vec::from_iter(searches),
        "rejections": Vec::from_iter(fake.rejections().iter().map(ToString::to_string)),
        "remaining": fake.remaining(),
        "variables": variables(&fake.url()),
    })
}

/// An environment in which the providers are the fake, and no cloud's own credentials are looked for.
fn variables(url: &str) -> BTreeMap<&'static str, String> {
    let providers =
        PROVIDERS.iter().flat_map(|&(key, base, path)| [(key, "fake-key".into()), (base, format!("{url}{path}"))]);
    let host = url.trim_start_matches("http://");
    let others = [("AWS_REGION", "us-east-1"), ("AWS_EC2_METADATA_DISABLED", "true"), ("GCE_METADATA_HOST", host)];
    providers.chain(others.map(|(name, value)| (name, value.into()))).collect()
}
