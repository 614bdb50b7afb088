//! Queries from a logged-in device: the dispatch, and the answers that need no module.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use serde_json::json;
use whatsapp_rust::NodeBuilder;
use whatsapp_rust::wacore::iq::mex_operations::fetch_reachout_timelock;
use whatsapp_rust::wacore_binary::Node;

use super::link::Role;
use super::{DeviceId, LinkId, World};
use crate::Hold;
use crate::stanza::{BuilderExt, NodeExt, leaf, node, now, parent, server_jid};

impl World {
    pub(super) fn handle_iq(
        &mut self,
        link: LinkId,
        device: DeviceId,
        iq: &Arc<Node>,
    ) -> Result<()> {
        let (namespace, kind) = (iq.text("xmlns")?, iq.text("type")?);
        let topic = iq.nodes().first().map_or("", |child| &child.tag);
        let answer = match (&*namespace, &*kind, topic) {
            ("w:p", "get", _) => return self.answer_ping(link, iq),
            ("usync", "get", "usync") => return self.answer_usync(link, device, iq),
            ("w:g2", "get", "query") => return self.answer_group_query(link, device, iq),
            ("passive", "set", "active") => {
                self.reply(link, iq, None);
                return self.announce_backlog(device);
            }
            ("w:profile:picture", "get", "picture") => {
                self.refuse(link, iq, 404, "item-not-found");
                return Ok(());
            }
            ("encrypt", "set", "registration") => self.store_bundle(device, iq).map(|()| None)?,
            ("encrypt", "set", "rotate") => self.rotate_signed_key(device, iq).map(|()| None)?,
            ("encrypt", "get", "count") => Some(self.prekey_count(device)?),
            ("encrypt", "get", "key") => Some(self.phone_bundles(iq.child("key")?)?),
            ("encrypt", "get", "digest") => match &self.companion(device)?.bundle {
                Some(bundle) => Some(bundle.digest()),
                None => {
                    self.refuse(link, iq, 404, "item-not-found");
                    return Ok(());
                }
            },
            ("w:sync:app:state", "set", "sync") => Some(self.sync_app_state(device, iq)?),
            ("w:g2", "get", "participating") => Some(self.groups_of(device.owner)),
            ("w:m", "set", "media_conn") => Some(self.media.connection()),
            ("w:mex", "get", "query") => Some(self.answer_mex(iq.child("query")?)?),
            ("abt", "get", "props") => Some(node("props").attr("protocol", 1).build()),
            ("blocklist", "get", _) => Some(node("list").build()),
            ("privacy", "get", "privacy") => Some(privacy_settings()),
            ("privacy", "set", "tokens") => None,
            ("md", "set", "remove-companion-device") => {
                let named = iq.child(topic)?.jid("jid")?;
                ensure!(named == device.pn() || named == device.lid(), "not the asking device");
                self.companions.remove(&device);
                self.set_role(link, Role::Nobody);
                None
            }
            _ => bail!("unknown query"),
        };
        self.reply(link, iq, answer);
        Ok(())
    }

    pub(super) fn answer_ping(&mut self, link: LinkId, iq: &Node) -> Result<()> {
        let pong = response(iq, "result").attr("t", now()).build();
        self.unless_held(Hold::Pings, move |world| {
            world.send(link, pong);
            Ok(())
        })
    }

    fn answer_mex(&self, query: &Node) -> Result<Node> {
        ensure!(query.is("query_id", fetch_reachout_timelock::DOC_ID), "unknown GraphQL query");
        let until = self.faults.restricted_until();
        let answer = json!({ "data": { "xwa2_fetch_account_reachout_timelock": {
            "is_active": until.is_some(),
            "time_enforcement_ends": until.unwrap_or(0).to_string(),
            "enforcement_type": "DEFAULT",
        }}});
        Ok(leaf("result", answer.to_string()))
    }

    pub(super) fn reply(&mut self, link: LinkId, iq: &Node, answer: Option<Node>) {
        let result = response(iq, "result");
        let result = if answer.is_some() { result.children(answer) } else { result };
        self.send(link, result.build());
    }

    pub(super) fn refuse(&mut self, link: LinkId, iq: &Node, code: u16, text: &str) {
        let error = node("error").attr("code", code).attr("text", text).build();
        self.send(link, response(iq, "error").children([error]).build());
    }
}

fn response(iq: &Node, kind: &str) -> NodeBuilder {
    let from = iq.jid("to").ok().filter(|to| !to.user.is_empty()).unwrap_or_else(server_jid);
    node("iq").attr("from", from).attr("type", kind).maybe("id", iq.attrs.get("id").cloned())
}

fn privacy_settings() -> Node {
    let names = ["readreceipts", "profile", "status", "online", "last", "groupadd", "calladd"];
    let category = |name| node("category").attr("name", name).attr("value", "all").build();
    parent("privacy", names.map(category))
}
