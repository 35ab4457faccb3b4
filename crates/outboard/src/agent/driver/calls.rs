//! Answers the calls of one response: checks them, asks the policy, and runs those that may run.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use jiff::Timestamp;
use tokio::{task::JoinSet, time::timeout};
use tracing::{Instrument, Span};

use super::{CANCELLED, Driver, Halt};
use crate::{
    agent::{Permission, spans, toolbox::Runner},
    cost::{Cost, Rates},
    event::{CallCompleted, CallDecided, CallError, CallPending, CallStarted, Decision, EventKind, Executor},
    history::Record,
    json::Json,
    message::{Call, Origin},
    text::clip,
    tool::{Context, Handler, Output, Settings},
};

/// A call that may run.
struct Job {
    call: CallStarted,
    handler: Handler,
    timeout: std::time::Duration,
    /// Calls to one provider-defined tool, such as a computer's clicks, depend on their order.
    is_serial: bool,
}

type Ended = (CallStarted, Output, Option<CallError>);

impl<'a> Driver<'a> {
    pub(super) async fn run_calls(&mut self) -> Result<(), Halt> {
        let (calls, origin) = self.unanswered();
        let (mut jobs, mut asks) = (Vec::new(), Vec::<CallPending>::new());
        for call in calls {
            let log = self.journal.turn().call(&call.id);
            if log.is_some_and(|log| log.undecided().is_some()) {
                continue;
            }
            let decided = log.and_then(|log| log.decided.clone());
            let asked = self.pending(&call, &origin);
            let job = match self.job(&call, &origin) {
                _ if call.approval => {
                    asks.push(asked);
                    continue;
                }
                Ok(job) => job,
                Err((kind, why)) => {
                    self.refuse(&call, &origin, kind, &why);
                    continue;
                }
            };
            let permission = match &decided {
                Some(CallDecided { decision: Decision::Approve, .. }) => Some(Permission::Allow),
                Some(_) => Some(Permission::Deny),
                None => self.cancellation.run_until_cancelled(self.agent.0.policy.permission(&asked)).await,
            };
            match permission.ok_or(Halt::Cancelled)? {
                Permission::Allow => jobs.push(job),
                Permission::Ask => asks.push(asked),
                Permission::Deny => self.refuse(&call, &origin, CallError::Denied, &denial(decided.as_ref())),
            }
        }
        self.run_jobs(jobs, &origin).await?;
        // Asking comes last, so that the session is free by the time anyone answers.
        asks.into_iter().for_each(|call| self.journal.add(EventKind::CallPending(call.into()), None, None));
        Ok(())
    }

    /// Answers every call that has no outcome, without running any.
    pub(super) fn refuse_unanswered(&mut self, why: &str) {
        let (calls, origin) = self.unanswered();
        for call in calls {
            let log = self.journal.turn().call(&call.id);
            match log.and_then(|log| log.decided.as_ref()).filter(|decided| decided.decision == Decision::Deny) {
                _ if log.is_some_and(|log| log.undecided().is_some()) => {}
                _ if call.approval => {
                    self.journal.add(EventKind::CallPending(self.pending(&call, &origin).into()), None, None);
                }
                Some(decided) => self.refuse(&call, &origin, CallError::Denied, &denial(Some(decided))),
                None => self.refuse(&call, &origin, CallError::Interrupted, &format!("The call was not run: {why}.")),
            }
        }
    }

    fn unanswered(&self) -> (Vec<Call>, Origin) {
        let turn = self.journal.turn();
        (
            turn.unanswered().cloned().collect(),
            turn.steps.last().map(|step| step.reply.origin.clone()).unwrap_or_default(),
        )
    }

