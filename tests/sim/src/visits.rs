//! What a client shows before its first stanza, and the web version that it asks for then.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::State;
use tokio::sync::oneshot;

use crate::world::Shared;
use crate::{Hold, wa};

/// The last part of the web client's version, as `/sw.js` gives it.
pub const WEB_REVISION: u32 = 1_099_000_001;

#[derive(Clone, Default)]
pub struct Visits {
    /// Where each TCP connection came from.
    pub peers: Vec<IpAddr>,
    /// What the client said of itself in each handshake.
    pub payloads: Vec<wa::ClientPayload>,
}

pub(crate) async fn service_worker(State(shared): State<Arc<Shared>>) -> String {
    let (gate, opened) = oneshot::channel::<()>();
    shared.run(|world| {
        world.unless_held(Hold::WebVersion, move |_| {
            drop(gate);
            Ok(())
        })
    });
    // The gate opens by being dropped, so this is always an error.
    opened.await.ok();
    format!("self.__swData=JSON.parse(\"{{\\\"client_revision\\\":{WEB_REVISION},}}\");")
}
