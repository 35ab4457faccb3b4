//! What one replica accepts. `docs/server.md` states each of these.

pub(crate) const JSON_BYTES: usize = 4 << 20;
pub(crate) const UPLOAD_BYTES: usize = 32 << 20;
pub(crate) const FILES_PER_MESSAGE: usize = 32;
/// Messages and decisions of one session that have not been carried out, counting the one that is running.
pub(crate) const QUEUED: i64 = 32;
pub(crate) const DEFAULT_TURNS: usize = 2_000;
pub(crate) const READERS: usize = 10_000;
/// How far a reader may fall behind the turn before its stream is ended.
pub(crate) const BACKLOG_BYTES: usize = 4 << 20;
pub(crate) const PAGE: usize = 1_000;
pub(crate) const DEFAULT_PAGE: usize = 100;
