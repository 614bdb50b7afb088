//! What everyday traffic costs the disk, the processor and the memory.

use std::thread::sleep;
use std::time::Duration;

use wa_sim::{BOB, Receipt};
use wa_tests::{Bed, column, setting};

use crate::measure::{TRUE, Usage, bytes_at_rest, medians};
use crate::traffic::connect;
use crate::{Table, Worlds};

/// Longer than the daemon puts off any write that has a sync.
const PAUSE: Duration = Duration::from_millis(150);

/// Of one piece of work, on average.
struct Cost {
    kilobytes: f64,
    syncs: f64,
    cpu: Duration,
}

/// It ends with a search, so that the cost of the index is part of it.
fn cost(bed: &Bed, count: u32, mut work: impl FnMut(u32)) -> Cost {
    let (before, syncs_before) = (Usage::of_daemon(bed), bed.machine().syncs());
    (0..count).for_each(&mut work);
    assert!(!column(&bed.wa(&["search", "messages", "short"]).ok(), "id").is_empty());
    sleep(PAUSE);
    let after = Usage::of_daemon(bed);
    Cost {
        kilobytes: (after.written_bytes - before.written_bytes) as f64 / 1e3 / f64::from(count),
        syncs: (bed.machine().syncs() - syncs_before) as f64 / f64::from(count),
        cpu: (after.cpu - before.cpu) / count,
    }
}

fn receive(bed: &Bed, number: u32) {
    bed.sim.say(BOB, &format!("A short message, number {number}"));
    bed.sim.wait_delivered();
}

pub fn run(_: &Worlds, table: &mut Table) {
    let bed = connect(Bed::empty().fallible());

    // Each waits for the ack of the one before, so that no two share a commit.
    let count = setting("WA_BENCH_STREAM", 50_000) as u32;
    let stream = cost(&bed, count, |number| receive(&bed, number));
    assert!(stream.kilobytes > 0.0, "the temporary folder must be on a disk");
    let work = "A live message, in a stream";
    table.amount(work, stream.kilobytes, "kB", 40.0);
    table.amount(work, stream.syncs, "syncs", 2.0);
    let [nothing] = medians([bed.program("/bin/true")]);
    table.ratio("Its CPU time", stream.cpu, (TRUE, nothing), 1.5);
    table.size("Memory at rest after the stream", bytes_at_rest(&bed), 60);

    let costs: Vec<_> = (0..70).map(|number| cost(&bed, 1, |_| receive(&bed, number))).collect();
    let most_syncs = costs.iter().map(|cost| cost.syncs).fold(0.0, f64::max);
    table.amount(
        "One message alone, until it is searchable; the worst of 70",
        most_syncs,
        "syncs",
        5.0,
    );

    let send = |number: u32| {
        bed.wa(&["messages", "send", "Bob", "A short answer", "--wait", "delivered"]).ok();
        bed.sim.wait_delivered();
        bed.sim.wait_received(number as usize + 1).pop().unwrap()
    };
    let mut copies = Vec::new();
    let sends = cost(&bed, 200, |number| copies.push(send(number)));
    table.amount("A send with its delivery receipt", sends.kilobytes, "kB", 150.0);
    table.amount("A send with its delivery receipt", sends.syncs, "syncs", 6.0);
    let reads = cost(&bed, 200, |number| {
        bed.sim.receipt(&copies[number as usize], Receipt::Read);
        bed.sim.wait_delivered();
        sleep(PAUSE / 10);
    });
    table.note(
        "A later read receipt",
        &format!("{:.0} kB, {:.2} syncs", reads.kilobytes, reads.syncs),
    );
}
