//! An agent: its definition, and the machine that runs its turns.

mod batch;
mod binding;
mod builder;
mod candidate;
mod check;
mod cooldown;
mod download;
mod driver;
mod files;
mod limits;
#[cfg(feature = "mcp")]
mod mcp;
mod next;
mod options;
mod policy;
mod proxy;
mod refusal;
mod report;
mod serve;
mod served_tool;
mod session;
mod spans;
mod toolbox;
mod trials;
mod turn;
mod verdict;
mod ways;

use std::{fmt, sync::Arc};

pub use builder::AgentBuilder;
pub use check::{Check, FunctionCheck, ModelCheck, ToolCheck};
pub use cooldown::Cooldown;
pub use driver::{Forward, ForwardSize};
pub(crate) use limits::text_tokens;
pub use policy::{Permission, Policy};
pub use proxy::{Batch, ClientOptions, ModelFacts, ModelUse, Progress, ProxyTurn, Support};
pub use refusal::{Refusal, RefusalKind};
pub use report::Report;
pub use served_tool::ServedTool;
pub use session::Session;
pub use turn::{Canceller, Turn};
pub use verdict::Verdict;

use self::{
    candidate::Candidate,
    driver::{Start, TurnRequest},
    limits::Limits,
    toolbox::Toolbox,
};
use crate::{
    config::{Compaction, Config},
    error::Result,
    message::Input,
    model::Model,
    session::SessionLog,
    store::Store,
    tool::{ProviderTool, Schema},
    wire::ModelSettings,
};

/// Models, tools, a policy and limits. It holds no conversation, and is cheap to clone.
///
/// ```no_run
/// use outboard::{Agent, ProviderTool};
/// use serde_json::json;
///
/// # async fn ask() -> outboard::Result<()> {
/// let agent = Agent::builder()
///     .model("anthropic/claude-opus-5")
///     .fallback("openai/gpt-5.6")
///     .tool(ProviderTool::new(json!({"type": "web_search_20250305", "name": "web_search"})).provider("anthropic"))
///     .tool(ProviderTool::new(json!({"type": "web_search"})).provider("openai"))
///     .build()?;
///
/// let report = agent.run("What changed in Rust this month?").await?;
/// println!("{} {:?} {}", report.text(), report.sources(), report.cost());
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Agent(Arc<Parts>);

#[derive(Clone)]
struct Parts {
    slug: String,
    system: Option<String>,
    /// The fallback list. Never empty.
    candidates: Vec<Candidate>,
    toolbox: Toolbox,
    policy: Policy,
    limits: Limits,
    settings: ModelSettings,
    compaction: Compaction,
    output: Option<Schema>,
    /// The variables that commands do not get.
    hidden: Arc<[String]>,
    /// Says what the models that options name are.
    config: Option<Config>,
    map_option_models: Option<Arc<dyn Fn(Model) -> Model + Send + Sync>>,
    #[cfg(feature = "mcp")]
    servers: Option<mcp::Servers>,
}

impl Agent {
    /// Starts to define an agent.
    pub fn builder() -> AgentBuilder {
        AgentBuilder::default()
    }

    /// The name that its sessions are listed under.
    pub fn slug(&self) -> &str {
        &self.0.slug
    }

    /// Answers a message, or goes on from a [`Conversation`](crate::Conversation), and stores nothing.
    ///
    /// Fails if the turn does: see [`Turn`].
    ///
    /// ```no_run
    /// use outboard::{Conversation, Message};
    ///
    /// # async fn chat(agent: outboard::Agent) -> outboard::Result<()> {
    /// let mut conversation = Conversation::default();
    /// for question in ["What changed in Rust this month?", "Which change matters most?"] {
    ///     conversation.push(Message::user(question));
    ///     let report = agent.run(&conversation).await?;
    ///     conversation.extend(report.messages());
    /// }
    /// # Ok(())
    /// # }
    /// ```
    pub async fn run(&self, input: impl Into<Input>) -> Result<Report> {
        self.stream(input).await
    }

    /// Like [`run`](Self::run), with the events as they happen.
    pub fn stream(&self, input: impl Into<Input>) -> Turn {
        Turn::new(Ok(self.turn_request(input.into())))
    }

    /// The conversation that `store` keeps under `id`. It is created by its first message.
    ///
    /// A session keeps its history when it is opened with a changed agent.
    pub fn session(&self, id: impl AsRef<str>, store: &Store) -> Session {
        Session::new(self.clone(), SessionLog::new(store, id))
    }

    fn turn_request(&self, input: Input) -> TurnRequest {
        TurnRequest::new(self.clone(), SessionLog::unstored(), Start::Send(input))
    }
}

impl fmt::Debug for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let models: Vec<_> = self.0.candidates.iter().map(|candidate| &candidate.model).collect();
        f.debug_struct("Agent").field("slug", &self.0.slug).field("models", &models).finish_non_exhaustive()
    }
}

/// Calls with no agent. Transient failures are retried and a pause is resumed, as in any turn.
impl Model {
    /// Asks the model about a message or a [`Conversation`](crate::Conversation), with these provider tools.
    ///
    /// ```no_run
    /// use outboard::{Model, ProviderTool};
    ///
    /// # async fn ask() -> outboard::Result<()> {
    /// let report = Model::new("openai/gpt-5.6").complete("Any news?", [ProviderTool::preset("web_search")]).await?;
    /// # Ok(())
    /// # }
    /// ```
    pub async fn complete(
        &self,
        input: impl Into<Input>,
        tools: impl IntoIterator<Item = ProviderTool>,
    ) -> Result<Report> {
        self.stream(input, tools).await
    }

    /// Like [`complete`](Self::complete), with the events as they happen.
    pub fn stream(&self, input: impl Into<Input>, tools: impl IntoIterator<Item = ProviderTool>) -> Turn {
        let model = self.clone().cache(self.cache.unwrap_or(false));
        let agent = tools.into_iter().fold(Agent::builder().model(model), AgentBuilder::tool).build();
        Turn::new(agent.map(|agent| agent.turn_request(input.into())))
    }
}
