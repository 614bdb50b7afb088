//! The archive and the feed.

use wa_sim::{ALICE, BOB, Chat, Post};
use wa_tests::Bed;

use super::Sample;

/// Delivers a post with those that follow it, and gives its id.
fn arrived(bed: &Bed, post: Post, after: fn(&Post) -> Option<Post>) -> String {
    bed.receive([&post].into_iter().chain(&after(&post)));
    post.id
}

fn from_bob(bed: &Bed) -> String {
    arrived(bed, Post::text(BOB, "hello"), |post| Some(post.reaction(BOB, "👍")))
}

pub const SAMPLES: &[Sample] = &[
    Sample("account list", |_| words![]),
    Sample("account show", |_| words![]),
    Sample("chats list", |_| words![]),
    Sample("chats show", |_| words!["Book club"]),
    Sample("contacts list", |_| words![]),
    Sample("contacts show", |_| words!["Bob"]),
    Sample("contacts lookup", |_| words!["+1 555 010 0009"]),
    Sample("contacts alias", |_| words!["Alice Other", "Neighbour"]),
    Sample("messages show", |bed| words!["Bob", from_bob(bed)]),
    Sample("messages context", |bed| words!["Bob", from_bob(bed)]),
    Sample("reactions list", |bed| words!["Bob", from_bob(bed)]),
    Sample("polls show", |bed| {
        let poll = Post::poll(BOB, "When?", &["Monday", "Friday"]);
        words!["Bob", arrived(bed, poll, |poll| Some(poll.vote(BOB, &["Friday"])))]
    }),
    Sample("messages list", |_| words!["Bob", "--limit", 3]),
    Sample("messages sync", |_| words!["Bob"]),
    Sample("inbox", |_| words![]),
    Sample("watch", |_| words!["--after", "start", "--events"]),
    Sample("statuses list", |bed| {
        arrived(bed, Post::text(ALICE, "On holiday").in_chat(Chat::Status), |_| None);
        words![]
    }),
    Sample("calls list", |bed| {
        bed.sim.call(BOB, false);
        bed.until(&["calls", "list"], |calls| calls["items"].get(0).is_some());
        words![]
    }),
];
