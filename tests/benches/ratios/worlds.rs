//! The accounts that figures share, each made when the first one asks for it.

use std::cell::OnceCell;
use std::thread::sleep;
use std::time::Duration;

use wa_tests::{Bed, PROFILE};

use crate::measure::{self, Usage};

/// Beside the generated messages, every account has these.
pub const STANDARD_MESSAGES: usize = 12;
pub const MILLION: usize = 1_000_000;

#[derive(Default)]
pub struct Worlds {
    small: OnceCell<World>,
    large: OnceCell<World>,
}

impl Worlds {
    pub fn ten_thousand(&self) -> &World {
        self.small.get_or_init(|| World::filled(10_000))
    }

    pub fn million(&self) -> &World {
        self.large.get_or_init(|| World::filled(MILLION))
    }
}

/// A daemon that has stored and indexed its history.
pub struct World {
    pub bed: Bed,
    /// What that took.
    pub filling: Usage,
}

impl World {
    pub fn filled(messages: usize) -> Self {
        let bed = linking(Bed::empty(), messages);
        while !has_history(&bed) {
            sleep(Duration::from_millis(500));
        }
        let indexed = bed.until(&["store", "status"], |status| status["item"]["index"] == "ready");
        assert_eq!(indexed["item"]["indexed"], messages + STANDARD_MESSAGES);
        // The index merges its segments in the background, and that is part of the cost.
        let mut filling = Usage::of_daemon(&bed);
        loop {
            sleep(Duration::from_secs(1));
            let before = std::mem::replace(&mut filling, Usage::of_daemon(&bed));
            if filling.cpu - before.cpu < Duration::from_millis(30) {
                return Self { bed, filling };
            }
        }
    }
}

/// A daemon that has just started, with this many messages on their way to it.
pub fn linking(bed: Bed, messages: usize) -> Bed {
    bed.sim.generate_history(messages);
    bed.seed(PROFILE);
    measure::time(bed.command(&["daemon", "start"]).env_remove("WA_LOG"));
    bed
}

pub fn has_history(bed: &Bed) -> bool {
    let history = &bed.wa(&["account", "show"]).item()["history"];
    history["pending"] == 0 && history["chunks"].as_u64() >= Some(bed.sim.history_chunks() as u64)
}
