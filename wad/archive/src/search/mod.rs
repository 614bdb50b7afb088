//! Full-text search and counts, from an index that follows the archive and can always be rebuilt.

mod brackets;
mod document;
pub mod excerpt;
mod folder;
mod follower;
mod index;
pub mod matching;
mod merging;
pub mod query;
pub mod ranking;
pub mod standing;
pub mod tally;
#[cfg(test)]
mod tests;
pub mod words;
mod worker;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub use document::texts;
pub use follower::{Task, View};
pub use index::Snapshot;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::block_in_place;
use tokio::time::timeout;
use wa_common::{Error, Reason, Result, details};
use wad_runtime::Workers;
use worker::Indexer;

use crate::Archive;

/// How long a search waits for the index before it answers from what there is.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct Search {
    archive: Arc<Archive>,
    folder: PathBuf,
    orders: mpsc::UnboundedSender<worker::Request>,
    view: watch::Receiver<View>,
}

pub type IndexResult<T> = tantivy::Result<T>;

/// What was read from the index.
pub struct Found<T> {
    pub value: T,
    /// Why the index lacks messages, if it does.
    pub gap: Option<String>,
}

impl Search {
    /// Returns at once. The index is opened, or built, in the background. What it has not
    /// committed when its worker stops is replayed at the next start.
    pub fn start(archive: Arc<Archive>, folder: PathBuf, workers: &Workers) -> Self {
        let (orders, inbox) = mpsc::unbounded_channel();
        let (publish, view) = watch::channel(View::default());
        workers.start(Indexer {
            archive: Arc::clone(&archive),
            folder: folder.clone(),
            orders: inbox,
            view: publish,
        });
        Self { archive, folder, orders, view }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn view(&self) -> View {
        self.view.borrow().clone()
    }

    /// Does `task` after those before it. Returns whether the index had to be built anew.
    pub async fn order(&self, task: Task) -> Result<bool> {
        let (done, outcome) = oneshot::channel();
        self.orders.send((task, done)).map_err(|_| Error::daemon_stopping())?;
        outcome.await.map_err(|_| Error::daemon_stopping())?
    }

    /// Runs `work` on an index that holds every message that can be listed now. If that would
    /// take too long, it runs on what there is.
    pub async fn read<T: Default>(
        &self,
        time_left: Option<Duration>,
        work: impl Fn(&Snapshot) -> tantivy::Result<T>,
    ) -> Result<Found<T>> {
        let patience = time_left.map_or(PATIENCE, |left| PATIENCE.min(left / 2));
        if let Ok(found) = self.try_read(None, patience, &work).await? {
            return Ok(found);
        }
        self.try_read(Some(Task::Rebuild), patience, &work)
            .await?
            .map_err(|cause| unusable(&self.folder, &cause))
    }

    async fn try_read<T: Default>(
        &self,
        repair: Option<Task>,
        patience: Duration,
        work: impl Fn(&Snapshot) -> tantivy::Result<T>,
    ) -> Result<anyhow::Result<Found<T>>> {
        let wanted = self.archive.read(|reader| reader.revision())?;
        let mut task = repair.or((!self.view.borrow().holds(wanted)).then_some(Task::CatchUp));
        let wait = async {
            while let Some(next) = task.take() {
                self.order(next).await?;
                task = (!self.view.borrow().holds(wanted)).then_some(Task::CatchUp);
            }
            Ok::<_, Error>(())
        };
        timeout(patience, wait).await.unwrap_or(Ok(()))?;
        let view = self.view();
        let gap = (!view.holds(wanted)).then(|| match view.rebuilding {
            Some((done, total)) => {
                format!("The search index is being rebuilt, and is at {done} of {total} messages.")
            }
            None => "The search index has not yet caught up with the newest changes.".to_owned(),
        });
        let run = || view.snapshot.as_ref().map(work).transpose();
        Ok(match block_in_place(|| catch_unwind(AssertUnwindSafe(run))) {
            Ok(value) => {
                value.map(|it| Found { value: it.unwrap_or_default(), gap }).map_err(Into::into)
            }
            Err(_) => Err(anyhow::anyhow!("reading it panicked")),
        })
    }
}

fn unusable(folder: &Path, cause: &anyhow::Error) -> Error {
    let message = format!(
        "The search index in {} cannot be built: {cause:#}. Check the disk's free space and the \
         folder's permissions.",
        folder.display()
    );
    Error::new(Reason::StoreDamaged, message).with(details::STORE_PATH, folder.to_string_lossy())
}
