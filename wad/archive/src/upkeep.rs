//! Measures the archive, checks that its tables agree, and prunes old messages.

use std::collections::BTreeMap;
use std::ops::Bound;

use prost::Message;
use redb::{ReadableTable, ReadableTableMetadata};
use wa_common::Result;

use super::copy::Report;
use super::records::{Action, Addon, Row};
use super::tables::{self, ME, PartyNo, Place, STATUS, id_hash};
use super::{Archive, Reader, Writer};
use crate::ids::ChatId;
use crate::store::{Abort, TxResult};

/// How many rows one step looks at. Incoming messages wait for no more than one step.
const BATCH: usize = 4096;

/// Which messages to remove.
pub struct Pruning {
    /// `None` for all chats, and for what was set aside.
    pub chat: Option<PartyNo>,
    pub before: u32,
    pub keep_starred: bool,
}

impl Reader<'_> {
    /// The rows of all chats. Status updates are not among them.
    pub fn message_count(&self) -> TxResult<u64> {
        if self.only_chats().is_some() {
            return self.row_count();
        }
        Ok(self.row_count()?.saturating_sub(self.party(STATUS)?.chat.messages))
    }

    pub fn oldest_time(&self, chat: PartyNo) -> TxResult<Option<u32>> {
        Ok(self.rows(Place::all_in(chat))?.next().transpose()?.map(|(place, _)| place.time))
    }

    /// Reads every row, and fails at the first thing that does not fit.
    pub fn check(&self, report: Report<'_>) -> TxResult<()> {
        let require = |holds: bool, otherwise: &str| {
            if holds { Ok(()) } else { Err(Abort::Corrupt(otherwise.to_owned())) }
        };
        let header = self.header()?;
        let ids = self.tx.open_table(tables::ROW_IDS)?;
        let mut counts = BTreeMap::<PartyNo, u64>::new();
        let mut kept = BTreeMap::<Vec<u8>, u32>::new();
        for (seen, entry) in (1..).zip(self.rows(..)?) {
            let (place, row) = entry?;
            let time = ids.get((place.chat, id_hash(&row.id), place.seq))?.map(|it| it.value());
            require(time == Some(place.time), "a message cannot be found by its id")?;
            require(place.seq <= header.last_seq, "a message has a number that is still free")?;
            require(row.sender.max(place.chat) <= header.last_party, "a message is of nobody")?;
            *counts.entry(place.chat).or_default() += 1;
            if let Some(file) = row.kept {
                *kept.entry(file.sha256).or_default() += 1;
            }
            if seen % BATCH == 0 {
                report(BATCH as u64)?;
            }
        }
        require(ids.len()? == self.row_count()?, "an id leads to no message")?;
        require(self.kept_files()? == kept, "a kept file has lost or gained messages")?;
        let parties = self.tx.open_table(tables::PARTIES)?;
        let unread = self.tx.open_table(tables::UNREAD)?;
        let mut unread_chats = 0;
        for no in 0..=header.last_party {
            let party = tables::load_party(&parties, no)?;
            let held = counts.get(&no).copied().unwrap_or(0);
            require(party.chat.messages == held, "a chat has lost or gained messages")?;
            let unread = unread.range(Place::all_in(no))?.count();
            require(party.chat.unread as usize == unread, "a chat's unread count is wrong")?;
            unread_chats += u64::from(party.chat.listed && party.chat.is_unread());
        }
        let listed = self.tx.open_table(tables::UNREAD_CHATS)?.len()?;
        require(listed == unread_chats, "the list of unread chats is wrong")
    }
}

impl Archive {
    /// Returns how many messages went. Each step commits, so a repeat goes on where a kill stopped it.
    pub fn prune(&self, pruning: &Pruning, report: Report<'_>) -> Result<u64> {
        let chats = match pruning.chat {
            Some(chat) => chat..=chat,
            None => self.write(|writer| {
                writer.prune_set_aside(pruning.before)?;
                Ok(0..=writer.header.last_party)
            })?,
        };
        let mut chats = chats.peekable();
        let mut removed = 0;
        let mut after = None;
        while chats.peek().is_some() {
            self.write(|writer| {
                let mut room = BATCH;
                while let Some(&chat) = chats.peek().filter(|_| room > 0) {
                    let start = after.map_or(Bound::Included((chat, 0, 0)), Bound::Excluded);
                    let old =
                        writer.rows.range((start, Bound::Excluded((chat, pruning.before, 0))))?;
                    let mut doomed = Vec::new();
                    for entry in old.take(room) {
                        let (key, value) = entry?;
                        let stays =
                            pruning.keep_starred && Row::decode(value.value())?.is_starred();
                        doomed.extend((!stays).then(|| Place::from(key.value())));
                        after = Some(key.value());
                        room -= 1;
                    }
                    for &place in &doomed {
                        writer.prune_row(place)?;
                        writer.party(chat)?.chat.history_complete = false;
                    }
                    removed += if chat == STATUS { 0 } else { doomed.len() as u64 };
                    report(doomed.len() as u64)?;
                    if room > 0 {
                        // An edit that waits for its message holds text too. A deletion holds
                        // none, and keeps a phone's backup from bringing the message back.
                        let stays = |addon: Addon| {
                            addon.at_ms / 1000 >= pruning.before.into()
                                || matches!(
                                    addon.action,
                                    Some(
                                        Action::Hide(())
                                            | Action::Revoke(())
                                            | Action::RevokeAsAdmin(())
                                    )
                                )
                        };
                        let of_chat = (chat, 0, 0)..=(chat, u64::MAX, u32::MAX);
                        writer
                            .waiting
                            .retain_in(of_chat, |_, it| Addon::decode(it).is_ok_and(stays))?;
                        let party = writer.party(chat)?;
                        if party.chat.messages == 0 && party.id.ends_with(ChatId::IMPORTED_CHAT) {
                            party.chat.listed = false;
                        }
                        after = None;
                        _ = chats.next();
                    }
                }
                Ok(())
            })?;
        }
        Ok(removed)
    }
}

impl Writer<'_> {
    /// Of a deleted message its id stays, so that no older copy brings it back.
    fn prune_row(&mut self, place: Place) -> TxResult<()> {
        match self.remove(place)? {
            Some((row, _)) if row.deleted && !row.imported => {
                let action = Some(Action::Hide(()));
                let hide = Addon { target: row.id, actor: ME, action, ..Addon::default() };
                self.keep_waiting(place.chat, &hide)
            }
            _ => Ok(()),
        }
    }
}
