//! All tenants share the accounts at the providers, so we note whose each container, file and response is.

use std::collections::HashMap;

use outboard::{Error, ErrorKind, Json, Report};

use super::{answers::to_json, keys::Key};
use crate::{
    host::{Record, Records},
    json::short_strings,
    problem::{Problem, Result, quote},
    shared::Shared,
};

/// How the vendors' ids of those things start.
const PREFIXES: &[&str] = &["container_", "cntr_", "file_", "file-", "cfile_", "assistant-", "resp_"];

/// The record that `id` is `tenant`'s. It outlives the conversation, as the thing at the provider can.
pub fn claim(tenant: &str, id: &str) -> Record {
    Record { key: key(id), value: to_json(&tenant), session: None }
}

/// The ids of the files and the container that a provider made in a turn.
pub fn made_ids(report: &Report) -> impl Iterator<Item = String> {
    let files = report.files().iter().flat_map(|file| std::iter::once(&file.id).chain(&file.container)).cloned();
    files.chain(report.native().and_then(|native| native.container))
}

/// Fails if `body` names anything of another tenant's, in whichever field, or is nested too deeply.
pub(crate) async fn refuse_others_ids(shared: &Shared, tenant: &str, body: &Json) -> Result<()> {
    match others_id(&*shared.records, tenant, named_ids(body)?).await? {
        Some(id) => Err(Problem::invalid(format!("there is no container, file or response {:?}", quote(&id)))),
        None => Ok(()),
    }
}

/// An id in `json` that another tenant has [claimed](claim), if there is one.
pub async fn find_others_id(records: &dyn Records, tenant: &str, json: &Json) -> outboard::Result<Option<String>> {
    let named = named_ids(json).map_err(|problem| Error::new(ErrorKind::Usage, &problem.message))?;
    others_id(records, tenant, named).await
}

/// The strings that could be ids, by the keys of their records.
fn named_ids(json: &Json) -> Result<HashMap<String, String>> {
    let mut named = HashMap::new();
    short_strings(json, |text| {
        // A file's id can also be a part of the path that it is fetched from.
        for word in text.split('/').filter(|word| PREFIXES.iter().any(|prefix| word.starts_with(prefix))) {
            // Every id has a digit or a capital, and keys such as `file_path` have none.
            if !word.bytes().all(|it| it.is_ascii_lowercase() || it == b'_') {
                named.insert(key(word), word.to_owned());
            }
        }
    })?;
    Ok(named)
}

async fn others_id(
    records: &dyn Records,
    tenant: &str,
    mut named: HashMap<String, String>,
) -> outboard::Result<Option<String>> {
    if named.is_empty() {
        return Ok(None);
    }
    let (owners, own) = (records.get(&Vec::from_iter(named.keys().cloned())).await?, to_json(&tenant));
    Ok(owners.iter().find(|(_, owner)| *owner != own).and_then(|(key, _)| named.remove(key)))
}

fn key(id: &str) -> String {
    Key::new("owner", "").and(id).finish()
}
