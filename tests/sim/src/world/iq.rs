//! Queries from a logged-in device: the dispatch, and how they are answered or refused.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use whatsapp_rust::NodeBuilder;
use whatsapp_rust::wacore::iq::mex_operations::{fetch_reachout_timelock, update_text_status};
use whatsapp_rust::wacore_binary::Node;

use super::channels::changes_channel;
use super::faults::SendFault;
use super::link::Role;
use super::{DeviceId, LinkId, World};
use crate::Hold;
use crate::stanza::{BuilderExt, NodeExt, leaf, node, now, parent, server_jid};

/// They make a client attach privacy tokens to messages, new groups and added members.
const TOKEN_SWITCHES: [u32; 3] = [10518, 11261, 11262];

/// The server says no to a well-formed request. Unlike other errors, that is not a problem.
#[derive(Debug)]
pub struct Refusal(pub u16);

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "refused with code {}", self.0)
    }
}

impl std::error::Error for Refusal {}

impl World {
    pub(super) fn handle_iq(
        &mut self,
        link: LinkId,
        device: DeviceId,
        iq: &Arc<Node>,
    ) -> Result<()> {
        if !is_change(iq) {
            return self.answer(link, device, iq);
        }
        let iq = Arc::clone(iq);
        self.unless_held(Hold::Changes, move |world| {
            let outcome = match world.faults.changes.pop_front() {
                Some(SendFault::Nack(code)) => Err(Refusal(code).into()),
                Some(_) => {
                    world.cut(link);
                    world.answer(link, device, &iq)
                }
                None => world.answer(link, device, &iq),
            };
            world.settle(link, &iq, outcome);
            Ok(())
        })
    }

