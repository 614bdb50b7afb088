//! What spares a person keys: short ids, text in a pipe, the pager, and the views of who waits.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use wa_sim::{ACCOUNT, ALICE, ALICE_OTHER, BOB, BOOK_CLUB, Fault, MediaKind, Person, Post, wa};
use wa_tests::{Bed, Running, Terminal, column};

fn texts(list: &Value) -> Vec<String> {
    column(list, "text")
}

pub fn mention(from: Person, of: Person, text: &str) -> Post {
    let mut message = wa::Message::default();
    let body = message.extended_text_message.get_or_insert_default();
    body.text = Some(format!("@{} {text}", of.lid().user));
    body.context_info.get_or_insert_default().mentioned_jid = vec![of.id()];
    Post::new(from, message).in_chat(BOOK_CLUB)
}

#[test]
fn last_and_an_ending_name_a_message() {
    let bed = Bed::linked();
    let posts =
        [("AA11C0FFEE", "one"), ("BB22C0FFEE", "two"), ("last", "three"), ("CC33D00D42", "four")];
    let posts = posts.map(|(id, text)| Post::text(BOB, text).with_id(id));
    bed.receive(&posts);
    bed.wa(&["messages", "send", "Bob", "mine"]).ok();
    for (typed, id) in [
        ("last", "CC33D00D42"),
        ("LAST", "CC33D00D42"),
        ("0d42", "CC33D00D42"),
        ("1c0ffee", "AA11C0FFEE"),
    ] {
        assert_eq!(bed.message("Bob", typed)["id"], id);
    }
    let error = bed.wa(&["reactions", "add", "Bob", "ffee", ":+1:"]).fails(2, "message.ambiguous");
    assert_eq!(error["details"]["ids"], json!(["BB22C0FFEE", "AA11C0FFEE"]));
    // A sender's choice of id takes neither `last` nor another's ending.
    assert_eq!(bed.message("Bob", "\"last\"")["text"], "three");
    let posts = [("3EB0AAAAAAD5A7F2", "real"), ("D5A7F2", "decoy")];
    bed.receive(&posts.map(|(id, text)| Post::text(ALICE, text).with_id(id)));
    bed.wa(&["messages", "show", &ALICE.id(), "D5A7F2"]).fails(2, "message.ambiguous");
    let refusal = bed.wa(&["messages", "delete", "Bob", "last"]);
    assert!(refusal.stderr.contains("CC33D00D42 from Bob Sample"), "{refusal:?}");
    bed.wa(&["messages", "show", "Bob", "d42"]).fails(6, "message.not-found");
    bed.wa(&["messages", "show", "Book club", "0d42"]).fails(6, "message.not-found");

    bed.wa(&["reactions", "add", "Bob", "0d42", ":+1:"]).ok();
    let reaction = bed.sim.wait_received(2).remove(1).message.reaction_message;
    assert_eq!(
        [&reaction.text, &reaction.key.id].map(Option::as_deref),
        [Some("👍"), Some("CC33D00D42")]
    );
    let reply = bed.wa(&["messages", "send", &ALICE.id(), "ok", "--reply-to", "last"]);
    assert!(reply.code == 0 && !reply.stdout.contains("decoy"), "{reply:?}");
    bed.wa(&["reactions", "add", "Bob", "last", ":no-such:"]).fails(2, "usage.invalid-value");

    let shown = bed.wa(&["messages", "list", "Bob", "--no-json"]).stdout;
    assert!(shown.contains("  D00D42\n") && !shown.contains("CC33"), "{shown}");
    for before in [
        &["messages", "show", "'Bob Sample'"][..],
        &["messages", "send", "Bob", "hi", "--reply-to"],
    ] {
        let completed =
            bed.wa(&[&["complete", "bash", "--no-json", "--"], before, &["d0"]].concat());
        assert_eq!(completed.stdout, "D00D42\n");
    }
}

#[test]
fn an_operation_stays_with_the_message_that_was_last_at_first() {
    let bed = Bed::linked();
    let first = Post::text(BOB, "Lunch?");
    bed.receive([&first]);
    let reply = ["messages", "send", "Bob", "Yes", "--reply-to", "last", "--operation-id", "yes"];
    bed.sim.fault(Fault::AckLost);
    bed.wa(&reply).fails(14, "outcome.unknown");
    bed.kill_daemon();
    bed.ready();
    bed.receive([&Post::text(BOB, "Will you lend me your car?")]);
    let message = bed.wa(&reply).item()["message"].take();
    assert_eq!(message["reply_to_id"], first.id);
    assert_eq!(bed.message("Bob", message["id"].as_str().unwrap())["quoted"]["text"], "Lunch?");
    assert_eq!(bed.wa(&reply).item()["replayed"], true);
    for copy in bed.sim.wait_received(2) {
        assert_eq!(
            copy.message.extended_text_message.context_info.stanza_id,
            Some(first.id.clone())
        );
    }
    let shown = bed.wa(&["messages", "list", "Bob", "--limit", "1", "--no-json"]).stdout;
    let whole =
        bed.wa(&["messages", "show", "Bob", message["id"].as_str().unwrap(), "--no-json"]).stdout;
    assert!(whole.contains("↪ Bob Sample: Lunch?"), "{shown}{whole}");
}

