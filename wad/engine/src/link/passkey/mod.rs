//! A link for which WhatsApp wants the account's passkey. Only a page on WhatsApp's own site can
//! use that, so a person carries the challenge to a browser, and its result back.

mod assertion;

use std::sync::Arc;
use std::time::Duration;

pub use assertion::Assertion;
use serde_json::Value;
use tokio::sync::oneshot;
use wa_common::step::step;
use wa_common::time::describe;
use wa_common::{Error, ProfileName, Reason, Result};
use wa_proto::rpc;
use whatsapp_rust::Client;
use whatsapp_rust::passkey::{AssertionRequest, parse_request_options};

use crate::connection::Order;
use crate::{Engine, status};

/// The time that WhatsApp's challenge allows.
pub const RESULT_PATIENCE: Duration = Duration::from_secs(600);
pub const PHONE_PATIENCE: Duration = Duration::from_secs(60);
/// The phone may ask its owner to compare the code.
pub const CONFIRMATION_PATIENCE: Duration = Duration::from_secs(180);
pub const WHOLE_EXCHANGE: Duration =
    RESULT_PATIENCE.saturating_add(PHONE_PATIENCE).saturating_add(CONFIRMATION_PATIENCE);

/// The server's WebAuthn request.
#[derive(Clone)]
pub struct Challenge {
    request: Arc<AssertionRequest>,
    options: Value,
}

impl Challenge {
    pub(super) fn parse(json: &str) -> Result<Self> {
        let unreadable = |cause: &dyn std::fmt::Display| {
            let message = "WhatsApp's request for the passkey cannot be read. Link again.";
            Error::new(Reason::InvalidResponse, message).caused_by(cause)
        };
        Ok(Self {
            request: Arc::new(parse_request_options(json).map_err(|cause| unreadable(&cause))?),
            options: serde_json::from_str(json).map_err(|cause| unreadable(&cause))?,
        })
    }

    /// Written anew, so that a script gets only data from the server, and on one line.
    pub fn options(&self) -> String {
        self.options.to_string()
    }

    pub fn script(&self) -> String {
        let lines = include_str!("browser.js").lines().map(str::trim);
        let code: Vec<_> = lines.filter(|line| !line.starts_with("//")).collect();
        code.join(" ").replace("OPTIONS", &self.options())
    }
}

impl Engine {
    /// Hands the browser's result to the link that waits for it. Returns the code to compare.
    pub async fn give_passkey(&self, assertion: Assertion) -> Result<String> {
        let (done, code) = oneshot::channel();
        // If the connection's worker is gone, so is `done`.
        self.orders.send(Order::Passkey { assertion, done }).ok();
        code.await.unwrap_or_else(|_| Err(not_requested(&self.shared.wiring.profile)))
    }
}

/// Gives the phone the device's keys. If anyone must compare the code, the phone asks them.
pub(crate) async fn confirm(client: Arc<Client>) -> Result<()> {
    let confirmed = client.send_passkey_confirmation().await;
    confirmed.map_err(|cause| broke_off(&cause.to_string()))
}

/// The server's code, if it said no. The engine has no type for that here, only its wording.
fn refusal_code(cause: &str) -> Option<u16> {
    let (_, rest) = cause.split_once("server error response: code=")?;
    rest.split(',').next()?.parse().ok()
}

/// The failure of the step that sends the result.
fn not_accepted(cause: &str) -> Error {
    let Some(code @ (400..=428 | 430..=499)) = refusal_code(cause) else { return broke_off(cause) };
    let message = format!(
        "WhatsApp rejected the passkey with the code {code}. Link again, and choose the passkey of \
         the account whose phone takes the code."
    );
    Error::new(Reason::PasskeyRejected, message).detail("code", code)
}

/// The failure of any step.
pub(super) fn broke_off(cause: &str) -> Error {
    let error = match refusal_code(cause) {
        Some(429) => status::slow_down().detail("code", 429),
        Some(code) => {
            let message = format!("WhatsApp refused the link with the code {code}. Link again.");
            Error::new(Reason::ProviderRefused, message).detail("code", code)
        }
        None => connection_lost(),
    };
    error.caused_by(cause)
}

pub(crate) fn connection_lost() -> Error {
    let message = "The exchange with WhatsApp broke off during the passkey step. Link again; \
                   there will be a new script.";
    Error::new(Reason::Unreachable, message)
}

pub(crate) fn not_requested(profile: &ProfileName) -> Error {
    let start = step(Some(profile), rpc::SessionStart, &[], "Keep this running meanwhile");
    Error::new(Reason::PasskeyNotRequested, "No link waits for a passkey.").next(start)
}

pub(crate) fn not_given(profile: &ProfileName) -> Error {
    let time = describe(RESULT_PATIENCE);
    let message = format!("WhatsApp asked for the account's passkey, and none came in {time}.");
    let again = step(Some(profile), rpc::SessionStart, &[], "To try again");
    Error::new(Reason::PasskeyRequired, message).next(again)
}

pub(crate) fn phone_silent(profile: &ProfileName) -> Error {
    let again = step(Some(profile), rpc::SessionStart, &[], "Keep WhatsApp open there, and run");
    let message = "The passkey was sent, and the phone did not finish the link.";
    Error::new(Reason::LinkPhoneSilent, message).next(again)
}
