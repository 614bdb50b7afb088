//! Which rows are unread. Reading a message reads all before it, as on the phone.

use redb::ReadableTable;

use super::records::Row;
use super::tables::{PartyNo, Place, STATUS, key_time};
use super::writer::Writer;
use crate::store::TxResult;

impl Writer<'_> {
    /// Returns whether that changed anything.
    pub(super) fn set_unread(&mut self, place: Place, unread: bool) -> TxResult<bool> {
        let changed = if unread {
            self.unread.insert(place.key(), ())?.is_none()
        } else {
            self.unread.remove(place.key())?.is_some()
        };
        if changed {
            let count = &mut self.party(place.chat)?.chat.unread;
            *count = if unread { *count + 1 } else { *count - 1 };
        }
        Ok(changed)
    }

    /// Decides whether a row that has just been stored is unread.
    pub(super) fn note_arrival(&mut self, place: Place, row: &Row, is_new: bool) -> TxResult<()> {
        if !row.wants_reading() || place.chat == STATUS {
            return Ok(());
        }
        let chat = &self.party(place.chat)?.chat;
        let read_through = chat.read_through;
        let reported_at = key_time(chat.reported_unread.at_ms / 1000);
        // A new message from the very second of the last reading came after it.
        let is_later = place.time > read_through || (is_new && place.time == read_through);
        if self.source.is_news() && is_later {
            self.set_unread(place, true)?;
        }
        // The same goes for the second of the phone's count, once that has a message of its own.
        let is_counted = place.time < reported_at
            || (place.time == reported_at
                && (!self.source.is_news()
                    || self
                        .rows
                        .range((place.chat, place.time, 0)..place.key())?
                        .next()
                        .is_none()));
        if is_counted {
            self.recount.insert(place.chat);
        }
        Ok(())
    }

    /// Reads `last` and everything before it. Returns whether anything was unread.
    pub(super) fn read_through(&mut self, last: Place) -> TxResult<bool> {
        let read = self.unread.extract_if((last.chat, 0, 0)..=last.key(), |_, ()| true)?;
        let count = read.map(|entry| entry.map(|_| 1)).sum::<Result<u32, _>>()?;
        let chat = &mut self.party(last.chat)?.chat;
        chat.unread -= count;
        chat.read_through = chat.read_through.max(last.time);
        Ok(std::mem::take(&mut chat.unread_not_held) > 0 || count > 0)
    }

    /// History gives a chat's unread count, not its unread messages. They are the newest ones as
    /// of that report, and may come in later chunks.
    pub(super) fn spread_reported_unread(&mut self, chat: PartyNo) -> TxResult<()> {
        let party = self.party(chat)?;
        let chat = party.no;
        let report = party.chat.reported_unread.clone();
        let read_through = party.chat.read_through;
        let as_of = key_time(report.at_ms / 1000);
        let count = usize::try_from(report.value).unwrap_or(0);
        let mut newest = Vec::new();
        for entry in self.rows.range(Place::through(chat, as_of))?.rev() {
            let (key, value) = entry?;
            if <Row as prost::Message>::decode(value.value())?.wants_reading() {
                newest.push(Place::from(key.value()));
            }
            if newest.len() > count {
                break;
            }
        }
        for &place in newest.iter().take(count).filter(|place| place.time > read_through) {
            self.set_unread(place, true)?;
        }
        match newest.get(count) {
            Some(&first_read) => {
                self.read_through(first_read)?;
            }
            None if count == 0 => {
                self.read_through(Place { chat, time: as_of, seq: 0 })?;
            }
            None => {
                let not_held = if read_through == 0 { count - newest.len() } else { 0 };
                self.party(chat)?.chat.unread_not_held = u32::try_from(not_held).unwrap_or(0);
            }
        }
        Ok(())
    }
}
