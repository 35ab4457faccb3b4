//! Runs a turn. `next` decides what to do, and the driver does the I/O: requests, calls, downloads and the store.

mod answers;
mod attempt;
mod attempt_end;
mod attempt_run;
mod background;
mod call_events;
mod calls;
mod compaction;
mod fallback;
mod forwarded_caps;
mod funds;
mod jobs;
mod layout;
mod options;
mod output_cap;
mod part_events;
mod pieces;
mod proxy;
mod recovery;
mod rejected_setting;
mod rejected_tool;
mod request;
mod retry;
mod saving;
mod served;
mod settings;
mod summary_attempt;
mod turn_request;
mod uploads;
mod waits;

use std::{path::PathBuf, sync::OnceLock};

use tokio_util::sync::CancellationToken;
use tracing::{Instrument, Span};

use self::options::GivenOptions;
pub use self::proxy::{Forward, ForwardSize};
use self::recovery::Beginning;
pub(super) use self::{
    answers::{Answer, accept},
    background::abandon_run,
    proxy::Proxy,
    turn_request::{Start, TurnRequest},
};
use super::{
    Agent, Candidate, Cooldown, Report,
    next::{Move, next},
    spans,
};
use crate::{
    cost::Usd,
    error::{Error, ErrorKind, Result},
    event::{EventKind, Next, Problem, SessionError, Status},
    history::{Given, Record},
    json::Json,
    session::{Journal, Outbox},
    spending::OnSpend,
};

const CANCELLED: &str = "the turn was cancelled";

struct Driver<'a> {
    agent: &'a Agent,
    cooldown: Option<&'a Cooldown>,
    /// Only if the payer has a budget.
    funds: Option<funds::Funds<'a>>,
    on_spend: Option<&'a OnSpend>,
    /// How much of the turn's spending the payer has been told of.
    settled: Usd,
    journal: Journal,
    /// How much of this turn came in the caller's conversation, so that the report lists only new messages.
    given: Given,
    cancellation: CancellationToken,
    /// Where produced files are saved.
    folder: Option<PathBuf>,
    /// The optional provider tools that a model has rejected in this turn, by the model's place in the fallback list.
    rejected: Vec<(usize, String)>,
    /// The models whose presets have given way in this turn, as they are bound now, by the same places.
    rebound: Vec<(usize, &'a Candidate)>,
    /// The models that failed to write a summary in this turn, as repairs name them.
    failed_summaries: Vec<String>,
    /// Only if the caller asked for them.
    part_events: Option<part_events::PartEvents>,
    /// Only for a gateway's client.
    proxy: Option<&'a Proxy>,
}

/// Why a turn stops short of an answer.
enum Halt {
    Cancelled,
    /// A limit ends it, for this reason.
    Limit(String),
    /// The payer's budget cannot pay for the next request.
    BudgetSpent(String),
    Failed(Error),
    /// The log cannot be written, so nothing more can be said in it.
    Store(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Store(error)
    }
}

