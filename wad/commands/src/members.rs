//! A group's people: who is in it, who waits, and changes that work for some and not for others.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wa_common::error::shorten;
use wa_common::{Error, Reason, Result};
use wa_proto::rpc;
use wa_proto::v1::{self, MemberOutcome};
use wad_archive::ids::ChatId;
use wad_archive::resolve::Target;
use wad_engine::{Attempt, MemberChange};
use wad_profile::Context;

use super::chat_state::shown;
use super::groups::{group, only_a_group};
use super::send::first;
use crate::paging::Pager;
use crate::{Done, Handler, Performed, Repeat, Write};

const DONE: u16 = 200;
/// Stands for a refusal whose code is not known.
const LEFT_OUT: u16 = 0;
/// Error details must fit gRPC's trailers.
const MAX_PEOPLE_IN_ERROR: usize = 10;

/// What the journal keeps of a change to a group, to give the same answer again.
#[derive(Default, Serialize, Deserialize)]
pub struct Memo {
    pub group: String,
    /// WhatsApp's code for each person, in the order of the arguments.
    pub codes: Vec<Option<u16>>,
    pub awaiting_approval: bool,
}

impl Memo {
    pub fn of(done: &Done) -> Result<Self> {
        serde_json::from_slice(&done.operation.memo).map_err(Error::bug)
    }

    pub fn stored(&self) -> Result<Performed> {
        serde_json::to_vec(self).map(Performed::WithMemo).map_err(Error::bug)
    }

    pub fn answer(
        &self,
        cx: &Context,
        done: &Done,
        people: &[Target],
        step: Option<MemberChange>,
    ) -> Result<v1::GroupWriteAnswer> {
        let people = self.results(people, step);
        let refused = people.iter().filter(|it| it.outcome() == MemberOutcome::Refused).count();
        if refused > 0 {
            let why = format!("WhatsApp refused it for {refused} of {} people.", people.len());
            cx.missing("item.people", why, None);
        }
        let item = v1::GroupWrite {
            operation_id: done.operation.id.clone(),
            replayed: done.replayed,
            chat: Some(shown(cx, &ChatId::stored(&self.group))?),
            people,
            awaiting_approval: self.awaiting_approval,
        };
        Ok(v1::GroupWriteAnswer { item: Some(item), notes: None })
    }

    fn results(&self, people: &[Target], step: Option<MemberChange>) -> Vec<v1::MemberResult> {
        let result = |(index, person): (usize, &Target)| {
            let code = self.codes.get(index).copied().flatten();
            let outcome = match (code, step) {
                (None, _) => MemberOutcome::Unknown,
                (Some(DONE), _) => MemberOutcome::Done,
                (Some(409), Some(MemberChange::Add)) | (Some(404), Some(MemberChange::Remove)) => {
                    MemberOutcome::Unchanged
                }
                _ => MemberOutcome::Refused,
            };
            let refusal = code.filter(|_| outcome == MemberOutcome::Refused);
            v1::MemberResult {
                id: person.id.to_string(),
                name: shorten(&person.title, 48),
                outcome: outcome.into(),
                code: refusal.filter(|&code| code != LEFT_OUT).map(Into::into),
                why: refusal.map(|code| meaning(code, step).to_owned()),
            }
        };
        people.iter().enumerate().map(result).collect()
    }
}

fn meaning(code: u16, step: Option<MemberChange>) -> &'static str {
    match (code, step) {
        (401, Some(MemberChange::Add)) => "They blocked the account.",
        (403, Some(MemberChange::Add)) => {
            "Their privacy settings forbid it. Send them the invite link."
        }
        (408, Some(MemberChange::Add)) => "They left a short while ago. Send them the invite link.",
        (404, Some(MemberChange::Promote | MemberChange::Demote)) => "They are not in the group.",
        (404, Some(MemberChange::Confirm | MemberChange::Reject)) => "They have not asked to join.",
        (406, Some(MemberChange::Remove | MemberChange::Demote)) => {
            "They made the group. Only they can leave it."
        }
        (LEFT_OUT, None) => "WhatsApp left them out. Send them the invite link.",
        _ => "WhatsApp gave no reason.",
    }
}

