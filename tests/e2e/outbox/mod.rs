//! The outbox, and what its tests share.

mod drafts;
mod ends;
mod queue;

use serde_json::Value;
use wa_sim::{ACCOUNT, Chat, Fault, Hold, Post, Received};
use wa_tests::Bed;

pub fn cut_link(bed: &Bed) {
    bed.sim.hold(Hold::Connections);
    bed.sim.fault(Fault::Disconnect);
    bed.until(&["account", "show"], |shown| shown["item"]["connection"] != "connected");
}

pub fn mend_link(bed: &Bed) {
    bed.sim.release(Hold::Connections);
    // It dials at once, where the daemon would wait out its pause.
    bed.wa(&["doctor", "--online"]).ok();
}

/// A linked bed whose daemon's clock the test can set.
fn with_clock() -> Bed {
    let bed = Bed::seeded().fallible();
    bed.ready();
    bed
}

/// Queues a text under itself as the operation id, and gives the outbox's message.
#[track_caller]
fn queue(bed: &Bed, chat: &str, text: &str, flags: &[&str]) -> Value {
    let send = ["messages", "send", chat, text, "--operation-id", text, "--queue"];
    bed.wa(&[&send, flags].concat()).item()["outbox"].take()
}

#[track_caller]
fn until_state(bed: &Bed, id: &str, state: &str) -> Value {
    bed.until(&["outbox", "show", id], |shown| shown["item"]["state"] == state)["item"].take()
}

/// Waits for a message from wa that holds `text`, and gives it as a post that can be answered.
#[track_caller]
pub fn seen_on_phone(bed: &Bed, chat: impl Into<Chat>, text: &str) -> Post {
    let chat = chat.into();
    let fits = |copy: &Received| {
        copy.chat_id == chat.id() && copy.text.as_ref().is_some_and(|it| it.contains(text))
    };
    let copy = bed
        .sim
        .wait_for(text, |sim| sim.received().into_iter().chain(sim.own_copies()).rfind(fits));
    Post::new(ACCOUNT, copy.message).with_id(copy.id).in_chat(chat)
}
