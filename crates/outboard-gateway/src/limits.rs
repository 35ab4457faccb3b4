//! What the gateway accepts. `docs/gateway.md` states each of these.

use std::time::Duration;

pub(crate) const BODY_BYTES: usize = 64 << 20;
/// The longest pause in a request's body.
pub(crate) const BODY_TIMEOUT: Duration = Duration::from_secs(60);
pub(crate) const DEPTH: usize = 100;
/// Messages or items in one history.
pub(crate) const ENTRIES: usize = 50_000;
pub(crate) const TOOLS: usize = 2_000;
pub(crate) const MODEL_NAME_BYTES: usize = 512;
/// How long a stream may be silent before it gets a keep-alive.
pub(crate) const SILENCE: Duration = Duration::from_secs(10);
