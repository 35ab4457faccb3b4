//! Draws what the model says, and what goes wrong on the way.

use std::{
    io,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use bytes::Bytes;
use outboard_testkit::{Body, Fake, Reply, Request, Stop, Wire};
use serde_json::json;

use super::chance::Chance;

const ANSWER: &str = r#"{"answer": "Yes, 雪."}"#;
const URL: &str = "https://example.com/page";
/// Above the one token that a stream reports at its start.
const FIRST_SERIAL: u64 = 100;

#[derive(Clone)]
pub(super) struct Provider {
    pub(super) fake: Fake,
    chance: Chance,
    /// How often a request meets a fault, in percent.
    hazard: usize,
    is_calm: Arc<AtomicBool>,
    pub(super) served: Arc<Mutex<Vec<Served>>>,
}

/// One reply, known by its count of output tokens, which no other has.
pub(super) struct Served {
    pub(super) request: Request,
    pub(super) input: u64,
    pub(super) output: u64,
}

impl Provider {
    pub(super) fn draw(chance: &Chance) -> Self {
        let (fake, is_calm, served) = Default::default();
        let provider = Self { fake, chance: chance.clone(), hazard: chance.pick(&[0, 10, 25, 50]), is_calm, served };
        // The responder gets a fake of its own, since holding this one would keep both alive for ever.
        let model = Self { fake: Fake::new(), ..provider.clone() };
        provider.fake.respond_with(move |request| model.reply(request));
        if chance.percent(35) {
            provider.fake.context_limit(chance.within(1000..3000) as u64);
        }
        provider
    }

    /// From now on every request that is accepted gets a plain answer.
    pub(super) fn calm(&self) {
        self.is_calm.store(true, Ordering::Relaxed);
    }

    pub(super) async fn handle(self, request: http::Request<Bytes>) -> io::Result<http::Response<Body>> {
        self.chance.tell(format_args!("> {} {}", request.uri().path(), String::from_utf8_lossy(request.body())));
        if !self.is_calm.load(Ordering::Relaxed) {
            if self.chance.draws("fault: connections refused", self.hazard / 10) {
                return Err(io::ErrorKind::ConnectionRefused.into());
            }
            if self.chance.percent(8) {
                self.fake.expire_containers();
            }
        }
        Ok(self.fake.handle(request).await)
    }

    fn reply(&self, request: &Request) -> Reply {
        let (chance, is_calm) = (&self.chance, self.is_calm.load(Ordering::Relaxed));
        let (input, output) = (request.raw().len() as u64 / 4, FIRST_SERIAL + chance.count("requests accepted"));
        self.served.lock().unwrap().push(Served { request: request.clone(), input, output });
        let cached = chance.pick(&[0, input / 2]);
        let reply = if is_calm { Reply::say(ANSWER) } else { self.content(request) };
        let reply = reply.usage(input - cached, output).cache_usage(cached, 0).delta_size(chance.within(3..60));
        match chance.within(0..100) {
            _ if is_calm => reply,
            roll if roll < self.hazard => self.spoil(reply, request),
            90.. => reply.chunked(chance.within(1..200)),
            80.. => reply.pace(Duration::from_millis(30)),
            79 => reply.pings(Duration::from_secs(200), Duration::from_secs(250)),
            78 => reply.no_usage(),
            _ => reply,
        }
    }

    fn content(&self, request: &Request) -> Reply {
        let (chance, is_anthropic) = (&self.chance, request.wire() == Wire::Anthropic);
        let mut reply = if chance.percent(50) { Reply::new().thinking("First, a plan.") } else { Reply::new() };
        for _ in 0..chance.within(0..4) {
            reply = match chance.within(0..10) {
                0 | 1 => reply.search("news", &[(URL, "A page")]),
                2 => reply.search_as_allowed(3),
                3 => reply.fetch(URL, "The page's text."),
                4 => reply.code("print(1)", "1\n"),
                5 => reply.code("plot()", "").file("chart.png", "image/png", b"\x89PNG"),
                6 => reply.thinking("On second thoughts."),
                7 => reply.cited("It is so, 雪. ", URL, "A page"),
                8 => reply.text(chance.pick(&["", "\n\n"])),
                _ => reply.text("Let me see. "),
            };
        }
        let may_wait = is_anthropic && request.declares_search() && !request.tools_disabled();
        if may_wait && chance.draws("hosted calls left open", 25) {
            reply = reply.open_search("later");
        }
        let functions = request.function_names();
        let calls = if functions.is_empty() || request.tools_disabled() { 0 } else { chance.pick(&[0, 0, 1, 1, 2, 3]) };
        for _ in 0..calls {
            let name = if chance.percent(4) { "no_such_tool" } else { chance.pick(&functions) };
            let input = if chance.percent(4) { json!({}) } else { json!({"call": chance.count("function calls")}) };
            reply = if chance.percent(25) { reply.programmatic_call(name, input) } else { reply.call(name, input) };
        }
        if chance.percent(10) {
            reply = reply.mcp_approval("wiki", "ask", json!({"about": "snow"}));
        }
        if calls == 0 && chance.percent(75) {
            reply = reply.text(ANSWER);
        }
        if chance.draws("fault: token caps and refusals", 6) {
            reply.stop(chance.pick(&[Stop::MaxTokens, Stop::Refusal]))
        } else if is_anthropic && calls == 0 && chance.draws("pauses with no open call", 20) {
            reply.pause()
        } else {
            reply
        }
    }

    fn spoil(&self, reply: Reply, request: &Request) -> Reply {
        let chance = &self.chance;
        let byte = || chance.within(0..reply.render(request.wire(), request.is_streamed()).len());
        let (what, spoiled) = match chance.within(0..11) {
            10 => ("fault: replays refused", Reply::error(400, replay_refusal(request.wire(), chance))),
            0..3 => ("fault: responses cut", reply.clone().cut_at(byte())),
            3 => ("fault: connections reset", reply.clone().reset_at(byte())),
            4 => ("fault: responses stalled", reply.clone().stall_at(byte())),
            5 | 6 => {
                let (events, status) = (chance.within(0..25), chance.pick(&[429, 500, 529]));
                ("fault: errors in mid-response", reply.error_after(events, status, "Overloaded."))
            }
            7 => (
                "fault: HTTP errors",
                Reply::error(429, "Slow down.").header("retry-after", chance.pick(&["2", "900"])),
            ),
            _ => ("fault: HTTP errors", Reply::error(chance.pick(&[400, 401, 402, 408, 500, 503, 529]), "Not now.")),
        };
        chance.count(what);
        spoiled
    }
}

/// Providers sometimes refuse a history that is just as they wrote it.
fn replay_refusal(wire: Wire, chance: &Chance) -> &'static str {
    match wire {
        Wire::Anthropic | Wire::Bedrock => chance.pick(&[
            "messages.1.content.0: Invalid `signature` in `thinking` block",
            "`web_search` tool use was found without a corresponding `web_search_tool_result` block",
        ]),
        Wire::Google => "Invalid thought signature.",
        _ => "The encrypted content for item rs_1 could not be verified.",
    }
}
