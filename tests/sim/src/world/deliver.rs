//! Posts and calls on their way to a device: a phone encrypts, and the server addresses.

use std::sync::Arc;

use anyhow::{Context, Result};
use whatsapp_rust::NodeBuilder;
use whatsapp_rust::wacore::messages::wrap_device_sent;
use whatsapp_rust::wacore::send::{media_type_from_message, stanza_type_from_message};
use whatsapp_rust::wacore::types::message::EditAttribute;
use whatsapp_rust::wacore_binary::Node;
use whatsapp_rust::waproto::buffa::Message as _;

use super::{DeviceId, World};
use crate::phone::Cipher;
use crate::post::Form;
use crate::stanza::{BuilderExt, new_id, node, now};
use crate::{ACCOUNT, Chat, GroupId, Person, Post, wa};

/// This far from its end, both kinds of pairwise ciphertext are covered by their MAC.
const GARBLED_BYTE_FROM_END: usize = 14;

impl World {
    pub fn deliver(&mut self, post: Post) -> Result<()> {
        self.directory.add(post.from);
        if let Chat::Private(person) = post.chat {
            self.directory.add(person);
        }
        let (post, devices) = (Arc::new(post), self.devices_of(ACCOUNT));
        self.history.remember(Arc::clone(&post));
        devices.into_iter().try_for_each(|device| self.mail_post(device, Arc::clone(&post)))
    }

    /// Sends a stanza once, to the devices that are connected.
    pub fn interject(&mut self, stanza: &Node) {
        let links: Vec<_> = self.companions.values().filter_map(|device| device.link).collect();
        for link in links {
            self.send(link, stanza.clone());
        }
    }

    /// Rings the account, and returns the call's id.
    pub fn offer_call(&mut self, from: Person, video: bool) -> Result<String> {
        self.directory.add(from);
        let id = new_id();
        let audio = node("audio").attr("enc", "opus").attr("rate", 16_000).build();
        let media = [Some(audio), video.then(|| node("video").attr("enc", "h.264").build())];
        let offer =
            node("offer").attr("caller_pn", from.pn()).children(media.into_iter().flatten());
        self.announce(&call(from, &id, offer))?;
        Ok(id)
    }

    /// Tells the account of a voice call in a group, and returns the call's id.
    pub fn notify_group_call(&mut self, from: Person, group: GroupId) -> Result<String> {
        let (id, group) = (new_id(), Chat::Group(group).jid(Default::default()));
        let notice = node("offer_notice").attr("type", "group").attr("media", "audio");
        self.announce(&call(from, &id, notice.attr("group-jid", group)))?;
        Ok(id)
    }

    pub fn end_call(&mut self, from: Person, id: &str) -> Result<()> {
        self.announce(&call(from, id, node("terminate").attr("reason", "timeout")))
    }

    pub(super) fn seal(&mut self, device: DeviceId, post: &Post, retry: u32) -> Result<Node> {
        let mut envelope = envelope(device.owner, post);
        if let Chat::Channel(_) = post.chat {
            return Ok(self.channel_stanza(envelope, post));
        }
        let media = media_type_from_message(&post.message);
        let mut children = if post.form == Form::ViewOnceStub {
            envelope = envelope.attr("type", "media");
            vec![node("unavailable").attr("type", "view_once").build()]
        } else {
            let enc = |cipher: Cipher| {
                let enc = node("enc").attr("v", 2).attr("type", cipher.kind);
                let enc =
                    enc.maybe("mediatype", media).maybe("count", (retry > 0).then_some(retry));
                enc.bytes(cipher.bytes).build()
            };
            self.encrypt(device, post, retry)?.into_iter().map(enc).collect()
        };
        children.extend(post.verified_name.as_deref().map(verified_name));
        Ok(envelope.children(children).build())
    }

