//! Files of JSON lines that survive a kill, and the errors of file access.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Seek, SeekFrom, Write},
    marker::PhantomData,
    path::{Path, PathBuf},
};

use serde::{Serialize, de::DeserializeOwned};

use crate::error::{Error, ErrorKind, Result};

pub(super) fn cannot_write(path: &Path, cause: io::Error) -> Error {
    Error::new(ErrorKind::Store, format!("cannot write {}", path.display())).caused_by(cause)
}

/// Runs work that reads or writes a whole file where it holds up no other task.
pub(super) async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let ended = tokio::task::spawn_blocking(work).await;
    ended.map_err(|error| Error::new(ErrorKind::Io, "the work on the batch's files broke off").caused_by(error))?
}

/// Writes `value` and a newline with one call, and returns how many bytes that is.
pub(super) fn write_line(mut file: impl Write, value: &impl Serialize) -> io::Result<u64> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    file.write_all(&line)?;
    Ok(line.len() as u64)
}

/// Reads the lines that [`write_line`] wrote. A last line that a kill cut short is not among them.
pub(super) struct Lines<T> {
    path: PathBuf,
    reader: BufReader<File>,
    line: Vec<u8>,
    /// Where the last whole line that was read ends.
    offset: u64,
    kind: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned> Lines<T> {
    /// `None` if there is no such file.
    pub(super) fn open_if_exists(path: &Path) -> Result<Option<Self>> {
        match File::open(path) {
            Ok(file) => {
                let (path, reader) = (path.into(), BufReader::new(file));
                Ok(Some(Self { path, reader, line: Vec::new(), offset: 0, kind: PhantomData }))
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(Error::cannot_read(path, error)),
        }
    }

    pub(super) fn open(path: &Path) -> Result<Self> {
        Self::open_if_exists(path)?.ok_or_else(|| Error::cannot_read(path, io::ErrorKind::NotFound.into()))
    }

    pub(super) fn offset(&self) -> u64 {
        self.offset
    }

    /// Goes on from the line that begins at `offset`.
    pub(super) fn seek(&mut self, offset: u64) -> Result<()> {
        let sought = match offset.checked_sub(self.offset).and_then(|ahead| i64::try_from(ahead).ok()) {
            // This keeps the buffer, which mostly holds the line already.
            Some(ahead) => self.reader.seek_relative(ahead),
            None => self.reader.seek(SeekFrom::Start(offset)).map(drop),
        };
        self.offset = offset;
        sought.map_err(|error| Error::cannot_read(&self.path, error))
    }

    pub(super) fn read(&mut self) -> Result<Option<T>> {
        self.line.clear();
        self.reader.read_until(b'\n', &mut self.line).map_err(|error| Error::cannot_read(&self.path, error))?;
        if !self.line.ends_with(b"\n") {
            return Ok(None);
        }
        self.offset += self.line.len() as u64;
        serde_json::from_slice(&self.line).map(Some).map_err(|error| {
            let message = format!("{} is damaged, or is from another release of Outboard", self.path.display());
            Error::new(ErrorKind::Store, message).caused_by(error)
        })
    }
}

/// A file that lines are added to.
#[derive(Debug)]
pub(super) struct Appender {
    path: PathBuf,
    file: File,
    length: u64,
}

impl Appender {
    /// The file is made if it is new. What follows the first `length` bytes is the start of a line, and is dropped.
    pub(super) fn open(path: &Path, length: u64) -> Result<Self> {
        let open = || {
            let mut file = File::options().write(true).create(true).truncate(false).open(path)?;
            if file.seek(SeekFrom::End(0))? != length {
                file.set_len(length)?;
                file.seek(SeekFrom::Start(length))?;
            }
            Ok(Self { path: path.into(), file, length })
        };
        open().map_err(|error| cannot_write(path, error))
    }

    pub(super) fn length(&self) -> u64 {
        self.length
    }

    /// Adds a line, and returns where it begins. After a failure, as on a full disk, no part of it stays.
    pub(super) fn append(&mut self, value: &impl Serialize) -> Result<u64> {
        let start = self.length;
        self.length += write_line(&self.file, value).map_err(|error| {
            let _ = self.file.set_len(start).and_then(|()| self.file.seek(SeekFrom::Start(start)));
            cannot_write(&self.path, error)
        })?;
        Ok(start)
    }

    /// Waits until the lines would survive a loss of power.
    pub(super) fn sync(&self) -> Result<()> {
        self.file.sync_data().map_err(|error| cannot_write(&self.path, error))
    }
}
