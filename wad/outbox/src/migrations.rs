//! The ways from each older format of the journal to the next. They name tables and values as those
//! formats had them, whatever the rest of the code calls them today.

use redb::{ReadableTable, TableDefinition, WriteTransaction};
use serde_json::{Value, json};
use wa_common::Error;
use wad_archive::store::TxResult;
use wad_runtime::clock::now_ms;

/// Times are the journal's own, and a scope says whether it holds the text of messages.
pub fn to_format_2(tx: &WriteTransaction) -> TxResult<()> {
    bring_back_from_the_future(tx, now_ms())?;
    mark_scopes(tx)
}

/// Cursors in the feed have names. The old row stays, unread: a migration takes nothing out.
pub fn to_format_3(tx: &WriteTransaction) -> TxResult<()> {
    let old = TableDefinition::<(), &str>::new("answers_cursor");
    let new = TableDefinition::<&str, (&str, Option<i64>)>::new("feed_cursors");
    if let Some(position) = tx.open_table(old)?.get(())? {
        tx.open_table(new)?.insert("answers", (position.value(), None))?;
    }
    Ok(())
}

/// There is a write-ahead log. A release that did not know it would send a message twice.
pub fn to_format_4(tx: &WriteTransaction) -> TxResult<()> {
    tx.open_table(TableDefinition::<(), (u64, u64)>::new("wal_place"))?;
    Ok(())
}

/// What was stored while the clock was ahead counts as stored now.
fn bring_back_from_the_future(tx: &WriteTransaction, now_ms: i64) -> TxResult<()> {
    let mut pace = tx.open_table(TableDefinition::<(), i64>::new("pace"))?;
    let paid_at_us = pace.get(())?.map_or(0, |stored| stored.value());
    pace.insert((), paid_at_us.min(now_ms * 1000))?;

    let mut slots = tx.open_table(TableDefinition::<(i64, u64), u32>::new("hourly_slots"))?;
    let mut early = Vec::new();
    for entry in slots.extract_if((now_ms + 1, 0).., |_, _| true)? {
        let (key, count) = entry?;
        early.push((key.value().1, count.value()));
    }
    for (seq, count) in early {
        slots.insert((now_ms, seq), count)?;
    }

    let mut holds = tx.open_table(TableDefinition::<&str, (i64, Option<i64>)>::new("holds"))?;
    let mut early = Vec::new();
    for entry in holds.extract_if(.., |_, (since_ms, _)| since_ms > now_ms)? {
        let (reason, times) = entry?;
        early.push((reason.value().to_owned(), times.value()));
    }
    for (reason, (since_ms, until_ms)) in early {
        let until_ms = until_ms.map(|until_ms| until_ms - (since_ms - now_ms));
        holds.insert(reason.as_str(), (now_ms, until_ms))?;
    }
    Ok(())
}

/// Format 1 did not note who had read messages into a scope, so any that ran or asked something
/// counts as having done so.
fn mark_scopes(tx: &WriteTransaction) -> TxResult<()> {
    let mut scopes = tx.open_table(TableDefinition::<&str, &[u8]>::new("scopes"))?;
    let mut ids = Vec::new();
    for entry in scopes.iter()? {
        ids.push(entry?.0.value().to_owned());
    }
    for id in ids {
        let stored = scopes.get(id.as_str())?.map(|json| serde_json::from_slice(json.value()));
        // One that cannot be read fails when it is asked for, and holds up no other.
        let Some(Ok(mut scope @ Value::Object(_))) = stored else { continue };
        let has_acted = |step: &Value| step["attempts"] != 0 || !step["operation"].is_null();
        let has_run = scope["steps"].as_array().is_some_and(|steps| steps.iter().any(has_acted));
        if has_run || scope["calls"] != json!([]) {
            scope["read_through"] = json!(["messages list"]);
            let json = serde_json::to_vec(&scope).map_err(Error::bug)?;
            scopes.insert(id.as_str(), json.as_slice())?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use wad_archive::store::{Layout, Store};

    use super::*;
    use crate::holds::HOLDS;
    use crate::hourly::SLOTS;
    use crate::pace::PACE;
    use crate::{LAYOUT, Outbox};

    static FORMAT_1: Layout = Layout { migrations: &[], ..LAYOUT };
    static FORMAT_2: Layout = Layout { migrations: &[to_format_2], ..LAYOUT };

    #[test]
    fn the_search_for_answers_goes_on_where_it_was() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("journal.redb");
        let written = Store::new(&path, &FORMAT_2).write(|tx| {
            let table = TableDefinition::<(), &str>::new("answers_cursor");
            tx.open_table(table)?.insert((), "0000002a-17")?;
            Ok(())
        });
        written.unwrap();

        let cursor = Outbox::open(&path).unwrap().cursors().unwrap().remove(0);
        assert_eq!([cursor.name, cursor.position.to_string()], ["answers", "0000002a-17"]);
    }

    #[test]
    fn a_journal_that_a_clock_has_blocked_is_freed() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("journal.redb");
        let tomorrow = now_ms() + 86_400_000;
        let blocked = Store::new(&path, &FORMAT_1).write(|tx| {
            tx.open_table(PACE)?.insert((), tomorrow * 1000)?;
            tx.open_table(SLOTS)?.insert((tomorrow, 1), 3)?;
            let hold = (tomorrow, Some(tomorrow + 900_000));
            tx.open_table(HOLDS)?.insert("account.rate-limited", hold)?;
            Ok(())
        });
        blocked.unwrap();

        let outbox = Outbox::open(&path).unwrap();
        assert_eq!(outbox.take_turn(60, Duration::ZERO), Ok(Duration::ZERO));
        assert_eq!(outbox.sends_last_hour(None), Ok(3));
        let last_slot =
            |tx: &redb::ReadTransaction| Ok(tx.open_table(SLOTS)?.last()?.unwrap().0.value());
        assert!(outbox.store().read(last_slot).unwrap().0 <= now_ms());
        let left = outbox.holds().unwrap()[0].error().stated_wait().unwrap();
        assert_eq!(left.as_millis().div_ceil(60_000), 15);
    }
}
