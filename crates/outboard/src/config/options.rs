//! What one turn changes of its agent.

use std::{borrow::Cow, fmt};

use schemars::{JsonSchema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::json;

use super::{
    Config, Host, HostAccess,
    access::Uses,
    agent::LimitKeys,
    field::Field,
    json as json_text,
    model::ModelItem,
    reader,
    scalars::Object,
    secrets,
    target::Target,
    tool::{self, ToolItem},
    value::{MAX_BYTES, Value},
};
use crate::{
    cost::Usd,
    error::{Error, Result},
    json::{Json, Node},
    model::Model,
    tool::{AnyTool, Schema},
    wire::ModelSettings,
};

/// What one turn changes of its agent. Give it to [`Turn::options`](crate::Turn::options).
///
/// ```no_run
/// use outboard::{Effort, ModelSettings, TurnOptions};
/// use serde_json::json;
///
/// # async fn ask(session: outboard::Session) -> outboard::Result<()> {
/// let options = TurnOptions::new()
///     .model("openai/gpt-5.6")
///     .system("Answer in French.")
///     .tool(json!("web_search"))
///     .settings(ModelSettings::new().effort(Effort::Low));
/// let report = session.send("What is new?").options(options).await?;
/// # Ok(())
/// # }
/// ```
///
/// It is plain data, with these keys of the agent file. It serialises and deserialises with `serde_json` only.
///
/// | Key | What it does |
/// |---|---|
/// | `model` | Takes the place of the agent's first model. The fallbacks stay behind it, apart from one of the same name |
/// | `system` | Replaces the system prompt. An empty one removes it. MCP servers' instructions stay |
/// | `tools` | Adds to the agent's tools, under the agent's policy. A name that is taken is an error |
/// | `output` | Replaces the schema of the typed answer |
/// | `limits`, `settings` | Override the agent's, key by key |
///
/// A `model` that names one of the agent's own starts from that one, with all its settings. Another model of a provider
/// that the agent has is reached in the same way: with its key, base URL, headers and transport. Any other, and one with
/// a `baseUrl` or an `apiKeyEnv`, is reached as it would be from an agent file. Each keeps the agent's middleware.
///
/// # Options are stored
///
/// They are logged on the turn's `user.message`, so a resume in another process has them too. The next turn does not.
/// Two things are therefore refused:
///
/// - A `command`, which would let anyone who can write to the store run a program.
/// - A secret that is written out: a header's value, text under a key such as `authorization` or `api_key`, or a URL
///   with a password or such a parameter. Write `{"$env": "NAME"}` in its place. A secret elsewhere, such as in a
///   URL's path, cannot be recognised and is stored.
///
/// Options can still name a URL and a variable to send there. Check the [`host_access`](Self::host_access) of any that
/// come from other people.
#[derive(Clone, PartialEq, Serialize)]
#[serde(transparent)]
#[must_use]
pub struct TurnOptions(Json);

/// What one turn changes of its agent.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct OptionKeys {
    /// The model to ask first, in place of the agent's.
    model: Option<ModelItem>,
    /// The system prompt, in place of the agent's.
    pub(crate) system: Option<String>,
    /// Tools beside the agent's. None may have a `command`.
    #[serde(default)]
    tools: Vec<ToolItem>,
    /// A JSON Schema for a typed answer.
    pub(crate) output: Option<Object>,
    #[serde(default)]
    pub(crate) limits: LimitKeys,
    #[serde(default)]
    pub(crate) settings: ModelSettings,
}

impl TurnOptions {
    /// Options that change nothing.
    pub fn new() -> Self {
        Self(Json::empty_object())
    }

    /// Asks this model first: `PROVIDER/MODEL`, a vendor's own name, or an alias of the agent's [`Config`].
    pub fn model(self, id: impl AsRef<str>) -> Self {
        self.set("model", json!(id.as_ref()))
    }

    /// Replaces the system prompt.
    pub fn system(self, prompt: impl AsRef<str>) -> Self {
        self.set("system", Json::string(prompt.as_ref()))
    }

    /// Adds an item of an agent file's `tools`, such as `"web_search"`, `{"definition": {…}}` or
    /// `{"name": "locate", "runBy": "caller"}`.
    pub fn tool(self, item: impl Into<Json>) -> Self {
        let (mut node, item) = (Node::from(&self.0), item.into());
        let mut tools = match node.take("tools") {
            Some(mut written) => written.items().map(std::mem::take).unwrap_or_else(|| vec![written]),
            None => Vec::new(),
        };
        tools.retain(|tool| tool.to_json() != Json::null());
        tools.push(Node::from(&item));
        node.set("tools", Node::Array(tools));
        Self(node.to_json())
    }

    /// Asks for a typed answer, which [`Report::parse`](crate::Report::parse) reads.
    pub fn output<T: JsonSchema>(self) -> Self {
        self.output_schema(Schema::derive::<T>())
    }

    /// Asks for an answer that fits this JSON Schema.
    pub fn output_schema(self, schema: impl Into<Json>) -> Self {
        self.set("output", schema)
    }

    /// Limits the turn's responses, paused ones included.
    pub fn max_steps(self, steps: u32) -> Self {
        self.set("limits.maxSteps", json!(steps))
    }

    /// Limits what the turn may cost.
    pub fn max_cost(self, usd: Usd) -> Self {
        self.set("limits.maxCostUsd", json!(usd))
    }

