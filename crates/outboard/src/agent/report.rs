//! What a turn came to.

use std::fmt;

use bytes::Bytes;
use serde::de::DeserializeOwned;

use super::{Agent, files::Produced};
use crate::{
    cost::Cost,
    error::{Error, ErrorKind, Result},
    event::{CallPending, RequestCompleted, SessionError, Status},
    history::{Given, History, TurnLog},
    json::Json,
    message::{Conversation, File, Message, Source, Usage, measure_spans},
    wire::paragraphs::paragraph_break,
};

/// What a turn came to, with totals over all its attempts, also those before a resume.
///
/// ```no_run
/// # async fn chart(agent: outboard::Agent) -> outboard::Result<()> {
/// let report = agent.run("Chart this year's releases.").await?;
/// println!("{} ({}, {})", report.text(), report.status(), report.cost());
/// for file in report.files() {
///     println!("{}: {} bytes", file.name, report.download(file).await?.len());
/// }
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Report {
    status: Status,
    text: String,
    sources: Vec<Source>,
    files: Vec<File>,
    usage: Usage,
    cost: Cost,
    trips: Vec<RequestCompleted>,
    pending: Vec<CallPending>,
    errors: Vec<SessionError>,
    output: Option<Json>,
    agent: Agent,
    produced: Vec<Produced>,
    /// The conversation up to and with this turn.
    history: History,
    given: Given,
}

impl Report {
    /// The report of the turn with this `id`.
    pub(super) fn new(agent: &Agent, mut history: History, id: u64, given: Given) -> Self {
        history.truncate(history.turns.partition_point(|turn| turn.id <= id));
        let turn = &*history.turns.last().expect("the turn is in the history").clone();
        let (text, sources) = joined(turn);
        Self {
            status: turn.status.unwrap_or(Status::Cancelled),
            text,
            sources,
            files: turn.files.clone(),
            usage: turn.usage.clone(),
            cost: turn.cost.clone(),
            trips: turn.steps.iter().filter_map(|step| step.trip.clone()).collect(),
            pending: turn.pending().cloned().collect(),
            errors: turn.errors.clone(),
            output: turn.output.clone(),
            agent: agent.clone(),
            produced: Produced::list(turn),
            history,
            given,
        }
    }

    pub(super) fn turn(&self) -> &TurnLog {
        self.history.turns.last().expect("the turn is in the history")
    }

    /// How the turn ended.
    pub fn status(&self) -> Status {
        self.status
    }

    /// False only for a [stored turn](crate::Session::report) that is running, or whose process died.
    pub fn has_ended(&self) -> bool {
        self.turn().status.is_some()
    }

    /// All that the model said in the turn, with a blank line wherever it stopped to use a tool.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// What the text cites, with spans in bytes of [`text`](Self::text).
    pub fn sources(&self) -> &[Source] {
        &self.sources
    }

    /// The text as Markdown, with a footnote after each cited passage.
    pub fn markdown(&self) -> String {
        crate::message::footnoted(&self.text, &self.sources, 1).0
    }

    /// The messages that the turn added: append them to your conversation.
    ///
    /// What you gave in a [`Conversation`] is not among them, and a message that you gave as text is.
    pub fn messages(&self) -> Vec<Message> {
        let turns = self.history.turns.len();
        self.history.messages(turns - 1..turns, &self.given)
    }

    /// The whole conversation, up to the end of this turn.
    pub fn conversation(&self) -> Conversation {
        self.history.messages(0..self.history.turns.len(), &Given::default()).into()
    }

    /// What hosted tools produced.
    pub fn files(&self) -> &[File] {
        &self.files
    }

    /// The last response as its provider wrote it.
    #[doc(hidden)]
    pub fn native(&self) -> Option<crate::history::Native> {
        crate::history::Native::of_reply(&self.history.turns.last()?.steps.last()?.reply)
    }

    /// What the turn used.
    pub fn usage(&self) -> &Usage {
        &self.usage
    }

    /// What the turn cost.
    pub fn cost(&self) -> &Cost {
        &self.cost
    }

    /// Each response, with its own usage, cost and `providerMetadata`.
    pub fn trips(&self) -> &[RequestCompleted] {
        &self.trips
    }

    /// The calls that wait for a decision or a result.
    pub fn pending(&self) -> &[CallPending] {
        &self.pending
    }

    /// What went wrong or was left out on the way, even in a turn that is done.
    pub fn errors(&self) -> &[SessionError] {
        &self.errors
    }

    /// The typed answer, which fits the agent's output schema.
    pub fn output(&self) -> Option<&Json> {
        self.output.as_ref()
    }

    /// The typed answer as a `T`. Fails with [`ErrorKind::Output`] if there is none, or it is no `T`.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        let absent =
            || Error::new(ErrorKind::Output, format!("the turn ended as {} with no typed answer", self.status));
        let misfit = |error| Error::new(ErrorKind::Output, "the typed answer has another shape").caused_by(error);
        self.output.as_ref().ok_or_else(absent)?.decode().map_err(misfit)
    }

    /// Fetches one of the [`files`](Self::files). A provider keeps them only for a while.
    pub async fn download(&self, file: &File) -> Result<Bytes> {
        let produced = self.produced.iter().find(|produced| produced.file.id == file.id);
        let missing = || Error::new(ErrorKind::NotFound, format!("the turn produced no file {:?}", file.id));
        Ok(produced.ok_or_else(missing)?.clone().fetch(&self.agent).await?.1)
    }
}

/// The texts of the turn's responses as one, with their sources.
fn joined(turn: &TurnLog) -> (String, Vec<Source>) {
    let (mut text, mut sources, mut is_apart) = (String::new(), Vec::new(), false);
    for step in turn.steps_in_history() {
        let said = &step.message.text;
        if is_apart || step.starts_with_hosted_call() {
            text.push_str(paragraph_break(&text, said));
        }
        sources.extend(step.message.sources.iter().map(|source| source.shifted(text.len())));
        text.push_str(said);
        is_apart = is_apart && said.trim().is_empty() || !step.pauses_in_text();
    }
    measure_spans(&text, &mut sources);
    (text, sources)
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { status, text, sources, files, cost, errors, .. } = self;
        (f.debug_struct("Report").field("status", status).field("text", text).field("sources", sources))
            .field("files", files)
            .field("cost", cost)
            .field("errors", errors)
            .finish_non_exhaustive()
    }
}
