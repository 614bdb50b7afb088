//! A phone's keys, and its Signal sessions with linked devices.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use futures::executor::block_on;
use whatsapp_rust::Jid;
use whatsapp_rust::wacore::libsignal::protocol::*;
use whatsapp_rust::wacore::messages::{MessageUtils, decode_plaintext};
use whatsapp_rust::wacore_binary::Node;

use super::stores::{Identity, PreKeys, SenderKeys, Sessions, SignedPreKey};
use crate::stanza::{NodeExt, leaf, parent};
use crate::world::DeviceId;
use crate::{MessageField, wa};

const SIGNED_PREKEY_ID: u32 = 1;

/// A ciphertext, with the `type` that its `enc` node has.
pub struct Cipher {
    pub kind: &'static str,
    pub bytes: Vec<u8>,
}

pub struct Phone {
    identity: Identity,
    signed_prekey: SignedPreKey,
    prekeys: PreKeys,
    last_prekey_id: u32,
    sessions: Sessions,
    /// One sender key per chat and receiving device, because each device's mail is encrypted
    /// apart.
    own_sender_keys: SenderKeys,
    their_sender_keys: SenderKeys,
}

impl Phone {
    pub fn new() -> Result<Self> {
        let mut rng = rand::rng();
        let keys = IdentityKeyPair::generate(&mut rng);
        let signed = KeyPair::generate(&mut rng);
        let signature =
            keys.private_key().calculate_signature(&signed.public_key.serialize(), &mut rng)?;
        let made = Timestamp::from_epoch_millis(0);
        let record = SignedPreKeyRecord::new(SIGNED_PREKEY_ID.into(), made, &signed, &signature);
        let registration = rand::random_range(1..16_380);
        Ok(Self {
            identity: Identity { keys, registration, known: HashMap::new() },
            signed_prekey: SignedPreKey(record),
            prekeys: PreKeys::default(),
            last_prekey_id: 0,
            sessions: Sessions::default(),
            own_sender_keys: SenderKeys::default(),
            their_sender_keys: SenderKeys::default(),
        })
    }

    pub fn public_key(&self) -> &[u8] {
        self.identity.keys.public_key().public_key_bytes()
    }

    pub fn sign(&self, parts: &[&[u8]]) -> Result<Vec<u8>> {
        let key = self.identity.keys.private_key();
        Ok(key.calculate_signature_for_multipart_message(parts, &mut rand::rng())?.to_vec())
    }

    pub fn agree(&self, their_key: &PublicKey) -> Result<[u8; 32]> {
        Ok(self.identity.keys.private_key().calculate_agreement(their_key)?)
    }

    pub fn registration(&self) -> Node {
        leaf("registration", self.identity.registration.to_be_bytes())
    }

    /// The nodes of a prekey bundle, with a fresh one-time key.
    pub fn bundle(&mut self) -> Result<[Node; 4]> {
        self.last_prekey_id += 1;
        let (id, key) = (self.last_prekey_id, KeyPair::generate(&mut rand::rng()));
        self.prekeys.0.insert(id.into(), PreKeyRecord::new(id.into(), &key));
        let id_node = |id: u32| leaf("id", &id.to_be_bytes()[1..]);
        let signed = &self.signed_prekey.0;
        let skey = [
            id_node(SIGNED_PREKEY_ID),
            leaf("value", signed.public_key()?.public_key_bytes()),
            leaf("signature", signed.signature()?),
        ];
        Ok([
            leaf("type", [5]),
            leaf("identity", self.public_key()),
            parent("key", [id_node(id), leaf("value", key.public_key.public_key_bytes())]),
            parent("skey", skey),
        ])
    }

    pub fn start_session(&mut self, device: DeviceId, bundle: &PreKeyBundle) -> Result<()> {
        block_on(process_prekey_bundle(
            &address(device),
            &mut self.sessions,
            &mut self.identity,
            bundle,
            &mut rand::rng(),
            UsePQRatchet::No,
        ))?;
        Ok(())
    }

