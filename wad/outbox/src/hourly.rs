//! The limit on counted writes in any sliding hour.

use std::time::Duration;

use redb::{ReadableTable, TableDefinition, WriteTransaction};
use wa_common::time::describe;
use wa_common::{Error, Reason, Result, details};
use wa_proto::v1::Outcome;
use wad_archive::store::TxResult;

use super::operation::Operation;
use super::{GrantId, Now, Outbox};

const HOUR_MS: i64 = 3_600_000;

/// The slots that each operation holds, by the journal's time when it took them, and its place.
pub const SLOTS: TableDefinition<(i64, u64), u32> = TableDefinition::new("hourly_slots");

/// The grant of each entry of [`SLOTS`] that has one.
pub const GRANT_SLOTS: TableDefinition<(i64, u64), GrantId> =
    TableDefinition::new("hourly_slots_of_grants");

#[derive(Clone, Copy)]
pub struct Limits {
    /// 0 is none.
    pub profile: u32,
    /// Of the operation's grant.
    pub grant: Option<u32>,
}

/// The time and the count of the slots in use, oldest first: all, or those of one grant.
fn in_use(
    slots: &impl ReadableTable<(i64, u64), u32>,
    owners: &impl ReadableTable<(i64, u64), GrantId>,
    grant: Option<GrantId>,
    now_ms: i64,
) -> TxResult<Vec<(i64, u32)>> {
    let mut used = Vec::new();
    for entry in slots.range((now_ms - HOUR_MS + 1, 0)..)? {
        let (key, count) = entry?;
        if grant.is_none() || owners.get(key.value())?.map(|owner| owner.value()) == grant {
            used.push((key.value().0, count.value()));
        }
    }
    Ok(used)
}

/// Takes slots for an operation. One that may have happened holds them already.
pub fn take(
    tx: &WriteTransaction,
    operation: &mut Operation,
    cost: u32,
    limits: Limits,
    now_ms: i64,
) -> TxResult<()> {
    if cost == 0 || operation.counted_at_ms.is_some() {
        return Ok(());
    }
    let mut slots = tx.open_table(SLOTS)?;
    let mut owners = tx.open_table(GRANT_SLOTS)?;
    slots.retain_in(..=(now_ms - HOUR_MS, u64::MAX), |_, _| false)?;
    owners.retain_in(..=(now_ms - HOUR_MS, u64::MAX), |_, _| false)?;
    if let Some(grant) = &operation.grant {
        if let Some(limit) = limits.grant {
            let used = in_use(&slots, &owners, Some(grant.id), now_ms)?;
            let setting = format!("the limit of the grant {}", grant.name);
            check_room(&used, cost, limit, &setting, now_ms)?;
        }
        owners.insert((now_ms, operation.seq), grant.id)?;
    }
    if limits.profile > 0 {
        let used = in_use(&slots, &owners, None, now_ms)?;
        check_room(&used, cost, limits.profile, "sends_per_hour", now_ms)?;
    }
    slots.insert((now_ms, operation.seq), cost)?;
    operation.counted_at_ms = Some(now_ms);
    Ok(())
}

fn check_room(
    used: &[(i64, u32)],
    cost: u32,
    limit: u32,
    setting: &str,
    now_ms: i64,
) -> Result<()> {
    if cost > limit {
        let message =
            format!("This write counts {cost} times, and {setting} is {limit}. Split it up.");
        return Err(Error::new(Reason::HourlyLimit, message).unsafe_to_retry());
    }
    // From the newest back, to the slot that must expire before this write fits.
    let mut total = cost;
    for &(at_ms, count) in used.iter().rev() {
        total = total.saturating_add(count);
        if total > limit {
            let wait = Duration::from_millis((at_ms + HOUR_MS - now_ms).unsigned_abs());
            let message = format!(
                "The hour's sends are used up, since {setting} is {limit}. Nothing was sent. Try \
                 again in {}.",
                describe(wait)
            );
            let error = Error::new(Reason::HourlyLimit, message);
            return Err(error.detail("limit", limit).with(details::COST, cost).retry_after(wait));
        }
    }
    Ok(())
}

/// Gives back the slots of an operation that certainly did not happen.
pub fn release_unless_spent(tx: &WriteTransaction, operation: &mut Operation) -> TxResult<()> {
    let may_happen = [Outcome::Reserved, Outcome::Sent, Outcome::OutcomeUnknown];
    let is_void = !may_happen.contains(&operation.outcome());
    if let Some(at_ms) = operation.counted_at_ms.take_if(|_| is_void) {
        tx.open_table(SLOTS)?.remove((at_ms, operation.seq))?;
        tx.open_table(GRANT_SLOTS)?.remove((at_ms, operation.seq))?;
    }
    Ok(())
}

impl Outbox {
    /// Those of one grant, or all.
    pub(crate) fn sends_last_hour(&self, grant: Option<GrantId>) -> Result<u32> {
        self.store.read(|tx| {
            let slots = tx.open_table(SLOTS)?;
            let owners = tx.open_table(GRANT_SLOTS)?;
            let used = in_use(&slots, &owners, grant, Now::read(tx)?.steady_ms())?;
            Ok(used.iter().map(|(_, count)| count).sum())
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
            let limits = Limits { profile: 3, grant: None };
            let taken =
                outbox.store.write(|tx| take(tx, &mut operation, cost, limits, minute * 60_000));
            taken.err().map(|error| error.failure().retry.unwrap().after_ms.unwrap() / 60_000)
        };
        assert_eq!([wait_at(0, 1), wait_at(10, 1), wait_at(20, 1)], [None; 3]);
        assert_eq!([wait_at(30, 1), wait_at(31, 2)], [Some(30), Some(39)]);
        assert_eq!([wait_at(60, 1), wait_at(61, 1)], [None, Some(9)]);
    }
}
