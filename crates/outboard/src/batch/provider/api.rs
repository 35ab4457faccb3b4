//! The requests to a provider's batch API. Those that are safe to repeat are repeated after an error that may pass.

use std::time::Duration;

use bytes::BytesMut;
use futures_util::{Stream, TryStreamExt, stream};
use http::{HeaderMap, Method};
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::{
    anthropic::Anthropic,
    openai::OpenAi,
    vendor::{Fate, Remote, Vendor},
};
use crate::{
    agent::Agent,
    error::{Error, ErrorKind, Result},
    json::{Json, Node},
    message::Attachment,
    model::{Failure, Link},
    wire::{Cause, MAX_EVENT_BYTES, segment},
};

/// The waits between them double from a second to a minute, so together they outlast five minutes.
const MAX_RETRIES: u32 = 10;
const MAX_WAIT: Duration = Duration::from_secs(60);
/// A file of requests is deleted after three days, which outlasts its batch.
const UPLOAD_FIELDS: &[(&str, &str)] =
    &[("purpose", "batch"), ("expires_after[anchor]", "created_at"), ("expires_after[seconds]", "259200")];

pub(super) fn vendor_of(provider: &str, api: &str) -> Option<&'static dyn Vendor> {
    match (provider, api) {
        ("anthropic", "messages") => Some(&Anthropic),
        ("openai", "responses") => Some(&OpenAi { endpoint: "/v1/responses" }),
        ("openai", "chat") => Some(&OpenAi { endpoint: "/v1/chat/completions" }),
        _ => None,
    }
}

pub(super) struct Api {
    pub(super) vendor: &'static dyn Vendor,
    link: Link,
    stop: CancellationToken,
}

impl Api {
    pub(super) fn new(agent: &Agent, stop: &CancellationToken) -> Result<Self> {
        let link = agent.link()?;
        let vendor = vendor_of(&link.origin.provider, &link.origin.wire).expect("the model has been checked");
        Ok(Self { vendor, link, stop: stop.clone() })
    }

    /// The body that makes a batch of `lines`, which are uploaded if the vendor wants that. Nothing is billed yet.
    pub(super) async fn prepare(&self, name: &str, lines: Vec<Json>) -> Result<Json> {
        if !self.vendor.takes_a_file() {
            return Ok(self.vendor.creation(name, Node::from_iter(&lines)));
        }
        let text = lines.into_iter().fold(String::new(), |text, line| text + line.get() + "\n");
        let file = Attachment::new(format!("outboard-{name}.jsonl"), text);
        let (id, _) =
            self.patiently("upload the requests", || self.link.upload("/files", UPLOAD_FIELDS, &file)).await?;
        Ok(self.vendor.creation(name, id.into()))
    }

    /// Makes a batch, and gives its id. It is tried once, since a second batch would be billed too.
    pub(super) async fn create(&self, body: &Json, headers: &HeaderMap) -> Result<String, Failure> {
        let created = self.link.ask(Method::POST, self.vendor.path(), headers, Some(body)).await?;
        Ok(self.read_batch(&json(&created)?)?.id)
    }

    pub(super) async fn get(&self, id: &str) -> Result<Remote> {
        let path = format!("{}/{}", self.vendor.path(), segment(id));
        self.patiently("ask about the batch", || async { self.read_batch(&self.ask(Method::GET, &path).await?) }).await
    }

    pub(super) async fn cancel(&self, id: &str) -> Result<()> {
        let path = format!("{}/{}/cancel", self.vendor.path(), segment(id));
        match self.patiently("cancel the batch", || self.ask(Method::POST, &path)).await {
            // It may have ended a moment before.
            Err(_) if self.get(id).await?.has_ended => Ok(()),
            cancelled => cancelled.map(drop),
        }
    }

