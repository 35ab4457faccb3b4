//! Joins the chunks of a body that have already arrived.
//!
//! The HTTP client hands over one chunk each time that its task runs, and providers send each event as a chunk. So
//! reading a burst of events would take a trip through the whole turn for each.

use std::{future::poll_fn, io, mem, task::Poll};

use bytes::{Bytes, BytesMut};
use futures_util::{StreamExt, stream};
use tokio::sync::mpsc;

use super::Body;

/// About the most that is joined, and so a third of the most that is read ahead.
const MAX_BYTES: usize = 32 << 10;

/// No chunk waits for one that has yet to arrive. Dropping the result closes `body`.
pub(super) fn gathered(body: Body) -> Body {
    let (sender, mut receiver) = mpsc::channel(1);
    tokio::spawn(async move {
        tokio::select! {
            biased;
            _ = forward(body, &sender) => {}
            () = sender.closed() => {}
        }
    });
    stream::poll_fn(move |cx| receiver.poll_recv(cx)).boxed()
}

async fn forward(mut body: Body, sender: &mpsc::Sender<io::Result<Bytes>>) -> Option<()> {
    let mut joined = BytesMut::new();
    loop {
        let next = match joined.len() {
            0 => Some(body.next().await),
            1..MAX_BYTES => arrived(&mut body).await,
            _ => None,
        };
        if let Some(Some(Ok(chunk))) = next {
            joined.extend_from_slice(&chunk);
            continue;
        }
        if !joined.is_empty() {
            sender.send(Ok(mem::take(&mut joined).freeze())).await.ok()?;
        }
        if let Some(end) = next {
            return sender.send(end?).await.ok();
        }
    }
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
}
