//! The screen says no more than is known, and loses no text.

use std::collections::BTreeSet;

use nix::sys::signal::{Signal, kill};
use wa_sim::{BOB, Fault, Hold};
use wa_tests::Bed;

use super::{arrived, chat, control, select_last};
use crate::outbox::{cut_link, mend_link};

#[test]
fn pending_refused_and_unknown_each_look_different() {
    let bed = Bed::linked();
    let mut terminal = chat(&bed, "Bob");
    bed.sim.hold(Hold::Sends);
    bed.sim.fault(Fault::Nack { code: 479 });
    terminal.type_in("Helo\r");
    terminal.sees("… sending");
    bed.sim.release(Hold::Sends);
    terminal.sees("✗ not sent");

    select_last(&mut terminal, "Helo");
    bed.sim.fault(Fault::AckLost);
    terminal.type_in("e\x7flo\r");
    terminal.sees("? unknown");
    select_last(&mut terminal, "Hello");
    terminal.type_in("e");
    terminal.sees("cannot be changed");
    terminal.type_in("\r");
    terminal.until(|screen| screen.contains("You · ✓✓\n") || screen.contains("You · ✓✓  "));
    let copies = bed.sim.wait_received(2);
    assert_eq!(copies.iter().map(|copy| &copy.id).collect::<BTreeSet<_>>().len(), 1);
    assert_eq!(copies[0].text.as_deref(), Some("Hello"));
}

#[test]
fn offline_shows_and_messages_wait_in_the_outbox_in_order() {
    let bed = Bed::linked();
    let mut terminal = chat(&bed, "Bob");
    cut_link(&bed);
    terminal.sees("○ ");
    terminal.type_in("one\rtwo\r");
    terminal.until(|screen| screen.matches("◷ in the outbox").count() == 2);
    mend_link(&bed);
    terminal.until(|screen| screen.contains("● online") && !screen.contains('◷'));
    assert_eq!(arrived(&bed, 2), ["one", "two"]);
}

#[test]
fn the_hourly_limit_is_named_and_the_outbox_offered_without_taking_a_key() {
    let bed = Bed::linked();
    bed.settings("sends_per_hour = 1");
    let mut terminal = chat(&bed, "Bob");
    terminal.type_in("one\rtwo\r");
    terminal.sees("The hourly limit is reached. Ctrl-Y");
    terminal.type_in("yes");
    terminal.sees("> yes");
    assert_eq!(bed.wa(&["outbox", "list"]).ok()["items"], serde_json::json!([]));
    terminal.type_in(&control('y'));
    terminal.sees("◷ in the outbox");
    assert_eq!(bed.wa(&["outbox", "list"]).ok()["items"][0]["text"], "two");
}

#[test]
fn a_permission_that_asks_is_asked() {
    let bed = Bed::linked();
    bed.settings(r#"permissions."messages.send" = "ask""#);
    let mut terminal = chat(&bed, "Bob");
    terminal.type_in("Sure?\r");
    terminal.sees("Ctrl-Y");
    assert!(bed.sim.received().is_empty());
    terminal.type_in(&control('y'));
    assert_eq!(arrived(&bed, 1), ["Sure?"]);
}

#[test]
fn a_kill_loses_neither_the_text_box_nor_a_message_on_its_way() {
    let bed = Bed::linked();
    let mut terminal = chat(&bed, "Bob");
    bed.sim.hold(Hold::Sends);
    terminal.type_in("first\rsecond\rhalf a thou");
    terminal.sees("> half a thou");
    bed.sim.wait_until("the first", |sim| sim.held(Hold::Sends) == 1);
    let mut other = chat(&bed, "Bob");
    other.sees("> half a thou");
    assert!(!other.screen().contents().contains("second"), "it is still the first screen's");
    drop(other);
    kill(terminal.pid(), Signal::SIGKILL).unwrap();
    drop(terminal);
    bed.sim.release(Hold::Sends);

    let mut terminal = chat(&bed, "Bob");
    terminal.sees("> half a thou");
    terminal.until(|screen| screen.contains("It never left.") && !screen.contains("unknown"));
    select_last(&mut terminal, "second");
    terminal.type_in("\r");
    assert_eq!(arrived(&bed, 2), ["first", "second"]);
}

#[test]
fn it_outlives_the_daemon() {
    let bed = Bed::linked();
    let mut terminal = chat(&bed, "Bob");
    bed.wa(&["daemon", "stop"]).ok();
    terminal.sees("The daemon has stopped");
    bed.sim.say(BOB, "Meanwhile");
    bed.ready();
    terminal.sees("       Meanwhile");
    bed.kill_daemon();
    terminal.sees("The daemon has stopped");
    terminal.type_in("Still here\r");
    assert_eq!(arrived(&bed, 1), ["Still here"]);
}
