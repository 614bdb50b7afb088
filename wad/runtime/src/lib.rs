//! What all background work stands on: clocks, supervised workers and helper processes.

pub mod clock;
pub mod helper;
#[cfg(test)]
mod tests;
mod worker;

pub use clock::Clock;
pub use worker::{Lag, Supervision, Worker, Workers};
