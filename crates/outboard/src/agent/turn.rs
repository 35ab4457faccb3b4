//! A turn as its caller holds it: a stream of events, and a future of its report.

use std::{
    collections::VecDeque,
    fmt,
    path::PathBuf,
    pin::Pin,
    task::{Context, Poll},
};

use futures_core::Stream;
use futures_util::{FutureExt, StreamExt, future::BoxFuture};
use tokio_util::sync::CancellationToken;

use super::{
    Report,
    driver::{self, Answer, TurnRequest},
};
use crate::{
    config::TurnOptions,
    error::{Error, Result},
    event::{Decision, Event},
    session::Outbox,
    tool::Output,
};

/// One turn. Nothing happens until it is polled.
///
/// As a [`Stream`] it gives the turn's events, ending in `turn.completed`. An item is an error only if the turn cannot
/// start or cannot be stored. Awaited, before or after that, it gives the [`Report`]. A turn whose status is `failed`
/// gives an error in its place, which [has the report](Error::report).
///
/// Dropping it stops the request and the calls at once, and leaves a session that can go on.
///
/// ```no_run
/// use futures_util::TryStreamExt;
/// use outboard::EventKind;
///
/// # async fn ask(agent: outboard::Agent) -> outboard::Result<()> {
/// let mut turn = agent.stream("What is new in Rust?");
/// while let Some(event) = turn.try_next().await? {
///     match event.kind {
///         EventKind::MessageDelta(delta) => print!("{}", delta.text),
///         EventKind::CallStarted(call) => eprintln!("{}: {}", call.tool, call.input),
///         _ => {}
///     }
/// }
/// println!("\n{}", turn.await?.cost());
/// # Ok(())
/// # }
/// ```
#[must_use = "a turn does nothing until it is polled"]
pub struct Turn {
    stage: Stage,
    cancellation: CancellationToken,
    outbox: Outbox,
    ready: VecDeque<Event>,
}

enum Stage {
    Unstarted(Box<TurnRequest>),
    Running(BoxFuture<'static, Result<Report>>),
    /// With whether the stream has given the error.
    Ended(Result<Box<Report>>, bool),
}

/// Cancels a turn from anywhere. The turn ends as `cancelled`, and can be resumed.
///
/// ```no_run
/// # async fn ask(agent: outboard::Agent, hung_up: impl Future + Send + 'static) -> outboard::Result<()> {
/// let turn = agent.stream("What is new in Rust?");
/// let canceller = turn.canceller();
/// tokio::spawn(async move {
///     hung_up.await;
///     canceller.cancel();
/// });
/// println!("{}", turn.await?.status());
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Canceller(CancellationToken);

impl Canceller {
    /// Stops the request and the calls that are running, and denies those that wait. The text so far stays.
    ///
    /// It does nothing to a turn that has ended.
    pub fn cancel(&self) {
        self.0.cancel();
    }
}

impl Turn {
    pub(super) fn new(request: Result<TurnRequest>) -> Self {
        let stage =
            request.map_or_else(|error| Stage::Ended(Err(error), false), |request| Stage::Unstarted(request.into()));
        let (cancellation, outbox, ready) = Default::default();
        Self { stage, cancellation, outbox, ready }
    }

    /// Changes the agent for this turn. See [`TurnOptions`].
    ///
    /// A [retry](super::Session::retry) keeps the last turn's options, apart from those that are given here. Bad
    /// options, and any on a [resume](super::Session::resume), fail with [`ErrorKind::Usage`](crate::ErrorKind::Usage) and
    /// store nothing.
    pub fn options(self, options: TurnOptions) -> Self {
        self.change(|request| request.options = options.to_json())
    }

    /// Signs calls to the functions in the turn's options that have a `url`, in place of `OUTBOARD_WEBHOOK_SECRET`.
    ///
    /// It is not stored, so give it to a resume or a retry too.
    pub fn webhook_secret(self, secret: impl Into<String>) -> Self {
        self.change(|request| request.webhook_secret = Some(secret.into().into()))
    }

    /// Lets a pending call run. See [`decide`](Self::decide).
    pub fn approve(self, call_id: impl Into<String>) -> Self {
        self.decide(call_id, Decision::Approve, None)
    }

