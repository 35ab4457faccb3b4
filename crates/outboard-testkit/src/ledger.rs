//! What the provider remembers between requests.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::file::{Download, Upload};
use crate::json::{Json, is_one_of};
use crate::protocol::Wire;
use crate::request::Request;

#[derive(Default)]
pub(crate) struct Ledger {
    last_id: u64,
    /// The account that owns each live container.
    containers: HashMap<String, u64>,
    expired: HashSet<String>,
    /// Raw replies and blocks as they were served. Opaque values in them are the provider's own.
    verbatim: Vec<String>,
    /// How many of those were served before containers last expired.
    verbatim_expired: usize,
    pub(crate) trust_unknown: bool,
    pub(crate) uploads: Vec<Upload>,
    pub(crate) downloads: HashMap<String, Download>,
    /// Responses: the ids of stored responses and of their items.
    pub(crate) stored: HashSet<String>,
    /// Responses: the id of the item that followed each reasoning item.
    pub(crate) followers: HashMap<String, String>,
    /// Responses: the id of the reasoning item that preceded an item.
    pub(crate) reasons: HashMap<String, String>,
    /// Anthropic: fingerprints of the blocks of paused responses, on which a request may end.
    pub(crate) paused: HashSet<u64>,
    /// Anthropic: for the fingerprint of a thinking block, those of all the blocks of its response.
    pub(crate) orders: HashMap<u64, Vec<u64>>,
}

#[derive(PartialEq)]
pub(crate) enum Container {
    Live,
    Expired,
    OtherAccount,
    Unknown,
}

impl Ledger {
    /// The next id. Ids that occur in `history` are skipped, since another fake may have issued them.
    pub(crate) fn id(&mut self, prefix: &str, history: &str) -> String {
        loop {
            self.last_id += 1;
            let id = format!("{prefix}{:06}", self.last_id);
            if !history.contains(&id) {
                return id;
            }
        }
    }

    pub(crate) fn create_container(&mut self, prefix: &str, request: &Request) -> String {
        let id = self.id(prefix, request.raw());
        self.containers.insert(id.clone(), request.account());
        id
    }

    pub(crate) fn container(&self, id: &str, account: u64) -> Container {
        match self.containers.get(id) {
            Some(owner) if *owner == account => Container::Live,
            Some(_) => Container::OtherAccount,
            None if self.has_expired(id) => Container::Expired,
            None if self.trusts(id) => Container::Live,
            None => Container::Unknown,
        }
    }

    pub(crate) fn has_expired(&self, id: &str) -> bool {
        self.expired.contains(id) || self.verbatim[..self.verbatim_expired].iter().any(|served| served.contains(id))
    }

    pub(crate) fn expire_containers(&mut self) {
        self.expired.extend(self.containers.drain().map(|(id, _)| id));
        self.verbatim_expired = self.verbatim.len();
    }

    pub(crate) fn has_file(&self, wire: Wire, id: &str) -> bool {
        self.uploads.iter().any(|upload| upload.id() == id && upload.wire() == wire)
            || self.downloads.contains_key(id)
            || self.trusts(id)
    }

    pub(crate) fn remember_verbatim(&mut self, served: &str) {
        // JSON encoders differ in whether they escape these two characters of base64.
        let served = served.replace("\\u003d", "=").replace("\\/", "/");
        if self.verbatim.last() != Some(&served) {
            self.verbatim.push(served);
        }
    }

    /// Whether a raw reply or block held this string, as a key or as a value.
    pub(crate) fn served(&self, string: &str) -> bool {
        !string.is_empty() && !self.verbatim.is_empty() && {
            let quoted = format!("\"{string}\"");
            self.verbatim.iter().any(|served| served.contains(&quoted))
        }
    }

    /// The first key of `object` that is neither among the space-separated `known` ones nor the provider's own.
    pub(crate) fn unknown_key<'a>(&self, object: &'a Value, known: &str) -> Option<&'a str> {
        object.keys().find(|key| !is_one_of(key, known) && !self.served(key))
    }

    /// Whether to accept an opaque value or id that the fake did not make.
    pub(crate) fn trusts(&self, value: &str) -> bool {
        (self.trust_unknown && !value.is_empty()) || self.served(value)
    }
}
