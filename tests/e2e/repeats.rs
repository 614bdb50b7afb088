//! Operation ids: a repeat never makes a second message, and nothing claims more than is known.

use std::collections::BTreeSet;

use nix::sys::signal::Signal;
use wa_sim::{BOB, Fault, Hold, Post, Receipt};
use wa_tests::{Bed, column};

fn send<'a>(text: &'a str, id: &'a str) -> [&'a str; 6] {
    ["messages", "send", "Bob Sample", text, "--operation-id", id]
}

/// The message ids under which Bob's phone got this text.
fn ids_of(bed: &Bed, text: &str) -> BTreeSet<String> {
    let copies = bed.sim.received().into_iter().filter(|copy| copy.text.as_deref() == Some(text));
    copies.map(|copy| copy.id).collect()
}

#[test]
fn a_finished_operation_is_replayed_and_not_counted() {
    let bed = Bed::linked();
    bed.settings("sends_per_hour = 1");
    let first = bed.wa(&send("hello", "one")).item();
    bed.restart_daemon();
    let by_number = [
        "messages",
        "send",
        "+15550100002",
        "hello",
        "--operation-id",
        "one",
        "--wait",
        "delivered",
    ];
    let again = bed.wa(&by_number).item();
    assert_eq!([&first["replayed"], &again["replayed"]], [false, true]);
    assert_eq!(
        [&again["message"]["id"], &again["message"]["text"]],
        [&first["message"]["id"], &"hello".into()]
    );

    bed.wa(&send("other words", "one")).fails(2, "operation.conflict");
    bed.wa(&["messages", "send", "Book club", "hello", "--operation-id", "one"])
        .fails(2, "operation.conflict");
    assert_eq!(bed.sim.received().len(), 1);
    bed.wa(&["sends", "show", "two"]).fails(6, "operation.not-found");
}

#[test]
fn racing_repeats_send_once() {
    let bed = Bed::linked();
    let racers: Vec<_> = (0..10).map(|_| bed.spawn(&send("hello", "one"))).collect();
    let fresh = racers
        .into_iter()
        .map(|racer| racer.finish().item())
        .filter(|sent| sent["replayed"] == false);
    assert_eq!((fresh.count(), bed.sim.received().len()), (1, 1));
}

#[test]
fn a_lost_ack_is_unknown_and_repeats_under_the_same_id() {
    let bed = Bed::linked();
    bed.sim.fault(Fault::AckLost);
    let error = bed.wa(&send("hello", "one")).fails(14, "outcome.unknown");
    assert_eq!(
        (&error["details"]["operation_id"], &error["retry"]["safe"]),
        (&"one".into(), &false.into())
    );
    assert_eq!(bed.messages("Bob").len(), 3);
    bed.restart_daemon();
    assert_eq!(bed.wa(&["doctor"]).ok()["next"][0]["step"], "sends.list");

    // A repeat that fails says nothing about the first try.
    bed.sim.fault(Fault::Nack { code: 479 });
    assert_eq!(
        bed.wa(&send("hello", "one")).fails(14, "outcome.unknown")["details"]["cause"],
        "message.rejected"
    );
    assert_eq!(bed.wa(&["sends", "show", "one"]).item()["outcome"], "outcome_unknown");

    let sent = bed.wa(&send("hello", "one")).item();
    assert_eq!(sent["message"]["id"], error["details"]["message_id"]);
    assert_eq!((bed.sim.wait_received(2).len(), ids_of(&bed, "hello").len()), (2, 1));
    assert_eq!(bed.messages("Bob").len(), 4);
}

#[test]
fn an_unknown_outcome_stays_unknown_when_what_it_answers_is_gone() {
    let bed = Bed::linked();
    let question = Post::text(BOB, "well?");
    bed.receive([&question]);
    let reply = [&send("yes", "one")[..], &["--reply-to", &question.id]].concat();
    bed.sim.fault(Fault::AckLost);
    bed.wa(&reply).fails(14, "outcome.unknown");
    bed.receive([&question.revoke(BOB)]);
    assert!(bed.wa(&reply).fails(14, "outcome.unknown")["details"]["cause"].is_string());
}

