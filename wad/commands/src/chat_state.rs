//! Reading, muting, archiving, pinning, clearing and deleting a chat, and typing in it.

use wa_common::{Error, Reason, Result};
use wa_proto::{Span, rpc, v1};
use wad_archive::Reader;
use wad_archive::ids::{ChatId, Server};
use wad_archive::records::Party;
use wad_archive::resolve::Target;
use wad_archive::store::TxResult;
use wad_archive::tables::Place;
use wad_engine::{Activity, Attempt, ChatChange, StateChange, StoredMessage};
use wad_profile::Context;
use wad_runtime::clock::now_ms;

use super::message_writes::{not_in_a_channel, unsupported};
use super::send::first;
use crate::{Done, Performed, Repeat, Write};

const MAX_PINNED: usize = 3;
/// Older unread messages are read too, without their authors being told.
const MAX_RECEIPTS: usize = 5000;

impl Write for rpc::ChatsMarkRead {
    type Plan = StateChange;
    const REPEAT: Repeat = Repeat::Harmless;

    fn prepare(cx: &Context, _: &Self::Request, targets: &[Target]) -> Result<StateChange> {
        plan(cx, first(targets)?, |reader, chat| {
            let mut unread = Vec::new();
            for place in reader.unread(chat.no, MAX_RECEIPTS)?.into_iter().rev() {
                unread.extend(
                    reader
                        .row(place)?
                        .map(|row| StoredMessage::load(reader, place, row))
                        .transpose()?,
                );
            }
            Ok(vec![ChatChange::Read(unread)])
        })
    }

    async fn perform(attempt: &Attempt, change: StateChange) -> Result<Performed> {
        apply(attempt, &change).await
    }

    async fn answer(cx: &Context, _: Self::Request, done: Done) -> Result<Self::Response> {
        changed(cx, done)
    }
}

impl Write for rpc::ChatsMarkUnread {
    type Plan = StateChange;
    const REPEAT: Repeat = Repeat::Harmless;

    fn prepare(cx: &Context, _: &Self::Request, targets: &[Target]) -> Result<StateChange> {
        plan(cx, first(targets)?, |_, _| Ok(vec![ChatChange::Unread]))
    }

    async fn perform(attempt: &Attempt, change: StateChange) -> Result<Performed> {
        apply(attempt, &change).await
    }

    async fn answer(cx: &Context, _: Self::Request, done: Done) -> Result<Self::Response> {
        changed(cx, done)
    }
}

/// A channel's mute is kept by the server, and any other in the state that the devices share.
pub enum Muting {
    Chat(Box<StateChange>),
    Channel(bool),
}

impl Muting {
    fn of(cx: &Context, chat: &Target, change: ChatChange) -> Result<Self> {
        if chat.id.server() != Server::Channel {
            return Ok(Self::Chat(Box::new(plan(cx, chat, |_, _| Ok(vec![change]))?)));
        }
        match change {
            ChatChange::Mute(Some(_)) => {
                Err(unsupported("A channel's mute has no end. Leave --for out"))
            }
            change => Ok(Self::Channel(matches!(change, ChatChange::Mute(None)))),
        }
    }

    async fn perform(self, attempt: &Attempt) -> Result<Performed> {
        match self {
            Self::Chat(change) => change.apply(attempt).await?,
            Self::Channel(on) => attempt.session().await?.mute_channel(attempt, on).await?,
        }
        Ok(Performed::Changed)
    }
}

impl Write for rpc::ChatsMute {
    type Plan = Muting;
    const REPEAT: Repeat = Repeat::Harmless;

    fn prepare(cx: &Context, request: &Self::Request, targets: &[Target]) -> Result<Muting> {
        let length = request.duration.map(Span::duration);
        if length.is_some_and(|length| length.as_secs() == 0) {
            let message = "--for takes a second or more. Leave it out to mute for ever.";
            return Err(Error::new(Reason::InvalidValue, message));
        }
        Muting::of(cx, first(targets)?, ChatChange::Mute(length))
    }

    async fn perform(attempt: &Attempt, muting: Muting) -> Result<Performed> {
        muting.perform(attempt).await
    }

