//! A tool call in a few words.

use outboard::{
    Json,
    event::{CallCompleted, CallError, CallPending, CallStarted, Executor, Needs},
};
use serde_json::Value;

use super::figures::counted;
use crate::terminal::{Line, safe, safe_json};

/// A hosted call's verb, while it runs and afterwards, by a word in its name. The first match counts.
const VERBS: &[(&[&str], &str, &str)] = &[
    (&["tool_search"], "finding tools", "found tools"),
    (&["search", "grounding", "retrieval", "maps"], "searching", "searched"),
    (&["fetch", "url", "visit", "extractor"], "reading", "read"),
    (&["code", "shell", "python", "program", "sandbox"], "running code", "ran code"),
    (&["image"], "drawing", "drew"),
];

/// Where providers put what a hosted call is about.
const SUBJECTS: &[&str] = &["query", "queries", "url", "urls", "code", "command", "commands", "snippet", "prompt"];

pub(super) struct Call {
    pub(super) id: String,
    doing: String,
    done: String,
    subject: String,
}

impl Call {
    pub(super) fn new(call: &CallStarted) -> Self {
        let input = call.input.to_value();
        let subject = subject(&input).or_else(|| subject(&input["action"]));
        let opens_page = [&input, &input["action"]].iter().any(|input| input["url"].is_string());
        let name = if opens_page && call.name.contains("search") { "fetch".into() } else { call.name.to_lowercase() };
        let verb = VERBS.iter().find(|(words, ..)| words.iter().any(|word| name.contains(word)));
        let is_mcp = call.tool.starts_with("mcp") || call.name.starts_with("mcp");
        let is_hosted = call.executed_by == Executor::Provider && !is_mcp || call.via.is_some();
        let (doing, done, subject) = match verb.filter(|_| is_hosted) {
            Some(&(_, doing, done)) => (doing.into(), done.into(), subject.unwrap_or_default()),
            None => (format!("calling {}", call.name), format!("called {}", call.name), arguments(&call.input)),
        };
        let label = |verb| call.action.clone().unwrap_or(verb);
        Self { id: call.call_id.clone(), doing: label(doing), done: label(done), subject: one_line(&subject) }
    }

    /// For a call that began before this process did.
    pub(super) fn earlier(call: &CallCompleted) -> Self {
        let (doing, done) = (format!("calling {}", call.name), format!("called {}", call.name));
        Self { id: call.call_id.clone(), doing, done, subject: String::new() }
    }

    pub(super) fn running(&self) -> Line {
        self.phrase(&self.doing)
    }

    /// What was done, in plain text of a modest length.
    pub(super) fn sentence(&self) -> String {
        self.phrase(&self.done).clipped(200).render(false)
    }

    /// One line of at most `width`, and for a failure, a second with the cause.
    pub(super) fn ended(&self, end: &CallCompleted, width: usize) -> Vec<Line> {
        if !end.is_error {
            let found = results(&end.output).map(|found| format!(" · {}", counted(found, "result", "results")));
            let via = end.via.iter().map(|via| format!(" · via {via}"));
            let found = found.filter(|_| self.done == "searched").into_iter().chain(via);
            let found = Line::new().dim(found.collect::<String>());
            let line = Line::new().green("✓ ").then(self.phrase(&self.done));
            return vec![line.clipped(width.saturating_sub(found.width())).then(found)];
        }
        let how = match end.error_kind {
            Some(CallError::Invalid) => "invalid",
            Some(CallError::Denied) => "denied",
            Some(CallError::Timeout) => "timed out",
            Some(CallError::Interrupted) => "interrupted",
            _ => "failed",
        };
        let cause = Line::new().red(format!("  {how}: ")).dim(one_line(&end.output.to_text()));
        vec![Line::new().red("✗ ").then(self.running()).clipped(width), cause.clipped(2 * width)]
    }

    fn phrase(&self, verb: &str) -> Line {
        let colon = if self.subject.is_empty() { "" } else { ": " };
        Line::new().cyan(format!("{verb}{colon}")).plain(&self.subject)
    }
}

/// A pending call with its whole input, since the person who approves it must see all that it would do.
pub(crate) fn proposal(call: &CallPending) -> [Line; 2] {
    let by = if call.executed_by == Executor::Provider { " at the provider" } else { "" };
    let wish = if call.needs == Needs::Result { "The model wants you to run " } else { "The model wants to call " };
    let heading = Line::new().yellow("? ").plain(wish).bold(&call.name).plain(by);
    [heading, Line::new().plain("  ").plain(safe_json(call.input.get()))]
}

fn subject(input: &Value) -> Option<String> {
    let text = |value: &Value| match value {
        Value::Array(items) => Some(items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join("; ")),
        value => value.as_str().map(str::to_owned),
    };
    text(input).or_else(|| SUBJECTS.iter().find_map(|key| text(&input[key]).filter(|text| !text.is_empty())))
}

fn arguments(input: &Json) -> String {
    if input.get() == "{}" { String::new() } else { safe_json(input.get()).into_owned() }
}

fn results(output: &Json) -> Option<u64> {
    let output = output.to_value();
    let lists = [&output, &output["sources"], &output["results"]];
    lists.iter().find_map(|list| list.as_array()).map(|list| list.len() as u64)
}

/// The start of `text`, with its white space folded.
fn one_line(text: &str) -> String {
    safe(&text[..text.floor_char_boundary(2000)]).split_whitespace().collect::<Vec<_>>().join(" ")
}
