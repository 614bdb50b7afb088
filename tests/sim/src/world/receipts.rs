//! Acks and receipts, in both directions.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use whatsapp_rust::wacore_binary::Node;

use super::mailbox::Mail;
use super::{DeviceId, LinkId, World};
use crate::record::Route;
use crate::stanza::{BuilderExt, NodeExt, node, now, parent};
use crate::{ACCOUNT, Chat, Hold, Post, Receipt};

impl World {
    /// The server's word that it took a stanza, or with an `error` that it did not.
    pub(super) fn ack(&mut self, link: LinkId, stanza: &Node, error: Option<u16>) {
        let copied = |key| stanza.attrs.get(key).cloned();
        let ack = node("ack")
            .attr("class", &*stanza.tag)
            .maybe("id", copied("id"))
            .maybe("from", copied("to"))
            .maybe("participant", copied("participant"))
            .maybe("type", copied("type").filter(|_| stanza.tag == "receipt"))
            .attr("t", now())
            .maybe("error", error);
        self.send(link, ack.build());
    }

    pub(super) fn handle_receipt(
        &mut self,
        link: LinkId,
        device: DeviceId,
        stanza: &Node,
    ) -> Result<()> {
        let id = stanza.text("id")?;
        match stanza.get("type").as_deref() {
            None | Some("inactive" | "sender" | "peer_msg" | "hist_sync") => {
                self.acknowledge(device, "message", &id)?;
                for item in stanza.get_optional_child("list").map_or(&[][..], Node::nodes) {
                    self.acknowledge(device, "message", &item.text("id")?)?;
                }
            }
            Some("retry") => self.answer_retry(device, stanza.child("retry")?)?,
            Some("server-error") if stanza.is("category", "peer") => {
                self.push_again(device, &id)?
            }
            Some("read" | "read-self" | "played" | "played-self") => {}
            Some(_) => bail!("unknown receipt"),
        }
        self.ack(link, stanza, None);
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
        let mut stanza = match route.chat {
            Chat::Group(group) => stanza.attr("from", group.jid()).attr("participant", reader),
            Chat::Private(peer) if peer != route.reader => {
                stanza.attr("from", reader).attr("recipient", peer.lid())
            }
            _ => stanza.attr("from", reader),
        };
        if receipt == Receipt::Retry {
            let phone = self.directory.phone(route.reader)?;
            let retry = node("retry").attr("count", 1).attr("id", id).attr("t", route.time);
            let keys = parent("keys", phone.bundle()?);
            stanza = stanza.children([retry.attr("v", 1).build(), phone.registration(), keys]);
        }
        self.mail_stanza(route.sender, stanza.build())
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
