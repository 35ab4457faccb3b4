//! Draws what the model says, and what goes wrong on the way.

use std::{
    io,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::Duration,
};

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt};
use outboard::Store;
use outboard_testkit::{Fake, Reply, Request, Run, Stop, Wire};
use serde_json::json;

use super::{agents::Facts, chance::Chance, refusals::Refusals, ways::Outside};

const ANSWER: &str = r#"{"answer": "Yes, 雪."}"#;
pub(super) const URL: &str = "https://example.com/page";
/// One output token. No other text has its letter, so what was delivered can be counted.
const TOKEN: &str = "ZZZ ";
/// What each search adds to the input, where the provider bills for results.
pub(super) const RESULT_TOKENS: u64 = 8_000;
/// The most searches that a model makes where it cannot be given a cap.
const UNCAPPED_SEARCHES: u64 = 5;

#[derive(Clone)]
pub(super) struct Provider {
    pub(super) fake: Fake,
    pub(super) refusals: Refusals,
    pub(super) outside: Outside,
    chance: Chance,
    store: Store,
    /// How often a request meets a fault, in percent.
    hazard: usize,
    is_calm: Arc<AtomicBool>,
    /// Counts the times that the user has started or resumed a turn.
    pub(super) run: Arc<AtomicU64>,
    /// The ids of the user's sessions. The last is the one in use.
    sessions: Arc<Mutex<Vec<String>>>,
    /// The last stored event and the agent, for the request that is being answered.
    asking: Arc<Mutex<Option<(u64, Facts)>>>,
    pub(super) served: Arc<Mutex<Vec<Served>>>,
}

/// A request that passed the fake's rules, and its reply.
pub(super) struct Served {
    pub(super) request: Request,
    pub(super) session: String,
    /// The last event that was stored when it came.
    pub(super) seq: u64,
    pub(super) run: u64,
    pub(super) agent: Facts,
    pub(super) input: u64,
    pub(super) output: u64,
    /// At most.
    pub(super) searches: u64,
    pub(super) is_policy_refusal: bool,
    /// The background run that it started, as that is when the schedule ends.
    pub(super) background: Option<Run>,
    billing: Billing,
    /// How many letters of output the client took.
    delivered: Arc<AtomicU64>,
}

#[derive(Clone, Copy, PartialEq)]
enum Billing {
    Nothing,
    /// An error of the provider's own makes it free, unless output had gone out.
    IfDelivered,
    Always,
}

impl Served {
    /// The input tokens, output tokens and searches that it costs if the client did not get it whole.
    pub(super) fn billed(&self, searches_begun: u64) -> (u64, u64, u64) {
        let delivered = (self.delivered.load(Ordering::Relaxed) / 3).min(self.output);
        if let Some(usage) = self.background.as_ref().map(Run::usage) {
            return (usage.total_input(), usage.output(), usage.searches());
        }
        match self.billing {
            Billing::Always if !self.request.is_streamed() => (self.input, self.output, self.searches),
            Billing::IfDelivered if delivered == 0 => (0, 0, 0),
            Billing::Nothing => (0, 0, 0),
            _ => {
                let searches = searches_begun.min(self.searches);
                (input_tokens(&self.request, searches), delivered, searches)
            }
        }
    }
}

impl Provider {
    pub(super) fn draw(chance: &Chance, store: &Store) -> Self {
        let (fake, outside, is_calm, run, sessions, asking, served) = Default::default();
        let (refusals, hazard) = (Refusals::draw(chance), chance.pick(&[0, 10, 25, 50]));
        let (chance, store) = (chance.clone(), store.clone());
        let provider = Self { fake, refusals, outside, chance, store, hazard, is_calm, run, sessions, asking, served };
        provider.next_session();
        // The responder gets a fake of its own, since holding this one would keep both alive for ever.
        let model = Self { fake: Fake::new(), ..provider.clone() };
        provider.fake.respond_with(move |request| model.reply(request));
        if provider.chance.percent(20) {
            provider.fake.context_limit(provider.chance.within(1000..3000) as u64);
        }
        provider
    }

    pub(super) fn sessions(&self) -> Vec<String> {
        self.sessions.lock().unwrap().clone()
    }

    pub(super) fn session(&self) -> String {
        self.sessions().pop().expect("there is a session")
    }

    /// The session in use, and its last stored event.
    pub(super) async fn place(&self) -> (String, u64) {
        let session = self.session();
        let seq = self.store.info(&session).await.unwrap().unwrap().last_seq;
        (session, seq)
    }

