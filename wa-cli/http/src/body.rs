//! The bodies of requests and responses.

use std::time::Duration;

use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use tokio::time::{Instant, timeout};
use wa_common::{Error, Reason, Result};

/// Of a body that is no file.
pub const MAX_BODY_BYTES: usize = 1 << 20;
/// A client must send this much of its body, or the rest, in each [`PATIENCE`].
const LEAST_BYTES: usize = 64 << 10;
const PATIENCE: Duration = Duration::from_secs(30);

pub type Chunks = BoxStream<'static, Result<Bytes>>;
pub type ResponseBody = UnsyncBoxBody<Bytes, Error>;

pub fn whole(bytes: Bytes) -> ResponseBody {
    Full::new(bytes).map_err(|never| match never {}).boxed_unsync()
}

/// An error cuts the connection, so that the client takes no part for the whole.
pub fn streamed(chunks: Chunks) -> ResponseBody {
    StreamBody::new(chunks.map_ok(Frame::data)).boxed_unsync()
}

/// A client's progress. Only the time counts in which the server waited for it.
#[derive(Default)]
struct Pace {
    bytes: usize,
    waited: Duration,
}

pub(crate) fn chunks(body: Incoming) -> Chunks {
    let start = (body.into_data_stream(), Pace::default());
    let chunks = stream::try_unfold(start, |(mut body, mut pace)| async move {
        let began = Instant::now();
        let next = timeout(PATIENCE.saturating_sub(pace.waited), body.try_next()).await;
        let Some(chunk) = next.map_err(|_| too_slow())?.map_err(cut_off)? else { return Ok(None) };
        pace.bytes += chunk.len();
        pace.waited += began.elapsed();
        if pace.bytes >= LEAST_BYTES {
            pace = Pace::default();
        }
        Ok(Some((chunk, (body, pace))))
    });
    chunks.boxed()
}

pub async fn read_whole(mut chunks: Chunks) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(chunk) = chunks.try_next().await? {
        if body.len() + chunk.len() > MAX_BODY_BYTES {
            return Err(too_large());
        }
        body.extend(chunk);
    }
    Ok(body)
}

pub(crate) fn too_large() -> Error {
    let message = "The request is larger than 1 MiB, apart from its file. Send a file as the part \
                   `file` of multipart/form-data.";
    Error::new(Reason::InputTooLarge, message).detail("limit", MAX_BODY_BYTES)
}

fn too_slow() -> Error {
    let message = format!(
        "Less than {} KiB of the body came in {} seconds. Nothing was done. Try again.",
        LEAST_BYTES >> 10,
        PATIENCE.as_secs()
    );
    Error::new(Reason::HttpSlow, message)
}

fn cut_off(cause: hyper::Error) -> Error {
    let message = "The request's body was cut off, so nothing was done. Send it again.";
    Error::new(Reason::InputInvalid, message).caused_by(cause)
}
