//! Reading messages, with their reactions and polls, and the lists of statuses and calls.

use std::ops::Bound;
use std::sync::Arc;

use wa_common::{Error, Reason, Result};
use wa_proto::v1::{self, MessageKind};
use wa_proto::{Time, rpc};
use wad_archive::Reader;
use wad_archive::records::{Party, Row};
use wad_archive::store::TxResult;
use wad_archive::tables::{PartyNo, Place, STATUS, key_time};
use wad_profile::Context;

use crate::Handler;
use crate::paging::Pager;

/// A row's time and sequence number, which stay when its chat is merged with another.
type Cursor = (u32, u32);

/// Which rows of a chat a list wants.
#[derive(Default)]
struct Filter {
    since: Option<Time>,
    until: Option<Time>,
    sender: Option<PartyNo>,
    kind: MessageKind,
    starred: bool,
}

impl Filter {
    fn sent_by(
        mut self,
        reader: &Reader<'_>,
        person: Option<&str>,
        pager: &mut Pager<Cursor>,
    ) -> TxResult<Self> {
        if let Some(person) = person.map(|text| reader.resolve_person(text)).transpose()? {
            pager.resolved("from", &person.id);
            self.sender = Some(person.no);
        }
        Ok(self)
    }

    /// The rows behind the pager's cursor, newest first.
    fn fetch(
        &self,
        reader: &Reader<'_>,
        chat: PartyNo,
        pager: &mut Pager<Cursor>,
    ) -> TxResult<Vec<(Cursor, v1::Message)>> {
        let start = (self.since.map_or(0, |time| key_time(time.seconds)), 0);
        let until = self.until.map(|time| (key_time(time.seconds_up()), 0));
        let end =
            pager.after.into_iter().chain(until).min().unwrap_or((u32::MAX, u32::MAX)).max(start);
        let keys =
            (Bound::Included((chat, start.0, start.1)), Bound::Excluded((chat, end.0, end.1)));
        let mut found = Vec::new();
        for entry in reader.rows(keys)?.rev() {
            let (place, row) = entry?;
            if self.accepts(reader, &row)? {
                found.push(((place.time, place.seq), reader.message(place, row)?));
                if pager.is_full(&found) {
                    break;
                }
            }
        }
        Ok(found)
    }

    fn accepts(&self, reader: &Reader<'_>, row: &Row) -> TxResult<bool> {
        Ok([MessageKind::Unspecified, row.content.kind()].contains(&self.kind)
            && (!self.starred || row.is_starred())
            && (self.sender.is_none() || self.sender == Some(reader.party(row.sender)?.no)))
    }
}

/// Says so if the chat's history in the archive starts after `since`, or after the chat does.
pub fn note_older_history(
    cx: &Context,
    reader: &Reader<'_>,
    chat: &Party,
    since: Option<Time>,
) -> TxResult<()> {
    let oldest = reader.rows(Place::all_in(chat.no))?.next().transpose()?;
    let oldest = oldest.map(|(place, _)| Time::from_seconds(place.time.into()));
    let Some(oldest) =
        oldest.filter(|_| !chat.chat.history_complete && chat.chat.cleared.value == 0)
    else {
        return Ok(());
    };
    if since.map_or(chat.chat.more_on_phone, |since| since < oldest) {
        let why = format!("The archive's history of this chat starts at {}.", oldest.timestamp());
        let since = since.map(|since| since.timestamp().to_string());
        let since = since.iter().flat_map(|since| ["--since", since]);
        let args: Vec<_> = [chat.id.as_str()].into_iter().chain(since).collect();
        cx.missing(
            "items",
            why,
            Some(cx.step(rpc::MessagesSync, &args, "To fetch older messages from the phone")),
        );
    }
    Ok(())
}

impl Handler for rpc::MessagesList {
    async fn handle(
        cx: &Arc<Context>,
        request: v1::ListMessagesRequest,
    ) -> Result<v1::MessageList> {
        let mut pager = Pager::new(request.paging.as_ref())?;
        let since = request.since;
        let until = request.until;
        let starred = request.starred;
        let filter = Filter { since, until, sender: None, kind: request.kind(), starred };
        let found = cx.read(|reader| {
            let chat = reader.resolve_chat(&request.chat)?;
            pager.resolved("chat", &chat.id);
            let found = filter
                .sent_by(reader, request.from.as_deref(), &mut pager)?
                .fetch(reader, chat.no, &mut pager)?;
            if found.len() < pager.wanted() {
                note_older_history(cx, reader, &chat, since)?;
            }
            Ok(found)
        })?;
        let (mut items, page) = pager.finish(cx, found);
        items.reverse();
        Ok(v1::MessageList { items, page, notes: None })
    }
}

