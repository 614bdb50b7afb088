//! Which messages answer which, and which still wait for an answer.

use std::collections::HashSet;

use wa_proto::v1::{ChatKind, MessageKind};

use super::reader::Reader;
use super::records::{Party, Row};
use super::tables::{ME, Place};
use crate::ids::ChatId;
use crate::store::TxResult;

impl Reader<'_> {
    pub(super) fn quoted_row(&self, place: Place, row: &Row) -> TxResult<Option<(Place, Row)>> {
        let Some(id) = &row.content.reply_to else { return Ok(None) };
        Ok(self.rows_with_id(place.chat, id)?.into_iter().next())
    }

    /// The message that a row's chain of replies began with, and up to `most` in all of those that
    /// follow from it, oldest first.
    pub fn thread(&self, place: Place, row: Row, most: usize) -> TxResult<Vec<(Place, Row)>> {
        let mut ids = HashSet::from([row.id.clone()]);
        let mut start = place;
        let mut link = (place, row);
        // A sender can quote in a circle, or what seems to be later.
        while let Some(quoted) = self.quoted_row(link.0, &link.1)?
            && ids.len() < most
            && ids.insert(quoted.1.id.clone())
        {
            start = start.min(quoted.0);
            link = quoted;
        }
        let mut thread = Vec::new();
        for entry in self.rows(start.key()..=*Place::all_in(place.chat).end())? {
            let (place, row) = entry?;
            let is_reply = row.content.reply_to.as_ref().is_some_and(|id| ids.contains(id));
            if is_reply || ids.contains(&row.id) {
                ids.insert(row.id.clone());
                thread.push((place, row));
            }
            if thread.len() == most {
                break;
            }
        }
        Ok(thread)
    }

    /// Up to `most` messages for the account that came after its last word in the chat, newest first.
    /// A reaction is such a word.
    pub fn unanswered(&self, chat: &Party, since: u32, most: usize) -> TxResult<Vec<Place>> {
        let mut waiting = Vec::new();
        if !matches!(chat.kind(), ChatKind::Private | ChatKind::Group) {
            return Ok(waiting);
        }
        for entry in self.rows((chat.no, since, 0)..=*Place::all_in(chat.no).end())?.rev() {
            let (place, row) = entry?;
            let is_own = row.sender == ME && row.content.kind() != MessageKind::Event;
            let has_reacted = row.reactions.iter().any(|it| it.by == ME && !it.emoji.is_empty());
            if is_own || has_reacted || waiting.len() == most {
                break;
            }
            if row.wants_reading()
                && !row.deleted
                && (chat.kind() == ChatKind::Private || self.addresses_me(place, &row)?)
            {
                waiting.push(place);
            }
        }
        Ok(waiting)
    }

    fn addresses_me(&self, place: Place, row: &Row) -> TxResult<bool> {
        for id in &row.content.mentions {
            if self.party_or_unknown(&ChatId::stored(id))?.no == ME {
                return Ok(true);
            }
        }
        Ok(self.quoted_row(place, row)?.is_some_and(|(_, quoted)| quoted.sender == ME))
    }
}
