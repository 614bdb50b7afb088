//! The server's side of the Noise XX and IK handshakes, and its certificates.

use anyhow::{Context, Result};
use whatsapp_rust::wacore::libsignal::protocol::KeyPair;
use whatsapp_rust::wacore::noise::{NoiseCipher, NoiseHandshake};
use whatsapp_rust::wacore::store::device::{CachedNoiseCert, CachedServerCertChain};
use whatsapp_rust::wacore_binary::consts::{NOISE_PATTERN_IK, NOISE_PATTERN_XX, WA_CONN_HEADER};
use whatsapp_rust::waproto::buffa::Message as _;
use whatsapp_rust::waproto::codec;

use crate::wa::cert_chain::{NoiseCertificate, noise_certificate::Details};
use crate::wa::handshake_message::ServerHello;
use crate::{MessageField, wa};

/// The certificates are valid from 2020 to 2100.
const NOT_BEFORE: u32 = 1_577_836_800;
const NOT_AFTER: u32 = 4_102_444_800;

pub struct ServerKeys {
    root: KeyPair,
    intermediate: KeyPair,
    leaf: KeyPair,
}

/// A finished handshake.
pub struct Session {
    pub client_key: Vec<u8>,
    pub payload: wa::ClientPayload,
    pub read: NoiseCipher,
    pub write: NoiseCipher,
}

/// A handshake whose server hello is ready.
pub enum Greeting {
    /// IK: the client knew our key, and its hello said everything.
    Done(Box<Session>),
    /// XX: the client has yet to say who it is.
    Pending(Box<PendingXx>),
}

pub struct PendingXx {
    noise: NoiseHandshake,
    ephemeral: KeyPair,
}

impl ServerKeys {
    pub fn generate() -> Self {
        let [root, intermediate, leaf] = [(); 3].map(|()| KeyPair::generate(&mut rand::rng()));
        Self { root, intermediate, leaf }
    }

    pub fn root_key(&self) -> &[u8] {
        public(&self.root)
    }

    /// The chain as a client remembers it after a handshake, which is all that IK needs.
    pub fn cached_chain(&self) -> Result<CachedServerCertChain> {
        let cached = |keys| -> Result<_> {
            let (not_before, not_after) = (NOT_BEFORE.into(), NOT_AFTER.into());
            Ok(CachedNoiseCert { key: public(keys).try_into()?, not_before, not_after })
        };
        Ok(CachedServerCertChain {
            intermediate: cached(&self.intermediate)?,
            leaf: cached(&self.leaf)?,
        })
    }

    /// Answers a client hello with the server hello's frame.
    pub fn greet(&self, frame: &[u8]) -> Result<(Vec<u8>, Greeting)> {
        let hello = codec::handshake_message_decode(frame)?.client_hello.into_option();
        let hello = hello.context("the first frame is no client hello")?;
        let theirs = hello.ephemeral.context("the client hello has no ephemeral key")?;
        let ephemeral = KeyPair::generate(&mut rand::rng());
        let mut reply =
            ServerHello { ephemeral: Some(public(&ephemeral).to_vec()), ..Default::default() };
        let greeting = if let Some(sealed_key) = hello.r#static {
            let mut noise = NoiseHandshake::new(NOISE_PATTERN_IK, &WA_CONN_HEADER)?;
            noise.authenticate(public(&self.leaf));
            noise.authenticate(&theirs);
            mix(&mut noise, &self.leaf, &theirs)?;
            let client_key =
                noise.decrypt(&sealed_key).context("the client was linked to another server")?;
            mix(&mut noise, &self.leaf, &client_key)?;
            let payload = noise.decrypt(&hello.payload.unwrap_or_default())?;
            noise.authenticate(public(&ephemeral));
            mix(&mut noise, &ephemeral, &theirs)?;
            mix(&mut noise, &ephemeral, &client_key)?;
            reply.payload = Some(noise.encrypt(&self.chain()?)?);
            Greeting::Done(Box::new(Session::new(noise, client_key, &payload)?))
        } else {
            let mut noise = NoiseHandshake::new(NOISE_PATTERN_XX, &WA_CONN_HEADER)?;
            noise.authenticate(&theirs);
            noise.authenticate(public(&ephemeral));
            mix(&mut noise, &ephemeral, &theirs)?;
            reply.r#static = Some(noise.encrypt(public(&self.leaf))?);
            mix(&mut noise, &self.leaf, &theirs)?;
            reply.payload = Some(noise.encrypt(&self.chain()?)?);
            Greeting::Pending(Box::new(PendingXx { noise, ephemeral }))
        };
        let reply =
            wa::HandshakeMessage { server_hello: MessageField::some(reply), ..Default::default() };
        Ok((codec::handshake_message_to_vec(&reply), greeting))
    }

    fn chain(&self) -> Result<Vec<u8>> {
        let chain = wa::CertChain {
            intermediate: certify(&self.root, &self.intermediate, 1)?,
            leaf: certify(&self.intermediate, &self.leaf, 2)?,
        };
        Ok(chain.encode_to_vec())
    }
}

impl PendingXx {
    pub fn finish(mut self, frame: &[u8]) -> Result<Session> {
        let finish = codec::handshake_message_decode(frame)?.client_finish.into_option();
        let finish = finish.context("the second frame is no client finish")?;
        let client_key = self.noise.decrypt(&finish.r#static.unwrap_or_default())?;
        mix(&mut self.noise, &self.ephemeral, &client_key)?;
        let payload = self.noise.decrypt(&finish.payload.unwrap_or_default())?;
        Session::new(self.noise, client_key, &payload)
    }
}

impl Session {
    fn new(noise: NoiseHandshake, client_key: Vec<u8>, payload: &[u8]) -> Result<Self> {
        // The library names the two ciphers from the client's side.
        let (read, write) = noise.finish()?;
        Ok(Self {
            client_key,
            payload: wa::ClientPayload::decode_from_slice(payload)?,
            read,
            write,
        })
    }
}

/// A certificate whose issuer has the serial before its own; the root's is 0.
fn certify(
    issuer: &KeyPair,
    keys: &KeyPair,
    serial: u32,
) -> Result<MessageField<NoiseCertificate>> {
    let details = Details {
        serial: Some(serial),
        issuer_serial: Some(serial - 1),
        key: Some(public(keys).to_vec()),
        not_before: Some(NOT_BEFORE.into()),
        not_after: Some(NOT_AFTER.into()),
    }
    .encode_to_vec();
    let signature = issuer.calculate_signature(&details, &mut rand::rng())?.to_vec();
    Ok(MessageField::some(NoiseCertificate { details: Some(details), signature: Some(signature) }))
}

fn public(keys: &KeyPair) -> &[u8] {
    keys.public_key.public_key_bytes()
}

fn mix(noise: &mut NoiseHandshake, ours: &KeyPair, theirs: &[u8]) -> Result<()> {
    Ok(noise.mix_shared_secret(ours.private_key.serialize(), theirs)?)
}
