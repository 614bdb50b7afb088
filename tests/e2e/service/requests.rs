//! Details of writes that whatsmeow or mautrix send, and that the engine would leave out.

use wa_sim::{
    ACCOUNT, Addressing, BOB, BOOK_CLUB, MediaKind, Person, PhoneChange, Post, STRANGER, Side,
};
use wa_tests::{Bed, now};

use super::{file_of, stanzas};

#[test]
fn a_disappearing_message_names_the_time_at_which_the_timer_was_set() {
    let bed = Bed::linked();
    let (mut timer, set_at) = (Post::timer(BOB, 86_400), now() - 500);
    timer.message.protocol_message.get_or_insert_default().ephemeral_setting_timestamp =
        Some(set_at);
    bed.receive([&timer]);
    bed.wa(&["messages", "send", "Bob Sample", "gone tomorrow"]).ok();
    let context = &bed.sim.wait_received(1)[0].message.extended_text_message.context_info;
    assert_eq!(
        (context.expiration, context.ephemeral_setting_timestamp),
        (Some(86_400), Some(set_at))
    );
}

#[test]
fn a_new_member_is_named_with_their_number_and_their_token() {
    let bed = Bed::linked();
    bed.sim.grant_token(STRANGER, &[0, 0xff, 7, 9]);
    bed.receive([&Post::text(STRANGER, "add me")]);
    bed.wa(&["chats", "members", "add", "Book club", &STRANGER.id(), "--yes"]).ok();
    bed.wa(&["chats", "create", "Two", &STRANGER.id(), "--yes"]).ok();
    for action in ["add", "create"] {
        let queries = stanzas(&bed, Side::Client, "iq");
        let named = queries
            .iter()
            .find_map(|iq| iq.node.get_optional_child_by_tag(&[action, "participant"]));
        // The simulator has checked both values.
        let named = named.unwrap();
        assert!(
            named.attrs.get("phone_number").is_some()
                && named.get_optional_child("privacy").is_some()
        );
    }
    bed.wa(&["messages", "send", "Book club", "welcome"]).ok();
    assert!(bed.sim.wait_received(3).iter().any(|copy| copy.to == STRANGER.id()));
}

#[test]
fn a_group_can_be_made_with_someone_whose_number_is_not_known() {
    let bed = Bed::linked();
    bed.receive([&Post::text(STRANGER, "hello").addressed(Addressing::LidOnly)]);
    bed.wa(&["chats", "create", "Two", &STRANGER.id(), "--yes"]).ok();
    assert_eq!(bed.sim.groups().pop().unwrap().members, [ACCOUNT, STRANGER].into());
}

#[test]
fn a_status_reaches_a_contact_whose_lid_is_not_known() {
    let bed = Bed::linked();
    let friend = Person::new("Old Friend", 15550100070);
    bed.sim.change_on_phone(PhoneChange::ContactByNumber(friend, friend.name));
    bed.until(&["account", "show"], |it| it["item"]["contacts"] == 4);
    bed.wa(&["statuses", "post", "At the lake", "--yes"]).ok();
    let sent = stanzas(&bed, Side::Client, "message").pop().unwrap();
    assert!(format!("{:?}", sent.node).contains(&*friend.lid().user));
    assert!(bed.sim.wait_received(4).iter().any(|copy| copy.to == friend.id()));
}

#[test]
fn the_phone_is_asked_for_a_file_of_ours_in_a_group() {
    let bed = Bed::linked();
    let post =
        Post::new(ACCOUNT, bed.sim.attach(MediaKind::Image, b"ours", None)).in_chat(BOOK_CLUB);
    bed.receive([&post]);
    bed.sim.expire(&post.message, 410);
    assert_eq!(file_of(&bed, "Book club", &post.id), "ours");
}

#[test]
fn a_file_that_is_longer_than_its_message_says_is_good() {
    let bed = Bed::linked();
    let mut post = Post::new(BOB, bed.sim.attach(MediaKind::Image, b"all of it", None));
    post.message.image_message.get_or_insert_default().file_length = Some(3);
    bed.receive([&post]);
    assert_eq!(file_of(&bed, "Bob Sample", &post.id), "all of it");
}

#[test]
fn an_account_from_before_lids_names_its_chats_by_number() {
    let bed = Bed::empty();
    bed.sim.keep_chats_by_number();
    bed.seed(wa_tests::PROFILE);
    bed.ready();
    bed.wa(&["chats", "pin", "Bob Sample"]).ok();
    assert_eq!(bed.sim.patches()[0].index, ["pin_v1", &BOB.pn().to_string()]);

    bed.receive([&wa_sim::Post::text(BOB, "the last one")]);
    bed.wa(&["chats", "clear", "Bob Sample", "--allow-dangerous"]).ok();
    let range = &bed.sim.patches()[1].value.clear_chat_action.message_range;
    assert_eq!(range.messages[0].key.remote_jid, Some(BOB.pn().to_string()));
}
