//! Making, joining, leaving and changing a group, and its invite link.

use std::sync::Arc;
use std::time::Duration;

use wa_common::{Error, Reason, Result};
use wa_proto::rpc;
use wa_proto::v1::{self, GroupRole, Toggle};
use wad_archive::ids::{ChatId, Server};
use wad_archive::resolve::Target;
use wad_engine::{Attempt, Body, GroupSetting, Session};
use wad_profile::Context;

use super::chat_state::changed;
use super::members::{Memo, only_people};
use super::message_writes::{one_of, unsupported};
use super::send::{first, send};
use crate::{Done, Handler, Performed, Repeat, Write};

/// How long an answer waits for details that a confirmed write can do without.
const FOLLOW_UP_PATIENCE: Duration = Duration::from_secs(10);

impl Write for rpc::ChatsCreate {
    type Plan = String;
    const REPEAT: Repeat = Repeat::Never;

    fn prepare(_: &Context, request: &v1::CreateGroupRequest, people: &[Target]) -> Result<String> {
        only_people(people).and(Ok(request.title.trim().to_owned()))
    }

    fn cost(request: &v1::CreateGroupRequest) -> u32 {
        request.people.len().max(1).try_into().unwrap_or(u32::MAX)
    }

    async fn perform(attempt: &Attempt, title: String) -> Result<Performed> {
        let group = attempt.session().await?.create_group(attempt, title).await?;
        Memo { group: group.to_string(), ..Memo::default() }.stored()
    }

    async fn answer(cx: &Context, _: Self::Request, done: Done) -> Result<v1::GroupWriteAnswer> {
        let mut memo = Memo::of(&done)?;
        // The engine drops the codes of those who were left out, so the member list must tell.
        let group = &ChatId::stored(&memo.group);
        if follow_up(cx, "item.people", async |it| it.refresh(group).await).await {
            memo.codes = super::members::presence(cx, group, &done.targets)?;
        }
        memo.answer(cx, &done, &done.targets, None)
    }
}

impl Handler for rpc::ChatsInspect {
    async fn handle(cx: &Arc<Context>, request: v1::InviteRequest) -> Result<v1::InvitationAnswer> {
        let code = group_code(&request.link)?;
        let item = cx.session().await?.invitation(&code).await?;
        Ok(v1::InvitationAnswer { item: Some(item), notes: None })
    }
}

impl Write for rpc::ChatsJoin {
    type Plan = String;
    const REPEAT: Repeat = Repeat::Harmless;

    fn prepare(_: &Context, request: &v1::InviteRequest, _: &[Target]) -> Result<String> {
        group_code(&request.link)
    }

    async fn perform(attempt: &Attempt, code: String) -> Result<Performed> {
        let (group, awaiting_approval) =
            attempt.session().await?.join_group(attempt, &code).await?;
        Memo { group: group.to_string(), awaiting_approval, codes: Vec::new() }.stored()
    }

    async fn answer(cx: &Context, _: Self::Request, done: Done) -> Result<v1::GroupWriteAnswer> {
        let memo = Memo::of(&done)?;
        if !memo.awaiting_approval && !done.replayed {
            let group = &ChatId::stored(&memo.group);
            follow_up(cx, "item.chat", async |it| it.refresh(group).await).await;
        }
        memo.answer(cx, &done, &[], None)
    }
}

impl Write for rpc::ChatsLeave {
    type Plan = ();
    const REPEAT: Repeat = Repeat::Harmless;

    fn prepare(_: &Context, _: &Self::Request, targets: &[Target]) -> Result<()> {
        only_a_group(&first(targets)?.id)
    }

    async fn perform(attempt: &Attempt, (): ()) -> Result<Performed> {
        attempt.session().await?.leave_group(attempt).await?;
        Ok(Performed::Changed)
    }

    async fn answer(cx: &Context, _: Self::Request, done: Done) -> Result<v1::ChatWriteAnswer> {
        changed(cx, done)
    }
}

