//! An untrusted SQLite file. Its tables are only scanned and read by row, so that neither a
//! missing index nor any SQL of its own decides how long that takes.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::rc::Rc;

use rusqlite::config::DbConfig;
use rusqlite::limits::Limit;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags, Statement};
use wa_common::{Error, Result};
use wad_archive::store::disk::disk_error;

use crate::record::Record;
use crate::unpack::damaged;

const MAX_VALUE_BYTES: i32 = 16 << 20;
/// No row takes less room in a file whose pages are each used once.
const MIN_ROW_BYTES: u64 = 6;
/// The most rows that belong to one message, such as its reactions.
const MAX_ROWS_PER_KEY: usize = 2048;
/// WhatsApp's schema takes a few thousand.
const MAX_STEPS_FOR_SCHEMA: i32 = 1_000_000;

/// For a table that is looked up by its own row numbers.
pub const ROWID: &str = "_rowid_";

pub struct Database {
    connection: Connection,
    tables: Vec<String>,
    max_rows: usize,
}

impl Database {
    /// `fill` writes the database into a file that has no name, so not even a kill leaves it behind.
    pub fn fill(folder: &Path, fill: impl FnOnce(&mut File) -> Result<()>) -> Result<Self> {
        let failed = |cause| disk_error(folder, &cause);
        // SQLite opens only what has a name, so the file has one for as long as it is empty.
        let named = tempfile::NamedTempFile::new_in(folder).map_err(failed)?;
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(named.path(), flags).map_err(Error::bug)?;
        let (mut file, name) = named.into_parts();
        name.close().map_err(failed)?;
        fill(&mut file)?;
        let max_rows = file.metadata().map_err(failed)?.len() / MIN_ROW_BYTES;
        drop(file);
        let tables = start_reading(&connection).map_err(damaged)?;
        Ok(Self { connection, tables, max_rows: max_rows.try_into().unwrap_or(usize::MAX) })
    }

    pub fn has_table(&self, name: &str) -> bool {
        self.tables.iter().any(|table| table == name)
    }

    /// The table's rows by the column `key`. One that is missing has none.
    pub fn table(&self, name: &str, key: &str) -> Result<Table<'_>> {
        if !self.has_table(name) {
            return Ok(Table::default());
        }
        // This leaves out the columns that are computed.
        let mut columns: Vec<String> = Vec::new();
        let listed = self.connection.pragma(None, "table_info", name, |column| {
            columns.push(column.get("name")?);
            Ok(())
        });
        listed.map_err(damaged)?;
        let key = if key == ROWID || columns.iter().any(|it| it == key) { key } else { "NULL" };
        let scan = format!("SELECT {key}, {ROWID} FROM {name} NOT INDEXED");
        let mut scan = self.connection.prepare(&scan).map_err(damaged)?;
        let entries = scan.query_map([], |row| Ok((key_of(row.get_ref(0)?), row.get(1)?)));
        let entries = entries.map_err(damaged)?.take(self.max_rows + 1);
        let mut index = entries.collect::<Result<Vec<_>, _>>().map_err(damaged)?;
        if index.len() > self.max_rows {
            return Err(damaged("a table has more rows than fit the file"));
        }
        index.sort_unstable();

        let quoted: Vec<_> =
            columns.iter().map(|it| format!("\"{}\"", it.replace('"', "\"\""))).collect();
        let select = format!("SELECT {} FROM {name} WHERE {ROWID} = ?", quoted.join(", "));
        Ok(Table {
            select: Some(RefCell::new(self.connection.prepare(&select).map_err(damaged)?)),
            columns: Rc::new(columns.into_iter().zip(0..).collect()),
            index,
        })
    }
}

/// Returns the names of the tables that are neither views nor virtual.
fn start_reading(connection: &Connection) -> rusqlite::Result<Vec<String>> {
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_TRUSTED_SCHEMA, false)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_VIEW, false)?;
    connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)?;
    connection.progress_handler(MAX_STEPS_FOR_SCHEMA, Some(|| true))?;
    // One transaction spares a lock for each row.
    connection.execute_batch("PRAGMA cell_size_check = ON; BEGIN")?;
    let mut list = connection
        .prepare("SELECT name FROM sqlite_schema WHERE type = 'table' AND rootpage > 0")?;
    let tables = list.query_map([], |row| row.get(0))?.collect();
    connection.progress_handler(0, None::<fn() -> bool>)?;
    tables
}

/// A text is good only for keeping equal ones together.
fn key_of(value: ValueRef<'_>) -> i64 {
    match value {
        ValueRef::Integer(number) => number,
        ValueRef::Text(text) => {
            let mut hasher = DefaultHasher::new();
            text.hash(&mut hasher);
            hasher.finish().cast_signed()
        }
        _ => i64::MIN,
    }
}

#[derive(Default)]
pub struct Table<'db> {
    select: Option<RefCell<Statement<'db>>>,
    columns: Rc<HashMap<String, usize>>,
    /// The key and the number of each row, sorted.
    index: Vec<(i64, i64)>,
}

impl Table<'_> {
    pub fn len(&self) -> u64 {
        self.index.len() as u64
    }

    pub fn has_column(&self, name: &str) -> bool {
        self.columns.contains_key(name)
    }

    /// All rows, in the order of their keys.
    pub fn records(&self) -> impl Iterator<Item = Result<Record>> {
        self.index.iter().map(|&(_, rowid)| self.record(rowid))
    }

    /// The rows with this key, oldest first. Of too many, the newest.
    pub fn all(&self, key: Option<i64>) -> impl Iterator<Item = Result<Record>> {
        let first = self.index.partition_point(|&(other, _)| Some(other) < key);
        let count = self.index[first..].partition_point(|&(other, _)| Some(other) == key);
        let rows = &self.index[first..][count.saturating_sub(MAX_ROWS_PER_KEY)..count];
        rows.iter().map(|&(_, rowid)| self.record(rowid))
    }

    /// Where there is none, a record in which every column is null.
    pub fn one(&self, key: Option<i64>) -> Result<Record> {
        self.all(key).next().unwrap_or_else(|| Ok(Record::default()))
    }

    /// The row that was added last.
    pub fn newest(&self) -> Result<Record> {
        match self.index.iter().map(|&(_, rowid)| rowid).max() {
            Some(rowid) => self.record(rowid),
            None => Ok(Record::default()),
        }
    }

    fn record(&self, rowid: i64) -> Result<Record> {
        let Some(select) = &self.select else { return Ok(Record::default()) };
        let read = |row: &rusqlite::Row<'_>| Record::read(&self.columns, row);
        match select.borrow_mut().query_row([rowid], read) {
            // One row with a value past the limit must not cost the others.
            Err(cause) if cause.sqlite_error_code() == Some(ErrorCode::TooBig) => {
                Ok(Record::default())
            }
            found => found.map_err(damaged),
        }
    }
}
