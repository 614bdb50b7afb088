//! History that cannot be lost, and older messages on demand.

use wa_sim::{BOB, Fault, Hold, Person, Post, history};
use wa_tests::{Bed, column};

const DANA: Person = Person::new("Dana", 15550100020);
const START: i64 = 1_600_000_000;

fn posts(count: i64) -> Vec<Post> {
    (0..count).map(|n| Post::text(DANA, format!("m{n}")).at(START + n * 3600)).collect()
}

/// The phone has `count` messages of a chat, and has pushed the newest 20.
fn partly_pushed(count: i64) -> (Bed, Vec<Post>) {
    let (bed, all) = (Bed::linked(), posts(count));
    let (older, newest) = all.split_at(all.len() - 20);
    bed.sim.add_person(DANA);
    bed.sim.keep_on_phone(older.to_vec());
    bed.sim.push_history(&history::chunk(newest.to_vec()));
    bed.until(&["chats", "show", &DANA.id()], |it| it["item"]["message_count"] == 20);
    bed.ready();
    (bed, newest.to_vec())
}

#[test]
fn a_chunk_outlasts_failed_downloads() {
    let bed = Bed::linked();
    for fault in [
        Fault::MediaError { status: 500 },
        Fault::MediaCut,
        Fault::MediaDamaged,
        Fault::MediaError { status: 404 },
    ] {
        bed.sim.fault(fault);
    }
    bed.sim.push_history(&history::chunk(posts(30)));
    bed.until(&["chats", "show", &DANA.id()], |it| it["item"]["message_count"] == 30);
}

#[test]
fn a_chunk_outlasts_a_kill_during_its_download() {
    let bed = Bed::linked();
    bed.sim.hold(Hold::Media);
    bed.sim.push_history(&history::chunk(posts(30)));
    bed.sim.wait_until("the download", |sim| sim.held(Hold::Media) > 0);
    bed.sim.wait_delivered();
    let meanwhile = bed.wa(&["chats", "list"]).ok();
    assert!(
        meanwhile["missing"][0]["why"].as_str().unwrap().contains("still arriving"),
        "{meanwhile}"
    );
    bed.wa(&["messages", "send", &BOB.id(), "sends go on"]).ok();
    bed.kill_daemon();
    bed.sim.release(Hold::Media);
    bed.ready();
    assert_eq!(bed.messages(&DANA.id()).len(), 30);
    assert_eq!(bed.wa(&["account", "show"]).item()["history"]["lost"], 0);
}

#[test]
fn a_chunk_whose_pointer_is_lost_is_asked_for_again() {
    let bed = Bed::linked();
    bed.sim.hold(Hold::RetryAnswers);
    bed.sim.fault(Fault::PointerLost);
    bed.sim.push_history(&history::chunk(posts(30)));
    bed.until(&["account", "show"], |it| it["item"]["history"]["lost"] == 1);
    bed.sim.release(Hold::RetryAnswers);
    bed.until(&["chats", "show", &DANA.id()], |it| it["item"]["message_count"] == 30);
    assert_eq!(bed.wa(&["account", "show"]).item()["history"]["lost"], 0);
}

#[test]
fn kills_while_chunks_are_announced_lose_none() {
    let bed = Bed::linked();
    for batch in posts(120).chunks(20) {
        batch.iter().for_each(|post| bed.sim.push_history(&history::chunk([post.clone()])));
        bed.wa(&["daemon", "start"]).ok();
        bed.sim.wait_until("some to be acknowledged", |sim| sim.status().queued <= 15);
        bed.kill_daemon();
    }
    bed.until(&["chats", "show", &DANA.id()], |it| it["item"]["message_count"] == 120);
}

