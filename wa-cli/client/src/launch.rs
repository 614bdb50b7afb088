//! Starts `wad`, and waits for it to come or go.

use std::fs::{File, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::time::sleep;
use wa_common::paths::{CONFIG_DIR_VAR, STATE_DIR_VAR, create_private};
use wa_common::step::step;
use wa_common::{Error, Exit, Paths, Reason, Result};
use wa_proto::rpc;

use crate::{Client, Daemon, Installation, log, systemd};

pub const POLL: Duration = Duration::from_millis(5);
const PATIENCE: Duration = Duration::from_secs(25);

/// Starts the daemon in the background. Of racing callers, one starts it and the others connect.
pub async fn start(client: &Client) -> Result<Daemon> {
    if let Some(service) = client.installation.service()
        && !is_running(&client.installation.paths)?
        && let Err(cause) = service.control(&["start", systemd::SOCKET, systemd::SERVICE]).await
    {
        // Without a user manager, as in some cron jobs, the daemon is started directly after all.
        client.trail.enter(format!("passing over systemd: {cause}"));
    }
    Ok(launch(client, Tie::Detached).await?.0)
}

/// Whether the daemon outlives this process.
#[derive(Clone, Copy, PartialEq)]
pub enum Tie {
    Detached,
    Foreground,
}

/// A `wad` that this process started. Dropping one in the foreground stops it, and waits.
pub struct Started {
    pub child: Child,
    tie: Tie,
}

impl Drop for Started {
    fn drop(&mut self) {
        if self.tie == Tie::Foreground && matches!(self.child.try_wait(), Ok(None)) {
            // Both fail only for a process that is gone.
            kill(Pid::from_raw(self.child.id().cast_signed()), Signal::SIGTERM).ok();
            self.child.wait().ok();
        }
    }
}

/// Gives the process too, unless another daemon came first.
pub async fn launch(client: &Client, tie: Tie) -> Result<(Daemon, Option<Started>)> {
    let paths = &client.installation.paths;
    create_private(&paths.state)?;
    let turn = private_file(&paths.state.join("start.lock")).map_err(unstartable)?;
    let began = Instant::now();
    let mut has_turn = false;
    let mut child = None::<Started>;
    while began.elapsed() < PATIENCE {
        has_turn = has_turn || is_acquired(turn.try_lock())?;
        if let Some(daemon) = client.connect().await? {
            return Ok((daemon, child));
        }
        match child.as_mut().map(|it| it.child.try_wait()).transpose().map_err(unstartable)? {
            None if has_turn => {
                client.trail.enter("starting wad".to_owned());
                child = Some(Started {
                    child: wad(&client.installation, tie)?.spawn().map_err(unstartable)?,
                    tie,
                });
            }
            // Another daemon holds the state folder: it is still stopping, or about to listen.
            Some(Some(status)) if status.code() == Some(Exit::Unavailable.code().into()) => {
                child = None;
                sleep(20 * POLL).await;
            }
            Some(Some(status)) => return Err(died(paths, status)),
            _ => sleep(POLL).await,
        }
    }
    Err(unavailable("The daemon was started, and does not answer."))
}

/// Waits until no daemon holds the state folder.
pub async fn ended(paths: &Paths) -> Result<()> {
    while is_running(paths)? {
        sleep(POLL).await;
    }
    Ok(())
}

/// Whether a daemon holds the state folder. It may not listen yet, or no longer.
pub fn is_running(paths: &Paths) -> Result<bool> {
    File::open(paths.daemon_lock())
        .map_or(Ok(false), |lock| Ok(!is_acquired(lock.try_lock_shared())?))
}

pub fn program(installation: &Installation) -> Result<&Path> {
    let Some(path) = &installation.wad else {
        return Err(unstartable(io::Error::other("its program cannot be found")));
    };
    if path.is_file() {
        return Ok(path);
    }
    let message = format!("The daemon {} is missing. Install wad beside wa.", path.display());
    Err(Error::new(Reason::DaemonUnavailable, message))
}

fn wad(installation: &Installation, tie: Tie) -> Result<Command> {
    let paths = &installation.paths;
    let mut wad = Command::new(program(installation)?);
    wad.args(["--parent", if tie == Tie::Detached { "leave" } else { "follow" }, "--log-file"])
        .arg(paths.log_file())
        .env_clear()
        .envs(installation.variables.iter().cloned())
        .env(STATE_DIR_VAR, &paths.state)
        .env(CONFIG_DIR_VAR, &paths.config)
        .current_dir("/")
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(private_file(&paths.log_file()).map_err(unstartable)?);
    Ok(wad)
}

fn private_file(path: &Path) -> io::Result<File> {
    OpenOptions::new().create(true).append(true).mode(0o600).open(path)
}

fn is_acquired(attempt: Result<(), TryLockError>) -> Result<bool> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(cause)) => Err(unstartable(cause)),
    }
}

pub fn died(paths: &Paths, status: ExitStatus) -> Error {
    let last_words = log::tail(paths, 1).ok().and_then(|mut tail| tail.lines.pop());
    let last_words = last_words.map(|line| format!(" Its last words: {line}")).unwrap_or_default();
    unavailable(&format!("The daemon ended ({status}).{last_words}"))
}

fn unstartable(cause: io::Error) -> Error {
    Error::new(Reason::DaemonUnavailable, format!("The daemon cannot be started: {cause}."))
}

fn unavailable(problem: &str) -> Error {
    Error::new(Reason::DaemonUnavailable, problem).next(step(
        None,
        rpc::DaemonLogs,
        &[],
        "To see why",
    ))
}
