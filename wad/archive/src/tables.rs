//! The archive's tables and keys, and the lookups that readers and the writer share.

use std::ops::RangeInclusive;

use prost::Message;
use redb::{ReadableTable, TableDefinition, WriteTransaction};
use sha2::{Digest, Sha256};
use wa_common::step::step;
use wa_common::{Error, ProfileName};
use wa_proto::rpc;

use super::records::{Header, Party, Row};
use super::writer::Writer;
use crate::ids::ChatId;
use crate::store::wal::WAL_PLACE;
use crate::store::{Abort, Layout, TxResult, decoded};

/// A party's number within one archive.
pub type PartyNo = u32;

/// The sender of a notice that names none.
pub const NOBODY: PartyNo = 0;
/// The account. Its chat holds the notes to itself.
pub const ME: PartyNo = 1;
/// The chat of status updates, which is never listed.
pub const STATUS: PartyNo = 2;

pub type Bytes = &'static [u8];
/// Chat, time, sequence number.
pub type PlaceKey = (PartyNo, u32, u32);
/// Chat, hash of the message id, sequence number.
pub type IdKey = (PartyNo, u64, u32);
/// Pinned, last activity, chat.
pub type OrderKey = (bool, u32, PartyNo);
/// Whether it has a chat or a given name, party.
pub type NameKey = (bool, PartyNo);

pub const HEADER: TableDefinition<(), Bytes> = TableDefinition::new("header");
pub const PARTIES: TableDefinition<PartyNo, Bytes> = TableDefinition::new("parties");
/// Every id by which a party was ever known.
pub const PARTY_IDS: TableDefinition<&str, PartyNo> = TableDefinition::new("party_ids");
/// Each party's folded names, so that finding one by name decodes no others.
pub const NAMES: TableDefinition<NameKey, &str> = TableDefinition::new("names");
pub const CHAT_ORDER: TableDefinition<OrderKey, ()> = TableDefinition::new("chat_order");
/// Those of `CHAT_ORDER` that have unread messages, or are marked as unread.
pub const UNREAD_CHATS: TableDefinition<OrderKey, ()> = TableDefinition::new("unread_chats");
pub const ROSTERS: TableDefinition<PartyNo, Bytes> = TableDefinition::new("rosters");
pub const ROWS: TableDefinition<PlaceKey, Bytes> = TableDefinition::new("rows");
/// The time of each row, by its message id.
pub const ROW_IDS: TableDefinition<IdKey, u32> = TableDefinition::new("row_ids");
pub const UNREAD: TableDefinition<PlaceKey, ()> = TableDefinition::new("unread");
/// The chat of each call, by time and sequence number.
pub const CALLS: TableDefinition<(u32, u32), PartyNo> = TableDefinition::new("calls");
/// Add-ons that wait for their message.
pub const WAITING: TableDefinition<IdKey, Bytes> = TableDefinition::new("waiting");
pub const FEED: TableDefinition<u64, Bytes> = TableDefinition::new("feed");
/// The rows that each transaction changed, until the search index has them.
pub const EDITS: TableDefinition<u64, Bytes> = TableDefinition::new("edits");
/// History chunks, by the id of the message that announced them.
pub const CHUNKS: TableDefinition<&str, Bytes> = TableDefinition::new("chunks");
pub const DRAFTS: TableDefinition<&str, Bytes> = TableDefinition::new("drafts");
/// Facts that could not be stored, by their hash.
pub const SET_ASIDE: TableDefinition<[u8; 32], Bytes> = TableDefinition::new("set_aside");
/// How many rows name each kept file, by its SHA-256.
pub const KEPT: TableDefinition<Bytes, u32> = TableDefinition::new("kept");

pub static LAYOUT: Layout = Layout {
    migrations: &[add_set_aside_and_kept, add_log_and_unread_chats],
    prepare,
    cache_bytes: 32 << 20,
    verifies_at_opening: false,
    remedy,
};

/// Format 2. A release that did not know the tables would drop them in a compaction.
fn add_set_aside_and_kept(tx: &WriteTransaction) -> TxResult<()> {
    tx.open_table(KEPT)?;
    tx.open_table(SET_ASIDE)?;
    Ok(())
}

