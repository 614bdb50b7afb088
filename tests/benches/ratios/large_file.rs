//! A 500 MB file goes up and comes down, in little memory, while other commands are answered.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use rand::Rng;
use wa_tests::{Bed, Ran};

use crate::measure::{self, Usage};
use crate::{Table, Worlds};

const MEGABYTE: usize = 1_000_000;
const MEGABYTES: usize = 500;
const REACH_MEGABYTES: u64 = 50;
const OTHER_COMMAND: [&str; 2] = ["chats", "list"];

pub fn run(_: &Worlds, table: &mut Table) {
    let bed = Bed::linked();
    let path = |name| bed.folder().join(name);
    let (mut file, mut piece) = (File::create(path("original")).unwrap(), vec![0; MEGABYTE]);
    for _ in 0..MEGABYTES {
        rand::rng().fill_bytes(&mut piece);
        file.write_all(&piece).unwrap();
    }
    let [idle] = measure::medians([bed.command(&OTHER_COMMAND)]);
    let before = Usage::of_daemon(&bed).peak_bytes;

    let send = ["messages", "send", "Bob", "--file", "original"];
    let sent = transfer(&bed, table, "sending 500 MB", &send, idle).item();
    bed.sim
        .download_to(&bed.sim.wait_received(1)[0].message, File::create(path("on-phone")).unwrap());
    assert_same(&path("original"), &path("on-phone"));
    std::fs::remove_file(path("on-phone")).unwrap();

    let id = sent["message"]["id"].as_str().unwrap();
    let download = ["messages", "download", "Bob", id, "--output", "back"];
    transfer(&bed, table, "downloading 500 MB", &download, idle).ok();
    assert_same(&path("original"), &path("back"));
    let growth = Usage::of_daemon(&bed).peak_bytes - before;
    table.size("Growth of `wad` over both transfers", growth, REACH_MEGABYTES);
}

fn transfer(bed: &Bed, table: &mut Table, work: &str, args: &[&str], idle: Duration) -> Ran {
    let (start, mut running) = (Instant::now(), bed.spawn(args));
    let (mut peak, mut others) = (0, Vec::new());
    while !running.has_ended() {
        peak = peak.max(measure::memory(running.pid(), "VmHWM:").unwrap_or(0));
        others.push(measure::time(&mut bed.command(&OTHER_COMMAND)));
        std::thread::sleep(Duration::from_millis(20));
    }
    let (time, slowest) = (start.elapsed(), others.iter().max().copied().unwrap_or_default());
    table.note(&format!("Time for {work}"), &format!("{time:.2?}"));
    table.size(&format!("Peak of `wa` while {work}"), peak, REACH_MEGABYTES);
    let busy = measure::median(&mut others);
    table.ratio(&format!("`chats list` while {work}"), busy, ("at rest", idle), 10.0);
    table.note(&format!("Slowest `chats list` while {work}"), &format!("{slowest:.2?}"));
    running.finish()
}

fn assert_same(one: &Path, other: &Path) {
    let files = [one, other].map(|path| File::open(path).unwrap());
    for megabyte in 0..=MEGABYTES {
        let [one, other] = files.each_ref().map(|file| {
            let mut piece = Vec::new();
            file.take(MEGABYTE as u64).read_to_end(&mut piece).unwrap();
            piece
        });
        assert!(one == other, "the files differ in megabyte {megabyte}");
    }
}
