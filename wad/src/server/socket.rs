//! The Unix socket, which only this user may reach, and the lock that makes the daemon its owner.

use std::fs::{self, File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures::Stream;
use nix::unistd::geteuid;
use tokio::net::{UnixListener, UnixStream};
use wa_common::paths::create_private;
use wa_common::step::step;
use wa_common::{Error, Paths, Reason, Result};
use wa_proto::rpc;

/// A client takes the lock for an instant, to see whether a daemon runs.
const LOCK_TRIES: u32 = 20;
const PAUSE: Duration = Duration::from_millis(25);

/// Removes the socket's file when dropped.
pub struct SocketFile(PathBuf);

impl Drop for SocketFile {
    fn drop(&mut self) {
        // One that stays is replaced by the next daemon.
        fs::remove_file(&self.0).ok();
    }
}

pub async fn lock_instance(paths: &Paths) -> Result<File> {
    create_private(&paths.state)?;
    let path = paths.daemon_lock();
    let file = File::options().append(true).create(true).open(&path);
    let file = file.map_err(|cause| unusable(&path, &cause))?;
    for _ in 0..LOCK_TRIES {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => tokio::time::sleep(PAUSE).await,
            Err(TryLockError::Error(cause)) => return Err(unusable(&path, &cause)),
        }
    }
    let message = format!("Another daemon already serves {}.", paths.state.display());
    Err(Error::new(Reason::DeviceInUse, message).next(step(
        None,
        rpc::DaemonStop,
        &[],
        "To stop it",
    )))
}

/// Binds the socket. The caller holds the lock, so any file in its place is a dead daemon's.
pub fn bind(paths: &Paths) -> Result<(UnixListener, SocketFile)> {
    let path = paths.socket();
    path.parent().map_or(Ok(()), create_private)?;
    // There is usually none. If one stays, binding says so.
    fs::remove_file(&path).ok();
    let listener = UnixListener::bind(&path).map_err(|cause| unusable(&path, &cause))?;
    let private = fs::set_permissions(&path, Permissions::from_mode(0o600));
    private.map_err(|cause| unusable(&path, &cause))?;
    Ok((listener, SocketFile(path)))
}

/// The connections of this user's processes. Anyone else's are closed unread.
pub fn own_connections(listener: UnixListener) -> impl Stream<Item = io::Result<UnixStream>> {
    futures::stream::unfold(listener, async |listener| {
        loop {
            match listener.accept().await {
                Ok((stream, _)) => {
                    if stream.peer_cred().is_ok_and(|peer| peer.uid() == geteuid().as_raw()) {
                        return Some((Ok(stream), listener));
                    }
                    tracing::warn!("refused a connection from another user");
                }
                // Most likely out of file descriptors, which passes as clients finish.
                Err(cause) => {
                    tracing::warn!("cannot accept a connection: {cause}");
                    tokio::time::sleep(PAUSE).await;
                }
            }
        }
    })
}

fn unusable(path: &Path, cause: &io::Error) -> Error {
    let message = format!("{} cannot be used: {cause}. Check the state folder.", path.display());
    Error::new(Reason::ConfigInvalid, message)
}
