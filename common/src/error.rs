//! The one error type, and its form in a gRPC status.

use std::fmt;
use std::time::Duration;

use prost::Message;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};
use wa_proto::v1::{Failure, Retry, Step};

use crate::details::{self, Detail};
use crate::reason::{Exit, Reason};

pub type Result<T, E = Error> = std::result::Result<T, E>;

const FAILURE_TYPE_URL: &str = "type.googleapis.com/wa.v1.Failure";

/// A status travels in HTTP/2 trailers, which most gRPC clients limit to 8 KiB.
const MAX_MESSAGE_CHARS: usize = 600;

/// A failure as a caller sees it. It holds the reason as text, since a newer daemon may give one
/// that this build does not know.
#[derive(Clone, Debug, PartialEq)]
pub struct Error(Box<Failure>);

impl Error {
    /// `message` names the cause in whole sentences.
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self(Box::new(Failure {
            code: reason.exit().name().to_owned(),
            reason: reason.id().to_owned(),
            message: shorten(&message.into(), MAX_MESSAGE_CHARS),
            details: Some(Value::Object(Map::new()).into()),
            retry: Some(Retry { safe: reason.is_safe_to_retry(), after_ms: None }),
            exit_code: reason.exit().code().into(),
            causes: Vec::new(),
        }))
    }

    /// Something that cannot happen unless wa has a bug.
    pub fn bug(cause: impl fmt::Display) -> Self {
        Self::new(Reason::Crashed, "wa hit a bug. Please report it with the output of --debug.")
            .caused_by(cause)
    }

    pub fn daemon_stopping() -> Self {
        Self::new(Reason::DaemonUnavailable, "The daemon is stopping. Try again.")
    }

    /// Adds a detail that is only shown.
    pub fn detail(mut self, key: &str, value: impl Serialize) -> Self {
        let mut details = self.details();
        details.insert(key.to_owned(), serde_json::to_value(value).unwrap_or_default());
        self.0.details = Some(Value::Object(details).into());
        self
    }

    /// Sets a detail that [`Error::get`] reads.
    pub fn with<T: Serialize>(self, detail: Detail<T>, value: impl Into<T>) -> Self {
        self.detail(detail.key, value.into())
    }

    pub fn get<T: DeserializeOwned>(&self, detail: Detail<T>) -> Option<T> {
        serde_json::from_value(self.details().remove(detail.key)?).ok()
    }

    /// Names what to run next: in the message for a person, and in `details.next` for a program.
    pub fn next(mut self, step: Step) -> Self {
        self.0.message = format!("{} {}: {}", self.0.message, step.why, step.command);
        self.with(details::NEXT, [step])
    }

    /// Adds an underlying error, which only `--debug` shows.
    pub fn caused_by(mut self, cause: impl fmt::Display) -> Self {
        self.0.causes.push(shorten(&format!("{cause:#}"), MAX_MESSAGE_CHARS));
        self
    }

    pub fn retry_after(mut self, wait: Duration) -> Self {
        let millis = u64::try_from(wait.as_millis()).unwrap_or(u64::MAX);
        self.0.retry.get_or_insert_default().after_ms = Some(millis.max(1));
        self
    }

    pub fn unsafe_to_retry(mut self) -> Self {
        self.0.retry.get_or_insert_default().safe = false;
        self
    }

    pub fn is_safe_to_retry(&self) -> bool {
        self.0.retry.is_some_and(|retry| retry.safe)
    }

    /// What [`Error::retry_after`] set.
    pub fn stated_wait(&self) -> Option<Duration> {
        self.0.retry?.after_ms.map(Duration::from_millis)
    }

    pub fn is(&self, reason: Reason) -> bool {
        self.0.reason == reason.id()
    }

    /// Whether the disk is at fault and the file is whole, so that the same work may succeed later.
    pub fn is_disk_fault(&self) -> bool {
        // A damaged file has the same reason, but no time after which to try again.
        self.is_any(&[Reason::StoreFull, Reason::StoreDamaged]) && self.stated_wait().is_some()
    }

    pub fn is_any(&self, reasons: &[Reason]) -> bool {
        reasons.iter().any(|&reason| self.is(reason))
    }

    pub fn reason(&self) -> &str {
        &self.0.reason
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    pub fn exit(&self) -> Exit {
        Exit::from_code(self.0.exit_code).unwrap_or(Exit::Internal)
    }

    /// All details, for showing. To act on one, use [`Error::get`].
    pub fn details(&self) -> Map<String, Value> {
        let text = self.0.details.as_ref().map_or("{}", |details| &details.text);
        serde_json::from_str(text).unwrap_or_default()
    }

    /// The step that [`Error::next`] added.
    pub fn step(&self) -> Option<Step> {
        self.get(details::NEXT)?.into_iter().next()
    }

    /// The error as it is printed under the `error` key, and as gRPC carries it.
    pub fn failure(&self) -> &Failure {
        &self.0
    }

    /// The failure in a status from the daemon. `None` means that the status came from the
    /// transport, so the daemon's verdict is not known.
    pub fn from_status(status: &Status) -> Option<Self> {
        let details = tonic_types::Status::decode(status.details()).ok()?.details;
        let failure = details.into_iter().find(|any| any.type_url == FAILURE_TYPE_URL)?;
        Failure::decode(failure.value.as_slice()).ok().map(|failure| Self(Box::new(failure)))
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self(Box::new(failure))
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let code: Code = error.exit().status();
        let info = ErrorDetails::with_error_info(error.reason(), "wa", []);
        let standard = Status::with_error_details(code, error.reason(), info);
        let mut status = tonic_types::Status::decode(standard.details()).unwrap_or_default();
        // Python's grpcio-status insists that the two messages are equal.
        let headline = shorten(error.message(), 200);
        status.message.clone_from(&headline);
        status.details.push(Default::default());
        if let Some(any) = status.details.last_mut() {
            any.type_url = FAILURE_TYPE_URL.to_owned();
            any.value = error.0.encode_to_vec();
        }
        Status::with_details(code, headline, status.encode_to_vec().into())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}

impl std::error::Error for Error {}

/// A caller's value, quoted and short enough for a message.
pub fn quoted(value: &str) -> String {
    format!("\"{}\"", shorten(value, 80))
}

/// The first `limit` characters, with an ellipsis if there were more.
pub fn shorten(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_survives_the_trip_through_a_status() {
        let error = Error::new(Reason::HourlyLimit, "Wait.")
            .detail("limit", 5)
            .retry_after(Duration::from_secs(2));
        let status = Status::from(error.clone());
        assert_eq!(status.code(), Code::ResourceExhausted);
        assert_eq!(status.get_details_error_info().unwrap().reason, "limit.hourly");
        assert_eq!(Error::from_status(&status), Some(error));
    }

    #[test]
    fn a_transport_status_holds_no_verdict() {
        assert_eq!(Error::from_status(&Status::cancelled("timeout")), None);
    }
}
