//! Following channels, and the stanzas in which they differ from other chats.

use std::sync::Arc;

use futures::FutureExt;
use serde_json::{Value, json};
use wa_common::{Error, Reason, Result, details};
use wa_proto::{Time, v1};
use wad_archive::facts::{Fact, PartyChange};
use wad_archive::ids::{self, ChatId, MessageId};
use wad_runtime::clock::now_ms;
use whatsapp_rust::request::InfoQuery;
use whatsapp_rust::wacore::iq::mex_operations::{fetch_all_newsletters_metadata, fetch_newsletter};
use whatsapp_rust::wacore::send::media_type_from_message;
use whatsapp_rust::wacore_binary::{Node, NodeContent, NodeRef};
use whatsapp_rust::waproto::{codec, whatsapp as wa};
use whatsapp_rust::{Jid, MexRequest, NodeBuilder, OwnedNodeRef, Server};

use super::compose::Composed;
use super::decode::{self, label};
use super::directory::jid;
use super::send::Stanza;
use super::{Session, errors};
use crate::Attempt;

const POSTS_PER_PAGE: u32 = 100;
/// How far back the post of a reaction is looked for.
const MAX_PAGES: usize = 5;
/// The documents with which Baileys mutes and unmutes. The engine's own has two kinds of mute, and
/// no proven client shows which of them is a follower's.
const MUTE: (&str, &str) = ("WAWebMexMuteNewsletterJobMutation", "29766401636284406");
const UNMUTE: (&str, &str) = ("WAWebMexUnmuteNewsletterJobMutation", "9864994326891137");

/// How a caller names a channel.
pub enum ChannelName {
    Id(ChatId),
    Invite(String),
}

impl Session {
    /// The channels that the account follows. They become chats of the archive.
    pub async fn channels(&self) -> Result<Vec<v1::Channel>> {
        use fetch_all_newsletters_metadata::{DOC_ID, NAME};
        let variables = json!({ "fetch_status_metadata": false, "fetch_wamo_sub": false });
        let answer = self.query(MexRequest::new(NAME, DOC_ID, variables)).await?;
        // No channels come as null.
        let listed = answer["xwa2_newsletter_subscribed"].as_array().into_iter().flatten();
        let channels: Vec<_> = listed.clone().filter_map(shown).collect();
        let mutes = listed.filter_map(mute_state);
        self.learn(channels.iter().flat_map(facts).chain(mutes).collect()).await?;
        Ok(channels)
    }

    pub async fn channel(&self, name: &ChannelName) -> Result<v1::Channel> {
        use fetch_newsletter::{DOC_ID, NAME};
        let (key, kind) = match name {
            ChannelName::Invite(code) => (code.as_str(), "INVITE"),
            ChannelName::Id(id) => (id.as_str(), "JID"),
        };
        let variables = json!({
            "input": { "key": key, "type": kind, "view_role": "GUEST" },
            "fetch_creation_time": true,
            "fetch_full_image": false,
            "fetch_pinned_messages": false,
            "fetch_status_metadata": false,
            "fetch_viewer_metadata": false,
            "fetch_wamo_sub": false,
        });
        let found = match self.query(MexRequest::new(NAME, DOC_ID, variables)).await {
            Err(error) if error.get(details::SERVER_CODE) == Some(404) => None,
            answer => shown(&answer?["xwa2_newsletter"]),
        };
        found.ok_or_else(|| {
            Error::new(Reason::ChatNotFound, "WhatsApp knows no such channel. Check its link.")
        })
    }

    /// The server refuses a query that lacks a declared variable, as the engine's own do.
    async fn query(&self, request: MexRequest<Value>) -> Result<Value> {
        self.ask(self.client.mex().query(request)).await?.data.ok_or_else(|| {
            let message = "WhatsApp's answer about channels was empty. Try again later.";
            Error::new(Reason::InvalidResponse, message)
        })
    }

    pub async fn follow(&self, attempt: &Attempt, name: &ChannelName) -> Result<ChatId> {
        let channel = self.channel(name).await?;
        let id = ChatId::stored(&channel.id);
        attempt.dispatcher.may_reach(std::slice::from_ref(&id))?;
        self.change(attempt, self.client.newsletter().join(&jid(&id)?)).await?;
        for fact in facts(&channel).into_iter() {
            self.record(fact);
        }
        Ok(id)
    }

