//! One write transaction on the archive: its tables, and the two places where rows change.

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;

use prost::Message;
use redb::{ReadableTable, Table, WriteTransaction};
use wa_common::locked;
use wa_proto::v1::{ChangeKind, MessageKind};
use wad_runtime::clock::now_ms;

use super::edits::{Edit, Edits};
use super::facts::{Source, Unseal, Who};
use super::feed::{Position, Retention};
use super::names;
use super::records::{Change, Header, Party, Row};
use super::tables::{self, Bytes, IdKey, ME, NOBODY, NameKey, OrderKey, PartyNo, Place, PlaceKey};
use crate::ids::ChatId;
use crate::store::{Abort, TxResult};

pub struct Writer<'tx> {
    pub(super) header: Header,
    pub(super) source: Source,
    pub(super) unseal: Unseal,
    /// Rows that this transaction added.
    pub(super) added: u64,
    /// Two parties became one, so waiting add-ons may now apply.
    pub(super) merged: bool,
    /// Chats whose reported unread count must be spread over their rows again.
    pub(super) recount: BTreeSet<PartyNo>,
    /// The kept files that have lost their last row, by their SHA-256.
    pub(super) released: Vec<Vec<u8>>,
    /// Parties as they will be stored by `finish`, which spares a rewrite for every message.
    touched: HashMap<PartyNo, Party>,
    /// The entries of `party_ids` that were asked for, as every message asks for two.
    numbers: HashMap<ChatId, PartyNo>,
    edits: Edits,
    edit_log: Table<'tx, u64, Bytes>,
    header_table: Table<'tx, (), Bytes>,
    parties: Table<'tx, PartyNo, Bytes>,
    party_ids: Table<'tx, &'static str, PartyNo>,
    names: Table<'tx, NameKey, &'static str>,
    chat_order: Table<'tx, OrderKey, ()>,
    unread_chats: Table<'tx, OrderKey, ()>,
    row_ids: Table<'tx, IdKey, u32>,
    pub(super) calls: Table<'tx, (u32, u32), PartyNo>,
    feed: Table<'tx, u64, Bytes>,
    /// Only `put` and `remove` change it.
    pub(super) rows: Table<'tx, PlaceKey, Bytes>,
    pub(super) rosters: Table<'tx, PartyNo, Bytes>,
    pub(super) unread: Table<'tx, PlaceKey, ()>,
    pub(super) waiting: Table<'tx, IdKey, Bytes>,
    pub(super) chunks: Table<'tx, &'static str, Bytes>,
    pub(super) drafts: Table<'tx, &'static str, Bytes>,
    pub(super) kept: Table<'tx, Bytes, u32>,
    pub(super) set_aside: Table<'tx, [u8; 32], Bytes>,
}

impl<'tx> Writer<'tx> {
    pub(super) fn new(tx: &'tx WriteTransaction, unseal: Unseal) -> TxResult<Self> {
        let header_table = tx.open_table(tables::HEADER)?;
        Ok(Self {
            header: tables::load_header(&header_table)?,
            source: Source::Import,
            unseal,
            added: 0,
            merged: false,
            recount: BTreeSet::new(),
            released: Vec::new(),
            touched: HashMap::new(),
            numbers: HashMap::new(),
            edits: Edits::default(),
            edit_log: tx.open_table(tables::EDITS)?,
            header_table,
            parties: tx.open_table(tables::PARTIES)?,
            names: tx.open_table(tables::NAMES)?,
            chat_order: tx.open_table(tables::CHAT_ORDER)?,
            unread_chats: tx.open_table(tables::UNREAD_CHATS)?,
            row_ids: tx.open_table(tables::ROW_IDS)?,
            calls: tx.open_table(tables::CALLS)?,
            feed: tx.open_table(tables::FEED)?,
            rows: tx.open_table(tables::ROWS)?,
            party_ids: tx.open_table(tables::PARTY_IDS)?,
            rosters: tx.open_table(tables::ROSTERS)?,
            unread: tx.open_table(tables::UNREAD)?,
            waiting: tx.open_table(tables::WAITING)?,
            chunks: tx.open_table(tables::CHUNKS)?,
            drafts: tx.open_table(tables::DRAFTS)?,
            kept: tx.open_table(tables::KEPT)?,
            set_aside: tx.open_table(tables::SET_ASIDE)?,
        })
    }

