//! A ranked search in a million messages.

use wa_sim::history::{COMMON_WORD, RARE_WORD};

use crate::measure::{TRUE, medians};
use crate::{Table, Worlds};

pub fn run(worlds: &Worlds, table: &mut Table) {
    let bed = &worlds.million().bed;
    for (word, kind, reach) in
        [(RARE_WORD, "a rare word", 5.0), (COMMON_WORD, "a word in 7%", 10.0)]
    {
        let search = ["search", "messages", word];
        assert_eq!(wa_tests::column(&bed.wa(&search).ok(), "id").len(), 20);
        let [nothing, time] = medians([bed.program("/bin/true"), bed.command(&search)]);
        table.ratio(&format!("`search messages`, {kind}"), time, (TRUE, nothing), reach);
    }
}
