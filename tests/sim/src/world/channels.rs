//! Channels: who follows them, and their posts, which are not encrypted.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use whatsapp_rust::NodeBuilder;
use whatsapp_rust::wacore::send::{media_type_from_message, stanza_type_from_message};
use whatsapp_rust::wacore_binary::Node;
use whatsapp_rust::waproto::codec;

use super::World;
use super::iq::Refusal;
use crate::media::{Shelf, attachment};
use crate::stanza::{BuilderExt, NodeExt, new_id, node, now, parent, server_jid};
use crate::{Chat, Person, Post, wa};

const FIRST_ID: u64 = 120363000000900001;
/// The number that the server gives a channel's first post.
const FIRST_SERIAL: usize = 100;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Operation {
    List,
    Show,
    Follow,
    Unfollow,
    Mute,
    Unmute,
}

/// A GraphQL document that the server has stored. A request names it, and gives its variables.
struct Document {
    id: &'static str,
    operation: Operation,
    variables: &'static [&'static str],
}

const DOCUMENTS: [Document; 12] = [
    // Those of whatsapp-rust. Baileys follows and unfollows with the same.
    Document {
        id: "25399611239711790",
        operation: Operation::List,
        variables: &["fetch_status_metadata", "fetch_wamo_sub"],
    },
    Document {
        id: "27456920720571478",
        operation: Operation::Show,
        variables: &[
            "input",
            "fetch_creation_time",
            "fetch_full_image",
            "fetch_pinned_messages",
            "fetch_status_metadata",
            "fetch_viewer_metadata",
            "fetch_wamo_sub",
        ],
    },
    Document {
        id: "24404358912487870",
        operation: Operation::Follow,
        variables: &["newsletter_id"],
    },
    Document {
        id: "9767147403369991",
        operation: Operation::Unfollow,
        variables: &["newsletter_id"],
    },
    // Those of Baileys.
    Document { id: "29766401636284406", operation: Operation::Mute, variables: &["newsletter_id"] },
    Document {
        id: "9864994326891137",
        operation: Operation::Unmute,
        variables: &["newsletter_id"],
    },
    // Those of whatsmeow. Baileys shows a channel with the same.
    Document { id: "6388546374527196", operation: Operation::List, variables: &[] },
    Document {
        id: "6563316087068696",
        operation: Operation::Show,
        variables: &["input", "fetch_creation_time", "fetch_full_image", "fetch_viewer_metadata"],
    },
    Document {
        id: "9926858900719341",
        operation: Operation::Follow,
        variables: &["newsletter_id"],
    },
    Document {
        id: "6392786840836363",
        operation: Operation::Unfollow,
        variables: &["newsletter_id"],
    },
    Document { id: "6274038279359549", operation: Operation::Mute, variables: &["newsletter_id"] },
    Document {
        id: "6068417879924485",
        operation: Operation::Unmute,
        variables: &["newsletter_id"],
    },
];

fn document(id: &str) -> Option<&'static Document> {
    DOCUMENTS.iter().find(|document| document.id == id)
}

/// Whether the GraphQL document with this id does more than read.
pub(super) fn changes_channel(id: &str) -> bool {
    document(id).is_some_and(|it| !matches!(it.operation, Operation::List | Operation::Show))
}

#[derive(Clone, Debug)]
pub struct Channel {
    pub chat: Chat,
    pub name: String,
    /// Only they may post.
    pub owner: Person,
    pub followers: BTreeSet<Person>,
    pub muted_by: BTreeSet<Person>,
    /// The end of its link.
    pub invite: String,
    created: i64,
}

/// What a device did in a channel.
#[derive(Clone, Debug)]
pub enum ChannelWrite {
    Post(Post),
    /// The new content, under the id of the post.
    Edit(Post),
    Revoke {
        id: String,
    },
    /// An empty one takes the last away.
    Reaction {
        id: String,
        emoji: String,
    },
}

impl Channel {
    pub fn link(&self) -> String {
        format!("https://whatsapp.com/channel/{}", self.invite)
    }

