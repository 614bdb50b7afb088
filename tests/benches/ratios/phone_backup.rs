//! Importing an encrypted Android backup of a million messages, against whatsapp-chat-exporter's
//! JSON export of the same file. It needs Python, and installs its pinned packages.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rusqlite::params;
use wa_sim::history::Generated;
use wa_sim::{ACCOUNT, BOB};
use wa_tests::Bed;
use wa_tests::phone_backup::{ANDROID_TABLES, CONTACTS, Crypt15, KEY, database};

use crate::measure::{Usage, cpu_time, median, time};
use crate::traffic::connected;
use crate::worlds::{MILLION, STANDARD_MESSAGES};
use crate::{Table, Worlds};

const BACKUP: &str = "msgstore.db.crypt15";
const BETWEEN_SENDS: Duration = Duration::from_millis(500);

pub fn run(_: &Worlds, table: &mut Table) {
    let bed = connected();
    let file = |name| bed.folder().join(name);
    fill(&file("msgstore.db"));
    fs::write(file(BACKUP), Crypt15::USUAL.encrypt(&fs::read(file("msgstore.db")).unwrap()))
        .unwrap();
    fs::write(file("key.txt"), KEY).unwrap();
    database(&file("wa.db"), CONTACTS, "");
    let (theirs, their_cpu) = exporter(&bed);

    let start = Instant::now();
    let mut import =
        bed.spawn(&["store", "import", BACKUP, "--key-file", "key.txt", "--contacts", "wa.db"]);
    let mut sends = Vec::new();
    while !import.has_ended() {
        sends.push(time(&mut bed.command(&["messages", "send", &BOB.id(), "hello"])));
        sleep(BETWEEN_SENDS);
    }
    let ours = start.elapsed();
    assert_eq!(import.finish().item()["imported"], MILLION);
    assert_eq!(bed.sim.wait_received(sends.len()).len(), sends.len());
    let indexed = bed.wa(&["store", "status"]).item()["indexed"].clone();
    assert_eq!(indexed, MILLION + STANDARD_MESSAGES + sends.len());

    let usage = Usage::of_daemon(&bed);
    table.ratio(
        "A phone's backup, stored and searchable",
        ours,
        ("whatsapp-chat-exporter", theirs),
        1.0,
    );
    table.note("Its CPU time", &format!("{:.1?}, and the exporter's {their_cpu:.1?}", usage.cpu));
    table.size("Its peak memory", usage.peak_bytes, 250);
    let median = median(&mut sends);
    let measured =
        format!("median {median:.1?}, worst {:.1?} of {}", sends[sends.len() - 1], sends.len());
    table.note("`messages send` meanwhile", &measured);
}

/// Its time on the clock, and its CPU time.
fn exporter(bed: &Bed) -> (Duration, Duration) {
    let mut install = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/backups/install"));
    let programs =
        String::from_utf8(install.stderr(Stdio::inherit()).output().unwrap().stdout).unwrap();
    fs::create_dir(bed.folder().join("media")).unwrap();
    let mut exporter = bed.program(PathBuf::from(programs.trim()).join("wtsexporter"));
    exporter.args([
        "-a",
        "-b",
        BACKUP,
        "-k",
        KEY,
        "-d",
        "decrypted.db",
        "-w",
        "wa.db",
        "-m",
        "media",
    ]);
    exporter.args(["-o", "out", "-j", "all.json", "--no-html"]).stderr(Stdio::null());
    let start = Instant::now();
    let cpu = cpu_time(&mut exporter);
    let elapsed = start.elapsed();
    let json = fs::read_to_string(bed.folder().join("all.json")).unwrap();
    assert_eq!(json.matches("\"key_id\"").count(), MILLION);
    (elapsed, cpu)
}

/// The simulator's generated history, oldest first. One message in ten is a photo, one in twenty
/// answers another, and one in twenty has a reaction.
fn fill(path: &Path) {
    let database = database(path, &[ANDROID_TABLES], "");
    database.execute_batch("CREATE UNIQUE INDEX jid_index ON jid (raw_string); BEGIN").unwrap();
    let prepare = |sql| database.prepare(sql).unwrap();
    let mut add_jid = prepare(
        "INSERT INTO jid (raw_string, type) VALUES (?, 0) ON CONFLICT DO UPDATE SET type = 0 RETURNING _id",
    );
    let mut jid = |id: String| add_jid.query_row([id], |row| row.get::<_, i64>(0)).unwrap();
    let mut add_chat = prepare("INSERT OR IGNORE INTO chat (_id, jid_row_id) VALUES (?1, ?1)");
    let mut add_message = prepare(
        "INSERT INTO message (chat_row_id, from_me, key_id, sender_jid_row_id, timestamp, text_data, message_type) \
         VALUES (?, ?, 'B' || ?, ?, ?, ?, 0)",
    );
    let history = Generated { messages: MILLION, before: 1_742_839_500 };
    for index in (0..history.chunks()).rev() {
        let mut posts: Vec<_> = history.chunk(index).collect();
        posts.sort_by_key(|post| post.time);
        for post in posts {
            let chat = jid(post.chat.id());
            let is_own = post.from == ACCOUNT;
            let sender = if is_own { 0 } else { jid(post.from.id()) };
            add_chat.execute([chat]).unwrap();
            let text = post.message.conversation;
            add_message
                .execute(params![chat, is_own, post.id, sender, post.time * 1000, text])
                .unwrap();
        }
    }
    let parts = "
        UPDATE message SET message_type = 1 WHERE _id % 10 = 0;
        INSERT INTO message_media (message_row_id, file_path, mime_type, file_length, media_key, direct_path, file_hash, enc_file_hash)
          SELECT _id, 'Media/WhatsApp Images/IMG-' || _id || '.jpg', 'image/jpeg', 100000, randomblob(32),
            '/v/' || hex(randomblob(60)), hex(randomblob(21)) || 'A=', hex(randomblob(21)) || 'A='
          FROM message WHERE message_type = 1;
        INSERT INTO message_quoted SELECT _id + 1, key_id, text_data FROM message WHERE _id % 20 = 3;
        INSERT INTO message_add_on SELECT _id, _id, 1, 0, timestamp, chat_row_id FROM message WHERE _id % 20 = 7;
        INSERT INTO message_add_on_reaction SELECT _id, '👍', timestamp FROM message_add_on;
        COMMIT";
    database.execute_batch(parts).unwrap();
}
