//! The tools of an MCP server that we call ourselves.

mod connection;
mod environment;
mod http;
mod instructions;
mod message;
mod program;
mod result;

use std::{fmt, sync::Arc, time::Duration};

use ::http::Uri;
use rmcp::model::Tool as Listed;
use secrecy::{ExposeSecret, SecretString};

use self::connection::{Line, explain};
use super::{AnyTool, Command, Handler, Kind, Output, Tool, portable, webhook};
use crate::{
    error::{Error, ErrorKind, Result},
    json::Json,
    provider::transport,
    variables::Variables,
};

/// How long a server may take to start and list its tools, over two tries. A package runner may have to download it.
const START_TIMEOUT: Duration = Duration::from_secs(90);

const MAX_PAGES: usize = 100;
const MAX_TOOLS: usize = 1_000;

/// An MCP server whose tools this program calls, under the agent's policy.
///
/// An agent connects at its first turn, declares the server's tools as functions, and adds its instructions to the
/// system prompt. That turn fails if the server cannot be reached or a tool's name is taken. After that a failure is a
/// tool error that the model sees, and the next call connects afresh.
///
/// A server that the provider is to call is a [`ProviderTool`](crate::ProviderTool) instead.
///
/// ```
/// use outboard::{Command, McpServer};
///
/// let files = McpServer::stdio(Command::new(["mcp-server-git", "--repository", "."])).only(["git_log"]);
/// let orders = McpServer::http("https://shop.example/mcp").signing_secret_env("SHOP_SECRET").prefix("shop_");
/// ```
#[derive(Clone)]
#[must_use]
pub struct McpServer {
    place: Place,
    env: Option<Json>,
    headers: Option<Json>,
    secret: Option<Secret>,
    prefix: String,
    only: Option<Vec<String>>,
    timeout: Option<Duration>,
}

#[derive(Clone)]
enum Place {
    Stdio(Command),
    Http(String),
}

#[derive(Clone)]
enum Secret {
    Given(SecretString),
    Variable(String),
}

/// What a server gives an agent.
pub(crate) struct Listing {
    /// The connection lasts as long as one of these does.
    pub(crate) tools: Vec<Tool>,
    /// A paragraph for the system prompt.
    pub(crate) instructions: Option<String>,
}

impl McpServer {
    /// A program that speaks MCP on its standard input and output.
    ///
    /// Of this process's environment it gets only `PATH`, `HOME` and the settings for the locale, the temporary folder,
    /// proxies and certificates. Give it more with [`env`](Self::env).
    ///
    /// Once the agent and its sessions and reports are dropped, its input is closed. If it has not exited two seconds
    /// later it gets SIGTERM, and after two more SIGKILL, on Unix with all that it started. Call
    /// [`stop_all`](Self::stop_all) before your program ends.
    pub fn stdio(command: Command) -> Self {
        Self::at(Place::Stdio(command))
    }

    /// A server that speaks streamable HTTP. Redirects are not followed.
    pub fn http(url: impl Into<String>) -> Self {
        Self::at(Place::Http(url.into()))
    }

    fn at(place: Place) -> Self {
        Self { place, env: None, headers: None, secret: None, prefix: String::new(), only: None, timeout: None }
    }

    /// Sets variables for its program, as an object of strings. `{"$env": "NAME"}` stands for a variable of this process.
    ///
    /// Such a value is a secret: wherever the server repeats it, it is replaced by `[redacted]`.
    ///
    /// ```
    /// use outboard::{Command, McpServer};
    /// use serde_json::json;
    ///
    /// let env = json!({"SHOP_MODE": "test", "SHOP_TOKEN": {"$env": "STAGING_TOKEN"}});
    /// let shop = McpServer::stdio(Command::new(["shop-mcp"])).env(env);
    /// ```
    pub fn env(mut self, variables: impl Into<Json>) -> Self {
        self.env = Some(variables.into());
        self
    }

    /// Sets headers for every HTTP request, as an object of strings. `{"$env": "NAME"}` stands for a variable.
    pub fn headers(mut self, headers: impl Into<Json>) -> Self {
        self.headers = Some(headers.into());
        self
    }

    /// Signs every HTTP request by the [Standard Webhooks](https://www.standardwebhooks.com) scheme.
    ///
    /// `secret` is base64, with an optional `whsec_` in front.
    pub fn signing_secret(mut self, secret: impl Into<String>) -> Self {
        self.secret = Some(Secret::Given(secret.into().into()));
        self
    }

    /// Like [`signing_secret`](Self::signing_secret), with the secret in this environment variable.
    pub fn signing_secret_env(mut self, variable: impl Into<String>) -> Self {
        self.secret = Some(Secret::Variable(variable.into()));
        self
    }

    /// Puts `prefix` in front of each tool's name, to keep it apart from others.
    pub fn prefix(mut self, prefix: impl Into<String>) -> Self {
        self.prefix = prefix.into();
        self
    }