    fn role(&self, viewer: Person) -> &'static str {
        match viewer {
            _ if viewer == self.owner => "OWNER",
            _ if self.followers.contains(&viewer) => "SUBSCRIBER",
            _ => "GUEST",
        }
    }

    /// Enumerations are in upper case, as whatsmeow and Baileys expect. whatsapp-rust 0.7 reads
    /// `role` only in lower case, so its `NewsletterMetadata::role` stays empty.
    fn metadata(&self, viewer: Person) -> Value {
        let text = |text: &str| json!({ "id": "1", "text": text, "update_time": "0" });
        let mute = if self.muted_by.contains(&viewer) { "ON" } else { "OFF" };
        json!({
            "id": self.chat.id(),
            "state": { "type": "ACTIVE" },
            "thread_metadata": {
                "creation_time": self.created.to_string(),
                "name": text(&self.name),
                "description": text(&format!("News from {}", self.owner.name)),
                "invite": self.invite,
                "verification": "UNVERIFIED",
            },
            "viewer_metadata": { "mute": mute, "role": self.role(viewer) },
        })
    }

    /// Returns the field under which the server answers.
    fn apply(&mut self, viewer: Person, change: Operation) -> Result<&'static str> {
        Ok(match change {
            Operation::Follow => {
                self.followers.insert(viewer);
                "xwa2_newsletter_join_v2"
            }
            Operation::Unfollow => {
                ensure!(viewer != self.owner, Refusal(405));
                self.followers.remove(&viewer);
                "xwa2_newsletter_leave_v2"
            }
            Operation::Mute => {
                ensure!(self.followers.contains(&viewer), Refusal(403));
                self.muted_by.insert(viewer);
                "xwa2_newsletter_mute_v2"
            }
            Operation::Unmute => {
                self.muted_by.remove(&viewer);
                "xwa2_newsletter_unmute_v2"
            }
            Operation::List | Operation::Show => bail!("not a change"),
        })
    }

    /// Only the answer about one channel counts its followers.
    fn details(&self, viewer: Person) -> Value {
        let mut details = self.metadata(viewer);
        details["thread_metadata"]["subscribers_count"] = self.followers.len().to_string().into();
        details
    }
}

impl World {
    pub fn create_channel(&mut self, owner: Person, name: &str) -> Channel {
        self.directory.add(owner);
        let channel = Channel {
            chat: Chat::Channel(FIRST_ID + self.channels.len() as u64),
            name: name.to_owned(),
            owner,
            followers: [owner].into(),
            muted_by: BTreeSet::new(),
            invite: new_id(),
            created: now(),
        };
        self.channels.insert(channel.chat, channel.clone());
        channel
    }

    pub fn channel(&mut self, chat: Chat) -> Result<&mut Channel> {
        Ok(self.channels.get_mut(&chat).ok_or(Refusal(404))?)
    }

    /// The number that the server gave a channel's post.
    fn channel_serial(&self, chat: Chat, id: &str) -> usize {
        FIRST_SERIAL + self.history.posts(chat).take_while(|earlier| earlier.id != id).count()
    }

    /// An edit or a deletion in a channel comes under the id of its post, with the new content or none.
    pub(super) fn channel_stanza(&self, envelope: NodeBuilder, post: &Post) -> Node {
        let change = &post.message.protocol_message;
        let id = change.key.id.as_ref().unwrap_or(&post.id);
        let stanza = envelope.attr("id", id).attr("server_id", self.channel_serial(post.chat, id));
        let (stanza, content) = match change.edited_message.as_option() {
            Some(edited) => (stanza.attr("edit", 3), plaintext(edited)),
            None if change.is_set() => (stanza.attr("edit", 8), node("plaintext").build()),
            None => (stanza, plaintext(&post.message)),
        };
        stanza.children([content]).build()
    }

    pub(super) fn answer_channel_graphql(
        &mut self,
        viewer: Person,
        query: &str,
        variables: &Value,
    ) -> Result<Value> {
        let document = document(query).with_context(|| format!("unknown GraphQL query {query}"))?;
        ensure!(document.variables.iter().all(|name| !variables[name].is_null()), Refusal(400));
        let mut channels = self.channels.values_mut();
        Ok(match document.operation {
            Operation::List => {
                let followed = channels.filter(|channel| channel.followers.contains(&viewer));
                let list: Vec<_> = followed.map(|channel| channel.metadata(viewer)).collect();
                // whatsmeow reads null as an empty list, so wa must too.
                json!({ "xwa2_newsletter_subscribed": (!list.is_empty()).then_some(list) })
            }
            Operation::Show => {
                let input = &variables["input"];
                let found = match input["type"].as_str() {
                    Some("INVITE") => channels.find(|channel| input["key"] == channel.invite),
                    Some("JID") => channels.find(|channel| input["key"] == channel.chat.id()),
                    _ => bail!(Refusal(400)),
                };
                json!({ "xwa2_newsletter": found.ok_or(Refusal(404))?.details(viewer) })
            }
            change => {
                let found =
                    channels.find(|channel| variables["newsletter_id"] == channel.chat.id());
                let channel = found.ok_or(Refusal(404))?;
                let field = channel.apply(viewer, change)?;
                json!({ field: { "id": channel.chat.id(), "state": { "type": "ACTIVE" } } })
            }
        })
    }

