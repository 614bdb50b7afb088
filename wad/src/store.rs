//! One redb file: its format version, its transactions, and what its failures mean to a user.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::{PoisonError, RwLock};

use redb::{
    Database, ReadTransaction, ReadableDatabase, TableDefinition, TableError, WriteTransaction,
};
use tokio::task::block_in_place;
use wa_common::{Error, Reason, Result};

const FORMAT: TableDefinition<(), u32> = TableDefinition::new("format");

/// Why a transaction ended early.
#[derive(Debug)]
pub enum Abort {
    Storage(Box<redb::Error>),
    /// A stored value is not what was written.
    Corrupt(String),
    /// The work itself said no.
    Refused(Error),
}

pub type TxResult<T> = Result<T, Abort>;

macro_rules! abort_from {
    ($($error:ident)*) => {$(
        impl From<redb::$error> for Abort {
            fn from(cause: redb::$error) -> Self {
                Self::Storage(Box::new(cause.into()))
            }
        }
    )*};
}

abort_from!(StorageError TableError TransactionError CommitError DatabaseError CompactionError);

impl From<io::Error> for Abort {
    fn from(cause: io::Error) -> Self {
        Self::Storage(Box::new(redb::Error::Io(cause)))
    }
}

impl From<prost::DecodeError> for Abort {
    fn from(cause: prost::DecodeError) -> Self {
        Self::Corrupt(cause.to_string())
    }
}

