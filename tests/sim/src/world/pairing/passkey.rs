//! The server's and the phone's side of a link with a passkey.
//!
//! It follows whatsmeow, and uses none of the code that whatsapp-rust has for this exchange.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::*;
use serde_json::json;
use sha2::{Digest, Sha256};
use whatsapp_rust::wacore::crypto::hkdf_sha256;
use whatsapp_rust::wacore::libsignal::crypto::{aes_256_gcm_decrypt, hmac_sha256};
use whatsapp_rust::wacore::libsignal::protocol::{KeyPair, PublicKey};
use whatsapp_rust::wacore_binary::Node;
use whatsapp_rust::waproto::buffa::Message as _;

use crate::stanza::{NodeExt, leaf, new_id, notification, server_jid};
use crate::world::faults::PasskeyDemand;
use crate::world::iq::Refusal;
use crate::world::{LinkId, World};
use crate::{Hold, Person, passkey, wa};

const CODE_ALPHABET: &[u8; 32] = b"123456789ABCDEFGHJKLMNPQRSTVWXYZ";
/// The way to the phone and back. whatsapp-rust is not ready for an answer that comes at once.
const PHONE_DELAY: Duration = Duration::from_millis(300);

pub struct PasskeyExchange {
    owner: Person,
    /// The identity key and the secret that the phone learnt from the QR code or the pairing code.
    identity: [u8; 32],
    first_secret: Vec<u8>,
    challenge: [u8; 32],
    reference: String,
    phone_keys: KeyPair,
    phone_nonce: [u8; 32],
    stage: Stage,
}

enum Stage {
    AwaitingAssertion,
    AwaitingNonce { identity: Vec<u8>, commitment: Vec<u8> },
    AwaitingRequest { key: Vec<u8>, code: String },
    Confirming { code: String },
}

impl World {
    pub(super) fn demand_passkey(
        &mut self,
        link: LinkId,
        demand: PasskeyDemand,
        owner: Person,
        identity: [u8; 32],
        secret: &[u8],
    ) -> Result<()> {
        let exchange = PasskeyExchange {
            owner,
            identity,
            first_secret: secret.to_vec(),
            challenge: rand::random(),
            reference: format!("4@{}", new_id()),
            phone_keys: KeyPair::generate(&mut rand::rng()),
            phone_nonce: rand::random(),
            stage: Stage::AwaitingAssertion,
        };
        let mut request = notification("passkey_prologue_request", server_jid());
        if demand == PasskeyDemand::WithOptions {
            request = request.children([exchange.options()]);
        }
        self.pairing(link)?.passkey = Some(exchange);
        self.send(link, request.build());
        Ok(())
    }

    pub(super) fn handle_passkey_step(&mut self, link: LinkId, iq: &Node) -> Result<()> {
        let pairing = self.pairing(link)?;
        let exchange = pairing.passkey.as_mut().context("no passkey was asked for")?;
        let step = iq.child(iq.topic())?;
        let answer = match (&*iq.text("type")?, iq.topic()) {
            ("get", "passkey_request_options") => Some(exchange.options()),
            ("get", "ref") => Some(leaf("ref", exchange.reference.as_str())),
            ("set", "passkey_prologue") => {
                let continuation = exchange.take_prologue(step)?;
                self.by_way_of_the_phone(Hold::PasskeyPhone, move |world| {
                    world.send(link, continuation);
                    Ok(())
                });
                None
            }
            ("set", "companion_nonce") => {
                exchange.take_nonce(step.bytes()?)?;
                None
            }
            ("set", "encrypted_pairing_request") => {
                let secret = exchange.take_request(step.bytes()?, &pairing.noise_key)?;
                let (owner, identity) = (exchange.owner, exchange.identity);
                self.by_way_of_the_phone(Hold::PasskeyCode, move |world| {
                    match world.pairing(link) {
                        Ok(_) => world.accept_device(link, owner, identity, &secret),
                        // The device has given up.
                        Err(_) => Ok(()),
                    }
                });
                None
            }
            _ => bail!("unknown query from a device that is not linked"),
        };
        self.reply(link, iq, answer);
        Ok(())
    }

    pub fn passkey_code(&mut self) -> Option<String> {
        self.pairings().find_map(|(_, pairing)| match &pairing.passkey.as_ref()?.stage {
            Stage::AwaitingRequest { code, .. } | Stage::Confirming { code } => Some(code.clone()),
            Stage::AwaitingAssertion | Stage::AwaitingNonce { .. } => None,
        })
    }

    fn by_way_of_the_phone(
        &self,
        hold: Hold,
        step: impl FnOnce(&mut World) -> Result<()> + Send + 'static,
    ) {
        self.in_background(move || {
            std::thread::sleep(PHONE_DELAY);
            Box::new(move |world| world.unless_held(hold, step))
        });
    }
}

