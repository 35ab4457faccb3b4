//! Decides which URLs a served fetch may take.
//!
//! A page can tell a model to put a secret into a URL and fetch it. So a URL must have come from the instructions, a
//! user's message, a function's result, or a search or fetch result, and must not be the model's own input again.

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::{CallLog, History, Step, TurnLog};
use crate::{
    json::Json,
    message::{Outcome, Page},
    wire::{Family, results::hosted_result},
};

/// A longer word is not searched for URLs.
const MAX_WORD_BYTES: usize = 4_096;
/// How many places in one word are tried as the start of a URL, and as its end.
const MAX_BOUNDS: usize = 8;
/// How many of the URLs that a model wrote are each traced to their origin. Beyond that they count as composed.
const MAX_TRACED: usize = 16;

/// Some of the conversation's text, by who wrote it.
enum Text {
    /// The input of a call.
    Model(String),
    User(String),
    Function(String),
    /// What a search or a fetch gave, and the query if it was a search.
    Pages {
        text: String,
        query: String,
    },
}

impl History {
    /// `url` as the conversation gave it, if it did. Fetch that form: a model can hide data in its spelling.
    pub(crate) fn given_url(&self, url: &str, instructions: Option<&str>) -> Option<String> {
        let mut texts = Vec::from_iter(instructions.map(|text| Text::User(text.into())));
        for turn in self.turns.iter() {
            let files = turn.attachments.iter().filter_map(|attached| attached.file.text()).map(str::to_owned);
            texts.extend(turn.text.iter().map(|text| text.to_text().into_owned()).chain(files).map(Text::User));
            turn.steps_in_history().for_each(|step| add_step(&mut texts, step, turn));
        }
        let url = url.trim();
        let given = find(&texts, &key(url), true)?;
        let scheme = if url.starts_with("http://") { "http" } else { "https" };
        Some(if without_scheme(given) == given { format!("{scheme}://{given}") } else { given.into() })
    }
}

/// All inputs of a step come before its results, since its calls run at the same time.
fn add_step(texts: &mut Vec<Text>, step: &Step, turn: &TurnLog) {
    let hosted = || step.reply.finished_hosted.iter().filter_map(|id| turn.call(id));
    let own = || step.calls().iter().filter_map(|call| turn.call(&call.id));
    for call in hosted().chain(own()).filter_map(|call| call.started.as_ref()) {
        // A fetch stores nothing that a function could give back, and a wrong guess must not bar its URL for good.
        if call.via.is_none() || Family::of(&call.name) != Family::WEB_FETCH {
            texts.push(Text::Model(strings(&call.input)));
        }
    }
    let mut queries = String::new();
    for call in hosted() {
        let Some(end) = call.completed.as_ref().filter(|end| !end.is_error) else { continue };
        let pages = hosted_result(&call.id, &end.name, &end.output, false).pages;
        texts.push(Text::Pages { text: pages.iter().map(page_text).collect(), query: query(call) });
        queries += &query(call);
    }
    // Some providers name the pages that they found only as the answer's citations.
    let cited = step.message.sources.iter().filter_map(|source| source.url.as_deref());
    texts.push(Text::Pages { text: Vec::from_iter(cited).join("\n"), query: queries });
    for call in own() {
        match call.outcome.as_ref().filter(|outcome| !outcome.is_error) {
            Some(Outcome { findings: Some(findings), .. }) => {
                let text = |page: &Page| match findings.summary {
                    Some(_) => format!("{}\n", page.url.as_deref().unwrap_or_default()),
                    None => page_text(page),
                };
                let text = findings.hits().iter().map(|hit| text(&hit.page)).collect();
                texts.push(Text::Pages { text, query: query(call) });
            }
            // A tool that the provider defines and we run, such as a shell, prints whatever the model has it print.
            Some(_) if step.calls().iter().any(|it| it.id == call.id && it.provider_tool.is_some()) => {}
            Some(outcome) => texts.push(Text::Function(strings(&outcome.value))),
            None => {}
        }
    }
}

