//! The phone's lists of chats.

use serde_json::json;
use wa_sim::{BOB, BOOK_CLUB, PhoneChange};
use wa_tests::{Bed, column};

fn chats_in(bed: &Bed, label: &str) -> Vec<String> {
    column(&bed.wa(&["chats", "list", "--label", label]).ok(), "title")
}

#[test]
fn the_phones_lists_are_mirrored_from_before_the_link_on() {
    let bed = Bed::empty();
    bed.sim.change_on_phone(PhoneChange::Labelled("7", BOB.into(), true));
    bed.sim.change_on_phone(PhoneChange::Label("7", "Family"));
    bed.seed(wa_tests::PROFILE);
    bed.ready();
    bed.until(&["labels", "list"], |list| {
        list["items"] == json!([{ "id": "7", "name": "Family", "chat_count": 1 }])
    });
    assert_eq!(chats_in(&bed, "family"), ["Bob Sample"]);

    bed.sim.change_on_phone(PhoneChange::Labelled("7", BOOK_CLUB.into(), true));
    bed.sim.change_on_phone(PhoneChange::Labelled("7", BOB.into(), false));
    bed.sim.change_on_phone(PhoneChange::Label("7", "Readers"));
    bed.until(&["chats", "show", "Book club"], |shown| {
        shown["item"]["labels"] == json!(["Readers"])
    });
    bed.restart_daemon();
    assert_eq!(chats_in(&bed, "7"), ["Book club"]);

    bed.sim.change_on_phone(PhoneChange::DeleteLabel("7"));
    bed.until(&["labels", "list"], |list| list["items"] == json!([]));
    bed.wa(&["chats", "list", "--label", "Readers"]).fails(6, "label.not-found");
}

/// The index is that of whatsmeow's `BuildLabelChat`.
#[test]
fn a_chat_is_added_and_removed_on_the_phone_too() {
    let bed = Bed::linked();
    bed.sim.change_on_phone(PhoneChange::Label("7", "Family"));
    bed.until(&["labels", "list"], |list| list["items"].get(0).is_some());
    bed.wa(&["labels", "add", "Bob", "Work"]).fails(6, "label.not-found");
    for (verb, is_in) in [("add", true), ("remove", false)] {
        bed.wa(&["labels", verb, "Bob", "Family"]).ok();
        let patch = bed.sim.patches().pop().unwrap();
        assert_eq!(patch.index, ["label_jid", "7", &BOB.id()]);
        assert_eq!(patch.value.label_association_action.labeled, Some(is_in));
        assert_eq!(chats_in(&bed, "Family").len(), usize::from(is_in));
    }
}
