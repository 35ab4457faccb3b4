//! Runs the calls of one response that may run: at the same time, unless one depends on another.

use std::{panic::AssertUnwindSafe, time::Duration};

use futures_util::FutureExt;
use tokio::{task::JoinSet, time::timeout};
use tracing::Instrument;

use super::{CANCELLED, Driver, Halt, call_events::CallEvents};
use crate::{
    agent::{
        serve::{Done, Task},
        spans,
        ways::Serving,
    },
    event::{CallError, CallStarted, EventKind, Executor},
    history::Record,
    text::clip,
    tool::{Context, Handler, Output},
};

/// No tool has this name.
const SERVED_QUEUE: &str = "";

/// A call that may run.
pub(super) struct Job {
    call: CallStarted,
    work: Work,
    timeout: Duration,
    /// The jobs of one queue run in order, as the calls to one provider-defined tool must: a computer's clicks, say.
    queue: Option<String>,
}

pub(super) enum Work {
    Function(Handler),
    Served { serving: Serving, argument: String },
}

/// A job whose start has been added to the log.
enum Started {
    Function(CallStarted, Handler, Duration),
    Served(Task),
}

enum Ended {
    Function(CallStarted, Output, Option<CallError>),
    Served(Done),
}

impl Job {
    pub(super) fn new(mut call: CallStarted, work: Work, timeout: Duration, queue: Option<String>) -> Self {
        if let Work::Served { serving, .. } = &work {
            call.via = serving.first_via();
        }
        Self { call, work, timeout, queue }
    }

    fn serving(&self) -> Option<&Serving> {
        if let Work::Served { serving, .. } = &self.work { Some(serving) } else { None }
    }
}

impl Driver<'_> {
    /// A job is spawned only after its start is stored, so that no crash can make it run twice.
    pub(super) async fn run_jobs(&mut self, mut waiting: Vec<Job>, events: &CallEvents<'_>) -> Result<(), Halt> {
        if self.serves_in_order(&Vec::from_iter(waiting.iter().filter_map(Job::serving))) {
            waiting
                .iter_mut()
                .filter(|job| job.serving().is_some())
                .for_each(|job| job.queue = Some(SERVED_QUEUE.into()));
        }
        let (mut running, mut functions, mut busy) = (JoinSet::new(), Vec::new(), Vec::new());
        while !(waiting.is_empty() && running.is_empty()) {
            let mut is_free = |job: &mut Job| {
                let is_free = job.queue.as_ref().is_none_or(|queue| !busy.contains(queue));
                busy.extend(job.queue.clone().filter(|_| is_free));
                is_free
            };
            let may_start = !self.cancellation.is_cancelled();
            let ready: Vec<_> = waiting.extract_if(.., |job| may_start && is_free(job)).collect();
            if let Some(serving) = ready.iter().find_map(Job::serving) {
                self.fund_call(serving).await?;
            }
            let ready: Vec<_> = ready.into_iter().map(|job| (job.queue.clone(), self.start(job))).collect();
            self.journal.commit().await?;
            for (queue, started) in ready {
                let (Started::Function(call, ..) | Started::Served(Task { call, .. })) = &started;
                let (span, context) = (spans::call(call), self.context(&call.call_id, &call.name));
                let is_function = matches!(started, Started::Function(..));
                let handle = running.spawn(started.run(context).map(|ended| (queue, ended)).instrument(span));
                functions.extend(is_function.then_some(handle));
            }
            let Some(Some(Ok((queue, ended)))) = self.cancellation.run_until_cancelled(running.join_next()).await
            else {
                // A served call stops by itself, and says what it has spent.
                functions.iter().for_each(|function| function.abort());
                // A call that had just finished keeps its result.
                while let Some(ended) = running.join_next().await {
                    ended.into_iter().for_each(|(_, ended)| self.end(ended, events));
                }
                self.journal.interrupt(Executor::Application, CANCELLED, |_| true);
                return Err(Halt::Cancelled);
            };
            busy.retain(|busy| Some(busy) != queue.as_ref());
            self.end(ended, events);
        }
        Ok(())
    }

    fn start(&mut self, Job { call, work, timeout, .. }: Job) -> Started {
        let event = EventKind::CallStarted(call.clone().into());
        let (record, started) = match work {
            Work::Function(handler) => (None, Started::Function(call, handler, timeout)),
            Work::Served { serving, argument } => {
                let task = self.task(call, serving, argument, timeout);
                (Some(Record::Reserved(task.reservation())), Started::Served(task))
            }
        };
        self.journal.add(event, None, record);
        started
    }

    fn end(&mut self, ended: Ended, events: &CallEvents<'_>) {
        match ended {
            Ended::Function(call, output, error) => events.add_end(&mut self.journal, &call, output, error),
            Ended::Served(done) => self.end_served(done),
        }
    }
}

impl Started {
    async fn run(self, context: Context) -> Ended {
        let ended = match self {
            Self::Function(call, handler, limit) => run_function(call, handler, limit, context).await,
            Self::Served(task) => Ended::Served(Box::pin(task.serve(context.cancellation)).await),
        };
        let error = match &ended {
            Ended::Function(_, _, error) => *error,
            Ended::Served(done) => done.result.as_ref().err().map(|failure| done.explain(failure).0),
        };
        let span = tracing::Span::current();
        spans::record_error(&span, error);
        spans::record_result(&span, || match &ended {
            Ended::Function(_, output, _) => output.value.to_text().into_owned(),
            Ended::Served(done) => done.completed().output.to_text().into_owned(),
        });
        ended
    }
}

async fn run_function(call: CallStarted, handler: Handler, limit: Duration, context: Context) -> Ended {
    if context.cancellation.is_cancelled() {
        let output = Output::error(format!("The call was not run: {CANCELLED}."));
        return Ended::Function(call, output, Some(CallError::Interrupted));
    }
    let unwanted = context.cancellation.clone().drop_guard();
    let answer = AssertUnwindSafe(handler.call(call.input.clone(), context)).catch_unwind();
    let failed = |kind, why: String| (Output::error(why), Some(kind));
    let (output, error) = match timeout(limit, answer).await {
        Ok(Ok(Ok(output))) => {
            unwanted.disarm();
            let output = output.bounded();
            let error = output.is_error.then_some(CallError::Failed);
            (output, error)
        }
        Ok(Ok(Err(why))) => failed(CallError::Invalid, format!("The input is not valid: {why}")),
        Ok(Err(panic)) => {
            let message = panic.downcast_ref::<String>().map(|text| &**text).or(panic.downcast_ref().copied());
            failed(CallError::Failed, format!("The tool panicked: {}", clip(message.unwrap_or_default(), 500)))
        }
        Err(_) => failed(CallError::Timeout, format!("The tool timed out after {limit:?}.")),
    };

    Ended::Function(call, output, error)
}
