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
    if tx.open_table(CURSORS)?.get(name)?.is_none() {
        save(tx, name, position)?;
    }
    Ok(())
}

pub fn save(tx: &WriteTransaction, name: &str, position: Position) -> TxResult<()> {
    let mut table = tx.open_table(CURSORS)?;
    let overrun_at_ms = table.get(name)?.and_then(|stored| stored.value().1);
    table.insert(name, (position.to_string().as_str(), overrun_at_ms))?;
    Ok(())
}

/// Moves a cursor past lines that are gone.
pub fn save_overrun(
    tx: &WriteTransaction,
    name: &str,
    position: Position,
    now_ms: i64,
) -> TxResult<()> {
    tx.open_table(CURSORS)?.insert(name, (position.to_string().as_str(), Some(now_ms)))?;
    Ok(())
}

impl Outbox {
    pub fn cursors(&self) -> Result<Vec<Cursor>> {
        self.store.read(|tx| {
            let mut cursors = Vec::new();
            for entry in tx.open_table(CURSORS)?.iter()? {
                let (name, stored) = entry?;
                let (position, overrun_at_ms) = stored.value();
                let position = Position::parse(position)?;
                cursors.push(Cursor { name: name.value().to_owned(), position, overrun_at_ms });
            }
            Ok(cursors)
        })
    }
}
