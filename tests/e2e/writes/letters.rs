//! Replies, mentions, places and contact cards.

use serde_json::json;
use wa_sim::{ALICE, Addressing, BOB, BOOK_CLUB, MediaKind, Post};
use wa_tests::Bed;

use super::{arrives, held};

#[test]
fn a_reply_carries_the_id_the_author_and_the_content() {
    let bed = Bed::linked();
    let reply = |chat: &str, post: &Post| {
        let message =
            arrives(&bed, BOB, &["messages", "send", chat, "yes", "--reply-to", &post.id]);
        let context = message.extended_text_message.context_info.clone().unwrap();
        assert_eq!(
            (context.stanza_id.as_ref(), context.participant),
            (Some(&post.id), Some(post.from.id()))
        );
        assert_eq!(bed.messages(chat).pop().unwrap()["reply_to_id"], post.id);
        context.quoted_message
    };
    let by_number = held(&bed, Post::text(BOB, "lunch?").addressed(Addressing::PnOnly));
    assert_eq!(reply(&BOB.id(), &by_number).conversation.as_deref(), Some("lunch?"));

    let file = Post::new(ALICE, bed.sim.attach(MediaKind::Document, b"pages", Some("draft")));
    let file = held(&bed, file.in_chat(BOOK_CLUB).with_secret());
    bed.receive([&file.edit(ALICE, "final")]);
    let quoted = reply("Book club", &file);
    assert_eq!(quoted.document_message.file_name.as_deref(), Some("document.pdf"));
    assert_eq!(quoted.document_message.caption.as_deref(), Some("final"));
    assert!(quoted.message_context_info.is_unset());
}

#[test]
fn a_reply_to_what_the_chat_does_not_hold_sends_nothing() {
    let bed = Bed::linked();
    let (elsewhere, deleted) = (Post::text(ALICE, "private"), Post::text(BOB, "oops"));
    bed.receive([&elsewhere, &deleted, &deleted.revoke(BOB)]);
    for id in ["NOSUCHID", &elsewhere.id, &deleted.id] {
        bed.wa(&["messages", "send", "Bob", "hi", "--reply-to", id]).fails(6, "message.not-found");
    }
    assert!(bed.sim.received().is_empty());
}

#[test]
fn a_mention_names_the_id_that_the_text_spells() {
    let bed = Bed::linked();
    let text = "@Bob and @15550100001, not @Bobby or me@Bob";
    let send =
        ["messages", "send", "Book club", text, "--mention", "Bob", "--mention", "Alice Example"];
    let message = arrives(&bed, BOB, &send).extended_text_message;
    assert_eq!(
        message.text.as_deref(),
        Some("@100000000000002 and @15550100001, not @Bobby or me@Bob")
    );
    assert_eq!(message.context_info.mentioned_jid, [BOB.id(), ALICE.pn().to_string()]);
    let shown = bed.messages("Book club").pop().unwrap();
    assert_eq!(shown["mentions"], json!([BOB.id(), ALICE.id()]));
    assert_eq!(shown["text_with_names"], "@Bob Sample and @Alice Example, not @Bobby or me@Bob");
    bed.wa(&["messages", "send", "Book club", "hi", "--mention", "Alice"])
        .fails(2, "chat.ambiguous");
}

#[test]
fn a_place_arrives_with_its_name() {
    let bed = Bed::linked();
    let send = ["messages", "send", "Bob", "Opera", "--location", "-33.857, 151.215"];
    let place = arrives(&bed, BOB, &send).location_message;
    let seen = (place.degrees_latitude, place.degrees_longitude, place.name.as_deref());
    assert_eq!(seen, (Some(-33.857), Some(151.215), Some("Opera")));
    for wrong in ["91,0", "0,181", "52,5,13,4", "NaN,0", "52.5"] {
        bed.wa(&["messages", "send", "Bob", "--location", wrong]).fails(2, "usage.invalid-value");
    }
    assert_eq!(bed.sim.received().len(), 1);
}

#[test]
fn a_card_has_the_number_and_never_the_alias() {
    let bed = Bed::linked();
    bed.wa(&["contacts", "alias", "Alice Example", "Landlady"]).ok();
    let send = ["messages", "send", "Bob", "--contact", "Landlady"];
    let vcard = arrives(&bed, BOB, &send).contact_message.vcard.clone().unwrap();
    assert!(
        vcard.contains("FN:Alice Example\n") && vcard.contains("waid=15550100001:+15550100001"),
        "{vcard}"
    );

    let both = arrives(&bed, BOB, &[&send[..], &["--contact", "+44 20 7946 0000"]].concat());
    assert_eq!(
        both.contacts_array_message.contacts[1].display_name.as_deref(),
        Some("+442079460000")
    );
    bed.wa(&[&send[..], &["words"]].concat()).fails(2, "usage.conflicting-options");
}
