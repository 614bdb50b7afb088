//! One redb file: its transactions, and what their failures say about the file and its disk.

mod abort;
mod commits;
pub mod disk;
mod layout;
mod overlay;
#[cfg(test)]
mod tests;
pub mod wal;

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::time::{Duration, Instant};

pub use abort::{Abort, TxResult, decoded};
pub use layout::Layout;
use redb::{Database, ReadTransaction, ReadableDatabase, WriteTransaction};
use tokio::sync::watch;
use tokio::task::block_in_place;
use wa_common::{Error, ProfileName, Reason, Result, details, locked};

use self::overlay::Overlay;
use self::wal::{Replay, Wal};

/// A cache up to this size is not worth the syncs of opening the file anew.
const SMALL_CACHE_BYTES: usize = 4 << 20;
/// A bug that panics again and again must not have the whole file read each time.
const VERIFIED_FOR: Duration = Duration::from_secs(600);

pub struct Store {
    /// `None` until the file opens, and again after a failure.
    database: RwLock<Option<Opened>>,
    path: PathBuf,
    layout: &'static Layout,
    wal: Option<Wal>,
    /// The turn to commit durably. It is taken before `database`, and that before the log's tail.
    checkpoints: Mutex<()>,
    /// A disk's failure until the next commit, or the file's damage until it is opened anew.
    trouble: watch::Sender<Option<Error>>,
    verified_at: Mutex<Option<Instant>>,
    has_met_bad_value: AtomicBool,
}

struct Opened {
    database: Database,
    /// It only serves reads, while a full disk keeps the file from being opened for writes.
    is_stand_in: bool,
}

impl Store {
    /// The file is opened, or created, by the first transaction. One in an older format is
    /// migrated, and one in a newer format is refused, untouched.
    pub fn new(path: &Path, layout: &'static Layout) -> Self {
        Self {
            database: RwLock::new(None),
            path: path.to_owned(),
            layout,
            wal: None,
            checkpoints: Mutex::new(()),
            trouble: watch::Sender::new(None),
            verified_at: Mutex::new(None),
            has_met_bad_value: AtomicBool::new(false),
        }
    }