    /// Declares only the tools with these names, as the server lists them. The turn fails if one is missing.
    pub fn only(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.only = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// Sets how long a call may take. The default is ten minutes. The server is told when a call is given up.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    /// Ends the programs of all servers in this process as [`stdio`](Self::stdio) describes, and waits until they are gone.
    ///
    /// A runtime that shuts down cannot wait, and kills them at once. An agent that is used again restarts its own.
    pub async fn stop_all() {
        program::stop_all().await;
    }

    /// Checks what can be checked with no variable and no network.
    pub(crate) fn check(&self) -> Result<()> {
        match &self.place {
            Place::Stdio(_) if self.headers.is_some() || self.secret.is_some() => {
                return Err(Error::usage(format!("{self} takes no headers or signing secret: they need a `url`")));
            }
            Place::Http(_) if self.env.is_some() => {
                return Err(Error::usage(format!("{self} takes no `env`: that needs a `command`")));
            }
            Place::Http(url) if host(url).is_none() => {
                return Err(Error::usage("an MCP server's `url` must be an http or https URL"));
            }
            _ => {}
        }
        if let Some(Secret::Given(secret)) = &self.secret {
            webhook::signer(secret.expose_secret())?;
        }
        self.env.iter().try_for_each(environment::check)?;
        self.headers.iter().try_for_each(transport::check_headers)
    }

    /// The variables that it names as secrets.
    pub(crate) fn secret_variables(&self) -> impl Iterator<Item = String> {
        let secret = if let Some(Secret::Variable(name)) = &self.secret { Some(name.clone()) } else { None };
        // Passing `PATH` on under another name must not take it from every program.
        let passed = self.env.iter().flat_map(Variables::named_in).filter(|name| !environment::is_base(name));
        self.headers.iter().flat_map(Variables::named_in).chain(passed).chain(secret)
    }

    /// Connects, and gives each tool as a function.
    pub(crate) async fn list(&self, hidden: &[String]) -> Result<Listing> {
        let line = Arc::new(Line::new(self.clone(), hidden)?);
        let listed = tokio::time::timeout(START_TIMEOUT, list(&line)).await;
        let listed = listed.unwrap_or_else(|_| Err(format!("it did not list its tools within {START_TIMEOUT:?}")));
        let (mut listed, advice) = listed.map_err(|why| Error::new(ErrorKind::Unavailable, line.failed(&why)))?;

        if let Some(only) = &self.only {
            if let Some(name) = only.iter().find(|name| listed.iter().all(|tool| tool.name != **name)) {
                return Err(Error::usage(format!("{self} has no tool named `{name}`")));
            }
            listed.retain(|tool| only.iter().any(|name| tool.name == *name));
        }
        if listed.len() > MAX_TOOLS {
            return Err(Error::usage(format!("{self} has more than {MAX_TOOLS} tools: choose some with `only`")));
        }
        let tools: Vec<_> = listed.into_iter().map(|tool| self.function(tool, line.clone())).collect();
        Ok(Listing { instructions: advice.and_then(|advice| instructions::paragraph(&advice, &tools)), tools })
    }

    fn function(&self, listed: Listed, line: Arc<Line>) -> Tool {
        let (name, written) = (portable(&format!("{}{}", self.prefix, listed.name)), message::tool(&listed));
        let handler = Handler::untyped(move |input, _| {
            let (line, name) = (line.clone(), listed.name.clone());
            async move { call(&line, &name, &input).await.map_err(|why| line.failed(&why)) }
        });
        let description = written.text_at("/description").unwrap_or_default();
        let input = written.field("inputSchema").filter(Json::is_object).unwrap_or_else(Json::empty_object);
        let mut tool = Tool::with_handler(name, description, handler).input(input);
        tool.settings.timeout = self.timeout;
        tool.settings.action = written.text_at("/title").map(Into::into);
        tool
    }
}

/// The server's tools and its instructions.
async fn list(line: &Line) -> Result<(Vec<Listed>, Option<String>), String> {
    let connection = line.open().await?;
    let tools = connection.service.list_all_tools_with_max_pages(MAX_PAGES).await.map_err(explain)?.items;
    Ok((tools, connection.service.peer_info().and_then(|server| server.instructions.clone())))
}

async fn call(line: &Line, name: &str, input: &Json) -> Result<Output, String> {
    let connection = line.open().await?;
    let answer = connection.service.call_tool(message::call(name, input)).await.map_err(explain)?;
    Ok(result::output(&message::result(&answer), &line.secrets))
}

fn host(url: &str) -> Option<String> {
    let url = url.parse::<Uri>().ok().filter(|url| matches!(url.scheme_str(), Some("http" | "https")))?;
    url.host().map(str::to_owned)
}

impl From<McpServer> for AnyTool {
    fn from(server: McpServer) -> Self {
        Self(Kind::Mcp(server))
    }
}

/// Names the program or the host only, since arguments and URLs may hold secrets.
impl fmt::Display for McpServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Place::Stdio(command) => write!(f, "the MCP server run by {command:?}"),
            Place::Http(url) => write!(f, "the MCP server at {}", host(url).unwrap_or_default()),
        }
    }
}

impl fmt::Debug for McpServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
