//! A model with its credentials looked up: what requests are built and sent with.

use http::{HeaderMap, HeaderValue, Method, Request, Response, header::CONTENT_TYPE};
use secrecy::SecretString;

use super::{Failure, Model};
use crate::{
    error::{Error, Result},
    json::{Json, Node, RequestBody, object},
    message::Origin,
    provider::{
        Endpoint, ProviderSpec,
        transport::{self, Body, header_map, header_value},
    },
    variables::{Secrets, Variables},
    wire::{
        ApiError, BodyCaps, Encoded, Prompt, Wire,
        background::{self, BackgroundApi},
    },
};

/// How much of an error's body is read.
const MAX_ERROR_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub(crate) struct Link {
    pub(super) model: Model,
    endpoint: Endpoint,
    pub(crate) origin: Origin,
    secrets: Secrets,
    pub(crate) body: Option<Json>,
    pub(crate) body_caps: BodyCaps,
    /// The values of the variables that bodies and tools name, which middleware must not see.
    pub(super) body_secrets: Vec<SecretString>,
    pub(super) headers: HeaderMap,
    /// Only if its requests run in the background.
    pub(crate) background: Option<&'static BackgroundApi>,
}

impl Link {
    /// Reads variables only. Fails, naming the variable, if a secret is not set.
    pub(crate) fn new(model: &Model, spec: &'static ProviderSpec) -> Result<Self> {
        let (base, key, variable) = (model.base_url.as_deref(), model.api_key.as_ref(), model.api_key_env.as_deref());
        let endpoint = Endpoint::new(spec, base, key, variable, &model.variables)?;
        let mut secrets = Secrets::default();
        let mut fill = |json: &Option<Json>| json.as_ref().map(|j| model.variables.fill(j, &mut secrets)).transpose();
        let (body, headers) = (fill(&model.body)?, fill(&model.headers)?);
        let mut headers = headers.as_ref().map(header_map).transpose()?.unwrap_or_default();
        for (name, value) in spec.auth.scope(&model.variables) {
            headers.entry(name).or_insert(header_value(name, &value)?);
        }
        let origin = Origin {
            provider: model.provider.clone(),
            wire: spec.wire.traits().name.into(),
            model: model.name.clone(),
            account: endpoint.account(&model.name),
            endpoint: Some(endpoint.keyless_digest(&model.name)),
        };
        let body_caps = body.as_ref().map(BodyCaps::read).unwrap_or_default();
        let body_secrets = model.body.iter().flat_map(|body| secrets_in(body, model)).collect();
        let background = model.background_api(spec)?;
        Ok(Self { model: model.clone(), endpoint, origin, secrets, body, body_caps, body_secrets, headers, background })
    }

    /// `json` with the secrets that it names filled in. They are kept out of messages from then on.
    pub(crate) fn fill(&mut self, json: &Json) -> Result<Json> {
        self.body_secrets.extend(secrets_in(json, &self.model));
        self.model.variables.fill(json, &mut self.secrets)
    }

    /// Providers quote requests in their errors.
    pub(crate) fn redacted(&self, failure: Failure) -> Failure {
        let body = failure.body.as_deref().map(|body| self.hide(body).into());
        Failure { message: self.hide(&failure.message), body, ..failure }
    }

    pub(super) fn has_secret(&self, text: &str) -> bool {
        self.hide(text) != text
    }

    pub(super) fn hide(&self, message: &str) -> String {
        self.endpoint.secrets().and(&self.secrets).hide(message)
    }

