//! Streams a file to a safe place on disk.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use futures_util::TryStreamExt;
use tokio::{io::AsyncWriteExt, task::spawn_blocking};

use super::{
    Agent,
    files::{MAX_FILE_BYTES, Produced, broken, too_large},
};
use crate::{
    error::{Error, ErrorKind, Result},
    event::FileDelta,
    message::File,
    provider::transport::Body,
};

/// File systems allow 255 bytes, and a number may be added.
const MAX_NAME_BYTES: usize = 200;

/// A file on its way to disk. Dropped before it is [kept](Self::keep), it leaves nothing there.
pub(super) struct Download {
    file: File,
    body: Body,
    saved: u64,
    out: tokio::fs::File,
    claim: Claim,
}

/// A file that we created, and remove again unless it is kept.
struct Claim {
    path: PathBuf,
    is_kept: bool,
}

impl Download {
    pub(super) async fn begin(produced: &mut Produced, agent: &Agent, folder: &Path) -> Result<Self> {
        let body = produced.open(agent).await?;
        let (place, name) = (folder.to_owned(), safe_name(&produced.file.name));
        let created = spawn_blocking(move || create(&place, &name)).await.unwrap_or_else(|error| Err(error.into()));
        let (out, claim) = created.map_err(|error| unwritable(folder, error))?;
        Ok(Self { file: produced.file.clone(), body, saved: 0, out: out.into(), claim })
    }

    /// Saves the next chunk and tells of it. After `None` the file is whole.
    pub(super) async fn advance(&mut self) -> Result<Option<FileDelta>> {
        let failed = |error| unwritable(&self.claim.path, error);
        let Some(chunk) = self.body.try_next().await.map_err(broken)? else {
            return self.out.flush().await.map(|()| None).map_err(failed);
        };
        self.saved += chunk.len() as u64;
        if self.saved > MAX_FILE_BYTES as u64 {
            return Err(too_large());
        }
        self.out.write_all(&chunk).await.map_err(failed)?;
        let File { id, name, size, .. } = &self.file;
        Ok(Some(FileDelta { id: id.clone(), name: name.clone(), saved: self.saved, size: *size }))
    }

    pub(super) fn keep(mut self) -> File {
        self.claim.is_kept = true;
        File { size: Some(self.saved), path: Some(self.claim.path.clone()), ..self.file }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if !self.is_kept {
            let _ = fs::remove_file(&self.path);
        }
    }
}

fn unwritable(path: &Path, error: io::Error) -> Error {
    Error::new(ErrorKind::Io, format!("cannot write to {}", path.display())).caused_by(error)
}

/// Creates a new file in `folder`, with a number in its name if that is taken.
fn create(folder: &Path, name: &str) -> io::Result<(fs::File, Claim)> {
    fs::create_dir_all(folder)?;
    let (stem, extension) = name.split_at(name.rfind('.').unwrap_or(name.len()));
    for number in 1.. {
        let path = folder.join(if number == 1 { name.into() } else { format!("{stem}-{number}{extension}") });
        match fs::File::create_new(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            created => return Ok((created?, Claim { path, is_kept: false })),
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
