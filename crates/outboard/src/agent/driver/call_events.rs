//! Makes the events of the calls that a provider leaves to us.

use jiff::Timestamp;

use crate::{
    agent::{Agent, toolbox::Runner},
    cost::{Cost, Rates},
    event::{CallCompleted, CallError, CallPending, CallStarted, EventKind, Executor, Needs},
    history::{Record, TurnLog},
    message::{Call, Origin},
    session::Journal,
    tool::Output,
};

/// For the calls of one response.
pub(super) struct CallEvents<'a> {
    agent: &'a Agent,
    /// The model that made the calls. It tells provider tools of one name apart, and has the prices.
    origin: Origin,
}

impl<'a> CallEvents<'a> {
    /// For the last response of `turn`.
    pub(super) fn new(agent: &'a Agent, turn: &TurnLog) -> Self {
        Self { agent, origin: turn.steps.last().map(|step| step.reply.origin.clone()).unwrap_or_default() }
    }

    /// `None` if the agent has no such tool.
    pub(super) fn runner(&self, call: &Call) -> Option<&'a Runner> {
        self.agent.0.toolbox.runner(call, &self.origin)
    }

    pub(super) fn pending(&self, call: &Call, needs: Needs) -> CallPending {
        let provider_tool = self.agent.0.toolbox.provider_tool(call.tool(), &self.origin).filter(|_| call.approval);
        CallPending {
            call_id: call.id.clone(),
            name: call.name.clone(),
            tool: call.tool().into(),
            server: provider_tool.and_then(|provider_tool| provider_tool.field("server_label")),
            executed_by: if call.approval { Executor::Provider } else { Executor::Application },
            input: call.input.clone(),
            needs,
        }
    }

    pub(super) fn started(&self, call: &Call) -> CallStarted {
        let (id, name, input) = (call.id.clone(), call.name.clone(), call.input.clone());
        let mut started = CallStarted::new(id, name, call.tool().into(), Executor::Application, input);
        if let Some(ways) = self.agent.0.toolbox.served(call, &self.origin).and_then(|tool| tool.ways.as_ref()) {
            // As for a hosted call, `name` says what kind of call it is, whatever the tool is named.
            started.name = ways.preset.name().into();
            started.via = ways.serving(0, None).and_then(|serving| serving.first_via());
        }
        self.runner(call).into_iter().fold(started, |started, runner| runner.label(started))
    }

    /// Adds the end of a call that has started.
    pub(super) fn add_end(&self, journal: &mut Journal, call: &CallStarted, output: Output, error: Option<CallError>) {
        let cost = self.price(call, &output);
        let end = CallCompleted { cost, usage: output.usage, ..call.completed(output.value, error) };
        let images = (!output.images.is_empty()).then_some(Record::Images(output.images));
        journal.add(EventKind::CallCompleted(end.into()), None, images);
    }

    /// Adds both the start and the end of a call that did not run here.
    pub(super) fn add_pair(&self, journal: &mut Journal, call: CallStarted, output: Output, error: Option<CallError>) {
        journal.add(EventKind::CallStarted(call.clone().into()), None, None);
        self.add_end(journal, &call, output, error);
    }

    /// Answers `call` with an error, without running it.
    pub(super) fn add_refusal(&self, journal: &mut Journal, call: &Call, kind: CallError, why: &str) {
        self.add_pair(journal, self.started(call), Output::error(why), Some(kind));
    }

    fn price(&self, call: &CallStarted, output: &Output) -> Option<Cost> {
        if let Some(stated) = output.cost {
            return Some(Cost::reported(stated));
        }
        if output.is_unaccounted {
            return Some(Cost::unknown(format!("a lost reply of {}", call.tool)));
        }
        let (usage, candidates) = (output.usage.as_ref()?, &self.agent.0.candidates);
        let candidate = candidates.iter().find(|candidate| candidate.wrote(&self.origin)).unwrap_or(&candidates[0]);
        let rates = Rates::new(output.vendor.unwrap_or_default(), "", &candidate.model.prices, Timestamp::now());
        let fees = usage.server_tool_requests.iter().map(|(name, uses)| rates.price_tool(name, name, *uses));
        let has_tokens = usage.input_tokens.max(usage.output_tokens) > Some(0);
        Some(fees.chain(has_tokens.then(|| Cost::unknown(format!("tokens of {}", call.tool)))).sum())
    }
}
