//! The end of a turn: finds and names the files that it produced, and saves them if that was asked for.

use std::{collections::HashSet, path::Path, time::Duration};

use futures_util::{StreamExt, stream};
use tokio::time::{Instant, timeout};

use super::{Driver, Halt};
use crate::{
    agent::{
        download::Download,
        files::{Container, LOOKUP_TIMEOUT, Produced},
    },
    error::Result,
    event::{EventKind, Problem},
    message::File,
    model::Failure,
    wire::Cause,
};

/// How many files a provider is asked about at once.
const PARALLEL_LOOKUPS: usize = 8;
const LOOKUP_AFTER_CANCEL: Duration = Duration::from_secs(2);

impl Driver<'_> {
    pub(super) async fn gather_files(&mut self) -> Result<Vec<File>> {
        let mut list = Produced::list(self.journal.turn());
        let containers = Container::used_in(self.journal.turn());
        // A gateway's client is not told of the files' names, and should not wait for them.
        if self.proxy.is_none() && (!containers.is_empty() || list.iter().any(Produced::lacks_name)) {
            // The answer is stored first, so that no look-up can cost it.
            self.journal.commit().await?;
            let cancellation = self.cancellation.clone();
            if cancellation.is_cancelled() {
                // Code that had finished keeps its files, but whoever cancelled does not want to wait for long.
                let _ = timeout(LOOKUP_AFTER_CANCEL, self.look_up(&containers, &mut list)).await;
            } else {
                cancellation.run_until_cancelled(self.look_up(&containers, &mut list)).await;
            }
        }
        let Some(folder) = self.folder.take() else { return Ok(list.into_iter().map(|it| it.file).collect()) };
        for produced in list.iter_mut().filter(|produced| produced.file.path.is_none()) {
            // The answer is stored first, so that no download can cost it.
            self.journal.commit().await?;
            match self.save(produced, &folder).await {
                Ok(()) => {}
                Err(Halt::Cancelled | Halt::Limit(_) | Halt::BudgetSpent(_)) => break,
                Err(Halt::Store(error)) => return Err(error),
                Err(Halt::Failed(error)) => {
                    let message = format!("the file {:?} was not saved: {error:#}", produced.file.name);
                    self.warn(Problem::DownloadFailed, message, Vec::new());
                }
            }
        }
        Ok(list.into_iter().map(|produced| produced.file).collect())
    }

    /// Completes `list` with what only the provider knows.
    async fn look_up(&mut self, containers: &[Container], list: &mut Vec<Produced>) {
        let (agent, deadline) = (self.agent, Instant::now() + LOOKUP_TIMEOUT);
        for container in containers {
            let (found, failure) = container.list(agent, deadline).await;
            self.add_new(found, list);
            if let Some(failure) = failure {
                self.report_unlisted(container, &failure);
            }
        }
        let lookups: Vec<_> = list.iter_mut().map(|produced| produced.describe(agent, deadline)).collect();
        stream::iter(lookups).buffer_unordered(PARALLEL_LOOKUPS).collect::<()>().await;
    }

    /// A container outlives a turn, so it also holds the files that earlier turns have listed.
    fn add_new(&self, found: Vec<Produced>, list: &mut Vec<Produced>) {
        let turns = &self.journal.history().turns;
        let known: HashSet<_> = turns.iter().flat_map(|turn| &turn.files).map(|file| &file.id).collect();
        for found in found {
            match list.iter_mut().find(|listed| listed.file.id == found.file.id) {
                Some(listed) => listed.file.size = listed.file.size.or(found.file.size),
                None if known.contains(&found.file.id) => {}
                None => list.push(found),
            }
        }
    }

    fn report_unlisted(&mut self, container: &Container, failure: &Failure) {
        let status = failure.status.map(|status| format!(" (status {status})")).unwrap_or_default();
        let message = format!(
            "files that the answer does not cite may be missing, because the container {} could not be listed{status}: {}",
            container.id, failure.message
        );
        if failure.cause == Cause::CannotServe {
            // A gateway that cannot list containers would say the same after every turn.
            self.notice(format!("unlisted {}", container.id), Problem::DownloadFailed, message, Vec::new());
        } else {
            self.warn(Problem::DownloadFailed, message, Vec::new());
        }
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
