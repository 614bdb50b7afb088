//! Where a send goes, and what it reports.

use serde_json::json;
use wa_sim::{
    ACCOUNT, ALICE, BOB, Fault, Hold, NOT_ON_WHATSAPP, Person, PhoneChange, Post, Receipt,
    STRANGER, history,
};
use wa_tests::{Bed, column};

#[test]
fn a_number_reaches_its_chat_however_it_is_written() {
    let bed = Bed::linked();
    for number in [
        "15550100001",
        "+1 (555) 010-0001",
        "\u{202a}+1 555 010 0001\u{202c}",
        "15550100001@s.whatsapp.net",
    ] {
        assert_eq!(
            bed.wa(&["messages", "send", number, "hi"]).item()["message"]["chat_id"],
            ALICE.id()
        );
    }
    assert!(bed.sim.wait_received(4).iter().all(|copy| copy.to == ALICE.id()));
}

#[test]
fn an_unknown_number_is_looked_up() {
    let bed = Bed::linked();
    let found = bed.wa(&["contacts", "lookup", "+15550100009"]).item();
    assert_eq!([&found["id"], &found["phone"]], [&json!(STRANGER.id()), &json!("15550100009")]);
    assert_eq!(column(&bed.wa(&["chats", "list"]).ok(), "id").len(), 4);
    bed.wa(&["messages", "send", "+15550100009", "hello"]).ok();
    assert_eq!(bed.sim.wait_received(1)[0].to, STRANGER.id());

    let absent = NOT_ON_WHATSAPP.to_string();
    bed.wa(&["contacts", "lookup", &absent]).fails(6, "contact.not-on-whatsapp");
    bed.wa(&["messages", "send", &absent, "hello"]).fails(6, "contact.not-on-whatsapp");
    bed.wa(&["messages", "send", "999000000000000@lid", "hello"])
        .fails(6, "contact.not-on-whatsapp");

    assert_eq!(bed.sim.received().len(), 1);
}

#[test]
fn a_number_goes_to_the_id_that_whatsapp_gives() {
    let bed = Bed::linked();
    bed.sim.alias_number(155590100002, BOB);
    let send = ["messages", "send", "+155590100002", "hello", "--operation-id", "one"];
    assert_eq!(bed.wa(&send).item()["message"]["chat_id"], BOB.id());
    assert_eq!(bed.wa(&send).item()["replayed"], true);
    assert_eq!(bed.sim.wait_received(1)[0].to, BOB.id());
    assert_eq!(bed.messages("Bob Sample").len(), 4);
    assert_eq!(bed.wa(&["chats", "show", "Bob"]).item()["phone"], "15550100002");
}

#[test]
fn a_number_that_has_changed_hands_does_not_reach_its_old_owner() {
    let bed = Bed::linked();
    bed.sim.alias_number(BOB.number, STRANGER);
    let send = ["messages", "send", "+15550100002", "hello"];
    let error = bed.wa(&send).fails(2, "chat.ambiguous");
    assert_eq!(
        column(&json!({ "items": error["details"]["candidates"] }), "id"),
        [BOB.id(), STRANGER.id()]
    );
    bed.wa(&send).ok();
    assert_eq!(
        bed.sim.wait_received(1).into_iter().map(|copy| copy.to).collect::<Vec<_>>(),
        [STRANGER.id()]
    );
    assert_eq!(bed.messages("Bob Sample").len(), 3);
}

#[test]
fn a_lookup_that_hangs_sends_nothing_later() {
    let bed = Bed::linked();
    bed.sim.hold(Hold::Lookups);
    for chat in ["+15550100009", "Bob"] {
        let error = bed
            .wa(&["messages", "send", chat, "late", "--timeout", "2s"])
            .fails(9, "command.timed-out");
        assert_eq!(error["retry"]["safe"], true);
    }
    bed.sim.release(Hold::Lookups);
    bed.wa(&["messages", "send", "Bob", "marker"]).ok();
    let texts: Vec<_> =
        bed.sim.wait_received(1).into_iter().map(|copy| copy.text.unwrap()).collect();
    assert_eq!(texts, ["marker"]);
    assert_eq!(column(&bed.wa(&["sends", "list"]).ok(), "outcome"), ["sent", "failed", "failed"]);
}

#[test]
fn an_empty_lookup_is_not_taken_for_a_number_without_an_account() {
    let bed = Bed::linked();
    let send = ["messages", "send", "+15550100009", "hi"];
    bed.sim.fault(Fault::LookupEmpty);
    bed.wa(&send).fails(13, "provider.invalid-response");
    bed.wa(&send).ok();
    assert_eq!(bed.sim.wait_received(1).len(), 1);
}

