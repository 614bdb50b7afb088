//! Who has which key, and for how long.

use nix::sys::signal::{Signal, kill};
use serde_json::json;
use wa_sim::{ALICE, BOB, Hold, Post, STRANGER, Side};
use wa_tests::Bed;

use super::stanzas;

const DAY: i64 = 86_400;

#[test]
fn a_member_who_missed_the_groups_key_gets_it_with_the_next_message() {
    let bed = Bed::linked();
    bed.sim.set_absent(BOB, true);
    bed.wa(&["messages", "send", "Book club", "first"]).ok();
    assert_eq!(bed.sim.wait_received(1)[0].to, ALICE.id());
    bed.sim.set_absent(BOB, false);
    bed.wa(&["messages", "send", "Book club", "second"]).ok();
    assert!(bed.sim.wait_received(3).iter().any(|copy| copy.to == BOB.id()));
    let receipts = stanzas(&bed, Side::Server, "receipt");
    assert!(receipts.iter().all(|it| it.attr("type") != Some("retry")), "Bob had to ask for it");
}

/// A reply is encrypted with a key that came into being with the message before it. The engine
/// alone would save that key 25 ms later.
#[test]
fn a_kill_right_after_a_prompt_reply_keeps_the_session_whole() {
    let bed = Bed::linked();
    for round in 1..=8 {
        let daemon = bed.daemon_pid().unwrap();
        // A daemon's first send always saves the keys.
        bed.wa(&["messages", "send", "Bob", "there?"]).ok();
        bed.sim.say(BOB, "ping");
        bed.sim.wait_delivered();
        std::thread::scope(|scope| {
            scope.spawn(|| bed.grpc("messages send", json!({"chat": BOB.id(), "text": "pong"})));
            bed.sim.wait_received(2 * round);
            kill(daemon, Signal::SIGKILL).unwrap();
        });
        bed.kill_daemon();
        bed.ready();
        bed.sim.say(BOB, "got it");
        bed.sim.wait_delivered();
    }
    let receipts = stanzas(&bed, Side::Client, "receipt");
    assert!(receipts.iter().all(|it| it.attr("type") != Some("retry")), "a key was lost");
}

#[test]
fn a_device_that_the_servers_hash_reveals_gets_the_next_message() {
    let bed = Bed::linked();
    let hashes = || {
        stanzas(&bed, Side::Server, "ack").iter().filter(|it| it.attr("phash").is_some()).count()
    };
    let send = || bed.wa(&["messages", "send", "Book club", "hello"]).ok();
    send();
    assert_eq!(hashes(), 0, "the engine and whatsmeow work out the same hash");

    bed.sim.seed_linked_store_as(BOB, &bed.folder().join("bob.db")).unwrap();
    send();
    assert_eq!(hashes(), 1);
    send();
    assert_eq!(hashes(), 1);
    let last = stanzas(&bed, Side::Client, "message").pop().unwrap();
    let keyed = last.node.get_optional_child("participants").unwrap().children().unwrap();
    let mut keyed = keyed.iter().map(|to| to.attrs().jid("jid"));
    assert!(keyed.any(|device| device.user == BOB.lid().user && device.device > 0));
}

#[test]
fn a_key_that_a_sender_fetched_eleven_weeks_ago_still_opens_its_message() {
    let bed = Bed::seeded().fallible();
    bed.ready();
    bed.sim.fetch_keys_early(STRANGER);
    let rotations = || {
        let queries = stanzas(&bed, Side::Client, "iq");
        queries.iter().filter(|iq| iq.node.get_optional_child("rotate").is_some()).count()
    };
    for week in 1..=11 {
        bed.machine().step_clock(7 * DAY + 60);
        bed.restart_daemon();
        bed.ready();
        bed.sim.wait_until("a new signed key", |_| rotations() == week);
    }
    bed.sim.hold(Hold::RetryAnswers);
    let post = Post::text(STRANGER, "written long ago");
    bed.receive([&post]);
    assert_eq!(bed.message(&STRANGER.id(), &post.id)["text"], "written long ago");
}
