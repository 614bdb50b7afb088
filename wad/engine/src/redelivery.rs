//! Asks the sender again for a message that was decrypted once, and never stored.
//!
//! The engine saves a ratchet step apart from its message, so a kill can fall between the two. When
//! the server delivers the message again, the engine would acknowledge it as a duplicate.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use wa_common::{Error, Result, locked};
use whatsapp_rust::features::RetryRequestOptions;
use whatsapp_rust::wacore::messages::parse_message_info;
use whatsapp_rust::wacore::types::message::MessageInfo;
use whatsapp_rust::wacore_binary::NodeRef;
use whatsapp_rust::{Client, OwnedNodeRef, async_channel};

use super::decode;
use super::keys::{Keys, MessageKey};
use super::listener::Listener;

/// The stanzas from the server's queue that the engine has yet to deal with.
pub struct Redeliveries {
    waiting: Mutex<HashMap<MessageKey, Arc<OwnedNodeRef>>>,
    report: async_channel::Sender<Arc<OwnedNodeRef>>,
    missed: async_channel::Receiver<Arc<OwnedNodeRef>>,
}

impl Default for Redeliveries {
    fn default() -> Self {
        let (report, missed) = async_channel::unbounded();
        Self { waiting: Mutex::default(), report, missed }
    }
}

impl Redeliveries {
    pub fn forget(&self, key: &MessageKey) {
        locked(&self.waiting).remove(key);
    }

    /// How many wait to be decrypted. The engine lets go of a stanza when it has done that.
    pub fn unread(&self) -> usize {
        locked(&self.waiting).values().filter(|stanza| Arc::strong_count(stanza) > 1).count()
    }

    /// Has the message asked for again. Returns false if it did not come from the server's queue.
    pub fn report_missed(&self, key: &MessageKey) -> bool {
        let Some(stanza) = locked(&self.waiting).remove(key) else { return false };
        self.ask_for(stanza);
        true
    }

    pub fn ask_for(&self, stanza: Arc<OwnedNodeRef>) {
        // The channel has no bound, and both its ends live in `self`.
        self.report.try_send(stanza).ok();
    }

    /// The next connection gets again all that was not acknowledged.
    pub fn clear(&self) {
        locked(&self.waiting).clear();
        while self.missed.try_recv().is_ok() {}
    }
}

/// Keeps a message's stanza, if it comes from the server's queue.
pub fn note(keys: &Keys, stanza: &Arc<OwnedNodeRef>) {
    let node = stanza.get();
    if node.get_attr("offline").is_none() || node.get_optional_child("enc").is_none() {
        return;
    }
    if let Some(MessageInfo { source, id, .. }) = info(keys, node) {
        let key =
            MessageKey { chat: source.chat.to_string(), sender: source.sender.to_string(), id };
        locked(&keys.store.redeliveries.waiting).insert(key, Arc::clone(stanza));
    }
}

pub fn info(keys: &Keys, stanza: &NodeRef<'_>) -> Option<MessageInfo> {
    let device = keys.device.get_device_snapshot();
    parse_message_info(stanza, device.pn.as_ref()?, device.lid.as_ref()).ok()
}

pub async fn ask_for_missed(client: Arc<Client>, listener: Arc<Listener>) {
    while let Ok(stanza) = listener.keys.store.redeliveries.missed.recv().await {
        // Without its ack, the message comes again on the next connection.
        if let Err(error) = ask_again(&client, &listener, stanza.get()).await {
            tracing::warn!(reason = error.reason(), "a missed message was not asked for again");
        }
    }
}

async fn ask_again(client: &Arc<Client>, listener: &Listener, stanza: &NodeRef<'_>) -> Result<()> {
    let info =
        info(&listener.keys, stanza).ok_or_else(|| Error::bug("the stanza has no sender"))?;
    let placeholder = listener.store(true, decode::live::missed(&info, stanza));
    placeholder.ok_or_else(super::errors::lost)?.stored().await?;
    let asked = client.request_message_retry(stanza, RetryRequestOptions::new()).await;
    asked.map_err(|cause| super::errors::lost().caused_by(cause))?;
    listener.shared.missed_statuses.note_asked(&info.id);
    let acknowledged = client.acknowledge_stanza(stanza).await;
    acknowledged.map_err(|cause| super::errors::lost().caused_by(cause))
}
