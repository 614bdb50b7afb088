//! Sending, its guards and records, and the link.

use super::Sample;

pub const SAMPLES: &[Sample] = &[
    Sample("messages send", |_| words!["Bob Sample", "hello", "--operation-id", "sample"]),
    Sample("sends list", |_| words![]),
    Sample("sends show", |_| words!["sample"]),
    Sample("runs list", |_| words![]),
    Sample("runs show", |bed| words![bed.wa(&["inbox"]).ok()["meta"]["run_id"].as_str().unwrap()]),
    Sample("recipients add", |_| words!["Bob Sample"]),
    Sample("recipients list", |_| words![]),
    Sample("recipients remove", |_| words!["Bob Sample"]),
    Sample("recipients clear", |_| words![]),
    Sample("grants create", |_| words!["club", "--read", "Book club", "--expires", "30d"]),
    Sample("grants list", |_| words![]),
    Sample("grants show", |_| words!["club"]),
    Sample("grants revoke", |_| words!["club"]),
    Sample("flood show", |_| words![]),
    Sample("flood clear", |_| words![]),
    Sample("session start", |_| words!["phone", "--number", "15550100000"]),
    Sample("setup", |_| words![]),
    Sample("session end", |_| words![]),
    Sample("session passkey", |bed| {
        bed.wa(&["daemon", "stop"]).ok();
        let wad = crate::linking::linking_daemon(bed);
        let (linking, result) = crate::linking::passkey::waiting_link(bed);
        // Both must outlive this function, and end when the bed kills the daemon.
        std::mem::forget((wad, linking));
        words![result]
    }),
];
