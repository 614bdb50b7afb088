//! Power cuts. The shim records what the real daemon writes and syncs under a load. The test cuts
//! that record at many points, loses or tears what was not synced, and opens the stores.
//!
//! `WA_POWER_CUTS` and `WA_FAULT_SEED` make a longer or another run.
#![cfg(target_os = "linux")]

mod disk;
#[path = "../shim/src/event.rs"]
mod event;
mod load;
mod promises;
mod stores;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use disk::{Disk, read_image, write_image};
use event::Event;
use load::{CHATS, Load};
use promises::{Promise, check_agreement};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use stores::Opener;
use wa_sim::BOB;
use wa_tests::{Bed, PROFILE, Store, column, setting};

const ROUNDS_FOR_EACH_PROFILE: u64 = 4;
const MOST_CUTS_IN_A_ROUND: u64 = 1250;

/// One stretch of a daemon's life.
struct Recording {
    start: Disk,
    /// Each with the bytes that it writes, and the place in the trace where the next one ends.
    events: Vec<(Event, Vec<u8>, usize)>,
    promises: Vec<(usize, Promise)>,
    incoming: Vec<String>,
}

impl Recording {
    fn read(start: Disk, trace: &Path, load: &Load<'_>) -> Self {
        let trace = fs::read(trace).unwrap();
        let mut events: Vec<(Event, _, _)> = Vec::new();
        let mut at = 0;
        // A kill may have cut the last one short.
        while let Some(line_length) = trace[at..].iter().position(|&byte| byte == b'\n') {
            let event = serde_json::from_slice(&trace[at..at + line_length]).unwrap();
            let length = if let Event::Write { length, .. } = event { length } else { 0 };
            at += line_length + 1 + length;
            let Some(bytes) = trace.get(at - length..at) else { break };
            if let Some((_, _, next_end)) = events.last_mut() {
                *next_end = at;
            }
            events.push((event, bytes.to_vec(), usize::MAX));
        }
        let incoming = load.incoming.lock().unwrap().iter().map(|post| post.id.clone()).collect();
        Self { start, events, promises: load.promises.lock().unwrap().clone(), incoming }
    }

    fn end(&self) -> Disk {
        let mut disk = self.start.clone();
        for (event, bytes, _) in &self.events {
            disk.apply(event, bytes);
        }
        disk
    }

    /// Cuts the power `cuts` times, on a disk that ignores the syncs of `unsynced`. The error is
    /// the first thing that is wrong after one.
    fn cut(
        &self,
        cuts: u64,
        random: &mut StdRng,
        unsynced: impl Fn(&Path) -> bool,
    ) -> Result<(), String> {
        let mut cuts_by_event = BTreeMap::<usize, u64>::new();
        for _ in 0..cuts {
            *cuts_by_event.entry(self.pick_event(random)).or_default() += 1;
        }
        let (mut disk, mut opener) = (self.start.clone(), Opener::new());
        for (number, (event, bytes, next_end)) in self.events.iter().enumerate() {
            if !matches!(event, Event::Sync(path) if unsynced(path)) {
                disk.apply(event, bytes);
            }
            for _ in 0..cuts_by_event.get(&number).copied().unwrap_or(0) {
                let outcome = opener.open(&disk.cut(random)).and_then(|stores| {
                    let mut made = self.promises.iter().filter(|(at, _)| at < next_end);
                    match made.find(|(_, promise)| !promise.is_kept_by(&stores)) {
                        Some((_, broken)) => Err(format!("it broke {broken:.200?}")),
                        None => check_agreement(&stores, &self.incoming),
                    }
                });
                outcome.map_err(|fault| format!("after event {number}, {event:?}: {fault}"))?;
            }
        }
        Ok(())
    }

    /// Half of the cuts come just before a sync, when the most is at stake.
    fn pick_event(&self, random: &mut StdRng) -> usize {
        let any = random.random_range(0..self.events.len());
        let is_sync = |(event, ..): &(Event, _, _)| matches!(event, Event::Sync(_));
        match self.events[any + 1..].iter().position(is_sync) {
            Some(distance) if random.random_bool(0.5) => any + distance,
            _ => any,
        }
    }
}

/// A linked profile whose daemon has never run, and is recorded.
fn recorded_bed() -> (Bed, Disk) {
    let bed = Bed::seeded().fallible();
    let disk = Disk::holding(&read_image(&bed.profile_folder(PROFILE)));
    (bed, disk)
}

fn seeded_random() -> StdRng {
    StdRng::seed_from_u64(setting("WA_FAULT_SEED", 1))
}