    /// Gives it a write-ahead log. Its layout must create [`wal::WAL_PLACE`].
    pub fn with_log(self, replay: Replay) -> Self {
        Self { wal: Some(Wal::beside(&self.path, replay)), ..self }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Opens the file, unless it is open.
    pub fn open(&self) -> Result<()> {
        self.exclusive(|_| Ok(()))
    }

    /// Why it cannot be written, if that is known.
    pub fn trouble(&self) -> Option<Error> {
        self.trouble.borrow().clone()
    }

    pub fn watch_trouble(&self) -> watch::Receiver<Option<Error>> {
        self.trouble.subscribe()
    }

    pub async fn until_trouble(&self) -> Error {
        let mut trouble = self.watch_trouble();
        loop {
            if let Some(error) = trouble.borrow_and_update().clone() {
                return error;
            }
            // The sender lives as long as `self`.
            trouble.changed().await.ok();
        }
    }

    pub fn is_damaged(&self) -> bool {
        self.damage().is_some()
    }

    /// Whether a transaction has found a value that cannot be read, which checksums may not show.
    pub fn has_met_bad_value(&self) -> bool {
        self.has_met_bad_value.load(Ordering::Relaxed)
    }

    fn damage(&self) -> Option<Error> {
        self.trouble().filter(disk::is_damage)
    }

    /// Runs `work` on a snapshot. It must not start another transaction on this store.
    pub fn read<T>(&self, work: impl FnOnce(&ReadTransaction) -> TxResult<T>) -> Result<T> {
        let outcome = caught(|| {
            loop {
                if let Some(opened) = &*self.lock_shared() {
                    return work(&opened.database.begin_read()?);
                }
                self.open_for_reads()?;
            }
        });
        outcome.map_err(|abort| self.diagnose(abort))
    }

    /// An opening writes: it repairs the file, and needs pages for what the log holds.
    fn open_for_reads(&self) -> Result<()> {
        self.alone(|slot| {
            if slot.is_some() {
                return Ok(());
            }
            let Err(abort) = self.ensure_open(slot) else { return Ok(()) };
            if !abort.io_error().is_some_and(disk::is_full) {
                return Err(abort);
            }
            self.note(disk::disk_full(&self.path));
            let database = self.layout.open_in_memory(&self.path)?;
            self.recover(&database)?;
            *slot = Some(Opened { database, is_stand_in: true });
            Ok(())
        })
    }

    /// Runs `work` with no transaction open.
    pub fn exclusive<T>(&self, work: impl FnOnce(&mut Database) -> TxResult<T>) -> Result<T> {
        self.alone(|slot| work(self.ensure_open(slot)?))
    }

    fn alone<T>(&self, work: impl FnOnce(&mut Option<Opened>) -> TxResult<T>) -> Result<T> {
        let outcome = caught(|| work(&mut self.lock()));
        outcome.map_err(|abort| match abort {
            // Opening tells a migration's own panic apart, so this one is redb's.
            Abort::Panicked => self.note(self.damaged(&"its pages make no sense")),
            abort => self.diagnose(abort),
        })
    }

    /// Puts another file in this one's place, while everyone else waits. `finish` completes it
    /// from the old one, if that opens, and `install` moves it once the old one is closed.
    pub fn replace<T>(
        &self,
        finish: impl FnOnce(Result<&Database>) -> TxResult<T>,
        install: impl FnOnce(T) -> Result<()>,
    ) -> Result<()> {
        let opened = self.open();
        let outcome = caught(|| {
            let mut slot = self.lock();
            let old = match opened {
                Ok(()) => Ok(&*self.ensure_open(&mut slot)?),
                Err(error) => Err(error),
            };
            let finished = finish(old)?;
            discard(slot.take());
            Ok(install(finished)?)
        });
        outcome.map_err(|abort| self.diagnose(abort))?;
        self.has_met_bad_value.store(false, Ordering::Relaxed);
        self.open()
    }

    /// Reads every page against its checksum. In a sound store with a log, reads and logged writes
    /// go on meanwhile.
    pub fn verify(&self) -> Result<()> {
        if self.wal.is_some() && self.verify_copy().is_ok() {
            return Ok(());
        }
        self.verify_alone()
    }

    /// A failure proves nothing, since the file may have been closed or replaced meanwhile.
    fn verify_copy(&self) -> TxResult<()> {
        let _frozen = self.freeze()?;
        caught(|| {
            let copy = Overlay::over(&self.path).map_err(redb::StorageError::Io)?;
            let mut builder = Database::builder();
            builder.set_cache_size(SMALL_CACHE_BYTES).set_check_integrity_on_open(true);
            builder.create_with_backend(copy)?;
            Ok(())
        })
    }

    fn verify_alone(&self) -> Result<()> {
        self.exclusive(|database| {
            database.check_integrity()?;
            self.recover(database)
        })?;
        self.forget_trouble(disk::is_damage);
        *locked(&self.verified_at) = Some(Instant::now());
        Ok(())
    }

    /// Frees a large cache, unless the store is in use. redb does that only when it closes the file.
    pub fn shed_cache(&self) -> Result<()> {
        let Some(_turn) = self.try_turn() else { return Ok(()) };
        let Ok(mut slot) = self.database.try_write() else { return Ok(()) };
        let is_large = |it: &Opened| it.database.cache_stats().used_bytes() > SMALL_CACHE_BYTES;
        if self.trouble().is_some() || !slot.as_ref().is_some_and(is_large) {
            return Ok(());
        }
        let reopened = caught(|| {
            discard(slot.take());
            self.ensure_open(&mut slot).map(drop)
        });
        drop(slot);
        reopened.map_err(|abort| self.diagnose(abort))
    }

    /// Closes the file, cleanly if it can.
    pub fn close(&self) {
        block_in_place(|| discard(self.lock().take()));
    }

    fn lock(&self) -> RwLockWriteGuard<'_, Option<Opened>> {
        self.database.write().unwrap_or_else(PoisonError::into_inner)
    }

    fn lock_shared(&self) -> RwLockReadGuard<'_, Option<Opened>> {
        self.database.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn shared<T>(&self, work: impl FnOnce(&Database) -> TxResult<T>) -> Result<T> {
        let outcome = caught(|| {
            loop {
                if let Some(Opened { database, is_stand_in: false }) = &*self.lock_shared() {
                    return work(database);
                }
                self.open()?;
            }
        });
        outcome.map_err(|abort| self.diagnose(abort))
    }

    /// For a write that is likely to fail. redb would then also fail the reads that are under way.
    fn apart_from_reads<T>(&self, work: impl FnOnce(&Database) -> TxResult<T>) -> Result<T> {
        let outcome = caught(|| {
            let mut slot = self.lock();
            let outcome = work(self.ensure_open(&mut slot)?);
            // A damaged file stays open, since an opening forgets its damage.
            if outcome
                .as_ref()
                .err()
                .and_then(Abort::io_error)
                .is_some_and(|it| !disk::is_bad_data(it))
            {
                discard(slot.take());
            }
            outcome
        });
        outcome.map_err(|abort| self.diagnose(abort))
    }

