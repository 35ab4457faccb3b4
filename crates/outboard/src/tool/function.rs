//! A function that the model can call.

use std::fmt::Display;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::{Handler, Output, Settings, settings::setters};
use crate::json::Json;

/// A function that the model can call and this program runs.
///
/// The calls of one step run concurrently. An error, a panic or a time-out becomes a tool error that the model sees.
///
/// ```
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Lookup {
///     id: String,
/// }
///
/// let tool = outboard::Tool::new("lookup_order", "Finds an order by id.", |order: Lookup| async move {
///     if order.id == "A-1" { Ok("shipped") } else { Err("no such order") }
/// });
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Tool {
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) body: Option<Json>,
    pub(crate) settings: Settings,
}

impl Tool {
    /// A function whose input schema is derived from the type that `run` takes.
    pub fn new<T, F, R, E>(
        name: impl Into<String>,
        description: impl Into<String>,
        run: impl Fn(T) -> F + Send + Sync + 'static,
    ) -> Self
    where
        T: DeserializeOwned + JsonSchema,
        F: Future<Output = Result<R, E>> + Send + 'static,
        R: Into<Output>,
        E: Display,
    {
        Self::with_handler(name, description, Handler::new(run))
    }

    /// A function with any [`Handler`]: one that takes a context, a command or a webhook.
    pub fn with_handler(name: impl Into<String>, description: impl Into<String>, handler: Handler) -> Self {
        let settings = Settings { handler: Some(handler), ..Settings::default() };
        Self { name: name.into(), description: description.into(), body: None, settings }
    }

    /// A function that the caller runs, such as in a browser or in another service.
    ///
    /// A call whose input fits [`input`](Self::input), and that the policy allows, makes the turn end as `waiting`.
    /// Give its result with [`Turn::result`](crate::Turn::result) or [`Session::answer`](crate::Session::answer), from
    /// any process and at any later time. A new message or a cancel tells the model that no result came.
    ///
    /// ```no_run
    /// use outboard::{Agent, Store, Tool};
    ///
    /// # async fn ask(store: Store) -> outboard::Result<()> {
    /// let locate = Tool::run_by_caller("locate", "Finds where the user is.");
    /// let agent = Agent::builder().model("anthropic/claude-opus-5").tool(locate).build()?;
    /// let session = agent.session("trip", &store);
    ///
    /// let mut report = session.send("What is near me?").await?;
    /// while let Some(call) = report.pending().first() {
    ///     report = session.resume().result(&call.call_id, "Lisbon").await?;
    /// }
    /// # Ok(())
    /// # }
    /// ```
    pub fn run_by_caller(name: impl Into<String>, description: impl Into<String>) -> Self {
        let settings = Settings { is_run_by_caller: true, ..Settings::default() };
        Self { name: name.into(), description: description.into(), body: None, settings }
    }

    /// Adds fields to the function's declaration, such as `defer_loading`.
    pub fn body(mut self, fields: impl Into<Json>) -> Self {
        self.body = Some(fields.into());
        self
    }

    setters!();
}
