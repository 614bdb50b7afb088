//! The ways to change a store, which differ in when and how the change reaches the disk.

use std::sync::{MutexGuard, TryLockError};

use redb::{Database, WriteTransaction};
use tokio::task::block_in_place;
use wa_common::{Error, Result, locked};

use super::wal::{OnDisk, begin_in_memory};
use super::{Store, TxResult, begin_write};

/// While this lives, no checkpoint changes the file. Logged writes go on, and all others wait.
pub struct Frozen<'a> {
    store: &'a Store,
    _turn: MutexGuard<'a, ()>,
}

impl Store {
    /// Runs `work`, and commits durably if it succeeds. Every other write waits meanwhile, so
    /// `work` does nothing slow. It must not start another transaction on this store.
    pub fn write<T>(&self, work: impl FnOnce(&WriteTransaction) -> TxResult<T>) -> Result<T> {
        let _turn = self.wait_for_turn();
        self.checkpoint(work)
    }

    /// As durable, through the log. `record` says what `work` has done, in bytes that are replayed to
    /// just that, and when they must be on the disk. A change that is not small goes to the log only
    /// if the store is busy.
    pub fn write_logged<T>(
        &self,
        is_small: bool,
        work: impl Fn(&WriteTransaction) -> TxResult<T>,
        record: impl FnOnce(&WriteTransaction, &T) -> TxResult<(Vec<u8>, OnDisk)>,
    ) -> Result<T> {
        let wal = self.wal.as_ref().ok_or_else(|| Error::bug("the store has no log"))?;
        let turn = self.try_turn();
        let logged = self.writable(|database| {
            let mut slot = wal.tail();
            let has_room = slot.as_ref().is_some_and(|tail| match turn {
                Some(_) => is_small && !tail.is_full(),
                None => !tail.is_at_its_limit(),
            });
            if !has_room {
                return Ok(None);
            }
            let tx = begin_in_memory(database)?;
            let value = work(&tx)?;
            let (change, on_disk) = record(&tx, &value)?;
            wal.append(&mut slot, tx, &change, on_disk)?;
            Ok(Some(value))
        })?;
        if let Some(value) = logged {
            return Ok(value);
        }
        let _turn = turn.unwrap_or_else(|| self.wait_for_turn());
        self.checkpoint(work)
    }

    /// Puts all that the store holds into its file, and keeps that as it is.
    pub fn freeze(&self) -> Result<Frozen<'_>> {
        let turn = self.wait_for_turn();
        self.checkpoint(|_| Ok(()))?;
        Ok(Frozen { store: self, _turn: turn })
    }

    /// Whether [`Store::write`] would have to wait.
    pub fn is_busy(&self) -> bool {
        self.try_turn().is_none()
    }

    pub(super) fn try_turn(&self) -> Option<MutexGuard<'_, ()>> {
        match self.checkpoints.try_lock() {
            Ok(turn) => Some(turn),
            Err(TryLockError::Poisoned(turn)) => Some(turn.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }

    fn wait_for_turn(&self) -> MutexGuard<'_, ()> {
        self.try_turn().unwrap_or_else(|| block_in_place(|| locked(&self.checkpoints)))
    }

    fn checkpoint<T>(&self, work: impl FnOnce(&WriteTransaction) -> TxResult<T>) -> Result<T> {
        self.writable(|database| {
            let log = self.wal.as_ref().map(|wal| (wal, wal.tail()));
            let tx = begin_write(database)?;
            let value = work(&tx)?;
            match log {
                Some((wal, mut tail)) => wal.checkpoint(&mut tail, tx)?,
                None => tx.commit()?,
            }
            self.forget_trouble(Error::is_disk_fault);
            Ok(value)
        })
    }

    fn writable<T>(&self, work: impl FnOnce(&Database) -> TxResult<T>) -> Result<T> {
        let work = |database: &Database| match self.damage() {
            // A commit could overwrite what is left to rescue.
            Some(damage) => Err(damage.into()),
            None => work(database),
        };
        if self.trouble().as_ref().is_some_and(Error::is_disk_fault) {
            return self.apart_from_reads(work);
        }
        self.shared(work)
    }
}

impl Frozen<'_> {
    /// Gives a copy of the store what has been logged since it was made.
    pub fn catch_up(&self, copy: &Database) -> TxResult<()> {
        if let Some(wal) = &self.store.wal {
            wal.catch_up(copy)?;
        }
        Ok(())
    }

    /// Ends with a checkpoint, and leaves nothing in the log.
    pub fn erase_log(self) -> Result<()> {
        let Some(wal) = &self.store.wal else { return Ok(()) };
        self.store.writable(|database| {
            let mut tail = wal.tail();
            wal.checkpoint(&mut tail, begin_write(database)?)?;
            wal.erase(&mut tail)
        })
    }
}
