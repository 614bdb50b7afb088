//! Edits, deletions, reactions, votes and receipts: who may make them, and how they wait for a
//! message that has not come.

use std::ops::RangeInclusive;

use prost::Message;
use redb::{ReadableTable, ReadableTableMetadata};
use wa_proto::v1::{CallOutcome, ChangeKind, MessageKind};

use super::facts::Sealed;
use super::records::{Action, Addon, Mark, Roster, Row, supersedes};
use super::tables::{IdKey, ME, NOBODY, PartyNo, Place, id_hash, id_range};
use super::writer::Writer;
use crate::ids::ChatId;
use crate::store::{TxResult, decoded};

/// A stranger can invent add-ons without end; a real message has a few per person.
const MAX_WAITING_PER_MESSAGE: usize = 4096;
const MAX_WAITING: usize = 50_000;

#[derive(PartialEq, Eq)]
enum Verdict {
    Done,
    /// It may apply later: its message, a secret or an identity is not known yet.
    Keep,
}

impl Writer<'_> {
    pub(super) fn addon(&mut self, chat: PartyNo, addon: &Addon) -> TxResult<()> {
        // In a phone's backup it follows its message, so one without has lost it to a deletion.
        if self.apply(chat, addon)? == Verdict::Keep && !self.source.is_phone_backup() {
            self.keep_waiting(chat, addon)?;
        }
        Ok(())
    }

    pub(super) fn keep_waiting(&mut self, chat: PartyNo, addon: &Addon) -> TxResult<()> {
        let encoded = addon.encode_to_vec();
        for (index, entry) in self.waiting.range(id_range(chat, &addon.target))?.enumerate() {
            if entry?.1.value() == encoded || index >= MAX_WAITING_PER_MESSAGE {
                return Ok(());
            }
        }
        let key = (chat, id_hash(&addon.target), self.next_seq()?);
        self.waiting.insert(key, encoded.as_slice())?;
        if self.waiting.len()?.is_multiple_of(MAX_WAITING as u64) {
            self.forget_old_waiting()?;
        }
        Ok(())
    }

    /// The first waiting add-on among these keys. They are taken one at a time, as some are large.
    pub(super) fn next_waiting(
        &self,
        keys: &RangeInclusive<IdKey>,
    ) -> TxResult<Option<(IdKey, Addon)>> {
        // Every new message asks, and this answer costs no search.
        if self.waiting.is_empty()? {
            return Ok(None);
        }
        let Some((key, value)) = self.waiting.range(keys)?.next().transpose()? else {
            return Ok(None);
        };
        Ok(Some((key.value(), Addon::decode(value.value())?)))
    }

    pub(super) fn retry_waiting(&mut self, mut keys: RangeInclusive<IdKey>) -> TxResult<()> {
        while let Some((key, addon)) = self.next_waiting(&keys)? {
            if self.apply(key.0, &addon)? == Verdict::Done {
                self.waiting.remove(key)?;
            }
            keys = (key.0, key.1, key.2.saturating_add(1))..=*keys.end();
        }
        Ok(())
    }

    /// Many never find a message, such as the receipts for a reaction. The older half goes, but
    /// for what the owner did.
    fn forget_old_waiting(&mut self) -> TxResult<()> {
        let is_owners = |value: &[u8]| {
            let action = Addon::decode(value).ok().and_then(|addon| addon.action);
            matches!(action, Some(Action::Hide(()) | Action::Star(_)))
        };
        let mut ages = Vec::new();
        for entry in self.waiting.range(..)? {
            let (key, value) = entry?;
            ages.extend((!is_owners(value.value())).then(|| key.value().2));
        }
        ages.sort_unstable();
        let Some(&last) = ages.iter().rev().nth(MAX_WAITING / 2) else { return Ok(()) };
        Ok(self.waiting.retain(|key, value| key.2 > last || is_owners(value))?)
    }

    fn apply(&mut self, chat: PartyNo, addon: &Addon) -> TxResult<Verdict> {
        let Some(action) = &addon.action else { return Ok(Verdict::Keep) };
        let Some((place, mut row)) = self.target(chat, addon)? else { return Ok(Verdict::Keep) };
        let before = row.clone();
        let at_ms = addon.at_ms;
        let by_author = self.is_same(row.sender, addon.actor)?;
        let kind = row.content.kind();
        let change = match action {
            Action::Hide(()) => {
                self.remove(place)?;
                self.announce(ChangeKind::Delete, chat, ME, Some(&row))?;
                // It stays behind, so that no later copy brings the message back.
                return Ok(Verdict::Keep);
            }
            Action::Read(()) => {
                if self.read_through(place)? {
                    self.announce(ChangeKind::Chat, chat, ME, None)?;
                }
                return Ok(Verdict::Done);
            }
            Action::Deliver(delivery) => {
                if row.sender == ME {
                    row.delivery = row.delivery.max(*delivery);
                }
                ChangeKind::Receipt
            }
            Action::Star(on) => {
                row.starred.get_or_insert_default().set(at_ms, (*on).into());
                ChangeKind::Update
            }
            Action::Pin(until) => {
                row.pinned.get_or_insert_default().set(at_ms, *until);
                ChangeKind::Update
            }
            _ if row.deleted => return Ok(Verdict::Done),
            Action::Revoke(()) | Action::Edit(_) | Action::ReplaceFile(_) if !by_author => {
                let actor = self.party(addon.actor)?.clone();
                let undecided = self.party(row.sender)?.may_be(&actor);
                return Ok(if undecided { Verdict::Keep } else { Verdict::Done });
            }
            Action::RevokeAsAdmin(()) | Action::Revoke(()) => {
                match if by_author { Some(true) } else { self.is_admin(chat, addon.actor)? } {
                    Some(true) if kind != MessageKind::Event => row.erase(),
                    Some(_) => return Ok(Verdict::Done),
                    None => return Ok(Verdict::Keep),
                }
                ChangeKind::Delete
            }
            Action::React(emoji) => {
                let emoji = emoji.clone();
                let via = addon.via.clone();
                let mark = Mark { by: addon.actor, at_ms, emoji, choices: vec![], via };
                self.mark(&mut row.reactions, mark)?;
                if row.sender == ME && self.source.is_news() {
                    self.unarchive_for_message(chat, at_ms / 1000)?;
                }
                ChangeKind::Reaction
            }
            _ if kind == MessageKind::Undecryptable => return Ok(Verdict::Keep),
            Action::Edit(new) => {
                use MessageKind::{Business, CalendarEvent, Document, Image, Text, Video};
                let fits = match new.calendar_event {
                    Some(_) => kind == CalendarEvent,
                    None => matches!(kind, Text | Image | Video | Document | Business),
                };
                if fits && row.edited_at_ms.is_none_or(|edited| supersedes(at_ms, edited)) {
                    row.edited_at_ms = Some(at_ms);
                    row.content.text.clone_from(&new.text);
                    row.content.mentions.clone_from(&new.mentions);
                    row.content.truncated = new.truncated;
                    row.content.calendar_event.clone_from(&new.calendar_event);
                }
                ChangeKind::Edit
            }
            Action::ReplaceFile(sharper) => {
                if kind == sharper.kind() && matches!(kind, MessageKind::Image | MessageKind::Video)
                {
                    row.content.file.clone_from(&sharper.file);
                    row.content.raw.clone_from(&sharper.raw);
                    self.remove_stand_in(chat, &row)?;
                }
                ChangeKind::Update
            }
            Action::Vote(choices) => {
                if matches!(kind, MessageKind::Poll | MessageKind::CalendarEvent) {
                    let choices = choices.hashes.clone();
                    let vote = Mark { by: addon.actor, at_ms, choices, ..Mark::default() };
                    self.mark(&mut row.votes, vote)?;
                }
                if kind == MessageKind::Poll { ChangeKind::Vote } else { ChangeKind::Update }
            }
            Action::EndCall(end) => {
                // The outcomes are ordered by how much they tell: a caller also hangs up a call
                // that was answered on the phone.
                if let Some(call) = &mut row.content.call {
                    call.set_outcome(call.outcome().max(end.outcome()).max(CallOutcome::Rang));
                    call.seconds = call.seconds.max(end.seconds);
                }
                ChangeKind::Update
            }
            Action::Sealed(bytes) => {
                return match self.open(bytes, addon, &row)? {
                    action @ Some(_) => self.apply(chat, &Addon { action, ..addon.clone() }),
                    None => Ok(Verdict::Keep),
                };
            }
        };
        if row != before {
            self.put(place, &row)?;
            self.announce(change, place.chat, addon.actor, Some(&row))?;
        }
        Ok(Verdict::Done)
    }

    /// History shows a sharper file as a message of its own while its parent is missing.
    fn remove_stand_in(&mut self, chat: PartyNo, parent: &Row) -> TxResult<()> {
        let Some(mut file) = parent.content.file.clone() else { return Ok(()) };
        let Some(carrier) = file.carrier.take() else { return Ok(()) };
        for (place, row) in self.rows_with_id(chat, &carrier)? {
            let has_same_file = row.id != parent.id && row.content.file.as_ref() == Some(&file);
            if has_same_file && self.is_same(row.sender, parent.sender)? {
                self.remove(place)?;
                self.announce(ChangeKind::Delete, chat, row.sender, Some(&row))?;
            }
        }
        Ok(())
    }

    /// The row that an add-on means. Where senders share an id, its claim of an author decides.
    fn target(&mut self, chat: PartyNo, addon: &Addon) -> TxResult<Option<(Place, Row)>> {
        let mut rows = self.rows_with_id(chat, &addon.target)?;
        // The end of a group's call names only the caller.
        if rows.is_empty() && matches!(addon.action, Some(Action::EndCall(_))) {
            for entry in self.calls.range(..)?.rev().take(8) {
                rows.extend(self.rows_with_id(entry?.1.value(), &addon.target)?);
            }
        }
        for index in 1..rows.len() {
            if addon.author != NOBODY && self.is_same(rows[index].1.sender, addon.author)? {
                return Ok(Some(rows.swap_remove(index)));
            }
        }
        Ok(rows.into_iter().next())
    }

    /// Keeps the latest mark of each person.
    fn mark(&mut self, marks: &mut Vec<Mark>, new: Mark) -> TxResult<()> {
        for mark in marks.iter_mut() {
            if self.is_same(mark.by, new.by)? {
                if supersedes(new.at_ms, mark.at_ms) {
                    *mark = Mark { by: mark.by, ..new };
                }
                return Ok(());
            }
        }
        marks.push(new);
        Ok(())
    }

    /// `None` while that cannot be told.
    fn is_admin(&mut self, chat: PartyNo, person: PartyNo) -> TxResult<Option<bool>> {
        match self.party(chat)?.chat_id().server() {
            crate::ids::Server::Group => {}
            // Only its admins can write to a channel at all.
            server => return Ok(Some(server == crate::ids::Server::Channel)),
        }
        let Some(roster) = decoded::<Roster>(self.rosters.get(chat)?)? else { return Ok(None) };
        let person = self.party(person)?.clone();
        let mut verdict = Some(false);
        for admin in roster.admins {
            let admin = self.party(admin)?;
            if admin.no == person.no {
                return Ok(Some(true));
            }
            verdict = verdict.filter(|_| !admin.may_be(&person));
        }
        Ok(verdict)
    }

    fn open(&mut self, bytes: &[u8], addon: &Addon, row: &Row) -> TxResult<Option<Action>> {
        let Some(secret) = &row.content.secret else { return Ok(None) };
        let mut ids_of = |no| -> TxResult<Vec<ChatId>> {
            let party = self.party(no)?;
            let phone = party.phone_id.as_ref().filter(|&phone| *phone != party.id);
            Ok([&party.id].into_iter().chain(phone).map(|id| ChatId::stored(id)).collect())
        };
        let mut author_ids = ids_of(row.sender)?;
        author_ids.extend(ids_of(addon.author)?.into_iter().filter(ChatId::is_person));
        author_ids.dedup();
        let actor_ids = ids_of(addon.actor)?;
        let sealed = Sealed { bytes, secret, target: &row.id, author_ids, actor_ids };
        Ok((self.unseal)(&sealed).filter(|action| !matches!(action, Action::Sealed(_))))
    }
}
