//! `outboard doctor`: tries each provider that has a key with real requests, and reports what works.

mod probe;
mod scrub;

use clap::Args;
use futures_util::{StreamExt, future::join_all, stream};
use outboard::{Config, Cost, Model, listing};

use self::probe::{Finding, MAX_COST, Probe, State};
use crate::{
    ask,
    exit::{Exit, Failure, Outcome},
    flags::ConfigFlag,
    terminal::{self, Line, Table},
    view::figures::{brief, counted},
};

/// A cheap model of each provider that has its hosted tools. Azure's names are the user's own.
const MODELS: [&str; 15] = [
    "anthropic/claude-haiku-5-5",
    "bedrock/us.amazon.nova-2-lite-v1:0",
    "deepseek/deepseek-v4-flash",
    "gateway/anthropic/claude-haiku-4.5",
    "google/gemini-3.5-flash-lite",
    "groq/openai/gpt-oss-20b",
    "kimi/kimi-k2.6",
    "mistral/mistral-small-latest",
    "ollama/gpt-oss:20b-cloud",
    "openai/gpt-5.6-luna",
    "openrouter/openai/gpt-5.6-luna",
    "perplexity/perplexity/sonar",
    "qwen/qwen-plus",
    "vertex/gemini-3.5-flash-lite",
    "xai/grok-4.3",
];

#[derive(Args)]
pub(crate) struct Doctor {
    /// Try this model, in place of a cheap one of each provider that has a key. Repeatable
    #[arg(short, long, value_name = "MODEL")]
    model: Vec<String>,
    /// Make the requests without asking first
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    config: ConfigFlag,
}

impl Doctor {
    pub(crate) async fn run(self) -> Outcome {
        let (models, notes) = self.models(&self.config.load()?)?;
        let probes = models.iter().map(Probe::all_for).collect::<Result<Vec<_>, _>>()?;
        plan(&probes).iter().for_each(terminal::tell);
        let mut interrupts = ask::interrupts()?;
        if !self.yes && !terminal::can_ask() {
            return Err(Failure::usage("nothing was sent: add --yes to agree to these requests"));
        } else if !self.yes && !ask::yes_or_no("Make them? (y or n) ", &mut interrupts).await {
            terminal::tell(&Line::new().dim("Nothing was sent."));
            return Ok(Exit::Interrupted);
        }
        // A provider gets one request at a time, so that a low rate limit does not pass for a fault.
        let runs = probes.iter().map(|probes| stream::iter(probes).then(Probe::run).collect::<Vec<_>>());
        let Some(findings) = interrupts.unless(join_all(runs)).await else { return Ok(Exit::Interrupted) };
        let findings = Vec::from_iter(findings.into_iter().flatten());
        report(&findings, &notes).iter().try_for_each(terminal::print)?;
        Ok(if findings.iter().any(|finding| finding.state == State::Failed) { Exit::Failed } else { Exit::Done })
    }

    /// The models to try, and what to say of the providers that are left out.
    fn models(&self, config: &Config) -> Outcome<(Vec<Model>, Vec<String>)> {
        let (mut names, mut notes, mut keyless) = (self.model.clone(), Vec::new(), Vec::new());
        for provider in listing::providers(config).iter().filter(|_| self.model.is_empty()) {
            let label = provider.label;
            match MODELS.iter().find(|id| id.split('/').next() == Some(label)) {
                _ if !provider.has_key => keyless.push(label),
                Some(id) => names.push((*id).into()),
                None => notes.push(format!("{label} has a key, and was not tried: name a model with -m {label}/NAME.")),
            }
        }
        if names.is_empty() {
            let advice = "`outboard models` names their variables. For a local or cloud model, name it with -m";
            return Err(Failure::usage(notes.pop().unwrap_or_else(|| format!("no provider has a key: {advice}"))));
        }
        notes.extend((!keyless.is_empty()).then(|| format!("No key is set for {}.", keyless.join(", "))));
        let models = names.iter().map(|name| config.resolve(name)).collect::<Result<Vec<_>, _>>()?;
        Ok((models.into_iter().flatten().collect(), notes))
    }
}

fn plan(probes: &[Vec<Probe>]) -> Vec<Line> {
    let line = |probes: &Vec<Probe>| {
        let names = Vec::from_iter(probes.iter().map(Probe::name)).join(", ");
        Some(Line::from(format!("  {}", probes.first()?.model)).dim(format!("  {names}")))
    };
    let requests = counted(probes.iter().map(Vec::len).sum::<usize>() as u64, "real request", "real requests");
    let intro =
        format!("This makes {requests}, billed to your keys. Each is held to ${MAX_COST} where its price is known:");
    [intro.into()].into_iter().chain(probes.iter().filter_map(line)).collect()
}

/// It has no key, address or path, and nothing that a model wrote.
fn report(findings: &[Finding], notes: &[String]) -> Vec<Line> {
    let system =
        format!("outboard {} on {} {}", env!("CARGO_PKG_VERSION"), std::env::consts::OS, std::env::consts::ARCH);
    let mut table = Table::new(&["MODEL", "TRIED", "RESULT", ">TIME", ">COST", "DETAIL"]);
    for finding in findings {
        let state = match finding.state {
            State::Works => Line::new().green("ok"),
            State::Doubtful => Line::new().yellow("unsure"),
            State::Failed => Line::new().red("failed"),
        };
        let (time, cost) = (format!("{:.1} s", finding.took.as_secs_f64()), brief(&finding.cost));
        table.row([
            (&finding.model).into(),
            finding.name.into(),
            state,
            time.into(),
            cost.into(),
            (&finding.detail).into(),
        ]);
    }
    let working = findings.iter().filter(|finding| finding.state == State::Works).count();
    let cost: Cost = findings.iter().map(|finding| &finding.cost).sum();
    let total = Line::new().bold(format!("{working} of {} work", findings.len())).dim(format!(" · {}", brief(&cost)));
    let ends = [total].into_iter().chain(notes.iter().map(|note| Line::new().dim(note)));
    [vec![system.into()], table.lines(), ends.collect()].join(&Line::new())
}
