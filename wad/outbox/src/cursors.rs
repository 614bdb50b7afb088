//! How far each worker has read the archive's feed. A cursor is stored in the journal's file, so
//! that it can move in one transaction with what the worker did about a line.

use redb::{ReadableTable, TableDefinition, WriteTransaction};
use wa_common::Result;
use wad_archive::feed::Position;
use wad_archive::store::TxResult;

use crate::Outbox;

/// By the worker's name: its position, and when it last missed lines.
pub(crate) const CURSORS: TableDefinition<&str, (&str, Option<i64>)> =
    TableDefinition::new("feed_cursors");

pub struct Cursor {
    pub name: String,
    pub position: Position,
    /// When the feed had dropped lines before the worker read them, as the time of day.
    pub overrun_at_ms: Option<i64>,
}

/// Starts a cursor, unless it exists.
pub fn begin(tx: &WriteTransaction, name: &str, position: Position) -> TxResult<()> {
    let mut table = tx.open_table(CURSORS)?;
    if table.get(name)?.is_none() {
        table.insert(name, (position.to_string().as_str(), None))?;
    }
    Ok(())
}

pub fn save(tx: &WriteTransaction, name: &str, position: Position) -> TxResult<()> {
    update(tx, name, |cursor| cursor.position = position)
}

/// Moves a cursor past lines that are gone.
pub fn save_overrun(
    tx: &WriteTransaction,
    name: &str,
    position: Position,
    now_ms: i64,
) -> TxResult<()> {
    update(tx, name, |cursor| {
        cursor.position = position;
        cursor.overrun_at_ms = Some(now_ms);
    })
}

pub fn forget_overrun(tx: &WriteTransaction, name: &str) -> TxResult<()> {
    update(tx, name, |cursor| cursor.overrun_at_ms = None)
}

pub fn remove(tx: &WriteTransaction, name: &str) -> TxResult<()> {
    tx.open_table(CURSORS)?.remove(name)?;
    Ok(())
}

/// A cursor that was removed stays so, or it would hold the feed for good.
fn update(tx: &WriteTransaction, name: &str, change: impl FnOnce(&mut Cursor)) -> TxResult<()> {
    let mut table = tx.open_table(CURSORS)?;
    let stored = table.get(name)?.map(|stored| Cursor::read(name, stored.value())).transpose()?;
    if let Some(mut cursor) = stored {
        change(&mut cursor);
        table.insert(name, (cursor.position.to_string().as_str(), cursor.overrun_at_ms))?;
    }
    Ok(())
}

impl Cursor {
    fn read(name: &str, (position, overrun_at_ms): (&str, Option<i64>)) -> Result<Self> {
        Ok(Self { name: name.to_owned(), position: Position::parse(position)?, overrun_at_ms })
    }
}

impl Outbox {
    pub fn cursors(&self) -> Result<Vec<Cursor>> {
        self.store.read(|tx| {
            let mut cursors = Vec::new();
            for entry in tx.open_table(CURSORS)?.iter()? {
                let (name, stored) = entry?;
                cursors.push(Cursor::read(name.value(), stored.value())?);
            }
            Ok(cursors)
        })
    }
}
