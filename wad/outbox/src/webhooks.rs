//! How each webhook's deliveries stand. Its address, secret and filters are in a file of their own,
//! since the journal holds no keys and no text.

use prost::Message;
use redb::{ReadableTable, ReadableTableMetadata, TableDefinition, WriteTransaction};
use tokio::sync::watch;
use wa_common::{Error, Reason, Result};
use wad_archive::feed::Position;
use wad_archive::records::Change;
use wad_archive::store::{TxResult, decoded};

use crate::{GrantRef, Outbox, cursors};

/// Each may keep a thread waiting for its endpoint.
const MAX_WEBHOOKS: u64 = 20;
/// How the names of their workers and cursors begin.
pub const PREFIX: &str = "webhook:";

/// By name.
pub(crate) const WEBHOOKS: TableDefinition<&str, &[u8]> = TableDefinition::new("webhooks");

/// The stored form: a tag is never reused. Times are the time of day.
#[derive(Clone, PartialEq, Message)]
pub struct Webhook {
    /// Random, so that nothing of a removed webhook passes to a new one with its name.
    #[prost(fixed64, tag = "1")]
    pub id: u64,
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(message, optional, tag = "3")]
    pub grant: Option<GrantRef>,
    #[prost(int64, tag = "4")]
    pub created_at_ms: i64,
    #[prost(uint64, tag = "5")]
    pub delivered: u64,
    #[prost(int64, optional, tag = "6")]
    pub delivered_at_ms: Option<i64>,
    /// The event that all later ones wait for.
    #[prost(message, optional, tag = "7")]
    pub waiting: Option<FailedEvent>,
    #[prost(int64, optional, tag = "8")]
    pub next_attempt_at_ms: Option<i64>,
    #[prost(message, repeated, tag = "9")]
    pub set_aside: Vec<FailedEvent>,
    #[prost(bool, tag = "10")]
    pub is_disabled: bool,
    /// `webhooks retry` counts one up, and the worker the other once it has tried.
    #[prost(uint32, tag = "11")]
    pub retries_asked: u32,
    #[prost(uint32, tag = "12")]
    pub retries_done: u32,
}

#[derive(Clone, PartialEq, Message)]
pub struct FailedEvent {
    #[prost(string, tag = "1")]
    pub cursor: String,
    /// A copy of its line, which the feed drops in time.
    #[prost(message, required, tag = "2")]
    pub change: Change,
    #[prost(string, tag = "3")]
    pub chat_id: String,
    #[prost(uint32, tag = "4")]
    pub attempts: u32,
    #[prost(int64, tag = "5")]
    pub since_ms: i64,
    #[prost(uint32, optional, tag = "6")]
    pub status: Option<u32>,
    /// In wa's own words: an endpoint's answer may repeat what it was sent.
    #[prost(string, tag = "7")]
    pub problem: String,
    /// The attempts that the endpoint answered with a refusal of this event, and the time between them.
    #[prost(uint32, tag = "8")]
    pub refusals: u32,
    #[prost(uint64, tag = "9")]
    pub refused_for_ms: u64,
}

impl Webhook {
    pub fn worker_name(&self) -> String {
        format!("{PREFIX}{}", self.name)
    }

    pub fn cursor_name(&self) -> String {
        format!("{PREFIX}{:016x}", self.id)
    }
}

impl Outbox {
    /// In the order of their names.
    pub fn webhooks(&self) -> Result<Vec<Webhook>> {
        self.store.read(|tx| {
            let table = tx.open_table(WEBHOOKS)?;
            table.iter()?.map(|entry| Ok(Webhook::decode(entry?.1.value())?)).collect()
        })
    }

    pub fn webhook(&self, name: &str) -> Result<Option<Webhook>> {
        self.store.read(|tx| decoded(tx.open_table(WEBHOOKS)?.get(name)?))
    }

    pub fn add_webhook(&self, webhook: &Webhook, start: Position) -> Result<()> {
        self.store.write(|tx| {
            let mut table = tx.open_table(WEBHOOKS)?;
            if table.get(webhook.name.as_str())?.is_some() {
                let message = format!(
                    "The webhook {} exists already. Remove it first, or choose another name.",
                    webhook.name
                );
                return Err(Error::new(Reason::WebhookExists, message).into());
            }
            if table.len()? >= MAX_WEBHOOKS {
                let message = format!("A profile has at most {MAX_WEBHOOKS} webhooks. Remove one.");
                let error = Error::new(Reason::InputTooLarge, message);
                return Err(error.detail("limit", MAX_WEBHOOKS).into());
            }
            table.insert(webhook.name.as_str(), webhook.encode_to_vec().as_slice())?;
            cursors::begin(tx, &webhook.cursor_name(), start)
        })
    }

    /// Changes what is stored of `known`, and returns that. `None` if it has been removed.
    pub fn update_webhook(
        &self,
        known: &Webhook,
        change: impl FnOnce(&WriteTransaction, &mut Webhook) -> TxResult<()>,
    ) -> Result<Option<Webhook>> {
        let updated = self.store.write(|tx| {
            let mut table = tx.open_table(WEBHOOKS)?;
            let stored: Option<Webhook> = decoded(table.get(known.name.as_str())?)?;
            let Some(mut stored) = stored.filter(|stored| stored.id == known.id) else {
                return Ok(None);
            };
            change(tx, &mut stored)?;
            table.insert(known.name.as_str(), stored.encode_to_vec().as_slice())?;
            Ok(Some(stored))
        })?;
        self.webhook_changes.send_replace(());
        Ok(updated)
    }

    pub fn remove_webhook(&self, known: &Webhook) -> Result<()> {
        self.store.write(|tx| {
            let mut table = tx.open_table(WEBHOOKS)?;
            let stored: Option<Webhook> = decoded(table.get(known.name.as_str())?)?;
            if stored.is_some_and(|stored| stored.id == known.id) {
                table.remove(known.name.as_str())?;
            }
            cursors::remove(tx, &known.cursor_name())
        })?;
        self.webhook_changes.send_replace(());
        Ok(())
    }

    /// Changes when a webhook is updated or removed.
    pub fn webhook_changes(&self) -> watch::Receiver<()> {
        self.webhook_changes.subscribe()
    }
}
