//! Seeded kills, dropped links, lost acks, failing writes and a full disk, under traffic in both
//! directions and through the outbox.
//!
//! `WA_FAULT_ROUNDS` and `WA_FAULT_SEED` make a longer or another run.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::signal::Signal;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use wa_sim::{ALICE, BOB, BOOK_CLUB, Chat, Fault, Post};
use wa_tests::{ALL_WRITES, Bed, PROFILE, Running, Store, setting};

/// Picks the moment of a fault. Nothing waits on it.
fn jitter(random: &mut StdRng, most_ms: u64) {
    std::thread::sleep(Duration::from_micros(random.random_range(0..most_ms * 1000)));
}

/// What befalls the daemon's disk during a round.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Disk {
    Sound,
    Failing,
    Full,
}

fn fail_some_writes(bed: &Bed, random: &mut StdRng) {
    let count = random.random_range(1..=Store::ALL.len());
    let stores: Vec<_> = Store::ALL.sample(random, count).copied().collect();
    let failures = *[1, 3, ALL_WRITES].choose(random).unwrap();
    let errno = *[Errno::EIO, Errno::ENOSPC, Errno::EPERM, Errno::EROFS].choose(random).unwrap();
    bed.machine().fail_writes(&stores, random.random_range(0..30), failures, errno);
}

fn rows(bed: &Bed, chat: Chat) -> Vec<serde_json::Value> {
    let all = [
        "messages",
        "list",
        &chat.id(),
        "--all",
        "--limit",
        "1000",
        "--jsonl",
        "--max-output-bytes",
        "0",
    ];
    bed.wa(&all).lines()
}

#[test]
fn kills_while_500_messages_arrive_leave_500_rows() {
    let bed = Bed::linked();
    let mut random = StdRng::seed_from_u64(setting("WA_FAULT_SEED", 1));
    let posts: Vec<_> = (0..500).map(|n| Post::text(BOB, n.to_string())).collect();
    for batch in posts.chunks(100) {
        batch.iter().for_each(|post| drop(bed.sim.deliver(post)));
        let left = random.random_range(0..100);
        bed.wa(&["daemon", "start"]).ok();
        bed.sim.wait_until("some to be acknowledged", |sim| sim.status().queued <= left);
        bed.kill_daemon();
    }
    bed.ready();
    bed.sim.wait_delivered();
    let texts = rows(&bed, BOB.into())
        .into_iter()
        .filter_map(|row| row["text"].as_str()?.parse::<u32>().ok());
    let mut texts: Vec<_> = texts.collect();
    texts.sort_unstable();
    assert_eq!(texts, (0..500).collect::<Vec<_>>());
    assert_eq!(bed.wa(&["chats", "show", "Bob"]).item()["message_count"], 503);
}

