//! Editing, deleting, forwarding, starring, pinning and reacting.

use serde_json::{Value, json};
use wa_sim::wa::message::{pin_in_chat_message, protocol_message::Type};
use wa_sim::{ACCOUNT, ALICE, BOB, BOOK_CLUB, Fault, MediaKind, Post};
use wa_tests::{Bed, now};

use super::{arrives, held, said};

const DELETE_FOR_ALL: [&str; 4] = ["messages", "delete", "--for-everyone", "--allow-dangerous"];

fn delete_for_all<'a>(chat: &'a str, id: &'a str) -> Vec<&'a str> {
    [&DELETE_FOR_ALL[..], &[chat, id]].concat()
}

/// The `edit` attribute of the last message stanza, by which the server tells add-ons apart.
fn edit_attribute(bed: &Bed) -> Option<String> {
    let sent = |it: &wa_sim::Stanza| it.from == wa_sim::Side::Client && it.tag == "message";
    bed.sim.wire().into_iter().rfind(sent)?.attrs.remove("edit")
}

#[test]
fn an_edit_reaches_the_peer_and_the_archive() {
    let bed = Bed::linked();
    let id = said(&bed, "Bob", "at seven");
    bed.sim.wait_received(1);
    let edit = arrives(&bed, BOB, &["messages", "edit", "Bob", &id, "at eight"]).protocol_message;
    assert_eq!(
        (edit.r#type, edit.key.id.as_ref(), edit.key.from_me),
        (Some(Type::MESSAGE_EDIT), Some(&id), Some(true))
    );
    assert_eq!(edit.edited_message.conversation.as_deref(), Some("at eight"));
    assert_eq!(edit_attribute(&bed).as_deref(), Some("1"));
    let row = bed.messages("Bob").pop().unwrap();
    assert_eq!([&row["id"], &row["text"]], [&id, "at eight"]);

    let photo = Post::new(ACCOUNT, bed.sim.attach(MediaKind::Image, b"pixels", Some("old")));
    let photo = held(&bed, photo.in_chat(BOB));
    let edited = bed.wa_with_stdin(&["messages", "edit", "Bob", &photo.id], "new\n").item();
    assert_eq!([&edited["message"]["kind"], &edited["message"]["text"]], ["image", "new"]);
    let copy = &bed.sim.wait_received(3)[2].message.protocol_message.edited_message;
    assert_eq!(copy.image_message.caption.as_deref(), Some("new"));
}

#[test]
fn whose_message_it_is_and_its_age_are_checked_first() {
    let bed = Bed::linked();
    let own = |age: i64| held(&bed, Post::text(ACCOUNT, "old").in_chat(BOB).at(now() - age)).id;
    let theirs = held(&bed, Post::text(BOB, "mine")).id;
    bed.wa(&["messages", "edit", "Bob", &theirs, "x"]).fails(2, "message.not-own");
    bed.wa(&["messages", "edit", "Bob", &own(16 * 60), "x"]).fails(2, "message.too-old");
    bed.wa(&["messages", "edit", "Bob", "NOSUCHID", "x"]).fails(6, "message.not-found");
    bed.wa(&delete_for_all("Bob", &theirs)).fails(2, "message.not-own");
    bed.wa(&delete_for_all("Bob", &own(61 * 3600))).fails(2, "message.too-old");
    bed.wa(&["messages", "delete", "Bob", &theirs, "--yes"]).fails(7, "confirmation.required");
    let group = bed.sim.create_group(BOB, "Choir", &[]);
    let in_group = held(&bed, Post::text(BOB, "la").in_chat(group)).id;
    bed.wa(&delete_for_all(&group.to_string(), &in_group)).fails(2, "message.not-own");
    assert!(bed.sim.received().is_empty() && bed.sim.patches().is_empty());
}

#[test]
fn the_author_or_an_admin_deletes_for_everyone() {
    let bed = Bed::linked();
    let own = held(&bed, Post::text(ACCOUNT, "oops").in_chat(BOB));
    let revoke = arrives(&bed, BOB, &delete_for_all("Bob", &own.id)).protocol_message;
    assert_eq!((revoke.r#type, &*revoke.key), (Some(Type::REVOKE), &own.key(ACCOUNT)));
    assert_eq!(
        (edit_attribute(&bed).as_deref(), &bed.message("Bob", &own.id)["deleted"]),
        (Some("7"), &json!(true))
    );

    let spam = held(&bed, Post::text(ALICE, "spam").in_chat(BOOK_CLUB));
    bed.wa(&["chats", "members", "list", "Book club"]).ok();
    let revoke = arrives(&bed, BOB, &delete_for_all("Book club", &spam.id)).protocol_message;
    assert_eq!((&*revoke.key, edit_attribute(&bed).as_deref()), (&spam.key(ACCOUNT), Some("8")));
    assert_eq!(bed.message("Book club", &spam.id)["text"], Value::Null);
}

#[test]
fn a_star_and_a_deletion_for_me_reach_only_the_phone() {
    let bed = Bed::linked();
    let post = held(&bed, Post::text(ALICE, "keep").in_chat(BOOK_CLUB));
    let run = |verb| bed.wa(&["messages", verb, "Book club", &post.id, "--allow-dangerous"]);
    bed.sim.fault(Fault::Refuse { code: 500 });
    run("star").fails(11, "provider.refused");
    assert_eq!(bed.message("Book club", &post.id)["starred"], false);
    assert_eq!(run("star").item()["message"]["starred"], true);
    assert_eq!(run("unstar").item()["message"]["starred"], false);
    assert_eq!(run("delete").item()["message"], Value::Null);
    run("unstar").fails(6, "message.not-found");

    let patches = bed.sim.patches();
    let seen: Vec<_> =
        patches.iter().map(|it| (&*it.index[0], it.value.star_action.starred)).collect();
    assert_eq!(seen, [("star", Some(true)), ("star", Some(false)), ("deleteMessageForMe", None)]);
    let index = [BOOK_CLUB.to_string(), post.id.clone(), "0".into(), ALICE.id()];
    assert!(patches.iter().all(|patch| patch.index[1..] == index) && bed.sim.received().is_empty());
}

#[test]
fn a_forward_is_marked_and_brings_nothing_of_its_old_chat() {
    let bed = Bed::linked();
    let mut message = bed.sim.attach(MediaKind::Image, b"pixels", Some("look"));
    let context =
        message.image_message.get_or_insert_default().context_info.get_or_insert_default();
    (context.stanza_id, context.expiration) = (Some("EARLIER".into()), Some(86_400));
    (context.mentioned_jid, context.forwarding_score) = (vec![ALICE.id()], Some(2));
    let (photo, text) = (Post::new(ALICE, message), Post::text(ALICE, "news"));
    let poll = Post::poll(ALICE, "When?", &["now", "later"]);
    bed.receive([&photo, &text, &poll]);
    let forward = |id| ["messages", "forward", "Alice Example", id, "--to", "Bob"];

    let copy = arrives(&bed, BOB, &forward(&photo.id));
    assert_eq!(bed.sim.download(&copy), b"pixels");
    let bare = wa_sim::wa::ContextInfo {
        is_forwarded: Some(true),
        forwarding_score: Some(3),
        ..Default::default()
    };
    assert_eq!(
        (&*copy.image_message.context_info, copy.image_message.caption.as_deref()),
        (&bare, Some("look"))
    );
    let copy = arrives(&bed, BOB, &forward(&text.id)).extended_text_message;
    assert_eq!((copy.text.as_deref(), copy.context_info.is_forwarded), (Some("news"), Some(true)));
    assert_eq!(bed.messages("Bob").pop().unwrap()["forwarded"], true);
    bed.wa(&forward(&poll.id)).fails(2, "write.unsupported");
}

#[test]
fn a_pin_has_one_of_whatsapps_durations() {
    let bed = Bed::linked();
    let post = held(&bed, Post::text(ALICE, "agenda").in_chat(BOOK_CLUB));
    bed.wa(&["messages", "pin", "Book club", &post.id, "--for", "2d"])
        .fails(2, "usage.invalid-value");
    let pin = arrives(&bed, BOB, &["messages", "pin", "Book club", &post.id, "--for", "24h"]);
    assert_eq!(pin.message_context_info.message_add_on_duration_in_secs, Some(86_400));
    assert_eq!(*pin.pin_in_chat_message.key, post.key(ACCOUNT));
    assert_eq!(bed.message("Book club", &post.id)["pinned"], true);

    let unpin =
        arrives(&bed, BOB, &["messages", "unpin", "Book club", &post.id]).pin_in_chat_message;
    assert_eq!(unpin.r#type, Some(pin_in_chat_message::Type::UNPIN_FOR_ALL));
    assert_eq!(bed.message("Book club", &post.id)["pinned"], false);
}

#[test]
fn a_reaction_is_one_emoji_and_counts_once_acknowledged() {
    let bed = Bed::linked();
    let post = held(&bed, Post::text(BOB, "done"));
    let add = |emoji| ["reactions", "add", "Bob", &post.id, emoji];
    let reactions = || bed.message("Bob", &post.id)["reactions"].take();
    for wrong in ["ok", "é", "👍👍", ":no-such:"] {
        bed.wa(&add(wrong)).fails(2, "usage.invalid-value");
    }
    bed.sim.fault(Fault::Nack { code: 400 });
    bed.wa(&add("👍")).fails(11, "message.rejected");
    assert_eq!(reactions(), json!([]));

    let reaction = arrives(&bed, BOB, &add("👩‍👩‍👧")).reaction_message;
    assert_eq!((reaction.text.as_deref(), &*reaction.key), (Some("👩‍👩‍👧"), &post.key(ACCOUNT)));
    assert_eq!(reactions()[0]["sender_id"], ACCOUNT.id());
    let removal = arrives(&bed, BOB, &["reactions", "remove", "Bob", &post.id]).reaction_message;
    assert_eq!((removal.text.as_deref(), reactions()), (Some(""), json!([])));
}

#[test]
fn a_timer_goes_on_new_messages_and_on_no_add_on() {
    let bed = Bed::linked();
    let poll = Post::poll(BOB, "When?", &["now", "later"]);
    bed.receive([&Post::timer(BOB, 604_800), &poll]);
    let own = held(&bed, Post::text(ACCOUNT, "x").in_chat(BOB)).id;
    let place =
        arrives(&bed, BOB, &["messages", "send", "Bob", "--location", "1,2", "--reply-to", &own]);
    let context = &place.location_message.context_info;
    assert_eq!((context.expiration, context.stanza_id.as_ref()), (Some(604_800), Some(&own)));
    for add_on in [
        &["messages", "edit", "Bob", &own, "y"][..],
        &["reactions", "add", "Bob", &own, "👍"],
        &["polls", "vote", "Bob", &poll.id, "now"],
        &["messages", "pin", "Bob", &own, "--for", "24h"],
        &delete_for_all("Bob", &own),
    ] {
        let message = arrives(&bed, BOB, add_on);
        let is_bare = message.protocol_message.is_set()
            || message.reaction_message.is_set()
            || message.poll_update_message.is_set()
            || message.pin_in_chat_message.is_set();
        assert!(is_bare && !format!("{message:?}").contains("(604800)"), "{add_on:?}");
    }
}
