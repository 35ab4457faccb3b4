//! The end of a turn: names the files that it produced, and saves them if that was asked for.

use std::path::Path;

use futures_util::TryStreamExt;
use tokio::io::AsyncWriteExt;

use super::{Driver, Halt};
use crate::{
    EventKind, File, Result,
    agent::files::{self, MAX_FILE_BYTES, Produced},
    event::{FileDelta, Problem},
    transport::Body,
};

impl Driver<'_> {
    pub(super) async fn gather_files(&mut self) -> Result<Vec<File>> {
        let mut list = Produced::list(self.journal.turn());
        let Some(folder) = self.folder.take() else { return Ok(list.into_iter().map(|it| it.file).collect()) };
        for produced in list.iter_mut().filter(|produced| produced.file.path.is_none()) {
            // The answer is stored first, so that no download can cost it.
            self.journal.commit().await?;
            match self.save(produced, &folder).await {
                Ok(()) => {}
                Err(Halt::Cancelled) => break,
                Err(Halt::Store(error)) => return Err(error),
                Err(Halt::Failed(error)) => {
                    let message = format!("the file {:?} was not saved: {error:#}", produced.file.name);
                    self.report(Problem::DownloadFailed, message, Vec::new(), false, None);
                }
            }
        }
        Ok(list.into_iter().map(|produced| produced.file).collect())
    }

    async fn save(&mut self, produced: &mut Produced, folder: &Path) -> Result<(), Halt> {
        let open = async {
            // The bytes are worth having even with no name.
            let _ = produced.describe(self.agent).await;
            produced.open(self.agent).await
        };
        let (size, body) =
            self.cancellation.run_until_cancelled(open).await.ok_or(Halt::Cancelled)?.map_err(Halt::Failed)?;
        let file = &mut produced.file;
        file.size = size.or(file.size);
        let (path, out) = files::create(folder, &file.name).await.map_err(|error| unwritable(folder, error))?;
        match self.copy(body, out, file, folder).await {
            Ok(size) => (file.size, file.path) = (Some(size), Some(path.to_string_lossy().into_owned().into())),
            Err(halt) => {
                let _ = tokio::fs::remove_file(path).await;
                return Err(halt);
            }
        }
        Ok(())
    }

    async fn copy(
        &mut self,
        mut body: Body,
        mut out: tokio::fs::File,
        file: &File,
        folder: &Path,
    ) -> Result<u64, Halt> {
        let mut saved = 0;
        loop {
            let chunk = self.cancellation.run_until_cancelled(body.try_next()).await.ok_or(Halt::Cancelled)?;
            let Some(chunk) = chunk.map_err(|error| Halt::Failed(files::broken(error)))? else {
                return out.flush().await.map(|()| saved).map_err(|error| unwritable(folder, error));
            };
            saved += chunk.len() as u64;
            if saved > MAX_FILE_BYTES as u64 {
                return Err(Halt::Failed(files::too_large()));
            }
            out.write_all(&chunk).await.map_err(|error| unwritable(folder, error))?;
            let progress = FileDelta { id: file.id.clone(), name: file.name.clone(), saved, size: file.size };
            self.journal.show(EventKind::FileDelta(progress), None);
            self.journal.commit().await?;
        }
    }
}

fn unwritable(folder: &Path, error: std::io::Error) -> Halt {
    Halt::Failed(files::unwritable(folder, error))
}
