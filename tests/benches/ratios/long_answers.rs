//! `--all`, whose cost must grow no faster than its answer.

use std::io::Read;
use std::process::Stdio;
use std::time::Duration;

use nix::unistd::Pid;
use wa_sim::history::COMMON_WORD;
use wa_tests::Bed;

use crate::measure::{Usage, cpu_time, memory};
use crate::worlds::{MILLION, World};
use crate::{Table, Worlds};

const ALL: [&str; 3] = ["--all", "--max-output-bytes", "0"];

pub fn run(worlds: &Worlds, table: &mut Table) {
    let bed = &worlds.million().bed;
    let tenth = search_time(&World::filled(MILLION / 10).bed);
    table.ratio(
        "`search --all`, CPU time for 70,000 hits",
        search_time(bed),
        ("for 7,000", tenth),
        12.0,
    );

    let mut list = bed.command(&["messages", "list", "Alice Example", "--json"]);
    let mut wa = list.args(ALL).stdout(Stdio::piped()).spawn().unwrap();
    let (mut stdout, pid) = (wa.stdout.take().unwrap(), Pid::from_raw(wa.id().cast_signed()));
    let (mut output_bytes, mut peak_bytes) = (0, 0);
    let mut piece = vec![0; 1 << 16];
    while let count @ 1.. = stdout.read(&mut piece).unwrap() {
        output_bytes += count as u64;
        peak_bytes = memory(pid, "VmHWM:").unwrap_or(peak_bytes);
    }
    assert!(wa.wait().unwrap().success());
    let work = "`messages list --all --json`, peak memory of `wa`";
    table.size_ratio(work, peak_bytes, ("its output", output_bytes), 2.0);
}

/// Of `wa` and the daemon together.
fn search_time(bed: &Bed) -> Duration {
    const RUNS: u32 = 5;
    let mut search = bed.command(&["search", "messages", COMMON_WORD, "--jsonl"]);
    search.args(ALL);
    let before = Usage::of_daemon(bed).cpu;
    let client: Duration = (0..RUNS).map(|_| cpu_time(&mut search)).sum();
    (client + Usage::of_daemon(bed).cpu - before) / RUNS
}
