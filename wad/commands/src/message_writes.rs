//! Editing, deleting, forwarding, starring and pinning a message.

use std::time::Duration;

use wa_common::error::quoted;
use wa_common::{Error, Reason, Result};
use wa_proto::v1::{self, MessageKind};
use wa_proto::{Named, Span, rpc};
use wad_archive::ids::{MessageId, Server};
use wad_archive::resolve::Target;
use wad_archive::tables::ME;
use wad_engine::{Addon, Attempt, Body, ChatChange, Outgoing, StateChange, StoredMessage};
use wad_profile::Context;
use wad_runtime::clock::now_ms;

use super::chat_state::apply;
use super::send::{first, send, sent};
use crate::{Done, Performed, Repeat, Write};

pub const DAY: u32 = 24 * 3600;
const EDIT_WINDOW: (u32, &str) = (15 * 60, "15 minutes");
const DELETE_WINDOW: (u32, &str) = (60 * 3600, "60 hours");
const CHANNEL_WINDOW: (u32, &str) = (30 * DAY, "30 days");

/// The two ways in which a message is deleted.
pub enum Deletion {
    /// A message that everyone in the chat gets.
    ForAll(Box<Outgoing>),
    /// An entry in the state that only the account's devices share.
    ForMe(Box<StateChange>),
}

fn for_me(
    target: StoredMessage,
    change: impl FnOnce(Box<StoredMessage>) -> ChatChange,
) -> StateChange {
    let chat = target.chat.clone();
    let through = target.time;
    StateChange { chat, through, newest: None, changes: vec![change(Box::new(target))] }
}

impl Write for rpc::MessagesEdit {
    type Plan = Outgoing;
    const REPEAT: Repeat = Repeat::SameMessageId;

    fn prepare(cx: &Context, request: &Self::Request, targets: &[Target]) -> Result<Outgoing> {
        use MessageKind::{Document, Image, Text, Video};
        let chat = first(targets)?;
        let message = live_message(cx, chat, &request.id)?;
        if !message.is_own() {
            let problem = "Someone else wrote that message, and only its author can edit it.";
            return Err(Error::new(Reason::NotOwnMessage, problem));
        }
        if cx.call.agent && cx.journal()?.is_part_of_approval(&MessageId::new(&message.row.id))? {
            let problem =
                "The owner approved that message, or was asked in it, so only they can edit it.";
            return Err(Error::new(Reason::PermissionDenied, problem));
        }
        let kind = message.row.content.kind();
        if !matches!(kind, Text | Image | Video | Document) {
            return Err(unsupported(&format!(
                "A message of the kind {} cannot be edited",
                kind.name()
            )));
        }
        check_age(&message, "edited", EDIT_WINDOW)?;
        Ok(Body::Addon(message, Addon::Edit(request.text.clone())).into())
    }

    async fn perform(attempt: &Attempt, addon: Outgoing) -> Result<Performed> {
        send(attempt, addon).await
    }

    async fn answer(cx: &Context, request: Self::Request, done: Done) -> Result<Self::Response> {
        changed(cx, &request.id, done)
    }
}

impl Write for rpc::MessagesDelete {
    type Plan = Deletion;
    const REPEAT: Repeat = Repeat::SameMessageId;

    fn repeat(request: &v1::DeleteMessageRequest) -> Repeat {
        if request.for_everyone { Repeat::SameMessageId } else { Repeat::Harmless }
    }

    fn prepare(cx: &Context, request: &Self::Request, targets: &[Target]) -> Result<Deletion> {
        let chat = first(targets)?;
        let message = message(cx, chat, &request.id)?;
        if !request.for_everyone {
            return Ok(Deletion::ForMe(Box::new(for_me(message, ChatChange::Hide))));
        }
        // Who runs a channel is the server's to say.
        if !message.is_own() && chat.id.server() != Server::Channel && !is_admin(cx, chat)? {
            let problem = "Someone else wrote that message, and only an admin of a group can delete \
                           it for everyone. Without --for-everyone it goes from your own devices.";
            return Err(Error::new(Reason::NotOwnMessage, problem));
        }
        check_age(&message, "deleted for everyone", DELETE_WINDOW)?;
        Ok(Deletion::ForAll(Box::new(Body::Addon(message, Addon::Revoke).into())))
    }

