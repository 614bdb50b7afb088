//! whatsmeow as a yardstick. Its address is fixed, so this program starts itself once more in a
//! network namespace with nothing but loopback, and runs the simulator and whatsmeow there.

use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::Duration;

use wa_sim::Sim;
use wa_tests::Running;

use crate::baileys::{PATIENCE, scripts};

pub const NAME: &str = "whatsmeow";
/// The first argument of this program in the namespace.
pub const FENCED: &str = "fenced";

/// The time that a job of `bench-whatsmeow.js` reports.
pub fn seconds(job: &[&str]) -> Duration {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    let mut fence = Command::new(scripts().join("whatsmeow/fenced"));
    fence.env("CARGO_TARGET_DIR", target).arg(std::env::current_exe().unwrap()).arg(FENCED);
    let running = Running::start(fence.args(job), "");
    let printed = running.line_within(PATIENCE);
    assert_eq!(running.finish().code, 0);
    Duration::from_secs_f64(printed["seconds"].as_f64().unwrap())
}

pub fn serve(job: &[String]) -> ExitCode {
    let sim = Sim::start();
    let mut node = Command::new("node");
    node.arg(scripts().join("bench-whatsmeow.js")).args(job).env("WA_SIM", sim.url());
    if node.status().unwrap().success() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