#[test]
fn a_read_names_the_start_of_history_and_sync_moves_it() {
    let (bed, _) = partly_pushed(300);
    let list = ["messages", "list", &DANA.id(), "--since", "2020-01-01", "--limit", "1000"];
    let missing = bed.wa(&list).ok()["missing"][0].take();
    assert!(missing["why"].as_str().unwrap().contains("2020-09-25"), "{missing}");

    let page = bed.wa(&["messages", "sync", &DANA.id()]).item();
    assert_eq!((&page["fetched"], &page["complete"]), (&50.into(), &false.into()));
    let argv: Vec<_> = missing["step"]["argv"]
        .as_array()
        .unwrap()
        .iter()
        .map(|word| word.as_str().unwrap())
        .collect();
    let rest = bed.wa(&argv[1..]).item();
    assert_eq!((&rest["fetched"], &rest["complete"]), (&230.into(), &true.into()));
    let whole = bed.wa(&list).ok();
    assert_eq!(column(&whole, "text"), (0..300).map(|n| format!("m{n}")).collect::<Vec<_>>());
    assert_eq!(whole["missing"], serde_json::json!([]));

    let middle = whole["items"][100]["id"].as_str().unwrap();
    let around =
        bed.wa(&["messages", "context", &DANA.id(), middle, "--before", "2", "--after", "1"]).ok();
    assert_eq!(column(&around, "text"), ["m98", "m99", "m100", "m101"]);
}

#[test]
fn another_anchor_is_tried_and_silence_is_a_timeout() {
    let (bed, _) = partly_pushed(40);
    bed.sim.hold(Hold::History);
    bed.wa(&["messages", "sync", &DANA.id(), "--timeout", "2s"]).fails(9, "history.phone-timeout");

    let (bed, pushed) = partly_pushed(40);
    bed.sim.ignore_history_anchor(&pushed[0].id);
    assert_eq!(bed.wa(&["messages", "sync", &DANA.id(), "--timeout", "9s"]).item()["fetched"], 20);
}

#[test]
fn a_call_in_the_log_goes_out_if_the_account_made_it() {
    use wa_sim::wa::{CallLogRecord, HistorySync, call_log_record::ParticipantInfo};
    let bed = Bed::linked();
    let record = |id: &str, from: wa_sim::Person, to: wa_sim::Person| CallLogRecord {
        call_id: Some(id.to_owned()),
        start_time: Some(wa_tests::now() - 60),
        call_creator_jid: Some(from.id()),
        participants: vec![ParticipantInfo { user_jid: Some(to.id()), ..Default::default() }],
        // Some phones have it the wrong way round.
        is_incoming: Some(from == wa_sim::ACCOUNT),
        ..Default::default()
    };
    let calls = vec![record("OUT", wa_sim::ACCOUNT, BOB), record("IN", BOB, wa_sim::ACCOUNT)];
    bed.sim.push_history(&HistorySync { call_log_records: calls, ..wa_sim::history::chunk([]) });
    bed.until(&["calls", "list"], |list| list["items"].as_array().is_some_and(|it| it.len() == 2));
    assert_eq!(bed.message("Bob Sample", "OUT")["outgoing"], true);
    assert_eq!(bed.message("Bob Sample", "IN")["outgoing"], false);
}

/// From the start of a stop, the engine drops a chunk's pointer and still hands over its message.
#[test]
fn a_stop_amid_announcements_loses_no_history() {
    let bed = Bed::linked();
    let posts = posts(200);
    for round in posts.chunks(20) {
        bed.wa(&["daemon", "stop"]).ok();
        for post in round {
            bed.sim.push_history(&history::chunk([post.clone()]));
        }
        let queued = bed.sim.status().queued;
        bed.wa(&["daemon", "start"]).ok();
        bed.sim
            .wait_until("the login", |sim| sim.status().connected || sim.status().queued < queued);
    }
    bed.wa(&["daemon", "restart"]).ok();
    bed.until(&["chats", "show", &DANA.id()], |it| it["item"]["message_count"] == posts.len());
}

/// More than the 40 sessions that libsignal keeps, and each request comes with a message to the phone.
#[test]
fn many_announcements_without_pointers_are_asked_for_at_once() {
    let bed = Bed::linked();
    let posts = posts(100);
    bed.wa(&["daemon", "stop"]).ok();
    for post in &posts {
        bed.sim.fault(Fault::PointerLost);
        bed.sim.push_history(&history::chunk([post.clone()]));
    }
    bed.wa(&["daemon", "start"]).ok();
    bed.until(&["chats", "show", &DANA.id()], |it| it["item"]["message_count"] == posts.len());
}
