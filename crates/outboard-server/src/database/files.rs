//! Uploaded attachments, and copies of what hosted tools produced.

use outboard::Attachment;
use serde::{Deserialize, Serialize};
use sqlx::Result;
use utoipa::ToSchema;

use super::{Database, digest, from_json, on_pool, to_json};

/// A file of a session.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct StoredFile {
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) media_type: String,
    /// In bytes.
    pub(crate) size: usize,
}

impl StoredFile {
    pub(crate) fn new(id: String, file: &Attachment) -> StoredFile {
        StoredFile { id, name: file.name().into(), media_type: file.media_type().into(), size: file.data().len() }
    }
}

impl Database {
    /// Stores a file, unless the session has one with that id.
    pub(crate) async fn add_file(&self, session: &str, file: &StoredFile, data: &[u8]) -> Result<()> {
        let insert = "INSERT INTO outboard_files VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING";
        let (key, about) = (digest(&file.id), to_json(file));
        on_pool!(self, |pool| {
            sqlx::query(insert).bind(session).bind(key).bind(about).bind(data).execute(pool).await.map(drop)
        })
    }

    /// Gives a fork the files of its original.
    pub(crate) async fn copy_files(&self, original: &str, fork: &str) -> Result<()> {
        let insert = "INSERT INTO outboard_files SELECT $2, key, about, data FROM outboard_files WHERE session = $1
                      ON CONFLICT DO NOTHING";
        on_pool!(self, |pool| sqlx::query(insert).bind(original).bind(fork).execute(pool).await.map(drop))
    }

    pub(crate) async fn describe_file(&self, session: &str, id: &str) -> Result<Option<StoredFile>> {
        let select = "SELECT about FROM outboard_files WHERE session = $1 AND key = $2";
        let about: Option<String> = on_pool!(self, |pool| sqlx::query_scalar(select)
            .bind(session)
            .bind(digest(id))
            .fetch_optional(pool)
            .await)?;
        about.as_deref().map(from_json).transpose()
    }

    pub(crate) async fn file(&self, session: &str, id: &str) -> Result<Option<(StoredFile, Vec<u8>)>> {
        let select = "SELECT about, data FROM outboard_files WHERE session = $1 AND key = $2";
        let found: Option<(String, Vec<u8>)> =
            on_pool!(self, |pool| sqlx::query_as(select).bind(session).bind(digest(id)).fetch_optional(pool).await)?;
        found.map(|(about, data)| Ok((from_json(&about)?, data))).transpose()
    }
}
