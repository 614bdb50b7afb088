//! The outbox: messages that wait for the link, for their time, or for the owner's yes.

mod accept;
mod content;
pub(crate) mod courier;
pub(crate) mod drafts;
mod ends;
pub(crate) mod sender;
mod wording;

use std::sync::Arc;

pub use accept::{Deferral, accept, deferral};
pub(crate) use content::FOLDER;
pub(crate) use ends::is_bad;
use wa_common::error::quoted;
use wa_common::{Error, Reason, Result};
use wa_proto::v1::{self, Outcome};
use wa_proto::{Time, rpc};
use wad_outbox::Operation;
use wad_outbox::queue::{self, Entry, EntryKind};
use wad_profile::Context;

use self::content::Contents;
use crate::Handler;
use crate::paging::Pager;

/// The message without its content.
fn outline(
    cx: &Context,
    operation: &Operation,
    entry: Option<&Entry>,
) -> Result<v1::OutboxMessage> {
    let chat = cx.look(|reader| Ok(reader.party_or_unknown(&operation.chat_id())?.person()))?;
    let state = match entry {
        Some(entry) if entry.awaits_approval() => Outcome::Draft,
        _ if operation.is_waiting && !operation.is_sent() => Outcome::Queued,
        _ => operation.outcome(),
    };
    let unasked = entry.and_then(Entry::unasked_because);
    if unasked.is_some() {
        let why = "A draft with a `reason` could not be put to the owner's phone. They can answer \
                   it with `outbox approve` or `outbox reject`.";
        cx.missing("state", why, None);
    }
    let time = |ms: i64| Time::from_seconds(ms / 1000);
    Ok(v1::OutboxMessage {
        operation_id: operation.id.clone(),
        state: state.into(),
        reason: unasked.map(str::to_owned).or_else(|| operation.reason.clone()),
        chat_id: chat.id,
        chat_title: chat.name,
        accepted_at: Some(time(entry.map_or(operation.at_ms, |entry| entry.accepted_at_ms))),
        send_at: entry.and_then(|entry| entry.send_at_ms).map(time),
        expires_at: entry.and_then(|entry| entry.expires_at_ms).map(time),
        attempts: operation.attempts,
        message_id: operation.message_id().to_owned(),
        grant: operation.grant.as_ref().map(|grant| grant.name.clone()),
        ..Default::default()
    })
}

pub(crate) fn shown(
    cx: &Context,
    operation: &Operation,
    entry: Option<&Entry>,
) -> Result<v1::OutboxMessage> {
    let outline = outline(cx, operation, entry)?;
    let Some(entry) = entry else { return Ok(outline) };
    match Contents::of(&cx.folder()?).content(entry) {
        Ok(content) => Ok(v1::OutboxMessage {
            text: content.text,
            filename: content.file.as_ref().map(|file| file.name.clone()),
            file_size: content.file.map(|file| file.size),
            more_filenames: content.more_files.into_iter().map(|file| file.name).collect(),
            location: content.location,
            contacts: content.contacts,
            reply_to_id: content.reply_to,
            ..outline
        }),
        // It has left since the entry was read.
        Err(_) if cx.journal()?.entry(&entry.operation)?.is_none_or(|it| it.has_ended()) => {
            Ok(outline)
        }
        Err(error) => {
            cx.missing("text", error.message(), None);
            Ok(outline)
        }
    }
}

/// Says so if nothing can leave at present.
pub(crate) fn note_link(cx: &Context) -> Result<()> {
    let (account, remedy) = cx.account()?;
    if let Some(reason) = account.reason {
        let why = format!("Nothing leaves the outbox while the profile is offline ({reason}).");
        cx.missing(if cx.command.is_list() { "items" } else { "item" }, why, remedy);
    }
    Ok(())
}

fn find(cx: &Context, id: &str) -> Result<Operation> {
    let operation = cx.journal()?.operation(id)?.filter(|it| it.queued_as.is_some());
    operation.ok_or_else(|| {
        let message = format!("The outbox has never held {}.", quoted(id));
        let list = cx.step(rpc::OutboxList, &[], "To see what it holds");
        Error::new(Reason::OperationNotFound, message).next(list)
    })
}