    pub(super) fn answer_channel_request(&mut self, viewer: Person, iq: &Node) -> Result<Node> {
        match (&*iq.text("type")?, iq.topic()) {
            ("set", "live_updates") => Ok(node("live_updates").attr("duration", 90).build()),
            ("get", "messages") => {
                let request = iq.child("messages")?;
                ensure!(iq.jid("to")? == server_jid() && request.is("type", "jid"), "misaddressed");
                let chat = self.chat(&request.jid("jid")?)?;
                self.channel(chat)?;
                let before = request.get("before").map_or(Ok(usize::MAX), |text| text.parse())?;
                let posts: Vec<_> = (FIRST_SERIAL..before).zip(self.history.posts(chat)).collect();
                let newest = &posts[posts.len().saturating_sub(request.text("count")?.parse()?)..];
                let entry = |(serial, post): &(usize, &Post)| {
                    let entry = node("message").attr("id", &post.id).attr("server_id", *serial);
                    entry
                        .attr("t", post.time)
                        .attr("type", stanza_type_from_message(&post.message))
                        .maybe("is_sender", (post.from == viewer).then_some("true"))
                        .children([plaintext(&post.message)])
                        .build()
                };
                Ok(parent("messages", newest.iter().map(entry)))
            }
            _ => bail!("unknown query"),
        }
    }

    /// Takes a `message` stanza for a channel, and returns the number of the post it is about.
    pub(super) fn write_to_channel(
        &mut self,
        from: Person,
        chat: Chat,
        stanza: &Node,
    ) -> Result<usize> {
        let (mut id, owner) = (stanza.text("id")?.into_owned(), self.channel(chat)?.owner);
        let content = || -> Result<Post> {
            let message = codec::message_decode(stanza.child_bytes("plaintext")?)?;
            if let Some(file) = attachment(&message) {
                ensure!(file.media_key().is_none(), "a channel's file is encrypted");
                let handle = Shelf::handle(file.direct_path().unwrap_or_default());
                ensure!(
                    stanza.get("media_id").is_none_or(|id| id == handle),
                    "not the upload's handle"
                );
            }
            Ok(Post::new(from, message).in_chat(chat).with_id(stanza.text("id")?))
        };
        let exists = self.history.posts(chat).any(|post| post.id == id);
        let write = match (stanza.child("reaction"), stanza.get("edit").as_deref()) {
            (Ok(reaction), _) => {
                let position =
                    stanza.text("server_id")?.parse::<usize>()?.checked_sub(FIRST_SERIAL);
                let post = self.history.posts(chat).nth(position.context("no such post")?);
                id.clone_from(&post.ok_or(Refusal(404))?.id);
                let emoji = reaction.get("code").unwrap_or_default().into_owned();
                ChannelWrite::Reaction { id: id.clone(), emoji }
            }
            _ if from != owner => bail!(Refusal(401)),
            (_, None) => ChannelWrite::Post(content()?),
            _ if !exists => bail!(Refusal(404)),
            (_, Some("3")) => ChannelWrite::Edit(content()?),
            (_, Some("8")) => ChannelWrite::Revoke { id: id.clone() },
            (_, Some(other)) => bail!("unknown kind of edit `{other}`"),
        };
        if let (ChannelWrite::Post(post), false) = (&write, exists) {
            self.history.remember(post.clone().into());
        }
        self.log.channel_writes.push(write);
        Ok(self.channel_serial(chat, &id))
    }
}

fn plaintext(message: &wa::Message) -> Node {
    let body = node("plaintext").maybe("mediatype", media_type_from_message(message));
    body.bytes(codec::message_to_vec(message)).build()
}
