//! One request while it is being answered, and the loop that runs a turn for it.

use std::{collections::BTreeSet, time::Duration};

use axum::http::HeaderMap;
use outboard::{
    Agent, Cost, EventKind, Json, Report, Usage,
    event::Problem as Notice,
    proxy::{Batch, Entries, Frame, Progress, ProxyTurn},
};
use tokio::time::{Instant, sleep, sleep_until};

use super::job::Job;
use crate::{
    answer::Answer,
    dialect::Dialect,
    events::Events,
    host::Caller,
    json::Object,
    limits,
    memory::{Answers, NewAnswer, NewResponse, Previous, Recorder, made_ids},
    outlet::Outlet,
    problem::{Kind, Problem},
    request::Request,
    shared::Shared,
};

/// A request that takes longer than this is stored while it runs. A shorter one is stored once, at its end.
const FIRST_FLUSH: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_secs(5);
/// How long a gateway that has been stopped waits for a client to read.
const LAST_WRITE: Duration = Duration::from_millis(200);
/// How long a background response waits for a client to read, before it goes on without it.
const BACKGROUND_WRITE: Duration = Duration::from_secs(10);

pub(super) struct Exchange<'a> {
    pub(super) shared: &'a Shared,
    pub(super) caller: &'a dyn Caller,
    pub(super) dialect: &'static Dialect,
    pub(super) request: &'a Request<'a>,
    /// The body before any stored items were put into it.
    pub(super) written: &'a Object<'a>,
    /// Those of the client's that its own vendor gets.
    pub(super) headers: &'a HeaderMap,
    pub(super) previous: Option<Previous>,
    pub(super) answers: &'a Answers,
    pub(super) recorder: Recorder<'a>,
    pub(super) outlet: &'a mut Outlet,
    pub(super) events: Events,
    /// It has no blocks. Each model that is asked gets a copy, so that the id stays the same.
    pub(super) blank: Answer,
    pub(super) sent: Sent,
    /// Some provider has been sent a request, so there is something to account for.
    pub(super) has_asked: bool,
    /// Of all the models that were asked.
    pub(super) cost: Cost,
    pub(super) usage: Usage,
    /// What their providers made, which no other tenant may use.
    pub(super) provider_ids: BTreeSet<String>,
    /// Only if it runs in the background.
    pub(super) job: Option<Job>,
}

/// What the client's stream has had so far.
#[derive(Default)]
pub(super) struct Sent {
    /// The opening events of a translated answer.
    pub(super) start: bool,
    /// The provider's own first event.
    pub(super) opening: Option<Frame>,
    /// Something that cannot be taken back.
    pub(super) content: bool,
}

/// An answer that is whole, short of its last bytes. Those wait until it is stored.
pub(super) struct Answered {
    pub(super) answer: NewAnswer,
    /// For the Responses API to store.
    pub(super) response: Option<NewResponse>,
    /// The body, unless the rest of a stream is waiting in the events.
    pub(super) body: Option<String>,
}

/// Why a model gave no answer.
pub(super) struct Failed {
    pub(super) problem: Problem,
    pub(super) allows_fallback: bool,
    /// The provider's own end of the response, which says the same.
    pub(super) frames: Vec<Frame>,
}

impl Failed {
    /// No other model is asked.
    pub(super) fn for_good(problem: Problem) -> Self {
        Self { allows_fallback: false, ..problem.into() }
    }
}

/// What was wrong before anything was sent may not be wrong for another model.
impl From<Problem> for Failed {
    fn from(problem: Problem) -> Self {
        Self { problem, allows_fallback: true, frames: Vec::new() }
    }
}

/// Turns what a turn brings into a client's events.
pub(super) trait Relay {
    /// Says whether it wrote content.
    fn write(&mut self, batch: Batch, sent: &mut Sent, events: &mut Events) -> bool;

    fn keep_alive(&mut self, sent: &mut Sent, events: &mut Events);

    /// It needs no more of the turn.
    fn is_done(&self) -> bool {
        false
    }
}

