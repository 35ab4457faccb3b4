//! Where a row is reached, and as whom.

use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};

use super::{Row, Secrets, Variables, auth::Key};
use crate::{Error, Result};

/// Where a row's base URL comes from when the user gives none.
pub(crate) enum Base {
    /// The vendor's variable, else its default.
    Url { default: &'static str, variable: &'static str },
    /// Only the user knows it.
    Given,
}

impl Base {
    /// The base URL, with no slash at its end. A wire's paths are appended to it.
    pub(crate) fn resolve(&self, given: Option<&str>, variables: &Variables) -> Result<String> {
        let url = match (given, self) {
            (Some(url), _) => url.to_owned(),
            (None, Self::Url { default, variable }) => variables.get(variable).unwrap_or_else(|| (*default).into()),
            (None, Self::Given) => return Err(Error::usage("a provider that is not built in needs a `baseUrl`")),
        };
        let is_http = |uri: http::Uri| matches!(uri.scheme_str(), Some("http" | "https")) && uri.query().is_none();
        if !url.parse().is_ok_and(is_http) || url.contains('@') {
            return Err(Error::usage("the base URL must be an http or https URL with no query and no password"));
        }
        Ok(url.trim_end_matches('/').to_owned())
    }
}

/// A row with its URL and credentials looked up.
#[derive(Clone)]
pub(crate) struct Endpoint {
    pub(crate) row: &'static Row,
    pub(crate) base: String,
    pub(super) key: Option<Key>,
}

impl Endpoint {
    /// Reads variables only; nothing is sent. Fails, naming the variable, if a key is needed and not set.
    pub(crate) fn new(
        row: &'static Row,
        base: Option<&str>,
        key: Option<&SecretString>,
        key_variable: Option<&str>,
        variables: &Variables,
    ) -> Result<Self> {
        let key = Key::find(row, key, key_variable, variables)?;
        Ok(Self { row, base: row.base.resolve(base, variables)?, key })
    }

    /// Names who can read the opaque state that `model` writes here. The key cannot be recovered from it.
    pub(crate) fn realm(&self, model: &str) -> String {
        let traits = self.row.wire.traits();
        let scope = if traits.shares_blocks_across_models { self.row.serves } else { model };
        let account = self.key.as_ref().map_or("", |key| key.value.expose_secret());
        let digest = Sha256::digest([traits.name, &self.base, scope, account].join("\n"));
        digest[..8].iter().map(|byte| format!("{byte:02x}")).collect()
    }

    pub(crate) fn secrets(&self) -> Secrets {
        let mut secrets = Secrets::default();
        self.key.iter().for_each(|key| secrets.add(key.value.expose_secret()));
        secrets
    }
}