    async fn perform(attempt: &Attempt, change: Deletion) -> Result<Performed> {
        match change {
            Deletion::ForAll(message) => send(attempt, *message).await,
            Deletion::ForMe(change) => apply(attempt, &change).await,
        }
    }

    async fn answer(cx: &Context, request: Self::Request, done: Done) -> Result<Self::Response> {
        changed(cx, &request.id, done)
    }
}

impl Write for rpc::MessagesStar {
    type Plan = StateChange;
    const REPEAT: Repeat = Repeat::Harmless;

    fn prepare(cx: &Context, request: &Self::Request, targets: &[Target]) -> Result<StateChange> {
        let chat = first(targets)?;
        Ok(for_me(live_message(cx, chat, &request.id)?, |it| ChatChange::Star(it, true)))
    }

    async fn perform(attempt: &Attempt, change: StateChange) -> Result<Performed> {
        apply(attempt, &change).await
    }

    async fn answer(cx: &Context, request: Self::Request, done: Done) -> Result<Self::Response> {
        changed(cx, &request.id, done)
    }
}

impl Write for rpc::MessagesUnstar {
    type Plan = StateChange;
    const REPEAT: Repeat = Repeat::Harmless;

    fn prepare(cx: &Context, request: &Self::Request, targets: &[Target]) -> Result<StateChange> {
        let chat = first(targets)?;
        Ok(for_me(message(cx, chat, &request.id)?, |it| ChatChange::Star(it, false)))
    }

    async fn perform(attempt: &Attempt, change: StateChange) -> Result<Performed> {
        apply(attempt, &change).await
    }

    async fn answer(cx: &Context, request: Self::Request, done: Done) -> Result<Self::Response> {
        changed(cx, &request.id, done)
    }
}

impl Write for rpc::MessagesPin {
    type Plan = Outgoing;
    const REPEAT: Repeat = Repeat::SameMessageId;

    fn prepare(cx: &Context, request: &Self::Request, targets: &[Target]) -> Result<Outgoing> {
        let chat = first(targets)?;
        let seconds = one_of(request.duration, &[1, 7, 30], "--for takes 24h, 7d or 30d.")?;
        not_in_a_channel(chat, "pinned messages")?;
        Ok(Body::Addon(live_message(cx, chat, &request.id)?, Addon::Pin(seconds)).into())
    }

    async fn perform(attempt: &Attempt, addon: Outgoing) -> Result<Performed> {
        send(attempt, addon).await
    }

    async fn answer(cx: &Context, request: Self::Request, done: Done) -> Result<Self::Response> {
        changed(cx, &request.id, done)
    }
}

impl Write for rpc::MessagesUnpin {
    type Plan = Outgoing;
    const REPEAT: Repeat = Repeat::SameMessageId;

    fn prepare(cx: &Context, request: &Self::Request, targets: &[Target]) -> Result<Outgoing> {
        let chat = first(targets)?;
        not_in_a_channel(chat, "pinned messages")?;
        Ok(Body::Addon(message(cx, chat, &request.id)?, Addon::Pin(0)).into())
    }

    async fn perform(attempt: &Attempt, addon: Outgoing) -> Result<Performed> {
        send(attempt, addon).await
    }

    async fn answer(cx: &Context, request: Self::Request, done: Done) -> Result<Self::Response> {
        changed(cx, &request.id, done)
    }
}

impl Write for rpc::MessagesForward {
    type Plan = Outgoing;
    const REPEAT: Repeat = Repeat::SameMessageId;

    fn prepare(cx: &Context, request: &v1::ForwardRequest, targets: &[Target]) -> Result<Outgoing> {
        use MessageKind::{Business, Contact, Location, Text};
        let source = cx.look(|reader| {
            let (place, row) = reader.find(&*reader.resolve_chat(&request.chat)?, &request.id)?;
            StoredMessage::load(reader, place, row)
        })?;
        let content = &source.row.content;
        if content.file.is_some() && source.chat.server() == Server::Channel {
            let problem = "A channel's file is not encrypted, and would not open in a chat. Save it \
                           with `messages download`, and send that.";
            return Err(Error::new(Reason::ChannelFileForward, problem));
        }
        let is_whole = match content.kind() {
            Text => content.text.is_some() && !source.row.deleted,
            Location => {
                content.raw.is_some() && content.location.as_ref().is_some_and(|it| !it.live)
            }
            Contact => content.raw.is_some(),
            Business => false,
            _ => content.raw.is_some() && content.file.is_some(),
        };
        if !is_whole {
            return Err(unsupported(
                "Only a text, a file, a fixed place or a contact can be forwarded",
            ));
        }
        if content.kind() != Text && first(targets)?.id.server() == Server::Channel {
            return Err(unsupported(
                "wa forwards only a text to a channel. Send a file with --file",
            ));
        }
        Ok(Body::Forward(source).into())
    }