    fn encrypt(&mut self, device: DeviceId, post: &Post, retry: u32) -> Result<Vec<Cipher>> {
        let companion = self.companions.get_mut(&device).context("the device is not linked")?;
        let phone = self.directory.phone(post.from)?;
        // Others open a new session for any retry, as Baileys does. The account's own phone does so
        // from a message's second retry on, as whatsmeow does.
        let retries_in_session = if post.from == device.owner { 1 } else { 0 };
        // A client keeps sessions by the sender's id, and may not know that two ids are one
        // person. So a change of addressing opens a new session too.
        let previous = companion.sessions.insert(post.from, post.addressing);
        if previous != Some(post.addressing) || retry > retries_in_session {
            let bundle = companion.bundle.as_mut().context("the device has uploaded no keys")?;
            let keys = match self.keys.fetched.remove(&(post.from, device)) {
                Some(keys) => keys,
                None => bundle.take(device)?,
            };
            phone.start_session(device, &keys)?;
            companion.sender_keys.retain(|(author, _)| *author != post.from);
        }
        let garbled = post.form == Form::Garbled && retry == 0;
        let chat = post.chat.jid(post.addressing);
        if post.chat.has_participants() && retry == 0 {
            let mut ciphers = Vec::new();
            if garbled {
                // A new sender key that is never handed over.
                phone.new_sender_key(device, &chat)?;
                companion.sender_keys.remove(&(post.from, post.chat));
            } else if companion.sender_keys.insert((post.from, post.chat)) {
                let key = phone.new_sender_key(device, &chat)?;
                ciphers.push(phone.encrypt(device, &key)?);
            }
            ciphers.push(phone.encrypt_for_group(device, &chat, &post.message)?);
            return Ok(ciphers);
        }
        let mut cipher = if post.from == device.owner && !post.form.is_peer() {
            phone.encrypt(device, &wrap_device_sent(post.message.clone(), chat.to_string()))?
        } else if post.form == Form::PeerWithoutPointer && retry == 0 {
            let mut bare = post.message.clone();
            bare.protocol_message.get_or_insert_default().history_sync_notification.take();
            phone.encrypt(device, &bare)?
        } else {
            phone.encrypt(device, &post.message)?
        };
        if garbled {
            let at = cipher.bytes.len() - GARBLED_BYTE_FROM_END;
            cipher.bytes[at] ^= 0xff;
        }
        Ok(vec![cipher])
    }
}

/// A `message` stanza's attributes, for a device of `owner`.
fn envelope(owner: Person, post: &Post) -> NodeBuilder {
    let addressing = post.addressing;
    let (chat, author) = (post.chat.jid(addressing), post.from.jid(addressing));
    let edit = EditAttribute::infer_from_message(&post.message);
    let stanza = node("message")
        .attr("id", &post.id)
        .attr("t", post.time)
        .attr("type", stanza_type_from_message(&post.message))
        .maybe("edit", edit.as_ref().map(EditAttribute::to_string_val));
    // The other form of a person's id, under the attribute for that form.
    let other_id = |stanza: NodeBuilder, person: Person, [pn, lid]: [&'static str; 2]| {
        let (key, id) = if addressing.by_lid() { (pn, person.pn()) } else { (lid, person.lid()) };
        stanza.maybe(key, addressing.reveals_mapping().then_some(id))
    };
    let stanza = match post.chat {
        Chat::Channel(_) => return stanza.attr("from", chat),
        _ if post.form.is_peer() => {
            return stanza.attr("from", author).attr("category", "peer");
        }
        Chat::Group(_) | Chat::Status => {
            let mode = if addressing.by_lid() { "lid" } else { "pn" };
            let stanza =
                stanza.attr("from", chat).attr("participant", author).attr("addressing_mode", mode);
            other_id(stanza, post.from, ["participant_pn", "participant_lid"])
        }
        Chat::Private(peer) if post.from == owner => {
            let stanza = stanza.attr("from", author).attr("recipient", chat);
            other_id(stanza, peer, ["peer_recipient_pn", "peer_recipient_lid"])
        }
        Chat::Private(_) => {
            other_id(stanza.attr("from", author), post.from, ["sender_pn", "sender_lid"])
        }
    };
    stanza.maybe("notify", Some(&post.push_name).filter(|name| !name.is_empty()))
}

/// A business's certificate. No client checks its signature.
pub(super) fn verified_name(name: &str) -> Node {
    let details = wa::verified_name_certificate::Details {
        serial: Some(1),
        issuer: Some("smb:wa".to_owned()),
        verified_name: Some(name.to_owned()),
        ..Default::default()
    };
    let details = Some(details.encode_to_vec());
    let certificate = wa::VerifiedNameCertificate { details, ..Default::default() };
    node("verified_name").attr("v", 2).bytes(certificate.encode_to_vec()).build()
}

fn call(from: Person, call_id: &str, action: NodeBuilder) -> Node {
    node("call")
        .attr("from", from.lid())
        .attr("id", new_id())
        .attr("t", now())
        .attr("notify", from.name)
        .attr("platform", "android")
        .attr("version", "2.26.1")
        .children([action.attr("call-id", call_id).attr("call-creator", from.lid()).build()])
        .build()
}
