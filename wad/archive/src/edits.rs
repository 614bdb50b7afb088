//! The log of the rows that each transaction changed, from which the search index catches up.

use redb::{ReadableTable, Table};
use serde::{Deserialize, Serialize};

use super::Archive;
use super::reader::Reader;
use super::records::Row;
use super::tables::{Bytes, EDITS, Place};
use crate::store::{Abort, TxResult};

/// A kind, and a place as three numbers.
const ENTRY_BYTES: usize = 13;

/// A state of the archive's rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Revision {
    epoch: u32,
    number: u64,
}

impl Revision {
    /// How many transactions `later` is ahead, if both are of one archive.
    pub fn commits_until(self, later: Self) -> Option<u64> {
        (self.epoch == later.epoch).then(|| later.number.saturating_sub(self.number))
    }

    pub fn includes(self, other: Self) -> bool {
        self.epoch == other.epoch && self.number >= other.number
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edit {
    Added,
    Changed,
    Removed,
}

/// The edits of one transaction, in order. They are one value: an entry each would cost a history
/// push as much again as its rows do.
#[derive(Default)]
pub struct Edits(Vec<u8>);

impl Edits {
    pub(super) fn note(&mut self, edit: Edit, place: Place) {
        self.0.push(edit as u8);
        self.0.extend([place.chat, place.time, place.seq].map(u32::to_le_bytes).as_flattened());
    }

    /// Receipts are most of all changes, and nobody searches for one.
    pub(super) fn note_put(&mut self, place: Place, old: Option<Row>, new: &Row) {
        let Row { delivery, announced, .. } = *new;
        match old.map(|old| Row { delivery, announced, kept: new.kept.clone(), ..old }) {
            None => self.note(Edit::Added, place),
            Some(old) if old != *new => self.note(Edit::Changed, place),
            Some(_) => {}
        }
    }

    pub(super) fn store(&self, log: &mut Table<'_, u64, Bytes>) -> TxResult<()> {
        if !self.0.is_empty() {
            log.insert(last_number(log)? + 1, self.0.as_slice())?;
        }
        Ok(())
    }

    pub fn iter(&self) -> impl Iterator<Item = (Edit, Place)> {
        self.0.as_chunks::<ENTRY_BYTES>().0.iter().map(|[edit, place @ ..]| {
            let number = |at: usize| u32::from_le_bytes(place.as_chunks().0[at]);
            let edit = [Edit::Added, Edit::Changed, Edit::Removed][usize::from(*edit).min(2)];
            (edit, (number(0), number(1), number(2)).into())
        })
    }
}

fn last_number(log: &impl ReadableTable<u64, Bytes>) -> TxResult<u64> {
    Ok(log.last()?.map_or(0, |(number, _)| number.value()))
}

impl Reader<'_> {
    pub fn revision(&self) -> TxResult<Revision> {
        let number = last_number(&self.tx.open_table(EDITS)?)?;
        Ok(Revision { epoch: self.header()?.epoch, number })
    }

    /// The transaction that followed `known`, if any has. It is an error if the log cannot tell.
    pub fn edits_after(&self, known: Revision) -> TxResult<Option<(Revision, Edits)>> {
        let now = self.revision()?;
        let next = Revision { number: known.number + 1, ..known };
        match self.tx.open_table(EDITS)?.get(next.number)? {
            Some(edits) if now.includes(next) => Ok(Some((next, Edits(edits.value().to_vec())))),
            _ if now == known => Ok(None),
            _ => Err(Abort::Corrupt("the index is of another state of it".into())),
        }
    }
}

impl Archive {
    /// Drops the entries before `revision`. Its own stays, so that the numbers go on from there.
    pub fn forget_edits(&self, revision: Revision) -> wa_common::Result<()> {
        self.store
            .write(|tx| Ok(tx.open_table(EDITS)?.retain_in(..revision.number, |_, _| false)?))
    }
}
