//! Answers the calls of one response: checks them, asks the policy, and runs those that may run.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use tokio::{task::JoinSet, time::timeout};
use tracing::{Instrument, Span};

use super::{CANCELLED, Driver, Halt, call_events::CallEvents};
use crate::{
    agent::{Permission, spans, toolbox::Runner},
    event::{CallDecided, CallError, CallPending, CallStarted, Decision, EventKind, Executor, Needs, Status},
    history::{CallLog, Step},
    message::{Call, FinishReason},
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

impl Driver<'_> {
    pub(super) async fn run_calls(&mut self) -> Result<(), Halt> {
        let events = CallEvents::new(self.agent, self.journal.turn());
        let (mut jobs, mut waiting, mut for_client) = (Vec::new(), Vec::new(), Vec::new());
        for call in self.unanswered() {
            let log = self.journal.turn().call(&call.id);
            if log.and_then(CallLog::undecided).is_some() {
                continue;
            }
            let asked = events.pending(&call, Needs::Decision);
            if call.approval {
                waiting.push(asked);
                continue;
            }
            if events.runner(&call).is_some_and(|runner| runner.settings.is_clients) {
                for_client.push(CallPending { needs: Needs::Result, ..asked });
                continue;
            }
            let settings = match check(&call, events.runner(&call)) {
                Ok(settings) => settings,
                Err((kind, why)) => {
                    events.add_refusal(&mut self.journal, &call, kind, &why);
                    continue;
                }
            };
            match (self.permission(&asked, log).await?, &settings.handler) {
                (Permission::Allow, Some(handler)) => jobs.push(Job {
                    call: events.started(&call),
                    handler: handler.clone(),
                    timeout: settings.timeout.unwrap_or(Settings::DEFAULT_TIMEOUT),
                    is_serial: call.provider_tool.is_some(),
                }),
                (Permission::Allow, None) => waiting.push(CallPending { needs: Needs::Result, ..asked }),
                (Permission::Ask, _) => waiting.push(asked),
                (Permission::Deny, _) => {
                    let why = denial(log.and_then(CallLog::denied));
                    events.add_refusal(&mut self.journal, &call, CallError::Denied, &why);
                }
            }
        }
        self.run_jobs(jobs, &events).await?;
        // These come last, so that the session is free by the time anyone answers.
        for call in waiting {
            let call_id = call.call_id.clone();
            self.journal.add(EventKind::CallPending(call.into()), None, None);
            if self.proxy.is_some() {
                let reason = Some("it needs a person, and this client has no way to ask one".into());
                self.journal.add(
                    EventKind::CallDecided(CallDecided { call_id, decision: Decision::Deny, reason }),
                    None,
                    None,
                );
            }
        }
        for_client.into_iter().for_each(|call| self.journal.add(EventKind::CallPending(call.into()), None, None));
        Ok(())
    }

    /// Leaves all that follows a forwarded response to the client, and says how the turn stands.
    pub(super) fn hand_over(&mut self) -> Status {
        let events = CallEvents::new(self.agent, self.journal.turn());
        for call in self.unanswered() {
            let needs = if call.approval { Needs::Decision } else { Needs::Result };
            self.journal.add(EventKind::CallPending(events.pending(&call, needs).into()), None, None);
        }
        match self.journal.turn().steps.last().map(Step::finish_reason) {
            Some(FinishReason::Stop) => Status::Done,
            Some(FinishReason::ToolCalls | FinishReason::Pause) => Status::Waiting,
            _ => Status::Incomplete,
        }
    }

    /// Answers every call that has no outcome, without running any. Only those that need a decision are left.
    pub(super) fn refuse_unanswered(&mut self, why: &str) {
        let events = CallEvents::new(self.agent, self.journal.turn());
        for call in self.unanswered() {
            let log = self.journal.turn().call(&call.id);
            let needs = log.and_then(CallLog::undecided).map(|pending| pending.needs);
            let (kind, message) = match (needs, log.and_then(CallLog::denied)) {
                (Some(Needs::Decision), _) => continue,
                (Some(Needs::Result), _) => (
                    CallError::Interrupted,
                    format!("The caller never answered this call, so it may or may not have acted: {why}."),
                ),
                _ if call.approval => {
                    self.journal.add(EventKind::CallPending(events.pending(&call, Needs::Decision).into()), None, None);
                    continue;
                }
                (None, Some(denied)) => (CallError::Denied, denial(Some(denied))),
                (None, None) => (CallError::Interrupted, format!("The call was not run: {why}.")),
            };
            events.add_refusal(&mut self.journal, &call, kind, &message);
        }
    }

    fn unanswered(&self) -> Vec<Call> {
        self.journal.turn().unanswered().cloned().collect()
    }

    /// What has been decided about `call`, else what the policy says.
    fn permission(
        &self,
        call: &CallPending,
        log: Option<&CallLog>,
    ) -> impl Future<Output = Result<Permission, Halt>> + Send {
        let decision = log.and_then(|log| log.decided.as_ref()).map(|decided| decided.decision);
        // Whoever wrote an imported history chose its calls, so approving one must not get past the policy.
        let is_imported = log.is_some_and(|log| log.is_imported);
        let (policy, cancellation) = (&self.agent.0.policy, &self.cancellation);
        let context = self.context(&call.call_id, &call.name);
        async move {
            let by_policy = cancellation.run_until_cancelled(policy.permission(call, context));
            match decision {
                Some(Decision::Approve) if is_imported => match by_policy.await.ok_or(Halt::Cancelled)? {
                    Permission::Deny => Ok(Permission::Deny),
                    Permission::Allow | Permission::Ask => Ok(Permission::Allow),
                },
                Some(Decision::Approve) => Ok(Permission::Allow),
                Some(Decision::Deny) => Ok(Permission::Deny),
                None => by_policy.await.ok_or(Halt::Cancelled),
            }
        }
    }

    /// A job is spawned only after its start is stored, so that no crash can make it run twice.
    async fn run_jobs(&mut self, mut waiting: Vec<Job>, events: &CallEvents<'_>) -> Result<(), Halt> {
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
                let (span, context) = (spans::call(&job.call), self.context(&job.call.call_id, &job.call.name));
                running.spawn(job.run(context, span.clone()).instrument(span));
            }

            let Some(Some(Ok(ended))) = self.cancellation.run_until_cancelled(running.join_next()).await else {
                running.abort_all();
                // A call that had just finished keeps its result.
                while let Some(ended) = running.join_next().await {
                    if let Ok((call, output, error)) = ended {
                        events.add_end(&mut self.journal, &call, output, error);
                    }
                }
                self.journal.interrupt(Executor::Application, CANCELLED, |_| true);
                return Err(Halt::Cancelled);
            };
            let (call, output, error) = ended;
            busy.retain(|tool| *tool != call.tool);
            events.add_end(&mut self.journal, &call, output, error);
        }
        Ok(())
    }

    fn context(&self, call_id: &str, name: &str) -> Context {
        Context {
            call_id: call_id.into(),
            name: name.into(),
            session: self.journal.id.clone(),
            metadata: self.journal.metadata.clone(),
            cancellation: self.cancellation.child_token(),
            hidden: self.agent.0.hidden.clone(),
        }
    }
}

/// The settings of the tool that answers `call`. Fails with what the model is told if the call cannot be run.
fn check<'a>(call: &Call, runner: Option<&'a Runner>) -> Result<&'a Settings, (CallError, String)> {
    let name = call.tool();
    let invalid = |why: &str| (CallError::Invalid, format!("The input of `{name}` is not valid: {why}"));
    let runner = runner.ok_or_else(|| (CallError::Invalid, format!("There is no tool named `{name}`.")))?;
    if !runner.settings.is_answered() {
        return Err((CallError::Failed, format!("`{name}` is declared, but has no command or handler to run it.")));
    }
    call.malformed.iter().try_for_each(|why| Err(invalid(why)))?;
    runner.schema.iter().try_for_each(|schema| schema.check(&call.input)).map_err(|why| invalid(&why))?;
    Ok(&runner.settings)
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
                let message = panic.downcast_ref::<String>().map(|text| &**text).or(panic.downcast_ref().copied());
                failed(CallError::Failed, format!("The tool panicked: {}", clip(message.unwrap_or_default(), 500)))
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
