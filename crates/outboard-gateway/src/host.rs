//! What the application around the gateway provides.

use std::pin::Pin;

use outboard::{Agent, Event, Model, Result};

/// What the methods of a [`Host`] and of [`Records`] return. Write `Box::pin(async move { … })` to make one.
pub type HostFuture<'a, T> = Pin<Box<dyn Future<Output = Result<T>> + Send + 'a>>;

/// Says who may ask, and which agents there are.
pub trait Host: Send + Sync + 'static {
    /// The tenant that a client's `key` belongs to, or `None` if the key is wrong.
    ///
    /// No tenant can use another's earlier answers, responses, containers or files.
    fn tenant<'a>(&'a self, key: &'a str) -> HostFuture<'a, Option<String>>;

    /// The agent that answers for the model `agent/SLUG`.
    fn agent<'a>(&'a self, _slug: &'a str) -> HostFuture<'a, Option<Agent>> {
        Box::pin(async { Ok(None) })
    }

    /// The slugs of those agents.
    fn agents(&self) -> HostFuture<'_, Vec<String>> {
        Box::pin(async { Ok(Vec::new()) })
    }

    /// Changes a model that a client names or a preset borrows, such as to give it a key. The result is kept.
    fn prepare(&self, model: Model) -> Model {
        model
    }

    /// Sees each event of each request, such as to count them.
    fn observe(&self, _agent: &str, _event: &Event) {}
}

/// A table of texts by key that all replicas share. It holds what clients drop from their histories.
pub trait Records: Send + Sync + 'static {
    /// The keys and values of those of `keys` that are there, in any order.
    fn get<'a>(&'a self, keys: &'a [String]) -> HostFuture<'a, Vec<(String, String)>>;

    /// Stores all of them, each in place of any with its key. No two have the same key.
    fn put(&self, records: Vec<Record>) -> HostFuture<'_, ()>;

    /// Removes one, if it is there.
    fn delete<'a>(&'a self, key: &'a str) -> HostFuture<'a, ()>;
}

/// One row of [`Records`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Record {
    /// A few dozen letters and digits.
    pub key: String,
    /// JSON text, with no NUL.
    pub value: String,
    /// The record must be deleted with this session. One that has none holds no content.
    pub session: Option<String>,
}
