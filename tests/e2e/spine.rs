//! The main job: a message arrives, one is sent, the chat is listed.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use wa_sim::{ACCOUNT, ALICE, ALICE_OTHER, BOB, BOOK_CLUB, Post};
use wa_tests::{Bed, PROFILE, Running, binaries, column};

#[test]
fn the_sandbox_runs_the_main_job() {
    let bed = Bed::empty();
    let script = r#"wa messages send "Bob Sample" hello >/dev/null && wa-sim received &&
        wa messages list "Bob Sample" --limit 1 --jsonl && exit 7"#;
    let mut sandbox = bed.program(binaries::folder().join("wa-sim"));
    let ran = Running::start(sandbox.args(["sandbox", "--", "sh", "-c", script]), "").finish();
    assert_eq!(ran.code, 7, "{ran:#?}");
    let lines = wa_tests::Ran { code: 0, ..ran }.lines();
    assert_eq!([&lines[0]["to"], &lines[0]["text"]], [&json!(BOB.id()), &json!("hello")]);
    assert_eq!([&lines[1]["id"], &lines[1]["text"]], [&lines[0]["id"], &json!("hello")]);
}

#[test]
fn a_group_gets_a_message_and_answers() {
    let bed = Bed::linked();
    let sent = bed.wa_with_stdin(&["messages", "send", "book club"], "first\n\nthird").item();
    let mut copies: Vec<_> =
        bed.sim.wait_received(2).into_iter().map(|it| (it.to, it.chat_id, it.text)).collect();
    copies.sort();
    let copy = |to: String| (to, BOOK_CLUB.jid().to_string(), Some("first\n\nthird".to_owned()));
    assert_eq!(copies, [copy(ALICE.id()), copy(BOB.id())]);

    let answer = Post::text(BOB, "second").in_chat(BOOK_CLUB);
    bed.receive([&answer]);
    let newest = bed.wa(&["messages", "list", "Book club", "--limit", "2"]).ok();
    assert_eq!(column(&newest, "id"), [sent["message"]["id"].as_str().unwrap(), &answer.id]);
    assert_eq!(column(&newest, "sender_id"), [ACCOUNT.id(), BOB.id()]);
    assert_eq!(column(&newest, "outgoing"), ["true", "false"]);
}

#[test]
fn history_brings_the_chats_with_the_address_books_names() {
    let bed = Bed::linked();
    let mut titles = column(&bed.wa(&["chats", "list"]).ok(), "title");
    titles.sort();
    assert_eq!(titles, ["Alice Example", "Alice Other", "Bob Sample", "Book club"]);
    let bob = bed.wa(&["chats", "show", "bob"]).item();
    assert_eq!(
        [&bob["id"], &bob["phone"], &bob["kind"]],
        [&json!(BOB.id()), &json!("15550100002"), &json!("private")]
    );
}

#[test]
fn the_next_step_pages_through_a_chat_by_id() {
    let bed = Bed::linked();
    let posts: Vec<_> = (0..7).map(|n| Post::text(ALICE, format!("m{n}"))).collect();
    bed.receive(&posts);
    let mut page = bed.wa(&["messages", "list", "Alice Example", "--limit", "3"]).ok();
    let mut texts = column(&page, "text");
    assert_eq!(texts, ["m4", "m5", "m6"]);
    while page["page"]["has_more"] == true {
        // What arrives meanwhile must not shift the pages.
        bed.receive([&Post::text(ALICE, "late")]);
        assert_eq!(page["next"][0]["step"], "page.next");
        let argv: Vec<String> = serde_json::from_value(page["next"][0]["argv"].take()).unwrap();
        assert!(argv.contains(&ALICE.id()), "{argv:?}");
        page = bed.wa(&argv[1..].iter().map(String::as_str).collect::<Vec<_>>()).ok();
        texts.splice(..0, column(&page, "text"));
    }
    let all =
        bed.messages(&ALICE.id()).into_iter().map(|it| it["text"].as_str().unwrap().to_owned());
    assert_eq!(texts, all.filter(|text| text != "late").collect::<Vec<_>>());
    bed.wa(&["messages", "list", "Bob", "--cursor", "nonsense"]).fails(2, "usage.invalid-value");
}

#[test]
fn a_wrong_profile_chat_or_message_names_the_next_step() {
    let bed = Bed::linked();
    for command in [&["other", "chats", "list"][..], &["other", "messages", "send", "me", "hi"]] {
        let unlinked = bed.wa(command).fails(4, "session.missing");
        assert_eq!(unlinked["details"]["next"][0]["command"], "wa other session start");
    }
    let unknown = bed.wa(&["messages", "list", "Nobody"]).fails(6, "chat.not-found");
    assert_eq!(unknown["details"]["next"][0]["step"], "chats.list");
    let ambiguous = bed.wa(&["messages", "send", "Alice", "hi"]).fails(2, "chat.ambiguous");
    let mut ids = column(&json!({ "items": ambiguous["details"]["candidates"] }), "id");
    ids.sort();
    assert_eq!(ids, [ALICE.id(), ALICE_OTHER.id()]);
    bed.wa(&["messages", "show", "Bob", "NOSUCHID"]).fails(6, "message.not-found");
    assert!(bed.sim.received().is_empty());
}

#[test]
fn state_is_private_and_only_the_archive_holds_text() {
    let bed = Bed::linked();
    bed.wa(&["messages", "send", "Bob", "outgoing-marker"]).ok();
    bed.wa(&["messages", "send", "nobody-marker", "refused-marker"]).fails(6, "chat.not-found");
    bed.receive([&Post::text(BOB, "incoming-marker")]);
    let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(mode(&bed.paths.socket()), 0o600);
    bed.wa(&["daemon", "stop"]).ok();

    let folder = bed.profile_folder(PROFILE);
    assert_eq!([mode(&bed.paths.state), mode(&folder)], [0o700; 2]);
    let holds_text = |path: &std::path::Path| {
        assert_eq!(mode(path), 0o600, "{path:?}");
        std::fs::read(path).unwrap().windows(7).any(|window| window == b"-marker")
    };
    assert!(holds_text(&folder.join("archive.redb")));
    assert!(!holds_text(&folder.join("journal.redb-wal")));
    assert!(!holds_text(&folder.join("journal.redb")) && !holds_text(&bed.paths.log_file()));
}

#[test]
fn profiles_run_side_by_side_and_a_damaged_one_stays_alone() {
    let bed = Bed::seeded();
    bed.seed("second");
    bed.seed("broken");
    std::fs::write(bed.profile_folder("broken").join("archive.redb"), vec![0x55; 8192]).unwrap();
    bed.ready();
    bed.until(&["second", "chats", "show", "Bob Sample"], |_| true);

    let sent = bed.wa(&["second", "messages", "send", "Bob Sample", "from the second"]).item();
    bed.until(&["messages", "show", "Bob", sent["message"]["id"].as_str().unwrap()], |it| {
        it["item"]["outgoing"] == true
    });
    bed.wa(&["broken", "chats", "list"]).fails(3, "store.damaged");
    let accounts = bed.wa(&["account", "list"]).ok();
    assert_eq!(column(&accounts, "profile"), ["broken", PROFILE, "second"]);
    assert_eq!(column(&accounts, "connection"), ["stopped", "connected", "connected"]);
}
