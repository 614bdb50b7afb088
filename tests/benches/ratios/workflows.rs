//! A scheduler's poll costs the same however many scopes have finished.

use std::fs;

use wa_tests::{Bed, column};

use crate::measure::{self, medians};
use crate::{Table, Worlds};

const READY: [&str; 4] = ["workflows", "list", "--state", "ready"];
const READY_SCOPES: usize = 5;

pub fn run(_: &Worlds, table: &mut Table) {
    let (many, few) = (with_finished(10_000), with_finished(10));
    let [at_many, at_few] = medians([many.command(&READY), few.command(&READY)]);
    let work = "`workflows list --state ready`, 10,000 finished scopes";
    table.ratio(work, at_many, ("with 10", at_few), 1.5);
}

/// The ready scopes are the oldest, so a scan from the newest would pass all the others.
fn with_finished(count: usize) -> Bed {
    let bed = Bed::linked();
    for (name, work) in [("gated", "gate = 'Go on?'"), ("plain", "run = 'account show'")] {
        let text =
            format!("version = 1\nname = '{name}'\nstart = 'a'\n[nodes.a]\n{work}\nnext = 'end'");
        fs::write(bed.folder().join(format!("{name}.toml")), text).unwrap();
    }
    for id in (0..READY_SCOPES).map(|number| number.to_string()) {
        bed.wa(&["workflows", "run", "gated.toml", "--wf-run-id", &id]);
        bed.wa(&["workflows", "answer", &id, "a", "--set", "approved=true"]).ok();
    }
    let mut start = bed.command(&["workflows", "run", "plain.toml"]);
    for _ in 0..count {
        measure::time(&mut start);
    }
    let completed = bed.wa(&["workflows", "list", "--state", "completed", "--all", "--jsonl"]);
    assert_eq!(
        (completed.lines().len(), column(&bed.wa(&READY).ok(), "id").len()),
        (count, READY_SCOPES)
    );
    bed
}