    pub fn encrypt(&mut self, device: DeviceId, message: &wa::Message) -> Result<Cipher> {
        let (padded, to) = (plaintext(message), address(device));
        let sealed =
            block_on(message_encrypt(&padded, &to, &mut self.sessions, &mut self.identity))?;
        let opens_session = matches!(sealed, CiphertextMessage::PreKeySignalMessage(_));
        let kind = if opens_session { "pkmsg" } else { "msg" };
        Ok(Cipher { kind, bytes: sealed.serialize().to_vec() })
    }

    /// Starts a new sender key for `chat`, and returns the message that hands it to `device`.
    pub fn new_sender_key(&mut self, device: DeviceId, chat: &Jid) -> Result<wa::Message> {
        let name = sender_key_name(chat, device);
        let keys = &mut self.own_sender_keys;
        keys.0.remove(&name);
        let key = block_on(create_sender_key_distribution_message(&name, keys, &mut rand::rng()))?;
        let sender_key_distribution_message =
            MessageField::some(wa::message::SenderKeyDistributionMessage {
                group_id: Some(chat.to_string()),
                axolotl_sender_key_distribution_message: Some(key.serialized().to_vec()),
            });
        Ok(wa::Message { sender_key_distribution_message, ..Default::default() })
    }

    pub fn encrypt_for_group(
        &mut self,
        device: DeviceId,
        chat: &Jid,
        message: &wa::Message,
    ) -> Result<Cipher> {
        let (padded, name) = (plaintext(message), sender_key_name(chat, device));
        let sealed =
            block_on(group_encrypt(&mut self.own_sender_keys, &name, &padded, &mut rand::rng()))?;
        Ok(Cipher { kind: "skmsg", bytes: sealed.serialized().to_vec() })
    }

    /// Decrypts a pairwise `enc` node, and keeps the sender key in it, if any.
    pub fn decrypt(&mut self, device: DeviceId, enc: &Node) -> Result<wa::Message> {
        ensure!(enc.is("v", "2"), "<enc> is not version 2");
        let sealed = match &*enc.text("type")? {
            "pkmsg" => CiphertextMessage::PreKeySignalMessage(enc.bytes()?.try_into()?),
            "msg" => CiphertextMessage::SignalMessage(enc.bytes()?.try_into()?),
            other => bail!("unknown <enc> type `{other}`"),
        };
        let opened = block_on(message_decrypt(
            &sealed,
            &address(device),
            &mut self.sessions,
            &mut self.identity,
            &mut self.prekeys,
            &self.signed_prekey,
            &mut rand::rng(),
            UsePQRatchet::No,
        ))?;
        if let Some(used) = opened.consumed_prekey_id {
            self.prekeys.0.remove(&used);
        }
        let mut message = decode_plaintext(&opened.plaintext, 2)?;
        if let Some(shared) = message.sender_key_distribution_message.take() {
            let chat = shared.group_id.context("a sender key names no group")?.parse()?;
            let key = shared.axolotl_sender_key_distribution_message.unwrap_or_default();
            block_on(process_sender_key_distribution_message(
                &sender_key_name(&chat, device),
                &key.as_slice().try_into()?,
                &mut self.their_sender_keys,
            ))?;
        }
        Ok(message)
    }

    /// Decrypts an `skmsg` node. `None` if its sender key never arrived.
    pub fn decrypt_from_group(
        &mut self,
        device: DeviceId,
        chat: &Jid,
        enc: &Node,
    ) -> Result<Option<wa::Message>> {
        let name = sender_key_name(chat, device);
        match block_on(group_decrypt(enc.bytes()?, &mut self.their_sender_keys, &name)) {
            Err(SignalProtocolError::NoSenderKeyState(_)) => Ok(None),
            padded => Ok(Some(decode_plaintext(&padded?, 2)?)),
        }
    }
}

fn address(device: DeviceId) -> ProtocolAddress {
    ProtocolAddress::new(&device.owner.number.to_string(), u32::from(device.index).into())
}

fn sender_key_name(chat: &Jid, device: DeviceId) -> SenderKeyName {
    SenderKeyName::new(chat.to_string(), device.pn().to_string())
}

fn plaintext(message: &wa::Message) -> Vec<u8> {
    crate::future::renumbered(MessageUtils::encode_and_pad(message))
}
