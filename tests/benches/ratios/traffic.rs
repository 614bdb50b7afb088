//! Sending, and the readers of `watch`.

use std::process::Stdio;
use std::time::Instant;

use wa_sim::BOB;
use wa_tests::Bed;

use crate::baileys::{self, Baileys};
use crate::measure::{TRUE, median, medians, number, time};
use crate::worlds::{has_history, linking};
use crate::{Table, Worlds, whatsmeow};

pub fn connected() -> Bed {
    connect(Bed::empty())
}

pub fn connect(bed: Bed) -> Bed {
    let bed = linking(bed, 0);
    bed.ready();
    assert!(has_history(&bed));
    bed
}

pub fn send(_: &Worlds, table: &mut Table) {
    let (baileys, bob) = (Baileys::linked(), BOB.id());
    let mut theirs: Vec<_> = (0..7).map(|_| baileys.run("send", &[&bob, "hello"]).1).collect();
    let bed = connected();
    let [ours] = medians([bed.command(&["messages", "send", &bob, "hello"])]);
    assert!(bed.sim.received().len() > 300);
    table.ratio("`messages send`, to the ack", ours, (baileys::NAME, median(&mut theirs)), 0.02);
    let warm = whatsmeow::seconds(&["send"]);
    let beside =
        format!("{warm:.2?}; `messages send` takes {:.2} × that", ours.div_duration_f64(warm));
    table.note("One call to a connected whatsmeow, to the ack", &beside);
}

pub fn watch(_: &Worlds, table: &mut Table) {
    let bed = connected();
    let watcher = bed.spawn(&["watch", "--after", "start"]);
    let (mut delays, mut nothing) = (Vec::new(), Vec::new());
    for _ in 0..301 {
        // The simulator encrypts within this call, and writes when it returns.
        let id = bed.sim.say(BOB, "hello");
        let start = Instant::now();
        assert_eq!(watcher.line()["message_id"], id);
        delays.push(start.elapsed());
        bed.sim.wait_delivered();
        nothing.push(time(&mut bed.program("/bin/true")));
    }
    table.ratio(
        "From the server to a line of `watch`",
        median(&mut delays),
        (TRUE, median(&mut nothing)),
        5.0,
    );
}

pub fn stalled_readers(_: &Worlds, table: &mut Table) {
    let bed = connected();
    let mut watch = bed.command(&["watch", "--after", "start"]);
    let readers: Vec<_> = (0..100).map(|_| watch.stdout(Stdio::piped()).spawn().unwrap()).collect();
    let pid = bed.daemon_pid().unwrap();
    let mut most_threads = 0;
    // Enough to fill every buffer between the daemon and a reader.
    for _ in 0..2000 {
        bed.sim.say(BOB, &"word ".repeat(400));
        bed.sim.wait_delivered();
        most_threads = most_threads.max(number(pid, "status", "Threads:").unwrap());
    }
    for mut reader in readers {
        assert_eq!(reader.try_wait().unwrap(), None);
        reader.kill().and_then(|()| reader.wait()).unwrap();
    }
    table.amount("100 readers of `watch` that never read", most_threads as f64, "threads", 40.0);
}
