//! Writes turns that ran with no store into a session, as a gateway does with its clients' requests.

use std::collections::BTreeMap;

use super::{
    import,
    journal::{Entries, Journal},
    log::SessionLog,
};
use crate::{
    error::Result,
    event::{EventKind, Next},
    history::{Record, TurnLog},
    message::{Conversation, Input},
    spending::Payer,
};

/// The sole right to add to one session. What is appended counts in the ledger.
pub struct Transcript {
    log: SessionLog,
    journal: Journal,
    /// The number that the last attempt had where it ran, and the one that it has here.
    request: Option<(u64, u64)>,
}

impl Transcript {
    /// Takes a session, which is created if it is new, and adds the messages that a client sent after the session's
    /// turn number `after`. A new session is at turn 0.
    ///
    /// If the client asks its last message again, the earlier answer is taken back. If the session has gone on in
    /// any other way, nothing is changed and this gives `None`.
    pub async fn open(
        log: &SessionLog,
        agent: &str,
        metadata: BTreeMap<String, String>,
        after: u64,
        messages: &Conversation,
    ) -> Result<Option<Self>> {
        let mut checked = import::check(messages)?;
        let mut journal = log.open_with(agent, metadata).await?;
        let turns = &journal.history().turns;
        let later: Vec<_> = turns.iter().filter(|turn| turn.id > after).collect();
        let has_anchor = after == 0 || turns.iter().any(|turn| turn.id == after);
        let asks_again = |turn: &TurnLog| {
            let mut inputs = messages.messages.iter().filter_map(Input::of_message);
            let text = turn.text.as_ref().map(|text| text.to_text()).unwrap_or_default();
            inputs.next().is_some_and(|input| input.text == text) && inputs.next().is_none()
        };
        let replaces_last = match later[..] {
            [] if has_anchor => false,
            [turn] if has_anchor && turn.steps.is_empty() && asks_again(turn) => {
                checked.clear();
                false
            }
            [turn] if has_anchor && (asks_again(turn) || turn.steps.iter().all(|step| step.is_stopped())) => true,
            _ => {
                journal.abandon().await;
                return Ok(None);
            }
        };
        if replaces_last {
            journal.undo();
        } else if !journal.history().turns.is_empty() {
            journal.close_running(Next::Stop);
        }
        import::extend(&mut journal, checked);
        Ok(Some(Self { log: log.clone(), journal, request: None }))
    }

    /// Puts what is appended down to this payer.
    pub fn set_payer(&mut self, payer: Option<&Payer>) {
        self.journal.set_payer(payer);
    }

    /// Adds what a turn did to the session's last turn.
    pub fn append(&mut self, entries: Entries) {
        for (event, record) in entries.0 {
            if matches!(event.kind, EventKind::RequestStarted(_)) {
                self.request = event.request.map(|theirs| (theirs, self.journal.history().requests + 1));
            }
            let request = self.request.filter(|(theirs, _)| event.request == Some(*theirs)).map(|(_, ours)| ours);
            // Repairs and uploads name turns by their places in the client's history, which may differ here.
            let record = record.filter(|it| !matches!(it, Record::Repair(_) | Record::Uploads(_) | Record::Once(_)));
            // Nobody resumes a transcript, so a background run in it must not wait for that.
            let record = record.filter(|it| !matches!(it, Record::Run(_)));
            self.journal.set_time(event.at);
            match event.kind {
                EventKind::TurnCompleted(end) => self.journal.complete_turn(end.status, end.output, end.files),
                kind => self.journal.add(kind, request, record),
            }
        }
    }

    /// Stores what has been added so far.
    pub async fn flush(&mut self) -> Result<()> {
        self.journal.store_unheard().await
    }

    /// Stores what has been added, gives the session up, and returns the number of its last turn.
    pub async fn close(self) -> Result<u64> {
        let turn = self.journal.turn().id;
        self.log.keep(self.journal.close().await?);
        Ok(turn)
    }
}
