//! What each release stored opens, whole. `tests/fixtures` has a folder for each.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use redb::{Database, ReadableDatabase, ReadableTableMetadata, TableHandle};
use serde_json::{Value, json};
use wa_sim::{ACCOUNT, BOB, Post};
use wa_tests::{Bed, PROFILE, Store, column};
use zip::ZipArchive;

const RELEASES: [&str; 2] = ["format-1", "format-3"];

fn fixture(release: &str, file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(release).join(file)
}

/// Makes the release's stores the profile's, which is not linked.
fn unpack(bed: &Bed, release: &str) {
    let folder = bed.profile_folder(PROFILE);
    if folder.exists() {
        fs::remove_dir_all(&folder).unwrap();
    }
    wa_common::paths::create_private(&folder).unwrap();
    let packed = File::open(fixture(release, "profile.zip")).unwrap();
    ZipArchive::new(packed).unwrap().extract(folder).unwrap();
    bed.settings("keep_runs_for_days = 36500");
}

/// A later release may add fields, and nothing else.
fn includes(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            then.iter().all(|(name, then)| now.get(name).is_some_and(|now| includes(now, then)))
        }
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| includes(now, then))
        }
        _ => now == then,
    }
}

/// Repeats the commands whose answers the release recorded, if they start with one of `resources`.
fn assert_same_answers(bed: &Bed, release: &str, resources: &[&str]) {
    for record in fs::read_to_string(fixture(release, "answers.jsonl")).unwrap().lines() {
        let record: Value = serde_json::from_str(record).unwrap();
        let words = record["command"].as_array().unwrap();
        let command: Vec<_> = words.iter().map(|word| word.as_str().unwrap()).collect();
        if resources.contains(&command[0]) {
            let (now, then) = (bed.wa(&command).lines().into(), &record["lines"]);
            assert!(includes(&now, then), "{command:?} of {release}:\n{now}\n{then}");
        }
    }
}

const IN_A_BACKUP: [&str; 7] = ["store", "chats", "contacts", "calls", "inbox", "search", "labels"];
const IN_NO_BACKUP: [&str; 9] =
    ["watch", "sends", "recipients", "flood", "workflows", "runs", "grants", "outbox", "webhooks"];

fn table_sizes(bed: &Bed) -> BTreeMap<String, u64> {
    let mut sizes = BTreeMap::new();
    for store in [Store::Archive, Store::Journal] {
        let database = Database::open(bed.profile_folder(PROFILE).join(store.file())).unwrap();
        let tx = database.begin_read().unwrap();
        for table in tx.list_tables().unwrap() {
            let name = format!("{}/{}", store.file(), table.name());
            sizes.insert(name, tx.open_untyped_table(table).unwrap().len().unwrap());
        }
    }
    sizes
}

#[test]
fn released_stores_give_the_answers_that_their_release_gave() {
    for release in RELEASES {
        let bed = Bed::empty();
        unpack(&bed, release);
        let mut before = table_sizes(&bed);
        // The attempt that the kill cut off is closed, and may stand only in the journal's log.
        before.remove("journal.redb/open_operations");
        // `set-aside.jsonl` has what this table holds.
        before.remove("archive.redb/set_aside");
        assert!(before.values().all(|&size| size > 0), "a table is unused: {before:?}");

        assert_same_answers(&bed, release, &[&IN_A_BACKUP[..], &IN_NO_BACKUP].concat());
        assert_eq!(bed.wa(&["store", "check"]).item()["index_rebuilt"], false);
        bed.wa(&["daemon", "stop"]).ok();
        let after = table_sizes(&bed);
        // A new index has no use for the edits before it.
        before.remove("archive.redb/edits");
        for (table, size) in before {
            assert!(after[&table] >= size, "{table} has lost entries");
        }
    }
}

