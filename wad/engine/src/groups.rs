//! Making, joining and running groups.

use wa_common::{Error, Reason, Result, details};
use wa_proto::{Time, v1};
use wad_archive::facts::{Membership, PartyChange};
use wad_archive::ids::ChatId;
use wad_archive::tables::ME;
use wad_runtime::clock::now_ms;
use whatsapp_rust::wacore::iq::groups::{AddParticipantsIq, GroupCreateIq};
use whatsapp_rust::{
    GroupCreateOptions, GroupDescription, GroupSubject, JoinGroupResult, MemberAddMode,
    MembershipApprovalMode, PreviousDescription,
};

use super::decode::{chat_id, label, same_person};
use super::directory::jid;
use super::{Session, errors};
use crate::Attempt;

const CONFLICT: u16 = 409;

pub enum GroupSetting {
    Title(String),
    Description(String),
    Timer(u32),
    OnlyAdminsSend(bool),
    OnlyAdminsEdit(bool),
    OnlyAdminsAdd(bool),
    Approval(bool),
}

/// A change to someone's place in a group.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MemberChange {
    Add,
    Remove,
    Promote,
    Demote,
    Confirm,
    Reject,
}

impl Session {
    pub async fn create_group(&self, attempt: &Attempt, title: String) -> Result<ChatId> {
        let others = attempt.targets.iter().filter(|target| target.party != Some(ME));
        let people: Vec<_> = others.map(|target| target.id.clone()).collect();
        let request = GroupCreateIq::new(GroupCreateOptions::new(&title));
        let request = self.with_newcomers(request, &people).await?;
        let id = chat_id(&self.change(attempt, self.client.execute(request)).await?.id);
        let id = id.ok_or_else(|| errors::unknown("WhatsApp did not name the new group"))?;
        self.record_notice(&id, PartyChange::Title(title));
        self.record_notice(&id, PartyChange::Active(now_ms() / 1000));
        Ok(id)
    }

    pub async fn invitation(&self, code: &str) -> Result<v1::Invitation> {
        let group =
            self.ask(self.client.groups().get_invite_info(code)).await.map_err(dead_link)?;
        let listed = group.participants.len().try_into().unwrap_or(u32::MAX);
        Ok(v1::Invitation {
            id: group.id.to_non_ad_string(),
            title: label(&group.subject),
            description: group.description.filter(|text| !text.is_empty()),
            member_count: group.size.unwrap_or(listed),
            created_at: group.creation_time.map(|time| Time::from_seconds(time.cast_signed())),
            approval: group.membership_approval,
        })
    }

    /// Returns the group, and whether an admin has yet to confirm.
    pub async fn join_group(&self, attempt: &Attempt, code: &str) -> Result<(ChatId, bool)> {
        let invitation = self.invitation(code).await?;
        let id = ChatId::stored(&invitation.id);
        attempt.dispatcher.may_reach(std::slice::from_ref(&id))?;
        let waits =
            match self.change(attempt, self.client.groups().join_with_invite_code(code)).await {
                Ok(joined) => matches!(joined, JoinGroupResult::PendingApproval(_)),
                // The account is in it already.
                Err(error) if error.get(details::SERVER_CODE) == Some(CONFLICT) => false,
                Err(error) => return Err(dead_link(error)),
            };
        self.record_notice(&id, PartyChange::Title(invitation.title));
        Ok((id, waits))
    }

    pub async fn leave_group(&self, attempt: &Attempt) -> Result<()> {
        let id = &attempt.chat()?.id;
        let account = self.shared.wiring.archive.read(|reader| Ok(reader.party(ME)?.chat_id()))?;
        self.change(attempt, self.client.groups().leave(jid(id)?)).await.map_err(explain)?;
        self.record_notice(id, PartyChange::Member(account, Membership::Gone));
        Ok(())
    }

    pub async fn set_in_group(&self, attempt: &Attempt, setting: GroupSetting) -> Result<()> {
        let id = &attempt.chat()?.id;
        let api = self.client.groups();
        let group = jid(id)?;
        let too_long = |cause| Error::new(Reason::InputTooLarge, format!("{cause}. Shorten it."));
        let outcome = match &setting {
            GroupSetting::Title(title) => {
                let title = GroupSubject::new(title).map_err(too_long)?;
                self.change(attempt, api.set_subject(group, title)).await
            }
            GroupSetting::Description(text) => {
                let text = (!text.is_empty()).then(|| GroupDescription::new(text));
                let text = text.transpose().map_err(too_long)?;
                // The request names the description that it replaces.
                let known = self.ask(api.get_metadata(&group)).await.map_err(explain)?;
                let previous = PreviousDescription::from(known.description_id.as_deref());
                self.change(attempt, api.set_description(group, text, previous)).await
            }
            &GroupSetting::Timer(seconds) => {
                self.change(attempt, api.set_ephemeral(group, seconds)).await
            }
            &GroupSetting::OnlyAdminsSend(on) => {
                self.change(attempt, api.set_announce(group, on)).await
            }
            &GroupSetting::OnlyAdminsEdit(on) => {
                self.change(attempt, api.set_locked(group, on)).await
            }
            &GroupSetting::OnlyAdminsAdd(on) => {
                let mode = if on { MemberAddMode::AdminAdd } else { MemberAddMode::AllMemberAdd };
                self.change(attempt, api.set_member_add_mode(group, mode)).await
            }
            &GroupSetting::Approval(on) => {
                let mode =
                    if on { MembershipApprovalMode::On } else { MembershipApprovalMode::Off };
                self.change(attempt, api.set_membership_approval(group, mode)).await
            }
        };
        outcome.map_err(explain)?;
        match setting {
            GroupSetting::Title(title) => self.record_notice(id, PartyChange::Title(title)),
            GroupSetting::Description(text) => {
                self.record_notice(id, PartyChange::Description(text))
            }
            GroupSetting::Timer(seconds) => self.record_notice(id, PartyChange::Timer(seconds)),
            _ => {}
        }
        Ok(())
    }

