//! The folder beside the output in which a batch keeps its work.
//!
//! | File | Holds |
//! |---|---|
//! | `journal.jsonl` | A [`Record`] for each answer and each batch at the provider. It only grows |
//! | `rows-ID/KEY.jsonl` | The session of each row that has begun and is not done |
//! | `input.jsonl` | The rows of the input, while a run lasts |
//! | `lock` | Nothing. The process that runs the batch locks it |

mod index;
mod record;

use std::{
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
};

pub(super) use self::{
    index::Index,
    record::{Job, JobRequest, Record, RowEnd},
};
use super::{
    files::{Appender, Lines, cannot_write},
    key::Key,
    row_log::RowLog,
    spent::Spent,
};
use crate::error::{Error, ErrorKind, Result};

const JOURNAL: &str = "journal.jsonl";
const LOCK: &str = "lock";

pub(super) struct State {
    folder: PathBuf,
    journal: Mutex<Appender>,
    index: Mutex<Index>,
    _lock: File,
}

pub(super) fn folder_of(output: &Path) -> PathBuf {
    output.with_added_extension("outboard")
}

/// What the folder of `output` says, for a reader that changes nothing.
pub(super) fn peek(output: &Path) -> Result<Index> {
    Ok(Index::read(&folder_of(output).join(JOURNAL))?.0)
}

impl State {
    pub(super) fn open(output: &Path) -> Result<Self> {
        let folder = folder_of(output);
        let lock = create_folder(&folder).and_then(|()| File::create(folder.join(LOCK)));
        let lock = lock.map_err(|error| {
            Error::new(ErrorKind::Io, format!("cannot write beside {}", output.display())).caused_by(error)
        })?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => {
                Error::new(ErrorKind::Busy, format!("another process is running the batch for {}", output.display()))
            }
            TryLockError::Error(error) => cannot_write(&folder, error),
        })?;
        let (index, length) = Index::read(&folder.join(JOURNAL))?;
        let journal = Appender::open(&folder.join(JOURNAL), length)?.into();
        Ok(Self { folder, journal, index: index.into(), _lock: lock })
    }

    pub(super) fn index(&self) -> MutexGuard<'_, Index> {
        self.index.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn append(&self, record: &Record) -> Result<()> {
        let offset = self.journal().append(record)?;
        let mut index = self.index();
        index.apply(offset, record);
        if let Record::Ended(end) = record {
            // It is due in the next run, and not in this one.
            index.rows.entry(end.key).and_modify(|entry| entry.retry_in_this_run = false);
        }
        Ok(())
    }

    /// Like [`append`](Self::append), and waits until the journal would survive a loss of power.
    pub(super) fn append_durably(&self, record: &Record) -> Result<()> {
        self.append(record)?;
        self.journal().sync()
    }

    pub(super) fn records(&self) -> Result<Lines<Record>> {
        Lines::open(&self.folder.join(JOURNAL))
    }

    /// How the row last ended, read through `records`.
    pub(super) fn end_of(&self, key: Key, records: &mut Lines<Record>) -> Result<Option<Box<RowEnd>>> {
        let Some(entry) = self.index().rows.get(&key).copied() else { return Ok(None) };
        records.seek(entry.offset)?;
        Ok(if let Some(Record::Ended(end)) = records.read()? { Some(end) } else { None })
    }

    pub(super) fn input_path(&self) -> PathBuf {
        self.folder.join("input.jsonl")
    }

    /// Where the output is written before it takes its name.
    pub(super) fn draft_path(&self) -> PathBuf {
        self.folder.join("output.part")
    }

    /// Begins the batch, and forgets the rows of any earlier one.
    pub(super) fn begin(&self, agent: u64) -> Result<()> {
        let earlier = self.logs_folder();
        self.append_durably(&Record::Began { id: new_name(), agent })?;
        let _ = fs::remove_dir_all(earlier);
        Ok(())
    }

    /// The id of a row's session, which its entries in the ledger have.
    pub(super) fn session_id(&self, key: Key) -> String {
        format!("batch-{}-{key}", self.index().id)
    }

    pub(super) fn log_path(&self, key: Key) -> PathBuf {
        self.logs_folder().join(format!("{key}.jsonl"))
    }

    /// Readies the folder of the rows' logs, and sums what all rows have cost.
    pub(super) fn recover(&self) -> Result<Spent> {
        let (folder, mut spent) = (self.logs_folder(), self.index().spent_on_done_rows.clone());
        create_folder(&folder).map_err(|error| cannot_write(&folder, error))?;
        for file in fs::read_dir(&folder).map_err(|error| Error::cannot_read(&folder, error))? {
            let path = file.map_err(|error| Error::cannot_read(&folder, error))?.path();
            let Some(key) = path.file_stem().and_then(|name| Key::parse(name.to_str()?)) else { continue };
            if self.index().is_done(key) {
                let _ = fs::remove_file(path);
            } else {
                spent.add(&RowLog::open(&path, "", "", false)?.bill());
            }
        }
        Ok(spent)
    }

    fn logs_folder(&self) -> PathBuf {
        let id = self.index().id.replace(|letter: char| !letter.is_ascii_hexdigit(), "");
        self.folder.join(format!("rows-{id}"))
    }

    fn journal(&self) -> MutexGuard<'_, Appender> {
        self.journal.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A batch that never began leaves nothing behind.
impl Drop for State {
    fn drop(&mut self) {
        let _ = fs::remove_file(self.input_path());
        if self.journal().length() == 0 {
            let _ = [JOURNAL, LOCK].iter().try_for_each(|name| fs::remove_file(self.folder.join(name)));
            let _ = fs::remove_dir(&self.folder);
        }
    }
}

/// The tail of a version 7 UUID is its random part.
pub(super) fn new_name() -> String {
    format!("{:012x}", uuid::Uuid::now_v7().as_u128() & 0xffff_ffff_ffff)
}

/// Only its owner can read it, as with a store.
fn create_folder(path: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.create(path).or_else(|error| if path.is_dir() { Ok(()) } else { Err(error) })
}
