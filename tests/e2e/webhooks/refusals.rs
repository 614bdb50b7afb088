//! What follows when an endpoint does not take an event, or the feed has dropped one.

use redb::{Database, ReadableTable, TableDefinition};
use serde_json::{Value, json};
use wa_tests::{Answer, Bed, PROFILE, Receiver};

use super::{add, hear, until, warnings};

const DAY: i64 = 24 * 3600;

fn refuse_poison(receiver: &Receiver) {
    receiver.answer_by(|body| match body["data"]["message"]["text"].as_str() {
        Some("poison") => Answer::Status(422),
        _ => Answer::Status(200),
    });
}

fn retry(bed: &Bed, options: &[&str]) -> Value {
    bed.wa(&[&["webhooks", "retry", "shop"], options].concat()).item()
}

#[test]
fn an_event_that_is_refused_for_three_days_is_set_aside_and_can_be_delivered_later() {
    let bed = Bed::seeded().fallible();
    bed.ready();
    let receiver = add(&bed, "shop", &[]);
    refuse_poison(&receiver);
    hear(&bed, &["poison", "next"]);
    for _ in 0..12 {
        assert_eq!(retry(&bed, &[])["waiting"]["status"], 422);
    }
    bed.machine().suspend(2 * DAY);
    assert_eq!(retry(&bed, &[])["set_aside"], json!([]));
    bed.machine().suspend(DAY);
    retry(&bed, &[]);
    assert_eq!(receiver.accepted_until("next"), ["next"]);
    bed.kill_daemon();
    let shown = until(&bed, "shop", |shown| shown["state"] == "active" && shown["lag"] == 0);
    let refused = &receiver.wait_for(0);
    assert_eq!(shown["set_aside"][0]["message_id"], refused.body["data"]["message_id"]);
    assert!(warnings(&bed).contains("set aside: 1"));

    receiver.answer(Answer::Status(200));
    assert_eq!(retry(&bed, &[])["set_aside"], json!([]));
    let last = receiver.deliveries().pop().unwrap();
    assert_eq!(last.headers["webhook-id"], refused.headers["webhook-id"]);
    assert_eq!((last.text().as_str(), warnings(&bed).as_str()), ("poison", ""));
}

#[test]
fn an_outage_of_weeks_sets_nothing_aside() {
    let bed = Bed::seeded().fallible();
    bed.ready();
    let receiver = add(&bed, "shop", &[]);
    receiver.answer(Answer::Status(502));
    hear(&bed, &["one", "two"]);
    for _ in 0..14 {
        assert_eq!(retry(&bed, &[])["waiting"]["status"], 502);
        bed.machine().suspend(DAY);
    }
    receiver.answer(Answer::Status(200));
    retry(&bed, &[]);
    assert_eq!(receiver.accepted_until("two"), ["one", "two"]);
}

#[test]
fn the_owner_skips_an_event_and_forgets_it() {
    let bed = Bed::linked();
    let receiver = add(&bed, "shop", &[]);
    bed.wa(&["webhooks", "retry", "shop", "--skip"]).fails(2, "usage.invalid-value");
    refuse_poison(&receiver);
    hear(&bed, &["poison", "next"]);
    until(&bed, "shop", |shown| shown["state"] == "retrying");
    assert_eq!(retry(&bed, &["--skip"])["set_aside"][0]["status"], 422);
    assert_eq!(receiver.accepted_until("next"), ["next"]);
    assert_eq!(retry(&bed, &[])["set_aside"][0]["status"], 422);
    assert_eq!(retry(&bed, &["--forget"])["set_aside"], json!([]));
    assert_eq!(warnings(&bed), "");
}

