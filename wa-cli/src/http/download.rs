//! The commands whose answer is a file.

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use hyper::header::{CONTENT_DISPOSITION, CONTENT_TYPE, HeaderValue};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use wa_common::{Error, Reason, Result};
use wa_http::{Chunks, Response};
use wa_proto::rpc;
use wa_proto::v1::{DownloadRequest, ExportFormat, ExportRequest};

use crate::drivers::download::Template;
use crate::job::Job;

pub async fn file(job: Job) -> Result<Response> {
    let request: DownloadRequest = job.request()?;
    if request.id.len() != 1 {
        let message = "An answer holds one file. Give one `id`, or `list` to see which there are.";
        return Err(Error::new(Reason::ConflictingOptions, message));
    }
    let template = Template::parse(request.name.as_deref())?;
    let daemon = job.in_time(job.client().reach()).await?;
    let listing = DownloadRequest { list: true, ..request.clone() };
    let mut listed = job.in_time(daemon.call(rpc::MessagesDownload, listing)).await?;
    let item = listed.items.pop().ok_or_else(|| Error::bug("a file was not listed"))?;
    let frames = job.in_time(daemon.stream(rpc::MessagesDownload, request)).await?;
    let chunks = stream::try_unfold(frames, |mut frames| async move {
        let Some(frame) = frames.next().await? else { return Ok(None) };
        match frame.items.into_iter().find_map(|item| item.error) {
            Some(failure) => Err(failure.into()),
            None => Ok(Some((Bytes::from(frame.chunk), frames))),
        }
    });
    let media_type = item.attachment.as_ref().and_then(|file| file.mime_type.as_deref());
    let name = template.name(&item);
    attachment(&job, chunks.boxed(), media_type.unwrap_or_default(), &(name.stem + &name.ending))
        .await
}

pub async fn export(job: Job) -> Result<Response> {
    let request: ExportRequest = job.request()?;
    let (media_type, name) = match request.format() {
        _ if request.with_files => ("application/zip", "export.zip"),
        ExportFormat::Unspecified | ExportFormat::Jsonl => ("application/jsonl", "export.jsonl"),
        ExportFormat::Markdown => ("text/markdown; charset=utf-8", "export.md"),
        ExportFormat::Html => ("text/html; charset=utf-8", "export.html"),
    };
    let open = async { job.client().reach().await?.stream(rpc::StoreExport, request).await };
    let chunks = stream::try_unfold(job.in_time(open).await?, |mut frames| async move {
        Ok(frames.next().await?.map(|frame| (Bytes::from(frame.chunk), frames)))
    });
    attachment(&job, chunks.boxed(), media_type, name).await
}

/// Waits for the first bytes, so that a failure before them gets its status.
async fn attachment(job: &Job, chunks: Chunks, media_type: &str, name: &str) -> Result<Response> {
    let mut chunks = chunks.try_filter(|chunk| std::future::ready(!chunk.is_empty())).fuse();
    let first = job.in_time(chunks.try_next()).await?;
    let body = stream::iter(first.map(Ok)).chain(chunks);
    let mut response = Response::new(wa_http::streamed(body.boxed()));
    // A sender chooses both the type and the name.
    let media_type = match HeaderValue::from_str(media_type) {
        Ok(value) if media_type.contains('/') => value,
        _ => HeaderValue::from_static("application/octet-stream"),
    };
    let plain: String = name
        .chars()
        .map(|c| if c.is_ascii_alphanumeric() || ".-".contains(c) { c } else { '_' })
        .collect();
    let exact = utf8_percent_encode(name, NON_ALPHANUMERIC);
    let disposition = format!("attachment; filename=\"{plain}\"; filename*=UTF-8''{exact}");
    response.headers_mut().insert(CONTENT_TYPE, media_type);
    response.headers_mut().insert(CONTENT_DISPOSITION, disposition.parse().map_err(Error::bug)?);
    Ok(response)
}
