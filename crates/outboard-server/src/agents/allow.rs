//! What an agent that arrives over HTTP may say. Whatever is not listed here could give it power over the host.

use std::collections::BTreeSet;

use serde_json::Value;
use url::Url;

const AGENT: &[&str] = &["slug", "system", "output", "model", "fallback", "tools", "policies", "limits", "$schema"];
const MODEL: &[&str] = &[
    "provider",
    "model",
    "api",
    "stream",
    "maxRetries",
    "idleTimeout",
    "timeout",
    "maxTokens",
    "contextWindow",
    "cache",
    "body",
    "betas",
    "prices",
];
const TOOL: &[&str] = &[
    "definition",
    "preset",
    "options",
    "provider",
    "betas",
    "required",
    "body",
    "name",
    "description",
    "input",
    "action",
    "mode",
    "meta",
    "version",
    "timeout",
    "returns",
    "url",
    "mcp",
];
const MCP: &[&str] = &["url", "signingSecretEnv", "only", "prefix", "timeout"];

/// The secrets and hosts that the operator has opened to such agents.
#[derive(Clone, Debug, Default)]
pub(crate) struct Allowed {
    secrets: BTreeSet<String>,
    /// Each host, with its port if only one is allowed.
    hosts: Vec<(String, Option<u16>)>,
}

type Verdict = Result<(), String>;

impl Allowed {
    pub(crate) fn add_secret(&mut self, variable: String) {
        self.secrets.insert(variable);
    }

    /// Takes `HOST` or `HOST:PORT`.
    pub(crate) fn add_host(&mut self, given: &str) -> Verdict {
        let has_port = given.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
        let url = Url::parse(&format!("http://{given}")).ok().filter(|_| !given.contains(['/', '@', '?', '#', '*']));
        let host = url.as_ref().and_then(|url| Some((url.host_str()?, url.port_or_known_default())));
        let (host, port) = host.ok_or_else(|| format!("an allowed host must be HOST or HOST:PORT, not {given:?}"))?;
        self.hosts.push((host.to_owned(), port.filter(|_| has_port)));
        Ok(())
    }

    /// Says where an agent file, as JSON, goes beyond what is allowed.
    ///
    /// Its shape is for the library to judge. That refuses a repeated key, whose first value this check would not see.
    pub(crate) fn check(&self, json: &str) -> Verdict {
        let agent: Value = serde_json::from_str(json).map_err(|error| error.to_string())?;
        if !agent.is_object() {
            return Err("an agent must be a JSON object".into());
        }
        keys(&agent, AGENT, "")?;
        keys(&agent["model"], MODEL, "model.")?;
        for (place, model) in entries(&agent, "fallback") {
            keys(model, MODEL, &place)?;
        }
        for (place, tool) in entries(&agent, "tools") {
            keys(tool, TOOL, &place)?;
            self.url(tool.get("url"), &place)?;
            if let Some(mcp) = tool.get("mcp") {
                let place = format!("{place}mcp.");
                keys(mcp, MCP, &place)?;
                self.url(Some(&mcp["url"]), &place)?;
                self.secret(mcp.get("signingSecretEnv"))?;
            }
        }
        self.secrets_in(&agent)
    }

    fn url(&self, url: Option<&Value>, place: &str) -> Verdict {
        let Some(url) = url else { return Ok(()) };
        // Characters that URL parsers disagree on are refused, since the library parses the text again.
        let text = url.as_str().filter(|url| url.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\'));
        let url = text.and_then(|url| Url::parse(url).ok()).filter(|url| matches!(url.scheme(), "http" | "https"));
        let Some(url) = url.filter(|url| url.username().is_empty() && url.password().is_none()) else {
            return Err(format!("`{place}url` must be an http or https URL with no user name"));
        };
        let (host, port) = (url.host_str().unwrap_or_default(), url.port_or_known_default());
        if self.hosts.iter().any(|allowed| allowed.0 == host && (allowed.1.is_none() || allowed.1 == port)) {
            return Ok(());
        }
        let authority = url.authority();
        Err(format!(
            "`{place}url` is on {authority}, which the server may not call: start it with --allow-host {authority}"
        ))
    }

    fn secret(&self, variable: Option<&Value>) -> Verdict {
        match variable {
            None => Ok(()),
            Some(Value::String(name)) if self.secrets.contains(name) => Ok(()),
            Some(name) => {
                Err(format!("the agent may not read the variable {name}: start the server with --allow-secret"))
            }
        }
    }

    fn secrets_in(&self, value: &Value) -> Verdict {
        match value {
            Value::Array(items) => items.iter().try_for_each(|item| self.secrets_in(item)),
            Value::Object(fields) => {
                self.secret(fields.get("$env"))?;
                fields.values().try_for_each(|field| self.secrets_in(field))
            }
            _ => Ok(()),
        }
    }
}

/// The items of a list, or a single value in its stead, each with the prefix of its fields' places.
fn entries<'a>(agent: &'a Value, key: &str) -> Vec<(String, &'a Value)> {
    match &agent[key] {
        Value::Array(items) => items.iter().enumerate().map(|(at, item)| (format!("{key}[{at}]."), item)).collect(),
        single => vec![(format!("{key}."), single)],
    }
}

fn keys(value: &Value, allowed: &[&str], place: &str) -> Verdict {
    if value.is_array() {
        return Err(format!("`{}` cannot be a list", place.trim_end_matches('.')));
    }
    match value.as_object().and_then(|fields| fields.keys().find(|key| !allowed.contains(&key.as_str()))) {
        Some(key) => Err(format!(
            "`{place}{key}` is not allowed in an agent that is registered over HTTP. The keys allowed there are {}",
            allowed.join(", ")
        )),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests;