#[test]
fn nothing_is_lost_doubled_or_falsely_sent() {
    let bed = Bed::seeded().fallible();
    let small_disk = bed.machine().small_disk(&bed.profile_folder(PROFILE));
    // Otherwise the daemon would stop ahead of a full disk.
    bed.settings("min_free_megabytes = 0");
    bed.ready();
    let (mut rounds_by_disk, mut failed_writes) = (BTreeMap::<Disk, u64>::new(), 0);
    let mut random = StdRng::seed_from_u64(setting("WA_FAULT_SEED", 1));
    let chats = [Chat::from(BOB), BOOK_CLUB.into()];
    let watcher = bed.spawn(&["watch", "--after", "start"]);
    let (mut incoming, mut outgoing, mut queued) = (Vec::new(), Vec::new(), Vec::new());
    let ids_at_bob = |text: &str| -> BTreeSet<_> {
        let copies = bed
            .sim
            .received()
            .into_iter()
            .filter(|it| it.to == BOB.id() && it.text.as_deref() == Some(text));
        copies.map(|copy| copy.id).collect()
    };
    for round in 0..setting("WA_FAULT_ROUNDS", 25) {
        let (text, chat) = (format!("out-{round}"), chats[random.random_range(0..2)]);
        let send = ["messages", "send", &chat.id(), &text, "--operation-id", &text];
        let later = ["a", "b", "c"].map(|part| format!("queued-{round}-{part}"));
        let chat_id = chat.id();
        let queue = |text| ["messages", "send", &chat_id, text, "--operation-id", text, "--queue"];
        // Two are on their way when the faults strike, and a third is being taken.
        for text in &later[..2] {
            bed.until(&queue(text), |_| true);
        }
        let mut disk =
            *[Disk::Sound, Disk::Failing, Disk::Failing, Disk::Full].choose(&mut random).unwrap();
        if disk == Disk::Full && small_disk.is_none() {
            disk = Disk::Failing;
        }
        match disk {
            Disk::Sound => {}
            Disk::Failing => fail_some_writes(&bed, &mut random),
            Disk::Full => small_disk.as_ref().unwrap().fill(),
        }
        *rounds_by_disk.entry(disk).or_default() += 1;
        let fault = random.random_range(0..8);
        if fault == 0 {
            bed.sim.fault(Fault::AckLost);
        }
        let sending = bed.spawn(&send);
        let queueing = bed.spawn(&queue(&later[2]));
        for (n, (by, chat)) in
            [(BOB, chats[0]), (BOB, chats[1]), (ALICE, chats[1])].into_iter().enumerate()
        {
            incoming.push((
                bed.sim.deliver(&Post::text(by, format!("in-{round}-{n}")).in_chat(chat)),
                format!("in-{round}-{n}"),
            ));
        }
        jitter(&mut random, setting("WA_FAULT_WINDOW_MS", 120));
        match fault {
            0 | 6 | 7 => {}
            1 => bed.sim.fault(Fault::Disconnect),
            2 => sending.signal(Signal::SIGKILL),
            _ => bed.kill_daemon(),
        }
        jitter(&mut random, setting("WA_FAULT_WINDOW_MS", 120));
        match disk {
            Disk::Sound => {}
            Disk::Failing => {
                bed.machine().mend_disk();
                failed_writes += bed.machine().failed_writes();
            }
            Disk::Full => small_disk.as_ref().unwrap().free(),
        }
        if sending.finish().code == 0 {
            assert!(!ids_at_bob(&text).is_empty(), "{text} was called sent");
        }
        // What was called queued is never asked for again.
        if queueing.finish().code != 0 {
            bed.until(&queue(&later[2]), |_| true);
        }
        queued.extend(later.map(|text| (chat, text)));
        let sent = bed.until(&send, |_| true);
        outgoing.push((sent["item"]["message"]["id"].as_str().unwrap().to_owned(), text));
    }
    eprintln!("rounds by disk: {rounds_by_disk:?}; injected failures: {failed_writes}");
    assert!(failed_writes > 0);
    bed.ready();
    bed.until(&["outbox", "list"], |list| list["items"].get(0).is_none());
    bed.sim.wait_delivered();
    bed.wa(&["store", "check"]).ok();

    for chat in chats {
        let copies = bed.sim.received().into_iter();
        let at_bob = copies.filter(|copy| copy.to == BOB.id() && copy.chat_id == chat.id());
        let mut arrived: Vec<_> = at_bob.filter_map(|copy| copy.text).collect();
        arrived.retain(|text| text.starts_with("queued-"));
        // A repeat under the same id follows its first copy.
        arrived.dedup();
        let wanted = queued.iter().filter(|(to, _)| *to == chat).map(|(_, text)| text.clone());
        assert_eq!(arrived, wanted.collect::<Vec<_>>());
    }
    for (_, text) in queued {
        let operation = bed.wa(&["sends", "show", &text]).item();
        outgoing.push((operation["message_id"].as_str().unwrap().to_owned(), text));
    }

    for (id, text) in &outgoing {
        assert_eq!(ids_at_bob(text), [id.clone()].into(), "{text}");
    }
    let expected: BTreeMap<_, _> = incoming.into_iter().chain(outgoing).collect();
    bed.sim.wait_until("every text to be stored", |_| {
        let stored = chats.into_iter().flat_map(|chat| rows(&bed, chat));
        let stored: Vec<_> =
            stored.filter(|row| expected.contains_key(row["id"].as_str().unwrap())).collect();
        stored.len() == expected.len()
            && stored.iter().all(|row| row["text"] == expected[row["id"].as_str().unwrap()])
    });
    let last = bed.sim.say(BOB, "last");
    let lines =
        std::iter::repeat_with(|| watcher.line()).take_while(|line| line["message_id"] != last);
    let (mut cursors, mut announced) = (BTreeSet::new(), BTreeSet::new());
    for line in lines {
        assert!(cursors.insert(line["cursor"].to_string()), "{line} came twice");
        announced.insert(line["message_id"].as_str().unwrap().to_owned());
    }
    assert_eq!(announced, expected.into_keys().collect());
}

#[test]
fn a_store_that_cannot_grow_stops_the_connection_and_loses_nothing() {
    let bed = Bed::seeded();
    // A limit on file size stands in for a full disk: 24 MiB in blocks of 512 bytes.
    let limited = r#"trap '' XFSZ; ulimit -f 49152; exec wad"#;
    let wad = Running::start(bed.program("sh").args(["-c", limited]), "");
    bed.sim.wait_for("the daemon", |_| bed.daemon_pid());
    bed.ready();
    let is_full = || bed.wa(&["account", "show"]).stdout.contains("store.full");
    let mut count = 0;
    while bed.sim.status().queued == 0 {
        bed.sim.say(BOB, &format!("{count} {}", "€".repeat(65_000)));
        count += 1;
        bed.sim.wait_until("an ack or a full store", |sim| sim.status().queued == 0 || is_full());
        assert!(count < 200, "the limit never bit");
    }
    bed.wa(&["messages", "list", "Alice Example"]).ok();
    drop(wad);
    bed.ready();
    bed.sim.wait_delivered();
    assert_eq!(bed.wa(&["chats", "show", "Bob"]).item()["message_count"], count + 3);
}
