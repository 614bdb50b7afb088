//! One command being run: what was asked, and what a driver needs to carry it out.

mod files;
pub mod input;
mod question;
mod terms;

use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, fs};

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use wa_client::{Client, Daemon, Installation, TimeLimit, Trail};
use wa_common::{
    Error, OperationId, Paths, ProfileName, Result, RunId, Settings, arguments, permissions,
};
use wa_proto::Command;
use wa_proto::table::Arguments;
use wa_proto::v1::{Call, Lifetime};

pub use self::files::Files;
pub use self::question::Question;
pub use self::terms::Terms;
use crate::console::Console;

/// What a caller asks for, however it reached `wa`.
#[derive(Clone)]
pub struct Request {
    pub command: &'static Command,
    pub profile: Option<ProfileName>,
    /// As they were typed.
    pub arguments: Arguments,
    pub call: Call,
    /// Of the grant that it acts under.
    pub token: Option<String>,
    pub timeout: Option<Duration>,
    pub all_pages: bool,
    pub max_input_bytes: Option<u64>,
}

/// Clones share the console, the time limit and the trail.
#[derive(Clone)]
pub struct Job {
    pub command: &'static Command,
    pub profile: Option<ProfileName>,
    /// Checked and in their JSON form by the time that a driver sees them. Defaults are left out.
    pub arguments: Arguments,
    pub call: Call,
    pub token: Option<String>,
    pub lifetime: Lifetime,
    pub all_pages: bool,
    pub max_input_bytes: Option<u64>,
    pub installation: Arc<Installation>,
    /// A driver passes each path that a caller names through this.
    pub files: Files,
    pub console: Arc<Console>,
    pub limit: Arc<TimeLimit>,
    pub trail: Arc<Trail>,
    timeout: Option<Duration>,
    started: Instant,
}

impl Job {
    pub fn new(
        request: Request,
        lifetime: Lifetime,
        installation: Arc<Installation>,
        console: Arc<Console>,
    ) -> Self {
        let Request { command, profile, arguments, mut call, token, timeout, .. } = request;
        call.profile = profile.as_ref().map(ProfileName::to_string).unwrap_or_default();
        call.profile_lock =
            env::var_os("WA_PROFILE_LOCK").unwrap_or_default().display().to_string();
        call.agent |= token.is_some();
        call.time_zone = time_zone_name().unwrap_or_default();
        // Made on this side, so that it is known even if the daemon dies.
        if command.is_write() && call.operation_id.is_empty() {
            call.operation_id = OperationId::generate().to_string();
        }
        Self {
            limit: Arc::new(TimeLimit::start(lifetime, timeout, console.is_interactive())),
            trail: Arc::new(Trail::new(profile.clone())),
            all_pages: request.all_pages,
            max_input_bytes: request.max_input_bytes,
            files: Files::anywhere(),
            started: Instant::now(),
            command,
            profile,
            arguments,
            call,
            token,
            timeout,
            lifetime,
            installation,
            console,
        }
    }

    /// Starts its time anew, by the rules of another lifetime.
    pub fn with_lifetime(self, lifetime: Lifetime) -> Self {
        let limit = TimeLimit::start(lifetime, self.timeout, self.console.is_interactive());
        Self { lifetime, limit: Arc::new(limit), ..self }
    }

    /// Another command for the same caller, with a time limit of its own.
    pub fn then(&self, command: &'static Command, arguments: Arguments) -> Self {
        let job = Self { command, arguments, all_pages: false, ..self.clone() };
        job.with_lifetime(command.lifetime)
    }

    /// Whether it acts under a grant, which only the daemon knows more of.
    pub fn has_grant(&self) -> bool {
        self.token.is_some() || !self.call.grant.is_empty()
    }

    pub fn paths(&self) -> &Paths {
        &self.installation.paths
    }

    /// Calls the daemon for this job's caller, and within its time.
    pub fn client(&self) -> Client {
        let console = Arc::clone(&self.console);
        Client {
            installation: Arc::clone(&self.installation),
            call: self.call.clone(),
            token: self.token.clone(),
            limit: Arc::clone(&self.limit),
            trail: Arc::clone(&self.trail),
            on_progress: Arc::new(move |progress| console.progress(progress)),
        }
    }

    /// Has the daemon run the job's command, and gives its answer as JSON.
    pub async fn send_to(&self, daemon: &Daemon) -> Result<Value> {
        daemon.envelope(self.command, self.arguments.clone()).await
    }

    /// The arguments, with their defaults, as the command's request type.
    pub fn request<R: DeserializeOwned>(&self) -> Result<R> {
        let mut arguments = self.arguments.clone();
        arguments::fill_defaults(self.command, &mut arguments)?;
        serde_json::from_value(arguments.into()).map_err(Error::bug)
    }

    /// The settings. A command that helps to fix the file gets what its valid lines say.
    pub fn settings(&self) -> Result<Settings> {
        let file = self.paths().settings_file();
        if !self.command.diagnostic {
            return Settings::load(&file);
        }
        let salvaged = Settings::read(&file).and_then(|text| Settings::salvage(&text, &file));
        Ok(salvaged.map(|(settings, _)| settings).unwrap_or_default())
    }

    /// The daemon would refuse or ask too, but only after the whole file has travelled.
    pub fn confirm_before_upload(&self) -> Result<()> {
        let decision = permissions::permit(
            self.command,
            self.profile.as_ref(),
            &self.call,
            &self.settings()?,
        )?;
        decision.confirm(self.command, &self.call, "")
    }

    /// Gives up on `work` when the time limit runs out.
    pub async fn in_time<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            biased;
            done = work => done,
            error = self.limit.expired() => Err(self.trail.timed_out(error)),
        }
    }

    /// Gives an answer that `wa` made by itself the notes that the daemon's answers have.
    pub fn finish(&self, mut envelope: Value) -> Value {
        for list in ["next", "missing"] {
            if envelope[list].is_null() {
                envelope[list] = json!([]);
            }
        }
        if envelope["meta"].is_null() {
            envelope["meta"] = json!({
                "run_id": RunId::generate(Timestamp::now()).as_str(),
                "duration_ms": self.started.elapsed().as_millis(),
            });
        }
        envelope
    }
}

/// An IANA name or a POSIX rule, for the daemon to look up. Opening the time zone database here
/// would cost a read command a good part of its run time.
fn time_zone_name() -> Option<String> {
    let zone = match env::var("TZ") {
        Ok(empty) if empty.is_empty() => "UTC".to_owned(),
        Ok(zone) => zone,
        Err(_) => fs::read_link("/etc/localtime").ok()?.to_str()?.to_owned(),
    };
    Some(zone.trim_start_matches(':').rsplit("zoneinfo/").next()?.to_owned())
}
