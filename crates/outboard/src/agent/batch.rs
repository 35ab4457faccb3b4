//! What a batch needs to know of an agent, and to change in it.

use std::sync::Arc;

use super::{Agent, Candidate, Parts, Report, limits::PromptSize, ways::Way};
use crate::{
    config::{Host, TurnOptions},
    cost::{Bill, BillDetails, Cost, CostParts},
    error::{Error, ErrorKind, Result},
    event::SessionError,
    history::{History, TurnLog},
    json::Json,
    message::{Origin, Usage},
    model::{Link, Model},
    text::Fingerprint,
};

impl Agent {
    /// The agent as it is in a turn with these options.
    pub(crate) fn under(&self, options: &TurnOptions) -> Result<Self> {
        self.with_options(options.to_json().as_ref(), &Host::new(None, None))
    }

    /// The same agent, with the fallback list that `change` makes of its own.
    pub(crate) fn with_models(&self, change: impl FnOnce(Vec<Model>) -> Vec<Model>) -> Result<Self> {
        let parts = &self.0;
        Ok(Self(Arc::new(Parts {
            #[cfg(feature = "mcp")]
            servers: super::mcp::Servers::joined(parts.servers.as_ref(), &[]),
            ..parts.rebuilt(change(parts.models()), parts.toolbox.clone(), parts.settings.clone())?
        })))
    }

    /// The same agent, leaving out what does not fit the context and asking for no summary of it.
    pub(crate) fn without_summaries(&self) -> Self {
        Self(Arc::new(Parts { compaction: crate::config::Compaction::Drop, ..Parts::clone(&self.0) }))
    }

    /// Fails if no model supports the required tools and has its key, or a price if there is a budget.
    pub(crate) fn check_ready(&self, has_budget: bool) -> Result<()> {
        let check = |candidate: &Candidate| {
            let model = &candidate.model;
            if let Some(support) = candidate.obstacles().next() {
                let message = format!("{model} does not support {}: {}", support.name, support.explained());
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
            if has_budget && !candidate.rates().is_priced() {
                return Err(Error::usage(format!(
                    "a budget cannot hold, because {model} has no price: give its `prices`"
                )));
            }
            candidate.connect().map(drop).map_err(|error| Error::new(error.kind(), format!("{model}: {error:#}")))
        };
        let candidates = &self.0.candidates;
        if candidates[1..].iter().any(|fallback| check(fallback).is_ok()) { Ok(()) } else { check(&candidates[0]) }
    }

    /// Whether the turn has used up the limit of this agent's that a `limit_reached` is about.
    pub(crate) fn is_own_limit(&self, reached: &SessionError, turn: &TurnLog) -> bool {
        let Parts { limits, candidates, .. } = &*self.0;
        if reached.fatal {
            return limits.reached(turn).is_some();
        }
        let has_no_use_left = |tool: &String| {
            let mut served = candidates.iter().flat_map(Candidate::served).map(|serving| &serving.ways);
            served.any(|ways| ways.name == *tool && limits.uses_left(turn, ways) == 0)
        };
        limits.server_tool_requests.is_some_and(|most| turn.metered >= most)
            || reached.tools.iter().all(has_no_use_left)
    }

    /// How the first model's provider is reached. Fails if its key is not set.
    pub(crate) fn link(&self) -> Result<Link> {
        Ok(self.0.candidates[0].connect()?.link.clone())
    }

    pub(crate) fn output_schema(&self) -> Option<&Json> {
        self.0.output.as_ref().map(|schema| &schema.json)
    }

    /// Changes with what shapes an answer: the first model, the instructions, the tools, the schema and the settings.
    pub(crate) fn fingerprint(&self) -> Result<u64> {
        let (parts, Candidate { model, tool_set, .. }) = (&self.0, &self.0.candidates[0]);
        let provider_tools = Vec::from_iter(tool_set.provider_tools.iter().map(|tool| (&tool.definition, &tool.body)));
        let functions = Vec::from_iter(tool_set.functions.iter().map(|it| (&it.name, &it.description, &it.input)));
        let asked = (&parts.system, &parts.settings, self.output_schema(), provider_tools, functions);
        Ok(Fingerprint::of(Json::of(&(model.to_string(), model.max_tokens, &model.body, asked))?.get()).0)
    }

    /// About how many tokens the first model reads beside the user's message.
    pub(crate) fn fixed_tokens(&self) -> u64 {
        let texts = self.0.system.as_deref().into_iter().chain(self.output_schema().map(Json::get));
        let nothing_known = (&History::default(), &Origin::default());
        PromptSize::new(&[], texts, &self.0.candidates[0].tool_set, nothing_known).estimated
    }

    /// The fees for `uses` uses of each of the first model's searches, fetches and other billed tools.
    pub(crate) fn tool_fees(&self, uses: u64) -> Vec<Cost> {
        let candidate = &self.0.candidates[0];
        let rates = candidate.rates();
        let hosted = candidate.tool_set.provider_tools.iter().filter(|tool| tool.family.is_metered());
        let hosted = hosted.map(|tool| rates.price_tool(&tool.name, tool.fee(), uses));
        let served = candidate.served().map(|serving| {
            let (name, way) = (&serving.ways.name, serving.iter().next());
            let fee = match way {
                Some((_, Way::Service(service))) => service.price(serving.ways.preset.name()),
                _ => None,
            };
            let fees = fee.map(|fee| [(name.clone(), fee.times(uses))].into());
            let parts = fees.map(|server_tools| CostParts { server_tools, ..CostParts::default() });
            parts.map_or_else(|| Cost::unknown(format!("{name} requests")), Cost::estimated)
        });
        hosted.chain(served).collect()
    }

    /// What the first model charges for these tokens on a service tier. The output is held to its cap.
    pub(crate) fn token_cost(&self, input: u64, output: u64, tier: Option<&str>) -> Cost {
        let candidate = &self.0.candidates[0];
        let output = output.min(candidate.settings.max_tokens.unwrap_or(u64::MAX));
        let mut details = BillDetails::default();
        details.service.note_tier(tier);
        candidate.rates().price(&Bill {
            usage: &Usage { input_tokens: Some(input), output_tokens: Some(output), ..Usage::default() },
            stated: None,
            kinds: &Default::default(),
            context_tokens: None,
            missing: &[],
            details: &details,
        })
    }
}

impl Report {
    pub(crate) fn turn_log(&self) -> &TurnLog {
        self.turn()
    }
}
