//! What functions and client-run provider tools have in common.

use std::time::Duration;

use super::Handler;
use crate::json::Json;

#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    pub(crate) handler: Option<Handler>,
    /// Its calls wait for the caller's result. It then has no handler.
    pub(crate) is_run_by_caller: bool,
    /// A gateway's client declared it. Its calls are not checked here, and `$env` in it is plain data.
    pub(crate) is_clients: bool,
    pub(crate) input: Option<Json>,
    pub(crate) action: Option<String>,
    pub(crate) silent: bool,
    pub(crate) meta: Option<Json>,
    pub(crate) version: Option<String>,
    pub(crate) timeout: Option<Duration>,
}

impl Settings {
    pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

    /// Whether a handler or the caller answers its calls.
    pub(crate) fn is_answered(&self) -> bool {
        self.handler.is_some() || self.is_run_by_caller
    }
}

/// The setters of a tool that has `settings`.
macro_rules! setters {
    () => {
        /// Sets the JSON Schema that a call's input must fit before it is run.
        pub fn input(mut self, schema: impl Into<$crate::json::Json>) -> Self {
            self.settings.input = Some(schema.into());
            self
        }

        /// Sets a label for interfaces, such as "Looking up the order". The model never sees it.
        pub fn action(mut self, label: impl Into<String>) -> Self {
            self.settings.action = Some(label.into());
            self
        }

        /// Ends the turn without another request when every call of a step is silent and succeeds.
        pub fn silent(mut self, silent: bool) -> Self {
            self.settings.silent = silent;
            self
        }

        /// Sets a value that is copied to this tool's events.
        pub fn meta(mut self, meta: impl Into<$crate::json::Json>) -> Self {
            self.settings.meta = Some(meta.into());
            self
        }

        /// Sets a version that is copied to this tool's events.
        pub fn version(mut self, version: impl Into<String>) -> Self {
            self.settings.version = Some(version.into());
            self
        }

        /// Sets how long the handler may take. The default is ten minutes.
        pub fn timeout(mut self, timeout: std::time::Duration) -> Self {
            self.settings.timeout = Some(timeout);
            self
        }
    };
}
pub(super) use setters;
