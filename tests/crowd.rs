//! 200 clients at once. It is a program of its own so that its load falls on no other test.
//!
//! `WA_FAULT_MESSAGES` makes a longer run.
#![cfg(target_os = "linux")]

use wa_sim::ALICE;
use wa_tests::{Bed, setting};

/// The daemon's open descriptors, and its memory in MB without mapped files.
fn footprint(bed: &Bed) -> (usize, u64) {
    let process = format!("/proc/{}", bed.daemon_pid().unwrap());
    let status = std::fs::read_to_string(format!("{process}/status")).unwrap();
    let kilobytes =
        status.split_whitespace().skip_while(|word| *word != "RssAnon:").nth(1).unwrap();
    (
        std::fs::read_dir(format!("{process}/fd")).unwrap().count(),
        kilobytes.parse::<u64>().unwrap() / 1000,
    )
}

#[test]
fn a_crowd_of_clients_meets_no_error_and_leaves_nothing_behind() {
    const WAVES: u64 = 4;
    let bed = Bed::linked();
    let per_wave = setting("WA_FAULT_MESSAGES", 400) / WAVES;
    let reads =
        [&["messages", "list", "Bob"][..], &["chats", "list"], &["inbox"], &["sends", "list"]];
    let commands: Vec<_> = reads
        .into_iter()
        .cycle()
        .take(19)
        .chain([&["messages", "send", "Bob", "hi"][..]])
        .collect();
    let (descriptors, _) = footprint(&bed);
    let mut megabytes = Vec::new();
    for _ in 0..WAVES {
        for start in (0..per_wave).step_by(1000) {
            (start..per_wave.min(start + 1000))
                .for_each(|n| drop(bed.sim.say(ALICE, &format!("message {n}"))));
            let crowd = commands
                .iter()
                .cycle()
                .take(200)
                .map(|command| bed.spawn(&[command, &["--timeout", "2m"][..]].concat()));
            crowd.collect::<Vec<_>>().into_iter().for_each(|client| drop(client.finish().ok()));
            bed.sim.wait_delivered();
        }
        bed.sim.wait_until("descriptors to be closed", |_| footprint(&bed).0 <= descriptors + 16);
        megabytes.push(footprint(&bed).1);
    }
    println!("MB after each quarter: {megabytes:?}");
    assert_eq!(
        bed.wa(&["chats", "show", "Alice Example"]).item()["message_count"],
        per_wave * WAVES + 3
    );
    // The archive's cache may still be filling.
    assert!(megabytes[3] <= megabytes[1] + 64, "{megabytes:?}");
}
