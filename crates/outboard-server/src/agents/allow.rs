//! What an agent or a turn's options may use of the server, when they arrive over HTTP.

use std::collections::BTreeSet;

use outboard::{Definition, HostAccess, TurnOptions};
use url::Url;

/// The secrets and hosts that the operator has opened to such agents.
#[derive(Clone, Debug, Default)]
pub(crate) struct Allowed {
    secrets: BTreeSet<String>,
    /// Each host, with its port if only one is allowed.
    hosts: Vec<(String, Option<u16>)>,
    /// They may use all that an agent file may.
    pub(crate) is_everything: bool,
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

    /// Fails, naming the key, if an agent file is not valid or goes beyond what is allowed.
    pub(crate) fn check(&self, json: &str) -> Verdict {
        let definition = Definition::parse(json).map_err(|error| format!("{error:#}"))?;
        if self.is_everything {
            definition.check_no_secrets().map_err(|error| format!("{error:#}"))?;
        }
        definition.host_access().iter().try_for_each(|access| self.access(access))
    }

    /// Checks a turn's options by the same rules as an agent.
    pub(crate) fn check_options(&self, options: &TurnOptions) -> Verdict {
        options.host_access().map_err(|error| format!("{error:#}"))?.iter().try_for_each(|access| self.access(access))
    }

    fn access(&self, access: &HostAccess) -> Verdict {
        match access {
            _ if self.is_everything => Ok(()),
            HostAccess::Program { key } | HostAccess::Connection { key } => {
                Err(format!("`{key}` is not allowed over HTTP: only the server's own agent files may have it"))
            }
            HostAccess::Prices { .. } => Ok(()),
            HostAccess::Url { key, url } => self.url(key, url),
            HostAccess::Variable { name, .. } if self.secrets.contains(name) => Ok(()),
            HostAccess::Variable { key, name } => {
                Err(format!("`{key}` may not read the variable {name:?}: start the server with --allow-secret"))
            }
        }
    }

    fn url(&self, key: &str, url: &str) -> Verdict {
        // Characters that URL parsers disagree on are refused, since the library parses the text again.
        let text = Some(url).filter(|url| url.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\'));
        let url = text.and_then(|url| Url::parse(url).ok()).filter(|url| matches!(url.scheme(), "http" | "https"));
        let Some(url) = url.filter(|url| url.username().is_empty() && url.password().is_none()) else {
            return Err(format!("`{key}` must be an http or https URL with no user name"));
        };
        let (host, port) = (url.host_str().unwrap_or_default(), url.port_or_known_default());
        if self.hosts.iter().any(|allowed| allowed.0 == host && (allowed.1.is_none() || allowed.1 == port)) {
            return Ok(());
        }
        let authority = url.authority();
        Err(format!("`{key}` is on {authority}, which the server may not call: start it with --allow-host {authority}"))
    }
}

#[cfg(test)]
mod tests;
