//! What the owner does on the phone shows here.

use serde_json::json;
use wa_sim::{ALICE, ALICE_OTHER, BOB, BOOK_CLUB, Chat, PhoneChange, Post, STRANGER, history};
use wa_tests::{Bed, column, now};

#[test]
fn messages_are_unread_until_the_phone_reads_them() {
    let bed = Bed::linked();
    let reads: [fn(&Bed, &Post); 3] = [
        |bed, last| bed.sim.read_on_phone(&[last]),
        |bed, last| bed.sim.read_on_phone_openly(&[last]),
        |bed, last| bed.sim.change_on_phone(PhoneChange::Read(last.chat, true)),
    ];
    for (chat, read) in [Chat::from(BOB), BOOK_CLUB.into()]
        .into_iter()
        .flat_map(|chat| reads.map(|read| (chat, read)))
    {
        let posts = ["one", "two", "three"].map(|text| Post::text(BOB, text).in_chat(chat));
        bed.receive(posts.iter().chain([&posts[0].reaction(BOB, "👍")]));
        let inbox = bed.wa(&["inbox"]).ok()["items"].take();
        assert_eq!((&inbox[0]["chat"]["unread_count"], inbox.get(1)), (&json!(3), None));
        assert_eq!(
            column(&json!({ "items": inbox[0]["messages"] }), "text"),
            ["one", "two", "three"]
        );
        let newest = bed.wa(&["inbox", "--per-chat", "1"]).ok()["items"][0]["messages"].take();
        assert_eq!(column(&json!({ "items": newest }), "text"), ["three"]);
        assert_eq!(column(&bed.wa(&["chats", "list", "--unread"]).ok(), "id"), [chat.id()]);
        read(&bed, &posts[2]);
        bed.until(&["inbox"], |it| it["items"] == json!([]));
    }
}

#[test]
fn history_brings_the_unread_count() {
    let bed = Bed::linked();
    let began = now();
    let post = |age: i64| Post::text(STRANGER, age.to_string()).at(began - age);
    let mut newest = history::chunk([post(10)]);
    newest.conversations[0].unread_count = Some(3);
    bed.sim.push_history(&newest);
    let inbox = bed.until(&["inbox"], |it| it["items"][0]["chat"]["unread_count"] == 3);
    assert_eq!(inbox["missing"][0]["step"]["step"], "messages.sync");

    bed.sim.push_history(&history::chunk([50, 40, 30, 20].map(post)));
    let inbox =
        bed.until(&["inbox"], |it| it["items"][0]["chat"]["message_count"] == 5)["items"][0].take();
    assert_eq!(column(&json!({ "items": inbox["messages"] }), "text"), ["30", "20", "10"]);
    assert_eq!(inbox["chat"]["unread_count"], 3);
}

#[test]
fn chat_and_message_state_follows_the_phone() {
    let bed = Bed::linked();
    let [starred, hidden] = ["starred", "hidden"].map(|text| Post::text(BOB, text));
    bed.receive([&starred, &hidden]);
    let other = Chat::from(ALICE_OTHER);
    use PhoneChange::{Archive, DeleteForMe, Mute, Pin, Read, Star, Unmute};
    for change in [
        Mute(other, Some(now() + 3600)),
        Pin(other, true),
        Read(other, false),
        Archive(ALICE.into(), true),
        Star(&starred, true),
        DeleteForMe(&hidden),
    ] {
        bed.sim.change_on_phone(change);
    }
    let state = |list: &serde_json::Value| {
        json!(["id", "muted", "pinned", "marked_unread"].map(|key| &list["items"][0][key]))
    };
    bed.until(&["chats", "list"], |list| {
        state(list) == json!([ALICE_OTHER.id(), true, true, true])
    });
    bed.until(&["chats", "list", "--archived"], |list| column(list, "id") == [ALICE.id()]);
    bed.until(&["messages", "list", "Bob", "--starred"], |list| {
        column(list, "text") == ["starred"]
    });
    bed.until(&["messages", "list", "Bob"], |list| !column(list, "id").contains(&hidden.id));
    bed.receive([&hidden]);
    bed.wa(&["messages", "show", "Bob", &hidden.id]).fails(6, "message.not-found");

    // A change while the daemon is dead.
    bed.kill_daemon();
    bed.sim.change_on_phone(Unmute(other));
    bed.until(&["chats", "list"], |list| {
        state(list) == json!([ALICE_OTHER.id(), false, true, true])
    });
}

