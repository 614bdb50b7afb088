//! Who reads the archive, and so which chats and people exist for a [`Reader`].

use std::cell::OnceCell;
use std::collections::HashSet;

use super::reader::Reader;
use super::records::Party;
use super::tables::{ME, NOBODY, PartyNo, STATUS};
use crate::ids::ChatId;
use crate::store::TxResult;

#[derive(Clone, Copy)]
pub enum Viewer<'a> {
    Owner,
    /// An agent without a grant. It sees every chat, and the aliases that agents gave.
    Agent,
    Grant(&'a Access),
}

/// The chats of a grant.
pub struct Access {
    pub read: Chats,
    pub write: Chats,
    pub draft: Chats,
    pub reads_statuses: bool,
}

pub enum Chats {
    All,
    /// Each stands for its party under all ids, also those that are learnt later.
    Only(Vec<ChatId>),
}

/// An [`Access`] in one snapshot.
pub(super) struct Visible<'a> {
    access: &'a Access,
    /// `None` is every chat. The sets also hold the numbers that were merged away.
    read: Option<HashSet<PartyNo>>,
    write: Option<HashSet<PartyNo>>,
    draft: Option<HashSet<PartyNo>>,
    /// The people in the groups that it reads.
    members: OnceCell<HashSet<PartyNo>>,
}

impl<'a> Visible<'a> {
    /// `reader` is not filtered yet.
    pub(super) fn of(access: &'a Access, reader: &Reader<'_>) -> TxResult<Self> {
        Ok(Self {
            read: numbers(&access.read, reader)?,
            write: numbers(&access.write, reader)?,
            draft: numbers(&access.draft, reader)?,
            members: OnceCell::new(),
            access,
        })
    }
}

fn numbers(chats: &Chats, reader: &Reader<'_>) -> TxResult<Option<HashSet<PartyNo>>> {
    let Chats::Only(ids) = chats else { return Ok(None) };
    let mut numbers = HashSet::new();
    for id in ids {
        if let Some(party) = reader.party_of(id)? {
            numbers.insert(party.no);
            numbers.extend(&party.absorbed);
        }
    }
    Ok(Some(numbers))
}

/// A number to which nobody has written yet has no party, so only its id can tell.
fn includes(chats: &Chats, numbers: Option<&HashSet<PartyNo>>, party: &Party) -> bool {
    match chats {
        Chats::All => true,
        Chats::Only(ids) if party.no == NOBODY => ids.contains(&party.chat_id()),
        Chats::Only(_) => numbers.is_some_and(|numbers| numbers.contains(&party.no)),
    }
}

impl Reader<'_> {
    /// Whether the viewer may see what is in a chat.
    pub fn reads(&self, chat: PartyNo) -> bool {
        match &self.visible {
            None => true,
            Some(visible) if chat == STATUS => visible.access.reads_statuses,
            Some(visible) => visible.read.as_ref().is_none_or(|chats| chats.contains(&chat)),
        }
    }

    /// The same, for a chat that the archive need not know.
    pub fn reads_id(&self, id: &ChatId) -> TxResult<bool> {
        let Some(visible) = &self.visible else { return Ok(true) };
        Ok(includes(&visible.access.read, visible.read.as_ref(), &*self.party_or_unknown(id)?))
    }

    pub fn may_write(&self, id: &ChatId) -> TxResult<bool> {
        let Some(visible) = &self.visible else { return Ok(true) };
        let party = self.party_or_unknown(id)?;
        // Two ids that a grant names apart can turn out to be one chat. The stricter term holds.
        Ok(includes(&visible.access.write, visible.write.as_ref(), &party)
            && !self.must_draft(id)?)
    }

    /// Whether a message of the viewer's to this chat waits for the owner's yes.
    pub fn must_draft(&self, id: &ChatId) -> TxResult<bool> {
        let Some(visible) = &self.visible else { return Ok(false) };
        Ok(includes(&visible.access.draft, visible.draft.as_ref(), &*self.party_or_unknown(id)?))
    }

    /// Whether the chat exists for the viewer, to read, to write or to draft to.
    pub fn knows_chat(&self, party: &Party) -> bool {
        let Some(visible) = &self.visible else { return true };
        includes(&visible.access.read, visible.read.as_ref(), party)
            || includes(&visible.access.write, visible.write.as_ref(), party)
            || includes(&visible.access.draft, visible.draft.as_ref(), party)
    }

    /// Whether the viewer knows of someone: by their chat, or from a group that it reads.
    pub(super) fn knows_person(&self, party: &Party) -> TxResult<bool> {
        let Some(visible) = &self.visible else { return Ok(true) };
        if party.no == ME || self.knows_chat(party) {
            return Ok(true);
        }
        if visible.members.get().is_none() {
            let mut members = HashSet::new();
            for &group in visible.read.iter().flatten() {
                members.extend(self.roster(group)?.unwrap_or_default().members);
            }
            visible.members.get_or_init(|| members);
        }
        let is_member = |no| visible.members.get().is_some_and(|members| members.contains(no));
        Ok(is_member(&party.no) || party.absorbed.iter().any(is_member))
    }

    /// The only chats that the viewer reads, apart from the statuses. `None` if it reads all.
    pub(super) fn only_chats(&self) -> Option<&HashSet<PartyNo>> {
        self.visible.as_ref()?.read.as_ref()
    }
}
