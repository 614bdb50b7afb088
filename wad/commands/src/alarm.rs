//! Wakes a worker at a time of day.

use std::time::Duration;

use wad_runtime::Clock;
use wad_runtime::clock::now_ms;

/// The time of day can be set, and no timer follows that.
const LOOK_AT_CLOCK_EVERY: Duration = Duration::from_secs(2);

/// The earliest of the times that it was set to.
#[derive(Default)]
pub struct Alarm(Option<i64>);

impl Alarm {
    pub fn set(&mut self, at_ms: Option<i64>) {
        self.0 = self.0.into_iter().chain(at_ms).min();
    }

    /// Never completes if it was not set.
    pub async fn rings(&self, clock: &Clock) {
        let Some(at_ms) = self.0 else { return std::future::pending().await };
        let left = || Duration::from_millis(at_ms.saturating_sub(now_ms()).max(0).unsigned_abs());
        // A clock that is set back must not put off what was about to happen.
        let latest = clock.now().saturating_add(left());
        while !left().is_zero() && clock.now() < latest {
            clock.sleep(left().min(LOOK_AT_CLOCK_EVERY)).await;
        }
    }
}
