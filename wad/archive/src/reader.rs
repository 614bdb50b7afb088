//! One snapshot of the archive, as far as its viewer may see it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Bound;
use std::rc::Rc;

use prost::Message;
use redb::{
    KeyRange, ReadOnlyTable, ReadTransaction, ReadableTable, ReadableTableMetadata, TableDefinition,
};
use wa_common::error::quoted;
use wa_common::{Error, Reason};

use super::names;
use super::records::{Chunk, Draft, Header, Party, Roster, Row};
use super::tables::{self, Bytes, ME, OrderKey, PartyNo, Place, PlaceKey};
use super::viewer::{Viewer, Visible};
use crate::ids::{ChatId, MessageId};
use crate::store::{TxResult, decoded};

pub struct Reader<'tx> {
    pub(super) tx: &'tx ReadTransaction,
    pub(super) now: i64,
    pub(super) names: &'tx names::Cache,
    pub(super) viewer: Viewer<'tx>,
    /// Set for a grant.
    pub(super) visible: Option<Visible<'tx>>,
    parties: ReadOnlyTable<PartyNo, Bytes>,
    party_ids: ReadOnlyTable<&'static str, PartyNo>,
    rows: ReadOnlyTable<PlaceKey, Bytes>,
    /// A page names the same few people again and again.
    seen: RefCell<HashMap<PartyNo, Rc<Party>>>,
}

impl<'tx> Reader<'tx> {
    pub(super) fn new(tx: &'tx ReadTransaction, names: &'tx names::Cache) -> TxResult<Self> {
        Ok(Self {
            tx,
            now: jiff::Timestamp::now().as_second(),
            names,
            viewer: Viewer::Owner,
            visible: None,
            parties: tx.open_table(tables::PARTIES)?,
            party_ids: tx.open_table(tables::PARTY_IDS)?,
            rows: tx.open_table(tables::ROWS)?,
            seen: RefCell::default(),
        })
    }

    pub(super) fn narrowed(mut self, viewer: Viewer<'tx>) -> TxResult<Self> {
        if let Viewer::Grant(access) = viewer {
            self.visible = Some(Visible::of(access, &self)?);
        }
        self.viewer = viewer;
        Ok(self)
    }

    pub fn header(&self) -> TxResult<Header> {
        tables::load_header(&self.tx.open_table(tables::HEADER)?)
    }

    pub fn row_count(&self) -> TxResult<u64> {
        let Some(chats) = self.only_chats() else { return Ok(self.rows.len()?) };
        let mut count = 0;
        for &no in chats {
            let party = self.party(no)?;
            if party.no == no {
                count += party.chat.messages;
            }
        }
        Ok(count)
    }

    /// The party that `no` is now. A number comes only from what the viewer has seen.
    pub fn party(&self, no: PartyNo) -> TxResult<Rc<Party>> {
        if let Some(party) = self.seen.borrow().get(&no) {
            return Ok(Rc::clone(party));
        }
        let mut party = tables::load_party(&self.parties, no)?;
        while let Some(survivor) = party.merged_into {
            party = tables::load_party(&self.parties, survivor)?;
        }
        Ok(Rc::clone(self.seen.borrow_mut().entry(no).or_insert(party.into())))
    }

    pub fn party_of(&self, id: &ChatId) -> TxResult<Option<Rc<Party>>> {
        match self.any_party_of(id)? {
            Some(party) if self.knows_person(&party)? => Ok(Some(party)),
            _ => Ok(None),
        }
    }

    fn any_party_of(&self, id: &ChatId) -> TxResult<Option<Rc<Party>>> {
        self.party_ids.get(id.as_str())?.map(|no| self.party(no.value())).transpose()
    }

    pub fn party_or_unknown(&self, id: &ChatId) -> TxResult<Rc<Party>> {
        Ok(self.party_of(id)?.unwrap_or_else(|| Party::unknown(id).into()))
    }

    /// The account, once one was linked.
    pub fn account(&self) -> TxResult<Option<Rc<Party>>> {
        Ok(Some(self.party(ME)?).filter(|me| !me.id.is_empty()))
    }

