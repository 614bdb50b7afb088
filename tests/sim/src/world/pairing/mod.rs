//! Linking a new device: the QR code, and what follows once a phone has accepted it.

mod identity;
mod passkey;

use std::time::Duration;

use anyhow::{Context, Result, bail};
use base64::prelude::*;
use whatsapp_rust::wacore_binary::Node;
use whatsapp_rust::waproto::buffa::Message as _;

use self::passkey::PasskeyExchange;
use super::link::{Role, stream_error};
use super::pair_code::CodeExchange;
use super::{DeviceId, LinkId, World};
use crate::stanza::{NodeExt, leaf, new_id, node, now, parent, server_jid};
use crate::{Person, wa};

const QR_CODES: usize = 6;
/// The real server's pause before it asks for a new connection. Clients need it to save the link.
const RESTART_DELAY: Duration = Duration::from_millis(100);

/// A connection that is not linked yet.
pub struct Pairing {
    noise_key: Vec<u8>,
    references: Vec<String>,
    pub code: Option<CodeExchange>,
    passkey: Option<PasskeyExchange>,
    /// The device that it is about to become, with its identity key.
    accepted: Option<(DeviceId, [u8; 32])>,
}

impl World {
    pub(super) fn offer_pairing(&mut self, link: LinkId, noise_key: &[u8]) {
        let has_one = std::mem::take(&mut self.faults.link.has_one_qr_code);
        let count = if has_one { 1 } else { QR_CODES };
        let references: Vec<_> = (0..count).map(|_| format!("2@{}", new_id())).collect();
        let offer = parent("pair-device", references.iter().map(|text| leaf("ref", text.as_str())));
        let pairing = Pairing {
            noise_key: noise_key.into(),
            references,
            code: None,
            passkey: None,
            accepted: None,
        };
        self.set_role(link, Role::Pairing(Box::new(pairing)));
        self.send(link, request(offer));
    }

    pub(super) fn handle_pairing(&mut self, link: LinkId, stanza: &Node) -> Result<()> {
        let child = stanza.nodes().first();
        match (&*stanza.tag, child.map(|child| &*child.tag)) {
            ("iq", _) if stanza.is("xmlns", "w:p") => self.answer_ping(link, stanza),
            ("iq", Some("link_code_companion_reg")) => self.handle_code_request(link, stanza),
            ("iq", Some(tag @ "pair-device-sign")) => self.finish_pairing(link, stanza.child(tag)?),
            ("iq", Some("error")) => bail!("the device refused to be linked"),
            ("iq", None) if stanza.is("type", "result") => Ok(()),
            ("iq", Some(_)) if stanza.is("xmlns", "md") => self.handle_passkey_step(link, stanza),
            ("ack" | "presence", _) | ("ib", Some("unified_session")) => Ok(()),
            _ => bail!("unknown stanza from a device that is not linked"),
        }
    }

    pub(super) fn pairings(&mut self) -> impl Iterator<Item = (LinkId, &mut Pairing)> {
        self.links.iter_mut().filter_map(|(id, link)| match &mut link.role {
            Role::Pairing(pairing) => Some((*id, &mut **pairing)),
            _ => None,
        })
    }

    pub(super) fn pairing(&mut self, link: LinkId) -> Result<&mut Pairing> {
        let found = self.pairings().find(|(id, _)| *id == link);
        Ok(found.context("the device is no longer waiting to be linked")?.1)
    }

    /// The phone of `owner` scans a QR code.
    pub fn scan(&mut self, owner: Person, text: &str) -> Result<()> {
        let fields = text.trim().rsplit('#').next().unwrap_or_default().split(',');
        let [reference, noise, identity, secret, ..] = fields.collect::<Vec<_>>()[..] else {
            bail!("this is not the text of a linking QR code, which has four or more fields");
        };
        let key = |text| -> Result<[u8; 32]> { Ok(BASE64_STANDARD.decode(text)?[..].try_into()?) };
        let keys = [noise, identity, secret].map(key);
        let [Ok(noise), Ok(identity), Ok(secret)] = keys else {
            bail!("a key in this QR code is damaged; copy the whole text");
        };
        let shown = |pairing: &Pairing| {
            pairing.references.iter().any(|own| own == reference) && pairing.noise_key == noise
        };
        let link = self.pairings().find(|(_, pairing)| shown(pairing)).map(|(link, _)| link);
        let link = link.context("no connected device shows this QR code; start linking again")?;
        self.accept_device(link, owner, identity, &secret)
    }

    /// The phone vouches for the device, unless the server wants a passkey first.
    pub(super) fn accept_device(
        &mut self,
        link: LinkId,
        owner: Person,
        identity: [u8; 32],
        secret: &[u8],
    ) -> Result<()> {
        if let Some(demand) = self.faults.link.passkey.take() {
            return self.demand_passkey(link, demand, owner, identity, secret);
        }
        let device = self.next_device(owner);
        self.pairing(link)?.accepted = Some((device, identity));
        let props =
            wa::ClientPairingProps { is_chat_db_lid_migrated: Some(true), ..Default::default() };
        let children = [
            leaf("device-identity", self.vouch(device, &identity, secret)?),
            node("device").attr("jid", device.pn()).attr("lid", device.lid()).build(),
            node("platform").attr("name", "android").build(),
            leaf("client-props", props.encode_to_vec()),
        ];
        self.send(link, request(parent("pair-success", children)));
        Ok(())
    }

    fn finish_pairing(&mut self, link: LinkId, answer: &Node) -> Result<()> {
        let pairing = self.pairing(link)?;
        let (device, identity) =
            pairing.accepted.take().context("no phone accepted this device")?;
        let noise_key = pairing.noise_key.clone();
        let signed = answer.child_bytes("device-identity")?;
        self.check_countersignature(device, &identity, signed)?;
        self.set_role(link, Role::Nobody);
        self.in_background(move || {
            std::thread::sleep(RESTART_DELAY);
            Box::new(move |world| {
                world.close_with(link, stream_error(515).build());
                Ok(())
            })
        });
        self.enrol(device, &noise_key, signed, None)
    }
}

fn request(child: Node) -> Node {
    let iq = node("iq").attr("from", server_jid()).attr("type", "set").attr("xmlns", "md");
    iq.attr("id", new_id()).attr("t", now()).children([child]).build()
}