    async fn perform(attempt: &Attempt, message: Outgoing) -> Result<Performed> {
        send(attempt, message).await
    }

    async fn answer(cx: &Context, _: v1::ForwardRequest, done: Done) -> Result<v1::SendAnswer> {
        sent(cx, done)
    }
}

/// A message of the chat that phones know by its id.
fn message(cx: &Context, chat: &Target, id: &str) -> Result<StoredMessage> {
    let message = cx.look(|reader| {
        let party = reader.party_or_unknown(&chat.id)?;
        let (place, row) = reader.find(&party, id)?;
        StoredMessage::load(reader, place, row)
    })?;
    if message.is_on_whatsapp() {
        Ok(message)
    } else {
        Err(unsupported(&format!(
            "{} is a notice, a call or an imported message, which WhatsApp has no id for",
            quoted(id)
        )))
    }
}

/// The same, unless it was deleted.
pub fn live_message(cx: &Context, chat: &Target, id: &str) -> Result<StoredMessage> {
    Some(message(cx, chat, id)?).filter(|message| !message.row.deleted).ok_or_else(|| {
        let problem = format!("The message {} was deleted. Choose another.", quoted(id));
        Error::new(Reason::MessageNotFound, problem)
    })
}

pub fn unsupported(problem: &str) -> Error {
    Error::new(Reason::Unsupported, format!("{problem}. Nothing was sent."))
}

pub fn not_in_a_channel(chat: &Target, what: &str) -> Result<()> {
    match chat.id.server() {
        Server::Channel => Err(unsupported(&format!("wa has no {what} in a channel"))),
        _ => Ok(()),
    }
}

/// The seconds of a duration that must be one of these numbers of days.
pub fn one_of(given: Option<Span>, days: &[u32], rule: &str) -> Result<u32> {
    let mut allowed = days.iter().map(|days| days * DAY);
    let given = given.map(Span::duration);
    let found = allowed.find(|&seconds| given == Some(Duration::from_secs(seconds.into())));
    found.ok_or_else(|| Error::new(Reason::InvalidValue, rule))
}

fn is_admin(cx: &Context, chat: &Target) -> Result<bool> {
    cx.look(|reader| {
        let roster = chat.party.map(|no| reader.roster(no)).transpose()?.flatten();
        let admins = roster.unwrap_or_default().admins.into_iter();
        Ok(admins.filter_map(|no| reader.party(no).ok()).any(|admin| admin.no == ME))
    })
}

/// Past its window the server still acknowledges such a change, and phones ignore it.
fn check_age(message: &StoredMessage, verb: &str, usual: (u32, &str)) -> Result<()> {
    let (seconds, words) =
        if message.chat.server() == Server::Channel { CHANNEL_WINDOW } else { usual };
    if now_ms() / 1000 - message.time <= seconds.into() {
        return Ok(());
    }
    let problem = format!("A message can be {verb} for {words}, and that one is older.");
    Err(Error::new(Reason::MessageTooOld, problem).detail("limit_seconds", seconds))
}

pub fn changed(cx: &Context, id: &str, done: Done) -> Result<v1::MessageWriteAnswer> {
    let chat = first(&done.targets)?;
    let message = cx.look(|reader| {
        let Some(party) = reader.party_of(&chat.id)? else { return Ok(None) };
        let found = reader.rows_with_id(party.no, id.trim())?.into_iter().next();
        found.map(|(place, row)| reader.message(place, row)).transpose()
    })?;
    let message = message.map(crate::send::without_quote);
    let item =
        v1::MessageWrite { operation_id: done.operation.id, replayed: done.replayed, message };
    Ok(v1::MessageWriteAnswer { item: Some(item), notes: None })
}