    /// Whether two ids name one chat.
    pub fn is_same(&self, one: &ChatId, other: &ChatId) -> TxResult<bool> {
        let number = |id| -> TxResult<_> { Ok(self.party_of(id)?.map(|party| party.no)) };
        Ok(one == other || number(one)?.is_some_and(|no| number(other).ok() == Some(Some(no))))
    }

    pub fn row(&self, place: Place) -> TxResult<Option<Row>> {
        if !self.reads(place.chat) {
            return Ok(None);
        }
        tables::load_row(&self.rows, place)
    }

    /// Rows in the order of their places.
    pub fn rows(
        &self,
        keys: impl KeyRange<PlaceKey>,
    ) -> TxResult<impl DoubleEndedIterator<Item = TxResult<(Place, Row)>>> {
        let readable = self.rows.range(keys)?.filter(|entry| match entry {
            Ok((key, _)) => self.reads(key.value().0),
            Err(_) => true,
        });
        Ok(readable.map(|entry| {
            let (key, value) = entry?;
            Ok((key.value().into(), Row::decode(value.value())?))
        }))
    }

    pub fn rows_with_id(&self, chat: PartyNo, id: &str) -> TxResult<Vec<(Place, Row)>> {
        if !self.reads(chat) {
            return Ok(Vec::new());
        }
        tables::rows_with_id(&self.tx.open_table(tables::ROW_IDS)?, &self.rows, chat, id)
    }

    /// The message that a write has just made, even in a chat that the viewer may not read. `id`
    /// must come from the viewer's own operation.
    pub fn sent_row(&self, chat: &ChatId, id: &str) -> TxResult<Option<(Place, Row)>> {
        let Some(chat) = self.any_party_of(chat)? else { return Ok(None) };
        let ids = self.tx.open_table(tables::ROW_IDS)?;
        let rows = tables::rows_with_id(&ids, &self.rows, chat.no, id)?;
        let mut own = rows.into_iter().find(|(_, row)| row.sender == ME);
        if let Some((_, row)) = &mut own
            && !self.reads(chat.no)
        {
            row.reactions.clear();
            row.votes.clear();
        }
        Ok(own)
    }

    /// The message that a caller names. Where senders share an id, the first one keeps it.
    pub fn find(&self, chat: &Party, id: &str) -> TxResult<(Place, Row)> {
        self.rows_with_id(chat.no, id.trim())?.into_iter().next().ok_or_else(|| {
            let message = format!(
                "The archive holds no message {} in the chat {}. `messages list` shows the ids, \
                 and `messages sync` fetches older messages.",
                quoted(id),
                chat.id
            );
            Error::new(Reason::MessageNotFound, message).detail("chat_id", &chat.id).into()
        })
    }

    /// The places of a chat's unread rows, newest first.
    pub fn unread(&self, chat: PartyNo, most: usize) -> TxResult<Vec<Place>> {
        if !self.reads(chat) {
            return Ok(Vec::new());
        }
        let table = self.tx.open_table(tables::UNREAD)?;
        let newest = table.range(Place::all_in(chat))?.rev().take(most);
        newest.map(|entry| Ok(entry?.0.value().into())).collect()
    }

