//! Stores that are damaged for good, and the ways out.

use std::fs;

use redb::{Database, ReadableTable, TableDefinition};
use wa_sim::{ALICE, BOB, Post};
use wa_tests::{Bed, PROFILE, Store, column};

const SURE: &str = "--allow-dangerous";

/// Stops the daemon, and changes a store's file. Returns what that then holds.
fn harm(bed: &Bed, store: Store, change: fn(&mut Vec<u8>)) -> Vec<u8> {
    bed.wa(&["daemon", "stop"]).ok();
    let path = bed.profile_folder(PROFILE).join(store.file());
    let mut bytes = fs::read(&path).unwrap();
    change(&mut bytes);
    fs::write(path, &bytes).unwrap();
    bytes
}

/// The contents of the damaged copies of a store.
fn kept_aside(bed: &Bed, store: Store) -> Vec<Vec<u8>> {
    let prefix = format!("{}.damaged-", store.file());
    let files = fs::read_dir(bed.profile_folder(PROFILE)).unwrap().map(Result::unwrap);
    let is_log = |name: &str| store != Store::Keys && name.ends_with("-wal");
    let is_kept = |name: &str| name.starts_with(&prefix) && !is_log(name);
    let kept = files.filter(|file| is_kept(&file.file_name().to_string_lossy()));
    kept.map(|file| fs::read(file.path()).unwrap()).collect()
}

#[test]
fn damaged_keys_are_named_at_once_and_never_deleted() {
    let harms: [fn(&mut Vec<u8>); 4] = [
        |bytes| bytes.truncate(bytes.len() / 2),
        |bytes| bytes.truncate(1),
        |bytes| bytes[..4096].fill(7),
        Vec::clear,
    ];
    for change in harms {
        let bed = Bed::linked();
        let damaged = harm(&bed, Store::Keys, change);
        let check = bed.checks("failed").remove(0);
        assert_eq!((&check["name"], &check["reason"]), (&"stores".into(), &"store.damaged".into()));
        assert_eq!(check["step"]["step"], "session.start");
        let error = bed.wa(&["messages", "send", "Bob", "hi"]).fails(3, "store.damaged");
        assert!(error["message"].as_str().unwrap().contains("keys.db"), "{error}");
        assert_eq!(bed.messages("Bob").len(), 3);

        bed.wa(&["session", "end", "--local", "--yes"]).ok();
        assert!(kept_aside(&bed, Store::Keys) == [damaged]);
    }
}

#[test]
fn a_damaged_journal_blocks_no_read_and_has_a_way_out() {
    let one_letter = |bytes: &mut Vec<u8>| {
        for at in 0..bytes.len() {
            if bytes[at..].starts_with(b"only-once") {
                bytes[at] = b'x';
            }
        }
    };
    let harms: [fn(&mut Vec<u8>); 4] =
        [|bytes| bytes[..4096].fill(7), |bytes| bytes.truncate(8192), Vec::clear, one_letter];
    for change in harms {
        let bed = Bed::linked();
        let send = ["messages", "send", "Bob", "hi", "--operation-id", "only-once"];
        bed.wa(&send).ok();
        bed.wa(&["store", "reset-journal", SURE]).fails(2, "store.not-damaged");
        harm(&bed, Store::Journal, change);

        bed.wa(&send).fails(3, "store.damaged");
        let error = bed.wa(&["store", "check"]).fails(3, "store.damaged");
        assert_eq!(error["details"]["next"][0]["step"], "store.reset-journal");
        let advice = error["message"].as_str().unwrap();
        assert!(advice.contains("operation ids") && advice.contains("recipient list"), "{advice}");
        assert_eq!(bed.checks("failed")[0]["step"]["step"], "store.reset-journal");
        bed.receive([&Post::text(BOB, "xylophone")]);
        assert_eq!(column(&bed.wa(&["search", "messages", "xylophone"]).ok(), "id").len(), 1);
        bed.wa(&["store", "backup", "b"]).ok();
        bed.wa(&["store", "restore", "b", SURE]).ok();

        bed.wa(&["store", "reset-journal"]).fails(7, "confirmation.required");
        bed.settings("permissions.recipients = 'readonly'");
        bed.wa(&["store", "reset-journal", SURE]).fails(5, "permission.denied");
        bed.settings("");
        let reset = bed.wa(&["store", "reset-journal", SURE]).item();
        assert!(fs::exists(reset["kept"].as_str().unwrap()).unwrap());
        assert_eq!(kept_aside(&bed, Store::Journal).len(), 1);
        assert_eq!(bed.wa(&send).item()["replayed"], false);
        assert_eq!((bed.sim.wait_received(2).len(), bed.checks("failed")), (2, vec![]));
    }
}

