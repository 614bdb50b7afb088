//! What stands between a write and WhatsApp: the journal, the queue, the grants and the limits.
//! All of it lives in one redb file, apart from the archive so that an import never blocks it.

mod clock;
pub mod cursors;
mod grants;
mod holds;
mod hourly;
mod journal;
mod lines;
mod logged;
mod migrations;
mod operation;
mod pace;
pub mod queue;
mod recipients;
mod runs;
pub mod scopes;
mod view;
pub mod webhooks;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

pub use clock::Now;
pub use grants::{Grant, GrantId, GrantRef, Revocations};
pub use holds::{Hold, HoldKind};
pub use journal::{Fence, OPERATIONS, Reservation};
pub use lines::{Lines, PlaceInLine};
pub use operation::{Binding, Operation};
pub use recipients::Recipients;
use redb::WriteTransaction;
pub use runs::Run;
use tokio::sync::watch;
pub use view::Journal;
use wa_common::step::step;
use wa_common::{Error, OperationId, ProfileName, Reason, Result, locked};
use wa_proto::rpc;
use wad_archive::store::{Layout, Store, TxResult, disk, wal};

static LAYOUT: Layout = Layout {
    migrations: &[migrations::to_format_2, migrations::to_format_3, migrations::to_format_4],
    prepare,
    cache_bytes: 4 << 20,
    // One changed byte in an operation id would have its message sent again.
    verifies_at_opening: true,
    remedy,
};

fn remedy(damage: Error, profile: Option<&ProfileName>) -> Error {
    let why = "Nothing is sent meanwhile. A new journal forgets the operation ids, the recipient \
               list, the grants, the outbox, the holds, the webhooks and the workflows. To start one";
    damage.next(step(profile, rpc::StoreResetJournal, &[], why))
}

fn prepare(tx: &WriteTransaction) -> TxResult<()> {
    tx.open_table(wal::WAL_PLACE)?;
    journal::prepare(tx)?;
    tx.open_table(clock::CLOCK)?;
    tx.open_table(holds::HOLDS)?;
    tx.open_table(hourly::SLOTS)?;
    tx.open_table(hourly::GRANT_SLOTS)?;
    tx.open_table(grants::GRANTS)?;
    tx.open_table(pace::PACE)?;
    tx.open_table(recipients::RECIPIENTS)?;
    tx.open_table(runs::RUNS)?;
    tx.open_table(cursors::CURSORS)?;
    tx.open_table(webhooks::WEBHOOKS)?;
    queue::prepare(tx)?;
    scopes::prepare(tx)
}

pub struct Outbox {
    pub lines: Lines,
    store: Store,
    pace: pace::Pace,
    /// Runs that are not stored yet, so that a read costs no fsync.
    recent_runs: Mutex<Vec<Run>>,
    under_way: Mutex<HashSet<String>>,
    progress: watch::Sender<()>,
    revocations: watch::Sender<Revocations>,
    webhook_changes: watch::Sender<()>,
}

/// The right to work on one operation. A repeat waits for it.
pub struct Claim<'a> {
    outbox: &'a Outbox,
    operation: String,
}

impl Outbox {
    /// It also opens with a journal that is damaged or on a failing disk, since that need stop
    /// nothing but writes.
    pub fn open(path: &Path) -> Result<Self> {
        let outbox = Self {
            lines: Lines::default(),
            store: Store::new(path, &LAYOUT).with_log(logged::replay()),
            pace: pace::Pace::default(),
            recent_runs: Mutex::default(),
            under_way: Mutex::default(),
            progress: watch::Sender::new(()),
            revocations: watch::Sender::default(),
            webhook_changes: watch::Sender::new(()),
        };
        match outbox.recover() {
            Err(error) if outbox.store.trouble().is_none() && !disk::is_damage(&error) => {
                Err(error)
            }
            _ => Ok(outbox),
        }
    }

    /// Finishes what a kill or a failed write left undone, and so proves that writes work.
    pub fn recover(&self) -> Result<()> {
        self.store.write(|tx| {
            self.pace.load(tx, &Now::mark(tx)?)?;
            self.close_interrupted(tx)
        })?;
        self.wake();
        Ok(())
    }

    /// Starts an empty journal in place of a damaged one, and returns where that is kept.
    pub fn reset(&self) -> Result<PathBuf> {
        match self.store.verify() {
            Err(error) if disk::is_damage(&error) => {}
            Err(error) => return Err(error),
            Ok(()) if self.store.has_met_bad_value() => {}
            Ok(()) => {
                let message = "The journal is not damaged, so it stays as it is.";
                return Err(Error::new(Reason::StoreNotDamaged, message));
            }
        }
        let kept = disk::damaged_name(self.store.path());
        wal::keep_copy(self.store.path(), &kept)?;
        self.store.replace(|_| Ok(()), |()| disk::rename(self.store.path(), &kept))?;
        self.revocations.send_modify(|revocations| revocations.journal_resets += 1);
        self.webhook_changes.send_replace(());
        self.wake();
        Ok(kept)
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Changes whenever an operation ends or gets a receipt, and with every workflow scope.
    pub fn progress(&self) -> watch::Receiver<()> {
        self.progress.subscribe()
    }

    pub fn wake(&self) {
        self.progress.send_replace(());
    }

    pub async fn claim(&self, operation: &OperationId) -> Claim<'_> {
        let mut progress = self.progress();
        loop {
            if let Some(claim) = self.try_claim(operation.as_str()) {
                return claim;
            }
            // The sender lives as long as `self`.
            progress.changed().await.ok();
        }
    }

    pub fn is_under_way(&self, operation: &str) -> bool {
        locked(&self.under_way).contains(operation)
    }

    pub fn try_claim(&self, operation: &str) -> Option<Claim<'_>> {
        let is_free = locked(&self.under_way).insert(operation.to_owned());
        is_free.then(|| Claim { outbox: self, operation: operation.to_owned() })
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        locked(&self.outbox.under_way).remove(&self.operation);
        self.outbox.progress.send_replace(());
    }
}
