//! Editing, deleting, forwarding, starring, pinning and reacting to a message.

use std::time::Duration;

use unicode_segmentation::UnicodeSegmentation;
use wa_common::error::quoted;
use wa_common::{Error, Reason, Result};
use wa_proto::v1::{self, MessageKind};
use wa_proto::{Named, Span, rpc};

use super::send::{first, send, sent};
use crate::archive::records::Party;
use crate::archive::resolve::Target;
use crate::archive::tables::ME;
use crate::engine::{Addon, Body, ChatChange, Outgoing, StateChange, Stored};
use crate::ids::Server;
use crate::now_ms;
use crate::pipeline::{Attempt, Context, Done, Repeat, Write};

pub const DAY: u32 = 24 * 3600;
const EDIT_WINDOW: (u32, &str) = (15 * 60, "15 minutes");
const DELETE_WINDOW: (u32, &str) = (60 * 3600, "60 hours");
const CHANNEL_WINDOW: (u32, &str) = (30 * DAY, "30 days");

/// The two ways in which a message is changed.
pub enum Change {
    /// A message that everyone in the chat gets.
    ForAll(Box<Outgoing>),
    /// An entry in the state that only the account's devices share.
    ForMe(Box<StateChange>),
}

impl Change {
    pub fn for_all(target: Stored, addon: Addon) -> Self {
        Self::ForAll(Box::new(Body::Addon(target, addon).into()))
    }

    fn for_me(target: Stored, change: impl FnOnce(Box<Stored>) -> ChatChange) -> Self {
        let (chat, through) = (target.chat.clone(), target.time);
        let changes = vec![change(Box::new(target))];
        Self::ForMe(Box::new(StateChange { chat, through, newest: None, changes }))
    }
}

/// Implements a write to the message that `chat` and `id` name. `$plan` gets the context, the
/// request and the chat.
macro_rules! message_write {
    ($rpc:ident, $repeat:ident, $plan:expr $(, $extra:item)?) => {
        impl $crate::pipeline::Write for wa_proto::rpc::$rpc {
            type Plan = Change;
            const REPEAT: Repeat = Repeat::$repeat;
            $($extra)?

            fn prepare(cx: &Context, request: &Self::Request, targets: &[Target]) -> Result<Change> {
                let plan: fn(&Context, &Self::Request, &Target) -> Result<Change> = $plan;
                plan(cx, request, $crate::commands::send::first(targets)?)
            }

            async fn perform(attempt: &Attempt, change: Change) -> Result<Vec<u8>> {
                match change {
                    Change::ForAll(message) => $crate::commands::send::send(attempt, *message).await,
                    Change::ForMe(change) => change.apply(attempt).await.and(Ok(Vec::new())),
                }
            }

            async fn answer(cx: &Context, request: Self::Request, done: Done) -> Result<Self::Response> {
                $crate::commands::message_writes::changed(cx, &request.id, done)
            }
        }
    };
}
pub(super) use message_write;

message_write!(MessagesEdit, SameMessageId, |cx, request, chat| {
    use MessageKind::{Document, Image, Text, Video};
    let message = live_message(cx, chat, &request.id)?;
    if !message.is_own() {
        let problem = "Someone else wrote that message, and only its author can edit it.";
        return Err(Error::new(Reason::NotOwnMessage, problem));
    }
    let kind = message.row.content.kind();
    if !matches!(kind, Text | Image | Video | Document) {
        return Err(unsupported(&format!(
            "A message of the kind {} cannot be edited",
            kind.name()
        )));
    }
    check_age(&message, "edited", EDIT_WINDOW)?;
    Ok(Change::for_all(message, Addon::Edit(request.text.clone())))
});

message_write!(
    MessagesDelete,
    SameMessageId,
    |cx, request, chat| {
        let message = message(cx, chat, &request.id)?;
        if !request.for_everyone {
            return Ok(Change::for_me(message, ChatChange::Hide));
        }
        // Who runs a channel is the server's to say.
        if !message.is_own() && chat.id.server() != Server::Channel && !is_admin(cx, chat)? {
            let problem = "Someone else wrote that message, and only an admin of a group can delete \
                           it for everyone. Without --for-everyone it goes from your own devices.";
            return Err(Error::new(Reason::NotOwnMessage, problem));
        }
        check_age(&message, "deleted for everyone", DELETE_WINDOW)?;
        Ok(Change::for_all(message, Addon::Revoke))
    },
    fn repeat(request: &v1::DeleteMessageRequest) -> Repeat {
        if request.for_everyone { Repeat::SameMessageId } else { Repeat::Harmless }
    }
);

