//! The chats that want the owner's attention.

use std::sync::Arc;

use wa_common::Result;
use wa_proto::{rpc, v1};
use wad_archive::Reader;
use wad_archive::records::Party;
use wad_archive::store::TxResult;
use wad_archive::tables::{Place, key_time};
use wad_profile::Context;
use wad_runtime::clock::now_ms;

use crate::Handler;
use crate::paging::Pager;

/// After so long, nobody waits any more.
const USUAL_WAIT_SECONDS: i64 = 30 * 86_400;

impl Handler for rpc::Inbox {
    async fn handle(cx: &Arc<Context>, request: v1::InboxRequest) -> Result<v1::InboxList> {
        if request.unanswered {
            return unanswered(cx, &request);
        }
        let mut pager = Pager::new(request.paging.as_ref())?;
        let found = cx.read(|reader| {
            let chats = reader
                .unread_chats(pager.after, pager.wanted(), |party| party.chat.unread_count() > 0)?;
            let mut found = Vec::new();
            for (key, party) in chats {
                let newest = reader.unread(party.no, request.per_chat() as usize)?;
                if party.chat.unread_not_held > 0 {
                    let sync =
                        cx.step(rpc::MessagesSync, &[&party.id], "To fetch them from the phone");
                    cx.missing(
                        "messages",
                        "The phone has unread messages that it has not sent.",
                        Some(sync),
                    );
                }
                found.push((key, entry(reader, &party, newest)?));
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

fn unanswered(cx: &Context, request: &v1::InboxRequest) -> Result<v1::InboxList> {
    let mut pager = Pager::new(request.paging.as_ref())?;
    let since =
        key_time(request.since.map_or(now_ms() / 1000 - USUAL_WAIT_SECONDS, |it| it.seconds));
    let found = cx.read(|reader| {
        let is_recent = |party: &Party| party.chat.last_at.is_some_and(|at| at >= since);
        let mut found = Vec::new();
        for (key, party) in reader.chats(pager.after, usize::MAX, is_recent)? {
            let newest = reader.unanswered(&party, since, request.per_chat() as usize)?;
            if newest.is_empty() {
                continue;
            }
            found.push((key, entry(reader, &party, newest)?));
            if pager.is_full(&found) {
                break;
            }
        }
        Ok(found)
    })?;
    let (items, page) = pager.finish(cx, found);
    Ok(v1::InboxList { items, page, notes: None })
}

fn entry(reader: &Reader<'_>, chat: &Party, newest_first: Vec<Place>) -> TxResult<v1::Unread> {
    let messages = reader.messages_at(newest_first.into_iter().rev())?;
    Ok(v1::Unread { chat: Some(reader.chat(chat)?), messages })
}
