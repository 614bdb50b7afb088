//! One run of a workflow: what is known of it, and the state derived from that.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::Value;
use wa_common::error::quoted;
use wa_common::{Error, Reason, Result};
use wa_proto::v1::{Failure, ScopeState};
use wad_outbox::GrantRef;

use super::definition::{Definition, EPILOGUE};
use super::gate::{Amendment, DOUBT_SUFFIX, Gate};
use super::limits;
use super::notices::Notice;
use super::schema::Fields;

#[derive(Clone, Debug, PartialEq)]
pub struct Scope {
    pub id: String,
    pub workflow: String,
    /// Random, so that nothing of a purged scope applies to a new one with its id.
    pub incarnation: String,
    pub created_at: Timestamp,
    pub folder: String,
    pub input: Fields,
    pub status: Status,
    pub generation: u64,
    pub lease: Option<Lease>,
    pub steps: Vec<Step>,
    pub calls: Vec<Call>,
    pub fault: Option<Fault>,
    pub result: Option<Recorded>,
    /// The commands through which the text of messages may have come into it.
    pub read_through: BTreeSet<String>,
    pub starter: Starter,
    /// Set if the daemon goes on with it by itself.
    pub detached: Option<Detached>,
    /// Messages to the people who were asked, until the outbox has them.
    pub notices: Vec<Notice>,
}

/// The terms of the call that detached a scope, on which it is walked.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Detached {
    pub yes: bool,
    pub allow_dangerous: bool,
    pub permissions: Vec<String>,
    pub time_zone: String,
    /// The daemon has come to a step that needs a program or a file.
    pub needs_runner: bool,
}

/// Who started a scope. What binds them binds its steps, whoever walks it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Starter {
    pub is_agent: bool,
    pub grant: Option<GrantRef>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// Without a lease, it was reclaimed.
    Running,
    Blocked,
    Completed,
    Stalled,
    Failed,
    Cancelled,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Lease {
    pub runner: String,
    pub expires_at: Timestamp,
}

/// What one node, or the epilogue, has done.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Step {
    pub name: String,
    pub attempts: u32,
    pub inputs: Option<Value>,
    /// Names its write, or the question of its gate, in the journal.
    pub operation: Option<String>,
    /// What the journal says of `operation` now.
    pub write: Write,
    /// Set from the start of an attempt that must not be repeated blindly, until its end is known.
    pub risk: Option<Risk>,
    /// A gate's own; with `risk`, the one that asks whether the attempt took effect.
    pub gate: Option<Gate>,
    pub result: Option<Recorded>,
    /// Set when the walk passes it.
    pub chose: Option<Vec<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Risk {
    /// The lease's holder is at it.
    UnderWay,
    /// Nobody will report its end.
    Orphaned,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Write {
    pub fate: Fate,
    pub chat_id: Option<String>,
    pub message_id: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fate {
    #[default]
    NeverLeft,
    Unknown,
    Sent,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Recorded {
    pub value: Value,
    pub at: Timestamp,
}

/// A failure that outlives its runner.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub step: String,
    pub failure: Failure,
    pub exit_code: u32,
}

/// One call of a gate's tool.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub number: u32,
    pub gate: String,
    pub tool: String,
    pub action: String,
    pub inputs: Value,
    pub at: Timestamp,
    pub result: Option<Value>,
    pub failure: Option<Failure>,
}

fn random_word() -> String {
    hex::encode(rand::random::<[u8; 8]>())
}

pub fn is_name(name: &str, max_bytes: usize) -> bool {
    name.len() <= max_bytes
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c))
}

/// The scope and the step that an operation id was made for.
pub fn owner_of(operation: &str) -> Option<(&str, &str)> {
    let (id, rest) = operation.strip_prefix("wf:")?.split_once(':')?;
    Some((id, rest.split_once(':')?.0))
}

impl Step {
    pub fn is_in_doubt(&self) -> bool {
        self.risk == Some(Risk::Orphaned)
            && (self.operation.is_none() || self.write.fate == Fate::Unknown)
    }

    /// Its gate, while an answer to it still matters.
    pub fn open_gate(&self) -> Option<&Gate> {
        let is_open = self.result.is_none()
            && self.chose.is_none()
            && (self.risk.is_none() || self.is_in_doubt());
        self.gate.as_ref().filter(|_| is_open)
    }

