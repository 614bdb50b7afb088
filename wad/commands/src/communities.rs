//! Listing, showing and making communities, and linking their groups.

use std::sync::Arc;

use wa_common::details::Candidate;
use wa_common::error::{quoted, shorten};
use wa_common::{Error, Reason, Result, details};
use wa_proto::{rpc, v1};
use wad_archive::ids::{ChatId, Server};
use wad_archive::names::fold;
use wad_archive::records::Party;
use wad_archive::resolve::Target;
use wad_engine::Attempt;
use wad_profile::Context;

use super::chat_state::{changed, changed_chat, shown};
use super::groups::{follow_up, only_a_group};
use super::members::page_of;
use super::send::first;
use crate::paging::Pager;
use crate::{Done, Handler, Performed, Repeat, Write};

impl Handler for rpc::CommunitiesList {
    async fn handle(cx: &Arc<Context>, request: v1::PageRequest) -> Result<v1::ChatList> {
        let pager = Pager::new(request.paging.as_ref())?;
        let mut ids = cx.session().await?.describe_groups().await?;
        ids.sort();
        let mut all = ids.iter().map(|id| shown(cx, id)).collect::<Result<Vec<_>>>()?;
        all.retain(v1::Chat::is_community);
        let (items, page) = page_of(cx, pager, all);
        if let Some(first) = items.first() {
            cx.suggest(cx.step(rpc::CommunitiesShow, &[&first.id], "To see its groups"));
        }
        Ok(v1::ChatList { items, page, notes: None })
    }
}

impl Handler for rpc::CommunitiesShow {
    async fn handle(
        cx: &Arc<Context>,
        request: v1::CommunityRequest,
    ) -> Result<v1::CommunityAnswer> {
        let id = community(cx, &request.community)?;
        let groups = cx.session().await?.community_groups(&id).await?;
        let v1::Chat { id, title, description, .. } = shown(cx, &id)?;
        let item = v1::Community { id, title, description, groups };
        Ok(v1::CommunityAnswer { item: Some(item), notes: None })
    }
}

impl Write for rpc::CommunitiesCreate {
    type Plan = v1::CreateCommunityRequest;
    const REPEAT: Repeat = Repeat::Never;

    fn prepare(_: &Context, request: &Self::Request, _: &[Target]) -> Result<Self::Plan> {
        Ok(request.clone())
    }

    async fn perform(attempt: &Attempt, request: Self::Plan) -> Result<Performed> {
        let title = request.title.trim().to_owned();
        let session = attempt.session().await?;
        let id = session.create_community(attempt, title, request.description).await?;
        Ok(Performed::WithMemo(id.to_string().into_bytes()))
    }

    async fn answer(cx: &Context, _: Self::Request, done: Done) -> Result<Self::Response> {
        let id = &ChatId::stored(str::from_utf8(&done.operation.memo).map_err(Error::bug)?);
        if !done.replayed {
            follow_up(cx, "item.chat", async |it| it.refresh(id).await).await;
        }
        cx.suggest(cx.step(
            rpc::CommunitiesLink,
            &[id.as_str(), "GROUP"],
            "To put a group into it",
        ));
        changed_chat(cx, done, id)
    }
}

impl Write for rpc::CommunitiesLink {
    type Plan = ChatId;
    const REPEAT: Repeat = Repeat::Harmless;

    fn prepare(cx: &Context, request: &Self::Request, targets: &[Target]) -> Result<ChatId> {
        community_for_group(cx, first(targets)?, &request.community)
    }

    async fn perform(attempt: &Attempt, community: ChatId) -> Result<Performed> {
        attempt.session().await?.link_group(attempt, &community, true).await?;
        Ok(Performed::Changed)
    }

    async fn answer(cx: &Context, _: Self::Request, done: Done) -> Result<Self::Response> {
        changed(cx, done)
    }
}

impl Write for rpc::CommunitiesUnlink {
    type Plan = ChatId;
    const REPEAT: Repeat = Repeat::Harmless;

    fn prepare(cx: &Context, request: &Self::Request, targets: &[Target]) -> Result<ChatId> {
        community_for_group(cx, first(targets)?, &request.community)
    }

    async fn perform(attempt: &Attempt, community: ChatId) -> Result<Performed> {
        attempt.session().await?.link_group(attempt, &community, false).await?;
        Ok(Performed::Changed)
    }

    async fn answer(cx: &Context, _: Self::Request, done: Done) -> Result<Self::Response> {
        changed(cx, done)
    }
}

fn community_for_group(cx: &Context, group: &Target, typed: &str) -> Result<ChatId> {
    only_a_group(&group.id)?;
    community(cx, typed)
}

/// By its id, or by whole words of its title. Its announcements have that title too, so only
/// communities are looked at.
fn community(cx: &Context, typed: &str) -> Result<ChatId> {
    if let Some(id) = ChatId::of_argument(typed).filter(|id| id.server() == Server::Group) {
        return Ok(id);
    }
    let words = |text: &str| format!(" {} ", fold(text));
    let wanted = words(typed);
    let fits = |party: &Party| party.is_community() && words(&party.name()).contains(&wanted);
    let found: Vec<Target> = cx.look(|reader| {
        Ok(reader.chats(None, usize::MAX, fits)?.iter().map(|(_, it)| Target::of(it)).collect())
    })?;
    let (reason, problem) = match &found[..] {
        [only] => return Ok(only.id.clone()),
        [] => (Reason::ChatNotFound, "No community fits"),
        _ => (Reason::ChatAmbiguous, "Several communities fit"),
    };
    let candidate = |it: &Target| Candidate {
        id: it.id.to_string(),
        title: shorten(&it.title, 48),
        kind: "group".to_owned(),
    };
    let candidates: Vec<_> = found.iter().take(10).map(candidate).collect();
    let error = Error::new(reason, format!("{problem} {}.", quoted(typed)));
    let list = cx.step(rpc::CommunitiesList, &[], "To see their ids");
    Err(error.with(details::CANDIDATES, candidates).next(list))
}
