//! The start of a turn: closes whatever a kill or a cancel left open, and takes in the message or the decisions.

use super::{
    Driver, Start,
    answers::{Answer, accept},
};
use crate::{
    agent::{
        files::Produced,
        next::{Move, next},
    },
    error::{Error, Result},
    event::{Executor, Next, Status},
    history::{CallLog, Given},
    json::Json,
    message::{Conversation, Input, Message, Part, Role},
    session::import,
};

#[derive(PartialEq)]
pub(super) enum Beginning {
    /// The log's last turn is the one to run.
    Ready,
    /// Nothing is sent: the message has the key of an earlier one, or its turn only lacked its last event.
    AlreadyAnswered { turn: u64 },
}

impl Driver<'_> {
    pub(super) fn begin(&mut self, start: Start, options: Option<Json>, answers: Vec<Answer>) -> Result<Beginning> {
        let (input, is_given) = match start {
            Start::Send(mut input) => match input.conversation.take() {
                Some(conversation) => (self.go_on_from(&conversation, input)?, true),
                None => (Some(input), false),
            },
            Start::Resume => (None, false),
            Start::Retry => (Some(self.take_back()?), false),
        };
        let state = self.journal.state();
        let last = state.history.turns.last().map(|turn| (turn.id, turn.status));
        let repeated = input.as_ref().and_then(|input| state.keys.get(input.key.as_ref()?).copied());
        if let Some(turn) = repeated.filter(|id| last != Some((*id, None))) {
            return Ok(Beginning::AlreadyAnswered { turn });
        }
        if is_given && input.is_none() {
            self.given = Given::all_of(self.journal.turn());
        }
        accept(self.agent, &mut self.journal, answers)?;
        match (input.filter(|_| repeated.is_none()), last.map(|(_, status)| status)) {
            (Some(input), status) => {
                if let Some(status) = status.filter(|status| !status.is_some_and(Status::is_final)) {
                    self.abandon(status, "a new message came first");
                }
                self.journal.begin_turn(input, options);
                if is_given {
                    self.given = Given::all_of(self.journal.turn());
                }
            }
            (None, None) => return Err(Error::usage("there is nothing to resume: the session has no turn")),
            (None, Some(Some(status))) if status.is_final() => {
                return Err(Error::usage(format!("there is nothing to resume: the last turn ended as {status}")));
            }
            // The process ended between the refusal and the end of the turn.
            (None, Some(None)) if self.journal.turn().broke_policy => {
                self.abandon(None, "its turn was refused on grounds of policy");
                return Ok(Beginning::AlreadyAnswered { turn: self.journal.turn().id });
            }
            (None, Some(_)) if self.journal.turn().broke_policy => {
                return Err(Error::usage("there is nothing to resume: the last turn was refused on grounds of policy"));
            }
            (None, Some(_)) => self.journal.close_running(Next::Retry),
        }
        Ok(Beginning::Ready)
    }

    /// Imports the conversation, but for a user's message at its end, which is returned with the files of `extra`.
    fn go_on_from(&mut self, conversation: &Conversation, extra: Input) -> Result<Option<Input>> {
        let mut messages = import::check(conversation)?;
        let has_content = |message: &Message| {
            let has_result = message.parts.iter().any(|part| matches!(part, Part::ToolResult(_)));
            message.role != Role::User || has_result || Input::of_message(message).is_some()
        };
        let last = messages.iter().rposition(|it| has_content(it.message));
        messages.truncate(last.map_or(0, |index| index + 1));
        let input = messages.last().and_then(|last| Input::of_message(last.message));
        if input.is_none() && !extra.is_empty() {
            return Err(Error::usage("a file cannot be attached: the conversation does not end with a user's message"));
        }
        import::import(&mut self.journal, messages, input.is_some());
        self.journal.forget_events();
        let is_over = self.journal.history().turns.last().is_none_or(|turn| turn.status.is_some_and(Status::is_final));
        if input.is_none() && is_over {
            return Err(Error::usage(
                "there is nothing to answer: end the conversation with a user's message or a result",
            ));
        }
        let input = input.map(|input| extra.files.into_iter().fold(input, Input::file));
        input.iter().try_for_each(Input::validate)?;
        Ok(input)
    }

    /// Takes the last turn back, and returns its message.
    fn take_back(&mut self) -> Result<Input> {
        let input = self.journal.history().turns.last().map(|turn| {
            let text = Input::new(turn.text.as_ref().map(|text| text.to_text()).unwrap_or_default());
            turn.attachments.iter().map(|attached| attached.file.clone()).fold(text, Input::file)
        });
        let nothing = || Error::usage("there is nothing to retry: the last turn has no message from the user");
        let input = input.filter(|input| !input.is_empty()).ok_or_else(nothing)?;
        self.journal.undo();
        Ok(input)
    }

    /// Closes the last turn, which has this status, so that a new message can follow it.
    fn abandon(&mut self, status: Option<Status>, why: &str) {
        let seq = self.journal.state().seq;
        let (ended, output) = match next(&self.agent.0, self.journal.turn(), 0) {
            Move::Finish { status, output } if status.is_final() => (status, output),
            _ if self.journal.turn().broke_policy => (Status::Failed, None),
            _ => (status.filter(|status| *status == Status::Failed).unwrap_or(Status::Cancelled), None),
        };
        self.journal.close_running(Next::Stop);
        self.close_calls(why);
        self.interrupt_hosted(why, |_| true);
        if status.is_none() || self.journal.state().seq > seq {
            let files = Produced::list(self.journal.turn()).into_iter().map(|produced| produced.file).collect();
            self.journal.complete_turn(ended, output, files);
        }
    }

    /// Denies the calls that wait for a decision, and answers all that have not run, so that none can run later.
    pub(super) fn close_calls(&mut self, why: &str) {
        self.refuse_unanswered(why);
        self.journal.deny_pending(why);
        self.refuse_unanswered(why);
    }

    /// Ends some of the hosted calls that have no result. No result is made up for the model.
    pub(super) fn interrupt_hosted(&mut self, why: &str, which: impl Fn(&CallLog) -> bool) {
        self.journal.interrupt(Executor::Provider, why, which);
    }
}
