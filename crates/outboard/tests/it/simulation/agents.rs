//! Draws agents, and changes them as a user edits an agent file.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use outboard::{Agent, Compaction, Handler, Model, Output, Permission, Policy, Prices, ProviderTool, Tool, Usd};
use serde_json::{Value, json};

use super::{
    chance::Chance,
    provider::Provider,
    ways::{self, Way},
};

/// A model, its `api` where it is not the default, and the path of its base URL. The two wires with the most state
/// come up most often.
const MODELS: &[(&str, Option<&str>, &str)] = &[
    ("anthropic/claude-fable-5-2", None, ""),
    ("anthropic/claude-fable-5-2", None, ""),
    ("anthropic/claude-fable-5-2", None, ""),
    ("anthropic/claude-opus-5-5", None, ""),
    ("anthropic/claude-opus-5", None, ""),
    ("gateway/anthropic/claude-opus-5.5", None, ""),
    ("openai/gpt-5.6", None, "/v1"),
    ("openai/gpt-5.6", None, "/v1"),
    ("openai/gpt-5.4", None, "/v1"),
    ("xai/grok-4.3", None, "/v1"),
    ("openai/gpt-5.6", Some("chat"), "/v1"),
    ("groq/openai/gpt-oss-120b", None, "/v1"),
    ("mistral/mistral-large-latest", None, "/v1"),
    ("deepseek/deepseek-v4-pro", None, ""),
    ("openrouter/google/gemini-3.6-flash", None, "/api/v1"),
    ("google/gemini-3.6-flash", None, ""),
    ("google/gemini-2.5-flash", None, ""),
    ("google/gemini-3.6-flash", Some("interactions"), ""),
    ("google/gemini-3.6-flash", Some("interactions"), ""),
    ("vertex/gemini-3.6-flash", None, ""),
    ("bedrock/us.amazon.nova-2-lite-v1:0", None, ""),
    ("bedrock/us.anthropic.claude-fable-5-2", None, ""),
    ("ollama/qwen3", None, ""),
];

pub(super) const NEEDS_APPROVAL: &str = "refund";
pub(super) const FORBIDDEN: &str = "erase";
const SILENT: &str = "note";
const RUN_BY_CALLER: &str = "ask_user";
const FUNCTIONS: [&str; 5] = ["lookup", NEEDS_APPROVAL, FORBIDDEN, SILENT, RUN_BY_CALLER];
const HOSTED: [&str; 5] = ["web_search", "code_execution", "web_fetch", "mcp", "programmatic_tool_calling"];
/// Dollars for a million tokens. Output is expensive, so that short answers can use up a budget.
pub(super) const INPUT_PRICE: f64 = 1.0;
pub(super) const OUTPUT_PRICE: f64 = 200.0;
pub(super) const SEARCH_FEE: f64 = 0.01;
const TOOL_TIMEOUT: Duration = Duration::from_secs(5);

/// The input of each run of a function. The provider never gives two calls the same one.
pub(super) type Runs = Arc<Mutex<Vec<Value>>>;

#[derive(Debug)]
pub(super) struct Definition {
    models: Vec<DrawnModel>,
    system: usize,
    tools: Vec<&'static str>,
    ways: &'static [Way],
    max_steps: u32,
    max_searches: Option<u64>,
    max_cents: Option<usize>,
    is_typed: bool,
    compaction: Compaction,
}

/// What the checks need to know of the agent that made a request.
#[derive(Clone, Copy)]
pub(super) struct Facts {
    /// In dollars.
    pub(super) budget: Option<f64>,
    pub(super) max_searches: Option<u64>,
    /// It leaves turns out before anyone refuses them.
    pub(super) may_shorten: bool,
}

#[derive(Debug)]
struct DrawnModel {
    model: (&'static str, Option<&'static str>, &'static str),
    account: usize,
    is_streamed: bool,
    is_background: bool,
    retries: u32,
    context_window: Option<u64>,
}

impl DrawnModel {
    fn draw(chance: &Chance) -> Self {
        let model @ (id, api, _) = chance.pick(MODELS);
        let has_background = api == Some("interactions") || api.is_none() && id.starts_with("openai/");
        Self {
            model,
            is_background: has_background && chance.percent(50),
            account: usize::from(chance.percent(15)),
            is_streamed: chance.percent(80),
            retries: chance.within(0..3) as u32,
            context_window: chance.percent(30).then(|| chance.within(300..2000) as u64),
        }
    }

    fn build(&self, provider: &Provider, facts: Facts) -> Model {
        let (id, api, path) = self.model;
        let model = api.into_iter().fold(Model::new(id), Model::api);
        let key = format!("synthetic-{}-{}", model.provider(), self.account);
        let model = self.context_window.into_iter().fold(model, Model::context_window);
        let provider = provider.clone();
        (model.base_url(format!("http://127.0.0.1:1{path}")).api_key(key).variable("AWS_REGION", "us-east-1"))
            .streaming(self.is_streamed)
            .background(self.is_background)
            .max_retries(self.retries)
            .prices(prices())
            .transport(move |request| provider.clone().handle(request, facts))
    }
}

impl Definition {
    pub(super) fn draw(chance: &Chance) -> Self {
        let (max_searches, max_cents) = budgets(chance);
        Self {
            models: (0..chance.within(1..4)).map(|_| DrawnModel::draw(chance)).collect(),
            system: 0,
            tools: tools(chance),
            ways: ways::draw(chance),
            max_steps: chance.pick(&[2, 3, 6, 20, 20]),
            max_searches,
            max_cents,
            is_typed: chance.percent(12),
            compaction: chance.pick(&[Compaction::Auto, Compaction::Auto, Compaction::Summary, Compaction::Drop]),
        }
    }

