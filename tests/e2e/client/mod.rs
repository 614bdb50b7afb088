//! The rules that `wa` itself keeps for scripts and for people.

mod endings;
mod helpers;
mod input;
mod output;
mod settings;
mod starting;
mod terminal;

use wa_tests::{Bed, Ran, Running};

/// Runs a shell script in the bed.
fn sh(bed: &Bed, script: &str) -> Ran {
    Running::start(bed.program("sh").args(["-ec", script]), "").finish()
}
