//! Counting a million messages.

use crate::measure::{TRUE, medians};
use crate::worlds::{MILLION, STANDARD_MESSAGES};
use crate::{Table, Worlds};

pub fn run(worlds: &Worlds, table: &mut Table) {
    let bed = &worlds.million().bed;
    for by in ["chat", "day"] {
        let stats = ["stats", "messages", "show", "--by", by];
        assert_eq!(bed.wa(&stats).item()["total"], MILLION + STANDARD_MESSAGES);
        let mut command = bed.command(&stats);
        command.env("TZ", "Europe/Berlin");
        let [nothing, time] = medians([bed.program("/bin/true"), command]);
        table.ratio(&format!("`{}`", stats.join(" ")), time, (TRUE, nothing), 60.0);
    }
}
