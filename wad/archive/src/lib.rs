//! The mirror of the account: messages, chats, identities and the change feed, in one redb file.
//! With it come its search index, and the ways in and out. None of it knows whatsapp-rust.

mod addons;
pub mod backup;
pub mod backup_files;
mod copy;
pub mod edits;
pub mod export;
pub mod facts;
pub mod feed;
mod identity;
pub mod ids;
pub mod import;
pub mod imported;
mod ingest;
pub mod kept;
pub mod labels;
mod logged;
pub mod names;
mod parties;
mod phone_backup;
mod present;
mod queue;
mod reader;
pub mod records;
pub mod references;
mod replies;
pub mod resolve;
pub mod search;
mod set_aside;
pub mod spool;
pub mod store;
pub mod tables;
#[cfg(test)]
mod tests;
pub mod transcripts;
mod unread;
pub mod upkeep;
pub mod viewer;
mod writer;

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use facts::{Fact, Source, Unseal};
pub use queue::Ticket;
pub use reader::Reader;
use tokio::sync::{mpsc, watch};
use viewer::Viewer;
use wa_common::{Result, locked};
use wad_runtime::Workers;
pub use writer::Writer;

use crate::store::{Store, TxResult};

pub struct Archive {
    store: Store,
    files: kept::Folder,
    unseal: Unseal,
    names: names::Cache,
    queue: mpsc::UnboundedSender<queue::Batch>,
    /// How many facts are in the queue.
    queued: AtomicU64,
    commits: watch::Sender<()>,
    retention: Mutex<feed::Retention>,
}

impl Archive {
    pub fn open(path: &Path, unseal: Unseal, workers: &Workers) -> Result<Arc<Self>> {
        Ok(Self::start(Self::open_store(path, unseal)?, unseal, workers))
    }

    /// It also opens on a failing disk, and is of use as soon as that works again.
    pub fn open_store(path: &Path, unseal: Unseal) -> Result<Store> {
        backup::remove_leftover(path);
        let store = Store::new(path, &tables::LAYOUT).with_log(logged::replay(unseal));
        match store.open() {
            Err(error) if !error.is_disk_fault() => Err(error),
            _ => Ok(store),
        }
    }

    pub fn start(store: Store, unseal: Unseal, workers: &Workers) -> Arc<Self> {
        let (queue, batches) = mpsc::unbounded_channel();
        let archive = Arc::new(Self {
            files: kept::Folder::beside(store.path()),
            store,
            unseal,
            names: names::Cache::default(),
            queue,
            commits: watch::Sender::new(()),
            queued: AtomicU64::new(0),
            retention: Mutex::default(),
        });
        workers.start(queue::Ingest::new(Arc::clone(&archive), batches));
        archive
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Runs `work` on one snapshot. Keep it short: the file grows while a snapshot lives.
    pub fn read<T>(&self, work: impl FnOnce(&Reader<'_>) -> TxResult<T>) -> Result<T> {
        self.store.read(|tx| work(&Reader::new(tx, &self.names)?))
    }

    /// The same, in an archive that holds only what `viewer` may see.
    pub fn read_as<T>(
        &self,
        viewer: Viewer<'_>,
        work: impl FnOnce(&Reader<'_>) -> TxResult<T>,
    ) -> Result<T> {
        self.store.read(|tx| work(&Reader::new(tx, &self.names)?.narrowed(viewer)?))
    }

    /// Runs `work` in a transaction of its own. Facts go through [`Archive::submit`] instead.
    pub fn write<T>(&self, work: impl FnOnce(&mut Writer<'_>) -> TxResult<T>) -> Result<T> {
        let (value, released) = self.store.write(|tx| {
            let mut writer = Writer::new(tx, self.unseal)?;
            let value = work(&mut writer)?;
            Ok((value, writer.finish(&self.retention)?))
        })?;
        self.after_commit(released);
        Ok(value)
    }

    fn after_commit(&self, released: Vec<Vec<u8>>) {
        for sha256 in released {
            self.remove_file_unless_kept(&sha256);
        }
        self.commits.send_replace(());
    }

    /// Queues facts, which are stored in the order of these calls, whether or not the ticket is
    /// awaited. While the disk fails, the ticket has the error and the facts stay in the queue.
    pub fn submit(&self, source: Source, facts: Vec<Fact>) -> Ticket {
        self.queued.fetch_add(facts.len() as u64, Ordering::Relaxed);
        let (batch, ticket) = queue::Batch::new(source, facts);
        // Once the profile has closed, the ticket says so.
        self.queue.send(batch).ok();
        ticket
    }

    /// Waits until all that was submitted so far is stored.
    pub async fn flush(&self) -> Result<()> {
        self.submit(Source::Live, Vec::new()).stored().await.map(drop)
    }

    /// Proves that it can be written, and that nothing is left in the queue.
    pub async fn probe(&self) -> Result<()> {
        self.flush().await?;
        self.store.write(|_| Ok(()))
    }

    /// Changes after every commit. Subscribe before reading, so that none is missed.
    pub fn commits(&self) -> watch::Receiver<()> {
        self.commits.subscribe()
    }

    /// Sets how many lines the feed keeps.
    pub fn keep_changes(&self, count: u32) {
        locked(&self.retention).lines = Some(count);
    }

    /// Keeps what follows these cursors too, up to [`feed::MAX_HELD_LINES`].
    pub fn keep_changes_after(&self, cursors: Vec<feed::Position>) {
        locked(&self.retention).cursors = cursors;
    }
}
