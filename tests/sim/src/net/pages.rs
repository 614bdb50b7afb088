//! Web pages for link previews, which a client fetches from no other private address.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Redirect, Response};

use crate::world::Shared;

#[derive(Clone)]
pub enum Page {
    Content { media_type: &'static str, body: Vec<u8> },
    Redirect(String),
}

pub async fn serve(State(shared): State<Arc<Shared>>, Path(name): Path<String>) -> Response {
    let page = shared.change(|world| {
        world.log.page_requests += 1;
        world.pages.get(&name).cloned()
    });
    match page {
        Some(Page::Content { media_type, body }) => {
            ([(CONTENT_TYPE, media_type)], body).into_response()
        }
        Some(Page::Redirect(url)) => Redirect::temporary(&url).into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    }
}