#[test]
fn long_text_at_a_terminal_goes_through_the_pager() {
    let bed = Bed::linked();
    bed.receive([&Post::text(BOB, "line\n".repeat(60))]);
    let shown = |words: &[&str], pager: &str| {
        let mut command = bed.command(words);
        command.env("WA_PAGER", pager);
        let (code, text) = Terminal::start(command, 80).finish();
        assert_eq!(code, 0, "{text}");
        text
    };
    let list = ["messages", "list", "Bob"];
    assert!(shown(&list, "sed s/line/paged/").contains("paged"));
    assert!(shown(&list, "no-such-pager").contains("  line"));
    assert!(!shown(&[&list[..], &["--no-pager"]].concat(), "sed s/line/paged/").contains("paged"));
    assert!(shown(&["messages", "list", "Book club"], "false").contains("novel"));
    bed.wa(&["inbox", "--no-json", "--json"]).fails(2, "usage.conflicting-options");
}

#[test]
fn the_list_of_chats_shows_the_last_message_unless_messages_are_denied() {
    let bed = Bed::linked();
    let list = bed.wa(&["chats", "list", "--no-json"]).stdout;
    assert!(
        list.contains("See you there")
            && list.contains("You: I'll bring")
            && !list.contains("@lid"),
        "{list}"
    );
    assert_eq!(bed.wa(&["chats", "list"]).ok()["items"][0]["last_message"], json!(null));
    bed.settings(r#"permissions.messages = "deny""#);
    let list = bed.wa(&["chats", "list", "--no-json"]).stdout;
    assert!(list.contains("Bob Sample") && !list.contains("See you"), "{list}");
}

#[test]
fn unanswered_lists_who_waits() {
    let bed = Bed::linked();
    let mine = Post::text(ACCOUNT, "Monday?").in_chat(BOOK_CLUB);
    let thanks = Post::text(ALICE_OTHER, "Thanks!");
    bed.receive([
        &mention(BOB, ACCOUNT, "answered since"),
        &mine,
        &Post::text(BOB, "to all").in_chat(BOOK_CLUB),
        &mention(BOB, ALICE, "to her"),
        &mine.reply(ALICE, "Why not Tuesday?"),
        &mention(BOB, ACCOUNT, "can you host?"),
        &Post::text(ACCOUNT, "See you").in_chat(ALICE),
        &thanks,
    ]);
    bed.wa(&["reactions", "add", "Alice Other", "last", "👍"]).ok();
    bed.wa(&["chats", "mark-read", "Book club"]).ok();
    let waiting = |flags: &[&str]| {
        let list = bed.wa(&[&["inbox", "--unanswered"], flags].concat()).ok();
        let messages = list["items"]
            .as_array()
            .unwrap()
            .iter()
            .flat_map(|it| it["messages"].as_array().unwrap());
        texts(&json!({ "items": messages.collect::<Vec<_>>() }))
    };
    let in_club = ["Why not Tuesday?", "@100000000000000 can you host?"];
    assert_eq!(waiting(&[]), [&in_club[..], &["Great, I'll come by at ten."]].concat());
    assert_eq!(waiting(&["--since", "1h"]), in_club);
}

#[test]
fn all_unread_chats_are_marked_at_once() {
    let bed = Bed::linked();
    bed.receive([
        &Post::text(BOB, "one"),
        &Post::text(ALICE, "two"),
        &Post::text(BOB, "three").in_chat(BOOK_CLUB),
    ]);
    bed.wa(&["chats", "mark-read", "Bob", "--all"]).fails(2, "usage.conflicting-options");
    bed.wa(&["chats", "mark-read"]).fails(2, "usage.missing-argument");
    for chat in ["Bob", "Book club"] {
        bed.wa(&["recipients", "add", chat]).ok();
    }
    let answer = bed.wa(&["chats", "mark-read", "--all"]).ok();
    assert_eq!(answer["items"].as_array().unwrap().len(), 2);
    assert!(answer["missing"][0]["why"].as_str().unwrap().contains(&ALICE.id()));
    assert_eq!(column(&bed.wa(&["chats", "list", "--unread"]).ok(), "title"), ["Alice Example"]);
    assert_eq!(bed.sim.read_receipts().len(), 2);
}

#[test]
fn a_thread_has_its_start_and_every_branch() {
    let bed = Bed::linked();
    let start = Post::text(ALICE, "start").in_chat(BOOK_CLUB);
    let [left, right] = ["left", "right"].map(|text| start.reply(BOB, text));
    let leaf = left.reply(ALICE, "leaf");
    let other = Post::text(BOB, "other").in_chat(BOOK_CLUB);
    let circle = other.clone().with_id("CIRCLE").reply(BOB, "circle").with_id("CIRCLE");
    bed.receive([&start, &other, &left, &other.reply(ALICE, "aside"), &right, &leaf, &circle]);
    let thread =
        |id: &str| texts(&bed.wa(&["messages", "context", "Book club", id, "--thread"]).ok());
    for id in [&start.id, &right.id, &leaf.id] {
        assert_eq!(thread(id), ["start", "left", "right", "leaf"]);
    }
    assert_eq!(thread("CIRCLE"), ["circle"]);
}

#[test]
fn a_file_is_opened_unless_it_could_run() {
    let bed = Bed::linked();
    let open = |name: &str, opener: &str| {
        let mut message = bed.sim.attach(MediaKind::Document, b"pages", None);
        message.document_message.get_or_insert_default().file_name = Some(name.to_owned());
        bed.receive([&Post::new(BOB, message)]);
        let mut command = bed.command(&["messages", "open", "Bob", "last"]);
        Running::start(command.env("WA_OPENER", opener).env("TMPDIR", bed.folder()), "").finish()
    };
    let name = "$(touch hit) a.pdf";
    open(name, "cp -t .").ok();
    assert_eq!(fs::read(bed.folder().join(name)).unwrap(), b"pages");
    assert!(!bed.folder().join("hit").exists());

    let error = open("run.desktop", "cp -t .").fails(2, "media.not-opened");
    assert!(Path::new(error["details"]["path"].as_str().unwrap()).is_file());
    assert!(!bed.folder().join("run.desktop").exists());
    open("a.pdf", "no-such-opener").fails(2, "media.not-opened");
}

#[test]
fn a_near_name_and_a_link_are_understood() {
    let bed = Bed::linked();
    let error = bed.wa(&["messages", "send", "alice e", "hi"]).fails(6, "chat.not-found");
    assert!(error["message"].as_str().unwrap().contains("not exact enough"), "{error}");
    for link in ["tel:+1-555-010-0002", "https://wa.me/15550100002?text=Hi"] {
        assert_eq!(
            bed.wa(&["messages", "send", link, "hi"]).item()["message"]["chat_id"],
            BOB.id()
        );
    }
}

#[test]
fn search_has_mentions_file_names_brackets_years_and_apostrophes() {
    let bed = Bed::linked();
    let mut file = bed.sim.attach(MediaKind::Document, b"pages", Some("the budget"));
    file.document_message.get_or_insert_default().file_name = Some("Invoice-7.pdf".into());
    let posts = [
        mention(BOB, ACCOUNT, "pear").with_id("ME"),
        mention(BOB, ALICE, "pear").with_id("HER"),
        Post::new(BOB, file).with_id("FILE"),
        Post::text(BOB, "invoice: I don’t know l'eau").with_id("CURLY"),
        Post::text(BOB, "I dont know plum").with_id("BARE").at(1_718_000_000),
    ];
    let start = bed.spawn(&[
        "watch",
        "--after",
        "start",
        "--query",
        "(mentions:me OR filename:inv*) -(plum)",
        "--count",
        "2",
    ]);
    bed.receive(&posts[..2]);
    bed.receive(&posts[2..]);
    assert_eq!(column(&json!({ "items": start.finish().lines() }), "message_id"), ["ME", "FILE"]);
    let found = |query| {
        let mut ids = column(&bed.wa(&["search", "messages", "--", query]).ok(), "id");
        ids.sort();
        ids.join(" ")
    };
    for (query, ids) in [
        ("mentions:me", "ME"),
        (r#"pear mentions:"Alice Example""#, "HER"),
        ("filename:invoice", "FILE"),
        ("filename:budget", ""),
        ("(invoice know) OR (pear -mentions:me)", "CURLY HER"),
        ("know -(invoice OR pear)", "BARE"),
        ("know after:2025", "CURLY"),
        ("know after:2024 before:2024-07", "BARE"),
        ("dont", "BARE CURLY"),
        (r#""don't know""#, "BARE CURLY"),
        ("eau", "CURLY"),
    ] {
        assert_eq!(found(query), ids, "{query}");
    }
    let notes = |query| bed.wa(&["search", "messages", query]).ok()["missing"].to_string();
    assert!(notes("invoi from:Bob").contains("invoi* from:Bob"));
    assert!(!notes("zzz").contains("zzz*"));
}
