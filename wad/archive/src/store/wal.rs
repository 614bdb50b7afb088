//! The write-ahead log, which makes a small change durable with one page and one sync.
//!
//! redb's own commit copies some twenty pages and syncs twice. So a small change is recorded here, and
//! committed in memory. A checkpoint, which is any durable commit, starts the log anew.
//!
//! Each record starts on a page of its own, so that a torn write spoils no earlier one. It is a
//! checksum, the offset up to which the log had been synced, a length and the change. The checksum
//! covers its place, which tells it from leftovers. Each sync is followed by an empty record, which the
//! next one overwrites. So a record that breaks after its sync never passes for one that was torn.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};

use redb::{
    Database, Durability, ReadableDatabase, ReadableTable, TableDefinition, WriteTransaction,
};
use sha2::{Digest, Sha256};
use wa_common::{Error, locked};

use super::{Abort, TxResult, disk};

/// The generation and the offset of the first record that the database lacks.
pub const WAL_PLACE: TableDefinition<(), (u64, u64)> = TableDefinition::new("wal_place");

const PAGE_BYTES: usize = 4096;
/// More would slow the start after a kill, and less would cost more checkpoints.
const USUAL_BYTES: u64 = 64 * PAGE_BYTES as u64;
/// While no checkpoint is possible. It is replayed in memory.
const MOST_BYTES: u64 = 16 << 20;
const CHECKSUM_BYTES: usize = 16;
const HEADER_BYTES: usize = CHECKSUM_BYTES + 2 * size_of::<u64>();

/// Makes a recorded change once more, exactly as it was made.
pub type Replay = Box<dyn Fn(&WriteTransaction, &[u8]) -> TxResult<()> + Send + Sync>;

/// When a logged change must be on the disk. In either case it outlasts a kill.
#[derive(Clone, Copy, PartialEq)]
pub enum OnDisk {
    Now,
    WithTheNextSync,
}

pub struct Wal {
    path: PathBuf,
    replay: Replay,
    /// `None` from each opening until its first checkpoint. What was replayed may never have reached
    /// the disk, so nothing is put behind it.
    tail: Mutex<Option<Tail>>,
    /// The file is then written anew before it is used again.
    has_failed: AtomicBool,
}

pub struct Tail {
    file: File,
    place: Place,
    synced_offset: u64,
}

struct Record<'a> {
    synced_offset: u64,
    change: &'a [u8],
}

#[derive(Clone, Copy)]
pub struct Place {
    /// Drawn anew at each checkpoint.
    generation: u64,
    offset: u64,
}

/// Copies a database's log to beside `kept`. The database that takes its place writes over the log.
pub fn keep_copy(database: &Path, kept: &Path) -> wa_common::Result<()> {
    let log = path_beside(database);
    if log.exists() {
        fs::copy(&log, path_beside(kept)).map_err(|cause| disk::disk_error(&log, &cause))?;
    }
    Ok(())
}

pub(super) fn path_beside(database: &Path) -> PathBuf {
    disk::with_suffix(database, "-wal")
}

impl Wal {
    pub fn beside(database: &Path, replay: Replay) -> Self {
        Self {
            path: path_beside(database),
            replay,
            tail: Mutex::new(None),
            has_failed: AtomicBool::new(false),
        }
    }

