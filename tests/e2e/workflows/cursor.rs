//! The cursor with which answers from the phone are found in the feed.

use redb::{Database, TableDefinition};
use wa_sim::BOB;
use wa_tests::PROFILE;

use super::*;

const ASKING: &str =
    "start = 'ok'\nnodes.ok = { gate = 'May I?', ask = { chat = 'me' }, next = 'end' }";

fn with_a_short_feed() -> Flow {
    let flow = Flow::new(ASKING);
    flow.settings("keep_events = 3");
    flow.restart_daemon();
    flow
}

fn chatter() -> Vec<Post> {
    (0..20).map(|number| Post::text(BOB, format!("line {number}"))).collect()
}

fn oldest_line(flow: &Flow) -> Value {
    flow.wa(&["watch", "--after", "start", "--count", "1"]).lines().remove(0)
}

#[test]
fn the_feed_is_kept_for_an_answer_that_has_not_been_read() {
    let flow = with_a_short_feed();
    flow.park("a");
    let question = flow.sent(Chat::Private(ACCOUNT), "May I?");
    flow.wa(&["daemon", "stop"]).ok();
    flow.sim.deliver(&question.reply(ACCOUNT, "yes"));
    for post in chatter() {
        flow.sim.deliver(&post);
    }
    flow.until_state("a", "ready");
    flow.sim.wait_delivered();
    assert_eq!(oldest_line(&flow)["message_id"], question.id);
    assert_eq!(flow.checks("warning"), [""; 0]);
}

#[test]
fn lines_that_a_worker_has_missed_are_reported() {
    let flow = with_a_short_feed();
    flow.receive([&Post::text(BOB, "first")]);
    let early = oldest_line(&flow)["cursor"].take();
    flow.receive(&chatter());
    flow.wa(&["daemon", "stop"]).ok();

    // As if it had fallen behind by more than the million lines that are held for it.
    let journal = Database::open(flow.profile_folder(PROFILE).join("journal.redb")).unwrap();
    let tx = journal.begin_write().unwrap();
    let cursors = TableDefinition::<&str, (&str, Option<i64>)>::new("feed_cursors");
    tx.open_table(cursors).unwrap().insert("answers", (early.as_str().unwrap(), None)).unwrap();
    tx.commit().unwrap();
    drop(journal);

    flow.ready();
    flow.sim.wait_until("the warning", |_| !flow.checks("warning").is_empty());
    flow.restart_daemon();
    let warnings = flow.checks("warning");
    assert_eq!(column(&json!({"items": warnings}), "name"), ["workers"]);
    assert!(warnings[0]["message"].as_str().unwrap().contains("answers"));
}
