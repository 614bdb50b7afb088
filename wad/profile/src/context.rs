//! One admitted request: who called, how long it may take, and the notes of its answer.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use prost::Message;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use wa_common::error::quoted;
use wa_common::permissions::{self, Decision};
use wa_common::settings::ProfileSettings;
use wa_common::step::step;
use wa_common::{
    Error, OperationId, ProfileName, Reason, Result, Settings, arguments, locked, rules,
};
use wa_proto::table::Arguments;
use wa_proto::v1::{Call, Missing, Notes, Progress, Step};
use wa_proto::{Answer, Command, Noted, Rpc, rpc};
use wad_archive::Reader;
use wad_archive::store::TxResult;
use wad_engine::{Session, Status, Transfer};
use wad_outbox::Fence;

use crate::deadline::{Deadline, ONE_SHOT_LIMIT};
use crate::{Daemon, Profile};

const MAX_NEXT_STEPS: usize = 3;

/// The other end of a request.
#[derive(Clone, Default)]
pub struct Caller {
    /// Takes the frames that come before the answer. Without it they are dropped.
    pub frames: Option<mpsc::Sender<Bytes>>,
    /// Cancelled when the caller goes away.
    pub gone: CancellationToken,
    pub fence: Option<Fence>,
}

pub struct Context {
    pub daemon: Arc<Daemon>,
    pub command: &'static Command,
    pub call: Call,
    /// With their defaults.
    pub arguments: Arguments,
    pub settings: Arc<Settings>,
    pub profile_name: Option<ProfileName>,
    /// Set for a write.
    pub operation_id: Option<OperationId>,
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
    ) -> Result<Arc<Self>> {
        if let Some(unknown) = call.uses.iter().find(|name| command.arg(name).is_none()) {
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
        let deadline =
            Deadline::start(command, &call, caller.gone.clone(), daemon.stopping.clone());
        let decision = permissions::permit(command, profile_name.as_ref(), &call, &settings)?;
        // A caller who may not run the command is not asked to mend its arguments first.
        rules::check(command, &arguments)?;
        arguments::fill_defaults(command, &mut arguments)?;
        Ok(Arc::new(Self {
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
        }))
    }

    /// Checks a permission that the request needs beside its own.
    pub fn require(&self, command: &Command) -> Result<()> {
        self.require_of(self.profile_name.as_ref(), command)
    }

    /// The same, under another profile's permissions.
    pub fn require_of(&self, profile: Option<&ProfileName>, command: &Command) -> Result<()> {
        let decision = permissions::permit(command, profile, &self.call, &self.settings)?;
        decision.confirm(command, &self.call, "")
    }

    pub fn name(&self) -> Result<&ProfileName> {
        self.profile_name.as_ref().ok_or_else(|| Error::bug("the command has no profile"))
    }

    pub fn profile(&self) -> Result<Arc<Profile>> {
        self.daemon.profile(self.name()?)
    }

    pub fn limits(&self) -> &ProfileSettings {
        self.settings.of(self.profile_name.as_ref().map(ProfileName::as_str))
    }

    /// Reads the archive for an answer, which then says if the archive may be behind.
    pub fn read<T>(&self, work: impl FnOnce(&Reader<'_>) -> TxResult<T>) -> Result<T> {
        let profile = self.profile()?;
        let status = profile.engine.status();
        let (value, history) = profile.archive.read(|reader| {
            let is_blank = reader.account()?.is_none() && reader.row_count()? == 0;
            if is_blank && !profile.engine.is_linked() {
                return Err(wad_engine::not_linked(&profile.name).into());
            }
            Ok((work(reader)?, reader.header()?.history))
        })?;
        let field = if self.command.is_list() { "items" } else { "item" };
        if let Some(problem) = status.problem(&profile.name) {
            let why = format!(
                "The archive may be behind, since the profile is offline ({}).",
                problem.reason()
            );
            let doctor = || self.step(rpc::Doctor, &["--online"], "To check the connection");
            self.missing(field, why, Some(problem.step().unwrap_or_else(doctor)));
        } else if history.pending > 0 {
            let setup = self.step(rpc::Setup, &[], "To wait for it");
            self.missing(field, "History is still arriving from the phone.", Some(setup));
        }
        Ok(value)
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
        if let Some(frames) = &self.caller.frames {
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
