//! What a phone's own backup may not do. It is older than all else that the archive has heard.

use super::facts::PartyChange;
use super::records::{Action, Stamped, StampedText};
use super::tables::{PartyNo, id_range};
use super::writer::Writer;
use crate::store::TxResult;

impl Writer<'_> {
    /// Whether the archive knows nothing of what `change` would set.
    pub(super) fn fills_a_blank(&mut self, no: PartyNo, change: &PartyChange) -> TxResult<bool> {
        let party = self.party(no)?;
        let blank = StampedText::default();
        Ok(match change {
            PartyChange::BookName(_) => party.book_name == blank,
            PartyChange::PushName(_) => party.push_name == blank,
            PartyChange::Title(_) => party.title == blank,
            PartyChange::Archived(_) => {
                !party.chat.listed && party.chat.archived == Stamped::default()
            }
            _ => false,
        })
    }

    /// Whether the owner has deleted the message for themselves.
    pub(super) fn is_hidden(&self, chat: PartyNo, id: &str) -> TxResult<bool> {
        let mut keys = id_range(chat, id);
        while let Some((key, addon)) = self.next_waiting(&keys)? {
            if addon.target == id && addon.action == Some(Action::Hide(())) {
                return Ok(true);
            }
            keys = (key.0, key.1, key.2.saturating_add(1))..=*keys.end();
        }
        Ok(false)
    }
}
