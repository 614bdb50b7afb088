//! Backs the archive up, and replaces it with a checked backup or a compact copy.
//!
//! A replacement is written beside the archive and renamed over it, so a kill leaves one or the
//! other, whole.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::{self, File};
use std::io::{BufReader, Seek, SeekFrom, Write};
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use prost::Message;
use redb::{CompactionMode, Database, ReadableDatabase, WriteTransaction};
use wa_common::{Error, Reason, Result, locked};

use super::copy::{self, EachTable, Report, Scan, Transfer};
use super::feed::Position;
use super::kept::Pulse;
use super::records::{Header, HistoryTotals, Party, Row};
use super::tables::{self, HEADER, LAYOUT, PartyNo, Place, STATUS};
use super::{Archive, Reader, Writer, backup_files, names};
use crate::ids::ChatId;
use crate::store::disk::{self, disk_error};
use crate::store::{Store, TxResult, wal};

/// How many rows of a backup are merged in one transaction.
const BATCH: usize = 4096;
const FIRST_FORMAT_WITH_FILES: u32 = 2;

/// An archive that is not in use. Its file goes when it is dropped.
pub struct Staged {
    store: Store,
    names: names::Cache,
    claim: Claim,
}

/// The files at the end of a backup, which have been checked.
pub struct StagedFiles(Option<BufReader<File>>);

impl StagedFiles {
    pub fn store(self, archive: &Archive, pulse: Pulse<'_>) -> Result<()> {
        self.0.map_or(Ok(()), |files| archive.restore_files(files, pulse))
    }
}

impl Staged {
    fn empty(target: &Path) -> Result<Self> {
        remove_leftover(target);
        let claim = Claim::beside(target)?;
        Ok(Self { store: Store::new(&claim.0, &LAYOUT), names: names::Cache::default(), claim })
    }

    /// Unpacks a backup, and checks all of it. Its files are stored once its rows are.
    pub fn from_backup(
        backup: File,
        target: &Path,
        pulse: Pulse<'_>,
    ) -> Result<(Self, StagedFiles)> {
        let report: Report<'_> = &mut |rows| Ok(pulse(rows)?);
        let staged = Self::empty(target)?;
        let mut backup = BufReader::new(backup);
        let loaded = staged.store.write(|tx| {
            let format = copy::load(&mut backup, tx, report)?;
            // A new epoch tells the index and the feed's readers that these are other rows.
            let history = HistoryTotals::default();
            change_header(tx, |old| Header {
                epoch: rand::random(),
                history,
                replaced_feed_end: None,
                ..old
            })?;
            Ok(format)
        });
        let checked = loaded.and_then(|format| staged.read(|it| it.check(report)).and(Ok(format)));
        let format = match checked {
            // redb panics on a key that is not of its table's type.
            Err(cause) if disk::is_damage(&cause) || cause.is(Reason::Crashed) => {
                return Err(backup_files::damaged().caused_by(cause));
            }
            outcome => outcome?,
        };
        if format < FIRST_FORMAT_WITH_FILES {
            return Ok((staged, StagedFiles(None)));
        }
        let failed = |cause| disk_error(target, &cause);
        let start = backup.stream_position().map_err(failed)?;
        backup_files::check(&mut backup, &mut |_| pulse(0))?;
        backup.seek(SeekFrom::Start(start)).map_err(failed)?;
        Ok((staged, StagedFiles(Some(backup))))
    }

