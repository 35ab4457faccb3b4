//! How the store and the server's tables reach their database and are migrated.
//!
//! It is public for `outboard-server` alone, and no part of the API.

#[cfg(feature = "postgres")]
mod connect;
mod migrate;
#[cfg(feature = "postgres")]
mod url;

#[cfg(feature = "postgres")]
pub use self::connect::{Connected, connect, pool};
pub(super) use self::migrate::{DENIED, is_denied};
pub use self::migrate::{Migrating, Tables};

/// SQLite's result code, or PostgreSQL's `SQLSTATE`.
pub(super) fn has_code(error: &sqlx::Error, codes: &[&str]) -> bool {
    error.as_database_error().and_then(|error| error.code()).is_some_and(|code| codes.contains(&&*code))
}