#[test]
fn what_a_release_left_unfinished_goes_on() {
    for release in RELEASES {
        let bed = Bed::empty();
        unpack(&bed, release);
        bed.seed(PROFILE);
        bed.ready();
        let send = |chat, id| bed.wa(&["messages", "send", chat, id, "--operation-id", id]);
        let unknown = bed.wa(&["sends", "show", "unknown"]).item();
        assert_eq!(send("Bob Sample", "sent").item()["replayed"], true);
        send("Bob Sample", "unknown").ok();
        send("Alice Example", "refused").fails(7, "recipient.not-listed");
        assert_eq!(bed.sim.wait_received(1)[0].id, unknown["message_id"]);

        let gate = bed.wa(&["workflows", "show", "waiting"]).item()["gates"][0].take();
        let question = Post::text(ACCOUNT, "").with_id(gate["message_id"].as_str().unwrap());
        bed.receive([&question.reply(ACCOUNT, "yes")]);
        bed.until(&["workflows", "show", "waiting"], |shown| shown["item"]["state"] == "ready");
        let done = bed.wa(&["workflows", "resume", "waiting"]).item();
        assert_eq!(done["result"], json!({"seats": 4}));
        let texts: Vec<_> = bed.sim.wait_received(2).into_iter().flat_map(|it| it.text).collect();
        assert_eq!(texts, ["unknown", "4 seats at the picnic"]);

        bed.receive([&Post::text(BOB, "at last").with_id("3A5DLATE")]);
        let reactions = bed.wa(&["reactions", "list", "Bob", "3A5DLATE"]).ok();
        assert_eq!(column(&reactions, "emoji"), ["⏳"]);
    }
}

#[test]
fn a_scope_of_format_1_keeps_its_text_from_a_caller_who_is_denied_messages() {
    let bed = Bed::empty();
    unpack(&bed, "format-1");
    bed.settings("permissions.messages = 'deny'");
    let shown = bed.wa(&["workflows", "show", "waiting"]).item();
    assert!(!shown.to_string().contains("See you there"), "{shown}");
}

#[test]
fn a_kill_at_any_write_of_a_migration_loses_nothing() {
    let bed = Bed::empty().fallible();
    for store in [Store::Archive, Store::Journal] {
        for spared in 0.. {
            unpack(&bed, "format-1");
            bed.machine().kill_at_write(&[store], spared);
            bed.wa(&["account", "show"]);
            let was_killed = bed.machine().failed_writes() > 0;
            bed.machine().mend_disk();
            bed.kill_daemon();
            assert_same_answers(&bed, "format-1", &["store", "sends", "flood", "workflows"]);
            bed.kill_daemon();
            if !was_killed {
                assert!(spared > 3, "{store:?} was hardly written");
                break;
            }
        }
    }
}

#[test]
fn released_backups_restore() {
    for release in RELEASES {
        let bed = Bed::linked();
        let backup = fixture(release, "backup.wabackup");
        bed.wa(&["store", "restore", backup.to_str().unwrap(), "--allow-dangerous"]).ok();
        assert_same_answers(&bed, release, &IN_A_BACKUP);
        bed.wa(&["store", "check"]).ok();
    }
}

const FIRST_LINE: &[u8] = b"wa backup, format 1\n";

/// The tables of the backup of format 1, each with its name and as it stands in the file.
fn tables_of_backup() -> Vec<(String, Vec<u8>)> {
    let file = fs::read(fixture("format-1", "backup.wabackup")).unwrap();
    let mut body = Vec::new();
    GzDecoder::new(file.strip_prefix(FIRST_LINE).unwrap()).read_to_end(&mut body).unwrap();
    let length_at = |at: usize| u32::from_le_bytes(body[at..at + 4].try_into().unwrap());
    let (mut tables, mut at) = (Vec::new(), 0);
    while at < body.len() {
        let start = at;
        let name = String::from_utf8(body[at + 4..][..length_at(at) as usize].to_vec()).unwrap();
        while length_at(at) != u32::MAX {
            at += 4 + length_at(at) as usize;
        }
        at += 4;
        tables.push((name, body[start..at].to_vec()));
    }
    tables
}

#[test]
fn a_backup_is_read_by_the_names_of_its_tables() {
    let bed = Bed::linked();
    let restore = |tables: &[(String, Vec<u8>)]| {
        let mut file = GzEncoder::new(FIRST_LINE.to_vec(), Compression::fast());
        for (_, bytes) in tables {
            file.write_all(bytes).unwrap();
        }
        bed.wa_with_stdin(&["store", "restore", "-", "--allow-dangerous"], file.finish().unwrap())
    };
    let without = |table: &str| {
        let mut tables = tables_of_backup();
        tables.retain(|(name, _)| name != table);
        tables
    };
    let mut reversed = without("waiting");
    reversed.reverse();
    restore(&reversed).ok();
    assert_same_answers(&bed, "format-1", &IN_A_BACKUP);

    let all = tables_of_backup();
    let unknown = (String::new(), b"\x05\0\0\0extra\xff\xff\xff\xff".to_vec());
    let with_unknown = [&all[..], &[unknown]].concat();
    let with_repeat = [&all[..], &all[..1]].concat();
    for tables in [without("header"), without("rows"), with_unknown, with_repeat, Vec::new()] {
        restore(&tables).fails(2, "input.invalid");
    }
}
