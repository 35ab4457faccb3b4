//! What a run would cost, worked out with nothing sent.

use serde::Serialize;

use super::{
    Batch,
    checks::{self, Start, Survey},
    output,
    progress::RowProblem,
    provider, state,
};
use crate::{
    agent::{Agent, text_tokens},
    cost::{Cost, CostParts},
    error::Result,
};

/// What a row is taken to use, while none has been answered.
const OUTPUT_TOKENS: u64 = 500;
const USES_OF_EACH_TOOL: u64 = 2;
const TOKENS_OF_EACH_USE: u64 = 5_000;

/// What a run would do and cost, from [`Batch::estimate`].
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Estimate {
    /// The rows of the input.
    pub rows: u64,
    /// Those that earlier runs have answered.
    pub done: u64,
    /// Those that cannot be run.
    pub invalid: u64,
    /// Those that would be run.
    pub to_run: u64,
    /// The message of the first of them.
    pub first_prompt: Option<String>,
    /// What they would cost together.
    pub cost: Cost,
    /// What that figure rests on, in words.
    pub basis: String,
    /// The first five rows that cannot be run.
    pub problems: Vec<RowProblem>,
    /// What else to know, such as that lines above the header were skipped.
    pub notes: Vec<String>,
}

/// The prompts of some rows.
#[derive(Default)]
struct Prompts {
    count: u64,
    tokens: u64,
    first: Option<String>,
}

impl Prompts {
    fn add(&mut self, prompt: &str) {
        self.count += 1;
        self.tokens += text_tokens(prompt);
        self.first.get_or_insert_with(|| prompt.into());
    }
}

pub(super) fn estimate(batch: &Batch) -> Result<Estimate> {
    let (agent, index) = (checks::settings(batch)?, state::peek(&batch.output)?);
    output::check_replaceable(batch, &index)?;
    // Which of them would run is known only once the whole input has been read.
    let (mut all, mut not_done, mut open) = <(Prompts, Prompts, Prompts)>::default();
    let survey = Survey::read(batch, &index, |place, row| {
        if let Some(task) = row.task.as_ref().ok().filter(|_| batch.first.is_none_or(|first| place <= first)) {
            let lists =
                [(&mut all, true), (&mut not_done, !index.is_done(task.key)), (&mut open, index.is_open(task.key))];
            lists.into_iter().filter(|(_, has_it)| *has_it).for_each(|(list, _)| list.add(&task.prompt));
        }
        Ok(())
    })?;
    let start = checks::start(batch, &agent, &index, &survey)?;
    let prompts = match start {
        Start::Anew => all,
        Start::WithAnotherAgent => not_done,
        Start::AsBefore => open,
    };
    let (each, basis) = match index.spent_on_done_rows.mean().filter(|_| start == Start::AsBefore) {
        Some(mean) => (
            Cost { usd: Some(mean), ..index.spent_on_done_rows.cost() },
            "the average cost of the rows that are done".into(),
        ),
        None => guess(batch, &agent, prompts.tokens / prompts.count.max(1)),
    };
    Ok(Estimate {
        rows: survey.rows,
        done: survey.progress(start).done,
        invalid: survey.invalid,
        to_run: prompts.count,
        first_prompt: prompts.first,
        cost: Cost { usd: each.usd.map(|usd| usd.times(prompts.count)), parts: CostParts::default(), ..each },
        basis,
        problems: survey.problems,
        notes: survey.table.notes,
    })
}

/// What a row with a prompt of this size costs at list prices, and what that assumes.
fn guess(batch: &Batch, agent: &Agent, prompt_tokens: u64) -> (Cost, String) {
    let (fees, input) = (agent.tool_fees(USES_OF_EACH_TOOL), agent.fixed_tokens() + prompt_tokens);
    let results = fees.len() as u64 * USES_OF_EACH_TOOL * TOKENS_OF_EACH_USE;
    let tokens = agent.token_cost(input + results, OUTPUT_TOKENS, batch.is_at_provider.then_some(provider::TIER));
    let mut basis = format!("a guess for each row of {input} tokens in and up to {OUTPUT_TOKENS} out");
    if !fees.is_empty() {
        basis +=
            &format!(", and {USES_OF_EACH_TOOL} uses of each billed tool that add {TOKENS_OF_EACH_USE} tokens each");
    }
    (fees.into_iter().chain([tokens]).sum(), basis)
}