    pub async fn unfollow(&self, attempt: &Attempt) -> Result<()> {
        self.change(attempt, self.client.newsletter().leave(&jid(&attempt.chat()?.id)?)).await
    }

    pub async fn mute_channel(&self, attempt: &Attempt, is_muted: bool) -> Result<()> {
        let channel = &attempt.chat()?.id;
        let (name, document) = if is_muted { MUTE } else { UNMUTE };
        let request = MexRequest::new(name, document, json!({ "newsletter_id": channel.as_str() }));
        if self.change(attempt, self.client.mex().mutate(request)).await?.has_errors() {
            let message =
                "WhatsApp refused that. `channels list` shows the channels that you follow.";
            return Err(Error::new(Reason::ProviderRefused, message));
        }
        self.record_change(channel, now_ms(), muted(is_muted));
        Ok(())
    }

    pub async fn fetch_latest_posts(&self, channel: &ChatId) -> Result<()> {
        let mut facts = Vec::new();
        for post in posts(self.page(channel, None).await?.get()) {
            decode::channel_post(channel, post, &mut facts);
        }
        self.learn(facts).await
    }

    /// Asks the server, as whatsmeow does. The engine's own method asks the channel.
    async fn page(&self, channel: &ChatId, before: Option<u64>) -> Result<Arc<OwnedNodeRef>> {
        let request = NodeBuilder::new("messages").attr("type", "jid").attr("jid", jid(channel)?);
        let mut request = request.attr("count", POSTS_PER_PAGE);
        if let Some(before) = before {
            request = request.attr("before", before);
        }
        let content = Some(NodeContent::Nodes(vec![request.build()]));
        let query = InfoQuery::get("newsletter", Jid::new("", Server::Pn), content);
        self.ask(self.client.send_iq(query)).await
    }

    /// An edit or a deletion goes under its post's id, and a reaction names the server's number
    /// for its post.
    pub(super) async fn channel_stanza(
        &self,
        channel: &ChatId,
        id: &MessageId,
        Composed { mut message, media_id }: Composed,
    ) -> Result<Stanza<'_>> {
        let to = jid(channel)?;
        if let Some(media_id) = media_id {
            return Ok(self.raw_stanza(id, post_with_file(to, id, &message, media_id)));
        }
        if let Some(mut change) = message.protocol_message.take() {
            let post = change.key.id.clone().unwrap_or_default();
            let ack_id = MessageId::new(&post);
            let sending = async move {
                let api = self.client.newsletter();
                let sent = match change.edited_message.take() {
                    Some(edited) => api.edit_message(&to, post, edited).await,
                    None => api.revoke_message(&to, post).await,
                };
                sent.map_err(|cause| errors::of_write(&cause))
            };
            return Ok(Stanza { ack_id, sending: sending.boxed() });
        }
        let Some(reaction) = message.reaction_message.take() else {
            return Ok(self.stanza(to, id, *message));
        };
        let number = self.server_number(channel, reaction.key.id.as_deref()).await?;
        let stanza = NodeBuilder::new("message").attr("to", to).attr("id", id.as_str());
        let (stanza, body) = match reaction.text.filter(|emoji| !emoji.is_empty()) {
            Some(emoji) => (stanza, NodeBuilder::new("reaction").attr("code", emoji)),
            None => (stanza.attr("edit", "7"), NodeBuilder::new("reaction")),
        };
        let stanza = stanza.attr("type", "reaction").attr("server_id", number);
        Ok(self.raw_stanza(id, stanza.children([body.build()]).build()))
    }

    pub(super) fn raw_stanza(&self, id: &MessageId, stanza: Node) -> Stanza<'_> {
        let sending = self.client.send_node(stanza);
        let sending = sending.map(|sent| sent.map_err(|cause| errors::of_write(&cause)));
        Stanza { ack_id: id.clone(), sending: sending.boxed() }
    }

    async fn server_number(&self, channel: &ChatId, post: Option<&str>) -> Result<u64> {
        let number = |post: &NodeRef<'_>| post.attrs().optional_u64("server_id");
        let is_it = |it: &&NodeRef<'_>| it.attrs().optional_string("id").as_deref() == post;
        let mut before = None;
        for _ in 0..MAX_PAGES {
            let page = self.page(channel, before).await?;
            if let Some(found) = posts(page.get()).filter(is_it).find_map(number) {
                return Ok(found);
            }
            before = posts(page.get()).filter_map(number).min();
            if before.is_none() {
                break;
            }
        }
        let message = "That post is not among the channel's latest. Use the phone.";
        Err(Error::new(Reason::MessageNotFound, message))
    }
}

