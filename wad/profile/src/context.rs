//! One admitted request: who called, how long it may take, and the notes of its answer.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use prost::Message;
use serde_json::Value;
use wa_common::error::quoted;
use wa_common::permissions::{self, Decision};
use wa_common::settings::ProfileSettings;
use wa_common::step::step;
use wa_common::{
    Error, OperationId, ProfileName, Reason, Result, Settings, arguments, details, locked, rules,
};
use wa_proto::table::Arguments;
use wa_proto::v1::{Call, Missing, Notes, Progress, Step};
use wa_proto::{Answer, Command, Noted, Rpc, rpc};
use wad_engine::{Session, Status, Transfer};

use crate::deadline::{Deadline, ONE_SHOT_LIMIT};
use crate::{ActiveGrant, Caller, Daemon};

const MAX_NEXT_STEPS: usize = 3;

pub struct Context {
    pub(crate) daemon: Arc<Daemon>,
    pub command: &'static Command,
    pub call: Call,
    /// With their defaults.
    pub arguments: Arguments,
    pub settings: Arc<Settings>,
    pub profile_name: Option<ProfileName>,
    /// Set for a write.
    pub operation_id: Option<OperationId>,
    /// The whole id of a message that the caller named in a short way.
    pub meant_message: Option<String>,
    pub caller: Caller,
    pub decision: Decision,
    pub deadline: Deadline,
    notes: Mutex<Notes>,
}

impl Context {
    /// Validates the request and checks its permission.
    pub fn admit(
        daemon: Arc<Daemon>,
        command: &'static Command,
        call: Call,
        mut arguments: Arguments,
        caller: Caller,
    ) -> Result<Self> {
        let is_known = |name: &str| name == Call::USES_AGENT || command.arg(name).is_some();
        if let Some(unknown) = call.uses.iter().find(|name| !is_known(name)) {
            let message =
                format!("The running daemon does not know the argument {}.", quoted(unknown));
            let restart = step(None, rpc::DaemonRestart, &[], "To run the installed version");
            return Err(Error::new(Reason::DaemonOutdated, message).next(restart));
        }
        arguments::check_each(command, &arguments)?;
        let named = Some(call.profile.as_str()).filter(|name| !name.is_empty());
        let profile_name = named.map(ProfileName::parse).transpose()?;
        if profile_name.is_none() && !command.no_profile {
            return Err(Error::new(
                Reason::ProfileMissing,
                "No profile is named. Set call.profile.",
            ));
        }
        let operation_id = command.is_write().then(|| match call.operation_id.as_str() {
            "" => Ok(OperationId::generate()),
            id => OperationId::parse(id),
        });
        let settings = if command.diagnostic {
            daemon.settings.valid_part()
        } else {
            daemon.settings.current()?
        };
        let deadline = Deadline::start(command, &call, &caller, daemon.stopping.clone());
        let mut decision = permissions::permit(command, profile_name.as_ref(), &call, &settings)?;
        permissions::permit_arguments(command, &arguments, &call)?;
        if let Some(grant) = &caller.grant {
            decision = grant.rules.permit(command, decision)?;
        }
        // A caller who may not run the command is not asked to mend its arguments first.
        rules::check(command, &arguments)?;
        arguments::fill_defaults(command, &mut arguments)?;
        Ok(Self {
            meant_message: None,
            decision,
            operation_id: operation_id.transpose()?,
            deadline,
            notes: Mutex::default(),
            daemon,
            command,
            call,
            arguments,
            settings,
            profile_name,
            caller,
        })
    }

    /// Refuses a request that needs a yes. `subject` says whom it would reach.
    pub fn confirm(&self, subject: &str) -> Result<()> {
        self.confirm_decision(&self.decision, self.command, subject)
    }

    fn confirm_decision(
        &self,
        decision: &Decision,
        command: &Command,
        subject: &str,
    ) -> Result<()> {
        if decision.needs_answer(command, &self.call) && !self.caller.may_confirm() {
            let message = format!(
                "`{}`{subject} needs a yes, because the permission {} is `ask`, and this token may \
                 not give one. Ask the account's owner to run it.",
                command.path, decision.key
            );
            let error = Error::new(Reason::ConfirmationRequired, message);
            return Err(error.with(details::PERMISSION, &decision.key));
        }
        decision.confirm(command, &self.call, subject)
    }

    /// The level of another command under a grant, unless it is refused.
    pub fn permit(&self, command: &Command, grant: Option<&ActiveGrant>) -> Result<Decision> {
        let profile = self.profile_name.as_ref();
        let decision = permissions::permit(command, profile, &self.call, &self.settings)?;
        match grant {
            Some(grant) => grant.rules.permit(command, decision),
            None => Ok(decision),
        }
    }

