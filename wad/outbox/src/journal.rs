//! The journal of writes. A write is durable in it before it leaves, and so is its outcome before
//! anyone hears of that.

use std::ops::Bound;
use std::sync::Arc;

use prost::Message;
use redb::{ReadableTable, TableDefinition, WriteTransaction};
use wa_common::{Error, OperationId, Result};
use wa_proto::v1::{Delivery, Outcome};
use wad_archive::ids::MessageId;
use wad_archive::store::disk::disk_failing;
use wad_archive::store::wal::OnDisk;
use wad_archive::store::{Abort, TxResult, decoded};
use wad_runtime::clock::now_ms;

use super::operation::{Binding, Operation};
use super::{Now, Outbox, hourly};

pub const OPERATIONS: TableDefinition<&str, &[u8]> = TableDefinition::new("operations");
const BY_SEQ: TableDefinition<u64, &str> = TableDefinition::new("operations_by_seq");
const BY_MESSAGE: TableDefinition<&str, &str> = TableDefinition::new("operations_by_message");
/// Operations with an attempt under way.
pub(crate) const OPEN: TableDefinition<&str, ()> = TableDefinition::new("open_operations");

/// A caller's own condition, checked in the transactions that reserve and dispatch its write. It
/// changes nothing but the clock.
pub type Fence = Arc<dyn Fn(&WriteTransaction) -> TxResult<()> + Send + Sync>;

pub struct Reservation<'a> {
    pub binding: &'a Binding,
    /// How many slots of the hourly limit it takes.
    pub cost: u32,
    pub sends_per_hour: u32,
    /// The limit of the binding's grant.
    pub grant_sends_per_hour: Option<u32>,
    pub fence: Option<&'a Fence>,
}

pub(super) fn prepare(tx: &WriteTransaction) -> TxResult<()> {
    tx.open_table(OPERATIONS)?;
    tx.open_table(BY_SEQ)?;
    tx.open_table(BY_MESSAGE)?;
    tx.open_table(OPEN)?;
    Ok(())
}

impl Outbox {
    pub fn operation(&self, id: &str) -> Result<Option<Operation>> {
        self.store.read(|tx| decoded(tx.open_table(OPERATIONS)?.get(id)?))
    }

    /// The write that made this message, if this daemon made it.
    pub fn operation_of(&self, message: &MessageId) -> Result<Option<Operation>> {
        self.store.read(|tx| match tx.open_table(BY_MESSAGE)?.get(message.as_str())? {
            Some(id) => decoded(tx.open_table(OPERATIONS)?.get(id.value())?),
            None => Ok(None),
        })
    }

    /// Up to `most` operations that `wanted` takes, before the place `before`, newest first.
    pub fn operations(
        &self,
        before: Option<u64>,
        most: usize,
        wanted: impl Fn(&Operation) -> bool,
    ) -> Result<Vec<Operation>> {
        self.store.read(|tx| {
            let order = tx.open_table(BY_SEQ)?;
            let operations = tx.open_table(OPERATIONS)?;
            let earlier = (Bound::Unbounded, before.map_or(Bound::Unbounded, Bound::Excluded));
            let mut found = Vec::new();
            for entry in order.range(earlier)?.rev() {
                let operation = decoded::<Operation>(operations.get(entry?.1.value())?)?;
                found.extend(operation.filter(&wanted));
                if found.len() == most {
                    break;
                }
            }
            Ok(found)
        })
    }

    /// Binds the operation and takes its slots of the hourly limit, in one transaction.
    pub fn reserve(&self, reservation: &Reservation<'_>) -> Result<Operation> {
        self.write_step(|tx| {
            reservation.fence.map_or(Ok(()), |fence| fence(tx))?;
            let mut operation = load_or_bind(tx, reservation.binding)?;
            operation.rebind(reservation.binding);
            operation.reserve();
            let now = Now::mark(tx)?;
            let Reservation { cost, sends_per_hour, grant_sends_per_hour, .. } = *reservation;
            operation.is_series = operation.message_id.is_some() && cost > 1;
            let limits = hourly::Limits { profile: sends_per_hour, grant: grant_sends_per_hour };
            hourly::take(tx, &mut operation, cost, limits, now.steady_ms())?;
            self.pace.save(tx, &now)?;
            tx.open_table(OPEN)?.insert(operation.id.as_str(), ())?;
            // Its dispatch syncs it. If the power fails before, nothing has left.
            Ok((save(tx, operation)?, OnDisk::WithTheNextSync))
        })
    }

    /// Records that the write is about to leave.
    pub fn dispatch(&self, id: &OperationId, fence: Option<&Fence>) -> Result<()> {
        let dispatched = self.write_step(|tx| {
            fence.map_or(Ok(()), |fence| fence(tx))?;
            if tx.open_table(OPEN)?.get(id.as_str())?.is_none() {
                // The reservation went with a sync that failed.
                return Err(disk_failing(self.store.path(), &"a write has just failed").into());
            }
            let mut operation = load(tx, id.as_str())?;
            operation.dispatch();
            Ok((save(tx, operation)?, OnDisk::Now))
        });
        dispatched.map(drop)
    }

