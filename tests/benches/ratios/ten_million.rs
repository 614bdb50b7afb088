//! Ten million messages, in 5,000 chats, with 20,000 contacts.

use wa_sim::{ALICE, BOB, BOOK_CLUB, Post};
use wa_tests::{Bed, column};

use crate::measure::medians;
use crate::worlds::{MILLION, World};
use crate::{Table, Worlds, resting, search, stats};

pub fn run(worlds: &Worlds, table: &mut Table) {
    let World { bed, filling } = World::filled(10 * MILLION);
    bed.until(&["account", "show"], |it| it["item"]["contacts"].as_u64() >= Some(20_000));
    let status = bed.wa(&["store", "status"]).item();
    assert_eq!(status["chats"], 5_000);
    let disk = status["total_bytes"].as_u64().unwrap();
    let taken = format!("{:.0?} of CPU time, {} MB on the disk", filling.cpu, disk / 1_000_000);
    table.note("Ten million messages, stored and indexed", &taken);
    table.size("Its peak memory", filling.peak_bytes, 300);
    search::measure(&bed, table, 20.0);
    stats::measure(&bed, table, 10 * MILLION, 100.0);

    let small = &worlds.ten_thousand().bed;
    fill_inbox(&bed);
    fill_inbox(small);
    let commands: [&[&str]; 4] = [
        &["messages", "list", "Alice Example"],
        &["chats", "list"],
        &["inbox"],
        &["messages", "send", "Bob Sample", "hello"],
    ];
    for command in commands {
        let [at_large, at_small] = medians([bed.command(command), small.command(command)]);
        let work = format!("`{}`", command.join(" "));
        table.ratio(&work, at_large, ("with 10,000 messages", at_small), 1.3);
    }
    resting::measure_restart(&bed, table, 30.0);
}

fn fill_inbox(bed: &Bed) {
    let in_group = Post::text(BOB, "unread").in_chat(BOOK_CLUB);
    bed.receive([&Post::text(ALICE, "unread"), &in_group]);
    assert!(column(&bed.wa(&["inbox"]).ok(), "id").len() >= 2);
}
