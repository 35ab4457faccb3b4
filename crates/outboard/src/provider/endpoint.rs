//! Where a spec is reached, and as whom.

use http::Request;
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};

use super::{
    ProviderSpec,
    auth::Credentials,
    region::{aws_region, place},
};
use crate::{
    error::{Error, Result},
    json::RequestBody,
    variables::{Secrets, Variables, missing},
    wire::segment,
};

/// Where a spec's base URL comes from when the user gives none.
pub(crate) enum Base {
    /// The vendor's variable, else its default.
    Url { default: &'static str, variable: &'static str },
    /// The vendor's SDK adds `path` to the URL that it is given. Many users add it themselves, so both work.
    Origin { default: Option<&'static str>, variable: &'static str, path: &'static str },
    /// Only the user knows it.
    Given,
    /// The Gemini API. Google's SDK leaves the version out of its base URL and others put it in, so both work.
    Gemini,
    /// One project and location of Vertex. With no project it is express mode, which needs an API key.
    Vertex(&'static Vertex),
    /// The Bedrock runtime of the region that AWS's variables or profile name.
    Bedrock,
    /// `OLLAMA_HOST`, which may lack its scheme or port.
    Ollama,
}

/// The variables that one publisher's SDK reads for Vertex. The first one set wins.
pub(crate) struct Vertex {
    pub(crate) version: &'static str,
    pub(crate) url: &'static str,
    pub(crate) project: &'static [&'static str],
    pub(crate) location: &'static [&'static str],
}

impl Base {
    /// The base URL, with no slash at its end. A wire's paths are appended to it.
    pub(crate) fn resolve(&self, given: Option<&str>, variables: &Variables) -> Result<String> {
        let named = |names: &[&str]| given.map(str::to_owned).or_else(|| Some(variables.first(names)?.1));
        let url = match self {
            Self::Url { default, variable } => named(&[variable]).unwrap_or_else(|| (*default).into()),
            Self::Origin { default, variable, path } => {
                let url = named(&[variable]).or(default.map(str::to_owned)).ok_or_else(|| missing(variable))?;
                let origin = url.trim_end_matches('/');
                if origin.ends_with("/v1") { url } else { origin.trim_end_matches("/openai").to_owned() + path }
            }
            Self::Given => {
                named(&[]).ok_or_else(|| Error::usage("a provider that is not built in needs a `baseUrl`"))?
            }
            Self::Gemini => {
                let url = named(&["GOOGLE_GEMINI_BASE_URL"]);
                let version = variables.get("GOOGLE_GENAI_API_VERSION");
                versioned(
                    url.as_deref().unwrap_or("https://generativelanguage.googleapis.com"),
                    version.as_deref().unwrap_or("v1beta"),
                )
            }
            Self::Vertex(vertex) => vertex.url(named(&[vertex.url]), variables)?,
            Self::Bedrock => match named(&["AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "AWS_ENDPOINT_URL"]) {
                Some(url) => url,
                None => format!("https://bedrock-runtime.{}.amazonaws.com", aws_region(variables)?),
            },
            Self::Ollama => ollama(&named(&["OLLAMA_HOST"]).unwrap_or_default()),
        };
        let is_http = |uri: http::Uri| matches!(uri.scheme_str(), Some("http" | "https")) && uri.query().is_none();
        if !url.parse().is_ok_and(is_http) || url.contains('@') {
            return Err(Error::usage("the base URL must be an http or https URL with no query and no password"));
        }
        Ok(url.trim_end_matches('/').to_owned())
    }
}

impl Vertex {
    fn url(&self, named: Option<String>, variables: &Variables) -> Result<String> {
        if let Some(url) = named.as_ref().filter(|url| url.contains("/projects/")) {
            return Ok(url.clone());
        }
        let location = place(variables.first(self.location))?.unwrap_or_else(|| "global".into());
        let host = named.unwrap_or_else(|| match &*location {
            "global" => "https://aiplatform.googleapis.com".into(),
            "us" | "eu" => format!("https://aiplatform.{location}.rep.googleapis.com"),
            _ => format!("https://{location}-aiplatform.googleapis.com"),
        });
        let url = versioned(&host, self.version);
        Ok(match variables.first(self.project) {
            Some((_, project)) => format!("{url}/projects/{}/locations/{location}", segment(&project)),
            None => url,
        })
    }
}

/// `url` with `version` at its end, unless it ends in a version already.
fn versioned(url: &str, version: &str) -> String {
    let url = url.trim_end_matches('/');
    let is_version =
        |last: &str| last.strip_prefix('v').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    let has_version = url.rsplit_once('/').is_some_and(|(before, last)| !before.ends_with('/') && is_version(last));
    if has_version { url.into() } else { format!("{url}/{version}") }
}

fn ollama(host: &str) -> String {
    if host.contains("://") {
        return host.into();
    }
    let (authority, path) = host.split_at(host.find('/').unwrap_or(host.len()));
    let name = if authority.is_empty() || authority.starts_with(':') { "127.0.0.1" } else { "" };
    let has_port = authority.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    format!("http://{name}{authority}{}{path}", if has_port { "" } else { ":11434" })
}

/// A spec with its URL and credentials looked up. Clones share the tokens that a cloud hands out.
#[derive(Clone)]
pub(crate) struct Endpoint {
    pub(crate) spec: &'static ProviderSpec,
    pub(crate) base: String,
    pub(super) credentials: Credentials,
}

impl Endpoint {
    /// Reads only variables and AWS's files; nothing is sent. Fails, naming the variable, if a key is needed and not set.
    pub(crate) fn new(
        spec: &'static ProviderSpec,
        base: Option<&str>,
        key: Option<&SecretString>,
        key_variable: Option<&str>,
        variables: &Variables,
    ) -> Result<Self> {
        let base = spec.base.resolve(base, variables)?;
        let credentials = Credentials::find(spec, key, key_variable, variables)?;
        if let Base::Vertex(vertex) = spec.base
            && !base.contains("/projects/")
            && !credentials.is_api_key()
        {
            return Err(missing(vertex.project[0]));
        }
        Ok(Self { spec, base, credentials })
    }

    /// Signs one attempt. Call it last, when the URL, headers and body are final.
    pub(crate) async fn authorize(&self, request: &mut Request<RequestBody>) -> Result<()> {
        self.credentials.authorize(request).await
    }

    /// Names who can read the opaque state that `model` writes here. The key cannot be recovered from it.
    pub(crate) fn account(&self, model: &str) -> String {
        // A Vertex URL names the account, and its tokens change every hour.
        let key = self
            .credentials
            .key()
            .filter(|_| !self.base.contains("/projects/") || !matches!(self.spec.base, Base::Vertex(_)));
        self.digest(model, key.map_or("", ExposeSecret::expose_secret))
    }

    /// The same for every key.
    pub(crate) fn keyless_digest(&self, model: &str) -> String {
        self.digest(model, "")
    }

    fn digest(&self, model: &str, key: &str) -> String {
        let traits = self.spec.wire.traits();
        let scope = if traits.shares_blocks_across_models { self.spec.serves } else { model };
        let digest = Sha256::digest([traits.name, &self.base, scope, key].join("\n"));
        digest[..8].iter().map(|byte| format!("{byte:02x}")).collect()
    }

    /// A cloud's tokens are among them once [`authorize`](Self::authorize) has fetched them.
    pub(crate) fn secrets(&self) -> Secrets {
        self.credentials.secrets()
    }
}

#[cfg(test)]
mod tests;
