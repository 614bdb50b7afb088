//! What each schema brings.

use std::fs;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use wa_sim::{BOB, MediaKind};
use wa_tests::phone_backup::{ANDROID, ANDROID_OLDER, CONTACTS, IOS, database};
use wa_tests::{Bed, column};

use super::{GROUP, counts, import, march, write};

/// What the three fixtures have in common.
#[track_caller]
fn has_the_common_messages(bed: &Bed) {
    let of_bob = |id| bed.message("Bob", id);
    let hello = of_bob("HELLO");
    assert_eq!(
        [&hello["text"], &hello["timestamp"], &hello["sender_id"], &hello["imported"]],
        [&json!("Grüße 👋"), &json!("2025-03-24T18:05:01Z"), &json!(BOB.id()), &Value::Null]
    );
    let reply = of_bob("REPLY");
    assert_eq!(
        json!([reply["outgoing"], reply["reply_to_id"], reply["starred"], reply["delivery"]]),
        json!([true, "HELLO", true, "read"])
    );
    assert_eq!(of_bob("DELETED")["deleted"], true);
    let photo = of_bob("PHOTO");
    assert_eq!(photo["text"], "the view");
    assert_eq!(
        photo["attachments"],
        json!([{"kind": "image", "mime_type": "image/jpeg", "size": 5}])
    );
    assert_eq!(
        of_bob("PLACE")["location"],
        json!({"latitude": 38.7, "longitude": -9.1, "name": "Castle", "address": "Hill 1", "live": false})
    );
    assert_eq!(of_bob("CARD")["contacts"][0]["name"], "Eve Card");
    let mention = bed.message("Hiking 2019", "MENTION");
    assert_eq!(json!([mention["sender_name"], mention["forwarded"]]), json!(["Dana Old", true]));
    assert_eq!(bed.wa(&["chats", "show", GROUP]).item()["archived"], true);
    assert_eq!(column(&bed.wa(&["search", "messages", "yourself"]).ok(), "id"), ["REPLY"]);
}

/// And what the older schema has no room for.
#[track_caller]
fn has_the_later_messages(bed: &Bed) {
    let reaction = &bed.message("Bob", "REPLY")["reactions"][0];
    assert_eq!(json!([reaction["emoji"], reaction["sender_name"]]), json!(["👍", "Bob Sample"]));
    let voice = &bed.message("Bob", "VOICE")["attachments"][0];
    assert_eq!(json!([voice["kind"], voice["duration_seconds"]]), json!(["voice", 3]));
    assert_eq!(
        bed.message("Bob", "CALL")["call"],
        json!({"video": true, "outcome": "answered", "duration_seconds": 75})
    );
    let added = bed.message(GROUP, "ADDED");
    assert_eq!(
        json!([added["sender_id"], added["event"]["kind"], added["event"]["people"][0]["name"]]),
        json!(["100000000000077@lid", "added", "Bob Sample"])
    );
    assert_eq!(bed.wa(&["contacts", "show", "100000000000077@lid"]).item()["phone"], "15550100077");
    assert_eq!(bed.message(GROUP, "POLL")["poll"]["options"][1]["name"], "Coast");
}

#[test]
fn androids_current_schema_comes_in_whole() {
    let bed = Bed::linked();
    write(&bed, "any name", ANDROID, "");
    write(&bed, "wa.db", CONTACTS, "");
    let item = import(&bed, &["any name", "--contacts", "wa.db"]).item();
    assert_eq!(json!([item["format"], item["imported"], item["chats"]]), json!(["android", 15, 2]));
    assert_eq!(
        item["unreadable"],
        json!([{"type": "message 250", "count": 1}, {"type": "notice 999", "count": 1}])
    );
    has_the_common_messages(&bed);
    has_the_later_messages(&bed);

    let edited = bed.message("Bob", "EDITED");
    assert_eq!(
        json!([edited["text"], edited["edited_at"]]),
        json!(["at seven", "2025-03-24T18:06:00Z"])
    );
    let bill = bed.message("Bob", "BILL");
    assert_eq!(
        json!([bill["text"], bill["attachments"][0]["filename"]]),
        json!([null, "bill.pdf"])
    );
    assert_eq!(bed.message("Bob", "UNSENT")["delivery"], Value::Null);
    let novel = bed.message("Bob", "NOVEL");
    assert_eq!(json!([novel["kind"], novel["text"]]), json!(["unsupported", "of a later release"]));
    assert_eq!(bed.message(GROUP, "MENTION")["text_with_names"], "@Bob Sample look");
    let voters = &bed.message(GROUP, "POLL")["poll"]["options"][1]["voters"];
    assert_eq!([&voters[0]["name"], &voters[1]["name"]], ["Dana Old", "Robin Owner"]);

    // WhatsApp knows these ids.
    bed.wa(&["messages", "send", "Bob", "Still here", "--reply-to", "HELLO"]).ok();
    let sent = bed.sim.wait_received(1).remove(0).message;
    assert_eq!(sent.extended_text_message.context_info.stanza_id.as_deref(), Some("HELLO"));
}

#[test]
fn so_does_its_older_one() {
    let bed = Bed::linked();
    write(&bed, "msgstore.db", ANDROID_OLDER, "");
    write(&bed, "wa.db", CONTACTS, "");
    assert_eq!(counts(import(&bed, &["msgstore.db", "--contacts", "wa.db"])), json!([8, 0]));
    has_the_common_messages(&bed);
    assert_eq!(bed.message(GROUP, "TITLE")["event"]["value"], "Hiking 2019");
}