/// The engine's own stanza cannot name the upload.
fn post_with_file(channel: Jid, id: &MessageId, message: &wa::Message, media_id: String) -> Node {
    let kind = media_type_from_message(message).unwrap_or("document");
    let content = NodeBuilder::new("plaintext").attr("mediatype", kind);
    NodeBuilder::new("message")
        .attr("to", channel)
        .attr("id", id.as_str())
        .attr("type", "media")
        .attr("media_id", media_id)
        .children([content.bytes(codec::message_to_vec(message)).build()])
        .build()
}

fn posts<'a>(page: &'a NodeRef<'a>) -> impl Iterator<Item = &'a NodeRef<'a>> {
    let listed = page.get_optional_child("messages").and_then(NodeRef::children);
    listed.unwrap_or_default().iter().filter(|it| it.tag == "message")
}

/// Nothing, if the server's entry has no channel's id, as for one that does not exist.
fn shown(entry: &Value) -> Option<v1::Channel> {
    let id = ChatId::parse(entry["id"].as_str()?)?;
    if id.server() != ids::Server::Channel {
        return None;
    }
    let thread = &entry["thread_metadata"];
    let text = |value: &Value| value.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
    let created = number(&thread["creation_time"]).and_then(|time| i64::try_from(time).ok());
    Some(v1::Channel {
        id: id.to_string(),
        title: label(thread["name"]["text"].as_str().unwrap_or_default()),
        description: text(&thread["description"]["text"]),
        follower_count: number(&thread["subscribers_count"]).unwrap_or(0),
        link: text(&thread["invite"]).map(|code| format!("https://whatsapp.com/channel/{code}")),
        created_at: created.map(Time::from_seconds),
    })
}

fn muted(is_muted: bool) -> PartyChange {
    PartyChange::Muted(if is_muted { i64::MAX } else { 0 })
}

fn mute_state(entry: &Value) -> Option<Fact> {
    let is_muted = entry["viewer_metadata"]["mute"].as_str()?.eq_ignore_ascii_case("on");
    let id = ChatId::stored(&shown(entry)?.id);
    Some(Fact::Party { id, at_ms: now_ms(), change: muted(is_muted) })
}

/// The server writes most numbers as strings.
fn number(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| value.as_str()?.parse().ok())
}

fn facts(channel: &v1::Channel) -> [Fact; 3] {
    let changes = [
        PartyChange::Title(channel.title.clone()),
        PartyChange::Description(channel.description().to_owned()),
        PartyChange::Active(channel.created_at.unwrap_or_default().seconds),
    ];
    changes.map(|change| Fact::Party { id: ChatId::stored(&channel.id), at_ms: now_ms(), change })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const ID: &str = "120363000000900001@newsletter";

    fn any_value() -> impl Strategy<Value = Value> {
        prop_oneof![
            Just(Value::Null),
            Just(json!([{ "text": 1 }])),
            any::<i64>().prop_map(Value::from),
            any::<u64>().prop_map(|number| number.to_string().into()),
            ".{0,8}".prop_map(Value::from),
        ]
    }

    proptest! {
        #![proptest_config(wa_seeded::config(256))]

        #[test]
        fn an_odd_field_costs_only_itself(odd in any_value(), count: u64, quoted: bool) {
            let followers = if quoted { json!(count.to_string()) } else { json!(count) };
            let thread = json!({
                "name": odd, "description": { "text": odd }, "invite": odd, "creation_time": odd,
                "subscribers_count": followers,
            });
            let channel = shown(&json!({ "id": ID, "thread_metadata": thread })).unwrap();
            prop_assert_eq!((&*channel.id, channel.follower_count), (ID, count));
            prop_assert!(channel.created_at.is_none_or(|time| time.seconds >= 0));
            prop_assert_eq!(shown(&json!({ "id": odd, "thread_metadata": thread })), None);
        }
    }
}