    async fn answer(cx: &Context, _: Self::Request, done: Done) -> Result<Self::Response> {
        changed(cx, done)
    }
}

impl Write for rpc::ChatsUnmute {
    type Plan = Muting;
    const REPEAT: Repeat = Repeat::Harmless;

    fn prepare(cx: &Context, _: &Self::Request, targets: &[Target]) -> Result<Muting> {
        Muting::of(cx, first(targets)?, ChatChange::Unmute)
    }

    async fn perform(attempt: &Attempt, muting: Muting) -> Result<Performed> {
        muting.perform(attempt).await
    }

    async fn answer(cx: &Context, _: Self::Request, done: Done) -> Result<Self::Response> {
        changed(cx, done)
    }
}

// On a phone no chat is both pinned and archived.
impl Write for rpc::ChatsArchive {
    type Plan = StateChange;
    const REPEAT: Repeat = Repeat::Harmless;

    fn prepare(cx: &Context, _: &Self::Request, targets: &[Target]) -> Result<StateChange> {
        plan(cx, first(targets)?, |_, chat| {
            let unpin = (chat.chat.pinned.value != 0).then_some(ChatChange::Pin(false));
            Ok(unpin.into_iter().chain([ChatChange::Archive(true)]).collect())
        })
    }

    async fn perform(attempt: &Attempt, change: StateChange) -> Result<Performed> {
        apply(attempt, &change).await
    }

    async fn answer(cx: &Context, _: Self::Request, done: Done) -> Result<Self::Response> {
        changed(cx, done)
    }
}

impl Write for rpc::ChatsUnarchive {
    type Plan = StateChange;
    const REPEAT: Repeat = Repeat::Harmless;

    fn prepare(cx: &Context, _: &Self::Request, targets: &[Target]) -> Result<StateChange> {
        plan(cx, first(targets)?, |_, _| Ok(vec![ChatChange::Archive(false)]))
    }

    async fn perform(attempt: &Attempt, change: StateChange) -> Result<Performed> {
        apply(attempt, &change).await
    }

    async fn answer(cx: &Context, _: Self::Request, done: Done) -> Result<Self::Response> {
        changed(cx, done)
    }
}

impl Write for rpc::ChatsPin {
    type Plan = StateChange;
    const REPEAT: Repeat = Repeat::Harmless;

    fn prepare(cx: &Context, _: &Self::Request, targets: &[Target]) -> Result<StateChange> {
        plan(cx, first(targets)?, |reader, chat| {
            if reader.pinned_beside(chat.no)? >= MAX_PINNED {
                let message = format!("WhatsApp pins {MAX_PINNED} chats at most. Unpin one first.");
                return Err(Error::new(Reason::InvalidValue, message)
                    .detail("limit", MAX_PINNED)
                    .into());
            }
            let unarchive = (chat.chat.archived.value != 0).then_some(ChatChange::Archive(false));
            Ok(unarchive.into_iter().chain([ChatChange::Pin(true)]).collect())
        })
    }

    async fn perform(attempt: &Attempt, change: StateChange) -> Result<Performed> {
        apply(attempt, &change).await
    }

    async fn answer(cx: &Context, _: Self::Request, done: Done) -> Result<Self::Response> {
        changed(cx, done)
    }
}

impl Write for rpc::ChatsUnpin {
    type Plan = StateChange;
    const REPEAT: Repeat = Repeat::Harmless;

    fn prepare(cx: &Context, _: &Self::Request, targets: &[Target]) -> Result<StateChange> {
        plan(cx, first(targets)?, |_, _| Ok(vec![ChatChange::Pin(false)]))
    }

    async fn perform(attempt: &Attempt, change: StateChange) -> Result<Performed> {
        apply(attempt, &change).await
    }

    async fn answer(cx: &Context, _: Self::Request, done: Done) -> Result<Self::Response> {
        changed(cx, done)
    }
}

// A repeat of these two would also delete what has come since.
impl Write for rpc::ChatsClear {
    type Plan = StateChange;
    const REPEAT: Repeat = Repeat::Never;

    fn prepare(cx: &Context, request: &Self::Request, targets: &[Target]) -> Result<StateChange> {
        plan(cx, first(targets)?, |_, _| {
            Ok(vec![ChatChange::Clear { keep_starred: request.keep_starred }])
        })
    }

