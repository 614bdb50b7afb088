//! The limits, the holds and the recipient list, all of which outlive the daemon.

use serde_json::json;
use wa_common::Reason;
use wa_sim::{ALICE, BOB, Fault, Side};
use wa_tests::{Bed, column};

fn stanzas_of_sends(bed: &Bed) -> usize {
    let is_of_a_send = |it: &wa_sim::Stanza| {
        let about_others = ["100000000000002", "100000000000009", "15550100002", "15550100009"];
        let asks_about = |digits| format!("{:?}", it.node).contains(digits);
        it.tag == "message"
            || (it.attr("xmlns") == Some("usync") && about_others.into_iter().any(asks_about))
    };
    bed.sim.wire().iter().filter(|it| it.from == Side::Client && is_of_a_send(it)).count()
}

#[test]
fn the_hourly_limit_holds_under_parallel_senders_and_a_restart() {
    let bed = Bed::linked();
    bed.settings("sends_per_hour = 5");
    let race = |count: usize| {
        let racers: Vec<_> =
            (0..count).map(|_| bed.spawn(&["messages", "send", "Bob", "hi"])).collect();
        racers.into_iter().map(|racer| racer.finish()).collect::<Vec<_>>()
    };
    let mut runs = race(3);
    bed.kill_daemon();
    runs.extend(race(17));
    let (sent, refused): (Vec<_>, Vec<_>) = runs.iter().partition(|ran| ran.code == 0);
    assert_eq!((sent.len(), bed.sim.wait_received(5).len()), (5, 5));
    for ran in refused {
        let wait = ran.fails(8, "limit.hourly")["retry"]["after_ms"].as_u64().unwrap();
        assert!((3_000_000..=3_600_000).contains(&wait), "{wait}");
    }
    assert_eq!(bed.wa(&["flood", "show"]).item()["sends_last_hour"], 5);
    assert_eq!(
        column(&bed.wa(&["sends", "list", "--outcome", "refused"]).ok(), "reason"),
        ["limit.hourly"; 15]
    );
}

#[test]
fn an_unknown_outcome_counts_and_a_failure_does_not() {
    let bed = Bed::linked();
    for (fault, code, used) in [(Fault::Nack { code: 479 }, 11, 0), (Fault::AckLost, 14, 1)] {
        bed.sim.fault(fault);
        assert_eq!(bed.wa(&["messages", "send", "Bob", "hi"]).code, code);
        assert_eq!(bed.wa(&["flood", "show"]).item()["sends_last_hour"], used);
    }
}

#[test]
fn a_turn_past_the_deadline_is_refused_also_after_a_restart() {
    let bed = Bed::linked();
    bed.settings("requests_per_minute = 1");
    for _ in 0..20 {
        bed.wa(&["messages", "send", "Bob", "hi"]).ok();
    }
    bed.kill_daemon();
    for command in [&["messages", "send", "Bob", "hi"][..], &["contacts", "lookup", "+15550100009"]]
    {
        let error = bed.wa(&[command, &["--timeout", "5s"]].concat()).fails(8, "limit.pace");
        assert!(error["retry"]["after_ms"].as_u64() > Some(4000));
    }
    assert_eq!(bed.sim.received().len(), 20);
}

#[test]
fn the_recipient_list_binds_every_way_of_naming_a_chat() {
    let bed = Bed::linked();
    assert_eq!(bed.wa(&["recipients", "add", "+15550100001"]).item()["enabled"], true);
    bed.restart_daemon();
    let before = stanzas_of_sends(&bed);
    for chat in ["Bob", "+15550100002", &BOB.id(), "Book club", "me", "+15550100009"] {
        bed.wa(&["messages", "send", chat, "hi", "--yes"]).fails(7, "recipient.not-listed");
    }
    let raw = bed.grpc("messages send", json!({ "chat": "Bob", "text": "hi" }));
    assert!(raw.unwrap_err().is(Reason::RecipientNotListed));
    assert_eq!(stanzas_of_sends(&bed), before);
    bed.wa(&["messages", "send", "Alice Example", "hi"]).ok();
    assert_eq!(column(&bed.wa(&["recipients", "list"]).ok(), "id"), [ALICE.id()]);

    assert_eq!(bed.wa(&["recipients", "remove", &ALICE.id()]).item()["enabled"], true);
    bed.wa(&["messages", "send", "Alice Example", "hi"]).fails(7, "recipient.not-listed");
    assert_eq!(bed.wa(&["recipients", "clear"]).item()["enabled"], false);
    bed.wa(&["messages", "send", "Bob", "hi"]).ok();
    assert_eq!(bed.sim.wait_received(2).len(), 2);
}

