//! Tools that a client declares and runs itself.
//!
//! They become turn options. A name that providers refuse is replaced, and the client's own is kept in the tool's
//! `meta`, where any later stream finds it in the log.

use std::collections::HashMap;

use outboard::Json;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const MAX_NAME_BYTES: usize = 64;

/// An item of an agent file's `tools`. It has only these fields, so no client can give it a command or a URL.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ClientTool {
    name: String,
    description: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    input: Option<Json>,
    run_by: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    meta: Option<Meta>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Meta {
    client_name: String,
}

#[derive(Serialize, Deserialize)]
struct Options<T> {
    tools: Vec<T>,
}

impl ClientTool {
    pub(crate) fn new(client_name: String, description: String, input: Option<Json>) -> ClientTool {
        let (name, meta) = match replacement(&client_name) {
            Some(name) => (name, Some(Meta { client_name })),
            None => (client_name, None),
        };
        ClientTool { name, description, input, run_by: "caller", meta }
    }

    /// The turn options that add `tools`.
    pub(crate) fn options(tools: Vec<ClientTool>) -> Option<Json> {
        (!tools.is_empty()).then(|| Json::of(&Options { tools }).expect("plain data serializes"))
    }
}

/// The client's name for each tool in a turn's `options` that the model knows by another.
pub(super) fn client_names(options: &Json) -> HashMap<String, String> {
    #[derive(Deserialize)]
    struct Renamed {
        name: String,
        meta: Meta,
    }

    let tools = options.decode().map_or_else(|_| Vec::new(), |options: Options<Json>| options.tools);
    tools.iter().filter_map(|tool| tool.decode().ok()).map(|it: Renamed| (it.name, it.meta.client_name)).collect()
}

fn replacement(name: &str) -> Option<String> {
    let is_allowed = |character: char| character.is_ascii_alphanumeric() || matches!(character, '_' | '-');
    let starts_well = name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_');
    if starts_well && name.len() <= MAX_NAME_BYTES && name.chars().all(is_allowed) {
        return None;
    }
    // The hash keeps `a.b` apart from `a/b`.
    let (readable, hash) = (name.replace(|it| !is_allowed(it), "_"), format!("{:x}", Sha256::digest(name)));
    Some(format!("_{readable:.54}_{hash:.8}"))
}
