//! The parts of the `wa-sim` command that the library does not need.

mod demo;
pub mod file;
pub mod remote;
pub mod sandbox;

/// The environment variable that says where the simulator is.
const LOCATION: &str = "WA_SIM";
