//! The generated responses and histories.

use std::time::Duration;

use outboard_testkit::{Reply, Wire};
use serde_json::{Value, json};

use crate::{Result, recording};

pub const QUESTION: &str = "What is new?";
/// The size of each message in a history.
const MESSAGE_BYTES: usize = 5_000;
/// The testkit streams this many characters in each delta.
const DELTA: usize = 16;

pub struct Workload {
    /// Also the first segment of its URL's path.
    pub name: String,
    pub wire: Wire,
    /// The response's events.
    pub body: String,
    /// The bytes that a client must receive.
    pub size: usize,
    /// The answer that a client must end up with.
    pub text: String,
    /// The preset that the request declares.
    pub tool: Option<&'static str>,
    /// How many turns come before the question.
    pub turns: usize,
    pub pace: Pace,
}

/// Where the workloads come from.
#[derive(Clone, Copy, PartialEq)]
pub enum Suite<'a> {
    /// At this multiple of their usual size.
    Generated(usize),
    Recorded(&'a str),
}

impl Suite<'_> {
    pub fn workloads(self) -> Result<Vec<Workload>> {
        match self {
            Self::Generated(scale) => Ok(Workload::all(scale)),
            Self::Recorded(folder) => recording::all(folder),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pace {
    AtOnce,
    Every(Duration),
    /// Half of the events, then silence.
    Stalled,
}

impl Workload {
    pub fn new(name: &str, wire: Wire, body: String, text: String) -> Self {
        Self { name: name.into(), wire, size: body.len(), body, text, tool: None, turns: 0, pace: Pace::AtOnce }
    }

    fn replying(name: &str, wire: Wire, reply: &Reply, text: String) -> Self {
        Self::new(name, wire, String::from_utf8_lossy(&reply.render(wire, true)).into(), text)
    }

    fn saying(name: &str, wire: Wire, characters: usize) -> Self {
        let text = prose(characters);
        Self::replying(name, wire, &Reply::say(&text), text)
    }

    /// Searches, then an answer in which every other passage is cited. Each wire has the size of a real response.
    fn search(name: &str, wire: Wire, scale: usize) -> Self {
        let (mut reply, passage, title) = (Reply::new(), prose(6 * DELTA), prose(60));
        let urls: Vec<_> = (0..10).map(|page| format!("https://example.com/news/{page}")).collect();
        let pages: Vec<_> = urls.iter().map(|url| (url.as_str(), title.as_str())).collect();
        let (searches, citations) = if wire == Wire::Anthropic { (2, 7) } else { (5, 12) };
        for search in 0..searches * scale {
            let query = format!("news of day {search}");
            reply = match wire {
                Wire::Anthropic => sealed_search(search, &query, &pages).into_iter().fold(reply, Reply::block),
                _ => reply.search(query, &pages),
            };
        }
        for url in urls.iter().cycle().take(citations * scale) {
            reply = reply.text(&passage).cited(&passage, url, &title);
        }
        Self { tool: Some("web_search"), ..Self::replying(name, wire, &reply, passage.repeat(2 * citations * scale)) }
    }

    fn code(name: &str, scale: usize) -> Self {
        let (code, answer) = ("print(\"row\", n * n)\n".repeat(200), prose(100 * DELTA));
        let reply = (0..3 * scale).fold(Reply::new(), |reply, _| reply.code(&code, prose(500))).text(&answer);
        Self { tool: Some("code_execution"), ..Self::replying(name, Wire::Anthropic, &reply, answer) }
    }

    pub fn stalled() -> Self {
        Self { pace: Pace::Stalled, ..Self::saying("stalled", Wire::Anthropic, 20 * DELTA) }
    }

    pub fn short() -> Self {
        Self::saying("short", Wire::Anthropic, 10 * DELTA)
    }

    pub fn all(scale: usize) -> Vec<Self> {
        let deltas = |name, wire| Self::saying(name, wire, 2_000 * scale * DELTA);
        vec![
            deltas("deltas-anthropic", Wire::Anthropic),
            deltas("deltas-responses", Wire::Responses),
            deltas("deltas-chat", Wire::Chat),
            Self { pace: Pace::Every(Duration::from_micros(200)), ..deltas("paced", Wire::Anthropic) },
            Self { turns: 500 * scale, ..Self::saying("history", Wire::Anthropic, DELTA) },
            Self::search("search-anthropic", Wire::Anthropic, scale),
            Self::search("search-responses", Wire::Responses, scale),
            Self::code("code-anthropic", scale),
        ]
    }

    pub fn named(name: &str, scale: usize) -> Result<Self> {
        Ok(Self::all(scale).into_iter().find(|workload| workload.name == name).ok_or("there is no such workload")?)
    }

    /// The least that a request with the whole history can hold.
    pub fn history_bytes(&self) -> usize {
        2 * self.turns * MESSAGE_BYTES
    }
}

/// A search as Anthropic gives it, with each page's text encrypted.
fn sealed_search(number: usize, query: &str, pages: &[(&str, &str)]) -> [Value; 2] {
    let (id, sealed) = (format!("srvtoolu_{number}"), "c2VhbGVk".repeat(280));
    let result = |(url, title): &(&str, &str)| json!({"type": "web_search_result", "url": url, "title": title, "encrypted_content": sealed, "page_age": null});
    [
        json!({"type": "server_tool_use", "id": id, "name": "web_search", "input": {"query": query}}),
        json!({"type": "web_search_tool_result", "tool_use_id": id, "content": Vec::from_iter(pages.iter().map(result))}),
    ]
}

/// What each side says in each turn of a history.
pub fn message() -> String {
    prose(MESSAGE_BYTES)
}

/// Text with the quotes, line ends and wide characters that make JSON work.
pub fn prose(characters: usize) -> String {
    const SAMPLE: &str = "The tide tables for the northern harbour were revised in spring, and the pilots now call the \
                          old channel \"the café run\" because it ends at the quay where they wait for the fog to lift.\n";
    SAMPLE.chars().cycle().take(characters).collect()
}
