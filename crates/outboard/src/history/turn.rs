//! What the log says about one turn.

use std::sync::OnceLock;

use super::{
    record::{BackgroundRun, Reply, Upload},
    repair::Repair,
    served::{SandboxRun, Served},
};
use crate::{
    cost::{Cost, Usd},
    event::{
        AgentMessage, CallCompleted, CallDecided, CallPending, CallStarted, Decision, Executor, Needs,
        RequestCompleted, SessionError, Status,
    },
    json::Json,
    message::{Attachment, Block, BlockRole, Call, File, Outcome, Page, Stop, Usage},
};

#[derive(Clone, Default)]
pub(crate) struct TurnLog {
    /// Its place in the conversation, from 1.
    pub(crate) number: u64,
    /// The `turn` of its events. Unlike its place, this is not used again after the turn is taken back.
    pub(crate) id: u64,
    /// The user's text as a JSON string, unless it is blank.
    pub(crate) text: Option<Json>,
    /// Its options, as they were logged.
    pub(crate) options: Option<Json>,
    pub(crate) attachments: Vec<Attached>,
    /// The uploads on this turn's message, which may be files of earlier turns.
    pub(crate) uploads: Vec<Upload>,
    /// The repairs that it proved, each with the first attempt that had it. They hold for later turns too.
    pub(crate) repairs: Vec<(u64, Repair)>,
    pub(crate) steps: Vec<Step>,
    pub(crate) calls: Vec<CallLog>,
    /// The attempt that has started and not ended.
    pub(crate) attempt: Option<OpenAttempt>,
    /// It outlasts an attempt that was killed or lost its connection.
    pub(crate) run: Option<Box<BackgroundRun>>,
    /// `None` while it runs, and after it was killed.
    pub(crate) status: Option<Status>,
    pub(crate) usage: Usage,
    pub(crate) cost: Cost,
    /// What attempts may have cost beyond what was reported of them. It counts against the budget.
    pub(crate) unreported: Usd,
    /// The [models](crate::message::Origin::account_model) that are asked again only if no other can serve.
    pub(crate) given_up: Vec<String>,
    /// A provider refused it on grounds of policy, so later requests go without it.
    pub(crate) broke_policy: bool,
    /// Uses of the tools that `maxServerToolRequests` limits.
    pub(crate) metered: u64,
    pub(crate) errors: Vec<SessionError>,
    pub(crate) output: Option<Json>,
    /// The produced files, as the turn's end listed them.
    pub(crate) files: Vec<File>,
}

/// What the log knows of an attempt before its end, which is all that is left of it after a crash.
#[derive(Clone, Default)]
pub(crate) struct OpenAttempt {
    pub(crate) number: u64,
    /// What the budget has set aside for it.
    pub(crate) reserved: Usd,
    /// What the hosted calls that have finished in it used and cost.
    pub(crate) usage: Usage,
    pub(crate) fees: Cost,
}

#[derive(Clone)]
pub(crate) struct Attached {
    pub(crate) file: Attachment,
    /// The file as a JSON string, for a model that cannot take it as it is.
    pub(crate) as_text: OnceLock<Json>,
    media_tokens: OnceLock<u64>,
}

/// One response.
#[derive(Clone)]
pub(crate) struct Step {
    pub(crate) request: u64,
    pub(crate) reply: Reply,
    pub(crate) message: AgentMessage,
    /// `None` if we stopped it before its end, or it was imported.
    pub(crate) trip: Option<RequestCompleted>,
    /// The response as text, in each [`TextForm`](super::as_text::TextForm).
    pub(crate) text_forms: [OnceLock<Option<Json>>; 3],
}

/// All that has happened to one call.
#[derive(Clone, Default)]
pub(crate) struct CallLog {
    pub(crate) id: String,
    /// The attempt in which a hosted call started.
    pub(crate) request: Option<u64>,
    pub(crate) pending: Option<CallPending>,
    pub(crate) decided: Option<CallDecided>,
    pub(crate) started: Option<CallStarted>,
    pub(crate) completed: Option<CallCompleted>,
    /// What the model is told about a client call.
    pub(crate) outcome: Option<Outcome>,
    /// A hosted call whose result is no longer expected.
    pub(crate) abandoned: bool,
    /// It came with an imported conversation, so no policy of ours has seen it.
    pub(crate) is_imported: bool,
    pub(crate) without_images: OnceLock<Outcome>,
    /// For a served call that was let run: what the budget has set aside for it.
    pub(crate) reserved: Option<Usd>,
    pub(crate) served: Option<Box<Served>>,
}

impl Attached {
    pub(crate) fn new(file: Attachment) -> Self {
        Self { file, as_text: OnceLock::new(), media_tokens: OnceLock::new() }
    }

    pub(crate) fn media_tokens(&self) -> u64 {
        *self.media_tokens.get_or_init(|| self.file.media_tokens())
    }
}

impl CallLog {
    /// The call, if it has started and not completed.
    pub(crate) fn running(&self) -> Option<&CallStarted> {
        self.started.as_ref().filter(|_| self.completed.is_none())
    }