#[test]
fn gone_switches_it_off_until_the_owner_says_so() {
    let bed = Bed::linked();
    let (receiver, witness) = (add(&bed, "shop", &[]), add(&bed, "witness", &[]));
    receiver.answer(Answer::Status(410));
    hear(&bed, &["one"]);
    until(&bed, "shop", |shown| shown["state"] == "disabled");
    receiver.answer(Answer::Status(200));
    bed.restart_daemon();
    hear(&bed, &["two"]);
    witness.accepted_until("two");
    assert!(warnings(&bed).contains("switched off"));
    assert_eq!(receiver.deliveries().len(), 1);
    assert_eq!(retry(&bed, &[])["state"], "active");
    assert_eq!(receiver.accepted_until("two"), ["one", "two"]);
}

#[test]
fn no_redirect_is_followed_and_a_wish_to_wait_is() {
    let bed = Bed::linked();
    let (receiver, elsewhere) = (add(&bed, "shop", &[]), Receiver::start());
    receiver.answer(Answer::With(307, format!("Location: {}", elsewhere.url())));
    hear(&bed, &["one"]);
    assert!(retry(&bed, &[])["problem"].as_str().unwrap().contains("no redirect"));
    assert!(elsewhere.deliveries().is_empty());

    receiver.answer(Answer::With(429, "Retry-After: 1800".to_owned()));
    let next = retry(&bed, &[])["next_attempt_at"].take();
    let next: jiff::Timestamp = next.as_str().unwrap().parse().unwrap();
    assert!((1500..=1800).contains(&(next.as_second() - wa_tests::now())), "{next}");
}

#[test]
fn lines_that_the_feed_has_dropped_are_reported_until_the_owner_has_seen_it() {
    let bed = Bed::seeded();
    bed.settings("keep_events = 3");
    bed.ready();
    hear(&bed, &["first"]);
    let early = bed.wa(&["watch", "--after", "start", "--count", "1"]).lines().remove(0);
    hear(&bed, &["chatter"; 20]);
    let receiver = add(&bed, "shop", &[]);
    bed.wa(&["daemon", "stop"]).ok();

    // As if it had fallen behind by more than the million lines that are held for it.
    let journal = Database::open(bed.profile_folder(PROFILE).join("journal.redb")).unwrap();
    let tx = journal.begin_write().unwrap();
    let cursors = TableDefinition::<&str, (&str, Option<i64>)>::new("feed_cursors");
    let mut cursors = tx.open_table(cursors).unwrap();
    let name = cursors.last().unwrap().unwrap().0.value().to_owned();
    cursors.insert(name.as_str(), (early["cursor"].as_str().unwrap(), None)).unwrap();
    drop(cursors);
    tx.commit().unwrap();
    drop(journal);

    bed.ready();
    until(&bed, "shop", |shown| shown["missed_at"].is_string());
    hear(&bed, &["last"]);
    assert_eq!(receiver.accepted_until("last")[0], "chatter");
    bed.restart_daemon();
    assert!(warnings(&bed).contains("dropped lines"));
    assert_eq!(retry(&bed, &["--forget"])["missed_at"], Value::Null);
    assert_eq!(bed.checks("warning"), [""; 0]);
}

#[test]
fn a_restore_is_reported_to_a_webhook_whose_events_were_waiting() {
    let bed = Bed::linked();
    bed.wa(&["store", "backup", "old.wabackup"]).ok();
    let (receiver, current) = (add(&bed, "shop", &[]), add(&bed, "current", &[]));
    receiver.answer(Answer::Status(410));
    hear(&bed, &["lost"]);
    until(&bed, "shop", |shown| shown["state"] == "disabled");
    until(&bed, "current", |shown| shown["delivered"] == 1);
    bed.restart_daemon();
    bed.wa(&["store", "restore", "old.wabackup", "--allow-dangerous"]).ok();
    receiver.answer(Answer::Status(200));
    assert!(retry(&bed, &[])["missed_at"].is_string());
    hear(&bed, &["new"]);
    assert_eq!(receiver.accepted_until("new"), ["new"]);
    assert_eq!(current.accepted_until("new"), ["lost", "new"]);
    assert!(!warnings(&bed).contains("current"));
}
