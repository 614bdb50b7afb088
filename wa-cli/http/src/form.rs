//! A body of the type multipart/form-data, part by part.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures::{StreamExt, TryStreamExt, stream};
use multer::Multipart;
use wa_common::{Error, Reason, Result};

use crate::body::{Chunks, MAX_BODY_BYTES, too_large};

pub struct Form {
    parts: Multipart<'static>,
    /// What has come since a file last moved on. The parser, or the caller, holds all of it.
    held_bytes: Arc<AtomicUsize>,
    file_part: Option<&'static str>,
}

pub struct Part {
    pub name: String,
    pub file_name: Option<String>,
    /// To be dropped before the next part is asked for.
    pub chunks: Chunks,
}

impl Form {
    /// Only the part with the name `file_part` may be large.
    pub fn new(content_type: &str, body: Chunks, file_part: Option<&'static str>) -> Result<Self> {
        let boundary = multer::parse_boundary(content_type).map_err(malformed)?;
        let held_bytes = Arc::new(AtomicUsize::new(0));
        let held = Arc::clone(&held_bytes);
        let counted = stream::try_unfold((body, held), |(mut body, held)| async move {
            // The parser takes all that is ready before it hands any on. And if its first bytes
            // and the end come together, it takes the body for cut off.
            tokio::task::yield_now().await;
            let Some(chunk) = body.try_next().await? else { return Ok(None) };
            if held.fetch_add(chunk.len(), Ordering::Relaxed) > MAX_BODY_BYTES {
                return Err(too_large());
            }
            Ok(Some((chunk, (body, held))))
        });
        Ok(Self { parts: Multipart::new(counted, boundary), held_bytes, file_part })
    }

    pub async fn next(&mut self) -> Result<Option<Part>> {
        let Some(field) = self.parts.next_field().await.map_err(malformed)? else {
            return Ok(None);
        };
        let name = field.name().unwrap_or_default().to_owned();
        let file_name = field.file_name().map(str::to_owned);
        let mut chunks = field.map_err(malformed).boxed();
        if Some(name.as_str()) == self.file_part {
            let held = Arc::clone(&self.held_bytes);
            chunks = chunks.inspect(move |_| held.store(0, Ordering::Relaxed)).boxed();
        }
        Ok(Some(Part { name, file_name, chunks }))
    }
}

fn malformed(cause: multer::Error) -> Error {
    if let multer::Error::StreamReadFailed(inner) = &cause
        && let Some(error) = inner.downcast_ref::<Error>()
    {
        return error.clone();
    }
    let message = format!(
        "The body is not multipart/form-data: {cause}. Let the HTTP library set Content-Type, with \
         its boundary."
    );
    Error::new(Reason::InputInvalid, message)
}