    pub(crate) fn wire(&self) -> &'static dyn Wire {
        self.endpoint.spec.wire
    }

    /// The request for `prompt`, with the fields that the provider tools and the user add.
    ///
    /// If we have lowered the output cap, `is_lowered` makes those fields give way. None may raise the cap on calls.
    /// The `extra` fields are a gateway client's, and give way to all others.
    pub(crate) fn encode(
        &self,
        prompt: &Prompt<'_>,
        is_lowered: bool,
        extra: Option<&Json>,
    ) -> Result<Request<RequestBody>> {
        let mut encoded = self.wire().encode(prompt);
        if prompt.in_background {
            encoded.body.merge(Node::Raw(background::FIELDS.into()));
        }
        for (key, value) in extra.and_then(Json::fields).into_iter().flatten() {
            if encoded.body.get(&key).is_none() && !self.wire().traits().reserved.contains(&&*key) {
                *encoded.body.entry(key.into_owned()) = value.into();
            }
        }
        for json in prompt.bodies() {
            let mut fields = Node::from(json);
            if let Some(cap) = prompt.max_tokens.filter(|_| is_lowered) {
                BodyCaps::read(json).lower(&mut fields, cap);
            }
            if let Some((cap, theirs)) = prompt.max_tool_calls.zip(fields.get("max_tool_calls")) {
                *theirs = theirs.to_json().decode().map_or(cap, |theirs: u64| theirs.min(cap)).into();
            }
            encoded.body.merge(fields);
        }
        self.post(encoded)
    }

    /// The request that has a client's own `body` and `headers`. The `prompt` only says where it goes.
    pub(crate) fn forward(
        &self,
        prompt: &Prompt<'_>,
        path_suffix: &str,
        headers: &HeaderMap,
        body: &Json,
    ) -> Result<Request<RequestBody>> {
        let Encoded { path, headers: ours, body: mut addressed } = self.wire().encode(prompt);
        let mut body = Node::from(body);
        // Vertex takes the model in the path, and the API's version in the body.
        body.set("model", addressed.take("model"));
        body.merge(object! {"anthropic_version": addressed.take("anthropic_version")});
        self.body.iter().for_each(|fields| body.merge(fields.into()));
        let mut request = self.post(Encoded { path: path + path_suffix, headers: ours, body })?;
        add_client_headers(request.headers_mut(), headers)?;
        Ok(request)
    }

    fn post(&self, encoded: Encoded<'_>) -> Result<Request<RequestBody>> {
        let mut request = self.request(Method::POST, &encoded.path, encoded.body.to_request_body())?;
        request.headers_mut().entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
        for (name, ours) in encoded.headers {
            let theirs = self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
            let theirs =
                theirs.split(',').map(str::trim).filter(|t| !t.is_empty() && !ours.split(',').any(|o| o == *t));
            let united = std::iter::once(&*ours).chain(theirs).collect::<Vec<_>>().join(",");
            request.headers_mut().insert(name, header_value(name, &united)?);
        }
        Ok(request)
    }

    pub(super) fn request(&self, method: Method, path: &str, body: RequestBody) -> Result<Request<RequestBody>> {
        let request = Request::builder().method(method).uri(format!("{}{path}", self.endpoint.base));
        let request = self.wire().traits().headers.iter().fold(request, |request, &(k, v)| request.header(k, v));
        let mut request =
            request.body(body).map_err(|e| Error::usage("the request's URL is not valid").caused_by(e))?;
        request.headers_mut().extend(self.headers.clone());
        Ok(request)
    }

    /// Sends `request` once. Any status but 2xx is a failure.
    pub(super) async fn send(&self, mut request: Request<RequestBody>) -> Result<Response<Body>, Failure> {
        self.endpoint.authorize(&mut request).await?;
        let response = self.model.transport.send(request).await?;
        if response.status().is_success() {
            return Ok(response);
        }
        let (head, body) = response.into_parts();
        let body = transport::collect(body, MAX_ERROR_BYTES).await.ok().flatten().unwrap_or_default();
        let body = self.hide(&String::from_utf8_lossy(&body));
        Err(Failure::said(ApiError::read(Some(head.status.as_u16()), &body), &head.headers, self.wire()))
    }
}

/// A client's beta flags join the model's own. Its other headers replace ours.
pub(super) fn add_client_headers(headers: &mut HeaderMap, clients: &HeaderMap) -> Result<()> {
    for name in clients.keys() {
        let ours = headers.get(name).filter(|_| name.as_str().ends_with("-beta"));
        let values: Vec<_> = clients.get_all(name).iter().chain(ours).filter_map(|value| value.to_str().ok()).collect();
        headers.insert(name, header_value(name.as_str(), &values.join(","))?);
    }
    Ok(())
}

fn secrets_in(json: &Json, model: &Model) -> Vec<SecretString> {
    Variables::named_in(json).iter().filter_map(|name| model.variables.get(name)).map(Into::into).collect()
}
