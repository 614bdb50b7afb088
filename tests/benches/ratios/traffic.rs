//! Sending, taking in a backlog, and the delay of `watch`.

use std::time::{Duration, Instant};

use wa_sim::{ALICE, BOB, BOOK_CLUB, Chat, Post, Sim};
use wa_tests::Bed;

use crate::baileys::{self, Baileys};
use crate::measure::{TRUE, median, medians, time};
use crate::worlds::{has_history, linking};
use crate::{Table, Worlds};

pub const BACKLOG: usize = 10_000;

pub fn connected() -> Bed {
    let bed = linking(0);
    bed.ready();
    assert!(has_history(&bed));
    bed
}

pub fn send(_: &Worlds, table: &mut Table) {
    let (baileys, bob) = (Baileys::linked(), BOB.id());
    let mut theirs: Vec<_> = (0..7).map(|_| baileys.run("send", &[&bob, "hello"]).1).collect();
    let bed = connected();
    let [ours] = medians([bed.command(&["messages", "send", &bob, "hello"])]);
    assert!(bed.sim.received().len() > 300);
    table.ratio("`messages send`, to the ack", ours, (baileys::NAME, median(&mut theirs)), 0.02);
}

pub fn pile_up(sim: &Sim) {
    let writers = [
        (BOB, Chat::from(BOB)),
        (ALICE, ALICE.into()),
        (BOB, BOOK_CLUB.into()),
        (ALICE, BOOK_CLUB.into()),
    ];
    for (n, (by, chat)) in writers.into_iter().cycle().take(BACKLOG).enumerate() {
        sim.deliver(
            &Post::text(by, format!("Waiting message number{n} of the backlog")).in_chat(chat),
        );
    }
}

pub fn backlog(_: &Worlds, table: &mut Table) {
    let baileys = Baileys::linked();
    pile_up(&baileys.bed.sim);
    let (taken, _) = baileys.run("backlog", &[&BACKLOG.to_string()]);
    let theirs = Duration::from_secs_f64(taken["seconds"].as_f64().unwrap());

    let bed = connected();
    bed.wa(&["daemon", "stop"]).ok();
    pile_up(&bed.sim);
    let start = Instant::now();
    time(bed.command(&["daemon", "start"]).env_remove("WA_LOG"));
    while bed.sim.status().queued > 0 {
        std::thread::sleep(Duration::from_millis(5));
    }
    let last = bed.wa(&["search", "messages", &format!("number{}", BACKLOG - 1)]).ok();
    let ours = start.elapsed();
    assert_eq!(wa_tests::column(&last, "id").len(), 1);
    assert_eq!(
        bed.wa(&["account", "show"]).item()["messages"],
        BACKLOG + crate::worlds::STANDARD_MESSAGES
    );
    table.ratio("A backlog of 10,000, stored and searchable", ours, (baileys::NAME, theirs), 0.33);
}

pub fn watch(_: &Worlds, table: &mut Table) {
    let bed = connected();
    let watcher = bed.spawn(&["watch", "--after", "start"]);
    let (mut delays, mut nothing) = (Vec::new(), Vec::new());
    for _ in 0..301 {
        // The simulator encrypts within this call, and writes when it returns.
        let id = bed.sim.say(BOB, "hello");
        let start = Instant::now();
        assert_eq!(watcher.line()["message_id"], id);
        delays.push(start.elapsed());
        bed.sim.wait_delivered();
        nothing.push(time(&mut bed.program("/bin/true")));
    }
    table.ratio(
        "From the server to a line of `watch`",
        median(&mut delays),
        (TRUE, median(&mut nothing)),
        5.0,
    );
}
