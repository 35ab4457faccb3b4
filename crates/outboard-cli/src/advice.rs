//! What the user can do about the way that a turn ended.

use outboard::{
    Event, EventKind, FinishReason, Status,
    event::{CallPending, Needs, Problem},
};

use crate::{
    hint::{Commands, hint, quote},
    terminal::Line,
};

/// How a turn ended, gathered from its events.
#[derive(Default)]
pub(crate) struct Ending {
    /// `None` until the turn has ended.
    pub(crate) status: Option<Status>,
    /// The error that ended it.
    problem: Option<Problem>,
    /// Why its last response ended.
    finish_reason: Option<FinishReason>,
    /// An attempt failed in a way that waiting may cure.
    may_pass: bool,
    has_unsaved_files: bool,
}

impl Ending {
    pub(crate) fn add(&mut self, event: &Event) {
        match &event.kind {
            EventKind::UserMessage(_) => *self = Self::default(),
            // The turn was resumed.
            EventKind::RequestStarted(_) if self.status.is_some() => *self = Self::default(),
            EventKind::RequestCompleted(request) => self.finish_reason = request.finish_reason,
            EventKind::RequestFailed(failure) => self.may_pass |= failure.status.is_none_or(may_pass),
            EventKind::SessionError(error) if error.fatal => self.problem = Some(error.kind),
            EventKind::TurnCompleted(end) => {
                self.status = Some(end.status);
                self.has_unsaved_files = end.files.iter().any(|file| file.path.is_none());
            }
            _ => {}
        }
    }

    /// The commands that can help. `resume` is among them only where it may end otherwise than this time.
    pub(crate) fn advice(&self, commands: &Commands) -> Vec<Line> {
        let retry = |purpose, flag| hint(purpose, commands.with_agent("retry", flag));
        let resume = |purpose| hint(purpose, commands.resume());
        let other_model = || retry("To ask another model", "-m PROVIDER/MODEL");
        let undo = || hint("To take the message back, so that you can send another", commands.undo());
        let go_on = || hint("To let it go on, send a new message", commands.send("Go on."));

        let mut lines = match (self.status, self.problem) {
            (Some(Status::Cancelled), _) => vec![resume("To continue")],
            (Some(Status::Limit), _) => vec![go_on()],
            (Some(Status::Incomplete), _) => match self.finish_reason {
                Some(FinishReason::Length) => vec![go_on(), retry("To ask again with more room", "-o maxTokens=N")],
                _ => vec![undo(), other_model()],
            },
            (Some(Status::Failed), Some(Problem::MissingCredentials)) => {
                // A running process cannot be given a variable, so `/resume` would not help.
                vec![hint("Set or correct the key, then run", commands.with_agent("resume", "")), other_model()]
            }
            (
                Some(Status::Failed),
                Some(Problem::ToolUnsupported | Problem::FileUnsupported | Problem::SettingUnsupported),
            ) => {
                vec![retry("To ask a model that supports it", "-m PROVIDER/MODEL"), undo()]
            }
            (Some(Status::Failed), Some(Problem::ToolUnavailable)) => vec![resume("Once the MCP server works")],
            (Some(Status::Failed), Some(Problem::RequestRejected)) => vec![undo(), other_model()],
            (Some(Status::Failed), Some(Problem::RequestFailed)) if !self.may_pass => {
                vec![other_model(), resume("If the cause is your account, put that right, then run")]
            }
            (Some(Status::Failed), _) => vec![resume("To try again"), other_model()],
            _ => Vec::new(),
        };
        if self.has_unsaved_files {
            lines.push(hint("To save the files (--files DIR does it at once)", commands.with_agent("download", "")));
        }
        lines
    }
}

/// Whether an HTTP status is one of a time-out, a rate limit or a fault at the provider.
fn may_pass(status: u16) -> bool {
    !(300..500).contains(&status) || matches!(status, 408 | 409 | 429 | 498 | 499)
}

/// The command that answers a pending call.
pub(crate) fn waiting(call: &CallPending, commands: &Commands) -> Line {
    let (id, name) = (quote(&call.call_id), &call.name);
    let (need, flag, other) = match call.needs {
        Needs::Result => ("a result", format!("--result {id}=TEXT"), "--error"),
        _ => ("approval", format!("--approve {id}"), "--deny"),
    };
    let waits = Line::new().yellow("waiting: ").plain(format!("{name} needs {need}: "));
    waits.bold(commands.with_agent("resume", &flag)).dim(format!(" (or {other})"))
}
