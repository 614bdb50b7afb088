//! Following channels, and the stanzas in which they differ from other chats.

use std::sync::Arc;

use futures::FutureExt;
use wa_common::{Error, Reason, Result};
use wa_proto::{Time, v1};
use whatsapp_rust::request::InfoQuery;
use whatsapp_rust::wacore_binary::{NodeContent, NodeRef};
use whatsapp_rust::waproto::whatsapp as wa;
use whatsapp_rust::{Jid, NewsletterError, NewsletterMetadata, NodeBuilder, OwnedNodeRef, Server};

use super::decode::{self, label};
use super::directory::jid;
use super::send::Departure;
use super::{Session, errors};
use crate::archive::facts::{Fact, PartyChange};
use crate::ids::{ChatId, MessageId};
use crate::now_ms;
use crate::pipeline::Attempt;

const POSTS_PER_PAGE: u32 = 100;
/// How far back the post of a reaction is looked for.
const MAX_PAGES: usize = 5;
/// The engine's words for a null list of followed channels.
const NULL_LIST: &str = "missing xwa2_newsletter_subscribed array";

/// How a caller names a channel.
pub enum ChannelName {
    Id(ChatId),
    Invite(String),
}

impl Session {
    /// The channels that the account follows. They become chats of the archive.
    pub async fn channels(&self) -> Result<Vec<v1::Channel>> {
        let api = self.client.newsletter();
        let asking = api.list_subscribed().map(|answer| match answer {
            Err(NewsletterError::InvalidRequest(why)) if why == NULL_LIST => Ok(Vec::new()),
            answer => answer,
        });
        let channels: Vec<_> = self.ask(asking).await?.into_iter().map(shown).collect();
        self.learn(channels.iter().flat_map(facts).collect()).await?;
        Ok(channels)
    }

    pub async fn channel(&self, name: &ChannelName) -> Result<v1::Channel> {
        let api = self.client.newsletter();
        let asking = match name {
            ChannelName::Invite(code) => api.get_metadata_by_invite(code).boxed(),
            ChannelName::Id(id) => {
                let (id, api) = (jid(id)?, &api);
                async move { api.get_metadata(&id).await }.boxed()
            }
        };
        let asking = asking.map(|answer| match answer {
            // The engine's word for an answer without a channel.
            Err(NewsletterError::InvalidRequest(_)) => Ok(None),
            answer => answer.map(Some),
        });
        let found = match self.ask(asking).await {
            Err(error) if matches!(errors::code(&error), Some(400 | 404)) => None,
            found => found?,
        };
        found.map(shown).ok_or_else(|| {
            Error::new(Reason::ChatNotFound, "WhatsApp knows no such channel. Check its link.")
        })
    }

    pub async fn follow(&self, attempt: &Attempt, name: &ChannelName) -> Result<ChatId> {
        let channel = self.channel(name).await?;
        let id = ChatId::stored(&channel.id);
        attempt.may_reach(std::slice::from_ref(&id))?;
        self.change(attempt, self.client.newsletter().join(&jid(&id)?)).await?;
        facts(&channel).into_iter().for_each(|fact| self.record(fact));
        Ok(id)
    }

    pub async fn unfollow(&self, attempt: &Attempt) -> Result<()> {
        self.change(attempt, self.client.newsletter().leave(&jid(&attempt.chat()?.id)?)).await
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
        let request = request.attr("count", POSTS_PER_PAGE);
        let request = before.into_iter().fold(request, |it, before| it.attr("before", before));
        let content = Some(NodeContent::Nodes(vec![request.build()]));
        let query = InfoQuery::get("newsletter", Jid::new("", Server::Pn), content);
        self.ask(self.client.send_iq(query)).await
    }

    /// An edit or a deletion goes under its post's id, and a reaction names the server's number
    /// for its post.
    pub(super) async fn channel_departure(
        &self,
        channel: &ChatId,
        id: &MessageId,
        mut message: wa::Message,
    ) -> Result<Departure<'_>> {
        let to = jid(channel)?;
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
            return Ok(Departure { ack_id, sending: sending.boxed() });
        }
        let Some(reaction) = message.reaction_message.take() else {
            return Ok(self.departure(to, id, message));
        };
        let number = self.server_number(channel, reaction.key.id.as_deref()).await?;
        let stanza = NodeBuilder::new("message").attr("to", to).attr("id", id.as_str());
        let (stanza, body) = match reaction.text.filter(|emoji| !emoji.is_empty()) {
            Some(emoji) => (stanza, NodeBuilder::new("reaction").attr("code", emoji)),
            None => (stanza.attr("edit", "7"), NodeBuilder::new("reaction")),
        };
        let stanza = stanza.attr("type", "reaction").attr("server_id", number);
        let sending = self.client.send_node(stanza.children([body.build()]).build());
        let sending = sending.map(|sent| sent.map_err(|cause| errors::of_write(&cause)));
        Ok(Departure { ack_id: id.clone(), sending: sending.boxed() })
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

fn posts<'a>(page: &'a NodeRef<'a>) -> impl Iterator<Item = &'a NodeRef<'a>> {
    let listed = page.get_optional_child("messages").and_then(NodeRef::children);
    listed.unwrap_or_default().iter().filter(|it| it.tag == "message")
}

fn shown(channel: NewsletterMetadata) -> v1::Channel {
    v1::Channel {
        id: channel.jid.to_non_ad_string(),
        title: label(&channel.name),
        description: channel.description,
        follower_count: channel.subscriber_count,
        link: channel.invite_code.map(|code| format!("https://whatsapp.com/channel/{code}")),
        created_at: channel.creation_time.map(|time| Time::from_seconds(time.cast_signed())),
    }
}

fn facts(channel: &v1::Channel) -> [Fact; 3] {
    let changes = [
        PartyChange::Title(channel.title.clone()),
        PartyChange::Description(channel.description().to_owned()),
        PartyChange::Active(channel.created_at.unwrap_or_default().seconds),
    ];
    changes.map(|change| Fact::Party { id: ChatId::stored(&channel.id), at_ms: now_ms(), change })
}
