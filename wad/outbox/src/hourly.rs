//! The limit on counted writes in any sliding hour.

use std::time::Duration;

use redb::{ReadableTable, TableDefinition, WriteTransaction};
use wa_common::time::describe;
use wa_common::{Error, Reason, Result};
use wa_proto::v1::Outcome;
use wad_archive::store::TxResult;

use super::operation::Operation;
use super::{Now, Outbox};

const HOUR_MS: i64 = 3_600_000;

/// The slots that each operation holds, by the journal's time when it took them, and its place.
pub const SLOTS: TableDefinition<(i64, u64), u32> = TableDefinition::new("hourly_slots");

/// Takes slots for an operation. One that may have happened holds them already.
pub fn take(
    tx: &WriteTransaction,
    operation: &mut Operation,
    cost: u32,
    limit: u32,
    now_ms: i64,
) -> TxResult<()> {
    if cost == 0 || operation.counted_at_ms.is_some() {
        return Ok(());
    }
    let mut slots = tx.open_table(SLOTS)?;
    slots.retain_in(..=(now_ms - HOUR_MS, u64::MAX), |_, _| false)?;
    if limit > 0 {
        // From the newest back, to the slot that must expire before this write fits.
        let mut used = cost;
        for entry in slots.range(..)?.rev() {
            let (key, count) = entry?;
            used = used.saturating_add(count.value());
            if used > limit && cost <= limit {
                return Err(exhausted(limit, key.value().0 + HOUR_MS - now_ms).into());
            }
        }
        if cost > limit {
            let message = format!(
                "This write counts {cost} times, and sends_per_hour is {limit}. Split it up."
            );
            return Err(Error::new(Reason::HourlyLimit, message).unsafe_to_retry().into());
        }
    }
    slots.insert((now_ms, operation.seq), cost)?;
    operation.counted_at_ms = Some(now_ms);
    Ok(())
}

/// Gives back the slots of an operation that certainly did not happen.
pub fn release_unless_spent(tx: &WriteTransaction, operation: &mut Operation) -> TxResult<()> {
    let is_void = matches!(operation.outcome(), Outcome::Failed | Outcome::Refused);
    if let Some(at_ms) = operation.counted_at_ms.take_if(|_| is_void) {
        tx.open_table(SLOTS)?.remove((at_ms, operation.seq))?;
    }
    Ok(())
}

fn exhausted(limit: u32, wait_ms: i64) -> Error {
    let wait = Duration::from_millis(wait_ms.unsigned_abs());
    let message = format!(
        "The limit of {limit} sends in an hour is used up, and nothing was sent. Try again in {}, \
         or raise sends_per_hour.",
        describe(wait)
    );
    Error::new(Reason::HourlyLimit, message).detail("limit", limit).retry_after(wait)
}

impl Outbox {
    pub fn sends_last_hour(&self) -> Result<u32> {
        self.store.read(|tx| {
            let slots = tx.open_table(SLOTS)?;
            let recent = slots.range((Now::read(tx)?.steady_ms() - HOUR_MS + 1, 0)..)?;
            recent.map(|entry| Ok(entry?.1.value())).sum()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hour_slides() {
        let folder = tempfile::tempdir().unwrap();
        let outbox = Outbox::open(&folder.path().join("journal.redb")).unwrap();
        let wait_at = |minute: i64, cost| {
            let mut operation = Operation { seq: minute.unsigned_abs(), ..Operation::default() };
            let taken = outbox.store.write(|tx| take(tx, &mut operation, cost, 3, minute * 60_000));
            taken.err().map(|error| error.failure().retry.unwrap().after_ms.unwrap() / 60_000)
        };
        assert_eq!([wait_at(0, 1), wait_at(10, 1), wait_at(20, 1)], [None; 3]);
        assert_eq!([wait_at(30, 1), wait_at(31, 2)], [Some(30), Some(39)]);
        assert_eq!([wait_at(60, 1), wait_at(61, 1)], [None, Some(9)]);
    }
}