    pub(super) fn change(&mut self, chance: &Chance) {
        match chance.within(0..7) {
            0 => self.system += 1,
            1 if chance.percent(30) => self.ways = ways::draw(chance),
            1 => self.tools = tools(chance),
            2 => self.models.rotate_left(1),
            3 => self.models[0] = DrawnModel::draw(chance),
            4 => self.models[0].account += 1,
            5 => (self.max_searches, self.max_cents) = budgets(chance),
            _ => *self = Self::draw(chance),
        }
    }

    pub(super) fn facts(&self) -> Facts {
        let budget = self.max_cents.map(|cents| cents as f64 / 100.0);
        Facts {
            budget,
            max_searches: self.max_searches,
            may_shorten: budget.is_some() || self.models.iter().any(|model| model.context_window.is_some()),
        }
    }

    pub(super) fn build(&self, chance: &Chance, provider: &Provider, runs: &Runs) -> Agent {
        chance.tell(format_args!("{self:?}"));
        let mut models = self.models.iter().map(|model| model.build(provider, self.facts()));
        let mut agent = Agent::builder().model(models.next().unwrap()).max_steps(self.max_steps);
        agent = models.fold(agent, |agent, model| agent.fallback(model)).system(format!("Edition {}.", self.system));
        let mut policy = Policy::new(Permission::Allow);
        for &name in &self.tools {
            agent = match name {
                "mcp" => {
                    let server = json!({"type": "mcp", "server_label": "wiki", "server_url": "https://example.com"});
                    agent.tool(ProviderTool::new(server).provider("openai").required(false))
                }
                "programmatic_tool_calling" => {
                    agent.tool(ProviderTool::new(json!({"type": name})).provider("openai").required(false))
                }
                RUN_BY_CALLER => agent.tool(Tool::run_by_caller(name, "Asks the user.").input(input_schema())),
                _ if HOSTED.contains(&name) => {
                    agent.tool(ways::preset(name, self.ways, chance, provider, self.facts()))
                }
                _ => agent.tool(function(name, chance, provider, runs)),
            };
            policy = match name {
                NEEDS_APPROVAL => policy.ask(name),
                FORBIDDEN => policy.deny(name),
                _ => policy,
            };
        }
        agent = self.max_searches.into_iter().fold(agent, |agent, limit| agent.max_server_tool_requests(limit));
        agent = self.facts().budget.into_iter().fold(agent, |agent, limit| agent.max_cost(usd(limit)));
        if self.is_typed {
            let properties = json!({"answer": {"type": "string"}});
            agent = agent.output_schema(json!({"type": "object", "properties": properties, "required": ["answer"]}));
        }
        agent.policy(policy).compaction(self.compaction).build().unwrap()
    }
}

fn tools(chance: &Chance) -> Vec<&'static str> {
    let share = chance.pick(&[0, 30, 60, 60, 90, 90]);
    HOSTED.into_iter().chain(FUNCTIONS).filter(|_| chance.percent(share)).collect()
}

fn budgets(chance: &Chance) -> (Option<u64>, Option<usize>) {
    (
        chance.percent(30).then(|| chance.within(0..4) as u64),
        chance.percent(30).then(|| chance.pick(&[2, 3, 5, 8, 13, 30, 90])),
    )
}

pub(super) fn prices() -> Prices {
    let prices = Prices::new().input(usd(INPUT_PRICE)).cache_read(usd(INPUT_PRICE)).cache_write(usd(INPUT_PRICE));
    prices.output(usd(OUTPUT_PRICE)).server_tool("web_search", usd(SEARCH_FEE))
}

pub(super) fn usd(dollars: f64) -> Usd {
    Usd::from_f64(dollars).unwrap()
}

fn function(name: &str, chance: &Chance, provider: &Provider, runs: &Runs) -> Tool {
    let (chance, refusals, runs) = (chance.clone(), provider.refusals.clone(), runs.clone());
    let handler = Handler::new(move |input: Value| {
        runs.lock().unwrap().push(input);
        let shipped = format!("Shipped {}.", chance.count("function runs"));
        refusals.learn(&shipped);
        let takes = match chance.draws("fault: function time-outs", 4) {
            true => TOOL_TIMEOUT * 2,
            false => Duration::from_millis(chance.pick(&[0, 0, 70, 900])),
        };
        let output = match chance.within(0..12) {
            0 => Output::text(chance.pick(&["", " \n"])),
            1 => Output::error(chance.pick(&["", "No such order."])),
            2 => Output::json(json!({"$ref": "#/orders/1", "nul": "\0"})),
            3 => Output::text(chance.pick(&["", "A chart."])).image("image/png", b"\x89PNG\r\n\x1a\n"),
            4 => Output::text("long ".repeat(200)),
            _ => Output::text(shipped),
        };
        async move {
            tokio::time::sleep(takes).await;
            Ok::<_, String>(output)
        }
    });
    let tool = Tool::with_handler(name, "Does a thing.", handler).input(input_schema());
    tool.timeout(TOOL_TIMEOUT).silent(name == SILENT)
}

fn input_schema() -> Value {
    json!({"type": "object", "properties": {"call": {"type": "integer"}}, "required": ["call"]})
}
