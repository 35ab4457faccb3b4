//! What is checked before a run, so that no file and no answer is lost and nothing is paid for twice.

use std::fs;

use super::{
    Batch,
    input::{self, Row, Table},
    output,
    progress::{Progress, RowProblem},
    provider,
    state::Index,
    template::Template,
};
use crate::{
    agent::Agent,
    error::{Error, Result},
};

/// The agent for the rows. Fails if the batch's settings are wrong.
pub(super) fn settings(batch: &Batch) -> Result<Agent> {
    if !(1..=Batch::MAX_CONCURRENCY).contains(&batch.concurrency) {
        return Err(Error::usage(format!("the concurrency must be from 1 to {}", Batch::MAX_CONCURRENCY)));
    }
    output::Format::of(&batch.output)?;
    let output = batch.output.display();
    if fs::metadata(&batch.output).is_ok_and(|metadata| !metadata.is_file()) {
        return Err(Error::usage(format!("the output {output} is not a file")));
    } else if fs::canonicalize(&batch.output)
        .is_ok_and(|it| fs::canonicalize(&batch.input).is_ok_and(|input| input == it))
    {
        return Err(Error::usage(format!("{output} is the input: write the results to another file")));
    }
    let agent = batch.agent.under(&batch.options)?;
    if !batch.uses_batch_api() {
        return Ok(agent);
    }
    provider::check(&agent)?;
    agent.with_models(|models| models.into_iter().take(1).collect())
}

/// The input, held against what earlier runs did.
#[derive(Default)]
pub(super) struct Survey {
    pub(super) table: Table,
    pub(super) rows: u64,
    pub(super) invalid: u64,
    pub(super) problems: Vec<RowProblem>,
    /// The rows that have ended before, and those among them that are done.
    known: u64,
    done: u64,
    /// The rows that have ended, and that only a change of agent makes due again.
    closed: u64,
}

impl Survey {
    /// Reads the input, and gives `each` every row with its place, from 1.
    pub(super) fn read(batch: &Batch, index: &Index, mut each: impl FnMut(u64, &Row) -> Result<()>) -> Result<Self> {
        let mut survey = Self::default();
        survey.table = input::read(&batch.input, &Template::parse(&batch.prompt)?, |row| {
            survey.rows += 1;
            match row.task.as_ref().map(|task| index.rows.get(&task.key)) {
                Ok(None) => {}
                Ok(Some(entry)) => {
                    survey.known += 1;
                    survey.done += u64::from(entry.is_done);
                    survey.closed += u64::from(!entry.is_done && !entry.retry_in_this_run);
                }
                Err(flaw) => {
                    survey.invalid += 1;
                    RowProblem::note(&mut survey.problems, survey.rows, flaw);
                }
            }
            each(survey.rows, &row)
        })?;
        Ok(survey)
    }

    /// The figures that a run starts from.
    pub(super) fn progress(&self, start: Start) -> Progress {
        let done = if start == Start::Anew { 0 } else { self.done };
        let failed = self.invalid + if start == Start::AsBefore { self.closed } else { 0 };
        Progress { rows: self.rows, done, done_before: done, failed, ..Progress::default() }
    }
}

/// What a run makes of the work of earlier ones.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Start {
    Anew,
    AsBefore,
    WithAnotherAgent,
}

/// Fails if the run would mix or replace answers that the user has not said it may.
pub(super) fn start(batch: &Batch, agent: &Agent, index: &Index, survey: &Survey) -> Result<Start> {
    let (output, is_same_agent) = (batch.output.display(), index.agent == agent.fingerprint()?);
    let has_answers = index.rows.values().any(|entry| entry.is_done);
    let has_other_prompts = has_answers && survey.known == 0;
    if index.id.is_empty() {
        Ok(Start::Anew)
    } else if !index.jobs.is_empty() {
        if is_same_agent && batch.uses_batch_api() {
            return Ok(Start::AsBefore);
        }
        Err(Error::usage(format!(
            "{} rows of {output} are in a batch at the provider: collect them first with the same agent and \
             --provider-batch, or --cancel",
            index.at_provider()
        )))
    } else if is_same_agent && !has_other_prompts {
        Ok(Start::AsBefore)
    } else if !has_answers || batch.keeps_answers && !has_other_prompts {
        Ok(Start::WithAnotherAgent)
    } else if batch.overwrites {
        Ok(Start::Anew)
    } else if has_other_prompts {
        Err(Error::usage(format!(
            "{output} has the answers to other prompts: name another output, or replace them with --overwrite"
        )))
    } else {
        Err(Error::usage(format!(
            "{output} has answers from another model, system prompt, schema, settings or tools: name another output, \
             replace them with --overwrite, or keep them and do the rest with --keep-answers"
        )))
    }
}
