//! Counting a million messages.

use std::time::Instant;

use wa_tests::Bed;

use crate::measure::{TRUE, medians};
use crate::worlds::{MILLION, STANDARD_MESSAGES};
use crate::{Table, Worlds};

pub fn run(worlds: &Worlds, table: &mut Table) {
    measure(&worlds.million().bed, table, MILLION, 60.0);
}

pub fn measure(bed: &Bed, table: &mut Table, messages: usize, reach: f64) {
    for by in ["chat", "day"] {
        let stats = ["stats", "messages", "show", "--by", by];
        let start = Instant::now();
        assert_eq!(bed.wa(&stats).item()["total"], messages + STANDARD_MESSAGES);
        table.note(&format!("The first count by {by}"), &format!("{:.2?}", start.elapsed()));
        let mut command = bed.command(&stats);
        command.env("TZ", "Europe/Berlin");
        let [nothing, time] = medians([bed.program("/bin/true"), command]);
        table.ratio(&format!("`{}`", stats.join(" ")), time, (TRUE, nothing), reach);
    }
}