    pub fn read<T>(&self, work: impl FnOnce(&Reader<'_>) -> TxResult<T>) -> Result<T> {
        self.store.read(|tx| work(&Reader::new(tx, &self.names)?))
    }

    /// Makes it the file at `target`, which nobody may have open.
    fn install(self, target: &Path) -> Result<()> {
        self.store.close();
        disk::rename(&self.claim.0, target)
    }

    /// Replaces an archive that cannot be opened.
    pub fn rescue(self, target: &Path) -> Result<()> {
        keep_damaged(target)?;
        self.install(target)
    }
}

/// Gives a damaged archive a second name. It may hold messages that no backup has.
pub fn keep_damaged(archive: &Path) -> Result<()> {
    let kept = disk::damaged_name(archive);
    wal::keep_copy(archive, &kept)?;
    fs::hard_link(archive, kept).map_err(|cause| disk_error(archive, &cause))
}

/// The right to a staging file, which is removed when this is dropped.
struct Claim(PathBuf);

static CLAIMED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

impl Claim {
    fn beside(archive: &Path) -> Result<Self> {
        let path = archive.with_added_extension("new");
        let is_free = locked(&CLAIMED).insert(path.clone());
        let message = "A restore or a compaction of this profile is under way. Wait for it.";
        is_free.then(|| Self(path)).ok_or_else(|| Error::new(Reason::QueueBusy, message))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        fs::remove_file(&self.0).ok();
        locked(&CLAIMED).remove(&self.0);
    }
}

/// Removes the staging file that a kill left behind.
pub(super) fn remove_leftover(archive: &Path) {
    // Dropping a claim removes its file. If that cannot be made, the next restore says why.
    Claim::beside(archive).ok();
}

fn change_header(tx: &WriteTransaction, change: impl FnOnce(Header) -> Header) -> TxResult<()> {
    let mut table = tx.open_table(HEADER)?;
    let header = change(tables::load_header(&table)?);
    Ok(table.insert((), header.encode_to_vec().as_slice()).map(drop)?)
}

impl Archive {
    /// Writes one snapshot, and returns how many messages it has. `to` must not wait for a client.
    pub fn back_up(&self, to: impl Write, report: Report<'_>) -> Result<u64> {
        let folder = self.store.path().parent().unwrap_or(self.store.path());
        self.read(|reader| {
            copy::dump(reader.tx, to, folder, report)?;
            reader.message_count()
        })
    }

    pub fn replace_with(&self, backup: Staged) -> Result<()> {
        let scanned = self.read(|reader| {
            Scan(reader.tx).unfinished()?;
            reader.header()
        });
        self.swap(backup, |old, staged| {
            // Damage is the usual reason for a restore, and must not stand in its way.
            if scanned.is_err_and(|error| error.is(Reason::StoreDamaged)) {
                return Ok(());
            }
            let from = &old?.begin_read()?;
            Ok(staged.write(|to| {
                Transfer { from, to, report: &mut |_| Ok(()) }.unfinished()?;
                let old = tables::load_header(&from.open_table(HEADER)?)?;
                let replaced_feed_end = Some(Position::end_of(&old).to_string());
                change_header(to, |new| Header { history: old.history, replaced_feed_end, ..new })
            })?)
        })
    }

    /// Rewrites the file, which also leaves nothing of removed messages in it. Facts are stored
    /// meanwhile: the copy has its place in the log, and takes the rest from there when it opens.
    pub fn compact(&self, report: Report<'_>) -> Result<()> {
        let staged = Staged::empty(self.store.path())?;
        let frozen = self.store.freeze()?;
        self.store.read(|from| {
            Ok(staged.store.write(|to| {
                let mut all = Transfer { from, to, report };
                all.lasting()?;
                all.unfinished()?;
                all.logs()
            })?)
        })?;
        staged.store.exclusive(|copy| {
            copy.compact(CompactionMode::Balanced)?;
            frozen.catch_up(copy)
        })?;
        // Closing it commits, and the last to close the old file waits until its blocks are freed.
        // Neither is to happen while everyone else waits.
        staged.store.close();
        let _old_file = File::open(self.store.path());
        self.swap(staged, |_, _| Ok(()))?;
        frozen.erase_log()
    }

