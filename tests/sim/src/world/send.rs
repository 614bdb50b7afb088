//! A message from a device: the server judges it, and each phone decrypts its copy.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use whatsapp_rust::wacore::messages::unwrap_device_sent;
use whatsapp_rust::wacore_binary::Node;
use whatsapp_rust::{Jid, Server};

use super::faults::SendFault;
use super::{DeviceId, LinkId, World};
use crate::record::Route;
use crate::stanza::{NodeExt, now};
use crate::{ACCOUNT, Chat, GroupId, Hold, Receipt, Received, wa};

/// The part of a send that is for one phone.
struct Parcel<'a> {
    route: Route,
    pairwise: Option<&'a Node>,
    for_group: Option<&'a Node>,
}

impl World {
    pub(super) fn handle_send(
        &mut self,
        link: LinkId,
        device: DeviceId,
        stanza: &Arc<Node>,
    ) -> Result<()> {
        if stanza.is("category", "peer") {
            return self.take_peer_message(link, device, stanza);
        }
        let stanza = Arc::clone(stanza);
        self.unless_held(Hold::Sends, move |world| {
            let outcome = world.take_send(link, device, &stanza);
            world.settle(link, &stanza, outcome);
            Ok(())
        })
    }

    fn take_send(&mut self, link: LinkId, device: DeviceId, stanza: &Node) -> Result<()> {
        let (id, chat) = (stanza.text("id")?, self.destination(stanza)?);
        let fault = self.faults.next_send();
        let refusal = match (fault, chat) {
            (Some(SendFault::Nack(code)), _) => Some(code),
            (_, Chat::Group(group)) if !self.members(group).contains(&device.owner) => Some(403),
            (_, Chat::Private(person)) if person != device.owner => {
                let restricted = self.faults.restricted_until().is_some();
                (restricted && !self.history.has_written(person)).then_some(463)
            }
            _ => None,
        };
        if refusal.is_some() {
            self.ack(link, stanza, refusal);
            return Ok(());
        }
        let parcels = self.parcels(device, chat, stanza)?;
        match fault {
            None => self.ack(link, stanza, None),
            Some(SendFault::AckLost) => self.cut(link),
            Some(_) => {}
        }
        for parcel in parcels {
            let outcome = self.open(&id, parcel, fault.is_none());
            self.note(outcome);
        }
        Ok(())
    }

    fn destination(&self, stanza: &Node) -> Result<Chat> {
        // A copy that is sent again to the sender's own phone names its chat apart.
        let to = stanza.jid("recipient").or_else(|_| stanza.jid("to"))?;
        match to.server {
            Server::Group => Ok(Chat::Group(GroupId(to.user.parse()?))),
            Server::Pn | Server::Lid => {
                self.directory.by_jid(&to).map(Chat::Private).context("no such account")
            }
            _ => bail!("sending to this kind of chat is not simulated"),
        }
    }

