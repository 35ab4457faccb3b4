//! Uploaded attachments, and copies of what hosted tools produced.
//!
//! A file's row has its first chunk, and is written last. So a file that can be found is whole.

use futures_util::{Stream, TryStreamExt, stream};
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

    /// Stores a later chunk of a file that is yet to be [added](Self::add_file). Their places count from 1.
    pub(crate) async fn add_chunk(&self, session: &str, id: &str, place: i64, data: &[u8]) -> Result<()> {
        let insert = "INSERT INTO outboard_chunks VALUES ($1, $2, $3, $4)
                      ON CONFLICT (session, key, place) DO UPDATE SET data = excluded.data";
        on_pool!(self, |pool| {
            sqlx::query(insert).bind(session).bind(digest(id)).bind(place).bind(data).execute(pool).await.map(drop)
        })
    }

    /// Gives a fork the files of its original.
    pub(crate) async fn copy_files(&self, original: &str, fork: &str) -> Result<()> {
        for insert in [
            "INSERT INTO outboard_chunks SELECT $2, key, place, data FROM outboard_chunks WHERE session = $1
             ON CONFLICT DO NOTHING",
            "INSERT INTO outboard_files SELECT $2, key, about, data FROM outboard_files WHERE session = $1
             ON CONFLICT DO NOTHING",
        ] {
            on_pool!(self, |pool| sqlx::query(insert).bind(original).bind(fork).execute(pool).await.map(drop))?;
        }
        Ok(())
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
        let Some(file) = self.describe_file(session, id).await? else { return Ok(None) };
        let data = self.chunks(session, &file).try_concat().await?;
        Ok(Some((file, data)))
    }

    /// Reads one chunk at a time, and holds no connection in between.
    pub(crate) fn chunks(&self, session: &str, file: &StoredFile) -> impl Stream<Item = Result<Vec<u8>>> + use<> {
        let place_of_file = (self.clone(), session.to_owned(), digest(&file.id));
        stream::try_unfold((0_i64, file.size), move |(place, left)| {
            let (database, session, key) = place_of_file.clone();
            async move {
                if left == 0 {
                    return Ok(None);
                }
                let select = match place {
                    0 => "SELECT data FROM outboard_files WHERE session = $1 AND key = $2 AND $3 = 0",
                    _ => "SELECT data FROM outboard_chunks WHERE session = $1 AND key = $2 AND place = $3",
                };
                let data: Vec<u8> = on_pool!(&database, |pool| {
                    sqlx::query_scalar(select).bind(session).bind(key).bind(place).fetch_one(pool).await
                })?;
                let next = (place + 1, left.saturating_sub(data.len()));
                Ok(Some((data, next)))
            }
        })
    }
}