    /// Refuses a pending call. See [`decide`](Self::decide).
    pub fn deny(self, call_id: impl Into<String>) -> Self {
        self.decide(call_id, Decision::Deny, None)
    }

    /// Decides a pending call before the turn is [resumed](super::Session::resume). The model is told a denial's reason.
    ///
    /// If any of the calls is not pending, the turn fails to start and nothing is decided.
    pub fn decide(self, call_id: impl Into<String>, decision: Decision, reason: Option<String>) -> Self {
        self.change(|request| request.decisions.push(Answer::decision(call_id.into(), decision, reason)))
    }

    /// Gives the result of a call that [the caller runs](crate::Tool::run_by_caller), before the turn is
    /// [resumed](super::Session::resume). The turn waits again if other calls still lack their answers.
    ///
    /// If any call does not wait for the answer that it is given, the turn fails to start and no answer is stored.
    pub fn result(self, call_id: impl Into<String>, output: impl Into<Output>) -> Self {
        self.change(|request| request.decisions.push(Answer::result(call_id.into(), output.into())))
    }

    /// Saves what hosted tools produce into `folder` before the turn ends. No file there is overwritten.
    ///
    /// A download that fails is reported, and does not fail the turn.
    pub fn save_files(self, folder: impl Into<PathBuf>) -> Self {
        self.change(|request| request.folder = Some(folder.into()))
    }

    /// Also streams each response as the parts of a message, in the events `part.started`, `part.delta`,
    /// `part.cited`, `part.completed`, `part.withdrawn` and `message.completed`. None of them is stored.
    ///
    /// A [`MessageBuilder`](crate::event::MessageBuilder) folds them into messages. A request that only asks for the
    /// typed answer gives none, since it is no part of the conversation.
    pub fn with_part_events(self) -> Self {
        self.change(|request| request.wants_parts = true)
    }

    /// A handle that cancels this turn.
    pub fn canceller(&self) -> Canceller {
        Canceller(self.cancellation.clone())
    }

    /// The events that have come with the last one that was polled.
    pub(super) fn take_ready(&mut self) -> impl Iterator<Item = Event> {
        self.ready.drain(..)
    }

    pub(super) fn change(mut self, change: impl FnOnce(&mut TurnRequest)) -> Self {
        if let Stage::Unstarted(request) = &mut self.stage {
            change(request);
        }
        self
    }
}

impl Stream for Turn {
    type Item = Result<Event>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let turn = self.get_mut();
        loop {
            if let Some(event) = turn.ready.pop_front() {
                return Poll::Ready(Some(Ok(event)));
            }
            match &mut turn.stage {
                Stage::Unstarted(_) => {
                    let waiting = Stage::Running(std::future::pending().boxed());
                    if let Stage::Unstarted(request) = std::mem::replace(&mut turn.stage, waiting) {
                        let driver = driver::drive(*request, turn.cancellation.clone(), turn.outbox.clone());
                        turn.stage = Stage::Running(driver.boxed());
                    }
                }
                Stage::Running(driver) => {
                    let progress = driver.poll_unpin(cx);
                    std::mem::swap(&mut turn.ready, &mut turn.outbox.lock());
                    match progress {
                        Poll::Ready(result) => turn.stage = Stage::Ended(result.map(Box::new), false),
                        Poll::Pending if turn.ready.is_empty() => return Poll::Pending,
                        Poll::Pending => {}
                    }
                }
                Stage::Ended(Err(error), is_told @ false) if error.report().is_none() => {
                    *is_told = true;
                    return Poll::Ready(Some(Err(error.clone())));
                }
                Stage::Ended(..) => return Poll::Ready(None),
            }
        }
    }
}

impl IntoFuture for Turn {
    type Output = Result<Report>;
    type IntoFuture = Pin<Box<dyn Future<Output = Result<Report>> + Send>>;

    fn into_future(mut self) -> Self::IntoFuture {
        Box::pin(async move {
            while self.next().await.is_some() {}
            let Stage::Ended(result, _) = self.stage else { unreachable!("the stream ends only after the driver") };
            result.map(|report| *report)
        })
    }
}

impl fmt::Debug for Turn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Turn").finish_non_exhaustive()
    }
}

impl Error {
    /// The report of the turn that failed with this error: what it said and used until then.
    pub fn report(&self) -> Option<&Report> {
        self.detail()
    }
}
