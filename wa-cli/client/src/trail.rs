//! What a caller has set in motion. It decides what an early end means: before a write is submitted
//! nothing has happened, and after that only the journal knows.

use std::sync::{Mutex, MutexGuard};

use wa_common::step::step;
use wa_common::{Error, ProfileName, Reason, details};
use wa_proto::v1::Call;
use wa_proto::{Command, rpc};

const MAX_STEPS: usize = 20;

pub struct Trail {
    profile: Option<ProfileName>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    steps: Vec<String>,
    submitted: Submitted,
}

#[derive(Clone, Default)]
enum Submitted {
    #[default]
    Nothing,
    /// A change that has no journal entry.
    Change,
    /// A write, by its operation id.
    Write(String),
    /// A workflow's scope, by its id.
    Scope(String, ScopeStage),
}

#[derive(Clone, Copy)]
pub enum ScopeStage {
    Walking,
    Waiting,
}

impl Trail {
    pub fn new(profile: Option<ProfileName>) -> Self {
        Self { profile, state: Mutex::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        wa_common::locked(&self.state)
    }

    /// Notes what `wa` turns to, for the stack that `--debug` shows.
    pub fn enter(&self, step: String) {
        let steps = &mut self.state().steps;
        steps.insert(0, step);
        steps.truncate(MAX_STEPS);
    }

    /// What `wa` was doing, the latest first.
    pub fn steps(&self) -> Vec<String> {
        self.state().steps.clone()
    }

    /// To be called before the first byte of a request leaves.
    pub fn submit(&self, command: &Command, call: &Call) {
        let submitted = &mut self.state().submitted;
        if command.is_write() && !call.operation_id.is_empty() {
            *submitted = Submitted::Write(call.operation_id.clone());
        } else if command.changes_anything() && matches!(submitted, Submitted::Nothing) {
            *submitted = Submitted::Change;
        }
    }

    /// From here on a scope exists, and its steps may have sent something.
    pub fn follow(&self, scope: &str, stage: ScopeStage) {
        self.state().submitted = Submitted::Scope(scope.to_owned(), stage);
    }

    /// The daemon turned the request away without acting on it.
    pub fn withdraw(&self) {
        self.state().submitted = Submitted::Nothing;
    }

    /// The daemon gave no verdict in time.
    pub fn timed_out(&self, error: Error) -> Error {
        let submitted = self.state().submitted.clone();
        if let Submitted::Scope(id, stage) = submitted {
            let state = match stage {
                ScopeStage::Walking => "has not finished",
                ScopeStage::Waiting => "still waits for an answer",
            };
            let message = format!("The time limit ran out, and {id} {state}.");
            return self.cut_short(Error::new(Reason::TimedOut, message).caused_by(error));
        }
        self.no_verdict(error, Reason::OutcomeUnknown, "The daemon did not answer in time.")
    }

    /// The connection to the daemon broke before its verdict.
    pub fn lost(&self, error: Error) -> Error {
        self.no_verdict(error, Reason::StoppedMidWrite, "The daemon stopped during the write.")
    }

    fn no_verdict(&self, error: Error, of_write: Reason, problem: &str) -> Error {
        let is_write = matches!(self.state().submitted, Submitted::Write(_));
        self.cut_short(if is_write {
            Error::new(of_write, problem).caused_by(error)
        } else {
            error
        })
    }

    /// `wa` itself ends before the verdict.
    pub fn cut_short(&self, error: Error) -> Error {
        let why = "It may have gone out, so repeat it only with the same --operation-id. To see what became of it";
        self.naming_the_write(error, why)
    }

    /// The command succeeded, and its answer could not be printed.
    pub fn after_success(&self, error: Error) -> Error {
        self.naming_the_write(error, "The write itself succeeded, so do not repeat it. To see it")
    }

    fn naming_the_write(&self, error: Error, why: &str) -> Error {
        match self.state().submitted.clone() {
            Submitted::Nothing => error,
            Submitted::Change => error.unsafe_to_retry(),
            Submitted::Scope(id, _) => {
                let why = "Do not start it again. To go on";
                let resume = step(self.profile.as_ref(), rpc::WorkflowsResume, &[&id], why);
                error.unsafe_to_retry().with(details::SCOPE_ID, &id).next(resume)
            }
            Submitted::Write(id) => error.unsafe_to_retry().detail("operation_id", &id).next(step(
                self.profile.as_ref(),
                rpc::SendsShow,
                &[&id],
                why,
            )),
        }
    }
}
