//! The one loopback port: the WebSocket, the media host and the control API.

mod media;
mod noise;
mod pages;
mod socket;

use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::routing::{get, post};
use axum::serve::ListenerExt;
pub(crate) use media::save;
pub use noise::ServerKeys;
pub use pages::Page;
use tokio::net::TcpListener;

use crate::control;
use crate::world::Shared;

pub const SOCKET_PATH: &str = "/ws/chat";

pub async fn serve(listener: TcpListener, shared: Arc<Shared>) -> std::io::Result<()> {
    let routes = Router::new()
        .route(SOCKET_PATH, get(socket::upgrade))
        .route("/mms/{kind}/{token}", post(media::upload))
        .route("/newsletter/{kind}/{token}", post(media::upload))
        .route("/pages/{name}", get(pages::serve))
        .route("/v/{name}", get(media::download))
        .route("/sw.js", get(crate::visits::service_worker))
        .route(control::PATH, post(control::serve))
        .route(control::UPLOAD_PATH, post(control::upload))
        .layer(DefaultBodyLimit::disable())
        .with_state(Arc::clone(&shared));
    let listener = listener.tap_io(move |stream| {
        // Nagle's algorithm would add 40 ms to many round trips. Failing to turn it off only costs that.
        drop(stream.set_nodelay(true));
        if let Ok(peer) = stream.peer_addr() {
            shared.visits().peers.push(peer.ip());
        }
    });
    axum::serve(listener, routes).await
}
