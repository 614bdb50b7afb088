//! The journal's own time, which does not jump when the time of day is set.
//!
//! Limits, holds and leases are stored in it. It starts out as the time of day, and the journal
//! keeps track of how far the two have moved apart since.

use jiff::{SignedDuration, Timestamp};
use prost::Message;
use redb::{ReadTransaction, ReadableTable, TableDefinition, WriteTransaction};
use wad_archive::store::{TxResult, decoded};
use wad_runtime::clock;

pub const CLOCK: TableDefinition<(), &[u8]> = TableDefinition::new("clock");

/// One reading of all clocks, in nanoseconds. It is the stored form: a tag is never reused.
#[derive(Clone, PartialEq, Message)]
pub struct Now {
    #[prost(string, tag = "1")]
    boot_id: String,
    #[prost(int64, tag = "2")]
    wall: i64,
    #[prost(int64, tag = "3")]
    elapsed: i64,
    #[prost(int64, tag = "4")]
    awake: i64,
    /// How far the time of day is ahead of the journal's.
    #[prost(int64, tag = "5")]
    skew: i64,
    /// The same for the time of leases, which stands still during a suspend as their runners do.
    #[prost(int64, tag = "6")]
    lease_skew: i64,
}

impl Now {
    pub fn read(tx: &ReadTransaction) -> TxResult<Self> {
        Ok(Self::of_machine().after(decoded(tx.open_table(CLOCK)?.get(())?)?))
    }

    /// Also stores the reading, so that no time in this transaction is later than the next boot's.
    pub fn mark(tx: &WriteTransaction) -> TxResult<Self> {
        let mut table = tx.open_table(CLOCK)?;
        let now = Self::of_machine().after(decoded(table.get(())?)?);
        table.insert((), now.encode_to_vec().as_slice())?;
        Ok(now)
    }

    fn of_machine() -> Self {
        Self {
            boot_id: clock::boot_id().to_owned(),
            wall: Timestamp::now().as_nanosecond() as i64,
            elapsed: clock::elapsed().as_nanos() as i64,
            awake: clock::awake().as_nanos() as i64,
            skew: 0,
            lease_skew: 0,
        }
    }

    fn after(mut self, last: Option<Self>) -> Self {
        let Some(last) = last else { return self };
        let on_wall = self.wall.saturating_sub(last.wall);
        let (elapsed, awake) = if self.boot_id == last.boot_id && self.awake >= last.awake {
            (self.elapsed - last.elapsed, self.awake - last.awake)
        } else {
            // Only the time of day spans a boot.
            (on_wall.max(0), on_wall.max(0))
        };
        self.skew = last.skew.saturating_add(on_wall.saturating_sub(elapsed));
        self.lease_skew = last.lease_skew.saturating_add(on_wall.saturating_sub(awake));
        self
    }

    /// The time of day.
    pub fn wall(&self) -> Timestamp {
        Timestamp::from_nanosecond(self.wall.into()).unwrap_or_default()
    }

    /// The journal's time.
    pub fn steady_ms(&self) -> i64 {
        self.wall().as_millisecond() - self.skew_ms()
    }

    /// What to add to a time of the journal's to get the time of day.
    pub fn skew_ms(&self) -> i64 {
        whole_seconds(self.skew) * 1000
    }

    /// What to add to the stored end of a lease to get the time of day.
    pub fn lease_skew(&self) -> SignedDuration {
        SignedDuration::from_secs(whole_seconds(self.lease_skew))
    }
}

/// The clocks are not read at the same instant, and a time that is shown must not flicker.
fn whole_seconds(nanoseconds: i64) -> i64 {
    nanoseconds.saturating_add(500_000_000).div_euclid(1_000_000_000)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const SECOND: i64 = 1_000_000_000;

    #[derive(Clone, Copy, Debug)]
    enum Event {
        Run(i64),
        Suspend(i64),
        Set(i64),
        /// The machine is off for a time, and its clock may be set meanwhile.
        Boot {
            off: i64,
            set: i64,
        },
    }

    fn event() -> impl Strategy<Value = Event> {
        let (length, step) = (0..100_000_i64, -100_000..100_000_i64);
        prop_oneof![
            length.clone().prop_map(Event::Run),
            length.clone().prop_map(Event::Suspend),
            step.clone().prop_map(Event::Set),
            (length, step).prop_map(|(off, set)| Event::Boot { off, set }),
        ]
    }

    proptest! {
        #![proptest_config(wa_seeded::config(256))]

        #[test]
        fn it_counts_what_passes_and_never_runs_back(events in prop::collection::vec(event(), 1..20)) {
            let mut last = Now { wall: 1_800_000_000 * SECOND, ..Now::default() };
            for event in events {
                let mut machine = last.clone();
                let (on_wall, passed, awake) = match event {
                    Event::Run(seconds) => (seconds, seconds, seconds),
                    Event::Suspend(seconds) => (seconds, seconds, 0),
                    Event::Set(step) => (step, 0, 0),
                    Event::Boot { off, set } => (off + set, (off + set).max(0), (off + set).max(0)),
                };
                machine.wall += on_wall * SECOND;
                machine.elapsed += passed * SECOND;
                machine.awake += awake * SECOND;
                if let Event::Boot { .. } = event {
                    machine.boot_id.push('+');
                    (machine.elapsed, machine.awake) = (30 * SECOND, 30 * SECOND);
                }
                let now = machine.after(Some(last.clone()));
                prop_assert_eq!(now.steady_ms() - last.steady_ms(), passed * 1000);
                let of_leases = |at: &Now| (at.wall() - at.lease_skew()).as_second();
                prop_assert_eq!(of_leases(&now) - of_leases(&last), awake);
                last = now;
            }
        }
    }
}
