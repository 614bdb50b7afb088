//! Messages that wait for the link, a limit or their time.

use std::fs;

use serde_json::json;
use wa_sim::{ALICE, Addressing, BOB, BOOK_CLUB, Fault, Hold, Post, STRANGER};
use wa_tests::{Bed, PROFILE, Running, column};

use super::{cut_link, mend_link, queue, until_state, with_clock};
use crate::grants::texts;

#[test]
fn an_alert_raised_offline_arrives_after_a_kill_with_its_file_and_in_order() {
    let bed = Bed::linked();
    cut_link(&bed);
    fs::write(bed.folder().join("df.log"), "93%").unwrap();
    let alert = ["messages", "send", "Bob", "Disk full", "--file", "df.log", "--queue"];
    let answer = bed.wa(&[&alert[..], &["--operation-id", "alert"]].concat()).ok();
    let item = &answer["item"];
    assert_eq!((&item["outbox"]["state"], &item["message"]), (&json!("queued"), &json!(null)));
    assert!(answer["missing"][0]["why"].as_str().unwrap().contains("offline"));
    for text in ["2", "3", "4"] {
        queue(&bed, "Bob", text, &[]);
    }
    let again = bed.wa(&[&alert[..], &["--operation-id", "alert"]].concat()).item();
    assert_eq!(again["replayed"], true);
    fs::remove_file(bed.folder().join("df.log")).unwrap();
    bed.kill_daemon();
    assert_eq!(column(&bed.wa(&["outbox", "list"]).ok(), "text"), ["Disk full", "2", "3", "4"]);
    assert_eq!(bed.wa(&["sends", "show", "alert"]).item()["outcome"], "queued");
    let journal = fs::read(bed.profile_folder(PROFILE).join("journal.redb")).unwrap();
    assert!(!String::from_utf8_lossy(&journal).contains("Disk full"));

    mend_link(&bed);
    let copies = bed.sim.wait_received(4);
    assert_eq!(texts(&bed), ["Disk full", "2", "3", "4"]);
    assert_eq!(bed.sim.download(&copies[0].message), b"93%");
    assert_eq!(copies[0].id, item["outbox"]["message_id"]);
    let folder = bed.profile_folder(PROFILE).join("outbox");
    bed.sim.wait_until("its files to go", |_| fs::read_dir(&folder).unwrap().count() == 0);
    let repeat = bed.wa(&["messages", "send", "Bob", "2", "--operation-id", "2", "--queue"]).item();
    assert_eq!((&repeat["replayed"], &repeat["message"]["text"]), (&json!(true), &json!("2")));
}

#[test]
fn plain_sends_that_wait_for_one_chat_keep_their_order() {
    let bed = Bed::linked();
    cut_link(&bed);
    fs::write(bed.folder().join("big"), vec![7; 3 << 20]).unwrap();
    let mut sends = Vec::new();
    for text in ["1", "2", "3", "4", "5", "6"] {
        let file = if text == "2" { &["--file", "big"][..] } else { &[] };
        let send = ["messages", "send", "Book club", text, "--operation-id", text, "--timeout=2m"];
        sends.push(bed.spawn(&[&send, file].concat()));
        bed.until(&["sends", "show", text], |shown| shown["item"]["outcome"] == "reserved");
    }
    // One that gives up holds up nobody.
    drop(sends.remove(3));
    bed.until(&["sends", "show", "4"], |shown| shown["item"]["outcome"] == "failed");
    bed.sim.release(Hold::Connections);
    for send in sends {
        send.finish().ok();
    }
    assert_eq!(texts(&bed), ["1", "2", "3", "5", "6"]);
}

#[test]
fn a_plain_repeat_neither_sends_a_queued_message_nor_calls_it_sent() {
    let bed = Bed::linked();
    queue(&bed, "Bob", "later", &["--at", "2h"]);
    let send =
        |text, flag| bed.wa(&["messages", "send", "Bob", text, "--operation-id=later", flag]);
    send("later", "--json").fails(2, "operation.conflict");
    send("other", "--queue").fails(2, "operation.conflict");
    assert_eq!(send("later", "--at=1s").item()["replayed"], true);
    assert_eq!(bed.wa(&["outbox", "cancel", "later"]).item()["state"], "cancelled");
    for flag in ["--queue", "--json"] {
        assert_eq!(send("later", flag).fails(2, "outbox.ended")["details"]["outcome"], "cancelled");
    }
    assert_eq!(texts(&bed), [""; 0]);
}