    pub fn pending_gate(&self) -> Option<&Gate> {
        self.open_gate().filter(|gate| gate.answer.is_none() && !gate.has_expired)
    }

    /// Forgets an attempt whose end is known.
    pub fn forget_attempt(&mut self) {
        if self.risk.take().is_some() {
            self.gate = None;
        }
    }
}

impl Fault {
    pub fn error(&self) -> Error {
        Failure { exit_code: self.exit_code, ..self.failure.clone() }.into()
    }
}

impl Scope {
    pub fn new(
        id: Option<&str>,
        workflow: &str,
        input: Fields,
        folder: &str,
        now: Timestamp,
    ) -> Result<Self> {
        let incarnation = random_word();
        let id = id.map_or_else(|| format!("{workflow}-{}", &incarnation[..8]), str::to_owned);
        if !is_name(&id, limits::ID_BYTES) {
            let message = format!(
                "{} cannot name a scope. Use up to {} letters, digits, `.`, `-` and `_`, and start with a letter or digit.",
                quoted(&id),
                limits::ID_BYTES
            );
            return Err(Error::new(Reason::InvalidValue, message));
        }
        Ok(Self {
            id,
            workflow: workflow.to_owned(),
            incarnation,
            created_at: now,
            folder: folder.to_owned(),
            input,
            status: Status::Running,
            generation: 0,
            lease: None,
            steps: Vec::new(),
            calls: Vec::new(),
            fault: None,
            result: None,
            read_through: BTreeSet::new(),
            starter: Starter::default(),
            detached: None,
            notices: Vec::new(),
        })
    }

    pub fn state(&self, now: Timestamp) -> ScopeState {
        match (self.status, &self.lease) {
            (Status::Completed, _) => ScopeState::Completed,
            (Status::Stalled, _) => ScopeState::Stalled,
            (Status::Failed, _) => ScopeState::Failed,
            (Status::Cancelled, _) => ScopeState::Cancelled,
            (_, Some(lease)) if lease.expires_at > now => ScopeState::Running,
            (_, Some(_)) => ScopeState::Abandoned,
            (_, None) if self.can_advance() => ScopeState::Ready,
            (_, None) => ScopeState::Waiting,
        }
    }

    fn can_advance(&self) -> bool {
        let is_unblocked = |step: &Step| {
            step.risk.is_some()
                || step.open_gate().is_some_and(|gate| gate.answer.is_some() || gate.has_expired)
        };
        !self.has_open_doubt()
            && (self.status == Status::Running || self.steps.iter().any(is_unblocked))
    }

    pub fn needs_runner(&self) -> bool {
        self.detached.as_ref().is_some_and(|detached| detached.needs_runner)
    }

    /// A doubt stops every path, not only its own.
    pub fn has_open_doubt(&self) -> bool {
        self.steps.iter().any(|step| step.is_in_doubt() && step.pending_gate().is_some())
    }

    /// The gates that need an answer, each with its step.
    pub fn pending(&self) -> impl Iterator<Item = (&Step, &Gate)> {
        let steps = self.steps.iter().filter(|_| self.status != Status::Cancelled);
        steps.filter_map(|step| Some((step, step.pending_gate()?)))
    }

    pub fn pending_names(&self) -> Vec<String> {
        self.pending().map(|(_, gate)| gate.name.clone()).collect()
    }

    pub fn step(&self, name: &str) -> Option<&Step> {
        self.steps.iter().find(|step| step.name == name)
    }

    /// The record of a step, which is made if there is none.
    pub fn step_mut(&mut self, name: &str) -> &mut Step {
        let place = self.steps.iter().position(|step| step.name == name).unwrap_or_else(|| {
            self.steps.push(Step { name: name.to_owned(), ..Step::default() });
            self.steps.len() - 1
        });
        &mut self.steps[place]
    }

    /// The id under which a step writes.
    pub fn operation_for(&self, step: &str) -> String {
        format!("wf:{}:{step}:{}", self.id, self.incarnation)
    }

    /// An id that nobody can foresee, and so nobody can take first for a message of their own.
    pub fn fresh_operation(&self, step: &str) -> String {
        format!("wf:{}:{step}:{}", self.id, random_word())
    }

    /// When anything was last recorded as a result.
    pub fn newest_result(&self) -> Option<Timestamp> {
        let results = self.steps.iter().filter_map(|step| step.result.as_ref()).chain(&self.result);
        results.map(|result| result.at).max()
    }

