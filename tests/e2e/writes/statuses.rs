//! Deleting a status update.

use wa_sim::wa::message::protocol_message::Type;
use wa_sim::{ALICE, BOB, Chat, Post, StatusPrivacy};
use wa_tests::Bed;

use super::held;

#[test]
fn a_deletion_goes_to_those_who_got_the_status() {
    for audience in [&["--to", "Bob"][..], &[]] {
        let bed = Bed::linked();
        let posted = bed.wa(&[&["statuses", "post", "On holiday"], audience].concat()).item();
        let id = posted["message"]["id"].as_str().unwrap();
        let viewers: Vec<_> = bed.sim.received().into_iter().map(|copy| copy.to).collect();
        assert!(viewers.contains(&BOB.id()));

        bed.sim.set_status_privacy(StatusPrivacy::Except([BOB].into()));
        let deleted = bed.wa(&["statuses", "delete", id, "--allow-dangerous"]).item();
        assert_eq!(deleted["message"]["deleted"], true);
        let deletions = bed.sim.received().split_off(viewers.len());
        assert!(deletions.iter().map(|copy| &copy.to).eq(&viewers));
        for copy in deletions {
            let change = copy.message.protocol_message;
            assert_eq!((change.r#type, change.key.id.as_deref()), (Some(Type::REVOKE), Some(id)));
        }
    }
}

/// Signal keeps five keys of a sender.
#[test]
fn a_status_is_readable_after_many_deletions() {
    let bed = Bed::linked();
    for round in 0..7 {
        let text = round.to_string();
        let posted = bed.wa(&["statuses", "post", &text, "--to", "Bob"]).item();
        let id = posted["message"]["id"].as_str().unwrap();
        bed.wa(&["statuses", "delete", id, "--allow-dangerous"]).ok();
        assert_eq!(bed.sim.wait_received(2 * round + 2)[2 * round].text, Some(text));
    }
}

#[test]
fn someone_elses_status_cannot_be_deleted() {
    let bed = Bed::linked();
    let theirs = held(&bed, Post::text(ALICE, "On holiday").in_chat(Chat::Status));
    let refused = bed.wa(&["statuses", "delete", &theirs.id, "--allow-dangerous"]);
    refused.fails(2, "message.not-own");
}
