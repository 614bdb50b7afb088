//! The one way in for live, backlog, history and imported facts.

use prost::Message;
use redb::ReadableTable;
use wa_proto::v1::{ChangeKind, MessageKind};

use super::facts::{ChunkState, Fact, NewMessage, Source};
use super::records::{Addon, Change, Chunk, Row};
use super::tables::{ME, NOBODY, PartyNo, Place, STATUS, id_range, key_time};
use super::writer::Writer;
use crate::ids::MessageId;
use crate::store::{TxResult, decoded};

impl Writer<'_> {
    /// Takes in facts. Returns how many rows were new.
    pub fn ingest(&mut self, source: Source, facts: &[Fact]) -> TxResult<u64> {
        self.source = source;
        let before = self.added;
        facts.iter().try_for_each(|fact| self.take(fact))?;
        self.finish_batch()?;
        Ok(self.added - before)
    }

    /// Does the work that is cheaper once per batch than once per fact.
    pub(super) fn finish_batch(&mut self) -> TxResult<()> {
        if std::mem::take(&mut self.merged) {
            self.retry_waiting((0, 0, 0)..=(PartyNo::MAX, u64::MAX, u32::MAX))?;
        }
        while let Some(chat) = self.recount.pop_first() {
            self.spread_reported_unread(chat)?;
        }
        Ok(())
    }

    fn take(&mut self, fact: &Fact) -> TxResult<()> {
        match fact {
            Fact::OwnId(id) => self.own_id(id),
            Fact::SamePerson { phone, lid } => self.same_person(phone, lid),
            Fact::Spelling { typed, id } => self.spelling(typed, id),
            Fact::Message(message) => self.message(message),
            Fact::Addon(new) => {
                let chat = self.enlist(&new.chat)?;
                let addon = Addon {
                    target: new.target.to_string(),
                    actor: self.who(&new.actor)?,
                    author: self.who(&new.author)?,
                    at_ms: new.at_ms,
                    action: Some(new.action.clone()),
                    via: new.via.as_ref().map(ToString::to_string),
                };
                self.addon(chat, &addon)
            }
            Fact::Party { id, at_ms, change } => {
                let party = self.enlist(id)?;
                if self.source.is_phone_backup() && !self.fills_a_blank(party, change)? {
                    return Ok(());
                }
                self.change_party(party, *at_ms, change)
            }
            Fact::Chunk { id, state } => self.chunk(id, state),
            Fact::Linked => {
                let totals = &mut self.header.history;
                totals.progress = None;
                totals.full_progress = None;
                Ok(())
            }
            Fact::MessagesUnarchive { at_ms, on } => {
                self.header.messages_unarchive.set(*at_ms, (*on).into());
                Ok(())
            }
            Fact::Label { id, at_ms, name } => {
                self.header.labels.entry(id.clone()).or_default().set(*at_ms, name.clone());
                Ok(())
            }
            Fact::StateRead(place) => {
                self.header.state_places.retain(|known| known.collection != place.collection);
                self.header.state_places.push(place.clone());
                Ok(())
            }
            Fact::Draft { id, draft: Some(draft) } => {
                self.drafts.insert(id.as_str(), draft.encode_to_vec().as_slice())?;
                Ok(())
            }
            Fact::OutboxEnded { chat, operation } => {
                let change = Change {
                    kind: ChangeKind::Outbox.into(),
                    chat: self.enlist(chat)?,
                    actor: ME,
                    operation: Some(operation.clone()),
                    ..Change::default()
                };
                self.append_to_feed(change)
            }
            Fact::Draft { id, draft: None } => Ok(self.drafts.remove(id.as_str()).map(drop)?),
        }
    }

    fn message(&mut self, new: &NewMessage) -> TxResult<()> {
        let chat = self.enlist(&new.chat)?;
        let sender = self.who(&new.sender)?;
        let time = key_time(new.time);
        let mut row = Row {
            id: new.id.to_string(),
            sender,
            content: new.content.clone(),
            delivery: new.delivery.into(),
            deleted: new.deleted,
            imported: self.source == Source::Import,
            ..Row::default()
        };
        let twin = self.twin(chat, &row)?;
        if twin.is_none() && self.was_removed(chat, new)? {
            return Ok(());
        }
        let (place, known) = match twin {
            Some((place, known)) => (place, Some(known)),
            None => (Place { chat, time, seq: self.next_seq()? }, None),
        };
        let first_news = self.source.is_news() && known.as_ref().is_none_or(|row| !row.announced);
        let mut gained_content = false;
        if let Some(known) = &known {
            let copy = std::mem::replace(&mut row, known.clone());
            gained_content = self.combine(&mut row, copy)?;
        } else {
            self.enlist_imported(chat, time, &mut row)?;
            self.added += 1;
        }
        row.announced |= first_news;
        if known.as_ref() == Some(&row) {
            return Ok(());
        }
        self.put(place, &row)?;
        if !self.source.is_phone_backup() {
            self.note_arrival(place, &row, known.is_none())?;
        }
        if first_news || gained_content {
            let kind = if chat == STATUS { ChangeKind::Status } else { ChangeKind::Message };
            self.announce(kind, chat, sender, Some(&row))?;
        }
        if first_news && row.content.kind() != MessageKind::Event {
            self.unarchive_for_message(chat, new.time)?;
        }
        if row.content.call.is_some() {
            // The end of a group's call waits in the chat with its caller.
            self.retry_waiting(id_range(sender, &row.id))?;
        }
        self.retry_waiting(id_range(chat, &row.id))
    }

    /// The stored copy of `row`, if there is one.
    pub(super) fn twin(&mut self, chat: PartyNo, row: &Row) -> TxResult<Option<(Place, Row)>> {
        for (place, known) in self.rows_with_id(chat, &row.id)? {
            let sender = self.party(row.sender)?.clone();
            let is_unnamed = known.sender == NOBODY || row.sender == NOBODY;
            if is_unnamed || self.party(known.sender)?.may_be(&sender) {
                return Ok(Some((place, known)));
            }
        }
        Ok(None)
    }

    /// A clearing reaches through a whole second. News from that second came after it.
    fn was_removed(&mut self, chat: PartyNo, new: &NewMessage) -> TxResult<bool> {
        let time = key_time(new.time);
        let cleared = self.party(chat)?.chat.cleared.clone();
        let through = key_time(cleared.value);
        let is_covered = time <= through && through > 0;
        Ok(match self.source {
            Source::Live | Source::Backlog => time < through && !new.spared,
            Source::History => is_covered && !new.spared,
            Source::Import => false,
            Source::PhoneBackup { as_of_ms } => {
                let was_spared = new.spared && as_of_ms > cleared.at_ms;
                (is_covered && !was_spared) || self.is_hidden(chat, new.id.as_str())?
            }
        })
    }

    /// Adds to `row` what another copy of it knows. Returns whether a placeholder was filled.
    pub(super) fn combine(&mut self, row: &mut Row, copy: Row) -> TxResult<bool> {
        let is_placeholder = |row: &Row| row.content.kind() == MessageKind::Undecryptable;
        // A guess that two ids are one person is enough to drop a copy, but not to believe it.
        let believed = row.sender == NOBODY || self.is_same(row.sender, copy.sender)?;
        let fills = is_placeholder(row) && !is_placeholder(&copy) && !row.deleted;
        if row.sender == NOBODY {
            row.sender = copy.sender;
        }
        row.delivery = row.delivery.max(copy.delivery);
        row.announced |= copy.announced;
        let trusted = believed || !self.source.is_news();
        if copy.deleted && trusted {
            row.erase();
        } else if !row.deleted {
            if fills && copy.sender != NOBODY {
                row.sender = copy.sender;
            }
            if fills || (trusted && copy.edited_at_ms > row.edited_at_ms) {
                row.content = copy.content;
                row.edited_at_ms = copy.edited_at_ms;
            } else if trusted && row.content.secret.is_none() {
                row.content.secret = copy.content.secret;
            }
            row.kept = row.kept.take().or(copy.kept);
            row.transcript = row.transcript.take().or(copy.transcript);
            row.reactions.extend(copy.reactions);
            row.votes.extend(copy.votes);
        }
        for (own, other) in [(&mut row.starred, copy.starred), (&mut row.pinned, copy.pinned)] {
            if let Some(other) = other {
                own.get_or_insert_default().absorb(other);
            }
        }
        Ok(fills)
    }

    fn chunk(&mut self, id: &MessageId, state: &ChunkState) -> TxResult<()> {
        let known = decoded::<Chunk>(self.chunks.get(id.as_str())?)?;
        let was_pending = known.as_ref().is_some_and(|chunk| chunk.pointer.is_some());
        let was_lost = known.as_ref().is_some_and(|chunk| chunk.lost);
        if known.is_some() && !was_pending && !was_lost {
            return Ok(());
        }
        let totals = &mut self.header.history;
        totals.pending -= u64::from(was_pending);
        totals.lost -= u64::from(was_lost);
        let chunk = match state {
            ChunkState::Announced { pointer, at } => {
                totals.pending += 1;
                Chunk { pointer: Some(pointer.clone()), announced_at: *at, lost: false }
            }
            ChunkState::Stored { messages, progress, full_progress } => {
                totals.stored += 1;
                totals.messages += messages;
                totals.progress = totals.progress.max(*progress);
                totals.full_progress = totals.full_progress.max(*full_progress);
                Chunk::default()
            }
            ChunkState::Lost => {
                totals.lost += 1;
                Chunk { lost: true, ..Chunk::default() }
            }
        };
        self.chunks.insert(id.as_str(), chunk.encode_to_vec().as_slice())?;
        Ok(())
    }
}
