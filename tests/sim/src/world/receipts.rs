//! Acks, receipts and chat states, in both directions.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use whatsapp_rust::wacore_binary::Node;
use whatsapp_rust::{Jid, NodeBuilder};

use super::mailbox::Mail;
use super::{DeviceId, LinkId, World};
use crate::record::Route;
use crate::stanza::{BuilderExt, NodeExt, new_id, node, now, parent};
use crate::{ACCOUNT, Chat, ChatState, Hold, Person, Post, ReadReceipt, Receipt, Received};

/// The server's word that it took a stanza.
pub fn ack(stanza: &Node) -> NodeBuilder {
    let copied = |key| stanza.attrs.get(key).cloned();
    node("ack")
        .attr("class", &*stanza.tag)
        .maybe("id", copied("id"))
        .maybe("from", copied("to"))
        .maybe("participant", copied("participant"))
        .maybe("type", copied("type").filter(|_| stanza.tag == "receipt"))
        .attr("t", now())
}

/// Says on a receipt that it comes from `reader`, at `address`, for the sender's `chat`.
pub fn addressed(receipt: NodeBuilder, chat: Chat, reader: Person, address: Jid) -> NodeBuilder {
    match chat {
        Chat::Private(peer) if peer == reader => receipt.attr("from", address),
        Chat::Private(peer) => receipt.attr("from", address).attr("recipient", peer.lid()),
        _ => receipt.attr("from", chat.jid(Default::default())).attr("participant", address),
    }
}

impl World {
    pub(super) fn handle_receipt(
        &mut self,
        link: LinkId,
        device: DeviceId,
        stanza: &Node,
    ) -> Result<()> {
        let listed = stanza.get_optional_child("list").map_or(&[][..], Node::nodes);
        let ids = [stanza].into_iter().chain(listed).map(|item| Ok(item.text("id")?.into_owned()));
        let ids = ids.collect::<Result<Vec<_>>>()?;
        match stanza.get("type").as_deref() {
            None | Some("inactive" | "sender" | "peer_msg" | "hist_sync") => {
                ids.iter().try_for_each(|id| self.acknowledge(device, "message", id))?;
                self.relay_receipt(device, stanza)?;
            }
            Some("retry") => {
                if !self.relay_receipt(device, stanza)? {
                    self.answer_retry(device, stanza.child("retry")?)?;
                }
            }
            Some("server-error") if stanza.is("category", "peer") => {
                self.push_again(device, &ids[0])?
            }
            Some("server-error") => self.handle_reupload_request(device, stanza)?,
            Some(kind @ ("read" | "read-self" | "played" | "played-self")) => {
                let chat = self.chat(&stanza.jid("to")?)?;
                let author =
                    stanza.jid("participant").ok().and_then(|jid| self.directory.by_jid(&jid));
                ensure!(author.is_some() || !chat.has_participants(), "it names no author");
                self.log.read_receipts.push(ReadReceipt { chat, author, ids, kind: kind.into() });
                if !kind.ends_with("-self") {
                    self.relay_receipt(device, stanza)?;
                }
            }
            Some(_) => bail!("unknown receipt"),
        }
        self.send(link, ack(stanza).build());
        Ok(())
    }

    pub(super) fn handle_chat_state(&mut self, stanza: &Node) -> Result<()> {
        let state = match stanza.topic() {
            "composing" if stanza.child("composing")?.is("media", "audio") => ChatState::Recording,
            "composing" => ChatState::Typing,
            "paused" => ChatState::Paused,
            _ => bail!("unknown chat state"),
        };
        self.log.chat_states.push((self.chat(&stanza.jid("to")?)?, state));
        Ok(())
    }

    fn answer_retry(&mut self, device: DeviceId, request: &Node) -> Result<()> {
        let retry = request.text("count")?.parse()?;
        let post = self.companion(device)?.posts.get(&*request.text("id")?);
        let post = Arc::clone(post.context("a retry request for a message that nobody sent")?);
        self.unless_held(Hold::RetryAnswers, move |world| {
            world.mail(device, Mail::Post { post, retry }, None)
        })
    }

    /// The reader's phone tells the sending device about a message.
    pub fn send_receipt(&mut self, id: &str, route: &Route, receipt: Receipt) -> Result<()> {
        let (kind, reader) = match receipt {
            Receipt::Delivered => (None, route.reader.lid()),
            Receipt::Read => (Some("read"), route.reader.lid()),
            Receipt::Played => (Some("played"), route.reader.lid()),
            Receipt::Retry => (Some("retry"), route.address.clone()),
        };
        let stanza = node("receipt").attr("id", id).attr("t", now()).maybe("type", kind);
        let mut stanza = addressed(stanza, route.chat, route.reader, reader);
        if receipt == Receipt::Retry {
            let phone = self.directory.phone(route.reader)?;
            let retry = node("retry").attr("count", 1).attr("id", id).attr("t", route.time);
            let keys = parent("keys", phone.bundle()?);
            stanza = stanza.children([retry.attr("v", 1).build(), phone.registration(), keys]);
        }
        self.mail_stanza(route.sender, stanza.build())
    }

    /// The server tells in one stanza that these copies, all from one device in one group, were read.
    pub fn send_grouped_receipt(&mut self, copies: &[Received]) -> Result<()> {
        let route = &copies.first().context("no copies")?.route;
        let readers = |copy: &Received| {
            let reader = node("user").attr("jid", copy.route.reader.lid()).attr("t", now());
            node("participants").attr("key", &copy.id).children([reader.build()]).build()
        };
        let stanza = node("receipt").attr("id", new_id()).attr("t", now()).attr("type", "read");
        let stanza = stanza.attr("from", route.chat.jid(Default::default()));
        self.mail_stanza(route.sender, stanza.children(copies.iter().map(readers)).build())
    }

    /// The account's phone tells its devices that the owner read these posts.
    ///
    /// The type is `read-self` if the account hides its read receipts, and otherwise `read`.
    pub fn read_on_phone(&mut self, posts: &[&Post], kind: &str) -> Result<()> {
        for run in posts.chunk_by(|a, b| (a.chat, a.from) == (b.chat, b.from)) {
            let (first, addressing) = (run[0], run[0].addressing);
            let (own, author) = (ACCOUNT.jid(addressing), first.from.jid(addressing));
            let stanza = node("receipt").attr("id", &first.id).attr("t", now()).attr("type", kind);
            let mut stanza = if first.chat.has_participants() {
                stanza.attr("from", first.chat.jid(addressing)).attr("participant", own)
            } else {
                stanza.attr("from", own)
            };
            if run.len() > 1 {
                let items = run[1..].iter().map(|post| node("item").attr("id", &post.id).build());
                stanza = stanza.children([parent("list", items)]);
            }
            self.announce(&stanza.attr("recipient", author).build())?;
        }
        Ok(())
    }
}
