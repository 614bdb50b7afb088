//! A chat's state on the account's phone, read receipts, and typing.

use serde_json::{Value, json};
use wa_sim::{ALICE, ALICE_OTHER, BOB, BOOK_CLUB, ChatState, Fault, Hold, Patch, Post};
use wa_tests::{Bed, column, now};

use super::{arrives, held, said};

/// The chat as the command shows it, and the last change that the phone decrypted.
#[track_caller]
fn change(bed: &Bed, args: &[&str]) -> (Value, Patch) {
    let chat = bed.wa(&[&["chats"], args, &["--allow-dangerous"]].concat()).item()["chat"].take();
    (chat, bed.sim.patches().pop().unwrap())
}

#[test]
fn mark_read_tells_each_author_and_the_phone() {
    let bed = Bed::linked();
    change(&bed, &["mark-read", "Book club"]);
    let before = bed.sim.read_receipts().len();
    let posts = [ALICE, BOB, ALICE].map(|from| Post::text(from, "hi").in_chat(BOOK_CLUB));
    bed.receive(&posts);
    let (chat, patch) = change(&bed, &["mark-read", "Book club"]);
    assert_eq!(
        (&chat["unread_count"], patch.value.mark_chat_as_read_action.read),
        (&json!(0), Some(true))
    );
    let receipts = bed.sim.read_receipts().into_iter().skip(before).map(|it| (it.author, it.ids));
    let ids = |at: &[usize]| at.iter().map(|&at| posts[at].id.clone()).collect();
    assert_eq!(receipts.collect::<Vec<_>>(), [(Some(ALICE), ids(&[0, 2])), (Some(BOB), ids(&[1]))]);

    let (chat, patch) = change(&bed, &["mark-unread", "Book club"]);
    assert_eq!(
        (&chat["marked_unread"], patch.value.mark_chat_as_read_action.read),
        (&json!(true), Some(false))
    );
    assert_eq!(change(&bed, &["mark-read", "Book club"]).0["marked_unread"], false);
}

#[test]
fn a_mute_lasts_for_a_while_or_for_ever() {
    let bed = Bed::linked();
    let (chat, patch) = change(&bed, &["mute", "Bob", "--for", "8h"]);
    assert_eq!(patch.index, ["mute", &BOB.id()]);
    let left = patch.value.mute_action.mute_end_timestamp.unwrap() / 1000 - now();
    assert!((28_600..=28_800).contains(&left) && chat["muted_until"].is_string(), "{left} {chat}");
    let (chat, patch) = change(&bed, &["mute", "Bob"]);
    assert_eq!(
        (patch.value.mute_action.mute_end_timestamp, &chat["muted"]),
        (Some(-1), &json!(true))
    );
    let (chat, patch) = change(&bed, &["unmute", "Bob"]);
    assert_eq!((patch.value.mute_action.muted, &chat["muted"]), (Some(false), &json!(false)));
    bed.wa(&["chats", "mute", "Bob", "--for", "0"]).fails(2, "usage.invalid-value");
    bed.wa(&["chats", "mute", "+15550100009"]).fails(6, "chat.not-found");
}

#[test]
fn three_chats_are_pinned_and_an_archived_one_is_not() {
    let bed = Bed::linked();
    for chat in [ALICE.id(), ALICE_OTHER.id(), BOB.id()] {
        let (shown, patch) = change(&bed, &["pin", &chat]);
        assert_eq!(
            (&shown["pinned"], &patch.index[1], patch.value.pin_action.pinned),
            (&json!(true), &chat, Some(true))
        );
    }
    bed.wa(&["chats", "pin", "Book club"]).fails(2, "usage.invalid-value");
    let (chat, patch) = change(&bed, &["archive", "Bob"]);
    assert_eq!(
        ([&chat["archived"], &chat["pinned"]], patch.value.archive_chat_action.archived),
        ([&json!(true), &json!(false)], Some(true))
    );
    assert_eq!(bed.sim.patches()[3].value.pin_action.pinned, Some(false));
    let (chat, patch) = change(&bed, &["unarchive", "Bob"]);
    assert_eq!(
        (&chat["archived"], patch.value.archive_chat_action.archived),
        (&json!(false), Some(false))
    );
    let (chat, patch) = change(&bed, &["unpin", &ALICE.id()]);
    assert_eq!((&chat["pinned"], patch.value.pin_action.pinned), (&json!(false), Some(false)));
}

