//! The code that answers a call.

use std::{
    collections::BTreeMap,
    fmt::{self, Display},
    sync::Arc,
};

use futures_util::{FutureExt, future::BoxFuture};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;

use super::{Output, Schema};
use crate::json::Json;

type Run = dyn Fn(Json, Context) -> Result<BoxFuture<'static, Output>, String> + Send + Sync;

/// The code that answers a call: a closure, a [command](Self::command) or a [webhook](Self::webhook).
#[derive(Clone)]
pub struct Handler {
    run: Arc<Run>,
    /// The schema of a closure's input.
    pub(crate) schema: Option<Json>,
}

impl Handler {
    /// Runs a closure. Input that is no `T` is an error that the model sees.
    pub fn new<T, F, R, E>(run: impl Fn(T) -> F + Send + Sync + 'static) -> Self
    where
        T: DeserializeOwned + JsonSchema,
        F: Future<Output = Result<R, E>> + Send + 'static,
        R: Into<Output>,
        E: Display,
    {
        Self::with_context(move |input, _| run(input))
    }

    /// Runs a closure that also takes the call's [`Context`].
    pub fn with_context<T, F, R, E>(run: impl Fn(T, Context) -> F + Send + Sync + 'static) -> Self
    where
        T: DeserializeOwned + JsonSchema,
        F: Future<Output = Result<R, E>> + Send + 'static,
        R: Into<Output>,
        E: Display,
    {
        let run = move |input: Json, context| {
            let input = input.decode().map_err(|error| error.to_string())?;
            let answer = run(input, context);
            Ok(async move { settle(answer.await) }.boxed())
        };
        Self { run: Arc::new(run), schema: Some(Schema::derive::<T>()) }
    }

    /// Runs code that takes any input.
    pub(crate) fn untyped<F>(run: impl Fn(Json, Context) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Output, String>> + Send + 'static,
    {
        Self { run: Arc::new(move |input, context| Ok(run(input, context).map(settle).boxed())), schema: None }
    }

    /// Fails with the reason if the handler cannot take `input`.
    pub(crate) async fn call(&self, input: Json, context: Context) -> Result<Output, String> {
        Ok((self.run)(input, context)?.await)
    }
}

fn settle(result: Result<impl Into<Output>, impl Display>) -> Output {
    result.map_or_else(|error| Output::error(format!("{error:#}")), Into::into)
}

impl fmt::Debug for Handler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handler").finish_non_exhaustive()
    }
}

/// What a handler or a [policy hook](crate::Policy::hook_with_context) may know about its call.
///
/// ```
/// use outboard::{Context, Handler, Tool};
/// use serde_json::{Value, json};
///
/// let whoami = Handler::with_context(|_: Value, context: Context| async move {
///     context.metadata().get("customer").cloned().ok_or("This session has no customer.")
/// });
/// let tool = Tool::with_handler("whoami", "Names the customer.", whoami).input(json!({"type": "object"}));
/// ```
#[derive(Clone, Debug, Default)]
pub struct Context {
    pub(crate) call_id: String,
    pub(crate) name: String,
    pub(crate) session: Arc<str>,
    pub(crate) metadata: Arc<BTreeMap<String, String>>,
    pub(crate) cancellation: CancellationToken,
    /// The variables that hold the agent's secrets.
    pub(crate) hidden: Arc<[String]>,
}

impl Context {
    /// The call's id, which is unique in its session.
    pub fn call_id(&self) -> &str {
        &self.call_id
    }

    /// The name that the model called. It tells the members of a toolset apart.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The session's id.
    pub fn session(&self) -> &str {
        &self.session
    }

    /// The metadata that the session was [created](crate::Store::create) with.
    pub fn metadata(&self) -> &BTreeMap<String, String> {
        &self.metadata
    }

    /// Whether the result is no longer wanted.
    ///
    /// On a cancel or a time-out the handler's future is dropped. This is for work that outlives it, such as a thread.
    pub fn is_cancelled(&self) -> bool {
        self.cancellation.is_cancelled()
    }

    /// Waits until the result is no longer wanted.
    pub async fn cancelled(&self) {
        self.cancellation.cancelled().await;
    }
}
