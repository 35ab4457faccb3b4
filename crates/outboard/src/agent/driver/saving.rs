//! The end of a turn: names the files that it produced, and saves them if that was asked for.

use std::path::Path;

use super::{Driver, Halt};
use crate::{
    EventKind, File, Result,
    agent::{download::Download, files::Produced},
    event::Problem,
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
                Err(Halt::Cancelled | Halt::Limit(_)) => break,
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
        let mut download = self.unless_cancelled(Download::begin(produced, self.agent, folder)).await?;
        while let Some(progress) = self.unless_cancelled(download.advance()).await? {
            self.journal.show(EventKind::FileDelta(progress), None);
            self.journal.commit().await?;
        }
        let file = download.keep();
        // The path goes into an event, and JSON holds only text.
        produced.file = File { path: file.path.map(|path| path.to_string_lossy().into_owned().into()), ..file };
        Ok(())
    }

    async fn unless_cancelled<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<T, Halt> {
        self.cancellation.run_until_cancelled(work).await.ok_or(Halt::Cancelled)?.map_err(Halt::Failed)
    }
}