    /// Moves the targets that follow the group. Returns WhatsApp's code for each: 200 is done.
    pub async fn move_people(
        &self,
        attempt: &Attempt,
        step: MemberChange,
    ) -> Result<Vec<Option<u16>>> {
        let id = &attempt.chat()?.id;
        let api = self.client.groups();
        let group = jid(id)?;
        let targets = &attempt.targets[1..];
        let mut distinct = Vec::new();
        for target in targets {
            if !distinct.contains(&target.id) {
                distinct.push(target.id.clone());
            }
        }
        let people = distinct.iter().map(jid).collect::<Result<Vec<_>>>()?;
        let answers = match step {
            MemberChange::Add => {
                let request = AddParticipantsIq::new(&group, &[]);
                let request = self.with_newcomers(request, &distinct).await?;
                let answers = self.change(attempt, self.client.execute(request)).await;
                self.shared.outdated_groups.add(group);
                answers
            }
            MemberChange::Remove => {
                self.change(attempt, api.remove_participants(group, &people)).await
            }
            MemberChange::Promote => {
                self.change(attempt, api.promote_participants(group, &people)).await
            }
            MemberChange::Demote => {
                self.change(attempt, api.demote_participants(group, &people)).await
            }
            MemberChange::Confirm => {
                self.change(attempt, api.approve_membership_requests(group, &people)).await
            }
            MemberChange::Reject => {
                self.change(attempt, api.reject_membership_requests(group, &people)).await
            }
        };
        let mut codes = vec![None; targets.len()];
        for answer in answers.map_err(explain)? {
            let code = answer.error.as_deref().map_or(200, |code| code.parse().unwrap_or(0));
            let number = answer.phone_number.as_ref();
            if let Some(fact) = number.and_then(|number| same_person(&answer.jid, number)) {
                self.record(fact);
            }
            let ids: Vec<_> = [&answer.jid].into_iter().chain(number).filter_map(chat_id).collect();
            for (target, slot) in targets.iter().zip(&mut codes) {
                let is_it =
                    |id| self.shared.wiring.archive.read(|reader| reader.is_same(id, &target.id));
                if ids.iter().any(|id| is_it(id).unwrap_or(false)) {
                    *slot = Some(code);
                }
            }
            let membership = match step {
                MemberChange::Add | MemberChange::Confirm | MemberChange::Demote => {
                    Some(Membership::Member)
                }
                MemberChange::Promote => Some(Membership::Admin),
                MemberChange::Remove => Some(Membership::Gone),
                MemberChange::Reject => None,
            };
            if let Some((person, membership)) = ids.first().zip(membership).filter(|_| code == 200)
            {
                self.record_notice(id, PartyChange::Member(person.clone(), membership));
            }
        }
        Ok(codes)
    }

    pub async fn invite_link(&self, group: &ChatId) -> Result<String> {
        self.ask(self.client.groups().get_invite_link(jid(group)?, false)).await.map_err(explain)
    }

    pub async fn reset_invite_link(&self, attempt: &Attempt) -> Result<()> {
        let group = jid(&attempt.chat()?.id)?;
        let api = self.client.groups();
        self.change(attempt, api.get_invite_link(group, true)).await.map(drop).map_err(explain)
    }

    /// Who waits to be let in, and since when.
    pub async fn applicants(&self, group: &ChatId) -> Result<Vec<(ChatId, Option<Time>)>> {
        let requests = self.ask(self.client.groups().get_membership_requests(jid(group)?)).await;
        let waiting = requests.map_err(explain)?.into_iter().filter_map(|request| {
            let since = request.request_time.map(|time| Time::from_seconds(time.cast_signed()));
            Some((chat_id(&request.jid)?, since))
        });
        Ok(waiting.collect())
    }

    /// Dated to the second like the server's notices, so that a later one in that second wins.
    pub(super) fn record_notice(&self, group: &ChatId, change: PartyChange) {
        self.record_change(group, now_ms() / 1000 * 1000, change);
    }
}

/// Puts the usual refusals in a group into words.
pub(super) fn explain(error: Error) -> Error {
    let (code, meaning) = match error.get(details::SERVER_CODE) {
        Some(code @ 401) => (code, "only the group's admins may do that"),
        Some(code @ 403) => (code, "the account is not in the group, or may not do that there"),
        Some(code @ 404) => (code, "there is no such group"),
        _ => return error,
    };
    let message = format!("WhatsApp refused: {meaning}. `chats members list` shows who is what.");
    Error::new(Reason::ProviderRefused, message).with(details::SERVER_CODE, code)
}

fn dead_link(error: Error) -> Error {
    let problem = match error.get(details::SERVER_CODE) {
        Some(404 | 406) => "WhatsApp knows no such invite link",
        Some(410) => "The invite link was reset",
        _ => return error,
    };
    Error::new(Reason::LinkNotFound, format!("{problem}. Ask an admin of the group for a new one."))
}
