//! Search, stats and the store.

use super::Sample;

pub const SAMPLES: &[Sample] = &[
    Sample("search messages", |_| words!["ladder"]),
    Sample("stats messages show", |_| words![]),
    Sample("stats chats show", |_| words!["Book club"]),
    Sample("store status", |_| words![]),
    Sample("store check", |_| words![]),
    Sample("store export", |_| words!["--output", "all.jsonl"]),
    Sample("store import", |bed| {
        std::fs::write(bed.folder().join("chat.txt"), "24/03/2025, 18:05 - Robin: hi").unwrap();
        words!["chat.txt", "--chat", "Bob", "--me", "Robin"]
    }),
    Sample("store fetch-files", |_| words![]),
    Sample("store backup", |_| words!["backup"]),
    Sample("store prune", |_| words!["--older-than", "30d"]),
    Sample("store restore", |_| words!["backup"]),
    Sample("store rebuild", |_| words![]),
    Sample("store compact", |_| words![]),
    Sample("store reset-journal", |bed| {
        bed.wa(&["daemon", "stop"]).ok();
        std::fs::write(bed.profile_folder(wa_tests::PROFILE).join("journal.redb"), "").unwrap();
        words![]
    }),
];
