//! Environment variables, and the secrets that come from them.

use std::{collections::BTreeMap, fmt};

use secrecy::{ExposeSecret, SecretString};

use crate::{
    error::{Error, ErrorKind, Result},
    json::{Json, Node},
};

/// The process's environment, under the values that the program set for one model.
#[derive(Clone, Default)]
pub(crate) struct Variables(BTreeMap<String, SecretString>);

impl Variables {
    pub(crate) fn set(&mut self, name: String, value: String) {
        self.0.insert(name, value.into());
    }

    /// The value without surrounding white space. A blank one counts as unset.
    pub(crate) fn get(&self, name: &str) -> Option<String> {
        let value = self.0.get(name).map(|value| value.expose_secret().to_owned());
        let value = value.or_else(|| std::env::var(name).ok())?;
        Some(value.trim().to_owned()).filter(|value| !value.is_empty())
    }

    /// The first of `names` that is set, with its value.
    pub(crate) fn first<'a>(&self, names: &[&'a str]) -> Option<(&'a str, String)> {
        names.iter().find_map(|name| Some((*name, self.get(name)?)))
    }

    /// `json` with each `{"$env": "NAME"}` replaced by that variable's value, which joins `secrets`.
    pub(crate) fn fill(&self, json: &Json, secrets: &mut Secrets) -> Result<Json> {
        substitute(json, &mut |name| {
            let value = self.get(name).ok_or_else(|| missing(name))?;
            secrets.add(&value);
            Ok(value)
        })
    }

    /// `json` with an empty string for each variable, so that its shape can be checked with no secret.
    #[cfg(feature = "mcp")]
    pub(crate) fn blanked(json: &Json) -> Json {
        substitute(json, &mut |_| Ok(String::new())).unwrap_or_else(|_| json.clone())
    }

    /// The variables that `json` refers to.
    pub(crate) fn named_in(json: &Json) -> Vec<String> {
        let mut names = Vec::new();
        let _ = substitute(json, &mut |name| {
            names.push(name.to_owned());
            Ok(String::new())
        });
        names
    }
}

impl fmt::Debug for Variables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.keys()).finish()
    }
}

pub(crate) fn missing(variable: &str) -> Error {
    Error::new(ErrorKind::Credentials, format!("the environment variable {variable} is not set"))
}

fn substitute(json: &Json, value_of: &mut dyn FnMut(&str) -> Result<String>) -> Result<Json> {
    fn walk(node: &mut Node<'_>, value_of: &mut dyn FnMut(&str) -> Result<String>) -> Result<()> {
        if let Some(items) = node.items() {
            return items.iter_mut().try_for_each(|item| walk(item, value_of));
        }
        match node.fields().map(Vec::as_mut_slice) {
            Some([(key, name)]) if key == "$env" => *node = value_of(&name.to_json().to_text())?.into(),
            Some(fields) => fields.iter_mut().try_for_each(|(_, value)| walk(value, value_of))?,
            None => {}
        }
        Ok(())
    }

    if !json.get().contains(r#""$env""#) {
        return Ok(json.clone());
    }
    let mut node = Node::from(json);
    walk(&mut node, value_of)?;
    Ok(node.to_json())
}

/// The secrets of a request. Providers quote requests in their errors, so each message is cleared of them.
#[derive(Clone, Default)]
pub(crate) struct Secrets(Vec<SecretString>);

impl Secrets {
    /// A value shorter than this is a placeholder such as `none`, and hiding it would garble messages.
    const SHORTEST: usize = 6;

    pub(crate) fn add(&mut self, secret: &str) {
        let token = secret.strip_prefix("Bearer ").unwrap_or(secret);
        if token.len() >= Self::SHORTEST {
            self.0.push(token.into());
            // A message that quotes JSON has the secret with its escapes.
            let quoted = Json::string(token);
            let escaped = &quoted.get()[1..quoted.get().len() - 1];
            self.0.extend((escaped != token).then(|| escaped.into()));
        }
    }

    pub(crate) fn and(mut self, others: &Self) -> Self {
        self.0.extend(others.0.iter().cloned());
        self
    }

    /// `json` with the secrets hidden in each of its strings.
    #[cfg(feature = "mcp")]
    pub(crate) fn hide_in(&self, json: &Json) -> Json {
        if self.0.is_empty() { json.clone() } else { json.map_text(|text| self.hide(text)) }
    }

    /// The longest goes first, since hiding a secret that is part of it would leave the rest to be read.
    pub(crate) fn hide(&self, message: &str) -> String {
        let mut secrets: Vec<_> = self.0.iter().map(ExposeSecret::expose_secret).collect();
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        secrets.into_iter().fold(message.to_owned(), |message, secret| message.replace(secret, "[redacted]"))
    }
}