impl Exchange<'_> {
    /// Runs `turn` to its end, which a client that hangs up brings about at once. In the background only a cancel does.
    pub(super) async fn run(
        &mut self,
        agent: &Agent,
        turn: ProxyTurn,
        relay: &mut impl Relay,
    ) -> Result<Report, Failed> {
        let model = agent.model_facts().model;
        self.outlet.set_header("x-outboard-model", &model.to_string());
        let payer = self.caller.payer();
        let has_budget = payer.as_ref().is_some_and(|payer| payer.has_budget());
        let (mut turn, mut observe) = (turn.payer(payer), self.shared.host.observer(agent.slug()));
        let (canceller, mut revoked) = (turn.canceller(), self.caller.revoked());
        let cancellation = self.job.as_ref().map(|job| job.cancellation.clone()).unwrap_or_default();
        let (mut is_cut_off, mut is_revoked) = (false, false);
        let (mut tick, mut last_sent) = (std::pin::pin!(sleep_until(Instant::now() + FIRST_FLUSH)), Instant::now());
        loop {
            let (written, is_detached) = (self.events.count, self.job.as_ref().is_some_and(|job| job.is_accepted));
            tokio::select! {
                biased;
                () = self.outlet.closed(), if !is_cut_off && !is_detached => is_cut_off = true,
                () = cancellation.cancelled(), if !is_cut_off && is_detached => is_cut_off = true,
                () = self.shared.stopped.cancelled(), if !is_cut_off => is_cut_off = true,
                () = &mut revoked, if !is_cut_off => (is_cut_off, is_revoked) = (true, true),
                progress = turn.next() => {
                    let Progress::More(batch) = progress else { break };
                    batch.events.iter().for_each(&mut observe);
                    // Under a budget no request goes out before the ledger has it, so that a crash hides none.
                    if self.note_request(&batch) && has_budget {
                        self.flush_transcript(turn.take_entries()).await;
                    }
                    if self.has_asked {
                        self.accept_job().await;
                    }
                    if relay.write(batch, &mut self.sent, &mut self.events) {
                        self.sent.content = true;
                        turn.mark_sent();
                    }
                    if self.events.count > written && !self.events.is_empty() && !is_cut_off {
                        last_sent = self.send().await;
                    }
                }
                () = &mut tick => {
                    tick.as_mut().reset(Instant::now() + TICK);
                    self.flush_transcript(turn.take_entries()).await;
                    if self.request.is_streamed && (is_detached || self.job.is_none()) && last_sent.elapsed() >= limits::SILENCE {
                        relay.keep_alive(&mut self.sent, &mut self.events);
                        last_sent = self.send().await;
                    }
                }
            }
            if is_cut_off || relay.is_done() {
                canceller.cancel();
            }
        }
        self.recorder.add(turn.take_entries());
        let (report, refusal) = turn.report().await;
        if let Some(report) = report.as_ref().map_or_else(|error| error.report(), Some) {
            self.cost += report.cost();
            self.usage += report.usage();
            self.provider_ids.extend(made_ids(report));
        }
        match report {
            Ok(report) if report.status() == outboard::Status::Cancelled && is_cut_off => {
                Err(Failed::for_good(match is_revoked {
                    true => Problem::new(Kind::Unauthorized, "the key has been revoked or has expired"),
                    false => Problem::new(Kind::Unavailable, "the gateway is stopping"),
                }))
            }
            Ok(report) => match report.errors().iter().find(|error| error.kind == Notice::BudgetSpent) {
                Some(error) => Err(Failed::for_good(Problem::new(Kind::Account, &error.message))),
                None => Ok(report),
            },
            Err(error) => Err(Failed {
                allows_fallback: !is_cut_off && refusal.as_ref().is_none_or(|refusal| refusal.allows_fallback),
                ..Problem::of_turn(&error, refusal.as_ref(), true).into()
            }),
        }
    }

    /// Sends the events that have been written, and returns when.
    pub(super) async fn send(&mut self) -> Instant {
        self.job.iter_mut().for_each(|job| job.log.rewrite(&job.id, &mut self.events));
        let (bytes, is_background) = (self.events.take(), self.request.is_background && self.is_stored());
        let has_stopped = async {
            self.shared.stopped.cancelled().await;
            sleep(LAST_WRITE).await;
        };
        tokio::select! {
            biased;
            () = self.outlet.stream(bytes) => {}
            () = has_stopped => {}
            () = async { sleep(BACKGROUND_WRITE).await }, if is_background => self.outlet.close(),
        }
        Instant::now()
    }

    /// A response, if the client may ask for it later.
    pub(super) fn to_store(
        &self,
        response: impl FnOnce() -> Option<Json>,
        model: Option<String>,
    ) -> Option<NewResponse> {
        let body = &self.request.body;
        let has_whole_input =
            body.get("conversation").is_none() && self.previous.as_ref().is_none_or(|it| it.is_inlined);
        let response = self.is_stored().then(response)??;
        Some(NewResponse { response, model, provider_id: None, events: None, has_whole_input })
    }

    pub(super) fn is_stored(&self) -> bool {
        self.dialect.stores_responses && self.request.body.get("store").is_none_or(|store| store.raw() == "true")
    }

    /// Says whether a request to a provider begins in `batch`.
    fn note_request(&mut self, batch: &Batch) -> bool {
        let started = batch.events.iter().rev().find_map(|event| match &event.kind {
            EventKind::RequestStarted(request) => Some(request),
            _ => None,
        });
        if let Some(request) = started {
            self.has_asked = true;
            self.outlet.set_header("x-outboard-model", &format!("{}/{}", request.provider, request.model));
        }
        started.is_some()
    }

    async fn flush_transcript(&mut self, entries: Entries) {
        self.recorder.add(entries);
        if self.has_asked
            && let Err(error) = self.recorder.flush().await
        {
            tracing::error!("a running request was not stored: {error:#}");
        }
    }
}
