//! A phone's backup: its bytes, and apart from them the values in its rows, which changed bytes
//! seldom reach.

use std::fs::{self, File};
use std::io::{Seek, Write};
use std::sync::LazyLock;

use rusqlite::Connection;
use rusqlite::types::Value;
use wa_common::Result;
use wa_common::phone_backup::parse_key;
use wa_tests::phone_backup::{ANDROID, ANDROID_OLDER, CONTACTS, Crypt15, IOS, KEY, database};
use wad_phone::Input;

use crate::PROFILE;

/// Stands between a database and its `-wal` file.
const BEFORE_WAL: &[u8] = b"<wal>";

static DATABASES: LazyLock<[Vec<u8>; 4]> = LazyLock::new(|| {
    [ANDROID, ANDROID_OLDER, IOS, CONTACTS].map(|scripts| {
        let path = PROFILE.folder.path().join("seed.db");
        database(&path, scripts, "").execute_batch("PRAGMA page_size = 512; VACUUM").unwrap();
        fs::read(path).unwrap()
    })
});

pub fn files() -> Vec<Vec<u8>> {
    let path = PROFILE.folder.path().join("logged.db");
    fs::write(&path, &DATABASES[0]).unwrap();
    let open = Connection::open(&path).unwrap();
    open.execute_batch("PRAGMA journal_mode = WAL; UPDATE message SET starred = 1").unwrap();
    let [main, log] = [path.clone(), path.with_extension("db-wal")].map(|it| fs::read(it).unwrap());
    let more = [[&main, BEFORE_WAL, &log].concat(), Crypt15::USUAL.encrypt(&DATABASES[0])];
    [&DATABASES[..], &more].concat()
}

pub fn parse_file(input: &[u8]) -> Result<()> {
    let input = match input.windows(BEFORE_WAL.len()).position(|bytes| bytes == BEFORE_WAL) {
        Some(at) => {
            Input::new(file_of(&input[..at]), Some(file_of(&input[at + BEFORE_WAL.len()..])))
        }
        None => Input::new(file_of(input), None),
    };
    let key = parse_key(KEY.as_bytes())?;
    let database = wad_phone::unpack(input?, Some(&key), PROFILE.folder.path(), &mut |_| Ok(()))?;
    let Ok(backup) = wad_phone::open(&database) else {
        return wad_phone::read_contacts(&database, &mut |_| Ok(()));
    };
    backup.own_numbers()?;
    backup.as_of_ms()?;
    backup.read(&mut |_| Ok(()))
}

pub fn file_of(bytes: &[u8]) -> File {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes).and_then(|()| file.rewind()).unwrap();
    file
}

pub fn edits() -> Vec<Vec<u8>> {
    (0..4).map(|database| vec![database]).collect()
}

/// The first byte picks a database. Each edit is a column, a type, a length and a value.
pub fn parse_edited(input: &[u8]) -> Result<()> {
    let Some((&choice, mut edits)) = input.split_first() else { return Ok(()) };
    let path = PROFILE.folder.path().join("edited.db");
    fs::write(&path, &DATABASES[usize::from(choice) % DATABASES.len()]).unwrap();
    let open = Connection::open(&path).unwrap();
    let all = "SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c";
    let mut query = open.prepare(all).unwrap();
    let columns = query.query_map([], |row| row.try_into()).unwrap();
    let columns: Vec<(String, String)> = columns.flatten().collect();
    while let Some((&[column, kind, length], rest)) = edits.split_first_chunk() {
        let bytes;
        (bytes, edits) = rest.split_at(rest.len().min(length.into()));
        let number = bytes.iter().fold(0, |number, &byte| number << 8 | i64::from(byte));
        let value = match kind % 5 {
            0 => Value::Null,
            1 => Value::Integer(number),
            2 => Value::Real(f64::from_bits(number.cast_unsigned())),
            3 => Value::Text(String::from_utf8_lossy(bytes).into_owned()),
            _ => Value::Blob(bytes.to_vec()),
        };
        let (table, column) = &columns[usize::from(column) % columns.len()];
        // A key refuses one value for every row.
        open.execute(&format!("UPDATE OR IGNORE {table} SET {column} = ?"), [value]).ok();
    }
    parse_file(&fs::read(path).unwrap())
}
