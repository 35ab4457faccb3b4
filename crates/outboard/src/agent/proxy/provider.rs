//! What a gateway must know of a model's provider, and the requests to it that are no part of a turn.

use bytes::Bytes;
use http::{HeaderMap, Method};

use crate::{
    agent::{Agent, Cooldown},
    config::{Host, TurnOptions},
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

/// A model that a turn may ask.
pub struct ModelUse {
    /// As `provider/name`.
    pub id: String,
    /// A budget can pay for it.
    pub is_priced: bool,
    /// It serves a preset, and is not in the fallback list.
    pub is_borrowed: bool,
}

impl Agent {
    /// Every model that a turn with these options may ask.
    #[doc(hidden)]
    pub fn model_uses(&self, options: Option<&TurnOptions>) -> Result<Vec<ModelUse>> {
        let agent = self.with_options(options.and_then(TurnOptions::to_json).as_ref(), &Host::for_checks())?;
        let borrowed = agent.0.toolbox.ways().flat_map(|ways| ways.borrowed()).flat_map(|it| &it.0.candidates);
        let all = agent.0.candidates.iter().map(|own| (own, false)).chain(borrowed.map(|other| (other, true)));
        let uses = all.map(|(candidate, is_borrowed)| ModelUse {
            id: candidate.model.to_string(),
            is_priced: candidate.rates().is_priced(),
            is_borrowed,
        });
        Ok(uses.collect())
    }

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