    pub(super) fn next_session(&self) -> String {
        let mut sessions = self.sessions.lock().unwrap();
        let id = format!("s{}", sessions.len() + 1);
        sessions.push(id.clone());
        id
    }

    /// While it is calm, every request that holds nothing banned gets a plain answer.
    pub(super) fn calm(&self, is_calm: bool) {
        self.is_calm.store(is_calm, Ordering::Relaxed);
    }

    /// Gives each request the background run that it started.
    pub(super) fn note_background_runs(&self) {
        let mut served = self.served.lock().unwrap();
        let starts = served.iter_mut().filter(|it| it.request.is_background() && it.billing != Billing::Nothing);
        starts.zip(self.fake.runs()).for_each(|(served, run)| served.background = Some(run));
    }

    pub(super) async fn handle(
        self,
        request: http::Request<Bytes>,
        agent: Facts,
    ) -> io::Result<http::Response<impl Stream<Item = io::Result<Bytes>>>> {
        self.chance.tell(format_args!("> {} {}", request.uri().path(), String::from_utf8_lossy(request.body())));
        let mut chunks = usize::MAX;
        if !self.is_calm.load(Ordering::Relaxed) {
            if request.method() == "GET" && self.chance.draws("fault: background runs cut again", self.hazard / 2) {
                chunks = self.chance.within(0..12);
            }
            if request.method() == "GET" && self.chance.draws("fault: background runs expired", self.hazard / 25) {
                self.fake.expire_runs();
            }
            if self.chance.draws("fault: connections refused", self.hazard / 10) {
                return Err(io::ErrorKind::ConnectionRefused.into());
            }
            if self.chance.percent(8) {
                self.fake.expire_containers();
            }
        }
        let (_, seq) = self.place().await;
        *self.asking.lock().unwrap() = Some((seq, agent));
        let before = self.served.lock().unwrap().len();
        let response = self.fake.handle(request).await;
        let delivered = self.served.lock().unwrap().get(before).map(|it| it.delivered.clone()).unwrap_or_default();
        Ok(response.map(|body| {
            body.take(chunks).inspect_ok(move |chunk| {
                delivered.fetch_add(chunk.iter().filter(|byte| **byte == b'Z').count() as u64, Ordering::Relaxed);
            })
        }))
    }

    fn reply(&self, request: &Request) -> Reply {
        let (chance, is_calm) = (&self.chance, self.is_calm.load(Ordering::Relaxed));
        let (seq, agent) = self.asking.lock().unwrap().expect("a request is being answered");
        let (request, run) = (request.clone(), self.run.load(Ordering::Relaxed));
        let (input, output, searches, is_policy_refusal, background, delivered) = Default::default();
        let (session, billing) = (self.session(), Billing::Nothing);
        let mut served = Served {
            request,
            session,
            seq,
            run,
            agent,
            input,
            output,
            searches,
            is_policy_refusal,
            background,
            billing,
            delivered,
        };
        if !is_calm {
            self.refusals.perhaps_ban(&served.request);
        }
        let reply = self.refusals.judge(&served.request).unwrap_or_else(|| {
            chance.count("requests accepted");
            (served.output, served.billing) = (1, Billing::Always);
            let reply = if is_calm { Reply::say(ANSWER) } else { self.content(&mut served) };
            served.input = input_tokens(&served.request, served.searches);
            let cached = chance.pick(&[0, served.input / 2]);
            let reply = reply.usage(served.input - cached, served.output).cache_usage(cached, 0);
            let reply = reply.delta_size(chance.within(3..60));
            let reply = match served.request.is_background() && chance.percent(70) {
                true => reply.runs_for(Duration::from_secs(chance.pick(&[1, 20, 400]))),
                false => reply,
            };
            match chance.within(0..100) {
                _ if is_calm => reply,
                roll if roll < self.hazard => self.spoil(reply, &mut served),
                90.. => reply.chunked(chance.within(1..200)),
                80.. => reply.pace(Duration::from_millis(30)),
                79 => reply.pings(Duration::from_secs(200), Duration::from_secs(250)),
                78 => reply.no_usage(),
                _ => reply,
            }
        });
        self.served.lock().unwrap().push(served);
        reply
    }

