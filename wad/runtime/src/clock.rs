//! The machine's clocks, and the one that workers wait on.

use std::cell::Cell;
use std::sync::LazyLock;
use std::time::Duration;

use nix::time::{ClockId, clock_gettime};
use tokio::sync::watch;

#[cfg(target_os = "linux")]
const CLOCKS: (ClockId, ClockId) = (ClockId::CLOCK_BOOTTIME, ClockId::CLOCK_MONOTONIC);
#[cfg(not(target_os = "linux"))]
const CLOCKS: (ClockId, ClockId) =
    (ClockId::CLOCK_MONOTONIC, ClockId::from_raw(nix::libc::CLOCK_UPTIME_RAW));

/// A timer stands still during a suspend, so a long wait looks at the clock this often.
const LONGEST_TIMER: Duration = Duration::from_secs(2);

/// What a worker waits on: [`elapsed`], or a time that a test moves.
#[derive(Clone)]
pub enum Clock {
    Machine,
    Manual(watch::Sender<Duration>),
}

impl Clock {
    pub fn now(&self) -> Duration {
        match self {
            Self::Machine => elapsed(),
            Self::Manual(time) => *time.borrow(),
        }
    }

    pub async fn sleep(&self, length: Duration) {
        self.sleep_until(self.now().saturating_add(length)).await;
    }

    pub async fn sleep_until(&self, end: Duration) {
        match self {
            Self::Machine => {
                while let Some(left) = end.checked_sub(elapsed()) {
                    tokio::time::sleep(left.min(LONGEST_TIMER)).await;
                }
            }
            Self::Manual(time) => {
                // It fails only without a sender, and `self` is one.
                time.subscribe().wait_for(|now| *now >= end).await.ok();
            }
        }
    }
}

/// The time of day. It dates things, and measures nothing.
pub fn now_ms() -> i64 {
    if let Some(at_ms) = STANDING_AT.get() {
        return at_ms;
    }
    jiff::Timestamp::now().as_millisecond()
}

/// The time since the boot, with the time that the machine was suspended.
pub fn elapsed() -> Duration {
    read(CLOCKS.0)
}

/// The time since the boot in which programs could run.
pub fn awake() -> Duration {
    read(CLOCKS.1)
}

fn read(clock: ClockId) -> Duration {
    // It fails only for a clock that does not exist.
    clock_gettime(clock).map(Duration::from).unwrap_or_default()
}

/// Readings of these clocks can be compared only if they have the same boot id. Where the system
/// has none, each daemon has its own.
pub fn boot_id() -> &'static str {
    static ID: LazyLock<String> = LazyLock::new(|| {
        let of_system = std::fs::read_to_string("/proc/sys/kernel/random/boot_id");
        of_system.unwrap_or_else(|_| rand::random::<u128>().to_string())
    });
    &ID
}

thread_local! {
    static STANDING_AT: Cell<Option<i64>> = const { Cell::new(None) };
}

/// Runs `work` with [`now_ms`] standing still, so that it can be repeated with the same result.
pub fn standing_at<T>(at_ms: i64, work: impl FnOnce() -> T) -> T {
    /// Lets the clock run again, also after a panic.
    struct Release;
    impl Drop for Release {
        fn drop(&mut self) {
            STANDING_AT.set(None);
        }
    }
    STANDING_AT.set(Some(at_ms));
    let _release = Release;
    work()
}
