//! Files that a user attaches.

use std::{fmt, io::Read, path::Path};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{File, media};
use crate::error::{Error, Result};

/// A file that goes with a message: an image, a PDF, or data for the provider's code sandbox.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", from = "Written")]
pub struct Attachment {
    name: String,
    media_type: String,
    #[serde(serialize_with = "to_base64")]
    #[schemars(with = "String")]
    data: Bytes,
}

/// An attachment as JSON, where its name and type may be missing or wrong.
#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
#[serde(rename_all = "camelCase")]
struct Written {
    name: Option<String>,
    media_type: Option<String>,
    /// In base64.
    #[serde(deserialize_with = "from_base64")]
    #[schemars(with = "String")]
    data: Bytes,
}

impl From<Written> for Attachment {
    fn from(Written { name, media_type, data }: Written) -> Self {
        media_type.into_iter().fold(Self::new(name.unwrap_or_else(|| "file".into()), data), Self::with_media_type)
    }
}

impl Attachment {
    /// The most that one message and its files may hold: 64 MiB.
    pub const MAX_BYTES: usize = 64 << 20;

    /// A file held in memory. Its media type comes from its bytes, or from `name` where they do not tell.
    pub fn new(name: impl Into<String>, data: impl Into<Bytes>) -> Self {
        let (name, data) = (name.into(), data.into());
        let media_type = media::media_type(&data, mime_guess::from_path(&name).first_or_octet_stream().as_ref());
        Self { name, media_type, data }
    }

    /// Reads a file. Fails if it cannot be read or is larger than [`MAX_BYTES`](Self::MAX_BYTES).
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let mut data = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| file.take(Self::MAX_BYTES as u64 + 1).read_to_end(&mut data))
            .map_err(|error| Error::cannot_read(path, error))?;
        if data.len() > Self::MAX_BYTES {
            return Err(too_large(path.display()));
        }
        Ok(Self::new(path.file_name().unwrap_or_default().to_string_lossy(), data))
    }

    /// Gives the media type, for a file whose bytes do not tell it.
    pub fn with_media_type(mut self, media_type: impl Into<String>) -> Self {
        self.media_type = media::media_type(&self.data, &media_type.into());
        self
    }

    /// The file's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The file's media type, such as `text/csv`.
    pub fn media_type(&self) -> &str {
        &self.media_type
    }

    /// The file's content.
    pub fn data(&self) -> &Bytes {
        &self.data
    }

    /// How events describe it, as the file at `index` of the turn `turn`.
    pub(crate) fn describe(&self, turn: u64, index: usize) -> File {
        let (media_type, size) = (Some(self.media_type.clone()), Some(self.data.len() as u64));
        File { media_type, size, ..File::new(&format!("attachment_{turn}_{}", index + 1), Some(&self.name)) }
    }

    /// Whether this is one of the four image formats that every vision model reads.
    pub(crate) fn is_image(&self) -> bool {
        matches!(self.media_type.as_str(), "image/png" | "image/jpeg" | "image/gif" | "image/webp")
    }

    pub(crate) fn is_pdf(&self) -> bool {
        self.media_type == "application/pdf"
    }

    /// The content, if it is UTF-8 text.
    pub(crate) fn text(&self) -> Option<&str> {
        let text = str::from_utf8(&self.data).ok().filter(|_| !self.is_image() && !self.is_pdf())?;
        Some(text.trim_start_matches('\u{feff}'))
    }

    /// About how many tokens it counts for with a model that takes it as it is.
    pub(crate) fn media_tokens(&self) -> u64 {
        media::tokens(&self.data, &self.media_type)
    }

    pub(crate) fn base64(&self) -> String {
        BASE64_STANDARD.encode(&self.data)
    }

    pub(crate) fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.base64())
    }
}

impl fmt::Debug for Attachment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Attachment({:?}, {}, {} bytes)", self.name, self.media_type, self.data.len())
    }
}

pub(super) fn too_large(what: impl fmt::Display) -> Error {
    Error::usage(format!("{what} is larger than the limit of {} MiB", Attachment::MAX_BYTES >> 20))
}

fn to_base64<S: Serializer>(data: &Bytes, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&BASE64_STANDARD.encode(data))
}

fn from_base64<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Bytes, D::Error> {
    BASE64_STANDARD
        .decode(String::deserialize(deserializer)?)
        .map(Bytes::from)
        .map_err(|error| de::Error::custom(format_args!("`data` is not base64: {error}")))
}
