//! How much the outbox takes, and how often a caller may ask the owner.

use std::time::Duration;

use redb::{ReadableTable, TableDefinition, WriteTransaction};
use wa_common::time::describe;
use wa_common::{Error, Reason, Result};
use wad_archive::store::TxResult;

use super::{Entry, EntryKind};
use crate::GrantId;

const MAX_MESSAGES: usize = 5000;
const MAX_MEGABYTES: u64 = 4000;
const MAX_MESSAGES_OF_GRANT: usize = 100;
const MAX_MEGABYTES_OF_GRANT: u64 = 200;
/// Both for each grant, and for all callers without one together.
const MAX_OPEN_DRAFTS: usize = 5;
const MAX_DRAFTS_PER_HOUR: usize = 10;
const HOUR_MS: i64 = 3_600_000;

/// The drafts of the last hour by the journal's time and operation, each with its grant.
pub const RECENT_DRAFTS: TableDefinition<(i64, &str), Option<GrantId>> =
    TableDefinition::new("recent_drafts");

/// Refuses an entry for which there is no room beside `others`.
pub fn check_room(entry: &Entry, others: &[Entry]) -> Result<()> {
    // Their number follows from that of the drafts.
    if entry.kind() == EntryKind::Notice {
        return Ok(());
    }
    let waiting = || others.iter().filter(|it| !it.has_ended() && it.kind() != EntryKind::Notice);
    let own = || waiting().filter(|other| other.grant == entry.grant);
    check_size("The outbox", entry, waiting(), MAX_MESSAGES, MAX_MEGABYTES)?;
    if let Some(grant) = &entry.grant {
        let share = format!("The part of the outbox that the grant {} has", grant.name);
        check_size(&share, entry, own(), MAX_MESSAGES_OF_GRANT, MAX_MEGABYTES_OF_GRANT)?;
    }
    if entry.awaits_approval() && own().filter(|it| it.awaits_approval()).count() >= MAX_OPEN_DRAFTS
    {
        let message = format!(
            "{MAX_OPEN_DRAFTS} drafts wait for the owner already, so this one was not taken. Wait \
             for their answer, or withdraw one with `outbox cancel`."
        );
        return Err(Error::new(Reason::DraftLimit, message).detail("limit", MAX_OPEN_DRAFTS));
    }
    Ok(())
}

fn check_size<'a>(
    what: &str,
    entry: &Entry,
    others: impl Iterator<Item = &'a Entry>,
    max_messages: usize,
    max_megabytes: u64,
) -> Result<()> {
    let sizes: Vec<_> = others.map(|other| other.bytes).collect();
    let max_bytes = max_megabytes * 1_000_000;
    if sizes.len() < max_messages && sizes.iter().sum::<u64>() + entry.bytes <= max_bytes {
        return Ok(());
    }
    let message = format!(
        "{what} holds at most {max_messages} messages and {max_megabytes} MB, so this one was not \
         taken. Wait until some have left, or take some out with `outbox cancel`."
    );
    let error = Error::new(Reason::OutboxFull, message);
    Err(if entry.bytes > max_bytes { error.unsafe_to_retry() } else { error })
}

/// A draft counts though it is cancelled, since the owner's phone has rung by then.
pub fn count_draft(tx: &WriteTransaction, entry: &Entry, now_ms: i64) -> TxResult<()> {
    let grant = entry.grant.as_ref().map(|grant| grant.id);
    let mut table = tx.open_table(RECENT_DRAFTS)?;
    table.retain_in(..(now_ms - HOUR_MS, ""), |_, _| false)?;
    let mut times = Vec::new();
    for recent in table.iter()? {
        let (key, by) = recent?;
        if by.value() == grant {
            times.push(key.value().0);
        }
    }
    if times.len() >= MAX_DRAFTS_PER_HOUR {
        let wait = Duration::from_millis((times[0] + HOUR_MS - now_ms).unsigned_abs());
        let message = format!(
            "The owner is asked about at most {MAX_DRAFTS_PER_HOUR} drafts in an hour, so this one \
             was not taken. Try again in {}.",
            describe(wait)
        );
        let error = Error::new(Reason::DraftLimit, message).detail("limit", MAX_DRAFTS_PER_HOUR);
        return Err(error.retry_after(wait).into());
    }
    table.insert((now_ms, entry.operation.as_str()), grant)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::GrantRef;

    #[test]
    fn a_grant_fills_only_its_own_part() {
        let grant = Some(GrantRef { id: 1, name: "club".to_owned() });
        let of_grant = |bytes| Entry { grant: grant.clone(), bytes, ..Entry::default() };
        let of_owner = |bytes| Entry { bytes, ..Entry::default() };
        let fits = |entry: Entry, others: Vec<Entry>| check_room(&entry, &others).is_ok();
        assert!(fits(of_grant(1), vec![of_grant(1); 99]));
        assert!(!fits(of_grant(1), vec![of_grant(1); 100]));
        assert!(!fits(of_grant(1), vec![of_grant(200_000_000)]));
        assert!(fits(of_owner(1), vec![of_grant(1); 4999]));
        assert!(!fits(of_owner(1), vec![of_owner(1); 5000]));
        assert!(!fits(of_owner(2_000_000_001), vec![of_owner(2_000_000_000)]));
    }
}
