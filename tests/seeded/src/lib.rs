//! The settings of the property tests.

use proptest::test_runner::{Config, RngSeed};

/// The same cases on every run.
pub fn config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
