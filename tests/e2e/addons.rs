//! Edits, deletions, reactions, votes and pins, in any order and only from those with the right.

use serde_json::json;
use wa_sim::wa::message::{PinInChatMessage, pin_in_chat_message};
use wa_sim::{ACCOUNT, ALICE, BOB, BOOK_CLUB, GroupChange, MessageField, Post, wa};
use wa_tests::{Bed, column};

#[test]
fn an_edit_applies_in_either_form_and_either_order() {
    let bed = Bed::linked();
    let [old_form, secret_form, late, late_secret] =
        [0; 4].map(|_| Post::text(BOB, "first").with_secret());
    bed.receive([
        &old_form,
        &secret_form,
        &late.edit(BOB, "second"),
        &late_secret.secret_edit(BOB, "second"),
    ]);
    bed.restart_daemon();
    bed.receive([
        &old_form.edit(BOB, "second"),
        &secret_form.secret_edit(BOB, "second"),
        &late,
        &late_secret,
    ]);
    let list = bed.wa(&["messages", "list", "Bob", "--limit", "5"]).ok();
    assert_eq!(column(&list, "text")[1..], ["second"; 4]);
    assert!(column(&list, "edited_at")[1..].iter().all(|at| at != "null"));
    assert_eq!(bed.messages("Bob").len(), 7);
}

#[test]
fn only_the_author_edits_and_only_the_author_or_an_admin_deletes() {
    let bed = Bed::linked();
    let [first, second] =
        ["first", "second"].map(|text| Post::text(BOB, text).in_chat(BOOK_CLUB).with_secret());
    let ours = Post::text(ACCOUNT, "ours").in_chat(BOB);
    bed.receive([&first, &second, &ours]);
    bed.receive(&[
        first.edit(ALICE, "forged"),
        first.secret_edit(ALICE, "forged"),
        first.revoke(ALICE),
    ]);
    bed.receive(&[ours.edit(BOB, "forged"), ours.revoke(BOB)]);
    assert_eq!(bed.message("Book club", &first.id)["text"], "first");
    assert_eq!(bed.message("Bob", &ours.id)["text"], "ours");

    bed.sim.change_group(BOOK_CLUB, ACCOUNT, GroupChange::Promote(ALICE));
    bed.until(&["messages", "list", "Book club", "--kind", "event"], |it| {
        it["items"][0].is_object()
    });
    bed.receive(&[first.revoke(ALICE), second.revoke(BOB), second.edit(BOB, "back from the dead")]);
    for post in [first, second] {
        let row = bed.message("Book club", &post.id);
        assert_eq!((&row["deleted"], row.get("text")), (&json!(true), None));
    }
}

#[test]
fn reactions_and_votes_wait_for_their_message() {
    let bed = Bed::linked();
    let poll = Post::poll(BOB, "When?", &["Monday", "Friday"]).in_chat(BOOK_CLUB);
    bed.receive(&[
        poll.reaction(ALICE, "👍"),
        poll.vote(ALICE, &["Monday"]),
        poll.secret_reaction(BOB, "🎉"),
    ]);
    bed.receive([&poll]);
    let reactions =
        || column(&bed.wa(&["reactions", "list", "Book club", &poll.id]).ok(), "emoji").concat();
    let votes = || {
        let options = bed.wa(&["polls", "show", "Book club", &poll.id]).item()["options"].take();
        column(&json!({ "items": options }), "votes")
    };
    assert!(["👍🎉", "🎉👍"].contains(&reactions().as_str()), "{}", reactions());
    assert_eq!(votes(), ["1", "0"]);

    bed.receive(&[
        poll.reaction(ALICE, ""),
        poll.vote(ALICE, &["Friday"]),
        poll.vote(ACCOUNT, &["Friday"]),
    ]);
    assert_eq!((reactions(), votes()), ("🎉".to_owned(), vec!["0".to_owned(), "2".to_owned()]));
    assert_eq!(bed.messages("Book club").len(), 4);
}

#[test]
fn a_pin_shows_on_its_message() {
    let bed = Bed::linked();
    let post = Post::text(BOB, "keep this");
    bed.receive([&post]);
    for (kind, pinned) in [
        (pin_in_chat_message::Type::PIN_FOR_ALL, true),
        (pin_in_chat_message::Type::UNPIN_FOR_ALL, false),
    ] {
        let pin = PinInChatMessage {
            key: MessageField::some(post.key(BOB)),
            r#type: Some(kind),
            sender_timestamp_ms: None,
        };
        bed.receive([&Post::new(
            BOB,
            wa::Message { pin_in_chat_message: MessageField::some(pin), ..Default::default() },
        )]);
        assert_eq!(bed.message("Bob", &post.id)["pinned"], pinned);
    }
}
