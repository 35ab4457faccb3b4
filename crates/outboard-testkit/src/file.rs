//! The files that clients upload and that hosted code produces.

use bytes::Bytes;

use crate::protocol::Wire;

/// A file that a client uploaded.
#[derive(Debug, Clone)]
pub struct Upload {
    pub(crate) id: String,
    pub(crate) wire: Wire,
    pub(crate) file: File,
}

impl Upload {
    /// The id that the fake gave the file.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// [`Wire::Anthropic`] or [`Wire::Responses`].
    pub fn wire(&self) -> Wire {
        self.wire
    }

    /// The file name.
    pub fn name(&self) -> &str {
        &self.file.name
    }

    /// The declared media type.
    pub fn media_type(&self) -> &str {
        &self.file.media_type
    }

    /// The content.
    pub fn bytes(&self) -> &[u8] {
        &self.file.bytes
    }
}

#[derive(Debug, Clone)]
pub(crate) struct File {
    pub(crate) name: String,
    pub(crate) media_type: String,
    pub(crate) bytes: Bytes,
}

/// A file that hosted code produced.
pub(crate) struct Download {
    pub(crate) file: File,
    /// The container that must still be alive to serve it, on OpenAI.
    pub(crate) container: Option<String>,
}
