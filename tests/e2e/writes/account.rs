//! Status updates, blocks, and what others see of the account.

use std::collections::BTreeSet;

use image::ImageFormat;
use wa_sim::{ALICE, ALICE_OTHER, BOB, Fault, Person, STRANGER, StatusPrivacy};
use wa_tests::{Bed, column};

use super::{arrives, fixtures};

/// Posts a status, and checks who can read it.
#[track_caller]
fn seen_by(bed: &Bed, args: &[&str], viewers: &[Person]) {
    let id = bed.wa(&[&["statuses", "post"], args].concat()).item()["message"]["id"].take();
    // The server hands out all copies of a stanza before it reads the next.
    bed.wa(&["account", "privacy", "show"]).ok();
    let copies = bed.sim.received().into_iter().filter(|copy| id == copy.id);
    let readers: BTreeSet<_> = copies
        .inspect(|it| assert_eq!(it.text.as_deref(), Some(args[0])))
        .map(|it| it.to)
        .collect();
    assert_eq!(readers, viewers.iter().map(|person| person.id()).collect());
}

#[test]
fn a_status_reaches_whom_the_phones_privacy_allows() {
    let bed = Bed::linked();
    bed.wa(&["contacts", "lookup", "+15550100009"]).ok();
    bed.wa(&["contacts", "alias", &STRANGER.id(), "Plumber"]).ok();
    seen_by(&bed, &["all"], &[ALICE, BOB, ALICE_OTHER]);
    bed.sim.set_status_privacy(StatusPrivacy::Except([BOB].into()));
    bed.wa(&["contacts", "block", "Alice Other"]).ok();
    seen_by(&bed, &["some"], &[ALICE]);
    bed.sim.set_status_privacy(StatusPrivacy::Only([BOB].into()));
    seen_by(&bed, &["one"], &[BOB]);
    seen_by(&bed, &["named", "--to", "Plumber"], &[STRANGER]);
    assert_eq!(
        column(&bed.wa(&["statuses", "list"]).ok(), "text"),
        ["named", "one", "some", "all"]
    );
}

#[test]
fn a_status_holds_a_photo_but_no_document() {
    let bed = Bed::linked();
    let photo = fixtures::picture(ImageFormat::Jpeg, 30, 20);
    std::fs::write(bed.folder().join("a.jpg"), &photo).unwrap();
    assert_eq!(
        bed.sim.download(&arrives(&bed, BOB, &["statuses", "post", "--file", "a.jpg"])),
        photo
    );
    bed.wa_with_stdin(&["statuses", "post", "--file", "-"], "words").fails(2, "media.wrong-format");
    bed.sim.fault(Fault::Nack { code: 400 });
    bed.wa(&["statuses", "post", "refused"]).fails(11, "message.rejected");
    assert_eq!(column(&bed.wa(&["statuses", "list"]).ok(), "kind"), ["image"]);
}

#[test]
fn people_are_blocked_and_unblocked() {
    let bed = Bed::linked();
    for person in ["Bob", "+15550100009"] {
        bed.wa(&["contacts", "block", person]).ok();
    }
    bed.sim.fault(Fault::Refuse { code: 400 });
    bed.wa(&["contacts", "unblock", "Bob"]).fails(11, "provider.refused");
    assert_eq!(column(&bed.wa(&["contacts", "blocked"]).ok(), "id"), [BOB.id(), STRANGER.id()]);
    bed.wa(&["contacts", "unblock", "Bob"]).ok();
    assert_eq!(bed.sim.account().blocked, [STRANGER].into());
    for wrong in ["me", "Book club"] {
        bed.wa(&["contacts", "block", wrong]).fails(2, "usage.invalid-value");
    }
}

#[test]
fn the_name_and_the_about_text_change_only_once_confirmed() {
    let bed = Bed::linked();
    let update = ["account", "update", "--name", "Robin", "--about", "Reading"];
    let name = || bed.wa(&["account", "show"]).item()["name"].take();
    bed.sim.fault(Fault::Refuse { code: 400 });
    bed.wa(&update).fails(11, "provider.refused");
    assert_ne!(name(), "Robin");
    bed.wa(&update).ok();
    let account = bed.sim.account();
    assert_eq!((&*account.name, account.about.as_deref()), ("Robin", Some("Reading")));
    assert_eq!(name(), "Robin");
    bed.wa(&["account", "update"]).fails(2, "usage.missing-argument");
}

#[test]
fn a_privacy_setting_takes_its_own_values() {
    let bed = Bed::linked();
    let set = |setting, value| bed.wa(&["account", "privacy", "set", setting, value]);
    set("online", "contacts").fails(2, "usage.invalid-value");
    set("last_seen", "contacts").ok();
    set("read_receipts", "none").ok();
    let (kept, shown) = (bed.sim.account().privacy, bed.wa(&["account", "privacy", "show"]).item());
    assert_eq!([kept["last"], kept["readreceipts"], kept["online"]], ["contacts", "none", "all"]);
    assert_eq!(
        [&shown["last_seen"], &shown["read_receipts"], &shown["online"]],
        ["contacts", "none", "all"]
    );
}

#[test]
fn read_receipts_stop_as_soon_as_the_phone_turns_them_off() {
    let bed = Bed::linked();
    for kind in ["read", "read-self"] {
        bed.receive([&wa_sim::Post::text(BOB, "seen?")]);
        bed.wa(&["chats", "mark-read", "Bob"]).ok();
        assert_eq!(bed.sim.read_receipts().pop().unwrap().kind, kind);
        bed.sim.hide_read_receipts();
    }
}