impl PasskeyExchange {
    fn options(&self) -> Node {
        let options = json!({
            "challenge": BASE64_URL_SAFE_NO_PAD.encode(self.challenge),
            "timeout": 600_000,
            "rpId": passkey::RELYING_PARTY,
            "allowCredentials": [],
            "userVerification": "required",
            "extensions": { "uvm": true },
        });
        leaf("passkey_request_options", options.to_string())
    }

    /// Returns the phone's answer.
    fn take_prologue(&mut self, prologue: &Node) -> Result<Node> {
        ensure!(matches!(self.stage, Stage::AwaitingAssertion), "a second prologue");
        let credential = prologue.child_bytes("credential_id")?;
        let assertion = prologue.child_bytes("webauthn_assertion")?;
        if !passkey::is_valid(self.owner, &self.challenge, credential, assertion)? {
            bail!(Refusal(403));
        }
        let payload = prologue.child_bytes("prologue_payload")?;
        if let Ok(proof) = prologue.child_bytes("pairing_handoff_proof") {
            let key = hkdf_sha256(&self.first_secret, 32, None, b"shortcake-passkey-handoff-v1")?;
            ensure!(proof == hmac_sha256(&key, payload), "the handoff proof is wrong");
        }
        let payload = wa::ProloguePayload::decode_from_slice(payload)?;
        self.stage = Stage::AwaitingNonce {
            commitment: payload.commitment.hash.clone().context("no commitment")?,
            identity: payload.companion_ephemeral_identity.context("no ephemeral identity")?,
        };
        let ours = wa::PrimaryEphemeralIdentity {
            public_key: Some(self.phone_keys.public_key.public_key_bytes().to_vec()),
            nonce: Some(self.phone_nonce.to_vec()),
        };
        let ours = leaf("primary_ephemeral_identity", ours.encode_to_vec());
        Ok(notification("crsc_continuation", server_jid()).children([ours]).build())
    }

    fn take_nonce(&mut self, nonce: &[u8]) -> Result<()> {
        let Stage::AwaitingNonce { identity, commitment } = &self.stage else {
            bail!("a nonce out of turn");
        };
        let hash = Sha256::digest([identity, nonce].concat());
        ensure!(hash[..] == commitment[..], "the nonce does not fit the commitment");
        let theirs = wa::CompanionEphemeralIdentity::decode_from_slice(identity)?;
        ensure!(theirs.r#ref.as_ref() == Some(&self.reference), "another reference");
        let their_key = theirs.public_key.context("no ephemeral key")?;
        let their_key = PublicKey::from_djb_public_key_bytes(&their_key)?;
        let shared = self.phone_keys.calculate_agreement(&their_key)?;
        let device_type = theirs.device_type.context("no device type")? as i32;
        let salt = format!("Companion Pairing {device_type} with ref {}", self.reference);
        let info = b"Pairing Information Encryption Key";
        let key = hkdf_sha256(&shared, 32, Some(salt.as_bytes()), info)?;
        self.stage = Stage::AwaitingRequest { key, code: self.code(nonce) };
        Ok(())
    }

    /// Five bytes that depend on both sides' nonces, in base 32.
    fn code(&self, device_nonce: &[u8]) -> String {
        let phone_key = self.phone_keys.public_key.public_key_bytes();
        let hash = Sha256::digest([device_nonce, phone_key].concat());
        let mut bits = 0_usize;
        for (ours, theirs) in self.phone_nonce.iter().zip(hash).take(5) {
            bits = bits << 8 | usize::from(ours ^ theirs);
        }
        let letter = |place: usize| char::from(CODE_ALPHABET[bits >> (5 * place) & 31]);
        let mut code: String = (0..8).rev().map(letter).collect();
        code.insert(4, '-');
        code
    }

    /// Returns the new secret.
    fn take_request(&mut self, sealed: &[u8], noise_key: &[u8]) -> Result<Vec<u8>> {
        let Stage::AwaitingRequest { key, code } = &self.stage else {
            bail!("a pairing request out of turn");
        };
        let sealed = wa::EncryptedPairingRequest::decode_from_slice(sealed)?;
        let iv = sealed.iv.context("no IV")?;
        let payload = sealed.encrypted_payload.context("no payload")?;
        let mut plain = Vec::new();
        aes_256_gcm_decrypt(key[..].try_into()?, iv[..].try_into()?, &[], &payload, &mut plain)
            .context("the pairing request cannot be decrypted")?;
        let request = wa::PairingRequest::decode_from_slice(&plain)?;
        ensure!(request.companion_public_key.as_deref() == Some(noise_key), "another Noise key");
        ensure!(request.companion_identity_key == Some(self.identity.into()), "another identity");
        let secret = request.adv_secret.context("no secret")?;
        ensure!(secret.len() == 32 && secret != self.first_secret, "the secret is not a new one");
        self.stage = Stage::Confirming { code: code.clone() };
        Ok(secret)
    }
}
