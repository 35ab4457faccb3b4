//! Puts credentials on a request.

use bytes::Bytes;
use http::{HeaderName, HeaderValue, Request, header::AUTHORIZATION};
use secrecy::{ExposeSecret, SecretString};

use super::{Endpoint, Row, Variables, variables::missing};
use crate::{Error, ErrorKind, Result};

/// How a provider wants its key.
pub(crate) enum Auth {
    Bearer,
    /// In a header of its own, unless it came from `bearer_variable`, which holds a token.
    Header {
        name: &'static str,
        bearer_variable: &'static str,
    },
}

/// A key, and the variable that it came from.
#[derive(Clone)]
pub(super) struct Key {
    pub(super) value: SecretString,
    variable: Option<String>,
}

impl Key {
    /// The key given in code, else in the variable that the user named, else in one of the row's.
    /// A row with no variables, such as a local server's, needs none.
    pub(super) fn find(
        row: &Row,
        given: Option<&SecretString>,
        variable: Option<&str>,
        variables: &Variables,
    ) -> Result<Option<Self>> {
        if let Some(value) = given {
            return Ok(Some(Self { value: value.clone(), variable: None }));
        }
        let names = variable.as_ref().map_or(row.keys, std::slice::from_ref);
        match (variables.first(names), names.first()) {
            (Some((name, value)), _) => Ok(Some(Self { value: value.into(), variable: Some(name.into()) })),
            (None, Some(name)) => Err(missing(name)),
            (None, None) => Ok(None),
        }
    }
}

impl Endpoint {
    /// Signs one attempt. Call it last, when the URL, headers and body are final.
    pub(crate) async fn authorize(&self, request: &mut Request<Bytes>) -> Result<()> {
        let Some(key) = &self.key else { return Ok(()) };
        let value = key.value.expose_secret();
        match self.row.auth {
            Auth::Header { name, bearer_variable } if key.variable.as_deref() != Some(bearer_variable) => {
                insert(request, HeaderName::from_static(name), value)
            }
            Auth::Header { .. } | Auth::Bearer => insert(request, AUTHORIZATION, &format!("Bearer {value}")),
        }
    }
}

fn insert(request: &mut Request<Bytes>, name: HeaderName, secret: &str) -> Result<()> {
    let mut value = HeaderValue::from_str(secret)
        .map_err(|_| Error::new(ErrorKind::Credentials, "the API key holds a character that a header cannot"))?;
    value.set_sensitive(true);
    request.headers_mut().insert(name, value);
    Ok(())
}
