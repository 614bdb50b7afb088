//! The journal as one caller may see it. A grant sees what it did itself.

use std::sync::Arc;

use tokio::sync::watch;
use wa_common::{Error, Result};
use wa_proto::v1::Outcome;
use wad_archive::ids::{ChatId, MessageId};
use wad_archive::store::Store;

use crate::queue::{Entry, EntryKind};
use crate::{Grant, GrantId, GrantRef, Hold, Operation, Outbox, Recipients, Run};

#[derive(Clone)]
pub struct Journal {
    outbox: Arc<Outbox>,
    /// `None` sees everything.
    grant: Option<GrantId>,
}

impl Journal {
    pub fn new(outbox: Arc<Outbox>, grant: Option<GrantId>) -> Self {
        Self { outbox, grant }
    }

    /// Whether the caller sees a record that this grant made, or that was made without one.
    pub fn shows(&self, made_by: Option<&GrantRef>) -> bool {
        self.grant.is_none() || self.grant == made_by.map(|grant| grant.id)
    }

    pub fn operation(&self, id: &str) -> Result<Option<Operation>> {
        Ok(self.outbox.operation(id)?.filter(|operation| self.shows(operation.grant.as_ref())))
    }

    /// Up to `most` operations before the place `before`, newest first.
    pub fn operations(
        &self,
        before: Option<u64>,
        outcome: Option<Outcome>,
        most: usize,
    ) -> Result<Vec<Operation>> {
        self.outbox.operations(before, most, |operation| {
            self.shows(operation.grant.as_ref())
                && outcome.is_none_or(|only| only == operation.outcome())
        })
    }

    /// The outbox, in the order in which it leaves.
    pub fn entries(&self) -> Result<Vec<(Entry, Operation)>> {
        let mut entries = self.outbox.entries()?;
        entries.retain(|(entry, _)| self.shows(entry.grant.as_ref()));
        Ok(entries)
    }

    pub fn entry(&self, id: &str) -> Result<Option<Entry>> {
        Ok(self.outbox.entry(id)?.filter(|entry| self.shows(entry.grant.as_ref())))
    }

    /// Takes a message out of the outbox. `operation` shows that the caller sees it.
    pub fn cancel(&self, operation: &Operation) -> Result<Operation> {
        self.outbox.end(&operation.id, Outcome::Cancelled, None)
    }

    /// Whether the owner approved this message, or was asked or told something in it.
    pub fn is_part_of_approval(&self, message: &MessageId) -> Result<bool> {
        let operation = self.outbox.operation_of(message)?;
        Ok(operation.is_some_and(|operation| operation.queued_as() != EntryKind::Message))
    }

    /// Who got this status, whoever posted it. Its memo lists them once the server has it.
    pub fn audience_of(&self, status: &MessageId) -> Result<Vec<ChatId>> {
        let Operation { chats, memo, .. } = self.outbox.operation_of(status)?.unwrap_or_default();
        if memo.is_empty() {
            return Ok(chats.iter().map(|id| ChatId::stored(id)).collect());
        }
        Ok(str::from_utf8(&memo).map_err(Error::bug)?.split(' ').map(ChatId::stored).collect())
    }

    /// Has the sender forget an entry that has ended.
    pub fn dismiss(&self, entry: &Entry) -> Result<()> {
        self.outbox.note_in_entry(&entry.operation, |entry| entry.is_dismissed = true)
    }

    pub fn run(&self, id: &str) -> Result<Option<Run>> {
        Ok(self.outbox.run(id)?.filter(|run| self.shows(run.grant.as_ref())))
    }

    /// Up to `most` stored runs before the run `before`, newest first.
    pub fn runs(&self, before: Option<&str>, most: usize) -> Result<Vec<Run>> {
        self.outbox.runs(before, most, |run| self.shows(run.grant.as_ref()))
    }

    pub fn grants(&self) -> Result<Vec<Grant>> {
        let mut grants = self.outbox.grants()?;
        grants.retain(|grant| self.shows(Some(&grant.reference())));
        Ok(grants)
    }

    pub fn sends_last_hour(&self) -> Result<u32> {
        self.outbox.sends_last_hour(self.grant)
    }

    pub fn holds(&self) -> Result<Vec<Hold>> {
        self.outbox.holds()
    }

    /// Only ids. The archive's reader says which of them exist for the caller.
    pub fn recipients(&self) -> Result<Recipients> {
        self.outbox.recipients()
    }

    pub fn progress(&self) -> watch::Receiver<()> {
        self.outbox.progress()
    }

    pub fn wake(&self) {
        self.outbox.wake();
    }

    /// For the crate that keeps the scopes, and holds each to [`Journal::shows`].
    pub fn scope_store(&self) -> &Store {
        &self.outbox.store
    }
}