#[test]
fn no_power_cut_breaks_a_promise() {
    let cuts = setting("WA_POWER_CUTS", 400);
    let profiles = cuts.div_ceil(ROUNDS_FOR_EACH_PROFILE * MOST_CUTS_IN_A_ROUND);
    let cuts_in_a_round = cuts.div_ceil(profiles * ROUNDS_FOR_EACH_PROFILE);
    let mut random = seeded_random();
    for profile in 1..=profiles {
        let (bed, mut disk) = recorded_bed();
        let load = Load::new(&bed, bed.machine().record());
        for _ in 0..ROUNDS_FOR_EACH_PROFILE {
            let trace = bed.machine().record();
            load.start_over();
            bed.ready();
            load.run(&mut random);
            kill_in_mid_work(&load, &mut random);
            let recording = Recording::read(disk, &trace, &load);
            assert_eq!(recording.cut(cuts_in_a_round, &mut random, |_| false), Ok(()));

            // The server has seen all of the recording, so only a cut at its end can go on.
            let image = recording.end().cut(&mut random);
            write_image(&image, &bed.profile_folder(PROFILE));
            disk = Disk::holding(&image);
        }
        assert_all_arrives_once(&load);
        let done = profile * ROUNDS_FOR_EACH_PROFILE;
        println!("{} cuts opened, and {done} that the daemon went on from", done * cuts_in_a_round);
    }
}

fn kill_in_mid_work(load: &Load<'_>, random: &mut StdRng) {
    let Load { bed, .. } = load;
    let (sending, _) = load.start_sending(random);
    bed.machine().kill_at_write(&Store::ALL, random.random_range(0..60));
    while bed.machine().failed_writes() == 0 {
        load.deliver(random);
        let is_over = || bed.machine().failed_writes() > 0;
        bed.sim.wait_until("the acks or the kill", |sim| sim.status().queued == 0 || is_over());
    }
    bed.machine().mend_disk();
    drop(sending);
    bed.kill_daemon();
}

/// A session that a cut had forked would leave a message unread, on one side or the other.
fn assert_all_arrives_once(load: &Load<'_>) {
    let Load { bed, .. } = load;
    bed.ready();
    let outgoing = load.outgoing.lock().unwrap();
    for command in outgoing.iter() {
        bed.until(&command.iter().map(String::as_str).collect::<Vec<_>>(), |_| true);
    }
    bed.until(&["outbox", "list"], |list| list["items"].get(0).is_none());
    let at_bob = bed.sim.received().into_iter().filter(|copy| copy.to == BOB.id());
    let at_bob: BTreeSet<_> = at_bob.map(|copy| (copy.text.unwrap(), copy.id)).collect();
    let arrived: Vec<_> = at_bob.iter().map(|(text, _)| text).collect();
    let mut texts: Vec<_> = outgoing.iter().map(|command| &command[3]).collect();
    texts.sort();
    assert_eq!(arrived, texts);

    let incoming = load.incoming.lock().unwrap();
    bed.sim.wait_until("every text to be stored", |_| {
        let rows: Vec<_> = CHATS.iter().flat_map(|chat| bed.messages(&chat.id())).collect();
        incoming.iter().all(|post| {
            let mut own = rows.iter().filter(|row| row["id"] == post.id);
            let text = own.next().and_then(|row| row["text"].as_str());
            text == post.message.conversation.as_deref() && own.next().is_none()
        })
    });
    bed.until(&["search", "messages", "in", "--all"], |hits| {
        let found = column(hits, "id");
        incoming.iter().all(|post| found.contains(&post.id))
    });
    bed.wa(&["store", "check"]).ok();
}

#[test]
fn the_recording_is_whole_and_the_cuts_notice_each_sync_that_is_taken_out() {
    let (bed, disk) = recorded_bed();
    let trace = bed.machine().record();
    let load = Load::new(&bed, trace.clone());
    let mut random = seeded_random();
    bed.ready();
    load.run(&mut random);
    bed.wa(&["messages", "send", "Bob", "later", "--at", "2100-01-01T00:00:00Z"]).ok();
    load.run(&mut random);
    bed.wa(&["daemon", "stop"]).ok();
    let recording = Recording::read(disk, &trace, &load);

    let (replayed, real) = (recording.end().whole(), read_image(&bed.profile_folder(PROFILE)));
    let paths = replayed.keys().chain(real.keys());
    let differing: Vec<_> = paths.filter(|path| replayed.get(*path) != real.get(*path)).collect();
    assert!(differing.is_empty(), "the trace lacks changes to {differing:?}");

    let files =
        ["keys.db-wal", "archive.redb", "archive.redb-wal", "journal.redb", "journal.redb-wal"];
    for synced in files.into_iter().chain(["outbox", ""]) {
        let outcome = recording.cut(300, &mut random, |path| path == Path::new(synced));
        println!("without the syncs of {synced:?}: {outcome:.200?}");
        assert!(outcome.is_err(), "nothing needs the syncs of {synced:?}");
    }
    let is_queued_text = |path: &Path| path.parent() == Some(Path::new("outbox"));
    assert!(recording.cut(300, &mut random, is_queued_text).is_err());
}
