//! Finds the bytes of a session's files.

use std::{io, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use futures_util::{StreamExt, stream};

use super::{Agent, rung::Connection};
use crate::{
    Attachment, Error, ErrorKind, File, Json, Result,
    conversation::{Location, Origin},
    session::TurnLog,
    transport::{self, Body},
};

/// The most that one produced file may hold.
pub(super) const MAX_FILE_BYTES: usize = 1 << 30;

/// A file, and where its bytes are.
#[derive(Clone)]
pub(super) struct Produced {
    pub(super) file: File,
    place: Place,
}

#[derive(Clone)]
enum Place {
    Here(Bytes),
    /// Base64, at a JSON pointer into a block.
    Block(Json, String),
    Provider {
        origin: Origin,
        content: String,
        metadata: Option<String>,
    },
}

impl Produced {
    /// The files of a turn's responses, with whatever has been learnt of them since.
    pub(super) fn list(turn: &TurnLog) -> Vec<Self> {
        let mut list: Vec<Self> = Vec::new();
        for reply in turn.steps.iter().map(|step| &step.reply) {
            for (file, location) in &reply.files {
                let place = match location.clone() {
                    Location::Remote { content, metadata } => {
                        Place::Provider { origin: reply.origin.clone(), content, metadata }
                    }
                    Location::Inline { block, pointer } => Place::Block(
                        reply.blocks.get(block).map_or_else(Json::null, |block| block.raw.clone()),
                        pointer,
                    ),
                };
                if list.iter().all(|listed| listed.file.id != file.id) {
                    let file = turn.files.iter().find(|known| known.id == file.id).unwrap_or(file).clone();
                    list.push(Self { file, place });
                }
            }
        }
        list
    }

    pub(super) fn attached(turn: &TurnLog) -> impl Iterator<Item = Self> {
        turn.attachments.iter().enumerate().map(|(index, attached)| Self {
            file: attachment(turn.number, index, &attached.file),
            place: Place::Here(attached.file.data().clone()),
        })
    }

    /// Asks the provider for the file's name, if the response gave only an id.
    async fn describe(&mut self, agent: &Agent) -> Result<()> {
        if let Place::Provider { origin, metadata: Some(path), .. } = &self.place
            && self.file.name == self.file.id
        {
            let link = &connection(agent, origin)?.link;
            link.describe(path, &mut self.file).await.map_err(|failure| link.redacted(failure))?;
        }
        Ok(())
    }

    /// Starts on the bytes, and fills in what the provider says of the file.
    pub(super) async fn open(&mut self, agent: &Agent) -> Result<Body> {
        // The bytes are worth having even with no name.
        let _ = self.describe(agent).await;
        let bytes = match &self.place {
            Place::Here(bytes) => bytes.clone(),
            Place::Block(block, pointer) => {
                let block = block.to_value();
                let data = block.pointer(pointer).and_then(|data| BASE64_STANDARD.decode(data.as_str()?).ok());
                data.ok_or_else(|| Error::new(ErrorKind::NotFound, "the response holds no readable data for it"))?
                    .into()
            }
            Place::Provider { origin, content, .. } => {
                let link = &connection(agent, origin)?.link;
                let (size, body) = link.download(content).await.map_err(|failure| link.redacted(failure))?;
                self.file.size = size.or(self.file.size);
                return Ok(body);
            }
        };
        self.file.size = Some(bytes.len() as u64);
        Ok(stream::iter([Ok(bytes)]).boxed())
    }

    pub(super) async fn fetch(mut self, agent: &Agent) -> Result<(File, Bytes)> {
        let body = transport::collect(self.open(agent).await?, MAX_FILE_BYTES).await;
        let bytes = body.map_err(broken)?.ok_or_else(too_large)?;
        self.file.size = Some(bytes.len() as u64);
        Ok((self.file, bytes.into()))
    }
}

/// How events describe an attachment.
pub(super) fn attachment(turn: u64, index: usize, file: &Attachment) -> File {
    let (media_type, size) = (Some(file.media_type().into()), Some(file.data().len() as u64));
    File { media_type, size, ..File::new(&format!("attachment_{turn}_{}", index + 1), Some(file.name())) }
}

pub(super) fn broken(error: io::Error) -> Error {
    Error::new(ErrorKind::Unavailable, "the download broke off").caused_by(error)
}

pub(super) fn too_large() -> Error {
    Error::new(ErrorKind::Io, format!("the file is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20))
}

/// A file can be fetched only from the endpoint and account that made it.
fn connection(agent: &Agent, origin: &Origin) -> Result<Arc<Connection>> {
    let mut connections = agent.0.rungs.iter().filter_map(|rung| rung.connect().ok());
    connections.find(|connection| connection.link.origin.realm == origin.realm).ok_or_else(|| {
        let message = format!("the file is at {}, and the agent no longer has that endpoint and key", origin.provider);
        Error::new(ErrorKind::Credentials, message)
    })
}
