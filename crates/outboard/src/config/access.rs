//! What an agent file or a turn's options would use of the machine that they run on.
//!
//! Each pattern here names every key of its table and has no `..`, so a new key does not compile until someone has
//! decided what it gives access to.

use super::{
    agent::AgentKeys,
    field::Field,
    mcp::{EnvValue, McpKeys},
    model::{ModelItem, ModelKeys, SharedKeys},
    scalars::ServiceName,
    services::{self, ServiceKeys},
    tool::{
        CallKeys, DefinitionKeys, FunctionKeys, HandlerKeys, McpItem, PresetKeys, PresetOptions, ProviderKeys, ToolItem,
    },
    way::{ModelWay, ServiceWay, WayItem},
};

/// One way in which an agent or a turn's options would use the machine that runs them.
///
/// A service that takes either from other people should allow or refuse each one. The enum is exhaustive on purpose: a
/// release that adds a kind of access then stops such a check from compiling, where `_ =>` might let it through.
///
/// ```
/// use outboard::{Definition, HostAccess};
///
/// let definition = Definition::parse("{model: openai/gpt-5.6, tools: [{name: now, command: [date]}]}")?;
/// assert_eq!(definition.host_access(), [HostAccess::Program { key: "tools[0].command".into() }]);
/// # Ok::<(), outboard::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HostAccess {
    /// It runs a program.
    Program {
        /// Where it is written, such as `tools[0].command`.
        key: String,
    },
    /// It chooses where a model's key is sent, which key that is, or a request's headers, or it lets the fetcher into
    /// private networks.
    Connection {
        /// Where it is written, such as `model.baseUrl`.
        key: String,
    },
    /// It makes this machine call a function, an MCP server or a search service.
    Url {
        /// Where it is written, such as `tools[0].mcp.url`.
        key: String,
        /// The URL as written, which may not be valid.
        url: String,
    },
    /// It reads an environment variable.
    Variable {
        /// Where it is written, such as `tools[0].definition.authorization`.
        key: String,
        /// The variable's name.
        name: String,
    },
    /// It sets the prices that its own bill is made from.
    Prices {
        /// Where it is written, such as `model.prices`.
        key: String,
    },
}

/// What the keys of one document use, in the order of the keys.
#[derive(Default)]
pub(super) struct Uses<'a> {
    pub(super) access: Vec<HostAccess>,
    /// The values that are sent to another machine as they are written, and so may hold a secret.
    pub(super) sent: Vec<Field<'a>>,
}

pub(super) fn of_agent<'a>(agent: &AgentKeys, root: &Field<'a>) -> Uses<'a> {
    let AgentKeys {
        model,
        fallback,
        tools,
        slug: _,
        system: _,
        output: _,
        policies: _,
        limits: _,
        settings: _,
        compaction: _,
        _schema,
    } = agent;
    let mut uses = Uses::default();
    model.iter().for_each(|model| uses.model(model, &root.at("model")));
    root.each("fallback", fallback).iter().for_each(|(model, field)| uses.model(model, field));
    uses.tools(tools, root);
    uses
}

impl<'a> Uses<'a> {
    pub(super) fn model(&mut self, model: &ModelItem, field: &Field<'a>) {
        let ModelItem::Table(keys) = model else { return };
        let ModelKeys { keys, provider: _, model: _ } = &**keys;
        let SharedKeys {
            base_url,
            api_key_env,
            headers,
            body,
            api: _,
            stream: _,
            background: _,
            max_retries: _,
            idle_timeout: _,
            timeout: _,
            max_tokens: _,
            context_window: _,
            cache: _,
            betas: _,
            prices,
        } = keys;
        self.prices(prices.is_some(), field.at("prices"));
        self.connection(base_url.is_some(), field.at("baseUrl"));
        self.connection(headers.is_some(), field.at("headers"));
        self.connection(api_key_env.is_some(), field.at("apiKeyEnv"));
        api_key_env.iter().for_each(|variable| self.variable(&variable.0, &field.at("apiKeyEnv")));
        self.send(body.is_some(), field.at("body"));
    }

