//! What the real service and real phones do, as whatsmeow, mautrix and Baileys describe it.

mod businesses;
mod communities;
mod events;
mod keys;
mod parts;
mod report;
mod requests;
mod shared_state;

use wa_sim::{Side, Stanza};
use wa_tests::Bed;

/// The content of a message's file, as `wa` prints it.
#[track_caller]
fn file_of(bed: &Bed, chat: &str, id: &str) -> String {
    let printed = bed.wa(&["messages", "download", chat, id, "--output", "-"]);
    assert_eq!(printed.code, 0, "{}", printed.stderr);
    printed.stdout
}

/// The stanzas with this tag that one side has sent.
fn stanzas(bed: &Bed, from: Side, tag: &str) -> Vec<Stanza> {
    bed.sim.wire().into_iter().filter(|it| it.from == from && it.tag == tag).collect()
}
