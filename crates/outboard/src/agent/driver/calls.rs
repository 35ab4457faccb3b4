//! Answers the calls of one response: checks them, asks the policy, and runs those that may run.

use super::{
    Driver, Halt,
    call_events::CallEvents,
    jobs::{Job, Work},
};
use crate::{
    agent::{Permission, toolbox::Runner},
    event::{CallDecided, CallError, CallPending, Decision, EventKind, Needs, Status},
    history::{CallLog, Step},
    message::{Call, FinishReason},
    tool::{Context, Settings},
};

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
            let serving = self.serving(&call);
            if serving.is_none() && events.runner(&call).is_some_and(|runner| runner.settings.is_clients) {
                for_client.push(CallPending { needs: Needs::Result, ..asked });
                continue;
            }
            let checked = match serving {
                Some(serving) => self.check_served(&call, serving).map(Some),
                None => check(&call, events.runner(&call)).map(|settings| settings.handler.clone().map(Work::Function)),
            };
            let work = match checked {
                Ok(work) => work,
                Err((kind, why)) => {
                    events.add_refusal(&mut self.journal, &call, kind, &why);
                    continue;
                }
            };
            let is_served = matches!(work, Some(Work::Served { .. }));
            match (self.permission(&asked, log, is_served).await?, work) {
                (Permission::Allow, Some(work)) => {
                    let timeout = events.runner(&call).and_then(|runner| runner.settings.timeout);
                    let queue = call.provider_tool.clone();
                    jobs.push(Job::new(
                        events.started(&call),
                        work,
                        timeout.unwrap_or(Settings::DEFAULT_TIMEOUT),
                        queue,
                    ));
                }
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
        is_served: bool,
    ) -> impl Future<Output = Result<Permission, Halt>> + Send {
        let decision = log.and_then(|log| log.decided.as_ref()).map(|decided| decided.decision);
        // Whoever wrote an imported history chose its calls, so approving one must not get past the policy.
        let is_imported = log.is_some_and(|log| log.is_imported);
        let (policy, cancellation) = (&self.agent.0.policy, &self.cancellation);
        let context = self.context(&call.call_id, &call.name);
        async move {
            let by_policy = cancellation.run_until_cancelled(async {
                if is_served { policy.for_served(&call.tool) } else { policy.permission(call, context).await }
            });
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

    pub(super) fn context(&self, call_id: &str, name: &str) -> Context {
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

fn denial(decided: Option<&CallDecided>) -> String {
    match decided.map(|decided| &decided.reason) {
        Some(Some(reason)) => format!("The call was denied: {reason}"),
        Some(None) => "The call was denied.".into(),
        None => "The call was denied by policy.".into(),
    }
}
