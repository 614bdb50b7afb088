//! The server's store of public keys, with which anyone can open a session.

use std::collections::{HashMap, HashSet, VecDeque};

use anyhow::{Context, Result, ensure};
use whatsapp_rust::Jid;
use whatsapp_rust::wacore::libsignal::protocol::{PreKeyBundle, PublicKey};
use whatsapp_rust::wacore::prekeys::compute_key_bundle_digest;
use whatsapp_rust::wacore::store::Device;
use whatsapp_rust::wacore_binary::Node;

use super::iq::error;
use super::{DeviceId, World};
use crate::stanza::{NodeExt, leaf, node, parent};
use crate::{ACCOUNT, Person};

#[derive(Default)]
pub struct KeyServer {
    /// People whose phones are off, and have run out of keys.
    pub absent: HashSet<Person>,
    /// Keys that a person's phone has fetched, and has yet to use.
    pub(super) fetched: HashMap<(Person, DeviceId), PreKeyBundle>,
}

/// What a linked device has published.
pub struct Bundle {
    registration: u32,
    identity: PublicKey,
    signed: PreKey,
    signature: Vec<u8>,
    one_time: VecDeque<PreKey>,
}

struct PreKey {
    id: u32,
    key: PublicKey,
}

impl PreKey {
    fn parse(node: &Node) -> Result<Self> {
        let [a, b, c] = node.child_bytes("id")?.try_into().context("a key id has 3 bytes")?;
        let key = PublicKey::from_djb_public_key_bytes(node.child_bytes("value")?)?;
        Ok(Self { id: u32::from_be_bytes([0, a, b, c]), key })
    }

    fn nodes(&self) -> [Node; 2] {
        [self.id_node(), leaf("value", self.key.public_key_bytes())]
    }

    fn id_node(&self) -> Node {
        leaf("id", &self.id.to_be_bytes()[1..])
    }
}

impl Bundle {
    /// The long-lived keys of a seeded store. Its one-time keys follow when it logs in.
    pub fn of(device: &Device) -> Self {
        Self {
            registration: device.registration_id,
            identity: device.identity_key.public_key,
            signed: PreKey { id: device.signed_pre_key_id, key: device.signed_pre_key.public_key },
            signature: device.signed_pre_key_signature.to_vec(),
            one_time: VecDeque::new(),
        }
    }

    /// The keys for one new session. Each one-time key is handed out once.
    pub(super) fn take(&mut self, device: DeviceId) -> Result<PreKeyBundle> {
        Ok(PreKeyBundle::new(
            self.registration,
            u32::from(device.index).into(),
            self.one_time.pop_front().map(|prekey| (prekey.id.into(), prekey.key)),
            self.signed.id.into(),
            self.signed.key,
            self.signature.clone(),
            self.identity.into(),
        )?)
    }

    pub(super) fn digest(&self) -> Node {
        let (identity, signed) =
            (self.identity.public_key_bytes(), self.signed.key.public_key_bytes());
        let keys: Vec<_> = self.one_time.iter().map(|key| key.key.public_key_bytes()).collect();
        let list = parent("list", self.one_time.iter().map(PreKey::id_node));
        let hash =
            leaf("hash", compute_key_bundle_digest(identity, signed, &self.signature, &keys));
        parent("digest", self.lasting_keys().into_iter().chain([list, hash]))
    }

    fn lasting_keys(&self) -> [Node; 4] {
        let signature = leaf("signature", &*self.signature);
        [
            leaf("registration", self.registration.to_be_bytes()),
            leaf("type", [5]),
            leaf("identity", self.identity.public_key_bytes()),
            parent("skey", self.signed.nodes().into_iter().chain([signature])),
        ]
    }
}

/// Reads an `skey` node, and checks that `identity` signed it.
fn signed_key(skey: &Node, identity: &PublicKey) -> Result<(PreKey, Vec<u8>)> {
    let (signed, signature) = (PreKey::parse(skey)?, skey.child_bytes("signature")?);
    ensure!(identity.verify_signature(&signed.key.serialize(), signature), "bad key signature");
    Ok((signed, signature.to_vec()))
}

impl World {
    pub(super) fn store_bundle(&mut self, device: DeviceId, iq: &Node) -> Result<()> {
        let registration = u32::from_be_bytes(iq.child_bytes("registration")?.try_into()?);
        let identity = PublicKey::from_djb_public_key_bytes(iq.child_bytes("identity")?)?;
        let (signed, signature) = signed_key(iq.child("skey")?, &identity)?;
        let keys = iq.child("list")?.nodes().iter().map(PreKey::parse);
        let one_time = keys.collect::<Result<_>>()?;
        self.companion(device)?.bundle =
            Some(Bundle { registration, identity, signed, signature, one_time });
        self.send_live_mail(device)
    }

    pub(super) fn rotate_signed_key(&mut self, device: DeviceId, iq: &Node) -> Result<()> {
        let bundle = self.companion(device)?.bundle.as_mut().context("no keys to rotate")?;
        (bundle.signed, bundle.signature) =
            signed_key(iq.child("rotate")?.child("skey")?, &bundle.identity)?;
        Ok(())
    }

    pub fn fetch_keys_early(&mut self, person: Person) -> Result<()> {
        for device in self.devices_of(ACCOUNT) {
            let bundle = self.companion(device)?.bundle.as_mut().context("no keys to fetch")?;
            let keys = bundle.take(device)?;
            self.keys.fetched.insert((person, device), keys);
        }
        Ok(())
    }

    pub(super) fn prekey_count(&mut self, device: DeviceId) -> Result<Node> {
        let count = self.companion(device)?.bundle.as_ref().map_or(0, |keys| keys.one_time.len());
        Ok(node("count").attr("value", count).build())
    }

    pub(super) fn bundles(&mut self, request: &Node) -> Result<Node> {
        let mut users = Vec::new();
        for user in request.nodes() {
            let jid = user.jid("jid")?;
            let children = self.bundle(&jid)?.unwrap_or_else(|| vec![error(406)]);
            users.push(node("user").attr("jid", jid).children(children).build());
        }
        Ok(parent("list", users))
    }

    fn bundle(&mut self, jid: &Jid) -> Result<Option<Vec<Node>>> {
        if let Some(device) = self.device(jid) {
            let companion = self.companion(device)?;
            let identity = leaf("device-identity", &*companion.identity);
            return Ok(companion.bundle.as_mut().map(|bundle| {
                let key = bundle.one_time.pop_front().map(|key| parent("key", key.nodes()));
                bundle.lasting_keys().into_iter().chain(key).chain([identity]).collect()
            }));
        }
        let Some(person) = self.directory.by_jid(jid).filter(|_| jid.device == 0) else {
            return Ok(None);
        };
        if self.keys.absent.contains(&person) {
            return Ok(None);
        }
        let phone = self.directory.phone(person)?;
        Ok(Some([phone.registration()].into_iter().chain(phone.bundle()?).collect()))
    }
}