#[test]
fn a_journal_with_a_bad_record_under_a_good_checksum_has_the_same_way_out() {
    const OPERATIONS: TableDefinition<&str, &[u8]> = TableDefinition::new("operations");
    let bed = Bed::linked();
    bed.wa(&["daemon", "stop"]).ok();
    let journal = Database::open(bed.profile_folder(PROFILE).join(Store::Journal.file())).unwrap();
    let tx = journal.begin_write().unwrap();
    tx.open_table(OPERATIONS).unwrap().insert("spoilt", [0xff; 3].as_slice()).unwrap();
    tx.commit().unwrap();
    drop(journal);

    let send = ["messages", "send", "Bob", "hi", "--operation-id", "spoilt"];
    let error = bed.wa(&send).fails(3, "store.damaged");
    assert_eq!(error["details"]["next"][0]["step"], "store.reset-journal");
    bed.wa(&["store", "reset-journal", SURE]).ok();
    bed.wa(&send).ok();
    bed.wa(&["store", "reset-journal", SURE]).fails(2, "store.not-damaged");
}

/// Overwrites the archive's record of Bob with bytes that are no record, under a valid checksum.
fn spoil_bob(bed: &Bed) {
    const IDS: TableDefinition<&str, u32> = TableDefinition::new("party_ids");
    const PARTIES: TableDefinition<u32, &[u8]> = TableDefinition::new("parties");
    bed.wa(&["daemon", "stop"]).ok();
    let archive = Database::open(bed.profile_folder(PROFILE).join(Store::Archive.file())).unwrap();
    let tx = archive.begin_write().unwrap();
    let bob = tx.open_table(IDS).unwrap().get(BOB.id().as_str()).unwrap().unwrap().value();
    tx.open_table(PARTIES).unwrap().insert(bob, [0xff; 3].as_slice()).unwrap();
    tx.commit().unwrap();
}

#[test]
fn what_cannot_be_stored_is_set_aside_and_holds_up_nothing() {
    let bed = Bed::linked();
    bed.wa(&["store", "backup", "b"]).ok();
    spoil_bob(&bed);
    let posts = [Post::text(ALICE, "before"), Post::text(BOB, "kept"), Post::text(ALICE, "after")];
    for post in &posts {
        bed.sim.deliver(post);
    }
    let call = bed.sim.call(BOB, false);
    bed.wa(&["daemon", "start"]).ok();
    bed.sim.wait_delivered();
    bed.receive([&Post::text(ALICE, "later")]);
    let texts = column(&bed.wa(&["messages", "list", &ALICE.id()]).ok(), "text");
    assert_eq!(texts[3..], ["before", "after", "later"]);
    let is_reported = || bed.checks("warning").iter().any(|check| check["name"] == "ingest");
    assert!(is_reported());

    bed.kill_daemon();
    bed.wa(&["store", "restore", "b", SURE]).ok();
    assert_eq!(bed.message("Bob", &posts[1].id)["text"], "kept");
    assert_eq!(bed.message("Bob", &call)["kind"], "call");
    assert!(!is_reported());
    assert_eq!(kept_aside(&bed, Store::Archive).len(), 1);
}

#[test]
fn a_prune_also_removes_what_was_set_aside() {
    let bed = Bed::linked();
    bed.wa(&["store", "backup", "b"]).ok();
    spoil_bob(&bed);
    bed.wa(&["daemon", "start"]).ok();
    let post = Post::text(BOB, "pruned");
    bed.receive([&post]);
    // It gets no further than Bob's record.
    bed.wa(&["store", "prune", "--older-than", "0s", SURE]).fails(3, "store.damaged");
    bed.wa(&["store", "restore", "b", SURE]).ok();
    bed.wa(&["messages", "show", "Bob", &post.id]).fails(6, "message.not-found");
}

#[test]
fn a_journal_whose_log_breaks_after_a_send_does_not_forget_it() {
    let bed = Bed::linked();
    let send = ["messages", "send", "Bob", "once", "--operation-id", "only-once"];
    bed.wa(&send).ok();
    bed.kill_daemon();
    let log = bed.profile_folder(PROFILE).join("journal.redb-wal");
    let mut bytes = fs::read(&log).unwrap();
    let at = bytes.windows(9).position(|window| window == b"only-once").unwrap();
    bytes[at] ^= 1;
    fs::write(log, bytes).unwrap();
    bed.wa(&send).fails(3, "store.damaged");
    bed.wa(&["store", "reset-journal", SURE]).ok();
    assert_eq!((bed.sim.received().len(), kept_aside(&bed, Store::Journal).len()), (1, 1));
}
