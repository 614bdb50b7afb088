//! A profile's background work, as `doctor` shows it.

use nix::errno::Errno;
use serde_json::{Value, json};
use wa_sim::{BOB, Post};
use wa_tests::{ALL_WRITES, Bed, Store, column};

fn worker<'a>(diagnosis: &'a Value, name: &str) -> &'a Value {
    let workers = diagnosis["item"]["workers"].as_array().unwrap();
    workers.iter().find(|worker| worker["name"] == name).unwrap()
}

#[test]
fn each_worker_runs_and_catches_up() {
    let bed = Bed::linked();
    bed.receive([&Post::text(BOB, "hello")]);
    let diagnosis = bed.until(&["doctor"], |diagnosis| {
        ["ingest", "index", "receipts"].iter().all(|name| worker(diagnosis, name)["lag"] == 0)
    });
    let workers = json!({"items": diagnosis["item"]["workers"]});
    assert_eq!(
        column(&workers, "name"),
        [
            "ingest",
            "index",
            "recovery",
            "receipts",
            "connection",
            "housekeeping",
            "answers",
            "outbox",
            "scopes",
            "files",
            "transcripts"
        ]
    );
    assert_eq!(column(&workers, "state"), ["running"; 11]);
    assert_eq!(column(&workers, "restarts"), ["0"; 11]);
}

#[test]
fn a_worker_that_waits_for_the_disk_shows_why_and_how_much_waits() {
    let bed = Bed::seeded().fallible();
    // Another worker's write may fail first, and end the connection ahead of the message.
    let mut tries = (0..5).filter_map(|_| {
        bed.machine().mend_disk();
        bed.ready();
        bed.sim.wait_delivered();
        bed.machine().fail_writes(&[Store::Archive], 0, ALL_WRITES, Errno::ENOSPC);
        let post = Post::text(BOB, "meanwhile");
        bed.sim.deliver(&post);
        bed.sim.wait_until("the disconnect", |sim| !sim.status().connected);
        let diagnosis = bed.wa(&["doctor"]).ok();
        (worker(&diagnosis, "ingest")["state"] == "retrying").then_some((post, diagnosis))
    });
    let (post, failing) = tries.next().expect("the message never met the full disk");
    assert_eq!(worker(&failing, "ingest")["reason"], "store.full");
    assert!(worker(&failing, "ingest")["lag"].as_u64() > Some(0), "{failing:#}");

    bed.machine().mend_disk();
    bed.until(&["doctor"], |diagnosis| {
        let ingest = worker(diagnosis, "ingest");
        ingest["state"] == "running" && ingest["lag"] == 0
    });
    assert_eq!(bed.message("Bob", &post.id)["text"], "meanwhile");
}