    fn ensure_open<'a>(&self, slot: &'a mut Option<Opened>) -> TxResult<&'a mut Database> {
        discard(slot.take_if(|opened| opened.is_stand_in));
        match slot {
            Some(opened) => Ok(&mut opened.database),
            None => {
                let database = self.layout.open(&self.path)?;
                self.recover(&database)?;
                self.forget_trouble(disk::is_damage);
                Ok(&mut slot.insert(Opened { database, is_stand_in: false }).database)
            }
        }
    }

    /// An opening or a repair drops what was committed in memory.
    fn recover(&self, database: &Database) -> TxResult<()> {
        self.wal.as_ref().map_or(Ok(()), |wal| wal.recover(database))
    }

    fn diagnose(&self, abort: Abort) -> Error {
        match abort {
            Abort::Refused(error) => error,
            // One bad value need not stop the rest of the file.
            Abort::Corrupt(cause) => {
                self.has_met_bad_value.store(true, Ordering::Relaxed);
                self.damaged(&cause)
            }
            Abort::Panicked => self.diagnose_panic(),
            Abort::Storage(cause) => self.diagnose_storage(*cause),
        }
    }

    /// The checksums tell a damaged file from a bug.
    fn diagnose_panic(&self) -> Error {
        if let Some(damage) = self.damage() {
            return damage;
        }
        // redb does not roll back while it unwinds.
        self.close();
        let is_verified = locked(&self.verified_at).is_some_and(|at| at.elapsed() < VERIFIED_FOR);
        if !is_verified && let Err(error) = self.verify_alone() {
            return error;
        }
        Error::bug("a transaction panicked")
    }

    fn diagnose_storage(&self, cause: redb::Error) -> Error {
        match cause {
            redb::Error::Io(cause) if disk::is_bad_data(&cause) => {
                self.note(self.damaged(&"it is empty, cut short or overwritten"))
            }
            redb::Error::Io(cause) => {
                let error = self.note(disk::disk_error(&self.path, &cause));
                // redb refuses everything after an I/O error, until it opens the file again.
                self.close();
                error
            }
            redb::Error::PreviousIo => {
                self.close();
                let unknown = || disk::disk_failing(&self.path, &"a write has just failed");
                self.trouble().unwrap_or_else(unknown)
            }
            redb::Error::DatabaseAlreadyOpen => {
                let path = self.path.to_string_lossy();
                let message = format!("Another daemon holds {path}. Stop that one first.");
                Error::new(Reason::DeviceInUse, message).detail("path", path)
            }
            redb::Error::ValueTooLarge(_) | redb::Error::TableAlreadyOpen(..) => Error::bug(cause),
            cause => self.note(self.damaged(&cause)),
        }
    }

    fn damaged(&self, cause: &dyn Display) -> Error {
        let path = self.path.to_string_lossy();
        let error = Error::new(Reason::StoreDamaged, format!("{path} is damaged: {cause}."));
        let folder = self.path.parent().and_then(Path::file_name).unwrap_or_default();
        let profile = ProfileName::parse(&folder.to_string_lossy()).ok();
        (self.layout.remedy)(error.with(details::STORE_PATH, path), profile.as_ref())
    }

    fn note(&self, trouble: Error) -> Error {
        self.trouble.send_if_modified(|known| {
            let is_news = known.as_ref() != Some(&trouble);
            if is_news {
                tracing::error!(reason = trouble.reason(), "{trouble}");
                *known = Some(trouble.clone());
            }
            is_news
        });
        trouble
    }

    fn forget_trouble(&self, is_over: fn(&Error) -> bool) {
        self.trouble.send_if_modified(|known| known.take_if(|known| is_over(known)).is_some());
    }
}

/// redb can panic on a damaged file, and that must cost no more than this store.
fn caught<T>(work: impl FnOnce() -> TxResult<T>) -> TxResult<T> {
    block_in_place(|| catch_unwind(AssertUnwindSafe(work))).unwrap_or(Err(Abort::Panicked))
}

/// Closing commits, and so can panic too. The next opening repairs what it left undone.
fn discard(database: impl Sized) {
    catch_unwind(AssertUnwindSafe(|| drop(database))).ok();
}

fn begin_write(database: &Database) -> TxResult<WriteTransaction> {
    let mut tx = database.begin_write()?;
    // It spares the next opening after a kill a walk through the file.
    tx.set_quick_repair(true);
    Ok(tx)
}