    /// Splits a send by phone, and checks that it is for everyone in the chat and nobody else.
    fn parcels<'a>(
        &self,
        sender: DeviceId,
        chat: Chat,
        stanza: &'a Node,
    ) -> Result<Vec<Parcel<'a>>> {
        let (for_group, direct): (Vec<_>, Vec<_>) =
            stanza.get_children_by_tag("enc").partition(|enc| enc.is("type", "skmsg"));
        let mut pairwise = Vec::new();
        for enc in &direct {
            pairwise.push((stanza.jid("participant").or_else(|_| stanza.jid("to"))?, *enc));
        }
        for to in stanza.get_optional_child("participants").map_or(&[][..], Node::nodes) {
            pairwise.push((to.jid("jid")?, to.child("enc")?));
        }
        let opens_session = pairwise.iter().any(|(_, enc)| enc.is("type", "pkmsg"));
        ensure!(!opens_session || stanza.child("device-identity").is_ok(), "no <device-identity>");
        let is_resend = pairwise.iter().any(|(_, enc)| enc.get("count").is_some());
        let readers = match chat {
            Chat::Private(person) if person != sender.owner => vec![person, sender.owner],
            Chat::Group(group) => self.members(group),
            _ => vec![sender.owner],
        };
        let mut parcels = Vec::new();
        for reader in readers {
            let is_theirs =
                |jid: &Jid| jid.device == 0 && self.directory.by_jid(jid) == Some(reader);
            let own = pairwise.extract_if(.., |(jid, _)| is_theirs(jid)).next();
            if own.is_none() && for_group.is_empty() {
                ensure!(is_resend, "no copy for the phone of {}", reader.name);
                continue;
            }
            let (address, pairwise) = own.unzip();
            let address = address.unwrap_or_else(|| reader.lid());
            let route = Route { sender, chat, reader, address, time: now() };
            parcels.push(Parcel { route, pairwise, for_group: for_group.first().copied() });
        }
        // A sender may not have heard yet that someone left a group. The server drops their key.
        if let (Chat::Private(_), Some((stray, _))) = (chat, pairwise.first()) {
            bail!("a copy for {stray}, which is not a phone in this chat");
        }
        Ok(parcels)
    }

    fn open(&mut self, id: &str, parcel: Parcel, send_receipt: bool) -> Result<()> {
        let route = &parcel.route;
        let message = match self.decrypt(&parcel) {
            Ok(Some(message)) => message,
            // The sender key was in a send that the server refused, which is nobody's fault.
            Ok(None) => return self.send_receipt(id, route, Receipt::Retry),
            Err(error) => {
                let problem = format!("the phone of {} cannot decrypt {id}", route.reader.name);
                return Err(error.context(problem));
            }
        };
        if route.reader == route.sender.owner {
            let named = message.device_sent_message.destination_jid.as_deref();
            if let Chat::Private(person) = route.chat {
                let named = named.and_then(|jid| self.directory.by_jid(&jid.parse().ok()?));
                let is_note = person == route.reader && named.is_none();
                ensure!(
                    named == Some(person) || is_note,
                    "the own copy of {id} names another chat"
                );
            }
            let copy = Received::new(id, parcel.route, unwrap_device_sent(message));
            if copy.route.reader == ACCOUNT {
                self.history.remember(copy.post().into());
            }
            self.log.own_copies.push(copy);
            return Ok(());
        }
        self.log.received.push(Received::new(id, route.clone(), message));
        if !send_receipt {
            return Ok(());
        }
        let id = id.to_owned();
        self.unless_held(Hold::Receipts, move |world| {
            world.send_receipt(&id, &parcel.route, Receipt::Delivered)
        })
    }

    fn decrypt(&mut self, parcel: &Parcel) -> Result<Option<wa::Message>> {
        let Route { sender, chat, reader, .. } = parcel.route;
        let phone = self.directory.phone(reader)?;
        let pairwise = parcel.pairwise.map(|enc| phone.decrypt(sender, enc)).transpose()?;
        match parcel.for_group {
            Some(enc) => phone.decrypt_from_group(sender, &chat.jid(Default::default()), enc),
            None => Ok(pairwise),
        }
    }

    /// A request from a device to its own phone.
    fn take_peer_message(&mut self, link: LinkId, sender: DeviceId, stanza: &Node) -> Result<()> {
        let (id, address, reader) = (stanza.text("id")?, stanza.jid("to")?, sender.owner);
        ensure!(self.directory.by_jid(&address) == Some(reader), "not to the sender's own phone");
        let message = self.directory.phone(reader)?.decrypt(sender, stanza.child("enc")?)?;
        let protocol = &message.protocol_message;
        if protocol.app_state_sync_key_request.is_set() {
            self.share_app_state_keys(sender)?;
        } else {
            let request = protocol.peer_data_operation_request_message.as_option();
            self.answer_data_request(
                sender,
                &id,
                request.context("unknown request to the phone")?,
            )?;
        }
        self.ack(link, stanza, None);
        let route = Route { sender, chat: reader.into(), reader, address, time: now() };
        self.log.phone_requests.push(Received::new(&id, route, message));
        Ok(())
    }
}
