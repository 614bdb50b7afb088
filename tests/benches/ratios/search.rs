//! A ranked search in a million messages.

use wa_sim::history::{COMMON_WORD, RARE_WORD};
use wa_tests::Bed;

use crate::measure::{TRUE, medians};
use crate::{Table, Worlds};

pub fn run(worlds: &Worlds, table: &mut Table) {
    measure(&worlds.million().bed, table, 10.0);
}

pub fn measure(bed: &Bed, table: &mut Table, common_reach: f64) {
    for (word, kind, reach) in
        [(RARE_WORD, "a rare word", 5.0), (COMMON_WORD, "a word in 7%", common_reach)]
    {
        let search = ["search", "messages", word];
        assert_eq!(wa_tests::column(&bed.wa(&search).ok(), "id").len(), 20);
        let [nothing, time] = medians([bed.program("/bin/true"), bed.command(&search)]);
        table.ratio(&format!("`search messages`, {kind}"), time, (TRUE, nothing), reach);
    }
}
