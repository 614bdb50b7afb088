//! What stands between a write and WhatsApp: the journal, the pace, the limits and the holds.
//! All of it lives in one redb file, apart from the archive so that an import never blocks it.

mod holds;
mod hourly;
mod journal;
mod operation;
mod pace;
mod recipients;
mod runs;
pub mod settle;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Mutex;

pub use holds::{Hold, HoldKind};
pub use journal::{Fence, OPERATIONS, Reservation};
pub use operation::{Binding, Operation};
pub use recipients::Recipients;
use redb::WriteTransaction;
pub use runs::Run;
use tokio::sync::watch;
use wa_common::{OperationId, Result};

use crate::locked;
use crate::store::{Layout, Store, TxResult};

static LAYOUT: Layout = Layout { version: 1, cache_bytes: 4 << 20, prepare };

fn prepare(tx: &WriteTransaction) -> TxResult<()> {
    journal::prepare(tx)?;
    tx.open_table(holds::HOLDS)?;
    tx.open_table(hourly::SLOTS)?;
    tx.open_table(pace::PACE)?;
    tx.open_table(recipients::RECIPIENTS)?;
    tx.open_table(runs::RUNS)?;
    crate::workflow::store::prepare(tx)
}

pub struct Outbox {
    store: Store,
    pace: pace::Pace,
    /// Runs that are not stored yet, so that a read costs no fsync.
    recent_runs: Mutex<Vec<Run>>,
    under_way: Mutex<HashSet<OperationId>>,
    progress: watch::Sender<()>,
}

/// The right to work on one operation. A repeat waits for it.
pub struct Claim<'a> {
    outbox: &'a Outbox,
    operation: OperationId,
}

impl Outbox {
    pub fn open(path: &Path) -> Result<Self> {
        let store = Store::open(path, &LAYOUT)?;
        let outbox = Self {
            pace: store.read(pace::Pace::load)?,
            store,
            recent_runs: Mutex::default(),
            under_way: Mutex::default(),
            progress: watch::Sender::new(()),
        };
        outbox.close_interrupted()?;
        Ok(outbox)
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
        while !locked(&self.under_way).insert(operation.clone()) {
            drop(progress.changed().await);
        }
        Claim { outbox: self, operation: operation.clone() }
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        locked(&self.outbox.under_way).remove(&self.operation);
        self.outbox.progress.send_replace(());
    }
}
