//! Files that hosted tools produced. They pass through in chunks, so that a large one is never in memory.

use std::pin::pin;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use outboard::{Attachment, Session};

use crate::database::{Database, StoredFile};
use crate::problem::Result;

const CHUNK_BYTES: usize = 1 << 20;

/// Starts on a file that the session's log names, from the log or from the provider. Its `size` is not known yet.
pub(crate) async fn open(
    session: &Session,
    id: &str,
) -> outboard::Result<(StoredFile, impl Stream<Item = outboard::Result<Bytes>> + Send + use<>)> {
    let (file, chunks) = session.stream_file(id).await?;
    let mut chunks = Box::pin(chunks.fuse());
    // A type that the provider does not state is told from the name and the first bytes.
    let first = chunks.try_next().await?.unwrap_or_default();
    let start =
        file.media_type.into_iter().fold(Attachment::new(file.name, first.clone()), Attachment::with_media_type);
    Ok((StoredFile { size: 0, ..StoredFile::new(id.to_owned(), &start) }, stream::iter([Ok(first)]).chain(chunks)))
}

/// Keeps a produced file, since its container will expire. The inner error is the provider's.
pub(crate) async fn copy(database: &Database, session: &Session, id: &str) -> Result<outboard::Result<()>> {
    let (mut file, chunks) = match open(session, id).await {
        Ok(opened) => opened,
        Err(error) => return Ok(Err(error)),
    };
    let (mut chunks, mut unstored, mut first, mut place) = (pin!(chunks), Vec::new(), Vec::new(), 0);
    loop {
        let next = match chunks.try_next().await {
            Ok(next) => next,
            Err(error) => return Ok(Err(error)),
        };
        unstored.extend_from_slice(next.as_deref().unwrap_or_default());
        // Chunks are cut at fixed places, so two replicas that copy the same file write the same rows.
        while unstored.len() >= if next.is_some() { CHUNK_BYTES } else { 1 } {
            let rest = unstored.split_off(CHUNK_BYTES.min(unstored.len()));
            let chunk = std::mem::replace(&mut unstored, rest);
            file.size += chunk.len();
            match place {
                0 => first = chunk,
                _ => database.add_chunk(session.id(), id, place, &chunk).await?,
            }
            place += 1;
        }
        if next.is_none() {
            return Ok(Ok(database.add_file(session.id(), &file, &first).await?));
        }
    }
}
