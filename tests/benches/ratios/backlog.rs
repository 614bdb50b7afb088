//! Taking in the messages that have waited at the server.

use std::time::{Duration, Instant};

use wa_sim::{BOB, BOOK_CLUB, Chat, Post, Sim};

use crate::baileys::{self, Baileys};
use crate::measure::{Usage, time};
use crate::traffic::connected;
use crate::worlds::STANDARD_MESSAGES;
use crate::{Table, Worlds, whatsmeow};

pub const BACKLOG: usize = 10_000;
const RUNS: usize = 5;

pub fn pile_up(sim: &Sim, chat: Chat) {
    for n in 0..BACKLOG {
        let text = format!("Waiting message number{n} of the backlog");
        sim.deliver(&Post::text(BOB, text).in_chat(chat));
    }
}

pub fn run(_: &Worlds, table: &mut Table) {
    let count = BACKLOG.to_string();
    let baileys = Baileys::linked();
    pile_up(&baileys.bed.sim, BOB.into());
    let (taken, _) = baileys.run("backlog", &[&count]);
    let theirs = Duration::from_secs_f64(taken["seconds"].as_f64().unwrap());

    let work = "A backlog of 10,000 in a private chat, stored and searchable";
    let (ours, _) = worst(BOB.into());
    table.ratio(work, ours, (baileys::NAME, theirs), 0.2);
    table.ratio(work, ours, (whatsmeow::NAME, whatsmeow::seconds(&["backlog", &count])), 1.0);

    let (ours, bytes) = worst(BOOK_CLUB.into());
    let theirs = whatsmeow::seconds(&["backlog", &count, "Book club"]);
    table.ratio("The same in a group", ours, (whatsmeow::NAME, theirs), 1.0);
    table.amount("Written for each of them", bytes as f64 / BACKLOG as f64 / 1e3, "kB", 25.0);
}

/// The most time, and the most bytes written.
fn worst(chat: Chat) -> (Duration, u64) {
    let (times, bytes): (Vec<_>, Vec<_>) = (0..RUNS).map(|_| take(chat)).unzip();
    (times.into_iter().max().unwrap(), bytes.into_iter().max().unwrap())
}

fn take(chat: Chat) -> (Duration, u64) {
    let bed = connected();
    bed.wa(&["daemon", "stop"]).ok();
    pile_up(&bed.sim, chat);
    let start = Instant::now();
    time(bed.command(&["daemon", "start"]).env_remove("WA_LOG"));
    while bed.sim.status().queued > 0 {
        std::thread::sleep(Duration::from_millis(20));
    }
    let last = bed.wa(&["search", "messages", &format!("number{}", BACKLOG - 1)]).ok();
    let taken = start.elapsed();
    assert_eq!(wa_tests::column(&last, "id").len(), 1);
    assert_eq!(bed.wa(&["account", "show"]).item()["messages"], BACKLOG + STANDARD_MESSAGES);
    (taken, Usage::of_daemon(&bed).written_bytes)
}
