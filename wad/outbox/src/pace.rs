//! Spaces requests to WhatsApp evenly, after a burst.

use std::sync::Mutex;
use std::time::Duration;

use redb::{ReadableTable, TableDefinition, WriteTransaction};
use wa_common::time::describe;
use wa_common::{Error, Reason, Result, locked};
use wad_archive::store::TxResult;
use wad_runtime::clock;

use super::{Now, Outbox};

const BURST: i64 = 20;

/// What [`Pace`] holds, in the journal's time.
pub const PACE: TableDefinition<(), i64> = TableDefinition::new("pace");

/// Holds the time, in microseconds since the boot, at which every turn given so far will have been
/// paid for.
#[derive(Default)]
pub struct Pace(Mutex<i64>);

fn elapsed_us() -> i64 {
    clock::elapsed().as_micros() as i64
}

impl Pace {
    /// Takes over the turns that an earlier daemon gave.
    pub fn load(&self, tx: &WriteTransaction, now: &Now) -> TxResult<()> {
        let stored = tx.open_table(PACE)?.get(())?.map_or(0, |stored| stored.value());
        let mut paid_at = locked(&self.0);
        *paid_at = (*paid_at).max(elapsed_us() + (stored - now.steady_ms() * 1000));
        Ok(())
    }

    pub fn save(&self, tx: &WriteTransaction, now: &Now) -> TxResult<()> {
        let owed = *locked(&self.0) - elapsed_us();
        tx.open_table(PACE)?.insert((), now.steady_ms() * 1000 + owed)?;
        Ok(())
    }

    /// Takes a turn and says how long until it comes. One past `patience` is not taken.
    fn turn(&self, per_minute: u32, now_us: i64, patience: Duration) -> Result<Duration, Duration> {
        let Some(interval) = 60_000_000_i64.checked_div(per_minute.into()) else {
            return Ok(Duration::ZERO);
        };
        let mut paid_at = locked(&self.0);
        let start = now_us.max(*paid_at);
        let wait = (start - now_us - (BURST - 1) * interval).max(0);
        let wait = Duration::from_micros(wait.unsigned_abs());
        if wait > patience {
            return Err(wait);
        }
        *paid_at = start + interval;
        Ok(wait)
    }
}

impl Outbox {
    /// How long a request must wait for its turn, if that is within `patience`.
    pub fn take_turn(&self, per_minute: u32, patience: Duration) -> Result<Duration> {
        self.pace.turn(per_minute, elapsed_us(), patience).map_err(|wait| {
            let message = format!(
                "At {per_minute} requests a minute, this one's turn comes in {}, which is past its \
                 time limit. Nothing was sent. Wait, or raise --timeout.",
                describe(wait)
            );
            Error::new(Reason::Pace, message).retry_after(wait)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_goes_at_once_and_the_rest_one_by_one() {
        let pace = Pace(Mutex::new(0));
        let second = Duration::from_secs(1);
        let turn = |at: i64| pace.turn(60, at * 1_000_000, 2 * second);
        assert!((0..BURST).all(|_| turn(100) == Ok(Duration::ZERO)));
        assert_eq!(
            [turn(100), turn(100), turn(100)],
            [Ok(second), Ok(2 * second), Err(3 * second)]
        );
        assert_eq!(turn(103), Ok(Duration::ZERO));
    }
}
