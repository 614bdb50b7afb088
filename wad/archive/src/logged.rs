//! Facts as the write-ahead log holds them. They are replayed at the time of day at which they were
//! stored, so that each line of the feed gets the number that a reader has seen.

use std::sync::Mutex;

use redb::WriteTransaction;
use serde::{Deserialize, Serialize};
use wa_common::{Error, Result};
use wad_runtime::clock;

use super::facts::{Fact, Source, Unseal};
use super::feed::Retention;
use super::{Archive, Writer};
use crate::store::wal::{OnDisk, Replay};
use crate::store::{Abort, TxResult};

/// More facts than these share the cost of a checkpoint well enough.
const FEW_FACTS: usize = 64;

/// The stored form, as JSON.
#[derive(Serialize, Deserialize)]
struct Change<Facts> {
    at_ms: i64,
    batches: Vec<(Source, Facts)>,
}

/// How many rows each batch added, and the kept files that have lost their last row.
type Outcome = (Vec<u64>, Vec<Vec<u8>>);

impl<Facts: AsRef<[Fact]>> Change<Facts> {
    fn make(
        &self,
        tx: &WriteTransaction,
        unseal: Unseal,
        retention: &Mutex<Retention>,
    ) -> TxResult<Outcome> {
        clock::standing_at(self.at_ms, || {
            let mut writer = Writer::new(tx, unseal)?;
            let mut added = Vec::new();
            for (source, facts) in &self.batches {
                added.push(writer.ingest(*source, facts.as_ref())?);
            }
            Ok((added, writer.finish(retention)?))
        })
    }
}

pub fn replay(unseal: Unseal) -> Replay {
    Box::new(move |tx, change| {
        let change: Change<Vec<Fact>> =
            serde_json::from_slice(change).map_err(|cause| Abort::Corrupt(cause.to_string()))?;
        change.make(tx, unseal, &Mutex::default()).map(drop)
    })
}

impl Archive {
    /// Returns how many rows each batch added.
    pub(super) fn write_facts(&self, batches: Vec<(Source, &[Fact])>) -> Result<Vec<u64>> {
        let count: usize = batches.iter().map(|(_, facts)| facts.len()).sum();
        let change = Change { at_ms: clock::now_ms(), batches };
        let (added, released) = self.store.write_logged(
            count <= FEW_FACTS,
            |tx| change.make(tx, self.unseal, &self.retention),
            |_, _| Ok((serde_json::to_vec(&change).map_err(Error::bug)?, OnDisk::Now)),
        )?;
        self.after_commit(released);
        Ok(added)
    }
}