    /// Limits the turn's searches, fetches and other billed uses of hosted tools.
    pub fn max_server_tool_requests(self, requests: u64) -> Self {
        self.set("limits.maxServerToolRequests", json!(requests))
    }

    /// Overrides those of the agent's settings that are set in `settings`.
    pub fn settings(self, settings: ModelSettings) -> Self {
        let mut written = json!(settings);
        // JSON has no NaN or infinity. As null they would count as unset, and as text they are refused.
        for (key, number) in [("temperature", settings.temperature), ("topP", settings.top_p)] {
            if let Some(number) = number.filter(|number| !number.is_finite()) {
                written[key] = number.to_string().into();
            }
        }
        let (mut node, written) = (Node::from(&self.0), Json::from(written));
        node.set("settings", (!settings.is_empty()).then_some(&written));
        Self(node.to_json())
    }

    /// Whether they change nothing. Such options count as none.
    pub fn is_empty(&self) -> bool {
        let is_unset = |key: &str, value: &str| value == "null" || key != "output" && ["{}", "[]"].contains(&value);
        self.0.fields().into_iter().flatten().all(|(key, value)| is_unset(&key, value.get()))
    }

    /// All that they would use of the machine that runs the turn.
    ///
    /// Fails with [`ErrorKind::Usage`](crate::ErrorKind::Usage) if a key or a value is wrong, or if they hold a
    /// `command` or a secret.
    pub fn host_access(&self) -> Result<Vec<HostAccess>> {
        Ok(CheckedOptions::read(&self.0)?.access)
    }

    /// The options as they are logged.
    pub(crate) fn to_json(&self) -> Option<Json> {
        (!self.is_empty()).then(|| self.0.clone())
    }

    fn set(self, path: &'static str, value: impl Into<Json>) -> Self {
        let (mut node, value) = (Node::from(&self.0), value.into());
        *node.at(path) = Node::from(&value);
        Self(node.to_json())
    }
}

impl Default for TurnOptions {
    fn default() -> Self {
        Self::new()
    }
}

/// Fails on an unknown key or a value of the wrong kind.
impl<'de> Deserialize<'de> for TurnOptions {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Json::deserialize(deserializer)?;
        read_keys(&json).map_err(de::Error::custom)?;
        Ok(Self(json))
    }
}

impl JsonSchema for TurnOptions {
    fn schema_name() -> Cow<'static, str> {
        "TurnOptions".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> schemars::Schema {
        OptionKeys::json_schema(generator)
    }
}

/// Shows only the keys, since options that have not been checked may hold a secret.
impl fmt::Debug for TurnOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let keys: Vec<_> = self.0.fields().into_iter().flatten().map(|(key, _)| key).collect();
        f.debug_tuple("TurnOptions").field(&keys).finish()
    }
}

/// What errors call the top of the options.
const ROOT: &str = "options";

fn read_keys(json: &Json) -> Result<(OptionKeys, Value)> {
    if json.get().len() > MAX_BYTES {
        return Err(Error::usage(format!("the turn's options are larger than the limit of {} MiB", MAX_BYTES >> 20)));
    }
    let root = json_text::parse(json.get()).map_err(|flaw| Error::usage(format!("`{ROOT}`: {}", flaw.message)))?;
    Ok((reader::read(Field::new(&root, ROOT))?, root))
}

/// Options that may be stored and run. Those from a log are checked like a caller's.
pub(crate) struct CheckedOptions {
    pub(crate) keys: OptionKeys,
    root: Value,
    access: Vec<HostAccess>,
}

impl CheckedOptions {
    pub(crate) fn read(json: &Json) -> Result<Self> {
        let (keys, root) = read_keys(json)?;
        let field = Field::new(&root, ROOT);
        let OptionKeys { model, tools, system: _, output: _, limits: _, settings: _ } = &keys;
        let mut uses = Uses::default();
        model.iter().for_each(|model| uses.model(model, &field.at("model")));
        uses.tools(tools, &field);
        let Uses { access, sent } = uses;
        if let Some(HostAccess::Program { key }) = access.iter().find(|it| matches!(it, HostAccess::Program { .. })) {
            return Err(Error::usage(format!(
                "`{key}` is not allowed, because a turn's options are stored and a store must not be able to run \
                 programs: give the tool to the agent, or use `url` or `runBy: caller`"
            )));
        }
        sent.iter().try_for_each(secrets::refuse_literals)?;
        Ok(Self { keys, root, access })
    }

    /// The models that they choose: none, one, or the fallback list of an alias.
    pub(crate) fn models(&self, config: &Config) -> Result<Vec<Target>> {
        let Some(item) = &self.keys.model else { return Ok(Vec::new()) };
        Ok(config.names().expand(item, &Field::new(&self.root, ROOT).at("model"))?)
    }

    pub(crate) fn has_model(&self) -> bool {
        self.keys.model.is_some()
    }

    /// The tools that they add, for a turn that has these `models`. `to_model` makes the models that they borrow.
    pub(crate) fn tools(
        &self,
        models: &[Model],
        host: &Host,
        config: &Config,
        to_model: &dyn Fn(&Target) -> Model,
    ) -> Result<Vec<AnyTool>> {
        let providers: Vec<_> = models.iter().map(Model::provider).collect();
        Ok(tool::to_tools(
            &self.keys.tools,
            &Field::new(&self.root, ROOT),
            &providers,
            host,
            Some(config.scope(to_model)),
        )?)
    }
}