/// Runs one turn to its end. The error of a turn that ends as `failed` has its report.
pub(super) async fn drive(request: TurnRequest, cancellation: CancellationToken, outbox: Outbox) -> Result<Report> {
    let TurnRequest {
        agent,
        log,
        start,
        cooldown,
        payer,
        decisions,
        folder,
        options,
        webhook_secret,
        wants_parts,
        proxy,
    } = request;
    match &start {
        Start::Send(input) if input.conversation.is_none() => input.validate()?,
        Start::Send(_) if log.is_stored() => {
            return Err(Error::usage("a session has its own history: `import` the conversation, then send a message"));
        }
        _ => {}
    }
    let options = GivenOptions::check(&agent, options, webhook_secret, &start)?;
    let mut journal = log.open(matches!(start, Start::Send(_)).then(|| agent.slug()), outbox).await?;
    journal.set_payer(payer.as_ref());
    let span = spans::turn(agent.slug(), log.id());
    let (cooldown, (given, rejected, rebound)) = (cooldown.as_ref(), Default::default());
    let (part_events, proxy) = (wants_parts.then(Default::default), proxy.as_deref());
    // An unfinished last turn is closed under its own options. The driver then switches to those of this turn.
    let (last_agent, this_agent) = (options.agent_of_last_turn(journal.history()), OnceLock::new());
    let mut driver = Driver {
        agent: &last_agent,
        cooldown,
        funds: None,
        on_spend: payer.as_ref().and_then(|payer| payer.on_spend.as_deref()),
        settled: Usd::ZERO,
        journal,
        given,
        cancellation,
        folder,
        rejected,
        rebound,
        failed_summaries: Vec::new(),
        part_events,
        proxy,
    };

    driver.leave_run(&start, payer.as_ref()).await;
    // A turn that failed for wrong typed answers gets new tries when it is resumed.
    let failed = driver.journal.history().turns.last().filter(|turn| turn.status == Some(Status::Failed));
    let steps_before_resume = failed.filter(|_| matches!(start, Start::Resume)).map_or(0, |turn| turn.steps.len());
    let logged = options.to_log(driver.journal.history(), &start);
    let begun = driver.begin(start, logged, decisions).and_then(|beginning| {
        if beginning == Beginning::Ready {
            let agent = options.agent_of(driver.journal.turn(), log.is_stored())?;
            driver.agent = this_agent.get_or_init(|| agent);
        }
        Ok(beginning)
    });
    let ended = match begun {
        Ok(Beginning::Ready) => {
            driver.journal.copies = proxy.map(|proxy| proxy.entries.clone());
            let budget = payer.as_ref().and_then(|payer| payer.budget.as_deref());
            driver.funds = budget.map(funds::Funds::new);
            // What the turn spent before it was resumed is not counted again.
            driver.settled = driver.journal.turn().spent();
            let failure = driver.run(steps_before_resume, &span).instrument(span.clone()).await;
            failure.map(|failure| (driver.journal.turn().id, failure))
        }
        Ok(Beginning::AlreadyAnswered { turn }) => Ok((turn, None)),
        Err(error) => Err(error),
    };
    let (id, failure) = match ended {
        Ok(ended) => ended,
        Err(error) => {
            driver.journal.abandon().await;
            return Err(error);
        }
    };
    let snapshot = driver.journal.close().await?;
    let turn = || snapshot.state.history.turns.iter().rfind(|turn| turn.id == id).expect("the turn is in the history");
    let reporting = this_agent.get_or_init(|| agent.with_options_of(turn()));
    let report = Report::new(reporting, snapshot.state.history.clone(), id, driver.given);
    log.keep(snapshot);
    match failure {
        Some(error) => Err(error.with_detail(report)),
        None => Ok(report),
    }
}

