//! The journal as one caller may see it. A grant sees what it did itself.

use std::sync::Arc;

use tokio::sync::watch;
use wa_common::Result;
use wa_proto::v1::Outcome;
use wad_archive::store::Store;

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