    /// Up to `limit` batches, latest first, that were made before the batch `before`. Also says whether there are more.
    pub(super) async fn list(&self, before: Option<&str>, limit: usize) -> Result<(Vec<Remote>, bool)> {
        #[derive(Deserialize)]
        struct Page {
            data: Vec<Json>,
            #[serde(default)]
            has_more: bool,
        }

        let cursor = before.map(|id| format!("&{}={}", self.vendor.cursor(), segment(id))).unwrap_or_default();
        let path = format!("{}?limit={limit}{cursor}", self.vendor.path());
        self.patiently("list the batches", || async {
            let Page { data, has_more } = self.ask(Method::GET, &path).await?.decode().map_err(unreadable)?;
            Ok((data.iter().map(|batch| self.read_batch(batch)).collect::<Result<_, _>>()?, has_more))
        })
        .await
    }

    /// The results at `path` as they arrive, each with the id of its request.
    pub(super) async fn results(
        &self,
        path: &str,
    ) -> Result<impl Stream<Item = Result<(String, Fate), Failure>> + Send + use<>, Failure> {
        let (vendor, (_, body)) = (self.vendor, self.link.download(path).await?);
        Ok(stream::try_unfold((body, BytesMut::new()), move |(mut body, mut buffer)| async move {
            let mut searched = 0;
            let line = loop {
                if let Some(at) = memchr::memchr(b'\n', &buffer[searched..]) {
                    let line = buffer.split_to(std::mem::take(&mut searched) + at + 1);
                    if line.trim_ascii().is_empty() {
                        continue;
                    }
                    break line;
                } else if buffer.len() > MAX_EVENT_BYTES {
                    return Err(Failure::broken(format!("a result is larger than {} MiB", MAX_EVENT_BYTES >> 20)));
                }
                searched = buffer.len();
                match body.try_next().await? {
                    Some(chunk) => buffer.extend_from_slice(&chunk),
                    None if buffer.trim_ascii().is_empty() => return Ok(None),
                    None => break buffer.split(),
                }
            };
            Ok(Some((vendor.read_result(&line).map_err(unreadable)?, (body, buffer))))
        }))
    }

    /// Calls `request` until it works, or fails in a way that will not pass.
    pub(super) async fn patiently<T, F>(&self, purpose: &str, request: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        let mut retries = 0;
        loop {
            match request().await {
                Ok(value) => return Ok(value),
                Err(failure) => self.wait_after(failure, &mut retries, purpose).await?,
            }
        }
    }

    /// Waits before the next of some `retries`, or gives the error to end with.
    pub(super) async fn wait_after(&self, failure: Failure, retries: &mut u32, purpose: &str) -> Result<()> {
        let wait = failure.wait.unwrap_or(Duration::from_secs(1 << *retries)).min(MAX_WAIT);
        *retries += 1;
        let may_pass = failure.cause == Cause::Transient && *retries <= MAX_RETRIES;
        if may_pass && self.stop.run_until_cancelled(tokio::time::sleep(wait)).await.is_some() {
            return Ok(());
        }
        Err(self.error(failure, purpose))
    }

    pub(super) fn error(&self, failure: Failure, purpose: &str) -> Error {
        let Failure { kind, status, message, .. } = self.link.redacted(failure);
        Error::new(kind, format!("cannot {purpose} at {}: {message}", self.link.origin.provider)).with_status(status)
    }

    /// A provider's message without the secrets that it may quote.
    pub(super) fn hide(&self, message: &str) -> String {
        self.link.redacted(Failure::broken(message)).message
    }

    pub(super) fn refused(&self, message: &str) -> Error {
        Error::new(ErrorKind::Rejected, format!("the provider refused the batch: {}", self.hide(message)))
    }

    async fn ask(&self, method: Method, path: &str) -> Result<Json, Failure> {
        json(&self.link.ask(method, path, &HeaderMap::new(), None).await?)
    }

    fn read_batch(&self, batch: &Json) -> Result<Remote, Failure> {
        self.vendor.read_batch(batch).map_err(unreadable)
    }
}

fn json(bytes: &[u8]) -> Result<Json, Failure> {
    serde_json::from_slice(bytes).map_err(unreadable)
}

fn unreadable(error: serde_json::Error) -> Failure {
    Failure::broken(format!("the provider's reply could not be read: {error}"))
}
