//! Copies the archive table by table: into a backup, out of one, or into a fresh file.
//!
//! A backup is a first line with the format, then a gzip stream. That holds, for each table, its
//! name, its keys and values, and an end mark; each piece is preceded by its length. Tables are
//! read by name, and one that a backup lacks stays empty. Its format is that of its archive.
//! From format 2 on, the kept files follow, as `backup_files.rs` has them.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::Path;

use flate2::Compression;
use flate2::bufread::GzDecoder;
use flate2::write::GzEncoder;
use redb::{
    Key, ReadTransaction, ReadableTable, TableDefinition, TableHandle, Value, WriteTransaction,
};
use wa_common::{Error, Reason};

use super::tables::{self, LAYOUT};
use crate::store::disk::disk_error;
use crate::store::wal::WAL_PLACE;
use crate::store::{Abort, TxResult};

const MAGIC: &str = "wa backup, format ";
/// In place of a length.
const END: u32 = u32::MAX;
const MAX_PIECE_BYTES: u32 = 64 << 20;
/// How many entries pass between two reports.
const STEP: u64 = 8192;

/// Told how many more rows were dealt with, which may be none. An error stops the copy.
pub type Report<'a> = &'a mut dyn FnMut(u64) -> TxResult<()>;

pub trait EachTable {
    fn table<K: Key + 'static, V: Value + 'static>(
        &mut self,
        table: TableDefinition<'static, K, V>,
    ) -> TxResult<()>;

    /// The messages, chats and people: what a backup holds.
    fn lasting(&mut self) -> TxResult<()> {
        self.table(tables::HEADER)?;
        self.table(tables::PARTIES)?;
        self.table(tables::PARTY_IDS)?;
        self.table(tables::NAMES)?;
        self.table(tables::CHAT_ORDER)?;
        self.table(tables::UNREAD_CHATS)?;
        self.table(tables::ROSTERS)?;
        self.table(tables::ROWS)?;
        self.table(tables::ROW_IDS)?;
        self.table(tables::UNREAD)?;
        self.table(tables::CALLS)?;
        self.table(tables::KEPT)?;
        self.table(tables::WAITING)
    }

    /// This device's unfinished business with WhatsApp, which outlives a restore.
    fn unfinished(&mut self) -> TxResult<()> {
        self.table(tables::CHUNKS)?;
        self.table(tables::DRAFTS)?;
        self.table(tables::SET_ASIDE)
    }

    /// The logs of changes, which mean nothing beside other rows than their own.
    fn logs(&mut self) -> TxResult<()> {
        self.table(WAL_PLACE)?;
        self.table(tables::FEED)?;
        self.table(tables::EDITS)
    }
}

pub struct Transfer<'a> {
    pub from: &'a ReadTransaction,
    pub to: &'a WriteTransaction,
    pub report: Report<'a>,
}

impl EachTable for Transfer<'_> {
    fn table<K: Key + 'static, V: Value + 'static>(
        &mut self,
        table: TableDefinition<'static, K, V>,
    ) -> TxResult<()> {
        self.to.delete_table(table)?;
        let mut to = self.to.open_table(table)?;
        each_entry(self.from, table, self.report, |key, value| {
            Ok(to.insert(key, value).map(drop)?)
        })
    }
}

/// Reads tables only to learn whether that can be done.
pub struct Scan<'a>(pub &'a ReadTransaction);

impl EachTable for Scan<'_> {
    fn table<K: Key + 'static, V: Value + 'static>(
        &mut self,
        table: TableDefinition<'static, K, V>,
    ) -> TxResult<()> {
        each_entry(self.0, table, &mut |_| Ok(()), |_, _| Ok(()))
    }
}

fn each_entry<K: Key + 'static, V: Value + 'static>(
    from: &ReadTransaction,
    table: TableDefinition<'static, K, V>,
    report: Report<'_>,
    mut visit: impl FnMut(K::SelfType<'_>, V::SelfType<'_>) -> TxResult<()>,
) -> TxResult<()> {
    for (count, entry) in (1..).zip(from.open_table(table)?.iter()?) {
        let (key, value) = entry?;
        visit(key.value(), value.value())?;
        if count % STEP == 0 {
            report(rows_in_step(table))?;
        }
    }
    Ok(())
}

fn rows_in_step(table: impl TableHandle) -> u64 {
    if table.name() == tables::ROWS.name() { STEP } else { 0 }
}

struct Dump<'a, W: Write> {
    from: &'a ReadTransaction,
    to: BufWriter<GzEncoder<W>>,
    folder: &'a Path,
    report: Report<'a>,
}

/// `to` is a file in `folder`.
pub fn dump(
    from: &ReadTransaction,
    mut to: impl Write,
    folder: &Path,
    report: Report<'_>,
) -> TxResult<()> {
    let failed = |cause: io::Error| disk_error(folder, &cause);
    writeln!(to, "{MAGIC}{}", LAYOUT.format()).map_err(failed)?;
    let to = BufWriter::with_capacity(1 << 16, GzEncoder::new(to, Compression::new(2)));
    let mut dump = Dump { from, to, folder, report };
    dump.lasting()?;
    let mut gzip = dump.to.into_inner().map_err(|cause| failed(cause.into_error()))?;
    Ok(gzip.try_finish().map_err(failed)?)
}

