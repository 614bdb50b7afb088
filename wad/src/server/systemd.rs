//! The daemon's side of systemd: an inherited socket, readiness and the watchdog. Each does nothing
//! where systemd did not start the process.

use std::os::fd::FromRawFd;
use std::os::unix::net;

use sd_notify::NotifyState;
use tokio::net::UnixListener;
use wa_common::{Error, Paths, Reason, Result};

/// The socket that systemd listens on for this process. To be called once.
pub fn activated_socket(paths: &Paths) -> Result<Option<UnixListener>> {
    let unusable = |problem: String| {
        let message = format!("The socket from systemd {problem}. Run `wa daemon install` again.");
        Error::new(Reason::ConfigInvalid, message)
    };
    let failed = |cause: std::io::Error| unusable(format!("cannot be used: {cause}"));
    let Some(fd) = sd_notify::listen_fds().map_err(failed)?.next() else { return Ok(None) };
    // SAFETY: LISTEN_PID names this process, so the descriptor is open and was passed for it to
    // own, and nothing else takes it.
    #[allow(unsafe_code)]
    let listener = unsafe { net::UnixListener::from_raw_fd(fd) };
    // Clients would not find any other, and would start a second daemon.
    if listener.local_addr().map_err(failed)?.as_pathname() != Some(&paths.socket()) {
        return Err(unusable(format!("is not {}", paths.socket().display())));
    }
    listener
        .set_nonblocking(true)
        .and_then(|()| UnixListener::from_std(listener))
        .map(Some)
        .map_err(failed)
}

/// Reports readiness, and from then on feeds the watchdog for as long as the runtime runs tasks.
pub fn ready() {
    notify(NotifyState::Ready);
    if let Some(limit) = sd_notify::watchdog_enabled() {
        tokio::spawn(async move {
            loop {
                notify(NotifyState::Watchdog);
                tokio::time::sleep(limit / 3).await;
            }
        });
    }
}

pub fn stopping() {
    notify(NotifyState::Stopping);
}

fn notify(state: NotifyState) {
    if let Err(cause) = sd_notify::notify(&[state]) {
        tracing::warn!("cannot notify systemd: {cause}");
    }
}
