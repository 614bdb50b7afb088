//! A backup beside what the archive has heard since.

use std::fs;

use serde_json::{Value, json};
use wa_sim::{ACCOUNT, ALICE, BOB, Chat, PhoneChange, Post};
use wa_tests::phone_backup::{ANDROID, CONTACTS};
use wa_tests::{Bed, column};

use super::{GROUP, START, counts, import, march, write};

fn ids(bed: &Bed, chat: &str) -> Vec<Value> {
    march(bed, chat).iter().map(|message| message["id"].clone()).collect()
}

#[test]
fn what_happened_since_stands_and_a_repeat_adds_nothing() {
    let bed = Bed::linked();
    let hello = Post::text(BOB, "Grüße 👋").with_id("HELLO").at(START + 1);
    let reply = Post::text(ACCOUNT, "Hello yourself").in_chat(BOB).with_id("REPLY").at(START + 2);
    let edited = Post::text(BOB, "at six").with_id("EDITED").at(START + 3);
    // The archive never had these two.
    let photo = Post::text(BOB, "").with_id("PHOTO");
    let place = Post::text(BOB, "").with_id("PLACE");
    bed.receive([
        &hello,
        &reply,
        &edited,
        &edited.edit(BOB, "at eight"),
        &reply.reaction(BOB, ""),
        &photo.revoke(BOB),
    ]);
    bed.sim.change_on_phone(PhoneChange::Star(&reply, false));
    bed.sim.change_on_phone(PhoneChange::DeleteForMe(&place));
    bed.sim.change_on_phone(PhoneChange::DeleteForMe(&hello));
    bed.until(&["messages", "list", "Bob"], |list| !column(list, "id").contains(&hello.id));
    let unread = || column(&bed.wa(&["chats", "list", "--unread"]).ok(), "unread_count");
    let unread_before = unread();
    let watcher = bed.spawn(&["watch", "--after", "start"]);
    let last_before = Post::text(ACCOUNT, "the last line before").in_chat(ACCOUNT);
    bed.receive([&last_before]);
    while watcher.line()["message_id"] != last_before.id {}

    write(&bed, "msgstore.db", ANDROID, "");
    write(&bed, "wa.db", CONTACTS, "");
    let words = ["msgstore.db", "--contacts", "wa.db"];
    assert_eq!(counts(import(&bed, &words)), json!([11, 4]));
    let after = march(&bed, "Bob");
    assert!(!ids(&bed, "Bob").iter().any(|id| id == "HELLO" || id == "PLACE"));
    assert_eq!(bed.message("Bob", "PHOTO")["deleted"], true);
    assert_eq!(bed.message("Bob", "EDITED")["text"], "at eight");
    let reply = bed.message("Bob", "REPLY");
    assert_eq!(
        json!([reply["starred"], reply["reactions"], reply["chat_title"]]),
        json!([false, [], "Bob Sample"])
    );
    assert_eq!(unread(), unread_before);

    assert_eq!(counts(import(&bed, &words)), json!([0, 15]));
    assert_eq!(march(&bed, "Bob"), after);
    let news = Post::text(ALICE, "news");
    bed.receive([&news]);
    assert_eq!(watcher.line()["message_id"], news.id);

    // Pruning forgets the messages, and not that some were deleted.
    bed.wa(&["store", "prune", "--older-than", "0s", "--allow-dangerous"]).ok();
    import(&bed, &words).ok();
    assert!(!ids(&bed, "Bob").iter().any(|id| id == "HELLO" || id == "PLACE" || id == "PHOTO"));
    assert_eq!(bed.wa(&["store", "check"]).item()["ok"], true);
}

#[test]
fn a_chat_that_was_cleared_since_stays_empty() {
    let bed = Bed::linked();
    bed.sim.change_on_phone(PhoneChange::Clear(Chat::Private(BOB)));
    bed.until(&["chats", "show", "Bob"], |shown| shown["item"]["message_count"] == 0);
    write(&bed, "msgstore.db", ANDROID, "");
    assert_eq!(counts(import(&bed, &["msgstore.db"])), json!([3, 12]));
    assert!(march(&bed, "Bob").is_empty());

    // A backup from after the clearing has the starred messages that it spared.
    let later = "UPDATE message SET timestamp = (unixepoch() + 60) * 1000 WHERE key_id = 'STATUS'";
    write(&bed, "msgstore.db", ANDROID, later);
    import(&bed, &["msgstore.db"]).ok();
    assert_eq!(ids(&bed, "Bob"), ["REPLY"]);
}

#[test]
fn its_rows_take_the_place_of_an_exports() {
    let bed = Bed::linked();
    let export = "24/03/2025, 18:05 - Bob: Grüße 👋\n24/03/2025, 18:05 - Robin: Hello yourself\n\
                  24/03/2025, 18:05 - Bob: at seven <This message was edited>\n\
                  24/03/2025, 18:05 - Bob: of a later release\n24/03/2025, 18:05 - Bob: <Media omitted>\n24/03/2025, 18:09 - Bob: only here\n";
    fs::write(bed.folder().join("chat.txt"), export).unwrap();
    let words = ["chat.txt", "--chat", "Bob", "--me", "Robin"];
    import(&bed, &words).ok();
    write(&bed, "msgstore.db", ANDROID, "");
    import(&bed, &["msgstore.db"]).ok();
    assert_eq!(column(&bed.wa(&["search", "messages", "is:imported"]).ok(), "text"), ["only here"]);
    assert_eq!(march(&bed, "Bob").len(), 13);
    assert_eq!(counts(import(&bed, &words)), json!([0, 6]));
}

#[test]
fn an_import_that_was_killed_leaves_no_copy_and_is_finished_by_a_repeat() {
    let bed = Bed::linked();
    let many = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 12000)
        INSERT INTO message (chat_row_id, from_me, key_id, sender_jid_row_id, timestamp, message_type, text_data)
        SELECT 2, 0, 'N' || i, 3, 1742839600000, 0, i FROM n";
    write(&bed, "msgstore.db", ANDROID, many);
    let folder = bed.profile_folder(wa_tests::PROFILE);
    let names = || {
        fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().file_name()).collect::<Vec<_>>()
    };
    let before = names();
    let running = bed.spawn(&["store", "import", "msgstore.db"]);
    bed.until(&["account", "show"], |shown| shown["item"]["messages"] != 12);
    bed.kill_daemon();
    running.finish();
    assert_eq!(names(), before);

    assert!(import(&bed, &["msgstore.db"]).item()["skipped"].as_u64() >= Some(1));
    let texts: Vec<_> =
        march(&bed, GROUP).into_iter().skip(3).map(|it| it["text"].clone()).collect();
    assert!(texts == (1..=12_000).map(|number| number.to_string()).collect::<Vec<_>>());
    assert_eq!(bed.wa(&["store", "check"]).item()["messages"], 12_027);
}

#[test]
fn a_row_from_the_future_hides_no_later_message() {
    let bed = Bed::linked();
    write(
        &bed,
        "msgstore.db",
        ANDROID,
        "UPDATE message SET timestamp = 4000000000000 WHERE key_id = 'REPLY'",
    );
    import(&bed, &["msgstore.db"]).ok();
    assert_eq!(bed.message("Bob", "REPLY")["timestamp"], "2025-03-24T18:05:01Z");
    bed.wa(&["chats", "mark-read", "Bob"]).ok();
    bed.receive([&Post::text(BOB, "news")]);
    assert_eq!(bed.wa(&["chats", "show", "Bob"]).item()["unread_count"], 1);
}
