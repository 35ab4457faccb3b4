//! Finds the bytes of a session's files.

use std::{io, sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use tokio::time::{Instant, timeout_at};

use super::{Agent, candidate::Connection};
use crate::{
    error::{Error, ErrorKind, Result},
    history::{SandboxFile, SandboxRun, TurnLog},
    json::Json,
    message::{BlockRole, File, Location, Origin},
    model::{Failure, Link},
    provider::transport::{self, Body},
    text::Fingerprint,
};

/// The most that one produced file may hold.
pub(super) const MAX_FILE_BYTES: usize = 1 << 30;

/// How long a provider may take to list and name the files of a turn, whose end waits for that.
pub(super) const LOOKUP_TIMEOUT: Duration = Duration::from_secs(15);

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

/// A container whose files a response names only if its answer cites them.
pub(super) struct Container {
    pub(super) id: String,
    origin: Origin,
}

impl Container {
    /// Those in which a turn ran code. Only the Responses API has them: elsewhere a result names all its files.
    pub(super) fn used_in(turn: &TurnLog) -> Vec<Self> {
        let mut used: Vec<Self> = Vec::new();
        let replies = turn.steps.iter().map(|step| &step.reply);
        for reply in replies.filter(|reply| reply.origin.wire == "responses") {
            // A reply keeps only its last container, and each tool can have its own.
            let calls =
                reply.blocks.iter().filter(|block| !matches!(block.role, BlockRole::Text | BlockRole::Reasoning));
            let named = calls.filter_map(|call| {
                call.raw.text_at("/container_id").or_else(|| call.raw.text_at("/environment/container_id"))
            });
            for id in named.map(String::from).chain(reply.container.clone()) {
                if !id.is_empty() && used.iter().all(|known| known.id != id) {
                    used.push(Self { id, origin: reply.origin.clone() });
                }
            }
        }
        used
    }

    /// The files that code has written in it, in any turn, and why some may be missing.
    pub(super) async fn list(&self, agent: &Agent, deadline: Instant) -> (Vec<Produced>, Option<Failure>) {
        let mut files = Vec::new();
        let listing = async {
            let link = &connection(agent, &self.origin)?.link;
            link.list_container(&self.id, &mut files).await.map_err(|failure| link.redacted(failure))
        };
        let late = |_| Err(Failure::broken(format!("the provider did not answer within {LOOKUP_TIMEOUT:?}")));
        let failure = timeout_at(deadline, listing).await.unwrap_or_else(late).err();
        (files.into_iter().map(|file| self.locate(file)).collect(), failure)
    }

    fn locate(&self, file: File) -> Produced {
        let content = Link::content_path(&self.id, &file.id);
        Produced { file, place: Place::Provider { origin: self.origin.clone(), content, metadata: None } }
    }
}

impl Place {
    fn of(location: &Location, origin: &Origin, block_at: impl FnOnce(usize) -> Option<Json>) -> Self {
        match location.clone() {
            Location::Remote { content, metadata } => Self::Provider { origin: origin.clone(), content, metadata },
            Location::Inline { block, pointer } => Self::Block(block_at(block).unwrap_or_else(Json::null), pointer),
        }
    }
}

impl Produced {
    /// The files of a turn's responses, with whatever has been learnt of them since, and those found in its containers.
    pub(super) fn list(turn: &TurnLog) -> Vec<Self> {
        let mut list: Vec<Self> = Vec::new();
        let mut add = |file: &File, place| {
            if list.iter().all(|listed| listed.file.id != file.id) {
                let file = turn.files.iter().find(|known| known.id == file.id).unwrap_or(file).clone();
                list.push(Self { file, place });
            }
        };
        for reply in turn.steps.iter().map(|step| &step.reply) {
            for (file, location) in &reply.files {
                add(file, Place::of(location, &reply.origin, |at| Some(reply.blocks.get(at)?.raw.clone())));
            }
        }
        turn.sandbox_runs().flat_map(Self::of_run).for_each(|produced| add(&produced.file, produced.place));
        let uncited: Vec<_> = turn.files.iter().filter(|file| list.iter().all(|it| it.file.id != file.id)).collect();
        if !uncited.is_empty() {
            let containers = Container::used_in(turn);
            list.extend(uncited.into_iter().filter_map(|file| {
                let container = containers.iter().find(|it| file.container.as_ref() == Some(&it.id))?;
                Some(container.locate(file.clone()))
            }));
        }
        list
    }

    pub(super) fn of_run(run: &SandboxRun) -> impl Iterator<Item = Self> {
        run.files.iter().map(|SandboxFile { file, location, block }| Self {
            file: file.clone(),
            place: Place::of(location, &run.origin, |_| block.clone()),
        })
    }

    /// The file of a borrowed model's turn, as the turn that borrowed it stores it.
    pub(super) fn for_call(self, call_id: &str) -> Option<SandboxFile> {
        match self.place {
            Place::Here(_) => None,
            Place::Provider { content, metadata, .. } => {
                Some(SandboxFile { file: self.file, location: Location::Remote { content, metadata }, block: None })
            }
            Place::Block(block, pointer) => {
                // Its id is one of ours, which the other turn may have used too.
                let file = File { id: format!("{}_{:x}", self.file.id, Fingerprint::of(call_id).0), ..self.file };
                Some(SandboxFile { file, location: Location::Inline { block: 0, pointer }, block: Some(block) })
            }
        }
    }

    pub(super) fn attached(turn: &TurnLog) -> impl Iterator<Item = Self> {
        turn.attachments.iter().enumerate().map(|(index, attached)| Self {
            file: attached.file.describe(turn.id, index),
            place: Place::Here(attached.file.data().clone()),
        })
    }

    /// Whether the response gave only an id, and the provider can be asked for more.
    pub(super) fn lacks_name(&self) -> bool {
        matches!(self.place, Place::Provider { metadata: Some(_), .. }) && self.file.name == self.file.id
    }

    /// Asks the provider for a missing name, type and size. A file is worth having without them, so this cannot fail.
    pub(super) async fn describe(&mut self, agent: &Agent, deadline: Instant) {
        if self.lacks_name()
            && let Place::Provider { origin, metadata: Some(path), .. } = &self.place
            && let Ok(connection) = connection(agent, origin)
        {
            let _ = timeout_at(deadline, connection.link.describe(path, &mut self.file)).await;
        }
    }

    /// Starts on the bytes, and fills in what the provider says of the file.
    pub(super) async fn open(&mut self, agent: &Agent) -> Result<Body> {
        self.describe(agent, Instant::now() + LOOKUP_TIMEOUT).await;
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

    pub(super) async fn stream(mut self, agent: &Agent) -> Result<(File, BoxStream<'static, Result<Bytes>>)> {
        let mut size = 0;
        let within_limit = move |chunk: io::Result<Bytes>| {
            size += chunk.as_ref().map_or(0, Bytes::len);
            if size > MAX_FILE_BYTES { Err(too_large()) } else { chunk.map_err(broken) }
        };
        let chunks = self.open(agent).await?.map(within_limit).boxed();
        Ok((self.file, chunks))
    }

    pub(super) async fn fetch(mut self, agent: &Agent) -> Result<(File, Bytes)> {
        let body = transport::collect(self.open(agent).await?, MAX_FILE_BYTES).await;
        let bytes = body.map_err(broken)?.ok_or_else(too_large)?;
        self.file.size = Some(bytes.len() as u64);
        Ok((self.file, bytes.into()))
    }
}

pub(super) fn broken(error: io::Error) -> Error {
    Error::new(ErrorKind::Unavailable, "the download broke off").caused_by(error)
}

pub(super) fn too_large() -> Error {
    Error::new(ErrorKind::Io, format!("the file is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20))
}

/// A file can be fetched only from the endpoint that made it. A new key may belong to the same account.
fn connection(agent: &Agent, origin: &Origin) -> Result<Arc<Connection>> {
    let connections = || {
        let agents = std::iter::once(agent).chain(agent.0.toolbox.ways().flat_map(|ways| ways.borrowed()));
        agents.flat_map(|agent| &agent.0.candidates).filter_map(|candidate| candidate.connect().ok())
    };
    let same_key = connections().find(|connection| connection.link.origin.account == origin.account);
    same_key.or_else(|| connections().find(|connection| connection.link.origin.shares_endpoint(origin))).ok_or_else(
        || {
            let message = format!("the file is at {}, and the agent no longer has that endpoint", origin.provider);
            Error::new(ErrorKind::Credentials, message)
        },
    )
}
