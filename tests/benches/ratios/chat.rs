//! `wa chat` shows its first screen at once, and uses no CPU while nothing happens.

use std::fs;
use std::thread;
use std::time::Duration;

use wa_tests::{Bed, Terminal};

use crate::measure::{TRUE, median, time};
use crate::{Table, Worlds};

const RUNS: usize = 51;
const REST: Duration = Duration::from_secs(10);

pub fn run(worlds: &Worlds, table: &mut Table) {
    let bed = &worlds.million().bed;
    let (mut nothing, mut first_screens) = (Vec::new(), Vec::new());
    for _ in 0..RUNS {
        nothing.push(time(&mut bed.program("/bin/true")));
        first_screens.push(first_screen(bed).1);
    }
    let work = "`chat`, to its first screen of chats and messages";
    table.ratio(work, median(&mut first_screens), (TRUE, median(&mut nothing)), 15.0);

    let (mut terminal, _) = first_screen(bed);
    terminal.sees("● online");
    // Opening a chat marks it as read, which is not yet rest.
    thread::sleep(Duration::from_secs(2));
    let before = cpu_time(&terminal);
    thread::sleep(REST);
    let used = cpu_time(&terminal).saturating_sub(before);
    table.ratio("`chat` at rest, CPU time", used, ("the time that passed", REST), 0.0001);
}

fn first_screen(bed: &Bed) -> (Terminal, Duration) {
    let mut terminal = Terminal::with_size(bed.command(&["chat", "Alice Example"]), 120, 40);
    // A message has its time of day beside it, right of the list.
    let is_message = |line: &str| line.split_once('│').is_some_and(|(_, pane)| pane.contains(':'));
    terminal.until(|screen| screen.lines().filter(|line| is_message(line)).count() >= 5);
    let time = terminal.started_at().elapsed();
    (terminal, time)
}

/// Of all its threads, to the nanosecond.
fn cpu_time(terminal: &Terminal) -> Duration {
    let threads = fs::read_dir(format!("/proc/{}/task", terminal.pid())).unwrap();
    let nanoseconds = threads.map(|thread| {
        let counts = fs::read_to_string(thread.unwrap().path().join("schedstat")).unwrap();
        counts.split(' ').next().unwrap().parse::<u64>().unwrap()
    });
    Duration::from_nanos(nanoseconds.sum())
}
