//! Listing, showing, following and unfollowing channels.

use std::sync::Arc;

use wa_common::error::quoted;
use wa_common::{Error, Reason, Result};
use wa_proto::{rpc, v1};
use wad_archive::ids::{ChatId, Server};
use wad_archive::resolve::Target;
use wad_engine::{Attempt, ChannelName};
use wad_profile::Context;

use super::chat_state::{changed, changed_chat};
use super::groups::{follow_up, invite_code};
use super::members::page_of;
use super::send::first;
use crate::paging::Pager;
use crate::{Done, Handler, Performed, Repeat, Write};

impl Handler for rpc::ChannelsList {
    async fn handle(cx: &Arc<Context>, request: v1::PageRequest) -> Result<v1::ChannelList> {
        let pager = Pager::new(request.paging.as_ref())?;
        let mut all = Vec::new();
        for channel in cx.session().await?.channels().await? {
            if reads(cx, &channel)? {
                all.push(channel);
            }
        }
        all.sort_by(|one, other| one.id.cmp(&other.id));
        let (items, page) = page_of(cx, pager, all);
        if let Some(first) = items.first() {
            let show = cx.step(rpc::ChannelsShow, &[&first.id], "To see it for one");
            let why = "WhatsApp's list of channels does not say how many follow each.";
            cx.missing("items.follower_count", why, Some(show));
        }
        Ok(v1::ChannelList { items, page, notes: None })
    }
}

impl Handler for rpc::ChannelsShow {
    async fn handle(cx: &Arc<Context>, request: v1::ChannelRequest) -> Result<v1::ChannelAnswer> {
        let name = name(cx, &request.channel)?;
        let channel = cx.session().await?.channel(&name).await?;
        if !reads(cx, &channel)? {
            let message = format!("No chat fits {}.", quoted(&request.channel));
            return Err(Error::new(Reason::ChatNotFound, message));
        }
        Ok(v1::ChannelAnswer { item: Some(channel), notes: None })
    }
}

/// WhatsApp answers for the whole account.
fn reads(cx: &Context, channel: &v1::Channel) -> Result<bool> {
    cx.look(|reader| reader.reads_id(&ChatId::stored(&channel.id)))
}

impl Write for rpc::ChannelsFollow {
    type Plan = ChannelName;
    const REPEAT: Repeat = Repeat::Harmless;

    fn prepare(cx: &Context, request: &v1::ChannelRequest, _: &[Target]) -> Result<ChannelName> {
        name(cx, &request.channel)
    }

    async fn perform(attempt: &Attempt, name: ChannelName) -> Result<Performed> {
        let id = attempt.session().await?.follow(attempt, &name).await?;
        Ok(Performed::WithMemo(id.to_string().into_bytes()))
    }

    async fn answer(
        cx: &Context,
        _: v1::ChannelRequest,
        done: Done,
    ) -> Result<v1::ChatWriteAnswer> {
        let id = &ChatId::stored(str::from_utf8(&done.operation.memo).map_err(Error::bug)?);
        if !done.replayed {
            follow_up(cx, "item.chat", async |it| it.fetch_latest_posts(id).await).await;
        }
        cx.suggest(cx.step(rpc::MessagesList, &[id.as_str()], "To read it"));
        changed_chat(cx, done, id)
    }
}

impl Write for rpc::ChannelsUnfollow {
    type Plan = ();
    const REPEAT: Repeat = Repeat::Harmless;

    fn prepare(_: &Context, request: &v1::TargetChatRequest, targets: &[Target]) -> Result<()> {
        only_a_channel(first(targets)?.id.clone(), &request.chat).map(drop)
    }

    async fn perform(attempt: &Attempt, (): ()) -> Result<Performed> {
        attempt.session().await?.unfollow(attempt).await?;
        Ok(Performed::Changed)
    }

    async fn answer(cx: &Context, _: Self::Request, done: Done) -> Result<v1::ChatWriteAnswer> {
        changed(cx, done)
    }
}

fn name(cx: &Context, typed: &str) -> Result<ChannelName> {
    if let Some(code) = invite_code(typed, "whatsapp.com/channel/") {
        return Ok(ChannelName::Invite(code));
    }
    let target = cx.look(|reader| reader.resolve_target(typed))?;
    only_a_channel(target.id, typed).map(ChannelName::Id)
}

fn only_a_channel(id: ChatId, typed: &str) -> Result<ChatId> {
    Some(id).filter(|id| id.server() == Server::Channel).ok_or_else(|| {
        let message = format!("{} is no channel. `channels list` shows yours.", quoted(typed));
        Error::new(Reason::InvalidValue, message)
    })
}