#[test]
fn it_waits_out_the_hourly_limit_and_a_slow_down() {
    let bed = with_clock();
    bed.settings("sends_per_hour = 1");
    for text in ["1", "2", "3"] {
        queue(&bed, "Bob", text, &[]);
    }
    bed.until(&["outbox", "show", "2"], |shown| shown["item"]["reason"] == "limit.hourly");
    assert_eq!(texts(&bed), ["1"]);
    bed.sim.fault(Fault::Nack { code: 429 });
    bed.machine().suspend(3601);
    bed.until(&["outbox", "show", "2"], |it| it["item"]["reason"] == "account.rate-limited");
    queue(&bed, "Bob", "4", &[]);
    bed.settings("");
    bed.machine().suspend(901);
    until_state(&bed, "4", "sent");
    assert_eq!(texts(&bed), ["1", "2", "3", "4"]);
}

#[test]
fn a_scheduled_message_leaves_at_its_time_on_the_callers_clock() {
    let bed = with_clock();
    let words = ["messages", "send", "Bob", "Happy birthday", "--operation-id=day", "--at"];
    let mut send = bed.command(&[&words[..], &["tomorrow 09:00"]].concat());
    let scheduled = Running::start(send.env("TZ", "JST-9"), "").finish().item()["outbox"].take();
    let time: jiff::Timestamp = scheduled["send_at"].as_str().unwrap().parse().unwrap();
    assert_eq!(time.as_second() % 86_400, 0, "nine in Tokyo is midnight in UTC");
    bed.wa(&["messages", "send", "Bob", "x", "--at", "2020-01-01 09:00"])
        .fails(2, "usage.invalid-value");
    bed.wa(&["messages", "send", "Bob", "x", "--at", "tomorrow"]).fails(2, "usage.invalid-value");
    bed.wa(&["messages", "send", "Bob", "x", "--expires", "1d"]).fails(2, "usage.missing-argument");

    bed.machine().step_clock(time.as_second() - wa_tests::now() - 600);
    queue(&bed, "Bob", "before", &[]);
    until_state(&bed, "before", "sent");
    assert_eq!(texts(&bed), ["before"]);
    bed.machine().step_clock(600);
    until_state(&bed, "day", "sent");
    assert_eq!(texts(&bed), ["before", "Happy birthday"]);
}

#[test]
fn what_it_names_is_fixed_when_it_is_taken() {
    let bed = Bed::linked();
    bed.wa(&["contacts", "alias", "Bob", "Plumber"]).ok();
    cut_link(&bed);
    queue(&bed, "Plumber", "for the plumber", &[]);
    queue(&bed, "Book club", "@Plumber!", &["--mention", "Plumber"]);
    bed.wa(&["contacts", "alias", "Bob", "--remove"]).ok();
    bed.wa(&["contacts", "alias", "Alice Example", "Plumber"]).ok();
    mend_link(&bed);
    for id in ["for the plumber", "@Plumber!"] {
        until_state(&bed, id, "sent");
    }
    let copies = bed.sim.received();
    let private = copies.iter().find(|copy| copy.chat_id != BOOK_CLUB.to_string()).unwrap();
    let in_group = copies.iter().find(|copy| copy.to == ALICE.id()).unwrap();
    assert_eq!(private.to, BOB.id());
    assert_eq!(in_group.message.extended_text_message.context_info.mentioned_jid, [BOB.id()]);
}

#[test]
fn a_chat_keeps_its_order_under_both_of_its_ids() {
    let bed = Bed::linked();
    bed.receive([&Post::text(STRANGER, "hi").addressed(Addressing::LidOnly)]);
    bed.settings("sends_per_hour = 1");
    bed.wa(&["messages", "send", "Bob", "the hour's one"]).ok();
    let number = format!("+{}", STRANGER.number);
    for (chat, text) in [(&number, "1"), (&STRANGER.id(), "2"), (&number, "3")] {
        queue(&bed, chat, text, &[]);
    }
    bed.receive([&Post::text(STRANGER, "with both ids")]);
    bed.sim.hold(Hold::Receipts);
    bed.sim.fault(Fault::AckLost);
    bed.settings("");
    until_state(&bed, "3", "sent");
    assert_eq!(texts(&bed), ["the hour's one", "1", "2", "3"]);
}

#[test]
fn a_restore_and_a_prune_leave_it_alone() {
    let bed = Bed::linked();
    bed.wa(&["store", "backup", "before"]).ok();
    let asked = Post::text(BOB, "Are you coming?");
    bed.receive([&asked]);
    cut_link(&bed);
    fs::write(bed.folder().join("ticket"), "row 7").unwrap();
    queue(&bed, "Bob", "Yes", &["--reply-to", &asked.id, "--file", "ticket"]);
    bed.wa(&["store", "prune", "--older-than", "0s", "--allow-dangerous"]).ok();
    bed.wa(&["store", "restore", "before", "--allow-dangerous"]).ok();
    mend_link(&bed);
    let copy = bed.sim.wait_received(1).remove(0);
    assert_eq!(
        (copy.text.as_deref(), &*bed.sim.download(&copy.message)),
        (Some("Yes"), &b"row 7"[..])
    );
}