    /// The call, if it waits for the caller's decision or result.
    pub(crate) fn undecided(&self) -> Option<&CallPending> {
        self.pending.as_ref().filter(|pending| match pending.needs {
            Needs::Decision => self.decided.is_none(),
            Needs::Result => self.completed.is_none() && self.denied().is_none(),
        })
    }

    pub(crate) fn denied(&self) -> Option<&CallDecided> {
        self.decided.as_ref().filter(|decided| decided.decision == Decision::Deny)
    }
}

impl Step {
    /// The calls that we must answer. Those of a response that the provider stopped are not run.
    pub(crate) fn calls(&self) -> &[Call] {
        if self.reply.stop.is_cut_short() { &[] } else { &self.reply.calls }
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.reply.stop == Stop::Stopped
    }

    pub(crate) fn roles(&self) -> impl Iterator<Item = &BlockRole> {
        self.reply.blocks.iter().map(|block| &block.role)
    }

    pub(crate) fn starts_with_hosted_call(&self) -> bool {
        has_hosted_call_before_text(self.reply.blocks.iter())
    }

    /// A pause with no hosted call beside it can fall in the middle of a word.
    pub(crate) fn pauses_in_text(&self) -> bool {
        self.reply.stop == Stop::Pause && !has_hosted_call_before_text(self.reply.blocks.iter().rev())
    }
}

fn has_hosted_call_before_text<'a>(blocks: impl Iterator<Item = &'a Block>) -> bool {
    let mut roles = blocks.map(|block| &block.role).take_while(|role| **role != BlockRole::Text);
    roles.any(|role| matches!(role, BlockRole::Hosted(_) | BlockRole::Result(_) | BlockRole::Work))
}

impl TurnLog {
    /// What counts against a budget: the known cost, and a guess at what was never reported.
    pub(crate) fn spent(&self) -> Usd {
        self.cost.usd.unwrap_or_default() + self.unreported
    }

    pub(crate) fn call(&self, id: &str) -> Option<&CallLog> {
        self.calls.iter().rfind(|call| call.id == id)
    }

    pub(crate) fn outcome(&self, id: &str) -> Option<&Outcome> {
        self.call(id)?.outcome.as_ref()
    }

    /// The calls of `tool` that were served, or that the limits kept from it.
    pub(crate) fn served<'a>(&'a self, tool: &'a str) -> impl Iterator<Item = &'a Served> {
        let calls = self.calls.iter().filter(move |call| call.started.as_ref().is_some_and(|call| call.tool == tool));
        calls.filter_map(|call| call.served.as_deref())
    }

    pub(crate) fn served_uses(&self, tool: &str) -> u64 {
        self.served(tool).map(|served| served.uses).fold(0, u64::saturating_add)
    }

    pub(crate) fn sandbox_runs(&self) -> impl Iterator<Item = &SandboxRun> {
        self.calls.iter().flat_map(|call| &call.served).flat_map(|served| &served.runs)
    }

    /// The pages that its served calls gave, each with its number.
    pub(crate) fn numbered_results(&self) -> impl Iterator<Item = (u32, &Page)> {
        let findings = self.calls.iter().filter_map(|call| call.outcome.as_ref()?.findings.as_ref());
        findings.flat_map(|findings| findings.hits()).filter_map(|hit| Some((hit.number()?, &hit.page)))
    }

    /// The hosted calls that its background run has been seen to finish.
    pub(crate) fn finished_in_run(&self) -> impl Iterator<Item = (&CallStarted, &CallCompleted)> {
        let first = self.run.as_ref().map_or(u64::MAX, |run| run.request);
        let calls = self.calls.iter().filter(move |call| call.request >= Some(first) && !call.abandoned);
        calls.filter_map(|call| call.started.as_ref().zip(call.completed.as_ref()))
    }

    pub(crate) fn attempt_number(&self) -> Option<u64> {
        self.attempt.as_ref().map(|attempt| attempt.number)
    }

    /// The steps that are part of the conversation.
    pub(crate) fn steps_in_history(&self) -> impl DoubleEndedIterator<Item = &Step> {
        self.steps.iter().filter(|step| !step.reply.asked.for_output)
    }

    /// The last step's calls that have no outcome yet.
    pub(crate) fn unanswered(&self) -> impl Iterator<Item = &Call> {
        self.steps.last().into_iter().flat_map(Step::calls).filter(|call| self.outcome(&call.id).is_none())
    }

    pub(crate) fn pending(&self) -> impl Iterator<Item = &CallPending> {
        self.calls.iter().filter_map(CallLog::undecided)
    }

    /// The calls of one side that have started and not completed.
    pub(crate) fn running(&self, by: Executor) -> impl Iterator<Item = &CallLog> {
        self.calls.iter().filter(move |call| call.running().is_some_and(|call| call.executed_by == by))
    }

    /// The hosted calls that stored responses left without a result, and that may still get one.
    pub(crate) fn open(&self) -> Vec<&CallLog> {
        let mut open = Vec::new();
        for role in self.steps_in_history().filter(|step| !step.is_stopped()).flat_map(Step::roles) {
            match role {
                BlockRole::Hosted(id) => open.push(id),
                BlockRole::Result(id) => open.retain(|open| *open != id),
                _ => {}
            }
        }
        open.into_iter().filter_map(|id| self.call(id)).filter(|call| !call.abandoned).collect()
    }
}