    /// Everyone else waits while `finish` completes the new file from the old one.
    fn swap(
        &self,
        staged: Staged,
        finish: impl FnOnce(Result<&Database>, &Store) -> TxResult<()>,
    ) -> Result<()> {
        self.store.replace(
            |old| {
                finish(old, &staged.store)?;
                Ok(staged)
            },
            |staged| staged.install(self.store.path()),
        )?;
        self.commits.send_replace(());
        Ok(())
    }

    /// Adds the messages that only the backup has. Returns how many those were.
    pub fn merge(&self, backup: &Staged, report: Report<'_>) -> Result<u64> {
        let parties: Vec<_> = backup.read(|reader| {
            (0..=reader.header()?.last_party)
                .map(|no| Ok((no, (*reader.party(no)?).clone())))
                .collect()
        })?;
        let ours: HashMap<_, _> = self.write(|writer| {
            parties.into_iter().map(|(no, party)| Ok((no, writer.adopt_party(party)?))).collect()
        })?;
        let mut after = Bound::Unbounded;
        let mut added = 0;
        let mut claimed = HashSet::new();
        loop {
            let rows: Vec<_> = backup
                .read(|reader| reader.rows((after, Bound::Unbounded))?.take(BATCH).collect())?;
            let Some((last, _)) = rows.last() else { return Ok(added) };
            after = Bound::Excluded(last.key());
            self.write(|writer| {
                report(rows.len() as u64)?;
                for (place, row) in rows {
                    added += u64::from(
                        writer.adopt_row(&ours, place, row, &mut claimed)? && place.chat != STATUS,
                    );
                }
                Ok(())
            })?;
        }
    }
}

impl Writer<'_> {
    /// Our number for another archive's party. Its names count where they are the later ones.
    fn adopt_party(&mut self, theirs: Party) -> TxResult<PartyNo> {
        if theirs.no <= STATUS {
            return Ok(theirs.no);
        }
        self.source = super::facts::Source::History;
        if let Some(phone) = &theirs.phone_id {
            self.same_person(&ChatId::stored(phone), &theirs.chat_id())?;
        }
        let no = self.enlist(&theirs.chat_id())?;
        let party = self.party(no)?;
        for (own, other) in [
            (&mut party.alias, theirs.alias),
            (&mut party.agent_alias, theirs.agent_alias),
            (&mut party.book_name, theirs.book_name),
            (&mut party.push_name, theirs.push_name),
            (&mut party.title, theirs.title),
        ] {
            if other.at_ms > own.at_ms || own.at_ms == 0 && own.text().is_none() {
                *own = other;
            }
        }
        Ok(no)
    }

    /// Returns whether the row was new.
    fn adopt_row(
        &mut self,
        ours: &HashMap<PartyNo, PartyNo>,
        place: Place,
        mut row: Row,
        claimed: &mut HashSet<Place>,
    ) -> TxResult<bool> {
        let translate = |theirs: PartyNo| ours.get(&theirs).copied().unwrap_or_default();
        let chat = self.party(translate(place.chat))?.no;
        row.sender = translate(row.sender);
        for mark in row.reactions.iter_mut().chain(&mut row.votes) {
            mark.by = translate(mark.by);
        }
        let mut twin = self.twin(chat, &row)?.map(|(place, _)| place);
        if twin.is_none() && row.imported {
            // Each of WhatsApp's rows stands for one imported one.
            let alike = self.lookalikes(chat, place.time, &row)?;
            twin = alike.into_iter().find(|&twin| claimed.insert(twin));
        }
        if let Some(twin) = twin {
            if row.kept.is_some()
                && tables::load_row(&self.rows, twin)?.is_some_and(|it| it.kept.is_none())
            {
                self.set_kept(twin, row.kept)?;
            }
            return Ok(false);
        }
        self.enlist_imported(chat, place.time, &mut row)?;
        let seq = self.next_seq()?;
        self.put(Place { chat, time: place.time, seq }, &row).map(|()| true)
    }
}
