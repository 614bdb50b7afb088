//! Every write beyond a plain text, judged by what the other side or the account's phone got.

mod account;
mod albums;
pub mod buttons;
mod channels;
mod chats;
mod communities;
mod downloads;
mod files;
pub mod fixtures;
mod groups;
mod guards;
mod labels;
mod letters;
mod messages;
mod polls;
mod profiles;
mod statuses;
mod texts;

use wa_sim::{Person, Post, wa};
use wa_tests::Bed;

/// Runs a write that must succeed, and returns the message that it brought to `reader`'s phone.
#[track_caller]
fn arrives(bed: &Bed, reader: Person, args: &[&str]) -> wa::Message {
    let before = bed.sim.received().len();
    bed.wa(args).ok();
    bed.sim.wait_for("a copy", |sim| {
        sim.received().into_iter().skip(before).find(|it| it.to == reader.id()).map(|it| it.message)
    })
}

/// Delivers a post, and returns it once it is stored.
#[track_caller]
fn held(bed: &Bed, post: Post) -> Post {
    bed.receive([&post]);
    post
}

/// Sends a text, and returns its id.
#[track_caller]
fn said(bed: &Bed, chat: &str, text: &str) -> String {
    bed.wa(&["messages", "send", chat, text]).item()["message"]["id"].as_str().unwrap().to_owned()
}
