//! The feed as server-sent events.

use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, stream};
use hyper::HeaderMap;
use hyper::header::{CONTENT_TYPE, HeaderName};
use serde_json::json;
use wa_client::{Feed, FeedEvent};
use wa_common::Result;
use wa_http::Response;
use wa_proto::v1::{Lifetime, WatchRequest};

use super::answer;
use crate::job::Job;

pub const LAST_EVENT_ID: &str = "Last-Event-ID";
pub const MEDIA_TYPE: &str = "text/event-stream";
/// Proxies close a connection that is silent, and only a write finds a client that is gone.
const COMMENT_AFTER: Duration = Duration::from_secs(15);

pub async fn stream(job: Job, headers: &HeaderMap) -> Result<Response> {
    let job = job.with_lifetime(Lifetime::Persistent);
    let mut request: WatchRequest = job.request()?;
    // A client that reconnects repeats its first URL, so the header wins.
    if let Some(last) = headers.get(LAST_EVENT_ID).filter(|last| !last.is_empty()) {
        request.after = Some(String::from_utf8_lossy(last.as_bytes()).into_owned());
    }
    let mut feed = Feed::open(job.client(), request).await?;
    // What is wrong with the request shows now, and so can have its status.
    let first = feed.next().await?.map(|event| text(&job, event));
    let rest = stream::unfold(Some((job, feed)), |open| async move {
        let (job, mut feed) = open?;
        match feed.next().await {
            Ok(event) => Some((text(&job, event?), Some((job, feed)))),
            Err(error) => {
                let object = json!({ "error": error.failure() });
                Some((format!("event: error\ndata: {object}\n\n"), None))
            }
        }
    });
    let events = stream::iter(first).chain(rest).boxed();
    let with_comments = stream::unfold(events, |mut events| async move {
        let next = tokio::time::timeout(COMMENT_AFTER, events.next()).await;
        let text = next.unwrap_or_else(|_| Some(":\n\n".to_owned()))?;
        Some((Ok(Bytes::from(text)), events))
    });
    let mut response = Response::new(wa_http::streamed(with_comments.boxed()));
    answer::set(&mut response, CONTENT_TYPE, MEDIA_TYPE);
    // Or nginx would hold events back until its buffer is full.
    answer::set(&mut response, HeaderName::from_static("x-accel-buffering"), "no");
    Ok(response)
}

fn text(job: &Job, event: FeedEvent) -> String {
    match event {
        FeedEvent::Change(change) => {
            format!("id: {}\ndata: {}\n", change.cursor, job.console.item_line(&json!(change)))
        }
        // No event, but it moves the place from which the client would resume.
        FeedEvent::Position(cursor) => format!("id: {cursor}\n\n"),
        FeedEvent::DaemonStopped => ": the daemon stopped, and no line will be lost\n\n".to_owned(),
    }
}
