//! What one replica accepts. `docs/server.md` states each of these.

use std::time::Duration;

/// For a request's whole head, counted from the connection's start or its last response. It is above the 60 seconds
/// for which proxies commonly keep an idle connection, so that none sends a request on one that is being closed.
pub(crate) const HEAD_TIMEOUT: Duration = Duration::from_secs(65);
/// How far a request's body may fall behind [`BODY_BYTES_PER_SECOND`], and so also its longest pause.
pub(crate) const BODY_TIMEOUT: Duration = Duration::from_secs(60);
pub(crate) const BODY_BYTES_PER_SECOND: u32 = 1 << 10;
pub(crate) const JSON_BYTES: usize = 4 << 20;
/// For a JSON body that can hold a history, whose attachments are in it.
pub(crate) const HISTORY_BYTES: usize = 32 << 20;
/// For the body of `useChat` or an AG-UI client, which has the whole conversation.
pub(crate) const BROWSER_BYTES: usize = 64 << 20;
/// How much of one answer's produced files goes to a browser as `data:` URLs.
pub(crate) const INLINE_FILE_BYTES: usize = 8 << 20;
pub(crate) const UPLOAD_BYTES: usize = 32 << 20;
pub(crate) const FILES_PER_MESSAGE: usize = 32;
/// Messages and decisions of one session that have not been finished, counting the one that is running.
pub(crate) const QUEUED: i64 = 32;
pub(crate) const DEFAULT_TURNS: usize = 2_000;
/// How many jobs may be between the inbox and their turn's first event. If a burst of messages all started at once,
/// their answers would all arrive at once too, and each delta would wait behind the others.
pub(crate) const STARTING_JOBS: usize = 8;
/// The most times that a starting job lets the running turns go first.
pub(crate) const START_YIELDS: usize = 256;
/// A turn that takes longer to start, such as one that waits for an MCP server, no longer holds the others up.
pub(crate) const START_TIME: Duration = Duration::from_millis(250);
pub(crate) const READERS: usize = 10_000;
/// How far a reader may fall behind the turn before its stream is ended.
pub(crate) const BACKLOG_BYTES: usize = 4 << 20;
pub(crate) const PAGE: usize = 1_000;
pub(crate) const DEFAULT_PAGE: usize = 100;
/// How long all sessions skip a model after one has given it up.
pub(crate) const COOLDOWN: std::time::Duration = std::time::Duration::from_secs(30);
/// With its tenant before it, a session's id must fit the store's 256 bytes.
pub(crate) const TENANT_ID_BYTES: usize = 190;
pub(crate) const TOKEN_SECONDS: u32 = 24 * 3600;
pub(crate) const DEFAULT_TOKEN_SECONDS: u32 = 3600;
