//! The files that are kept on this machine.

mod fetching;
mod leaving;

use std::fs;

use wa_sim::{BOB, MediaKind, Post};
use wa_tests::{Bed, PROFILE};

fn file(bed: &Bed, kind: MediaKind, content: &[u8]) -> Post {
    Post::new(BOB, bed.sim.attach(kind, content, None))
}

/// The contents of the profile's folder of files, sorted.
pub fn on_disk(bed: &Bed) -> Vec<String> {
    let entries = fs::read_dir(bed.profile_folder(PROFILE).join("files")).into_iter().flatten();
    let mut contents: Vec<_> =
        entries.map(|entry| fs::read_to_string(entry.unwrap().path()).unwrap()).collect();
    contents.sort();
    contents
}

#[track_caller]
fn await_kept(bed: &Bed, post: &Post) {
    bed.until(&["messages", "show", "Bob", &post.id], |shown| {
        shown["item"]["attachments"][0]["kept"] == true
    });
}

#[track_caller]
pub fn content(bed: &Bed, id: &str) -> String {
    let ran = bed.wa(&["messages", "download", "Bob", id, "--output", "-"]);
    assert_eq!(ran.code, 0, "{ran:#?}");
    ran.stdout
}
