//! The engine's copies of decrypted messages, from which it replays one that comes again.

use std::sync::atomic::Ordering;

use whatsapp_rust::store::error::{Result, StoreError};
use whatsapp_rust::store::{PendingInboundKey, PendingInboundRow, ProtocolStore};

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

impl KeyStore {
    /// It never fails, or the engine would keep from the archive what it has just decrypted.
    /// After a failure of the store, the message's ack does not leave.
    pub(super) async fn keep_pending(&self, rows: &[PendingInboundRow<'_>]) {
        self.write_pending(rows).await.ok();
        for row in rows {
            self.redeliveries.forget(&MessageKey::new(row.chat, row.sender, row.id));
        }
    }

    /// Notes that the archive has these messages.
    pub(super) async fn finish_pending(&self, keys: &[PendingInboundKey<'_>]) -> Result<()> {
        let mut rows = Vec::new();
        for &PendingInboundKey { chat, sender, id } in keys {
            rows.push(PendingInboundRow { chat, sender, id, message: FINISHED });
        }
        self.write_pending(&rows).await?;
        self.has_finished_a_message.store(true, Ordering::Relaxed);
        Ok(())
    }

    async fn write_pending(&self, rows: &[PendingInboundRow<'_>]) -> Result<()> {
        self.call(|sqlite| async move { sqlite.store_pending_inbound_batch(rows).await }).await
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
        let read =
            self.call(|sqlite| async move { sqlite.get_pending_inbound(chat, sender, id).await });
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
