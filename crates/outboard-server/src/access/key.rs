//! A key as it is stored.

use jiff::Timestamp;

use super::account::Account;
use super::settings::Settings;
use crate::database::{Database, KeyRow, digest, from_json, to_json};
use crate::token::random_token;

const SECRET_PREFIX: &str = "obk_";
const ID_DIGITS: usize = 16;

#[derive(Debug)]
pub(crate) struct KeyRecord {
    pub(crate) row: KeyRow,
    pub(crate) settings: Settings,
    account: Account,
}

impl KeyRecord {
    /// Stores a new key, and also gives its secret, of which only a digest is kept. By default it is its own tenant.
    pub(crate) async fn create(
        database: &Database,
        tenant: Option<String>,
        settings: Settings,
    ) -> sqlx::Result<(KeyRecord, String)> {
        let digits = &random_token()[..ID_DIGITS];
        let (id, secret) = (format!("key_{digits}"), format!("{SECRET_PREFIX}{digits}{}", random_token()));
        let account = Account::default();
        let row = KeyRow {
            tenant: tenant.unwrap_or_else(|| id.clone()),
            id,
            digest: digest(&secret),
            created: Timestamp::now().as_microsecond(),
            revoked: None,
            settings: to_json(&settings),
            account: to_json(&account),
        };
        database.add_key(&row).await?;
        Ok((KeyRecord { row, settings, account }, secret))
    }

    /// The id of the key that `secret` would be for. It may not be that key's secret.
    pub(super) fn id_in(secret: &str) -> Option<String> {
        Some(format!("key_{}", secret.strip_prefix(SECRET_PREFIX)?.get(..ID_DIGITS)?))
    }

    pub(crate) async fn read(database: &Database, id: &str) -> sqlx::Result<Option<KeyRecord>> {
        let row = if id.contains('\0') { None } else { database.key(id).await? };
        row.map(KeyRecord::of).transpose()
    }

    pub(crate) fn of(row: KeyRow) -> sqlx::Result<KeyRecord> {
        Ok(KeyRecord { settings: from_json(&row.settings)?, account: from_json(&row.account)?, row })
    }

    pub(super) fn has_secret(&self, secret: &str) -> bool {
        self.row.digest == digest(secret)
    }

    pub(super) fn is_valid(&self) -> bool {
        self.row.revoked.is_none() && self.settings.expires_at.is_none_or(|expiry| Timestamp::now() < expiry)
    }

    /// As it stands now.
    pub(crate) fn account(&self) -> Account {
        self.account.clone().at(self.settings.budget, Timestamp::now())
    }

    /// Stores these, unless the key has changed since it was read. Says whether it did.
    pub(crate) async fn replace(
        &self,
        database: &Database,
        settings: Option<&Settings>,
        account: &Account,
    ) -> sqlx::Result<bool> {
        if settings.is_none() && *account == self.account {
            return Ok(true);
        }
        let settings = settings.map_or_else(|| self.row.settings.clone(), to_json);
        database.replace_key(&self.row, &settings, &to_json(account)).await
    }
}
