//! A kind of store: its tables, its format, and the way there from each older format.

use std::fs::{self, File};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use redb::{
    Database, ReadableDatabase, ReadableTable, StorageError, TableDefinition, TableError,
    WriteTransaction,
};
use wa_common::{Error, ProfileName, Reason};

use super::overlay::Overlay;
use super::{TxResult, begin_write, discard, disk};

const FORMAT: TableDefinition<(), u32> = TableDefinition::new("format");

pub type Migration = fn(&WriteTransaction) -> TxResult<()>;

pub struct Layout {
    /// The first takes format 1 to format 2, and so on. One that is released never changes.
    pub migrations: &'static [Migration],
    /// Creates the tables that are missing.
    pub prepare: fn(&WriteTransaction) -> TxResult<()>,
    pub cache_bytes: usize,
    /// Whether each opening reads the whole file against its checksums.
    pub verifies_at_opening: bool,
    /// Adds the way out to the error about a damaged file.
    pub remedy: fn(Error, Option<&ProfileName>) -> Error,
}

impl Layout {
    /// The format that this release writes.
    pub fn format(&self) -> u32 {
        self.migrations.len() as u32 + 1
    }

    /// Brings tables in the format `from` to the current one.
    pub fn migrate(&self, tx: &WriteTransaction, from: u32) -> TxResult<()> {
        for migration in self.migrations.iter().skip(from.saturating_sub(1) as usize) {
            migration(tx)?;
        }
        Ok(())
    }

    pub(super) fn open(&self, path: &Path) -> TxResult<Database> {
        let mut builder = Database::builder();
        builder.set_cache_size(self.cache_bytes);
        // A writable opening changes the file's header, so look before that where redb allows it.
        if let Ok(untouched) = builder.open_read_only(path) {
            self.format_of(&untouched, path)?;
        }
        builder.set_check_integrity_on_open(self.verifies_at_opening);
        if matches!(fs::exists(path), Ok(false)) {
            create(path)?;
        }
        // Unlike `create`, `open` does not take a file that was cut to nothing for a new one.
        let database = builder.open(path)?;
        let found = self.format_of(&database, path)?;
        let Ok(updated) = catch_unwind(AssertUnwindSafe(|| self.update(&database, found))) else {
            // The checksums tell a damaged file from a bug.
            discard(database);
            builder.set_check_integrity_on_open(true).open(path)?;
            return Err(Error::bug("a migration panicked").into());
        };
        updated?;
        Ok(database)
    }

    /// Leaves the file as it is. One in an older format is refused: its migration could fill the memory.
    pub(super) fn open_in_memory(&self, path: &Path) -> TxResult<Database> {
        // As a real opening does, since a kill can leave a commit in the kernel's cache alone.
        File::open(path).and_then(|file| file.sync_data()).map_err(StorageError::Io)?;
        let mut builder = Database::builder();
        builder.set_cache_size(self.cache_bytes);
        builder.set_check_integrity_on_open(self.verifies_at_opening);
        let database =
            builder.create_with_backend(Overlay::over(path).map_err(StorageError::Io)?)?;
        if self.format_of(&database, path)? != Some(self.format()) {
            return Err(disk::disk_full(path).into());
        }
        self.update(&database, Some(self.format()))?;
        Ok(database)
    }

    /// In one transaction, so that a kill leaves the old format or the new one.
    fn update(&self, database: &Database, found: Option<u32>) -> TxResult<()> {
        let tx = begin_write(database)?;
        let tables_before = tx.list_tables()?.count();
        if let Some(found) = found {
            self.migrate(&tx, found)?;
        }
        (self.prepare)(&tx)?;
        // Without a commit, the file also opens on a full disk.
        if found == Some(self.format()) && tx.list_tables()?.count() == tables_before {
            return Ok(tx.abort()?);
        }
        tx.open_table(FORMAT)?.insert((), self.format())?;
        Ok(tx.commit()?)
    }

    /// `None` for a new file. A newer format is refused.
    fn format_of(&self, database: &impl ReadableDatabase, path: &Path) -> TxResult<Option<u32>> {
        let found = match database.begin_read()?.open_table(FORMAT) {
            Err(TableError::TableDoesNotExist(_)) => None,
            table => ReadableTable::get(&table?, ())?.map(|format| format.value()),
        };
        if let Some(found) = found
            && found > self.format()
        {
            let message = format!(
                "{} has format {found}, and this release reads up to {}. Install a newer wa.",
                path.display(),
                self.format()
            );
            return Err(Error::new(Reason::StoreTooNew, message).into());
        }
        Ok(found)
    }
}

/// Under another name first, since half a file would pass for a damaged one.
fn create(path: &Path) -> TxResult<()> {
    let fresh = path.with_added_extension("fresh");
    File::create(&fresh).map_err(StorageError::Io)?;
    Database::create(&fresh)?.close()?;
    fs::rename(&fresh, path).and_then(|()| disk::sync_name(path)).map_err(StorageError::Io)?;
    Ok(())
}