#[test]
fn a_text_past_whatsapps_limit_is_neither_sent_nor_edited_in() {
    let bed = Bed::linked();
    let longest = "é".repeat(65_536);
    let sent = bed.wa_with_stdin(&["messages", "send", "Bob"], longest.as_str()).item();
    let id = sent["message"]["id"].as_str().unwrap();
    for command in [&["messages", "send", "Bob"][..], &["messages", "edit", "Bob", id]] {
        bed.wa_with_stdin(command, format!("{longest}!")).fails(2, "input.too-large");
    }
    let texts: Vec<_> = bed.sim.wait_received(1).into_iter().map(|copy| copy.text).collect();
    assert!(texts == [Some(longest)]);
}

#[test]
fn a_nack_is_a_failure_and_leaves_no_row() {
    let bed = Bed::linked();
    bed.sim.fault(Fault::Nack { code: 479 });
    let send = ["messages", "send", "Bob", "hello", "--operation-id", "one"];
    assert_eq!(bed.wa(&send).fails(11, "message.rejected")["details"]["code"], 479);
    assert_eq!(bed.wa(&["sends", "show", "one"]).item()["outcome"], "failed");
    assert_eq!((bed.messages("Bob").len(), bed.sim.received().len()), (3, 0));
    assert_eq!(bed.wa(&send).item()["replayed"], false);
    assert_eq!((bed.messages("Bob").len(), bed.sim.wait_received(1).len()), (4, 1));
}

#[test]
fn a_retry_request_is_answered_after_a_restart() {
    let bed = Bed::linked();
    bed.wa(&["messages", "send", "Bob", "again, please"]).ok();
    let first = bed.sim.wait_received(1).remove(0);
    bed.kill_daemon();
    bed.ready();
    bed.sim.receipt(&first, Receipt::Retry);
    let second = bed.sim.wait_received(2).remove(1);
    assert_eq!((second.id, second.text), (first.id, first.text));
}

#[test]
fn a_send_is_listed_at_once_and_its_history_copy_adds_no_row() {
    let bed = Bed::linked();
    let sent = bed.wa(&["messages", "send", "Bob", "once"]).item();
    assert_eq!(bed.messages("Bob")[3]["id"], sent["message"]["id"]);
    let older = Post::text(BOB, "marker").at(1_600_000_000);
    bed.sim.push_history(&history::chunk([older.clone(), bed.sim.wait_received(1)[0].post()]));
    bed.until(&["messages", "show", "Bob", &older.id], |_| true);
    assert_eq!(bed.messages("Bob").len(), 5);
}

#[test]
fn receipts_are_awaited_and_recorded() {
    let bed = Bed::linked();
    assert_eq!(
        bed.wa(&["messages", "send", "Bob", "one", "--wait", "delivered"]).item()["delivery"],
        "delivered"
    );

    let waiting =
        bed.spawn(&["messages", "send", "Bob", "two", "--wait", "read", "--operation-id", "two"]);
    let copy = bed.sim.wait_received(2).remove(1);
    bed.sim.receipt(&copy, Receipt::Read);
    assert_eq!(waiting.finish().item()["delivery"], "read");
    assert_eq!(bed.wa(&["sends", "show", "two"]).item()["delivery"], "read");
    bed.until(&["messages", "show", "Bob", &copy.id], |it| it["item"]["delivery"] == "read");

    bed.sim.hold(Hold::Receipts);
    let late = bed
        .wa(&["messages", "send", "Bob", "three", "--wait", "delivered", "--timeout", "6s"])
        .ok();
    assert_eq!([&late["item"]["delivery"], &late["missing"][0]["field"]], ["accepted", "delivery"]);
}

#[test]
fn a_send_carries_the_timer_that_the_peer_set() {
    let bed = Bed::linked();
    bed.receive([&Post::timer(BOB, 604_800)]);
    bed.restart_daemon();
    let sent = bed.wa(&["messages", "send", "Bob", "gone in a week"]).item();
    assert!(sent["message"]["expires_at"].is_string(), "{sent}");
    let copy = bed.sim.wait_received(1).remove(0);
    assert_eq!(copy.message.extended_text_message.context_info.expiration, Some(604_800));
}

