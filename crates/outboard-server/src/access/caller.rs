//! Who made a request, and what they may see and use.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use outboard::Config;
use outboard::proxy::matches_pattern;
use outboard::spending::Payer;
use outboard::store::{split_session_id, tenant_session_id};

use super::cached::CachedKey;
use super::key::KeyRecord;

/// What a route needs. Each includes those before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Level {
    /// A token for one session.
    Session,
    Key,
    /// The server's own token.
    Operator,
}

/// By default, the server's own token.
#[derive(Clone, Default)]
pub(crate) struct Caller {
    /// Its key, or the key that its token was made with.
    pub(super) key: Option<(Arc<CachedKey>, Arc<KeyRecord>)>,
    /// For a token: the stored id of its session, and when it expires.
    pub(super) token: Option<(String, Timestamp)>,
    pub(super) config: Option<Config>,
}

impl Caller {
    pub(crate) fn level(&self) -> Level {
        match (&self.token, &self.key) {
            (Some(_), _) => Level::Session,
            (None, Some(_)) => Level::Key,
            (None, None) => Level::Operator,
        }
    }

    pub(crate) fn key(&self) -> Option<&KeyRecord> {
        self.key.as_ref().map(|(_, record)| &**record)
    }

    /// Empty for the server's own token.
    pub(crate) fn tenant(&self) -> &str {
        self.key().map_or("", |key| &key.row.tenant)
    }

    pub(crate) fn payer(&self) -> Option<Payer> {
        self.key.as_ref().map(|(cached, record)| cached.payer(record))
    }

    /// The stored id of the session that it calls `id`. `None` if its token is for another.
    pub(crate) fn stored_id(&self, id: &str) -> Option<String> {
        Some(tenant_session_id(self.tenant(), id)).filter(|id| self.token.as_ref().is_none_or(|(own, _)| own == id))
    }

    /// What it calls a stored session. The server's own token sees the tenant in the id.
    pub(crate) fn shown_id<'a>(&self, stored: &'a str) -> &'a str {
        if self.key.is_some() { split_session_id(stored).1 } else { stored }
    }

    /// `None` stands for an agent file of its own.
    pub(crate) fn may_use_agent(&self, slug: Option<&str>) -> bool {
        self.key().is_none_or(|key| key.settings.agents.is_none()) || slug.is_some_and(|slug| self.names_agent(slug))
    }

    /// An agent that the key names may use its own models.
    pub(crate) fn may_use_model(&self, model: &str, agent: Option<&str>) -> bool {
        let Some(names) = self.key().and_then(|key| key.settings.models.as_ref()) else { return true };
        let stands_for_it = |name: &String| {
            let models = self.config.iter().filter(|_| !name.contains('*')).flat_map(|config| config.resolve(name));
            matches_pattern(name, model) || models.flatten().any(|named| named.to_string() == model)
        };
        agent.is_some_and(|slug| self.names_agent(slug)) || names.iter().any(stands_for_it)
    }

    fn names_agent(&self, slug: &str) -> bool {
        self.key().and_then(|key| key.settings.agents.as_ref()).is_some_and(|slugs| slugs.iter().any(|it| it == slug))
    }

    /// Counts a request against the key's rate. If it is one too many, gives the time after which the next may come.
    pub(crate) async fn count_request(&self) -> sqlx::Result<Option<Duration>> {
        let Some((cached, record)) = &self.key else { return Ok(None) };
        let Some(interval) = record.settings.requests_per_minute.map(|rate| Duration::from_mins(1) / rate.get()) else {
            return Ok(None);
        };
        Ok((!cached.database.count_request(&record.row.id, interval).await?).then_some(interval))
    }

    /// Says so if the key's budget is spent.
    pub(crate) async fn spent_budget(&self) -> sqlx::Result<Option<String>> {
        let Some((cached, known)) = self.key.as_ref().filter(|(_, it)| it.settings.budget.is_some()) else {
            return Ok(None);
        };
        let record = KeyRecord::read(&cached.database, &known.row.id).await?;
        let spent = record.and_then(|record| record.settings.budget.filter(|it| record.account().is_spent(*it)));
        Ok(spent.map(|budget| budget.spent_message()))
    }

    pub(crate) fn is_valid(&self) -> bool {
        self.key().is_none_or(KeyRecord::is_valid) && self.token.as_ref().is_none_or(|(_, end)| Timestamp::now() < *end)
    }

    /// Completes once its key has been revoked, or its key or token has expired.
    pub(crate) async fn revoked(&self) {
        let key = async {
            let Some((cached, _)) = &self.key else { return pending().await };
            cached.revoked().await;
        };
        let token = async {
            let Some((_, expiry)) = &self.token else { return pending().await };
            tokio::time::sleep(expiry.duration_since(Timestamp::now()).try_into().unwrap_or_default()).await;
        };
        tokio::select! {
            () = key => {}
            () = token => {}
        }
    }
}
