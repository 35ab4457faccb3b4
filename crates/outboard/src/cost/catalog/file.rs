//! A user's newer price table: the `data.json` that genai-prices publishes.

use std::{
    collections::BTreeMap,
    fs::File,
    io::Read,
    sync::{Arc, Mutex, PoisonError},
};

use serde::Deserialize;

use super::Listing;
use crate::{
    error::{Error, Result},
    text::clip,
};

/// The variable that names the file.
pub(super) const VARIABLE: &str = "OUTBOARD_PRICES";
const MAX_BYTES: u64 = 32 << 20;

#[derive(Debug, Deserialize)]
pub(super) struct Table {
    providers: Vec<Seller>,
}

#[derive(Debug, Deserialize)]
struct Seller {
    id: String,
    models: Vec<Checked>,
}

/// A listing whose patterns compile. One that did not would never match, and nobody would be told.
#[derive(Debug, Deserialize)]
#[serde(try_from = "Listing")]
struct Checked(Listing);

impl TryFrom<Listing> for Checked {
    type Error = String;

    fn try_from(listing: Listing) -> Result<Self, String> {
        listing.r#match.check()?;
        Ok(Self(listing))
    }
}

impl Table {
    /// A process reads each file once, however many agents it builds.
    pub(super) fn load(path: &str) -> Result<Arc<Self>> {
        static LOADED: Mutex<BTreeMap<String, Arc<Table>>> = Mutex::new(BTreeMap::new());

        let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(table) = loaded.get(path) {
            return Ok(table.clone());
        }
        let table = Self::read(path).map_err(|why| Error::usage(format!("{VARIABLE}: {path}: {why}")))?;
        Ok(loaded.entry(path.into()).or_insert(Arc::new(table)).clone())
    }

    fn read(path: &str) -> Result<Self, String> {
        let mut bytes = Vec::new();
        let read = File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
        if read.map_err(|error| error.to_string())? as u64 > MAX_BYTES {
            return Err(format!("the file is larger than the limit of {} MiB", MAX_BYTES >> 20));
        }
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        // Before its third version the file was the bare list.
        let table = match json.trim_ascii_start().first() {
            Some(b'[') => serde_json::from_slice(json).map(|providers| Self { providers }),
            _ => serde_json::from_slice(json),
        };
        let table = table.map_err(|error| {
            let (said, line, column) = (error.to_string(), error.line(), error.column());
            let why = said.rsplit_once(" at line ").map_or(&*said, |(why, _)| why);
            format!("line {line}, column {column}: {}. The file must be a data.json of genai-prices", clip(why, 200))
        })?;
        if table.providers.iter().all(|seller| seller.models.is_empty()) {
            return Err("the file lists no model".into());
        }
        Ok(table)
    }

    pub(super) fn find(&self, seller: &str, name: &str) -> Option<&Listing> {
        self.listings(seller).find(|listing| listing.r#match.accepts(name))
    }

    pub(super) fn listings(&self, seller: &str) -> impl Iterator<Item = &Listing> {
        self.providers.iter().filter(move |it| it.id == seller).flat_map(|seller| &seller.models).map(|model| &model.0)
    }
}
