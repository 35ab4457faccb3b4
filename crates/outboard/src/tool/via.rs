//! The ways to serve a preset.

use std::{fmt, sync::Arc};

use super::search::{Builtin, Service};
use crate::model::Model;

/// One way to serve `web_search`, `web_fetch` or `code_execution`: see [`ProviderTool::via`](crate::ProviderTool::via).
///
/// It displays as the `via` of events does: `native`, a service's name, or a model's `provider/name`.
#[derive(Clone, Debug)]
pub struct Via(pub(crate) Way);

#[derive(Clone, Debug)]
pub(crate) enum Way {
    Native,
    Service(Arc<dyn Service>),
    Model(Box<Model>),
}

impl Via {
    /// The hosted tool of the model that is answering.
    pub fn native() -> Self {
        Self(Way::Native)
    }

    /// A search service or a fetcher, which this program calls.
    pub fn service(service: impl Service) -> Self {
        Self(Way::Service(Arc::new(service)))
    }

    /// Another model, whose own hosted tool does the work.
    pub fn model(model: impl Into<Model>) -> Self {
        Self(Way::Model(Box::new(model.into())))
    }

    /// Whether it is a way for this preset at all. Whether a model has the hosted tool is checked with the agent.
    #[doc(hidden)]
    pub fn serves(&self, preset: &str) -> bool {
        match &self.0 {
            Way::Service(service) => service.serves(preset),
            Way::Native | Way::Model(_) => ["web_search", "web_fetch", "code_execution"].contains(&preset),
        }
    }

    pub(crate) fn map_model(self, change: impl FnOnce(Model) -> Model) -> Self {
        match self.0 {
            Way::Model(model) => Self::model(change(*model)),
            way => Self(way),
        }
    }

    pub(crate) fn secret_variables(&self) -> Vec<String> {
        match &self.0 {
            Way::Native => Vec::new(),
            Way::Service(service) => service.secret_variables(),
            Way::Model(model) => model.secret_variables().collect(),
        }
    }
}

impl From<Builtin> for Via {
    fn from(service: Builtin) -> Self {
        Self::service(service)
    }
}

impl From<Model> for Via {
    fn from(model: Model) -> Self {
        Self::model(model)
    }
}

impl fmt::Display for Via {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Way::Native => f.write_str("native"),
            Way::Service(service) => f.write_str(service.name()),
            Way::Model(model) => model.fmt(f),
        }
    }
}
