//! All tenants share the accounts at the providers, so we note whose each container, file and response is.

use std::collections::HashMap;

use outboard::Json;

use super::{
    answers::{get, to_json},
    keys::Key,
};
use crate::{
    host::Record,
    json::short_strings,
    problem::{Problem, Result, quote},
    shared::Shared,
};

/// How the vendors' ids of those things start.
const PREFIXES: &[&str] = &["container_", "cntr_", "file_", "file-", "cfile_", "assistant-", "resp_"];

/// It outlives the conversation, as the thing at the provider can.
pub(crate) fn claim(tenant: &str, id: &str) -> Record {
    Record { key: key(id), value: to_json(&tenant), session: None }
}

/// Fails if `body` names anything of another tenant's, in whichever field, or is nested too deeply.
pub(crate) async fn refuse_others_ids(shared: &Shared, tenant: &str, body: &Json) -> Result<()> {
    let mut named = HashMap::new();
    short_strings(body, |text| {
        // Every id has a digit or a capital, and keys such as `file_path` have none.
        if PREFIXES.iter().any(|prefix| text.starts_with(prefix))
            && !text.bytes().all(|it| it.is_ascii_lowercase() || it == b'_')
        {
            named.insert(key(&text), text);
        }
    })?;
    let (owners, own) = (get(shared, named.keys().cloned().collect()).await?, to_json(&tenant));
    match owners.iter().find(|(_, owner)| **owner != own).and_then(|(key, _)| named.get(key)) {
        Some(id) => Err(Problem::invalid(format!("there is no container, file or response {:?}", quote(id)))),
        None => Ok(()),
    }
}

fn key(id: &str) -> String {
    Key::new("owner", "").and(id).finish()
}
