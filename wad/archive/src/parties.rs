//! Changes to a party's names, its chat's state and a group's people.

use prost::Message;
use redb::ReadableTable;
use wa_proto::v1::ChangeKind;

use super::facts::{Membership, PartyChange};
use super::records::{Roster, Row, supersedes};
use super::tables::{ME, NOBODY, PartyNo, Place, STATUS, key_time};
use super::writer::Writer;
use crate::ids::ChatId;
use crate::store::{TxResult, decoded};

impl Writer<'_> {
    pub(super) fn change_party(
        &mut self,
        no: PartyNo,
        at_ms: i64,
        change: &PartyChange,
    ) -> TxResult<()> {
        let own_name = self.party(ME)?.push_name.value.clone();
        let party = self.party(no)?;
        let is_person = party.chat_id().is_person();
        let chat = &mut party.chat;
        let is_news = match change {
            PartyChange::Alias(name) => party.alias.set(at_ms, name.clone()),
            PartyChange::AgentAlias(name) => {
                party.agent_alias.set(at_ms, name.clone());
                false
            }
            PartyChange::BookName(name) => party.book_name.set(at_ms, name.clone()),
            PartyChange::PushName(name) => {
                party.push_name.set(at_ms, name.clone());
                false
            }
            PartyChange::VerifiedName(name) => {
                party.verified_name.set(at_ms, name.clone());
                false
            }
            // Some phones label a private chat with the name of the account itself.
            PartyChange::Title(title) if is_person && *title == own_name => false,
            PartyChange::Title(title) => party.title.set(at_ms, title.clone()),
            PartyChange::Description(text) => chat.description.set(at_ms, text.clone()),
            PartyChange::Active(time) => {
                let time = key_time(*time);
                chat.active_at = chat.active_at.max(time);
                let is_deleted = chat.deleted_through > 0 && time <= chat.deleted_through;
                chat.listed |= !is_deleted && no != STATUS;
                false
            }
            PartyChange::Muted(until) => chat.muted.set(at_ms, *until),
            PartyChange::Archived(on) => chat.archived.set(at_ms, (*on).into()),
            PartyChange::Pinned(on) => chat.pinned.set(at_ms, (*on).into()),
            PartyChange::Timer(seconds) => chat.timer.set(at_ms, (*seconds).into()),
            PartyChange::MarkedUnread(on) => chat.marked_unread.set(at_ms, (*on).into()),
            PartyChange::Labelled(id, on) => {
                chat.labels.entry(id.clone()).or_default().set(at_ms, (*on).into())
            }
            PartyChange::Community(id) => {
                let id = id.as_ref().map(ChatId::to_string).unwrap_or_default();
                chat.community.get_or_insert_default().set(at_ms, id)
            }
            PartyChange::MoreOnPhone(more) => {
                chat.more_on_phone |= more;
                chat.history_complete |= !more;
                false
            }
            PartyChange::UnreadCount(count) => {
                if at_ms >= chat.reported_unread.at_ms {
                    chat.reported_unread.set(at_ms, (*count).into());
                    self.recount.insert(no);
                }
                false
            }
            PartyChange::ReadThrough(time) => {
                let time = key_time(*time);
                // A replay must not read what came later within that second.
                let is_replay = at_ms <= chat.marked_unread.at_ms && time <= chat.read_through;
                let unmarked = chat.marked_unread.set(at_ms, 0);
                (!is_replay && self.read_through(Place { chat: no, time, seq: u32::MAX })?)
                    || unmarked
            }
            PartyChange::Cleared { through, keep_starred } => {
                self.clear(no, at_ms, *through, *keep_starred)?
            }
            PartyChange::Deleted { through } => {
                let cleared = self.clear(no, at_ms, *through, false)?;
                let chat = &mut self.party(no)?.chat;
                chat.deleted_through = chat.deleted_through.max(key_time(*through));
                chat.listed &= chat.messages > 0 || chat.active_at > chat.deleted_through;
                cleared
            }
            PartyChange::Roster(people) => self.set_roster(no, at_ms, people).map(|()| false)?,
            PartyChange::Member(id, membership) => {
                self.set_member(no, id, *membership).map(|()| false)?
            }
        };
        let is_shown = self.party(no)?.chat.listed || matches!(change, PartyChange::Deleted { .. });
        if is_news && is_shown {
            let by_others = matches!(
                change,
                PartyChange::Title(_)
                    | PartyChange::Description(_)
                    | PartyChange::Timer(_)
                    | PartyChange::Community(_)
            );
            self.announce(ChangeKind::Chat, no, if by_others { NOBODY } else { ME }, None)?;
        }
        Ok(())
    }

    /// The phone does this by itself, and tells no other device.
    pub(super) fn unarchive_for_message(&mut self, no: PartyNo, time: i64) -> TxResult<()> {
        let archived_at_ms = self.party(no)?.chat.archived.at_ms;
        if self.header.messages_unarchive.value == 0 || time < archived_at_ms / 1000 {
            return Ok(());
        }
        // A message from the very second of the archiving came after it.
        let at_ms = time.saturating_mul(1000).max(archived_at_ms.saturating_add(1));
        self.change_party(no, at_ms, &PartyChange::Archived(false))
    }

    /// Removes a chat's rows through a time. Returns false for a replay, which must not remove
    /// what came or was imported since.
    fn clear(
        &mut self,
        no: PartyNo,
        at_ms: i64,
        through: i64,
        keep_starred: bool,
    ) -> TxResult<bool> {
        let cleared = &mut self.party(no)?.chat.cleared;
        if at_ms <= cleared.at_ms && through <= cleared.value {
            return Ok(false);
        }
        cleared.at_ms = cleared.at_ms.max(at_ms);
        cleared.value = cleared.value.max(through);
        let time = key_time(through);
        let mut doomed = Vec::new();
        for entry in self.rows.range(Place::through(no, time))? {
            let (key, value) = entry?;
            if !(keep_starred && Row::decode(value.value())?.is_starred()) {
                doomed.push(Place::from(key.value()));
            }
        }
        for place in doomed {
            self.remove(place)?;
        }
        self.read_through(Place { chat: no, time, seq: u32::MAX })?;
        Ok(true)
    }

    fn set_roster(
        &mut self,
        group: PartyNo,
        at_ms: i64,
        people: &[(ChatId, bool)],
    ) -> TxResult<()> {
        let known = decoded::<Roster>(self.rosters.get(group)?)?;
        if known.is_some_and(|known| !supersedes(at_ms, known.at_ms)) {
            return Ok(());
        }
        let mut roster = Roster { at_ms, ..Roster::default() };
        for (id, is_admin) in people {
            let person = self.enlist(id)?;
            roster.members.push(person);
            roster.admins.extend(is_admin.then_some(person));
        }
        self.rosters.insert(group, roster.encode_to_vec().as_slice())?;
        self.retry_waiting((group, 0, 0)..=(group, u64::MAX, u32::MAX))
    }

    fn set_member(&mut self, group: PartyNo, id: &ChatId, membership: Membership) -> TxResult<()> {
        // One change says nothing of the others, so it cannot start a roster.
        let Some(mut roster) = decoded::<Roster>(self.rosters.get(group)?)? else { return Ok(()) };
        let person = self.enlist(id)?;
        let absorbed = self.party(person)?.absorbed.clone();
        let lists = [
            (&mut roster.members, membership != Membership::Gone),
            (&mut roster.admins, membership == Membership::Admin),
        ];
        for (list, belongs) in lists {
            list.retain(|no| *no != person && !absorbed.contains(no));
            list.extend(belongs.then_some(person));
        }
        self.rosters.insert(group, roster.encode_to_vec().as_slice())?;
        Ok(())
    }
}
