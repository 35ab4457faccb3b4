//! Files, as events and reports describe them.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A file that hosted code or image generation produced, or that a user attached.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
// In a client that is generated for JavaScript, the name `File` would hide the platform's own.
#[schemars(rename = "ProducedFile")]
pub struct File {
    /// The provider's id, or one of ours for a file that has none.
    pub id: String,
    /// The name that its maker gave it, else its id. A model chose it: do not use it as a path.
    pub name: String,
    /// The media type, where it is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub media_type: Option<String>,
    /// The size in bytes, where it is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<u64>,
    /// The provider's container that holds it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub container: Option<String>,
    /// Where it was saved, if it was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<PathBuf>,
}

impl File {
    pub(crate) fn new(id: &str, name: Option<&str>) -> Self {
        let media_type = name.and_then(media_type_of);
        Self { id: id.into(), name: name.unwrap_or(id).into(), media_type, ..Self::default() }
    }

    /// Takes the name and the type that a provider gives. Where that type says nothing, the name may.
    pub(crate) fn describe(&mut self, name: String, media_type: Option<String>) {
        let is_specific = |stated: &String| stated != "application/octet-stream";
        self.media_type = media_type.clone().filter(is_specific).or_else(|| media_type_of(&name)).or(media_type);
        self.name = name;
    }
}

fn media_type_of(name: &str) -> Option<String> {
    mime_guess::from_path(name).first_raw().map(str::to_owned)
}

/// Where the bytes of a produced file are.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Location {
    /// At the provider, under paths below its base URL. `metadata` gives the name, where the response did not.
    Remote { content: String, metadata: Option<String> },
    /// In the response itself: base64, at a JSON pointer into one of its blocks.
    Inline { block: usize, pointer: String },
}
