//! The media host's HTTP side.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, State};
use axum::http::{StatusCode, Uri};
use bytes::Bytes;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use crate::Hold;
use crate::world::Shared;

pub async fn upload(
    State(shared): State<Arc<Shared>>,
    Query(query): Query<HashMap<String, String>>,
    body: Bytes,
) -> Result<Json<Value>, StatusCode> {
    shared.change(|world| {
        if query.get("auth") != Some(&world.media.auth) {
            return Err(StatusCode::UNAUTHORIZED);
        }
        // The client asks how much of a file is already here. No partial upload is ever kept.
        if query.contains_key("resume") {
            return Ok(Json(json!({ "resume": "0" })));
        }
        let path = world.media.store(body);
        Ok(Json(json!({ "url": world.media.url(&path), "direct_path": path })))
    })
}

pub async fn download(State(shared): State<Arc<Shared>>, uri: Uri) -> Result<Bytes, StatusCode> {
    let (reply, outcome) = oneshot::channel();
    shared.run(|world| {
        world.unless_held(Hold::Media, move |world| {
            // A client that gave up while it was held does not use up a fault.
            if !reply.is_closed() {
                drop(reply.send(world.media.fetch(uri.path())));
            }
            Ok(())
        })
    });
    let outcome = outcome.await.map_err(|_| StatusCode::SERVICE_UNAVAILABLE)?;
    outcome.map_err(|code| StatusCode::from_u16(code).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR))
}
