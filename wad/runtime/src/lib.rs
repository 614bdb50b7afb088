//! What all background work stands on: clocks, and supervised workers.

pub mod clock;
#[cfg(test)]
mod tests;
mod worker;

pub use clock::Clock;
pub use worker::{Lag, Supervision, Worker, Workers};
