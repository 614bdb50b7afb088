//! The messages that were taken for later. An entry and its operation change in one transaction.

mod entry;
mod limits;

use std::sync::Arc;

pub use entry::{Entry, EntryKind, Question};
use prost::Message;
use redb::{ReadableTable, TableDefinition, WriteTransaction};
use wa_common::error::quoted;
use wa_common::{Error, Reason, Result};
use wa_proto::Named;
use wa_proto::v1::Outcome;
use wad_archive::store::{TxResult, decoded};
use wad_runtime::clock::now_ms;

use crate::{Binding, Fence, Now, OPERATIONS, Operation, Outbox, hourly, journal};

type Bytes = &'static [u8];

/// By operation id.
const QUEUE: TableDefinition<&str, Bytes> = TableDefinition::new("queue");

pub(crate) fn prepare(tx: &WriteTransaction) -> TxResult<()> {
    tx.open_table(QUEUE)?;
    tx.open_table(limits::RECENT_DRAFTS)?;
    Ok(())
}

fn all(table: &impl ReadableTable<&'static str, Bytes>) -> TxResult<Vec<Entry>> {
    let mut entries = Vec::new();
    for stored in table.iter()? {
        entries.push(Entry::decode(stored?.1.value())?);
    }
    entries.sort_by_key(|entry| (entry.order_ms, entry.place));
    Ok(entries)
}

fn save(tx: &WriteTransaction, entry: &Entry) -> TxResult<()> {
    tx.open_table(QUEUE)?.insert(entry.operation.as_str(), entry.encode_to_vec().as_slice())?;
    Ok(())
}

/// Puts an entry at its time, or else behind all that are due.
fn line_up(entry: &mut Entry, others: &[Entry]) {
    let now_ms = now_ms();
    entry.place = others.iter().map(|other| other.place + 1).max().unwrap_or(0);
    let due = others.iter().filter(|other| other.is_due(now_ms));
    entry.order_ms = match entry.send_at_ms {
        Some(send_at_ms) if send_at_ms > now_ms => send_at_ms,
        _ => due.map(|other| other.order_ms).fold(now_ms, i64::max),
    };
}

/// The error for asking more of a message whose time in the outbox is over.
pub fn ended(operation: &Operation) -> Error {
    let outcome = operation.outcome().name();
    let message = format!(
        "{} is no longer waiting in the outbox: its outcome is {outcome}. Nothing was changed. \
         Another message needs another operation id.",
        quoted(&operation.id)
    );
    Error::new(Reason::OutboxEnded, message).detail("outcome", outcome)
}

/// Lets a message leave only while it is wanted.
pub fn fence(id: String) -> Fence {
    Arc::new(move |tx| match decoded::<Entry>(tx.open_table(QUEUE)?.get(id.as_str())?)? {
        Some(entry) if entry.has_expired(now_ms()) => {
            Err(Error::new(Reason::MessageExpired, "The message's time ran out.").into())
        }
        Some(entry) if !entry.has_ended() && !entry.awaits_approval() => Ok(()),
        _ => Err(ended(&journal::load(tx, &id)?).into()),
    })
}

impl Outbox {
    /// In the order in which they leave.
    pub fn entries(&self) -> Result<Vec<(Entry, Operation)>> {
        self.store.read(|tx| {
            let operations = tx.open_table(OPERATIONS)?;
            let mut found = Vec::new();
            for entry in all(&tx.open_table(QUEUE)?)? {
                if let Some(operation) = decoded(operations.get(entry.operation.as_str())?)? {
                    found.push((entry, operation));
                }
            }
            Ok(found)
        })
    }

    pub fn entry(&self, id: &str) -> Result<Option<Entry>> {
        self.store.read(|tx| decoded(tx.open_table(QUEUE)?.get(id)?))
    }

    /// Refuses at once what [`Outbox::enqueue`] would refuse only after its file was copied.
    pub fn check_room(&self, entry: &Entry) -> Result<()> {
        self.store.read(|tx| Ok(limits::check_room(entry, &all(&tx.open_table(QUEUE)?)?)?))
    }

