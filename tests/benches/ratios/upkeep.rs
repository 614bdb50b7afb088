//! Sends while a million messages are checked and compacted, and the memory after a prune.

use std::thread::sleep;
use std::time::Duration;

use wa_sim::BOB;

use crate::measure::{bytes_at_rest, time};
use crate::worlds::MILLION;
use crate::{Table, Worlds};

pub fn run(worlds: &Worlds, table: &mut Table) {
    let bed = &worlds.million().bed;
    for verb in ["check", "compact"] {
        let mut upkeep = bed.spawn(&["store", verb]);
        let mut longest = Duration::ZERO;
        while !upkeep.has_ended() {
            bed.sim.say(BOB, "meanwhile");
            longest =
                longest.max(time(&mut bed.command(&["messages", "send", "Bob Sample", "hi"])));
            sleep(Duration::from_millis(20));
        }
        upkeep.finish().ok();
        let work = format!("The slowest send during `store {verb}`, under traffic");
        table.amount(&work, longest.as_secs_f64(), "s", 0.5);
    }
    time(&mut bed.command(&["store", "prune", "--older-than", "730d", "--allow-dangerous"]));
    let left = bed.wa(&["account", "show"]).item()["messages"].as_u64().unwrap();
    assert!(left.abs_diff(MILLION as u64 / 2) < 10_000, "{left}");
    table.size("Memory at rest after `store prune` of half", bytes_at_rest(bed), 60);
}