message_write!(MessagesStar, Harmless, |cx, request, chat| {
    Ok(Change::for_me(live_message(cx, chat, &request.id)?, |it| ChatChange::Star(it, true)))
});

message_write!(MessagesUnstar, Harmless, |cx, request, chat| {
    Ok(Change::for_me(message(cx, chat, &request.id)?, |it| ChatChange::Star(it, false)))
});

message_write!(MessagesPin, SameMessageId, |cx, request, chat| {
    let seconds = one_of(request.duration, &[1, 7, 30], "--for takes 24h, 7d or 30d.")?;
    not_in_a_channel(chat, "pinned messages")?;
    Ok(Change::for_all(live_message(cx, chat, &request.id)?, Addon::Pin(seconds)))
});

message_write!(MessagesUnpin, SameMessageId, |cx, request, chat| {
    not_in_a_channel(chat, "pinned messages")?;
    Ok(Change::for_all(message(cx, chat, &request.id)?, Addon::Pin(0)))
});

message_write!(ReactionsAdd, SameMessageId, |cx, request, chat| {
    let emoji = request.emoji.trim();
    let is_letter = emoji.is_ascii() || emoji.chars().all(char::is_alphanumeric);
    if is_letter || emoji.graphemes(true).count() != 1 {
        let error = Error::new(Reason::InvalidValue, "A reaction is one emoji, such as 👍.");
        return Err(error.detail("argument", "emoji"));
    }
    Ok(Change::for_all(live_message(cx, chat, &request.id)?, Addon::React(emoji.to_owned())))
});

message_write!(ReactionsRemove, SameMessageId, |cx, request, chat| {
    Ok(Change::for_all(live_message(cx, chat, &request.id)?, Addon::React(String::new())))
});

impl Write for rpc::MessagesForward {
    type Plan = Outgoing;
    const REPEAT: Repeat = Repeat::SameMessageId;

    fn prepare(cx: &Context, request: &v1::ForwardRequest, targets: &[Target]) -> Result<Outgoing> {
        use MessageKind::{Business, Contact, Location, Text};
        let source = cx.profile()?.archive.read(|reader| {
            let (place, row) = reader.find(&*reader.resolve_chat(&request.chat)?, &request.id)?;
            Stored::load(reader, place, row)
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
            return Err(unsupported("wa posts only plain text in a channel"));
        }
        Ok(Body::Forward(source).into())
    }

    async fn perform(attempt: &Attempt, message: Outgoing) -> Result<Vec<u8>> {
        send(attempt, message).await
    }

    async fn answer(cx: &Context, _: v1::ForwardRequest, done: Done) -> Result<v1::SendAnswer> {
        sent(cx, done)
    }
}

/// A message of the chat that phones know by its id.
fn message(cx: &Context, chat: &Target, id: &str) -> Result<Stored> {
    let message = cx.profile()?.archive.read(|reader| {
        let party = reader.party_of(&chat.id)?.unwrap_or_else(|| Party::unknown(&chat.id).into());
        let (place, row) = reader.find(&party, id)?;
        Stored::load(reader, place, row)
    })?;
    match message.is_on_whatsapp() {
        true => Ok(message),
        false => Err(unsupported(&format!(
            "{} is a notice, a call or an imported message, which WhatsApp has no id for",
            quoted(id)
        ))),
    }
}

/// The same, unless it was deleted.
pub fn live_message(cx: &Context, chat: &Target, id: &str) -> Result<Stored> {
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
    cx.profile()?.archive.read(|reader| {
        let roster = chat.party.map(|no| reader.roster(no)).transpose()?.flatten();
        let admins = roster.unwrap_or_default().admins.into_iter();
        Ok(admins.filter_map(|no| reader.party(no).ok()).any(|admin| admin.no == ME))
    })
}

/// Past its window the server still acknowledges such a change, and phones ignore it.
fn check_age(message: &Stored, verb: &str, usual: (u32, &str)) -> Result<()> {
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
    let message = cx.profile()?.archive.read(|reader| {
        let Some(party) = reader.party_of(&chat.id)? else { return Ok(None) };
        let found = reader.rows_with_id(party.no, id.trim())?.into_iter().next();
        found.map(|(place, row)| reader.message(place, row)).transpose()
    })?;
    let item =
        v1::MessageWrite { operation_id: done.operation.id, replayed: done.replayed, message };
    Ok(v1::MessageWriteAnswer { item: Some(item), notes: None })
}