#[test]
fn a_receipt_settles_an_unknown_outcome_across_a_crash() {
    let bed = Bed::linked();
    bed.sim.fault(Fault::AckSilent);
    bed.wa(&[&send("hello", "one")[..], &["--timeout", "6s"]].concat())
        .fails(14, "outcome.unknown");
    bed.kill_daemon();
    bed.ready();
    let copy = bed.sim.wait_received(1).remove(0);
    bed.sim.receipt(&copy, Receipt::Delivered);
    bed.until(&["sends", "show", "one"], |it| it["item"]["outcome"] == "sent");
    let shown = bed
        .until(&["messages", "show", "Bob", &copy.id], |it| it["item"]["delivery"] == "delivered");
    assert_eq!(shown["item"]["text"], "hello");
    assert_eq!(bed.wa(&send("hello", "one")).item()["replayed"], true);
    assert_eq!(bed.sim.received().len(), 1);
}

#[test]
fn a_late_ack_settles_an_unknown_outcome() {
    let bed = Bed::linked();
    bed.sim.hold(Hold::Receipts);
    bed.sim.hold(Hold::Sends);
    bed.wa(&[&send("hello", "one")[..], &["--timeout", "6s"]].concat())
        .fails(14, "outcome.unknown");
    bed.sim.release(Hold::Sends);
    bed.until(&["sends", "show", "one"], |it| it["item"]["outcome"] == "sent");
}

#[test]
fn a_repeat_waits_only_so_long_for_the_attempt_before_it() {
    let bed = Bed::linked();
    bed.sim.hold(Hold::Lookups);
    let first = bed.spawn(&send("hello", "one"));
    bed.sim.wait_until("the lookup", |sim| sim.held(Hold::Lookups) > 0);
    bed.wa(&send("hello", "one")).fails(9, "queue.busy");
    bed.sim.release(Hold::Lookups);
    first.finish().ok();
    assert_eq!(bed.sim.wait_received(1).len(), 1);
}

/// Stops a send at each of its stages, kills one process there, and repeats the operation.
fn kill_at_each_stage(kill_daemon: bool) {
    let bed = Bed::linked();
    // Bob's devices are looked up once, so that stage comes first.
    for (stage, hold) in [
        ("looking-up", Some(Hold::Lookups)),
        ("offline", Some(Hold::Connections)),
        ("at-the-server", Some(Hold::Sends)),
        ("taken", None),
        ("acked", Some(Hold::Receipts)),
    ] {
        match hold {
            Some(hold) => bed.sim.hold(hold),
            None => bed.sim.fault(Fault::AckSilent),
        }
        if hold == Some(Hold::Connections) {
            bed.sim.fault(Fault::Disconnect);
            bed.until(&["account", "show"], |it| it["item"]["connection"] != "connected");
        }
        let sending = bed.spawn(&[&send(stage, stage)[..], &["--wait", "delivered"]].concat());
        bed.until(&["sends", "show", stage], |it| match stage {
            "offline" => true,
            "taken" => !ids_of(&bed, stage).is_empty(),
            "acked" => it["item"]["outcome"] == "sent",
            _ => hold.is_some_and(|hold| bed.sim.held(hold) > 0),
        });
        match kill_daemon {
            true => bed.kill_daemon(),
            false => sending.signal(Signal::SIGKILL),
        }
        let ran = sending.finish();
        if kill_daemon {
            assert_eq!(ran.fails(14, "engine.stopped-mid-write")["details"]["operation_id"], stage);
        }
        let expected = match stage {
            "looking-up" | "offline" => "failed",
            "acked" => "sent",
            _ => "outcome_unknown",
        };
        bed.until(&["sends", "show", stage], |it| it["item"]["outcome"] == expected);
        hold.into_iter().for_each(|hold| bed.sim.release(hold));
        bed.ready();
        assert!(expected != "failed" || ids_of(&bed, stage).is_empty(), "{stage} was sent unasked");

        let sent = bed.wa(&send(stage, stage)).item();
        assert_eq!(
            ids_of(&bed, stage),
            [sent["message"]["id"].as_str().unwrap().to_owned()].into(),
            "{stage}"
        );
    }
    let texts = column(&bed.wa(&["messages", "list", &BOB.id(), "--limit", "6"]).ok(), "text");
    assert_eq!(texts[1..], ["looking-up", "offline", "at-the-server", "taken", "acked"]);
}

#[test]
fn killing_the_daemon_at_any_stage_leaves_one_message() {
    kill_at_each_stage(true);
}

#[test]
fn killing_the_client_at_any_stage_leaves_one_message() {
    kill_at_each_stage(false);
}
