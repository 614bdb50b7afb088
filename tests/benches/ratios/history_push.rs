//! The history that follows linking arrives in bounded memory, while the account is in use.

use wa_tests::Bed;

use crate::measure::{Usage, median, time};
use crate::worlds::{has_history, linking};
use crate::{Table, Worlds};

const MESSAGES: usize = 100_000;

pub fn run(_: &Worlds, table: &mut Table) {
    let bed = linking(Bed::empty(), MESSAGES);
    let bob = wa_sim::BOB.id();
    bed.until(&["chats", "show", &bob], |_| true);
    let (mut sends, mut reads) = (Vec::new(), Vec::new());
    while !has_history(&bed) {
        sends.push(time(&mut bed.command(&["messages", "send", &bob, "hello"])));
        reads.push(time(&mut bed.command(&["messages", "list", &bob])));
    }
    assert!(!sends.is_empty(), "the history came before anything was sent");
    assert_eq!(bed.sim.wait_received(sends.len()).len(), sends.len());
    bed.until(&["store", "status"], |status| status["item"]["index"] == "ready");

    table.size("A push of 100,000 messages, peak memory", Usage::of_daemon(&bed).peak_bytes, 250);
    for (work, times) in [("send", &mut sends), ("list", &mut reads)] {
        let (median, count) = (median(times), times.len());
        let measured = format!("median {median:.1?}, worst {:.1?} of {count}", times[count - 1]);
        table.note(&format!("`messages {work}` meanwhile"), &measured);
    }
}