    fn runner(&self, call: &Call, origin: &Origin) -> Option<&'a Runner> {
        self.agent.0.toolbox.runner(call, origin)
    }

    fn job(&self, call: &Call, origin: &Origin) -> Result<Job, (CallError, String)> {
        let name = call.tool();
        let invalid = |why: &str| (CallError::Invalid, format!("The input of `{name}` is not valid: {why}"));
        let runner = self.runner(call, origin);
        let runner = runner.ok_or_else(|| (CallError::Invalid, format!("There is no tool named `{name}`.")))?;
        let unhandled =
            || (CallError::Failed, format!("`{name}` is declared, but has no command or handler to run it."));
        let handler = runner.settings.handler.clone().ok_or_else(unhandled)?;
        call.malformed.iter().try_for_each(|why| Err(invalid(why)))?;
        runner.schema.iter().try_for_each(|schema| schema.check(&call.input)).map_err(|why| invalid(&why))?;
        let timeout = runner.settings.timeout.unwrap_or(Settings::DEFAULT_TIMEOUT);
        Ok(Job { call: self.started(call, origin), handler, timeout, is_serial: call.provider_tool.is_some() })
    }

    fn started(&self, call: &Call, origin: &Origin) -> CallStarted {
        let (id, name, input) = (call.id.clone(), call.name.clone(), call.input.clone());
        let started = CallStarted::new(id, name, call.tool().into(), Executor::Application, input);
        self.runner(call, origin).into_iter().fold(started, |started, runner| runner.label(started))
    }

    fn pending(&self, call: &Call, origin: &Origin) -> CallPending {
        let provider_tool = self.agent.0.toolbox.provider_tool(call.tool(), origin).filter(|_| call.approval);
        CallPending {
            call_id: call.id.clone(),
            name: call.name.clone(),
            tool: call.tool().into(),
            server: provider_tool.and_then(|provider_tool| provider_tool.field("server_label")),
            executed_by: if call.approval { Executor::Provider } else { Executor::Application },
            input: call.input.clone(),
        }
    }

    fn refuse(&mut self, call: &Call, origin: &Origin, kind: CallError, why: &str) {
        let started = self.started(call, origin);
        let completed = started.completed(Json::string(why), Some(kind));
        self.journal.add(EventKind::CallStarted(started.into()), None, None);
        self.journal.add(EventKind::CallCompleted(completed.into()), None, None);
    }

    /// A job is spawned only after its start is stored, so that no crash can make it run twice.
    async fn run_jobs(&mut self, mut waiting: Vec<Job>, origin: &Origin) -> Result<(), Halt> {
        let (mut running, mut busy) = (JoinSet::new(), Vec::new());
        while !(waiting.is_empty() && running.is_empty()) {
            let mut is_free = |job: &mut Job| {
                let is_free = !job.is_serial || !busy.contains(&job.call.tool);
                busy.extend((is_free && job.is_serial).then(|| job.call.tool.clone()));
                is_free
            };
            let may_start = !self.cancellation.is_cancelled();
            let ready: Vec<_> = waiting.extract_if(.., |job| may_start && is_free(job)).collect();
            ready.iter().for_each(|job| self.journal.add(EventKind::CallStarted(job.call.clone().into()), None, None));
            self.journal.commit().await?;
            for job in ready {
                let (span, context) = (spans::call(&job.call), self.context(&job.call));
                running.spawn(job.run(context, span.clone()).instrument(span));
            }

            let Some(Some(Ok(ended))) = self.cancellation.run_until_cancelled(running.join_next()).await else {
                running.abort_all();
                // A call that had just finished keeps its result.
                while let Some(ended) = running.join_next().await {
                    ended.into_iter().for_each(|ended| self.finish_job(ended, origin));
                }
                self.journal.interrupt(Executor::Application, CANCELLED, |_| true);
                return Err(Halt::Cancelled);
            };
            busy.retain(|tool| *tool != ended.0.tool);
            self.finish_job(ended, origin);
        }
        Ok(())
    }

    fn finish_job(&mut self, (call, output, error): Ended, origin: &Origin) {
        let cost = self.price(&call, &output, origin);
        let end = CallCompleted { cost, usage: output.usage, ..call.completed(output.value, error) };
        let images = (!output.images.is_empty()).then_some(Record::Images(output.images));
        self.journal.add(EventKind::CallCompleted(end.into()), None, images);
    }

    fn context(&self, call: &CallStarted) -> Context {
        Context {
            call_id: call.call_id.clone(),
            name: call.name.clone(),
            session: self.journal.id.clone(),
            metadata: self.journal.metadata.clone(),
            cancellation: self.cancellation.child_token(),
            hidden: self.agent.0.hidden.clone(),
        }
    }

    fn price(&self, call: &CallStarted, output: &Output, origin: &Origin) -> Option<Cost> {
        if let Some(stated) = output.cost {
            return Some(Cost::reported(stated));
        }
        if output.is_unaccounted {
            return Some(Cost::unknown(format!("a lost reply of {}", call.tool)));
        }
        let (usage, candidates) = (output.usage.as_ref()?, &self.agent.0.candidates);
        let candidate = candidates.iter().find(|candidate| candidate.wrote(origin)).unwrap_or(&candidates[0]);
        let rates = Rates::new(output.vendor.unwrap_or_default(), "", &candidate.model.prices, Timestamp::now());
        let fees = usage.server_tool_requests.iter().map(|(name, uses)| rates.price_tool(name, name, *uses));
        let has_tokens = usage.input_tokens.max(usage.output_tokens) > Some(0);
        Some(fees.chain(has_tokens.then(|| Cost::unknown(format!("tokens of {}", call.tool)))).sum())
    }
}

impl Job {
    async fn run(self, context: Context, span: Span) -> Ended {
        if context.cancellation.is_cancelled() {
            let output = Output::error(format!("The call was not run: {CANCELLED}."));
            return (self.call, output, Some(CallError::Interrupted));
        }
        let unwanted = context.cancellation.clone().drop_guard();
        let answer = AssertUnwindSafe(self.handler.call(self.call.input.clone(), context)).catch_unwind();
        let failed = |kind, why: String| (Output::error(why), Some(kind));
        let (output, error) = match timeout(self.timeout, answer).await {
            Ok(Ok(Ok(output))) => {
                unwanted.disarm();
                let output = output.bounded();
                let error = output.is_error.then_some(CallError::Failed);
                (output, error)
            }
            Ok(Ok(Err(why))) => failed(CallError::Invalid, format!("The input is not valid: {why}")),
            Ok(Err(panic)) => {
                let said = panic.downcast_ref::<String>().map(|said| &**said).or(panic.downcast_ref().copied());
                failed(CallError::Failed, format!("The tool panicked: {}", clip(said.unwrap_or_default(), 500)))
            }
            Err(_) => failed(CallError::Timeout, format!("The tool timed out after {:?}.", self.timeout)),
        };
        spans::record_error(&span, error);
        (self.call, output, error)
    }
}

fn denial(decided: Option<&CallDecided>) -> String {
    match decided.map(|decided| &decided.reason) {
        Some(Some(reason)) => format!("The call was denied: {reason}"),
        Some(None) => "The call was denied.".into(),
        None => "The call was denied by policy.".into(),
    }
}
