//! Every way in which a queued message can fail to go, and where that shows.

use std::collections::BTreeSet;
use std::fs;

use serde_json::json;
use wa_sim::{Fault, Hold};
use wa_tests::{Bed, PROFILE, Running, column};

use super::{cut_link, mend_link, queue, until_state, with_clock};
use crate::grants::{Holder, texts};

/// The operation of the next end in the feed.
fn next_end(watch: &Running) -> serde_json::Value {
    let mut lines = std::iter::repeat_with(|| watch.line());
    lines.find(|line| line["event"] == "outbox").unwrap()["operation"].take()
}

fn outbox_warnings(bed: &Bed) -> usize {
    bed.checks("warning").iter().filter(|check| check["name"] == "outbox").count()
}

#[test]
fn what_is_too_late_is_not_sent_and_shows_everywhere() {
    let bed = with_clock();
    let watch = bed.spawn(&["watch", "--events", "--after", "start"]);
    cut_link(&bed);
    queue(&bed, "Bob", "stale alert", &["--expires", "1h"]);
    queue(&bed, "Bob", "late greeting", &["--at", "1h"]);
    queue(&bed, "Bob", "patient", &[]);
    bed.kill_daemon();
    bed.machine().step_clock(4 * 3600);
    mend_link(&bed);

    let ends: BTreeSet<_> = (0..3)
        .map(|_| next_end(&watch))
        .map(|it| format!("{} {}", it["operation_id"], it["outcome"]))
        .collect();
    let expected =
        [r#""stale alert" "expired""#, r#""late greeting" "expired""#, r#""patient" "sent""#];
    assert_eq!(ends, expected.map(str::to_owned).into());
    assert_eq!(texts(&bed), ["patient"]);
    assert_eq!(
        column(&bed.wa(&["sends", "list", "--outcome", "expired"]).ok(), "reason"),
        ["outbox.expired"; 2]
    );
    // Its text is kept until someone has seen it.
    assert_eq!(column(&bed.wa(&["outbox", "list"]).ok(), "text"), ["stale alert", "late greeting"]);
    assert_eq!(outbox_warnings(&bed), 1);
    for id in ["stale alert", "late greeting"] {
        assert_eq!(bed.wa(&["outbox", "cancel", id]).item()["state"], "expired");
    }
    assert_eq!(
        (outbox_warnings(&bed), bed.wa(&["outbox", "list"]).ok()["items"].take()),
        (0, json!([]))
    );
}

#[test]
fn an_unknown_outcome_is_repeated_under_one_id_five_times_at_most() {
    let bed = Bed::linked();
    bed.sim.hold(Hold::Receipts);
    for _ in 0..5 {
        bed.sim.fault(Fault::AckLost);
    }
    let first = queue(&bed, "Bob", "doubtful", &[]);
    queue(&bed, "Bob", "next", &[]);
    bed.sim.wait_until("the next to leave", |_| {
        bed.wa(&["doctor", "--online"]);
        texts(&bed).len() == 2
    });
    assert_eq!(until_state(&bed, "doubtful", "outcome_unknown")["attempts"], 5);
    let ids: Vec<_> = bed.sim.received().into_iter().map(|copy| copy.id).collect();
    assert!(ids[..ids.len() - 1].iter().all(|id| *id == first["message_id"]), "{ids:?}");
    assert_eq!(outbox_warnings(&bed), 1);

    bed.sim.receipt(&bed.sim.received()[0], wa_sim::Receipt::Delivered);
    until_state(&bed, "doubtful", "sent");
    assert_eq!(outbox_warnings(&bed), 0);
}

#[test]
fn a_cancel_after_it_has_left_does_not_say_cancelled() {
    let bed = Bed::linked();
    bed.sim.hold(Hold::Sends);
    queue(&bed, "Bob", "gone", &[]);
    bed.sim.wait_until("the send", |sim| sim.held(Hold::Sends) == 1);
    bed.wa(&["outbox", "cancel", "gone"]).fails(14, "outcome.unknown");
    bed.sim.release(Hold::Sends);
    until_state(&bed, "gone", "sent");
    bed.wa(&["outbox", "cancel", "gone"]).fails(2, "outbox.ended");
}

#[test]
fn a_cancel_during_its_upload_stops_it() {
    let bed = Bed::linked();
    fs::write(bed.folder().join("file"), "bytes").unwrap();
    bed.sim.hold(Hold::Uploads);
    queue(&bed, "Bob", "slow", &["--file", "file"]);
    bed.until(&["sends", "show", "slow"], |shown| shown["item"]["outcome"] == "reserved");
    queue(&bed, "Alice Example", "another chat", &[]);
    until_state(&bed, "another chat", "sent");
    assert_eq!(bed.wa(&["outbox", "cancel", "slow"]).item()["state"], "cancelled");
    queue(&bed, "Bob", "after", &[]);
    bed.sim.release(Hold::Uploads);
    until_state(&bed, "after", "sent");
    assert_eq!(texts(&bed), ["another chat", "after"]);
    assert_eq!(bed.wa(&["sends", "show", "slow"]).item()["outcome"], "cancelled");
}

#[test]
fn a_ban_stops_what_is_due_and_a_refusal_only_its_own_message() {
    let bed = Bed::linked();
    bed.sim.fault(Fault::Nack { code: 400 });
    queue(&bed, "Bob", "rejected", &[]);
    queue(&bed, "Bob", "accepted", &[]);
    until_state(&bed, "accepted", "sent");
    assert_eq!(until_state(&bed, "rejected", "failed")["reason"], "message.rejected");

    bed.settings("sends_per_hour = 1");
    queue(&bed, "Bob", "due", &[]);
    queue(&bed, "Bob", "next week", &["--at", "7d"]);
    bed.sim.fault(Fault::Banned { seconds: 3600 });
    assert_eq!(until_state(&bed, "due", "refused")["reason"], "account.banned");
    bed.wa(&["messages", "send", "Bob", "more", "--queue"]).fails(5, "account.banned");
    until_state(&bed, "next week", "queued");
    assert_eq!(texts(&bed), ["accepted"]);
}

#[test]
fn the_guards_apply_when_it_is_taken_and_again_when_it_leaves() {
    let bed = Bed::linked();
    let holder = Holder::new(&bed, "alerts", &["--write", "Book club"]);
    bed.settings("permissions.messages.send = 'ask'");
    bed.wa(&["messages", "send", "Bob", "unasked", "--queue"]).fails(7, "confirmation.required");
    cut_link(&bed);
    queue(&bed, "Bob", "confirmed", &["--yes"]);
    queue(&bed, "Alice Example", "unlisted", &["--yes"]);
    bed.settings("");
    holder.wa(&["messages", "send", "Book club", "x", "--queue", "--operation-id=revoked"]).ok();
    assert_eq!(column(&holder.wa(&["outbox", "list"]).ok(), "operation_id"), ["revoked"]);
    holder.wa(&["outbox", "cancel", "confirmed"]).fails(6, "operation.not-found");
    bed.settings("permissions.messages.send = 'ask'");
    bed.wa(&["recipients", "add", "Bob"]).ok();
    bed.wa(&["messages", "send", "me", "x", "--queue", "--yes"]).fails(7, "recipient.not-listed");
    bed.wa(&["grants", "revoke", "alerts"]).ok();
    assert_eq!(until_state(&bed, "revoked", "refused")["reason"], "grant.invalid");

    mend_link(&bed);
    assert_eq!(until_state(&bed, "unlisted", "refused")["reason"], "recipient.not-listed");
    until_state(&bed, "confirmed", "sent");
    assert_eq!(texts(&bed), ["confirmed"]);
}

#[test]
fn a_content_that_changed_on_the_disk_is_not_sent() {
    let bed = Bed::linked();
    cut_link(&bed);
    queue(&bed, "Bob", "pay 10", &[]);
    for file in fs::read_dir(bed.profile_folder(PROFILE).join("outbox")).unwrap() {
        let path = file.unwrap().path();
        fs::write(&path, fs::read_to_string(&path).unwrap().replace("pay 10", "pay 90")).unwrap();
    }
    queue(&bed, "Bob", "whole", &[]);
    mend_link(&bed);
    assert_eq!(until_state(&bed, "pay 10", "failed")["reason"], "store.damaged");
    until_state(&bed, "whole", "sent");
    assert_eq!(texts(&bed), ["whole"]);
}

#[test]
fn a_file_that_never_uploads_does_not_block_its_chat_for_ever() {
    let bed = with_clock();
    fs::write(bed.folder().join("file"), "bytes").unwrap();
    for _ in 0..100 {
        bed.sim.fault(Fault::UploadError { status: 503 });
    }
    queue(&bed, "Bob", "stuck", &["--file", "file"]);
    queue(&bed, "Bob", "behind it", &[]);
    bed.sim.wait_until("the text", |sim| {
        // Past the pause between two tries.
        bed.machine().suspend(20);
        !sim.received().is_empty()
    });
    assert_eq!(until_state(&bed, "stuck", "failed")["reason"], "media.host-failed");
    assert_eq!(texts(&bed), ["behind it"]);
}
