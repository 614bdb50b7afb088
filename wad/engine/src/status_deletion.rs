//! The stanza that deletes a status. whatsmeow and Baileys mark it with `edit`, which tells the
//! server. The engine's own cannot, and keeps its sender key to itself, so this one has a new key.

use rand::rngs::StdRng;
use wa_common::{Error, Result};
use wad_archive::ids::MessageId;
use whatsapp_rust::wacore::libsignal::protocol::error::Result as SignalResult;
use whatsapp_rust::wacore::libsignal::protocol::{SenderKeyName, SenderKeyRecord, SenderKeyStore};
use whatsapp_rust::wacore::messages::MessageUtils;
use whatsapp_rust::wacore::send::{
    create_sender_key_distribution_message_for_group, encrypt_group_message,
};
use whatsapp_rust::wacore_binary::Node;
use whatsapp_rust::waproto::{codec, whatsapp as wa};
use whatsapp_rust::{Jid, NodeBuilder, async_trait};

use super::{Session, errors};

const BY_ITS_SENDER: &str = "7";

impl Session {
    /// `devices` have their sessions already.
    pub(super) async fn status_deletion(
        &self,
        id: &MessageId,
        deletion: &wa::Message,
        devices: Vec<Jid>,
    ) -> Result<Node> {
        let chat = Jid::status_broadcast();
        let name = SenderKeyName::from_parts(&chat.to_string(), id.as_str());
        let mut key = OneKey(None);
        let handout = create_sender_key_distribution_message_for_group(&mut key, &name).await;
        let plaintext = MessageUtils::encode_and_pad(deletion);
        let mut random: StdRng = rand::make_rng();
        let sealed = encrypt_group_message(&mut key, &name, &plaintext, &mut random).await;
        let sealed = sealed.map_err(Error::bug)?.into_serialized().into_vec();

        let mut message = wa::Message::default();
        let distribution = message.sender_key_distribution_message.get_or_insert_default();
        distribution.group_id = Some(chat.to_string());
        distribution.axolotl_sender_key_distribution_message = Some(handout.map_err(Error::bug)?);
        let plaintext = MessageUtils::encode_and_pad(&message);
        let mut copies = Vec::new();
        for device in devices {
            // A device without keys never got the status.
            if let Ok((kind, bytes)) =
                self.client.signal().encrypt_message(&device, &plaintext).await
            {
                let copy = NodeBuilder::new("to").attr("jid", device);
                copies.push(copy.children([cipher(kind.as_wire_str(), bytes)]).build());
            }
        }
        self.hand_out_key_again(&chat).await?;

        let device = self.client.persistence_manager().get_device_snapshot();
        let identity = device.account.as_ref().ok_or_else(errors::lost)?;
        let identity = codec::adv_signed_device_identity_to_vec(identity);
        let parts = [
            NodeBuilder::new("participants").children(copies).build(),
            NodeBuilder::new("device-identity").bytes(identity).build(),
            cipher("skmsg", sealed),
        ];
        let stanza = NodeBuilder::new("message").attr("to", chat).attr("id", id.as_str());
        Ok(stanza.attr("type", "text").attr("edit", BY_ITS_SENDER).children(parts).build())
    }

    /// A phone keeps only a sender's last five keys, so it may lose the engine's to this one.
    async fn hand_out_key_again(&self, chat: &Jid) -> Result<()> {
        let keys = self.client.persistence_manager();
        let chat = chat.to_string();
        let marks = keys.get_sender_key_devices(&chat).await.map_err(Error::bug)?;
        let unsent: Vec<_> = marks.iter().map(|(device, _)| (device.as_str(), false)).collect();
        keys.set_sender_key_status(&chat, &unsent).await.map_err(Error::bug)
    }
}

fn cipher(kind: &'static str, bytes: Vec<u8>) -> Node {
    let cipher = NodeBuilder::new("enc").attr("v", "2").attr("type", kind);
    cipher.attr("decrypt-fail", "hide").bytes(bytes).build()
}

struct OneKey(Option<SenderKeyRecord>);

#[async_trait]
impl SenderKeyStore for OneKey {
    async fn store_sender_key(
        &mut self,
        _: &SenderKeyName,
        key: SenderKeyRecord,
    ) -> SignalResult<()> {
        self.0 = Some(key);
        Ok(())
    }

    async fn load_sender_key(&self, _: &SenderKeyName) -> SignalResult<Option<SenderKeyRecord>> {
        Ok(self.0.clone())
    }
}