#[test]
fn names_that_others_choose_never_divert_a_write() {
    let bed = Bed::linked();
    let impostor = Person::new("Bob Sample", 15550100021);
    bed.receive([&Post::text(impostor, "it's me"), &Post::text(STRANGER, "hello")]);
    assert_eq!(
        bed.wa(&["messages", "send", "Bob Sample", "one"]).item()["message"]["chat_id"],
        BOB.id()
    );
    bed.wa(&["messages", "send", "Casey Stranger", "two"]).fails(6, "chat.not-found");
    bed.wa(&["messages", "send", "Samp", "three"]).fails(6, "chat.not-found");
    assert_eq!(bed.messages("casey").len(), 1);

    let group = bed.sim.create_group(STRANGER, "Bob", &[]);
    bed.until(&["chats", "show", &group.jid().to_string()], |it| it["item"]["title"] == "Bob");
    let error = bed.wa(&["messages", "send", "Bob", "four"]).fails(2, "chat.ambiguous");
    let candidates = column(&json!({ "items": error["details"]["candidates"] }), "id");
    assert!(
        candidates.contains(&BOB.id()) && candidates.contains(&group.jid().to_string()),
        "{error}"
    );

    bed.sim.change_on_phone(PhoneChange::Contact(STRANGER, "Zoë Müller"));
    bed.until(&["chats", "show", "zoe muller"], |_| true);
    bed.wa(&["messages", "send", "MULLER", "five"]).ok();
    let copies: Vec<_> = bed.sim.wait_received(2).into_iter().map(|copy| copy.to).collect();
    assert_eq!(copies, [BOB.id(), STRANGER.id()]);
}

#[test]
fn a_note_to_me_is_one_chat_and_reaches_the_phone() {
    let bed = Bed::linked();
    for me in ["me", "+15550100000", &ACCOUNT.id()] {
        bed.wa(&["messages", "send", me, "note"]).ok();
    }
    bed.receive([&Post::text(ACCOUNT, "from the phone")]);
    let saved = bed.wa(&["chats", "list", "--kind", "saved"]).ok();
    assert_eq!(
        (column(&saved, "id"), column(&saved, "message_count")),
        (vec![ACCOUNT.id()], vec!["4".into()])
    );
    assert_eq!(
        bed.sim.own_copies().iter().filter(|copy| copy.text.as_deref() == Some("note")).count(),
        3
    );
    assert!(bed.sim.received().is_empty());
}

#[test]
fn the_first_send_of_a_connection_carries_the_persons_token() {
    let bed = Bed::linked();
    bed.wa(&["messages", "send", "Bob", "meet"]).ok();
    bed.sim.grant_token(BOB, b"known");
    bed.sim.wait_delivered();
    bed.sim.hold(Hold::Switches);
    bed.restart_daemon();
    let sending = bed.spawn(&["messages", "send", "Bob", "again"]);
    // One request is the engine's, which nothing waits for.
    bed.sim.wait_until("the send to ask", |sim| sim.held(Hold::Switches) == 2);
    bed.sim.release(Hold::Switches);
    let id = sending.finish().item()["message"]["id"].take();
    let sent = bed.sim.wire().into_iter().find(|it| it.attr("id") == id.as_str()).unwrap();
    assert!(sent.node.get_optional_child("tctoken").is_some(), "{sent:?}");
}

#[test]
fn one_receipt_may_be_for_several_messages_of_a_group() {
    let bed = Bed::linked();
    for text in ["one", "two"] {
        bed.wa(&["messages", "send", "Book club", text]).ok();
    }
    let is_bobs = |copy: &wa_sim::Received| copy.to == BOB.id();
    let copies = bed.sim.wait_for("Bob's copies", |sim| {
        Some(sim.received().into_iter().filter(is_bobs).collect::<Vec<_>>())
            .filter(|it| it.len() == 2)
    });
    bed.sim.read_together(&copies);
    bed.until(&["sends", "list"], |it| column(it, "delivery") == ["read", "read"]);
}

#[test]
fn a_receipt_outlasts_a_kill() {
    let bed = Bed::linked();
    let send = ["messages", "send", "Bob", "hi", "--operation-id", "one"];
    let id = bed.wa(&send).item()["message"]["id"].take();
    bed.sim.receipt(&bed.sim.wait_received(1)[0], Receipt::Read);
    let message = ["messages", "show", "Bob", id.as_str().unwrap()];
    bed.until(&message, |shown| shown["item"]["delivery"] == "read");
    bed.kill_daemon();
    assert_eq!(bed.wa(&["sends", "show", "one"]).item()["delivery"], "read");
    let repeat = bed.wa(&[&send[..], &["--wait", "read"]].concat()).item();
    assert_eq!((&repeat["replayed"], &repeat["delivery"]), (&json!(true), &json!("read")));
}