/// For each person, the code that tells whether they are in the group.
pub fn presence(cx: &Context, group: &ChatId, people: &[Target]) -> Result<Vec<Option<u16>>> {
    let members = members(cx, group)?.unwrap_or_default();
    cx.look(|reader| {
        let code = |person: &Target| {
            let id = reader.person_by_id(person.id.as_str())?.id;
            Ok(Some(if members.iter().any(|member| member.id == id) { DONE } else { LEFT_OUT }))
        };
        people.iter().map(code).collect()
    })
}

pub fn only_people(targets: &[Target]) -> Result<()> {
    targets.iter().find(|target| !target.id.is_person()).map_or(Ok(()), |other| {
        let message = format!("{} is no person. Give a name, an id or a number.", other.id);
        Err(Error::new(Reason::InvalidValue, message))
    })
}

impl Write for rpc::ChatsMembersAdd {
    type Plan = ();
    const REPEAT: Repeat = Repeat::Harmless;

    fn cost(request: &Self::Request) -> u32 {
        request.people.len().try_into().unwrap_or(u32::MAX)
    }

    fn prepare(_: &Context, _: &Self::Request, targets: &[Target]) -> Result<()> {
        check_group_and_people(targets)
    }

    async fn perform(attempt: &Attempt, (): ()) -> Result<Performed> {
        move_people(attempt, MemberChange::Add).await
    }

    async fn answer(cx: &Context, _: Self::Request, done: Done) -> Result<Self::Response> {
        moved(cx, &done, MemberChange::Add)
    }
}

impl Write for rpc::ChatsMembersRemove {
    type Plan = ();
    const REPEAT: Repeat = Repeat::Harmless;

    fn cost(request: &Self::Request) -> u32 {
        request.people.len().try_into().unwrap_or(u32::MAX)
    }

    fn prepare(_: &Context, _: &Self::Request, targets: &[Target]) -> Result<()> {
        check_group_and_people(targets)
    }

    async fn perform(attempt: &Attempt, (): ()) -> Result<Performed> {
        move_people(attempt, MemberChange::Remove).await
    }

    async fn answer(cx: &Context, _: Self::Request, done: Done) -> Result<Self::Response> {
        moved(cx, &done, MemberChange::Remove)
    }
}

impl Write for rpc::ChatsAdminsAdd {
    type Plan = ();
    const REPEAT: Repeat = Repeat::Harmless;

    fn cost(request: &Self::Request) -> u32 {
        request.people.len().try_into().unwrap_or(u32::MAX)
    }

    fn prepare(_: &Context, _: &Self::Request, targets: &[Target]) -> Result<()> {
        check_group_and_people(targets)
    }

    async fn perform(attempt: &Attempt, (): ()) -> Result<Performed> {
        move_people(attempt, MemberChange::Promote).await
    }

    async fn answer(cx: &Context, _: Self::Request, done: Done) -> Result<Self::Response> {
        moved(cx, &done, MemberChange::Promote)
    }
}

impl Write for rpc::ChatsAdminsRemove {
    type Plan = ();
    const REPEAT: Repeat = Repeat::Harmless;

    fn cost(request: &Self::Request) -> u32 {
        request.people.len().try_into().unwrap_or(u32::MAX)
    }

    fn prepare(_: &Context, _: &Self::Request, targets: &[Target]) -> Result<()> {
        check_group_and_people(targets)
    }

    async fn perform(attempt: &Attempt, (): ()) -> Result<Performed> {
        move_people(attempt, MemberChange::Demote).await
    }

    async fn answer(cx: &Context, _: Self::Request, done: Done) -> Result<Self::Response> {
        moved(cx, &done, MemberChange::Demote)
    }
}

impl Write for rpc::ChatsRequestsConfirm {
    type Plan = ();
    const REPEAT: Repeat = Repeat::Harmless;

    fn cost(request: &Self::Request) -> u32 {
        request.people.len().try_into().unwrap_or(u32::MAX)
    }

    fn prepare(_: &Context, _: &Self::Request, targets: &[Target]) -> Result<()> {
        check_group_and_people(targets)
    }

    async fn perform(attempt: &Attempt, (): ()) -> Result<Performed> {
        move_people(attempt, MemberChange::Confirm).await
    }

    async fn answer(cx: &Context, _: Self::Request, done: Done) -> Result<Self::Response> {
        moved(cx, &done, MemberChange::Confirm)
    }
}

impl Write for rpc::ChatsRequestsReject {
    type Plan = ();
    const REPEAT: Repeat = Repeat::Harmless;

