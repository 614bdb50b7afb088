//! The few messages that every simulated account starts with.

use crate::{ACCOUNT, ALICE, ALICE_OTHER, BOB, BOOK_CLUB, Chat, Person, Post};

const SCRIPT: [(Chat, Person, &str); 12] = [
    (Chat::Private(ALICE_OTHER), ALICE_OTHER, "Your parcel was left at my door."),
    (Chat::Private(ALICE_OTHER), ACCOUNT, "Thanks, I'll fetch it tonight."),
    (Chat::Private(ALICE_OTHER), ALICE_OTHER, "Any time after six is fine."),
    (Chat::Group(BOOK_CLUB), ALICE, "Which novel shall we read next?"),
    (Chat::Group(BOOK_CLUB), BOB, "Something short, please."),
    (Chat::Group(BOOK_CLUB), ACCOUNT, "I'll bring three to choose from."),
    (Chat::Private(BOB), BOB, "Could I borrow your ladder on Saturday?"),
    (Chat::Private(BOB), ACCOUNT, "Of course. It's in the shed."),
    (Chat::Private(BOB), BOB, "Great, I'll come by at ten."),
    (Chat::Private(ALICE), ALICE, "Lunch on Thursday?"),
    (Chat::Private(ALICE), ACCOUNT, "Yes! The usual place?"),
    (Chat::Private(ALICE), ALICE, "See you there at noon."),
];

/// Three messages in each standard chat, a minute apart from `start` on.
pub fn standard(start: i64) -> impl Iterator<Item = Post> {
    (0..).zip(SCRIPT).map(move |(n, (chat, from, text))| {
        Post::text(from, text).in_chat(chat).with_id(format!("3A5D{n:016X}")).at(start + n * 60)
    })
}