#[test]
fn a_cleared_or_deleted_chat_is_gone_and_stays_gone() {
    let bed = Bed::linked();
    bed.receive(&[BOB, ALICE].map(|by| Post::text(by, "quokka").at(now() - 60)));
    let hits = || column(&bed.wa(&["search", "messages", "quokka"]).ok(), "id").len();
    assert_eq!(hits(), 2);
    bed.sim.change_on_phone(PhoneChange::Clear(BOB.into()));
    bed.sim.change_on_phone(PhoneChange::DeleteChat(ALICE.into()));
    bed.until(&["messages", "list", "Bob"], |it| it["items"] == json!([]));
    bed.until(&["chats", "list"], |list| !column(list, "id").contains(&ALICE.id()));
    assert_eq!(hits(), 0);

    let marker = Post::text(ALICE_OTHER, "marker").at(1_600_000_000);
    let old = [BOB, ALICE].map(|by| Post::text(by, "old").at(1_600_000_000));
    bed.sim.push_history(&history::chunk(old.into_iter().chain([marker.clone()])));
    bed.until(&["messages", "show", "Alice Other", &marker.id], |_| true);
    bed.receive([&Post::text(BOB, "new")]);
    // After a crash, the phone's whole state is read again.
    bed.kill_daemon();
    bed.sim.change_on_phone(PhoneChange::Star(&marker, true));
    bed.until(&["messages", "show", "Alice Other", &marker.id], |it| it["item"]["starred"] == true);
    assert_eq!(column(&bed.wa(&["messages", "list", "Bob"]).ok(), "text"), ["new"]);
    assert!(!column(&bed.wa(&["chats", "list"]).ok(), "id").contains(&ALICE.id()));
}

#[test]
fn state_that_a_crash_kept_from_the_archive_is_read_again() {
    let bed = Bed::linked();
    bed.sim.change_on_phone(PhoneChange::Mute(BOB.into(), None));
    bed.until(&["chats", "show", "Bob"], |it| it["item"]["muted"] == true);
    bed.kill_daemon();
    // The engine has seen all of it, and the archive none.
    std::fs::remove_file(bed.profile_folder(wa_tests::PROFILE).join("archive.redb")).unwrap();
    bed.until(&["chats", "show", "Bob Sample"], |it| it["item"]["muted"] == true);
}

#[test]
fn a_starred_message_outlasts_a_clearing_that_comes_first() {
    let bed = Bed::linked();
    bed.sim.change_on_phone(PhoneChange::Clear(BOB.into()));
    bed.until(&["messages", "list", "Bob"], |it| it["items"] == json!([]));
    let mut chunk = history::chunk([Post::text(BOB, "kept").at(1_600_000_000)]);
    chunk.conversations[0].messages[0].message.get_or_insert_default().starred = Some(true);
    bed.sim.push_history(&chunk);
    bed.until(&["messages", "list", "Bob", "--starred"], |list| column(list, "text") == ["kept"]);
}

#[test]
fn the_last_of_a_burst_of_changes_is_not_missed() {
    let bed = Bed::linked();
    let posts: Vec<_> = (0..12).map(|n| Post::text(BOB, n.to_string())).collect();
    bed.receive(&posts);
    for post in &posts {
        bed.sim.change_on_phone(PhoneChange::Star(post, true));
        bed.sim.wait_delivered();
    }
    bed.until(&["messages", "list", "Bob", "--starred"], |list| list["items"][11].is_object());
}
