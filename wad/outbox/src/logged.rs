//! The steps of an attempt as the write-ahead log holds them: all that a step can change.

use prost::Message;
use redb::{ReadableTable, WriteTransaction};
use wa_common::Result;
use wad_archive::store::wal::{OnDisk, Replay};
use wad_archive::store::{Abort, TxResult};

use crate::clock::CLOCK;
use crate::hourly::{GRANT_SLOTS, SLOTS};
use crate::journal::{self, OPEN};
use crate::pace::PACE;
use crate::{GrantId, Operation, Outbox};

/// The stored form: a tag is never reused.
#[derive(Message)]
struct Step {
    #[prost(message, optional, tag = "1")]
    operation: Option<Operation>,
    #[prost(bool, tag = "2")]
    is_open: bool,
    /// How many slots of the hourly limit it holds.
    #[prost(uint32, optional, tag = "3")]
    slots: Option<u32>,
    #[prost(uint64, optional, tag = "4")]
    slots_grant: Option<GrantId>,
    #[prost(bytes = "vec", optional, tag = "5")]
    clock: Option<Vec<u8>>,
    #[prost(int64, optional, tag = "6")]
    pace: Option<i64>,
}

impl Step {
    fn after(tx: &WriteTransaction, operation: &Operation) -> TxResult<Self> {
        let mut step = Self {
            operation: Some(operation.clone()),
            is_open: tx.open_table(OPEN)?.get(operation.id.as_str())?.is_some(),
            clock: tx.open_table(CLOCK)?.get(())?.map(|it| it.value().to_vec()),
            pace: tx.open_table(PACE)?.get(())?.map(|it| it.value()),
            ..Self::default()
        };
        if let Some(at_ms) = operation.counted_at_ms {
            let key = (at_ms, operation.seq);
            step.slots = tx.open_table(SLOTS)?.get(key)?.map(|it| it.value());
            step.slots_grant = tx.open_table(GRANT_SLOTS)?.get(key)?.map(|it| it.value());
        }
        Ok(step)
    }

    fn replay(self, tx: &WriteTransaction) -> TxResult<()> {
        let operation = self.operation.ok_or_else(|| Abort::Corrupt("a step is empty".into()))?;
        if self.is_open {
            tx.open_table(OPEN)?.insert(operation.id.as_str(), ())?;
        } else {
            tx.open_table(OPEN)?.remove(operation.id.as_str())?;
        }
        let key = (operation.counted_at_ms.unwrap_or_default(), operation.seq);
        if let Some(slots) = self.slots {
            tx.open_table(SLOTS)?.insert(key, slots)?;
        }
        if let Some(grant) = self.slots_grant {
            tx.open_table(GRANT_SLOTS)?.insert(key, grant)?;
        }
        if let Some(clock) = self.clock {
            tx.open_table(CLOCK)?.insert((), clock.as_slice())?;
        }
        if let Some(pace) = self.pace {
            tx.open_table(PACE)?.insert((), pace)?;
        }
        journal::enlist(tx, &operation)?;
        journal::save(tx, operation).map(drop)
    }
}

pub fn replay() -> Replay {
    Box::new(|tx, step| Step::decode(step)?.replay(tx))
}

impl Outbox {
    /// `work` changes nothing but what a [`Step`] holds, and gives no slot back.
    pub(crate) fn write_step(
        &self,
        work: impl Fn(&WriteTransaction) -> TxResult<(Operation, OnDisk)>,
    ) -> Result<Operation> {
        let (operation, _) = self.store.write_logged(true, work, |tx, (operation, on_disk)| {
            Ok((Step::after(tx, operation)?.encode_to_vec(), *on_disk))
        })?;
        Ok(operation)
    }
}