impl Handler for rpc::MessagesShow {
    async fn handle(cx: &Arc<Context>, request: v1::MessageRequest) -> Result<v1::MessageAnswer> {
        let item = cx.read(|reader| {
            let (place, row) = reader.find(&*reader.resolve_chat(&request.chat)?, &request.id)?;
            reader.message(place, row)
        })?;
        Ok(v1::MessageAnswer { item: Some(item), notes: None })
    }
}

impl Handler for rpc::MessagesContext {
    async fn handle(
        cx: &Arc<Context>,
        request: v1::MessageContextRequest,
    ) -> Result<v1::MessageList> {
        if request.thread {
            return thread(cx, &request);
        }
        let before = request.before();
        let after = request.after();
        let items = cx.read(|reader| {
            let chat = reader.resolve_chat(&request.chat)?;
            let (middle, _) = reader.find(&chat, &request.id)?;
            let (first, last) = Place::all_in(chat.no).into_inner();
            let mut rows: Vec<_> =
                reader.rows(first..middle.key())?.rev().take(before as usize).collect();
            if rows.len() < before as usize {
                note_older_history(cx, reader, &chat, None)?;
            }
            rows.reverse();
            rows.extend(reader.rows(middle.key()..=last)?.take(after as usize + 1));
            rows.into_iter()
                .map(|entry| entry.and_then(|(place, row)| reader.message(place, row)))
                .collect()
        })?;
        let page = v1::Page { limit: before + after + 1, has_more: false, cursor: None };
        Ok(v1::MessageList { items, page: Some(page), notes: None })
    }
}

fn thread(cx: &Context, request: &v1::MessageContextRequest) -> Result<v1::MessageList> {
    const MOST: u32 = 1000;
    let items: Vec<_> = cx.read(|reader| {
        let (place, row) = reader.find(&*reader.resolve_chat(&request.chat)?, &request.id)?;
        let rows = reader.thread(place, row, MOST as usize)?.into_iter();
        rows.map(|(place, row)| reader.message(place, row)).collect()
    })?;
    if items.len() == MOST as usize {
        cx.missing("items", format!("Of a thread, only {MOST} messages are shown."), None);
    }
    let page = v1::Page { limit: MOST, has_more: false, cursor: None };
    Ok(v1::MessageList { items, page: Some(page), notes: None })
}

impl Handler for rpc::ReactionsList {
    async fn handle(
        cx: &Arc<Context>,
        request: v1::ListReactionsRequest,
    ) -> Result<v1::ReactionList> {
        let mut pager = Pager::<usize>::new(request.paging.as_ref())?;
        let reactions = cx.read(|reader| {
            let chat = reader.resolve_chat(&request.chat)?;
            let (_, row) = reader.find(&chat, &request.id)?;
            pager.resolved("chat", &chat.id);
            pager.resolved("id", &row.id);
            reader.reactions(&row)
        })?;
        let found = (1..).zip(reactions).skip(pager.after.unwrap_or(0)).collect();
        let (items, page) = pager.finish(cx, found);
        Ok(v1::ReactionList { items, page, notes: None })
    }
}

impl Handler for rpc::PollsShow {
    async fn handle(cx: &Arc<Context>, request: v1::MessageRequest) -> Result<v1::PollAnswer> {
        let poll = cx.read(|reader| {
            reader.poll(&reader.find(&*reader.resolve_chat(&request.chat)?, &request.id)?.1)
        })?;
        let message = "That message is no poll. `messages list --kind poll` shows a chat's polls.";
        let poll = poll.ok_or_else(|| Error::new(Reason::InvalidValue, message))?;
        Ok(v1::PollAnswer { item: Some(poll), notes: None })
    }
}

impl Handler for rpc::StatusesList {
    async fn handle(
        cx: &Arc<Context>,
        request: v1::ListStatusesRequest,
    ) -> Result<v1::MessageList> {
        let mut pager = Pager::new(request.paging.as_ref())?;
        let filter = Filter { since: request.since, ..Filter::default() };
        let found = cx.read(|reader| {
            filter
                .sent_by(reader, request.from.as_deref(), &mut pager)?
                .fetch(reader, STATUS, &mut pager)
        })?;
        let (items, page) = pager.finish(cx, found);
        Ok(v1::MessageList { items, page, notes: None })
    }
}

impl Handler for rpc::CallsList {
    async fn handle(cx: &Arc<Context>, request: v1::PageRequest) -> Result<v1::MessageList> {
        let pager = Pager::<Cursor>::new(request.paging.as_ref())?;
        let found = cx.read(|reader| {
            let places = reader.calls(pager.after, pager.wanted())?;
            let cursors = places.iter().map(|place| (place.time, place.seq));
            Ok(cursors.zip(reader.messages_at(places.iter().copied())?).collect())
        })?;
        let (items, page) = pager.finish(cx, found);
        Ok(v1::MessageList { items, page, notes: None })
    }
}
