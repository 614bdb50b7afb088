//! The tables of workflow scopes. They are in the journal's file, so that one transaction can
//! check a runner's claim and dispatch its write.

use redb::{TableDefinition, WriteTransaction};
use wad_archive::store::TxResult;

pub const SCOPES: TableDefinition<&str, &[u8]> = TableDefinition::new("scopes");
/// The text of each scope's workflow file.
pub const SOURCES: TableDefinition<&str, &str> = TableDefinition::new("scope_sources");
/// The scopes by state, start and id.
pub const SHELVES: TableDefinition<(u8, i64, &str), ()> = TableDefinition::new("scope_shelves");
/// The scopes that the daemon must look at by itself, each with the time of day from which on.
pub const AGENDA: TableDefinition<&str, i64> = TableDefinition::new("scope_agenda");

pub(crate) fn prepare(tx: &WriteTransaction) -> TxResult<()> {
    tx.open_table(AGENDA)?;
    tx.open_table(SCOPES)?;
    tx.open_table(SOURCES)?;
    tx.open_table(SHELVES)?;
    Ok(())
}
