//! What a gateway must know of a model's provider, and the requests to it that are no part of a turn.

use bytes::Bytes;
use http::{HeaderMap, Method};

use crate::{
    agent::{Agent, Cooldown},
    error::Result,
    json::Json,
    model::Model,
};

/// About an agent's first model.
pub struct ModelFacts<'a> {
    /// The model.
    pub model: &'a Model,
    /// Such as `messages`.
    pub api: &'static str,
    /// The user named that API, so the provider may have no other.
    pub is_api_chosen: bool,
    /// Its responses are streamed.
    pub is_streamed: bool,
    /// The output cap that the user set.
    pub max_tokens: Option<u64>,
}

impl Agent {
    #[doc(hidden)]
    pub fn model_facts(&self) -> ModelFacts<'_> {
        let (model, spec) = (&self.0.candidates[0].model, self.0.candidates[0].spec);
        let (api, is_api_chosen) = (spec.wire.traits().name, model.api.is_some());
        ModelFacts { model, api, is_api_chosen, is_streamed: model.streaming, max_tokens: model.max_tokens }
    }

    /// Whether the first model has its key.
    #[doc(hidden)]
    pub fn has_key(&self) -> bool {
        self.0.candidates[0].connect().is_ok()
    }

    /// Whether the first model failed a moment ago.
    #[doc(hidden)]
    pub fn is_cooling(&self, cooldown: &Cooldown) -> bool {
        self.0.candidates[0].connect().is_ok_and(|it| cooldown.covers(&it.link.origin.account_model()))
    }

    /// Sends the first model's provider one request that costs nothing. `path` follows its base URL.
    #[doc(hidden)]
    pub async fn ask_provider(
        &self,
        method: Method,
        path: &str,
        headers: &HeaderMap,
        body: Option<&Json>,
    ) -> Result<Bytes> {
        let connection = self.0.candidates[0].connect()?;
        let link = &connection.link;
        link.ask(method, path, headers, body).await.map_err(|failure| {
            let failure = link.redacted(failure);
            let refusal = crate::agent::Refusal::new(&failure, false);
            crate::error::Error::from(failure).with_detail(refusal)
        })
    }
}
