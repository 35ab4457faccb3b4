//! Puts credentials on a request.

use http::{HeaderName, Request, header::AUTHORIZATION};
use secrecy::{ExposeSecret, SecretString};

use super::{ProviderSpec, header::insert};
use crate::{
    error::Result,
    json::RequestBody,
    variables::{Secrets, Variables, missing},
};

/// How a provider wants its key.
pub(crate) enum Auth {
    Bearer,
    /// The same, beside headers that say whom to bill: each one's name, and the variable that may hold its value.
    Scoped(&'static [(&'static str, &'static str)]),
    /// In a header of its own, unless it came from `bearer_variable`, which holds a token.
    Header {
        name: &'static str,
        bearer_variable: &'static str,
    },
    /// As a bearer token, if there is one.
    Optional,
    /// As a bearer token. With none, requests are signed with the credentials of AWS's standard chain.
    Aws,
    /// In `key_header`, else as a bearer token. With none, application default credentials give a token.
    GoogleCloud {
        key_header: Option<&'static str>,
    },
}

impl Auth {
    /// The headers that say whom to bill, with their values.
    pub(crate) fn scope(&self, variables: &Variables) -> impl Iterator<Item = (&'static str, String)> {
        let headers = if let Self::Scoped(headers) = self { *headers } else { &[] };
        headers.iter().filter_map(|(name, variable)| Some((*name, variables.get(variable)?)))
    }
}

#[derive(Clone)]
pub(super) enum Credentials {
    None,
    Bearer(SecretString),
    Header(&'static str, SecretString),
    #[cfg(feature = "aws")]
    Aws(std::sync::Arc<super::aws::Signer>),
    #[cfg(feature = "gcp")]
    GoogleCloud(std::sync::Arc<super::gcp::Tokens>),
}

impl Credentials {
    /// The key given in code, else in the variable that the user named, else in one of the spec's, else the cloud's.
    /// A spec with no variables, such as a local server's, needs none.
    pub(super) fn find(
        spec: &ProviderSpec,
        given: Option<&SecretString>,
        variable: Option<&str>,
        variables: &Variables,
    ) -> Result<Self> {
        let (source, key) = match (given, variables.first(variable.as_ref().map_or(spec.keys, std::slice::from_ref))) {
            (Some(key), _) => (None, key.clone()),
            (None, Some((name, key))) => (Some(name), key.into()),
            (None, None) => return variable.map_or_else(|| Self::keyless(spec, variables), |name| Err(missing(name))),
        };
        Ok(match spec.auth {
            Auth::Header { name, bearer_variable } if source != Some(bearer_variable) => Self::Header(name, key),
            Auth::GoogleCloud { key_header: Some(name) } => Self::Header(name, key),
            _ => Self::Bearer(key),
        })
    }

    #[cfg_attr(not(feature = "aws"), expect(unused_variables))]
    fn keyless(spec: &ProviderSpec, variables: &Variables) -> Result<Self> {
        match spec.auth {
            Auth::Optional => Ok(Self::None),
            Auth::Bearer | Auth::Scoped(_) | Auth::Header { .. } => {
                spec.keys.first().map_or(Ok(Self::None), |name| Err(missing(name)))
            }
            #[cfg(feature = "aws")]
            Auth::Aws => Ok(Self::Aws(super::aws::Signer::new(variables)?.into())),
            #[cfg(not(feature = "aws"))]
            Auth::Aws => Err(left_out("aws", "signing with AWS credentials", "set AWS_BEARER_TOKEN_BEDROCK")),
            #[cfg(feature = "gcp")]
            Auth::GoogleCloud { .. } => Ok(Self::GoogleCloud(Default::default())),
            #[cfg(not(feature = "gcp"))]
            Auth::GoogleCloud { .. } => Err(left_out("gcp", "using application default credentials", "give a key")),
        }
    }

    pub(super) fn key(&self) -> Option<&SecretString> {
        if let Self::Bearer(key) | Self::Header(_, key) = self { Some(key) } else { None }
    }

    pub(super) fn is_api_key(&self) -> bool {
        matches!(self, Self::Header(..))
    }

    pub(super) fn secrets(&self) -> Secrets {
        let mut secrets = Secrets::default();
        self.key().into_iter().for_each(|key| secrets.add(key.expose_secret()));
        #[cfg(feature = "aws")]
        if let Self::Aws(signer) = self {
            signer.list_secrets(&mut secrets);
        }
        secrets
    }

    pub(super) async fn authorize(&self, request: &mut Request<RequestBody>) -> Result<()> {
        match self {
            Self::None => Ok(()),
            Self::Bearer(key) => insert(request, AUTHORIZATION, &format!("Bearer {}", key.expose_secret())),
            Self::Header(name, key) => insert(request, HeaderName::from_static(name), key.expose_secret()),
            #[cfg(feature = "aws")]
            Self::Aws(signer) => signer.sign(request, std::time::SystemTime::now()).await,
            #[cfg(feature = "gcp")]
            Self::GoogleCloud(tokens) => tokens.authorize(request).await,
        }
    }
}

#[cfg(not(all(feature = "aws", feature = "gcp")))]
fn left_out(feature: &str, purpose: &str, instead: &str) -> crate::error::Error {
    use crate::error::{Error, ErrorKind};

    Error::new(
        ErrorKind::Credentials,
        format!("{purpose} needs Outboard's `{feature}` feature: turn it on, or {instead}"),
    )
}