    /// Checks a permission that the request needs beside its own.
    pub fn require(&self, command: &Command) -> Result<()> {
        self.require_under(self.caller.grant.as_deref(), command)
    }

    /// The same, for work that a grant left for later.
    pub fn require_under(&self, grant: Option<&ActiveGrant>, command: &Command) -> Result<()> {
        self.confirm_decision(&self.permit(command, grant)?, command, "")
    }

    /// Checks a permission of another profile.
    pub fn require_of(&self, profile: Option<&ProfileName>, command: &Command) -> Result<()> {
        let decision = permissions::permit(command, profile, &self.call, &self.settings)?;
        decision.confirm(command, &self.call, "")
    }

    pub fn name(&self) -> Result<&ProfileName> {
        self.profile_name.as_ref().ok_or_else(|| Error::bug("the command has no profile"))
    }

    /// Runs another command through the pipeline, and gives its JSON envelope. The caller's own
    /// grant binds it, whatever `caller` says.
    pub async fn invoke(
        &self,
        command: &'static Command,
        arguments: Arguments,
        call: Call,
        caller: Caller,
    ) -> Result<Value> {
        let grant = self.caller.grant.clone().or(caller.grant);
        let caller = Caller { token: self.caller.token.clone(), grant, ..caller };
        Arc::clone(&self.daemon).invoke(command, arguments, call, caller).await
    }

    pub fn limits(&self) -> &ProfileSettings {
        self.settings.of(self.profile_name.as_ref().map(ProfileName::as_str))
    }

    /// The connection, once it is up. Offline until the deadline is a network error.
    pub async fn session(&self) -> Result<Session> {
        let profile = self.profile()?;
        let limit = self.deadline.time_left().unwrap_or(ONE_SHOT_LIMIT);
        let connected = tokio::time::timeout(limit, profile.engine.session()).await;
        connected.unwrap_or_else(|_| {
            let problem = profile.engine.status().problem(&profile.name);
            Err(problem.unwrap_or_else(|| Status::not_yet(&profile.name)))
        })
    }

    /// Waits for the request's turn at the pace, if that comes in time.
    pub async fn pace(&self) -> Result<()> {
        let patience = self.deadline.patience(Duration::MAX);
        let wait = self.profile()?.outbox.take_turn(self.limits().requests_per_minute, patience)?;
        if !wait.is_zero() {
            tokio::time::sleep(wait).await;
        }
        Ok(())
    }

    /// Puts an upload or a download under this request's time, and reports its progress.
    pub fn transfer(self: &Arc<Self>) -> Transfer {
        let cx = Arc::clone(self);
        Transfer {
            deadline: self.deadline.of_transfer(),
            progress: Box::new(move |progress| cx.progress(progress)),
        }
    }

    /// Sends a frame ahead of the answer, at the pace at which the caller reads.
    pub async fn emit(&self, frame: &impl Answer) {
        if let Some(frames) = &self.caller.frames
            && self.deadline.check_grant().is_ok()
        {
            // If the caller has gone, the deadline ends the request.
            frames.send(frame.to_bytes().into()).await.ok();
        }
    }

    /// Reports progress, unless the caller is behind with reading.
    pub fn progress(&self, progress: Progress) {
        self.deadline.note_progress();
        if let Some(frames) = &self.caller.frames
            && (self.command.streams || self.call.progress)
        {
            let notes = Some(Notes { progress: Some(progress), ..Notes::default() });
            // The next report makes up for one that does not fit.
            frames.try_send(Noted { notes }.encode_to_vec().into()).ok();
        }
    }

    /// A command for this profile. `args` hold ids, never a user's text.
    pub fn step(&self, command: impl Rpc, args: &[&str], why: &str) -> Step {
        step(self.profile_name.as_ref(), command, args, why)
    }

    pub fn suggest(&self, step: Step) {
        locked(&self.notes).next.push(step);
    }

    pub fn suggest_all(&self, steps: Vec<Step>) {
        locked(&self.notes).next.extend(steps);
    }

    pub fn missing(&self, field: &str, why: impl Into<String>, step: Option<Step>) {
        let missing = Missing { field: field.to_owned(), why: why.into(), step };
        let mut notes = locked(&self.notes);
        if !notes.missing.contains(&missing) {
            notes.missing.push(missing);
        }
    }

    /// The notes so far.
    pub fn take_notes(&self) -> Notes {
        let mut notes = std::mem::take(&mut *locked(&self.notes));
        notes.next.truncate(MAX_NEXT_STEPS);
        notes
    }
}
