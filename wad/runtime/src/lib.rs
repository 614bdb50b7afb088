//! What all background work stands on: clocks, supervised workers and helper processes.

pub mod clock;
pub mod helper;
pub mod memory;
#[cfg(test)]
mod tests;
mod worker;

pub use clock::Clock;
pub use worker::{Lag, Supervision, Worker, Workers};
