//! The files of messages that are kept on this machine, each once and under its SHA-256.
//!
//! A file is on the disk before a row names it, and is removed after its last row. So a kill can
//! leave a file too many, which [`Archive::tidy_files`] removes, and never one too few.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use redb::{ReadableTable, ReadableTableMetadata};
use sha2::{Digest, Sha256};
use wa_common::paths::create_private;
use wa_common::{Error, Reason, Result, locked};

use super::copy::Report;
use super::records::{Content, KeptFile, Row};
use super::tables::{self, KEPT, Place};
use super::{Archive, Reader, Writer};
use crate::store::TxResult;
use crate::store::disk::{self, disk_error};

const BUFFER_BYTES: usize = 256 << 10;
/// How many rows are read from one snapshot.
const BATCH: usize = 4096;
/// A file that is being written changes far more often.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

/// The ending of a file that no longer has its hash.
const DAMAGED: &str = "damaged";

/// Told how much more is done. An error stops the work.
pub type Pulse<'a> = &'a mut dyn FnMut(u64) -> Result<()>;

pub(super) struct Folder {
    path: PathBuf,
    /// How often each file is in use without a row, by its SHA-256.
    holds: Mutex<HashMap<Vec<u8>, u32>>,
}

impl Folder {
    pub fn beside(archive: &Path) -> Self {
        Self { path: archive.with_file_name("files"), holds: Mutex::default() }
    }

    fn path_of(&self, sha256: &[u8]) -> PathBuf {
        self.path.join(hex::encode(sha256))
    }
}

/// A file that stays while this lives, and afterwards if a row names it.
pub struct HeldFile<'a> {
    archive: &'a Archive,
    pub file: KeptFile,
}

impl Drop for HeldFile<'_> {
    fn drop(&mut self) {
        let mut holds = locked(&self.archive.files.holds);
        if let Some(count) = holds.remove(&self.file.sha256).filter(|count| *count > 1) {
            holds.insert(self.file.sha256.clone(), count - 1);
        }
        drop(holds);
        self.archive.remove_file_unless_kept(&self.file.sha256);
    }
}

