//! The questions that a person at a terminal is asked.

use outboard::{
    Decision, Output, Session,
    event::{CallPending, Needs},
};

use crate::{
    exit::{Exit, Failure, Outcome},
    terminal::{self, Interrupts},
    view,
};

const DECISION: &str = "  Allow it? (y, n, or n and a reason) ";
const RESULT: &str = "  Its result (or /error and what went wrong): ";
const CONFIRMATION: &str = "  Send the message? (y or n) ";

/// Asks about a pending call and stores the answer. Returns `false` if the user left without giving one.
pub(crate) async fn about_call(call: &CallPending, session: &Session, interrupts: &mut Interrupts) -> Outcome<bool> {
    view::proposal(call).iter().for_each(terminal::tell);
    if call.needs == Needs::Result {
        let Some(output) = until_clear(RESULT, result, interrupts).await else { return Ok(false) };
        session.answer(&call.call_id, output).await?;
    } else {
        let Some((decision, reason)) = until_clear(DECISION, decision, interrupts).await else { return Ok(false) };
        session.decide(&call.call_id, decision, reason).await?;
    }
    Ok(true)
}

/// Whether the user wants a message sent although calls are pending.
pub(crate) async fn to_send(interrupts: &mut Interrupts) -> bool {
    yes_or_no(CONFIRMATION, interrupts).await
}

/// Anything but a plain yes is a no.
pub(crate) async fn yes_or_no(question: &'static str, interrupts: &mut Interrupts) -> bool {
    let answer = interrupts.unless(terminal::ask(question)).await.flatten();
    matches!(answer.as_deref().and_then(decision), Some((Decision::Approve, _)))
}

/// Listens for Ctrl-C from now on.
pub(crate) fn interrupts() -> Outcome<Interrupts> {
    Interrupts::listen().map_err(|error| Failure::new(Exit::Failed, format!("cannot listen for Ctrl-C: {error}")))
}

/// Repeats a question until `read` understands the answer, or the user leaves.
async fn until_clear<T>(question: &'static str, read: fn(&str) -> Option<T>, interrupts: &mut Interrupts) -> Option<T> {
    loop {
        if let Some(answer) = read(&interrupts.unless(terminal::ask(question)).await??) {
            return Some(answer);
        }
    }
}

/// An empty line is more likely a slip than a result.
fn result(answer: &str) -> Option<Output> {
    match answer.trim().split_once(' ').unwrap_or((answer.trim(), "")) {
        ("" | "/error", "") => None,
        ("/error", message) => Some(Output::error(message)),
        _ => Some(Output::text(answer)),
    }
}

/// Only a plain yes approves. Anything that is neither yes nor no is asked again.
fn decision(answer: &str) -> Option<(Decision, Option<String>)> {
    let (word, reason) = answer.trim().split_once([' ', ',', ':']).unwrap_or((answer.trim(), ""));
    let reason = Some(reason.trim().to_owned()).filter(|reason| !reason.is_empty());
    match (word.to_lowercase().as_str(), reason) {
        ("y" | "yes", None) => Some((Decision::Approve, None)),
        ("n" | "no", reason) => Some((Decision::Deny, reason)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_yes_approves() {
        assert_eq!(decision(" Yes\n"), Some((Decision::Approve, None)));
        assert_eq!(decision("no, use staging\n"), Some((Decision::Deny, Some("use staging".into()))));
        for unclear in ["", "yes but not today", "yikes", "nope"] {
            assert_eq!(decision(unclear), None, "{unclear}");
        }
    }
}
