//! What the engine's failures mean to a caller.

use std::time::Duration;

use wa_common::{Error, Reason, details};
use whatsapp_rust::{ErrorChainExt, GroupError};

use super::status;

/// The server's no to a message.
pub fn nack(code: &str) -> Error {
    let code = code.parse::<u16>().unwrap_or_default();
    objection(code, None).unwrap_or_else(|| {
        let message = format!(
            "WhatsApp rejected the message with the code {code}, and it was not delivered. Check \
             that the account may write to this chat."
        );
        Error::new(Reason::MessageRejected, message).with(details::SERVER_CODE, code)
    })
}

/// The failure of a request that changes nothing, or that the server answered.
pub fn of_request(cause: &(impl ErrorChainExt + std::fmt::Display + ?Sized)) -> Error {
    let error = if let Some((code, text, backoff)) = refusal(cause) {
        objection(code, backoff).unwrap_or_else(|| {
            let text = wa_common::error::shorten(&text, 80);
            Error::new(Reason::ProviderRefused, format!("WhatsApp refused: {code} {text}."))
                .with(details::SERVER_CODE, code)
        })
    } else if cause.is_timeout() {
        Error::new(Reason::TimedOut, "WhatsApp did not answer. Try again.")
    } else if cause.is_transport_unavailable() {
        lost()
    } else {
        let message = "WhatsApp's answer could not be used. Try again; --debug shows the cause.";
        Error::new(Reason::InvalidResponse, message)
    };
    error.caused_by(cause)
}

/// The failure of a write that was dispatched. Only the server's no says that it did not happen.
pub fn of_write(cause: &(impl ErrorChainExt + std::fmt::Display + ?Sized)) -> Error {
    match refusal(cause) {
        Some(_) => of_request(cause),
        None => unknown("The request failed on its way").caused_by(cause),
    }
}

/// The code, the text and the seconds to wait, if the server said no.
fn refusal(cause: &(impl ErrorChainExt + ?Sized)) -> Option<(u16, String, Option<u32>)> {
    let standard = cause.server_rejection().map(|it| (it.code, it.text.to_owned(), it.backoff));
    standard.or_else(|| {
        let (code, text) = cause.sources().find_map(|source| match source.downcast_ref() {
            Some(GroupError::DescriptionConflict) => Some((409, "conflict".to_owned())),
            _ => refusal_in_words(&source.to_string()),
        })?;
        Some((code, text, None))
    })
}

/// GraphQL and the shared state say no inside an answer that succeeds. The engine has no type for
/// that, only its wording.
fn refusal_in_words(words: &str) -> Option<(u16, String)> {
    let (code, text) = match words.strip_prefix("app-state patch for ") {
        Some(verdict) if verdict.contains(" still conflicting ") => ("409", "conflict"),
        Some(verdict) => verdict.split_once(" error ")?.1.split_once(": ")?,
        None => words.split_once("MEX fatal error ")?.1.split_once("code=")?.1.split_once("): ")?,
    };
    Some((code.parse().unwrap_or(0), text.to_owned()))
}

/// An `anyhow` error in the form that the functions above take.
pub fn plain(cause: &anyhow::Error) -> &(dyn std::error::Error + 'static) {
    cause.as_ref()
}

pub fn lost() -> Error {
    Error::new(Reason::Unreachable, "The connection to WhatsApp was lost. Try again.")
}

pub fn unknown(cause: &str) -> Error {
    Error::new(Reason::OutcomeUnknown, format!("{cause}, so it may or may not have happened."))
}

/// The refusals that call for a hold.
fn objection(code: u16, backoff_seconds: Option<u32>) -> Option<Error> {
    let error = match code {
        429 => status::slow_down(),
        463 => Error::new(Reason::ReachoutRestricted, "WhatsApp bars messages to new people."),
        _ => return None,
    };
    let mut error = error.with(details::SERVER_CODE, code);
    if let Some(seconds) = backoff_seconds {
        error = error.retry_after(Duration::from_secs(seconds.into()));
    }
    Some(error)
}
