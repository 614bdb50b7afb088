//! Every event, at least once and in order, whatever happens to either side.

use nix::errno::Errno;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;
use wa_sim::{BOB, Post};
use wa_tests::{ALL_WRITES, Answer, Bed, Receiver, Store};

use super::{add, hear, until, warnings};

#[test]
fn an_event_is_the_line_of_watch_in_the_form_of_standard_webhooks() {
    let bed = Bed::linked();
    hear(&bed, &["before it was added"]);
    let receiver = add(&bed, "shop", &["--header", "X-Key:  81c4 "]);
    hear(&bed, &["Grüße \"👋\"\n"]);
    let delivery = receiver.wait_for(0);
    let line = bed.wa(&["watch", "--after", "start", "--count", "2"]).lines().remove(1);
    assert_eq!((&delivery.body["type"], &delivery.body["data"]), (&json!("wa.message"), &line));
    let at: jiff::Timestamp = delivery.body["timestamp"].as_str().unwrap().parse().unwrap();
    assert!(at.as_second().abs_diff(wa_tests::now()) < 600);
    assert_eq!(delivery.headers["content-type"], "application/json");
    assert_eq!(delivery.headers["x-key"], "81c4");
    // The signature joins the id to the rest with dots.
    assert!(!delivery.headers["webhook-id"].contains('.'));

    let shown = until(&bed, "shop", |shown| shown["delivered"] == 1);
    assert_eq!([&shown["state"], &shown["lag"]], [&json!("active"), &json!(0)]);
    assert_eq!(shown["cursor"], line["cursor"]);
}

#[test]
fn events_wait_in_order_through_an_outage_and_a_kill() {
    let bed = Bed::linked();
    let receiver = add(&bed, "shop", &[]);
    receiver.answer(Answer::HangUp);
    hear(&bed, &["one", "two"]);
    let held = until(&bed, "shop", |shown| shown["state"] == "retrying");
    assert_eq!((&held["lag"], &held["waiting"]["chat_id"]), (&json!(2), &json!(BOB.id())));
    assert!(warnings(&bed).contains("shop is held up"));
    bed.kill_daemon();
    bed.sim.say(BOB, "three");
    bed.ready();

    receiver.answer(Answer::Status(200));
    assert_eq!(receiver.accepted_until("three"), ["one", "two", "three"]);
    let deliveries = receiver.deliveries();
    let mut ids: Vec<_> = deliveries.iter().map(|it| &it.headers["webhook-id"]).collect();
    ids.dedup();
    assert!(deliveries.len() > 3 && ids.len() == 3, "{ids:?}");
    until(&bed, "shop", |shown| shown["state"] == "active");
    assert_eq!(warnings(&bed), "");
}

#[test]
fn kills_and_failures_repeat_events_but_skip_none() {
    let bed = Bed::linked();
    let receiver = add(&bed, "shop", &[]);
    let mut dice = StdRng::seed_from_u64(wa_tests::setting("WA_FAULT_SEED", 1));
    receiver.answer_by(move |_| match dice.random_range(0..30) {
        0 => Answer::HangUp,
        1 => Answer::Status(500),
        _ => Answer::Status(200),
    });
    for round in 0..5 {
        let seen = receiver.deliveries().len();
        let posts = (0..12).map(|number| Post::text(BOB, (round * 12 + number).to_string()));
        bed.receive(&posts.collect::<Vec<_>>());
        receiver.wait_for(seen + 3);
        bed.kill_daemon();
        bed.ready();
    }
    let mut next = 0;
    for text in receiver.accepted_until("59") {
        let number: u32 = text.parse().unwrap();
        assert!(number <= next, "{number} came before {next}");
        next = number + 1;
    }
}

#[test]
fn a_clean_stop_repeats_nothing() {
    let bed = Bed::linked();
    let receiver = add(&bed, "shop", &[]);
    hear(&bed, &["one", "two"]);
    until(&bed, "shop", |shown| shown["lag"] == 0);
    bed.restart_daemon();
    hear(&bed, &["three"]);
    assert_eq!(receiver.accepted_until("three"), ["one", "two", "three"]);
}

#[test]
fn a_journal_that_cannot_be_written_loses_no_event() {
    let bed = Bed::seeded().fallible();
    bed.ready();
    let receiver = add(&bed, "shop", &[]);
    receiver.answer(Answer::Status(503));
    bed.machine().fail_writes(&[Store::Journal], 0, ALL_WRITES, Errno::EIO);
    hear(&bed, &["one"]);
    bed.sim.wait_until("a write to fail", |_| bed.machine().failed_writes() > 0);
    hear(&bed, &["two"]);
    receiver.answer(Answer::Status(200));
    bed.machine().mend_disk();
    let mut texts = receiver.accepted_until("two");
    texts.dedup();
    assert_eq!(texts, ["one", "two"]);
}

#[test]
fn the_feed_is_kept_for_an_endpoint_that_is_down_and_deleted_text_stays_deleted() {
    let bed = Bed::seeded();
    bed.settings("keep_events = 3");
    bed.ready();
    let receiver = add(&bed, "shop", &[]);
    receiver.answer(Answer::Status(503));
    let regretted = Post::text(BOB, "regretted");
    let chatter: Vec<_> = (0..20).map(|number| Post::text(BOB, number.to_string())).collect();
    bed.receive([&regretted, &regretted.revoke(BOB)].into_iter().chain(&chatter));
    bed.restart_daemon();
    hear(&bed, &["last"]);

    receiver.answer(Answer::Status(200));
    bed.wa(&["webhooks", "retry", "shop"]).ok();
    let texts = receiver.accepted_until("last");
    assert_eq!((texts.len(), &texts[..3]), (23, &["", "", "0"].map(String::from)[..]));
}

#[test]
fn a_silent_or_endless_endpoint_holds_up_nothing_else() {
    let bed = Bed::linked();
    let silent: Vec<_> = (0..18).map(|number| add(&bed, &format!("silent{number}"), &[])).collect();
    silent.iter().for_each(|receiver| receiver.answer(Answer::Silence));
    let endless = add(&bed, "endless", &[]);
    endless.answer(Answer::Flood);
    let sound = add(&bed, "sound", &[]);
    bed.wa(&["webhooks", "add", "more", &sound.url()]).fails(2, "input.too-large");

    hear(&bed, &["one"]);
    silent.iter().for_each(|receiver| drop(receiver.wait_for(0)));
    bed.wa(&["messages", "send", "Bob", "two"]).ok();
    assert_eq!(sound.accepted_until("two"), ["one", "two"]);
    assert_eq!(endless.accepted_until("two"), ["one", "two"]);
    bed.wa(&["webhooks", "remove", "silent0", "--timeout", "10s"]).ok();
    bed.wa(&["daemon", "stop", "--timeout", "10s"]).ok();
}

#[test]
fn after_replays_from_a_cursor() {
    let bed = Bed::linked();
    hear(&bed, &["one", "two", "three"]);
    let first = bed.wa(&["watch", "--after", "start", "--count", "1"]).lines().remove(0);
    let rest = add(&bed, "rest", &["--after", first["cursor"].as_str().unwrap()]);
    assert_eq!(rest.accepted_until("three"), ["two", "three"]);
    let all = add(&bed, "all", &["--after", "start"]);
    assert_eq!(all.accepted_until("three"), ["one", "two", "three"]);
    bed.wa(&["webhooks", "add", "none", &Receiver::start().url(), "--after", "yesterday"])
        .fails(2, "usage.invalid-value");
}
