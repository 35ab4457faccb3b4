//! A lock on a name that the operating system gives up when its process dies.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

#[derive(Debug)]
pub(super) struct LockFile {
    path: PathBuf,
    _file: File,
}

impl LockFile {
    /// Locks `name`, which may be any text, with a file in `folder`. `None` if someone else has it.
    pub(super) fn try_new(folder: &Path, name: &str) -> io::Result<Option<LockFile>> {
        let path = path(folder, name);
        create_private_folders(folder)?;
        loop {
            let file = private_file().create(true).open(&path)?;
            match file.try_lock() {
                Ok(()) if is_unlinked(&file)? => {}
                Ok(()) => return Ok(Some(LockFile { path, _file: file })),
                Err(TryLockError::WouldBlock) => return Ok(None),
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
    }

    pub(super) fn is_held(folder: &Path, name: &str) -> io::Result<bool> {
        match File::open(path(folder, name)).map_err(TryLockError::Error).and_then(|file| file.try_lock_shared()) {
            Err(TryLockError::WouldBlock) => Ok(true),
            Err(TryLockError::Error(error)) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => Ok(false),
        }
    }
}

impl Drop for LockFile {
    fn drop(&mut self) {
        // Removed while still locked, so whoever opened it meanwhile finds it unlinked and starts again.
        if cfg!(unix) {
            let _ = fs::remove_file(&self.path);
        }
    }
}

fn path(folder: &Path, name: &str) -> PathBuf {
    folder.join(format!("{:x}", Sha256::digest(name)))
}

#[cfg(unix)]
fn is_unlinked(file: &File) -> io::Result<bool> {
    Ok(std::os::unix::fs::MetadataExt::nlink(&file.metadata()?) == 0)
}

#[cfg(not(unix))]
fn is_unlinked(_file: &File) -> io::Result<bool> {
    Ok(false)
}

/// Options for writing a file that, if new, only its owner can read.
pub(super) fn private_file() -> fs::OpenOptions {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true);
    options
}

pub(super) fn create_private_folders(path: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}
