//! Making polls and voting.

use serde_json::Value;
use wa_sim::{ACCOUNT, ALICE, BOB, BOOK_CLUB, Fault, Post};
use wa_tests::Bed;

use super::{arrives, held};

fn votes(bed: &Bed, chat: &str, id: &str) -> Vec<Value> {
    let poll = bed.wa(&["polls", "show", chat, id]).item();
    poll["options"].as_array().unwrap().iter().map(|option| option["votes"].clone()).collect()
}

#[test]
fn a_vote_on_the_first_copy_counts_after_a_repeat() {
    let bed = Bed::linked();
    let create = ["polls", "create", "Bob", "When?", "Monday", "Friday", "--operation-id", "poll"];
    bed.sim.fault(Fault::AckLost);
    bed.wa(&create).fails(14, "outcome.unknown");
    bed.restart_daemon();
    assert_eq!(bed.wa(&create).item()["message"]["poll"]["multiple"], false);

    let [first, second] = &bed.sim.wait_received(2)[..] else { panic!("a third copy") };
    assert_eq!((&first.id, first.post().secret()), (&second.id, second.post().secret()));
    let poll = &first.message.poll_creation_message_v3;
    assert_eq!(
        (poll.name.as_deref(), poll.options[1].option_name.as_deref()),
        (Some("When?"), Some("Friday"))
    );
    bed.receive([&first.post().vote(BOB, &["Friday"])]);
    assert_eq!(votes(&bed, "Bob", &first.id), [0, 1]);
    bed.wa(&["polls", "vote", "Bob", &first.id, "1", "2"]).fails(2, "usage.invalid-value");
}

#[test]
fn a_poll_takes_one_choice_unless_it_says_otherwise() {
    let bed = Bed::linked();
    let create = ["polls", "create", "Bob", "When?", "Monday", "Friday"];
    bed.wa(&create).ok();
    let poll = bed.wa(&[&create[..], &["--multiple"]].concat()).item()["message"].take();
    let [one, several] = &bed.sim.wait_received(2)[..] else { panic!("a third poll") };
    assert_eq!(one.message.poll_creation_message_v3.selectable_options_count, Some(1));
    assert_eq!(several.message.poll_creation_message.selectable_options_count, Some(0));
    bed.wa(&["polls", "vote", "Bob", &several.id, "1", "2"]).ok();
    assert_eq!(poll["poll"]["multiple"], true);
    assert_eq!(votes(&bed, "Bob", &several.id), [1, 1]);
}

#[test]
fn a_poll_past_whatsapps_limits_is_refused() {
    let bed = Bed::linked();
    let create =
        |options: &[&str]| bed.wa(&[&["polls", "create", "Bob", "When?"], options].concat());
    let numbers: Vec<_> = (0..13).map(|number| number.to_string()).collect();
    create(&numbers.iter().map(String::as_str).collect::<Vec<_>>()).fails(2, "usage.invalid-value");
    create(&["one"]).fails(2, "usage.invalid-value");
    create(&["one", "one "]).fails(2, "usage.invalid-value");
    create(&["one", &"x".repeat(101)]).fails(2, "input.too-large");
    assert!(bed.sim.received().is_empty());
}

#[test]
fn the_polls_author_can_read_a_vote() {
    let bed = Bed::linked();
    let poll =
        held(&bed, Post::poll(ALICE, "When?", &["Monday", "Friday", "1"]).in_chat(BOOK_CLUB));
    let vote =
        |more: &[&'static str]| [&["polls", "vote", "Book club", &poll.id][..], more].concat();
    bed.wa(&vote(&["Sunday"])).fails(2, "usage.invalid-value");
    bed.wa(&vote(&[])).fails(2, "usage.missing-argument");

    let message = arrives(&bed, ALICE, &vote(&["friday", "1"]));
    assert_eq!(*message.poll_update_message.poll_creation_message_key, poll.key(ACCOUNT));
    assert_eq!(poll.choices(ACCOUNT, &message), ["Friday", "1"]);
    assert_eq!(votes(&bed, "Book club", &poll.id), [0, 1, 1]);
    assert!(poll.choices(ACCOUNT, &arrives(&bed, ALICE, &vote(&["--clear"]))).is_empty());
    assert_eq!(votes(&bed, "Book club", &poll.id), [0, 0, 0]);
}
