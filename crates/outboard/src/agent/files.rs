//! Finds the bytes of a session's files, and a safe place for them on disk.

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use tokio::io::AsyncWriteExt;

use super::{Agent, rung::Connection};
use crate::{
    Attachment, Error, ErrorKind, File, Json, Result,
    conversation::{Location, Origin},
    session::TurnLog,
    transport::{self, Body},
};

/// The most that one produced file may hold.
pub(super) const MAX_FILE_BYTES: usize = 1 << 30;
/// File systems allow 255 bytes, and a number may be added.
const MAX_NAME_BYTES: usize = 200;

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
    pub(super) async fn describe(&mut self, agent: &Agent) -> Result<()> {
        if let Place::Provider { origin, metadata: Some(path), .. } = &self.place
            && self.file.name == self.file.id
        {
            let link = &connection(agent, origin)?.link;
            link.describe(path, &mut self.file).await.map_err(|failure| link.redacted(failure))?;
        }
        Ok(())
    }

    /// The size, if it is known, and the bytes.
    pub(super) async fn open(&self, agent: &Agent) -> Result<(Option<u64>, Body)> {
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
                return Ok(link.download(content).await.map_err(|failure| link.redacted(failure))?);
            }
        };
        Ok((Some(bytes.len() as u64), stream::iter([Ok(bytes)]).boxed()))
    }

    pub(super) async fn fetch(mut self, agent: &Agent) -> Result<(File, Bytes)> {
        // The bytes are worth having even with no name.
        let _ = self.describe(agent).await;
        let body = transport::collect(self.open(agent).await?.1, MAX_FILE_BYTES).await;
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

pub(super) fn unwritable(folder: &Path, error: io::Error) -> Error {
    Error::new(ErrorKind::Io, format!("cannot write to {}", folder.display())).caused_by(error)
}

/// [Creates](create) a file with `bytes` in it, or leaves none.
pub(super) async fn write(folder: &Path, wanted: &str, bytes: &[u8]) -> Result<PathBuf> {
    let (path, mut file) = create(folder, wanted).await.map_err(|error| unwritable(folder, error))?;
    if let Err(error) = file.write_all(bytes).await.and(file.flush().await) {
        let _ = tokio::fs::remove_file(path).await;
        return Err(unwritable(folder, error));
    }
    Ok(path)
}

/// Creates a new file in `folder`, with a name as close to `wanted` as is safe and free.
pub(super) async fn create(folder: &Path, wanted: &str) -> io::Result<(PathBuf, tokio::fs::File)> {
    tokio::fs::create_dir_all(folder).await?;
    let name = safe_name(wanted);
    let (stem, extension) = name.split_at(name.rfind('.').unwrap_or(name.len()));
    for number in 1.. {
        let path = folder.join(if number == 1 { name.clone() } else { format!("{stem}-{number}{extension}") });
        match tokio::fs::File::create_new(&path).await {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            created => return Ok((path, created?)),
        }
    }
    unreachable!("some number is free")
}

/// The last part of a path that a model chose, as a plain, visible file name on any system.
fn safe_name(wanted: &str) -> String {
    let last = wanted.rsplit(['/', '\\']).next().unwrap_or_default();
    let last = &last[last.ceil_char_boundary(last.len().saturating_sub(MAX_NAME_BYTES))..];
    let name = last.replace(|letter: char| !letter.is_alphanumeric() && !" ._-+(),".contains(letter), "_");
    let name = name.trim_matches(['.', ' ', '-']);
    let stem = name.split('.').next().unwrap_or_default().trim_end_matches(|c: char| c.is_ascii_digit()).to_lowercase();
    match &*stem {
        _ if name.is_empty() => "file".into(),
        "con" | "prn" | "aux" | "nul" | "com" | "lpt" => format!("_{name}"),
        _ => name.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::safe_name;

    #[test]
    fn a_name_stays_a_visible_file_in_the_folder() {
        let cases = [
            ("chart.png", "chart.png"),
            ("売上 2026.csv", "売上 2026.csv"),
            ("../../etc/passwd", "passwd"),
            ("C:\\Windows\\a:b.txt", "a_b.txt"),
            (".bashrc", "bashrc"),
            ("..", "file"),
            ("a\u{1b}[2J\n\0.txt", "a__2J__.txt"),
            ("NUL.txt", "_NUL.txt"),
        ];
        for (wanted, name) in cases {
            assert_eq!(safe_name(wanted), name);
        }
        assert_eq!(safe_name(&format!("{}.png", "é".repeat(300))), format!("{}.png", "é".repeat(98)));
    }
}