    fn answer(&mut self, link: LinkId, device: DeviceId, iq: &Arc<Node>) -> Result<()> {
        let (namespace, kind) = (iq.text("xmlns")?, iq.text("type")?);
        let (topic, owner) = (iq.topic(), device.owner);
        let answer = match (&*namespace, &*kind, topic) {
            ("w:p", "get", _) => return self.answer_ping(link, iq),
            ("usync", "get", "usync") => return self.answer_usync(link, device, iq),
            ("passive", "set", "active") => {
                self.reply(link, iq, None);
                return self.announce_backlog(device);
            }
            ("w:profile:picture", _, _) => self.answer_picture_request(owner, iq)?,
            ("w:biz", "get", "business_profile") => Some(self.business_profile(iq.child(topic)?)?),
            ("encrypt", "set", "registration") => {
                let is_new = self.companion(device)?.bundle.is_none();
                self.store_bundle(device, iq)?;
                if is_new {
                    self.introduce(device)?;
                }
                None
            }
            ("encrypt", "set", "rotate") => self.rotate_signed_key(device, iq).map(|()| None)?,
            ("encrypt", "get", "count") => Some(self.prekey_count(device)?),
            ("encrypt", "get", "key") => Some(self.bundles(iq.child(topic)?)?),
            ("encrypt", "get", "digest") => {
                Some(self.companion(device)?.bundle.as_ref().ok_or(Refusal(404))?.digest())
            }
            ("w:sync:app:state", "set", "sync") => Some(self.sync_app_state(device, iq)?),
            ("w:g2", _, _) => self.answer_group_request(owner, iq)?,
            ("newsletter", _, _) => Some(self.answer_channel_request(owner, iq)?),
            ("blocklist" | "privacy" | "status", _, _) => self.answer_account_request(owner, iq)?,
            ("w:m", "set", "media_conn") => Some(self.media.connection()),
            ("w:mex", "get", "query") => Some(self.answer_graphql(device, iq.child(topic)?)?),
            ("abt", "get", "props") => return self.answer_switches(link, iq),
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

    fn answer_switches(&mut self, link: LinkId, iq: &Arc<Node>) -> Result<()> {
        let on = |code| node("prop").attr("config_code", code).attr("config_value", "1").build();
        let switches = node("props").attr("protocol", 1).children(TOKEN_SWITCHES.map(on)).build();
        let iq = Arc::clone(iq);
        self.unless_held(Hold::Switches, move |world| {
            world.reply(link, &iq, Some(switches));
            Ok(())
        })
    }

    fn answer_graphql(&mut self, device: DeviceId, query: &Node) -> Result<Node> {
        let (id, body) =
            (query.text("query_id")?, serde_json::from_slice::<Value>(query.bytes()?)?);
        let data = if id == fetch_reachout_timelock::DOC_ID {
            let until = self.faults.restricted_until();
            json!({ "xwa2_fetch_account_reachout_timelock": {
                "is_active": until.is_some(),
                "time_enforcement_ends": until.unwrap_or(0).to_string(),
                "enforcement_type": "DEFAULT",
            }})
        } else if id == update_text_status::DOC_ID {
            let text = body["variables"]["input"].get("text").context("no text")?;
            // Null clears it.
            self.account(device.owner).about = serde_json::from_value(text.clone())?;
            // No client reads the answer, so its fields are not known.
            json!({ "xwa2_update_text_status": {} })
        } else {
            self.answer_channel_graphql(device.owner, &id, &body["variables"])?
        };
        Ok(leaf("result", json!({ "data": data }).to_string()))
    }

    pub(super) fn reply(&mut self, link: LinkId, iq: &Node, answer: Option<Node>) {
        let result = response(iq, "result");
        let result = if answer.is_some() { result.children(answer) } else { result };
        self.send(link, result.build());
    }

    /// GraphQL and the shared state say no inside an answer that succeeds, rate limits aside.
    pub(super) fn refuse(&mut self, link: LinkId, iq: &Node, code: u16) {
        let answer = match iq.get("xmlns").as_deref().filter(|_| code != 429) {
            Some("w:mex") => {
                let error = json!({ "message": "refused", "extensions": { "error_code": code } });
                leaf("result", json!({ "data": null, "errors": [error] }).to_string())
            }
            Some("w:sync:app:state") => {
                let refused = |asked: &Node| {
                    let answer = node("collection").maybe("name", asked.attrs.get("name").cloned());
                    answer.attr("type", "error").children([error(code)]).build()
                };
                parent("sync", iq.nodes().iter().flat_map(Node::nodes).map(refused))
            }
            _ => return self.send(link, response(iq, "error").children([error(code)]).build()),
        };
        self.reply(link, iq, Some(answer));
    }
}

/// Whether the user asked for this, to change something. A client's own upkeep does not count.
fn is_change(iq: &Node) -> bool {
    if iq.is("xmlns", "w:profile:picture") {
        return iq.is("type", "set");
    }
    let Some(request) = iq.nodes().first() else { return false };
    match iq.get("xmlns").as_deref() {
        Some("w:g2" | "blocklist" | "privacy") => iq.is("type", "set") && request.tag != "tokens",
        Some("w:sync:app:state") => request.nodes().iter().any(|asked| asked.topic() == "patch"),
        Some("w:mex") => request
            .get("query_id")
            .is_some_and(|id| id == update_text_status::DOC_ID || changes_channel(&id)),
        _ => false,
    }
}

pub fn error(code: u16) -> Node {
    let text = match code {
        400 => "bad-request",
        401 => "not-authorized",
        403 => "forbidden",
        404 => "item-not-found",
        405 => "not-allowed",
        406 => "not-acceptable",
        409 => "conflict",
        410 => "gone",
        429 => "rate-overlimit",
        501 => "feature-not-implemented",
        _ => "internal-server-error",
    };
    node("error").attr("code", code).attr("text", text).build()
}

fn response(iq: &Node, kind: &str) -> NodeBuilder {
    let from = iq.jid("to").ok().filter(|to| !to.user.is_empty()).unwrap_or_else(server_jid);
    node("iq").attr("from", from).attr("type", kind).maybe("id", iq.attrs.get("id").cloned())
}
