//! The record of commands that the daemon ran. It holds no arguments.

use std::ops::Bound;

use jiff::{SignedDuration, Timestamp};
use prost::Message;
use redb::{ReadableTable, TableDefinition};
use wa_common::{Result, RunId, locked};
use wa_proto::{Time, v1};
use wad_archive::store::decoded;

use super::{GrantRef, Now, Outbox};

/// While the journal cannot be written, the oldest runs past this are forgotten.
const MAX_UNSTORED: usize = 100_000;

pub const RUNS: TableDefinition<&str, &[u8]> = TableDefinition::new("runs");

/// The stored form: a tag is never reused.
#[derive(Clone, PartialEq, Message)]
pub struct Run {
    #[prost(string, tag = "1")]
    pub id: String,
    #[prost(int64, tag = "2")]
    pub at: i64,
    #[prost(string, tag = "3")]
    pub command: String,
    #[prost(uint32, tag = "4")]
    pub exit_code: u32,
    #[prost(string, optional, tag = "5")]
    pub reason: Option<String>,
    #[prost(uint64, tag = "6")]
    pub duration_ms: u64,
    #[prost(string, optional, tag = "7")]
    pub operation_id: Option<String>,
    #[prost(message, optional, tag = "8")]
    pub grant: Option<GrantRef>,
}

impl Run {
    pub fn shown(self) -> v1::Run {
        v1::Run {
            run_id: self.id,
            at: Some(Time::from_seconds(self.at)),
            command: self.command,
            exit_code: self.exit_code,
            reason: self.reason,
            duration_ms: self.duration_ms,
            operation_id: self.operation_id,
            grant: self.grant.map(|grant| grant.name),
        }
    }
}

impl Outbox {
    /// Notes a run. It is stored by the next [`Outbox::store_runs`].
    pub fn record(&self, run: Run) {
        locked(&self.recent_runs).push(run);
    }

    /// Stores the noted runs, and forgets those older than `keep_days`.
    pub fn store_runs(&self, keep_days: u32) -> Result<()> {
        if locked(&self.recent_runs).is_empty() {
            return Ok(());
        }
        let kept = SignedDuration::from_hours(i64::from(keep_days) * 24);
        let oldest = RunId::prefix(Timestamp::now().checked_sub(kept).unwrap_or_default());
        let mut runs = Vec::new();
        let stored = self.store.write(|tx| {
            let mut table = tx.open_table(RUNS)?;
            runs = std::mem::take(&mut *locked(&self.recent_runs));
            for run in &runs {
                table.insert(run.id.as_str(), run.encode_to_vec().as_slice())?;
            }
            table.retain_in(..oldest.as_str(), |_, _| false)?;
            self.pace.save(tx, &Now::mark(tx)?)
        });
        if stored.is_err() {
            let mut unstored = locked(&self.recent_runs);
            unstored.splice(..0, runs);
            let excess = unstored.len().saturating_sub(MAX_UNSTORED);
            unstored.drain(..excess);
        }
        stored
    }

    pub(crate) fn run(&self, id: &str) -> Result<Option<Run>> {
        self.store.read(|tx| decoded(tx.open_table(RUNS)?.get(id)?))
    }

    /// Up to `most` stored runs that `wanted` takes, before the run `before`, newest first.
    pub fn runs(
        &self,
        before: Option<&str>,
        most: usize,
        wanted: impl Fn(&Run) -> bool,
    ) -> Result<Vec<Run>> {
        self.store.read(|tx| {
            let table = tx.open_table(RUNS)?;
            let earlier = (Bound::Unbounded, before.map_or(Bound::Unbounded, Bound::Excluded));
            let mut found = Vec::new();
            for entry in table.range(earlier)?.rev() {
                found.extend(Some(Run::decode(entry?.1.value())?).filter(&wanted));
                if found.len() == most {
                    break;
                }
            }
            Ok(found)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_older_than_the_setting_are_forgotten() {
        let folder = tempfile::tempdir().unwrap();
        let outbox = Outbox::open(&folder.path().join("journal.redb")).unwrap();
        for hours in [73, 71, 0] {
            let id = RunId::prefix(Timestamp::now() - SignedDuration::from_hours(hours));
            outbox.record(Run { id, at: hours, ..Run::default() });
        }
        outbox.store_runs(3).unwrap();
        let ages: Vec<_> =
            outbox.runs(None, 10, |_| true).unwrap().iter().map(|run| run.at).collect();
        assert_eq!(ages, [0, 71]);
    }
}