impl From<Error> for Abort {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

/// Decodes what a table's `get` or `remove` found.
pub fn decoded<T: prost::Message + Default>(
    found: Option<redb::AccessGuard<'_, &'static [u8]>>,
) -> TxResult<Option<T>> {
    Ok(found.map(|value| T::decode(value.value())).transpose()?)
}

/// A kind of store.
pub struct Layout {
    /// The format that this release writes.
    pub version: u32,
    pub cache_bytes: usize,
    /// Creates whatever is missing. It runs at every opening, so a new table needs no new format.
    pub prepare: fn(&WriteTransaction) -> TxResult<()>,
}

pub struct Store {
    /// `None` after a failure, until the file opens again.
    database: RwLock<Option<Database>>,
    path: PathBuf,
    layout: &'static Layout,
}

impl Store {
    /// Opens or creates the file. One in a newer format is refused, untouched.
    pub fn open(path: &Path, layout: &'static Layout) -> Result<Self> {
        let store = Self { database: RwLock::new(None), path: path.to_owned(), layout };
        store.exclusive(|_| Ok(()))?;
        Ok(store)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Runs `work` on a snapshot. It must not start another transaction on this store.
    pub fn read<T>(&self, work: impl FnOnce(&ReadTransaction) -> TxResult<T>) -> Result<T> {
        self.shared(|database| work(&database.begin_read()?))
    }

    /// Runs `work`, and commits durably if it succeeds.
    pub fn write<T>(&self, work: impl FnOnce(&WriteTransaction) -> TxResult<T>) -> Result<T> {
        self.shared(|database| commit(database, work))
    }

    /// Runs `work` with no transaction open. If it takes the database, the file is opened anew.
    pub fn exclusive<T>(
        &self,
        work: impl FnOnce(&mut Option<Database>) -> TxResult<T>,
    ) -> Result<T> {
        self.guarded(|| {
            let mut slot = self.database.write().unwrap_or_else(PoisonError::into_inner);
            self.ensure_open(&mut slot)?;
            let outcome = work(&mut slot);
            self.ensure_open(&mut slot)?;
            outcome
        })
    }

    /// Reads every page against its checksum.
    pub fn verify(&self) -> Result<()> {
        self.exclusive(|slot| {
            slot.iter_mut().try_for_each(|it| Ok(it.check_integrity().map(drop)?))
        })
    }

    /// Closes the file cleanly.
    pub fn close(&self) {
        block_in_place(|| self.database.write().unwrap_or_else(PoisonError::into_inner).take());
    }

    fn shared<T>(&self, work: impl FnOnce(&Database) -> TxResult<T>) -> Result<T> {
        let mut io_failed = false;
        let outcome = self.guarded(|| {
            let outcome = loop {
                if let Some(open) = &*self.database.read().unwrap_or_else(PoisonError::into_inner) {
                    break work(open);
                }
                self.exclusive(|_| Ok(()))?;
            };
            io_failed = matches!(&outcome, Err(Abort::Storage(cause))
                if matches!(**cause, redb::Error::Io(_) | redb::Error::PreviousIo));
            outcome
        });
        if io_failed {
            // redb refuses everything after an I/O error, such as a full disk, until it reopens.
            self.close();
        }
        outcome
    }

    fn ensure_open(&self, slot: &mut Option<Database>) -> TxResult<()> {
        if slot.is_some() {
            return Ok(());
        }
        let mut builder = Database::builder();
        builder.set_cache_size(self.layout.cache_bytes);
        // A writable opening changes the file's header, so look before that where redb allows it.
        if let Ok(untouched) = builder.open_read_only(&self.path) {
            self.check_format(&untouched)?;
        }
        let database = builder.create(&self.path)?;
        self.check_format(&database)?;
        commit(&database, |tx| {
            tx.open_table(FORMAT)?.insert((), self.layout.version)?;
            (self.layout.prepare)(tx)
        })?;
        *slot = Some(database);
        Ok(())
    }

    fn check_format(&self, database: &impl ReadableDatabase) -> TxResult<()> {
        let found = match database.begin_read()?.open_table(FORMAT) {
            Err(TableError::TableDoesNotExist(_)) => None,
            table => redb::ReadableTable::get(&table?, ())?.map(|version| version.value()),
        };
        let Some(newer) = found.filter(|&found| found > self.layout.version) else { return Ok(()) };
        let message = format!(
            "{} has format {newer}, and this release reads up to {}. Install a newer wa.",
            self.path.display(),
            self.layout.version
        );
        Err(Error::new(Reason::StoreTooNew, message).into())
    }

    /// redb can panic on a damaged file, and that must cost no more than this store.
    fn guarded<T>(&self, work: impl FnOnce() -> TxResult<T>) -> Result<T> {
        let outcome = block_in_place(|| catch_unwind(AssertUnwindSafe(work)));
        let outcome = outcome.unwrap_or_else(|_| Err(Abort::Corrupt("reading it panicked".into())));
        outcome.map_err(|abort| self.explain(abort))
    }

    fn explain(&self, abort: Abort) -> Error {
        let file = self.path.display();
        let damaged = |cause: &dyn std::fmt::Display| {
            let message = format!(
                "{file} cannot be used: {cause}. Check the disk and the file's permissions, or put \
                 back a backup."
            );
            Error::new(Reason::StoreDamaged, message)
        };
        let error = match abort {
            Abort::Refused(error) => return error,
            Abort::Corrupt(cause) => damaged(&cause),
            Abort::Storage(cause) => match *cause {
                redb::Error::Io(cause) if is_full(&cause) => {
                    let message = format!("The disk of {file} is full. Free some space.");
                    Error::new(Reason::StoreFull, message)
                }
                redb::Error::DatabaseAlreadyOpen => {
                    let message = format!("Another daemon holds {file}. Stop that one first.");
                    Error::new(Reason::DeviceInUse, message)
                }
                cause => damaged(&cause),
            },
        };
        error.detail("path", self.path.to_string_lossy())
    }
}

pub fn is_full(cause: &io::Error) -> bool {
    use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
    matches!(cause.kind(), StorageFull | QuotaExceeded | FileTooLarge)
}

fn commit<T>(
    database: &Database,
    work: impl FnOnce(&WriteTransaction) -> TxResult<T>,
) -> TxResult<T> {
    let mut tx = database.begin_write()?;
    // Without this on every commit, opening the file after a kill takes seconds.
    tx.set_quick_repair(true);
    let value = work(&tx)?;
    tx.commit()?;
    Ok(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    static FIRST: Layout = Layout { version: 1, cache_bytes: 1 << 20, prepare: |_| Ok(()) };
    static SECOND: Layout = Layout { version: 2, ..FIRST };

    #[test]
    fn a_newer_format_is_refused_untouched() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("store.redb");
        drop(Store::open(&path, &SECOND).unwrap());
        let before = std::fs::read(&path).unwrap();
        assert!(Store::open(&path, &FIRST).err().unwrap().is(Reason::StoreTooNew));
        assert!(before == std::fs::read(&path).unwrap());
    }
}
