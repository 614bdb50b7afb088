//! Android's log of calls.

use std::collections::HashSet;

use wa_common::Result;
use wa_proto::v1::{CallOutcome, MessageKind};
use wad_archive::facts::NewMessage;
use wad_archive::ids::ChatId;

use super::Jids;
use crate::database::{ROWID, Table};
use crate::message::author;
use crate::record::Record;
use crate::{Database, Found, Message};

pub struct Calls<'db> {
    pub log: Table<'db>,
    /// The chat and the second of each.
    times: HashSet<(ChatId, i64)>,
}

impl<'db> Calls<'db> {
    pub fn open(database: &'db Database, jids: &Jids<'_>) -> Result<Self> {
        let log = database.table("call_log", ROWID)?;
        let mut times = HashSet::new();
        for record in log.records() {
            if let Found::Message(call) = read(&record?, jids)? {
                times.insert((call.row.chat, call.row.time));
            }
        }
        Ok(Self { log, times })
    }

    pub fn has(&self, row: &NewMessage) -> bool {
        row.content.kind() == MessageKind::Call
            && self.times.contains(&(row.chat.clone(), row.time))
    }

    /// Those of the devices that made the account's own calls to one person.
    pub fn own_numbers(&self, jids: &Jids<'_>) -> Result<Vec<ChatId>> {
        let mut numbers = HashSet::new();
        for record in self.log.records() {
            let record = record?;
            if record.is("from_me") && !record.is("is_joinable_group_call") {
                let creator = jids.of(&record, "call_creator_device_jid_row_id")?;
                let called = jids.of(&record, "jid_row_id")?;
                if creator != called {
                    numbers.extend(creator.filter(|id| id.phone().is_some()));
                }
            }
        }
        Ok(numbers.into_iter().collect())
    }
}

pub fn read(record: &Record, jids: &Jids<'_>) -> Result<Found> {
    const REFUSED: i64 = 4;
    const CONNECTED: i64 = 5;
    let person = jids.of(record, "jid_row_id")?;
    let chat = jids.of(record, "group_jid_row_id")?.or(person.clone());
    let (Some(chat), Some(id)) = (chat, record.text("call_id")) else {
        return Ok(Found::Unreadable("call without a chat or an id".to_owned()));
    };
    let sender = author(&chat, record.is("from_me"), person);
    let time = record.integer("timestamp").unwrap_or(0) / 1000;
    let outcome = match record.integer("call_result") {
        Some(CONNECTED) => CallOutcome::Answered,
        Some(REFUSED) => CallOutcome::Rejected,
        _ => CallOutcome::Missed,
    };
    let id = id.strip_prefix("call:").unwrap_or(id);
    let mut call = Message::new(chat, id, sender, time, MessageKind::Call);
    call.set_call(record.is("video_call"), outcome, record.positive("duration"));
    Ok(call.into())
}
