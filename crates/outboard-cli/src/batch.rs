//! `outboard batch`.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use clap::{Args, ValueHint};
use outboard::batch::{Ending, Progress};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::{
    ask,
    exit::{Exit, Outcome},
    flags::{AgentFlags, OptionFlags, StoreFlag},
    terminal::{self, Line},
    view::batch::{self as view, ProgressBar},
};

const FRAME: Duration = Duration::from_millis(200);
const STOPPING: &str = "Stopping once the rows that are running have ended. Press Ctrl-C again to leave now.";

#[derive(Args)]
#[command(mut_arg("agent", |arg| arg.help("The agent file, in YAML or JSON")))]
#[command(mut_arg("max_cost", |arg| arg.help("The budget of all rows together in US dollars, earlier runs included")))]
#[command(mut_arg("store", |arg| arg.help("The store whose ledger gets the cost, for `outboard usage`")))]
pub(crate) struct Batch {
    /// The rows, as CSV with a header or as JSON Lines
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,
    /// Where the results go: a .csv, .tsv or .jsonl file
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    out: PathBuf,
    /// Each row's message, in which {name} stands for its value in that column
    #[arg(short, long, value_name = "TEMPLATE", default_value = "{prompt}")]
    prompt: String,
    /// Show the first prompt and estimate the cost, with nothing sent
    #[arg(long, conflicts_with = "cancel")]
    dry_run: bool,
    /// Run only the first N rows, as a trial
    #[arg(long, value_name = "N")]
    first: Option<u64>,
    /// How many rows run at once. Fewer do while the provider limits the rate
    #[arg(long, value_name = "N", default_value_t = 8)]
    concurrency: usize,
    /// Use Anthropic's or OpenAI's batch API: half the price of tokens, and answers within a day
    #[arg(long)]
    provider_batch: bool,
    /// Cancel what an earlier run left at the provider, and keep what was answered by then
    #[arg(long)]
    cancel: bool,
    /// Replace an output that holds something else, or answers to another agent or prompt
    #[arg(long)]
    overwrite: bool,
    /// Keep the rows that are done although the agent has changed, and ask again for the others
    #[arg(long)]
    keep_answers: bool,
    /// Download what hosted tools produced into this folder
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    files: Option<PathBuf>,
    /// Print the summary or the estimate as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: StoreFlag,
    #[command(flatten)]
    agent: AgentFlags,
    #[command(flatten)]
    options: OptionFlags,
}

impl Batch {
    pub(crate) async fn run(mut self) -> Outcome {
        let max_cost = self.options.max_cost.take();
        self.agent = self.agent.or_default_model()?;
        let agent =
            if self.dry_run { self.agent.build_to_check()? } else { self.agent.build(&self.agent.definition()?)? };
        let batch = outboard::batch::Batch::new(&agent, &self.file, &self.out)
            .prompt(&self.prompt)
            .options(self.options.read()?)
            .concurrency(self.concurrency)
            .provider_batch(self.provider_batch)
            .cancel_at_provider(self.cancel)
            .overwrite(self.overwrite)
            .keep_answers(self.keep_answers);
        let batch = self.first.into_iter().fold(batch, |batch, rows| batch.first(rows));
        let batch = max_cost.into_iter().fold(batch, |batch, usd| batch.max_cost(usd));
        let batch = self.files.iter().fold(batch, |batch, folder| batch.save_files(folder));
        if self.dry_run {
            let estimate = batch.estimate().await?;
            match self.json {
                true => terminal::print_json(&estimate)?,
                false => view::estimate(&estimate, max_cost).iter().try_for_each(terminal::print)?,
            }
            return Ok(Exit::Done);
        }

        let Some(summary) = watch(batch.ledger(&self.store.open().await?)).await? else {
            terminal::tell(&Line::new().dim("The answers so far are kept. Run the same command again to go on."));
            return Ok(Exit::Interrupted);
        };
        view::summary(&summary, &self.out).iter().for_each(terminal::tell);
        let (ending, exit) = match &summary.ending {
            Ending::Finished if summary.progress.failed == 0 => ("finished", Exit::Done),
            Ending::Finished => ("finished", Exit::Failed),
            Ending::BudgetSpent => ("budgetSpent", Exit::Failed),
            Ending::Stopped => ("stopped", Exit::Interrupted),
            _ => ("failed", Exit::Failed),
        };
        if self.json {
            let mut printed = json!(summary.progress);
            (printed["pending"], printed["ending"]) = (summary.progress.pending().into(), ending.into());
            terminal::print_json(&printed)?;
        }
        Ok(exit)
    }
}

/// Runs the batch under a progress bar. `None` if a second interrupt cut it off.
async fn watch(batch: outboard::batch::Batch) -> Outcome<Option<outboard::batch::Summary>> {
    let mut interrupts = ask::interrupts()?;
    let (latest, stop) = (Arc::new(Mutex::new(None::<Progress>)), CancellationToken::new());
    let shared = latest.clone();
    let batch = batch.on_progress(move |progress| {
        *shared.lock().unwrap_or_else(PoisonError::into_inner) = Some(progress.clone());
    });
    let (mut bar, mut frames) = (ProgressBar::new(), tokio::time::interval(FRAME));
    frames.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Skip);
    let mut run = Box::pin(batch.run_until(stop.cancelled()));
    let summary = loop {
        tokio::select! {
            summary = &mut run => break Some(summary),
            () = interrupts.next() => match stop.is_cancelled() {
                true => break None,
                false => {
                    stop.cancel();
                    terminal::tell(&Line::new().dim(STOPPING));
                }
            },
            _ = frames.tick() => latest.lock().unwrap_or_else(PoisonError::into_inner).iter().for_each(|it| bar.show(it)),
        }
    };
    bar.clear();
    Ok(summary.transpose()?)
}