impl Archive {
    /// Copies a file into the folder. A failure to read it is [`Reason::InputInvalid`].
    pub fn add_file(&self, content: impl Read, pulse: Pulse<'_>) -> Result<HeldFile<'_>> {
        let folder = &self.files.path;
        let failed = |cause: io::Error| disk_error(folder, &cause);
        create_private(folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(folder).map_err(failed)?;
        let file = read_through(content, |bytes| {
            draft.write_all(bytes).map_err(failed)?;
            pulse(bytes.len() as u64)
        })?;
        draft.as_file().sync_all().map_err(failed)?;
        *locked(&self.files.holds).entry(file.sha256.clone()).or_default() += 1;
        let held = HeldFile { archive: self, file };
        draft.persist(self.files.path_of(&held.file.sha256)).map_err(|it| failed(it.error))?;
        Ok(held)
    }

    /// Makes each file that of the row at its place. Returns how many rows were still there.
    pub fn keep_files(&self, files: &[(Place, HeldFile<'_>)]) -> Result<u64> {
        if files.is_empty() {
            return Ok(0);
        }
        self.sync_files()?;
        self.write(|writer| {
            let mut count = 0;
            for (place, held) in files {
                count += u64::from(writer.set_kept(*place, Some(held.file.clone()))?);
            }
            Ok(count)
        })
    }

    /// Makes the names of the added files durable.
    pub fn sync_files(&self) -> Result<()> {
        for folder in self.files.path.ancestors().take(2) {
            let synced = File::open(folder).and_then(|folder| folder.sync_all());
            synced.map_err(|cause| disk_error(folder, &cause))?;
        }
        Ok(())
    }

    /// Whether the row names a kept file, and that is on the disk.
    pub fn has_file(&self, row: &Row) -> bool {
        row.kept.as_ref().is_some_and(|kept| self.has_content(&kept.sha256))
    }

    pub fn has_content(&self, sha256: &[u8]) -> bool {
        self.files.path_of(sha256).is_file()
    }

    /// The checked content, with its position at the start. `None` if it is gone or damaged.
    pub fn open_file(&self, sha256: &[u8], pulse: Pulse<'_>) -> Result<Option<File>> {
        let path = self.files.path_of(sha256);
        let mut file = match File::open(&path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => opened.map_err(|cause| disk_error(&path, &cause))?,
        };
        let found = match read_through(&file, |bytes| pulse(bytes.len() as u64)) {
            Err(error) if error.is(Reason::InputInvalid) => {
                return Err(disk::disk_failing(&path, &"reading it failed").caused_by(error));
            }
            found => found?,
        };
        if found.sha256 != sha256 {
            // Under another name, so that it can be fetched again and is still there to rescue.
            tracing::warn!("a kept file is damaged");
            disk::rename(&path, &path.with_extension(DAMAGED))?;
            return Ok(None);
        }
        file.rewind().map_err(|cause| disk_error(&path, &cause))?;
        Ok(Some(file))
    }

    pub(super) fn remove_file_unless_kept(&self, sha256: &[u8]) {
        // Under the lock, nobody adds it again between the look and the removal.
        let holds = locked(&self.files.holds);
        let is_named = self.read(|reader| Ok(reader.tx.open_table(KEPT)?.get(sha256)?.is_some()));
        if !holds.contains_key(sha256) && is_named == Ok(false) {
            // One that stays is removed by the next tidying.
            let path = self.files.path_of(sha256);
            fs::remove_file(&path).ok();
            fs::remove_file(path.with_extension(DAMAGED)).ok();
        }
    }

    /// Brings the rows and the folder to agree. A row forgets a file that is gone, and a file
    /// without a row goes to a message with its hash, as `sha256_of` tells. Any other is removed,
    /// or with `rescue` moved to a folder of its own.
    pub fn tidy_files(
        &self,
        sha256_of: fn(&Content) -> Option<Vec<u8>>,
        rescue: bool,
        report: Report<'_>,
    ) -> Result<()> {
        let named = self.read(|reader| reader.kept_files())?;
        let mut strays = self.list_files()?;
        let gone: BTreeSet<_> = named
            .keys()
            .filter(|it| !strays.contains_key(*it) && !self.has_damaged_copy(it))
            .collect();
        strays.retain(|sha256, _| !named.contains_key(sha256));
        if gone.is_empty() && strays.is_empty() {
            return Ok(());
        }
        let right_file = |row: &Row| match &row.kept {
            Some(kept) if !gone.contains(&kept.sha256) => Some(kept.clone()),
            _ => {
                let sha256 = sha256_of(&row.content)?;
                strays.get(&sha256).map(|&size| KeptFile { sha256, size })
            }
        };
        let mut after = Bound::Unbounded;
        loop {
            let mut rows: Vec<_> = self.read(|reader| {
                report(BATCH as u64)?;
                reader.rows((after, Bound::Unbounded))?.take(BATCH).collect()
            })?;
            let Some((last, _)) = rows.last() else { break };
            after = Bound::Excluded(last.key());
            rows.retain(|(_, row)| row.kept != right_file(row));
            if !rows.is_empty() {
                self.write(|writer| {
                    for (place, row) in &rows {
                        writer.set_kept(*place, right_file(row))?;
                    }
                    Ok(())
                })?;
            }
        }
        let named = self.read(|reader| reader.kept_files())?;
        let aside = disk::damaged_name(&self.files.path);
        for sha256 in strays.keys().filter(|sha256| !named.contains_key(*sha256)) {
            if rescue {
                create_private(&aside)?;
                disk::rename(&self.files.path_of(sha256), &aside.join(hex::encode(sha256)))?;
            } else {
                self.remove_file_unless_kept(sha256);
            }
        }
        Ok(())
    }

    fn has_damaged_copy(&self, sha256: &[u8]) -> bool {
        self.files.path_of(sha256).with_extension(DAMAGED).is_file()
    }

    /// The size of each file in the folder. On the way, it removes those that a kill left half done.
    fn list_files(&self) -> Result<BTreeMap<Vec<u8>, u64>> {
        let failed = |cause: io::Error| disk_error(&self.files.path, &cause);
        let mut files = BTreeMap::new();
        let entries = match fs::read_dir(&self.files.path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(files),
            entries => entries.map_err(failed)?,
        };
        for entry in entries {
            let entry = entry.map_err(failed)?;
            // It may have gone with its message just now.
            let Ok(about) = entry.metadata() else { continue };
            let name = entry.file_name();
            let age = about.modified().ok().and_then(|time| time.elapsed().ok());
            if let Ok(sha256) = hex::decode(name.as_encoded_bytes()) {
                files.insert(sha256, about.len());
            } else if name.as_encoded_bytes().starts_with(b".") && age > Some(ABANDONED_AFTER) {
                fs::remove_file(entry.path()).map_err(failed)?;
            }
        }
        Ok(files)
    }
}

/// Hands all of `content` to `take`, and tells its hash and size.
pub fn read_through(
    mut content: impl Read,
    mut take: impl FnMut(&[u8]) -> Result<()>,
) -> Result<KeptFile> {
    let mut hash = Sha256::new();
    let mut size = 0;
    let mut buffer = vec![0; BUFFER_BYTES];
    loop {
        let count = content.read(&mut buffer).map_err(|cause| {
            Error::new(Reason::InputInvalid, format!("A file cannot be read: {cause}."))
        })?;
        if count == 0 {
            return Ok(KeptFile { sha256: hash.finalize().to_vec(), size });
        }
        hash.update(&buffer[..count]);
        size += count as u64;
        take(&buffer[..count])?;
    }
}

impl Reader<'_> {
    pub fn kept_count(&self) -> TxResult<u64> {
        Ok(self.tx.open_table(KEPT)?.len()?)
    }

    /// How many rows name each kept file, by its SHA-256.
    pub fn kept_files(&self) -> TxResult<BTreeMap<Vec<u8>, u32>> {
        let mut files = BTreeMap::new();
        for entry in self.tx.open_table(KEPT)?.iter()? {
            let (sha256, rows) = entry?;
            files.insert(sha256.value().to_vec(), rows.value());
        }
        Ok(files)
    }
}

impl Writer<'_> {
    /// Returns whether there is a row with a file at that place.
    pub(super) fn set_kept(&mut self, place: Place, kept: Option<KeptFile>) -> TxResult<bool> {
        match tables::load_row(&self.rows, place)? {
            Some(row) if row.content.file.is_some() => self.put(place, &Row { kept, ..row })?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Called when a row that named `old` comes to name `new`.
    pub(super) fn recount_kept(
        &mut self,
        old: Option<&KeptFile>,
        new: Option<&KeptFile>,
    ) -> TxResult<()> {
        if old == new {
            return Ok(());
        }
        if let Some(KeptFile { sha256, size }) = new {
            let rows = self.kept.get(sha256.as_slice())?.map_or(0, |rows| rows.value());
            self.kept.insert(sha256.as_slice(), rows + 1)?;
            if rows == 0 {
                self.header.kept_bytes = self.header.kept_bytes.saturating_add(*size);
            }
        }
        if let Some(KeptFile { sha256, size }) = old {
            let rows = self.kept.remove(sha256.as_slice())?.map_or(0, |rows| rows.value());
            if rows > 1 {
                self.kept.insert(sha256.as_slice(), rows - 1)?;
            } else {
                self.header.kept_bytes = self.header.kept_bytes.saturating_sub(*size);
                self.released.push(sha256.clone());
            }
        }
        Ok(())
    }
}