impl Write for rpc::ChatsUpdate {
    type Plan = Vec<(&'static str, GroupSetting)>;
    const REPEAT: Repeat = Repeat::Harmless;

    /// A private chat's timer is set with a message.
    fn repeat(request: &v1::UpdateChatRequest) -> Repeat {
        match settings(request).as_deref() {
            Ok([(_, GroupSetting::Timer(_))]) => Repeat::SameMessageId,
            _ => Repeat::Harmless,
        }
    }

    fn prepare(_: &Context, request: &Self::Request, targets: &[Target]) -> Result<Self::Plan> {
        let chat = &first(targets)?.id;
        let settings = settings(request)?;
        match settings[..] {
            [(_, GroupSetting::Timer(_))] if chat.is_person() => {}
            _ => only_a_group(chat)?,
        }
        Ok(settings)
    }

    async fn perform(attempt: &Attempt, settings: Self::Plan) -> Result<Performed> {
        if let ([(_, GroupSetting::Timer(seconds))], true) =
            (&settings[..], attempt.chat()?.id.is_person())
        {
            return send(attempt, Body::Timer(*seconds).into()).await;
        }
        let session = attempt.session().await?;
        let mut applied = Vec::new();
        for (name, setting) in settings {
            let outcome = session.set_in_group(attempt, setting).await;
            outcome.map_err(|error| after_some(error, &applied))?;
            applied.push(name);
        }
        Ok(Performed::Changed)
    }

    async fn answer(cx: &Context, _: Self::Request, done: Done) -> Result<v1::ChatWriteAnswer> {
        changed(cx, done)
    }
}

fn settings(request: &v1::UpdateChatRequest) -> Result<Vec<(&'static str, GroupSetting)>> {
    let rule = "--disappearing takes 24h, 7d, 90d or 0.";
    let timer = request.disappearing.map(|given| one_of(Some(given), &[0, 1, 7, 90], rule));
    let only_admins = |role| (role != GroupRole::Unspecified).then_some(role == GroupRole::Admins);
    let approval = Some(request.approval()).filter(|it| *it != Toggle::Unspecified);
    let all = [
        ("title", request.title.as_deref().map(|it| GroupSetting::Title(it.trim().to_owned()))),
        ("description", request.description.clone().map(GroupSetting::Description)),
        ("disappearing", timer.transpose()?.map(GroupSetting::Timer)),
        ("send", only_admins(request.send()).map(GroupSetting::OnlyAdminsSend)),
        ("edit", only_admins(request.edit()).map(GroupSetting::OnlyAdminsEdit)),
        ("add", only_admins(request.add()).map(GroupSetting::OnlyAdminsAdd)),
        ("approval", approval.map(|it| GroupSetting::Approval(it == Toggle::On))),
    ];
    Ok(all.into_iter().filter_map(|(name, setting)| Some((name, setting?))).collect())
}

/// Each setting is a request of its own, so a failure must say which went through before it.
pub fn after_some(error: Error, applied: &[&str]) -> Error {
    if applied.is_empty() {
        return error;
    }
    let mut failure = error.detail("applied", applied).failure().clone();
    failure.message += &format!(" Changed before that: --{}.", applied.join(", --"));
    failure.into()
}

impl Handler for rpc::ChatsLinksShow {
    async fn handle(cx: &Arc<Context>, request: v1::ChatRequest) -> Result<v1::InviteLinkAnswer> {
        let item = link(cx, &group(cx, &request.chat)?).await?;
        Ok(v1::InviteLinkAnswer { item: Some(item), notes: None })
    }
}

impl Write for rpc::ChatsLinksReset {
    type Plan = ();
    const REPEAT: Repeat = Repeat::Harmless;

    fn prepare(_: &Context, _: &Self::Request, targets: &[Target]) -> Result<()> {
        only_a_group(&first(targets)?.id)
    }

    /// A link lets anyone in, so it stays out of the journal.
    async fn perform(attempt: &Attempt, (): ()) -> Result<Performed> {
        attempt.session().await?.reset_invite_link(attempt).await?;
        Ok(Performed::Changed)
    }

    async fn answer(cx: &Context, _: Self::Request, done: Done) -> Result<v1::InviteLinkAnswer> {
        let current = cx.deadline.bounded(link(cx, &first(&done.targets)?.id)).await?;
        let operation_id = Some(done.operation.id);
        let replayed = Some(done.replayed);
        let item = v1::InviteLink { operation_id, replayed, ..current };
        Ok(v1::InviteLinkAnswer { item: Some(item), notes: None })
    }
}

async fn link(cx: &Context, group: &ChatId) -> Result<v1::InviteLink> {
    let link = cx.session().await?.invite_link(group).await?;
    Ok(v1::InviteLink { chat_id: group.to_string(), link, ..Default::default() })
}

/// The group that a read names.
pub fn group(cx: &Context, typed: &str) -> Result<ChatId> {
    let id = cx.look(|reader| Ok(reader.resolve_chat(typed)?.chat_id()))?;
    only_a_group(&id).and(Ok(id))
}

pub fn only_a_group(id: &ChatId) -> Result<()> {
    match id.server() {
        Server::Group => Ok(()),
        _ => Err(unsupported(&format!("That needs a group, and {id} is none"))),
    }
}

/// Fetches what the answer to a confirmed write should show. Returns whether that worked.
pub async fn follow_up(
    cx: &Context,
    field: &str,
    fetch: impl AsyncFnOnce(Session) -> Result<()>,
) -> bool {
    let patience = cx.deadline.patience(FOLLOW_UP_PATIENCE);
    let fetched = tokio::time::timeout(patience, async { fetch(cx.session().await?).await }).await;
    let has_worked = matches!(fetched, Ok(Ok(())));
    if !has_worked {
        cx.missing(field, "The write succeeded, and WhatsApp has not told the details yet.", None);
    }
    has_worked
}

fn group_code(typed: &str) -> Result<String> {
    let is_bare = !typed.contains(['/', '.']);
    let code =
        if is_bare { invite_code(typed, "") } else { invite_code(typed, "chat.whatsapp.com/") };
    code.ok_or_else(|| {
        let message = "That is no invite link. One looks like https://chat.whatsapp.com/AbCdEf123.";
        Error::new(Reason::InvalidValue, message).detail("argument", "link")
    })
}

/// The code in a link as it was pasted: with or without its scheme, and with any query.
pub fn invite_code(typed: &str, start: &str) -> Option<String> {
    let mut rest = typed.trim_matches(|c: char| !c.is_ascii_graphic()).split(['?', '#']).next()?;
    for optional in ["https://", "http://", "www."] {
        rest = rest.strip_prefix(optional).unwrap_or(rest);
    }
    let code = rest.strip_prefix(start)?.trim_start_matches("invite/").trim_end_matches('/');
    (!code.is_empty() && code.chars().all(|c| c.is_ascii_alphanumeric())).then(|| code.to_owned())
}
