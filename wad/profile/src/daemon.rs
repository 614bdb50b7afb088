//! What all requests share: the paths, the settings and the open profiles.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use bytes::Bytes;
use futures::future::BoxFuture;
use serde_json::Value;
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use wa_common::settings::SettingsFile;
use wa_common::{Error, Paths, ProfileName, Reason, Result, locked};
use wa_proto::table::Arguments;
use wa_proto::v1::Call;
use wa_proto::{Command, v1};
use wad_archive::spool::Spool;
use wad_archive::viewer::Viewer;
use wad_engine::not_linked;
use wad_runtime::Clock;

use crate::{Caller, Profile};

/// Holds a profile once it is open. Opening one keeps no other waiting.
#[derive(Default)]
struct Slot {
    opening: Mutex<()>,
    open: OnceLock<Arc<Profile>>,
    spool: OnceLock<Arc<Spool>>,
}

/// Takes an encoded request through the pipeline, and gives the encoded answer.
type RunRequest =
    fn(Arc<Daemon>, &'static Command, Bytes, Caller) -> BoxFuture<'static, Result<Bytes>>;

/// The daemon's ways back into the layers above it.
pub struct Hooks {
    pub run: RunRequest,
    /// Starts those of a profile's workers that run commands.
    pub start_workers: fn(&Arc<Daemon>, &Arc<Profile>),
}

pub struct Daemon {
    pub paths: Paths,
    pub settings: Arc<SettingsFile>,
    /// Cancelled when the daemon is told to stop.
    pub stopping: CancellationToken,
    /// The requests and writes that a stop waits for.
    pub tasks: TaskTracker,
    hooks: Hooks,
    this: Weak<Self>,
    profiles: Mutex<BTreeMap<ProfileName, Arc<Slot>>>,
}

impl Daemon {
    pub fn new(paths: Paths, hooks: Hooks) -> Arc<Self> {
        Arc::new_cyclic(|this| Self {
            hooks,
            this: this.clone(),
            settings: Arc::new(SettingsFile::new(paths.settings_file())),
            paths,
            stopping: CancellationToken::new(),
            tasks: TaskTracker::new(),
            profiles: Mutex::default(),
        })
    }

    /// Runs an encoded request from within the daemon, under all the rules.
    pub async fn run(
        self: Arc<Self>,
        command: &'static Command,
        request: Bytes,
        caller: Caller,
    ) -> Result<Bytes> {
        (self.hooks.run)(self, command, request, caller).await
    }

    /// The same, from arguments to a JSON envelope.
    pub async fn invoke(
        self: Arc<Self>,
        command: &'static Command,
        arguments: Arguments,
        call: Call,
        caller: Caller,
    ) -> Result<Value> {
        let request = (command.encode)(arguments, call).map_err(|cause| {
            Error::new(Reason::InvalidValue, format!("An argument has the wrong type: {cause}."))
        })?;
        let answer = self.run(command, request.into(), caller).await?;
        (command.decode)(&answer).map_err(Error::bug)
    }

    /// A profile that exists. One that fails to open is tried again by the next request.
    pub fn profile(&self, name: &ProfileName) -> Result<Arc<Profile>> {
        if !self.paths.profile(name).is_dir() {
            let known: Vec<_> =
                self.paths.profiles().iter().take(20).map(|it| it.to_string()).collect();
            return Err(not_linked(name).detail("profiles", known));
        }
        self.open(name)
    }

    pub fn profile_or_new(&self, name: &ProfileName) -> Result<Arc<Profile>> {
        if !self.paths.profile(name).is_dir() {
            name.check_new()?;
        }
        self.open(name)
    }

    /// Works for a profile with a damaged store too, since a restore begins with an upload.
    pub fn spool(&self, name: &ProfileName) -> Result<Arc<Spool>> {
        match self.profile(name) {
            Err(error) if !error.is(Reason::StoreDamaged) => Err(error),
            _ => Ok(self.spool_of(name)),
        }
    }

    fn spool_of(&self, name: &ProfileName) -> Arc<Spool> {
        let slot = Arc::clone(locked(&self.profiles).entry(name.clone()).or_default());
        Arc::clone(slot.spool.get_or_init(|| Spool::new(self.paths.profile(name)).into()))
    }

    pub fn opened(&self, name: &ProfileName) -> Option<Arc<Profile>> {
        locked(&self.profiles).get(name)?.open.get().cloned()
    }

    fn open(&self, name: &ProfileName) -> Result<Arc<Profile>> {
        if let Some(open) = self.opened(name) {
            return Ok(open);
        }
        let slot = Arc::clone(locked(&self.profiles).entry(name.clone()).or_default());
        block_in_place(|| {
            let _alone = locked(&slot.opening);
            if let Some(open) = slot.open.get() {
                return Ok(Arc::clone(open));
            }
            let open = Profile::open(
                &self.paths,
                name.clone(),
                Arc::clone(&self.settings),
                self.spool_of(name),
                Clock::Machine,
            )?;
            if let Some(daemon) = self.this.upgrade() {
                (self.hooks.start_workers)(&daemon, &open);
            }
            Ok(Arc::clone(slot.open.get_or_init(|| open)))
        })
    }

    /// Connects every linked profile.
    pub fn open_all(&self) {
        for name in self.paths.profiles().iter().take_while(|_| !self.stopping.is_cancelled()) {
            if let Err(error) = self.open(name) {
                tracing::error!(profile = %name, reason = error.reason(), "{error}");
            }
        }
    }

    /// The state of a profile, also of one whose stores cannot be opened.
    pub(crate) fn account(&self, name: &ProfileName, viewer: Viewer<'_>) -> v1::Account {
        self.profile(name).and_then(|profile| profile.account_as(viewer)).unwrap_or_else(|error| {
            v1::Account {
                profile: name.to_string(),
                connection: v1::Connection::Stopped.into(),
                reason: Some(error.reason().to_owned()),
                problem: Some(error.message().to_owned()),
                ..v1::Account::default()
            }
        })
    }

    pub async fn close(&self) {
        let slots: Vec<_> = locked(&self.profiles).values().cloned().collect();
        let open: Vec<_> = slots.iter().filter_map(|slot| slot.open.get()).collect();
        futures::future::join_all(open.iter().map(|profile| profile.close())).await;
    }
}