#[test]
fn clear_keeps_the_chat_and_delete_does_not() {
    let bed = Bed::linked();
    let starred = held(&bed, Post::text(BOB, "keep"));
    bed.wa(&["messages", "star", "Bob", &starred.id]).ok();
    bed.wa(&["chats", "clear", "Bob", "--yes"]).fails(7, "confirmation.required");
    let (chat, patch) = change(&bed, &["clear", "Bob", "--keep-starred"]);
    assert_eq!(patch.index, ["clearChat", &BOB.id(), "0", "0"]);
    let range = &patch.value.clear_chat_action.message_range;
    assert_eq!(
        (range.last_message_timestamp, &chat["message_count"]),
        (Some(starred.time), &json!(1))
    );

    assert_eq!(change(&bed, &["delete", "Bob"]).1.index, ["deleteChat", &BOB.id(), "0"]);
    assert!(!column(&bed.wa(&["chats", "list"]).ok(), "id").contains(&BOB.id()));
    said(&bed, "Bob", "again");
    assert_eq!(bed.messages("Bob").len(), 1);
}

#[test]
fn a_change_without_an_answer_is_repeated_only_where_that_is_harmless() {
    let bed = Bed::linked();
    let run = |verb| bed.wa(&["chats", verb, "Bob", "--operation-id", verb, "--allow-dangerous"]);
    bed.sim.fault(Fault::Refuse { code: 400 });
    run("archive").fails(11, "provider.refused");
    assert_eq!(bed.wa(&["chats", "show", "Bob"]).item()["archived"], false);

    bed.sim.fault(Fault::AnswerLost);
    run("mute").fails(14, "outcome.unknown");
    assert_eq!(run("mute").item()["chat"]["muted"], true);
    bed.sim.fault(Fault::AnswerLost);
    run("clear").fails(14, "outcome.unknown");
    run("clear").fails(14, "outcome.unknown");
    assert_eq!(bed.sim.patches().iter().filter(|patch| patch.index[0] == "clearChat").count(), 1);
}

#[test]
fn a_change_needs_the_phones_keys() {
    let bed = Bed::empty();
    bed.sim.hold(Hold::AppStateKeys);
    bed.seed(wa_tests::PROFILE);
    bed.until(&["chats", "show", &BOB.id()], |_| true);
    let mute = ["chats", "mute", &BOB.id(), "--operation-id", "late"];
    assert_eq!(bed.wa(&mute).fails(12, "settings.keys-missing")["retry"]["safe"], true);
    bed.sim.release(Hold::AppStateKeys);
    bed.ready();
    assert_eq!(bed.wa(&mute).item()["chat"]["muted"], true);
    assert_eq!(bed.sim.patches().len(), 1);
}

#[test]
fn typing_has_reached_the_server_when_the_command_ends() {
    let bed = Bed::linked();
    for flags in [&[][..], &["--recording"], &["--stop"]] {
        bed.wa(&[&["chats", "typing", "Bob"], flags].concat()).ok();
    }
    let states = [ChatState::Typing, ChatState::Recording, ChatState::Paused];
    assert_eq!(bed.sim.chat_states(), states.map(|state| (BOB.into(), state)));
    bed.wa(&["chats", "typing", "Bob", "--recording", "--stop"])
        .fails(2, "usage.conflicting-options");
}

#[test]
fn a_private_chats_timer_is_set_with_a_message() {
    let bed = Bed::linked();
    let setting = arrives(&bed, BOB, &["chats", "update", "Bob", "--disappearing", "24h"]);
    assert_eq!(setting.protocol_message.ephemeral_expiration, Some(86_400));
    let next = arrives(&bed, BOB, &["messages", "send", "Bob", "hi"]);
    assert_eq!(next.extended_text_message.context_info.expiration, Some(86_400));
    bed.wa(&["chats", "update", "Bob", "--disappearing", "1h"]).fails(2, "usage.invalid-value");
    bed.wa(&["chats", "update", "Bob", "--title", "Robert"]).fails(2, "write.unsupported");
}
