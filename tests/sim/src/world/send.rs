//! A message from a device: the server judges it, and each phone decrypts its copy.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};
use whatsapp_rust::wacore::messages::unwrap_device_sent;
use whatsapp_rust::wacore_binary::Node;
use whatsapp_rust::{Jid, Server};

use super::faults::SendFault;
use super::iq::Refusal;
use super::receipts::ack;
use super::{DeviceId, LinkId, World};
use crate::media::attachment;
use crate::record::Route;
use crate::stanza::{NodeExt, now};
use crate::{ACCOUNT, Chat, GroupId, Hold, Person, Receipt, Received, wa};

/// The part of a send that is for one phone or linked device.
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
        // A copy that is sent again to the sender's own phone names its chat apart.
        let chat = self.chat(&stanza.jid("recipient").or_else(|_| stanza.jid("to"))?)?;
        let (id, fault) = (stanza.text("id")?, self.faults.sends.pop_front().flatten());
        if let Some(SendFault::Nack(code)) = fault {
            bail!(Refusal(code));
        }
        let (mut ack, mut parcels) = (ack(stanza), Vec::new());
        if let Chat::Channel(_) = chat {
            ack = ack.attr("server_id", self.write_to_channel(device.owner, chat, stanza)?);
        } else {
            parcels =
                self.parcels(device, chat, &self.readers(device.owner, chat, stanza)?, stanza)?;
        }
        if let (Chat::Group(id), Some(claimed)) = (chat, stanza.get("phash")) {
            let hash = self.participant_hash(id);
            if claimed != hash {
                ack = ack.attr("phash", hash);
            }
        }
        match fault {
            None => self.send(link, ack.build()),
            Some(SendFault::AckLost) => self.cut(link),
            Some(_) => {}
        }
        for parcel in parcels {
            let outcome = match self.device(&parcel.route.address) {
                Some(to) => {
                    let parts =
                        parcel.pairwise.into_iter().chain(parcel.for_group).cloned().collect();
                    self.relay(device, chat, stanza, to, parts)
                }
                None => self.open(&id, parcel, fault.is_none()),
            };
            self.note(outcome);
        }
        Ok(())
    }

    /// The hash of all devices in a group, as whatsmeow works it out.
    fn participant_hash(&self, group: GroupId) -> String {
        let mut devices = Vec::new();
        for member in self.members(group) {
            let linked = self.devices_of(member).into_iter().map(|device| device.index);
            let user = member.lid().user;
            devices
                .extend([0].into_iter().chain(linked).map(|index| format!("{user}.0:{index}@lid")));
        }
        devices.sort();
        format!("2:{}", BASE64_STANDARD.encode(&Sha256::digest(devices.concat())[..6]))
    }

    /// The chat that a device means by an id.
    pub(super) fn chat(&self, jid: &Jid) -> Result<Chat> {
        match jid.server {
            Server::Group => Ok(Chat::Group(GroupId(jid.user.parse()?))),
            Server::Newsletter => Ok(Chat::Channel(jid.user.parse()?)),
            Server::Pn | Server::Lid => {
                self.directory.by_jid(jid).map(Chat::Private).context("no such account")
            }
            _ if *jid == Jid::status_broadcast() => Ok(Chat::Status),
            _ => bail!("this kind of chat is not simulated"),
        }
    }

    /// Everyone whom a send is for, the sender included, if the sender may write there.
    fn readers(&self, sender: Person, chat: Chat, stanza: &Node) -> Result<Vec<Person>> {
        let mut readers = match chat {
            Chat::Private(person) => {
                let is_new = person != sender && !self.history.has_written(person);
                ensure!(!is_new || self.faults.restricted_until().is_none(), Refusal(463));
                vec![person, sender]
            }
            Chat::Group(id) => {
                ensure!(
                    self.groups.get(&id).is_some_and(|group| group.lets_write(sender)),
                    Refusal(403)
                );
                self.members(id)
            }
            // Only the sender knows who may see a status.
            _ => {
                let listed = listed(stanza).iter().map(|to| to.jid("jid"));
                let listed = listed.chain([stanza.jid("participant")]).flatten();
                let people: BTreeSet<_> =
                    listed.filter_map(|jid| self.directory.by_jid(&jid)).collect();
                people.into_iter().collect()
            }
        };
        readers.dedup();
        Ok(readers)
    }

    /// Splits a send by device, and checks that it is for every reader's phone and nobody else.
    fn parcels<'a>(
        &self,
        sender: DeviceId,
        chat: Chat,
        readers: &[Person],
        stanza: &'a Node,
    ) -> Result<Vec<Parcel<'a>>> {
        let (for_group, direct): (Vec<_>, Vec<_>) =
            stanza.get_children_by_tag("enc").partition(|enc| enc.is("type", "skmsg"));
        let (for_group, mut pairwise) = (for_group.first().copied(), Vec::new());
        for enc in direct {
            pairwise.push((stanza.jid("participant").or_else(|_| stanza.jid("to"))?, enc));
        }
        for to in listed(stanza) {
            pairwise.extend(Some(to.jid("jid")?).zip(to.get_optional_child("enc")));
        }
        let opens_session = pairwise.iter().any(|(_, enc)| enc.is("type", "pkmsg"));
        ensure!(!opens_session || stanza.child("device-identity").is_ok(), "no <device-identity>");
        let is_resend = pairwise.iter().any(|(_, enc)| enc.get("count").is_some());
        let mut parcels = Vec::new();
        for &reader in readers {
            let linked = self.devices_of(reader).into_iter().filter(|device| *device != sender);
            for index in [0].into_iter().chain(linked.map(|device| device.index)) {
                let is_theirs =
                    |jid: &Jid| jid.device == index && self.directory.by_jid(jid) == Some(reader);
                let (address, pairwise) =
                    pairwise.extract_if(.., |(jid, _)| is_theirs(jid)).next().unzip();
                if pairwise.is_none() && for_group.is_none() {
                    // The sender may not have heard of a linked device yet.
                    ensure!(is_resend || index > 0, "no copy for the phone of {}", reader.name);
                    continue;
                }
                let address = address.unwrap_or_else(|| reader.lid().with_device(index));
                let route = Route { sender, chat, reader, address, time: now() };
                parcels.push(Parcel { route, pairwise, for_group });
            }
        }
        // Nor that someone left a group, or unlinked a device. The server drops those copies.
        let is_stray = |jid: &&Jid| {
            !self.directory.by_jid(jid).is_some_and(|person| readers.contains(&person))
        };
        match pairwise.iter().map(|(jid, _)| jid).find(is_stray) {
            Some(stray) if !chat.has_participants() => {
                bail!("a copy for {stray}, who is not in this chat")
            }
            _ => Ok(parcels),
        }
    }

    fn open(&mut self, id: &str, parcel: Parcel, send_receipt: bool) -> Result<()> {
        let route = &parcel.route;
        if self.keys.absent.contains(&route.reader) {
            return Ok(());
        }
        let message = match self.decrypt(&parcel) {
            Ok(Some(message)) => message,
            // The sender key was in a send that the server refused, which is nobody's fault.
            Ok(None) => return self.send_receipt(id, route, Receipt::Retry),
            Err(error) => {
                let problem = format!("the phone of {} cannot decrypt {id}", route.reader.name);
                return Err(error.context(problem));
            }
        };
        let content = message.device_sent_message.message.as_option().unwrap_or(&message);
        if route.reader == ACCOUNT && attachment(content).is_some() {
            self.media.on_phone.push(content.clone());
        }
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
        self.send(link, ack(stanza).build());
        let route = Route { sender, chat: reader.into(), reader, address, time: now() };
        self.log.phone_requests.push(Received::new(&id, route, message));
        Ok(())
    }
}

/// The `to` nodes of a send.
fn listed(stanza: &Node) -> &[Node] {
    stanza.get_optional_child("participants").map_or(&[], Node::nodes)
}
