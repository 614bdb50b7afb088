//! Lists cost little more than starting a process, however large the archive.

use crate::measure::{TRUE, medians};
use crate::{Table, Worlds};

pub fn run(worlds: &Worlds, table: &mut Table) {
    let (large, small) = (&worlds.million().bed, &worlds.ten_thousand().bed);
    for list in [&["messages", "list", "Alice Example"][..], &["chats", "list"]] {
        assert_eq!(wa_tests::column(&large.wa(list).ok(), "id").len(), 20);
        let [nothing, at_large, at_small] =
            medians([large.program("/bin/true"), large.command(list), small.command(list)]);
        let work = format!("`{}`", list[..2].join(" "));
        table.ratio(&work, at_large, (TRUE, nothing), 4.0);
        table.ratio(&work, at_large, ("with 10,000 messages", at_small), 1.3);
    }
}
