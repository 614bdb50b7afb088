//! Reading, muting, archiving, pinning, clearing and deleting a chat, and typing in it.

use wa_common::{Error, Reason, Result};
use wa_proto::{Span, rpc, v1};

use super::letter::at_most_one;
use super::message_writes::not_in_a_channel;
use super::send::first;
use crate::archive::Reader;
use crate::archive::records::Party;
use crate::archive::resolve::Target;
use crate::archive::tables::Place;
use crate::engine::{Activity, ChatChange, StateChange, Stored};
use crate::ids::ChatId;
use crate::now_ms;
use crate::pipeline::{Attempt, Context, Done, Repeat, Write};
use crate::store::TxResult;

const MAX_PINNED: usize = 3;
/// Older unread messages are read too, without their authors being told.
const MAX_RECEIPTS: usize = 5000;

/// Implements a change of state. `$changes` gets a snapshot, the request and the chat.
macro_rules! state_write {
    ($rpc:ident, $repeat:ident, $changes:expr) => {
        impl Write for rpc::$rpc {
            type Plan = StateChange;
            const REPEAT: Repeat = Repeat::$repeat;

            fn prepare(
                cx: &Context,
                request: &Self::Request,
                targets: &[Target],
            ) -> Result<StateChange> {
                let changes: fn(&Reader<'_>, &Self::Request, &Party) -> TxResult<Vec<ChatChange>> =
                    $changes;
                plan(cx, first(targets)?, |reader, chat| changes(reader, request, chat))
            }

            async fn perform(attempt: &Attempt, change: StateChange) -> Result<Vec<u8>> {
                change.apply(attempt).await.and(Ok(Vec::new()))
            }

            async fn answer(cx: &Context, _: Self::Request, done: Done) -> Result<Self::Response> {
                changed(cx, done)
            }
        }
    };
}

state_write!(ChatsMarkRead, Harmless, |reader, _, chat| {
    let mut unread = Vec::new();
    for place in reader.unread(chat.no, MAX_RECEIPTS)?.into_iter().rev() {
        unread.extend(reader.row(place)?.map(|row| Stored::load(reader, place, row)).transpose()?);
    }
    Ok(vec![ChatChange::Read(unread)])
});

state_write!(ChatsMarkUnread, Harmless, |_, _, _| Ok(vec![ChatChange::Unread]));

state_write!(ChatsMute, Harmless, |_, request, chat| {
    not_in_a_channel(&Target::of(chat), "muting")?;
    let length = request.duration.map(Span::duration);
    if length.is_some_and(|length| length.as_secs() == 0) {
        let message = "--for takes a second or more. Leave it out to mute for ever.";
        return Err(Error::new(Reason::InvalidValue, message).into());
    }
    Ok(vec![ChatChange::Mute(length)])
});

state_write!(ChatsUnmute, Harmless, |_, _, chat| {
    not_in_a_channel(&Target::of(chat), "muting")?;
    Ok(vec![ChatChange::Unmute])
});

// On a phone no chat is both pinned and archived.
state_write!(ChatsArchive, Harmless, |_, _, chat| {
    let unpin = (chat.chat.pinned.value != 0).then_some(ChatChange::Pin(false));
    Ok(unpin.into_iter().chain([ChatChange::Archive(true)]).collect())
});

state_write!(ChatsUnarchive, Harmless, |_, _, _| Ok(vec![ChatChange::Archive(false)]));

state_write!(ChatsPin, Harmless, |reader, _, chat| {
    // Pinned chats come first.
    let top = reader.chats(None, MAX_PINNED, |other| other.no != chat.no)?;
    if top.iter().filter(|(_, other)| other.chat.pinned.value != 0).count() == MAX_PINNED {
        let message = format!("WhatsApp pins {MAX_PINNED} chats at most. Unpin one first.");
        return Err(Error::new(Reason::InvalidValue, message).detail("limit", MAX_PINNED).into());
    }
    let unarchive = (chat.chat.archived.value != 0).then_some(ChatChange::Archive(false));
    Ok(unarchive.into_iter().chain([ChatChange::Pin(true)]).collect())
});

state_write!(ChatsUnpin, Harmless, |_, _, _| Ok(vec![ChatChange::Pin(false)]));

// A repeat of these two would also delete what has come since.
state_write!(ChatsClear, Never, |_, request, _| {
    Ok(vec![ChatChange::Clear { keep_starred: request.keep_starred }])
});

state_write!(ChatsDelete, Never, |_, _, _| Ok(vec![ChatChange::Delete]));

impl Write for rpc::ChatsTyping {
    type Plan = Activity;
    const REPEAT: Repeat = Repeat::Harmless;

    fn prepare(_: &Context, request: &v1::TypingRequest, targets: &[Target]) -> Result<Activity> {
        at_most_one(&[("--recording", request.recording), ("--stop", request.stop)])?;
        not_in_a_channel(first(targets)?, "typing")?;
        Ok(match (request.stop, request.recording) {
            (true, _) => Activity::Nothing,
            (_, true) => Activity::Recording,
            _ => Activity::Typing,
        })
    }

    async fn perform(attempt: &Attempt, activity: Activity) -> Result<Vec<u8>> {
        attempt.cx.session().await?.show_activity(attempt, activity).await.and(Ok(Vec::new()))
    }

    async fn answer(cx: &Context, _: v1::TypingRequest, done: Done) -> Result<v1::ChatWriteAnswer> {
        changed(cx, done)
    }
}

fn plan(
    cx: &Context,
    target: &Target,
    changes: impl FnOnce(&Reader<'_>, &Party) -> TxResult<Vec<ChatChange>>,
) -> Result<StateChange> {
    cx.profile()?.archive.read(|reader| {
        let chat = reader.party_of(&target.id)?.ok_or_else(|| {
            Error::new(Reason::ChatNotFound, format!("There is no chat with {}.", target.id))
        })?;
        let mut newest = None;
        for entry in reader.rows(Place::all_in(chat.no))?.rev() {
            let (place, row) = entry?;
            newest = Some(Stored::load(reader, place, row)?).filter(Stored::is_on_whatsapp);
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
    cx.profile()?.archive.read(|reader| {
        reader.chat(&reader.party_of(id)?.unwrap_or_else(|| Party::unknown(id).into()))
    })
}

/// The answer to a write that changed its first target.
pub fn changed(cx: &Context, done: Done) -> Result<v1::ChatWriteAnswer> {
    let id = first(&done.targets)?.id.clone();
    changed_chat(cx, done, &id)
}

pub fn changed_chat(cx: &Context, done: Done, id: &ChatId) -> Result<v1::ChatWriteAnswer> {
    let (operation_id, chat) = (done.operation.id, Some(shown(cx, id)?));
    let item = v1::ChatWrite { operation_id, replayed: done.replayed, chat };
    Ok(v1::ChatWriteAnswer { item: Some(item), notes: None })
}