    pub(super) fn tools(&mut self, tools: &[ToolItem], root: &Field<'a>) {
        for (tool, field) in root.each("tools", tools) {
            match tool {
                ToolItem::PresetName(_) | ToolItem::Misplaced => {}
                ToolItem::Preset(keys) => {
                    let PresetKeys { preset: _, options, via, provider, call } = &**keys;
                    let PresetOptions { user_location, max_uses: _, allowed_domains: _, blocked_domains: _, mode: _ } =
                        options;
                    self.send(user_location.is_some(), field.at("options").at("userLocation"));
                    for (way, field) in field.each("via", via.as_deref().unwrap_or_default()) {
                        self.way(way, &field);
                    }
                    self.provider(provider, &field);
                    Self::call(call);
                }
                ToolItem::Definition(keys) => {
                    let DefinitionKeys { definition: _, provider, handler, call } = &**keys;
                    self.send(true, field.at("definition"));
                    self.provider(provider, &field);
                    self.handler(handler, &field);
                    Self::call(call);
                }
                ToolItem::Function(keys) => {
                    let FunctionKeys { name: _, description: _, body, handler, call } = &**keys;
                    self.send(body.is_some(), field.at("body"));
                    self.handler(handler, &field);
                    Self::call(call);
                }
                ToolItem::Mcp(item) => {
                    let McpItem { mcp } = &**item;
                    self.mcp(mcp, &field.at("mcp"));
                }
            }
        }
    }

    /// A service's name alone uses nothing: where it is and which key it gets are then the operator's choice.
    fn way(&mut self, way: &WayItem, field: &Field<'a>) {
        match way {
            WayItem::Name(_) => {}
            WayItem::Model(ModelWay { model }) => self.model(model, &field.at("model")),
            WayItem::Service(ServiceWay { service: ServiceName(name), keys }) => {
                let ServiceKeys { base_url, api_key_env, allow_private, price } = keys;
                self.prices(price.is_some(), field.at("price"));
                self.connection(*allow_private == Some(true), field.at("allowPrivate"));
                if let Some(url) = base_url {
                    let field = field.at("baseUrl");
                    self.access.push(HostAccess::Url { key: field.path.clone(), url: url.clone() });
                    // With no other variable named, the usual key would be sent to that URL.
                    let usual = services::usual_variables(name).into_iter().filter(|_| api_key_env.is_none());
                    usual.for_each(|variable| self.variable(&variable, &field));
                    self.send(true, field);
                }
                api_key_env.iter().for_each(|variable| self.variable(&variable.0, &field.at("apiKeyEnv")));
            }
        }
    }

    fn provider(&mut self, keys: &ProviderKeys, field: &Field<'a>) {
        let ProviderKeys { body, name: _, provider: _, betas: _, required: _ } = keys;
        self.send(body.is_some(), field.at("body"));
    }

    /// `env` and `returns` are errors without a `command`.
    fn handler(&mut self, keys: &HandlerKeys, field: &Field<'a>) {
        let HandlerKeys { command, url, env: _, returns: _, run_by: _ } = keys;
        self.program(command.is_some(), field);
        self.url(url.as_deref(), field);
    }

    /// None of these uses anything: `$env` has no meaning in them.
    fn call(keys: &CallKeys) {
        let CallKeys { input: _, action: _, mode: _, meta: _, version: _, timeout: _ } = keys;
    }

    fn mcp(&mut self, keys: &McpKeys, field: &Field<'a>) {
        let McpKeys { command, env, url, headers, signing_secret_env, only: _, prefix: _, timeout: _ } = keys;
        self.program(command.is_some(), field);
        for (name, value) in env.iter().flatten() {
            if let EnvValue::Secret(secret) = value {
                self.variable(&secret.variable.0, &field.at("env").at(name));
            }
        }
        self.connection(headers.is_some(), field.at("headers"));
        self.url(url.as_deref(), field);
        signing_secret_env.iter().for_each(|variable| self.variable(&variable.0, &field.at("signingSecretEnv")));
    }

    fn program(&mut self, is_set: bool, table: &Field<'a>) {
        self.access.extend(is_set.then(|| HostAccess::Program { key: table.at("command").path }));
    }

    fn prices(&mut self, is_set: bool, field: Field<'a>) {
        self.access.extend(is_set.then_some(HostAccess::Prices { key: field.path }));
    }

    fn connection(&mut self, is_set: bool, field: Field<'a>) {
        self.access.extend(is_set.then(|| HostAccess::Connection { key: field.path.clone() }));
        self.send(is_set, field);
    }

    fn url(&mut self, url: Option<&str>, table: &Field<'a>) {
        self.access.extend(url.map(|url| HostAccess::Url { key: table.at("url").path, url: url.into() }));
        self.send(url.is_some(), table.at("url"));
    }

    fn variable(&mut self, name: &str, field: &Field<'a>) {
        self.access.push(HostAccess::Variable { key: field.path.clone(), name: name.into() });
    }

    fn send(&mut self, is_set: bool, field: Field<'a>) {
        if is_set {
            self.variables_in(&field);
            self.sent.push(field);
        }
    }

    /// A `$env` counts even beside other keys, since a provider's form of a preset may take those away.
    fn variables_in(&mut self, field: &Field<'a>) {
        for (key, child) in field.children() {
            if key == Some("$env") {
                self.variable(&child.value.to_json().to_text(), field);
            }
            self.variables_in(&child);
        }
    }
}