    fn content(&self, served: &mut Served) -> Reply {
        let (chance, request) = (&self.chance, &served.request.clone());
        let is_anthropic = request.wire() == Wire::Anthropic;
        let mut reply = if chance.percent(50) { Reply::new().thinking("First, a plan.") } else { Reply::new() };
        let may_search = request.declares_search()
            && (!request.tools_disabled() || matches!(request.wire(), Wire::Google | Wire::Interactions));
        let most_searches = if may_search { request.search_cap().unwrap_or(UNCAPPED_SEARCHES) } else { 0 };
        for _ in 0..chance.within(0..4) {
            reply = match chance.within(0..10) {
                0 | 1 if served.searches < most_searches => {
                    served.searches += 1;
                    reply.search("news", &[(URL, "A page")])
                }
                2 => {
                    let searches = (most_searches - served.searches).min(3);
                    served.searches += searches;
                    reply.search_as_allowed(searches)
                }
                3 => reply.fetch(URL, "The page's text."),
                4 => reply.code("print(1)", "1\n"),
                5 => reply.code("plot()", "").file("chart.png", "image/png", b"\x89PNG"),
                6 => reply.thinking("On second thoughts."),
                7 => reply.cited("It is so, 雪. ", URL, "A page"),
                8 => reply.text(chance.pick(&["", "\n\n"])),
                _ => reply.text(chance.pick(&["Let me see. ", "It says so [1]. "])),
            };
        }
        // Under a budget the model often writes for as long as it is allowed to.
        let wanted = chance.pick(if served.agent.budget.is_some() { &[1, 20, 60, 400] } else { &[1, 1, 5, 20] });
        served.output = wanted.min(output_cap(request));
        reply = reply.text(TOKEN.repeat(served.output as usize - 1));
        if served.output < wanted {
            chance.count("responses cut by their cap");
            return reply.stop(Stop::MaxTokens);
        }
        let may_wait = is_anthropic && request.declares_search() && !request.tools_disabled();
        if may_wait && chance.draws("hosted calls left open", 25) {
            reply = reply.open_search("later");
        }
        let functions = request.function_names();
        let calls = if functions.is_empty() || request.tools_disabled() { 0 } else { chance.pick(&[0, 0, 1, 1, 2, 3]) };
        for _ in 0..calls {
            let name = if chance.percent(4) { "no_such_tool" } else { chance.pick(&functions) };
            let input = match name {
                _ if chance.percent(4) => json!({}),
                "web_search" => json!({"query": "news"}),
                "web_fetch" => json!({"url": URL}),
                "code_execution" => json!({"code": "print(1)"}),
                _ => json!({"call": chance.count("function calls")}),
            };
            reply = if chance.percent(25) { reply.programmatic_call(name, input) } else { reply.call(name, input) };
        }
        if chance.percent(10) {
            reply = reply.mcp_approval("wiki", "ask", json!({"about": "snow"}));
        }
        if calls == 0 && chance.percent(75) {
            reply = reply.text(ANSWER);
        }
        if chance.draws("fault: token caps and refusals", 6) {
            served.is_policy_refusal = chance.percent(50);
            reply.stop(if served.is_policy_refusal { Stop::Refusal } else { Stop::MaxTokens })
        } else if is_anthropic && calls == 0 && chance.draws("pauses with no open call", 20) {
            reply.pause()
        } else {
            reply
        }
    }

    fn spoil(&self, reply: Reply, served: &mut Served) -> Reply {
        let (chance, request) = (&self.chance, &served.request);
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
        served.billing = match what {
            "fault: HTTP errors" | "fault: replays refused" => Billing::Nothing,
            "fault: errors in mid-response" => Billing::IfDelivered,
            _ => Billing::Always,
        };
        spoiled
    }
}

/// Four bytes to a token. The providers that take a cap on searches bill for their results too.
pub(super) fn input_tokens(request: &Request, searches: u64) -> u64 {
    request.raw().len() as u64 / 4 + request.search_cap().map_or(0, |_| searches * RESULT_TOKENS)
}

pub(super) fn output_cap(request: &Request) -> u64 {
    let places = [
        "/max_tokens",
        "/max_completion_tokens",
        "/max_output_tokens",
        "/generationConfig/maxOutputTokens",
        "/generation_config/max_output_tokens",
        "/inferenceConfig/maxTokens",
        "/options/num_predict",
    ];
    places.iter().find_map(|place| request.body().pointer(place)?.as_u64()).unwrap_or(u64::MAX)
}

/// Providers sometimes refuse a history that is just as they wrote it.
fn replay_refusal(wire: Wire, chance: &Chance) -> &'static str {
    match wire {
        Wire::Anthropic | Wire::Bedrock => chance.pick(&[
            "messages.1.content.0: Invalid `signature` in `thinking` block",
            "`web_search` tool use was found without a corresponding `web_search_tool_result` block",
        ]),
        Wire::Google | Wire::Interactions => "Invalid thought signature.",
        _ => "The encrypted content for item rs_1 could not be verified.",
    }
}
