//! The delay of a webhook, and what it takes to deliver a long queue.

use std::time::Instant;

use wa_sim::BOB;
use wa_tests::{Answer, Receiver};

use crate::backlog::{BACKLOG, pile_up};
use crate::measure::{median, memory};
use crate::traffic::connected;
use crate::{Table, Worlds};

pub fn delay(_: &Worlds, table: &mut Table) {
    // A daemon each, so that neither reader waits for the other.
    let (watched, hooked) = (connected(), connected());
    let watcher = watched.spawn(&["watch", "--after", "start"]);
    let receiver = Receiver::start();
    hooked.wa(&["webhooks", "add", "bench", &receiver.url()]).ok();
    let (mut lines, mut posts) = (Vec::new(), Vec::new());
    for number in 0..301 {
        let id = watched.sim.say(BOB, "hello");
        let start = Instant::now();
        assert_eq!(watcher.line()["message_id"], id);
        lines.push(start.elapsed());
        watched.sim.wait_delivered();

        let id = hooked.sim.say(BOB, "hello");
        let start = Instant::now();
        assert_eq!(receiver.wait_for(number).body["data"]["message_id"], id);
        posts.push(start.elapsed());
        hooked.sim.wait_delivered();
    }
    let yardstick = ("a line of `watch`", median(&mut lines));
    table.ratio("From the server to a webhook's receiver", median(&mut posts), yardstick, 3.0);
}

pub fn queue(_: &Worlds, table: &mut Table) {
    let bed = connected();
    let receiver = Receiver::start();
    receiver.answer(Answer::Status(410));
    bed.wa(&["webhooks", "add", "bench", &receiver.url()]).ok();
    pile_up(&bed.sim, BOB.into());
    bed.until(&["webhooks", "show", "bench"], |shown| shown["item"]["lag"] == BACKLOG);
    // So that what the backlog has left in memory hides no growth.
    bed.restart_daemon();

    receiver.answer(Answer::Status(204));
    let pid = bed.daemon_pid().unwrap();
    let resident_after = |deliveries| {
        receiver.wait_for(deliveries);
        memory(pid, "VmRSS:").unwrap()
    };
    let start = Instant::now();
    bed.wa(&["webhooks", "retry", "bench"]).ok();
    let early = resident_after(BACKLOG / 10);
    let late = resident_after(BACKLOG);
    table.note("10,000 waiting events, delivered", &format!("{:.2?}", start.elapsed()));
    table.size_ratio("The daemon's memory after them", late, ("after 1,000", early), 1.2);
}
