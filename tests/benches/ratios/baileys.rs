//! The yardstick for sending, receiving and memory: Baileys, as a device of a simulator of its own.
//! It needs Node.js, and installs its pinned packages.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::Value;
use wa_tests::{Bed, Running};

pub const NAME: &str = "Baileys";
/// On a slow machine, its backlog takes several minutes.
pub const PATIENCE: Duration = Duration::from_secs(900);

pub struct Baileys {
    pub bed: Bed,
}

impl Baileys {
    pub fn linked() -> Self {
        let baileys = Self { bed: Bed::empty() };
        baileys.run("link", &[]);
        baileys
    }

    /// What a job printed, and how long after its start.
    pub fn run(&self, job: &str, words: &[&str]) -> (Value, Duration) {
        let mut node = Command::new("node");
        node.arg(scripts().join("bench.js")).arg(job).arg(self.bed.folder().join("baileys"));
        let start = Instant::now();
        let running = Running::start(node.args(words).env("WA_SIM", self.bed.sim.url()), "");
        let printed = (running.line_within(PATIENCE), start.elapsed());
        assert_eq!(running.finish().code, 0);
        printed
    }
}

impl Drop for Baileys {
    fn drop(&mut self) {
        // Whether Baileys behaves is for the interop tests to say.
        self.bed.sim.take_problems();
    }
}

/// The folder of the outside clients' scripts, with their packages installed.
pub fn scripts() -> &'static Path {
    let folder = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/interop"));
    if !folder.join("node_modules").exists() {
        crate::measure::time(Command::new("npm").arg("ci").current_dir(folder));
    }
    folder
}
