//! Sends to a group, or of a status, under one key that each device must have been handed.

use std::collections::HashSet;
use std::sync::Mutex;

use wa_common::{Error, Result, locked};
use wad_archive::ids::MessageId;
use whatsapp_rust::cache::Freshness;
use whatsapp_rust::waproto::whatsapp as wa;
use whatsapp_rust::{Jid, NodeFilter, SendOptions};

use super::Session;
use super::send::sent;

/// The groups whose people or devices are not those that the engine remembers.
#[derive(Default)]
pub struct OutdatedGroups(Mutex<HashSet<Jid>>);

impl OutdatedGroups {
    pub fn add(&self, group: Jid) {
        locked(&self.0).insert(group);
    }
}

impl Session {
    pub(super) async fn send_to_group(
        &self,
        group: Jid,
        id: MessageId,
        message: wa::Message,
    ) -> Result<()> {
        let mut options = SendOptions::default().with_message_id(id.as_str());
        let outdated = &self.shared.outdated_groups;
        let is_outdated = locked(&outdated.0).contains(&group);
        if is_outdated {
            options = options
                .with_group_metadata_freshness(Freshness::Refresh)
                .with_device_freshness(Freshness::Refresh);
        }
        let with_id = |tag| NodeFilter::tag(tag).attr("id", id.as_str());
        let stanza = self.client.wait_for_sent_node(with_id("message"));
        let ack = self.client.wait_for_node(with_id("ack"));
        sent(self.client.send_message_with_options(group.clone(), message, options).await)?;
        if is_outdated {
            locked(&outdated.0).remove(&group);
        }
        self.take_back_unsent_keys(&group).await;
        // The ack names the hash of the group's devices where that is not the one that we sent.
        self.spawn(|session| async move {
            let (Ok(stanza), Ok(ack)) = (stanza.await, ack.await) else { return Ok(()) };
            let ours = stanza.attrs.get("phash").map(|hash| hash.as_str());
            if ack.get().get_attr("phash").is_some_and(|hash| Some(hash.as_str()) != ours) {
                session.shared.outdated_groups.add(group);
            }
            Ok(())
        });
        Ok(())
    }

    /// The engine counts a phone as having the key even if it could not encrypt that for it. The
    /// phone would then be left out of every later handout.
    pub(super) async fn take_back_unsent_keys(&self, chat: &Jid) {
        // The message has left, so this must not decide its outcome.
        if let Err(error) = self.unmark_phones_without_session(&chat.to_string()).await {
            tracing::warn!(reason = error.reason(), "who has a group's key was not checked");
        }
    }

    async fn unmark_phones_without_session(&self, chat: &str) -> Result<()> {
        let keys = self.client.persistence_manager();
        let signal = self.client.signal();
        let marks = keys.get_sender_key_devices(chat).await.map_err(Error::bug)?;
        let mut unsent = Vec::new();
        for (id, has_key) in &marks {
            // A linked device without keys is usually gone, and would be asked for at each send.
            let Ok(phone @ Jid { device: 0, .. }) = id.parse() else { continue };
            if *has_key && !self.ask(signal.validate_session(&phone)).await? {
                unsent.push((id.as_str(), false));
            }
        }
        if unsent.is_empty() {
            return Ok(());
        }
        keys.set_sender_key_status(chat, &unsent).await.map_err(Error::bug)
    }
}
