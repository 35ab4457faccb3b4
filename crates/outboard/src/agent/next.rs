//! The turn machine: names the next step from the log alone, so a fresh run and a resumed one take the same path.

use super::Parts;
use crate::{
    event::Status,
    history::{Step, TurnLog},
    json::Json,
    message::Stop,
    text::clip,
    tool::Schema,
};

pub(super) enum Move {
    /// Send the history to a model.
    Ask,
    /// Ask for the typed answer alone. `flaw` says what was wrong with the last one.
    AskForOutput {
        flaw: Option<String>,
    },
    /// Answer the last response's calls.
    RunCalls,
    Finish {
        status: Status,
        output: Option<Json>,
    },
    /// A limit ends the turn, for this reason.
    Limit(String),
    /// The typed answer was wrong twice, for this reason.
    Reject(String),
}

/// `steps_before_resume` is how many steps the turn had when it last failed. Wrong answers before that are forgiven.
pub(super) fn next(agent: &Parts, turn: &TurnLog, steps_before_resume: usize) -> Move {
    let finish = |status| Move::Finish { status, output: None };
    let within_limits = |request| agent.limits.reached(turn).map_or(request, Move::Limit);
    let Some(step) = turn.steps.last() else { return within_limits(Move::Ask) };
    if turn.unanswered().any(|call| turn.call(&call.id).is_none_or(|log| log.undecided().is_none())) {
        return Move::RunCalls;
    }
    if turn.unanswered().next().is_some() {
        return finish(Status::Waiting);
    }
    match (step.reply.stop, &agent.output) {
        (Stop::Stopped, _) => within_limits(Move::Ask),
        (Stop::Incomplete, _) if step.reply.asked.is_capped_by_budget => Move::Limit(agent.limits.cost_reached(turn)),
        (Stop::Incomplete | Stop::Policy, _) => finish(Status::Incomplete),
        (Stop::Pause, _) if !step.reply.asked.for_output => within_limits(Move::Ask),
        _ if !step.calls().is_empty() && !is_silent(agent, turn, step) => within_limits(Move::Ask),
        (_, None) => finish(Status::Done),
        (_, Some(_)) if !is_typed_answer(step) => within_limits(Move::AskForOutput { flaw: None }),
        (_, Some(schema)) => match typed_answer(&final_text(&turn.steps), schema) {
            Ok(output) => Move::Finish { status: Status::Done, output: Some(output) },
            Err(flaw)
                if turn.steps.iter().skip(steps_before_resume).filter(|step| is_typed_answer(step)).count() > 1 =>
            {
                Move::Reject(flaw)
            }
            Err(flaw) => within_limits(Move::AskForOutput { flaw: Some(flaw) }),
        },
    }
}

fn is_silent(agent: &Parts, turn: &TurnLog, step: &Step) -> bool {
    turn.open().is_empty()
        && step.calls().iter().all(|call| {
            let runner = agent.toolbox.runner(call, &step.reply.origin);
            runner.is_some_and(|runner| runner.settings.silent) && turn.outcome(&call.id).is_some_and(|it| !it.is_error)
        })
}

fn is_typed_answer(step: &Step) -> bool {
    step.reply.asked.typed && step.calls().is_empty() && (step.reply.stop == Stop::End || step.reply.asked.for_output)
}

/// The last passage of the last response. It may have begun in earlier ones, which the provider paused.
fn final_text(steps: &[Step]) -> String {
    let is_continued = |[before, after]: &[Step; 2]| {
        let is_one_answer = before.pauses_in_text() && !before.reply.asked.for_output && !after.reply.asked.for_output;
        is_one_answer && after.reply.final_text == 0 && !after.starts_with_hosted_call()
    };
    let earlier = steps.array_windows().rev().take_while(|pair| is_continued(pair)).count();
    let answer = steps.iter().skip(steps.len() - 1 - earlier);
    answer.map(|step| step.message.text.get(step.reply.final_text..).unwrap_or_default()).collect()
}

fn typed_answer(text: &str, schema: &Schema) -> Result<Json, String> {
    let text = text.trim();
    // A model with no constrained decoding tends to fence its JSON.
    let fenced = text.strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    let text = fenced.map_or(text, |inside| inside.strip_prefix("json").unwrap_or(inside));
    let value = text.parse().map_err(|error| format!("{error}, in {:?}", clip(text, 200)))?;
    schema.check(&value).map(|()| value)
}
