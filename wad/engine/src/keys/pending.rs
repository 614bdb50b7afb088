//! The engine's copies of decrypted messages, from which it replays one that comes again.
//!
//! A copy is needed only once its ratchet step is saved, and waits in memory until then. By that time
//! the archive mostly has the message, and a mark takes the copy's place.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::Ordering;

use wa_common::locked;
use whatsapp_rust::store::error::{Result, StoreError};
use whatsapp_rust::store::{PendingInboundKey, PendingInboundRow, ProtocolStore, SqliteStore};

use super::KeyStore;

/// Takes the place of a message that the archive has. No encoded message starts with a zero. The
/// engine removes these rows after a week.
const FINISHED: &[u8] = &[0];

/// How the engine names an incoming message.
#[derive(PartialEq, Eq, Hash)]
pub struct MessageKey {
    pub chat: String,
    pub sender: String,
    pub id: String,
}

impl MessageKey {
    fn new(chat: &str, sender: &str, id: &str) -> Self {
        Self { chat: chat.to_owned(), sender: sender.to_owned(), id: id.to_owned() }
    }
}

#[derive(Default)]
pub(super) struct Unsaved(Mutex<HashMap<MessageKey, Vec<u8>>>);

impl Unsaved {
    pub fn is_empty(&self) -> bool {
        locked(&self.0).is_empty()
    }

    pub async fn save(&self, sqlite: &SqliteStore) -> Result<()> {
        let copies = std::mem::take(&mut *locked(&self.0));
        let mut rows = Vec::new();
        for (MessageKey { chat, sender, id }, message) in &copies {
            rows.push(PendingInboundRow { chat, sender, id, message });
        }
        sqlite.store_pending_inbound_batch(&rows).await
    }

    /// Returns whether it took the place of a copy that was not saved.
    fn put(&self, key: MessageKey, message: &[u8]) -> bool {
        locked(&self.0).insert(key, message.to_vec()).is_some()
    }
}

impl KeyStore {
    pub(super) fn keep_pending(&self, rows: &[PendingInboundRow<'_>]) {
        for row in rows {
            let key = MessageKey::new(row.chat, row.sender, row.id);
            self.redeliveries.forget(&key);
            self.unsaved.put(key, row.message);
        }
    }

    /// Notes that the archive has these messages. A saved copy does not stay.
    pub(super) async fn finish_pending(&self, keys: &[PendingInboundKey<'_>]) -> Result<()> {
        let mut was_any_saved = false;
        for key in keys {
            let key = MessageKey::new(key.chat, key.sender, key.id);
            was_any_saved |= !self.unsaved.put(key, FINISHED);
        }
        if was_any_saved {
            self.call_lazily(|sqlite| async move { self.unsaved.save(&sqlite).await }).await?;
        }
        self.has_finished_a_message.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// The engine asks this about a message whose ratchet step it has saved. It acknowledges the
    /// message if the answer is `None`, and leaves it alone after an error.
    pub(super) async fn pending(
        &self,
        chat: &str,
        sender: &str,
        id: &str,
    ) -> Result<Option<Vec<u8>>> {
        let key = MessageKey::new(chat, sender, id);
        let unsaved = locked(&self.unsaved.0).get(&key).cloned();
        let read = self.call(|sqlite| async move {
            match unsaved {
                Some(copy) => Ok(Some(copy)),
                None => sqlite.get_pending_inbound(chat, sender, id).await,
            }
        });
        match read.await? {
            Some(row) => {
                self.redeliveries.forget(&key);
                Ok((row != FINISHED).then_some(row))
            }
            None if self.redeliveries.report_missed(&key) => {
                Err(StoreError::Validation("the message was never stored".to_owned()))
            }
            None => Ok(None),
        }
    }
}