#[test]
fn a_reachout_restriction_holds_only_sends_to_strangers() {
    let bed = Bed::linked();
    let to_stranger = ["messages", "send", "+15550100009", "hi"];
    // Where WhatsApp names no end, the hold has none.
    bed.sim.fault(Fault::Nack { code: 463 });
    bed.wa(&to_stranger).fails(5, "account.reachout-restricted");
    let hold = bed.wa(&["flood", "show"]).item()["holds"][0].take();
    assert!(hold["reason"] == "account.reachout-restricted" && hold["until"].is_null(), "{hold}");
    bed.wa(&["flood", "clear"]).ok();
    bed.sim.fault(Fault::Restricted { seconds: 3600 });
    assert!(
        bed.wa(&to_stranger).fails(5, "account.reachout-restricted")["retry"]["after_ms"].is_u64()
    );
    bed.restart_daemon();
    let before = stanzas_of_sends(&bed);
    bed.wa(&to_stranger).fails(5, "account.reachout-restricted");
    assert_eq!(stanzas_of_sends(&bed), before);
    assert_eq!(
        column(&bed.wa(&["sends", "list"]).ok(), "outcome"),
        ["refused", "failed", "failed"]
    );
    bed.wa(&["messages", "send", "Bob", "hi"]).ok();
    assert_eq!(
        bed.sim.wait_received(1).into_iter().map(|copy| copy.to).collect::<Vec<_>>(),
        [BOB.id()]
    );
}

#[test]
fn a_slow_down_holds_sends_until_it_is_cleared() {
    let bed = Bed::linked();
    let send = ["messages", "send", "Bob", "hi"];
    for (round, fault) in [Fault::Nack { code: 429 }, Fault::SlowDown].into_iter().enumerate() {
        bed.sim.fault(fault);
        match round {
            0 => drop(bed.wa(&send).fails(8, "account.rate-limited")),
            _ => drop(bed.until(&["flood", "show"], |it| it["item"]["holds"][0].is_object())),
        }
        bed.restart_daemon();
        let wait =
            bed.wa(&send).fails(8, "account.rate-limited")["retry"]["after_ms"].as_u64().unwrap();
        assert!((600_000..=900_000).contains(&wait), "{wait}");
        assert_eq!(bed.sim.received().len(), round);
        assert_eq!(bed.wa(&["flood", "clear"]).item()["holds"], json!([]));
        bed.wa(&send).ok();
    }
}

#[test]
fn a_ban_holds_every_write_until_its_end() {
    let bed = Bed::linked();
    bed.sim.fault(Fault::Banned { seconds: 3600 });
    bed.until(&["flood", "show"], |it| it["item"]["holds"][0]["until"].is_string());
    let connections = bed.sim.status().connections;
    bed.wa(&["messages", "send", "Bob", "hi"]).fails(5, "account.banned");
    assert_eq!(bed.sim.status().connections, connections);
    bed.kill_daemon();
    assert!(
        bed.wa(&["messages", "send", "Bob", "hi"]).fails(5, "account.banned")["retry"]["after_ms"]
            .is_u64()
    );
    assert_eq!(bed.wa(&["doctor", "--online"]).item()["healthy"], false);

    // The ban ends early.
    bed.sim.fault(Fault::Banned { seconds: 0 });
    bed.until(&["doctor", "--online"], |it| it["item"]["healthy"] == true);
    bed.wa(&["messages", "send", "Bob", "hi"]).ok();
    assert_eq!(bed.sim.wait_received(1).len(), 1);
}

#[test]
fn runs_are_recorded_without_arguments() {
    let bed = Bed::linked();
    let run = bed.wa(&["chats", "show", "Bob"]).ok()["meta"]["run_id"].as_str().unwrap().to_owned();
    bed.wa(&["messages", "send", "Nobody", "hi", "--operation-id", "one"])
        .fails(6, "chat.not-found");
    let failed = bed.wa(&["runs", "list", "--limit", "1"]).ok()["items"][0].take();
    assert_eq!(
        [&failed["command"], &failed["reason"], &failed["operation_id"]],
        ["messages send", "chat.not-found", "one"]
    );
    bed.restart_daemon();
    assert_eq!(bed.wa(&["runs", "show", &run]).item()["command"], "chats show");
    bed.wa(&["runs", "show", "none"]).fails(6, "run.not-found");
}
