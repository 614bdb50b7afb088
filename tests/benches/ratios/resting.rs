//! What the daemon costs while nothing happens, and how soon it is back after a kill.

use std::thread::sleep;
use std::time::Duration;

use wa_tests::{Bed, PROFILE};

use crate::baileys::{self, Baileys};
use crate::measure::{TRUE, Usage, median, medians, time};
use crate::{Table, Worlds};

const IDLE: Duration = Duration::from_secs(10);

/// The resident memory of a new daemon, a while after its profiles have connected and answered.
fn idle_bytes(bed: &Bed, profiles: &[String]) -> u64 {
    time(bed.command(&["daemon", "restart"]).env_remove("WA_LOG"));
    for profile in profiles {
        bed.until(&[profile, "account", "show"], |it| it["item"]["connection"] == "connected");
        bed.until(&[profile, "messages", "list", "Alice Example"], |it| it["items"][0].is_object());
    }
    sleep(IDLE);
    Usage::of_daemon(bed).resident_bytes
}

pub fn memory(worlds: &Worlds, table: &mut Table) {
    let (idle, _) = Baileys::linked().run("idle", &[&IDLE.as_secs().to_string()]);
    let ours = idle_bytes(&worlds.million().bed, &[PROFILE.to_owned()]);
    let theirs = (baileys::NAME, idle["rss_bytes"].as_u64().unwrap());
    table.size_ratio("Idle memory, a million messages", ours, theirs, 0.5);

    let bed = Bed::empty();
    let profiles: Vec<_> = (0..10).map(|n| format!("p{n}")).collect();
    let [one, ten] = [(0, 1), (1, 10)].map(|(from, to)| {
        profiles[from..to].iter().for_each(|profile| bed.seed(profile));
        // The first start takes in the history, which is not idling.
        idle_bytes(&bed, &profiles[..to]);
        idle_bytes(&bed, &profiles[..to])
    });
    table.size_ratio("Idle memory, ten profiles", ten, ("one profile", one), 3.0);
}

pub fn restart(worlds: &Worlds, table: &mut Table) {
    measure_restart(&worlds.million().bed, table, 150.0);
}

pub fn measure_restart(bed: &Bed, table: &mut Table, reach: f64) {
    let round = |_| {
        bed.wa(&["messages", "send", "Bob Sample", "before the kill"]).ok();
        bed.kill_daemon();
        time(bed.command(&["messages", "list", "Alice Example"]).env_remove("WA_LOG"))
    };
    let ours = median(&mut (0..15).map(round).collect::<Vec<_>>());
    bed.ready();
    let [nothing] = medians([bed.program("/bin/true")]);
    table.ratio("`messages list` after `kill -9`", ours, (TRUE, nothing), reach);
}
