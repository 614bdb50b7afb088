//! One party per person: joins a number and a LID whenever they turn out to belong together.

use redb::ReadableTable;

use super::records::{ChatState, Party};
use super::tables::{ME, PartyNo, Place, key_time};
use super::writer::Writer;
use crate::ids::{ChatId, Server};
use crate::store::TxResult;

impl Writer<'_> {
    pub(super) fn own_id(&mut self, id: &ChatId) -> TxResult<()> {
        if let Some(other) = self.known(id)?.filter(|&other| other != ME) {
            self.merge(ME, other)?;
        }
        self.name_by(ME, id)
    }

    pub(super) fn same_person(&mut self, phone: &ChatId, lid: &ChatId) -> TxResult<()> {
        if phone.server() != Server::Phone || lid.server() != Server::Lid {
            return Ok(());
        }
        let by_phone = self.known(phone)?;
        let by_lid = self.known(lid)?;
        // The account's ids come from its own keys, never from what others report.
        if by_phone == Some(ME) || by_lid == Some(ME) || (by_phone.is_some() && by_phone == by_lid)
        {
            return Ok(());
        }
        let person = match (by_phone, by_lid) {
            // The number has gone to someone else. Two people's chats must not mix.
            (Some(earlier), _) if self.party(earlier)?.chat_id().server() == Server::Lid => {
                if !self.source.is_news() {
                    return Ok(());
                }
                self.party(earlier)?.phone_id.take_if(|id| id == phone.as_str());
                self.enlist(lid)?
            }
            (Some(one), Some(other)) => {
                let fewer = self.party(one)?.chat.messages < self.party(other)?.chat.messages;
                let (survivor, absorbed) = if fewer { (other, one) } else { (one, other) };
                self.merge(survivor, absorbed)?;
                survivor
            }
            (Some(only), None) => only,
            (None, _) => self.enlist(lid)?,
        };
        self.name_by(person, phone)?;
        self.name_by(person, lid)
    }

    pub(super) fn spelling(&mut self, typed: &ChatId, id: &ChatId) -> TxResult<()> {
        let person = self.enlist(id)?;
        match self.known(typed)? {
            None => self.assign_id(typed, person)?,
            Some(other) if other != person && self.party(other)?.id == typed.as_str() => {
                self.merge(person, other)?;
            }
            Some(other) if other != person && other != ME => {
                self.party(other)?.phone_id.take_if(|id| id == typed.as_str());
                self.assign_id(typed, person)?;
            }
            Some(_) => {}
        }
        Ok(())
    }

    fn name_by(&mut self, no: PartyNo, id: &ChatId) -> TxResult<()> {
        self.assign_id(id, no)?;
        let party = self.party(no)?;
        if id.server() == Server::Phone {
            party.phone_id = Some(id.to_string());
        }
        if id.server() == Server::Lid || party.chat_id().server() != Server::Lid {
            party.id = id.to_string();
        }
        Ok(())
    }

    /// Moves all that `absorbed` holds to `survivor`, and leaves a pointer behind.
    fn merge(&mut self, survivor: PartyNo, absorbed: PartyNo) -> TxResult<()> {
        let places = self.rows.range(Place::all_in(absorbed))?;
        let places = places.map(|entry| Ok(Place::from(entry?.0.value())));
        for old in places.collect::<TxResult<Vec<_>>>()? {
            let Some((mut row, unread)) = self.remove(old)? else { continue };
            let mut place = Place { chat: survivor, ..old };
            if let Some((twin_place, twin)) = self.twin(survivor, &row)? {
                let copy = std::mem::replace(&mut row, twin);
                self.combine(&mut row, copy)?;
                place = twin_place;
            }
            self.put(place, &row)?;
            if unread {
                self.set_unread(place, true)?;
            }
        }
        while let Some((key, addon)) =
            self.next_waiting(&((absorbed, 0, 0)..=(absorbed, u64::MAX, u32::MAX)))?
        {
            self.waiting.remove(key)?;
            self.keep_waiting(survivor, &addon)?;
        }
        let pointer = Party { no: absorbed, merged_into: Some(survivor), ..Party::default() };
        let gone = std::mem::replace(self.party(absorbed)?, pointer);
        let party = self.party(survivor)?;
        party.absorbed.extend(gone.absorbed.into_iter().chain([absorbed]));
        party.alias.absorb(gone.alias);
        party.agent_alias.absorb(gone.agent_alias);
        party.book_name.absorb(gone.book_name);
        party.push_name.absorb(gone.push_name);
        party.verified_name.absorb(gone.verified_name);
        party.title.absorb(gone.title);
        absorb_chat(&mut party.chat, gone.chat);
        let chat = party.chat.clone();
        if chat.read_through > 0 {
            self.read_through(Place { chat: survivor, time: chat.read_through, seq: 0 })?;
        }
        if chat.reported_unread.at_ms > 0 {
            self.recount.insert(survivor);
        }
        self.drop_cleared(survivor, key_time(chat.cleared.value))?;
        self.merged = true;
        Ok(())
    }

    /// A chat that was cleared under one id is cleared under the other too.
    fn drop_cleared(&mut self, chat: PartyNo, through: u32) -> TxResult<()> {
        let mut doomed = Vec::new();
        for entry in self.rows.range((chat, 0, 0)..(chat, through, 0))? {
            let (key, value) = entry?;
            let row = <super::records::Row as prost::Message>::decode(value.value())?;
            doomed.extend((!row.is_starred() && !row.imported).then(|| Place::from(key.value())));
        }
        for place in doomed {
            self.remove(place)?;
        }
        let chat = &mut self.party(chat)?.chat;
        let is_deleted = chat.deleted_through > 0 && chat.active_at <= chat.deleted_through;
        chat.listed &= chat.messages > 0 || !is_deleted;
        Ok(())
    }
}

fn absorb_chat(chat: &mut ChatState, other: ChatState) {
    chat.listed |= other.listed;
    chat.active_at = chat.active_at.max(other.active_at);
    chat.read_through = chat.read_through.max(other.read_through);
    chat.deleted_through = chat.deleted_through.max(other.deleted_through);
    chat.imported_through = chat.imported_through.max(other.imported_through);
    chat.history_complete |= other.history_complete;
    chat.more_on_phone |= other.more_on_phone;
    chat.reported_unread.absorb(other.reported_unread);
    chat.marked_unread.absorb(other.marked_unread);
    chat.cleared.absorb(other.cleared);
    chat.muted.absorb(other.muted);
    chat.archived.absorb(other.archived);
    chat.pinned.absorb(other.pinned);
    chat.timer.absorb(other.timer);
    for (id, mark) in other.labels {
        chat.labels.entry(id).or_default().absorb(mark);
    }
}
