//! `watch` and a webhook take the same filters.

use wa_sim::{ACCOUNT, ALICE, BOB, BOOK_CLUB, MediaKind, Post};
use wa_tests::{Answer, Bed, Receiver};

use super::{add, hear, until, warnings};
use crate::grants::{CLUB, Holder};

#[test]
fn both_give_the_lines_that_fit() {
    let bed = Bed::linked();
    let document = |by, caption| {
        Post::new(by, bed.sim.attach(MediaKind::Document, b"%PDF-1.4", Some(caption)))
    };
    let cases: [(&[&str], &[&str]); 6] = [
        (&["--kind", "group"], &["Invoices for the club", "agenda"]),
        (&["--kind", "private", "--incoming"], &["lunch?", "the INVOICE"]),
        (&["--chat", "Bob"], &["lunch?", "my invoice", "the INVOICE"]),
        (&["--query", "has:document"], &["agenda", "the INVOICE"]),
        (&["--query", "invoice -from:me"], &["the INVOICE"]),
        (&["--query", r#"invoice* from:"Alice Example""#], &["Invoices for the club"]),
    ];
    for post in [
        Post::text(BOB, "lunch?"),
        Post::text(ACCOUNT, "my invoice").in_chat(BOB),
        Post::text(ALICE, "Invoices for the club").in_chat(BOOK_CLUB),
        document(BOB, "agenda").in_chat(BOOK_CLUB),
        document(BOB, "the INVOICE"),
    ] {
        bed.receive([&post]);
    }
    for (number, (filters, expected)) in cases.into_iter().enumerate() {
        let filters = [filters, &["--after", "start"]].concat();
        let count = expected.len().to_string();
        let lines = bed.wa(&[&["watch", "--count", &count], &filters[..]].concat()).lines();
        let texts: Vec<_> = lines.iter().map(|line| line["message"]["text"].clone()).collect();
        assert_eq!(texts, expected, "{filters:?}");

        let name = format!("hook{number}");
        let receiver = add(&bed, &name, &filters);
        until(&bed, &name, |shown| shown["lag"] == 0);
        let texts: Vec<_> = receiver.deliveries().iter().map(|it| it.text()).collect();
        assert_eq!(texts, expected, "{filters:?}");
    }
}

#[test]
fn a_filter_that_could_only_stay_silent_is_refused() {
    let bed = Bed::linked();
    let url = Receiver::start().url();
    for command in [&["watch"][..], &["webhooks", "add", "shop", &url]] {
        let with = |filter: &[&str]| bed.wa(&[command, filter].concat());
        with(&["--query", "has:documnet"]).fails(2, "usage.invalid-value");
        with(&["--query", "chat:Nowhere"]).fails(6, "chat.not-found");
        with(&["--chat", "Nowhere"]).fails(6, "chat.not-found");
    }
}

#[test]
fn events_adds_what_is_no_message() {
    let bed = Bed::linked();
    let (plain, all) = (add(&bed, "plain", &[]), add(&bed, "all", &["--events"]));
    let post = Post::text(BOB, "one");
    bed.receive([&post, &post.reaction(BOB, "👍"), &post.edit(BOB, "two")]);
    assert_eq!(plain.wait_for(1).body["type"], "wa.edit");
    assert_eq!(all.wait_for(1).body["type"], "wa.reaction");
}

#[test]
fn a_grant_limits_it_and_ends_it() {
    let bed = Bed::linked();
    Holder::new(&bed, "club", &["--read", CLUB]);
    let receiver = add(&bed, "shop", &["--grant", "club"]);
    let witness = add(&bed, "witness", &[]);
    hear(&bed, &["private"]);
    bed.receive([&Post::text(BOB, "shared").in_chat(BOOK_CLUB)]);
    assert_eq!(receiver.accepted_until("shared"), ["shared"]);
    bed.wa(&["webhooks", "add", "bob", &receiver.url(), "--grant", "club", "--chat", "Alice"])
        .fails(6, "chat.not-found");

    bed.wa(&["grants", "revoke", "club"]).ok();
    // Another grant of that name is not the webhook's.
    Holder::new(&bed, "club", &["--read-all"]);
    bed.receive([&Post::text(BOB, "too late").in_chat(BOOK_CLUB)]);
    witness.accepted_until("too late");
    until(&bed, "shop", |shown| shown["state"] == "stopped");
    assert!(warnings(&bed).contains("shop has stopped"));
    bed.restart_daemon();
    assert_eq!(receiver.deliveries().len(), 1);
}

#[test]
fn nothing_leaves_while_messages_may_not_be_read() {
    let bed = Bed::linked();
    let receiver = add(&bed, "shop", &[]);
    bed.settings("permissions.messages = 'deny'");
    bed.wa(&["webhooks", "add", "other", &receiver.url()]).fails(5, "permission.denied");
    hear(&bed, &["held"]);
    assert_eq!(until(&bed, "shop", |shown| shown["lag"] == 1)["state"], "stopped");
    bed.restart_daemon();
    assert!(receiver.deliveries().is_empty());
    bed.settings("");
    assert_eq!(receiver.wait_for(0).text(), "held");
}

#[test]
fn an_event_that_waits_is_not_dropped_by_an_edit() {
    let bed = Bed::linked();
    let receiver = add(&bed, "shop", &["--query", "invoice"]);
    receiver.answer(Answer::Status(503));
    let post = Post::text(BOB, "invoice 2");
    bed.receive([&post]);
    until(&bed, "shop", |shown| shown["state"] == "retrying");
    bed.receive([&post.edit(BOB, "bill 2")]);
    receiver.answer(Answer::Status(200));
    assert_eq!(receiver.accepted_until("bill 2"), ["bill 2"]);
}
