//! Opens the WebSocket that a client talks over.

mod guard;
mod tunnel;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
pub use guard::KeyGuard;
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio_websockets::ClientBuilder;
use ureq::http::{HeaderValue, Uri, header};
use wa_common::settings::{Endpoint, Server};
use whatsapp_rust::transport::{
    Connector, Transport, TransportEvent, TransportFactory, default_tls_connector, from_websocket,
};
use whatsapp_rust::wacore::net::WHATSAPP_WEB_ORIGIN;
use whatsapp_rust::{async_channel, async_trait};

use super::listener::Signal;

const PATIENCE: Duration = Duration::from_secs(15);

type Link = (Arc<dyn Transport>, async_channel::Receiver<TransportEvent>);

/// Tells the connection's worker of each dial, since the engine raises no event for a failed one.
pub struct Dialer {
    pub endpoint: Endpoint,
    pub signal: mpsc::UnboundedSender<Signal>,
    pub guard: KeyGuard,
}

#[async_trait]
impl TransportFactory for Dialer {
    async fn create_transport(&self) -> Result<Link> {
        // Here and below: nobody listens to a client that is being stopped.
        self.signal.send(Signal::Dialling).ok();
        let dialled = tokio::time::timeout(PATIENCE, dial(&self.endpoint)).await;
        let dialled = dialled.map_err(anyhow::Error::from).flatten();
        if let Err(cause) = &dialled {
            let cause = cause.root_cause();
            let cause = match &self.endpoint.proxy {
                None => format!("WhatsApp cannot be reached ({cause})"),
                Some(proxy) => format!("WhatsApp cannot be reached through {proxy} ({cause})"),
            };
            self.signal.send(Signal::Down(cause)).ok();
        }
        let (socket, events) = dialled?;
        Ok((self.guard.clone().around(socket), events))
    }
}

async fn dial(endpoint: &Endpoint) -> Result<Link> {
    let uri: Uri = endpoint.server.url().parse()?;
    let host = uri.host().context("the endpoint has no host")?.trim_matches(['[', ']']);
    let (connector, port) = match endpoint.server {
        Server::WhatsApp => (default_tls_connector(), 443),
        Server::Loopback { .. } => (Connector::Plain, uri.port_u16().unwrap_or(80)),
    };
    let socket = match &endpoint.proxy {
        Some(proxy) => tunnel::open(proxy, host, port).await?,
        None => TcpStream::connect((host, port)).await?,
    };
    // Otherwise a message that follows one of our acks waits 40 ms for the server's TCP to answer.
    socket.set_nodelay(true)?;
    let stream = connector.wrap(host, socket).await?;
    let origin = HeaderValue::from_static(WHATSAPP_WEB_ORIGIN);
    let request = ClientBuilder::from_uri(uri).add_header(header::ORIGIN, origin)?;
    Ok(from_websocket(request.connect_on(stream).await?.0))
}