#[test]
fn so_does_an_iphones_with_the_rows_in_its_wal_file() {
    let bed = Bed::linked();
    let open = database(&bed.folder().join("ChatStorage.sqlite"), IOS, "");
    let add = |id| {
        format!(
            "INSERT INTO ZWAMESSAGE (ZCHATSESSION, ZSTANZAID, ZMESSAGEDATE, ZTEXT) \
             VALUES (1, '{id}', 764532400, hex(zeroblob(20000)));"
        )
    };
    // The checkpoint leaves frames of its own behind the later ones, and the last are never committed.
    let (old, new, undone) = (add("OLD").repeat(3), add("NEW"), add("UNDONE").repeat(9));
    open.execute_batch(&format!(
        "PRAGMA journal_mode = WAL; {old} PRAGMA wal_checkpoint(RESTART); {new} \
         PRAGMA cache_size = 1; BEGIN; {undone}"
    ))
    .unwrap();
    let item = import(&bed, &["ChatStorage.sqlite"]).item();
    assert_eq!(json!([item["format"], item["imported"]]), json!(["ios", 13]));
    assert_eq!(item["unreadable"], json!([{"type": "votes of a poll", "count": 1}]));
    assert_eq!(march(&bed, "Bob").last().unwrap()["id"], "NEW");
    has_the_common_messages(&bed);
    has_the_later_messages(&bed);
}

#[test]
fn missing_tables_and_columns_cost_only_what_they_held() {
    let bed = Bed::linked();
    let bare = "CREATE TABLE jid (_id, raw_string); CREATE TABLE chat (_id, jid_row_id);
        CREATE TABLE message (_id, chat_row_id, key_id, timestamp, text_data, message_type);
        INSERT INTO jid VALUES (4, '15550100002@s.whatsapp.net'); INSERT INTO chat VALUES (9, 4);
        INSERT INTO message VALUES (7, 9, 'A', 1742839500000, 'bare', 0), (8, 9, 'B', 1742839501000, NULL, 1),
            (9, 5, 'C', 1742839502000, 'of no chat', 0)";
    write(&bed, "bare.db", &[], bare);
    let item = import(&bed, &["bare.db"]).item();
    assert_eq!(item["unreadable"], json!([{"type": "without a chat or an id", "count": 1}]));
    let kinds: Vec<_> =
        march(&bed, "Bob").iter().map(|it| json!([it["kind"], it["text"]])).collect();
    assert_eq!(kinds, [json!(["text", "bare"]), json!(["image", null])]);
}

#[test]
fn a_file_that_whatsapp_or_the_phone_still_has_can_be_fetched() {
    let bed = Bed::linked();
    let message = bed.sim.attach(MediaKind::Image, b"photo", None);
    let hosted = message.image_message.as_option().unwrap();
    let keys = format!(
        "UPDATE message_media SET media_key = x'{}', enc_file_hash = '{}', direct_path = '{}' WHERE message_row_id = 7",
        hex::encode(hosted.media_key.as_ref().unwrap()),
        BASE64_STANDARD.encode(hosted.file_enc_sha256.as_ref().unwrap()),
        hosted.direct_path.as_ref().unwrap(),
    );
    write(&bed, "msgstore.db", ANDROID, &keys);
    import(&bed, &["msgstore.db"]).ok();
    assert_eq!(bed.wa(&["messages", "download", "Bob", "PHOTO", "--output", "-"]).stdout, "photo");
    bed.wa(&["messages", "download", "Bob", "VOICE"]).fails(6, "media.none");
}

#[test]
fn the_media_folder_gives_each_message_its_own_file() {
    let bed = Bed::linked();
    let put = |path: &str, content| {
        let path = bed.folder().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    };
    put("WhatsApp/Media/WhatsApp Images/IMG-1.jpg", "photo");
    put("WhatsApp/Media/WhatsApp Documents/Sent/bill.pdf", "another bill");
    write(&bed, "msgstore.db", ANDROID, "");
    let files = |media| import(&bed, &["msgstore.db", "--media", media]).item()["files"].clone();
    assert_eq!(files("WhatsApp/Media/"), json!({"kept": 1, "missing": 1, "different": 1}));
    put("WhatsApp/Media/WhatsApp Voice Notes/202513/PTT-1.opus", "voice");
    assert_eq!(files("WhatsApp"), json!({"kept": 1, "missing": 0, "different": 1}));
    assert_eq!(bed.wa(&["messages", "download", "Bob", "VOICE", "--output", "-"]).stdout, "voice");
    import(&bed, &["msgstore.db", "--media", "none"]).fails(6, "file.not-found");

    put("Message/Media/15550100002@s.whatsapp.net/a/b/1.jpg", "photo");
    for (scripts, media) in [(ANDROID_OLDER, "WhatsApp"), (IOS, "Message/Media")] {
        bed.wa(&["store", "prune", "--older-than", "0s", "--allow-dangerous"]).ok();
        write(&bed, "other.db", scripts, "");
        assert_eq!(import(&bed, &["other.db", "--media", media]).item()["files"]["kept"], 1);
    }
}
