//! A connection's life: login, the stanzas that arrive on it, and its end.

use std::sync::Arc;

use anyhow::{Result, bail};
use tokio::sync::mpsc::UnboundedSender;
use whatsapp_rust::wacore_binary::Node;
use whatsapp_rust::waproto::buffa::Message as _;

use super::iq::Refusal;
use super::pairing::Pairing;
use super::receipts::ack;
use super::{DeviceId, World};
use crate::stanza::{NodeExt, node, now};
use crate::{Side, wa};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LinkId(u64);

/// What a socket is told to do. When its channel closes, it closes in good order.
pub enum Outgoing {
    Stanza(Arc<Node>),
    /// Drop the connection without a word.
    Cut,
}

pub struct Link {
    socket: UnboundedSender<Outgoing>,
    pub role: Role,
}

pub enum Role {
    Pairing(Box<Pairing>),
    Device(DeviceId),
    /// Neither, and about to close: what it still says goes unanswered.
    Nobody,
}

impl World {
    pub fn connect(
        &mut self,
        socket: UnboundedSender<Outgoing>,
        noise_key: &[u8],
        payload: &wa::ClientPayload,
    ) -> LinkId {
        self.log.connections += 1;
        let link = LinkId(self.log.connections);
        self.links.insert(link, Link { socket, role: Role::Nobody });
        match payload.username {
            Some(number) => self.log_in(link, number, payload.device.unwrap_or(0), noise_key),
            None => {
                self.log.full_history_wishes.push(wishes_full_history(payload));
                self.offer_pairing(link, noise_key);
            }
        }
        link
    }

    fn log_in(&mut self, link: LinkId, number: u64, index: u32, noise_key: &[u8]) {
        if let Some(refusal) = self.faults.login_refusal() {
            return self.close_with(link, refusal);
        }
        let known = self.companions.iter_mut().find(|(device, companion)| {
            (device.owner.number, device.index.into()) == (number, index)
                && companion.noise_key == noise_key
        });
        let Some((&device, companion)) = known else {
            return self.close_with(link, failure(401).build());
        };
        companion.mailbox.rewind();
        if let Some(older) = companion.link.replace(link) {
            self.close_with(older, conflict("replaced"));
        }
        self.set_role(link, Role::Device(device));
        self.send(link, node("success").attr("t", now()).attr("lid", device.lid()).build());
    }

    pub fn handle(&mut self, link: LinkId, stanza: Node) {
        let Some(Link { role, .. }) = self.links.get(&link) else { return };
        let stanza = Arc::new(stanza);
        self.log.wire.push((Side::Client, Arc::clone(&stanza)));
        let outcome = match *role {
            Role::Device(device) => self.handle_device(link, device, &stanza),
            Role::Pairing(_) => self.handle_pairing(link, &stanza),
            Role::Nobody => Ok(()),
        };
        self.settle(link, &stanza, outcome);
    }

    fn handle_device(&mut self, link: LinkId, device: DeviceId, stanza: &Arc<Node>) -> Result<()> {
        match (&*stanza.tag, stanza.topic()) {
            ("iq", _) => self.handle_iq(link, device, stanza),
            ("message", _) => self.handle_send(link, device, stanza),
            ("receipt", _) => self.handle_receipt(link, device, stanza),
            ("ack", _) => self.acknowledge(device, &stanza.text("class")?, &stanza.text("id")?),
            ("chatstate", _) => self.handle_chat_state(stanza),
            ("ib", "offline_batch") => {
                self.answer_backlog_request(device, stanza.child("offline_batch")?)
            }
            // These have no answer. The record of the wire shows them.
            ("presence", "") | ("ib", "unified_session") => Ok(()),
            _ => bail!("unknown stanza"),
        }
    }

    /// Turns a handler's failure into an error reply and, unless it is a refusal, a problem.
    pub(super) fn settle(&mut self, link: LinkId, stanza: &Node, outcome: Result<()>) {
        let Err(error) = outcome else { return };
        let refusal = error.downcast_ref().map(|Refusal(code)| *code);
        match &*stanza.tag {
            "iq" if stanza.is("type", "result") || stanza.is("type", "error") => {}
            "iq" => self.refuse(link, stanza, refusal.unwrap_or(501)),
            "ack" => {}
            _ => self.send(link, ack(stanza).attr("error", refusal.unwrap_or(400)).build()),
        }
        if refusal.is_none() {
            self.note(Err(error.context(describe(stanza))));
        }
    }

    pub(super) fn set_role(&mut self, link: LinkId, role: Role) {
        if let Some(link) = self.links.get_mut(&link) {
            link.role = role;
        }
    }

    /// Sends a stanza, unless the link is gone.
    pub(super) fn send(&mut self, link: LinkId, stanza: impl Into<Arc<Node>>) {
        let stanza = stanza.into();
        let Some(link) = self.links.get(&link) else { return };
        if link.socket.send(Outgoing::Stanza(Arc::clone(&stanza))).is_ok() {
            self.log.wire.push((Side::Server, stanza));
        }
    }

    pub fn close(&mut self, link: LinkId) {
        self.links.remove(&link);
        for companion in self.companions.values_mut() {
            companion.link.take_if(|own| *own == link);
        }
    }

    pub(super) fn close_with(&mut self, link: LinkId, last_word: Node) {
        self.send(link, last_word);
        self.close(link);
    }

    pub(super) fn cut(&mut self, link: LinkId) {
        if let Some(link) = self.links.get(&link) {
            drop(link.socket.send(Outgoing::Cut));
        }
        self.close(link);
    }
}

pub fn failure(reason: u16) -> whatsapp_rust::NodeBuilder {
    node("failure").attr("reason", reason)
}

pub fn stream_error(code: u16) -> whatsapp_rust::NodeBuilder {
    node("stream:error").attr("code", code)
}

pub fn conflict(kind: &str) -> Node {
    node("stream:error").children([node("conflict").attr("type", kind).build()]).build()
}

/// A stanza's tag, attributes and children's tags. Content stays out, since it may be keys.
fn describe(stanza: &Node) -> String {
    let attrs = stanza.attrs.iter().map(|(key, value)| format!(" {key}={:?}", value.as_str()));
    let children = stanza.nodes().iter().map(|child| format!("<{}>", child.tag));
    format!("<{}{}>{}", stanza.tag, attrs.collect::<String>(), children.collect::<String>())
}

fn wishes_full_history(payload: &wa::ClientPayload) -> bool {
    let props = payload.device_pairing_data.device_props.as_deref().unwrap_or_default();
    wa::DeviceProps::decode_from_slice(props).is_ok_and(|it| it.require_full_sync == Some(true))
}
