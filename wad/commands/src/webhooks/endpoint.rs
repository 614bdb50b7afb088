//! One request to a webhook's endpoint, in the form that Standard Webhooks gives it.

use std::io::{self, Read};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use ring::hmac;
use serde::{Deserialize, Serialize};
use ureq::Agent;
use ureq::http::header::{CONTENT_TYPE, RETRY_AFTER};
use ureq::http::{HeaderName, HeaderValue, Uri};
use wa_common::{Error, Reason, Result, VERSION};
use wa_proto::Time;
use wad_runtime::clock::now_ms;

/// For the whole exchange, so that an answer which trickles in counts as none.
const TIME_LIMIT: Duration = Duration::from_secs(15);
/// An answer's body means nothing. A short one is read, so that the connection can be used again.
const MAX_BODY_BYTES: u64 = 64 << 10;
const OWN_HEADERS: [&str; 10] = [
    "connection",
    "content-length",
    "content-type",
    "expect",
    "host",
    "transfer-encoding",
    "upgrade",
    "webhook-id",
    "webhook-signature",
    "webhook-timestamp",
];

/// Any part of it may be a secret. A webhook's file holds this form.
#[derive(Clone, Serialize, Deserialize)]
pub struct Endpoint {
    url: String,
    key: [u8; 32],
    pub headers: Vec<(String, String)>,
}

pub struct Event {
    pub id: String,
    body: Vec<u8>,
}

pub enum Outcome {
    Answered {
        status: u16,
        retry_after: Option<Duration>,
    },
    /// With the cause, in words that hold nothing of the request.
    Unanswered(String),
}

impl Event {
    pub fn new(id: &str, kind: &str, at: Time, data: impl Serialize) -> Self {
        let body =
            serde_json::json!({ "type": format!("wa.{kind}"), "timestamp": at, "data": data });
        Self { id: format!("msg_{id}"), body: body.to_string().into_bytes() }
    }
}

impl Outcome {
    pub fn status(&self) -> Option<u16> {
        match self {
            Self::Answered { status, .. } => Some(*status),
            Self::Unanswered(_) => None,
        }
    }

    pub fn is_accepted(&self) -> bool {
        matches!(self.status(), Some(200..=299))
    }

    pub fn problem(&self) -> String {
        match self {
            Self::Answered { status: status @ 300..=399, .. } => {
                format!("The endpoint answered {status}, and wa follows no redirect.")
            }
            Self::Answered { status, .. } => format!("The endpoint answered {status}."),
            Self::Unanswered(cause) => format!("The endpoint gave no answer: {cause}."),
        }
    }
}

impl Endpoint {
    /// With a new secret.
    pub fn parse(url: &str, headers: &[String]) -> Result<Self> {
        let headers = headers.iter().map(|typed| header(typed)).collect::<Result<_>>()?;
        Ok(Self { url: address(url)?, key: rand::random(), headers })
    }

    pub fn secret(&self) -> String {
        format!("whsec_{}", BASE64.encode(self.key))
    }

    pub fn shown_url(&self) -> String {
        match self.url.split_once('?') {
            Some((start, _)) => format!("{start}?…"),
            None => self.url.clone(),
        }
    }

    /// If this is dropped, the request goes on until its time is up.
    pub async fn post(&self, client: &Agent, event: &Event) -> Result<Outcome> {
        let timestamp = now_ms() / 1000;
        let mut request = client
            .post(&self.url)
            .header(CONTENT_TYPE, "application/json")
            .header("webhook-id", &event.id)
            .header("webhook-timestamp", timestamp)
            .header("webhook-signature", signature(&self.key, event, timestamp));
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        let body = event.body.clone();
        let exchange = move || {
            let answer = match request.send(&body[..]) {
                Ok(answer) => answer,
                Err(cause) => return Outcome::Unanswered(described(&cause)),
            };
            let status = answer.status().as_u16();
            let wait = answer.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok());
            let retry_after =
                wait.and_then(|seconds| seconds.parse().ok()).map(Duration::from_secs);
            let mut rest = answer.into_body().into_reader().take(MAX_BODY_BYTES);
            // The status stands, whatever follows it.
            io::copy(&mut rest, &mut io::sink()).ok();
            Outcome::Answered { status, retry_after }
        };
        tokio::task::spawn_blocking(exchange).await.map_err(Error::bug)
    }
}

pub fn client() -> Agent {
    let config = Agent::config_builder()
        .user_agent(format!("wa/{VERSION}"))
        .proxy(None)
        .max_redirects(0)
        .http_status_as_error(false)
        .timeout_global(Some(TIME_LIMIT))
        // Node closes an idle connection after 5 seconds, which could meet a request.
        .max_idle_age(Duration::from_secs(4));
    config.build().into()
}

fn signature(key: &[u8], event: &Event, timestamp: i64) -> String {
    let signed = [format!("{}.{timestamp}.", event.id).as_bytes(), &event.body].concat();
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), &signed);
    format!("v1,{}", BASE64.encode(tag))
}

fn described(cause: &ureq::Error) -> String {
    match cause {
        ureq::Error::Timeout(_) => format!("{} seconds passed", TIME_LIMIT.as_secs()),
        ureq::Error::HostNotFound => "its host was not found".to_owned(),
        ureq::Error::Io(cause) => cause.to_string(),
        ureq::Error::Rustls(cause) => cause.to_string(),
        _ => "what it sent is not HTTP".to_owned(),
    }
}

fn address(typed: &str) -> Result<String> {
    let invalid =
        |message: &str| Error::new(Reason::InvalidValue, message).detail("argument", "url");
    let malformed = || {
        invalid(
            "URL must be an http:// or https:// address, such as http://127.0.0.1:5678/in. Write a \
             space in it as %20.",
        )
    };
    let uri: Uri = typed.trim().parse().map_err(|_| malformed())?;
    let (Some("http" | "https"), Some(authority)) = (uri.scheme_str(), uri.authority()) else {
        return Err(malformed());
    };
    if authority.as_str().contains('@') {
        return Err(invalid(
            "URL holds a login, which listings would show. Give it as --header 'Authorization: \
             Basic …', with USER:PASSWORD in base64.",
        ));
    }
    let has_bad_port = authority.port().is_none() && authority.as_str() != authority.host();
    if authority.host().is_empty() || has_bad_port {
        return Err(malformed());
    }
    Ok(uri.to_string())
}

fn header(typed: &str) -> Result<(String, String)> {
    let invalid =
        |message: String| Error::new(Reason::InvalidValue, message).detail("argument", "header");
    let malformed = || {
        invalid("--header takes a name, a colon and a value in ASCII, as in 'X-Key: 81c4'.".into())
    };
    let (name, value) = typed.split_once(':').ok_or_else(malformed)?;
    let name: HeaderName = name.trim().parse().map_err(|_| malformed())?;
    let value = value.trim();
    if !value.is_ascii() || HeaderValue::from_str(value).is_err() {
        return Err(malformed());
    }
    if OWN_HEADERS.contains(&name.as_str()) {
        return Err(invalid(format!("wa sets the header {name} itself. Leave it out.")));
    }
    Ok((name.to_string(), value.to_owned()))
}