/// Format 3. A release that did not know the log would lose its messages.
fn add_log_and_unread_chats(tx: &WriteTransaction) -> TxResult<()> {
    tx.open_table(WAL_PLACE)?;
    let parties = tx.open_table(PARTIES)?;
    let mut unread_chats = tx.open_table(UNREAD_CHATS)?;
    for entry in tx.open_table(CHAT_ORDER)?.iter()? {
        let key = entry?.0.value();
        if load_party(&parties, key.2)?.chat.is_unread() {
            unread_chats.insert(key, ())?;
        }
    }
    Ok(())
}

fn remedy(damage: Error, profile: Option<&ProfileName>) -> Error {
    damage.next(step(profile, rpc::StoreRestore, &["FILE"], "To put a backup back"))
}

fn prepare(tx: &WriteTransaction) -> TxResult<()> {
    if tx.open_table(HEADER)?.get(())?.is_none() {
        let header = Header { epoch: rand::random(), last_party: STATUS, ..Header::default() };
        tx.open_table(HEADER)?.insert((), header.encode_to_vec().as_slice())?;
        let status = ChatId::status();
        for (no, id) in [(NOBODY, ""), (ME, ""), (STATUS, status.as_str())] {
            let party = Party { no, id: id.to_owned(), ..Party::default() };
            tx.open_table(PARTIES)?.insert(no, party.encode_to_vec().as_slice())?;
        }
        tx.open_table(PARTY_IDS)?.insert(status.as_str(), STATUS)?;
    }
    tx.open_table(WAL_PLACE)?;
    // The writer opens, and so creates, every other table.
    Writer::new(tx, |_| None).map(drop)
}

/// Where a row is. Within a chat, places sort by time and then by arrival.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub chat: PartyNo,
    pub time: u32,
    /// Unique in the archive, and kept when the row moves to another chat.
    pub seq: u32,
}

impl Place {
    pub fn key(self) -> PlaceKey {
        (self.chat, self.time, self.seq)
    }

    /// The keys of a chat's rows up to and including the second `time`.
    pub fn through(chat: PartyNo, time: u32) -> RangeInclusive<PlaceKey> {
        (chat, 0, 0)..=(chat, time, u32::MAX)
    }

    pub fn all_in(chat: PartyNo) -> RangeInclusive<PlaceKey> {
        Self::through(chat, u32::MAX)
    }
}

impl From<PlaceKey> for Place {
    fn from((chat, time, seq): PlaceKey) -> Self {
        Self { chat, time, seq }
    }
}

/// Seconds since the epoch as keys hold them.
pub fn key_time(seconds: i64) -> u32 {
    u32::try_from(seconds.max(0)).unwrap_or(u32::MAX)
}

/// Keys hold a hash, for their fixed width. Whoever looks one up compares the id itself.
pub fn id_hash(id: &str) -> u64 {
    Sha256::digest(id).first_chunk().map_or(0, |start| u64::from_le_bytes(*start))
}

pub fn id_range(chat: PartyNo, id: &str) -> RangeInclusive<IdKey> {
    let hash = id_hash(id);
    (chat, hash, 0)..=(chat, hash, u32::MAX)
}

pub fn load_header(table: &impl ReadableTable<(), Bytes>) -> TxResult<Header> {
    decoded(table.get(())?)?.ok_or_else(|| Abort::Corrupt("it has no header".into()))
}

/// The party as it is stored, which may only point to another.
pub fn load_party(table: &impl ReadableTable<PartyNo, Bytes>, no: PartyNo) -> TxResult<Party> {
    decoded(table.get(no)?)?.ok_or_else(|| Abort::Corrupt(format!("party {no} is missing")))
}

pub fn load_row(
    table: &impl ReadableTable<PlaceKey, Bytes>,
    place: Place,
) -> TxResult<Option<Row>> {
    decoded(table.get(place.key())?)
}

/// The rows of a chat with this message id, first come first. Different senders can share an id.
pub fn rows_with_id(
    ids: &impl ReadableTable<IdKey, u32>,
    rows: &impl ReadableTable<PlaceKey, Bytes>,
    chat: PartyNo,
    id: &str,
) -> TxResult<Vec<(Place, Row)>> {
    let mut found = Vec::new();
    for entry in ids.range(id_range(chat, id))? {
        let (key, time) = entry?;
        let place = Place { chat, time: time.value(), seq: key.value().2 };
        found.extend(load_row(rows, place)?.filter(|row| row.id == id).map(|row| (place, row)));
    }
    Ok(found)
}
