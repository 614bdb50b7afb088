//! What happens to a scope by the clock, and when the daemon must next look at it.

use std::time::Duration;

use jiff::Timestamp;
use wa_proto::v1::ScopeState;

use super::definition::Definition;
use super::gate;
use super::notices::MAX_REMINDERS;
use super::scope::{Scope, Status};

/// The runner's name in a lease that the daemon holds.
pub const DAEMON: &str = "wad itself";

pub fn after(time: Timestamp, length: Duration) -> Timestamp {
    time.checked_add(length).unwrap_or(Timestamp::MAX)
}

impl Scope {
    /// The earliest deadline or reminder of a gate that waits.
    pub fn next_timer(&self) -> Option<Timestamp> {
        self.pending().flat_map(|(_, gate)| [gate.deadline, gate.next_reminder]).flatten().min()
    }

    /// Whether a gate that is due for something was put to someone's phone.
    pub fn may_have_unread_answer(&self) -> bool {
        self.pending().any(|(_, gate)| gate.asked.is_some())
    }

    /// Closes the gates whose deadline has come, and reminds of those that are due for it.
    pub fn run_timers(&mut self, definition: &Definition, now: Timestamp) {
        let pending: Vec<_> = self.pending().map(|(step, _)| step.name.clone()).collect();
        for name in pending {
            let Some(question) = definition.question(&name) else { continue };
            let Some(gate) = &mut self.step_mut(&name).gate else { continue };
            if gate.deadline.is_some_and(|deadline| deadline <= now) {
                gate.has_expired = true;
                self.tell_closed(&name, "This question is closed: no answer came in time.");
                // A runner comes to the gate by itself, and an earlier failure stays the one shown.
                let is_idle = self.lease.is_none() && self.fault.is_none();
                if question.on_deadline.is_none() && is_idle {
                    self.fail_at_deadline(&name);
                }
            } else if gate.next_reminder.is_some_and(|reminder| reminder <= now) {
                let sent = gate.asked.as_ref().map_or(MAX_REMINDERS, |asked| asked.reminders.len());
                // Counted from now, so that those missed while the daemon was down make one.
                let interval = if sent + 1 < MAX_REMINDERS { question.remind } else { None };
                gate.next_reminder = interval.map(|interval| after(now, interval));
                self.remind(&name);
            }
        }
    }

    /// Forgets the gate too, so that `resume` asks anew.
    pub fn fail_at_deadline(&mut self, name: &str) {
        let step = self.step_mut(name);
        step.gate = None;
        step.operation = None;
        self.fail(name, &gate::expired(name));
    }

    /// Whether the daemon holds its lease, or did before it was stopped.
    pub fn is_with_daemon(&self) -> bool {
        self.lease.as_ref().is_some_and(|lease| lease.runner == DAEMON)
    }

    pub fn is_for_daemon(&self, now: Timestamp) -> bool {
        self.detached.is_some() && !self.needs_runner() && self.state(now) == ScopeState::Ready
    }

    /// From when on the daemon must look at it.
    pub(super) fn next_visit(&self) -> Option<Timestamp> {
        let is_live = matches!(self.status, Status::Running | Status::Blocked);
        // A receipt can settle a doubt without a write to the scope.
        let may_settle = is_live && self.detached.is_some() && self.has_open_doubt();
        if !self.notices.is_empty()
            || self.is_with_daemon()
            || self.is_for_daemon(self.created_at)
            || may_settle
        {
            return Some(Timestamp::UNIX_EPOCH);
        }
        self.next_timer()
    }
}
