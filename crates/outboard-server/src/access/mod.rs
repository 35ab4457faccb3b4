//! Who may use the server: its own token, keys, and tokens for one session.

mod account;
mod budget;
mod cached;
mod caller;
mod key;
mod settings;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use jiff::Timestamp;
use outboard::Config;

use self::cached::CachedKey;
pub(crate) use self::caller::{Caller, Level};
pub(crate) use self::key::KeyRecord;
pub(crate) use self::settings::{Budget, Settings};
use crate::database::{Database, digest};
use crate::token::{Token, random_token};

const TOKEN_PREFIX: &str = "obt_";

pub(crate) struct Access {
    own_token: Token,
    database: Database,
    /// Says what the aliases in a key's `models` stand for.
    config: Config,
    /// This process's name in the keys' accounts.
    replica: String,
    /// Those that have been used here, by id.
    keys: Mutex<HashMap<String, Arc<CachedKey>>>,
}

impl Access {
    pub(crate) fn new(own_token: &str, database: Database, config: Config) -> Access {
        Access { own_token: Token::new(own_token), database, config, replica: random_token(), keys: Mutex::default() }
    }

    /// `None` if `secret` is wrong, revoked or expired.
    pub(crate) async fn authenticate(&self, secret: &str) -> sqlx::Result<Option<Caller>> {
        if Token::new(secret) == self.own_token {
            return Ok(Some(Caller::default()));
        }
        let caller = match KeyRecord::id_in(secret) {
            Some(id) => self.of_key(Some(&id)).await?.filter(|it| it.key().is_some_and(|key| key.has_secret(secret))),
            None if secret.starts_with(TOKEN_PREFIX) => self.of_token(secret).await?,
            None => None,
        };
        Ok(caller.filter(Caller::is_valid))
    }

    /// The holder of a key, even a revoked one, or with no `id`, of the server's own token.
    pub(crate) async fn of_key(&self, id: Option<&str>) -> sqlx::Result<Option<Caller>> {
        let Some(id) = id else { return Ok(Some(Caller::default())) };
        let known = self.keys().get(id).cloned();
        let cached = match known {
            Some(cached) => cached,
            None => {
                let Some(record) = KeyRecord::read(&self.database, id).await? else { return Ok(None) };
                let new = || Arc::new(CachedKey::new(&self.database, record, &self.replica));
                self.keys().entry(id.to_owned()).or_insert_with(new).clone()
            }
        };
        let record = cached.record().await?;
        Ok(Some(Caller { key: Some((cached, record)), token: None, config: Some(self.config.clone()) }))
    }

    /// Makes a token that can do what `caller` can, in one session alone.
    pub(crate) async fn make_token(&self, caller: &Caller, session: &str, expiry: Timestamp) -> sqlx::Result<String> {
        let (secret, key) = (format!("{TOKEN_PREFIX}{}", random_token()), caller.key().map(|key| &*key.row.id));
        self.database.add_token(&digest(&secret), session, key, expiry).await.map(|()| secret)
    }

    /// Has a change to a key take effect here at once. Other replicas find it within a second.
    pub(crate) async fn reload(&self, id: &str) -> sqlx::Result<()> {
        let known = self.keys().get(id).cloned();
        if let Some(cached) = known
            && let Some(record) = KeyRecord::read(&self.database, id).await?
        {
            cached.set(record).await;
        }
        Ok(())
    }

    async fn of_token(&self, secret: &str) -> sqlx::Result<Option<Caller>> {
        let Some((session, key, expiry)) = self.database.token(&digest(secret)).await? else { return Ok(None) };
        Ok(self.of_key(key.as_deref()).await?.map(|maker| Caller { token: Some((session, expiry)), ..maker }))
    }

    fn keys(&self) -> MutexGuard<'_, HashMap<String, Arc<CachedKey>>> {
        self.keys.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