    /// A gate that the walk has come to, and its step.
    pub fn reached(&self, name: &str, definition: &Definition) -> Result<(&Step, &Gate)> {
        let doubted =
            name.strip_suffix(DOUBT_SUFFIX).filter(|step| definition.action(step).is_some());
        if doubted.is_none() && definition.question(name).is_none() {
            let message = format!("`{}` has no gate {}.", self.workflow, quoted(name));
            return Err(self.about_gates(Reason::GateNotFound, &message));
        }
        match self.step(doubted.unwrap_or(name)) {
            Some(step @ Step { gate: Some(gate), .. })
                if step.risk.is_none() || step.is_in_doubt() =>
            {
                Ok((step, gate))
            }
            Some(step) if step.result.is_some() => Err(passed(name)),
            _ => {
                Err(self
                    .about_gates(Reason::GateNotWaiting, &format!("The walk is not at `{name}`.")))
            }
        }
    }

    pub fn amend(
        &mut self,
        gate: &str,
        definition: &Definition,
        amendment: &Amendment,
    ) -> Result<()> {
        self.refuse_cancelled()?;
        let step = self.reached(gate, definition)?.0.name.clone();
        let Step { gate: Some(open), result: None, .. } = self.step_mut(&step) else {
            return Err(passed(gate));
        };
        let was_pending = open.answer.is_none();
        open.amend(amendment)?;
        if was_pending && open.answer.is_some() {
            self.tell_closed(&step, "This question is closed: it was answered elsewhere.");
        }
        Ok(())
    }

    /// The one gate that needs an answer.
    pub fn only_pending(&self) -> Result<String> {
        self.refuse_cancelled()?;
        match self.pending_names().as_slice() {
            [only] => Ok(only.clone()),
            [] => Err(self.about_gates(Reason::GateNotWaiting, "The input has nowhere to go.")),
            _ => Err(self
                .about_gates(Reason::WorkflowAmbiguous, "Name the gate that the input answers.")),
        }
    }

    /// An error that goes on to say which gates are pending.
    pub fn about_gates(&self, reason: Reason, problem: &str) -> Error {
        let pending = self.pending_names();
        let message = match pending.as_slice() {
            [] => format!("{problem} No gate of {} needs an answer.", self.id),
            names => format!("{problem} {} waits at {}.", self.id, names.join(" and ")),
        };
        Error::new(reason, message).detail("gates", pending.iter().take(20).collect::<Vec<_>>())
    }

    pub fn refuse_cancelled(&self) -> Result<()> {
        if self.status != Status::Cancelled {
            return Ok(());
        }
        let message = format!("{} was cancelled, which is final. Start a new scope.", self.id);
        Err(Error::new(Reason::WorkflowCancelled, message))
    }

    /// Ends the holder's turn. What it had under way is now for the journal or a person to settle.
    pub fn stop(&mut self, status: Status) {
        self.status = status;
        self.lease = None;
        for risk in self.steps.iter_mut().filter_map(|step| step.risk.as_mut()) {
            *risk = Risk::Orphaned;
        }
    }

    pub fn fail(&mut self, step: &str, error: &Error) {
        self.step_mut(step);
        let failure = error.failure().clone();
        self.fault = Some(Fault { step: step.to_owned(), exit_code: failure.exit_code, failure });
        self.stop(if step == EPILOGUE { Status::Stalled } else { Status::Failed });
    }

    pub fn cancel(&mut self) -> Result<()> {
        match self.status {
            Status::Cancelled => {}
            Status::Completed => {
                let message = format!("{} has completed, so there is nothing to cancel.", self.id);
                return Err(Error::new(Reason::WorkflowCompleted, message));
            }
            _ => {
                let asked = self
                    .steps
                    .iter()
                    .filter(|step| step.open_gate().is_some_and(|gate| !gate.has_expired));
                for step in asked.map(|step| step.name.clone()).collect::<Vec<_>>() {
                    self.tell_closed(&step, "This question is cancelled, and needs no answer.");
                }
                self.generation += 1;
                self.stop(Status::Cancelled);
            }
        }
        Ok(())
    }
}

fn passed(gate: &str) -> Error {
    let message = format!(
        "The walk has passed `{gate}`, and later results rest on it. To answer differently, start a new scope."
    );
    Error::new(Reason::GatePassed, message).detail("gate", gate)
}
