//! `stats messages show` and `stats chats show`.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Value, json};
use wa_sim::{ACCOUNT, ALICE, BOB, BOOK_CLUB, MediaKind, Post};
use wa_tests::{Bed, PROFILE, Running};

/// Saturday, 29 March 2025, 23:30 UTC. Berlin's clocks go forward 90 minutes later.
const NIGHT: i64 = 1_743_291_000;

fn with_a_night_in_the_club() -> Bed {
    let bed = Bed::linked();
    let photo = bed.sim.attach(MediaKind::Image, b"jpeg", None);
    let posts = [
        Post::text(BOB, "one").at(NIGHT - 3600),
        Post::text(BOB, "two").at(NIGHT),
        Post::new(ALICE, photo).at(NIGHT + 60),
        Post::text(ACCOUNT, "four").at(NIGHT + 2 * 3600),
    ];
    bed.receive(&posts.map(|post| post.in_chat(BOOK_CLUB)));
    bed
}

/// The rows that count anything, each as `key=count`.
fn bars(rows: &Value) -> Vec<String> {
    let counted = rows.as_array().unwrap().iter().filter(|row| row["count"] != 0);
    counted.map(|row| format!("{}={}", row["key"].as_str().unwrap(), row["count"])).collect()
}

#[test]
fn messages_are_counted_by_the_callers_clock() {
    let bed = with_a_night_in_the_club();
    let by = |grouping, zone| {
        let mut command =
            bed.command(&["stats", "messages", "show", "--by", grouping, "--until", "2025-04-01"]);
        let report = Running::start(command.env("TZ", zone), "").finish().item();
        assert_eq!(report["total"], 4);
        bars(&report["rows"])
    };
    assert_eq!(by("day", "UTC"), ["2025-03-29=3", "2025-03-30=1"]);
    assert_eq!(by("day", "Europe/Berlin"), ["2025-03-29=1", "2025-03-30=3"]);
    assert_eq!(by("hour", "Europe/Berlin"), ["00=2", "03=1", "23=1"]);
    assert_eq!(by("weekday", "UTC"), ["saturday=3", "sunday=1"]);
    assert_eq!(by("kind", "UTC"), ["text=3", "image=1"]);

    let all = bed.wa(&["stats", "messages", "show"]).item();
    assert_eq!(all["total"], 16);
    assert_eq!(
        all["rows"][0],
        json!({"key": BOOK_CLUB.jid().to_string(), "name": "Book club", "count": 7})
    );
    bed.wa(&["stats", "messages", "show", "--jsonl"]).fails(2, "output.one-object");
}

#[test]
fn a_chats_report_tells_who_writes_and_when() {
    let bed = with_a_night_in_the_club();
    let report = bed.wa(&["stats", "chats", "show", "Book club", "--until", "2025-04-01"]).item();
    let figures = ["total", "outgoing", "active_days", "first_message_at", "last_message_at"];
    assert_eq!(
        json!(figures.map(|name| &report[name])),
        json!([4, 1, 2, "2025-03-29T22:30:00Z", "2025-03-30T01:30:00Z"])
    );
    assert_eq!(report["rows"][0], json!({"key": BOB.id(), "name": "Bob Sample", "count": 2}));
    assert_eq!(bars(&report["months"]), ["2025-03=4"]);
    assert_eq!(report["hours"].as_array().unwrap().len(), 24);
    bed.wa(&["stats", "chats", "show", "Nobody"]).fails(6, "chat.not-found");
}

#[test]
fn all_messages_count_the_same_in_any_zone_and_after_a_change() {
    let bed = Bed::empty();
    bed.sim.generate_history(1500);
    bed.seed(PROFILE);
    bed.ready();
    let assert_as_exported = || {
        let messages = bed.wa(&["store", "export"]).lines();
        // The second is not a whole number of quarters from UTC.
        for zone in ["CET-1CEST,M3.5.0,M10.5.0/3", "ODD-5:37"] {
            let mut expected = BTreeMap::<String, u64>::new();
            for message in &messages {
                let at: Timestamp = message["timestamp"].as_str().unwrap().parse().unwrap();
                let hour = TimeZone::posix(zone).unwrap().to_datetime(at).hour();
                *expected.entry(format!("{hour:02}")).or_default() += 1;
            }
            let mut stats = bed.command(&["stats", "messages", "show", "--by", "hour"]);
            let stats = Running::start(stats.env("TZ", zone), "").finish().item();
            assert_eq!(stats["total"], messages.len());
            for row in stats["rows"].as_array().unwrap() {
                assert_eq!(row["count"], expected[row["key"].as_str().unwrap()], "{zone}");
            }
        }
    };
    assert_as_exported();
    bed.wa(&["store", "prune", "--older-than", "700d", "--allow-dangerous"]).ok();
    bed.receive([&Post::text(BOB, "one more")]);
    assert_as_exported();
}