    /// The party that `no` is now. Changes to it are stored.
    pub(super) fn party(&mut self, mut no: PartyNo) -> TxResult<&mut Party> {
        while let Some(survivor) = self.party_itself(no)?.merged_into {
            no = survivor;
        }
        self.party_itself(no)
    }

    fn party_itself(&mut self, no: PartyNo) -> TxResult<&mut Party> {
        use std::collections::hash_map::Entry;
        Ok(match self.touched.entry(no) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(slot) => slot.insert(tables::load_party(&self.parties, no)?),
        })
    }

    pub(super) fn known(&mut self, id: &ChatId) -> TxResult<Option<PartyNo>> {
        if let Some(&no) = self.numbers.get(id) {
            return Ok(Some(self.party(no)?.no));
        }
        let Some(no) = self.party_ids.get(id.as_str())?.map(|no| no.value()) else {
            return Ok(None);
        };
        self.numbers.insert(id.clone(), no);
        Ok(Some(self.party(no)?.no))
    }

    /// Makes `id` stand for the party `no`.
    pub(super) fn assign_id(&mut self, id: &ChatId, no: PartyNo) -> TxResult<()> {
        self.party_ids.insert(id.as_str(), no)?;
        self.numbers.insert(id.clone(), no);
        Ok(())
    }

    /// The party with this id, which is made if it is new.
    pub(super) fn enlist(&mut self, id: &ChatId) -> TxResult<PartyNo> {
        if let Some(no) = self.known(id)? {
            return Ok(no);
        }
        self.header.last_party += 1;
        let no = self.header.last_party;
        self.touched.insert(no, Party { no, ..Party::unknown(id) });
        self.assign_id(id, no)?;
        Ok(no)
    }

    pub(super) fn who(&mut self, who: &Who) -> TxResult<PartyNo> {
        match who {
            Who::Me => Ok(ME),
            Who::Other(id) => self.enlist(id),
            Who::Unknown => Ok(NOBODY),
        }
    }

    pub(super) fn is_same(&mut self, one: PartyNo, other: PartyNo) -> TxResult<bool> {
        Ok(one == other || self.party(one)?.no == self.party(other)?.no)
    }

    pub(super) fn next_seq(&mut self) -> TxResult<u32> {
        let next = self.header.last_seq.checked_add(1);
        self.header.last_seq = next.ok_or_else(|| Abort::Corrupt("its numbers ran out".into()))?;
        Ok(self.header.last_seq)
    }

    pub(super) fn rows_with_id(&self, chat: PartyNo, id: &str) -> TxResult<Vec<(Place, Row)>> {
        tables::rows_with_id(&self.row_ids, &self.rows, chat, id)
    }

    /// Stores a new row, or a changed one in its place.
    pub(super) fn put(&mut self, place: Place, row: &Row) -> TxResult<()> {
        let old: Option<Row> =
            crate::store::decoded(self.rows.insert(place.key(), row.encode_to_vec().as_slice())?)?;
        let is_new = old.is_none();
        self.recount_kept(old.as_ref().and_then(|old| old.kept.as_ref()), row.kept.as_ref())?;
        self.edits.note_put(place, old, row);
        if is_new {
            self.row_ids.insert((place.chat, tables::id_hash(&row.id), place.seq), place.time)?;
            let chat = &mut self.party(place.chat)?.chat;
            chat.messages += 1;
            chat.listed = place.chat != tables::STATUS;
        }
        if row.content.kind() == MessageKind::Call {
            self.calls.insert((place.time, place.seq), place.chat)?;
        }
        Ok(())
    }

    /// Removes a row. Returns it, and whether it was unread.
    pub fn remove(&mut self, place: Place) -> TxResult<Option<(Row, bool)>> {
        let Some(row) = crate::store::decoded::<Row>(self.rows.remove(place.key())?)? else {
            return Ok(None);
        };
        self.edits.note(Edit::Removed, place);
        self.recount_kept(row.kept.as_ref(), None)?;
        self.row_ids.remove((place.chat, tables::id_hash(&row.id), place.seq))?;
        self.calls.remove((place.time, place.seq))?;
        let was_unread = self.set_unread(place, false)?;
        self.party(place.chat)?.chat.messages -= 1;
        Ok(Some((row, was_unread)))
    }

    /// Adds a line to the feed, unless the facts are old ones.
    pub(super) fn announce(
        &mut self,
        kind: ChangeKind,
        chat: PartyNo,
        actor: PartyNo,
        row: Option<&Row>,
    ) -> TxResult<()> {
        if !self.source.is_news() {
            return Ok(());
        }
        let change = Change {
            kind: kind.into(),
            backlog: self.source == Source::Backlog,
            chat,
            actor,
            message_id: row.map(|row| row.id.clone()),
            sender: row.map_or(NOBODY, |row| row.sender),
            ..Change::default()
        };
        self.append_to_feed(change)
    }

    pub(super) fn append_to_feed(&mut self, mut change: Change) -> TxResult<()> {
        change.at = Some(now_ms() / 1000);
        self.header.last_change += 1;
        self.feed.insert(self.header.last_change, change.encode_to_vec().as_slice())?;
        Ok(())
    }

    /// Stores what was held back, and trims the feed. Returns the files that it released.
    pub(super) fn finish(mut self, retention: &Mutex<Retention>) -> TxResult<Vec<Vec<u8>>> {
        self.finish_batch()?;
        for party in std::mem::take(&mut self.touched).into_values() {
            self.store_party(party)?;
        }
        let expired = locked(retention).last_expired(Position::end_of(&self.header));
        if self.feed.first()?.is_some_and(|(oldest, _)| oldest.value() <= expired) {
            self.feed.retain_in(..=expired, |_, _| false)?;
        }
        self.edits.store(&mut self.edit_log)?;
        self.header_table.insert((), self.header.encode_to_vec().as_slice())?;
        Ok(self.released)
    }

    fn store_party(&mut self, mut party: Party) -> TxResult<()> {
        let newest = self.rows.range(Place::all_in(party.no))?.next_back().transpose()?;
        party.chat.last_at = newest.map(|(key, _)| key.value().1);
        let before = crate::store::decoded::<Party>(self.parties.get(party.no)?)?;
        if before.as_ref() == Some(&party) {
            return Ok(());
        }
        let before = before.unwrap_or_default();
        self.parties.insert(party.no, party.encode_to_vec().as_slice())?;
        if let Some(key) = order_key(&before) {
            self.chat_order.remove(key)?;
            self.unread_chats.remove(key)?;
        }
        if let Some(key) = order_key(&party) {
            self.chat_order.insert(key, ())?;
            if party.chat.is_unread() {
                self.unread_chats.insert(key, ())?;
            }
        }
        let old = names::entry(&before);
        let new = names::entry(&party);
        if old != new {
            self.header.names_mark = rand::random();
            if let Some((key, _)) = old {
                self.names.remove(key)?;
            }
            if let Some((key, folded)) = new {
                self.names.insert(key, folded.as_str())?;
            }
        }
        let in_book = |party: &Party| u64::from(party.book_name.text().is_some());
        self.header.contacts = self.header.contacts + in_book(&party) - in_book(&before);
        Ok(())
    }
}

fn order_key(party: &Party) -> Option<OrderKey> {
    let chat = &party.chat;
    let active = chat.last_at.unwrap_or(chat.active_at);
    chat.listed.then_some((chat.pinned.value != 0, active, party.no))
}
