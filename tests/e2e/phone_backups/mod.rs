//! `store import` of a phone's own backup. `tests/backups` holds it against outside programs.

mod content;
mod keys;
mod merging;
mod untrusted;

use std::fs;

use serde_json::{Value, json};
use wa_tests::phone_backup::{Crypt15, database};
use wa_tests::{Bed, Ran};

const GROUP: &str = "15550100077-1500000000@g.us";
/// 24 March 2025, 18:05 UTC.
const START: i64 = 1_742_839_500;

pub fn write(bed: &Bed, name: &str, scripts: &[&str], more: &str) {
    database(&bed.folder().join(name), scripts, more);
}

fn write_encrypted(bed: &Bed, name: &str, scripts: &[&str], header: &Crypt15<'_>) {
    write(bed, name, scripts, "");
    let path = bed.folder().join(name);
    fs::write(&path, header.encrypt(&fs::read(&path).unwrap())).unwrap();
}

pub fn import(bed: &Bed, words: &[&str]) -> Ran {
    bed.wa(&[&["store", "import"], words].concat())
}

fn counts(ran: Ran) -> Value {
    json!([ran.item()["imported"], ran.item()["skipped"]])
}

/// The messages of March 2025.
fn march(bed: &Bed, chat: &str) -> Vec<Value> {
    bed.wa(&["store", "export", chat, "--until", "2025-04-01"]).lines()
}

#[track_caller]
fn says(ran: Ran, reason: &str, advice: &str) {
    assert!(ran.fails(2, reason)["message"].as_str().unwrap().contains(advice), "{ran:#?}");
}
