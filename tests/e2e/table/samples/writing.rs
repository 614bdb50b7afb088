//! The writes beyond a plain text, and the reads that belong to them.

use wa_sim::{ACCOUNT, ALICE, BOB, BOOK_CLUB, GroupChange, MediaKind, Person, Post, STRANGER};
use wa_tests::Bed;

use super::Sample;
use crate::writes::buttons::with_buttons;

const CLUB: &str = "Book club";

fn held(bed: &Bed, post: Post) -> String {
    bed.receive([&post]);
    post.id
}

fn own(bed: &Bed) -> String {
    held(bed, Post::text(ACCOUNT, "mine").in_chat(BOB))
}

fn applicant(bed: &Bed, person: Person) -> String {
    bed.sim.change_group(BOOK_CLUB, person, GroupChange::AskToJoin);
    person.id()
}

fn invite(bed: &Bed) -> String {
    bed.sim.group(bed.sim.create_foreign_group(BOB, "Choir", &[])).link()
}

pub const SAMPLES: &[Sample] = &[
    Sample("messages download", |bed| {
        words!["Bob", held(bed, Post::new(BOB, bed.sim.attach(MediaKind::Image, b"pixels", None)))]
    }),
    Sample("messages open", |bed| {
        words!["Bob", held(bed, Post::new(BOB, bed.sim.attach(MediaKind::Image, b"pixels", None)))]
    }),
    Sample("messages view", |bed| {
        words![
            "Bob",
            held(bed, Post::new(BOB, bed.sim.attach(MediaKind::Document, b"notes", None)))
        ]
    }),
    Sample("messages edit", |bed| words!["Bob", own(bed), "edited"]),
    Sample("messages delete", |bed| words!["Bob", own(bed), "--for-everyone"]),
    Sample("messages forward", |bed| words!["Bob", own(bed), "--to", CLUB]),
    Sample("messages star", |bed| words!["Bob", own(bed)]),
    Sample("messages unstar", |bed| words!["Bob", own(bed)]),
    Sample("messages pin", |bed| words!["Bob", own(bed)]),
    Sample("messages unpin", |bed| words!["Bob", own(bed)]),
    Sample("reactions add", |bed| words!["Bob", own(bed), "👍"]),
    Sample("reactions remove", |bed| words!["Bob", own(bed)]),
    Sample("polls create", |_| words!["Bob", "When?", "now", "later"]),
    Sample("polls vote", |bed| words!["Bob", held(bed, Post::poll(BOB, "When?", &["now"])), "now"]),
    Sample("statuses post", |_| words!["hello"]),
    Sample("statuses delete", |bed| {
        words![bed.wa(&["statuses", "post", "brief"]).item()["message"]["id"].as_str().unwrap()]
    }),
    Sample("messages press", |bed| words!["Bob", held(bed, with_buttons(&[("y", "Yes")])), "Yes"]),
    Sample("chats mark-read", |_| words!["Bob"]),
    Sample("chats mark-unread", |_| words!["Bob"]),
    Sample("chats mute", |_| words!["Bob", "--for", "1h"]),
    Sample("chats unmute", |_| words!["Bob"]),
    Sample("chats archive", |_| words!["Bob"]),
    Sample("chats unarchive", |_| words!["Bob"]),
    Sample("chats pin", |_| words!["Bob"]),
    Sample("chats unpin", |_| words!["Bob"]),
    Sample("chats typing", |_| words!["Bob"]),
    Sample("chats clear", |_| words!["Bob"]),
    Sample("chats delete", |_| words!["Bob"]),
    Sample("chats create", |_| words!["Chess", "Bob"]),
    Sample("chats inspect", |bed| words![invite(bed)]),
    Sample("chats join", |bed| words![invite(bed)]),
    Sample("chats leave", |_| words!["Chess"]),
    Sample("chats update", |_| words![CLUB, "--description", "Weekly"]),
    Sample("chats members list", |_| words![CLUB]),
    Sample("chats members remove", |_| words![CLUB, "Bob"]),
    Sample("chats members add", |_| words![CLUB, "Bob"]),
    Sample("chats admins add", |_| words![CLUB, "Bob"]),
    Sample("chats admins remove", |_| words![CLUB, "Bob"]),
    Sample("chats links show", |_| words![CLUB]),
    Sample("chats links reset", |_| words![CLUB]),
    Sample("chats requests reject", |bed| words![CLUB, applicant(bed, STRANGER)]),
    Sample("chats requests list", |bed| {
        applicant(bed, STRANGER);
        words![CLUB]
    }),
    Sample("chats requests confirm", |_| words![CLUB, STRANGER.id()]),
    Sample("channels follow", |bed| words![bed.sim.create_channel(ALICE, "Weather").link()]),
    Sample("channels list", |_| words![]),
    Sample("channels show", |_| words!["Weather"]),
    Sample("channels unfollow", |_| words!["Weather"]),
    Sample("contacts block", |_| words!["Bob"]),
    Sample("contacts blocked", |_| words![]),
    Sample("contacts unblock", |_| words!["Bob"]),
    Sample("account update", |_| words!["--about", "Reading"]),
    Sample("account privacy set", |_| words!["photo", "contacts"]),
    Sample("account privacy show", |_| words![]),
];
