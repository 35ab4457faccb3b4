//! What sets one vendor's API apart, and the user's account there.

use std::fmt;

use secrecy::SecretString;

use super::client::{Classify, Client, KeyHeader};
use crate::{
    cost::Usd,
    error::{Error, Result},
    provider::{Base, transport::Transport},
    tool::search::service::{Fetch, Query, ServiceFuture},
    variables::{Variables, missing},
};

pub(crate) struct Vendor {
    pub(crate) name: &'static str,
    /// As messages write it.
    pub(super) title: &'static str,
    /// With none, the user must say where the API is.
    pub(super) base_url: Option<&'static str>,
    pub(super) base_variable: &'static str,
    /// With none, a key is optional.
    pub(crate) key_variable: Option<&'static str>,
    pub(super) key_header: KeyHeader,
    pub(super) classify: Classify,
    pub(crate) search: Operation<Query>,
    pub(crate) fetch: Option<Operation<Fetch>>,
}

pub(crate) struct Operation<Input> {
    /// The most that it costs at list price, written as vendors print it: `2_50` is $2.50 per 1,000 uses.
    pub(super) cents_per_thousand: u64,
    pub(crate) run: for<'a> fn(&'a Client, &'a Input) -> ServiceFuture<'a>,
}

/// What the user set. The environment and the vendor's defaults give the rest.
#[derive(Clone, Default)]
pub(crate) struct Account {
    pub(crate) base_url: Option<String>,
    pub(crate) key: Option<SecretString>,
    pub(crate) key_variable: Option<String>,
    pub(crate) transport: Transport,
}

impl Vendor {
    /// Reads only variables. Fails if the base URL or the key is missing or unusable.
    pub(crate) fn client(&self, account: &Account) -> Result<Client> {
        let (name, variables) = (self.name, Variables::default());
        let base = account.base_url.clone().or_else(|| variables.get(self.base_variable));
        let base = base.as_deref().or(self.base_url).ok_or_else(|| {
            Error::usage(format!("{name} needs the URL of your instance: set its `baseUrl`, or {}", self.base_variable))
        })?;
        let key = match (&account.key, account.key_variable.as_deref().or(self.key_variable)) {
            (Some(key), _) => Some(key.clone()),
            (None, Some(variable)) => Some(variables.get(variable).ok_or_else(|| missing(variable))?.into()),
            (None, None) => None,
        };
        Ok(Client {
            title: self.title,
            base: Base::Given.resolve(Some(base), &variables)?,
            credential: key.as_ref().map(|key| self.key_header.with(key)).transpose()?,
            key,
            classify: self.classify,
            transport: account.transport.clone(),
        })
    }
}

impl<Input> Operation<Input> {
    pub(crate) fn price(&self) -> Usd {
        per_thousand(self.cents_per_thousand)
    }
}

/// The price of one use, from that of a thousand in cents.
pub(super) fn per_thousand(cents: u64) -> Usd {
    Usd::scaled(cents, 5)
}

impl Account {
    pub(crate) fn is_set(&self) -> bool {
        let has_transport = !matches!(self.transport, Transport::Network);
        self.base_url.is_some() || self.key.is_some() || self.key_variable.is_some() || has_transport
    }
}

impl fmt::Debug for Vendor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// A base URL that has not been checked yet may hold a password.
impl fmt::Debug for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Account").field("key_variable", &self.key_variable).finish_non_exhaustive()
    }
}