impl Driver<'_> {
    /// Takes the last turn to its `turn.completed`, and returns why it failed if it did.
    async fn run(&mut self, steps_before_resume: usize, span: &Span) -> Result<Option<Error>> {
        let advanced = self.advance(steps_before_resume).await;
        // A turn that failed keeps its background run for a resume.
        if !matches!(advanced, Err(Halt::Failed(_) | Halt::Store(_))) {
            background::cancel_run(self.agent, &mut self.journal, "its turn has ended", Next::Stop).await;
        }
        self.settle().await;
        let (status, output, failure) = match advanced {
            Ok((status, output)) => (status, output, None),
            Err(Halt::Cancelled) => {
                self.close_calls(CANCELLED);
                (Status::Cancelled, None, None)
            }
            Err(Halt::Limit(reason)) => {
                self.log_fatal(Problem::LimitReached, reason);
                (Status::Limit, None, None)
            }
            Err(Halt::BudgetSpent(reason)) => {
                self.log_fatal(Problem::BudgetSpent, reason);
                (Status::Limit, None, None)
            }
            Err(Halt::Failed(error)) => (Status::Failed, None, Some(error)),
            Err(Halt::Store(error)) => return Err(error),
        };
        if status.is_final() {
            self.interrupt_hosted("the turn ended before its result came", |_| true);
        }
        let files = self.gather_files().await?;
        self.journal.complete_turn(status, output, files);
        let turn = self.journal.turn();
        spans::record_turn(span, turn, status);
        Ok(failure)
    }

    async fn advance(&mut self, steps_before_resume: usize) -> Result<(Status, Option<Json>), Halt> {
        #[cfg(feature = "mcp")]
        self.connect().await?;
        if self.is_forwarded() {
            self.ask(None).await?;
            return Ok((self.hand_over(), None));
        }
        loop {
            // Before the ledger has a cost, so that a crash in between cannot let the budget be passed.
            self.settle().await;
            // An answer that is complete wins over a cancel. A cancel wins over waiting for the caller.
            match next(&self.agent.0, self.journal.turn(), steps_before_resume) {
                Move::Finish { status, output } if status.is_final() => return Ok((status, output)),
                _ if self.cancellation.is_cancelled() => return Err(Halt::Cancelled),
                Move::Finish { status, output } => return Ok((status, output)),
                Move::RunCalls => self.run_calls().await?,
                Move::Ask => self.ask(None).await?,
                Move::AskForOutput { flaw } => {
                    if let Some(flaw) = &flaw {
                        let message = format!("the answer does not fit the schema, so it is asked for again: {flaw}");
                        self.warn(Problem::OutputInvalid, message, Vec::new());
                    }
                    self.ask(Some(&self.output_prompt(flaw))).await?;
                }
                Move::Limit(reason) => return Err(Halt::Limit(reason)),
                Move::Reject(flaw) => {
                    let message = format!("the answer does not fit the schema: {flaw}");
                    self.log_fatal(Problem::OutputInvalid, message.clone());
                    return Err(Halt::Failed(Error::new(ErrorKind::Output, message)));
                }
            }
        }
    }

    fn is_forwarded(&self) -> bool {
        self.proxy.is_some_and(|proxy| proxy.forward.is_some())
    }

    /// Goes on as the agent that has the tools of its MCP servers.
    #[cfg(feature = "mcp")]
    async fn connect(&mut self) -> Result<(), Halt> {
        let parts = &self.agent.0;
        let Some(servers) = &parts.servers else { return Ok(()) };
        let connected = self.cancellation.run_until_cancelled(servers.connect(parts)).await.ok_or(Halt::Cancelled)?;
        self.agent = connected.map_err(|error| {
            let is_secret = error.kind() == ErrorKind::Credentials;
            let kind = if is_secret { Problem::MissingCredentials } else { Problem::ToolUnavailable };
            self.log_fatal(kind, format!("{error:#}"));
            Halt::Failed(error)
        })?;
        Ok(())
    }

    fn output_prompt(&self, flaw: Option<String>) -> Json {
        let schema = self.agent.0.output.as_ref().map_or("{}", |schema| schema.json.get());
        let flaw = flaw.map(|flaw| format!("\n\nYour last attempt was refused: {flaw}")).unwrap_or_default();
        Json::string(&format!(
            "Give your answer as JSON that fits this schema, and write nothing else:\n{schema}{flaw}"
        ))
    }

    /// Logs why the turn ends.
    fn log_fatal(&mut self, kind: Problem, message: String) {
        self.log_error(kind, message, Vec::new(), true, None);
    }

    /// Logs a problem with these `tools` that does not end the turn.
    fn warn(&mut self, kind: Problem, message: String, tools: Vec<String>) {
        self.log_error(kind, message, tools, false, None);
    }

    fn log_error(&mut self, kind: Problem, message: String, tools: Vec<String>, fatal: bool, record: Option<Record>) {
        let request = self.journal.turn().attempt_number();
        self.journal.add(EventKind::SessionError(SessionError { kind, message, tools, fatal }), request, record);
    }

    /// Reports something that does not end the turn, unless the session has been told under this key.
    fn notice(&mut self, key: String, kind: Problem, message: String, tools: Vec<String>) {
        if !self.journal.state().said.contains(&key) {
            self.log_error(kind, message, tools, false, Some(Record::Once(key)));
        }
    }
}