    fn cost(request: &Self::Request) -> u32 {
        request.people.len().try_into().unwrap_or(u32::MAX)
    }

    fn prepare(_: &Context, _: &Self::Request, targets: &[Target]) -> Result<()> {
        check_group_and_people(targets)
    }

    async fn perform(attempt: &Attempt, (): ()) -> Result<Performed> {
        move_people(attempt, MemberChange::Reject).await
    }

    async fn answer(cx: &Context, _: Self::Request, done: Done) -> Result<Self::Response> {
        moved(cx, &done, MemberChange::Reject)
    }
}

fn check_group_and_people(targets: &[Target]) -> Result<()> {
    only_a_group(&first(targets)?.id)?;
    only_people(&targets[1..])
}

fn moved(cx: &Context, done: &Done, step: MemberChange) -> Result<v1::GroupWriteAnswer> {
    Memo::of(done)?.answer(cx, done, &done.targets[1..], Some(step))
}

async fn move_people(attempt: &Attempt, step: MemberChange) -> Result<Performed> {
    let codes = attempt.session().await?.move_people(attempt, step).await?;
    let memo = Memo { group: attempt.chat()?.id.to_string(), codes, awaiting_approval: false };
    let mut people = memo.results(&attempt.targets[1..], Some(step));
    match &people[..] {
        [one, ..] if people.iter().all(|it| it.outcome() == MemberOutcome::Refused) => {
            let message = format!("WhatsApp refused it for everyone. {}: {}", one.name, one.why());
            people.truncate(MAX_PEOPLE_IN_ERROR);
            Err(Error::new(Reason::ProviderRefused, message).detail("people", people))
        }
        _ => memo.stored(),
    }
}

/// Admins first, then by name. `None` while the archive has no list.
fn members(cx: &Context, group: &ChatId) -> Result<Option<Vec<v1::Member>>> {
    cx.look(|reader| {
        let party = reader.party_of(group)?;
        let Some(roster) = party.map(|it| reader.roster(it.no)).transpose()?.flatten() else {
            return Ok(None);
        };
        let mut members = Vec::new();
        for no in &roster.members {
            let person = reader.party(*no)?;
            let v1::Person { id, name } = person.person();
            let phone = person.phone().map(str::to_owned);
            members.push(v1::Member { id, name, phone, admin: roster.admins.contains(no) });
        }
        members.sort_by_cached_key(|it| (!it.admin, it.name.to_lowercase(), it.id.clone()));
        members.dedup_by(|one, other| one.id == other.id);
        Ok(Some(members))
    })
}

/// A page of a list that is at hand in full.
pub fn page_of<T>(cx: &Context, pager: Pager<usize>, all: Vec<T>) -> (Vec<T>, Option<v1::Page>) {
    let rest = (1..).zip(all).skip(pager.after.unwrap_or(0)).collect();
    pager.finish(cx, rest)
}

impl Handler for rpc::ChatsMembersList {
    async fn handle(cx: &Arc<Context>, request: v1::GroupPageRequest) -> Result<v1::MemberList> {
        let mut pager = Pager::new(request.paging.as_ref())?;
        let group = group(cx, &request.chat)?;
        pager.resolved("chat", group.as_str());
        if members(cx, &group)?.is_none() {
            cx.session().await?.refresh(&group).await?;
        }
        // For its note that the archive may be behind.
        cx.read(|_| Ok(()))?;
        let (items, page) = page_of(cx, pager, members(cx, &group)?.unwrap_or_default());
        Ok(v1::MemberList { items, page, notes: None })
    }
}

impl Handler for rpc::ChatsRequestsList {
    async fn handle(cx: &Arc<Context>, request: v1::GroupPageRequest) -> Result<v1::ApplicantList> {
        let mut pager = Pager::new(request.paging.as_ref())?;
        let group = group(cx, &request.chat)?;
        pager.resolved("chat", group.as_str());
        let waiting = cx.session().await?.applicants(&group).await?;
        let all = cx.look(|reader| {
            let applicant = |(id, requested_at): (ChatId, _)| {
                let v1::Person { id, name } = reader.person_by_id(id.as_str())?;
                Ok(v1::Applicant { id, name, requested_at })
            };
            waiting.into_iter().map(applicant).collect()
        })?;
        let (items, page) = page_of(cx, pager, all);
        Ok(v1::ApplicantList { items, page, notes: None })
    }
}