    pub fn enqueue(
        &self,
        binding: &Binding,
        mut entry: Entry,
        fence: Option<&Fence>,
    ) -> Result<Operation> {
        let operation = self.store.write(|tx| {
            fence.map_or(Ok(()), |fence| fence(tx))?;
            let others = all(&tx.open_table(QUEUE)?)?;
            limits::check_room(&entry, &others)?;
            if entry.awaits_approval() {
                limits::count_draft(tx, &entry, Now::mark(tx)?.steady_ms())?;
            }
            line_up(&mut entry, &others);
            save(tx, &entry)?;
            let mut operation = journal::load_or_bind(tx, binding)?;
            operation.rebind(binding);
            operation.enqueue(entry.kind());
            journal::save(tx, operation)
        })?;
        self.wake();
        Ok(operation)
    }

    /// Records the owner's yes. A second yes changes nothing.
    pub fn approve(&self, id: &str) -> Result<Operation> {
        self.change_waiting(id, |tx, entry, operation| {
            let Some(question) = &mut entry.question else { return Err(not_a_draft(id).into()) };
            if !question.is_approved {
                question.is_approved = true;
                operation.approve();
                line_up(entry, &all(&tx.open_table(QUEUE)?)?);
            }
            Ok(())
        })
    }

    /// Takes a yes back, unless the message may have left.
    pub fn revoke_approval(&self, id: &str) -> Result<Operation> {
        self.change_waiting(id, |_, entry, operation| {
            if operation.is_sent() || operation.is_in_doubt() {
                return Err(ended(operation).into());
            }
            if let Some(question) = &mut entry.question {
                question.is_approved = false;
                operation.enqueue(EntryKind::Draft);
            }
            Ok(())
        })
    }

    /// Ends a message's wait. One that may have arrived keeps that outcome, and is not tried again.
    pub fn end(&self, id: &str, outcome: Outcome, reason: Option<&str>) -> Result<Operation> {
        self.change_waiting(id, |tx, entry, operation| {
            if outcome == Outcome::Rejected && entry.question.is_none() {
                return Err(not_a_draft(id).into());
            }
            entry.ended_at_ms = Some(now_ms());
            operation.dequeue(outcome, reason);
            hourly::release_unless_spent(tx, operation)
        })
    }

    fn change_waiting(
        &self,
        id: &str,
        change: impl FnOnce(&WriteTransaction, &mut Entry, &mut Operation) -> TxResult<()>,
    ) -> Result<Operation> {
        let operation = self.store.write(|tx| {
            let mut operation = journal::load(tx, id)?;
            let entry = decoded::<Entry>(tx.open_table(QUEUE)?.get(id)?)?;
            let mut entry = entry.filter(|it| !it.has_ended()).ok_or_else(|| ended(&operation))?;
            change(tx, &mut entry, &mut operation)?;
            save(tx, &entry)?;
            journal::save(tx, operation)
        })?;
        self.wake();
        Ok(operation)
    }

    /// For the sender's own records in an entry.
    pub fn note_in_entry(&self, id: &str, note: impl FnOnce(&mut Entry)) -> Result<()> {
        self.store.write(|tx| {
            let Some(mut entry) = decoded::<Entry>(tx.open_table(QUEUE)?.get(id)?)? else {
                return Ok(());
            };
            note(&mut entry);
            save(tx, &entry)
        })?;
        self.wake();
        Ok(())
    }

    /// Forgets an entry that has ended. Its operation stays.
    pub fn remove_entry(&self, id: &str) -> Result<()> {
        self.store.write(|tx| Ok(tx.open_table(QUEUE)?.remove(id).map(drop)?))?;
        self.wake();
        Ok(())
    }
}

fn not_a_draft(id: &str) -> Error {
    let message =
        format!("{} is no draft, and needs no answer. `outbox cancel` takes it out.", quoted(id));
    Error::new(Reason::NotADraft, message)
}
