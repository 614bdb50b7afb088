//! Signals, time limits and a daemon that goes away, before and after a write was submitted.

use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use wa_sim::{BOB, Hold, Post};
use wa_tests::{Bed, Running};

/// A send that has reached the server and waits for its ack.
fn send_in_flight(bed: &Bed) -> Running {
    let before = bed.sim.held(Hold::Sends);
    let send = bed.spawn(&["messages", "send", "Bob", "hello"]);
    bed.sim.wait_until("the send to arrive", |sim| sim.held(Hold::Sends) > before);
    send
}

#[track_caller]
fn assert_names_the_write(bed: &Bed, error: &Value) {
    assert_eq!(error["retry"]["safe"], false);
    let id = error["details"]["operation_id"].as_str().unwrap();
    assert_eq!(bed.wa(&["sends", "show", id]).item()["kind"], "messages.send");
}

#[test]
fn a_signal_during_a_write_names_its_operation() {
    let bed = Bed::linked();
    bed.sim.hold(Hold::Sends);
    for (signal, code) in [(Signal::SIGINT, 130), (Signal::SIGTERM, 143)] {
        let send = send_in_flight(&bed);
        send.signal(signal);
        assert_names_the_write(&bed, &send.finish().fails(code, "command.cancelled"));
        bed.sim.release(Hold::Sends);
        bed.sim.hold(Hold::Sends);
    }
}

#[test]
fn a_daemon_that_dies_during_a_write_leaves_the_outcome_unknown() {
    let bed = Bed::linked();
    bed.sim.hold(Hold::Sends);
    let send = send_in_flight(&bed);
    bed.kill_daemon();
    assert_names_the_write(&bed, &send.finish().fails(14, "engine.stopped-mid-write"));
}

#[test]
fn a_frozen_daemon_is_a_timeout_for_a_read_and_unknown_for_a_write() {
    let bed = Bed::linked();
    kill(bed.daemon_pid().unwrap(), Signal::SIGSTOP).unwrap();
    let read = bed.spawn(&["chats", "list", "--timeout=1s"]);
    let write =
        bed.spawn(&["messages", "send", "Bob", "hi", "--timeout=1s", "--operation-id=frozen"]);
    assert_eq!(read.finish().fails(9, "command.timed-out")["retry"]["safe"], true);
    assert_eq!(write.finish().fails(14, "outcome.unknown")["details"]["operation_id"], "frozen");
}

#[test]
fn a_persistent_command_ends_with_0_on_sigint_and_143_on_sigterm() {
    let bed = Bed::linked();
    bed.receive([&Post::text(BOB, "hello")]);
    for (count, signal, code) in [
        (None, Signal::SIGINT, 0),
        (None, Signal::SIGTERM, 143),
        (Some("--count=2"), Signal::SIGINT, 130),
    ] {
        let watch = Running::start(bed.command(&["watch", "--after=start"]).args(count), "");
        watch.line();
        watch.signal(signal);
        assert_eq!(watch.finish().code, code);
    }
    let error = bed.wa(&["watch", "--count=1", "--timeout=1s"]).fails(9, "command.timed-out");
    assert!(error["details"]["cursor"].is_string(), "{error}");
}

#[test]
fn a_reader_that_has_stalled_does_not_keep_a_signal_out() {
    let bed = Bed::linked();
    bed.receive(&[(); 3].map(|()| Post::text(BOB, "long ".repeat(12_000))));
    let mut list =
        bed.command(&["messages", "list", "Bob"]).stdout(Stdio::piped()).spawn().unwrap();
    // Once the first byte is out, the rest is more than the pipe holds.
    std::io::Read::read_exact(list.stdout.as_mut().unwrap(), &mut [0]).unwrap();
    kill(Pid::from_raw(list.id().cast_signed()), Signal::SIGTERM).unwrap();
    assert_eq!(list.wait().unwrap().code(), Some(143));
}

#[test]
fn watch_waits_for_a_killed_daemon_and_misses_nothing() {
    let bed = Bed::linked();
    bed.receive([&Post::text(BOB, "before")]);
    let watch =
        bed.spawn(&["watch", "--after=start", "--count=3", "--timeout=2m", "--json=message.text"]);
    assert_eq!(watch.line()["message"]["text"], "before");
    bed.kill_daemon();
    assert!(watch.stderr_line().contains("warning"));
    bed.sim.say(BOB, "meanwhile");
    assert_eq!(bed.wa(&["daemon", "status"]).item()["running"], false);

    bed.ready();
    bed.receive([&Post::text(BOB, "after"), &Post::text(BOB, "one too many")]);
    let rest: Vec<_> =
        watch.finish().lines().into_iter().map(|mut it| it["message"]["text"].take()).collect();
    assert_eq!(rest, ["meanwhile", "after"]);
}
