//! One cheap request that shows whether a model, or one of its hosted tools, works.

use std::time::{Duration, Instant};

use futures_util::StreamExt;
use outboard::{Agent, Cost, EventKind, Model, ProviderTool, Report, Status, listing};

use super::scrub::scrub;
use crate::view::figures::counted;

/// In US dollars.
pub(super) const MAX_COST: &str = "0.10";
/// Enough for a model that reasons before it answers.
const MAX_TOKENS: u64 = 2_000;
const TIMEOUT: Duration = Duration::from_secs(120);

pub(super) struct Probe {
    pub(super) model: Model,
    /// `None` for a plain answer.
    preset: Option<&'static str>,
    is_priced: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum State {
    Works,
    /// The request was accepted, but the response does not show that all is well.
    Doubtful,
    Failed,
}

pub(super) struct Finding {
    pub(super) model: String,
    pub(super) name: &'static str,
    pub(super) state: State,
    pub(super) detail: String,
    pub(super) took: Duration,
    pub(super) cost: Cost,
}

impl Probe {
    /// One for a plain answer, and one for each hosted tool that the model has.
    pub(super) fn all_for(model: &Model) -> outboard::Result<Vec<Self>> {
        let listed = listing::describe(model)?;
        let is_priced = listed.input_usd.and(listed.output_usd).is_some();
        let presets = [None].into_iter().chain(listed.hosted_tools.into_iter().map(Some));
        Ok(presets.map(|preset| Self { model: model.clone(), preset, is_priced }).collect())
    }

    pub(super) fn name(&self) -> &'static str {
        self.preset.unwrap_or("answer")
    }

    pub(super) async fn run(&self) -> Finding {
        let began = Instant::now();
        let (state, detail, cost) = match self.ask().await {
            Ok((report, calls)) => {
                let (state, detail) = self.judge(&report, &calls);
                (state, detail, report.cost().clone())
            }
            Err(error) => {
                (State::Failed, format!("{error:#}"), error.report().map(|it| it.cost().clone()).unwrap_or_default())
            }
        };
        let model = self.model.to_string();
        let detail = scrub(detail.strip_prefix(&format!("{model}: ")).unwrap_or(&detail), self.model.name());
        // The name of a model at a cloud can hold an account's number.
        let model = if model.contains("arn:") { format!("{}/…", self.model.provider()) } else { model };
        Finding { model, name: self.name(), state, detail, took: began.elapsed(), cost }
    }

    /// The report, and for each hosted call whether it worked.
    async fn ask(&self) -> outboard::Result<(Report, Vec<bool>)> {
        let model = self.model.clone().max_tokens(MAX_TOKENS).max_retries(0).timeout(TIMEOUT).cache(false);
        let mut agent = Agent::builder().model(model).max_steps(3).max_server_tool_requests(2);
        agent = self.preset.into_iter().fold(agent, |agent, preset| agent.tool(ProviderTool::preset(preset)));
        if self.is_priced {
            agent = agent.max_cost(MAX_COST.parse()?);
        }
        let (mut turn, mut calls) = (agent.build()?.stream(self.prompt()), Vec::new());
        while let Some(event) = turn.next().await {
            if let EventKind::CallCompleted(call) = event?.kind {
                calls.push(!call.is_error);
            }
        }
        Ok((turn.await?, calls))
    }

    fn prompt(&self) -> &'static str {
        match self.preset {
            None => "Reply with the single word OK.",
            Some("web_search") => {
                "Search the web once for the latest stable version of Rust. Answer in one sentence, and cite your source."
            }
            Some("web_fetch") => "Fetch https://example.com and give its title in one sentence.",
            Some(_) => "Run code to compute 123456789 * 987654321, and reply with only the result.",
        }
    }

    fn judge(&self, report: &Report, calls: &[bool]) -> (State, String) {
        let (worked, sources) = (calls.iter().filter(|worked| **worked).count() as u64, report.sources().len() as u64);
        let doubt = match report.errors().first() {
            Some(error) => error.message.clone(),
            None if report.status() != Status::Done => format!("the turn ended as {}", report.status()),
            None if report.text().trim().is_empty() => "the answer is empty".into(),
            None if self.preset.is_none() => return (State::Works, String::new()),
            None if worked + sources > 0 => {
                return (
                    State::Works,
                    format!("{}, {}", counted(worked, "call", "calls"), counted(sources, "source", "sources")),
                );
            }
            None if calls.is_empty() => "the model answered without the tool".into(),
            None => "the tool's call failed at the provider".into(),
        };
        (State::Doubtful, doubt)
    }
}
