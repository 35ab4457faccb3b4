//! Which background responses are running, and which of those are to be cancelled. Every replica can see both.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    answers::{get, to_json},
    keys::Key,
};
use crate::{answer::Answer, host::Record, problem::Result, shared::Shared};

/// After this long with no renewal, a response's process is taken to have died.
const LOST_AFTER_SECONDS: i64 = 90;

/// It has no session, so it holds no content.
#[derive(Serialize, Deserialize)]
pub(crate) struct Running {
    pub(crate) model: String,
    /// In seconds since 1970, like `renewed`.
    pub(crate) created: u64,
    renewed: i64,
    pub(crate) is_streamed: bool,
}

impl Running {
    pub(crate) fn is_lost(&self) -> bool {
        Timestamp::now().as_second().saturating_sub(self.renewed) > LOST_AFTER_SECONDS
    }
}

/// The records of one background response that has not been stored yet.
pub(crate) struct RunningRecords<'a> {
    shared: &'a Shared,
    running: String,
    /// It is apart, so that a renewal cannot overwrite it.
    cancel: String,
}

impl<'a> RunningRecords<'a> {
    pub(crate) fn new(shared: &'a Shared, tenant: &str, id: &str) -> Self {
        let key = |kind| Key::new(kind, tenant).and(id).finish();
        Self { shared, running: key("running"), cancel: key("cancel") }
    }

    pub(crate) async fn read(&self) -> Result<Option<Running>> {
        let found = get(self.shared, vec![self.running.clone()]).await?;
        Ok(found.values().find_map(|value| serde_json::from_str(value).ok()))
    }

    /// Says that it is running now.
    pub(crate) async fn renew(&self, answer: &Answer, is_streamed: bool) -> Result<()> {
        let (model, created, renewed) = (answer.model.clone(), answer.created, Timestamp::now().as_second());
        self.put(&self.running, to_json(&Running { model, created, renewed, is_streamed })).await
    }

    pub(crate) async fn ask_to_cancel(&self) -> Result<()> {
        self.put(&self.cancel, to_json(&true)).await
    }

    pub(crate) async fn is_asked_to_cancel(&self) -> Result<bool> {
        Ok(!get(self.shared, vec![self.cancel.clone()]).await?.is_empty())
    }

    pub(crate) async fn delete(&self) -> Result<()> {
        self.shared.records.delete(&self.running).await?;
        Ok(self.shared.records.delete(&self.cancel).await?)
    }

    async fn put(&self, key: &str, value: String) -> Result<()> {
        Ok(self.shared.records.put(vec![Record { key: key.into(), value, session: None }]).await?)
    }
}
