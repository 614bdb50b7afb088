//! Storing and indexing a million messages, against SQLite with the same rows.
//!
//! The daemon's time includes downloading, decrypting and decoding them. SQLite gets them ready
//! made, and in one transaction. It needs the `sqlite3` program.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};

use wa_proto::v1::Message;
use wa_tests::{Bed, Running};

use crate::measure::{cpu_time, time};
use crate::worlds::{MILLION, STANDARD_MESSAGES};
use crate::{Table, Worlds};

/// The usual design: a wide table, secondary indexes, and a full-text table that a trigger fills.
const SCRIPT: &str = "
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE messages (
  number INTEGER PRIMARY KEY AUTOINCREMENT, chat TEXT NOT NULL, chat_name TEXT, id TEXT NOT NULL,
  sender TEXT, sender_name TEXT, time INTEGER NOT NULL, outgoing INTEGER NOT NULL, text TEXT,
  shown_text TEXT, media_kind TEXT, caption TEXT, filename TEXT, mime_type TEXT, media_path TEXT,
  media_key BLOB, digest BLOB, size INTEGER, UNIQUE (chat, id));
CREATE INDEX by_chat ON messages (chat, time);
CREATE INDEX by_time ON messages (time);
CREATE VIRTUAL TABLE words USING fts5 (text, caption, filename, chat_name, sender_name, shown_text);
CREATE TRIGGER index_words AFTER INSERT ON messages BEGIN
  INSERT INTO words (rowid, text, caption, filename, chat_name, sender_name, shown_text)
  VALUES (new.number, new.text, new.caption, new.filename, new.chat_name, new.sender_name, new.shown_text);
END;
CREATE VIEW input AS SELECT chat, chat_name, id, sender, sender_name, time, outgoing, text FROM messages;
CREATE TRIGGER take INSTEAD OF INSERT ON input BEGIN
  INSERT INTO messages (chat, chat_name, id, sender, sender_name, time, outgoing, text, shown_text)
  VALUES (new.chat, new.chat_name, new.id, new.sender, new.sender_name, new.time, new.outgoing, new.text, new.text);
END;
.import --ascii rows input
";

pub fn run(worlds: &Worlds, table: &mut Table) {
    let world = worlds.million();
    let bed = &world.bed;
    let disk = bed.wa(&["store", "status"]).item()["total_bytes"].as_u64().unwrap();
    table.ratio("Storing and indexing, CPU time", world.filling.cpu, ("SQLite", sqlite(bed)), 0.5);
    table.size("Storing and indexing, peak memory", world.filling.peak_bytes, 250);
    table.size("Disk, allocated blocks", disk, 500);
}

fn sqlite(bed: &Bed) -> std::time::Duration {
    let file = |name| bed.folder().join(name);
    time(&mut bed.command(&["store", "export", "--output", "export"]));
    let row = |line: std::io::Result<String>| {
        let it: Message = serde_json::from_str(&line.unwrap()).unwrap();
        let (time, outgoing) = (it.timestamp.unwrap().seconds, u8::from(it.outgoing).to_string());
        let cells = [
            &it.chat_id,
            &it.chat_title,
            &it.id,
            &it.sender_id,
            &it.sender_name,
            &time.to_string(),
            &outgoing,
            it.text(),
        ];
        (Reverse(time), cells.join("\x1f") + "\x1e")
    };
    let mut rows: Vec<_> =
        BufReader::new(File::open(file("export")).unwrap()).lines().map(row).collect();
    // The order in which the daemon got them.
    rows.sort();
    fs::write(file("rows"), rows.into_iter().map(|(_, row)| row).collect::<String>()).unwrap();
    fs::write(file("script"), SCRIPT).unwrap();

    let cpu = cpu_time(bed.program("sqlite3").args(["-bail", "rows.db", ".read script"]));
    let mut count = bed.program("sqlite3");
    let count = Running::start(count.args(["rows.db", "SELECT count(*) FROM words"]), "").finish();
    assert_eq!(count.ok(), MILLION + STANDARD_MESSAGES);
    ["export", "rows", "rows.db"].into_iter().for_each(|name| fs::remove_file(file(name)).unwrap());
    cpu
}
