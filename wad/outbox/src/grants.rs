//! The grants of a profile. A token is stored only as its hash.

use std::collections::HashSet;

use prost::Message;
use redb::{ReadableTable, ReadableTableMetadata, TableDefinition};
use tokio::sync::watch;
use wa_common::{Error, Reason, Result};
use wad_archive::store::decoded;

use super::Outbox;

const MAX_GRANTS: u64 = 200;

/// By name.
pub(crate) const GRANTS: TableDefinition<&str, &[u8]> = TableDefinition::new("grants");

/// Random, so that nothing of a revoked grant passes to a new one with its name.
pub type GrantId = u64;

/// The stored form: a tag is never reused. A grant never changes.
#[derive(Clone, PartialEq, Message)]
pub struct Grant {
    #[prost(fixed64, tag = "1")]
    pub id: GrantId,
    #[prost(string, tag = "2")]
    pub name: String,
    /// SHA-256. A token is random, so no slower hash would add anything.
    #[prost(bytes = "vec", tag = "3")]
    pub token_hash: Vec<u8>,
    #[prost(string, repeated, tag = "4")]
    pub read: Vec<String>,
    #[prost(string, repeated, tag = "5")]
    pub write: Vec<String>,
    #[prost(bool, tag = "6")]
    pub read_all: bool,
    #[prost(bool, tag = "7")]
    pub write_all: bool,
    /// Each `KEY=LEVEL`.
    #[prost(string, repeated, tag = "8")]
    pub permissions: Vec<String>,
    #[prost(uint32, optional, tag = "9")]
    pub sends_per_hour: Option<u32>,
    #[prost(bool, tag = "10")]
    pub may_confirm: bool,
    /// Both as the time of day.
    #[prost(int64, tag = "11")]
    pub created_at_ms: i64,
    #[prost(int64, optional, tag = "12")]
    pub expires_at_ms: Option<i64>,
    #[prost(string, repeated, tag = "13")]
    pub draft: Vec<String>,
}

/// How a record names the grant that made it. The name outlives the grant.
#[derive(Clone, PartialEq, Eq, Message)]
pub struct GrantRef {
    #[prost(fixed64, tag = "1")]
    pub id: GrantId,
    #[prost(string, tag = "2")]
    pub name: String,
}

/// The grants that have ended since the journal was opened, for the requests that still run.
#[derive(Default)]
pub struct Revocations {
    pub ids: HashSet<GrantId>,
    /// A new journal ends every grant of the old one.
    pub journal_resets: u32,
}

impl Grant {
    pub fn reference(&self) -> GrantRef {
        GrantRef { id: self.id, name: self.name.clone() }
    }

    pub fn has_expired(&self, now_ms: i64) -> bool {
        self.expires_at_ms.is_some_and(|end_ms| end_ms <= now_ms)
    }
}

impl Outbox {
    /// In the order of their names.
    pub fn grants(&self) -> Result<Vec<Grant>> {
        self.store.read(|tx| {
            let table = tx.open_table(GRANTS)?;
            table.iter()?.map(|entry| Ok(Grant::decode(entry?.1.value())?)).collect()
        })
    }

    pub fn add_grant(&self, grant: &Grant) -> Result<()> {
        self.store.write(|tx| {
            let mut table = tx.open_table(GRANTS)?;
            if table.get(grant.name.as_str())?.is_some() {
                let message = format!(
                    "The grant {} exists already. Revoke it first, or choose another name.",
                    grant.name
                );
                return Err(Error::new(Reason::GrantExists, message).into());
            }
            if table.len()? >= MAX_GRANTS {
                let message = format!("A profile has at most {MAX_GRANTS} grants. Revoke one.");
                let error = Error::new(Reason::InputTooLarge, message);
                return Err(error.detail("limit", MAX_GRANTS).into());
            }
            table.insert(grant.name.as_str(), grant.encode_to_vec().as_slice())?;
            Ok(())
        })
    }

    /// `None` if there is no such grant.
    pub fn revoke_grant(&self, name: &str) -> Result<Option<Grant>> {
        let revoked: Option<Grant> =
            self.store.write(|tx| decoded(tx.open_table(GRANTS)?.remove(name)?))?;
        if let Some(grant) = &revoked {
            self.revocations.send_modify(|revocations| {
                revocations.ids.insert(grant.id);
            });
            self.wake();
        }
        Ok(revoked)
    }

    pub fn revocations(&self) -> watch::Receiver<Revocations> {
        self.revocations.subscribe()
    }
}
