//! What is new: the inbox, and the change feed.

use std::sync::Arc;

use wa_common::{Error, Result};
use wa_proto::rpc;
use wa_proto::v1::{self, ChangeKind};
use wad_archive::Reader;
use wad_archive::feed::Position;
use wad_archive::records::Change;
use wad_archive::store::{TxResult, disk};
use wad_archive::tables::{ME, PartyNo};
use wad_outbox::Journal;
use wad_profile::Context;

use crate::Handler;
use crate::paging::Pager;

/// No snapshot is held while a reader takes its time, so the feed is read in small steps.
const LINES_PER_STEP: usize = 128;

impl Handler for rpc::Inbox {
    async fn handle(cx: &Arc<Context>, request: v1::InboxRequest) -> Result<v1::InboxList> {
        let mut pager = Pager::new(request.paging.as_ref())?;
        let found = cx.read(|reader| {
            let chats =
                reader.chats(pager.after, pager.wanted(), |party| party.chat.unread_count() > 0)?;
            let mut found = Vec::new();
            for (key, party) in chats {
                let newest = reader.unread(party.no, request.per_chat() as usize)?;
                let messages = reader.messages_at(newest.into_iter().rev())?;
                if party.chat.unread_not_held > 0 {
                    let sync =
                        cx.step(rpc::MessagesSync, &[&party.id], "To fetch them from the phone");
                    cx.missing(
                        "messages",
                        "The phone has unread messages that it has not sent.",
                        Some(sync),
                    );
                }
                found.push((key, v1::Unread { chat: Some(reader.chat(&party)?), messages }));
                if pager.is_full(&found) {
                    break;
                }
            }
            Ok(found)
        })?;
        let (items, page) = pager.finish(cx, found);
        Ok(v1::InboxList { items, page, notes: None })
    }
}

impl Handler for rpc::Watch {
    async fn handle(cx: &Arc<Context>, request: v1::WatchRequest) -> Result<v1::ChangeAnswer> {
        let journal = cx.journal()?;
        let mut commits = cx.commits()?;
        let (mut position, chat) = cx.read(|reader| {
            let position = match request.after.as_deref() {
                None => Position::end_of(&reader.header()?),
                Some("start") => reader.feed_start()?,
                Some(cursor) => Position::parse(cursor)?,
            };
            reader.changes(position, 0)?;
            let chat = request.chat.as_deref().map(|text| reader.resolve_chat(text)).transpose()?;
            Ok((position, chat.map(|chat| chat.no)))
        })?;
        let frame = |item, position: Position| v1::ChangeAnswer {
            item,
            position: position.to_string(),
            notes: None,
        };
        cx.emit(&v1::ChangeAnswer { notes: Some(cx.take_notes()), ..frame(None, position) }).await;
        let mut left = request.count;
        loop {
            commits.mark_unchanged();
            let lines: Result<Vec<_>> = cx.look(|reader| {
                let changes = reader.changes(position, LINES_PER_STEP)?.into_iter();
                let line = |(at, change)| {
                    let is_shown = is_wanted(reader, &request, chat, &change)?;
                    Ok((at, if is_shown { shown(reader, &journal, at, &change)? } else { None }))
                };
                changes.map(line).collect()
            });
            if lines.as_ref().is_err_and(disk::is_transient) {
                tokio::time::sleep(disk::RETRY_AFTER).await;
                continue;
            }
            let lines = lines?;
            let Some(&(last, ref last_line)) = lines.last() else {
                commits.changed().await.map_err(Error::bug)?;
                continue;
            };
            let ends_unseen = last_line.is_none();
            for (at, line) in lines.into_iter().filter(|(_, line)| line.is_some()) {
                left = left.map(|left| left - 1);
                if left == Some(0) {
                    return Ok(frame(line, at));
                }
                cx.emit(&frame(line, at)).await;
            }
            if ends_unseen {
                // So that a client with a narrow filter resumes from here, not from an expired line.
                cx.emit(&frame(None, last)).await;
            }
            position = last;
        }
    }
}

fn shown(
    reader: &Reader<'_>,
    journal: &Journal,
    at: Position,
    change: &Change,
) -> TxResult<Option<v1::Change>> {
    let Some(mut line) = reader.change(at, change)? else { return Ok(None) };
    if let Some(id) = &change.operation {
        let operation = match journal.operation(id) {
            Err(error) if disk::is_damage(&error) => None,
            found => found?,
        };
        let Some(operation) = operation else { return Ok(None) };
        line.message_id.clone_from(&operation.message_id);
        line.operation = Some(operation.shown());
    }
    Ok(Some(line))
}

fn is_wanted(
    reader: &Reader<'_>,
    request: &v1::WatchRequest,
    chat: Option<PartyNo>,
    change: &Change,
) -> TxResult<bool> {
    let is_main =
        matches!(change.kind(), ChangeKind::Message | ChangeKind::Edit | ChangeKind::Delete);
    let now = |no| reader.party(no).map(|party| party.no);
    Ok((is_main || request.events)
        && (!request.incoming || now(change.actor)? != ME)
        && chat
            .map(now)
            .transpose()?
            .is_none_or(|chat| now(change.chat).is_ok_and(|it| it == chat)))
}