    async fn perform(attempt: &Attempt, change: StateChange) -> Result<Performed> {
        apply(attempt, &change).await
    }

    async fn answer(cx: &Context, _: Self::Request, done: Done) -> Result<Self::Response> {
        changed(cx, done)
    }
}

impl Write for rpc::ChatsDelete {
    type Plan = StateChange;
    const REPEAT: Repeat = Repeat::Never;

    fn prepare(cx: &Context, _: &Self::Request, targets: &[Target]) -> Result<StateChange> {
        plan(cx, first(targets)?, |_, _| Ok(vec![ChatChange::Delete]))
    }

    async fn perform(attempt: &Attempt, change: StateChange) -> Result<Performed> {
        apply(attempt, &change).await
    }

    async fn answer(cx: &Context, _: Self::Request, done: Done) -> Result<Self::Response> {
        changed(cx, done)
    }
}

impl Write for rpc::ChatsTyping {
    type Plan = Activity;
    const REPEAT: Repeat = Repeat::Harmless;

    fn prepare(_: &Context, request: &v1::TypingRequest, targets: &[Target]) -> Result<Activity> {
        not_in_a_channel(first(targets)?, "typing")?;
        Ok(match (request.stop, request.recording) {
            (true, _) => Activity::Nothing,
            (_, true) => Activity::Recording,
            _ => Activity::Typing,
        })
    }

    async fn perform(attempt: &Attempt, activity: Activity) -> Result<Performed> {
        attempt.session().await?.show_activity(attempt, activity).await?;
        Ok(Performed::Changed)
    }

    async fn answer(cx: &Context, _: v1::TypingRequest, done: Done) -> Result<v1::ChatWriteAnswer> {
        changed(cx, done)
    }
}

pub async fn apply(attempt: &Attempt, change: &StateChange) -> Result<Performed> {
    change.apply(attempt).await?;
    Ok(Performed::Changed)
}

pub fn plan(
    cx: &Context,
    target: &Target,
    changes: impl FnOnce(&Reader<'_>, &Party) -> TxResult<Vec<ChatChange>>,
) -> Result<StateChange> {
    cx.look(|reader| {
        let chat = reader.party_of(&target.id)?.ok_or_else(|| {
            Error::new(Reason::ChatNotFound, format!("There is no chat with {}.", target.id))
        })?;
        // The change names the chat's newest message, and may act on all before it.
        if !reader.reads(chat.no) {
            let message = format!(
                "`{}` needs a grant that also reads {}. The account's owner can make one.",
                cx.command.path, target.id
            );
            return Err(Error::new(Reason::PermissionDenied, message).into());
        }
        let mut newest = None;
        for entry in reader.rows(Place::all_in(chat.no))?.rev() {
            let (place, row) = entry?;
            newest = Some(StoredMessage::load(reader, place, row)?)
                .filter(StoredMessage::is_on_whatsapp);
            if newest.is_some() {
                break;
            }
        }
        let last = chat.chat.last_at.map(|time| time.max(chat.chat.active_at));
        let through = last.map_or_else(|| now_ms() / 1000, i64::from);
        Ok(StateChange { chat: chat.chat_id(), through, newest, changes: changes(reader, &chat)? })
    })
}

/// A chat as it is now, which the archive need not know.
pub fn shown(cx: &Context, id: &ChatId) -> Result<v1::Chat> {
    cx.look(|reader| reader.chat(&*reader.party_or_unknown(id)?))
}

/// The answer to a write that changed its first target.
pub fn changed(cx: &Context, done: Done) -> Result<v1::ChatWriteAnswer> {
    let id = first(&done.targets)?.id.clone();
    changed_chat(cx, done, &id)
}

pub fn changed_chat(cx: &Context, done: Done, id: &ChatId) -> Result<v1::ChatWriteAnswer> {
    let operation_id = done.operation.id;
    let chat = Some(shown(cx, id)?);
    let item = v1::ChatWrite { operation_id, replayed: done.replayed, chat };
    Ok(v1::ChatWriteAnswer { item: Some(item), notes: None })
}