impl<W: Write> EachTable for Dump<'_, W> {
    fn table<K: Key + 'static, V: Value + 'static>(
        &mut self,
        table: TableDefinition<'static, K, V>,
    ) -> TxResult<()> {
        let failed = |cause: io::Error| disk_error(self.folder, &cause);
        let mut put = |piece: &[u8]| -> TxResult<()> {
            self.to.write_all(&(piece.len() as u32).to_le_bytes()).map_err(failed)?;
            Ok(self.to.write_all(piece).map_err(failed)?)
        };
        put(table.name().as_bytes())?;
        each_entry(self.from, table, self.report, |key, value| {
            put(K::as_bytes(&key).as_ref())?;
            put(V::as_bytes(&value).as_ref())
        })?;
        Ok(self.to.write_all(&END.to_le_bytes()).map_err(failed)?)
    }
}

struct Load<'a, R> {
    from: BufReader<GzDecoder<R>>,
    /// The name of the table whose entries come next, until they are read.
    next: Option<Vec<u8>>,
    to: &'a WriteTransaction,
    report: Report<'a>,
}

/// Returns the backup's format, and leaves `from` behind the tables.
pub fn load(mut from: impl BufRead, to: &WriteTransaction, report: Report<'_>) -> TxResult<u32> {
    let mut line = String::new();
    let is_text = from.by_ref().take(64).read_line(&mut line).is_ok();
    let format = match line.trim_end().strip_prefix(MAGIC).and_then(|it| it.parse::<u32>().ok()) {
        Some(format) if is_text && format <= LAYOUT.format() => format,
        Some(format) => {
            let message = format!("The backup has the newer format {format}. Install a newer wa.");
            return Err(Error::new(Reason::StoreTooNew, message).into());
        }
        None => {
            let message = "The file is no backup. Give one that `store backup` made; an exported \
                           chat goes to `store import`.";
            return Err(Error::new(Reason::InputInvalid, message).into());
        }
    };
    let mut load = Load { from: BufReader::new(GzDecoder::new(from)), next: None, to, report };
    let mut seen = BTreeSet::new();
    // gzip compares its checksum when the end is read.
    while !load.from.fill_buf().map_err(broken)?.is_empty() {
        let mut name = Vec::new();
        if !load.piece(&mut name)? || !seen.insert(name.clone()) {
            return Err(broken("a table has no name of its own"));
        }
        load.next = Some(name);
        load.lasting()?;
        if load.next.is_some() {
            return Err(broken("it has a table that its format does not"));
        }
    }
    if !seen.contains(tables::HEADER.name().as_bytes()) {
        return Err(broken("it has no header"));
    }
    LAYOUT.migrate(to, format)?;
    Ok(format)
}

impl<R: BufRead> Load<'_, R> {
    /// Returns false at an end mark.
    fn piece(&mut self, into: &mut Vec<u8>) -> TxResult<bool> {
        let mut length = [0; 4];
        self.from.read_exact(&mut length).map_err(broken)?;
        match u32::from_le_bytes(length) {
            END => return Ok(false),
            length @ ..=MAX_PIECE_BYTES => into.resize(length as usize, 0),
            _ => return Err(broken("an entry is too long")),
        }
        self.from.read_exact(into).map(|()| true).map_err(broken)
    }
}

impl<R: BufRead> EachTable for Load<'_, R> {
    fn table<K: Key + 'static, V: Value + 'static>(
        &mut self,
        table: TableDefinition<'static, K, V>,
    ) -> TxResult<()> {
        if self.next.take_if(|next| next == table.name().as_bytes()).is_none() {
            return Ok(());
        }
        let mut key = Vec::new();
        let mut value = Vec::new();
        let mut count = 0;
        self.to.delete_table(table)?;
        let mut to = self.to.open_table(table)?;
        while self.piece(&mut key)? {
            let fits =
                |width: Option<usize>, piece: &[u8]| width.is_none_or(|it| it == piece.len());
            if !(self.piece(&mut value)?
                && fits(K::fixed_width(), &key)
                && fits(V::fixed_width(), &value))
            {
                return Err(broken("an entry is cut"));
            }
            to.insert(K::from_bytes(&key), V::from_bytes(&value))?;
            count += 1;
            if count % STEP == 0 {
                (self.report)(rows_in_step(table))?;
            }
        }
        Ok(())
    }
}

fn broken(cause: impl ToString) -> Abort {
    Abort::Corrupt(cause.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Store;

    impl EachTable for BTreeSet<String> {
        fn table<K: Key + 'static, V: Value + 'static>(
            &mut self,
            table: TableDefinition<'static, K, V>,
        ) -> TxResult<()> {
            assert!(self.insert(table.name().to_owned()));
            Ok(())
        }
    }

    #[test]
    fn no_table_is_forgotten() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::new(&folder.path().join("archive"), &LAYOUT);
        let all = store.read(|tx| Ok(tx.list_tables()?.map(|it| it.name().to_owned()).collect()));
        let mut copied = BTreeSet::from(["format".to_owned()]);
        copied.lasting().and(copied.unfinished()).and(copied.logs()).unwrap();
        assert_eq!(Ok(copied), all);
    }
}