    /// Whoever commits holds it.
    pub fn tail(&self) -> MutexGuard<'_, Option<Tail>> {
        locked(&self.tail)
    }

    /// Replays what a database lacks that has just been opened or repaired.
    pub fn recover(&self, database: &Database) -> TxResult<()> {
        *self.tail() = None;
        if self.catch_up(database)? {
            // A reader is about to see it.
            File::open(&self.path).and_then(|file| file.sync_data()).map_err(failed)?;
        }
        Ok(())
    }

    /// Returns whether the database lacked anything.
    pub fn catch_up(&self, database: &Database) -> TxResult<bool> {
        let stored = database.begin_read()?.open_table(WAL_PLACE)?.get(())?.map(|it| it.value());
        let Some((generation, offset)) = stored else { return Ok(false) };
        let log = self.contents()?;
        let mut place = Place { generation, offset };
        let mut changes = Vec::new();
        while let Some(Record { change: change @ [_, ..], .. }) = place.record_in(&log) {
            place = place.behind(change);
            changes.push(change);
        }
        let later = (place.offset..log.len() as u64).step_by(PAGE_BYTES);
        let mut later = later.filter_map(|offset| Place { offset, ..place }.record_in(&log));
        if later.any(|record| record.synced_offset > place.offset) {
            let cause = format!("{} has a broken record", self.path.display());
            return Err(redb::StorageError::Corrupted(cause).into());
        }
        if changes.is_empty() {
            return Ok(false);
        }
        let tx = begin_in_memory(database)?;
        for change in changes {
            (self.replay)(&tx, change)?;
        }
        place.store(&tx)?;
        tx.commit()?;
        Ok(true)
    }

    fn contents(&self) -> TxResult<Vec<u8>> {
        let _no_append = self.tail();
        match fs::read(&self.path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            contents => contents.map_err(failed),
        }
    }

    /// Commits durably, and starts the log anew.
    pub fn checkpoint(&self, tail: &mut Option<Tail>, tx: WriteTransaction) -> TxResult<()> {
        let place = Place { generation: rand::random(), offset: 0 };
        place.store(&tx)?;
        let file = tail.take().map(|tail| tail.file);
        tx.commit()?;
        let file = if self.has_failed.load(Ordering::Relaxed) {
            self.emptied()
        } else {
            self.with_usual_size(file)
        };
        // Without a log, as on a full disk, each commit is a checkpoint.
        self.has_failed.store(file.is_err(), Ordering::Relaxed);
        *tail = file.ok().map(|file| Tail { file, place, synced_offset: 0 });
        Ok(())
    }

    /// Records `change`, and commits `tx`, which has made it. After a failure there is no tail, and so
    /// the next write is a checkpoint.
    pub fn append(
        &self,
        tail: &mut Option<Tail>,
        tx: WriteTransaction,
        change: &[u8],
        on_disk: OnDisk,
    ) -> TxResult<()> {
        let mut open = tail.take().ok_or_else(|| Error::bug("the log is not open"))?;
        if let Err(abort) = open.append(tx, change, on_disk) {
            // Its caller hears that it failed, so it must not be replayed.
            open.write(&[]).ok();
            self.has_failed.store(true, Ordering::Relaxed);
            return Err(abort);
        }
        *tail = Some(open);
        Ok(())
    }

    fn emptied(&self) -> io::Result<File> {
        File::create(&self.path)?;
        self.with_usual_size(None)
    }

    /// With its blocks in place, a record's sync has no metadata to write.
    fn with_usual_size(&self, open: Option<File>) -> io::Result<File> {
        let is_fresh = open.is_none();
        let mut options = File::options();
        let file = open.map_or_else(|| options.write(true).create(true).open(&self.path), Ok)?;
        let size = file.metadata()?.len();
        if size > 2 * USUAL_BYTES {
            file.set_len(USUAL_BYTES)?;
        } else if size < USUAL_BYTES {
            file.write_all_at(&vec![0; (USUAL_BYTES - size) as usize], size)?;
            file.sync_all()?;
        }
        if is_fresh {
            // The kernel holds what was read or written at once in large pieces, each dirtied whole.
            disk::forget_cached(&self.path);
            disk::sync_name(&self.path)?;
        }
        Ok(file)
    }

    /// Leaves nothing of old records on the disk. It must follow a checkpoint directly.
    pub fn erase(&self, tail: &mut Option<Tail>) -> TxResult<()> {
        let place = tail.take().map(|tail| tail.place);
        let file = self.emptied().map_err(failed)?;
        *tail = place.map(|place| Tail { file, place, synced_offset: 0 });
        Ok(())
    }
}

impl Tail {
    pub fn is_full(&self) -> bool {
        self.place.offset + PAGE_BYTES as u64 >= USUAL_BYTES
    }

    pub fn is_at_its_limit(&self) -> bool {
        self.place.offset >= MOST_BYTES
    }

    fn append(&mut self, tx: WriteTransaction, change: &[u8], on_disk: OnDisk) -> TxResult<()> {
        let behind = self.place.behind(change);
        behind.store(&tx)?;
        self.write(change).map_err(failed)?;
        if on_disk == OnDisk::Now {
            self.file.sync_data().map_err(failed)?;
        }
        tx.commit()?;
        self.place = behind;
        if on_disk == OnDisk::Now {
            self.synced_offset = behind.offset;
            // The change stands without it.
            self.write(&[]).ok();
        }
        Ok(())
    }

    fn write(&self, change: &[u8]) -> io::Result<()> {
        let numbers = [self.synced_offset, change.len() as u64].map(u64::to_le_bytes);
        let checksum = self.place.checksum(self.synced_offset, change);
        let mut record = [&checksum, numbers.as_flattened(), change].concat();
        record.resize(record.len().next_multiple_of(PAGE_BYTES), 0);
        self.file.write_all_at(&record, self.place.offset)
    }
}

impl Place {
    fn checksum(self, synced_offset: u64, change: &[u8]) -> [u8; CHECKSUM_BYTES] {
        let numbers = [self.generation, self.offset, synced_offset].map(u64::to_le_bytes);
        let hash =
            Sha256::new().chain_update(numbers.as_flattened()).chain_update(change).finalize();
        hash.first_chunk().copied().unwrap_or_default()
    }

    /// `None` unless a whole record is here.
    fn record_in(self, log: &[u8]) -> Option<Record<'_>> {
        let record = log.get(usize::try_from(self.offset).ok()?..)?;
        let (checksum, rest) = record.split_first_chunk()?;
        let (synced_offset, rest) = rest.split_first_chunk()?;
        let (length, rest) = rest.split_first_chunk()?;
        let synced_offset = u64::from_le_bytes(*synced_offset);
        let change = rest.get(..usize::try_from(u64::from_le_bytes(*length)).ok()?)?;
        (*checksum == self.checksum(synced_offset, change))
            .then_some(Record { synced_offset, change })
    }

    fn behind(self, change: &[u8]) -> Self {
        let size = (HEADER_BYTES + change.len()).next_multiple_of(PAGE_BYTES);
        Self { offset: self.offset + size as u64, ..self }
    }

    fn store(self, tx: &WriteTransaction) -> TxResult<()> {
        tx.open_table(WAL_PLACE)?.insert((), (self.generation, self.offset))?;
        Ok(())
    }
}

/// Its commit is seen at once, and is on the disk with the next durable one.
pub(super) fn begin_in_memory(database: &Database) -> TxResult<WriteTransaction> {
    let mut tx = database.begin_write()?;
    tx.set_durability(Durability::None).map_err(Error::bug)?;
    Ok(tx)
}

fn failed(cause: io::Error) -> Abort {
    redb::StorageError::Io(cause).into()
}
