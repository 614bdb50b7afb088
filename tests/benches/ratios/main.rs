//! Measures release builds of `wa` and `wad` as whole processes, each figure against a yardstick
//! from the same run.
//!
//! `cargo bench --workspace --bench ratios [-- NAME…]` runs the figures whose names contain a NAME,
//! or all. It fails if one is out of reach. A new figure is a module, and a line in [`FIGURES`].

mod backlog;
mod baileys;
mod chat;
mod history_push;
mod ingest;
mod large_file;
mod lists;
mod long_answers;
mod measure;
mod phone_backup;
mod resting;
mod search;
mod speech;
mod stats;
mod table;
mod ten_million;
mod traffic;
mod upkeep;
mod wear;
mod webhooks;
mod whatsmeow;
mod workflows;
mod worlds;

use std::process::ExitCode;

use table::Table;
use worlds::Worlds;

type Figure = fn(&Worlds, &mut Table);

const FIGURES: &[(&str, Figure)] = &[
    ("ingest", ingest::run),
    ("lists", lists::run),
    ("chat", chat::run),
    ("search", search::run),
    ("stats", stats::run),
    ("memory", resting::memory),
    ("restart", resting::restart),
    ("long-answers", long_answers::run),
    // It prunes the million messages, so no later figure has them.
    ("upkeep", upkeep::run),
    ("send", traffic::send),
    ("wear", wear::run),
    ("backlog", backlog::run),
    ("watch", traffic::watch),
    ("stalled-readers", traffic::stalled_readers),
    ("webhook-delay", webhooks::delay),
    ("webhook-queue", webhooks::queue),
    ("history-push", history_push::run),
    ("phone-backup", phone_backup::run),
    ("large-file", large_file::run),
    ("workflows", workflows::run),
    ("speech", speech::run),
    ("ten-million", ten_million::run),
];

fn main() -> ExitCode {
    let names: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    if let Some((first, job)) = names.split_first()
        && first == whatsmeow::FENCED
    {
        return whatsmeow::serve(job);
    }
    let (worlds, mut table) = (Worlds::default(), Table::start());
    for (name, run) in FIGURES {
        if names.is_empty() || names.iter().any(|wanted| name.contains(wanted)) {
            run(&worlds, &mut table);
        }
    }
    table.finish()
}
