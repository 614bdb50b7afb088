//! Who may write to a scope: its runner's claim, and how that ends.

use std::time::Duration;

use jiff::Timestamp;
use wa_common::error::shorten;
use wa_common::{Error, Reason, Result};
use wa_proto::Named;
use wa_proto::v1::{ScopeState, Ticket};

use super::scope::{Lease, Scope, Status};

impl Scope {
    /// Refuses a scope that is cancelled, or that a runner holds or held.
    pub fn refuse_taken(&self, now: Timestamp) -> Result<()> {
        self.refuse_cancelled()?;
        let (id, Some(Lease { runner, expires_at })) = (&self.id, &self.lease) else {
            return Ok(());
        };
        let (reason, message) = if *expires_at > now {
            (
                Reason::LeaseHeld,
                format!("{id} is being walked by {runner}. Wait for it, or cancel the scope."),
            )
        } else {
            let message = format!(
                "{id} is abandoned: {runner} let its lease lapse, and may still be at work."
            );
            (Reason::WorkflowAbandoned, message)
        };
        Err(Error::new(reason, message).detail("runner", runner).detail("expires_at", expires_at))
    }

    pub fn claim(&mut self, runner: &str, length: Duration, now: Timestamp) -> Result<()> {
        self.refuse_taken(now)?;
        self.generation += 1;
        self.status = Status::Running;
        self.fault = None;
        if let Some(detached) = &mut self.detached {
            detached.needs_runner = false;
        }
        self.lease = Some(Lease {
            runner: shorten(if runner.is_empty() { "a runner" } else { runner }, 80),
            expires_at: now,
        });
        self.renew(length, now);
        Ok(())
    }

    pub fn renew(&mut self, length: Duration, now: Timestamp) {
        if let Some(lease) = &mut self.lease {
            lease.expires_at = now.checked_add(length).unwrap_or(Timestamp::MAX);
        }
    }

    /// Whether nothing but a renewal of the lease lies between `earlier` and this.
    pub fn is_renewal_of(&self, earlier: &Self) -> bool {
        let mut renewed = earlier.clone();
        if let (Some(old), Some(new)) = (&mut renewed.lease, &self.lease) {
            old.expires_at = new.expires_at;
        }
        renewed == *self
    }

    /// Refuses a runner whose claim is not the current one. No clock is involved.
    pub fn fence(&self, ticket: &Ticket) -> Result<()> {
        let is_same = self.incarnation == ticket.incarnation;
        if is_same && self.generation == ticket.generation && self.lease.is_some() {
            return Ok(());
        }
        Err(lease_lost(
            &self.id,
            if is_same && self.status == Status::Cancelled { "cancelled" } else { "reclaimed" },
        ))
    }

    pub fn reclaim(&mut self, now: Timestamp) -> Result<()> {
        let state = self.state(now);
        if state != ScopeState::Abandoned {
            self.refuse_taken(now)?;
            let message = format!(
                "{} is {}, and no runner holds it, so there is nothing to reclaim.",
                self.id,
                state.name()
            );
            return Err(
                Error::new(Reason::WorkflowNotAbandoned, message).detail("state", state.name())
            );
        }
        self.release();
        Ok(())
    }

    /// Frees the scope for the next runner, and shuts the last one out.
    pub fn release(&mut self) {
        self.generation += 1;
        self.stop(Status::Running);
    }
}

/// `how` is what happened to the scope, such as "cancelled".
pub fn lease_lost(id: &str, how: &str) -> Error {
    let message = format!(
        "{id} was {how} while this runner walked it, so the runner stops and records nothing more."
    );
    Error::new(Reason::LeaseLost, message)
}
