//! Listing and showing chats.

use std::sync::Arc;

use wa_common::Result;
use wa_proto::v1::{self, ChatKind};
use wa_proto::{Rpc, rpc};
use wad_archive::ids::ChatId;
use wad_archive::records::Party;
use wad_profile::Context;

use crate::Handler;
use crate::paging::Pager;

impl Handler for rpc::ChatsList {
    async fn handle(cx: &Arc<Context>, request: v1::ListChatsRequest) -> Result<v1::ChatList> {
        let pager = Pager::new(request.paging.as_ref())?;
        let label = request.label.as_deref().map(|name| cx.look(|it| it.resolve_label(name)));
        let label = label.transpose()?;
        let wanted = |party: &Party| {
            let chat = &party.chat;
            (!request.archived || chat.archived.value != 0)
                && label.as_deref().is_none_or(|id| chat.has_label(id))
                && [ChatKind::Unspecified, party.kind()].contains(&request.kind())
        };
        // A scope would keep the text for callers who are denied it.
        let shows_text = request.last_message
            && cx.caller.fence.is_none()
            && cx.permit(rpc::MessagesList::command(), cx.caller.grant.as_deref()).is_ok();
        let found = cx.read(|reader| {
            let mut found = Vec::new();
            let chats = if request.unread {
                reader.unread_chats(pager.after, pager.wanted(), wanted)?
            } else {
                reader.chats(pager.after, pager.wanted(), wanted)?
            };
            for (key, party) in chats {
                let mut chat = reader.chat(&party)?;
                if shows_text {
                    chat.last_message = reader.last_message(party.no)?;
                }
                found.push((key, chat));
            }
            Ok(found)
        })?;
        let (items, page) = pager.finish(cx, found);
        Ok(v1::ChatList { items, page, notes: None })
    }
}

impl Handler for rpc::ChatsShow {
    async fn handle(cx: &Arc<Context>, request: v1::ChatRequest) -> Result<v1::ChatAnswer> {
        let chat = cx.read(|reader| reader.chat(&*reader.resolve_chat(&request.chat)?))?;
        cx.suggest(cx.step(rpc::MessagesList, &[&chat.id], "To read it"));
        Ok(v1::ChatAnswer { item: Some(chat), notes: None })
    }
}

/// Those of the ids whose chat exists for the caller.
pub fn known_chats(cx: &Context, ids: Vec<ChatId>) -> Result<Vec<ChatId>> {
    cx.look(|reader| {
        let mut known = Vec::new();
        for id in ids {
            if reader.knows_chat(&*reader.party_or_unknown(&id)?) {
                known.push(id);
            }
        }
        Ok(known)
    })
}
