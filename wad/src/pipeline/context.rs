//! One admitted request: who called, how long it may take, and the notes of its answer.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use wa_common::error::quoted;
use wa_common::permissions::{self, Decision};
use wa_common::settings::ProfileSettings;
use wa_common::step::step;
use wa_common::{Error, OperationId, ProfileName, Reason, Result, Settings, arguments};
use wa_proto::table::Arguments;
use wa_proto::v1::{Call, Lifetime, Missing, Notes, Progress, Step};
use wa_proto::{Answer, Command};

use crate::archive::Reader;
use crate::daemon::Daemon;
use crate::engine::{Session, Status};
use crate::locked;
use crate::outbox::Fence;
use crate::profile::Profile;
use crate::store::TxResult;

const ONE_SHOT_LIMIT: Duration = Duration::from_secs(30);
const MAX_NEXT_STEPS: usize = 3;
/// A wait that has an error of its own ends this much before the deadline, so that its error wins.
const HEAD_START: Duration = Duration::from_millis(25);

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
    pub(super) decision: Decision,
    deadline: Mutex<Option<Instant>>,
    notes: Mutex<Notes>,
}

impl Context {
    /// Validates the request and checks its permission.
    pub fn admit(
        daemon: Arc<Daemon>,
        command: &'static Command,
        call: Call,
        mut arguments: Arguments,
        mut caller: Caller,
    ) -> Result<Arc<Self>> {
        caller.fence = caller.fence.or(call.ticket.clone().map(crate::workflow::store::fence));
        if let Some(unknown) = call.uses.iter().find(|name| command.arg(name).is_none()) {
            let message =
                format!("The running daemon does not know the argument {}.", quoted(unknown));
            let restart = step(None, "daemon restart", &[], "To run the installed version");
            return Err(Error::new(Reason::DaemonOutdated, message).next(restart));
        }
        arguments::check(command, &arguments)?;
        arguments::fill_defaults(command, &mut arguments)?;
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
        let settings = match command.diagnostic {
            true => daemon.settings.valid_part(),
            false => daemon.settings.current()?,
        };
        let standard = (command.lifetime == Lifetime::OneShot).then_some(ONE_SHOT_LIMIT);
        let limit = call.timeout.map(wa_proto::Span::duration).or(standard);
        Ok(Arc::new(Self {
            decision: permissions::permit(command, profile_name.as_ref(), &call, &settings)?,
            operation_id: operation_id.transpose()?,
            deadline: Mutex::new(limit.map(|limit| Instant::now() + limit)),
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
                return Err(crate::engine::not_linked(&profile.name).into());
            }
            Ok((work(reader)?, reader.header()?.history))
        })?;
        let field = if self.command.is_list() { "items" } else { "item" };
        if let Some(problem) = status.problem(&profile.name) {
            let why = format!(
                "The archive may be behind, since the profile is offline ({}).",
                problem.reason()
            );
            let doctor = || self.step("doctor", &["--online"], "To check the connection");
            self.missing(field, why, Some(problem.step().unwrap_or_else(doctor)));
        } else if history.pending > 0 {
            let setup = self.step("setup", &[], "To wait for it");
            self.missing(field, "History is still arriving from the phone.", Some(setup));
        }
        Ok(value)
    }

    /// The connection, once it is up. Offline until the deadline is a network error.
    pub async fn session(&self) -> Result<Session> {
        let profile = self.profile()?;
        let limit = self.time_left().unwrap_or(ONE_SHOT_LIMIT);
        let connected = tokio::time::timeout(limit, profile.engine.session()).await;
        connected.unwrap_or_else(|_| {
            let problem = profile.engine.status().problem(&profile.name);
            Err(problem.unwrap_or_else(|| Status::not_yet(&profile.name)))
        })
    }

    /// How long a wait may last and still leave time for an answer.
    pub fn time_left(&self) -> Option<Duration> {
        self.deadline()
            .map(|deadline| deadline.saturating_duration_since(Instant::now() + HEAD_START))
    }

    /// Why the request must end now, if it must.
    pub fn end(&self) -> Option<Error> {
        if self.caller.gone.is_cancelled() {
            Some(Error::new(Reason::Cancelled, "The caller went away."))
        } else if self.daemon.stopping.is_cancelled() {
            Some(Error::new(Reason::DaemonUnavailable, "The daemon is stopping. Try again."))
        } else {
            let message = match self.command.is_write() {
                true => {
                    "The time limit ran out, and nothing was sent. Try again, or raise --timeout."
                }
                false => "The time limit ran out. Raise --timeout.",
            };
            let is_late = self.deadline().is_some_and(|deadline| deadline <= Instant::now());
            is_late.then(|| Error::new(Reason::TimedOut, message))
        }
    }

    /// Completes when the deadline passes, the caller goes away or the daemon stops.
    pub async fn ended(&self) -> Error {
        loop {
            tokio::select! {
                () = self.caller.gone.cancelled() => {}
                () = self.daemon.stopping.cancelled() => {}
                () = self.deadline_passed() => {}
            }
            if let Some(end) = self.end() {
                return end;
            }
        }
    }

    fn deadline(&self) -> Option<Instant> {
        *locked(&self.deadline)
    }

    pub(super) async fn deadline_passed(&self) {
        // Progress moves it.
        while let Some(deadline) = self.deadline() {
            if deadline <= Instant::now() {
                return;
            }
            tokio::time::sleep_until(deadline).await;
        }
        std::future::pending().await
    }

    /// Runs `work` until the request ends.
    pub async fn bounded<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            biased;
            outcome = work => outcome,
            end = self.ended() => Err(end),
        }
    }

    /// Sends a frame ahead of the answer, at the pace at which the caller reads.
    pub async fn emit(&self, frame: &impl Answer) {
        if let Some(frames) = &self.caller.frames {
            drop(frames.send(frame.encode_to_vec().into()).await);
        }
    }

    /// Reports progress, unless the caller is behind with reading. A default limit starts anew.
    pub fn progress<A: Answer>(&self, progress: Progress) {
        if let Some(deadline) = &mut *locked(&self.deadline)
            && self.call.timeout.is_none()
        {
            *deadline = Instant::now() + ONE_SHOT_LIMIT;
        }
        let mut frame = A::default();
        frame.notes_mut().progress = Some(progress);
        if let Some(frames) =
            self.caller.frames.as_ref().filter(|_| self.command.streams || self.call.progress)
        {
            drop(frames.try_send(frame.encode_to_vec().into()));
        }
    }

    /// Allows for a person's work, unless the caller chose the time limit.
    pub fn extend_default_limit(&self, extra: Duration) {
        if let Some(deadline) = &mut *locked(&self.deadline)
            && self.call.timeout_is_default
        {
            *deadline += extra;
        }
    }

    /// A command for this profile. `args` hold ids, never a user's text.
    pub fn step(&self, path: &str, args: &[&str], why: &str) -> Step {
        step(self.profile_name.as_ref(), path, args, why)
    }

    pub fn suggest(&self, step: Step) {
        locked(&self.notes).next.push(step);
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