    /// Whether the other side of a chat ever wrote in it.
    pub fn has_written(&self, chat: PartyNo) -> TxResult<bool> {
        for entry in self.rows(Place::all_in(chat))?.rev() {
            if entry?.1.wants_reading() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Up to `most` listed chats that `keep` accepts, in the order of the list, behind `after`.
    pub fn chats(
        &self,
        after: Option<OrderKey>,
        most: usize,
        keep: impl Fn(&Party) -> bool,
    ) -> TxResult<Vec<(OrderKey, Rc<Party>)>> {
        self.chats_in(tables::CHAT_ORDER, after, most, keep)
    }

    /// The same, of those that have unread messages or are marked as unread.
    pub fn unread_chats(
        &self,
        after: Option<OrderKey>,
        most: usize,
        keep: impl Fn(&Party) -> bool,
    ) -> TxResult<Vec<(OrderKey, Rc<Party>)>> {
        self.chats_in(tables::UNREAD_CHATS, after, most, keep)
    }

    fn chats_in(
        &self,
        table: TableDefinition<OrderKey, ()>,
        after: Option<OrderKey>,
        most: usize,
        keep: impl Fn(&Party) -> bool,
    ) -> TxResult<Vec<(OrderKey, Rc<Party>)>> {
        let table = self.tx.open_table(table)?;
        let mut chats = Vec::new();
        for entry in table.range(below(after))?.rev() {
            let key = entry?.0.value();
            if !self.reads(key.2) {
                continue;
            }
            chats.extend(Some((key, self.party(key.2)?)).filter(|(_, party)| keep(party)));
            if chats.len() == most {
                break;
            }
        }
        Ok(chats)
    }

    /// How many other chats are pinned. WhatsApp's limit counts those that the viewer cannot see.
    pub fn pinned_beside(&self, chat: PartyNo) -> TxResult<usize> {
        let mut count = 0;
        for entry in self.tx.open_table(tables::CHAT_ORDER)?.range((true, 0, 0)..)? {
            count += usize::from(entry?.0.value().2 != chat);
        }
        Ok(count)
    }

    /// The places of up to `most` calls before `before`, newest first.
    pub fn calls(&self, before: Option<(u32, u32)>, most: usize) -> TxResult<Vec<Place>> {
        let table = self.tx.open_table(tables::CALLS)?;
        let mut places = Vec::new();
        for entry in table.range(below(before))?.rev() {
            if places.len() == most {
                break;
            }
            let (key, chat) = entry?;
            if self.reads(chat.value()) {
                places.push(Place { chat: chat.value(), time: key.value().0, seq: key.value().1 });
            }
        }
        Ok(places)
    }

    pub fn roster(&self, group: PartyNo) -> TxResult<Option<Roster>> {
        if !self.reads(group) {
            return Ok(None);
        }
        decoded(self.tx.open_table(tables::ROSTERS)?.get(group)?)
    }

    /// The history chunks that are announced and not stored, in the order of their announcement.
    pub fn pending_chunks(&self) -> TxResult<Vec<(MessageId, Chunk)>> {
        let mut chunks: Vec<(_, Chunk)> = self.by_id(tables::CHUNKS)?;
        chunks.retain(|(_, chunk)| chunk.pointer.is_some());
        chunks.sort_by_key(|(_, chunk)| chunk.announced_at);
        Ok(chunks)
    }

    pub fn chunk(&self, id: &MessageId) -> TxResult<Option<Chunk>> {
        decoded(self.tx.open_table(tables::CHUNKS)?.get(id.as_str())?)
    }

    pub fn drafts(&self) -> TxResult<Vec<(MessageId, Draft)>> {
        self.by_id(tables::DRAFTS)
    }

    /// The ids of the drafts that go before this message, in one write with it.
    pub fn drafts_before(&self, last: &MessageId) -> TxResult<Vec<MessageId>> {
        let mut drafts = self.drafts()?;
        drafts.retain(|(_, draft)| draft.precedes.as_deref() == Some(last.as_str()));
        Ok(drafts.into_iter().map(|(id, _)| id).collect())
    }

    pub fn draft(&self, id: &MessageId) -> TxResult<Option<Draft>> {
        decoded(self.tx.open_table(tables::DRAFTS)?.get(id.as_str())?)
    }

    fn by_id<T: Message + Default>(
        &self,
        table: TableDefinition<&'static str, Bytes>,
    ) -> TxResult<Vec<(MessageId, T)>> {
        let table = self.tx.open_table(table)?;
        let entries = table.range(..)?;
        entries
            .map(|entry| {
                let (id, value) = entry?;
                Ok((MessageId::new(id.value()), T::decode(value.value())?))
            })
            .collect()
    }
}

/// All keys below `key`, or all keys.
fn below<K>(key: Option<K>) -> (Bound<K>, Bound<K>) {
    (Bound::Unbounded, key.map_or(Bound::Unbounded, Bound::Excluded))
}
