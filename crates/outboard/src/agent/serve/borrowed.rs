//! Has another model's hosted tool do the work, in a turn of its own.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::{Task, attempt::Attempt, findings};
use crate::{
    agent::{Agent, Parts, files::Produced, limits::Limits},
    cost::{CostStatus, Usd},
    error::{Error, ErrorKind},
    event::Status,
    history::{History, SandboxRun, TurnLog},
    message::{Attachment, Conversation, Message, Origin, Part, Role, Text},
    text::Fingerprint,
    tool::Preset,
    wire::Intake,
};

/// Enough for a few pauses.
const MAX_STEPS: u32 = 5;
/// How many of a sandbox's earlier runs its model reads again. Its container is that of the last.
const MAX_EARLIER_RUNS: usize = 8;

/// `money` is its share of the budget.
pub(super) async fn ask(agent: &Agent, task: &Task, money: Option<Usd>, stop: &CancellationToken) -> Attempt {
    let ways = &task.serving.ways;
    if ways.preset == Preset::Fetch && !ways.domains.allows(&task.argument) {
        let error = Error::new(ErrorKind::Rejected, "the URL is outside the allowed domains");
        return Attempt { is_final: true, ..Attempt::failed(error) };
    }
    // One call is one search or fetch, where the provider can be told so.
    let server_tool_requests = ways.preset.family().is_metered().then_some(1);
    let limits = Limits { steps: MAX_STEPS, cost: money, server_tool_requests, is_per_request: false };
    if let Err(error) = limits.check(&agent.0.candidates) {
        return Attempt::failed(error);
    }
    let agent = Agent(Arc::new(Parts { limits, ..Parts::clone(&agent.0) }));
    let prompt = prompt(ways.preset, &task.argument);
    let (conversation, attachments) = conversation(&agent, &task.history, &prompt);

    let turn = agent.stream(conversation);
    let canceller = turn.canceller();
    let mut turn = turn.into_future();
    let ended = match stop.run_until_cancelled(&mut turn).await {
        Some(ended) => ended,
        None => {
            canceller.cancel();
            turn.await
        }
    };
    let (report, error) = match ended {
        Ok(report) => (report, None),
        Err(error) => match error.report() {
            Some(report) => (report.clone(), Some(Error::new(error.kind(), error.to_string()))),
            None => return Attempt::failed(error),
        },
    };

    let turn = report.turn();
    let run = (ways.preset == Preset::Code).then(|| sandbox_run(task, turn, prompt, attachments, report.messages()));
    let files = run.iter().flatten().flat_map(|run| &run.files).map(|held| held.file.clone()).collect();
    let found = findings::read(task, turn, (report.text(), report.sources()), files);
    let (mut usage, mut uses) = (report.usage().clone(), turn.metered);
    if found.is_some() {
        // A provider that bills no use by itself, as for a fetch, does not count it either.
        let counted = usage.server_tool_requests.entry(ways.name.clone()).or_default();
        (*counted, uses) = (1.max(*counted), uses.max(1));
    }
    let mut unreported = turn.unreported;
    // A request that was cut off may have used its tool, and all its money, unseen.
    if report.status() == Status::Cancelled && report.cost().status == CostStatus::Partial {
        let unspent = money.unwrap_or_default().saturating_sub(report.cost().usd.unwrap_or_default());
        (uses, unreported) = (uses.max(1), unreported.max(unspent));
    }
    let unused = || Error::new(ErrorKind::Unavailable, format!("its {} gave no result", ways.preset.name()));
    let model = &agent.0.candidates[0].model;
    Attempt {
        origin: Some(Origin { provider: model.provider().into(), model: model.name().into(), ..Origin::default() }),
        usage,
        cost: report.cost().clone(),
        uses,
        unreported,
        run: run.flatten(),
        is_over_budget: report.status() == Status::Limit && turn.steps.len() < MAX_STEPS as usize,
        ..Attempt::new(found.ok_or_else(|| error.unwrap_or_else(unused)))
    }
}

fn prompt(preset: Preset, argument: &str) -> String {
    let request = match preset {
        Preset::Search => {
            "Search the web once for the query below. Report briefly what each useful result says, and cite it."
        }
        Preset::Fetch => "Fetch the URL below with your tool, and no other. Report in full what the page says.",
        Preset::Code => {
            "Run the Python code below with your code tool. Change nothing but the paths of attached files, and of \
             files that it writes, so that the user gets those. Then report briefly what happened."
        }
    };
    format!("{request}\n\n{argument}")
}

/// The model's earlier runs and then `prompt`, with the attachments that it has not had, and their fingerprints.
fn conversation(agent: &Agent, history: &History, prompt: &str) -> (Conversation, Vec<u64>) {
    let candidate = &agent.0.candidates[0];
    let takes = |file: &&Attachment| {
        file.text().is_some() || candidate.spec.wire.takes(file, &candidate.tool_set) != Intake::Refused
    };
    let files = history.turns.iter().flat_map(|turn| &turn.attachments).map(|attached| &attached.file).filter(takes);
    let mut unsent = Vec::from_iter(files.map(|file| (Fingerprint::of(file.name()).and(file.data()).0, file)));
    let message = |text: &str, files: Vec<(u64, &Attachment)>| {
        let files = files.into_iter().map(|(_, file)| Part::File(file.clone()));
        Message::new(Role::User, files.chain([Part::Text(Text::new(text))]))
    };
    let runs = history.turns.iter().flat_map(|turn| turn.sandbox_runs());
    let runs = Vec::from_iter(runs.filter(|run| candidate.wrote(&run.origin)));
    let mut messages = Vec::new();
    for run in &runs[runs.len().saturating_sub(MAX_EARLIER_RUNS)..] {
        let files = unsent.extract_if(.., |(fingerprint, _)| run.attachments.contains(fingerprint)).collect();
        messages.push(message(&run.prompt, files));
        messages.extend(run.answer.iter().cloned());
    }
    let fingerprints = unsent.iter().map(|(fingerprint, _)| *fingerprint).collect();
    messages.push(message(prompt, unsent));
    (messages.into(), fingerprints)
}

/// `None` if the model never answered.
fn sandbox_run(
    task: &Task,
    turn: &TurnLog,
    prompt: String,
    attachments: Vec<u64>,
    answer: Vec<Message>,
) -> Option<SandboxRun> {
    let origin = turn.steps.last()?.reply.origin.clone();
    // A container's listing also has the files of runs that its model no longer reads.
    let earlier = || task.history.turns.iter().flat_map(|turn| turn.sandbox_runs()).flat_map(|run| &run.files);
    let files = Produced::list(turn).into_iter().filter_map(|produced| produced.for_call(&task.call.call_id));
    let files = files.filter(|new| earlier().all(|known| known.file.id != new.file.id)).collect();
    Some(SandboxRun { origin, prompt, attachments, answer, files })
}