    /// Records that the server confirmed the write.
    pub fn succeed(&self, id: &OperationId, memo: Vec<u8>) -> Result<Operation> {
        self.write_step(|tx| {
            let known = load(tx, id.as_str())?;
            let on_disk = if memo == known.memo { for_news_of(&known) } else { OnDisk::Now };
            let mut operation = Operation { memo: memo.clone(), ..known };
            operation.confirm(Delivery::Accepted);
            Ok((close(tx, operation)?, on_disk))
        })
    }

    /// Records an attempt that ended in `error`. A receipt may have settled it meanwhile.
    pub fn fail(&self, binding: &Binding, error: &Error, dispatched: bool) -> Result<Operation> {
        self.store.write(|tx| {
            let mut operation = load_or_bind(tx, binding)?;
            operation.fail(error, dispatched);
            close(tx, operation)
        })
    }

    /// Records late news of a message: a receipt or an echo, or the server's no. Returns its
    /// operation if that changed.
    pub fn settle(
        &self,
        message: &MessageId,
        news: &Result<Delivery>,
    ) -> Result<Option<Operation>> {
        let apply = |operation: &mut Operation| match news {
            Ok(delivery) if operation.attempts > 0 => operation.confirm(*delivery),
            Err(error)
                if operation.outcome() == Outcome::OutcomeUnknown && !operation.is_series =>
            {
                operation.fail(error, true)
            }
            _ => {}
        };
        let Some(known) = self.operation_of(message)? else { return Ok(None) };
        let mut changed = known.clone();
        apply(&mut changed);
        if changed == known {
            return Ok(None);
        }
        let settle = |tx: &WriteTransaction| {
            let mut operation = load(tx, &known.id)?;
            let on_disk = for_news_of(&operation);
            apply(&mut operation);
            hourly::release_unless_spent(tx, &mut operation)?;
            Ok((save(tx, operation)?, on_disk))
        };
        let operation =
            if changed.is_sent() { self.write_step(settle)? } else { self.store.write(settle)?.0 };
        self.progress.send_replace(());
        Ok(Some(operation))
    }

    /// Ends the attempts that nobody is at. What was dispatched is unknown and the rest failed.
    /// Nothing is sent again.
    pub(super) fn close_interrupted(&self, tx: &WriteTransaction) -> TxResult<()> {
        let mut interrupted = Vec::new();
        for entry in tx.open_table(OPEN)?.iter()? {
            let id = entry?.0.value().to_owned();
            if !self.is_under_way(&id) {
                interrupted.push(id);
            }
        }
        for id in interrupted {
            let mut operation = load(tx, &id)?;
            operation.interrupt();
            close(tx, operation)?;
        }
        Ok(())
    }
}

/// Once "sent" is on the disk, no ack or receipt adds to it. The archive has the receipts too.
fn for_news_of(operation: &Operation) -> OnDisk {
    if operation.is_sent() { OnDisk::WithTheNextSync } else { OnDisk::Now }
}

pub(crate) fn load(tx: &WriteTransaction, id: &str) -> TxResult<Operation> {
    let operation = decoded(tx.open_table(OPERATIONS)?.get(id)?)?;
    operation.ok_or_else(|| Abort::Corrupt("an operation is missing".into()))
}

pub(crate) fn load_or_bind(tx: &WriteTransaction, binding: &Binding) -> TxResult<Operation> {
    if let Some(known) = decoded(tx.open_table(OPERATIONS)?.get(binding.id.as_str())?)? {
        return Ok(known);
    }
    let seq = tx.open_table(BY_SEQ)?.last()?.map_or(1, |(last, _)| last.value() + 1);
    let operation = Operation::new(binding, seq, now_ms());
    enlist(tx, &operation)?;
    Ok(operation)
}

pub(crate) fn enlist(tx: &WriteTransaction, operation: &Operation) -> TxResult<()> {
    tx.open_table(BY_SEQ)?.insert(operation.seq, operation.id.as_str())?;
    if let Some(message) = &operation.message_id {
        tx.open_table(BY_MESSAGE)?.insert(message.as_str(), operation.id.as_str())?;
    }
    Ok(())
}

fn close(tx: &WriteTransaction, mut operation: Operation) -> TxResult<Operation> {
    tx.open_table(OPEN)?.remove(operation.id.as_str())?;
    hourly::release_unless_spent(tx, &mut operation)?;
    save(tx, operation)
}

pub(crate) fn save(tx: &WriteTransaction, operation: Operation) -> TxResult<Operation> {
    let encoded = operation.encode_to_vec();
    tx.open_table(OPERATIONS)?.insert(operation.id.as_str(), encoded.as_slice())?;
    Ok(operation)
}
