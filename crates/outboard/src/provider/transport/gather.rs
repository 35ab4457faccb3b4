//! Joins the chunks of a body that have already arrived.
//!
//! The HTTP client hands over one chunk each time that its task runs, and providers send each event as a chunk. So
//! reading a burst of events would take a trip through the whole turn for each. A small task makes those trips instead.

use std::{future::poll_fn, io, mem, task::Poll};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use tokio_util::task::AbortOnDropHandle;

use super::Body;

/// About the most that is joined.
const MAX_BYTES: usize = 32 << 10;

/// Looking for a burst is wasted on events that come one by one. When none is found, this many chunks pass as they are.
const REST: u32 = 64;

/// No chunk waits for one that has yet to arrive. Dropping the result closes `body`.
pub(super) fn gathered(body: Body) -> Body {
    let joined = stream::unfold((body, 0), |(mut body, rest)| async move {
        let first = match body.next().await? {
            Ok(first) if rest == 0 && first.len() < MAX_BYTES / 2 => first,
            item => return Some((item, (body, u32::saturating_sub(rest, 1)))),
        };
        let size = first.len();
        Some(match AbortOnDropHandle::new(tokio::spawn(join(first, body))).await {
            Ok((joined, body)) => {
                let rest = if joined.len() == size { REST } else { 0 };
                (Ok(joined), (body, rest))
            }
            Err(stopped) => (Err(stopped.into()), (stream::empty().boxed(), 0)),
        })
    });
    joined.boxed()
}

/// `first` with the chunks that are waiting behind it, and the rest of the body.
async fn join(first: Bytes, mut body: Body) -> (Bytes, Body) {
    let mut joined = Vec::from(first);
    while joined.len() < MAX_BYTES {
        match arrived(&mut body).await {
            Some(Some(Ok(chunk))) => {
                joined.reserve(MAX_BYTES + MAX_BYTES / 8 - joined.len());
                joined.extend_from_slice(&chunk);
            }
            Some(end) => return (joined.into(), stream::iter(end).boxed()),
            None => break,
        }
    }
    (joined.into(), body)
}

/// The next item, if it is there once the connection's task has had a turn.
async fn arrived(body: &mut Body) -> Option<Option<io::Result<Bytes>>> {
    let mut has_waited = false;
    poll_fn(|cx| match body.poll_next_unpin(cx) {
        Poll::Ready(item) => Poll::Ready(Some(item)),
        Poll::Pending if mem::replace(&mut has_waited, true) => Poll::Ready(None),
        Poll::Pending => {
            cx.waker().wake_by_ref();
            Poll::Pending
        }
    })
    .await
}

#[cfg(test)]
mod tests {
    use tokio::sync::mpsc;

    use super::*;

    fn chunks(count: usize, text: &'static str) -> impl futures_core::Stream<Item = io::Result<Bytes>> {
        stream::repeat_with(move || Ok(text.into())).take(count)
    }

    #[tokio::test]
    async fn what_has_arrived_is_joined_and_comes_before_an_error() {
        let mut body = gathered(chunks(3, "ab").chain(stream::iter([Err(io::Error::other("reset"))])).boxed());
        assert_eq!(body.next().await.unwrap().unwrap(), "ababab");
        assert_eq!(body.next().await.unwrap().unwrap_err().to_string(), "reset");
        assert!(body.next().await.is_none());
    }

    #[tokio::test]
    async fn an_endless_burst_comes_in_bounded_pieces() {
        let mut body = gathered(chunks(usize::MAX, "abcd").boxed());
        assert_eq!(body.next().await.unwrap().unwrap().len(), MAX_BYTES);
    }

    #[tokio::test]
    async fn a_silent_body_holds_nothing_back_and_is_closed_with_its_reader() {
        let (provider, mut rest) = mpsc::channel(1);
        let mut body = gathered(chunks(1, "ab").chain(stream::poll_fn(move |cx| rest.poll_recv(cx))).boxed());
        assert_eq!(body.next().await.unwrap().unwrap(), "ab");
        drop(body);
        provider.closed().await;
    }

    #[tokio::test]
    async fn a_burst_after_a_lone_chunk_is_found() {
        let (provider, mut sent) = mpsc::unbounded_channel();
        let mut body = gathered(stream::poll_fn(move |cx| sent.poll_recv(cx)).boxed());
        for (count, sizes) in [(1, vec![1]), (REST + 5, [vec![1; REST as usize], vec![5]].concat())] {
            (0..count).for_each(|_| provider.send(Ok("a".into())).unwrap());
            let read = body.by_ref().take(sizes.len()).map(|chunk| chunk.unwrap().len());
            assert_eq!(read.collect::<Vec<_>>().await, sizes);
        }
    }
}
