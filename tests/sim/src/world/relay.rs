//! Ciphertext and receipts between linked devices, which the server passes on unread.

use anyhow::Result;
use whatsapp_rust::wacore_binary::Node;

use super::receipts::addressed;
use super::{DeviceId, World};
use crate::Chat;
use crate::stanza::{BuilderExt, NodeExt, node, now};

impl World {
    /// Passes a send on to one device, with the `enc` nodes that are for it.
    pub(super) fn relay(
        &mut self,
        sender: DeviceId,
        chat: Chat,
        stanza: &Node,
        to: DeviceId,
        parts: Vec<Node>,
    ) -> Result<()> {
        let id = stanza.text("id")?.into_owned();
        let copied = |key| stanza.attrs.get(key).cloned();
        let envelope = node("message").attr("id", &id).attr("t", now());
        let envelope = envelope.maybe("type", copied("type")).maybe("edit", copied("edit"));
        let envelope = match chat {
            Chat::Private(peer) if to.owner == sender.owner => {
                let envelope = envelope.attr("from", sender.lid()).attr("recipient", peer.lid());
                envelope.attr("peer_recipient_pn", peer.pn())
            }
            Chat::Private(_) => envelope.attr("from", sender.lid()).attr("sender_pn", sender.pn()),
            _ => envelope
                .attr("from", chat.jid(Default::default()))
                .attr("participant", sender.lid())
                .attr("participant_pn", sender.pn())
                .attr("addressing_mode", "lid"),
        };
        let shared = stanza
            .nodes()
            .iter()
            .filter(|part| part.tag == "device-identity" || part.tag == "meta");
        let envelope = envelope.attr("notify", &self.account(sender.owner).name);
        self.companion(to)?.relayed.insert(id, (sender, chat));
        self.mail_stanza(to, envelope.children(parts.into_iter().chain(shared.cloned())).build())
    }

    /// Passes a receipt back, if it is for a message from another device, and says whether it was.
    pub(super) fn relay_receipt(&mut self, reader: DeviceId, receipt: &Node) -> Result<bool> {
        let Some(&(sender, chat)) = self.companion(reader)?.relayed.get(&*receipt.text("id")?)
        else {
            return Ok(false);
        };
        let kind = receipt.get("type");
        if reader.owner == sender.owner && kind.as_deref() != Some("retry") {
            return Ok(true);
        }
        let stanza = node("receipt").attr("id", &*receipt.text("id")?).attr("t", now());
        let stanza =
            addressed(stanza.maybe("type", kind.as_deref()), chat, reader.owner, reader.lid());
        self.mail_stanza(sender, stanza.children(receipt.nodes().iter().cloned()).build())?;
        Ok(true)
    }
}
