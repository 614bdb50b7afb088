//! The state that the account's devices share, where the server's copy is not as it should be.

use wa_sim::{ACCOUNT, ALICE, ALICE_OTHER, BOB, Hold, PhoneChange, Post, STRANGER};
use wa_tests::{Bed, column, now};

fn asked_for(bed: &Bed) -> Vec<String> {
    let name = |request: wa_sim::Received| {
        let request = &request.message.protocol_message.peer_data_operation_request_message;
        request.syncd_collection_fatal_recovery_request.collection_name.clone()
    };
    bed.sim.phone_requests().into_iter().filter_map(name).collect()
}

#[test]
fn snapshots_with_a_wrong_mac_are_replaced_by_the_phones_copy() {
    let bed = Bed::seeded();
    bed.sim.change_on_phone(PhoneChange::Pin(BOB.into(), true));
    bed.sim.break_snapshots();
    // It connects, and has the history and the address book.
    bed.ready();
    bed.until(&["chats", "show", "Bob Sample"], |it| it["item"]["pinned"] == true);

    // The simulator takes a patch only if it has the right hash, which replacing an entry tests.
    bed.wa(&["chats", "unpin", "Bob Sample"]).ok();
    assert_eq!(bed.sim.patches()[0].value.pin_action.pinned, Some(false));
    bed.kill_daemon();
    bed.wa(&["chats", "pin", "Bob Sample"]).ok();
    assert_eq!(asked_for(&bed).iter().filter(|name| *name == "regular_low").count(), 1);
}

#[test]
fn a_change_waits_for_the_phones_copy_and_says_so() {
    let bed = Bed::seeded();
    bed.sim.break_snapshots();
    bed.sim.hold(Hold::AppStateKeys);
    bed.ready();
    bed.wa(&["chats", "pin", "Bob Sample", "--timeout", "2m"]).fails(9, "settings.phone-timeout");
    assert!(bed.sim.patches().is_empty());
    bed.sim.release(Hold::AppStateKeys);
    bed.wa(&["chats", "pin", "Bob Sample"]).ok();
    assert_eq!(bed.sim.patches().len(), 1);
}

#[test]
fn a_snapshot_that_repeats_an_entry_needs_no_phone() {
    let bed = Bed::seeded();
    bed.sim.change_on_phone(PhoneChange::Pin(BOB.into(), false));
    bed.sim.change_on_phone(PhoneChange::Pin(BOB.into(), true));
    bed.sim.repeat_in_snapshots();
    bed.ready();
    bed.until(&["chats", "show", "Bob Sample"], |it| it["item"]["pinned"] == true);
    bed.wa(&["chats", "unpin", "Bob Sample"]).ok();
    assert_eq!((bed.sim.patches().len(), asked_for(&bed).len()), (1, 0));
}

#[test]
fn a_crash_does_not_throw_away_a_state_that_works() {
    let bed = Bed::linked();
    bed.wa(&["chats", "pin", "Bob Sample"]).ok();
    bed.sim.break_snapshots();
    bed.kill_daemon();
    bed.sim.change_on_phone(PhoneChange::Mute(ALICE.into(), None));
    bed.until(&["chats", "show", "Alice Example"], |it| it["item"]["muted"] == true);
    bed.wa(&["chats", "archive", "Bob Sample"]).ok();
    assert_eq!(asked_for(&bed), [""; 0]);
}

#[test]
fn a_deleted_contact_is_forgotten_and_sees_no_status() {
    let bed = Bed::linked();
    bed.sim.change_on_phone(PhoneChange::DeleteContact(BOB));
    bed.wa(&["statuses", "post", "Only for friends", "--yes"]).ok();
    bed.sim.wait_until("the phone's own copy", |sim| sim.own_copies().len() == 1);
    let viewers: Vec<_> = bed.sim.received().into_iter().map(|copy| copy.to).collect();
    assert_eq!(viewers, [ALICE.id(), ALICE_OTHER.id()]);

    // A snapshot only leaves them out.
    bed.wa(&["daemon", "stop"]).ok();
    bed.sim.change_on_phone(PhoneChange::DeleteContact(ALICE));
    bed.sim.drop_patches();
    bed.until(&["contacts", "list"], |list| column(list, "id") == [ALICE_OTHER.id()]);
}

#[test]
fn a_message_unarchives_its_chat_only_if_the_phone_is_set_so() {
    let bed = Bed::linked();
    let is_archived = || bed.wa(&["chats", "show", "Bob Sample"]).item()["archived"] == true;
    bed.wa(&["chats", "archive", "Bob Sample"]).ok();
    bed.receive([&Post::text(BOB, "kept archived")]);
    assert!(is_archived());

    // The pin shows when the setting, which is in the same collection, has come.
    bed.sim.change_on_phone(PhoneChange::MessagesUnarchive(true));
    bed.sim.change_on_phone(PhoneChange::Pin(ALICE.into(), true));
    bed.until(&["chats", "show", "Alice Example"], |it| it["item"]["pinned"] == true);
    let late = Post::text(BOB, "from before the archiving").at(now() - 60);
    bed.receive([&late, &late.reaction(BOB, "👍")]);
    assert!(is_archived());
    let patches = bed.sim.patches().len();
    bed.receive([&Post::text(BOB, "back in the list")]);
    assert!(!is_archived());
    assert_eq!(bed.sim.patches().len(), patches);

    // As in Baileys' `process-message.ts`, a reaction counts if it is to one's own message.
    let own = Post::text(ACCOUNT, "mine").in_chat(BOB).at(now() - 60);
    bed.receive([&own]);
    bed.wa(&["chats", "archive", "Bob Sample"]).ok();
    bed.receive([&late.reaction(BOB, "🙂")]);
    assert!(is_archived());
    bed.receive([&own.reaction(BOB, "🙂")]);
    assert!(!is_archived());
}

#[test]
fn a_contact_without_a_number_has_the_name_from_the_address_book() {
    let bed = Bed::linked();
    bed.sim.change_on_phone(PhoneChange::ContactByLid(STRANGER, "Plumber"));
    bed.until(&["contacts", "list"], |list| column(list, "name").contains(&"Plumber".into()));
    assert_eq!(bed.wa(&["contacts", "show", "Plumber"]).item()["id"], STRANGER.id());
}
