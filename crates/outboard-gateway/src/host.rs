//! What the application around the gateway provides.

use std::{pin::Pin, sync::Arc, time::Duration};

use outboard::{Agent, Event, Model, Result, spending::Payer};

/// What the methods of a [`Host`] and of [`Records`] return. Write `Box::pin(async move { … })` to make one.
pub type HostFuture<'a, T> = Pin<Box<dyn Future<Output = Result<T>> + Send + 'a>>;

/// Says who may ask, and which agents there are.
pub trait Host: Send + Sync + 'static {
    /// Whoever a client's `key` belongs to, or `None` if the key is wrong.
    fn caller<'a>(&'a self, key: &'a str) -> HostFuture<'a, Option<Arc<dyn Caller>>>;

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

    /// What sees each event of one turn of the agent with this slug, such as to count and time them.
    fn observer<'a>(&'a self, _agent: &'a str) -> Box<dyn FnMut(&Event) + Send + 'a> {
        Box::new(|_| {})
    }
}

/// Whoever a client's key belongs to. A `String` is a tenant of that name, with no limits.
pub trait Caller: Send + Sync + 'static {
    /// No tenant can use another's earlier answers, responses, containers or files. The name has no colon.
    fn tenant(&self) -> &str;

    /// Whom the ledger puts its requests down to, and the budget that they are held to.
    fn payer(&self) -> Option<Payer> {
        None
    }

    /// Whether it may ask for the model `agent/SLUG`.
    fn may_use_agent(&self, _slug: &str) -> bool {
        true
    }

    /// Whether it may use the model `PROVIDER/NAME`, by itself or as a model of the `agent` with that slug.
    fn may_use_model(&self, _model: &str, _agent: Option<&str>) -> bool {
        true
    }

    /// Counts a request to a model, and says why not if it may not be made now.
    fn admit(&self) -> HostFuture<'_, Option<Denial>> {
        Box::pin(async { Ok(None) })
    }

    /// Completes once the key is no longer valid. Its running requests are then cancelled.
    fn revoked(&self) -> Pin<Box<dyn Future<Output = ()> + Send + '_>> {
        Box::pin(std::future::pending())
    }
}

impl Caller for String {
    fn tenant(&self) -> &str {
        self
    }
}

/// Why a [`Caller`] may not make a request now.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Denial {
    /// It has made too many, and may make the next after this time.
    RateLimit(Duration),
    /// Its budget is spent, as this message says.
    BudgetSpent(String),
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
