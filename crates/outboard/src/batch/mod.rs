//! Runs an agent on each row of a CSV or JSON Lines file, and writes the answers beside the rows.
//!
//! ```no_run
//! use outboard::{Agent, ProviderTool, batch::Batch};
//!
//! # async fn look_up() -> outboard::Result<()> {
//! let agent = Agent::builder().model("anthropic/claude-opus-5").tool(ProviderTool::preset("web_search")).build()?;
//! let batch = Batch::new(&agent, "companies.csv", "leaders.csv").prompt("Who leads {company}?").max_cost("20".parse()?);
//!
//! let summary = batch.run().await?;
//! println!("{} of {} rows for {}", summary.progress.done, summary.progress.rows, summary.progress.cost);
//! # Ok(())
//! # }
//! ```
//!
//! A batch keeps its work in a folder beside the output, such as `leaders.csv.outboard`. Run again, after a kill or
//! with more rows, it asks only for what is missing.

mod answer;
mod budget;
mod checks;
mod direct;
mod estimate;
mod files;
mod input;
mod key;
mod ledger;
mod output;
mod progress;
mod provider;
mod row;
mod row_log;
mod run;
mod runner;
mod spent;
mod state;
mod template;
mod throttle;

use std::{fmt, path::PathBuf, sync::Arc};

pub use self::{
    estimate::Estimate,
    progress::{Ending, Progress, RowProblem, Summary},
};
use crate::{agent::Agent, config::TurnOptions, cost::Usd, error::Result, store::Store};

type Listener = Arc<dyn Fn(&Progress) + Send + Sync>;

/// An agent, a file of rows to run it on, and the file for the results. See the [module](self).
#[derive(Clone)]
#[must_use]
pub struct Batch {
    agent: Agent,
    options: TurnOptions,
    input: PathBuf,
    output: PathBuf,
    prompt: String,
    first: Option<u64>,
    concurrency: usize,
    max_cost: Option<Usd>,
    is_at_provider: bool,
    cancels: bool,
    overwrites: bool,
    keeps_answers: bool,
    files: Option<PathBuf>,
    ledger: Option<Store>,
    listener: Option<Listener>,
}

impl Batch {
    /// The most rows that may run at once.
    const MAX_CONCURRENCY: usize = 256;

    /// `input` is CSV or JSON Lines. The name of `output` ends in `.csv`, `.tsv`, `.jsonl` or `.ndjson`.
    pub fn new(agent: &Agent, input: impl Into<PathBuf>, output: impl Into<PathBuf>) -> Self {
        Self {
            agent: agent.clone(),
            options: TurnOptions::new(),
            input: input.into(),
            output: output.into(),
            prompt: "{prompt}".into(),
            first: None,
            concurrency: 8,
            max_cost: None,
            is_at_provider: false,
            cancels: false,
            overwrites: false,
            keeps_answers: false,
            files: None,
            ledger: None,
            listener: None,
        }
    }

    /// Sets each row's message, in which `{name}` stands for the row's value in that column. The default is `{prompt}`.
    ///
    /// `{{name}}` gives the text `{name}`. Other braces, such as those of JSON, stay as they are.
    pub fn prompt(self, template: impl Into<String>) -> Self {
        Self { prompt: template.into(), ..self }
    }

    /// Changes the agent for every row.
    pub fn options(self, options: TurnOptions) -> Self {
        Self { options, ..self }
    }

    /// Runs only the first so many rows, as a trial. A later run keeps their answers.
    pub fn first(self, rows: u64) -> Self {
        Self { first: Some(rows), ..self }
    }

    /// Sets how many rows run at once, from 1 to 256. The default is 8. Fewer run while the provider limits the rate.
    pub fn concurrency(self, rows: usize) -> Self {
        Self { concurrency: rows, ..self }
    }

    /// Limits what all rows may cost together, earlier runs included. The agent's own limits hold for each row.
    pub fn max_cost(self, usd: Usd) -> Self {
        Self { max_cost: Some(usd), ..self }
    }

    /// Whether to use Anthropic's or OpenAI's batch API, where tokens cost half and answers can take a day.
    ///
    /// Only the agent's first model is asked.
    pub fn provider_batch(self, is_at_provider: bool) -> Self {
        Self { is_at_provider, ..self }
    }

    /// Whether to cancel what an earlier run left at the provider, keep what was answered by then, and send no more.
    pub fn cancel_at_provider(self, cancels: bool) -> Self {
        Self { cancels, ..self }
    }

    /// Whether to replace an output that this batch did not write, and answers to another agent or prompt.
    ///
    /// Answers that fit are still kept, so it is safe to repeat such a run.
    pub fn overwrite(self, overwrites: bool) -> Self {
        Self { overwrites, ..self }
    }

    /// Whether to keep the rows that are done although the agent has changed since, and ask again for all others.
    pub fn keep_answers(self, keeps_answers: bool) -> Self {
        Self { keeps_answers, ..self }
    }

    /// Saves what hosted tools produce into `folder`, and lists it in the output. No file there is overwritten.
    pub fn save_files(self, folder: impl Into<PathBuf>) -> Self {
        Self { files: Some(folder.into()), ..self }
    }

    /// Adds what the rows spend to the [ledger](Store::ledger) of `store`. No session is left there.
    pub fn ledger(self, store: &Store) -> Self {
        Self { ledger: Some(store.clone()), ..self }
    }

    /// Calls `listener` whenever the figures change. It must not block.
    pub fn on_progress(self, listener: impl Fn(&Progress) + Send + Sync + 'static) -> Self {
        Self { listener: Some(Arc::new(listener)), ..self }
    }

    /// Reads the input, and estimates what a run would cost. It needs no key, sends nothing and writes nothing.
    ///
    /// It fails as [`run`](Self::run) does on a bad input or output.
    pub async fn estimate(&self) -> Result<Estimate> {
        let batch = self.clone();
        files::off_thread(move || estimate::estimate(&batch)).await
    }

    /// Runs the rows that have no answer yet, and writes the output. A row that fails does not fail the batch.
    ///
    /// Before anything is sent, it fails with [`Usage`](crate::ErrorKind::Usage) if the input cannot be read as rows
    /// or the output holds something else, and with [`Busy`](crate::ErrorKind::Busy) if the batch is already running.
    /// Dropping the future is like a kill: the work so far is kept, and the output is not written.
    pub async fn run(&self) -> Result<Summary> {
        self.run_until(std::future::pending()).await
    }

    /// Like [`run`](Self::run), but once `stop` has ended no new row begins. What is at the provider goes on there.
    pub async fn run_until(&self, stop: impl Future<Output = ()>) -> Result<Summary> {
        run::run(self, stop).await
    }

    /// Whether it sends to the provider's batch API, or cancels there.
    fn uses_batch_api(&self) -> bool {
        self.is_at_provider || self.cancels
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { agent, input, output, .. } = self;
        f.debug_struct("Batch")
            .field("agent", agent)
            .field("input", input)
            .field("output", output)
            .finish_non_exhaustive()
    }
}
