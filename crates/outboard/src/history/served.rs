//! What the log keeps of served calls beside their events. A field may be added, but never renamed or removed.

use serde::{Deserialize, Serialize};

use crate::{
    cost::Usd,
    json::Json,
    message::{File, Location, Message, Origin},
};

/// How a served call bears on the turn's limits and on later calls.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Served {
    /// Those that count towards the tool's `maxUses`.
    pub(crate) uses: u64,
    /// Those that count towards `maxServerToolRequests`.
    pub(crate) metered: u64,
    /// What it may have cost beyond what is known.
    pub(crate) unreported: Usd,
    /// The turn's limits kept it from running.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_over_limit: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) runs: Vec<SandboxRun>,
}

/// A turn of a borrowed model that was asked to run code. The next goes on from it, and so has its container.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SandboxRun {
    pub(crate) origin: Origin,
    pub(crate) prompt: String,
    /// The fingerprints of the conversation's attachments that went with the prompt.
    pub(crate) attachments: Vec<u64>,
    pub(crate) answer: Vec<Message>,
    pub(crate) files: Vec<SandboxFile>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SandboxFile {
    pub(crate) file: File,
    pub(crate) location: Location,
    /// The block that holds an inline file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) block: Option<Json>,
}
