//! One run of a batch: reads the input, runs the rows, and writes the output.

use std::{
    fs::File,
    io::{BufWriter, Write},
    pin::pin,
    sync::Arc,
    time::Duration,
};

use tokio_util::sync::CancellationToken;

use super::{
    Batch,
    budget::Budget,
    checks::{self, Start, Survey},
    direct,
    files::{cannot_write, off_thread, write_line},
    output,
    progress::{Ending, Progress, Summary},
    provider,
    runner::Runner,
    spent::Spent,
    state::{Record, State},
    throttle::Throttle,
};
use crate::{
    agent::{Agent, Cooldown},
    error::Result,
};

/// How long the rows skip a model that one of them gave up on, while another can serve.
const COOLDOWN: Duration = Duration::from_secs(30);

struct Prepared {
    agent: Agent,
    state: Arc<State>,
    survey: Survey,
    progress: Progress,
    spent: Spent,
}

pub(super) async fn run(batch: &Batch, stop: impl Future<Output = ()>) -> Result<Summary> {
    let stopped = CancellationToken::new();
    let mut work = pin!(work(batch, &stopped));
    tokio::select! {
        biased;
        () = stop => stopped.cancel(),
        summary = &mut work => return summary,
    }
    work.await
}

async fn work(batch: &Batch, stop: &CancellationToken) -> Result<Summary> {
    let copy = batch.clone();
    let Prepared { agent, state, survey, progress, spent } = off_thread(move || prepare(&copy)).await?;
    let (is_at_provider, throttle) = (batch.uses_batch_api(), Arc::new(Throttle::new(batch.concurrency)));
    let shares = if is_at_provider { progress.pending() } else { batch.concurrency as u64 };
    let runner = Runner {
        batch,
        agent: if is_at_provider { provider::diverted(&agent)? } else { direct::watched(&agent, &throttle)? },
        state: &state,
        budget: Budget::new(batch.max_cost, spent, shares, is_at_provider).into(),
        cooldown: Cooldown::new(COOLDOWN),
        stop,
        progress: progress.clone().into(),
    };
    runner.report(|_| {});
    let ending = match is_at_provider {
        true => provider::run(&runner, &agent).await,
        false => direct::run(&runner, &throttle).await,
    };
    let (mut notes, cost) = (survey.table.notes.clone(), runner.budget.cost());
    if let Err(error) = runner.update_ledger().await {
        notes.push(format!("The ledger lacks some of this cost until the next run: {error:#}."));
    }

    let (copy, writer) = (batch.clone(), state.clone());
    let written = off_thread(move || output::write(&copy, &agent, &writer, &survey.table)).await?;
    let (done, failed, at_provider) = (written.done, written.failed, state.index().at_provider());
    let progress = Progress { done, failed, at_provider, cost, ..progress };
    Ok(Summary { progress, ending: ending.unwrap_or_else(Ending::Failed), problems: written.problems, notes })
}

/// All that can fail before anything is sent.
fn prepare(batch: &Batch) -> Result<Prepared> {
    let agent = checks::settings(batch)?;
    let state = State::open(&batch.output)?;
    let replaced = output::check_replaceable(batch, &state.index())?;

    // The rows are read several times, from a copy that nobody edits meanwhile.
    let path = state.input_path();
    let mut copy = BufWriter::new(File::create(&path).map_err(|error| cannot_write(&path, error))?);
    let survey = Survey::read(batch, &state.index(), |_, row| {
        write_line(&mut copy, row).map(drop).map_err(|error| cannot_write(&path, error))
    })?;
    copy.flush().map_err(|error| cannot_write(&path, error))?;

    let start = checks::start(batch, &agent, &state.index(), &survey)?;
    let progress = survey.progress(start);
    if progress.pending() > 0 {
        agent.check_ready(batch.max_cost.is_some())?;
    }
    match start {
        Start::Anew => state.begin(agent.fingerprint()?)?,
        Start::WithAnotherAgent => state.append(&Record::AgentChanged { agent: agent.fingerprint()? })?,
        Start::AsBefore => {}
    }
    replaced.into_iter().try_for_each(|digest| state.append(&Record::Output { digest }))?;
    Ok(Prepared { spent: state.recover()?, agent, state: state.into(), survey, progress })
}
