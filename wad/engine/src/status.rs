//! The state of a connection, and what to tell a user about each bad one.

use std::time::Duration;

use wa_common::step::step;
use wa_common::{Error, ProfileName, Reason};
use wa_proto::rpc;

use super::Session;

#[derive(Clone)]
pub enum Status {
    Unlinked,
    Linking,
    Connecting,
    Connected(Session),
    /// It tries again by itself.
    Offline(Error),
    /// It waits for the cause to be fixed.
    Stopped(Error),
}

impl Status {
    /// Why it is not connected.
    pub fn problem(&self, profile: &ProfileName) -> Option<Error> {
        match self {
            Self::Connected(_) => None,
            Self::Unlinked | Self::Linking => Some(not_linked(profile)),
            Self::Connecting => Some(Self::not_yet(profile)),
            Self::Offline(error) | Self::Stopped(error) => Some(error.clone()),
        }
    }

    pub fn not_yet(profile: &ProfileName) -> Error {
        unreachable(profile, "The connection to WhatsApp is not up yet")
    }
}

pub fn not_linked(profile: &ProfileName) -> Error {
    let link = step(Some(profile), rpc::SessionStart, &[], "To link it");
    Error::new(Reason::SessionMissing, format!("The profile {profile} is not linked to a phone."))
        .next(link)
}

pub(super) fn unreachable(profile: &ProfileName, cause: &str) -> Error {
    let check = step(Some(profile), rpc::Doctor, &["--online"], "Check the network. To try again");
    Error::new(Reason::Unreachable, format!("{cause}.")).next(check)
}

pub(super) fn logged_out(profile: &ProfileName) -> Error {
    let link = step(Some(profile), rpc::SessionStart, &[], "The archive is kept. To link again");
    Error::new(Reason::LoggedOut, "The phone or WhatsApp unlinked this device.").next(link)
}

pub(super) fn banned(profile: &ProfileName, length: Option<Duration>) -> Error {
    let check =
        step(Some(profile), rpc::Doctor, &["--online"], "The phone says more. To try again");
    let error = Error::new(Reason::Banned, "WhatsApp banned or locked the account.").next(check);
    match length {
        Some(length) => error.retry_after(length),
        None => error,
    }
}

/// WhatsApp gives the same code for a ban and for a move to another phone.
pub(super) fn locked_out(profile: &ProfileName) -> Error {
    let message = "WhatsApp logged this device out: the account is banned or locked, or has moved to \
                   another phone.";
    let link = step(Some(profile), rpc::SessionStart, &[], "If the phone works, link again");
    Error::new(Reason::Banned, message).next(link)
}

pub(super) fn replaced(profile: &ProfileName) -> Error {
    let resume = step(Some(profile), rpc::Doctor, &["--online"], "Stop it. To connect again");
    Error::new(Reason::DeviceReplaced, "Another program connected with this device's keys.")
        .next(resume)
}

/// For a code that says nothing more. Dialling again at once could look like abuse.
pub(super) fn login_refused(profile: &ProfileName, code: i32) -> Error {
    let message = format!("WhatsApp refused the login with the code {code}.");
    let check = step(Some(profile), rpc::Doctor, &["--online"], "To try again now");
    let error = Error::new(Reason::ProviderRefused, message).detail("code", code);
    error.retry_after(Duration::from_secs(15 * 60)).next(check)
}

pub(super) fn outdated() -> Error {
    let restart = step(None, rpc::DaemonRestart, &[], "Install a newer one, then run");
    Error::new(Reason::ClientOutdated, "WhatsApp no longer accepts this version of wa.")
        .next(restart)
}

pub(super) fn engine_stopped() -> Error {
    let restart = step(None, rpc::DaemonRestart, &[], "To start it again");
    Error::new(Reason::EngineStopped, "The profile's engine has stopped.").next(restart)
}

pub(super) fn slow_down() -> Error {
    Error::new(Reason::SlowDown, "WhatsApp asked the account to slow down. Wait 15 minutes.")
}
