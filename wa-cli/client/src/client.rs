//! One caller, and its way to the daemon.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use hyper_util::rt::TokioIo;
use nix::unistd::geteuid;
use tokio::net::UnixStream;
use tonic::transport::Endpoint;
use wa_common::step::step;
use wa_common::{Error, Paths, ProfileName, Reason, Result};
use wa_proto::rpc;
use wa_proto::v1::{Call, Progress};

use crate::launch::{self, POLL};
use crate::systemd::Systemd;
use crate::{Daemon, TimeLimit, Trail};

/// Where the daemon is, and how it is started.
pub struct Installation {
    pub paths: Paths,
    /// The daemon's program, if its place is known.
    pub wad: Option<PathBuf>,
    /// Whether a call starts the daemon if none runs.
    pub autostart: bool,
    /// What a daemon that is started from here gets, beside its folders.
    pub variables: Vec<(&'static str, OsString)>,
    pub systemd: Option<Systemd>,
}

impl Installation {
    /// For calling a daemon that someone else runs.
    pub fn without_start(paths: Paths) -> Self {
        Self { paths, wad: None, autostart: false, variables: Vec::new(), systemd: None }
    }

    /// The user's systemd, if it has a unit for this state folder.
    pub fn service(&self) -> Option<&Systemd> {
        self.systemd.as_ref().filter(|systemd| systemd.serves(&self.paths))
    }
}

/// Clones share the time limit and the trail.
#[derive(Clone)]
pub struct Client {
    pub installation: Arc<Installation>,
    /// What each request says of its caller.
    pub call: Call,
    /// The token of the grant that it acts under.
    pub token: Option<String>,
    pub limit: Arc<TimeLimit>,
    pub trail: Arc<Trail>,
    pub on_progress: Arc<dyn Fn(&Progress) + Send + Sync>,
}

impl Client {
    /// With no time limit of its own, and deaf to progress.
    pub fn new(installation: Arc<Installation>, call: Call) -> Self {
        Self {
            installation,
            limit: Arc::new(TimeLimit::none()),
            trail: Arc::new(Trail::new(ProfileName::parse(&call.profile).ok())),
            on_progress: Arc::new(|_| {}),
            token: None,
            call,
        }
    }

    /// Connects, and starts the daemon if none runs.
    pub async fn reach(&self) -> Result<Daemon> {
        if let Some(daemon) = self.connect().await? {
            return Ok(daemon);
        }
        if !self.installation.autostart {
            let message = "The daemon does not run, and WA_AUTOSTART=0 keeps wa from starting it.";
            let start = step(None, rpc::DaemonStart, &[], "To start it");
            return Err(Error::new(Reason::DaemonUnavailable, message).next(start));
        }
        launch::start(self).await
    }

    /// Connects if a daemon runs. Where systemd holds the socket, connecting alone would start one.
    pub async fn running(&self) -> Result<Option<Daemon>> {
        if launch::is_running(&self.installation.paths)? { self.connect().await } else { Ok(None) }
    }

    pub(crate) async fn connect(&self) -> Result<Option<Daemon>> {
        let paths = &self.installation.paths;
        self.trail.enter(format!("connecting to {}", paths.socket().display()));
        let Some(socket) = open_socket(paths).await? else { return Ok(None) };
        let mut socket = Some(socket);
        let once = tower::service_fn(move |_| {
            let used_up = io::Error::from(io::ErrorKind::NotConnected);
            std::future::ready(socket.take().map(TokioIo::new).ok_or(used_up))
        });
        let channel = Endpoint::from_static("http://localhost").connect_with_connector(once).await;
        // A daemon that closes the socket at once is on its way out.
        Ok(channel.ok().map(|channel| Daemon { channel, client: self.clone() }))
    }

    /// The caller's `Call`, with the time that is left now.
    pub(crate) fn call_now(&self) -> Result<Call> {
        match self.limit.left() {
            Some(left) if left.is_zero() => Err(self.trail.timed_out(self.limit.error())),
            left => Ok(Call {
                timeout: left.map(Into::into),
                agent: self.call.agent || self.token.is_some() || !self.call.grant.is_empty(),
                timeout_is_default: !self.limit.is_given(),
                ..self.call.clone()
            }),
        }
    }
}

async fn open_socket(paths: &Paths) -> Result<Option<UnixStream>> {
    use io::ErrorKind::{ConnectionRefused, ConnectionReset, NotADirectory, NotFound, WouldBlock};
    let path = paths.socket();
    let opened = loop {
        match UnixStream::connect(&path).await {
            // Its queue of new connections is full.
            Err(cause) if cause.kind() == WouldBlock => tokio::time::sleep(POLL).await,
            opened => break opened,
        }
    };
    let ours = opened.and_then(|socket| {
        if socket.peer_cred()?.uid() == geteuid().as_raw() {
            Ok(socket)
        } else {
            Err(io::Error::other("another user's process listens there"))
        }
    });
    match ours {
        Ok(socket) => Ok(Some(socket)),
        Err(cause)
            if [NotFound, NotADirectory, ConnectionRefused, ConnectionReset]
                .contains(&cause.kind()) =>
        {
            Ok(None)
        }
        Err(cause) => {
            let message = format!(
                "The daemon's socket {} cannot be used: {cause}. Run wa as the user who owns it, \
                 or choose another WA_STATE_DIR.",
                path.display()
            );
            Err(Error::new(Reason::DaemonUnavailable, message))
        }
    }
}