fn query(call: &CallLog) -> String {
    let search = call.started.as_ref().filter(|call| call.input.text_at("/url").is_none());
    search.map(|call| strings(&call.input)).unwrap_or_default()
}

fn page_text(page: &Page) -> String {
    [&page.url, &page.snippet, &page.text].into_iter().flatten().flat_map(|text| [text, "\n"]).collect()
}

/// The keys and strings of a value, one to a line.
fn strings(json: &Json) -> String {
    fn add(value: &Value, all: &mut String) {
        match value {
            Value::String(text) => all.extend([text, "\n"]),
            Value::Array(items) => items.iter().for_each(|item| add(item, all)),
            Value::Object(fields) => {
                for (name, field) in fields {
                    all.extend([name, "\n"]);
                    add(field, all);
                }
            }
            _ => {}
        }
    }
    let mut all = String::new();
    add(&json.to_value(), &mut all);
    all
}

/// The first place where the URL with this key was given. With `traces`, a function's result does not count if it
/// only adds to a URL that the model composed.
fn find<'a>(texts: &'a [Text], wanted: &str, traces: bool) -> Option<&'a str> {
    let host = wanted.split(['/', '?']).next().filter(|host| !host.is_empty())?;
    let folded = wanted.to_lowercase();
    let with_scheme = |text| urls(text, host).find(|url| without_scheme(url) != *url && key(url) == wanted);
    let (mut is_written, mut traced) = (false, 0);
    for (index, text) in texts.iter().enumerate() {
        let found = match text {
            Text::User(text) => with_scheme(text).or_else(|| urls(text, host).find(|url| key(url) == wanted)),
            Text::Function(text) => with_scheme(text).filter(|_| !is_written),
            Text::Pages { text, query } => {
                // A query often names a site, whose home page is then rightly among the results.
                with_scheme(text).filter(|_| wanted == host || !decoded(query).to_lowercase().contains(&folded))
            }
            Text::Model(text) => {
                let mut starts = urls(text, host).map(key).filter(|start| start.len() > host.len());
                let is_composed = |start: String| {
                    wanted.starts_with(&start) && {
                        traced += 1;
                        traced > MAX_TRACED || find(&texts[..index], &start, false).is_none()
                    }
                };
                is_written = is_written || decoded(text).to_lowercase().contains(&folded);
                is_written = is_written || traces && starts.any(is_composed);
                None
            }
        };
        if found.is_some() {
            return found;
        }
    }
    None
}

/// Every way to read a word of `text` that has `host` as a URL. Punctuation at its end may or may not be part of it.
fn urls<'a>(text: &'a str, host: &str) -> impl Iterator<Item = &'a str> {
    let words = text.split(|letter: char| letter.is_whitespace() || "\"<>`|\\，。、；！？（）「」“”".contains(letter));
    let words = words.filter(move |word| word.len() <= MAX_WORD_BYTES && word.to_lowercase().contains(host));
    words.flat_map(|word| {
        let schemes = word.match_indices("http").map(|(at, _)| &word[at..]).filter(|it| without_scheme(it) != *it);
        let starts = schemes.take(MAX_BOUNDS).chain([word.trim_start_matches(|it: char| !it.is_alphanumeric())]);
        starts.flat_map(|rest| {
            let cut = rest.match_indices([')', ']', '\'', ',']).take(MAX_BOUNDS).map(|(at, _)| &rest[..at]);
            let trimmed = |url: &'a str| url.trim_end_matches(['.', ',', ';', ':', '!', '?', '*', '}']);
            cut.chain([rest]).flat_map(move |url| [trimmed(url), url])
        })
    })
}

/// What two spellings of one URL have in common.
fn key(url: &str) -> String {
    let url = without_scheme(url).split('#').next().unwrap_or_default();
    let (host, rest) = url.split_at(url.find(['/', '?']).unwrap_or(url.len()));
    host.to_lowercase() + decoded(rest).trim_end_matches('/')
}

fn without_scheme(url: &str) -> &str {
    url.strip_prefix("https://").or_else(|| url.strip_prefix("http://")).unwrap_or(url)
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}
