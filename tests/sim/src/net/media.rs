//! The media host's HTTP side. Files stream to and from the disk.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use anyhow::anyhow;
use axum::Json;
use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::header::CONTENT_LENGTH;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use base64::prelude::*;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::fs::File;
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufWriter};
use tokio::sync::oneshot;
use tokio_util::io::ReaderStream;

use crate::Hold;
use crate::media::{DownloadFault, Shelf};
use crate::world::Shared;

const PIECE: usize = 256 * 1024;

pub async fn upload(
    State(shared): State<Arc<Shared>>,
    Path((kind, token)): Path<(String, String)>,
    Query(query): Query<HashMap<String, String>>,
    body: Body,
) -> Result<Json<Value>, StatusCode> {
    if shared.read(|world| query.get("auth") != Some(&world.media.auth)) {
        return Err(StatusCode::UNAUTHORIZED);
    }
    // The client asks how much of a file is already here. No partial upload is ever continued.
    if query.contains_key("resume") {
        return Ok(Json(json!({ "resume": "0" })));
    }
    let path = Shelf::new_path();
    let hash = save(&shared.shelf, &path, body).await.map_err(|_| StatusCode::BAD_REQUEST)?;
    if token.trim_end_matches('=') != BASE64_URL_SAFE_NO_PAD.encode(hash) {
        shared.run(|_| Err(anyhow!("an upload's token is not the hash of its bytes")));
        return Err(StatusCode::BAD_REQUEST);
    }
    pass(&shared, Hold::Uploads).await;
    if let Some(code) = shared.change(|world| world.media.upload_faults.pop_front()) {
        return Err(status(code));
    }
    let mut answer = json!({ "url": shared.shelf.url(&path), "direct_path": path });
    if kind.starts_with("newsletter-") {
        answer["handle"] = Shelf::handle(&path).into();
    }
    Ok(Json(answer))
}

/// Writes a body to the shelf, and returns its SHA-256.
pub async fn save(shelf: &Shelf, path: &str, body: Body) -> anyhow::Result<[u8; 32]> {
    let mut file = BufWriter::with_capacity(PIECE, File::create(shelf.file(path)?).await?);
    let (mut pieces, mut hash) = (body.into_data_stream(), Sha256::new());
    while let Some(piece) = pieces.try_next().await? {
        hash.update(&piece);
        file.write_all(&piece).await?;
    }
    file.flush().await?;
    Ok(hash.finalize().into())
}

pub async fn download(State(shared): State<Arc<Shared>>, uri: Uri) -> Result<Response, StatusCode> {
    pass(&shared, Hold::Media).await;
    let path = shared.shelf.file(uri.path()).map_err(|_| StatusCode::NOT_FOUND)?;
    let fault = shared.change(|world| match world.media.expired.get(&path) {
        Some(code) => Some(DownloadFault::Status(*code)),
        None => world.media.download_faults.pop_front(),
    });
    let file = File::open(path).await.map_err(|_| StatusCode::NOT_FOUND)?;
    let length = file.metadata().await.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?.len();
    let first = |count| ReaderStream::with_capacity(file.take(count), PIECE);
    let body = match fault {
        None => Body::from_stream(first(length)),
        Some(DownloadFault::Status(code)) => return Err(status(code)),
        Some(DownloadFault::Cut) => {
            Body::from_stream(first(length / 2).chain(stream::iter([Err(io::Error::other("cut"))])))
        }
        Some(DownloadFault::Damaged) => Body::from_stream(
            first(length).map_ok(|piece| piece.iter().map(|byte| !byte).collect::<Bytes>()),
        ),
    };
    Ok(([(CONTENT_LENGTH, length)], body).into_response())
}

/// Returns once the hold is off.
async fn pass(shared: &Shared, hold: Hold) {
    let (gate, opened) = oneshot::channel::<()>();
    shared.run(|world| {
        world.unless_held(hold, move |_| {
            drop(gate);
            Ok(())
        })
    });
    drop(opened.await);
}

fn status(code: u16) -> StatusCode {
    StatusCode::from_u16(code).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
}
