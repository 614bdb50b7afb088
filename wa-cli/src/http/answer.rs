//! An envelope or an error as a response, with the status that fits it.

use bytes::Bytes;
use hyper::header::{self, HeaderValue};
use hyper::{Method, StatusCode};
use serde_json::json;
use wa_common::{Error, Exit, Reason};
use wa_http::Response;
use wa_proto::Command;

/// For an error that may be tried again, and does not say when.
const USUAL_WAIT_SECONDS: u64 = 5;

pub fn json(status: StatusCode, text: impl Into<Bytes>) -> Response {
    let mut response = Response::new(wa_http::whole(text.into()));
    *response.status_mut() = status;
    set(&mut response, header::CONTENT_TYPE, "application/json");
    response
}

pub fn set(response: &mut Response, name: header::HeaderName, value: &'static str) {
    response.headers_mut().insert(name, HeaderValue::from_static(value));
}

/// Every answer is private, and may hold what a stranger wrote.
pub fn guarded(mut response: Response) -> Response {
    set(&mut response, header::CACHE_CONTROL, "no-store");
    set(&mut response, header::X_CONTENT_TYPE_OPTIONS, "nosniff");
    set(&mut response, header::CONTENT_SECURITY_POLICY, "sandbox; default-src 'none'");
    response
}

/// For a request that has done nothing.
pub fn refusal(error: &Error) -> Response {
    with_status(status(error), error)
}

/// Clients repeat a request after these statuses by themselves. So a command that changes something
/// gets one only where a repeat can do nothing twice.
pub fn failure(command: &Command, error: &Error) -> Response {
    let status = status(error);
    let invites_repeat = status.is_server_error()
        || [StatusCode::REQUEST_TIMEOUT, StatusCode::TOO_MANY_REQUESTS].contains(&status);
    if invites_repeat && command.changes_anything() && !error.is_safe_to_retry() {
        return with_status(StatusCode::FAILED_DEPENDENCY, error);
    }
    with_status(status, error)
}

pub fn wrong_method(allowed: &[Method]) -> Response {
    let names: Vec<_> = allowed.iter().map(Method::as_str).collect();
    let message = format!("This route takes {}.", names.join(" or "));
    let mut response = refusal(&Error::new(Reason::HttpMethod, message));
    if let Ok(value) = names.join(", ").parse() {
        response.headers_mut().insert(header::ALLOW, value);
    }
    response
}

fn with_status(status: StatusCode, error: &Error) -> Response {
    let mut response = json(status, format!("{}\n", json!({ "error": error.failure() })));
    if status == StatusCode::UNAUTHORIZED {
        set(&mut response, header::WWW_AUTHENTICATE, "Bearer realm=\"wa\"");
    }
    if error.is_safe_to_retry() {
        let stated = error.stated_wait().map(|wait| wait.as_millis().div_ceil(1000) as u64);
        let seconds = stated.unwrap_or(USUAL_WAIT_SECONDS);
        response.headers_mut().insert(header::RETRY_AFTER, seconds.into());
    }
    response
}

fn status(error: &Error) -> StatusCode {
    match Reason::from_id(error.reason()) {
        Some(Reason::GrantInvalid | Reason::GrantExpired) => StatusCode::UNAUTHORIZED,
        Some(Reason::UnknownCommand) => StatusCode::NOT_FOUND,
        Some(Reason::HttpMethod) => StatusCode::METHOD_NOT_ALLOWED,
        Some(Reason::HttpSlow) => StatusCode::REQUEST_TIMEOUT,
        Some(Reason::OperationConflict | Reason::WorkflowConflict) => StatusCode::CONFLICT,
        Some(Reason::CursorExpired) => StatusCode::GONE,
        Some(Reason::InputTooLarge) => StatusCode::PAYLOAD_TOO_LARGE,
        Some(Reason::HttpMediaType) => StatusCode::UNSUPPORTED_MEDIA_TYPE,
        Some(Reason::MessageRejected | Reason::ProviderRefused) => StatusCode::UNPROCESSABLE_ENTITY,
        _ => status_of_kind(error.exit()),
    }
}

fn status_of_kind(exit: Exit) -> StatusCode {
    match exit {
        Exit::Validation => StatusCode::BAD_REQUEST,
        Exit::Permission | Exit::Confirmation => StatusCode::FORBIDDEN,
        Exit::NotFound => StatusCode::NOT_FOUND,
        Exit::RateLimited => StatusCode::TOO_MANY_REQUESTS,
        Exit::OutcomeUnknown => StatusCode::FAILED_DEPENDENCY,
        Exit::Provider | Exit::InvalidResponse => StatusCode::BAD_GATEWAY,
        // A profile that is not linked is no fault of the caller's token.
        Exit::Authentication
        | Exit::Configuration
        | Exit::Network
        | Exit::Unavailable
        | Exit::Cancelled => StatusCode::SERVICE_UNAVAILABLE,
        Exit::Timeout => StatusCode::GATEWAY_TIMEOUT,
        Exit::Ok | Exit::WorkflowBlocked | Exit::Internal => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

#[cfg(test)]
mod tests {
    use wa_proto::{Rpc, rpc};

    use super::*;

    /// urllib3's `Retry.RETRY_AFTER_STATUS_CODES` and the transient errors of `curl --retry`.
    const REPEATED_BY_CLIENTS: [u16; 6] = [408, 429, 500, 502, 503, 504];

    #[test]
    fn no_client_repeats_a_write_that_is_not_safe_to_repeat() {
        for &reason in Reason::ALL {
            let error = Error::new(reason, "").unsafe_to_retry();
            let response = failure(rpc::MessagesSend::command(), &error);
            assert!(!REPEATED_BY_CLIENTS.contains(&response.status().as_u16()), "{reason:?}");
            assert!(response.status().is_client_error(), "{reason:?}");
            assert!(!response.headers().contains_key(header::RETRY_AFTER), "{reason:?}");
        }
    }
}