fn answer(cx: &Context, operation: &Operation) -> Result<v1::OutboxAnswer> {
    let entry = cx.journal()?.entry(&operation.id)?;
    Ok(v1::OutboxAnswer { item: Some(outline(cx, operation, entry.as_ref())?), notes: None })
}

/// A cancel or a no that came after the message had left must not read as a success.
fn withdrawn(cx: &Context, operation: &Operation) -> Result<v1::OutboxAnswer> {
    if operation.is_sent() {
        return Err(queue::ended(operation));
    }
    if operation.is_in_doubt() {
        let message = "It is not tried again, but it has left once, and may have arrived.";
        let show = cx.step(rpc::SendsShow, &[&operation.id], "To see whether it has settled");
        return Err(Error::new(Reason::OutcomeUnknown, message).next(show));
    }
    answer(cx, operation)
}

impl Handler for rpc::OutboxList {
    async fn handle(cx: &Arc<Context>, request: v1::PageRequest) -> Result<v1::OutboxList> {
        let mut pager = Pager::<(i64, u64)>::new(request.paging.as_ref())?;
        let mut found = Vec::new();
        for (entry, operation) in cx.journal()?.entries()? {
            let key = (entry.order_ms, entry.place);
            let is_over = operation.is_sent() || (entry.has_ended() && !is_bad(&operation));
            if Some(key) > pager.after
                && !is_over
                && !entry.is_dismissed
                && entry.kind() != EntryKind::Notice
            {
                found.push((key, shown(cx, &operation, Some(&entry))?));
                if pager.is_full(&found) {
                    break;
                }
            }
        }
        if !found.is_empty() {
            note_link(cx)?;
        }
        let (items, page) = pager.finish(cx, found);
        Ok(v1::OutboxList { items, page, notes: None })
    }
}

impl Handler for rpc::OutboxShow {
    async fn handle(cx: &Arc<Context>, request: v1::OutboxRequest) -> Result<v1::OutboxAnswer> {
        let operation = find(cx, &request.id)?;
        let entry = cx.journal()?.entry(&request.id)?;
        if entry.as_ref().is_some_and(Entry::awaits_approval) && !cx.call.agent {
            cx.suggest(cx.step(rpc::OutboxApprove, &[&request.id], "To send it"));
            cx.suggest(cx.step(rpc::OutboxReject, &[&request.id], "To drop it"));
        } else if operation.is_waiting {
            note_link(cx)?;
        }
        Ok(v1::OutboxAnswer { item: Some(shown(cx, &operation, entry.as_ref())?), notes: None })
    }
}

impl Handler for rpc::OutboxCancel {
    async fn handle(cx: &Arc<Context>, request: v1::OutboxRequest) -> Result<v1::OutboxAnswer> {
        let journal = cx.journal()?;
        let operation = find(cx, &request.id)?;
        if operation.is_waiting || operation.is_sent() {
            return withdrawn(cx, &journal.cancel(&operation)?);
        }
        // The warning about it is the owner's to dismiss.
        if let Some(entry) = journal.entry(&request.id)?
            && !cx.call.agent
        {
            journal.dismiss(&entry)?;
        }
        if operation.is_in_doubt() {
            cx.missing("item.state", "It has left once, and may have arrived.", None);
        }
        answer(cx, &operation)
    }
}

impl Handler for rpc::OutboxApprove {
    async fn handle(cx: &Arc<Context>, request: v1::OutboxRequest) -> Result<v1::OutboxAnswer> {
        let operation = cx.whole_profile()?.outbox.approve(&find(cx, &request.id)?.id)?;
        note_link(cx)?;
        cx.suggest(cx.step(rpc::OutboxShow, &[&operation.id], "To see whether it has left"));
        answer(cx, &operation)
    }
}

impl Handler for rpc::OutboxReject {
    async fn handle(cx: &Arc<Context>, request: v1::OutboxRequest) -> Result<v1::OutboxAnswer> {
        let id = find(cx, &request.id)?.id;
        withdrawn(cx, &cx.whole_profile()?.outbox.end(&id, Outcome::Rejected, None)?)
    }
}
